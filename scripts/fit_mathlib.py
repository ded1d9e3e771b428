"""Derive the maths library's constants with mpmath, and write compiler/surak/mathlib/constants.py.

python scripts/fit_mathlib.py            rewrite the file
python scripts/fit_mathlib.py --check    exit with 1 if the file is not what would be written
"""

import argparse
import decimal
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from maths.minimax import Sample, error, fit
from mpmath import mp  # type: ignore[import-untyped, unused-ignore]

Number = Any
"""One of mpmath's floats."""

TARGET = Path(__file__).resolve().parents[1] / "compiler/surak/mathlib/constants.py"
GRID = 200  # even, so that no point is at the centre, where several weights vanish
WORKING_BITS = 256
WORKING_DIGITS = 77

ATAN_END = 9 / 16  # from here on, the angle is above 1/2 and has a coarser last place
TANH_END = 9 / 16  # likewise
ERFC_SLOPE = 1.5  # keeps erfc(x) * exp(x**2) * (1 + slope * x) within 0.16 of 1

HEADER = '''\
"""Constants of the maths library. Written by scripts/fit_mathlib.py: change that, not this.

Beside each polynomial is the largest relative error that it leaves in its function.
"""

from surak.lang.functions import func
from surak.lang.scalars import f32, f64, i32, i64, u32, u64
from surak.mathlib.precision import Format, Polynomial, Precision
'''


@dataclass(frozen=True)
class Plan:
    """A format, and the choices that are made for it."""

    name: str
    bits: int
    digits: int
    trig_limit_bits: int
    erf_limit: float
    erfc_centre: float

    @property
    def bias(self) -> int:
        return (1 << (self.bits - self.digits - 1)) - 1


SINGLE = Plan("SINGLE", 32, 24, trig_limit_bits=17, erf_limit=4.0, erfc_centre=2.0)
DOUBLE = Plan("DOUBLE", 64, 53, trig_limit_bits=30, erf_limit=6.0, erfc_centre=4.0)

TERMS = {  # of each polynomial, in f32 and in f64
    "exp": (5, 10),
    "exp2": (6, 11),
    "sinh": (3, 5),
    "cosh": (3, 5),
    "tanh": (5, 11),
    "log": (8, 7),
    "long_log": (3, 7),
    "sin": (3, 6),
    "cos": (4, 7),
    "asin": (5, 12),
    "atan": (6, 13),
    "cbrt": (6, 12),
    "erf": (7, 12),
    "log_erfc": (7, 19),
    "erfc": (10, 22),
}


def rounded(value: Number, plan: Plan, rounding: str = "n") -> float:
    return float(mp.fadd(value, 0, prec=plan.digits, rounding=rounding))


def parts(value: Number, count: int, plan: Plan, rounding: str = "n") -> tuple[float, ...]:
    """Floats whose sum is the value."""
    found: list[float] = []
    for _ in range(count):
        found.append(rounded(value - mp.fsum(found), plan, rounding))
    return tuple(found)


def grid(low: Number, high: Number) -> list[Number]:
    """Chebyshev points, which crowd towards the ends as the error's peaks do."""
    angles = (mp.pi * (k + 0.5) / GRID for k in range(GRID))
    return [(low + high - (high - low) * mp.cos(angle)) / 2 for angle in angles]


def sample(x: Number, value: Number, weight: Number) -> Sample:
    return Sample(Decimal(str(x)), Decimal(str(value)), Decimal(str(weight)))


def remainder(x: Number, whole: Number, head: Number, factor: Number) -> Sample:
    """The sample that asks for whole = head + factor * P(x), with least relative error."""
    return sample(x, (whole - head) / factor, abs(factor / whole))


def odd_samples(function: Callable[[Number], Number], end: Number) -> list[Sample]:
    return [remainder(r**2, function(r), r, r**3) for r in roots(end)]


def even_samples(function: Callable[[Number], Number], end: Number) -> list[Sample]:
    return [remainder(r**2, function(r), 1, r**2) for r in roots(end)]


def exp_samples() -> list[Sample]:
    return [remainder(r, mp.exp(r), 1 + r, r**2) for r in grid(-widest_rest(), widest_rest())]


def exp2_samples() -> list[Sample]:
    return [remainder(r, 2**r, 1, r) for r in grid(-0.5, 0.5)]


