"""All that differs between f32 and f64, as objects that a helper reads at compile time."""

from dataclasses import dataclass

from surak.lang.functions import Helper


class Polynomial:
    """Coefficients from the constant term up, grouped as `polynomial.evaluate` needs them."""

    def __init__(self, *terms: float) -> None:
        self.terms = terms
        self.odd = terms[1::2]
        self.even = terms[2::2]


class Format:
    """An IEEE 754 binary format, and the integer types of its width."""

    def __init__(
        self, real: type[float], word: type[int], signed: type[int], bits: int, fraction_bits: int
    ) -> None:
        self.real, self.word, self.signed = real, word, signed
        self.bits = bits
        self.fraction_bits = fraction_bits
        self.bias = (1 << (bits - fraction_bits - 2)) - 1
        self.sign_bit = 1 << (bits - 1)
        self.exponent_unit = 1 << fraction_bits
        self.least_normal = 2.0 ** (1 - self.bias)
        self.rounder = 1.5 * 2.0**fraction_bits
        """Adding this rounds a small float to an integer, and leaves it in the sum's low bits."""


@dataclass(frozen=True)
class Precision:
    """A format with its constants. A tuple is a sum, each part making up for those before it."""

    format: Format
    ln2: tuple[float, float]
    log2_e: float
    exp_range: tuple[float, float]
    """Arguments at which exp has certainly become zero, and infinite."""
    exp: Polynomial
    """exp(r) = 1 + r + r**2 * P(r), for |r| <= ln(2) / 2."""
    root_half_bits: int
    twelfth: tuple[float, float]
    long_log: Polynomial
    """log(m) = u + u**3 / 12 + u**5 * P(u**2), where u = 2 * (m - 1) / (m + 1)."""
    half_pi: tuple[float, float, float]
    two_over_pi: float
    two_over_pi_word: Helper[[int], int]
    """The bits of 2 / pi, a word at a time. Word 0 is its integer part."""
    trig_limit: float
    """Up to here the three parts of `half_pi` reduce an angle accurately."""
    sin: Polynomial
    """sin(r) = r + r**3 * P(r**2), for |r| <= pi / 4."""
    cos: Polynomial
    """cos(r) = 1 + r**2 * P(r**2), for |r| <= pi / 4."""
