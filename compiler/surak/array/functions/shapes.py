"""Functions that move elements and change none."""

import math
from collections.abc import Sequence
from typing import Any

from surak.array import build, dtypes
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.functions import axes as read
from surak.array.graph import Node
from surak.array.tracing import node_of, operand, operation, traced

_JOINED_AT_ONCE = 16  # each element is looked for in all of them


@operation
def reshape(x: Any, /, shape: Any, *, copy: bool | None = None) -> Array:
    node, given = node_of(x), read.wholes("a length", shape)
    known = math.prod(length for length in given if length != -1)
    lengths = given
    if given.count(-1) == 1 and known > 0:
        lengths = tuple(node.size // known if length == -1 else length for length in given)
    if any(length < 0 for length in lengths) or math.prod(lengths) != node.size:
        cause = f"an array of shape {node.shape} cannot take the shape {given}"
        raise misuse(cause, "Keep the number of elements. One length may be -1.")
    return traced(build.reshape(node, build.sized(lengths)))


@operation
def broadcast_to(x: Any, /, shape: Any) -> Array:
    node, lengths = node_of(x), read.shape(shape)
    if build.common_shape("broadcast_to", [node.shape, lengths]) != lengths:
        cause = f"an array of shape {node.shape} cannot be broadcast to {lengths}"
        raise misuse(cause, "Only axes of length 1 stretch, and new axes come first.")
    return traced(build.broadcast(node, lengths))


@operation
def broadcast_arrays(*arrays: Any) -> list[Array]:
    nodes = [node_of(x) for x in arrays]
    shape = build.common_shape("broadcast_arrays", [node.shape for node in nodes])
    return [traced(build.broadcast(node, shape)) for node in nodes]


def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    return build.common_shape("broadcast_shapes", [read.shape(each) for each in shapes])


@operation
def expand_dims(x: Any, /, axis: Any = 0) -> Array:
    node = node_of(x)
    rank = node.ndim + len(read.wholes("an axis", axis))
    new, old = read.axes(axis, rank), iter(node.shape)
    return traced(build.reshape(node, tuple(1 if k in new else next(old) for k in range(rank))))


@operation
def squeeze(x: Any, /, axis: Any) -> Array:
    node = node_of(x)
    gone = read.axes(read.wholes("an axis", axis), node.ndim)
    if any(node.shape[k] != 1 for k in gone):
        raise misuse(f"the shape {node.shape} has no 1 at axis {axis}", "Name axes of length 1.")
    return traced(build.reshape(node, tuple(n for k, n in enumerate(node.shape) if k not in gone)))


@operation
def permute_dims(x: Any, /, axes: Any) -> Array:
    node = node_of(x)
    order = read.axes(read.wholes("an axis", axes), node.ndim)
    if len(order) != node.ndim:
        raise misuse(f"{axes} does not order all {node.ndim} axes", "Name each axis once.")
    return traced(build.transpose(node, order))


@operation
def matrix_transpose(x: Any, /) -> Array:
    node = node_of(x)
    read.require_matrices("matrix_transpose", node.shape)
    return traced(build.swapped(node))


@operation
def moveaxis(x: Any, source: Any, destination: Any, /) -> Array:
    node = node_of(x)
    old, new = (
        read.axes(read.wholes("an axis", each), node.ndim) for each in (source, destination)
    )
    if len(old) != len(new):
        raise misuse(f"{source} and {destination} differ in length", "Give each axis one place.")
    others = (k for k in range(node.ndim) if k not in old)
    order = [old[new.index(k)] if k in new else next(others) for k in range(node.ndim)]
    return traced(build.transpose(node, order))


@operation
def flip(x: Any, /, *, axis: Any = None) -> Array:
    node = node_of(x)
    turned = read.axes(axis, node.ndim)
    ranges = [range(n)[:: -1 if k in turned else 1] for k, n in enumerate(node.shape)]
    return traced(build.sliced(node, ranges))


def _of_one_dtype(function: str, arrays: Any) -> list[Node]:
    if not isinstance(arrays, list | tuple) or not arrays:
        raise misuse(
            f"{function} takes a list or a tuple of arrays", "Give at least one, in a list."
        )
    nodes = [node_of(x) for x in arrays]
    dtype = dtypes.common(function, nodes)
    dtype = dtypes.default(dtype) if all(node.weak for node in nodes) else dtype
    return [build.cast(node, dtype) for node in nodes]


@operation
def concat(arrays: Sequence[Any], /, *, axis: int | None = 0) -> Array:
    nodes = _of_one_dtype("concat", arrays)
    if axis is None:
        nodes, axis = [build.flat(node) for node in nodes], 0
    first = nodes[0].shape
    axis = read.axis(axis, len(first))
    for shape in (node.shape for node in nodes):
        if len(shape) != len(first) or any(n != first[k] for k, n in enumerate(shape) if k != axis):
            cause = f"the shapes {first} and {shape} cannot be joined along axis {axis}"
            raise misuse(cause, "They must agree on every other axis.")
    while len(nodes) > 1:
        starts = range(0, len(nodes), _JOINED_AT_ONCE)
        nodes = [_joined(nodes[start : start + _JOINED_AT_ONCE], axis) for start in starts]
    return traced(nodes[0])


def _joined(nodes: list[Node], axis: int) -> Node:
    length = sum(node.shape[axis] for node in nodes)
    shape = (*nodes[0].shape[:axis], length, *nodes[0].shape[axis + 1 :])
    joined, end = build.filled(shape, 0, nodes[0].dtype), 0
    for node in nodes:
        start, end = end, end + node.shape[axis]
        joined = build.placed(joined, node, build.along(shape, axis, slice(start, end)))
    return joined


@operation
def stack(arrays: Sequence[Any], /, *, axis: int = 0) -> Array:
    nodes = _of_one_dtype("stack", arrays)
    if other := next((node for node in nodes if node.shape != nodes[0].shape), None):
        cause = f"the shapes {nodes[0].shape} and {other.shape} cannot be stacked"
        raise misuse(cause, "Give arrays of one shape.")
    return concat(
        [expand_dims(traced(node), read.whole("an axis", axis)) for node in nodes], axis=axis
    )


@operation
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, read.whole("an axis", axis), 0))


