"""Conditions on a launch's sizes under which a danger cannot arise.

Candidates come from eliminating the thread's own symbols from the inequalities at hand. They are
only guesses: the solver proves whichever are kept.
"""

import itertools
from collections.abc import Iterator, Mapping

from surak.prover.knowledge import Knowledge
from surak.prover.logic import integers
from surak.prover.logic.lemmas import cofactor
from surak.prover.logic.rewriting import substitution, subterms, without_wrapping
from surak.prover.logic.terms import (
    FALSE,
    TRUE,
    Term,
    all_of,
    conjuncts,
    constant,
    factors,
    parts,
)
from surak.prover.trace.grid import Grid

_MOST_STEPS = 60  # for each inequality that elimination starts from
_MOST_CANDIDATES = 48
_MOST_PAIRED = 6
_MOST_MENDS = 12
_USEFUL_SIZE = 64


def sufficient(
    formula: Term, goes_wrong: Term, knowledge: Knowledge, sample: Mapping[str, int]
) -> list[Term]:
    """Conditions that one launch meets, and that rule the formula out. None, if none is found."""
    at_sample = substitution({name: constant(value) for name, value in sample.items()})
    if not knowledge.solver.rules_out(at_sample(formula)):
        return []
    every = _candidates(formula, goes_wrong, knowledge.trace.grid)
    met = [
        *itertools.islice(
            (c for c in every if c.names <= sample.keys() and at_sample(c) is TRUE),
            _MOST_CANDIDATES,
        )
    ]

    def suffice(some: list[Term]) -> bool:
        return knowledge.solver.rules_out(knowledge.with_launch(all_of([formula, *some])))

    def fewest(kept: list[Term], open_: list[Term]) -> list[Term]:
        """A part of `open_` that is enough beside `kept`, with a liking for the earlier ones."""
        if kept and suffice(kept):
            return []
        if len(open_) == 1:
            return open_
        early, late = open_[: len(open_) // 2], open_[len(open_) // 2 :]
        needed = fewest(kept + early, late)
        return (fewest(kept + needed, early) if needed else fewest(kept, early)) + needed

    if met and suffice(met[:1]):
        return met[:1]
    chosen = fewest([], met) if met and suffice(met) else []
    return chosen if suffice(chosen) else []


def mending(
    formula: Term, reached: Term, goes_wrong: Term, knowledge: Knowledge, one_block_will_do: bool
) -> list[Term]:
    """Conditions that rule the formula out, and leave the kernel some work to do."""
    solver, grid = knowledge.solver, knowledge.trace.grid

    def is_useful(condition: Term) -> bool:
        named = (grid.sizes[name] for name in sorted(condition.names))
        least = {
            size: 2 - one_block_will_do if size in grid.dims else _USEFUL_SIZE for size in named
        }
        large = all_of([condition, *(size >= min(n, size.high) for size, n in least.items())])
        return (
            not solver.rules_out(large)
            and solver.ask(knowledge.with_launch(large & reached)).status == "possible"
        )

    def mends(condition: Term) -> bool:
        return not solver.is_spent and solver.rules_out(knowledge.with_launch(formula & condition))

    tried: list[Term] = []
    candidates = itertools.islice(_candidates(formula, goes_wrong, grid), _MOST_CANDIDATES)
    for candidate in candidates:
        if solver.is_spent or len(tried) == _MOST_MENDS:
            break
        if is_useful(candidate):
            if mends(candidate):
                plainer = _plainer(candidate, candidates, grid)
                return [next((c for c in plainer if mends(c) and is_useful(c)), candidate)]
            tried.append(candidate)
    for a, b in itertools.combinations(tried[: _MOST_MENDS // 2], 2):
        if mends(a & b) and is_useful(a & b):
            return [a, b]
    return []


def _plainer(found: Term, others: Iterator[Term], grid: Grid) -> list[Term]:
    """Elimination may add up `a >= b` and `a >= c`. A user would rather write one of those."""

    def is_plain(other: Term) -> bool:
        return len(other.names) == 2 and other.names < found.names and not parts(other.args[0])[0]

    plain = filter(is_plain, others) if len(found.names) > 2 else ()
    return sorted(plain, key=lambda other: any(grid.sizes[n] in grid.dims for n in other.names))


def _candidates(formula: Term, goes_wrong: Term, grid: Grid) -> Iterator[Term]:
    """The likeliest first."""
    known = _inequalities(formula)
    overflows = [
        without_wrapping(excess)
        for term in subterms([formula])
        if term.kind == "wrap"
        for excess in (term.args[0] - term.high - 1, -term.args[0] + term.low - 1)
    ]
    wrong = [without_wrapping(t.args[0]) for t in subterms([goes_wrong]) if t.kind == "nonneg"]
    seen = {TRUE, FALSE}

    def derived(starts: list[Term]) -> Iterator[Term]:
        for start in dict.fromkeys(starts):
            most = itertools.islice(_upper_bounds(start, known, grid), _MOST_STEPS)
            yield from (bound < 0 for bound in most if bound is not None)

    for candidate in itertools.chain(
        derived(wrong + overflows), _usual(formula, grid), derived(known)
    ):
        if candidate not in seen:
            seen.add(candidate)
            yield candidate


def _inequalities(formula: Term) -> list[Term]:
    """Sums that are not negative, if nothing wraps and divisors are positive."""
    found = [c.args[0] for c in conjuncts(formula) if c.kind == "nonneg"]
    for term in subterms([formula]):
        if term.kind in ("div", "mod"):
            (a, b), rest = term.args, integers.mod(*term.args)
            left = a - b * term if term.kind == "div" else rest
            found += [left, b - left - 1]
        elif term.kind == "min":
            found += [side - term for side in term.args]
    return list(dict.fromkeys(map(without_wrapping, found)))


def _sign(term: Term) -> int:
    offset, sums = parts(term)
    total = sum(sums.values()) or offset
    return (total > 0) - (total < 0)


def _upper_bounds(term: Term, known: list[Term], grid: Grid) -> Iterator[Term | None]:
    """Bounds in the sizes alone. A None marks each step, so that the search can be cut short."""
    atoms = {atom for part in parts(term)[1] for atom in factors(part)}
    own = [atom for atom in atoms if atom.kind != "symbol" or atom.data not in grid.sizes]
    if not own:
        yield term
        return
    yield None
    atom = max(own, key=lambda a: (a.depth, a.high, a.rank))
    times = cofactor(term, atom)
    if atom in subterms([times]):
        return
    for fact in known:
        against = cofactor(fact, atom)
        if _sign(against) * _sign(times) < 0 and atom not in subterms([against]):
            combined = term * (against * _sign(against)) + fact * (times * _sign(times))
            yield from _upper_bounds(combined, [f for f in known if f is not fact], grid)
    ends = atom.args[-2:] if atom.kind in ("ite", "min") else ()
    for end in (*ends, constant(atom.high if _sign(times) > 0 else atom.low)):
        yield from _upper_bounds(term + times * (without_wrapping(end) - atom), known, grid)


def _usual(formula: Term, grid: Grid) -> Iterator[Term]:
    named = [t for t in subterms([formula]) if t.kind == "symbol" and t.data in grid.sizes]
    yield from (condition for size in named for condition in (size >= 0, size >= 1))
    threads = {dim: dim * size for dim, size in zip(grid.dims, grid.shape, strict=True)}
    paired = [threads.get(size, size) for size in named[:_MOST_PAIRED]]
    yield from (a <= b for a, b in itertools.permutations(paired, 2))
    yield from (size <= 1 for size in named if size in threads)
