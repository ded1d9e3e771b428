"""All that a program may import, and all that it may call. `arrays` has NumPy's part.

A module here is a copy with some of the real one's names. A function is called only through its
entry in `CALLS`, whose parameters are the ones that are safe to give it.
"""

import collections.abc
import math
import typing
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import numpy as np

import surak as sk
from surak.lang.intrinsics import Axes, Intrinsic
from surak.playground.reading import arrays, sizes

_MATHS = "sin cos tan atan2 tanh exp log log2 log10 sqrt floor ceil hypot gcd isclose isnan"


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


def _round(number: Any, ndigits: int | None = None) -> Any:
    sizes.allow_bits(abs(ndigits or 0))  # it raises ten to that power
    return round(number, ndigits)


def _zip(*things: Any, strict: bool = False) -> Any:
    sizes.weight(things)
    return list(zip(*things, strict=strict))


_BUILT_INS: dict[Any, Callable[..., Any]] = {
    **{f: f for f in (len, range, abs, int, float, bool, list, tuple, all, any)},
    min: lambda *things: min(*things),
    max: lambda *things: max(*things),
    sum: lambda numbers: sum(numbers),
    round: _round,
    enumerate: lambda things, start=0: list(enumerate(things, start)),
    zip: _zip,
    print: _print,
}

FUNCTION_NAMES = {function.__name__: function for function in _BUILT_INS}
BUILT_IN: dict[str, Any] = {"__name__": "__main__", **FUNCTION_NAMES}

CALLS: dict[Any, Callable[..., Any]] = {
    **_BUILT_INS,
    **arrays.FUNCTIONS,
    **arrays.RANDOM,
    **{getattr(math, name): getattr(math, name) for name in _MATHS.split()},
    typing.TypeVar: lambda name, *kinds: typing.TypeVar(name, *kinds),
    sk.dtype: sk.dtype,
    sk.variant: sk.variant,
    sk.vector: _vector,
    sk.zeros: _zeros,
    sk.verify: _verify,
}

METHODS: dict[type, dict[str, Any]] = {
    np.ndarray: arrays.ARRAY_METHODS,
    np.generic: {name: arrays.ARRAY_METHODS[name] for name in ("astype", "item", "round")},
    np.random.Generator: arrays.GENERATOR_METHODS,
    sk.Vector: {"numpy": sk.Vector.numpy},
}

ATTRIBUTES: dict[type, tuple[str, ...]] = {
    np.ndarray: ("shape", "size", "ndim", "dtype", "T"),
    sk.Vector: ("shape", "ndim", "dtype"),
    sk.VerifyReport: ("proved",),
}

GENERICS = (
    *(sk.Array, sk.Array2, sk.Array3, sk.Const),
    *(tuple, typing.Annotated, typing.Callable, collections.abc.Callable),
)
"""What a type is made of by a subscript."""

INSTEAD = {
    "check": "Run holds each launch against the interpreter already.",
    "lib": "Write the kernel yourself, or run the program with Python.",
    "array": "Write the kernel yourself, or run the program with Python.",
}
"""What to do without one of Surak's names."""


def _module(name: str, real: object, names: Iterable[str], **more: object) -> ModuleType:
    copy = ModuleType(name)
    vars(copy).update({each: getattr(real, each) for each in names}, **more)
    return copy


def _called(module: ModuleType) -> list[str]:
    return [name for name, thing in vars(module).items() if any(thing is f for f in CALLS)]


def _is_language(name: str) -> bool:
    thing = getattr(sk, name)
    is_known = any(thing is each for each in (*CALLS, *GENERICS, sk.kernel, sk.func, sk.record))
    return is_known or isinstance(thing, Axes | Intrinsic)


MODULES = {
    "surak": _module("surak", sk, filter(_is_language, sk.__all__)),
    "numpy": _module(
        "numpy",
        np,
        [*_called(np), "pi", "e", "inf", "nan", "newaxis"],
        random=_module("numpy.random", np.random, _called(np.random)),
    ),
    "math": _module("math", math, [name for name in dir(math) if not name.startswith("_")]),
    "typing": _module("typing", typing, ["Annotated", "Any", "Callable", "TypeVar"]),
    "collections.abc": _module("collections.abc", collections.abc, ["Callable"]),
    "__future__": _module("__future__", None, [], annotations=None),
}
