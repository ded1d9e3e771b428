"""What the lowered IR's values and operations mean. A float is its bits."""

from collections.abc import Sequence

import numpy as np
import z3

from surak.ir import nodes as ir
from surak.ir.types import BOOL, U32, Type
from surak_models import operations, ptx
from surak_models.ptx.types import PRED, sized
from surak_proofs.theorem import Term

_ROUNDED = ("add", "sub", "mul", "div", "sqrt", "fma")
_WHOLE = {"floor": "rm", "ceil": "rp", "trunc": "rz", "round": "rn"}
_ON_SIGNS = {"neg": "negate", "abs": "absolute", "copysign": "copysign"}
_CONVERSIONS = ("cast", "bitcast", "to_int", "widen")


def unknown(type_: Type) -> Term:
    return z3.FreshBool() if type_ is BOOL else z3.FreshConst(z3.BitVecSort(type_.bits))


def constant(const: ir.Const) -> Term:
    type_ = const.type
    if type_ is BOOL:
        return z3.BoolVal(bool(const.value))
    bits = np.array(const.value, type_.dtype).view(f"u{type_.size}")
    return z3.BitVecVal(int(bits), type_.bits)


def extended(type_: Type, value: Term, bits: int) -> Term:
    """An integer in more bits, as the same number."""
    extend = z3.SignExt if type_.is_signed else z3.ZeroExt
    return extend(bits - type_.bits, value) if bits > type_.bits else value


def low(value: Term, bits: int) -> Term:
    return z3.Extract(bits - 1, 0, value) if value.size() > bits else value


def in_register(type_: Type, value: Term) -> Term:
    """An integer of under 32 bits is held extended."""
    is_small = type_.is_integer and type_.bits < 32
    return z3.simplify(extended(type_, value, 32)) if is_small else value


def from_register(type_: Type, held: Term) -> Term:
    return held if type_ is BOOL else low(held, type_.bits)


def in_memory(type_: Type, value: Term) -> Term:
    """A bool is stored as a byte, 1 or 0."""
    return z3.If(value, z3.BitVecVal(1, 8), z3.BitVecVal(0, 8)) if type_ is BOOL else value


def operation(d: ptx.Domain, expr: ir.Op, args: Sequence[Term]) -> tuple[Term, Term]:
    """The result, and the precondition outside which it may be anything."""
    name, source, target = expr.name, expr.args[-1].type, expr.type
    if name == "select":
        return z3.If(*args), True
    if name == "bitcast" or (name == "cast" and source is target):
        return args[0], True
    if name == "to_int":
        return truncated(d, source, args[0], target)
    if name == "popcount":
        return popcount(d, source, *args), True
    if source.is_float or target.is_float:
        return on_floats(d, name, source, args, target), True
    if name not in _CONVERSIONS:
        result = operations.apply(name, source.name, *args)
        return result, operations.defined(name, source.name, *args)
    result = operations.convert(name, source.name, target.name, *args)
    return result, operations.defined(name, source.name, *args, target=target.name)


def on_floats(d: ptx.Domain, name: str, source: Type, args: Sequence[Term], target: Type) -> Term:
    """By way of the machine's own float functions, so that these may be left uninterpreted."""
    t = _word(source)
    if name in _ROUNDED:
        return d.rounded(name, "rn", t, *args)
    if name in _WHOLE:
        return d.whole(_WHOLE[name], t, *args)
    if name in ("eq", "lt", "le"):
        return d.compare(name, t, *args)
    if name == "ne":
        return d.not_(PRED, d.compare("eq", t, *args))
    if name == "cast" and target.is_float:
        value = args[0] if source.is_float else extended(source, args[0], t.bits)
        return d.to_float("rn", t, value, _word(target))
    return getattr(d, _ON_SIGNS[name])(t, *args)


def truncated(d: ptx.Domain, source: Type, value: Term, target: Type) -> tuple[Term, Term]:
    """`to_int`, and a precondition that its own implies and that needs no knowledge of floats."""
    word = ptx.evaluate(d, f"cvt.rzi.{_word(target)}.{_word(source)}", value)
    result = low(word, target.bits)
    return result, extended(target, result, word.size()) == word


def popcount(d: ptx.Domain, type_: Type, value: Term) -> Term:
    """The machine's, since two ways of adding the bits up take seconds to compare."""
    return extended(U32, ptx.evaluate(d, f"popc.b{type_.bits}", value), type_.bits)


def atomic(d: ptx.Domain, name: str, type_: Type, old: Term, args: Sequence[Term]) -> Term:
    if type_.is_float:
        return on_floats(d, name, type_, [old, *args], type_)
    return operations.atomic(name, type_.name, old, *args)


def _word(type_: Type) -> ptx.types.Type:
    if type_.is_float:
        return sized("f", type_.bits)
    return sized("s" if type_.is_signed else "u", max(type_.bits, 32))
