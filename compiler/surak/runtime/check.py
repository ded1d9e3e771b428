"""`sk.check`: one launch on a device, held against the interpreter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.analysis import schedule
from surak.drivers import registry
from surak.drivers.base import DeviceInfo
from surak.errors import Error, LaunchError, Mismatch
from surak.ir import nodes as ir
from surak.ir.variant import Variant, array_params
from surak.position import calling_line
from surak.runtime.compiled import compiling
from surak.runtime.kernel import Kernel, Size, default_device


@dataclass(frozen=True)
class CheckReport:
    """The arrays that the kernel writes, by name, and how each was compared."""

    kernel: str
    device: str
    identical: tuple[str, ...]
    within_tolerance: tuple[str, ...]
    schedule_dependent: tuple[str, ...]

    def __str__(self) -> str:
        groups = {
            "identical, bit for bit": self.identical,
            "within tolerance": self.within_tolerance,
            "schedule-dependent, not compared": self.schedule_dependent,
        }
        lines = [f"  {how}: {', '.join(names)}" for how, names in groups.items() if names]
        return "\n".join([f"{self.kernel} on {self.device}, against the interpreter", *lines])


def check(
    kernel: Kernel, grid: Size, block: Size, *args: Any, device: str | DeviceInfo | None = None
) -> CheckReport:
    """Run copies of the arguments on the interpreter and on a device, and compare the outputs.

    Raises `Mismatch` at the first element that differs, and `KernelFault` for a fault or a race.
    """
    try:
        if not isinstance(kernel, Kernel):
            cause = f"sk.check takes a kernel, not {type(kernel).__name__}"
            raise LaunchError(cause, calling_line(), "Call sk.check(kernel, grid, block, *args).")
        return _check(kernel, grid, block, args, registry.canonical(device or default_device()))
    except Error as error:
        raise error.bare() from None


def _check(
    kernel: Kernel, grid: Size, block: Size, args: tuple[Any, ...], device: str
) -> CheckReport:
    launch, compiled = kernel[grid, block], kernel._current()
    values, variant = compiled.bind(launch._geometry, args)
    runs = []
    for name in ("interp", device):
        runs.append(_copies(compiled.kernel, variant, values, set(compiled.writes)))
        launch(*runs[-1].values(), device=name)
    with compiling():
        depends = schedule.dependence(compiled.kernel, variant.aliases(compiled.kernel))
    outputs = [array for array in array_params(compiled.kernel) if array in compiled.writes]
    groups: tuple[list[str], list[str], list[str]] = [], [], []
    for array in outputs:
        inexact = kernel._options.fastmath or array in depends.rounded
        if array in depends.ordered or (array in depends.rounded and not array.type.is_float):
            groups[2].append(array.name)
            continue
        tolerant = inexact and array.type.is_float
        expected, found = runs[0][array], runs[1][array]
        differs = (_differs_much if tolerant else _differs)(expected, found)
        if differs.any():
            at = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
            raise Mismatch(
                f"{array.name}[{', '.join(map(str, at))}] is {found[at]!s} on {device}, but "
                f"{expected[at]!s} on the interpreter ({differs.sum()} of {differs.size} differ)",
                [(compiled.writes[array], "written here")],
                "Rounding may differ here: try without fastmath and float atomics."
                if inexact
                else "No race was seen, so the device or the compiler is at fault: report it.",
            )
        groups[tolerant].append(array.name)
    return CheckReport(compiled.kernel.name, device, *map(tuple, groups))


def _copies(
    kernel: ir.Kernel, variant: Variant, values: list[Any], written: set[ir.Array]
) -> dict[ir.Var | ir.Array, Any]:
    """The arguments, with each written array copied, and still passed twice if it was."""
    copies = dict(zip(kernel.params, values, strict=True))
    aliases = variant.aliases(kernel)
    for array in {aliases.get(array, array) for array in written if array.space == "global"}:
        copies[array] = _copy_with_layout(copies[array])
    copies.update({alias: copies[array] for alias, array in aliases.items()})
    return copies


def _copy_with_layout(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that the device compiles the same code for: a view with gaps keeps a gap."""
    if array.flags.c_contiguous:
        return array.copy()
    *outer, length = array.shape
    if array.strides[-1] == array.itemsize:
        copy = np.empty((*outer, length + 1), array.dtype)[..., :length]
    else:
        copy = np.empty((*outer, 2 * length), array.dtype)[..., ::2]
    copy[...] = array
    return copy


def _differs(expected: NDArray[Any], found: NDArray[Any]) -> NDArray[np.bool_]:
    """Bit for bit, but any NaN is like any other."""
    differs: NDArray[np.bool_] = expected != found
    if expected.dtype.kind == "f":
        differs |= np.signbit(expected) != np.signbit(found)
        differs &= ~(np.isnan(expected) & np.isnan(found))
    return differs


def _differs_much(expected: NDArray[Any], found: NDArray[Any]) -> NDArray[np.bool_]:
    """By more than the root of epsilon, times the element or else the array's mean magnitude."""
    tolerance = float(np.finfo(expected.dtype).eps) ** 0.5
    finite = np.abs(expected[np.isfinite(expected)], dtype=np.float64)
    with np.errstate(all="ignore"):
        scale = float((finite / max(1, finite.size)).sum())
        close = np.isclose(found, expected, tolerance, tolerance * scale, equal_nan=True)
    return np.asarray(~close)
