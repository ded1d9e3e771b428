"""`df64`: the record, its operators, and its arrays on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import surak as sk
from surak import f32
from surak.errors import LaunchError
from surak.lib.doublefloat import elementary, steps
from surak.lib.doublefloat.casts import pair_of, split
from surak.lib.doublefloat.steps import Pair
from surak.position import calling_line


@sk.record(frozen=True)
class df64:
    """The number hi + lo, where hi is that sum rounded to f32. `df64.of(x)` makes one in a kernel.

    The other operand of an operator may be any number. An infinity or a NaN has a `lo` of zero.
    """

    hi: f32
    lo: f32

    @staticmethod
    def pack(values: Any) -> Any:
        """On the host: a `df64` for a number, or a vector of them for an array."""
        numbers = doubles(values)
        high, low = split(numbers)
        if not numbers.ndim:
            return df64(float(high), float(low))
        packed = np.empty(numbers.shape, sk.dtype(df64))
        packed["hi"], packed["lo"] = high, low
        return sk.vector(packed, df64)

    @staticmethod
    def unpack(packed: Any) -> Any:
        """On the host: an f64 for a `df64`, or a new array of f64 for an array of them."""
        if isinstance(packed, df64):
            packed = np.array((packed.hi, packed.lo), sk.dtype(df64))
        pairs = holding(packed, df64)
        high, low = pairs["hi"].astype(np.float64), pairs["lo"]
        return np.where(low != 0, high + low, high)[()]  # adding a zero might lose the sign of one

    @staticmethod
    @sk.func
    def of(x: Any) -> "df64":
        """Any number, as nearly as it can be held. A literal keeps its digits."""
        return _made(_pair(x))

    @sk.func
    def to(self, real: Any) -> Any:
        """The nearest number of a float type."""
        return real(self.hi) if self.lo == 0.0 else real(self.hi) + real(self.lo)

    @sk.func
    def __add__(self, other: Any) -> "df64":
        return _made(steps.add((self.hi, self.lo), _pair(other)))

    @sk.func
    def __sub__(self, other: Any) -> "df64":
        high, low = _pair(other)
        return _made(steps.add((self.hi, self.lo), (-high, -low)))

    @sk.func
    def __rsub__(self, other: Any) -> "df64":
        return _made(steps.add(_pair(other), (-self.hi, -self.lo)))

    @sk.func
    def __mul__(self, other: Any) -> "df64":
        return _made(steps.multiply((self.hi, self.lo), _pair(other)))

    @sk.func
    def __truediv__(self, other: Any) -> "df64":
        return _made(steps.divide((self.hi, self.lo), _pair(other)))

    @sk.func
    def __rtruediv__(self, other: Any) -> "df64":
        return _made(steps.divide(_pair(other), (self.hi, self.lo)))

    __radd__ = __add__
    __rmul__ = __mul__

    @sk.func
    def __neg__(self) -> "df64":
        return df64(-self.hi, -self.lo)

    @sk.func
    def __pos__(self) -> "df64":
        return self

    @sk.func
    def __abs__(self) -> "df64":
        return df64(abs(self.hi), -self.lo if self.hi < 0.0 else self.lo)

    @sk.func
    def __eq__(self, other: Any) -> bool:
        high, low = _pair(other)
        return (self.hi == high) & (self.lo == low)

    @sk.func
    def __lt__(self, other: Any) -> bool:
        high, low = _pair(other)
        return self.lo < low if self.hi == high else self.hi < high

    @sk.func
    def __le__(self, other: Any) -> bool:
        high, low = _pair(other)
        return self.lo <= low if self.hi == high else self.hi < high

    @sk.func
    def __gt__(self, other: Any) -> bool:
        high, low = _pair(other)
        return self.lo > low if self.hi == high else self.hi > high

    @sk.func
    def __ge__(self, other: Any) -> bool:
        high, low = _pair(other)
        return self.lo >= low if self.hi == high else self.hi > high

    @sk.func
    def min(self, other: Any) -> "df64":
        rival = df64.of(other)
        return rival if (rival < self) | (rival.hi != rival.hi) else self

    @sk.func
    def max(self, other: Any) -> "df64":
        rival = df64.of(other)
        return rival if (self < rival) | (rival.hi != rival.hi) else self

    @sk.func
    def fma(self, factor: Any, addend: Any) -> "df64":
        """The product is rounded to a df64 first. That of two f32 is exact."""
        return _made(steps.add(steps.multiply((self.hi, self.lo), _pair(factor)), _pair(addend)))

    @sk.func
    def sqrt(self) -> "df64":
        return _made(steps.root((self.hi, self.lo)))

    @sk.func
    def exp(self) -> "df64":
        return _made(elementary.exp((self.hi, self.lo)))

    @sk.func
    def log(self) -> "df64":
        return _made(elementary.log((self.hi, self.lo)))

    @sk.func
    def sin(self) -> "df64":
        return _made(elementary.sine((self.hi, self.lo), 0))

    @sk.func
    def cos(self) -> "df64":
        return _made(elementary.sine((self.hi, self.lo), 1))


@sk.func
def _pair(x: Any) -> Pair:
    return (x.hi, x.lo) if isinstance(x, df64) else pair_of(x)


@sk.func
def _made(pair: Pair) -> df64:
    return df64(pair[0], pair[1])


def doubles(values: Any) -> NDArray[np.float64]:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "biuf":
        cause = f"only real numbers can be packed, and this holds {numbers.dtype}"
        raise LaunchError(cause, calling_line(), "Give a float, or an array of floats.")
    return numbers.astype(np.float64, copy=False)


def holding(packed: Any, element: Any) -> NDArray[Any]:
    """A copy on the host, which leaves a vector where it is."""
    array = np.array(packed)
    if array.dtype != sk.dtype(element):
        cause = f"only {element.__name__} can be unpacked here, and this holds {array.dtype}"
        raise LaunchError(cause, calling_line(), "Give what `pack` made, or what a kernel wrote.")
    return array
