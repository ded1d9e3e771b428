"""The choices that shape a kernel's vector code: the lanes' axis, their number, and the work."""

import math
from dataclasses import dataclass, replace

from surak.analysis import accesses, uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.variant import Variant
from surak.passes import pipeline
from surak.passes.in_step import count_while_loops, keep_in_step
from surak.passes.specialise import with_subgroup_size
from surak.targets.llvm import chains
from surak.targets.llvm.patterns import Patterns, weighted

TARGET = "llvm"
SUBGROUP_SIZE = 32  # as on most GPUs, so that a kernel tried here behaves as it will there

_MANY_ACCESSES = 24  # from here on there is latency enough to overlap, and code is slow to compile
_MOST_SCATTERED = 40  # beyond this, vectors gain little and take far longer to compile
_BAND = 16
_LIGHT_OPERATIONS = 64
_MADE_UP_BLOCK = (2048, 1, 1)  # at most: a short launch is cut finer, to keep every worker busy
_FAST_FORM_OPERATIONS = 3000  # beyond this, a second form of the code costs too long to compile


@dataclass(frozen=True)
class Machine:
    """What the choices depend on."""

    vector_bytes: int = 32
    registers: int = 16
    converts_f16: bool = False
    is_zen: bool = False  # AMD's, on which prefetches cost time and stores past the cache save it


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
    band: int  # rows that a vector goes down before the next starts, with no block
    register_bits: int
    mask_bits: int  # of a lane of a loop's mask, or 0 to leave that to LLVM

    @property
    def lanes(self) -> uniformity.Group:
        if self.width == 1:  # a lone lane agrees with itself, so its code can be scalar
            return replace(uniformity.lane_group(self.axis), id_shape=lambda _: 0)
        return uniformity.lane_group(None if self.span_rows else self.axis)

    def step(self, axis: int) -> int:
        """Of a thread's id, from one lane to the next."""
        return int(axis == self.axis and self.width > 1)

    @property
    def vectors(self) -> int:
        """In one unit of work."""
        if self.block is None:
            return self.band
        along, *across = (self.block[axis] for axis in self.axes)
        return -(-along // self.width) * math.prod(across)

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
    return kernel, _plan(kernel, variant, dims, is_made_up, has_subgroups, machine)


def _plan(
    kernel: ir.Kernel,
    variant: Variant,
    dims: ir.Dims,
    is_made_up: bool,
    has_subgroups: bool,
    machine: Machine,
) -> Plan:
    body, patterns = kernel.body, Patterns(kernel, variant)
    block = dims if accesses.block_level_use(body) else None
    axis = 0 if has_subgroups else patterns.lane_axis(block)
    width = SUBGROUP_SIZE if has_subgroups else _width(body, patterns, axis, machine)
    chained = None if has_subgroups or block else chains.element_size(body)
    if chained:
        width = max(width, machine.registers // 4 * machine.vector_bytes // chained)
    if block is not None and not has_subgroups:
        width = min(width, 1 << (block[axis] - 1).bit_length())
    if not has_subgroups and patterns.scattered(axis) > _MOST_SCATTERED:
        width = 1
    band = _BAND if block is None and patterns.shares_down_rows(axis) else 1
    costs = [(1 + walk.size(*walk.operands(stmt)), often) for stmt, often in weighted(body)]
    size = sum(cost for cost, _ in costs)
    threads = width * band if block is None else math.prod(block)
    # Work by lane gains nothing from the widest registers, for which some processors slow down.
    is_narrow = sum(
        cost * often for cost, often in costs
    ) <= _LIGHT_OPERATIONS and patterns.goes_by_lane(axis)
    return Plan(
        block,
        is_made_up,
        axis,
        span_rows=has_subgroups and dims[0] % width != 0 and dims[1:] != (1, 1),
        width=width,
        has_fast_form=size <= _FAST_FORM_OPERATIONS,
        work=min(max(sum(cost * often for cost, often in costs), 1) * threads, 1 << 30),
        is_chain=chained is not None,
        band=band,
        register_bits=256 if is_narrow else 512,
        mask_bits=_mask_bits(body, patterns.facts(axis), width, machine),
    )


def _mask_bits(body: ir.Body, facts: uniformity.Uniformity, width: int, machine: Machine) -> int:
    """With no mask registers, LLVM packs a mask into bytes, and unpacks it for each use."""
    sizes = [var.type.size for loop in walk.find(body, ir.Loop) for var in _held(loop, facts)]
    size = max([4, *sizes])
    return 8 * size if machine.vector_bytes == 32 and width * size >= 32 else 0


def _held(loop: ir.Loop, facts: uniformity.Uniformity) -> list[ir.Var]:
    """The vectors that a loop keeps."""
    shapes = facts.entry.get(loop.label, {})
    used = {expr for expr in walk.expressions(loop.body) if isinstance(expr, ir.Var)}
    return [var for var in used if isinstance(shapes.get(var), uniformity.Varying)]


def _width(body: ir.Body, patterns: Patterns, axis: int, machine: Machine) -> int:
    """32 lanes hide latency best, while a loop's vectors fit the registers. Otherwise 16."""
    if len(accesses.accesses(body)) > _MANY_ACCESSES:
        return 16
    facts, room = patterns.facts(axis), machine.vector_bytes * machine.registers * 3 // 4
    has_mask_registers = machine.vector_bytes == 64
    parting = [loop for loop in walk.find(body, ir.Loop) if loop.label in facts.split]
    if not has_mask_registers and any(v.type.size == 8 for p in parting for v in _held(p, facts)):
        return 8  # which is two registers, as 16 narrower lanes are
    for loop in walk.find(body, ir.Loop):
        mask = 4 * (loop.label in facts.split and not has_mask_registers)
        if 32 * (mask + sum(max(var.type.size, 4) for var in _held(loop, facts))) > room:
            return 16
    # A vector that spans many lines reads them out of order, which defeats the prefetcher.
    loads = walk.find(body, ir.Load)
    is_wide = any(load.array.type.size >= 8 for load in loads)
    return 16 if is_wide and not has_mask_registers else 32
