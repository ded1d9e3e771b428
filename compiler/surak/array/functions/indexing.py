"""Indexing as in NumPy, but for masks; gathers and scatters; and changed copies."""

import functools
from typing import Any, NamedTuple

import numpy as np

from surak.array import build, dtypes
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.functions import axes, creation
from surak.array.graph import Node, Shape
from surak.array.lowering.indices import strides_of
from surak.array.tracing import node_of, operation, traced
from surak.errors import Error


class _Key(NamedTuple):
    """`x[key]` takes `ranges`, reshapes to `shape`, and then picks along some axes of that."""

    ranges: list[range]
    shape: Shape
    picks: dict[int, Node]
    are_together: bool


def _read(key: Any, shape: Shape) -> _Key:
    given = list(key) if isinstance(key, tuple) else [key]
    parts = [part if _is_basic(part) else _index(part) for part in given]
    has_arrays = any(isinstance(part, Node) for part in parts)
    ranges: list[range] = []
    lengths: list[int] = []
    picks: dict[int, Node] = {}
    for part in _spelt_out(parts, len(shape)):
        if part is None:
            lengths.append(1)
            continue
        length = shape[len(ranges)]
        ranges.append(range(length) if isinstance(part, Node) else _range(part, length))
        if isinstance(part, Node):
            picks[len(lengths)] = build.checked(part, length)
        elif not isinstance(part, slice):
            if not has_arrays:
                continue
            picks[len(lengths)] = build.filled((), 0, dtypes.I32)  # NumPy counts it as an array
        lengths.append(len(ranges[-1]))
    places = [k for k, part in enumerate(parts) if isinstance(part, Node | int | np.integer)]
    return _Key(ranges, tuple(lengths), picks, not places or places[-1] - places[0] < len(places))


def _is_basic(part: Any) -> bool:
    is_whole = isinstance(part, int | np.integer) and not isinstance(part, bool)
    return is_whole or part is None or part is Ellipsis or isinstance(part, slice)


def _index(part: Any) -> Node:
    if isinstance(part, list | tuple | range):
        part = creation.asarray(part, dtype=None if part else dtypes.I32)
    node = node_of(part)
    if node.dtype.kind == "b":
        cause = "a mask would give a shape that depends on its contents"
        raise misuse(cause, "Use sa.where(mask, x, 0), which keeps the shape.")
    return node


def _spelt_out(parts: list[Any], rank: int) -> list[Any]:
    dots = [k for k, part in enumerate(parts) if part is Ellipsis]
    left = rank - sum(part is not None and part is not Ellipsis for part in parts)
    if left < 0 or len(dots) > 1:
        cause = f"this index does not suit an array of {rank} axes"
        raise misuse(cause, "Give at most one index for each axis, and at most one `...`.")
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[slice(None)] * left, *parts[at + 1 :]]


def _end(given: Any) -> int | None:
    try:
        return None if given is None else axes.whole("a slice's end", given)
    except Error as error:
        if isinstance(given, Array) and given.dtype.kind in "iu" and not given.shape:  # traced
            remedy = "For a window that moves, write x[start + sa.arange(length)]."
            raise misuse(error.cause, remedy) from None
        raise


def _range(part: Any, length: int) -> range:
    if isinstance(part, slice):
        start, stop, step = map(_end, (part.start, part.stop, part.step))
        if step == 0:
            raise misuse("a slice's step is zero", "Give another step.")
        return range(length)[start:stop:step]
    if not -length <= part < length:
        cause = f"the index {part} is out of range for an axis of length {length}"
        raise misuse(cause, "Check the array's shape.")
    return range(int(part) % length, int(part) % length + 1)


def _position(coordinates: list[Node], shape: Shape) -> Node:
    terms = (
        coordinate if stride == 1 else build.elementwise("multiply", coordinate, build.weak(stride))
        for coordinate, stride in zip(coordinates, strides_of(shape), strict=True)
    )
    return functools.reduce(functools.partial(build.elementwise, "add"), terms)


def _picked(x: Node, key: _Key) -> Node:
    x = build.reshape(build.sliced(x, key.ranges), key.shape)
    if not key.picks:
        return x
    picked = build.common_shape("an index", [pick.shape for pick in key.picks.values()])
    first = min(key.picks) if key.are_together else 0
    kept = [k for k in range(x.ndim) if k not in key.picks]
    lengths = [x.shape[k] for k in kept]
    shape = build.sized((*lengths[:first], *picked, *lengths[first:]))
    after = (1,) * (len(kept) - first)
    coordinates = {k: build.reshape(pick, pick.shape + after) for k, pick in key.picks.items()}
    for place, k in enumerate(kept):
        coordinates[k] = build.coordinate(shape, place if place < first else place + len(picked))
    return build.take(x, _position([coordinates[k] for k in range(x.ndim)], x.shape))


