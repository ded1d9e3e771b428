"""Tracing a whole kernel: its preconditions, and then its body under them."""

from dataclasses import dataclass

from surak.ir import nodes as ir
from surak.prover.launches import Launches
from surak.prover.logic.rewriting import Rewrite, substitution
from surak.prover.logic.terms import Term, all_of, conjuncts, implies, parts, symbol
from surak.prover.logic.tightening import implied_bounds
from surak.prover.trace.events import Event, Guard
from surak.prover.trace.grid import Grid
from surak.prover.trace.walker import Trust, Walker

_ROUNDS = 8


@dataclass
class Trace:
    """`own` holds the symbols that differ between threads and iterations."""

    grid: Grid
    given: list[Term]
    events: list[Event]
    own: dict[str, Term]

    def twin(self, *, shared: tuple[Term, ...] = ()) -> Rewrite:
        """Turns the thread's terms into another thread's, which has the `shared` symbols too."""
        others = (term for term in self.own.values() if term not in shared)
        return substitution({t.data: symbol(f"{t.data}'", t.low, t.high) for t in others})


def follow(kernel: ir.Kernel, these: Launches, trust: Trust) -> Trace:
    """The preconditions first tighten the sizes' own bounds, which simplifies every later term."""
    narrowed: dict[str, Term] = {}
    for round_ in range(_ROUNDS):
        grid = Grid(kernel, these, narrowed)
        given = _preconditions(kernel, grid)
        better = _better_sizes(given, grid)
        if not better or round_ + 1 == _ROUNDS:
            break
        change = substitution(better)
        narrowed = {name: change(term) for name, term in grid.sizes.items()}
    walker = Walker(kernel, grid, trust, given)
    walker.body(kernel.body, walker.start)
    return Trace(grid, given, walker.record.events, walker.own)


def _preconditions(kernel: ir.Kernel, grid: Grid) -> list[Term]:
    """Those that name nothing but sizes, since the body's trace gives other names new meanings."""
    walker = Walker(kernel, grid, Trust(), ())
    walker.body(kernel.requires, walker.start)
    checks = [e for e in walker.record.events if isinstance(e, Guard) and not e.nest]
    whole = all_of(implies(check.path, check.holds) for check in checks)
    return [part for part in conjuncts(whole) if part.names <= grid.sizes.keys()]


def _better_sizes(given: list[Term], grid: Grid) -> dict[str, Term]:
    """Tighter bounds for some symbols, or else one symbol in terms of others."""
    ends = implied_bounds(given)
    if any(low > high for low, high in ends.values()):
        return {}  # they contradict each other, which the solver will see
    return _solved(given) or {size.data: symbol(size.data, *ends[size]) for size in ends}


def _solved(given: list[Term]) -> dict[str, Term]:
    solved: dict[str, Term] = {}
    used: set[str] = set()
    for equation in (condition.args[0] for condition in given if condition.kind == "zero"):
        sums = parts(equation)[1]
        for size, times in sums.items() if all(part.kind == "symbol" for part in sums) else ():
            value = size - equation * times
            fits = abs(times) == 1 and size.low <= value.low and value.high <= size.high
            if fits and size.data not in used and solved.keys().isdisjoint(equation.names):
                solved[size.data] = value
                used |= value.names
    return solved
