"""`sa.Array`: a result, or a value that is being traced."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

import surak.array as sa
from surak.array import data, dtypes
from surak.array.data import Buffer, Kind, Value
from surak.array.graph import DType, Node, Shape
from surak.drivers import registry
from surak.errors import CompileError
from surak.position import calling_line
from surak.runtime import placement, vectors
from surak.runtime.vector import Vector

if TYPE_CHECKING:
    from surak.array.functions.indexing import Places
    from surak.array.tracing import Trace

_STANDARDS = "2022.12", "2023.12", "2024.12"
_BRANCH = "Use sa.where, or list the argument in sa.jit's static_argnums."
_CONVERSION = "Use surak.array's functions on it, or list the argument in sa.jit's static_argnums."


def _operator(name: str, is_reflected: bool = False) -> Callable[["Array", Any], "Array"]:
    def method(self: "Array", other: Any) -> Any:
        if not isinstance(other, Array | list | tuple) and data.read(other) is None:
            return NotImplemented
        function = getattr(sa, name)
        return function(other, self) if is_reflected else function(self, other)

    return method


def _both_ways(name: str) -> tuple[Callable[["Array", Any], "Array"], ...]:
    return _operator(name), _operator(name, is_reflected=True)


def _statistic(name: str) -> Callable[..., "Array"]:
    """NumPy's function of the name calls this, with None for the options that it was not given."""

    def method(self: "Array", axis: Any = None, **options: Any) -> Any:
        given = {key: value for key, value in options.items() if value is not None}
        if "ddof" in given:
            given["correction"] = given.pop("ddof")
        return getattr(sa, name)(self, axis=axis, **given)

    return method


