"""Two things that validation takes from the lowering for GPUs: positions in arrays, and ids.

Each theorem lowers a small kernel for PTX, and evaluates what it then stores, and where.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import z3

from surak.ir import nodes as ir
from surak.ir.build import const, op
from surak.ir.proof import Proof
from surak.ir.types import I32, I64, Type
from surak.ir.variant import Variant
from surak.position import NOWHERE
from surak.targets import gpu
from surak.targets.gpu.form import SUBGROUP_SIZE, Lowered
from surak.targets.ptx.module import TRAITS
from surak_models.operations import terms
from surak_models.operations.primitives import Primitives
from surak_models.operations.scalars import Scalar
from surak_proofs import ir_terms
from surak_proofs.theorem import Query, Term, theorem

_NO_GUARDS = Proof(unproved=frozenset(), is_initialised=True)
_BLOCKS = (256, 1, 1), (5, 7, 3), (1, 9, 64), (3, 2, 65), (1, 1, 1024)
_AXES = range(3)


class _Unwrapped(terms.Unbounded):
    """Sums and products are exact, and each must be shown to fit its type."""

    def __init__(self) -> None:
        self.fits: list[Term] = []

    def add(self, t: Scalar, a: Term, b: Term) -> Term:
        return self._fitting(t, a + b)

    def sub(self, t: Scalar, a: Term, b: Term) -> Term:
        return self._fitting(t, a - b)

    def mul(self, t: Scalar, a: Term, b: Term) -> Term:
        return self._fitting(t, a * b)

    def convert(self, t: Scalar, a: Term, target: Scalar) -> Term:
        return self._fitting(target, a)

    def _fitting(self, t: Scalar, x: Term) -> Term:
        self.fits += [t.lowest <= x, x <= t.highest]
        return x


def _integer(name: str, axis: int) -> Term:
    """As a function's value, it keeps Z3 from trying bit-vectors on products, which is slow."""
    return z3.Function(name, z3.IntSort(), z3.IntSort())(axis)


def _lowered(
    params: Sequence[ir.Var | ir.Array], body: ir.Body, index_type: Type, block: ir.Dims | None
) -> Lowered:
    kernel = ir.Kernel("k", tuple(params), (), body, index_type, NOWHERE)
    plain = Variant.plain(kernel, block)
    return gpu.lower(kernel, Variant(block, plain.layouts, plain.same_as, _NO_GUARDS), TRAITS)


class _Run(ir_terms.Thread):
    """`host` has each value that may be passed, and `hardware` each of the hardware's ids."""

    def __init__(
        self,
        lowered: Lowered,
        host: Mapping[ir.Expr, Term],
        hardware: Mapping[ir.Expr, Term],
        primitives: Primitives,
    ) -> None:
        super().__init__(hardware, primitives)
        for param, source in zip(lowered.kernel.params, lowered.sources, strict=True):
            if isinstance(param, ir.Var) and isinstance(source, ir.Expr):
                self.env[param] = ir_terms.Thread(host, primitives).value(source)
        self.stores: list[tuple[Term, Term]] = []
        self.is_surplus = z3.BoolVal(False)
        self._follow(lowered.kernel.body)

    def _follow(self, body: ir.Body) -> None:
        for stmt in body:
            match stmt:
                case ir.Store(index=(position,), field=None):
                    self.stores.append((self.value(position), self.value(stmt.value)))
                case ir.If(then=()) if stmt is body[-1] and not self.stores:
                    self.is_surplus = self.value(stmt.condition)
                    self._follow(stmt.otherwise)
                case _:
                    self.run([stmt])


def _position(array: ir.Array, index_type: Type, step: int) -> Query:
    """The last index has `step` added, since the lowering moves such a constant outwards."""
    given = [ir.Var(f"i{axis}", index_type) for axis in range(array.rank)]
    index = (*given[:-1], op("add", given[-1], step) if step else given[-1])
    host: dict[ir.Expr, Term] = {var: z3.Int(var.name) for var in given}
    fit = ir_terms.in_range(index_type.name, *host.values())
    store = ir.Store(array, index, const(0, I32), NOWHERE)
    lengths: list[Term] = [*(ir.fixed_shape(array) or ())]
    if lengths:
        lowered = _lowered(given, (ir.Declare(array, NOWHERE), store), index_type, _BLOCKS[0])
    else:
        lowered = _lowered([*given, array], (store,), index_type, _BLOCKS[0])
        lengths = [_integer("length", axis) for axis in range(array.rank)]
        host |= {ir.Extent(array, axis, index_type): n for axis, n in enumerate(lengths)}
    exact = _Unwrapped()
    run, wanted, inside = _Run(lowered, host, {}, exact), z3.IntVal(0), []
    for expr, length in zip(index, lengths, strict=True):
        at = ir_terms.value(expr, host, unbounded=True).term
        wanted = wanted * length + at
        inside += [0 <= at, at < length]
    ((position, _),), count = run.stores, math.prod(lengths)
    return Query(
        f"{array.rank} axes in {array.space} memory, by {index_type}, plus {step}",
        z3.And(fit, *inside, count <= index_type.max),
        z3.And(run.defined, *exact.fits, position == wanted, 0 <= position, position < count),
    )


