"""Races: whether two threads can touch one scalar with nothing to order them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from surak.ir import nodes as ir
from surak.prover.judge import Danger, Judge
from surak.prover.logic.rewriting import Rewrite
from surak.prover.logic.terms import (
    FALSE,
    TRUE,
    Term,
    all_equal,
    all_of,
    any_of,
    conjuncts,
    equal,
    total,
)
from surak.prover.trace import since
from surak.prover.trace.events import Touch, changed_since
from surak.prover.trace.grid import Grid
from surak.prover.trace.walker import TooLarge

_STEPS_A_GLANCE = 10
_STEPS_A_PAIR = 800


class _Group(NamedTuple):
    """Alike accesses, and one that is made whenever any of them is."""

    whole: Touch
    members: list[Touch]
    span: tuple[int, int]  # the bytes of an element that they stay within


class _Element(NamedTuple):
    """Accesses that are alike but for their fields, as one of the whole element, and by field."""

    whole: _Group
    fields: list[_Group]


class _Pairing(NamedTuple):
    """Two threads of one block, or of two. `other` gives the second one's terms."""

    in_one_block: bool
    other: Rewrite
    differ: Term


class Races:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._grid = judge, judge.trace.grid
        self._doubted: set[frozenset[ir.Stmt]] = set()
        self.leans_on_barriers = False

    def dangers(self) -> Iterator[Danger]:
        """The pairs that may race."""
        for pairing in self._pairings():
            for a, b in self._pairs(pairing):
                if self._is_new(a, b) and (danger := self._race(a, b, pairing, self._judge.clears)):
                    self._doubted.add(frozenset(danger.stmts))
                    yield danger

    def _is_new(self, a: Touch, b: Touch) -> bool:
        """Unrolling makes many accesses of one statement, and a doubt about it is told once."""
        return frozenset((a.stmt, b.stmt)) not in self._doubted

    def _pairings(self) -> Iterator[_Pairing]:
        grid = self._grid
        for place, shared in ((grid.thread, tuple(grid.block)), (grid.block, ())):
            other = self._judge.trace.twin(shared=shared)
            if (differ := ~all_equal(place, map(other, place))) is not FALSE:
                yield _Pairing(bool(shared), other, differ)

    def _pairs(self, pairing: _Pairing) -> Iterator[tuple[Touch, Touch]]:
        """Alike accesses are first tried as one, which mostly settles all of their pairs."""
        for elements in self._elements(pairing.in_one_block):
            writers = [each for each in elements if not isinstance(each.whole.whole.stmt, ir.Load)]
            loads = [each for each in elements if isinstance(each.whole.whole.stmt, ir.Load)]
            for number, one in enumerate(writers):
                for other in (*writers[number:], *loads):
                    for some, others in self._fields(one, other, pairing):
                        if self._may_race(some, others, pairing):
                            yield from itertools.product(some.members, others.members)

    def _fields(
        self, one: _Element, other: _Element, pairing: _Pairing
    ) -> Iterable[tuple[_Group, _Group]]:
        """Threads that never meet at an element cannot meet at any of its fields."""
        are_many = len(one.fields) > 1 or len(other.fields) > 1
        if are_many and not self._may_race(one.whole, other.whole, pairing):
            return ()
        if one is other:
            return itertools.combinations_with_replacement(one.fields, 2)
        return itertools.product(one.fields, other.fields)

    def _elements(self, in_one_block: bool) -> Iterator[list[_Element]]:
        """For each array that both threads can reach."""
        spaces = ("global", "shared") if in_one_block else ("global",)
        arrays: dict[ir.Array, dict[object, list[Touch]]] = {}
        for event in self._judge.trace.events:
            if isinstance(event, Touch) and event.memory.array.space in spaces:
                barriers = tuple(tuple(level.items()) for level in event.since if in_one_block)
                key = type(event.stmt), event.index[: event.memory.array.rank], event.nest, barriers
                arrays.setdefault(event.memory.array, {}).setdefault(key, []).append(event)
        for alike in arrays.values():
            yield [_element(members) for members in alike.values()]

    def _charge(self, steps: int) -> None:
        self._judge.solver.steps_left -= steps
        if self._judge.solver.is_spent:
            raise TooLarge

    def _may_race(self, some: _Group, others: _Group, pairing: _Pairing) -> bool:
        self._charge(_STEPS_A_GLANCE)
        a, b = some.whole, others.whole
        if isinstance(a.stmt, ir.Atomic) and isinstance(b.stmt, ir.Atomic):
            return False
        if some.span[1] <= others.span[0] or others.span[1] <= some.span[0]:
            return False
        axes = zip(a.index[: a.memory.array.rank], b.index, strict=False)
        if any(x.high < y.low or y.high < x.low for x, y in axes):
            return False
        if pairing.in_one_block and {k[0] for k in a.since[0]}.isdisjoint(k[0] for k in b.since[0]):
            self.leans_on_barriers = True
            return False
        pairs = itertools.product(some.members, others.members)
        if self._doubted and not any(itertools.starmap(self._is_new, pairs)):
            return False
        is_one_pair = len(some.members) == len(others.members) == 1
        return is_one_pair or self._race(a, b, pairing, self._judge.plainly_clears) is not None

    def _race(
        self, a: Touch, b: Touch, pairing: _Pairing, clears: Callable[[Danger], bool]
    ) -> Danger | None:
        self._charge(_STEPS_A_PAIR)
        other = pairing.other
        clash = _overlap(a, b, other) & pairing.differ
        if clash is not FALSE and pairing.in_one_block:
            at_once = unseparated(self._grid, a, b, other)
            self.leans_on_barriers |= at_once is not TRUE
            clash &= at_once
        if clash is FALSE:
            return None
        reached = a.path & a.inside & other(b.path & b.inside)
        danger = Danger("races", (a.stmt, b.stmt), reached, clash, [(a, None), (b, other)])
        if (is_harmless := _store_alike(a, b, other)) is not FALSE:
            if self._judge.plainly_clears(danger):
                return None
            danger = replace(danger, is_harmless=is_harmless)
        return None if clears(danger) else danger


