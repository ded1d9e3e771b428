"""The derivative of each node but a loop: from a result's cotangent, to that of one input."""

import math
from collections.abc import Callable
from typing import Any

import surak.array as sa
from surak.array import build, data, dtypes
from surak.array.arrays import Array
from surak.array.functions import axes as read
from surak.array.graph import Node
from surak.array.tracing import node_of, traced
from surak.errors import CompileError
from surak.lang.functions import Helper

Partial = Callable[..., Any]
"""Takes the cotangent, the result and the inputs."""

_ERF_SLOPE = 2 / math.sqrt(math.pi)

FLAT = frozenset({"floor", "ceil", "trunc", "round", "sign", "floor_divide", "stop_gradient"})
"""The derivative of these is zero wherever there is one."""


def _share(g: Array, wins: Array, x: Array, y: Array) -> Array:
    return sa.where(wins, g, sa.where(x == y, g * 0.5, 0))


def _by_base(g: Array, _: Array, x: Array, y: Array) -> Array:
    """x ** 0 is flat even at and near 0, where x ** -1 is not finite."""
    exponent = node_of(y)
    if exponent.op == "const":
        n = exponent.attrs[0]
        return g * (n * x ** (n - 1) if n else 0.0)
    return g * y * x ** sa.where((y == 0) & sa.isinf(1 / x), 1, y - 1)


def _sign(x: Array) -> Array:
    return sa.copysign(1.0, x)


def _part_of_sum(x: Array, y: Array) -> Array:
    """exp(x) / (exp(x) + exp(y)). Equal infinities have no difference."""
    return sa.exp(-sa.logaddexp(0.0, sa.where(sa.isinf(x) & (x == y), 0.0, y - x)))


def _over_squares(top: Array, x: Array, y: Array) -> Array:
    length = sa.hypot(x, y)
    return top / length / length


