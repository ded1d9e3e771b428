"""Casts to and from f16, for targets that lack them. Other types reach f16 by way of f32."""

import math

from surak.ir import nodes as ir
from surak.ir.build import cast, op
from surak.ir.types import F16, F32, F64, U16, U32, Type
from surak.passes.legalise import Name, Rule, expand

_REBIAS = (127 - 15) << 23  # from f16's exponent to f32's
_EXTRA_BITS = 13  # of f32's fraction


def lower_f16_casts(body: ir.Body, converts_f16: bool) -> ir.Body:
    """`converts_f16` is whether the target casts between f32 and f16 by itself."""
    body = expand(body, lambda expr: _from_f64 if _is_cast(expr, F64, F16) else None)
    return body if converts_f16 else expand(body, _by_integers)


def _by_integers(expr: ir.Op) -> Rule | None:
    return _narrow if _is_cast(expr, F32, F16) else _widen if _is_cast(expr, F16, F32) else None


def _is_cast(expr: ir.Op, source: Type, target: Type) -> bool:
    return expr.name == "cast" and expr.args[0].type is source and expr.type is target


def _bits(value: ir.Expr, type_: Type) -> ir.Expr:
    return ir.Op("bitcast", (value,), type_, value.pos)


def _from_f64(expr: ir.Op, name: Name) -> ir.Expr:
    """Round to an odd f32 when inexact, so that rounding again to f16 meets no false tie."""
    (value,) = expr.args
    near = name(cast(value, F32))
    magnitude, near_magnitude = name(op("abs", value)), name(op("abs", cast(near, F64)))
    too_far, too_near = (
        name(op("lt", magnitude, near_magnitude)),
        op("lt", near_magnitude, magnitude),
    )
    truncated = op("sub", _bits(near, U32), cast(too_far, U32))
    odd = op("or", truncated, cast(op("or", too_far, too_near), U32))
    return cast(_bits(odd, F32), F16)


def _widen(expr: ir.Op, name: Name) -> ir.Expr:
    bits = name(cast(_bits(expr.args[0], U16), U32))
    magnitude = name(op("and", bits, 0x7FFF))
    shifted = name(op("shl_in", magnitude, _EXTRA_BITS))
    subnormal = _bits(op("mul", cast(magnitude, F32), 2.0**-24), U32)
    finite = op("select", op("lt", magnitude, 0x400), subnormal, op("add", shifted, _REBIAS))
    unsigned = op("select", op("lt", magnitude, 0x7C00), finite, op("or", shifted, 0x7F80_0000))
    return _bits(op("or", unsigned, op("shl_in", op("and", bits, 0x8000), 16)), F32)


def _narrow(expr: ir.Op, name: Name) -> ir.Expr:
    (value,) = expr.args
    magnitude = name(op("abs", value))
    bits = name(_bits(magnitude, U32))
    # Adding 0.5, whose last place is 2**-24, has the float unit round to a subnormal's last place.
    subnormal = op("sub", _bits(op("add", magnitude, 0.5), U32), 0x3F00_0000)
    to_even = op("add", op("and", op("shr_in", bits, _EXTRA_BITS), 1), (1 << _EXTRA_BITS - 1) - 1)
    normal = op("shr_in", op("add", op("sub", bits, _REBIAS), to_even), _EXTRA_BITS)
    finite = op("select", op("lt", magnitude, 2.0**-14), subnormal, op("min", normal, 0x7C00))
    unsigned = op("select", op("le", magnitude, math.inf), finite, 0x7E00)
    sign = op("and", op("shr_in", _bits(value, U32), 16), 0x8000)
    return _bits(cast(op("or", unsigned, sign), U16), F16)
