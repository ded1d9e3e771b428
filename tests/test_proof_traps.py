"""Kernels that tempt a prover to assume too much."""

import numpy as np
import pytest

import surak as sk
from surak import Array, i32, u8


@sk.record
class Point:
    x: i32


@sk.record
class Wide:
    w: i32


def test_a_read_is_not_excused_by_a_later_loop_that_ends_only_in_a_fault():
    @sk.kernel
    def k(out: Array[i32], n: i32):
        a = sk.local(i32, 4)
        for step in range(n):
            out[step % 4] = a[0]
            j = 0
            while j != 7:
                a[j] = 1
                j += 2

    assert sk.verify(k, 1, 1, np.zeros(4, "i4"), 4).verdicts["init"] == "refuted"


def test_a_region_has_no_condition_on_a_scalar_that_is_only_stored():
    @sk.kernel
    def k(out: Array[i32], v: u8):
        out[0] = i32(i32(v) >= len(out)) * sk.global_idx.x

    out = np.ones(400, "i4")
    k.over(4)(out, 3)
    assert out[0] == 0
    with pytest.raises(sk.VerificationError, match="data race"):
        k.over(4)(out[:10], 200)


def test_a_variant_argument_has_the_tag_of_one_of_its_cases():
    @sk.kernel
    def k(out: Array[i32], shape: Point | Wide):
        assert len(out) >= 1
        if not isinstance(shape, Point):
            out[0] = shape.w

    assert sk.verify(k, block=1).verdicts["faults"] == "proved"


def test_a_field_that_is_named_like_an_id_does_not_share_its_proof():
    @sk.kernel
    def k(out: Array[i32], n: i32):
        assert n >= 0
        global_idx = Point(n)
        out[global_idx.x] = 1

    by_field = k

    @sk.kernel
    def k(out: Array[i32], n: i32):
        assert n >= 0
        global_idx = Point(n)  # noqa: F841
        out[sk.global_idx.x] = 1

    launch = 100, None, np.zeros(4, "i4"), 0
    assert sk.verify(by_field, *launch).verdicts["bounds"] == "proved"
    assert sk.verify(k, *launch).verdicts["bounds"] == "refuted"


@sk.kernel
def asserted(x: Array[i32], n: i32):
    v = x[sk.thread_idx.x]
    assert v == 0
    if v == 0:
        sk.barrier()


@sk.kernel
def asserted_in_the_last_iteration(x: Array[i32], n: i32):
    v = 0
    for _ in range(n):
        if v == 0:
            sk.barrier()
        v = x[sk.thread_idx.x]
        assert v == 0


@pytest.mark.parametrize("kernel", [asserted, asserted_in_the_last_iteration])
def test_barriers_do_not_lean_on_a_check_that_fails(kernel):
    verdicts = sk.verify(kernel, 1, 64, np.arange(64, dtype="i4") // 40, 3).verdicts
    assert (verdicts["faults"], verdicts["barriers"]) == ("refuted", "unknown")