@operation
def roll(x: Any, /, shift: Any, *, axis: Any = None) -> Array:
    x = operand(x)
    if axis is None:
        return reshape(roll(reshape(x, -1), read.whole("a shift", shift), axis=0), x.shape)
    numbers, shifts = read.wholes("an axis", axis), read.wholes("a shift", shift)
    if len(shifts) not in (1, len(numbers)):
        raise misuse(
            f"{shift} and {axis} differ in length", "Give one shift, or one for each axis."
        )
    node = node_of(x)
    for number, by in zip(numbers, shifts * len(numbers), strict=False):
        number = read.axis(number, node.ndim)
        cut = -by % max(1, node.shape[number])
        parts = slice(cut, None), slice(cut)
        node = _joined(
            [build.sliced(node, build.along(node.shape, number, p)) for p in parts], number
        )
    return traced(node)


@operation
def tile(x: Any, repetitions: Any, /) -> Array:
    node, counts = node_of(x), read.shape(repetitions)
    rank = max(node.ndim, len(counts))
    pairs = list(zip(*(((1,) * rank + s)[len(s) :] for s in (counts, node.shape)), strict=True))
    shape = build.sized(tuple(count * n for count, n in pairs))
    spaced = build.reshape(node, tuple(each for _, n in pairs for each in (1, n)))
    tiled = build.broadcast(spaced, tuple(each for pair in pairs for each in pair))
    return traced(build.reshape(tiled, shape))


@operation
def repeat(x: Any, repeats: int, /, *, axis: int | None = None) -> Array:
    """`repeats` is one int, since a shape cannot depend on an array's contents."""
    node = build.flat(node_of(x)) if axis is None else node_of(x)
    axis = read.axis(0 if axis is None else axis, node.ndim)
    if node_of(repeats).shape:
        cause = "`repeats` is an array, so the result's shape would depend on its contents"
        raise misuse(cause, "Give one int, or use sa.take with indices that repeat.")
    count = read.count("`repeats`", repeats)
    before, length, after = node.shape[:axis], node.shape[axis], node.shape[axis + 1 :]
    spaced = build.reshape(node, (*before, length, 1, *after))
    repeated = build.broadcast(spaced, (*before, length, count, *after))
    return traced(build.reshape(repeated, (*before, length * count, *after)))
