"""Grid-stride loops."""

import surak as sk
from benchmarks.verdicts.case import case, floats
from surak import Array, Array2, f32, i32, i64


@case(2, 64, floats(300), floats(300), gives=lambda x, y: x + y)
def add(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) >= len(y)
    stride = sk.block_dim.x * sk.grid_dim.x
    for i in range(sk.global_idx.x, len(y), stride):
        y[i] += x[i]


@case(2, 64, floats(300), floats(300), fails="races")
def add_strides_by_block(x: Array[f32], y: Array[f32]) -> None:
    assert len(x) >= len(y)
    for i in range(sk.global_idx.x, len(y), sk.block_dim.x):
        y[i] += x[i]


@case(3, 32, floats(250), 250, gives=lambda x, n: x * x)
def square(x: Array[f32], n: i32) -> None:
    assert n <= len(x) <= 2**30 and sk.global_dim.x <= 2**30
    i = sk.global_idx.x
    while i < n:
        x[i] *= x[i]
        i += sk.global_dim.x


@case(3, 32, floats(250), 250, ever="bounds", gives=lambda x, n: x * x)
def square_counter_wraps(x: Array[f32], n: i32) -> None:
    assert n <= len(x)
    i = sk.global_idx.x
    while i < n:
        x[i] *= x[i]
        i += sk.global_dim.x


@case(1, 512, floats(1100), gives=lambda x: -x)
def negate_wide_counter(x: Array[f32]) -> None:
    i = i64(sk.global_idx.x)
    while i < len(x):
        x[i] = -x[i]
        i += sk.global_dim.x


@case(1, 512, floats(1100), fails="bounds")
def negate_tests_after_the_body(x: Array[f32]) -> None:
    i = i64(sk.global_idx.x)
    while True:
        x[i] = -x[i]
        if i >= len(x):
            break
        i += sk.global_dim.x


@case(2, 32, floats(150), index=i64, gives=lambda x: x + 1)
def backwards(x: Array[f32]) -> None:
    for i in range(len(x) - 1 - sk.global_idx.x, -1, -sk.global_dim.x):
        x[i] += 1.0


@case(2, 32, floats(150), index=i64, fails="bounds")
def backwards_from_the_length(x: Array[f32]) -> None:
    for i in range(len(x) - sk.global_idx.x, -1, -sk.global_dim.x):
        x[i] += 1.0


@case(3, 32, floats(7), floats(7, 50), gives=lambda scale, a: a * scale[:, None])
def row_for_each_block(scale: Array[f32], a: Array2[f32]) -> None:
    assert len(scale) == a.shape[0]
    rows, cols = a.shape
    for row in range(sk.block_idx.x, rows, sk.grid_dim.x):
        for col in range(sk.thread_idx.x, cols, sk.block_dim.x):
            a[row, col] *= scale[row]


@case(3, 32, floats(7), floats(7, 50), fails="races")
def row_for_each_block_steps_by_one(scale: Array[f32], a: Array2[f32]) -> None:
    assert len(scale) == a.shape[0]
    rows, cols = a.shape
    for row in range(sk.block_idx.x, rows):
        for col in range(sk.thread_idx.x, cols, sk.block_dim.x):
            a[row, col] *= scale[row]


@case((2, 1), (8, 4), floats(9, 37), gives=lambda a: a / 2)
def plane(a: Array2[f32]) -> None:
    for row in range(sk.global_idx.y, a.shape[0], sk.global_dim.y):
        for col in range(sk.global_idx.x, a.shape[1], sk.global_dim.x):
            a[row, col] /= 2.0


@case((2, 1), (8, 4), floats(9, 37), fails="races")
def plane_swapped_strides(a: Array2[f32]) -> None:
    for row in range(sk.global_idx.y, a.shape[0], sk.global_dim.x):
        for col in range(sk.global_idx.x, a.shape[1], sk.global_dim.y):
            a[row, col] /= 2.0
