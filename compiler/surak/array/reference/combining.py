"""The nodes that combine many elements. Floats are combined in a wider type, and rounded once."""

from collections.abc import Callable

import numpy as np

from surak.array.graph import Node
from surak.array.reference.moves import in_range
from surak.array.reference.numbers import Array, widened


def reduce(node: Node, x: Array) -> Array:
    op, axes = node.attrs
    x = widened(x)
    return np.asarray(getattr(np, op).reduce(x, tuple(axes), x.dtype))


def scan(node: Node, x: Array) -> Array:
    op, axis = node.attrs
    x = widened(x)
    return np.asarray(getattr(np, op).accumulate(x, axis, x.dtype))


def recur(node: Node, a: Array, b: Array) -> Array:
    (axis,) = node.attrs
    factors, y = np.moveaxis(widened(a), axis, 0), np.moveaxis(widened(b), axis, 0).copy()
    for j in range(1, len(y)):
        y[j] += factors[j] * y[j - 1]
    return np.moveaxis(y, 0, axis)


def matmul(node: Node, a: Array, b: Array) -> Array:
    a, b = widened(a), widened(b)
    if np.isfinite(a).all() and np.isfinite(b).all():
        return np.asarray(a @ b)
    # A BLAS may skip a zero, and so miss that 0 * inf is NaN.
    return np.asarray(np.einsum("...ik,...kj->...ij", a, b))


def scatter_add(node: Node, base: Array, index: Array, x: Array) -> Array:
    result = widened(base).copy()
    np.add.at(result, in_range(node, index, len(base)), widened(x))
    return result


RULES: dict[str, Callable[..., Array]] = {
    rule.__name__: rule for rule in (reduce, scan, recur, matmul, scatter_add)
}
