"""Indexing, gathers, scatters and changed copies, against NumPy."""

import random

import numpy as np
import pytest
from expressions import Case, agree_at_once, agree_in_jit, assert_refused, lines

import surak as sk
import surak.array as sa
from devices import EXECUTABLE, on

CASES = {
    "basic": """
        (x := f32(4, 6))[1], x[-1, ...], x[1:3, ::2], x[::-2, -1:0:-2], x[None, 0, None], x[2, -6]
        (x := i8(4, 6))[()], x[...], x[9:], x[3:1], x[-9:9, 9:-9:-1], x[..., None], x[np.int8(1)]
        (x := b8(6))[::-1], x[5::9], x[: py(3)], x[:: -(10**30)], x[np.uint8(2) :], x[1:][1:][::2]
        (x := f16())[()], x[...], x[None], f32(0, 3)[:, 1], f32(3, 0)[2, ::-1], f32(1, 1)[0]
    """,
    "advanced": """
        (x := f32(4, 3))[[3, -4]], x[[0, 1, 1, 2, 3, 3], [2, -1, 0, 0, 1, 1]], x[[]], x[:, [[0]]]
        (x := f32(3, 4))[[[0], [2]], [1, 2, -1]], x[range(2), 1:], x[(0, 1), :3], x[1, [0] * 6]
        (x := f32(32))[u8(6)], x[i8(2, 3)], x[u64(6)], x[i64(6)], x[i16(0, 2)], x[u32()]
        (x := f32(2, 3, 2))[py(-1)], x[:, py(1)], x[py(1), ::-1, py(0)], x[[i32() % 2, py(0)], 0]
        (x := f32(2, 3, 2))[[0, 1], :, [1, 1]], x[1, :, [0, 1]], x[:, [0, 2, 1], 1]
        f32(2, 3, 2)[py(0), :, [1, 0]]
        (x := b8(2, 3, 2))[:, [0, 2, 1], ..., 0], x[:, [0, 2, 1], None, 0], x[None, ..., [1]]
        f16(3, 2)[[2, 2, 0]], f32(3, 0)[[1, 2]], f32(0, 3)[:, [1, 2]], f32(0)[[]], f32(1)[[0, -1]]
        xp.take(f32(32), i8(6)), xp.take(f32(2, 4), [3, 0, -1], axis=-1)
        xp.take(u8(2, 6), 1, axis=0)
        xp.take_along_axis(f32(2, 32), i8(2, 3), axis=-1)
        xp.take_along_axis(f32(32, 3), u8(2, 1), axis=0)
        xp.take_along_axis(f32(1, 32), u16(3, 2), axis=1)
        xp.take_along_axis(f32(2, 0), u8(2, 0), axis=1)
    """,
    "changed": """
        at(x := f32(2, 3))[0].set(7), at(x)[:, ::-2].set(f32(2)), at(x)[...].set(f32()), x
        at(x := f32(2, 3))[1, 2].add(py(0.5)), at(x)[None, :, 1:].add(f16(2, 1)), at(x)[2:].set(1)
        at(x := i8(2, 3))[py(-1)].set(i8(3)), at(x)[:, u8() % 3].add(100), at(x)[py(0), 1].set(9)
        at(f32(2, 2, 2))[py(1), :, py(0)].set(f32(2)), at(b8(6))[1::2].set(True)
        at(f32())[()].set(2)
        at(f64(6))[:2].set([0.1, 0.2]), at(u8(6))[1:3].add([255, 1]), at(f16(6))[1].add(0.5)
        at(f32(2, 3))[0].set(f32(1, 1, 3)), at(f32(0, 2))[:, 1].set(1), at(f32(6))[[]].add(1)
        at(f32(6))[[1, 1, -1]].add(f32(3)), at(f32(2, 3))[[0, 0], ::-2].add(1)
        at(i8(2, 3))[[[1], [1]], [0, 2, 2]].add(100), at(f16(6))[u8(6) % 3].add(f16(6))
        xp.scatter_add(f32(6), u8(2, 4) % 6, f32(4)), xp.scatter_add(i32(2, 3), [2, 2], 1, axis=-1)
        xp.scatter_add(f64(3, 2), [0, -3], f64(2, 2)), xp.scatter_add(u64(6), py(2), 2**63)
    """,
}