@theorem("gpu.positions")
def positions() -> Iterator[Query]:
    """If each index is within its axis, and the index type can count the elements, an access is
    lowered to the element's position in C order, which is within the array. Nothing wraps on the
    way."""
    for index_type, rank in itertools.product((I32, I64), (1, 2, 3)):
        yield _position(ir.Array("a", I32, rank, "global", None, NOWHERE), index_type, 0)
        tile = ir.Array("a", I32, rank, "shared", (7, 5, 3)[:rank], NOWHERE)
        yield _position(tile, index_type, 0)
    yield _position(ir.Array("a", I32, 2, "global", None, NOWHERE), I32, -1)


def _stored_ids(
    ids: Sequence[ir.Id], index_type: Type, block: ir.Dims | None, primitives: Primitives
) -> tuple[Lowered, _Run, dict[ir.Expr, Term], dict[ir.Expr, Term]]:
    out = ir.Array("out", index_type, 1, "global", None, NOWHERE)
    body = tuple(ir.Store(out, (const(k, index_type),), x, NOWHERE) for k, x in enumerate(ids))
    lowered = _lowered([out], body, index_type, block)

    def unknowns(side: str, type_: Type, *kinds: ir.IdKind) -> dict[ir.Expr, Term]:
        named = [ir.Id(kind, axis, type_) for kind in kinds for axis in _AXES]
        if isinstance(primitives, terms.Unbounded):
            return {x: _integer(f"{side}_{x.kind}", x.axis) for x in named}
        return {x: ir_terms.variable(x, f"{side}_{x.kind}{x.axis}") for x in named}

    host = unknowns("host", index_type, "block_idx", "global_dim")
    hardware = unknowns("hardware", I32, "thread_idx", "block_idx", "block_dim")
    return lowered, _Run(lowered, host, hardware, primitives), host, hardware


def _along(values: Mapping[ir.Expr, Term], kind: ir.IdKind, type_: Type) -> list[Term]:
    return [values[ir.Id(kind, axis, type_)] for axis in _AXES]


def _number(place: Sequence[Term], block: Sequence[int]) -> Term:
    return place[0] + block[0] * (place[1] + block[1] * place[2])


def _in_block(block: ir.Dims) -> Query:
    ids = [ir.Id("thread_idx", axis, I32) for axis in _AXES]
    ids += [ir.Id("lane_id", 0, I32), ir.Id("subgroup_id", 0, I32)]
    lowered, run, _, hardware = _stored_ids(ids, I32, block, terms.TERMS)
    assert lowered.block is not None
    own, (*place, lane, subgroup) = _along(hardware, "thread_idx", I32), (x for _, x in run.stores)
    number = _number(own, lowered.block)
    goals = [math.prod(lowered.block) == math.prod(block), _number(place, block) == number]
    goals += [*map(z3.ULT, place, block), run.defined]
    goals += [lane == z3.URem(number, SUBGROUP_SIZE), subgroup == z3.UDiv(number, SUBGROUP_SIZE)]
    return Query(f"a block of {block}", z3.And(*map(z3.ULT, own, lowered.block)), z3.And(goals))


def _in_grid(index_type: Type, block: ir.Dims | None) -> Query:
    """With no block, the driver chooses one, and may launch threads beyond the end."""
    kinds: tuple[ir.IdKind, ...] = ("global_idx", "block_idx", "thread_idx")
    ids = [ir.Id(kind, axis, index_type) for kind in kinds[: 3 if block else 1] for axis in _AXES]
    exact = _Unwrapped()
    lowered, run, host, hardware = _stored_ids(ids, index_type, block, exact)
    stored, own = [value for _, value in run.stores], _along(hardware, "thread_idx", I32)
    sizes = block or _along(hardware, "block_dim", I32)
    firsts, ends = (_along(host, kind, index_type) for kind in ("block_idx", "global_dim"))
    premises, goals, inside = [lowered.can_cut_x or firsts[0] == 0], [run.defined, *exact.fits], []
    for axis, launched in enumerate(_along(hardware, "block_idx", I32)):
        size, number = (lowered.block or sizes)[axis], firsts[axis] + launched
        premises += [0 <= own[axis], own[axis] < size, size <= 1024, 0 <= firsts[axis]]
        premises += [0 <= launched, launched <= I32.max, 0 < ends[axis]]
        premises += [ends[axis] <= index_type.max, (number + 1) * sizes[axis] <= index_type.max + 1]
        wanted = number * sizes[axis] + (stored[6 + axis] if block else own[axis])
        goals += [stored[axis] == wanted, stored[3 + axis] == number if block else True]
        inside.append(wanted < ends[axis])
    if not block:
        goals.append(run.is_surplus == z3.Not(z3.And(inside)))
    return Query(
        f"blocks of {block or 'any size'}, by {index_type}", z3.And(premises), z3.And(goals)
    )


@theorem("gpu.ids")
def ids() -> Iterator[Query]:
    """From the hardware's ids, a thread gets a `thread_idx` within its block that keeps its number,
    the lane and the subgroup of that number, and its `block_idx` and `global_idx` in the whole
    grid. In blocks that the driver chose, just the threads beyond the launch do nothing."""
    yield from map(_in_block, _BLOCKS)
    for index_type, block in itertools.product((I32, I64), (*_BLOCKS[:2], _BLOCKS[3], None)):
        yield _in_grid(index_type, block)
