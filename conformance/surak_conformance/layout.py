"""The compiler's layout against the model's: every small shape, and generated large ones."""

import itertools
from collections.abc import Iterator
from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, NamedTuple

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import surak as sk
from surak import limits
from surak.ir import layout as production
from surak.ir import types
from surak_models.layout import (
    Extent,
    FixedArray,
    Layout,
    Place,
    Scalar,
    Struct,
    Variant,
    lay_out,
)

_LENGTH = 3
_SCALARS = (types.U8, types.F16, types.I32, types.F64)
_PUBLIC_SCALARS = {1: "bool i8 u8", 2: "i16 u16 f16", 4: "i32 u32 f32", 8: "i64 u64 f64"}


class Built(NamedTuple):
    """One shape, as the model and as the compiler describe it."""

    shape: Any
    type: Any


def small_shapes(most: int) -> Iterator[Built]:
    """Every shape of up to so many parts, with one scalar of each size and arrays of three.

    A part is a scalar, a struct, an array or a variant. The smallest shapes come first.
    """

    @cache
    def rows(parts: int, of_records: bool) -> list[tuple[Built, ...]]:
        if not parts:
            return [()]
        return [
            (first, *rest)
            for taken in range(1, parts + 1)
            for first in (records if of_records else shapes)(taken)
            for rest in rows(parts - taken, of_records)
        ]

    @cache
    def records(parts: int) -> list[Built]:
        return [_record(fields) for fields in rows(parts - 1, False)]

    @cache
    def shapes(parts: int) -> list[Built]:
        if parts == 1:
            return [*(Built(Scalar(each.size), each) for each in _SCALARS), *records(1)]
        arrays, variants = map(_array, shapes(parts - 1)), map(_variant, rows(parts - 1, True))
        return [*records(parts), *arrays, *variants]

    for parts in range(1, most + 1):
        yield from shapes(parts)


def _record(fields: tuple[Built, ...]) -> Built:
    made = production.record(object, [("field", field.type) for field in fields])
    return Built(Struct(tuple(field.shape for field in fields)), made)


def _array(element: Built) -> Built:
    return Built(FixedArray(element.shape, _LENGTH), production.array_of(element.type, _LENGTH))


def _variant(cases: tuple[Built, ...]) -> Built:
    made = production.variant(*(case.type for case in cases))
    return Built(Variant(tuple(case.shape for case in cases)), made)


def compiled_layout(type_: types.Type) -> Layout:
    places = [Place(scalar.offset, scalar.type.size) for scalar in production.scalars(type_)]
    return Layout(Extent(type_.size, type_.align), places)


def dtype_layout(dtype: np.dtype[Any]) -> Layout:
    return Layout(Extent(dtype.itemsize, dtype.alignment), list(_dtype_scalars(dtype, 0)))


def _dtype_scalars(dtype: np.dtype[Any], start: int) -> Iterator[Place]:
    if dtype.fields is not None:
        for field, offset, *_ in dtype.fields.values():
            yield from _dtype_scalars(field, start + offset)
    elif dtype.shape:
        for index in range(int(np.prod(dtype.shape))):
            yield from _dtype_scalars(dtype.base, start + index * dtype.base.itemsize)
    else:
        yield Place(start, dtype.itemsize)


@st.composite
def declared(draw: st.DrawFn, depth: int = 4) -> Built:
    """A record as a user declares one, within the limit on scalars, and its shape."""
    names = (f"Record{number:04}" for number in itertools.count())  # a union's tags follow names

    def record(depth: int) -> Built:
        fields = [part(depth - 1) for _ in range(draw(st.integers(0, 2 + depth)))]
        annotations = {f"field{k}": field.type for k, field in enumerate(fields)}
        made = sk.record(type(next(names), (), {"__annotations__": annotations}))
        return Built(Struct(tuple(field.shape for field in fields)), made)

    def part(depth: int) -> Built:
        form = draw(st.sampled_from(("scalar", "scalar", "record", "tuple", "array", "variant")))
        if form == "scalar" or depth <= 0:
            size = draw(st.sampled_from(list(_PUBLIC_SCALARS)))
            name = draw(st.sampled_from(_PUBLIC_SCALARS[size].split()))
            return Built(Scalar(size), bool if name == "bool" else getattr(sk, name))
        if form == "record":
            return record(depth)
        if form == "array":
            element, length = part(depth - 1), draw(st.integers(1, 7))
            array: Any = sk.Array
            return Built(FixedArray(element.shape, length), Annotated[array[element.type], length])
        count = draw(st.integers(1, 4))
        if form == "tuple":
            shapes, items = zip(*(part(depth - 1) for _ in range(count)), strict=True)
            return Built(Struct(shapes), tuple[items])  # type: ignore[valid-type]
        shapes, cases = zip(*(record(depth - 1) for _ in range(count)), strict=True)
        is_union = count > 1 and draw(st.booleans())
        return Built(Variant(shapes), reduce(or_, cases[::-1]) if is_union else sk.variant(*cases))

    whole = record(depth)
    assume(len(lay_out(whole.shape).scalars) <= limits.AGGREGATE_SCALARS)
    return whole
