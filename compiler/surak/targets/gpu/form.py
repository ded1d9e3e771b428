"""A kernel as a GPU's emitter takes it, and as its driver launches it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from surak.ir import nodes as ir
from surak.ir.types import Type

SUBGROUP_SIZE = 32
FREE_BLOCK_THREADS = 256
"""The most threads in a block that the driver chooses, for a kernel that names no block."""

Source: TypeAlias = ir.Expr | ir.Array | Literal["faults", "prints"]
"""What the host passes: the value of an expression of the launch, an argument, or a log.

`block_idx` is that of the first block launched, since a large grid is launched in pieces.
"""


@dataclass(frozen=True)
class Traits:
    """What a target does by itself. The rest is lowered."""

    name: str
    atomics: frozenset[tuple[str, Type]]
    votes_at_barriers: bool
    shuffles_by_offset: bool


@dataclass(frozen=True, eq=False)
class Lowered:
    """In `kernel`, whose parameters take the values of `sources`:

    - There is no `For`, `Check`, `Print`, `Declare` or `Extent`.
    - An id is the hardware's `thread_idx`, `block_idx` or `block_dim`, as an i32.
    - An array has one axis and no gaps. A field's own axes are indexed by i32.
    - Bools meet only logic and `select`'s test. Types of 8 and 16 bits are only moved and cast.
    - The operations are `arithmetic.KEPT`, and the atomics are those of the target's traits.
    - A subgroup operation moves a u32, names a lane that exists, and ends with the lanes' mask.
      A ballot gives a u32, and there is no reduction.
    """

    original: ir.Kernel
    kernel: ir.Kernel
    sources: tuple[Source, ...]
    functions: Mapping[ir.Function, ir.Function]  # each that is called, lowered, callees first
    block: ir.Dims | None  # the hardware's; None if the driver chooses
    bounded_axes: tuple[int, ...]  # along any other, a chosen block must be one thread long
    declared: tuple[ir.Array, ...]  # shared and local arrays of fixed size
    pooled: Mapping[ir.Array, ir.Var]  # shared arrays in dynamic memory, at these offsets
    shared_bytes: ir.Expr  # all of it, static or dynamic, for the host to evaluate
    written: frozenset[ir.Array]
    racy: frozenset[ir.Array]  # a load from one must be made just once, as written
    faults: tuple[ir.Message, ...]
    prints: tuple[ir.Message, ...]


@dataclass(frozen=True, eq=False)
class Code:
    text: str
    entry: str
    lowered: Lowered

    @property
    def kernel(self) -> ir.Kernel:
        return self.lowered.original


def strides(access: ir.Access) -> list[tuple[ir.Expr, int]]:
    """Each index of a lowered access, with the bytes that one step of it moves."""
    inner = [stride for _, stride in access.field.axes] if access.field else []
    return list(zip(access.index, [access.array.type.size, *inner], strict=True))
