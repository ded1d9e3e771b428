"""Images and volumes kept in flat arrays."""

import surak as sk
from benchmarks.verdicts.case import case, floats
from surak import Array, f32, i32, i64


@sk.func
def offset(x, y, z, width, height):
    return (z * height + y) * width + x


@case((2, 1), (16, 16), floats(240), 20, 12, gives=lambda image, w, h: 255 - image)
def invert(image: Array[f32], width: i32, height: i32) -> None:
    assert 0 < width <= 32768 and 0 < height <= 32768 and len(image) == width * height
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width and y < height:
        image[y * width + x] = 255.0 - image[y * width + x]


@case((2, 1), (16, 16), floats(240), 20, 12, fails="races", ever="races bounds")
def invert_strides_by_height(image: Array[f32], width: i32, height: i32) -> None:
    assert 0 < width <= 32768 and 0 < height <= 32768 and len(image) == width * height
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width and y < height:
        image[y * height + x] = 255.0 - image[y * height + x]


@case((1, 2), (32, 8), floats(240), 12, 20, gives=lambda a, rows, cols: a + 1)
def wide_precondition(a: Array[f32], rows: i32, cols: i32) -> None:
    assert i64(rows) * i64(cols) <= len(a)
    col, row = sk.global_idx.x, sk.global_idx.y
    if row >= rows or col >= cols:
        return
    a[row * cols + col] += 1.0


@case((1, 2), (32, 8), floats(240), 12, 20, ever="bounds races")
def precondition_wraps(a: Array[f32], rows: i32, cols: i32) -> None:
    assert rows * cols <= len(a)
    col, row = sk.global_idx.x, sk.global_idx.y
    if row >= rows or col >= cols:
        return
    a[row * cols + col] += 1.0


@case((3, 2), (8, 8), floats(12 * 24), 20, 12, 24)
def pitched(image: Array[f32], width: i32, height: i32, pitch: i32) -> None:
    assert 0 < width <= pitch and height <= len(image) // pitch
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width and y < height:
        image[x + pitch * y] *= 0.5


@case((4, 2), (8, 8), floats(12 * 24), 20, 12, 24, fails="bounds races")
def pitched_guard_uses_or(image: Array[f32], width: i32, height: i32, pitch: i32) -> None:
    assert 0 < width <= pitch <= 4096 and height <= len(image) // pitch
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width or y < height:
        image[x + pitch * y] *= 0.5


@case((2, 2, 1), (4, 4, 4), floats(105), 7, 5, 3, gives=lambda v, nx, ny, nz: 2 * v)
def volume(v: Array[f32], nx: i32, ny: i32, nz: i32) -> None:
    assert 0 < nx <= 1024 and 0 < ny <= 1024 and 0 < nz <= 1024 and len(v) == nx * ny * nz
    x, y, z = sk.global_idx.x, sk.global_idx.y, sk.global_idx.z
    if x < nx and y < ny and z < nz:
        v[offset(x, y, z, nx, ny)] *= 2.0


@case((2, 2, 1), (4, 4, 4), floats(105), 7, 5, 3, fails="races", ever="races bounds")
def volume_swapped_sizes(v: Array[f32], nx: i32, ny: i32, nz: i32) -> None:
    assert 0 < nx <= 1024 and 0 < ny <= 1024 and 0 < nz <= 1024 and len(v) == nx * ny * nz
    x, y, z = sk.global_idx.x, sk.global_idx.y, sk.global_idx.z
    if x < nx and y < ny and z < nz:
        v[offset(x, y, z, ny, nx)] *= 2.0


@case((2, 3), (8, 4), floats(192), gives=lambda x: x + 1)
def numbered_by_launch(x: Array[f32]) -> None:
    block = sk.block_idx.y * sk.grid_dim.x + sk.block_idx.x
    thread = sk.thread_idx.y * sk.block_dim.x + sk.thread_idx.x
    i = block * (sk.block_dim.x * sk.block_dim.y) + thread
    if i < len(x):
        x[i] += 1.0


@case((2, 3), (8, 4), floats(192), fails="races")
def numbered_by_launch_wrong_axis(x: Array[f32]) -> None:
    block = sk.block_idx.y * sk.grid_dim.x + sk.block_idx.x
    thread = sk.thread_idx.y * sk.block_dim.y + sk.thread_idx.x
    i = block * (sk.block_dim.x * sk.block_dim.y) + thread
    if i < len(x):
        x[i] += 1.0
