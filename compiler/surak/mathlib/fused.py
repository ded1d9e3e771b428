"""fma, for the devices whose own rounds twice."""

import math
from typing import TypeAlias

from surak.lang.functions import func, rare
from surak.lang.intrinsics import bitcast, clz, mulhi
from surak.lang.scalars import f32, f64, i32, u64
from surak.mathlib.constants import DOUBLE, SINGLE
from surak.mathlib.generic import Real, Width, Word

Pair: TypeAlias = tuple[Word, Word]
"""An integer of two words, the high one first."""

_BELOW_ALL = -8192  # the exponent of a zero


@rare
def fma_f32_in_f64(a: f32, b: f32, c: f32) -> f32:
    """The product is exact. The sum is rounded to odd, so that narrowing it rounds as if once."""
    product, addend = f64(a) * f64(b), f64(c)
    total = product + addend
    taken = total - product
    lost = (product - (total - taken)) + (addend - taken)
    bits = bitcast(u64, total)
    went_outwards = (bits ^ bitcast(u64, lost)) >> 63
    return f32(bitcast(f64, (bits - went_outwards) | 1) if abs(lost) > 0.0 else total)


@rare
def fma_f32(a: f32, b: f32, c: f32) -> f32:
    return _fma(a, b, c, SINGLE)


@rare
def fma_f64(a: f64, b: f64, c: f64) -> f64:
    return _fma(a, b, c, DOUBLE)


@func
def _fma(a: Real, b: Real, c: Real, width: Width) -> Real:
    """In integers of two words. Where a factor is zero or not finite, the product is exact."""
    form = width.format
    a_sign, a_exponent, a_digits = _parts(a, width)
    b_sign, b_exponent, b_digits = _parts(b, width)
    c_sign, c_exponent, c_digits = _parts(c, width)
    product = mulhi(a_digits, b_digits), a_digits * b_digits
    addend = c_digits >> 1, form.word(0)
    exponent = a_exponent + b_exponent - form.bias + 1
    apart = exponent - (c_exponent if c_digits != 0 else _BELOW_ALL)
    kept = _either(apart >= 0, product, addend)
    moved = _shifted_down(_either(apart >= 0, addend, product), abs(apart), width)
    total = _sum(kept, _either((a_sign ^ b_sign) != c_sign, _negated(moved), moved))
    turned = total[0] & form.sign_bit
    sign = ((a_sign ^ b_sign) if apart >= 0 else c_sign) ^ turned
    size = _either(turned != 0, _negated(total), total)
    bits = sign | _rounded(size, exponent - min(apart, 0), width)
    fused = bitcast(form.real, bits if (size[0] | size[1]) != 0 else 0)
    is_plain = (a_digits != 0) & (b_digits != 0) & (abs(a) < math.inf) & (abs(b) < math.inf)
    return (fused if abs(c) < math.inf else c) if is_plain else a * b + c


@func
def _parts(x: Real, width: Width) -> tuple[Word, int, Word]:
    """The sign's bit, the biased exponent, and the digits, which start at a word's second bit."""
    form = width.format
    bits = bitcast(form.word, x)
    size = bits & (form.sign_bit - 1)
    field = max(size >> form.fraction_bits, 1)
    digits = size - ((field - 1) << form.fraction_bits)
    zeros = clz(digits)
    exponent = i32(field) - i32(zeros) + (form.bits - form.fraction_bits - 1)
    return bits & form.sign_bit, exponent, digits << ((zeros - 1) & (form.bits - 1))


@func
def _rounded(size: Pair, exponent: int, width: Width) -> Word:
    """A float's bits. `exponent` is that of the third bit of the two words."""
    form = width.format
    spare = form.bits - form.fraction_bits - 2
    top = size[0] if size[0] != 0 else size[1] >> 1
    count = clz(top) - 1
    rest = size[1] if size[0] != 0 else size[1] << (form.bits - 1)
    digits = (top << count) | (rest >> (form.bits - count)) | form.word((rest << count) != 0)
    field = exponent + 1 - i32(count) - (0 if size[0] != 0 else form.bits - 1)
    digits = _sticky(digits, form.word(max(1 - field, 0)))
    nearest = (digits + ((1 << (spare - 1)) - 1) + ((digits >> spare) & 1)) >> spare
    bits = (form.word(max(field, 1) - 1) << form.fraction_bits) + nearest
    return bits if field <= 2 * form.bias else form.sign_bit - form.exponent_unit


@func
def _shifted_down(pair: Pair, count: int, width: Width) -> Pair:
    form = width.format
    is_far = count >= form.bits
    high = 0 if is_far else pair[0]
    low = pair[0] | form.word(pair[1] != 0) if is_far else pair[1]
    left = form.word(count - form.bits if is_far else count)
    return high >> left, (high << (form.bits - left)) | _sticky(low, left)


@func
def _sticky(word: Word, count: Word) -> Word:
    """Shifted down, and made odd if that loses anything."""
    shifted = word >> count
    return shifted | (1 if (shifted << count) != word else 0)


@func
def _sum(x: Pair, y: Pair) -> Pair:
    low = x[1] + y[1]
    return x[0] + y[0] + (1 if low < x[1] else 0), low


@func
def _negated(pair: Pair) -> Pair:
    return ~pair[0] + (1 if pair[1] == 0 else 0), ~pair[1] + 1


@func
def _either(test: bool, yes: Pair, no: Pair) -> Pair:
    return yes[0] if test else no[0], yes[1] if test else no[1]
