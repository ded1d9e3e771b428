"""NumPy as a program gets it: each function takes only what is safe, and checks its result's size.

One whose result is no larger than what it was given needs no check of its own.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from surak.frontend.annotations import scalar_type
from surak.playground.reading import sizes

_ELEMENTWISE = (
    "sin cos tan arctan arctan2 tanh exp log log2 log10 sqrt square power abs sign floor ceil "
    "hypot minimum maximum isnan isfinite where clip"
)
_REDUCTIONS = "sum prod min max argmin argmax mean std all any cumsum"
_WHOLE = f"{_REDUCTIONS} sort argsort flip count_nonzero"
_PADDINGS = "constant", "edge", "reflect", "symmetric", "wrap"
_SCALARS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


def _named(names: str) -> list[Any]:
    return [getattr(np, name) for name in names.split()]


def _dtype(thing: Any) -> Any:
    """From no other text, since one could name objects, or strings of any size."""
    is_name = isinstance(thing, str) and thing in _SCALARS.split()
    if not (is_name or isinstance(thing, np.dtype) or scalar_type(thing)):
        raise TypeError("a dtype here is a scalar type, such as f32, or sk.dtype(a record)")
    return np.dtype(thing)


def _numbers(thing: Any, dtype: Any = None) -> Any:
    array = np.asarray(thing, None if dtype is None else _dtype(dtype))
    if array.dtype.kind not in "biufV":
        raise TypeError("an array holds numbers. Make one of records with sk.vector")
    return array


def _copy(thing: Any, dtype: Any = None) -> Any:
    return np.array(_numbers(thing, dtype))


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    fill = _numbers(fill_value, dtype)
    sizes.allow_shape(shape, fill.itemsize)
    return np.full(shape, fill)


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _full(np.shape(a), fill_value, _numbers(a).dtype if dtype is None else dtype)


def _arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    sizes.allow(math.ceil((float(stop) - float(start)) / float(step)))
    return np.arange(start, stop, step, dtype=None if dtype is None else _dtype(dtype))


def _linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = float
) -> Any:
    sizes.allow(num)
    return np.linspace(float(start), float(stop), num, endpoint, dtype=_dtype(dtype))


def _eye(n: int, dtype: Any = float) -> Any:
    sizes.allow_shape((n, n))
    return _numbers(np.eye(n), dtype)


def _meshgrid(*axes: Any, indexing: Any = "xy") -> Any:
    sizes.allow_shape([len(axes), *map(np.size, axes)])
    return np.meshgrid(*map(_numbers, axes), indexing=indexing)


def _outer(a: Any, b: Any) -> Any:
    sizes.allow_shape((np.size(a), np.size(b)))
    return np.outer(_numbers(a), _numbers(b))


def _product(function: Any, a: Any, b: Any) -> Any:
    sizes.allow_product(a, b)
    return function(_numbers(a), _numbers(b))


def _joined(function: Any, arrays: Any, axis: int = 0) -> Any:
    return function([_numbers(array) for array in arrays], axis)


def _pad(array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Any:
    widths = np.broadcast_to(pad_width, (np.ndim(array), 2)).tolist()
    sizes.allow_shape([n + sum(both) for n, both in zip(np.shape(array), widths, strict=True)])
    if mode not in _PADDINGS:
        raise TypeError(f"the modes here are {', '.join(_PADDINGS)}")
    options = {"constant_values": _numbers(constant_values)} if mode == "constant" else {}
    return np.pad(_numbers(array), widths, mode, **options)


def _tile(a: Any, reps: Any) -> Any:
    sizes.allow_shape([*np.shape(a), *np.ravel(reps).tolist()])
    return np.tile(_numbers(a), reps)


def _repeat(a: Any, repeats: int, axis: int | None = None) -> Any:
    sizes.allow_shape([*np.shape(a), operator.index(repeats)])
    return np.repeat(_numbers(a), repeats, axis)


def _bincount(x: Any, *, minlength: int = 0) -> Any:
    sizes.allow(max(int(np.max(x, initial=0)) + 1, minlength))
    return np.bincount(x, minlength=minlength)


def _elementwise(function: Any, /, *operands: Any) -> Any:
    count = getattr(function, "nin", 3)
    if len(operands) != count:  # one more would be an output
        raise TypeError(f"{function.__name__} takes {count} operands here")
    sizes.allow_broadcast(operands)
    return function(*map(_operand, operands))


def _operand(thing: Any) -> Any:
    """Python's numbers stay weakly typed."""
    return thing if isinstance(thing, int | float) else _numbers(thing)


