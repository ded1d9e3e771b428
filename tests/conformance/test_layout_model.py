"""The compiler lays aggregates out as the model does."""

import pytest
from hypothesis import given, settings

import surak as sk
from surak_conformance.layout import compiled_layout, declared, dtype_layout, small_shapes
from surak_models.layout import lay_out


def test_every_small_shape():
    seen = set()
    for shape, type_ in small_shapes(6):
        assert compiled_layout(type_) == lay_out(shape), shape
        seen.add(shape)
    assert len(seen) == 33_381


def check_declared(examples):
    sizes = []

    @settings(max_examples=examples)
    @given(declared())
    def check(record):
        expected = lay_out(record.shape)
        assert dtype_layout(sk.dtype(record.type)) == expected
        sizes.append(len(expected.scalars))

    check()
    assert sum(size > 20 for size in sizes) >= examples // 10


def test_declared_records():
    check_declared(40)


@pytest.mark.campaign
def test_many_declared_records():
    check_declared(1500)