@operation
def item_of(x: Any, key: Any) -> Array:
    node = node_of(x)
    return traced(_picked(node, _read(key, node.shape)))


def _along(axis: int, index: Any) -> tuple[Any, ...]:
    return *[slice(None)] * axis, traced(_index(index))


@operation
def take(x: Any, indices: Any, /, *, axis: int | None = None) -> Array:
    """A negative index counts from the end, and one out of range is a fault."""
    return item_of(x, _along(axes.only_axis("take", axis, node_of(x).ndim), indices))


@operation
def take_along_axis(x: Any, indices: Any, /, *, axis: int = -1) -> Array:
    node, index = node_of(x), node_of(indices)
    axis = axes.axis(axis, node.ndim)
    if index.ndim != node.ndim:
        cause = f"the indices have {index.ndim} axes, and the array has {node.ndim}"
        raise misuse(cause, "Give them as many, as with keepdims=True.")
    coordinates = [build.coordinate(node.shape, k) for k in range(node.ndim)]
    coordinates[axis] = build.checked(index, node.shape[axis])
    build.common_shape("take_along_axis", [each.shape for each in coordinates])
    return traced(build.take(node, _position(coordinates, node.shape)))


@operation
def scatter_add(x: Any, indices: Any, values: Any, /, *, axis: int = 0) -> Array:
    """A copy of `x`, with `values` added at the places that `take` would read. Repeats add up."""
    return _added(x, _along(axes.axis(axis, node_of(x).ndim), indices), values)


def _fitted(values: Any, x: Node, shape: Shape) -> Node:
    """Python's scalars take the array's dtype, in a list too."""
    is_listed = isinstance(values, list | tuple | range)
    for each in map(node_of, creation.leaves(values)):
        if dtypes.common("at", [x, each]) != x.dtype:
            cause = f"{each.dtype} cannot be put in an array of {x.dtype}"
            raise misuse(cause, "Convert it with sa.astype.")
    node = node_of(creation.asarray(values, dtype=x.dtype) if is_listed else values)
    given = node.shape
    while len(given) > len(shape) and given[0] == 1:
        given = given[1:]
    if not axes.stretches(given, shape):
        cause = f"values of shape {node.shape} do not fit places of shape {shape}"
        raise misuse(cause, "Give one value, or an array that broadcasts to that shape.")
    return build.broadcast(build.reshape(build.cast(node, x.dtype), given), shape)


@operation
def _added(x: Any, given: Any, values: Any) -> Array:
    node = build.strong(node_of(x))
    dtypes.require("adding at an index", node.dtype, "iuf")
    key = _read(given, node.shape)
    if not any(pick.shape for pick in key.picks.values()):
        old = _picked(node, key)
        new = build.elementwise("add", old, _fitted(values, node, old.shape))
        return traced(_replaced(node, key, build.cast(new, node.dtype)))
    places = _picked(build.reshape(build.iota(node.size), node.shape), key)
    return traced(build.scatter_add(node, places, _fitted(values, node, places.shape)))


@operation
def _set(x: Any, given: Any, values: Any) -> Array:
    node = build.strong(node_of(x))
    key = _read(given, node.shape)
    if any(pick.shape for pick in key.picks.values()):
        cause = "an array of indices may repeat one, and then no value would be the right one"
        raise misuse(cause, "Use .add, or sa.where.")
    return traced(_replaced(node, key, _fitted(values, node, _picked(node, key).shape)))


def _replaced(x: Node, key: _Key, new: Node) -> Node:
    """Each pick is a single index."""
    new = build.reshape(new, tuple(1 if k in key.picks else n for k, n in enumerate(key.shape)))
    if key.picks:
        old = build.reshape(build.sliced(x, key.ranges), key.shape)
        tests = (
            build.elementwise("equal", build.coordinate(key.shape, k), pick)
            for k, pick in key.picks.items()
        )
        is_picked = functools.reduce(functools.partial(build.elementwise, "bitwise_and"), tests)
        new = build.where(is_picked, new, old)
    return build.placed(x, build.reshape(new, tuple(map(len, key.ranges))), key.ranges)


class Place(NamedTuple):
    array: Array
    key: Any

    def set(self, values: Any) -> Array:
        return _set(self.array, self.key, values)

    def add(self, values: Any) -> Array:
        return _added(self.array, self.key, values)


class Places:
    def __init__(self, array: Array) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Place:
        return Place(self._array, key)
