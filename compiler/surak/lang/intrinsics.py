"""The names that have a meaning only inside a kernel. The front end knows each by identity."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, overload

from surak.errors import CompileError
from surak.lang.arrays import Array, Array2, Array3
from surak.position import calling_line

T = TypeVar("T")
_AnyArray = Array[T] | Array2[T] | Array3[T]
_Index = int | tuple[int, ...]


def only_in_kernels(name: str) -> CompileError:
    return CompileError(
        f"`{name}` has a meaning only inside a kernel",
        calling_line(),
        "Use it in a function marked @sk.kernel, and launch that with kernel[grid, block](...).",
    )


@dataclass(frozen=True)
class Axes:
    """An id or a size of the launch, with a value along each of `.x`, `.y` and `.z`."""

    name: str

    @property
    def x(self) -> int:
        raise only_in_kernels(f"sk.{self.name}.x")

    @property
    def y(self) -> int:
        raise only_in_kernels(f"sk.{self.name}.y")

    @property
    def z(self) -> int:
        raise only_in_kernels(f"sk.{self.name}.z")


class Intrinsic:
    """A function that the compiler implements."""

    def __init__(self, name: str, doc: str) -> None:
        self.__name__ = name
        self.__doc__ = doc

    def __repr__(self) -> str:
        return f"sk.{self.__name__}"

    def __call__(self, *args: Any) -> Any:
        raise only_in_kernels(repr(self))


class _Declare(Protocol):
    @overload
    def __call__(self, element: type[T], shape: int | tuple[int], /) -> Array[T]: ...
    @overload
    def __call__(self, element: type[T], shape: tuple[int, int], /) -> Array2[T]: ...
    @overload
    def __call__(self, element: type[T], shape: tuple[int, int, int], /) -> Array3[T]: ...


class _Action(Protocol):
    def __call__(self) -> None: ...


class _Update(Protocol):
    def __call__(self, array: _AnyArray[T], index: _Index, value: T, /) -> T: ...


class _Count(Protocol):
    def __call__(self, array: _AnyArray[int], index: _Index, limit: int = ..., /) -> int: ...


class _Swap(Protocol):
    def __call__(self, array: _AnyArray[int], index: _Index, old: int, new: int, /) -> int: ...


class _Unary(Protocol):
    def __call__(self, a: float, /) -> float: ...


class _Binary(Protocol):
    def __call__(self, a: float, b: float, /) -> float: ...


class _Ternary(Protocol):
    def __call__(self, a: float, b: float, c: float, /) -> float: ...


class _Test(Protocol):
    def __call__(self, a: float, /) -> bool: ...


class _Reinterpret(Protocol):
    def __call__(self, to: type[T], value: float, /) -> T: ...


class _Number(Protocol):
    def __call__(self) -> int: ...


class _Bits(Protocol):
    def __call__(self, a: int, /) -> int: ...


class _Product(Protocol):
    def __call__(self, a: int, b: int, /) -> int: ...


class _Shuffle(Protocol):
    def __call__(self, value: T, lane: int, /) -> T: ...


class _Vote(Protocol):
    def __call__(self, condition: bool, /) -> bool: ...


class _Reduce(Protocol):
    def __call__(self, value: T, operation: str = ..., /) -> T: ...


thread_idx = Axes("thread_idx")
block_idx = Axes("block_idx")
block_dim = Axes("block_dim")
grid_dim = Axes("grid_dim")
global_idx = Axes("global_idx")
global_dim = Axes("global_dim")

shared: _Declare = Intrinsic("shared", "shared(T, shape): an array for each block.")
local: _Declare = Intrinsic("local", "local(T, shape): an array for each thread.")
barrier: _Action = Intrinsic("barrier", "Wait for the block's threads, and order their accesses.")
fence_block: _Action = Intrinsic("fence_block", "With atomics, order accesses within a block.")
fence_device: _Action = Intrinsic("fence_device", "With atomics, order accesses between blocks.")

subgroup_size: _Number = Intrinsic("subgroup_size", "The lanes in a full subgroup.")
subgroup_id: _Number = Intrinsic("subgroup_id", "The subgroup's number in its block.")
lane_id: _Number = Intrinsic("lane_id", "The thread's number in its subgroup.")
subgroup_barrier: _Action = Intrinsic("subgroup_barrier", "A barrier for the subgroup alone.")
subgroup_shuffle: _Shuffle = Intrinsic("subgroup_shuffle", "The value in the given lane.")
subgroup_shuffle_up: _Shuffle = Intrinsic("subgroup_shuffle_up", "The value so many lanes below.")
subgroup_shuffle_down: _Shuffle = Intrinsic(
    "subgroup_shuffle_down", "The value so many lanes above."
)
subgroup_shuffle_xor: _Shuffle = Intrinsic(
    "subgroup_shuffle_xor", "The value in lane `own ^ bits`."
)
subgroup_any: _Vote = Intrinsic("subgroup_any", "Whether the condition holds in some lane.")
subgroup_all: _Vote = Intrinsic("subgroup_all", "Whether the condition holds in every lane.")
subgroup_ballot: _Bits = Intrinsic("subgroup_ballot", "A u64 with each lane's condition as a bit.")
subgroup_reduce: _Reduce = Intrinsic(
    "subgroup_reduce", "Combine the lanes' values; by default, add."
)

atomic_add: _Update = Intrinsic("atomic_add", "Add to an element; give its earlier value.")
atomic_sub: _Update = Intrinsic("atomic_sub", "Subtract from an element; give its earlier value.")
atomic_min: _Update = Intrinsic("atomic_min", "Lower an element; give its earlier value.")
atomic_max: _Update = Intrinsic("atomic_max", "Raise an element; give its earlier value.")
atomic_and: _Update = Intrinsic("atomic_and", "`&=` on an element; give its earlier value.")
atomic_or: _Update = Intrinsic("atomic_or", "`|=` on an element; give its earlier value.")
atomic_xor: _Update = Intrinsic("atomic_xor", "`^=` on an element; give its earlier value.")
atomic_exch: _Update = Intrinsic("atomic_exch", "Replace an element; give its earlier value.")
atomic_inc: _Count = Intrinsic("atomic_inc", "Add 1, going to 0 after the limit if one is given.")
atomic_dec: _Count = Intrinsic("atomic_dec", "Take 1, going to the limit after 0 if one is given.")
atomic_cas: _Swap = Intrinsic(
    "atomic_cas", "Store `new` if the element is `old`; give what it was."
)

sqrt: _Unary = Intrinsic("sqrt", "The square root.")
exp: _Unary = Intrinsic("exp", "e to the power a.")
log: _Unary = Intrinsic("log", "The natural logarithm.")
sin: _Unary = Intrinsic("sin", "The sine.")
cos: _Unary = Intrinsic("cos", "The cosine.")
tan: _Unary = Intrinsic("tan", "The tangent of a radians.")
asin: _Unary = Intrinsic("asin", "The inverse sine.")
acos: _Unary = Intrinsic("acos", "The inverse cosine.")
atan: _Unary = Intrinsic("atan", "The inverse tangent.")
atan2: _Binary = Intrinsic("atan2", "The angle of the point (b, a).")
sinh: _Unary = Intrinsic("sinh", "The hyperbolic sine.")
cosh: _Unary = Intrinsic("cosh", "The hyperbolic cosine.")
tanh: _Unary = Intrinsic("tanh", "The hyperbolic tangent.")
exp2: _Unary = Intrinsic("exp2", "2 to the power a.")
expm1: _Unary = Intrinsic("expm1", "exp(a) - 1, accurate near 0.")
log2: _Unary = Intrinsic("log2", "The logarithm to base 2.")
log10: _Unary = Intrinsic("log10", "The logarithm to base 10.")
log1p: _Unary = Intrinsic("log1p", "log(1 + a), accurate near 0.")
rsqrt: _Unary = Intrinsic("rsqrt", "1 / sqrt(a).")
cbrt: _Unary = Intrinsic("cbrt", "The cube root.")
hypot: _Binary = Intrinsic("hypot", "sqrt(a * a + b * b), without overflow on the way.")
erf: _Unary = Intrinsic("erf", "The error function.")
erfc: _Unary = Intrinsic("erfc", "1 - erf(a), accurate for large a.")
pow: _Binary = Intrinsic("pow", "a to the power b, as a float.")
floor: _Unary = Intrinsic("floor", "Rounded down, as a float.")
ceil: _Unary = Intrinsic("ceil", "Rounded up, as a float.")
trunc: _Unary = Intrinsic("trunc", "Rounded towards zero, as a float.")
round: _Unary = Intrinsic("round", "Rounded to the nearest, ties to even, as a float.")
copysign: _Binary = Intrinsic("copysign", "The magnitude of a with the sign of b.")
fmod: _Binary = Intrinsic("fmod", "The exact remainder, with the sign of a.")
fma: _Ternary = Intrinsic("fma", "a * b + c, rounded once.")
isnan: _Test = Intrinsic("isnan", "Whether a is NaN.")
isinf: _Test = Intrinsic("isinf", "Whether a is infinite.")
isfinite: _Test = Intrinsic("isfinite", "Whether a is neither NaN nor infinite.")
bitcast: _Reinterpret = Intrinsic("bitcast", "bitcast(T, a): the same bits, as a T of that width.")
clz: _Bits = Intrinsic("clz", "The number of leading zero bits.")
ctz: _Bits = Intrinsic("ctz", "The number of trailing zero bits.")
popcount: _Bits = Intrinsic("popcount", "The number of set bits.")
mulhi: _Product = Intrinsic("mulhi", "The high half of the exact product.")
