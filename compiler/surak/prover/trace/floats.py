"""Floats, of which a proof knows only that equal operands give equal results, and some bounds."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from surak.ir import nodes as ir
from surak.ir.types import BOOL, SCALARS, Type
from surak.prover.launches import bounds
from surak.prover.logic.terms import Term, all_of, apply, conjuncts, constant, number, zero

_TYPES = {type_.name: type_ for type_ in SCALARS}
_ANYTHING = -math.inf, math.inf
_DEPTH = 8

_Range = tuple[float, float]
_Known = dict[tuple[Term, Type], _Range]

# Each is monotonic in each operand, and so is rounding.
_MONOTONIC: dict[str, Any] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "min": np.minimum,
    "max": np.maximum,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
    "div": np.divide,
}


def literal(value: float, type_: Type) -> Term:
    return constant(int(type_.dtype.type(value).view(f"u{type_.size}")))


def is_repeatable(expr: ir.Op) -> bool:
    """Fast maths may round one expression in two ways, and a NaN's bits are unspecified."""
    shows_bits = expr.name == "bitcast" and expr.args[0].type.is_float
    return not (expr.relaxed or shows_bits or expr.name == "copysign")


def operation(expr: ir.Op, args: Sequence[Term], path: Sequence[Term]) -> Term:
    """An operation that takes or gives a float, made by a thread that has met these conditions."""
    source, (low, high) = expr.args[0].type, bounds(expr.type)
    if expr.name == "cast" and expr.type.is_integer:
        ends = (*_range(args[0], source, _compared(path), _DEPTH), 0)  # which a NaN gives
        whole = [int(min(max(end, low), high)) for end in ends]
        low, high = min(whole), max(whole)
    name = f"float: {expr.name} {source} {expr.type} {low} {high}"
    result = apply(name, map(number, args), low, high)
    return ~zero(result) if expr.type is BOOL else result


def _parsed(term: Term) -> tuple[str, Type | None]:
    """The float operation that a term is, if any, and the type of its operands."""
    words = term.data.split() if term.kind == "apply" else []
    return (words[1], _TYPES[words[2]]) if len(words) > 2 else ("", None)


def _value(term: Term, type_: Type) -> Any:
    return np.array(term.low, f"u{type_.size}").view(type_.dtype)[()]


def _compared(path: Sequence[Term]) -> _Known:
    """The ranges that comparisons with constants give."""
    known: _Known = {}
    for condition in conjuncts(all_of(path)):
        for test, holds in _outcome(condition):
            name, type_ = _parsed(test)
            sides = [side.is_constant for side in test.args]
            if name not in ("lt", "le") or type_ is None or sum(sides) != 1:
                continue
            limit, subject = test.args[::-1] if sides[1] else test.args
            is_upper, end = sides[1] == holds, _value(limit, type_)
            if (name == "lt") == holds:
                with np.errstate(all="ignore"):
                    end = np.nextafter(end, type_.dtype.type(-math.inf if is_upper else math.inf))
            low, high = known.get((subject, type_), _ANYTHING)
            if not math.isnan(end):
                known[subject, type_] = (
                    (low, min(high, float(end))) if is_upper else (max(low, float(end)), high)
                )
    return known


def _outcome(condition: Term) -> list[tuple[Term, bool]]:
    is_test = condition.kind in ("zero", "nonzero") and condition.args[0].kind == "apply"
    return [(condition.args[0], condition.kind == "nonzero")] if is_test else []


def _range(term: Term, type_: Type, known: _Known, depth: int) -> _Range:
    """Where a value lies, unless it is NaN."""
    if not type_.is_float:
        return term.low, term.high
    (low, high), (least, most) = (
        _own_range(term, type_, known, depth),
        known.get((term, type_), _ANYTHING),
    )
    return max(low, least), min(high, most)


def _own_range(term: Term, type_: Type, known: _Known, depth: int) -> _Range:
    if term.is_constant:
        value = float(_value(term, type_))
        return _ANYTHING if math.isnan(value) else (value, value)
    if depth and term.kind == "ite":
        ends = [end for arm in term.args[1:] for end in _range(arm, type_, known, depth - 1)]
        return min(ends), max(ends)
    name, source = _parsed(term)
    if not depth or source is None or name not in (*_MONOTONIC, "cast"):
        return _ANYTHING
    return _corners(name, [_range(arg, source, known, depth - 1) for arg in term.args], type_)


def _corners(name: str, operands: list[_Range], type_: Type) -> _Range:
    if name == "div" and operands[1][0] <= 0 <= operands[1][1]:
        return _ANYTHING
    if name == "cast" and any(2**53 < abs(end) < math.inf for end in operands[0]):
        return _ANYTHING  # Python would round such an integer twice
    apply_to = _MONOTONIC.get(name, np.positive)
    with np.errstate(all="ignore"):
        corners = itertools.product(*operands)
        values = [float(apply_to(*map(type_.dtype.type, corner))) for corner in corners]
    return _ANYTHING if any(map(math.isnan, values)) else (min(values), max(values))
