"""Which barrier a thread passed last. Threads whose last barrier is the same are unordered."""

from collections.abc import Callable, Sequence

from surak.prover.logic.rewriting import Rewrite
from surak.prover.logic.terms import FALSE, TRUE, Term, all_equal, any_of, between, ite, zero
from surak.prover.trace.events import Cycle, Since, changed_since

START: Since = {(0, ()): TRUE}


def may_be_same(one: Since, other: Since) -> Term:
    """True whenever the two last barriers are one call in one iteration, and perhaps besides."""
    return any_of(
        when & also & all_equal(at, then)
        for (barrier, at), when in one.items()
        for (same, then), also in other.items()
        if barrier == same
    )


def either(ways: Sequence[tuple[Term, Since]]) -> Since:
    """Where paths meet, each with its condition."""
    if all(since is ways[0][1] for _, since in ways):
        return ways[0][1]
    met: Since = {}
    for taken, since in ways:
        for key, when in since.items():
            met[key] = met.get(key, FALSE) | (taken & when)
    return {key: when for key, when in met.items() if when is not FALSE}


def _split(since: Since, cycle: Cycle) -> tuple[Term, Since]:
    """When this iteration has passed no barrier yet, and the barriers that it may have passed."""
    passed = dict(since)
    return passed.pop((cycle, ()), FALSE), passed


def at_head(
    cycle: Cycle,
    entry: Since,
    back: Since,
    number: Term,
    iteration: Callable[[Term], Rewrite],
    earlier: Term,
) -> Since:
    """At the start of iteration `number`, given what holds on entry and on the back edge.

    If an iteration can pass no barrier, the last one may be in any `earlier` iteration.
    """
    passed_none, passed = _split(back, cycle)
    skipped = iteration(number - 1)(passed_none)
    last = ite(skipped, earlier, number - 1)
    inner = changed_since(passed, iteration(last))
    return either([(zero(number) | skipped, entry), (between(0, last, number - 1), inner)])


def resolved(since: Since, cycle: Cycle, head: Since) -> Since:
    """Put what came before a cycle's head in place of the cycle."""
    passed_none, passed = _split(since, cycle)
    return (
        since
        if passed_none is FALSE and len(passed) == len(since)
        else either([(TRUE, passed), (passed_none, head)])
    )
