"""Division, wrapping and bitwise operations on terms."""

import math
import operator
from collections.abc import Callable
from typing import Any

from surak.prover.logic.terms import ZERO, Term, constant, lift, make, parts, total

BITWISE: dict[str, Callable[[Any, Any], Any]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def _split(a: Term, divisor: int) -> tuple[Term, Term]:
    """`whole` and `rest`, such that a is whole * divisor + rest, with all that is evident whole."""
    offset, sums = parts(a)
    whole = total(0, [(part, n // divisor) for part, n in sums.items() if n % divisor == 0])
    rest = total(offset, [(part, n) for part, n in sums.items() if n % divisor])
    is_settled = rest.low // divisor == rest.high // divisor
    carried = (rest.low if is_settled else offset) // divisor
    return whole + carried, rest - carried * divisor


def floordiv(a: Term, b: Term | int) -> Term:
    b = lift(b)
    if not b.is_constant:
        most = max(-a.low, a.high)
        low, high = (min(a.low, 0), max(a.high, 0)) if b.low >= 0 else (-most, most)
        return make("div", None, (a, b), low, high)
    if b.low <= 0:
        return floordiv(-a, -b) if b.low else ZERO
    whole, rest = _split(a, b.low)
    if rest.kind == "div" and rest.args[1].is_constant:
        return whole + floordiv(rest.args[0], rest.args[1] * b)
    return whole + make("div", None, (rest, b), rest.low // b.low, rest.high // b.low)


def mod(a: Term, b: Term | int) -> Term:
    b = lift(b)
    if not b.is_constant:
        high = max(b.high - 1, 0)
        return make(
            "mod", None, (a, b), min(b.low + 1, 0), min(high, a.high if a.low >= 0 else high)
        )
    if b.low <= 0:
        return -mod(-a, -b) if b.low else ZERO
    rest = _split(_unwrapped(a, b.low), b.low)[1]
    if rest.low >= 0 and rest.high < b.low:
        return rest
    return make("mod", None, (rest, b), 0, b.low - 1)


def narrowest(term: Term) -> Term:
    """`a - a % m` has tighter bounds as `m * (a // m)`."""
    for part, times in parts(term)[1].items():
        if part.kind == "mod" and part.args[1].is_constant:
            a, m = part.args
            other = term + (a - floordiv(a, m) * m - part) * times
            term = other if other.high - other.low < term.high - term.low else term
    return term


def _unwrapped(a: Term, modulus: int) -> Term:
    """A term that is congruent to a, without the wrapping that the modulus makes pointless."""
    offset, sums = parts(a)

    def plain(atom: Term) -> Term:
        if atom.kind == "product":
            first, *others = map(plain, atom.args)
            for other in others:
                first = first * other
            return first
        return atom.args[0] if atom.kind == "wrap" and atom.data[1] % modulus == 0 else atom

    offset, sums = parts(total(offset, [(plain(part), n) for part, n in sums.items()]))
    half = modulus // 2
    return total(
        offset,
        [
            (part, n if -half <= n <= half else (n + half) % modulus - half)
            for part, n in sums.items()
        ],
    )


def wrap(a: Term, least: int, modulus: int) -> Term:
    """The value congruent to a in `least` to `least + modulus - 1`."""
    for form in (a, plain := _unwrapped(a, modulus)):
        if (turns := (form.low - least) // modulus) == (form.high - least) // modulus:
            return form - turns * modulus
    return make("wrap", (least, modulus), (plain,), least, least + modulus - 1)


def bitwise(name: str, a: Term, b: Term) -> Term:
    """On two's complement numbers of any length, as in Python."""
    if a.is_constant and b.is_constant:
        return constant(BITWISE[name](a.low, b.low))
    if a.is_constant or (not b.is_constant and b.rank < a.rank):
        a, b = b, a
    if a is b or b is ZERO:
        return ZERO if name == ("xor" if a is b else "and") else a
    if name == "and" and b.is_constant and b.low > 0 and b.low & (b.low + 1) == 0:
        return mod(a, b + 1)
    if any(0 <= low.low and low.high < _alignment(high) for low, high in ((a, b), (b, a))):
        return ZERO if name == "and" else a + b
    span = 1 << max(max(n, ~n).bit_length() for n in (a.low, a.high, b.low, b.high))
    low, high = (0 if min(a.low, b.low) >= 0 else -span), span - 1
    if name == "and" and (highs := [side.high for side in (a, b) if side.low >= 0]):
        low, high = 0, min(highs)
    return make("bits", name, (a, b), low, high)


def _alignment(term: Term) -> int:
    """A power of two that divides it."""
    if term.kind == "wrap":
        return min(_alignment(term.args[0]), term.data[1])
    if term.kind != "sum":
        return 1
    offset, sums = parts(term)
    common = math.gcd(offset, *(times * _alignment(part) for part, times in sums.items()))
    return common & -common


def masked(a: Term, mask: int) -> Term:
    """`a & mask`, as a sum with a part for each run of ones in the mask."""
    if mask < 0:
        return a - masked(a, ~mask)
    result = ZERO
    while mask:
        lowest = mask & -mask
        beyond = (mask + lowest) & ~mask
        result += mod(floordiv(a, lowest), beyond // lowest) * lowest
        mask &= -beyond
    return result
