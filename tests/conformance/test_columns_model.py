"""The compiler, the host and a compiled kernel keep a vector's columns as the model does."""

import numpy as np
import pytest

import surak as sk
from surak import Array, Array2, i16, i32, i64, u8
from surak.ir import layout
from surak_conformance.layout import small_shapes
from surak_models import columns as model
from surak_models.layout import FixedArray, Scalar, Struct, Variant, lay_out


def test_every_small_shape():
    seen = set()
    for shape, type_ in small_shapes(5):
        made, wanted = layout.columns(type_), model.columns(shape)
        assert [(c.type.size, c.shape(())) for c in made] == wanted, shape
        for path, place in zip(model.paths(shape), lay_out(shape).scalars, strict=True):
            number, position = model.locate(shape, path, model.ALONE)
            assert packed_offset(made[number], position) == place.offset, (shape, path)
            cases = [case for _, case in model.conditions(shape, path)]
            assert [case for _, case in made[number].cases] == cases, (shape, path)
        seen.add(shape)
    assert len(seen) == 3_735


def packed_offset(column, position):
    offset = column.offset
    for length, stride in reversed(column.axes):
        position, index = divmod(position, length)
        offset += index * stride
    return offset


@sk.record
class Empty:
    pass


@sk.record
class Full:
    count: i32


@sk.record
class Long:
    digits: Array[i16, 2]
    whole: i64


@sk.record
class Short:
    digit: u8
    rest: Empty | Full


@sk.record
class Item:
    parts: Array[Long | Short, 2]  # first, so that lengths are read from a column with more axes
    pair: tuple[u8, i32]


REST = Variant((Struct(()), Struct((Scalar(4),))))
PART = Variant((Struct((FixedArray(Scalar(2), 2), Scalar(8))), Struct((Scalar(1), REST))))
ITEM = Struct((FixedArray(PART, 2), Struct((Scalar(1), Scalar(4)))))
SHAPE = (2, 3)


def items(start):
    """Packed. No scalar but a tag is zero, and each variant changes its case with `start`."""

    def part(k):
        rest = Full(-k) if k % 3 else Empty()
        return Long((k + 300, k + 600), k << 33) if k % 3 == 1 else Short(k, rest)

    def item(k):
        return Item((part(k), part(2 * k + 1)), (k + 100, k << 17))

    return sk.vector([[item(start + 3 * row + k) for k in range(3)] for row in range(2)], Item)


def stored(packed, before=None, only=None):
    """The bytes of each column once the packed elements are stored, or `only` the one."""
    sizes = [c.size * np.prod(c.axes + SHAPE) for c in model.columns(ITEM)]
    columns = list(map(bytearray, before or sizes))
    places = dict(zip(model.paths(ITEM), lay_out(ITEM).scalars, strict=True))
    for index in [only] if only else np.ndindex(SHAPE):
        data = packed.numpy()[index].tobytes()
        scalars = {path: data[at : at + size] for path, (at, size) in places.items()}
        for path, value in scalars.items():
            tags = model.conditions(ITEM, path)
            if all(np.frombuffer(scalars[tag], np.int32) == case for tag, case in tags):
                column, position = model.locate(ITEM, path, model.in_c_order(index, SHAPE))
                columns[column][position * len(value) : (position + 1) * len(value)] = value
    return columns


def held(vector):
    return [np.array(column).tobytes() for column in vector.columns.values()]


def test_the_host_scatters_and_gathers_as_the_model_does():
    first, second = items(1), items(11)
    split = sk.vector(first, layout="soa")
    assert held(split) == stored(first)
    shapes = [column.shape for column in split.columns.values()]
    assert shapes == [column.axes + SHAPE for column in model.columns(ITEM)]
    split[1, 0] = second[1, 0]
    assert held(split) == stored(second, stored(first), only=(1, 0))
    first[1, 0] = second[1, 0]
    assert list(split) == list(first)


def copy(source: Array2[Item], target: Array2[Item]):
    row, k = sk.global_idx.y, sk.global_idx.x
    if row < target.shape[0] and k < target.shape[1]:
        target[row, k] = source[row, k]


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_a_kernel_loads_and_stores_as_the_model_does(device):
    first, second = items(1), items(11)
    source, target = sk.vector(second, layout="soa"), sk.vector(first, layout="soa")
    sk.kernel(verify="off")(copy).over((4, 4))(source, target)
    assert held(target) == stored(second, stored(first))
