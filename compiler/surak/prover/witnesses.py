"""A launch in which the solver sees a danger come true, as small as it will go."""

from collections.abc import Iterator
from typing import NamedTuple

from surak.ir import nodes as ir
from surak.prover import launches
from surak.prover.judge import Danger, Judge
from surak.prover.logic.rewriting import subterms
from surak.prover.logic.solver import Model
from surak.prover.logic.terms import FALSE, Term, all_of, between
from surak.prover.outcome import Witness

_ANY = 1 << 64


class _Scale(NamedTuple):
    """The most of each thing. Lengths and scalars are at least `least`, or of either sign."""

    blocks: int
    elements: int
    scalars: int
    trips: int
    least: int = 0


_SCALES = (
    _Scale(1, 1 << 6, 7, 0, least=1),
    _Scale(2, 1 << 6, 63, 2),
    _Scale(2, 1 << 12, 1 << 12, 8, least=1),
    _Scale(_ANY, 1 << 12, _ANY, 1),
    _Scale(64, 1 << 18, 1 << 18, 256),
    _Scale(_ANY, 1 << 21, _ANY, 256),
    _Scale(_ANY, _ANY, _ANY, 256),
    _Scale(_ANY, _ANY, _ANY, _ANY),
)


def find(kernel: ir.Kernel, danger: Danger, judge: Judge) -> Witness | None:
    grid = judge.trace.grid
    whole = all_of([judge.formula(danger), *judge.trace.given, *grid.limits])
    for scale in _SCALES:
        model = judge.solver.example(whole & all_of(_small(kernel, judge, whole, scale)))
        if model is not None:
            return _witness(kernel, danger, judge, whole, model)
    return None


def _small(kernel: ir.Kernel, judge: Judge, formula: Term, scale: _Scale) -> Iterator[Term]:
    for name, size in launches.sizes(kernel).items():
        if isinstance(size, ir.Id):
            low, high = 1, scale.blocks
        elif isinstance(size, ir.Extent):
            low, high = (
                scale.least,
                round(scale.elements ** (1 / size.array.rank)) * size.array.rank,
            )
        else:
            low, high = scale.least or -scale.scalars, scale.scalars
        if (is_small := between(low, judge.trace.grid.sizes[name], high)) is not FALSE:
            yield is_small
    for term in subterms([formula]):
        if term.kind in ("symbol", "apply") and term.data.startswith(("k:", "trips:", "trip:")):
            yield term <= scale.trips


def _witness(
    kernel: ir.Kernel, danger: Danger, judge: Judge, formula: Term, model: Model
) -> Witness:
    grid = judge.trace.grid
    place = [b * n + t for b, n, t in zip(grid.block, grid.shape, grid.thread, strict=True)]
    threads = [
        tuple(model[rename(at) if rename else at] for at in place) for _, rename in danger.sides
    ]
    cells = []
    for term in subterms([formula]):
        array, field = (
            grid.loads.get(term.data, (None, None)) if term.kind == "apply" else (None, None)
        )
        if array is not None and array.space == "global":
            axes, type_ = field.axes if field else (), (field or array).type
            index = [model[at] for at in term.args[-array.rank - len(axes) :]]
            inner = zip(index[array.rank :], axes, strict=True)
            offset = (
                field.offset + sum(at % n * stride for at, (n, stride) in inner) if field else 0
            )
            if not type_.is_float:
                where = kernel.params.index(array), offset, type_.name, tuple(index[: array.rank])
                cells.append((*where, model[term]))
    sizes = tuple((name, model[term]) for name, term in grid.sizes.items())
    return Witness(sizes, tuple(threads), tuple(cells))
