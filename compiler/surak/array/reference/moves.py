"""The nodes that only make, pick or rearrange elements."""

from collections.abc import Callable

import numpy as np

from surak.array.graph import Node, Shape
from surak.array.reference.numbers import Array
from surak.errors import KernelFault


def _window(node: Node, shape: Shape, within: Shape) -> tuple[Array, ...]:
    """Each place is listed, since Python's slices would forgive one that is out of range."""
    starts, steps = node.attrs
    places = [s + np.arange(n) * step for s, step, n in zip(starts, steps, shape, strict=True)]
    if 0 not in shape:
        for along, length in zip(places, within, strict=True):
            in_range(node, along, length)
    return np.ix_(*places)


def in_range(node: Node, index: Array, length: int) -> Array:
    """A graph promises this. NumPy would count a negative index from the end."""
    if (stray := (index < 0) | (index >= length)).any():
        cause = f"`{node.op}` is given the index {index[stray][0]}, for a length of {length}"
        raise KernelFault(cause, node.pos, "The graph is ill-formed, which is Surak's fault.")
    return index


def _slice(node: Node, x: Array) -> Array:
    return (
        np.empty(node.shape, node.dtype) if not node.size else x[_window(node, node.shape, x.shape)]
    )


def _place(node: Node, base: Array, x: Array) -> Array:
    result = base.copy()
    if x.size:
        result[_window(node, x.shape, base.shape)] = x
    return result


RULES: dict[str, Callable[..., Array]] = {
    "iota": lambda node: np.arange(node.size),
    "reshape": lambda node, x: x.reshape(node.shape),
    "broadcast": lambda node, x: np.broadcast_to(x, node.shape),
    "transpose": lambda node, x: x.transpose(node.attrs),
    "slice": _slice,
    "place": _place,
    "take": lambda node, x, index: x[in_range(node, index, len(x))],
}