def log_samples() -> list[Sample]:
    points = grid(mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
    return [remainder(f, mp.log1p(f), f, f**2) for f in points]


def atanh_samples() -> list[Sample]:
    points = roots(3 - mp.sqrt(8))
    return [remainder(s**2, 2 * mp.atanh(s), 2 * s, s**3) for s in points]


def long_log_samples() -> list[Sample]:
    points = roots(2 * (3 - mp.sqrt(8)))
    return [remainder(u**2, 2 * mp.atanh(u / 2), u + u**3 / 12, u**5) for u in points]


def cbrt_samples() -> list[Sample]:
    points = grid(mp.sqrt(0.5), mp.sqrt(2))
    return [remainder(m - 1, mp.cbrt(m) / m, 0, 1) for m in points]


def erf_samples() -> list[Sample]:
    return [remainder(x**2, mp.erf(x), x, x) for x in roots(1)]


def log_erfc_samples(plan: Plan) -> list[Sample]:
    """Weighted by the error left in erf, with a floor that keeps the far end from straying."""
    tails = [(x, mp.erfc(x)) for x in grid(1, plan.erf_limit)]
    floor = mp.ldexp(1, -plan.digits)
    return [sample(x - 1, mp.log(tail, 2), mp.ln2 * tail / (1 - tail) + floor) for x, tail in tails]


def erfc_samples(plan: Plan) -> list[Sample]:
    samples = []
    for u in grid(0, mp.mpf(erfc_limit(plan)) / (erfc_limit(plan) + plan.erfc_centre)):
        x = plan.erfc_centre * u / (1 - u)
        samples.append(remainder(u - 0.5, mp.erfc(x) * mp.exp(x**2) * (1 + ERFC_SLOPE * x), 1, u))
    return samples


def erfc_limit(plan: Plan) -> float:
    """Where exp(-x**2) is half the least float, so that erfc has become zero."""
    return rounded(mp.sqrt((plan.bias + plan.digits - 1) * mp.ln2), plan)


def roots(end: Number) -> list[Number]:
    """Points up to the end whose squares make a grid."""
    return [mp.sqrt(square) for square in grid(0, end**2)]


def widest_rest() -> Number:
    """More than ln(2) / 2, because the power of two is chosen with a rounded 1 / ln(2)."""
    return mp.ln2 / 2 * 1.0001


def widest_angle(plan: Plan) -> Number:
    """More than pi / 4, because the quadrant is chosen with a rounded 2 / pi."""
    slip = abs(rounded(2 / mp.pi, plan) - 2 / mp.pi) * 2**plan.trig_limit_bits
    return (0.5 + slip) * mp.pi / 2


def polynomial(name: str, samples: list[Sample], plan: Plan, start: str = "") -> Iterator[str]:
    """A field of a `Precision`, unless it is given another start."""
    count = TERMS[name][plan is DOUBLE]
    terms = fit(samples, count, lambda term: Decimal(rounded(mp.mpf(str(term)), plan)))
    worst = max(abs(error(terms, sample)) for sample in samples)
    yield f"{start or name + '='}Polynomial(  # 2**{math.log2(worst):.1f}"
    yield from (f"    {float(term)!r}," for term in terms)
    yield ")" if start else "),"


def two_over_pi_word(plan: Plan) -> Iterator[str]:
    """Enough words for the window that the largest float needs, which may straddle four."""
    count = (plan.bias - (plan.digits - 1) + plan.bits - 2) // plan.bits + 4
    with mp.workprec(count * plan.bits + WORKING_BITS):
        words = [int(mp.ldexp(2 / mp.pi, k * plan.bits)) % 2**plan.bits for k in range(count)]
    yield "@func"
    yield f"def _two_over_pi_u{plan.bits}(index: i32) -> u{plan.bits}:"
    yield "    match index:"
    for k, word in enumerate(words[1:], 1):
        yield f"        case {k}:"
        yield f"            return 0x{word:0{plan.bits // 4}X}"
    yield "    return 0"


def exponential_fields(plan: Plan) -> Iterator[str]:
    zero = math.floor(-(plan.bias + plan.digits - 1) * mp.ln2)
    infinite = math.ceil((plan.bias + 1) * mp.ln2)
    yield f"ln2={parts(mp.ln2, 2, plan)},"
    yield f"log2_e={parts(1 / mp.ln2, 2, plan)},"
    yield f"exp_range={float(zero), float(infinite)},"
    yield from polynomial("exp", exp_samples(), plan)
    yield from polynomial("exp2", exp2_samples(), plan)
    yield from polynomial("sinh", odd_samples(mp.sinh, widest_rest()), plan)
    yield from polynomial("cosh", even_samples(mp.cosh, widest_rest()), plan)
    yield f"tanh_end={TANH_END},"
    yield from polynomial("tanh", odd_samples(mp.tanh, TANH_END), plan)


def logarithm_fields(plan: Plan) -> Iterator[str]:
    fraction_bits = plan.digits - 1
    root_half = ((plan.bias - 2) << fraction_bits) + int(mp.ldexp(mp.sqrt(2), fraction_bits))
    yield f"root_half_bits=0x{root_half:X},"
    yield f"log10_2={parts(mp.log10(2), 2, plan)},"
    yield f"log10_e={parts(1 / mp.ln10, 2, plan)},"
    yield f"twelfth={parts(mp.one / 12, 2, plan)},"
    yield from polynomial("long_log", long_log_samples(), plan)
    yield f"cbrt_4={rounded(mp.cbrt(4), plan)},"
    yield from polynomial("cbrt", cbrt_samples(), plan)


def angle_fields(plan: Plan) -> Iterator[str]:
    yield f"half_pi={parts(mp.pi / 2, 3, plan, rounding='d')},"
    yield f"two_over_pi={rounded(2 / mp.pi, plan)},"
    yield f"two_over_pi_word=_two_over_pi_u{plan.bits},"
    yield f"trig_limit=2.0**{plan.trig_limit_bits},"
    yield from polynomial("sin", odd_samples(mp.sin, widest_angle(plan)), plan)
    yield from polynomial("cos", even_samples(mp.cos, widest_angle(plan)), plan)
    yield from polynomial("asin", odd_samples(mp.asin, 0.5), plan)
    yield f"atan_end={ATAN_END},"
    yield from polynomial("atan", odd_samples(mp.atan, ATAN_END), plan)


def error_function_fields(plan: Plan) -> Iterator[str]:
    yield from polynomial("erf", erf_samples(), plan)
    yield f"erf_limit={plan.erf_limit},"
    yield from polynomial("log_erfc", log_erfc_samples(plan), plan)
    yield f"erfc_limit={erfc_limit(plan)},"
    yield f"erfc_centre={plan.erfc_centre},"
    yield f"erfc_slope={ERFC_SLOPE},"
    yield from polynomial("erfc", erfc_samples(plan), plan)


def fields(plan: Plan) -> Iterator[str]:
    bits = plan.bits
    yield f"format=Format(f{bits}, u{bits}, i{bits}, {bits}, {plan.digits - 1}),"
    for family in (exponential_fields, logarithm_fields, angle_fields, error_function_fields):
        yield from family(plan)


def lines() -> Iterator[str]:
    yield HEADER
    yield "# log(1 + f) = f + f**2 * P(f)"
    yield from polynomial("log", log_samples(), SINGLE, start="LOG_F32 = ")
    yield ""
    yield "# log(m) = 2 * s + s**3 * P(s**2), where s = (m - 1) / (m + 1)"
    yield from polynomial("log", atanh_samples(), DOUBLE, start="LOG_F64 = ")
    for plan in (SINGLE, DOUBLE):
        yield "\n"
        yield from two_over_pi_word(plan)
        yield "\n"
        yield f"{plan.name} = Precision("
        yield from (f"    {line}" for line in fields(plan))
        yield ")"


def main() -> int:
    parser = argparse.ArgumentParser(description="Derive the maths library's constants.")
    parser.add_argument("--check", action="store_true", help="compare, and write nothing")
    check = parser.parse_args().check
    with mp.workprec(WORKING_BITS), decimal.localcontext(prec=WORKING_DIGITS):
        text = "\n".join(lines()) + "\n"
    if not check:
        TARGET.write_text(text, encoding="utf-8")
    elif TARGET.read_text(encoding="utf-8") != text:
        print(f"{TARGET} differs from what this script derives", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
