"""Zero divisors, trapped overflow, assertions, searches and local arrays."""

import numpy as np

import surak as sk
from benchmarks.verdicts.case import case, floats, ints, zeros
from surak import Array, Array2, f32, i32

SORTED = 3 * np.arange(50, dtype=np.int32)


@case(1, 64, ints(50), ints(50, below=5), gives=lambda a, n: np.where(n, a // np.maximum(n, 1), 0))
def means(sums: Array[i32], counts: Array[i32]) -> None:
    assert len(sums) == len(counts)
    i = sk.global_idx.x
    if i < len(sums):
        n = counts[i]
        counts[i] = sums[i] // n if n != 0 else 0


@case(1, 64, ints(50), ints(50, below=5), fails="faults")
def means_of_empty_groups(sums: Array[i32], counts: Array[i32]) -> None:
    assert len(sums) == len(counts)
    i = sk.global_idx.x
    if i < len(sums):
        sums[i] //= counts[i]


@case(1, 64, ints(50), ints(50) + 1, gives=np.gcd)
def gcd(x: Array[i32], y: Array[i32]) -> None:
    assert len(x) == len(y)
    i = sk.global_idx.x
    if i < len(x):
        a, b = x[i], y[i]
        while b != 0:
            a, b = b, a % b
        y[i] = a


@case(1, 64, zeros(50, dtype=i32), 255, ever="faults")
def ramp_of_one_element(out: Array[i32], top: i32) -> None:
    i = sk.global_idx.x
    if i < len(out):
        out[i] = top * i // (len(out) - 1)


@case(1, 64, zeros(50, dtype=i32), overflow="trap", gives=lambda out: np.arange(50).cumsum())
def triangular(out: Array[i32]) -> None:
    assert len(out) <= 46000
    i = sk.global_idx.x
    if i < len(out):
        out[i] = i * (i + 1) // 2


@case(1, 64, zeros(50, dtype=i32), overflow="trap", fails="faults")
def hash_overflows(out: Array[i32]) -> None:
    i = sk.global_idx.x
    if i < len(out):
        out[i] = (i * 1103515245 + 12345) & 0xFFFF


@case(1, 32, ints(30), gives=lambda x: x % 7)
def remainder_in_range(x: Array[i32]) -> None:
    i = sk.global_idx.x
    if i < len(x):
        day = x[i] % 7
        assert 0 <= day < 7
        x[i] = day


@case(2, 32, ints(50), fails="faults")
def asserts_in_place_of_a_guard(x: Array[i32]) -> None:
    i = sk.global_idx.x
    assert i < len(x)
    x[i] += 1


@case(1, 64, SORTED, 4 * ints(40), gives=np.searchsorted)
def lower_bound(table: Array[i32], keys: Array[i32]) -> None:
    i = sk.global_idx.x
    if i >= len(keys):
        return
    low, high = 0, len(table)
    while low < high:
        middle = low + (high - low) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    keys[i] = low


@case(1, 64, SORTED, 4 * ints(40), fails="bounds")
def search_includes_the_length(table: Array[i32], keys: Array[i32]) -> None:
    i = sk.global_idx.x
    if i >= len(keys):
        return
    low, high = 0, len(table)
    while low <= high:
        middle = low + (high - low) // 2
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle - 1
    keys[i] = low


@case(1, 32, floats(20, 5), zeros(20), gives=lambda a, out: np.median(a, axis=1))
def median_of_five(a: Array2[f32], out: Array[f32]) -> None:
    assert a.shape[0] == len(out) and a.shape[1] == 5
    row = sk.global_idx.x
    if row < len(out):
        window = sk.local(f32, 5)
        for k in range(5):
            window[k] = a[row, k]
        for k in range(1, 5):
            value, j = window[k], k
            while j > 0 and window[j - 1] > value:
                window[j] = window[j - 1]
                j -= 1
            window[j] = value
        out[row] = window[2]


@case(1, 32, floats(20, 5), zeros(20), fails="bounds")
def median_tests_in_the_wrong_order(a: Array2[f32], out: Array[f32]) -> None:
    assert a.shape[0] == len(out) and a.shape[1] == 5
    row = sk.global_idx.x
    if row < len(out):
        window = sk.local(f32, 5)
        for k in range(5):
            window[k] = a[row, k]
        for k in range(1, 5):
            value, j = window[k], k
            while window[j - 1] > value and j > 0:
                window[j] = window[j - 1]
                j -= 1
            window[j] = value
        out[row] = window[2]


@case(1, 32, floats(20, 6), gives=lambda a: a[:, ::-1])
def reverse_rows(a: Array2[f32]) -> None:
    assert a.shape[1] <= 16
    row, n = sk.global_idx.x, a.shape[1]
    if row < a.shape[0]:
        kept = sk.local(f32, 16)
        for k in range(n):
            kept[k] = a[row, k]
        for k in range(n):
            a[row, k] = kept[n - 1 - k]


@case(1, 32, floats(20, 6), fails="init", ever="init bounds")
def reverse_rows_one_too_far(a: Array2[f32]) -> None:
    assert a.shape[1] <= 16
    row, n = sk.global_idx.x, a.shape[1]
    if row < a.shape[0]:
        kept = sk.local(f32, 16)
        for k in range(n):
            kept[k] = a[row, k]
        for k in range(n):
            a[row, k] = kept[n - k]
