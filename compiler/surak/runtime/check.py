"""`sk.check`: one launch on a device, held against the interpreter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surak import interp, limits, notebook
from surak.analysis import accesses, schedule
from surak.drivers import registry
from surak.drivers.base import DeviceInfo
from surak.errors import Error, LaunchError, Mismatch, Refusal
from surak.ir import layout
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.ir.variant import Variant, array_params
from surak.position import calling_line
from surak.prover.staging import written_copied
from surak.runtime import alternatives, capabilities, placement, running
from surak.runtime.columns import Columns
from surak.runtime.compiled import Compiled
from surak.runtime.kernel import Kernel, Size

Arguments: TypeAlias = dict[ir.Var | ir.Array, Any]

_ROUNDING = "Rounding may differ here: try without fastmath and float atomics."
_RELAXED = (
    "This may be no fault: {device} is relaxed ({why}), and a small error in a float can grow, or "
    "change a branch. Check on an exact device, such as cpu, to be sure."
)
_AT_FAULT = "No race was seen, so native code, the device or the compiler is at fault."


@dataclass(frozen=True)
class CheckReport:
    """The arrays that the kernel writes, by name, and how each was compared."""

    kernel: str
    device: str
    identical: tuple[str, ...]
    within_tolerance: tuple[str, ...]
    schedule_dependent: tuple[str, ...]
    trusted: tuple[str, ...]  # helpers whose native code a target runs in place of their bodies

    def _groups(self) -> list[tuple[str, str]]:
        groups = {
            "identical, bit for bit": self.identical,
            "within tolerance": self.within_tolerance,
            "schedule-dependent, not compared": self.schedule_dependent,
            "native code, trusted": self.trusted,
        }
        return [(how, ", ".join(names)) for how, names in groups.items() if names]

    def __str__(self) -> str:
        lines = [f"  {how}: {names}" for how, names in self._groups()]
        return "\n".join([f"{self.kernel} on {self.device}, against the interpreter", *lines])

    def _repr_html_(self) -> str:
        about = f" on {self.device}, against the interpreter"
        return notebook.section(self.kernel, about, notebook.table([], self._groups()))


def check(
    kernel: Kernel,
    grid: Size,
    block: Size | None,
    *args: Any,
    device: str | DeviceInfo | None = None,
) -> CheckReport:
    """Run copies of the arguments on the interpreter and on a device, and compare the outputs.

    Raises `Mismatch` at the first element that differs, and `KernelFault` for a fault or a race.
    A block of None stands for `kernel.over(grid)`.
    """
    try:
        if not isinstance(kernel, Kernel):
            cause = f"sk.check takes a kernel, not {type(kernel).__name__}"
            raise LaunchError(cause, calling_line(), "Call sk.check(kernel, grid, block, *args).")
        return _check(kernel, grid, block, args, device)
    except Error as error:
        raise error.bare() from None


def _check(
    kernel: Kernel, grid: Size, block: Size | None, args: tuple[Any, ...], requested: object
) -> CheckReport:
    geometry = (kernel.over(grid) if block is None else kernel[grid, block])._geometry
    compiled, spread = kernel._specialised(args)
    values, variant = compiled.bind(geometry, spread)
    device = None
    try:
        device = placement.device_for(spread, requested)
        trial = Trial(compiled, variant, geometry, values, device)
        return trial.judge(trial.on_device(), kernel._options.fastmath)
    except Refusal as refusal:
        alternatives.add(refusal, compiled.needs, variant, (geometry, values), device)
        raise


class Trial:
    """A launch that has been cleared for a device, and run on the interpreter, on copies."""

    def __init__(
        self,
        compiled: Compiled,
        variant: Variant,
        geometry: Geometry,
        values: list[Any],
        device: str,
    ) -> None:
        self._compiled, self._geometry, self._device = compiled, geometry, device
        self._values, variant = running.contents(values), replace(variant, on_device=())
        code = compiled.kernel
        self._aliases = variant.aliases(code)
        self._split = [array_params(code)[k] for k in variant.split]
        self.expected, self._summed = self._copies(), 0.0
        if not geometry.threads:
            return
        region = compiled.clear(device, variant, geometry, self._values)
        self._program = compiled.program(device, variant, region)
        with limits.room_to_recurse():
            subgroup_size = registry.device(device).info().subgroup_size
            self._summed = interp.run(code, geometry, list(self.expected.values()), subgroup_size)

    def _copies(self) -> Arguments:
        return written_copied(self._compiled.kernel, self._aliases, self._values, _copy_with_layout)

    def on_device(self) -> Arguments:
        """Records that were given in columns are run in columns, and packed again."""
        args, split = self._copies(), self._split
        in_columns = {id(args[array]): Columns.of(array.type, args[array]) for array in split}
        values = [in_columns[id(arg)] if p in split else arg for p, arg in args.items()]
        if self._geometry.threads:
            self._program.run(self._geometry, values)
        return dict(zip(args, running.contents(values), strict=True))

    def judge(self, found: Arguments, fastmath: bool) -> CheckReport:
        compiled, code = self._compiled, self._compiled.kernel
        with limits.room_to_recurse():
            depends = schedule.dependence(code, self._aliases)
        relaxed = capabilities.why_relaxed(self._device, compiled.needs)
        groups: tuple[list[str], list[str], list[str]] = [], [], []
        for array in [array for array in array_params(code) if array in compiled.writes]:
            has_floats = any(scalar.type.is_float for scalar in layout.scalars(array.type))
            if array in depends.ordered or (array in depends.rounded and not has_floats):
                groups[2].append(array.name)
                continue
            tolerant = has_floats and (fastmath or bool(relaxed) or array in depends.rounded)
            summed = self._summed * (array in depends.rounded)
            compare = partial(_differs_much, summed, bool(relaxed)) if tolerant else _differs
            remedy = _ROUNDING if tolerant else _AT_FAULT
            remedy = _RELAXED.format(device=self._device, why=relaxed) if relaxed else remedy
            self._demand_alike(array, found[array], compare, remedy)
            groups[tolerant].append(array.name)
        identical, tolerated, unordered = map(tuple, groups)
        trusted = tuple(function.name for function in accesses.native_code(code))
        return CheckReport(code.name, self._device, identical, tolerated, unordered, trusted)

    def _demand_alike(
        self, array: ir.Array, found: NDArray[Any], compare: Callable[..., Any], remedy: str
    ) -> None:
        for path, wanted, got in _scalars(array.type, self.expected[array], found):
            if (differs := compare(wanted, got)).any():
                at = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
                raise Mismatch(
                    f"{array.name}{list(at)}{path} is {got[at]!s} on {self._device}, but "
                    f"{wanted[at]!s} on the interpreter ({differs.sum()} of {differs.size} differ)",
                    [(self._compiled.writes[array], "written here")],
                    remedy,
                )


def _scalars(
    type_: Type, a: NDArray[Any], b: NDArray[Any], path: str = "", counts: Any = True
) -> Iterator[tuple[str, NDArray[Any], NDArray[Any]]]:
    """Each scalar field of two arrays, with zeros where the first one's tag rules it out."""
    if not isinstance(type_, Aggregate):
        zero = type_.dtype.type(0)
        yield path, np.where(counts, a, zero), np.where(counts, b, zero)
        return
    for k, member in enumerate(type_.members):
        held = counts & (a["tag"] == k - 1) if type_.form == "variant" and k else counts
        axis = a.ndim - len(type_.dtype.shape)
        x, y = (v.take(k, axis) if type_.form == "array" else v[member.name] for v in (a, b))
        yield from _scalars(member.type, x, y, path + type_.step(member), held)


