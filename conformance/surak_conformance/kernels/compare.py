"""Launches a case, and holds what comes of it against the model."""

import os
import runpy
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import surak as sk
from surak_conformance.kernels.arrays import Placed
from surak_conformance.kernels.runners import Runner
from surak_models.kernels import tree
from surak_models.kernels.execute import Run, Stores

Module = Mapping[str, Any]
"""The names that a case's source defines."""


class Disagreement(NamedTuple):
    kind: str  # stays the same while a case shrinks
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}" if self.detail else self.kind


def expectation(run: Run) -> Stores | None:
    """What a launch must store, or None if it must fault."""
    return None if run.faults else run.stores


def load(source: str, folder: Path) -> Module:
    """A kernel needs a file, which must last until it is compiled."""
    # Python keeps source text by file name, so no name is used twice.
    handle, path = tempfile.mkstemp(".py", "kernel_", folder)
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(source)
    return runpy.run_path(path)


def disagreement(
    module: Module, case: tree.Case, expected: Stores | None, runner: Runner
) -> Disagreement | None:
    """How the runner departs from what the model expects, if it does."""
    arrays, fault = placed(case), None
    try:
        runner.run(module["kernel"], case.launch, arguments(module, case, arrays))
    except sk.KernelFault as error:
        fault = error
    except _WrongSize as error:
        return Disagreement("a wrong layout", str(error))
    except Exception as error:
        return Disagreement(type(error).__name__, str(error))
    for name, array in arrays.items():
        if array.strayed():
            return Disagreement("a stray write", f"in or around {name}")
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
