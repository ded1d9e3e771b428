"""Asserting verdicts in your own tests. It suits pytest, and does not need it."""

from typing import Any

from surak.prover.outcome import PROPERTIES
from surak.prover.report import VerifyReport
from surak.runtime.kernel import Kernel
from surak.runtime.verify import verify

__all__ = ["assert_verdicts"]

_VERDICTS = ("proved", "refuted", "unknown", None)


def assert_verdicts(kernel: Kernel, *launch: Any, **given: Any) -> VerifyReport:
    """Call `sk.verify`, and raise `AssertionError` with its report unless each verdict is right.

    Each property must be "proved" unless a keyword says otherwise, as in `races="unknown"`. None
    accepts any verdict. Other arguments are those of `sk.verify`.
    """
    __tracebackhide__ = True
    expected: dict[str, Any] = {name: given.pop(name, "proved") for name in PROPERTIES}
    for name, verdict in expected.items():
        if verdict not in _VERDICTS:
            raise ValueError(f"`{name}` cannot be {verdict!r}; use one of {_VERDICTS}")
    report = verify(kernel, *launch, **given)
    wrong = [
        f"{name} is {verdict}, not {expected[name]}"
        for name, verdict in report.verdicts.items()
        if expected[name] not in (verdict, None)
    ]
    if wrong:
        raise AssertionError(f"{'; '.join(wrong)}\n\n{report}")
    return report
