"""`transpose` against NumPy."""

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import Array, f32, i32, lib, u8

sweep = on(*EXECUTABLE, by_default=["interp"])


@sk.record
class Cell:
    flag: u8
    weights: Array[f32, 9]


@sk.record
class Hole:
    depth: i32


def numbered(shape, dtype=np.int32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


@on(*EXECUTABLE, by_default=["interp", "cpu", "vulkan"])
def test_any_shape(device):
    for shape in [(0, 5), (5, 0), (16, 16), (65, 33), (17, 130), (70, 3)]:
        a, out = numbered(shape), np.full(shape[::-1], -1, np.int32)
        assert lib.transpose(a, out=out, device=device) is out
        assert np.array_equal(out, a.T), shape


@sweep
def test_wide_matrices_stacks_and_views(device):
    views = [numbered((40, 60))[::-2, ::3], numbered((33, 20)).T]
    for a in [*map(numbered, [(1, 1), (2, 70), (3, 33, 17), (5, 4, 3), (0, 2, 2)]), *views]:
        assert np.array_equal(lib.transpose(a, device=device), a.swapaxes(-1, -2))


@sweep
@pytest.mark.parametrize(
    "dtype", breadth.part(["?", "i1", "u2", "f2", "f4", "i8", "f8"], "?", "f2", "i8")
)
def test_any_number(device, dtype):
    a = (numbered((17, 35)) % 7).astype(dtype)
    for part in (a, a[:3]):
        result = lib.transpose(part, device=device)
        assert result.dtype == dtype and np.array_equal(result, part.T)


@sweep
@pytest.mark.parametrize("element", breadth.part([Cell, Cell | Hole], Cell), ids=str)
def test_records_and_variants(device, element):
    def item(n):
        return Hole(n) if n % 3 == 0 and element is not Cell else Cell(n % 256, (n + 0.5,) * 9)

    a = sk.vector([[item(20 * y + x) for x in range(18)] for y in range(17)], element)
    result = lib.transpose(a, device=device)
    assert result.shape == (18, 17)
    assert all(result[x, y] == a[y, x] for x in range(18) for y in range(17))


def test_bad_input():
    a = numbered((2, 2))
    with pytest.raises(sk.LaunchError, match="must be 2-D or 3-D"):
        lib.transpose(a[0])
    with pytest.raises(sk.LaunchError, match="shares memory"):
        lib.transpose(a, out=a)
