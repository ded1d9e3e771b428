"""Which elements of two values differ, and by how much."""

import numpy as np

from surak.array.reference.leeway import ulp
from surak.array.reference.numbers import Array, Value


def differing(expected: Value, found: Value, leeway: Array | None = None) -> Array:
    """With no leeway this is bit for bit, but that any NaN is like any other."""
    expected, found = np.asarray(expected), np.asarray(found)
    differs = np.asarray(expected != found)
    if expected.dtype.kind != "f":
        return differs if leeway is None else differs & (leeway < np.inf)
    if leeway is None:
        differs = differs | (np.signbit(expected) != np.signbit(found))
    elif differs.any():
        differs = differs & ~(_distance(expected, found) <= leeway) & (leeway < np.inf)
    return np.asarray(differs & ~(np.isnan(expected) & np.isnan(found)))


def _distance(a: Array, b: Array) -> Array:
    """An infinity is one step beyond the greatest float, since a rounding may cross there."""
    most = np.finfo(a.dtype).max
    with np.errstate(all="ignore"):
        gap = np.abs(np.clip(a, -most, most).astype(np.float64) - np.clip(b, -most, most))
        return np.asarray(gap + (np.isinf(a) != np.isinf(b)) * ulp(np.asarray(most)))


def worst_ulp(expected: Value, found: Value) -> float:
    """Of floats. A NaN that only one side has is infinitely far off."""
    expected, found = np.asarray(expected), np.asarray(found)
    if expected.dtype.kind != "f" or not (differs := differing(expected, found)).any():
        return 0.0
    with np.errstate(all="ignore"):
        errors = _distance(expected[differs], found[differs]) / ulp(expected[differs])
    return float(np.where(np.isnan(errors), np.inf, errors).max())