def _copy_with_layout(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that the device compiles the same code for: a view with gaps keeps a gap."""
    if array.flags.c_contiguous:
        return array.copy()
    *outer, length = array.shape
    if array.strides[-1] == array.itemsize:
        copy = np.empty((*outer, length + 1), array.dtype)[..., :length]
    elif array.strides[0] == array.itemsize:
        copy = np.empty(array.shape, array.dtype, order="F")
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


def _differs_much(
    summed: float, may_flush: bool, expected: NDArray[Any], found: NDArray[Any]
) -> NDArray[np.bool_]:
    """By more than the root of epsilon, times the element or else the array's mean magnitude.

    Terms that cancel leave an error in proportion to `summed`, the sum of their magnitudes.
    """
    if expected.dtype.kind != "f":
        return _differs(expected, found)
    epsilon = float(np.finfo(expected.dtype).eps)
    finite = np.abs(expected[np.isfinite(expected)], dtype=np.float64)
    with np.errstate(all="ignore"):
        floor = epsilon**0.5 * float((finite / max(1, finite.size)).sum()) + epsilon * summed
        floor += may_flush * float(np.finfo(expected.dtype).smallest_normal)
        close = np.isclose(found, expected, epsilon**0.5, floor, equal_nan=True)
    return np.asarray(~close)