BAD = """
    f32(3)[3] -> the index 3 is out of range for an axis of length 3
    f32(3)[-4] -> out of range
    f32(3)[10**30] -> out of range
    f32(3)[py(3)] -> out of range for an axis of length 3
    f32(3)[[0, -4]] -> out of range for an axis of length 3
    f32(2, 3)[[0], [3]] -> out of range for an axis of length 3
    f32(3)[u64(2) + 2**32] -> out of range
    f32(3)[i64(2) * 2**32 + 2**40] -> out of range
    f32(1)[[1]] -> out of range
    f32(0)[[0]] -> an empty axis
    f32(3)[0, 0] -> does not suit an array of 1 axes
    f32()[:] -> does not suit
    f32(3)[..., ...] -> at most one `...`
    f32(3)[::0] -> step is zero
    f32(3)[0.5:] -> must be an int
    f32(3)[1.0] -> an index takes integers
    f32(3)["a"] -> str is not an array
    f32(3)[True] -> sa.where
    (x := f32(3))[x > 0] -> sa.where
    f32(3, 3)[[0, 1], [0, 1, 2]] -> cannot broadcast
    f32(3).__setitem__(0, 1) -> x.at[index].set
    xp.take(f32(2, 2), [0]) -> needs `axis`
    xp.take(f32(2), [0], axis=1) -> no axis 1
    xp.take(f32(2), slice(1)) -> slice is not an array
    xp.take_along_axis(f32(2, 2), [0]) -> the indices have 1 axes
    xp.take_along_axis(f32(2, 2), [[0]] * 3) -> cannot broadcast
    xp.take_along_axis(f32(2), [2]) -> out of range
    xp.take_along_axis(f32(2), f32(2)) -> an index takes integers
    xp.scatter_add(f32(3), [3], 1) -> out of range
    xp.scatter_add(f32(3), [0, 1], f32(3)) -> do not fit
    xp.scatter_add(b8(3), [0], True) -> takes integers or floats
    f32(3).at[py(3)].set(1) -> out of range
    f32(3).at[[0, 1]].set(1) -> Use .add
    f32(3).at[0].set(f32(2)) -> do not fit
    f32(3).at[0].set(f64()) -> float64 cannot be put in an array of float32
    i32(3).at[0].add(0.5) -> cannot combine int32 with a Python float
    i32(3).at[:2].set([0.5, 1]) -> cannot combine int32 with a Python float
    u8(3).at[0].set(256) -> does not fit
"""


@pytest.mark.parametrize("family", CASES)
@on(*EXECUTABLE, by_default=["interp"])
def test_in_jit(family, device):
    agree_in_jit(lines(CASES[family]))


@pytest.mark.parametrize("family", CASES)
@on("interp", "cpu", by_default=["interp"])
def test_outside_jit(family, device):
    agree_at_once(lines(CASES[family]))


@pytest.mark.parametrize("text", lines(BAD))
@on("interp")
def test_bad_input_is_an_error_at_the_users_line(text, device):
    assert_refused(text)


def _random_part(choose):
    end = lambda: choose(["", "", *map(str, range(-5, 6))])  # noqa: E731
    return choose(
        [
            *[f"{end()}:{end()}:{choose(['', '', -1, 2, -2, 3])}", ":"] * 2,
            *(str(choose(range(-3, 3))), f"py({choose(range(-2, 2))})", "None", "..."),
            *("[1, 0]", "[[0], [-1], [0]]", "[0]", "-(i8(2) % 2)"),
        ]
    )


def _random_keys(seed, count):
    choose = random.Random(seed).choice
    for _ in range(count):
        shape = [choose([1, 2, 2, 3, 3, 4, 5]) for _ in range(choose(range(1, 5)))]
        parts = [_random_part(choose) for _ in range(choose(range(1, len(shape) + 2)))]
        yield f"f32({', '.join(map(str, shape))})", ", ".join(parts)


def _suits_numpy(text):
    case = Case(text)
    try:
        return case.theirs(*case.operands).size > 0
    except IndexError:
        return False


@pytest.mark.campaign
@pytest.mark.parametrize("seed", range(12))
def test_random_keys(seed, device):
    texts = []
    for x, key in _random_keys(seed, 30):
        if _suits_numpy(f"{x}[{key}]"):
            change = "add" if "[" in key or "%" in key else "set"
            texts.append(f"(y := (x := {x})[{key}]), at(x)[{key}].{change}(xp.flip(y) * 4)")
    assert len(texts) >= 8
    agree_in_jit(texts)


def test_a_slice_by_a_loops_counter_is_an_error_with_a_way_out():
    x = np.arange(6.0)
    with pytest.raises(sk.CompileError, match=r"x\[start \+ sa.arange\(length\)\]") as caught:
        sa.fori_loop(0, 3, lambda i, total: total + sa.asarray(x)[i : i + 2], x[:2])
    assert caught.value.file == __file__
