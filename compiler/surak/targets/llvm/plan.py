"""The choices that shape a kernel's vector code: the lanes' axis, their number, and the work."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from surak.analysis import accesses, uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import THREAD_IDS
from surak.ir.variant import Variant, array_params
from surak.passes import pipeline
from surak.passes.in_step import count_while_loops, keep_in_step
from surak.passes.specialise import with_subgroup_size
from surak.targets.llvm import chains

TARGET = "llvm"
SUBGROUP_SIZE = 32  # as on most GPUs, so that a kernel tried here behaves as it will there

_MANY_ACCESSES = 24  # from here on there is latency enough to overlap, and code is slow to compile
_ASSUMED_TRIPS = 256
_MADE_UP_BLOCK = (2048, 1, 1)  # at most: a short launch is cut finer, to keep every worker busy
_FAST_FORM_OPERATIONS = 3000  # beyond this, a second form of the code costs too long to compile


@dataclass(frozen=True)
class Machine:
    """What the choices depend on."""

    vector_bytes: int = 32
    registers: int = 16
    converts_f16: bool = False


@dataclass(frozen=True)
class Plan:
    """`block` is None if threads run row by row. It `is_made_up` if the kernel names no block.

    Vectors lie along `axis`. They `span_rows` where a subgroup would not otherwise be one vector.
    If the body `is_chain`, a vector fills several registers, whose work must stay interleaved.
    """

    block: ir.Dims | None
    is_made_up: bool
    axis: int
    span_rows: bool
    width: int
    has_fast_form: bool
    work: int  # a guess at the operations in one unit of work
    is_chain: bool

    @property
    def lanes(self) -> uniformity.Group:
        return uniformity.lane_group(None if self.span_rows else self.axis)

    @property
    def axes(self) -> tuple[int, int, int]:
        """From the one that runs fastest to the slowest."""
        a, b = (axis for axis in range(3) if axis != self.axis)
        return self.axis, a, b


def prepare(guarded: ir.Kernel, variant: Variant, machine: Machine) -> tuple[ir.Kernel, Plan]:
    """The kernel as the emitter takes it, and how to run it."""
    has_subgroups = accesses.uses_subgroups(guarded.body)
    kernel = pipeline.optimise(with_subgroup_size(guarded, SUBGROUP_SIZE), variant, TARGET)
    is_made_up = variant.block is None or not accesses.block_level_use(kernel.body)
    dims = _MADE_UP_BLOCK if is_made_up or variant.block is None else variant.block
    kernel = pipeline.lower(
        replace(kernel, body=keep_in_step(count_while_loops(kernel.body), dims)),
        machine.converts_f16,
    )
    body = kernel.body
    block = dims if accesses.block_level_use(body) else None
    axis = 0 if has_subgroups else _lane_axis(body, block, _by_columns(kernel, variant))
    width = SUBGROUP_SIZE if has_subgroups else _width(body, axis, machine)
    chained = None if has_subgroups or block else chains.element_size(body)
    if chained:
        width = max(width, machine.registers // 4 * machine.vector_bytes // chained)
    span_rows = has_subgroups and dims[0] % width != 0 and dims[1:] != (1, 1)
    if block is not None and not has_subgroups:
        width = min(width, 1 << (block[axis] - 1).bit_length())
    costs = [(1 + walk.size(*walk.operands(stmt)), often) for stmt, often in _weighted(body, 1)]
    threads = width if block is None else math.prod(block)
    work = min(max(sum(cost * often for cost, often in costs), 1) * threads, 1 << 30)
    has_fast_form = sum(cost for cost, _ in costs) <= _FAST_FORM_OPERATIONS
    is_chain = chained is not None
    return kernel, Plan(block, is_made_up, axis, span_rows, width, has_fast_form, work, is_chain)


def _weighted(body: ir.Body, weight: int) -> Iterator[tuple[ir.Stmt, int]]:
    """Each statement, with a guess at how often it runs."""
    for stmt in body:
        yield stmt, weight
        for inner in walk.bodies(stmt):
            yield from _weighted(
                inner, weight * (_ASSUMED_TRIPS if isinstance(stmt, ir.Loop) else 1)
            )


def _by_columns(kernel: ir.Kernel, variant: Variant) -> set[ir.Array]:
    pairs = zip(array_params(kernel), variant.layouts, strict=True)
    return {array for array, layout in pairs if layout == "columns"}


def _lane_axis(body: ir.Body, block: ir.Dims | None, by_columns: set[ir.Array]) -> int:
    """The axis along which neighbouring threads touch neighbouring memory most."""
    ids = (expr for expr in walk.expressions(body) if isinstance(expr, ir.Id))
    used = sorted({id_.axis for id_ in ids if id_.kind in THREAD_IDS})
    used = [axis for axis in used if block is None or block[axis] > 1]
    if len(used) < 2:
        return used[0] if used else 0

    def cost(axis: int) -> float:
        indices = uniformity.analyse(body, uniformity.lane_group(axis)).indices
        total = sum(
            weight
            * (
                1
                if _is_consecutive(indices[stmt][: stmt.array.rank], stmt.array in by_columns)
                else 8
            )
            for stmt, weight in _weighted(body, 1)
            if isinstance(stmt, ir.Access) and stmt in indices
        )
        return (total + 1) / (1 if block is None else min(block[axis], 8))

    return min(used, key=cost)


def _is_consecutive(index: list[uniformity.Shape], by_columns: bool) -> bool:
    nearest, *others = index if by_columns else index[::-1]
    return nearest in (-1, 0, 1) and all(shape == 0 for shape in others)


def _width(body: ir.Body, axis: int, machine: Machine) -> int:
    """32 lanes hide latency best, while a loop's vectors fit the registers. Otherwise 16."""
    if len(accesses.accesses(body)) > _MANY_ACCESSES:
        return 16
    facts = uniformity.analyse(body, uniformity.lane_group(axis))
    room = machine.vector_bytes * machine.registers * 3 // 4
    for loop in walk.find(body, ir.Loop):
        shapes = facts.entry.get(loop.label, {})
        used = {expr for expr in walk.expressions(loop.body) if isinstance(expr, ir.Var)}
        held = [var for var in used if isinstance(shapes.get(var), uniformity.Varying)]
        if 32 * sum(max(var.type.size, 4) for var in held) > room:
            return 16
    is_wide = any(
        isinstance(stmt, ir.Load) and stmt.array.type.size == 8 for stmt in walk.statements(body)
    )
    return 16 if is_wide and machine.vector_bytes < 64 else 32
