"""What integer expressions and conditions are worth, in terms of unknowns that never change.

An expression becomes a linear form only where it is shown not to wrap. Otherwise it is an unknown
of its own, the same one wherever the same operation meets the same operands, so that a guard on it
still counts.
"""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass

from surak.analysis import intervals
from surak.analysis.intervals import Interval
from surak.analysis.linear import (
    Both,
    Claim,
    Either,
    Facts,
    Linear,
    Unknown,
    at_most,
    less,
    opposite,
    weight,
)
from surak.ir import nodes as ir
from surak.ir.ops import MAX_SUBGROUP
from surak.ir.types import BOOL, Type

_MAX_TERMS = 4
_MAX_WEIGHT = 32
_SIZE_OF: dict[ir.IdKind, ir.IdKind] = {
    "thread_idx": "block_dim",
    "block_idx": "grid_dim",
    "global_idx": "global_dim",
}
_ZERO = Linear()


@dataclass
class Point:
    """What holds at one place: the variables' values, and facts about the unknowns in them."""

    numbers: dict[ir.Var, Linear]
    claims: dict[ir.Var, Claim]
    facts: Facts

    def copy(self) -> Point:
        return Point(dict(self.numbers), dict(self.claims), self.facts.copy())


class Ranges:
    def __init__(self, kernel: ir.Kernel, block: ir.Dims | None) -> None:
        named, facts = _of_any_thread(kernel.index_type, block)
        self._numbers = itertools.count(len(named))
        self._named: dict[object, Linear] = {**named}
        self.start = Point({}, {}, facts.copy())
        for param in kernel.params:
            if isinstance(param, ir.Var):
                self.forget(param, self.start)

    def fresh(self, bounds: Interval) -> Linear:
        if bounds.low == bounds.high:
            return Linear((), bounds.low)
        return Linear(((Unknown(next(self._numbers), bounds), 1),))

    def forget(self, var: ir.Var, point: Point, bounds: Interval | None = None) -> None:
        """Give a variable a new value, of which only its bounds are known."""
        if var.type.is_integer:
            point.numbers[var] = self.fresh(bounds or Interval.of(var.type))
        point.claims.pop(var, None)

    def assign(self, var: ir.Var, value: ir.Expr, point: Point) -> None:
        if var.type.is_integer:
            point.numbers[var] = self.number(value, point)
        elif var.type is BOOL:
            claim = self.claim(value, point)
            point.claims[var] = claim if weight(claim) <= _MAX_WEIGHT else None

    def interval(self, expr: ir.Expr, point: Point) -> Interval:
        return _interval(self.number(expr, point), expr.type, point.facts)

    def number(self, expr: ir.Expr, point: Point) -> Linear:
        """The value of an integer expression."""
        if isinstance(expr, ir.Const):
            return Linear((), int(expr.value))
        if isinstance(expr, ir.Var):
            return point.numbers.get(expr) or self.fresh(Interval.of(expr.type))
        if not isinstance(expr, ir.Op):
            return self._leaf(expr)
        if expr.name == "select":
            a, b = (self.interval(arg, point) for arg in expr.args[1:])
            return self.fresh(a.hull(b))
        if not expr.args[0].type.is_integer:
            from_bool = expr.args[0].type is BOOL
            return self.fresh(Interval.of(BOOL if from_bool else expr.type))
        args = [self.number(arg, point) for arg in expr.args]
        exact = _exact(expr.name, args, expr.type)
        if exact and len(exact.terms) <= _MAX_TERMS and self._fits(exact, expr.type, point):
            return exact
        return self._opaque(expr, args, point)

    def _fits(self, form: Linear, type_: Type, point: Point) -> bool:
        return point.facts.proves(Both((form.shifted(-type_.min), at_most(form, _of(type_.max)))))

    def _leaf(self, leaf: ir.Id | ir.Extent) -> Linear:
        if (form := self._named.get(leaf)) is None:
            form = self._named[leaf] = self.fresh(Interval(0, leaf.type.max))
        return form

    def _opaque(self, expr: ir.Op, args: list[Linear], point: Point) -> Linear:
        # The unknown outlives this point, so what is learnt here goes in the facts, not its bounds.
        key = expr.name, expr.type, *args
        if key not in self._named:
            self._named[key] = self.fresh(Interval.of(expr.type))
        result, facts = self._named[key], point.facts
        operands = [_interval(form, expr.args[0].type, facts) for form in args]
        low, high = intervals.result(expr.name, operands, expr.type)
        facts.assume(Both((result.shifted(-low), at_most(result, _of(high)))))
        facts.assume(_relation(expr.name, result, args, operands))
        return result

    def claim(self, expr: ir.Expr, point: Point) -> Claim:
        """A claim that holds exactly when a condition does."""
        if isinstance(expr, ir.Const):
            return Both(()) if expr.value else Either(())
        if not isinstance(expr, ir.Op):
            return point.claims.get(expr) if isinstance(expr, ir.Var) else None
        if expr.args[0].type is BOOL:
            return _connective(expr.name, [self.claim(arg, point) for arg in expr.args])
        if not expr.args[0].type.is_integer:
            return None
        args = [self.number(arg, point) for arg in expr.args]
        return _comparison(expr.name, args, expr.args[0].type)


