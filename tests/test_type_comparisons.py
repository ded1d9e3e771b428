"""`type(x)` and `a.dtype` can be compared, whether the type is given or inferred."""

import numpy as np
import pytest

import surak as sk

SOURCE = """
@sk.record
class P:
    x: i32
@sk.record
class Q:
    x: i32
@sk.func
def is_wide(value):
    return type(value) == f64
@sk.kernel
def k(out: Array[i32], x: f32):
    narrow, wide, p = x * 2, 0.0, P(1)
    wide += f64(x)
    either = p if x else Q(2)
    {}
"""
TRUTHS = {
    "type(x) == f32": True,
    "type(narrow) == f32": True,
    "type(narrow) != f32": False,
    "f64 is type(wide)": True,
    "type(wide) is type(narrow)": False,
    "type(wide) in (f32, i64)": False,
    "is_wide(wide)": True,
    "is_wide(narrow)": False,
    "out.dtype == int": True,
    "type(p) == P": True,
    "type(p) == Q": False,
    "type(wide) == P": False,
}


def test_types_compare_as_they_are_in_the_end(load, device):
    out = np.full(len(TRUTHS), -1, np.int32)
    lines = "; ".join(f"out[{at}] = {test}" for at, test in enumerate(TRUTHS))
    load(SOURCE.format(lines)).k.over(1)(out, 1.0)
    assert dict(zip(TRUTHS, out.tolist(), strict=True)) == TRUTHS


def test_a_given_type_leaves_the_other_branch_uncompiled(load):
    load(SOURCE.format("if type(x) == i32: out[0] = x << 1")).k.emit("ir")


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("type(either) == P", "isinstance"),
        ("type(wide) == 1", "a type is needed here, not a scalar"),
        ("type(wide) < f64", "a scalar is needed here, not a type"),
    ],
)
def test_comparisons_that_have_no_answer(load, test, words):
    with pytest.raises(sk.CompileError, match=words):
        load(SOURCE.format(f"out[0] = {test}")).k.emit("ir")
