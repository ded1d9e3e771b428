"""All that a program may import, and all that it may call.

A module here is a copy with some of the real one's names. A function is called only through its
entry in `CALLS`, whose parameters are the ones that are safe to give it.
"""

import math
import typing
from collections.abc import Callable, Iterable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import surak as sk
from surak.frontend.annotations import scalar_type
from surak.lang.intrinsics import Axes, Intrinsic
from surak.playground.reading import sizes

_ELEMENTWISE = "sin cos tan tanh exp log sqrt abs floor ceil hypot minimum maximum where clip"
_WHOLE = "sum min max mean all any cumsum sort argsort"
_MATHS = "sin cos tan exp log log2 sqrt floor ceil hypot"
_SCALARS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"


def _dtype(thing: Any) -> Any:
    """Never from a text, which could name objects or strings of any size."""
    if not (isinstance(thing, np.dtype) or scalar_type(thing)):
        raise TypeError("a dtype here is a scalar type, such as f32, or sk.dtype(a record)")
    return np.dtype(thing)


def _numbers(thing: Any, dtype: Any = None) -> Any:
    array = np.array(thing, None if dtype is None else _dtype(dtype))
    if array.dtype.kind not in "biufV":
        raise TypeError("an array holds numbers. Make one of records with sk.vector")
    return array


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    fill = _numbers(fill_value, dtype)
    sizes.allow_shape(shape, fill.itemsize)
    return np.full(shape, fill)


def _filled(value: int, shape: Any, dtype: Any = float) -> Any:
    return _full(shape, value, dtype)


def _filled_like(value: int, a: Any, dtype: Any = None) -> Any:
    return _full(a.shape, value, a.dtype if dtype is None else dtype)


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


def _elementwise(function: Any, /, *operands: Any) -> Any:
    if len(operands) != getattr(function, "nin", 3):  # one more would be an output
        raise TypeError(f"{function.__name__} takes {getattr(function, 'nin', 3)} operands here")
    sizes.allow_broadcast(operands)
    return function(*map(_operand, operands))


def _operand(thing: Any) -> Any:
    """Python's numbers stay weakly typed."""
    return thing if isinstance(thing, int | float) else _numbers(thing)


def _whole(function: Any, a: Any, /, *given: int | None, **named: int | None) -> Any:
    if len(given) > 1 or set(named) - {"axis"}:
        raise TypeError(f"{function.__name__} takes an array and an axis here")
    return function(_numbers(a), *given, **named)


def _allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    sizes.allow_broadcast((a, b))
    return np.allclose(_numbers(a), _numbers(b), float(rtol), float(atol))


def _draw(method: str, rng: np.random.Generator, size: Any, *given: float, **named: Any) -> Any:
    sizes.allow_shape(size)
    sizes.allow_broadcast(given)
    return getattr(rng, method)(*given, size=size, **named)


def _random(rng: Any, size: Any = None, dtype: Any = float) -> Any:
    return _draw("random", rng, size, dtype=_dtype(dtype))


def _integers(
    rng: Any, low: int, high: int | None = None, size: Any = None, dtype: Any = int
) -> Any:
    return _draw(
        "integers", rng, size, *([low] if high is None else [low, high]), dtype=_dtype(dtype)
    )


def _permutation(rng: Any, n: int) -> Any:
    sizes.allow(n)
    return rng.permutation(n)


def _vector(data: Any, dtype: Any = None, layout: Any = "aos") -> sk.Vector:
    if dtype is not None:
        sizes.allow(len(data), sk.dtype(dtype).itemsize)
    return sk.vector(data, dtype, layout)


def _zeros(shape: Any, dtype: Any, layout: Any = "aos") -> sk.Vector:
    sizes.allow_shape(shape, sk.dtype(dtype).itemsize)
    return sk.zeros(shape, dtype, layout)


def _verify(kernel: sk.Kernel, *given: Any, block: Any = None, args: Any = None) -> Any:
    named = {} if given else {"block": block, "args": args}
    return sk.verify(kernel, *given, **named, device="interp")


def _print(*things: Any, sep: str = " ", end: str = "\n") -> None:
    sizes.weight([things, [sep] * len(things)])
    print(*things, sep=sep, end=end)