def _partials() -> dict[str, tuple[Partial | None, ...]]:
    """In a function, as mypy cannot type a module's own lambdas within a cycle of imports."""
    return {
        "add": (lambda g, z, x, y: g, lambda g, z, x, y: g),
        "subtract": (lambda g, z, x, y: g, lambda g, z, x, y: -g),
        "multiply": (lambda g, z, x, y: g * y, lambda g, z, x, y: g * x),
        "divide": (lambda g, z, x, y: g / y, lambda g, z, x, y: -g * z / y),
        "remainder": (lambda g, z, x, y: g, lambda g, z, x, y: -g * (x // y)),
        "pow": (_by_base, lambda g, z, x, y: g * z * sa.log(sa.where(x == 0, 1, x))),
        "minimum": (
            lambda g, z, x, y: _share(g, x < y, x, y),
            lambda g, z, x, y: _share(g, y < x, x, y),
        ),
        "maximum": (
            lambda g, z, x, y: _share(g, x > y, x, y),
            lambda g, z, x, y: _share(g, y > x, x, y),
        ),
        "copysign": (lambda g, z, x, y: g * sa.sign(x) * _sign(y), None),
        "hypot": (lambda g, z, x, y: g * (x / z), lambda g, z, x, y: g * (y / z)),
        "atan2": (
            lambda g, z, x, y: g * _over_squares(y, x, y),
            lambda g, z, x, y: -g * _over_squares(x, x, y),
        ),
        "logaddexp": (
            lambda g, z, x, y: g * _part_of_sum(x, y),
            lambda g, z, x, y: g * _part_of_sum(y, x),
        ),
        "where": (
            None,
            lambda g, z, c, x, y: sa.where(c, g, 0),
            lambda g, z, c, x, y: sa.where(c, 0, g),
        ),
        "copy": (lambda g, z, x: g,),
        "cast": (lambda g, z, x: g,),
        "negative": (lambda g, z, x: -g,),
        "abs": (lambda g, z, x: g * sa.sign(x),),
        "sqrt": (lambda g, z, x: g * 0.5 / z,),
        "exp": (lambda g, z, x: g * z,),
        "expm1": (lambda g, z, x: g * sa.exp(x),),
        "log": (lambda g, z, x: g / x,),
        "log1p": (lambda g, z, x: g / (1 + x),),
        "log2": (lambda g, z, x: g / (x * math.log(2)),),
        "log10": (lambda g, z, x: g / (x * math.log(10)),),
        "sin": (lambda g, z, x: g * sa.cos(x),),
        "cos": (lambda g, z, x: -g * sa.sin(x),),
        "tan": (lambda g, z, x: g * (1 + z * z),),
        "asin": (lambda g, z, x: g / sa.sqrt((1 - x) * (1 + x)),),
        "acos": (lambda g, z, x: -g / sa.sqrt((1 - x) * (1 + x)),),
        "atan": (lambda g, z, x: g / (1 + x * x),),
        "sinh": (lambda g, z, x: g * sa.cosh(x),),
        "cosh": (lambda g, z, x: g * sa.sinh(x),),
        "tanh": (lambda g, z, x: g * ((1 - z) * (1 + z)),),
        "asinh": (lambda g, z, x: g / sa.hypot(x, 1.0),),
        "acosh": (lambda g, z, x: g / (sa.sqrt(x - 1) * sa.sqrt(x + 1)),),
        "atanh": (lambda g, z, x: g / ((1 - x) * (1 + x)),),
        "erf": (lambda g, z, x: g * _ERF_SLOPE * sa.exp(-x * x),),
        "erfc": (lambda g, z, x: g * -_ERF_SLOPE * sa.exp(-x * x),),
    }


PARTIALS = _partials()
"""None is for an input that the result is flat in."""


def cotangent(node: Node, number: int, g: Node) -> Node | None:
    """That of input `number`, in its shape. None stands for zeros."""
    if node.op in _RULES:
        return _RULES[node.op](node, number, g)
    if node.op == "map":
        partial: Partial | None = _of_map(node, number)
    elif node.op in PARTIALS:
        partial = PARTIALS[node.op][number]
    else:
        raise _missing(node, node.op, "Write it with other functions, or use sa.stop_gradient.")
    if partial is None:
        return None
    found = node_of(partial(traced(g), traced(node), *map(traced, node.inputs)))
    if node.inputs[number].shape == node.shape:
        return found
    return build.reduce("add", found, range(node.ndim))


def _missing(node: Node, what: str, remedy: str) -> CompileError:
    return CompileError(f"the derivative of {what} is not known", node.pos, remedy)


def _of_map(node: Node, number: int) -> Partial:
    helper, derivatives = node.attrs
    if (given := derivatives[number]) is None:
        what = f"`{helper.__name__}`" + f" by its argument {number}" * (len(node.inputs) > 1)
        raise _missing(node, what, "Give it to sa.map as derivative=, or use sa.stop_gradient.")

    def partial(g: Array, _: Array, *xs: Array) -> Array:
        slope = sa.map(given, *xs) if isinstance(given, Helper) else given(*xs)
        _require_slopes(slope, node)
        return g * sa.astype(slope, g.dtype)

    return partial


def _require_slopes(given: Any, node: Node) -> None:
    if not isinstance(given, Array) and data.read(given) is None:
        fault = f"gives {type(given).__name__}"
    elif not read.stretches(shape := node_of(given).shape, node.shape):
        fault = f"has the shape {shape}"
    else:
        return
    cause = f"the derivative of `{node.attrs[0].__name__}` {fault}"
    raise CompileError(cause, node.pos, f"Return one number, or an array of shape {node.shape}.")


def _of_broadcast(node: Node, _: int, g: Node) -> Node:
    (x,) = node.inputs
    stretched = [k for k, n in enumerate(x.shape) if n != node.shape[k]]
    return build.reshape(build.reduce("add", g, stretched), x.shape)


def _of_transpose(node: Node, _: int, g: Node) -> Node:
    return build.transpose(g, [node.attrs.index(k) for k in range(node.ndim)])


def _of_slice(node: Node, _: int, g: Node) -> Node:
    return build.placed(build.filled(node.inputs[0].shape, 0, g.dtype), g, build.ranges_of(node))


def _of_place(node: Node, number: int, g: Node) -> Node:
    if number == 1:
        return build.sliced(g, build.ranges_of(node))
    return build.placed(g, build.filled(node.inputs[1].shape, 0, g.dtype), build.ranges_of(node))


def _of_take(node: Node, _: int, g: Node) -> Node:
    x, index = node.inputs
    return build.scatter_add(build.filled(x.shape, 0, g.dtype), index, g)


def _of_scatter(node: Node, number: int, g: Node) -> Node:
    return build.take(g, node.inputs[1]) if number else g


def _of_matmul(node: Node, number: int, g: Node) -> Node:
    a, b = node.inputs
    return build.matmul(build.swapped(a), g) if number else build.matmul(g, build.swapped(b))


def _of_reduction(node: Node, _: int, g: Node) -> Node:
    (x,), (op, axes) = node.inputs, node.attrs
    kept = tuple(1 if k in axes else n for k, n in enumerate(x.shape))
    g = build.reshape(g, kept)
    if op == "add":
        return build.broadcast(g, x.shape)
    if op == "multiply":
        return _times(g, _products_of_others(x, axes))
    # Ties share it. A NaN equals nothing, and so gives NaN.
    chosen = sa.astype(traced(x) == traced(build.reshape(node, kept)), x.dtype)
    return node_of(chosen * (traced(g) / sa.sum(chosen, axis=axes, keepdims=True)))


def _times(a: Node, b: Node) -> Node:
    return build.elementwise("multiply", a, b)


def _products_of_others(x: Node, axes: tuple[int, ...]) -> Node:
    """Of those before and those after, since dividing the whole product would fail at a zero."""
    order = [k for k in range(x.ndim) if k not in axes] + list(axes)
    moved = build.transpose(x, order)
    outer = math.prod(moved.shape[: x.ndim - len(axes)])
    lines = build.reshape(moved, (outer, math.prod(x.shape[k] for k in axes)))

    def of_earlier(lines: Node) -> Node:
        return build.shifted(build.scan("multiply", lines, 1), 1, 1)

    others = _times(of_earlier(lines), build.flipped(of_earlier(build.flipped(lines, 1)), 1))
    return build.transpose(
        build.reshape(others, moved.shape), [order.index(k) for k in range(x.ndim)]
    )


def _carried_back(factors: Node, g: Node, axis: int) -> Node:
    """h, where `h[j] = g[j] + factors[j + 1] * h[j + 1]`."""
    later = build.shifted(build.flipped(factors, axis), axis, 0)
    return build.flipped(build.recur(later, build.flipped(g, axis), axis), axis)


def _of_scan(node: Node, _: int, g: Node) -> Node:
    op, axis = node.attrs
    if op == "add":
        return build.flipped(build.scan(op, build.flipped(g, axis), axis), axis)
    return _times(_carried_back(node.inputs[0], g, axis), build.shifted(node, axis, 1))


def _of_recurrence(node: Node, number: int, g: Node) -> Node:
    (axis,) = node.attrs
    carried = _carried_back(node.inputs[0], g, axis)
    return carried if number else _times(carried, build.shifted(node, axis, 0))


_RULES: dict[str, Callable[[Node, int, Node], Node]] = {
    "reshape": lambda node, _, g: build.reshape(g, node.inputs[0].shape),
    "broadcast": _of_broadcast,
    "transpose": _of_transpose,
    "slice": _of_slice,
    "place": _of_place,
    "take": _of_take,
    "scatter_add": _of_scatter,
    "matmul": _of_matmul,
    "reduce": _of_reduction,
    "scan": _of_scan,
    "recur": _of_recurrence,
}


def suited(g: Node, node: Node) -> Node:
    """A weak node's cotangent keeps the dtype that it comes in, as a device may have no f64."""
    return g if node.weak else build.cast(g, dtypes.computed(node.dtype))
