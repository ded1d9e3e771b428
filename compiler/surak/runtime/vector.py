"""`sk.Vector`: an array that moves between the host and devices by itself."""

import operator
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from types import GenericAlias
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surak.drivers import registry
from surak.drivers.base import DeviceInfo
from surak.drivers.memory import Loan, Resident
from surak.errors import Error, LaunchError
from surak.ir import layout, types
from surak.ir.layout import Aggregate
from surak.ir.types import Type
from surak.lang.arrays import Array
from surak.lang.carrying import Carried
from surak.lang.records import variant
from surak.position import calling_line
from surak.runtime import columns, device_interop, packing, pending, placement
from surak.runtime.columns import Columns
from surak.runtime.overlap import Held

Layout = Literal["aos", "soa"]

_ON_THE_HOST = 1, 0  # DLPack's numbers


class Transfers(NamedTuple):
    """How often a vector, or one of its columns, has been copied to a device and from one."""

    uploads: int
    downloads: int


class Vector:
    """An array for kernels, whose elements are read and written as Python values."""

    def __init__(
        self, element: Type, shape: tuple[int, ...], parts: tuple[Resident, ...], layout: Layout
    ) -> None:
        self._element, self._shape, self._parts, self._layout = element, shape, parts, layout
        self._is_split = layout == "soa" and isinstance(element, Aggregate)
        self._on_host: NDArray[Any] | None = None

    @classmethod
    def _over(cls, array: Resident) -> "Vector":
        if (element := types.of_dtype(array.dtype)) is None:
            raise TypeError(f"it holds {array.dtype}, which names no kernel type")
        return cls(element, array.shape, (array,), "aos")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._element.dtype

    @property
    def layout(self) -> Layout:
        return self._layout

    @property
    def pinned(self) -> bool:
        return self._parts[0].storage.is_pinned

    @property
    def device(self) -> str:
        """Where it lives, and so where a launch on it runs by default."""
        return self._home or "cpu"

    @property
    def transfers(self) -> Transfers:
        storages = [part.storage for part in self._parts]
        return Transfers(sum(s.uploads for s in storages), sum(s.downloads for s in storages))

    @property
    def columns(self) -> dict[str, "Vector"]:
        """Under layout="soa", each field's own vector, which shares this one's memory."""
        if not self._is_split:
            remedy = 'Make it of records with layout="soa", or index v.numpy() by a field\'s name.'
            raise LaunchError("this vector is not kept in columns", calling_line(), remedy)
        pairs = zip(layout.columns(self._element), self._parts, strict=True)
        return {kind.name.removeprefix("."): Vector._over(part) for kind, part in pairs}

    def to(self, device: str | DeviceInfo) -> Self:
        """Move it now, and free its memory on other devices."""
        try:
            name = registry.canonical(device)
            backend = placement.backend_of(name)
            self._settle(writes=True)
            for part in self._parts:
                part.storage.move(backend, name if backend else None)
        except Error as error:
            raise error.bare() from None
        return self

    def numpy(self) -> NDArray[Any]:
        """The vector's own memory on the host, which is kept current while any view of it lives.

        For a vector in columns, or one that is lent on a GPU, this is a read-only copy.
        """
        storage = self._parts[0].storage
        if self._is_split or storage.master:
            snapshot = np.array(self)
            snapshot.flags.writeable = False
            return snapshot
        if not self._parts[0].is_writeable:
            return self._read()[0]
        self._settle(writes=True)
        return self._parts[0].over(storage.lend_on_host())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if not copy and (self._is_split or self._parts[0].storage.master) and copy is not None:
            raise ValueError("this vector cannot be had on the host without a copy")
        if not copy:
            return np.array(self.numpy(), dtype, copy=copy)
        return np.array(self._at(...), dtype, copy=None if self._is_split else True)

    @property
    def data(self) -> memoryview:
        """`numpy()`, by the buffer protocol."""
        return self.numpy().data

    def __buffer__(self, flags: int) -> memoryview:
        return self.data

    def __dlpack_device__(self) -> tuple[int, int]:
        backend = self._lender()
        return _ON_THE_HOST if backend is None else backend.dlpack_device()

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Launches on it have ended when this returns, so `stream` has nothing to wait for."""
        if isinstance(self._element, Aggregate):
            raise BufferError('DLPack has no records: use layout="soa", and export v.columns')
        backend = self._lender()
        if dl_device not in (None, _ON_THE_HOST, self.__dlpack_device__()):
            raise BufferError("a vector is exported where it lives, or to the host")
        if backend is not None and dl_device == _ON_THE_HOST:
            if copy is False:
                raise BufferError(f"this vector is on {self.device}, and the host's is a copy")
            backend, copy = None, True
        if backend is None:
            host = self._read()[0] if copy else self.numpy()
            return host.__dlpack__(max_version=max_version, copy=copy)
        given = deepcopy(self) if copy else self
        loan = given._lend(backend)
        return device_interop.to_dlpack(given._parts[0], loan, max_version, bool(copy))

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """Its consumers never say that they are done, so the loan lasts as long as the vector."""
        backend = None if self._is_split else self._lender()
        if backend is None or backend.dlpack_device()[0] != device_interop.CUDA:
            raise AttributeError("only a vector that lives on `cuda` has __cuda_array_interface__")
        loan = self._parts[0].storage.lasting_loan = self._lend(backend)
        return device_interop.to_cuda_interface(self._parts[0], loan)

    def _lender(self) -> Any:
        """The backend that it would be exported from. None stands for the host."""
        storage = self._parts[0].storage
        if master := storage.master:
            return master.backend
        if storage.home is None or storage.is_lent_on_host:
            return None
        backend = placement.backend_of(storage.home)
        return backend if hasattr(backend, "dlpack_device") else None

    def _lend(self, backend: Any) -> Loan:
        self._settle(writes=True)
        return self._parts[0].storage.lend_on(backend)

    def __reduce__(self) -> tuple[Any, ...]:
        from surak.runtime.vectors import vector

        name = element_of(self)
        carried = Carried(name) if isinstance(self._element, Aggregate) else name
        return vector, (np.array(self), carried, self._layout)

    def __copy__(self) -> "Vector":
        return deepcopy(self)

    def __repr__(self) -> str:
        how = ", in columns" * self._is_split + (f", on {self._home}" if self._home else "")
        return f"<vector of {' x '.join(map(str, self.shape))} {self._element}{how}>"

    def __len__(self) -> int:
        return self._shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        """An element, or a list of them for a slice or a row."""
        if isinstance(index, str):
            raise IndexError("a field is read with v.numpy()[name], or with v.columns[name]")
        return self._unpacked(self._at(index), index)

    def __setitem__(self, index: int | tuple[int, ...], value: Any) -> None:
        try:
            at = tuple(map(operator.index, index if isinstance(index, tuple) else (index,)))
        except TypeError:
            raise IndexError(
                "a vector is set one element at a time: set more through v.numpy() or v.columns"
            ) from None
        if len(at) != self.ndim:
            raise IndexError(f"one element of this vector takes {self.ndim} indices")
        packed = packing.packed(self._element, value, f"element {index}")
        self._fill(at, np.frombuffer(packed, self.dtype).reshape(()))

    def _fill(self, index: Any, elements: NDArray[Any]) -> None:
        self._settle(writes=True)
        parts = [part.read() for part in self._parts]
        if self._is_split:
            columns.scatter(self._element, elements, parts, index)
        else:
            raw = f"V{self._element.size}"  # NumPy would copy a struct field by field
            parts[0].view(raw)[(*index, ...)] = elements.view(raw)
        for part in self._parts:
            part.storage.wrote_on_host()

    def _unpacked(self, found: Any, index: Any) -> Any:
        if np.ndim(found):
            return [self._unpacked(item, k) for k, item in enumerate(found)]
        try:
            return packing.unpack(self._element, found[()] if type(found) is np.ndarray else found)
        except packing.Misfit as misfit:
            raise misfit.error(f"element {index}") from None

    def _at(self, index: Any) -> Any:
        parts = self._read()
        if self._is_split:
            return columns.gather(self._element, parts, self._shape, index)
        return parts[0][index]

    def _read(self) -> list[NDArray[Any]]:
        self._settle(writes=False)
        return [part.read() for part in self._parts]

    def _settle(self, writes: bool) -> None:
        if pending.jobs:
            pending.settle([(self._held(), writes)])

    @property
    def _home(self) -> str | None:
        return self._parts[0].storage.home

    def _held(self) -> Held:
        return (
            Columns(self._element, self._shape, self._parts) if self._is_split else self._parts[0]
        )

    def _on_host_alone(self) -> NDArray[Any]:
        if self._on_host is None:
            self._parts[0].storage.wrote_on_host()
            self._on_host = self._parts[0].read()
        return self._on_host

    def _reshaped(self, shape: tuple[int, ...], is_writeable: bool = True) -> "Vector":
        part = replace(self._parts[0], shape=shape, is_writeable=is_writeable)
        return Vector(self._element, shape, (part,), "aos")


def as_plain(args: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """The arguments with NumPy arrays for vectors, if there are some, all on the host alone."""
    vectors = [arg for arg in args if type(arg) is Vector]
    for each in vectors:
        if each._is_split or not each._parts[0].storage.is_only_on_host:
            return None
    return (
        tuple([a._on_host_alone() if type(a) is Vector else a for a in args]) if vectors else None
    )


def held(array: NDArray[Any] | Vector) -> Held:
    return array._held() if isinstance(array, Vector) else array


def element_type(array: NDArray[Any] | Vector) -> Type | None:
    return array._element if isinstance(array, Vector) else types.of_dtype(array.dtype)


def element_of(array: NDArray[Any] | Vector) -> Any:
    """How a program names the type of an array's elements."""
    if (element := element_type(array)) is None:
        remedy = "Use a scalar type, or for records an sk.vector."
        raise LaunchError(f"{array.dtype} names no kernel type", calling_line(), remedy)
    return _python_name(element)


def _python_name(type_: Type) -> Any:
    """A copy of the type itself would be another type."""
    if not isinstance(type_, Aggregate):
        return type_.dtype.type
    if type_.form == "variant":
        return variant(*map(_python_name, type_.cases))
    items = tuple(_python_name(member.type) for member in type_.members)
    if type_.form == "array":
        return Annotated[GenericAlias(Array, items[:1]), len(items)]
    return type_.python or GenericAlias(tuple, items)