def _whole(function: Any, a: Any, /, *given: int | None, **named: int | None) -> Any:
    if len(given) > 1 or set(named) - {"axis"}:
        raise TypeError(f"{function.__name__} takes an array and an axis here")
    return function(_numbers(a), *given, **named)


def _close(function: Any, a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    sizes.allow_broadcast((a, b))
    return function(_numbers(a), _numbers(b), float(rtol), float(atol))


def _round(a: Any, decimals: int = 0) -> Any:
    return np.round(_numbers(a), decimals)


def _draw(method: Any, size: Any, *given: Any, **named: Any) -> Any:
    """With no size, the bounds give the shape."""
    sizes.allow_shape(size)
    sizes.allow_broadcast(given)
    return method(*given, size=size, **named)


def _floats(method: Any, size: Any = None, dtype: Any = float) -> Any:
    return _draw(method, size, dtype=_dtype(dtype))


def _integers(method: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    return _draw(method, size, low, high, dtype=_dtype(dtype))


def _normal(method: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _draw(method, size, loc, scale)


def _uniform(method: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return _draw(method, size, low, high)


def _permutation(method: Any, x: Any) -> Any:
    sizes.allow(x if np.ndim(x) == 0 else 0)
    return method(x)


def _of_generator(name: str, checked: Any, rng: Any, /, *given: Any, **named: Any) -> Any:
    return checked(getattr(rng, name), *given, **named)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.array: _copy,
    np.asarray: _numbers,
    np.full: _full,
    np.zeros: lambda shape, dtype=float: _full(shape, 0, dtype),
    np.empty: lambda shape, dtype=float: _full(shape, 0, dtype),
    np.ones: lambda shape, dtype=float: _full(shape, 1, dtype),
    np.full_like: _full_like,
    np.zeros_like: lambda a, dtype=None: _full_like(a, 0, dtype),
    np.empty_like: lambda a, dtype=None: _full_like(a, 0, dtype),
    np.ones_like: lambda a, dtype=None: _full_like(a, 1, dtype),
    np.arange: _arange,
    np.linspace: _linspace,
    np.eye: _eye,
    np.meshgrid: _meshgrid,
    np.outer: _outer,
    np.pad: _pad,
    np.tile: _tile,
    np.repeat: _repeat,
    np.bincount: _bincount,
    np.round: _round,
    np.roll: lambda a, shift, axis=None: np.roll(_numbers(a), shift, axis),
    np.array_equal: lambda a, b: np.array_equal(_numbers(a), _numbers(b)),
    **{function: partial(_product, function) for function in _named("dot matmul")},
    **{function: partial(_joined, function) for function in _named("stack concatenate")},
    **{function: partial(_close, function) for function in _named("allclose isclose")},
    **{function: partial(_elementwise, function) for function in _named(_ELEMENTWISE)},
    **{function: partial(_whole, function) for function in _named(_WHOLE)},
    **{kind: lambda x, kind=kind: _numbers(x, kind)[()] for kind in _named(_SCALARS)},
}

RANDOM: dict[Any, Callable[..., Any]] = {
    np.random.default_rng: lambda seed=None: np.random.default_rng(seed and int(seed)),
    np.random.seed: lambda seed: np.random.seed(int(seed)),
    np.random.rand: lambda *shape: _draw(np.random.random, shape or None),
    np.random.randn: lambda *shape: _draw(np.random.standard_normal, shape or None),
    np.random.random: lambda size=None: _draw(np.random.random, size),
    np.random.randint: partial(_integers, np.random.randint),
    np.random.normal: partial(_normal, np.random.normal),
    np.random.uniform: partial(_uniform, np.random.uniform),
}

ARRAY_METHODS: dict[str, Callable[..., Any]] = {
    "astype": lambda a, dtype: _copy(a, dtype) if a.ndim else _copy(a, dtype)[()],
    "round": _round,
    "reshape": lambda a, *shape: a.reshape(*shape),
    "transpose": lambda a, *axes: a.transpose(*axes),
    "fill": lambda a, value: a.fill(_numbers(value)),
    **{
        name: operator.methodcaller(name) for name in ("copy", "flatten", "item", "ravel", "tolist")
    },
    **{function.__name__: partial(_whole, function) for function in _named(_REDUCTIONS)},
}

_DRAWS = {
    "random": _floats,
    "standard_normal": _floats,
    "integers": _integers,
    "normal": _normal,
    "uniform": _uniform,
    "permutation": _permutation,
}
GENERATOR_METHODS: dict[str, Callable[..., Any]] = {
    name: partial(_of_generator, name, checked) for name, checked in _DRAWS.items()
}