def _element(members: list[Touch]) -> _Element:
    by_field: dict[object, list[Touch]] = {}
    for member in members:
        by_field.setdefault((member.stmt.field, member.index), []).append(member)
    fields = [_Group(_as_one(alike), alike, _span(alike[0])) for alike in by_field.values()]
    if len(fields) == 1:
        return _Element(fields[0], fields)
    first, insides = members[0], [set(conjuncts(group.whole.inside)) for group in fields]
    whole = replace(
        _as_one(members),
        stmt=replace(first.stmt, field=None),
        index=first.index[: first.memory.array.rank],
        inside=all_of(set.intersection(*insides)),
        stored=None,
    )
    return _Element(_Group(whole, members, _span(whole)), fields)


def _span(touch: Touch) -> tuple[int, int]:
    offset = _offset(touch)
    return offset.low, offset.high + ir.element_type(touch.stmt).size


def _as_one(members: list[Touch]) -> Touch:
    """What is known at the first holds at all of them."""
    first = members[0]
    stored = first.stored if all(member.stored is first.stored for member in members) else None
    paths = [conjuncts(member.path) for member in members]
    common = set(paths[0]).intersection(*paths)
    either = any_of(all_of(part for part in path if part not in common) for path in paths)
    return replace(first, path=all_of([*common, either]), stored=stored)


def unseparated(grid: Grid, a: Touch, b: Touch, other: Rewrite) -> Term:
    """For two threads of a block: true if no barrier that orders them comes between a and b."""
    levels = zip(a.since, b.since, strict=True)
    in_block, *in_subgroup = (since.may_be_same(x, changed_since(y, other)) for x, y in levels)
    if not in_subgroup:
        return in_block
    return in_block & (in_subgroup[0] | ~equal(grid.subgroup, other(grid.subgroup)))


def _store_alike(a: Touch, b: Touch, other: Rewrite) -> Term:
    """Stores of one and the same scalar value do not race."""
    if a.stored is None or b.stored is None:
        return FALSE
    if ir.element_type(a.stmt) is not ir.element_type(b.stmt):
        return FALSE
    return equal(a.stored, other(b.stored)) & equal(_offset(a), other(_offset(b)))


def _offset(touch: Touch) -> Term:
    """In bytes, within the element."""
    field, inner = touch.stmt.field, touch.index[touch.memory.array.rank :]
    strides = [stride for _, stride in field.axes] if field else []
    return total(field.offset if field else 0, zip(inner, strides, strict=True))


def _overlap(a: Touch, b: Touch, other: Rewrite) -> Term:
    rank = a.memory.array.rank
    same_element = all_equal(a.index[:rank], map(other, b.index[:rank]))
    if a.stmt.field is None:
        return same_element
    first, second = _offset(a), other(_offset(b))
    ends = first + ir.element_type(a.stmt).size, second + ir.element_type(b.stmt).size
    return same_element & (second < ends[0]) & (first < ends[1])
