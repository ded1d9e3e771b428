"""A kernel as a GPU's emitter takes it, and as its driver launches it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from surak.analysis import accesses
from surak.forking import lazy
from surak.ir import nodes as ir
from surak.ir.types import Type

SUBGROUP_SIZE = 32
DEEPEST_BLOCK = 64  # along z, on NVIDIA's hardware
FREE_BLOCK_THREADS = 256
"""The most threads in a block that the driver chooses, for a kernel that names no block."""


@dataclass(frozen=True, eq=False)
class Bundle:
    """Scalars in one buffer, each in one u32 or two."""

    values: tuple[ir.Expr, ...]


@dataclass(frozen=True, eq=False)
class Arena:
    """Arguments in one buffer. After their offsets in bytes comes that of the end."""

    arrays: tuple[ir.Array, ...]
    offsets: tuple[ir.Expr, ...]


@dataclass(frozen=True)
class Stride:
    """Of an argument that is not contiguous, in elements, as an i64.

    Its buffer starts at its lowest element. With no axis, this is where its first element lies.
    """

    array: ir.Array
    axis: int | None


Source: TypeAlias = ir.Expr | ir.Array | Literal["faults", "prints"] | Bundle | Arena | Stride
"""What the host passes: the value of an expression of the launch, an argument, or a log.

`block_idx` is that of the first block launched, since a large grid is launched in pieces.
"""


@dataclass(frozen=True)
class Traits:
    """What a target does by itself. The rest is lowered."""

    name: str
    atomics: frozenset[tuple[str, Type]]
    votes_at_barriers: bool = False
    shuffles_by_offset: bool = False
    subgroup_size: int = SUBGROUP_SIZE  # at most that; 1 needs no subgroup operation at all
    converts_f16: bool = True
    lacks: frozenset[tuple[str, Type]] = frozenset()  # among `arithmetic.STAND_INS`
    unfused: frozenset[Type] = frozenset()  # its own floats whose `fma` rounds twice
    has_pointers: bool = True  # or else memory is words, on which atomics are unsigned
    most_buffers: int | None = None  # if it takes nothing else
    parameter_bytes: int | None = None  # if more than that are to be passed in buffers
    has_dynamic_shared: bool = True
    takes_block_at_launch: bool = True
    has_long_grids: bool = True  # 2**31 - 1 blocks along x
    has_wide_integers: bool = True  # or else it has no f64, no pointers, and only buffers
    trusts_barriers: bool = True  # or else it must see that they converge, and votes at them
    loops_over_threads: bool = False  # between barriers, so that it needs `serial`
    deepest: int | None = None  # branches, loops and blocks within one another
    nests_after_exits: bool = False  # what follows a branch that exits counts as within it
    may_cap_loops: bool = False  # so that it needs `loop_cap`; only if it takes only buffers
    drops_fences: bool = False  # its atomics order all volatile accesses, which are used instead
    deletes_idle_loops: bool = False  # so that it needs `progress`
    is_only_assembled: bool = False  # so that it needs `tuning`


@dataclass(frozen=True)
class Late:
    """A shared array whose number of elements a launch settles, and the room that it was given."""

    count: ir.Expr
    size: int
    room: int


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
    looped: ir.Dims | None  # the block that each of the hardware's threads runs, if it runs one
    bounded_axes: tuple[int, ...]  # along any other, a chosen block must be one thread long
    can_cut_x: bool  # so that a launch in pieces may start anywhere along x
    declared: tuple[ir.Array, ...]  # shared and local arrays of fixed size
    pooled: Mapping[ir.Array, ir.Var]  # shared arrays in dynamic memory, at these offsets
    shared_bytes: ir.Expr  # all of it, static or dynamic, for the host to evaluate
    late: tuple[Late, ...]  # for a target with no dynamic shared memory
    written: frozenset[ir.Array]
    updated: frozenset[ir.Array]  # by atomics
    racy: frozenset[ir.Array]  # a load from one must be made just once, as written
    faults: tuple[ir.Message, ...]
    prints: tuple[ir.Message, ...]

    @lazy
    def accessed(self) -> frozenset[ir.Array]:
        return frozenset(access.array for access in accesses.accesses(self.kernel.body))

    @property
    def counted_block(self) -> ir.Dims | None:
        """That of the ids in the fault log."""
        return self.looped or self.block

    @property
    def most_threads(self) -> int:
        return math.prod(self.block) if self.block else FREE_BLOCK_THREADS

    @property
    def local_bytes(self) -> int:
        """Of all the threads of a block."""
        own = (array for array in self.declared if array.space == "local")
        each = sum(math.prod(ir.fixed_shape(array) or ()) * array.type.size for array in own)
        return each * self.most_threads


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
