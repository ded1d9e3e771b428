"""Running plain Python on symbolic values, down every path.

`Int` and `Bool` stand for any integer and any truth value. When the code under proof branches on
one, it is run again for each way that the branch can go. The query that comes out says both that
each path meets the goal and that the paths leave no input out, so pruning need not be trusted.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from types import ModuleType
from typing import Any, TypeVar
from unittest import mock

import z3

from surak_proofs.theorem import Query, Term

T = TypeVar("T")

_MAX_PATHS = 20_000
_PRUNING_RLIMIT = 200_000

power_of_two = z3.Function("power_of_two", z3.IntSort(), z3.IntSort())
bit_length = z3.Function("bit_length", z3.IntSort(), z3.IntSort())
"""The solver knows nothing of these two, so a query's premises must say what it needs of them."""


class _Run:
    """One path: it replays some decisions, and notes the other way of each new one."""

    def __init__(self, solver: Any, decisions: list[bool]) -> None:
        self.solver, self.decisions = solver, decisions
        self.conditions: list[Term] = []
        self.others: list[list[bool]] = []

    def decide(self, condition: Term) -> bool:
        step = len(self.conditions)
        if step == len(self.decisions):
            may_hold = self._possible(condition)
            if may_hold and self._possible(z3.Not(condition)):
                self.others.append([*self.decisions, False])
            self.decisions.append(may_hold)
        self.conditions.append(condition if self.decisions[step] else z3.Not(condition))
        return self.decisions[step]

    def _possible(self, condition: Term) -> bool:
        return bool(self.solver.check(*self.conditions, condition) != z3.unsat)


_runs: list[_Run] = []


def term(value: Any) -> Term:
    """A symbolic value, a Python bool or int, or a Z3 term, as a Z3 term."""
    if isinstance(value, bool | int):
        return z3.BoolVal(value) if isinstance(value, bool) else z3.IntVal(value)
    return value.term if isinstance(value, Bool | Int) else value


def _lift(function: Callable[[Term, Term], Term], swap: bool = False) -> Callable[..., Any]:
    def method(self: Bool | Int, other: object) -> Any:
        if not isinstance(other, int | Bool | Int):
            return NotImplemented
        a, b = term(self), term(other)
        if z3.is_bool(a) != z3.is_bool(b):  # as in Python, a bool that meets an int is 0 or 1
            a, b = (z3.If(x, 1, 0) if z3.is_bool(x) else x for x in (a, b))
        result = function(b, a) if swap else function(a, b)
        return Bool(result) if z3.is_bool(result) else Int(result)

    return method


def _floor_quotient(a: Term, b: Term) -> Term:
    """Z3 rounds so that the remainder is never negative, and Python rounds down."""
    if Bool(b == 0):
        raise ZeroDivisionError
    return a / b if Bool(b > 0) else -a / -b


def _floor_remainder(a: Term, b: Term) -> Term:
    if Bool(b == 0):
        raise ZeroDivisionError
    return a % b if Bool(b > 0) else -(-a % -b)


def _scale(count: Term) -> Term:
    if Bool(count < 0):
        raise ValueError("negative shift count")
    return power_of_two(count)


def _shift_left(a: Term, count: Term) -> Term:
    return a * _scale(count)


def _shift_right(a: Term, count: Term) -> Term:
    return a / _scale(count)


class Bool:
    """`&`, `|`, `^` and `~` build terms. `if`, `and`, `or` and `not` fork the run."""

    def __init__(self, value: Term | str) -> None:
        self.term = z3.Bool(value) if isinstance(value, str) else value

    def __bool__(self) -> bool:
        simple = z3.simplify(self.term)
        if z3.is_true(simple) or z3.is_false(simple):
            return bool(z3.is_true(simple))
        return _runs[-1].decide(self.term)

    def __invert__(self) -> Bool:
        return Bool(z3.Not(self.term))

    __and__ = __rand__ = _lift(z3.And)
    __or__ = __ror__ = _lift(z3.Or)
    __xor__ = __rxor__ = __ne__ = _lift(operator.ne)
    __eq__ = _lift(operator.eq)