def _of(module: object, names: str) -> list[Any]:
    return [getattr(module, name) for name in names.split()]


CALLS: dict[Any, Callable[..., Any]] = {
    np.array: _numbers,
    np.asarray: _numbers,
    np.full: _full,
    np.zeros: partial(_filled, 0),
    np.empty: partial(_filled, 0),
    np.ones: partial(_filled, 1),
    np.zeros_like: partial(_filled_like, 0),
    np.empty_like: partial(_filled_like, 0),
    np.ones_like: partial(_filled_like, 1),
    np.arange: _arange,
    np.linspace: _linspace,
    np.eye: _eye,
    np.allclose: _allclose,
    np.array_equal: lambda a, b: np.array_equal(_numbers(a), _numbers(b)),
    np.random.default_rng: lambda seed=None: np.random.default_rng(seed and int(seed)),
    **{function: partial(_elementwise, function) for function in _of(np, _ELEMENTWISE)},
    **{function: partial(_whole, function) for function in _of(np, _WHOLE)},
    **{kind: lambda x, kind=kind: _numbers(x, kind)[()] for kind in _of(np, _SCALARS)},
    **{function: function for function in _of(math, _MATHS)},
    **{
        function: function for function in (len, range, abs, int, float, bool, sk.dtype, sk.variant)
    },
    **{function: lambda *a, pick=function: pick(*a) for function in (min, max)},
    typing.TypeVar: lambda name, *kinds: typing.TypeVar(name, *kinds),
    sk.vector: _vector,
    sk.zeros: _zeros,
    sk.verify: _verify,
    print: _print,
}

METHODS: dict[type, dict[str, Any]] = {
    np.ndarray: {
        "astype": _numbers,
        "copy": lambda a: a.copy(),
        "tolist": lambda a: a.tolist(),
        "ravel": lambda a: a.ravel(),
        "reshape": lambda a, *shape: a.reshape(*shape),
        **{f.__name__: partial(_whole, f) for f in _of(np, "sum min max mean all any cumsum")},
    },
    np.random.Generator: {
        "random": _random,
        "integers": _integers,
        "permutation": _permutation,
        "normal": lambda rng, loc=0.0, scale=1.0, size=None: _draw("normal", rng, size, loc, scale),
        "uniform": lambda rng, low=0.0, high=1.0, size=None: _draw("uniform", rng, size, low, high),
    },
    sk.Vector: {"numpy": sk.Vector.numpy},
}

ATTRIBUTES: dict[type, tuple[str, ...]] = {
    np.ndarray: ("shape", "size", "ndim", "dtype", "T"),
    sk.Vector: ("shape", "ndim", "dtype"),
    sk.VerifyReport: ("proved",),
}

BUILT_IN: dict[str, Any] = {
    "__name__": "__main__",
    **{f.__name__: f for f in (len, range, abs, min, max, int, float, bool, tuple, print)},
}

GENERICS = (sk.Array, sk.Array2, sk.Array3, sk.Const, tuple, typing.Annotated, typing.Callable)
"""What a type is made of by a subscript."""


def _module(name: str, real: object, names: Iterable[str], **more: object) -> ModuleType:
    copy = ModuleType(name)
    vars(copy).update({each: getattr(real, each) for each in names}, **more)
    return copy


def _in_numpy(name: str) -> bool:
    return any(vars(np)[name] is function for function in CALLS)


def _is_language(name: str) -> bool:
    thing = getattr(sk, name)
    is_known = any(thing is each for each in (*CALLS, *GENERICS, sk.kernel, sk.func, sk.record))
    return is_known or isinstance(thing, Axes | Intrinsic)


MODULES = {
    "surak": _module("surak", sk, filter(_is_language, sk.__all__)),
    "numpy": _module(
        "numpy",
        np,
        [*filter(_in_numpy, list(vars(np))), "pi", "e", "inf", "nan", "newaxis"],
        random=_module("numpy.random", np.random, ["default_rng"]),
    ),
    "math": _module("math", math, [name for name in dir(math) if not name.startswith("_")]),
    "typing": _module("typing", typing, ["Annotated", "Any", "Callable", "TypeVar"]),
    "__future__": _module("__future__", None, [], annotations=None),
}
