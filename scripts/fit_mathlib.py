"""Derive the maths library's constants with mpmath, and write compiler/surak/mathlib/constants.py.

python scripts/fit_mathlib.py            rewrite the file
python scripts/fit_mathlib.py --check    exit with 1 if the file is not what would be written
"""

import argparse
import itertools
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp  # type: ignore[import-untyped, unused-ignore]

Number = Any
"""One of mpmath's floats."""

TARGET = Path(__file__).resolve().parents[1] / "compiler/surak/mathlib/constants.py"
GRID = 200  # even, so that no point is at the centre, where several weights vanish
WORKING_BITS = 256
EXCHANGES = 50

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
    """A format, and how many terms each of its polynomials gets."""

    name: str
    bits: int
    digits: int
    trig_limit_bits: int
    exp: int
    log: int
    long_log: int
    sin: int
    cos: int

    @property
    def bias(self) -> int:
        return (1 << (self.bits - self.digits - 1)) - 1


SINGLE = Plan("SINGLE", 32, 24, trig_limit_bits=17, exp=5, log=8, long_log=3, sin=3, cos=4)
DOUBLE = Plan("DOUBLE", 64, 53, trig_limit_bits=30, exp=10, log=7, long_log=7, sin=6, cos=7)


@dataclass(frozen=True)
class Sample:
    """At x a polynomial should be `value`, and each unit of its error costs `weight`."""

    x: Number
    value: Number
    weight: Number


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


def error(terms: list[Number], sample: Sample) -> Number:
    total = mp.zero
    for term in reversed(terms):
        total = total * sample.x + term
    return (total - sample.value) * sample.weight


