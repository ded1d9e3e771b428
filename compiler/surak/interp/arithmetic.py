"""What each operation gives, on NumPy arrays or scalars."""

from collections.abc import Callable
from typing import Any

import numpy as np

from surak.interp.fma import fma
from surak.ir.types import Type

Data = Any
"""A NumPy scalar that holds for every active thread, or an array with an item for each."""


def minimum(a: Data, b: Data) -> Data:
    return np.where((b < a) | (b != b), b, a)


def maximum(a: Data, b: Data) -> Data:
    return np.where((b > a) | (b != b), b, a)


def _overflows(exact: Callable[[Data, Data], Data]) -> Callable[[Data, Data], Data]:
    def test(a: Data, b: Data) -> Data:
        wide = object if a.dtype.itemsize == 8 else np.int64
        result = exact(np.asarray(a).astype(wide), np.asarray(b).astype(wide))
        info = np.iinfo(a.dtype)
        return np.asarray((result < info.min) | (result > info.max), bool)

    return test


def _unsigned(a: Data) -> Data:
    return a.view(f"u{a.dtype.itemsize}")


def _popcount(a: Data) -> Data:
    return np.bitwise_count(_unsigned(a)).astype(a.dtype)


def _leading_zeros(a: Data) -> Data:
    smeared = _unsigned(a)
    for places in (1, 2, 4, 8, 16, 32):
        smeared = smeared | np.right_shift(smeared, places)
    return np.bitwise_count(~smeared).astype(a.dtype)


def _high_product(a: Data, b: Data) -> Data:
    exact = np.asarray(a).astype(object) * np.asarray(b).astype(object)
    return np.asarray(exact >> 8 * a.dtype.itemsize, object).astype(a.dtype)


def cast(value: Data, type_: Type) -> Data:
    if value.dtype.kind != "f" or not type_.is_integer:
        return value.astype(type_.dtype)
    too_high, too_low = value >= float(type_.max + 1), value <= float(type_.min)
    inside = np.where(too_high | too_low | np.isnan(value), 0, value).astype(type_.dtype)
    least, greatest = type_.dtype.type(type_.min), type_.dtype.type(type_.max)
    return np.where(too_high, greatest, np.where(too_low, least, inside))


def bitcast(value: Data, type_: Type) -> Data:
    return value.view(type_.dtype)


CONVERSIONS: dict[str, Callable[[Data, Type], Data]] = {"cast": cast, "bitcast": bitcast}


def _shift_count(count: Data) -> Data:
    """Where pointers have 32 bits, as under Pyodide, NumPy looks at only so many of a count."""
    return count if count.itemsize < 8 else np.where((count < 0) | (count > 64), 64, count)[()]


OPERATIONS: dict[str, Callable[..., Data]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "min": minimum,
    "max": maximum,
    "div": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": lambda a, count: np.left_shift(a, _shift_count(count)),
    "shr": lambda a, count: np.right_shift(a, _shift_count(count)),
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "select": np.where,
    "sqrt": np.sqrt,
    "fma": fma,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
    "copysign": np.copysign,
    "fmod": np.fmod,
    "clz": _leading_zeros,
    "ctz": lambda a: _popcount(~a & np.subtract(a, 1)),
    "popcount": _popcount,
    "mulhi": _high_product,
    "add_overflows": _overflows(np.add),
    "sub_overflows": _overflows(np.subtract),
    "mul_overflows": _overflows(np.multiply),
}
