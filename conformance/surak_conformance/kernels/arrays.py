"""An array argument as bytes, laid out by the model, with sentinels around and between elements."""

import itertools
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak_models import layout
from surak_models.kernels import tree
from surak_models.kernels.doubts import UNSURE
from surak_models.kernels.memory import TAG, Cell, cells
from surak_models.kernels.tree import Value

_CODES = {"bool": "?", "f16": "e", "f32": "f", "f64": "d"}
_CODES |= dict(zip("i8 i16 i32 i64 u8 u16 u32 u64".split(), "bhiqBHIQ", strict=True))
_FORMATS = {t: struct.Struct("=" + code) for t, code in _CODES.items()}
_MARGIN = 64  # elements, which is more than a vector of lanes
_SENTINEL = b"\xa5"


def _shape(types: tree.Aggregates, t: str) -> layout.Shape:
    if t not in types:
        return layout.Scalar(_FORMATS[t].size)
    parts = types[t].parts
    match types[t].kind:
        case "variant":
            return layout.Variant(tuple(_struct(types, case) for case in parts))
        case "fixed array":
            return layout.FixedArray(_shape(types, parts[0]), len(parts))
    return _struct(types, t)


def _struct(types: tree.Aggregates, t: str) -> layout.Struct:
    return layout.Struct(tuple(_shape(types, part) for part in types[t].parts))


def _scalars(types: tree.Aggregates, t: str, path: Cell) -> Iterator[tuple[Cell, str]]:
    """In the order in which `layout.lay_out` lists them."""
    if t not in types:
        yield path, t
        return
    if types[t].kind == "variant":
        yield (*path, TAG), "i32"
    for index, part in enumerate(types[t].parts):
        yield from _scalars(types, part, (*path, index))


class Placed:
    def __init__(self, argument: tree.ArrayArgument, types: tree.Aggregates) -> None:
        self.argument = argument
        extent, places = layout.lay_out(_shape(types, argument.type))
        self.itemsize = extent.size
        scalars = zip(_scalars(types, argument.type, ()), places, strict=True)
        self._fields = {path: (place.offset, _FORMATS[t]) for (path, t), place in scalars}
        axes = list(zip(argument.shape, argument.strides, strict=True))
        reaches = [max(size - 1, 0) * stride for size, stride in axes]
        self._first = _MARGIN - sum(reach for reach in reaches if reach < 0)
        steps = itertools.product(*([k * stride for k in range(size)] for size, stride in axes))
        self._starts = [(self._first + sum(step)) * self.itemsize for step in steps]
        self._before = bytearray(_SENTINEL * (2 * _MARGIN + sum(map(abs, reaches))) * self.itemsize)
        for position, value in enumerate(argument.values):
            self._pack(self._before, cells(types, argument.type, value, (position,)))
        self.bytes = np.frombuffer(self._before, np.uint8).copy()

    def view(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        strides = [stride * self.itemsize for stride in self.argument.strides]
        start = self._first * self.itemsize
        array: NDArray[Any] = np.ndarray(self.argument.shape, dtype, self.bytes, start, strides)
        array.flags.writeable = self.argument.writable
        return array

    def _find(self, cell: Cell) -> tuple[int, struct.Struct]:
        offset, format_ = self._fields[cell[1:]]
        return self._starts[cell[0]] + offset, format_

    def _pack(self, memory: bytearray, stores: Iterable[tuple[Cell, Value]]) -> None:
        for cell, value in stores:
            start, format_ = self._find(cell)
            if value is UNSURE:  # whatever is there will do
                end = start + format_.size
                memory[start:end] = self.bytes[start:end].tobytes()
            else:
                format_.pack_into(memory, start, value)

    def strayed(self) -> bool:
        """Whether a byte has changed that is in no element, or in a read-only one."""
        changed = self.bytes != np.frombuffer(self._before, np.uint8)
        if self.argument.writable:
            for start in self._starts:
                changed[start : start + self.itemsize] = False
        return bool(changed.any())

    def difference(self, stores: dict[Cell, Value]) -> str | None:
        """The first way in which the elements are not what these stores would have left."""
        wanted = self._before.copy()
        self._pack(wanted, stores.items())
        wrong = np.flatnonzero(self.bytes != np.frombuffer(wanted, np.uint8)).tolist()
        writers = self._writers(stores) if wrong else {}
        for byte in wrong:
            cell = writers.get(byte)
            if cell is None:
                starts = enumerate(self._starts)
                position = next(p for p, start in starts if 0 <= byte - start < self.itemsize)
                return f"{self._name((position,))} changed in a byte that nothing stores to"
            start, format_ = self._find(cell)
            (got,), value = format_.unpack_from(self.bytes.data, start), stores[cell]
            # Any NaN will do, and so will what another case of a variant has left of one.
            is_whole = all(writers[at] == cell for at in range(start, start + format_.size))
            if value == value or (got == got and is_whole):
                return f"{self._name(cell)} is {got}, not {value}"
        return None

    def _writers(self, stores: Iterable[Cell]) -> dict[int, Cell]:
        """The last store to each byte."""
        writers: dict[int, Cell] = {}
        for cell in stores:
            start, format_ = self._find(cell)
            writers.update(dict.fromkeys(range(start, start + format_.size), cell))
        return writers

    def _name(self, cell: Cell) -> str:
        indices = [int(index) for index in np.unravel_index(cell[0], self.argument.shape)]
        parts = "".join(".tag" if index == TAG else f".{index}" for index in cell[1:])
        return f"{self.argument.name}{indices}{parts}"
