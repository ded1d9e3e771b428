"""Floats, of which a proof knows only that equal operands give equal results, and some bounds."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from surak.ir import nodes as ir
from surak.ir.types import BOOL, SCALARS, Type
from surak.prover.launches import bounds
from surak.prover.logic.terms import Term, apply, constant, number, zero

_TYPES = {type_.name: type_ for type_ in SCALARS}
_ANYTHING = -math.inf, math.inf
_DEPTH = 8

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


def operation(expr: ir.Op, args: Sequence[Term]) -> Term:
    """An operation that takes or gives a float."""
    source, (low, high) = expr.args[0].type, bounds(expr.type)
    if expr.name == "cast" and expr.type.is_integer:
        ends = (*_range(args[0], source, _DEPTH), 0)  # which a NaN gives
        whole = [int(min(max(end, low), high)) for end in ends]
        low, high = min(whole), max(whole)
    name = f"float: {expr.name} {source} {expr.type} {low} {high}"
    result = apply(name, map(number, args), low, high)
    return ~zero(result) if expr.type is BOOL else result


def _range(term: Term, type_: Type, depth: int) -> tuple[float, float]:
    """Where a value lies, unless it is NaN."""
    if not type_.is_float:
        return term.low, term.high
    if term.is_constant:
        value = float(np.array(term.low, f"u{type_.size}").view(type_.dtype))
        return _ANYTHING if math.isnan(value) else (value, value)
    if depth and term.kind == "ite":
        ends = [end for arm in term.args[1:] for end in _range(arm, type_, depth - 1)]
        return min(ends), max(ends)
    name, *types = (term.kind == "apply" and term.data.split()[1:3]) or [""]
    if not depth or not types or name not in (*_MONOTONIC, "cast"):
        return _ANYTHING
    operands = [_range(arg, _TYPES[types[0]], depth - 1) for arg in term.args]
    return _corners(name, operands, type_)


def _corners(name: str, operands: list[tuple[float, float]], type_: Type) -> tuple[float, float]:
    if name == "div" and operands[1][0] <= 0 <= operands[1][1]:
        return _ANYTHING
    if name == "cast" and any(2**53 < abs(end) < math.inf for end in operands[0]):
        return _ANYTHING  # Python would round such an integer twice
    apply_to = _MONOTONIC.get(name, np.positive)
    with np.errstate(all="ignore"):
        corners = itertools.product(*operands)
        values = [float(apply_to(*map(type_.dtype.type, corner))) for corner in corners]
    return _ANYTHING if any(map(math.isnan, values)) else (min(values), max(values))
