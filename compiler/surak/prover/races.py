"""Races: whether two threads can touch one scalar with nothing to order them."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from surak.ir import nodes as ir
from surak.prover.judge import Danger, Judge
from surak.prover.logic.rewriting import Rewrite
from surak.prover.logic.terms import FALSE, TRUE, Term, all_equal, any_of, equal, total
from surak.prover.trace import since
from surak.prover.trace.events import Touch, changed_since
from surak.prover.trace.grid import Grid
from surak.prover.trace.walker import TooLarge

_STEPS_A_GLANCE = 10
_STEPS_A_PAIR = 400
_OFTEN = 3


class _Group(NamedTuple):
    whole: Touch
    members: list[Touch]


def _as_one(members: list[Touch]) -> Touch:
    """An access that is made whenever any of these is. What is known at the first holds at all."""
    first = members[0]
    stored = first.stored if all(member.stored is first.stored for member in members) else None
    return replace(first, path=any_of(member.path for member in members), stored=stored)


class Races:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._grid = judge, judge.trace.grid
        self._anywhere = judge.knowledge.other
        self._in_block = judge.trace.twin(shared=tuple(self._grid.block))
        self._clashes = Counter[Term]()
        self.leans_on_barriers = False

    def dangers(self) -> Iterator[Danger]:
        """The pairs that may race."""
        doubted: set[frozenset[ir.Stmt]] = set()
        for writer, other in self._pairs():
            stmts = frozenset((writer.stmt, other.stmt))
            if stmts not in doubted and (danger := self._race(writer, other, self._judge.clears)):
                doubted.add(stmts)
                yield danger

    def _pairs(self) -> Iterator[tuple[Touch, Touch]]:
        """Alike accesses are first tried as one, which mostly settles all of their pairs."""
        for groups in self._groups():
            writers = [group for group in groups if not isinstance(group.whole.stmt, ir.Load)]
            loads = [group for group in groups if isinstance(group.whole.stmt, ir.Load)]
            for number, some in enumerate(writers):
                for others in (*writers[number:], *loads):
                    self._charge(_STEPS_A_GLANCE)
                    if not self._may_meet(some.whole, others.whole):
                        continue
                    is_one_pair = len(some.members) == len(others.members) == 1
                    if is_one_pair or self._race(
                        some.whole, others.whole, self._judge.plainly_clears
                    ):
                        yield from itertools.product(some.members, others.members)

    def _groups(self) -> Iterator[list[_Group]]:
        """For each array that two threads can reach."""
        arrays: dict[ir.Array, dict[object, list[Touch]]] = {}
        is_alone = all(at.is_constant for at in (*self._grid.block, *self._grid.thread))
        for event in () if is_alone else self._judge.trace.events:
            if isinstance(event, Touch) and event.memory.array.space != "local":
                since_ = tuple(tuple(level.items()) for level in event.since)
                key = type(event.stmt), event.index, event.stmt.field, event.nest, since_
                arrays.setdefault(event.memory.array, {}).setdefault(key, []).append(event)
        for alike in arrays.values():
            yield [_Group(_as_one(members), members) for members in alike.values()]

    def _charge(self, steps: int) -> None:
        self._judge.solver.steps_left -= steps
        if self._judge.solver.is_spent:
            raise TooLarge

    def _may_meet(self, a: Touch, b: Touch) -> bool:
        """A quick first look, since pairs are many."""
        if isinstance(a.stmt, ir.Atomic) and isinstance(b.stmt, ir.Atomic):
            return False
        rank = a.memory.array.rank
        if any(
            x.high < y.low or y.high < x.low for x, y in zip(a.index[:rank], b.index, strict=False)
        ):
            return False
        if a.memory.array.space == "global" and not all(at.is_constant for at in self._grid.block):
            return True
        met = not {key[0] for key in a.since[0]}.isdisjoint(key[0] for key in b.since[0])
        self.leans_on_barriers |= not met
        return met

    def _race(self, a: Touch, b: Touch, clears: Callable[[Danger], bool]) -> Danger | None:
        self._charge(_STEPS_A_PAIR)
        other = self._in_block if a.memory.array.space == "shared" else self._anywhere
        clash = _overlap(a, b, other)
        clash = clash if clash is FALSE else clash & self._unordered(a, b, other)
        if clash is FALSE or self._is_impossible_anywhere(clash):
            return None
        reached = a.path & a.inside & other(b.path & b.inside)
        danger = Danger("races", (a.stmt, b.stmt), reached, clash, [(a, None), (b, other)])
        if (
            a.stored is not None
            and b.stored is not None
            and ir.element_type(a.stmt) is ir.element_type(b.stmt)
        ):
            if self._judge.plainly_clears(danger):
                return None
            is_harmless = equal(a.stored, other(b.stored)) & equal(_offset(a), other(_offset(b)))
            danger = replace(danger, goes_wrong=clash & ~is_harmless)
        return None if clears(danger) else danger

    def _is_impossible_anywhere(self, clash: Term) -> bool:
        """A clash that many pairs share is worth trying once, whatever paths lead to it."""
        self._clashes[clash] += 1
        if self._clashes[clash] < _OFTEN:
            return False
        return self._judge.solver.rules_out(self._judge.knowledge.with_launch(clash))

    def _unordered(self, a: Touch, b: Touch, other: Rewrite) -> Term:
        grid = self._grid
        same_block, same_place = (all_equal(at, map(other, at)) for at in (grid.block, grid.thread))
        at_once = unseparated(grid, a, b, other)
        self.leans_on_barriers |= at_once is not TRUE
        return ~same_block | (~same_place & at_once)


def unseparated(grid: Grid, a: Touch, b: Touch, other: Rewrite) -> Term:
    """For two threads of a block: true if no barrier that orders them comes between a and b."""
    levels = zip(a.since, b.since, strict=True)
    in_block, *in_subgroup = (since.may_be_same(x, changed_since(y, other)) for x, y in levels)
    if not in_subgroup:
        return in_block
    return in_block & (in_subgroup[0] | ~equal(grid.subgroup, other(grid.subgroup)))


def _offset(touch: Touch) -> Term:
    """In bytes, within the element."""
    field, inner = touch.stmt.field, touch.index[touch.memory.array.rank :]
    strides = [stride for _, stride in field.axes] if field else []
    return total(field.offset if field else 0, zip(inner, strides, strict=True))


def _overlap(a: Touch, b: Touch, other: Rewrite) -> Term:
    rank, first, second = a.memory.array.rank, _offset(a), other(_offset(b))
    ends = (at + ir.element_type(touch.stmt).size for at, touch in ((first, a), (second, b)))
    shares_a_byte = (second < next(ends)) & (first < next(ends))
    if shares_a_byte is FALSE:
        return FALSE
    return shares_a_byte & all_equal(a.index[:rank], map(other, b.index[:rank]))
