"""Symbolic values for the convergence model: any set of names, any variables, any trace."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any

import z3

from surak_models.convergence.analysis import End, Facts, Launch, Summary
from surak_models.convergence.semantics import Block, State, Thread
from surak_models.convergence.syntax import Way
from surak_proofs.symbolic import Bool, Int, term
from surak_proofs.theorem import Term

_NAME, _LIST = z3.DeclareSort("Name"), z3.DeclareSort("Items")
_INT, _BOOL = z3.IntSort(), z3.BoolSort()

EACH = z3.Const("each", _NAME)
"""The variable that a formula about every name is written in."""


@cache
def _name(text: str) -> Term:
    """Two texts may stand for one name."""
    return z3.Const(f"name.{text}", _NAME)


def for_each(formula: Term) -> Term:
    return z3.ForAll([EACH], formula)


def holds_each(names: Names | Iterable[str]) -> Term:
    """The formula that `EACH` is among the names."""
    if isinstance(names, Names):
        return names.formula
    return z3.Or(*(_name(name) == EACH for name in names), False)


class Names:
    """Stands for a frozenset of names, of any size."""

    def __init__(self, formula: Term) -> None:
        self.formula = formula

    def __or__(self, other: Names | Iterable[str]) -> Names:
        return Names(z3.Or(self.formula, holds_each(other))) if other else self

    __ror__ = __or__

    def __sub__(self, other: Iterable[str]) -> Names:
        return Names(z3.And(self.formula, z3.Not(holds_each(other))))

    def __le__(self, other: Names) -> Bool:
        return Bool(for_each(z3.Implies(self.formula, other.formula)))

    def __contains__(self, name: str) -> bool:
        return bool(Bool(z3.substitute(self.formula, (EACH, _name(name)))))


class Variables:
    """Stands for a dict from names to integers."""

    def __init__(self, array: Term) -> None:
        self.array, self.each = array, array[EACH]

    def __getitem__(self, name: str) -> Int:
        return Int(self.array[_name(name)])

    def __or__(self, new: dict[str, int]) -> Variables:
        ((name, number),) = new.items()
        return Variables(z3.Store(self.array, _name(name), term(number)))


class Items:
    """Stands for a place or a trace. All that is known of appending is that it is a function."""

    _number = z3.Function("append_number", _LIST, _INT, _LIST)
    _items = z3.Function("append_items", _LIST, _LIST, _LIST)

    def __init__(self, value: Term | str) -> None:
        self.term = z3.Const(value, _LIST) if isinstance(value, str) else value

    def __add__(self, more: tuple[Any]) -> Items:
        (last,) = more
        if isinstance(last, Items):
            return Items(self._items(self.term, last.term))
        return Items(self._number(self.term, term(last)))


def alike(a: Any, b: Any) -> Term:
    """The formula that two places, or two traces, are equal."""
    return a.term == b.term if isinstance(a, Items) else z3.BoolVal(a == b)


def _any_names(name: str) -> Any:
    return Names(z3.Function(name, _NAME, _BOOL)(EACH))


def any_bool(name: str) -> Any:
    return Bool(name)


def any_int(name: str) -> Any:
    return Int(name)


def any_place(name: str) -> Any:
    return Items(name)


def any_function(name: str, arity: int) -> Any:
    function = z3.Function(name, *[_INT] * (arity + 1))
    return lambda *operands: Int(function(*map(term, operands)))


@cache
def any_facts(name: str) -> Facts:
    return Facts(_any_names(f"{name}.varying"), any_bool(f"{name}.apart"))


@cache
def any_summary(name: str) -> Summary:
    def end(way: Way) -> End:
        possible, varying, parts = (f"{name}.{way.name}.{f}" for f in vars(End()))
        return End(any_bool(possible), _any_names(varying), any_bool(parts))

    return Summary({way: end(way) for way in Way}, any_bool(f"{name}.refused"))


@cache
def any_state(name: str, running: bool = False) -> State:
    variables: Any = Variables(z3.Array(f"{name}.variables", _NAME, _INT))
    way = Way.NEXT if running else any_int(f"{name}.way")
    return State(variables, any_place(f"{name}.trace"), way)


def _any_ids(name: str) -> tuple[int, ...]:
    return tuple(any_int(f"{name}.{axis}") for axis in "xyz")


def _contents(array: str, index: int) -> Any:
    return Int(z3.Function("contents", _NAME, _INT, _INT)(_name(array), term(index)))


def _any_thread(name: str) -> Thread:
    def finds(place: Any) -> Any:
        return Int(z3.Function(f"{name}.finds", _LIST, _INT)(place.term))

    return Thread(_BLOCK, _any_ids(name), finds)


LAUNCH = Launch(_any_ids("shape"), _any_names("written"))
_BLOCK = Block(LAUNCH.shape, _any_ids("block"), any_int, LAUNCH.written, _contents)
THREADS = {name: _any_thread(name) for name in "ab"}
"""Any two threads of any block of the launch."""


def in_block() -> Term:
    """The formula that both threads' ids are within the block's shape."""
    ids = [pair for t in THREADS.values() for pair in zip(t.index, LAUNCH.shape, strict=True)]
    return z3.And(*(term((index >= 0) & (index < size)) for index, size in ids))
