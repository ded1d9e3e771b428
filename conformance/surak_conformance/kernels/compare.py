"""Launches a case, and holds what comes of it against the model."""

import os
import runpy
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import surak as sk
from surak_conformance.kernels.arrays import Placed
from surak_conformance.kernels.runners import Runner
from surak_conformance.lacking import is_declared
from surak_models.kernels import tree
from surak_models.kernels.doubts import UNSURE, Flaws, Swayed, Unsure, any_unsure
from surak_models.kernels.execute import Run, Stores, execute

Module = Mapping[str, Any]
"""The names that a case's source defines."""

Expected: TypeAlias = Stores | Unsure | None
"""What a launch must store; or that it may store anything, or fault; or that it must fault."""

IN_FULL, IN_PART, STRAYS_ONLY = EXTENTS = "in_full", "in_part", "stray_writes_only"

REFUSED = "a refusal"
"""For a feature that the device has said that it lacks. That is counted, and is no failure."""


class Disagreement(NamedTuple):
    kind: str  # stays the same while a case shrinks
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else self.kind


def expectation(run: Run) -> Stores | None:
    """What a launch must store, or None if it must fault."""
    return None if run.faults else run.stores


def expectation_despite(flaws: Flaws, case: tree.Case, run: Run, subgroup_size: int) -> Expected:
    """What is left of `expectation` on a device that has these flaws."""
    if not flaws:
        return expectation(run)
    try:
        doubted = execute(case, subgroup_size, flaws=flaws)
    except Swayed:
        return UNSURE
    # Two threads that store one value may race, once either's is unsure.
    return expectation(doubted) if doubted.is_specified else UNSURE


def extent(expected: Expected) -> str:
    """How much of a launch's outcome is compared."""
    if isinstance(expected, Unsure):
        return STRAYS_ONLY
    is_partial = expected and any(any_unsure([*cells.values()]) for cells in expected.values())
    return IN_PART if is_partial else IN_FULL


def load(source: str, folder: Path) -> Module:
    """A kernel needs a file, which must last until it is compiled."""
    # Python keeps source text by file name, so no name is used twice.
    handle, path = tempfile.mkstemp(".py", "kernel_", folder)
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(source)
    return runpy.run_path(path)


def disagreement(
    module: Module, case: tree.Case, expected: Expected, runner: Runner
) -> Disagreement | None:
    """How the runner departs from what the model expects, if it does."""
    arrays, fault = placed(case), None
    try:
        runner.run(module["kernel"], case.launch, arguments(module, case, arrays))
    except sk.KernelFault as error:
        fault = error
    except sk.Refusal as refusal:
        if is_declared(refusal, runner.name):
            return Disagreement(REFUSED, refusal.feature)
        return Disagreement("Refusal", str(refusal))
    except _WrongSize as error:
        return Disagreement("a wrong layout", str(error))
    except Exception as error:
        return Disagreement(type(error).__name__, str(error))
    for name, array in arrays.items():
        if array.strayed():
            return Disagreement("a stray write", f"in or around {name}")
    if isinstance(expected, Unsure):
        return None
    if expected is None:
        return None if fault else Disagreement("a missed fault")
    if fault:
        return Disagreement("a false fault", str(fault))
    differences = (array.difference(expected[name]) for name, array in arrays.items())
    return next((Disagreement("a wrong value", x) for x in differences if x), None)


class _WrongSize(Exception):
    pass


def placed(case: tree.Case) -> dict[str, Placed]:
    arrays = (a for a in case.arguments if isinstance(a, tree.ArrayArgument))
    return {array.name: Placed(array, case.types) for array in arrays}


def arguments(module: Module, case: tree.Case, arrays: Mapping[str, Placed]) -> list[Any]:
    values: dict[str, Any] = {}
    for argument in case.arguments:
        match argument:
            case tree.ScalarArgument(name, _, value):
                values[name] = value
            case tree.Alias(name, original):
                values[name] = values[original]
            case tree.ArrayArgument(name, t):
                dtype, size = sk.dtype(module.get(t, bool)), arrays[name].itemsize
                if dtype.itemsize != size:
                    raise _WrongSize(f"{t} takes {dtype.itemsize} bytes, not {size}")
                values[name] = arrays[name].view(dtype)
    return list(values.values())
