"""Float arithmetic, and conversions."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from surak_models.ptx import ieee
from surak_models.ptx.domain import Domain, Row, Value, uniform
from surak_models.ptx.integers import saturate
from surak_models.ptx.types import F16, F32, FLOATS, PRED, Type, family

MODES = ("rn", "rz", "rm", "rp")


def literal(d: Domain, t: Type, x: float) -> Value:
    return d.constant(t, ieee.encode(t, x))


def is_nan(d: Domain, t: Type, a: Value) -> Value:
    return d.not_(PRED, d.compare("eq", t, a, a))


def is_tiny(d: Domain, t: Type, a: Value) -> Value:
    """Whether a float is subnormal or zero."""
    least_normal = d.constant(t, 1 << ieee.PRECISION[t.bits] - 1)
    return d.compare("lt", t, d.absolute(t, a), least_normal)


def _rounded(name: str, mode: str, d: Domain, t: Type, *operands: Value) -> Value:
    return d.rounded(name, mode, t, *operands)


def _rcp(mode: str, d: Domain, t: Type, a: Value) -> Value:
    return d.rounded("div", mode, t, literal(d, t, 1), a)


def _neg(d: Domain, t: Type, a: Value) -> Value:
    return d.negate(t, a)


def _abs(d: Domain, t: Type, a: Value) -> Value:
    return d.absolute(t, a)


def _copysign(d: Domain, t: Type, sign: Value, magnitude: Value) -> Value:
    return d.copysign(t, magnitude, sign)


def _extreme(name: str, keeps_nan: bool, d: Domain, t: Type, a: Value, b: Value) -> Value:
    """The min or the max, where -0 is below +0."""
    tie = d.and_(PRED, d.compare("eq", t, a, b), d.sign(t, a))
    below = d.or_(PRED, d.compare("lt", t, a, b), tie)
    result = d.choose(below, a, b) if name == "min" else d.choose(below, b, a)
    bad_a, bad_b = is_nan(d, t, a), is_nan(d, t, b)
    result = d.choose(bad_a, b, d.choose(bad_b, a, result))
    return d.choose((d.or_ if keeps_nan else d.and_)(PRED, bad_a, bad_b), d.nan(t), result)


def _testp(name: str, d: Domain, t: Type, a: Value) -> Value:
    if name in ("number", "notanumber"):
        return d.compare("eq", t, a, a) if name == "number" else is_nan(d, t, a)
    size, infinity = d.absolute(t, a), literal(d, t, math.inf)
    if name in ("finite", "infinite"):
        return d.compare("lt" if name == "finite" else "eq", t, size, infinity)
    subnormal = d.and_(PRED, is_tiny(d, t, a), d.compare("lt", t, literal(d, t, 0), size))
    if name == "subnormal":
        return subnormal
    # The manual counts zero as normal.
    return d.and_(PRED, d.compare("lt", t, size, infinity), d.not_(PRED, subnormal))


def _unit(meaning: Callable[..., Value], result: Type, d: Domain, t: Type, *xs: Value) -> Value:
    """`.sat` on a float: the result is clamped to 0..1, and a NaN becomes +0."""
    x, zero, one = meaning(d, t, *xs), literal(d, result, 0), literal(d, result, 1)
    capped = d.choose(d.compare("lt", result, x, one), x, one)
    return d.choose(d.compare("lt", result, zero, x), capped, zero)


def _resize(target: Type, d: Domain, t: Type, a: Value) -> Value:
    return d.resize(t, a, target)


def _saturate(target: Type, d: Domain, t: Type, a: Value) -> Value:
    return saturate(d, t, a, target)


def _to_float(mode: str, target: Type, d: Domain, t: Type, a: Value) -> Value:
    return d.to_float(mode, t, a, target)


def _whole(mode: str, d: Domain, t: Type, a: Value) -> Value:
    return d.whole(mode, t, a)


def _to_integer(mode: str, target: Type, d: Domain, t: Type, a: Value) -> Value:
    """It saturates. A NaN gives 0, but the top bit alone if either type has 64 bits."""
    x = a if mode == "rz" else d.whole(mode, t, a)
    low = d.compare("le", t, x, literal(d, t, float(target.lowest)))
    high = d.compare("le", t, literal(d, t, float(target.highest + 1)), x)
    result = d.choose(high, d.constant(target, target.highest), d.to_integer(t, x, target))
    result = d.choose(low, d.constant(target, target.lowest), result)
    of_nan = target.top if 64 in (t.bits, target.bits) else 0
    return d.choose(is_nan(d, t, a), d.constant(target, of_nan), result)


def _conversions(t: Type, target: Type) -> Iterator[tuple[str, Callable[..., Value]]]:
    """The modifiers that a conversion may have, each with its meaning."""
    if not (t.is_float or target.is_float):
        yield "", partial(_resize, target)
        if t.lowest < target.lowest or t.highest > target.highest:
            yield ".sat", partial(_saturate, target)
    elif not target.is_float:
        for mode in MODES:
            for sat in ("", ".sat"):
                yield f".{mode}i{sat}", partial(_to_integer, mode, target)
    else:
        for modifier, meaning in _float_conversions(t, target):
            yield modifier, meaning
            yield f"{modifier}.sat", partial(_unit, meaning, target)


def _float_conversions(t: Type, target: Type) -> Iterator[tuple[str, Callable[..., Value]]]:
    if not t.is_float or target.bits < t.bits:
        yield from ((f".{mode}", partial(_to_float, mode, target)) for mode in MODES)
        return
    yield "", partial(_to_float, "rn", target)
    if t == target:
        yield from ((f".{mode}i", partial(_whole, mode)) for mode in MODES)


def _rounded_rows(t: Type) -> Iterator[Row]:
    counts = {"add": 2, "sub": 2, "mul": 2, "div": 2, "sqrt": 1, "fma": 3, "mad": 3}
    for name, count in counts.items():
        for mode in (*MODES, "") if name in ("add", "sub", "mul") else MODES:
            meaning = partial(_rounded, "fma" if name == "mad" else name, mode or "rn")
            opcode = f"{name}.{mode}" if mode else name
            yield uniform(opcode, meaning, t, count, contractible=not mode)
            if t is F32 and name not in ("div", "sqrt"):
                clamped = partial(_unit, meaning, t)
                yield uniform(f"{opcode}.sat", clamped, t, count, contractible=not mode)
    for mode in MODES:
        yield uniform(f"rcp.{mode}", partial(_rcp, mode), t, 1)


def rows() -> Iterator[Row]:
    for t in FLOATS:
        yield from _rounded_rows(t)
        yield uniform("neg", _neg, t, 1)
        yield uniform("abs", _abs, t, 1)
        yield uniform("copysign", _copysign, t, 2)
        for name in ("min", "max"):
            yield uniform(name, partial(_extreme, name, False), t, 2)
        for name in ("finite", "infinite", "number", "notanumber", "normal", "subnormal"):
            yield Row(f"testp.{name}.{t}", partial(_testp, name), t, (PRED,), (t,))
    for name in ("min", "max"):
        yield uniform(f"{name}.NaN", partial(_extreme, name, True), F32, 2, sm=80)
    numbers = (*family("us", 8, 16, 32, 64), F16, *FLOATS)
    for t in numbers:
        for target in numbers:
            for modifiers, meaning in _conversions(t, target):
                yield Row(f"cvt{modifiers}.{target}.{t}", meaning, t, (target,), (t,))
