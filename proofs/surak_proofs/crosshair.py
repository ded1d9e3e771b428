"""Asking CrossHair whether a function keeps the contract in its docstring."""

import math
from collections.abc import Callable

from surak_proofs.theorem import Outcome, Result

_MAX_PATHS = 500  # the one limit: no clock is set, so that an outcome repeats

_OUTCOMES: dict[str, Outcome] = {
    "CONFIRMED": "proved",
    "PRE_UNSAT": "vacuous",
    **dict.fromkeys(("POST_FAIL", "POST_ERR", "EXEC_ERR"), "refuted"),
}


def confirm(function: Callable[..., object]) -> Result:
    """Proved only if each `post:` is confirmed over all paths. Each counts as one query."""
    # Importing CrossHair is slow, and patches much of the standard library for its own use.
    from crosshair.core_and_libs import analyze_function
    from crosshair.options import AnalysisKind, AnalysisOptionSet

    options = AnalysisOptionSet(
        analysis_kind=[AnalysisKind.PEP316],
        max_iterations=_MAX_PATHS,
        max_uninteresting_iterations=0,  # which means no limit
        per_path_timeout=math.inf,
    )
    count = 0
    for count, condition in enumerate(analyze_function(function, options), 1):
        messages = list(condition.analyze())
        if not messages:
            return Result("unknown", count, "CrossHair found no postcondition to check")
        for message in messages:
            if (outcome := _OUTCOMES.get(message.state.name, "unknown")) != "proved":
                return Result(outcome, count, message.message)
    return Result("proved", count) if count else Result("unknown", 0, "it has no contract")
