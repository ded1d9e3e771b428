"""What a case's launch really does: a whole run in the interpreter, with no prover."""

from typing import Any

import surak as sk
from benchmarks.verdicts.case import Case
from surak import interp

SUBGROUP = 32

_SIGNS = {
    "out of bounds": "bounds",
    "data race": "races",
    "diverges": "barriers",
    "read of unwritten": "init",
}


def run(case: Case) -> tuple[str | None, tuple[Any, ...]]:
    """The first property that the launch breaks, if any, and its arguments afterwards."""
    kernel, args = case.kernel(verify="off"), case.arguments()
    launch = case.launch(kernel)
    # A launch would refuse any barrier that the analysis doubts, whether or not it diverges.
    compiled, spread = kernel._specialised(args)
    values, _ = compiled.bind(launch._geometry, spread)
    try:
        interp.run(compiled.kernel, launch._geometry, values, SUBGROUP)
    except sk.KernelFault as fault:
        return next((name for sign, name in _SIGNS.items() if sign in fault.cause), "faults"), args
    return None, args
