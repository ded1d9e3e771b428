"""Random numbers from Philox-4x32-10, written in the graph's own operations so that they fuse.

Element k, in C order, comes from one block. Its key is the seed, and its counter holds `offset + k`
in two words, a word for the kind of number, and `stream`. So a value depends on nothing else.
Seeds and indices are taken modulo 2**64, and streams modulo 2**32.
"""

import math
from collections.abc import Sequence
from typing import Any

from surak.array import build, dtypes, philox
from surak.array.arrays import Array
from surak.array.dtypes import F32, F64, U32, misuse
from surak.array.functions import axes, creation, elementwise, shapes
from surak.array.functions.elementwise import astype
from surak.array.graph import DType
from surak.array.philox import bits_at, normal_at, uniform_at
from surak.array.tracing import node_of, operand, operation, traced

__all__ = ["bits", "bits_at", "normal", "normal_at", "philox4x32", "uniform", "uniform_at"]

_WORD = 2**32 - 1
_LISTS = list, tuple, range


def _product(word: Array, multiplier: int) -> tuple[Array, Array]:
    high = build.elementwise("mulhi", node_of(word), build.weak(multiplier))
    return traced(high), word * multiplier


def _block(counter: Sequence[Array], key: Sequence[Array]) -> list[Array]:
    a, b, c, d = counter
    for round_ in range(philox.ROUNDS):
        low, high = (k + (round_ * n & _WORD) for k, n in zip(key, philox.KEY_STEPS, strict=True))
        first, second = _product(a, philox.MULTIPLIERS[0]), _product(c, philox.MULTIPLIERS[1])
        a, b, c, d = second[0] ^ b ^ low, second[1], first[0] ^ d ^ high, first[1]
    return [a, b, c, d]


@operation
def philox4x32(counter: Any, key: Any) -> Array:
    """The block of four u32 for a counter of four and a key of two. Other axes come first."""
    words = _block(_given_words("counter", counter, 4), _given_words("key", key, 2))
    return shapes.stack(shapes.broadcast_arrays(*words), axis=-1)


def _given_words(name: str, given: Any, count: int) -> Sequence[Array]:
    """A list of Python's ints would otherwise become i32, which holds only half of all words."""
    is_listed = isinstance(given, _LISTS)
    parts = list(map(operand, creation.leaves(given)))
    if all(part.dtype.kind in "iu" for part in parts):
        if is_listed and len(given) == count and not any(isinstance(x, _LISTS) for x in given):
            return [astype(part, U32) for part in parts]  # which may differ in shape
        if (words := creation.asarray(given, dtype=U32)).shape[-1:] == (count,):
            return shapes.unstack(words, axis=-1)
    remedy = f"Give an array of u32 whose last axis has {count}."
    raise misuse(f"the {name} must be {count} integers", remedy)


def _words(name: str, given: Any) -> tuple[Array, Array]:
    """An integer's low and high words, modulo 2**64. A device may have no 64-bit integers."""
    number = axes.scalar(f"`{name}`", given)
    if number.dtype.kind not in "iu":
        cause = f"`{name}` must be an integer, not {dtypes.described(node_of(number))}"
        raise misuse(cause, "Give a Python int.")
    if node_of(number).weak:
        return astype(number & _WORD, U32), astype(number >> 32 & _WORD, U32)
    return astype(number, U32), astype(number >> 32, U32)


def _blocks(seed: Any, shape: Any, kind: int, offset: Any, stream: Any) -> list[Array]:
    lengths = axes.shape(shape)
    places = astype(traced(build.reshape(build.iota(math.prod(lengths)), lengths)), U32)
    start, high = _words("offset", offset)
    low = places + start
    counter = low, high + astype(low < start, U32), astype(kind, U32), _words("stream", stream)[0]
    return _block(counter, _words("seed", seed))


def _fraction(first: Array, second: Array, dtype: DType) -> Array:
    if dtype == F64:
        return (astype(first >> 5, F64) * 2.0**26 + astype(second >> 6, F64)) * 2.0**-53
    return astype(first >> 8, F32) * 2.0**-24


def _float(dtype: Any) -> DType:
    wanted = F32 if dtype is None else dtypes.read(dtype)
    if wanted not in (F32, F64):
        raise misuse(f"random floats cannot be {wanted}", "Use sa.float32 or sa.float64.")
    return wanted


@operation
def bits(seed: Any, shape: Any = (), *, offset: Any = 0, stream: Any = 0) -> Array:
    """Random u32."""
    return _blocks(seed, shape, philox.PLAIN, offset, stream)[0]


@operation
def uniform(
    seed: Any, shape: Any = (), dtype: Any = None, *, offset: Any = 0, stream: Any = 0
) -> Array:
    """Multiples of 2**-24, or in f64 of 2**-53, from 0 up to but not including 1."""
    a, b, _, _ = _blocks(seed, shape, philox.PLAIN, offset, stream)
    return _fraction(a, b, _float(dtype))


@operation
def normal(
    seed: Any, shape: Any = (), dtype: Any = None, *, offset: Any = 0, stream: Any = 0
) -> Array:
    """Standard normals by the Box-Muller transform. The logarithm's argument is never zero."""
    a, b, c, d = _blocks(seed, shape, philox.NORMAL, offset, stream)
    wanted = _float(dtype)
    tail = 1.0 - _fraction(a, b, F64) if wanted == F64 else (astype(a, F32) + 0.5) * 2.0**-32
    radius = elementwise.sqrt(-2.0 * elementwise.log(tail))
    return radius * elementwise.cos(math.tau * _fraction(c, d, wanted))
