"""`histogram`, against NumPy."""

import numpy as np
import pytest

import breadth
from devices import EXECUTABLE, on
from surak import lib

mostly_cpu = on(*EXECUTABLE, by_default=["cpu"])
rarely = on(*EXECUTABLE, by_default=["interp"])


def check_keys(keys, bins):
    inside = keys[(keys >= 0) & (keys < bins)].astype(np.intp)
    expected = np.bincount(inside, minlength=bins).astype(np.int32)
    np.testing.assert_array_equal(lib.histogram(keys, bins), expected, strict=True)


def around(edges, dtype):
    """Each edge and its two neighbours, and values that fall in no bin."""
    edges, infinity = edges.astype(dtype), dtype(np.inf)
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0], dtype)
    return np.r_[edges, np.nextafter(edges, infinity), np.nextafter(edges, -infinity), special]


@on(*EXECUTABLE, by_default=["interp", "cpu", "emulated-ptx", "vulkan"])
def test_keys_of_any_length(device):
    for n in [0, 1, 301] + [40_003] * (device != "emulated-ptx"):
        check_keys(np.random.default_rng(n).integers(-5, 45, n, np.int32), 37)


@mostly_cpu
@pytest.mark.parametrize("bins", [1, 2048, 2049, 8192, 8193, 1_000_003])
def test_any_number_of_bins(device, bins):
    n = {"emulated-ptx": 100, "interp": 2000}.get(device, 2_000_003)
    keys = np.random.default_rng(bins).integers(-1, bins + 1, n, np.int32)
    check_keys(np.r_[keys, np.int32([0, bins - 1, bins])], bins)


@rarely
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.uint32, np.int64, np.uint64])
def test_keys_that_would_wrap_into_a_bin_are_left_out(device, dtype):
    keys = np.array([0, 3, 3, 255, -1, -253, 2**31, 2**32 + 3, -(2**32) + 3, -(2**63)])
    check_keys(keys.astype(dtype), 300)


@mostly_cpu
@pytest.mark.parametrize(
    ("dtype", "bins", "span"),
    breadth.rows(
        [
            (np.float32, 10, (0.1, 0.7)),
            (np.float32, 2100, (-3, 3)),
            (np.float32, 97, (1e6, 1e6 + 13)),
            (np.float32, 7, (-1e38, 1e38)),
            (np.float32, 3, (2, 2)),
            (np.float32, 33, (np.float64(0.1), np.float64(0.7))),
            (np.float64, 49, (-0.3, 1.9)),
            (np.float16, 13, (0.1, 3.3)),
        ],
        *range(6),
    ),
)
def test_floats_fall_between_numpy_s_edges(device, dtype, bins, span):
    edges = np.histogram_bin_edges(np.empty(0, dtype), bins, span)
    x = around(edges, dtype)[:: 40 if device == "emulated-ptx" and bins > 100 else 1]
    np.testing.assert_array_equal(lib.histogram(x, bins, span), np.histogram(x, bins, span)[0])


@rarely
@pytest.mark.ieee
def test_a_range_of_subnormals(device):
    """Its scale is past the greatest f32, so the first guess at a bin is far out."""
    edges = np.histogram_bin_edges(np.empty(0, np.float32), 9, (0, 1e-42))
    x = around(edges, np.float32)
    np.testing.assert_array_equal(lib.histogram(x, 9, (0, 1e-42)), np.histogram(x, edges)[0])


@on("cpu", "opencl", "vulkan", "webgpu", by_default=[])
def test_many_millions(device):
    x = np.random.default_rng(0).standard_normal(20_000_003, np.float32)
    assert np.array_equal(lib.histogram(x, 100, (-3, 3)), np.histogram(x, 100, (-3, 3))[0])
    check_keys(np.full(len(x), 5, np.uint8), 6)
