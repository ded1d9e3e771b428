"""All that differs between f32 and f64, as objects that a helper reads at compile time."""

from dataclasses import dataclass

from surak.lang.functions import Helper


class Chain:
    """Coefficients in the order of Horner's rule: the highest, then the rest in runs of four."""

    def __init__(self, terms: tuple[float, ...]) -> None:
        falling = terms[::-1]
        self.first = falling[0]
        self.runs = tuple(falling[k : k + 4] for k in range(1, len(falling), 4))
        assert len(self.runs) <= 3, "more terms than `polynomial.evaluate` takes"


class Polynomial:
    """Coefficients from the constant term up, grouped as `polynomial.evaluate` needs them."""

    def __init__(self, *terms: float) -> None:
        self.terms = terms
        groups = (terms,) if len(terms) <= 5 else (terms[1::2], terms[2::2])
        self.chains = tuple(Chain(group) for group in groups)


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
    log2_e: tuple[float, float]
    exp_range: tuple[float, float]
    """Arguments at which exp has certainly become zero, and infinite."""
    exp: Polynomial
    """exp(r) = 1 + r + r**2 * P(r), for |r| <= ln(2) / 2."""
    exp2: Polynomial
    """2**r = 1 + r * P(r), for |r| <= 1 / 2."""
    sinh: Polynomial
    """sinh(r) = r + r**3 * P(r**2), for |r| <= ln(2) / 2."""
    cosh: Polynomial
    """cosh(r) = 1 + r**2 * P(r**2), for |r| <= ln(2) / 2."""
    tanh_end: float
    tanh: Polynomial
    """tanh(x) = x + x**3 * P(x**2), for |x| <= tanh_end."""
    root_half_bits: int
    log10_2: tuple[float, float]
    log10_e: tuple[float, float]
    twelfth: tuple[float, float]
    long_log: Polynomial
    """log(m) = u + u**3 / 12 + u**5 * P(u**2), where u = 2 * (m - 1) / (m + 1)."""
    cbrt_4: float
    cbrt: Polynomial
    """m**(-2 / 3) = P(m - 1), to over half the precision, for sqrt(1/2) <= m <= sqrt(2)."""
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
    asin: Polynomial
    """asin(s) = s + s**3 * P(s**2), for |s| <= 1 / 2."""
    atan_end: float
    atan: Polynomial
    """atan(t) = t + t**3 * P(t**2), for |t| <= atan_end."""
    erf: Polynomial
    """erf(x) = x + x * P(x**2), for |x| <= 1."""
    erf_limit: float
    """An argument at which erf has become 1."""
    log_erfc: Polynomial
    """erf(x) = 1 - 2**P(x - 1), for 1 <= x <= erf_limit."""
    erfc_limit: float
    """An argument at which erfc has become zero."""
    erfc_centre: float
    erfc_slope: float
    erfc: Polynomial
    """erfc(x) * exp(x**2) * (1 + slope * x) = 1 + u * P(u - 1 / 2), where u = x / (x + centre)."""
