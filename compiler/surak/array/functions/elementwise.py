"""Functions of each element."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surak.array import build, dtypes, helpers
from surak.array.arrays import Array
from surak.array.dtypes import misuse
from surak.array.graph import Node
from surak.array.tracing import active, node_of, operand, operation, traced
from surak.lang.functions import Helper

Unary = Callable[[Any], Array]
Binary = Callable[[Any, Any], Array]

_PRODUCTS_AND_ROOTS = (-1, 0, 0.5, 1, 2, 3, 4)


def _named(name: str, function: Any) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The Array API's `{name}`, of each element."
    return operation(function)


def _unary(name: str) -> Unary:
    def function(x: Any, /) -> Array:
        return traced(build.elementwise(name, node_of(x)))

    return _named(name, function)  # type: ignore[no-any-return]


def _binary(name: str) -> Binary:
    def function(x1: Any, x2: Any, /) -> Array:
        return traced(build.elementwise(name, node_of(x1), node_of(x2)))

    return _named(name, function)  # type: ignore[no-any-return]


def _logical(name: str) -> Binary:
    def function(x1: Any, x2: Any, /) -> Array:
        nodes = node_of(x1), node_of(x2)
        for node in nodes:
            dtypes.require(name, node.dtype, "b")
        return traced(build.elementwise(name.replace("logical", "bitwise"), *nodes))

    return _named(name, function)  # type: ignore[no-any-return]


def _of_floats(name: str, of_integers: bool | None = None) -> Unary:
    """An integer needs no rounding, and passes or fails a test whatever it is."""

    def function(x: Any, /) -> Array:
        node = node_of(x)
        if node.dtype.kind not in "iu":
            return traced(build.elementwise(name, node))
        if of_integers is None:
            return traced(node)
        return traced(build.filled(node.shape, of_integers, dtypes.BOOL))

    return _named(name, function)  # type: ignore[no-any-return]


add, subtract, multiply, divide = map(_binary, ("add", "subtract", "multiply", "divide"))
floor_divide, remainder = map(_binary, ("floor_divide", "remainder"))
minimum, maximum, copysign, hypot = map(_binary, ("minimum", "maximum", "copysign", "hypot"))
atan2, logaddexp, nextafter = map(_binary, ("atan2", "logaddexp", "nextafter"))
equal, not_equal, less, less_equal = map(_binary, ("equal", "not_equal", "less", "less_equal"))
greater, greater_equal = map(_binary, ("greater", "greater_equal"))
bitwise_and, bitwise_or, bitwise_xor = map(_binary, ("bitwise_and", "bitwise_or", "bitwise_xor"))
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_right_shift = _binary("bitwise_right_shift")
logical_and, logical_or, logical_xor = map(_logical, ("logical_and", "logical_or", "logical_xor"))

negative, abs, sign, sqrt = map(_unary, ("negative", "abs", "sign", "sqrt"))
exp, expm1, erf, erfc = map(_unary, ("exp", "expm1", "erf", "erfc"))
log, log1p, log2, log10 = map(_unary, ("log", "log1p", "log2", "log10"))
sin, cos, tan, asin, acos, atan = map(_unary, ("sin", "cos", "tan", "asin", "acos", "atan"))
sinh, cosh, tanh = map(_unary, ("sinh", "cosh", "tanh"))
asinh, acosh, atanh = map(_unary, ("asinh", "acosh", "atanh"))
logical_not, signbit = map(_unary, ("logical_not", "signbit"))
floor, ceil, trunc, round = map(_of_floats, ("floor", "ceil", "trunc", "round"))
isnan, isinf = _of_floats("isnan", False), _of_floats("isinf", False)
isfinite = _of_floats("isfinite", True)


@operation
def pow(x1: Any, x2: Any, /) -> Array:
    """Some constant exponents are worth a kernel of their own, outside `jit` too."""
    is_simple = type(x2) in (int, float) and x2 in _PRODUCTS_AND_ROOTS
    return traced(
        build.elementwise("pow", node_of(x1), build.weak(x2) if is_simple else node_of(x2))
    )


@operation
def bitwise_invert(x: Any, /) -> Array:
    node = node_of(x)
    op = "logical_not" if node.dtype.kind == "b" else "bitwise_invert"
    return traced(build.elementwise(op, node))


def _of_numbers(function: str, x: Any) -> Array:
    dtypes.require(function, (found := operand(x)).dtype, "iuf")
    return found


@operation
def positive(x: Any, /) -> Array:
    return _of_numbers("positive", x)


@operation
def square(x: Any, /) -> Array:
    number = _of_numbers("square", x)
    return number * number


@operation
def reciprocal(x: Any, /) -> Array:
    return 1 / _of_numbers("reciprocal", x)


@operation
def clip(x: Any, /, min: Any = None, max: Any = None) -> Array:
    """The result has the dtype of `x`."""
    result = first = _of_numbers("clip", x)
    for given, limit, end in (min, maximum, "min"), (max, minimum, "max"):
        if given is None:
            continue
        bound = operand(given)
        dtypes.common("clip", (node_of(result), node_of(bound)))
        if node_of(bound).weak and not node_of(first).weak and first.dtype.kind in "iu":
            bound = limit(bound, getattr(np.iinfo(first.dtype), end))  # it may be past the range
        result = limit(result, bound)
    return result if node_of(first).weak else astype(result, first.dtype)


@operation
def where(condition: Any, x1: Any, x2: Any, /) -> Array:
    return traced(build.where(node_of(condition), node_of(x1), node_of(x2)))


@operation
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Array:
    """Floats truncate and saturate to integers, and integers wrap."""
    active().device = device or active().device
    return traced(build.cast(node_of(x), dtypes.read(dtype)))


@operation
def stop_gradient(x: Any, /) -> Array:
    """The same values, which `grad` takes to be constants."""
    return traced(build.identity("stop_gradient", node_of(x)))


@operation
def apply(helper: Any, /, *xs: Any, derivative: Any = None) -> Array:
    """An `@sk.func` of each element of some arrays, which are broadcast but not promoted.

    derivative: a function of the same arguments that gives the helper's derivative, or a tuple with
    one for each argument. Each is another helper, a function of arrays, or None.
    """
    if not isinstance(helper, Helper) or not xs:
        cause = "sa.map takes a function marked @sk.func, and at least one array"
        raise misuse(cause, "Mark it, or call a function of arrays directly.")
    nodes = [node_of(x) for x in xs]
    parameters, result, _ = helpers.signature(helper, nodes)
    typed = (build.cast(x, t) if x.weak else x for x, t in zip(nodes, parameters, strict=True))
    shape, inputs = build.alike("map", list(typed))
    return traced(Node("map", inputs, shape, result, (helper, _derivatives(derivative, len(xs)))))


def _derivatives(given: Any, count: int) -> Sequence[Any]:
    each = tuple(given) if isinstance(given, tuple | list) else (given,) * (1 if given else count)
    if len(each) != count or not all(d is None or callable(d) for d in each):
        cause = f"`derivative` must give a function or None for each of the {count} arguments"
        raise misuse(cause, "Give a tuple, as in derivative=(by_x, None).")
    return each
