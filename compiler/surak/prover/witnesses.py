"""A launch in which the solver sees a danger come true, as small as it will go."""

from collections.abc import Iterator

from surak.ir import nodes as ir
from surak.prover import launches
from surak.prover.judge import Danger, Judge
from surak.prover.logic.rewriting import subterms
from surak.prover.logic.solver import Model
from surak.prover.logic.terms import TRUE, Term, all_of, between
from surak.prover.outcome import Witness

_ANY = 1 << 64

# The most blocks along an axis, elements in an array, and iterations; the least length.
_SCALES = (
    (1, 1 << 6, 0, 1),
    (2, 1 << 6, 2, 0),
    (2, 1 << 12, 8, 1),
    (_ANY, 1 << 12, 1, 0),
    (64, 1 << 18, 256, 0),
    (_ANY, 1 << 21, 256, 0),
    (_ANY, _ANY, 256, 0),
    (_ANY, _ANY, _ANY, 0),
)


def find(kernel: ir.Kernel, danger: Danger, judge: Judge) -> Witness | None:
    grid = judge.trace.grid
    whole = all_of([judge.formula(danger), *judge.trace.given, *grid.limits])
    for scale in _SCALES:
        model = judge.solver.example(whole & all_of(_small(kernel, judge, whole, *scale)))
        if model is not None:
            return _witness(kernel, danger, judge, whole, model)
    return None


def _small(
    kernel: ir.Kernel,
    judge: Judge,
    formula: Term,
    blocks: int,
    elements: int,
    trips: int,
    least: int,
) -> Iterator[Term]:
    for name, size in launches.sizes(kernel).items():
        if (term := judge.trace.grid.sizes[name]).kind != "symbol":
            continue
        if isinstance(size, ir.Id):
            low, high = 1, blocks
        elif isinstance(size, ir.Extent):
            low, high = least, round(elements ** (1 / size.array.rank)) * size.array.rank
        else:
            low, high = least or -elements, elements if blocks < _ANY else _ANY
            low = low if blocks < _ANY else -_ANY
        is_possible = term.low <= high and low <= term.high
        yield between(low, term, high) if is_possible and not size.type.is_float else TRUE
    for term in subterms([formula]):
        if term.kind in ("symbol", "apply") and term.data.startswith(("k:", "trips:", "trip:")):
            yield term <= trips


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
