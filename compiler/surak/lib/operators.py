"""What `reduce` and `scan` combine with: an operator, its identity, and the type it works in."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

import surak as sk
from surak.lang.functions import Helper
from surak.lang.records import declaration_of
from surak.lib.calling import Call, Data


@sk.func
def _add(a: Any, b: Any) -> Any:
    return a + b


@sk.func
def _mul(a: Any, b: Any) -> Any:
    return a * b


@sk.func
def _min(a: Any, b: Any) -> Any:
    return min(a, b)


@sk.func
def _max(a: Any, b: Any) -> Any:
    return max(a, b)


_NAMED = {"add": _add, "mul": _mul, "min": _min, "max": _max}
_NUMBERS = sk.i8, sk.i16, sk.i32, sk.i64, sk.u8, sk.u16, sk.u32, sk.u64, sk.f32, sk.f64
_MOST_BYTES = 256  # a block keeps 256 elements in 64 KiB of shared memory


@dataclass(frozen=True)
class Operator:
    """`combine` takes and gives values of type `element`, to which those of `source` are cast."""

    combine: Helper[..., Any]
    source: Any
    element: Any
    commutes: bool = False

    @property
    def on_results(self) -> "Operator":
        """The same, for an array of partial results."""
        return Operator(self.combine, self.element, self.element, self.commutes)


@functools.cache
def named(name: str, source: Any, element: Any) -> tuple[Operator, Any]:
    """An operator on numbers, and its identity."""
    is_float = np.dtype(element).kind == "f"
    least, most = (-np.inf, np.inf) if is_float else (np.iinfo(element).min, np.iinfo(element).max)
    identity = element({"add": 0, "mul": 1, "min": most, "max": least}[name])
    return Operator(_NAMED[name], source, element, commutes=True), identity


def is_named(name: str, dtype: np.dtype[Any]) -> bool:
    """Whether `named` takes an array's elements as they are."""
    return name in _NAMED and dtype.isnative and dtype.type in _NUMBERS


def read(call: Call, x: Data, op: object, identity: Any, dtype: Any) -> tuple[Operator, Any]:
    """The operator and the identity that a call's arguments ask for."""
    combine = _NAMED.get(op) if isinstance(op, str) else op
    if not isinstance(combine, Helper):
        remedy = f"Give one of {', '.join(map(repr, _NAMED))}, or a function marked @sk.func."
        raise call.error(f"`op` cannot be {op!r}", remedy)
    if x.dtype.itemsize > _MOST_BYTES:
        problem = f"an element of `x` has {x.dtype.itemsize} bytes, and the limit is {_MOST_BYTES}"
        raise call.error(problem, "Split the record into smaller ones.")
    source: Any = _record(call, x, identity) if x.dtype.kind == "V" else x.dtype.type
    element = _element(call, x, dtype) or source
    if isinstance(op, str) and x.dtype.kind != "V":
        if identity is not None:
            raise call.error(f"{op!r} has its own identity", "Leave `identity` out.")
        if element is np.bool:
            raise call.error(f"{op!r} takes numbers, not bools", "Add dtype=i32.")
        return named(op, source, element)
    if identity is None:
        remedy = "Give as `identity` the value e for which op(e, a) and op(a, e) are a."
        raise call.error("this operator needs its identity", remedy)
    try:
        return Operator(combine, source, element), sk.vector([identity], element)[0]
    except sk.LaunchError as error:
        problem = error.cause.replace("element 0", "identity")
        raise call.error(problem, "Give a value of the type that is combined.") from None


def misfit(call: Call, operator: Operator, error: sk.CompileError) -> sk.Error:
    remedy = "It must take two elements, and give one of the same type."
    return call.misfit("op", operator.combine, error, remedy)


def _record(call: Call, x: Data, identity: Any) -> Any:
    """A structured NumPy array does not know its record, but the identity is one."""
    if isinstance(x, np.ndarray) and declaration_of(type(identity)):
        if sk.dtype(type(identity)) == x.dtype:
            return type(identity)
    return call.element("x")


def _element(call: Call, x: Data, dtype: Any) -> Any:
    """The type to cast to, if any. An f16 is only for storage, and is computed with as an f32."""
    if dtype is None:
        return sk.f32 if x.dtype.type is np.float16 else None
    wanted = dtype.type if isinstance(dtype, np.dtype) else dtype
    if x.dtype.kind == "V" or not any(wanted is number for number in _NUMBERS):
        remedy = "Leave it out, or for an array of numbers give f32, f64, or one of i8 to u64."
        raise call.error(f"`dtype` cannot be {dtype!r} for an array of {x.dtype}", remedy)
    return wanted
