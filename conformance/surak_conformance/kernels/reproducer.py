"""Writes a case as a script, which fails for as long as a runner disagrees with the model."""

import sys
from collections.abc import Iterable

from surak_conformance.kernels.compare import Expected, Module, disagreement
from surak_conformance.kernels.runners import Runner
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels import tree

_ENDING = """
if __name__ == "__main__":
    from surak_conformance.kernels.reproducer import replay
    from {runner_module} import {runner_class}
    from surak_models.kernels.doubts import UNSURE
    from surak_models.kernels.tree import *

    case = Case(
        {launch!r},
        arguments={arguments},
        aggregates={aggregates},
    )
    # What the model stores, by row-major position and then by field. None stands for a fault,
    # and UNSURE for what a relaxed device may get wrong.
    expected = {expected!r}
    replay(globals(), case, expected, {runner!r})
"""


def _listed(items: Iterable[object]) -> str:
    lines = "".join(f"            {item!r},\n" for item in items)
    return f"(\n{lines}        )" if lines else "()"


def script(case: tree.Case, expected: Expected, runner: Runner, heading: str) -> str:
    ending = _ENDING.format(
        runner=runner,
        runner_module=type(runner).__module__,
        runner_class=type(runner).__name__,
        launch=case.launch,
        arguments=_listed(case.arguments),
        aggregates=_listed(case.aggregates),
        expected=expected,
    )
    return f"{comment(heading)}\n{kernel_source(case)}\n{ending}"


def comment(text: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in text.splitlines())


def replay(module: Module, case: tree.Case, expected: Expected, runner: Runner) -> None:
    if found := disagreement(module, case, expected, runner):
        sys.exit(f"{runner.name}: {found}")
    print(f"{runner.name} agrees with the model")
