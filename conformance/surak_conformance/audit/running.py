"""Running a witness, and holding what comes of it against the interpreter."""

import contextlib
import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

import surak as sk
from surak.drivers import registry
from surak.drivers.gpu.backend import Backend, Limits
from surak.drivers.gpu.program import Gpu
from surak.runtime import cache
from surak.runtime.compiled import compiling
from surak_conformance import emulation
from surak_conformance.audit import rows
from surak_conformance.audit.rows import Row

_SHORT_GRID = 2


class Outcome(NamedTuple):
    arrays: list[bytes]
    printed: list[str]
    fault: str = ""


def difference(row: Row, device: str, checked: bool = True) -> str:
    """How the device departs from the interpreter, if it does. Any error but a fault is raised."""
    if row is rows.LARGE_GRID and is_model(device):
        row, device = rows.grid_row(2 * _SHORT_GRID + 1), _with_short_grids(device)
    got = _outcome(row, functools.partial(_launch if checked else _launch_unchecked, row, device))
    right = _expected(row, registry.device(device).info().subgroup_size)
    pairs = zip(Outcome._fields, got, right, strict=True)
    wrong = " and ".join(name for name, mine, theirs in pairs if mine != theirs)
    return wrong and f"the witness differs from the interpreter in its {wrong}"


def is_model(device: str) -> bool:
    return isinstance(registry.device(device), Gpu) and not emulation.has_driver(device)


def _expected(row: Row, subgroup_size: int) -> Outcome:
    if row.known:
        return Outcome(_contents(row.known()), [])
    return _interpreted(row, subgroup_size if row.name == "subgroups" else 1)


@functools.cache
def _interpreted(row: Row, subgroup_size: int) -> Outcome:
    return _outcome(row, functools.partial(_launch, row, f"interp:subgroup={subgroup_size}"))


def _outcome(row: Row, launch: Callable[[Sequence[Any]], None]) -> Outcome:
    args, printed = row.arguments(), io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            launch(args)
    except sk.KernelFault as fault:
        return Outcome([], [], str(fault))
    return Outcome(_contents(args), sorted(printed.getvalue().splitlines()))


def _contents(args: Sequence[Any]) -> list[bytes]:
    """Any NaN is like any other."""
    arrays = (x for x in args if isinstance(x, np.ndarray))
    return [(np.where(x != x, np.nan, x) if x.dtype.kind == "f" else x).tobytes() for x in arrays]


def _launch(row: Row, device: str, args: Sequence[Any]) -> None:
    fresh(row)[row.grid, row.block](*args, device=device)


def fresh(row: Row) -> sk.Kernel:
    """With its IR, but none of the programs that were loaded on an earlier answer."""
    row.kernel._annotated()._programs.clear()
    row.kernel._shortcuts.clear()
    return row.kernel


def _launch_unchecked(row: Row, device: str, args: Sequence[Any]) -> None:
    geometry = row.kernel[row.grid, row.block]._geometry
    compiled, spread = row.kernel._specialised(args)
    values, variant = compiled.bind(geometry, spread)
    with compiling():
        program = registry.device(device).load(compiled.kernel, variant, cache.cached)
    program.run(geometry, values)


@dataclass(frozen=True)
class _ShortGrids:
    """A model is too slow for a grid over its own limit, so the limit is brought down."""

    backend: Backend

    def limits(self) -> Limits:
        most = self.backend.limits()
        return replace(most, grid=(most.grid[0], _SHORT_GRID, _SHORT_GRID))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)


def _with_short_grids(device: str) -> str:
    name, backend = f"{device} with short grids", cast(Gpu, registry.device(device)).backend
    registry.provide(name, Gpu(cast(Backend, _ShortGrids(backend))))
    return name