@functools.lru_cache(maxsize=64)
def _of_any_thread(index_type: Type, block: ir.Dims | None) -> tuple[dict[object, Linear], Facts]:
    """The ids, and how they are ordered. Neither result may be changed."""
    named: dict[object, Linear] = {}

    def of(kind: ir.IdKind, axis: int = 0) -> Linear:
        form = Linear(((Unknown(len(named), Interval(0, index_type.max)), 1),))
        if kind == "block_dim" and block:
            form = _of(block[axis])
        named[ir.Id(kind, axis, index_type)] = form
        return form

    facts = Facts()
    for (kind, size), axis in itertools.product(_SIZE_OF.items(), range(3)):
        facts.assume(less(of(kind, axis), of(size, axis)))
    lane, lanes = of("lane_id"), of("subgroup_size")
    facts.assume(Both((at_most(lanes, _of(MAX_SUBGROUP)), less(lane, lanes))))
    return named, facts


def _of(constant: int) -> Linear:
    return Linear((), constant)


def _interval(form: Linear, type_: Type, facts: Facts) -> Interval:
    bounds = facts.interval(form).meet(Interval.of(type_))
    return bounds if bounds.low <= bounds.high else Interval.of(type_)  # empty in unreached code


def _exact(name: str, args: list[Linear], type_: Type) -> Linear | None:
    """The result before wrapping, if it is linear."""
    a, b = args[0], args[-1]
    match name:
        case "add" | "sub":
            return a.plus(b, 1 if name == "add" else -1)
        case "neg":
            return _ZERO.minus(a)
        case "cast":
            return a
        case "mul" if not a.terms or not b.terms:
            return _ZERO.plus(a, b.constant) if a.terms else _ZERO.plus(b, a.constant)
        case "shl" if not b.terms and 0 <= b.constant < type_.bits:
            return _ZERO.plus(a, 1 << b.constant)
    return None


def _relation(name: str, result: Linear, args: list[Linear], operands: list[Interval]) -> Claim:
    match name:
        case "min":
            return Both(tuple(at_most(result, arg) for arg in args))
        case "max":
            return Both(tuple(at_most(arg, result) for arg in args))
        case "mod" if operands[1].low > 0:
            return less(result, args[1])
        case "floordiv" | "shr" if operands[0].low >= 0 and operands[1].low >= 0:
            return at_most(result, args[0])
    return None


def _connective(name: str, parts: list[Claim]) -> Claim:
    match name:
        case "and" | "or":
            return (Both if name == "and" else Either)(tuple(parts))
        case "not":
            return opposite(parts[0])
        case "agreed":
            return parts[0]
    return None


def _comparison(name: str, args: list[Linear], type_: Type) -> Claim:
    a, b = args[0], args[-1]
    match name:
        case "lt" | "le":
            return (less if name == "lt" else at_most)(a, b)
        case "eq":
            return Both((at_most(a, b), at_most(b, a)))
        case "ne":
            return Either((less(a, b), less(b, a)))
        case "cast":
            return _comparison("ne", [a, _ZERO], type_)
        case "below":
            return Both((a, less(a, b)))
    exact = _exact(name.removesuffix("_overflows"), args, type_)
    return exact and Either((less(exact, _of(type_.min)), less(_of(type_.max), exact)))