class Int:
    """Python's unbounded integer. It has no hash and no `__index__`, which would pick one value."""

    def __init__(self, value: Term | str) -> None:
        self.term = z3.Int(value) if isinstance(value, str) else value

    def __bool__(self) -> bool:
        return bool(Bool(self.term != 0))

    def __neg__(self) -> Int:
        return Int(-self.term)

    def __abs__(self) -> Int:
        return Int(z3.If(self.term < 0, -self.term, self.term))

    def bit_length(self) -> Int:
        return Int(bit_length(self.term))

    __lshift__, __rlshift__ = _lift(_shift_left), _lift(_shift_left, swap=True)
    __rshift__, __rrshift__ = _lift(_shift_right), _lift(_shift_right, swap=True)
    __add__ = __radd__ = _lift(operator.add)
    __mul__ = __rmul__ = _lift(operator.mul)
    __sub__, __rsub__ = _lift(operator.sub), _lift(operator.sub, swap=True)
    __floordiv__, __rfloordiv__ = _lift(_floor_quotient), _lift(_floor_quotient, swap=True)
    __mod__, __rmod__ = _lift(_floor_remainder), _lift(_floor_remainder, swap=True)
    __lt__, __le__ = _lift(operator.lt), _lift(operator.le)
    __gt__, __ge__ = _lift(operator.gt), _lift(operator.ge)
    __eq__, __ne__ = _lift(operator.eq), _lift(operator.ne)


def smallest(*values: Any, **options: Any) -> Any:
    """The built-in `min` of integers, as one term where that would fork for each value."""
    if options:
        return min(*values, **options)
    return reduce(_lesser, values if len(values) > 1 else values[0])


def largest(*values: Any, **options: Any) -> Any:
    """The built-in `max`, likewise."""
    if options:
        return max(*values, **options)
    return reduce(_greater, values if len(values) > 1 else values[0])


def either(condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for integers, with no fork."""
    if isinstance(condition, bool):
        return yes if condition else no
    return Int(z3.If(term(condition), term(yes), term(no)))


def _lesser(a: Any, b: Any) -> Any:
    return either(b < a, b, a)


def _greater(a: Any, b: Any) -> Any:
    return either(b > a, b, a)


@contextmanager
def merging_extremes(*modules: ModuleType) -> Iterator[None]:
    """Within this, those modules' calls of `min` and `max` do not fork."""
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(mock.patch.dict(vars(module), min=smallest, max=largest))
        yield


def choose(name: str, options: Sequence[T]) -> T:
    """Any one of the options: the run forks for each. One name is one choice."""
    which = Int(name)
    return next((option for k, option in enumerate(options[:-1]) if which == k), options[-1])


def paths(run: Callable[[], T], premises: Term) -> Iterator[tuple[Term, T]]:
    """The condition and the result of each path through `run` that the premises may allow."""
    solver = z3.SimpleSolver()
    solver.set("rlimit", _PRUNING_RLIMIT)
    solver.add(premises)
    pending: list[list[bool]] = [[]]
    for _ in range(_MAX_PATHS):
        _runs.append(current := _Run(solver, pending.pop()))
        try:
            result = run()
        finally:
            _runs.pop()
        yield z3.And(*current.conditions, True), result
        pending += current.others
        if not pending:
            return
    raise RecursionError(f"the code has over {_MAX_PATHS} paths")


def holds(case: str, goal: Callable[[], Any], *premises: Any) -> Query:
    """The query that `goal()` is true on every path, for all inputs that meet the premises."""
    given = z3.And(*map(term, premises), True)
    met = [z3.And(condition, term(result)) for condition, result in paths(goal, given)]
    return Query(case, given, z3.Or(*met, False))
