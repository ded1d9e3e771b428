"""The meaning of every scalar operation and atomic, on Python values and on Z3 terms alike.

A type is its name, and an operation has its name in the operation table. A value is a Python bool,
int or float that its type holds exactly, or a term from `terms.variable`. If any operand is a term,
so is the result. An integer may also be a term of Z3's `Int` sort, within its type's range: that
suits division and products, and has no bitwise operations.

`meanings` says what each operation means, once, over the few `primitives` that `values` and `terms`
implement.
"""

from collections.abc import Callable, Sequence
from typing import Any

from surak_models.operations import meanings
from surak_models.operations.primitives import Primitives, Value
from surak_models.operations.scalars import SCALARS, Scalar
from surak_models.operations.values import VALUES

_PLAIN = frozenset((bool, int, float))


def apply(name: str, type_: str, *operands: Value) -> Value:
    """The result of an operation on operands of one type; `select` takes a bool before them."""
    if name == "select":
        return _select(type_, *operands)
    return _run(meanings.OPERATIONS[name], type_, operands)


def convert(name: str, source: str, target: str, value: Value) -> Value:
    """The result of `cast`, `bitcast`, `to_int` or `widen`."""
    return _run(meanings.CONVERSIONS[name], source, (value,), SCALARS[target])


def cast(source: str, target: str, value: Value) -> Value:
    return convert("cast", source, target, value)


def bitcast(source: str, target: str, value: Value) -> Value:
    return convert("bitcast", source, target, value)


def atomic(name: str, type_: str, old: Value, *operands: Value) -> Value:
    """What an atomic leaves in an element that held `old`."""
    return _run(meanings.ATOMICS[name], type_, (old, *operands))


def defined(name: str, type_: str, *operands: Value, target: str | None = None) -> Value:
    """Whether the operands meet the operation's precondition. A conversion names its `target`."""
    if name not in meanings.PRECONDITIONS:
        return True
    more = (SCALARS[target],) if target else ()
    return _run(meanings.PRECONDITIONS[name], type_, operands, *more)


def specified(name: str, type_: str, *operands: Value) -> Value:
    """False where the result would show a NaN's sign or payload, which devices may differ on."""
    if name in ("bitcast", "copysign") and SCALARS[type_].is_float:
        return apply("eq", type_, operands[-1], operands[-1])
    return True


def faults(name: str, type_: str, *operands: Value, trap: bool = False) -> Value:
    """Whether the operation, written in a kernel, is a fault. `trap` is `overflow="trap"`."""
    t, result = SCALARS[type_], False
    if t.is_integer and name in meanings.FAULTS:
        result = _run(meanings.FAULTS[name], type_, operands)
    if trap and t.is_signed and name in meanings.OVERFLOWS:
        result = apply("or", "bool", result, _run(meanings.OVERFLOWS[name], type_, operands))
    return result


def same(type_: str, a: Value, b: Value) -> Value:
    """Whether two results are one: they have the same bits, or both are NaN."""
    return _run(meanings.same, type_, (a, b))


def _select(type_: str, condition: Value, a: Value, b: Value) -> Value:
    if type(condition) in _PLAIN:
        return a if condition else b
    p, (a, b) = _as_terms(SCALARS[type_], (a, b))
    return p.choose(condition, a, b)


def _run(meaning: Callable[..., Value], type_: str, operands: Sequence[Value], *more: Any) -> Value:
    t = SCALARS[type_]
    for operand in operands:
        if type(operand) not in _PLAIN:
            p, lifted = _as_terms(t, operands)
            return meaning(p, t, *lifted, *more)
    return meaning(VALUES, t, *operands, *more)


def _as_terms(t: Scalar, operands: Sequence[Value]) -> tuple[Primitives, list[Value]]:
    from surak_models.operations import terms  # so that running on values loads no solver

    p = terms.primitives_for(operands)
    return p, [p.constant(t, x) if type(x) in _PLAIN else x for x in operands]