class Array:
    """An immutable array. `np.asarray` gives its contents, and a kernel takes it as it is."""

    __slots__ = ("_kind", "_node", "_trace", "_value")
    __array_priority__ = 100  # so that NumPy's operators leave the work to these

    _kind: Kind
    _node: Node | None
    _trace: "Trace | None"
    _value: Any

    def __init__(self) -> None:
        raise dtypes.misuse("sa.Array is not called", "Make an array with sa.asarray.")

    @classmethod
    def _holding(cls, value: Value, kind: Kind) -> "Array":
        array = object.__new__(cls)
        array._kind, array._value, array._node, array._trace = kind, value, None, None
        return array

    @classmethod
    def _of(cls, node: Node, value: Value) -> "Array":
        return cls._holding(value, Kind(node.shape, node.dtype, node.weak))

    @classmethod
    def _traced(cls, node: Node, trace: "Trace") -> "Array":
        array = cls._of(node, False)
        array._node, array._trace = node, trace
        return array

    @property
    def shape(self) -> Shape:
        return self._kind.shape

    @property
    def dtype(self) -> DType:
        return dtypes.default(self._kind.dtype) if self._kind.weak else self._kind.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> str | None:
        """Where it lives. A traced value lives nowhere."""
        if self._node is not None:
            return None
        return self._value.device if isinstance(self._value, Vector) else "cpu"

    def to_device(self, device: Any, /) -> "Array":
        """The same values on a device, where the programs that take them then run by default."""
        if self._node is not None or (name := registry.canonical(device)) == self.device:
            return self
        on_host = np.asarray(self).reshape(-1)
        value: Buffer = on_host
        if placement.backend_of(name) is not None:
            value = vectors.vector(on_host, device=name)
        return Array._holding(value, Kind(self.shape, self.dtype))

    def _contents(self) -> tuple[Value, Kind]:
        if self._node is not None:
            self._refuse("used outside the function that traced it", "Return it from there.")
        return self._value, self._kind

    def _refuse(self, use: str, remedy: str) -> NoReturn:
        cause = f"a traced value has no contents yet, so it cannot be {use}"
        raise CompileError(cause, calling_line(), remedy)

    def _as_vector(self) -> Buffer:
        if self._node is not None:
            self._refuse("passed to a kernel", "Use sa.map, or launch outside sa.jit.")
        if isinstance(self._value, Vector) and 1 <= self.ndim <= 3:
            return self._value._reshaped(self.shape, is_writeable=False)
        return np.asarray(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """Read-only, unless it is a copy."""
        if self._node is not None:
            remedy = "Use surak.array's functions on it, and sa.asarray(a)[i] to index by it."
            self._refuse("made a NumPy array", remedy)
        if self._kind.weak:
            return np.array(self._value, dtype or self._holder())
        return np.array(data.on_host(self._value, self.shape), dtype, copy=copy)

    def _holder(self) -> DType | None:
        """A weak integer may have outgrown the default."""
        is_large = self.dtype.kind == "i" and not -(2**31) <= self._value < 2**31
        return None if is_large else self.dtype

    def __dlpack__(self, **options: Any) -> Any:
        """Older DLPack cannot mark memory as read-only, so it gets a copy."""
        shared = self._as_vector()
        if isinstance(shared, np.ndarray) and (options.get("max_version") or (0,)) < (1,):
            shared = shared.copy()
        return shared.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._as_vector().__dlpack_device__()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, *_STANDARDS):
            raise ValueError(f"surak.array follows the Array API of {', '.join(_STANDARDS)}")
        return sa

    def _scalar(self, use: str, remedy: str, may_fix: bool = False) -> Any:
        if self._trace is not None and self._node is not None:
            if (value := self._trace.scalar(self._node, may_fix)) is None:
                self._refuse(use, remedy)
            return value
        if self.size != 1:
            cause = f"an array of shape {self.shape} cannot be {use}"
            raise dtypes.misuse(cause, "Reduce it to one element first, as with sa.all or sa.sum.")
        return self._value if self._kind.weak else np.asarray(self).item()

    def __bool__(self) -> bool:
        return bool(self._scalar("the condition of a Python branch", _BRANCH))

    def __float__(self) -> float:
        return float(self._scalar("made a Python float", _CONVERSION))

    def __int__(self) -> int:
        return int(self._scalar("made a Python int", _CONVERSION, self.dtype.kind == "i"))

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.ndim:
            raise TypeError("only an integer array with no axes can be a size or an index")
        remedy = "Work sizes out from shapes and from Python ints."
        return int(self._scalar("a size, an axis or a Python index", remedy, may_fix=True))

    def item(self) -> Any:
        return self._scalar("made a Python scalar", _CONVERSION)

    def tolist(self) -> Any:
        return np.asarray(self).tolist()

    def __repr__(self) -> str:
        if self._node is not None:
            return f"<traced {self.dtype}{list(self.shape)}>"
        text = np.array2string(np.asarray(self), separator=", ", prefix="Array(")
        where = "" if self.device == "cpu" else f", device={self.device!r}"
        return f"Array({text}, dtype={self.dtype}{where})"

    def __str__(self) -> str:
        return repr(self) if self._node is not None else str(np.asarray(self))

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        value, kind = self._contents()
        return restored, (value if kind.weak else np.array(self),)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, key: Any) -> "Array":
        from surak.array.functions.indexing import item_of

        return item_of(self, key)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        remedy = "Write x = x.at[index].set(value), or use sa.where."
        raise dtypes.misuse("an array cannot be changed", remedy)

    @property
    def at(self) -> "Places":
        """`x.at[index].set(v)` and `x.at[index].add(v)` give changed copies."""
        from surak.array.functions.indexing import Places

        return Places(self)

    @property
    def T(self) -> "Array":
        return sa.permute_dims(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self) -> "Array":
        return sa.matrix_transpose(self)

    def astype(self, dtype: Any) -> "Array":
        return sa.astype(self, dtype)

    def reshape(self, *shape: Any) -> "Array":
        return sa.reshape(self, shape[0] if len(shape) == 1 else shape)

    def __neg__(self) -> "Array":
        return sa.negative(self)

    def __pos__(self) -> "Array":
        return sa.positive(self)

    def __abs__(self) -> "Array":
        return sa.abs(self)

    def __invert__(self) -> "Array":
        return sa.bitwise_invert(self)

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("bitwise_left_shift")
    __rshift__, __rrshift__ = _both_ways("bitwise_right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    sum, prod, mean = _statistic("sum"), _statistic("prod"), _statistic("mean")
    min, max, var, std = _statistic("min"), _statistic("max"), _statistic("var"), _statistic("std")
    any, all = _statistic("any"), _statistic("all")


def restored(thing: Any) -> Array:
    """Stored pickles name this."""
    found = data.read(thing)
    assert found is not None
    return Array._holding(*found)