def peaks(errors: list[Number], level: Number, count: int) -> list[int]:
    """Where the error peaks above the level with alternating signs, the largest peak included."""
    large = [k for k, size in enumerate(errors) if abs(size) > 0.9999 * abs(level)]
    runs = itertools.groupby(large, key=lambda k: errors[k] > 0)
    found = [max(run, key=lambda k: abs(errors[k])) for _, run in runs]
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def minimax(samples: list[Sample], count: int) -> list[Number]:
    """Remez's exchange: level the error at some points, move them to its peaks, and repeat."""
    points = [(2 * k + 1) * GRID // (2 * count + 2) for k in range(count + 1)]
    for _ in range(EXCHANGES):
        chosen = [samples[k] for k in points]
        rows = [
            [*(sample.x**power for power in range(count)), (-1) ** k / sample.weight]
            for k, sample in enumerate(chosen)
        ]
        *terms, level = mp.lu_solve(rows, [sample.value for sample in chosen])
        errors = [error(terms, sample) for sample in samples]
        if max(map(abs, errors)) < 1.001 * abs(level):
            return list(terms)
        points = peaks(errors, level, count + 1)
    raise ArithmeticError(f"a fit of {count} terms does not converge")


def fit(samples: list[Sample], count: int, plan: Plan) -> list[float]:
    """Round one term at a time, and fit the later ones again to make up for it."""
    terms = []
    for left in range(count, 0, -1):
        terms.append(rounded(minimax(samples, left)[0], plan))
        samples = [Sample(s.x, (s.value - terms[-1]) / s.x, s.weight * abs(s.x)) for s in samples]
    return terms


def remainder(x: Number, whole: Number, head: Number, factor: Number) -> Sample:
    """The sample that asks for whole = head + factor * P(x), with least relative error."""
    return Sample(x, (whole - head) / factor, abs(factor / whole))


def exp_samples() -> list[Sample]:
    end = mp.ln2 / 2 * 1.0001
    return [remainder(r, mp.exp(r), 1 + r, r**2) for r in grid(-end, end)]


def log_samples() -> list[Sample]:
    points = grid(mp.sqrt(0.5) - 1, mp.sqrt(2) - 1)
    return [remainder(f, mp.log1p(f), f, f**2) for f in points]


def atanh_samples() -> list[Sample]:
    points = roots(3 - mp.sqrt(8))
    return [remainder(s**2, 2 * mp.atanh(s), 2 * s, s**3) for s in points]


def long_log_samples() -> list[Sample]:
    points = roots(2 * (3 - mp.sqrt(8)))
    return [remainder(u**2, 2 * mp.atanh(u / 2), u + u**3 / 12, u**5) for u in points]


def sin_samples(plan: Plan) -> list[Sample]:
    return [remainder(r**2, mp.sin(r), r, r**3) for r in roots(widest_angle(plan))]


def cos_samples(plan: Plan) -> list[Sample]:
    return [remainder(r**2, mp.cos(r), 1, r**2) for r in roots(widest_angle(plan))]


def roots(end: Number) -> list[Number]:
    """Points up to the end whose squares make a grid."""
    return [mp.sqrt(square) for square in grid(0, end**2)]


def widest_angle(plan: Plan) -> Number:
    """More than pi / 4, because the quadrant is chosen with a rounded 2 / pi."""
    slip = abs(rounded(2 / mp.pi, plan) - 2 / mp.pi) * 2**plan.trig_limit_bits
    return (0.5 + slip) * mp.pi / 2


def polynomial(start: str, samples: list[Sample], count: int, plan: Plan) -> Iterator[str]:
    terms = fit(samples, count, plan)
    worst = max(abs(error(terms, sample)) for sample in samples)
    yield f"{start}Polynomial(  # 2**{float(mp.log(worst, 2)):.1f}"
    yield from (f"    {term!r}," for term in terms)
    yield ")," if start.endswith("=") else ")"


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


def fields(plan: Plan) -> Iterator[str]:
    bits, fraction_bits = plan.bits, plan.digits - 1
    zero = math.floor(-(plan.bias + fraction_bits) * mp.ln2)
    infinite = math.ceil((plan.bias + 1) * mp.ln2)
    root_half = ((plan.bias - 2) << fraction_bits) + int(mp.ldexp(mp.sqrt(2), fraction_bits))
    yield f"format=Format(f{bits}, u{bits}, i{bits}, {bits}, {fraction_bits}),"
    yield f"ln2={parts(mp.ln2, 2, plan)},"
    yield f"log2_e={rounded(1 / mp.ln2, plan)},"
    yield f"exp_range={float(zero), float(infinite)},"
    yield from polynomial("exp=", exp_samples(), plan.exp, plan)
    yield f"root_half_bits=0x{root_half:X},"
    yield f"twelfth={parts(mp.one / 12, 2, plan)},"
    yield from polynomial("long_log=", long_log_samples(), plan.long_log, plan)
    yield f"half_pi={parts(mp.pi / 2, 3, plan, rounding='d')},"
    yield f"two_over_pi={rounded(2 / mp.pi, plan)},"
    yield f"two_over_pi_word=_two_over_pi_u{bits},"
    yield f"trig_limit=2.0**{plan.trig_limit_bits},"
    yield from polynomial("sin=", sin_samples(plan), plan.sin, plan)
    yield from polynomial("cos=", cos_samples(plan), plan.cos, plan)


def lines() -> Iterator[str]:
    yield HEADER
    yield "# log(1 + f) = f + f**2 * P(f)"
    yield from polynomial("LOG_F32 = ", log_samples(), SINGLE.log, SINGLE)
    yield ""
    yield "# log(m) = 2 * s + s**3 * P(s**2), where s = (m - 1) / (m + 1)"
    yield from polynomial("LOG_F64 = ", atanh_samples(), DOUBLE.log, DOUBLE)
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
    with mp.workprec(WORKING_BITS):
        text = "\n".join(lines()) + "\n"
    if not check:
        TARGET.write_text(text, encoding="utf-8")
    elif TARGET.read_text(encoding="utf-8") != text:
        print(f"{TARGET} differs from what this script derives", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
