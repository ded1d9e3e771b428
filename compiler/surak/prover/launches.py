"""The launches that a proof is about, and the sizes that tell them apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.types import Type
from surak.ir.variant import Variant

Size = ir.Id | ir.Extent | ir.Var
"""The number of blocks along an axis, the length of an array, or a scalar argument."""

Bounds = tuple[str, int, int]


@dataclass(frozen=True)
class Launches:
    """Those that meet the preconditions, and in which the sizes named are `within` their bounds.

    With no block, a launch is taken to have blocks of one thread.
    """

    block: ir.Dims | None
    same_as: tuple[int, ...]
    subgroup_size: int
    within: tuple[Bounds, ...]

    def aliases(self, kernel: ir.Kernel) -> dict[ir.Array, ir.Array]:
        return Variant(self.block, (), self.same_as).aliases(kernel)


def grid_name(axis: int) -> str:
    return f"grid:{axis}"


def argument_name(number: int) -> str:
    return f"arg:{number}"


def length_name(number: int, axis: int) -> str:
    return f"len:{number}:{axis}"


def of_rank(rank: int) -> tuple[Bounds, ...]:
    return tuple((grid_name(axis), 1, 1) for axis in range(rank, 3))


def sizes(kernel: ir.Kernel) -> dict[str, Size]:
    """Each size, under a name that holds no text of the user's."""
    found: dict[str, Size] = {
        grid_name(axis): ir.Id("grid_dim", axis, kernel.index_type) for axis in range(3)
    }
    for number, param in enumerate(kernel.params):
        if isinstance(param, ir.Var):
            found[argument_name(number)] = param
        for axis in range(param.rank) if isinstance(param, ir.Array) else ():
            assert isinstance(param, ir.Array)
            found[length_name(number, axis)] = ir.Extent(param, axis, kernel.index_type)
    return found


def measure(
    kernel: ir.Kernel, block: ir.Dims | None, geometry: Geometry, args: Sequence[Any]
) -> dict[str, int]:
    """The sizes of one launch. Floats are left out, so that no proof is about one's value."""
    given: Mapping[object, Any] = dict(zip(kernel.params, args, strict=True))
    values = {}
    for name, size in sizes(kernel).items():
        if isinstance(size, ir.Id):
            values[name] = geometry.extent[size.axis] // (block or (1, 1, 1))[size.axis]
        elif isinstance(size, ir.Extent):
            values[name] = given[size.array].shape[size.axis]
        elif not size.type.is_float:
            values[name] = int(given[size])
    return values


def bounds(type_: Type) -> tuple[int, int]:
    """A float stands for its bits."""
    return (0, (1 << type_.bits) - 1) if type_.is_float else (type_.min, type_.max)
