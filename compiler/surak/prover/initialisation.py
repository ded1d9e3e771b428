"""Init: whether each read of shared or local memory finds an element that was written before.

For each read, some earlier store must cover it. Who made that store is guessed, and then checked.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from surak.ir import nodes as ir
from surak.prover import writers
from surak.prover.judge import Danger, Judge
from surak.prover.logic.rewriting import Rewrite, substitution
from surak.prover.logic.terms import (
    FALSE,
    TRUE,
    ZERO,
    Term,
    all_equal,
    all_of,
    between,
    equal,
    implies,
)
from surak.prover.races import unseparated
from surak.prover.trace.events import Guard, Memory, Touch, counters

_MOST_STORES = 24  # for one read: the first and the latest that may cover it


@dataclass(frozen=True)
class _Cover:
    """That a store wrote the element, and what is known of the thread that is said to have."""

    holds: Term
    facts: Term


class Initialisation:
    """Without `barriers_hold`, or after a check that may fail, no thread relies on another."""

    def __init__(self, judge: Judge, barriers_hold: bool) -> None:
        self._judge, self._grid, self._barriers_hold = judge, judge.trace.grid, barriers_hold
        self._writer = judge.trace.twin(shared=tuple(self._grid.block))
        events, proved = judge.trace.events, judge.knowledge.proved
        self._failing = [e for e in events if isinstance(e, Guard) and e not in proved]
        self._touches = [
            e for e in events if isinstance(e, Touch) and e.memory.array.space != "global"
        ]
        self._stores: dict[Memory, list[Touch]] = {}
        for touch in self._touches:
            if isinstance(touch.stmt, ir.Store):
                self._stores.setdefault(touch.memory, []).append(touch)
        self.leaning: set[ir.Stmt] = set()  # reads whose proof would rest on one that failed

    def dangers(self) -> Iterator[Danger]:
        doubted: set[ir.Stmt] = set()
        for read in self._touches:
            if isinstance(read.stmt, ir.Store) or read.stmt in doubted:
                continue
            if danger := self._unwritten(read):
                doubted.add(read.stmt)
                yield danger

    def _unwritten(self, read: Touch) -> Danger | None:
        stores = [store for store in self._stores.get(read.memory, ()) if _may_cover(store, read)]
        if len(stores) > _MOST_STORES:
            stores = stores[: _MOST_STORES // 2] + stores[-_MOST_STORES // 2 :]
        danger = self._danger(read, [])
        covers: list[_Cover] = []
        # Mostly the first store fills the array, so the cheapest guesses are tried by themselves.
        for some, is_thorough in ((stores[:1], False), (stores[1:], False), (stores, True)):
            covers += [cover for store in some for cover in self._covers(store, read, is_thorough)]
            danger = self._danger(read, covers)
            if self._judge.plainly_clears(danger):
                return None
        if self._judge.clears(danger):
            return None
        if read.memory.array.space == "shared" and not all(map(self._is_reliable, stores)):
            self.leaning.add(read.stmt)
        return danger

    def _danger(self, read: Touch, covers: list[_Cover]) -> Danger:
        reached = all_of([read.path, read.inside, *(cover.facts for cover in covers)])
        missed = all_of(~cover.holds for cover in covers)
        return Danger("init", (read.stmt,), reached, missed, [(read, None)])

    def _is_reliable(self, store: Touch) -> bool:
        """Whether another thread surely gets as far as its path says, and is then waited for."""
        earlier = (g for g in self._failing if g.time < store.time or _shared_depth(g, store))
        return self._barriers_hold and next(earlier, None) is None

    def _covers(self, store: Touch, read: Touch, is_thorough: bool) -> Iterator[_Cover]:
        is_others = store.memory.array.space == "shared" and self._is_reliable(store)
        threads = [at for at in self._grid.thread if not at.is_constant]
        common = counters(store.nest[: _shared_depth(store, read)])
        same = [*(() if is_others else threads), *common[: len(store.memory.made_in)]]
        free = [at for at in (*threads, *counters(store.nest)) if at not in same]
        fixed = {self._writer(at).data: at for at in same}
        seen = set()
        for guess in self._guesses(store, read, free, fixed, is_thorough):
            if (key := tuple(guess[self._writer(at).data] for at in free)) not in seen:
                seen.add(key)
                cover = self._cover(store, read, free, guess)
                if cover.holds is not FALSE:
                    yield cover

    def _guesses(
        self, store: Touch, read: Touch, free: list[Term], fixed: writers.Guess, is_thorough: bool
    ) -> Iterator[writers.Guess]:
        writer, mine = self._writer, (*self._grid.thread, *counters(read.nest))
        pin = substitution(fixed)
        index, path = [pin(writer(at)) for at in store.index], pin(writer(store.path))
        unknowns = [writer(at) for at in free]
        own = {writer(at).data: at if at in mine else ZERO for at in free}
        first = {unknown.data: ZERO for unknown in unknowns}
        common = {writer(at).data: at for at in counters(read.nest) if at in free}
        previous = common | {name: at - 1 for name, at in list(common.items())[-1:]}
        starts = [common if store.time < read.time else previous]
        if is_thorough:
            starts = [{}, previous, dict.fromkeys(common, ZERO), starts[0]]
            starts += [
                start | {n: at for n, at in own.items() if at in self._grid.thread}
                for start in starts
            ]
            for found in writers.by_trying_all(
                [u for u in unknowns if u.data not in common], index, path, read.index
            ):
                yield from (fixed | own | start | found for start in starts[1:4])
        for start in starts:
            found = writers.by_algebra(unknowns, index, path, read.index, start)
            yield from (fixed | rest | found for rest in ((own, first) if is_thorough else (own,)))

    def _cover(self, store: Touch, read: Touch, free: list[Term], guess: writers.Guess) -> _Cover:
        chosen, grid = substitution(guess), self._grid

        def writer(term: Term) -> Term:
            return chosen(self._writer(term))

        exists = all_of(between(at.low, writer(at), at.high) for at in free)
        is_own = all_equal(grid.thread, map(writer, grid.thread))
        is_seen = is_own if is_own is TRUE else is_own | ~unseparated(grid, read, store, writer)
        wrote = writer(store.path) & all_equal(map(writer, store.index), read.index)
        is_past = all_of([exists, _is_before(store, read, writer), is_seen])
        # What is known there holds only of a thread that gets that far, before the read is made.
        over = [
            fact for cycle in store.nest[_shared_depth(store, read) :] for fact in cycle.endings
        ]
        names = all_of([store.path, store.inside]).names.union(*(at.names for at in store.index))
        known = self._judge.knowledge.loop_facts_at(store, names, details=False, besides=over)
        return _Cover(is_past & wrote, implies(is_past, writer(all_of(known))))


def _shared_depth(a: Touch | Guard, b: Touch) -> int:
    """How many loops hold both."""
    return sum(x is y for x, y in zip(a.nest, b.nest, strict=False))


def _may_cover(store: Touch, read: Touch) -> bool:
    depth, made = _shared_depth(store, read), len(store.memory.made_in)
    pairs = zip(store.index, read.index, strict=True)
    return (
        depth >= made
        and store.nest[:made] == store.memory.made_in
        and (store.time < read.time or depth > made)
        and all(a.low <= b.high and b.low <= a.high for a, b in pairs)
    )


def _is_before(store: Touch, read: Touch, writer: Rewrite) -> Term:
    """In the order of the program."""
    before = TRUE if store.time < read.time else FALSE
    for counter in reversed(counters(store.nest[: _shared_depth(store, read)])):
        before = (writer(counter) < counter) | (equal(writer(counter), counter) & before)
    return before
