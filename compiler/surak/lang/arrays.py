"""The array types. They exist only as annotations: a launch passes NumPy arrays."""

from typing import TYPE_CHECKING, Annotated, Generic, TypeVar

T = TypeVar("T")


class Array(Generic[T]):
    """An array of one axis: `a[i]`, `len(a)`, `a.shape[0]`."""

    shape: tuple[int]
    size: int
    ndim: int

    if not TYPE_CHECKING:

        def __class_getitem__(cls, given):
            """`Array[T, n]` is short for `Annotated[Array[T], n]`, a record's field of n items."""
            if isinstance(given, tuple) and len(given) == 2:
                return Annotated[super().__class_getitem__(given[0]), given[1]]
            return super().__class_getitem__(given)

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...


class Array2(Generic[T]):
    """An array of two axes: `a[i, j]`, `a.shape[k]`."""

    shape: tuple[int, int]
    size: int
    ndim: int

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getitem__(self, index: tuple[int, int]) -> T: ...
        def __setitem__(self, index: tuple[int, int], value: T) -> None: ...


class Array3(Generic[T]):
    """An array of three axes: `a[i, j, k]`, `a.shape[k]`."""

    shape: tuple[int, int, int]
    size: int
    ndim: int

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getitem__(self, index: tuple[int, int, int]) -> T: ...
        def __setitem__(self, index: tuple[int, int, int], value: T) -> None: ...


RANKS: dict[object, int] = {Array: 1, Array2: 2, Array3: 3}
