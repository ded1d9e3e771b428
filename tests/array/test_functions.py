"""The functions, operators and methods of `surak.array` against NumPy, but for elementwise ones."""

import itertools
import operator
import re
from pathlib import Path

import numpy as np
import pytest
from expressions import Case, agree_at_once, agree_in_jit, assert_refused, lines
from test_elementwise import NAMES

import surak as sk
import surak.array as sa
from devices import EXECUTABLE, on

CASES = {
    "creation": """
        xp.zeros((2, 3)), xp.ones(6, dtype=xp.int8), xp.zeros((), dtype=xp.bool), xp.ones((0, 2))
        xp.empty((2, 3)), xp.empty_like(u8(6)) is np.zeros((2, 3)), np.zeros_like(u8(6))
        xp.full((3, 2), py(2.5)), xp.full(6, py(-3)), xp.full([6], True), xp.full(6, f16())
        xp.full(6, 0.1, dtype=xp.float64), xp.full(6, 2**64 - 1, dtype=xp.uint64)
        xp.zeros_like(f16(6)), xp.ones_like(b8(6)), xp.ones_like(i8(2, 3), dtype=xp.float32)
        xp.full_like(i16(6), py(7)), xp.full_like(f32(6), xp.nan), xp.full_like(py(1.5), 2)
        xp.arange(6), xp.arange(py(6)), xp.arange(2, 8), xp.arange(9, -9, -3), xp.arange(5, 2)
        xp.arange(0.5, 2, 0.25), xp.arange(6, dtype=xp.float16), xp.arange(0)
        xp.arange(0, 0.55, 0.1, dtype=xp.float64), xp.arange(np.int8(6), dtype=xp.int16)
        xp.arange(125, -128, -50, dtype=xp.int8), xp.arange(250, 0, -49, dtype=xp.uint8)
        xp.arange(2**62, 2**62 + 6, dtype=xp.int64), xp.arange(1, 2, 10**400, dtype=xp.int32)
        xp.linspace(0, 1, 6), xp.linspace(py(2.5), py(-1), 6, endpoint=False)
        xp.linspace(0.1, 0.7, 6, dtype=xp.float64), xp.linspace(f64(), i8(), 6)
        xp.linspace(3, 5, 1), xp.linspace(3, 5, 0), xp.linspace(3, 5, 1, endpoint=False)
        xp.linspace(np.uint8(9), np.uint8(2), 6), xp.linspace(f32(), 4, num=6)
        xp.linspace(i32(), 0.5, 6), xp.linspace(-3e38, 3e38, 2), xp.linspace(0, 1, 2, dtype="f2")
        xp.eye(2, 3), xp.eye(3, 2, k=-1, dtype=xp.bool), xp.eye(2, 3, k=2**40), xp.eye(0), xp.eye(1)
        xp.tril(f32(2, 3)), xp.triu(i8(3, 2), k=-1), xp.tril(b8(2, 1, 3), k=1), xp.triu(f16(2, 0))
        xp.tril(f32(2, 3), k=-(2**40)), xp.triu(f32(2, 3), k=np.uint8(1))
        xp.meshgrid(f32(2), f32(3)), xp.meshgrid(i8(2), u8(1), f32(3), indexing="ij")
        xp.meshgrid(f32(2), f32(3), f32(1)), xp.meshgrid(f32(6)), xp.meshgrid(f32(0), f32(2))
        xp.asarray([[1, 2, 3], [4, 5, 6]]), xp.asarray(range(6), dtype=xp.float16), xp.asarray([])
        xp.asarray(py(0.1)), xp.asarray(True), xp.asarray(py(3))
        xp.asarray(f32(6), dtype=xp.int8), xp.asarray(f32(6), dtype=xp.float64)
        xp.asarray(f64(6), copy=True), xp.from_dlpack(u16(6))
        xp.asarray([[f64(), 0.1, 2], [0.1, 0.2, 0.3]])
        xp.asarray([f32(3), [0.1, 2, 3]])
        xp.asarray(py(0.1), dtype=xp.float64), xp.asarray([i8(), 0.1], dtype=xp.float64)
        xp.asarray([[], f32(0)]), xp.asarray((u8(3), range(3)), dtype=xp.uint8)
    """,
    "shapes": """
        xp.reshape(f32(2, 3), (3, -1)), xp.reshape(b8(6), shape=[1, 6, 1]), xp.reshape(i8(1), ())
        xp.reshape(f32(0, 3), (3, -1)), xp.reshape(py(2.5), 1), xp.reshape(f16(2, 3), np.array([6]))
        f32(6).reshape(2, 3), f32(6).reshape((2, -1)), f32(2, 3).reshape(-1), f32(2, 3).T, f32(6).T
        f32(1, 2, 3).mT, xp.matrix_transpose(u8(2, 3)), xp.matrix_transpose(f32(2, 0, 3))
        xp.broadcast_to(f32(3), (2, 3)), xp.broadcast_to(py(2), 6), xp.broadcast_to(b8(1), (2, 0))
        xp.broadcast_arrays(f32(2, 1), i8(3), py(True)), xp.broadcast_arrays(f32(1), f32(0))
        xp.expand_dims(f32(6), axis=-1), xp.expand_dims(f32(2, 3), (0, -2)), xp.expand_dims(i8(), 0)
        xp.squeeze(f32(1, 6, 1), -1), xp.squeeze(f32(1, 6, 1), axis=(2, 0)), xp.squeeze(f32(6), ())
        xp.permute_dims(f32(2, 3, 4), (2, 0, 1)), xp.permute_dims(f16(2, 3, 4), (-2, 2, 0))
        xp.moveaxis(f32(2, 3, 4), 0, -1), xp.moveaxis(f32(2, 3, 4), (0, -1), (1, 0))
        xp.flip(f32(2, 3)), xp.flip(b8(2, 3), axis=-1), xp.flip(f32(2, 1, 3), axis=(0, 1))
        xp.flip(f32()), xp.flip(f32(0, 2)), xp.permute_dims(f32(), ())
        xp.concat([f32(2), f64(0), f16(4)]), xp.concat((i8(2, 1), u8(2, 2)), axis=-1)
        xp.concat([b8(2, 2), b8(), b8(1)], axis=None), xp.concat([f16(1, 3), f16(1, 3)])
        xp.concat([f32(0, 2), f32(0, 1)], axis=1), xp.concat([f32(6)]), xp.concat([f32(1)] * 24)
        xp.stack([f32(3), f32(3)]), xp.stack([u8(3), u16(3)], axis=-1), xp.stack([py(1), py(2.5)])
        xp.unstack(f32(2, 6)), xp.unstack(f32(2, 1, 3), axis=-2), xp.unstack(f32(0, 2))
        xp.roll(f32(2, 3), 2), xp.roll(f32(2, 3), -4, axis=1), xp.roll(b8(6), py(6), axis=0)
        xp.roll(f32(2, 3), (1, 2), axis=(0, -1)), xp.roll(f32(2, 3), 1, axis=(1, 0, 1))
        xp.roll(f32(0, 2), 1, axis=0), xp.roll(f32(), 3), xp.roll(f32(6), 10**9 + 1)
        xp.tile(f32(3), (2,)), xp.tile(f32(3), (2, 1)), xp.tile(i8(2, 3), (4,)), xp.tile(f32(), ())
        xp.tile(f32(2, 3), (2, 2)), xp.tile(f32(2), (0,)), xp.tile(py(1.5), (2, 3))
        xp.repeat(f32(3, 1), 2), xp.repeat(f32(2, 3), 4, axis=-2), xp.repeat(f32(2), 0, axis=0)
        xp.repeat(f32(), 6), xp.repeat(b8(2, 1), py(3), axis=1)
    """,
    "reductions": """
        xp.sum(f32(2, 3)), xp.prod(f32(2, 3)), xp.min(f32(2, 3)), xp.max(i8(2, 3)), xp.sum(b8(2, 3))
        xp.sum(i8(2, 3) * 7), xp.prod(u8(2, 3)), xp.mean(i16(2, 3)), xp.count_nonzero(i8(2, 3) % 3)
        xp.sum(i8(2, 3) * 7, dtype=xp.int8), xp.prod(u16(2, 3), dtype=xp.uint16), xp.mean(b8(2, 3))
        xp.sum(f32(2, 3), dtype=xp.int32), xp.sum(i32(2, 3), dtype=xp.float16), xp.mean(i64(2, 3))
        xp.sum(f16(2, 3)), xp.max(f16(2, 3)) is f16(2, 3).sum(dtype="f"), np.single(f16(2, 3).max())
        xp.all(f32(2, 3)), xp.any(b8(2, 3)), xp.all(b8(2, 3)), xp.any(i8(2, 3) * 0)
        xp.var(f32(2, 3)), xp.std(f64(2, 3), correction=1), xp.var(f32(2, 3), correction=py(1.5))
        xp.var(f32(2, 3), correction=np.int64(1)) is np.var(f32(2, 3), ddof=1)
        xp.var(f32(2, 3) + 4096), xp.var(u8(2, 3))
        xp.var(f32(2, 3), correction=6), xp.mean(f32(0)), xp.std(f32(0)) is [np.nan] * 3
        xp.sum(f32(0)), xp.prod(i32(0)), xp.all(b8(0)), xp.any(b8(0)), xp.max(f32(0, 2), axis=1)
        xp.sum(f32(0, 3), axis=0), xp.prod(f32(3, 0), axis=-1), xp.count_nonzero(b8(3, 0), axis=1)
        xp.sum(f32()), xp.max(py(2.5)), xp.argmin(f32()), xp.mean(py(3)), xp.any(py(0.5))
        xp.sum(f32(2, 3), axis=()), xp.mean(i32(2, 3), axis=()), xp.min(f32(6, 1), axis=1)
        xp.argmax(f32(2, 3)), xp.argmin(u8(2, 3) // 16), xp.argmax(b8(2, 3)), xp.argmin(b8(2, 3))
        xp.argmax(f16(2, 3), keepdims=True), xp.argmin(f32(0, 2), axis=1)
        xp.argmax(x := xp.sqrt(f32(2, 3))), xp.argmin(x), xp.min(x), xp.max(x), xp.all(x)
        xp.max(x := -abs(f32(2, 3)) / 0), xp.argmax(x), xp.min(-x), xp.sum(x), xp.mean(x)
        (x := f32(2, 3)).sum(0), x.prod(axis=0), x.mean(0), x.min(0), x.max(0, keepdims=True)
        (x := f32(2, 3)).var(0), x.std(0, ddof=1), (x > 0).any(0), (x > 0).all(axis=0)
        np.sum(x := f32(2, 3)), np.mean(x, axis=0), np.max(x), np.var(x, axis=0), np.all(x)
    """,
    "scans": """
        xp.cumulative_sum(f32(6)), xp.cumulative_prod(f32(2, 3), axis=-2), xp.cumulative_sum(f32())
        xp.cumulative_sum(b8(2, 3), axis=1, include_initial=True), xp.cumulative_prod(i8(5))
        xp.cumulative_prod(f64(2, 0), axis=1, include_initial=True), xp.cumulative_sum(f32(0))
        xp.cumulative_sum(u8(6) * 8, dtype=xp.uint8), xp.cumulative_sum(f32(6, 1), axis=1)
        xp.diff(f32(7)), xp.diff(u8(2, 5), n=2), xp.diff(f32(3, 3), axis=0), xp.diff(f32(6), n=0)
        xp.diff(f32(2), n=5), xp.diff(f32(2, 1), prepend=f32(2, 2), append=f32(2, 1))
        xp.diff(i32(2, 3), prepend=0), xp.diff(f32(3, 2), axis=0, append=py(1.5))
    """,
    "products": """
        xp.matmul(f32(2, 3), f32(3, 3)), f32(3) @ f32(3), f32(2, 3) @ f32(3), f32(3) @ f64(3, 2)
        f32(2, 1, 2, 3) @ f32(3, 3, 2), f32(3) @ f32(2, 3, 2), f32(2, 2, 3) @ f32(3)
        f32(2, 0) @ f32(0, 3), f32(0, 3) @ f32(3, 2), f32(0, 2, 3) @ f32(3, 2), f32(0) @ f32(0)
        i8(2, 3) @ i8(3, 3), u8(2, 3) @ i8(3, 3), np.ones((2, 3), "f") @ f32(3, 3)
        f32(3, 5) @ f32(5, 2)
        xp.vecdot(f32(2, 3), f32(3)), xp.vecdot(i8(3, 2), i8(3, 1), axis=-2)
        xp.vecdot(f32(2, 3, 1), f32(3, 3), axis=-2), xp.vecdot(f32(2, 0), f32(0))
        xp.tensordot(f32(2, 3, 1), f32(3, 1)), xp.tensordot(f32(2), f32(3), axes=0)
        xp.tensordot(f32(2, 3, 2), f32(2, 3, 2), axes=([2, 0], [0, -1]))
        xp.tensordot(i32(2, 3), i32(3, 3), axes=(1, 0)), xp.tensordot(f32(), f32(), axes=0)
    """,
    "searches": """
        xp.searchsorted(x := xp.asarray([-1, 0, 0, 0.5, xp.nan]), [x[0], -2, -0.0, 0.3, 9, xp.nan])
        xp.searchsorted(x := xp.asarray([-1, 0, 0, 0.5, xp.nan]), x[:, None], side="right")
        xp.searchsorted(xp.arange(0, 32, 4), u8(2, 3)), xp.searchsorted(i8(1), py(3), side="right")
        xp.searchsorted(f32(0), f32(6)), xp.searchsorted([1, -1, 0], i8(6) // 8, sorter=[1, 2, 0])
    """,
    "operators": """
        (x := f32(6)) + 2, 2 - x, x * py(0.5), 3 / x, x // 0.3, 2.5 % x, x**2, -x, +x, abs(x)
        (x := f32(6)) - 2, 2 + x, 0.5 * x, x / py(3), 2.5 // x, x % py(0.75), x**-1, x**0, x**3
        (x := i8(6)) & 5, 5 | x, x ^ py(-1), ~x, x << 3, x >> py(1), 6 & x, x | 1, 1 ^ x
        1 << (x := u8(6) % 8), 200 >> x, 3**x, x ** py(4), x - 9, -x, x // 3, 9 % (x + 1)
        (x := b8(6)) & (y := b8(6)), x | True, py(True) ^ x, ~x, x == y, x != py(False)
        (x := i32(6) // 8) < 0, x <= 0, x > py(0), x >= 0, x == 0, x != 0, 0 < x, py(0) >= x
        np.float32(2) * f32(6), np.arange(6, dtype="i1") - u8(6), np.ones(6, "f") < f32(6)
        f32(6) + [1.0, 2, 3, 4, 5, 6], f32(6) * True, i32(6) / 4
        f32(2, 1) * f16(3), f32(0) + f32(1)
        f32(6).astype(xp.int8), f32(6).astype(xp.bool), i64(6) / u32(), f64(6) * 0.1
        tuple(f32(2, 6)), f32(6) * xp.pi, f64(6) + xp.e, f32(6) < xp.inf, f32(6)[:, xp.newaxis]
        xp.where(b8(2, 1), f32(3), py(2)), xp.where(b8(6), 1, 2.5), xp.where(True, i8(6), u8(6))
        xp.where(b8(6), f16(6), f16()), xp.where(b8(6), b8(6), False), xp.where(py(False), 1, 2)
        xp.clip(f32(6), -1, py(0.5)), xp.clip(i8(6), max=3), xp.clip(f32(3), min=f32(2, 1))
        xp.clip(f32(6), 1, -1), xp.clip(f16(6), 0, 1), xp.clip(u8(6)), xp.clip(py(7), 0, 2.5)
        xp.clip(u8(6), -5, 300), xp.clip(f32(6), min=xp.nan), xp.stop_gradient(i8(6))
        xp.clip(f32(6), f64(6)) is np.clip(f32(6), f64(6), None).astype("f4")
    """,
}

BAD = """
    xp.zeros(-1) -> cannot have the shape (-1,)
    xp.ones((2, 2.0)) -> a length must be an int, not 2.0
    xp.zeros(None) -> a length must be an int
    xp.zeros((2**16, 2**16)) -> over the limit
    xp.zeros(2, dtype=complex) -> cannot hold complex128
    xp.zeros(2, dtype="floats") -> cannot hold floats
    xp.full(2, 300, dtype=xp.uint8) -> 300 does not fit uint8
    xp.full(2, "a") -> str is not an array
    xp.full(2, f32(3)) -> cannot broadcast
    xp.zeros_like(None) -> NoneType is not an array
    xp.arange(0, 5, 0) -> cannot go from 0 to 5 by 0
    xp.arange(xp.inf) -> Give a finite range
    xp.arange(10**400) -> over the limit
    xp.arange(0.5, 10**400) -> Give a finite range
    xp.arange(0.5, 3, dtype=xp.int32) -> with floats
    xp.arange(300, dtype=xp.uint8) -> 299 does not fit uint8
    xp.arange(3, dtype=xp.bool) -> arange takes integers or floats
    xp.arange([1, 2]) -> must be one number
    xp.linspace(0, 1, -1) -> `num` cannot be -1
    xp.linspace(0, 1, (2, 3)) -> `num` must be an int
    xp.linspace(0, 1, 3, dtype=xp.int32) -> linspace takes floats
    xp.linspace(f32(3), 1, 3) -> must be one number
    xp.eye(2, k=0.5) -> `k` must be an int
    xp.eye(-2) -> cannot have the shape
    xp.tril(f32(3)) -> tril takes matrices
    xp.triu(f32(3, 3), k=None) -> `k` must be an int
    xp.meshgrid(f32(2), indexing="yx") -> cannot be 'yx'
    xp.asarray([[1, 2], [3]]) -> rows of one length
    xp.asarray([f32(2), f32(3)]) -> cannot be stacked
    xp.asarray([2**31]) -> a dtype that holds the numbers
    xp.asarray("12") -> str is not an array
    xp.asarray([1j]) -> cannot hold complex
    xp.asarray(f32(2), dtype=xp.float64, copy=False) -> without a copy
    xp.asarray([1, 2], copy=False) -> without a copy
    xp.from_dlpack([1, 2]) -> has no __dlpack__
    xp.reshape(f32(6), (4, -1)) -> cannot take the shape (4, -1)
    xp.reshape(f32(6), (-1, -1)) -> One length may be -1
    xp.reshape(f32(6), (-2, -3)) -> cannot take the shape
    f32(0).reshape(0, -1) -> cannot take the shape
    xp.broadcast_to(f32(2), (3,)) -> cannot broadcast the shapes (2,) and (3,)
    xp.broadcast_to(f32(2, 1), (2,)) -> cannot be broadcast to (2,)
    xp.broadcast_arrays(f32(2), f32(3)) -> cannot broadcast
    xp.broadcast_shapes((2,), (3,)) -> cannot broadcast
    xp.expand_dims(f32(2), 2) -> no axis 2
    xp.squeeze(f32(2, 1), 0) -> has no 1 at axis 0
    xp.squeeze(f32(1), None) -> must be an int
    xp.permute_dims(f32(2, 3), (0,)) -> does not order all 2 axes
    xp.permute_dims(f32(2, 3), (1, -1)) -> names an axis twice
    xp.moveaxis(f32(2, 3), (0, 1), 0) -> differ in length
    xp.moveaxis(f32(2, 3), None, None) -> must be an int
    f32(3).mT -> takes matrices
    xp.flip(f32(2), axis=1) -> no axis 1
    xp.concat([]) -> at least one
    xp.concat(f32(2, 2)) -> a list or a tuple
    xp.concat([f32(2, 2), f32(2, 3)]) -> cannot be joined along axis 0
    xp.concat([f32(2), f32()]) -> cannot be joined
    xp.concat([f32(), f32()]) -> no axis 0
    xp.concat([f32(2), i32(2)]) -> cannot combine float32 with int32
    xp.stack([f32(2), f32(3)]) -> cannot be stacked
    xp.stack([f32(2)], axis=2) -> no axis 2
    xp.unstack(f32()) -> no axis 0
    xp.roll(f32(2), 0.5) -> a shift must be an int
    xp.roll(f32(2, 2), (1, 2, 3), axis=(0, 1)) -> differ in length
    xp.tile(f32(2), (-1,)) -> from 0 up
    xp.tile(f32(2), (2**29, 2)) -> shape (536870912, 4) is over the limit
    xp.repeat(f32(2), [1, 2]) -> sa.take
    xp.repeat(f32(2), i32(2)) -> sa.take
    xp.repeat(f32(2), -1) -> `repeats` cannot be -1
    xp.repeat(f32(2), 2, axis=0.0) -> an axis must be an int
    xp.sum(f32(2), axis=-2) -> no axis -2
    xp.sum(f32(2, 2), axis=(0, 0)) -> twice
    xp.sum(f32(2), axis=True) -> must be an int
    xp.sum(b8(2), dtype=xp.bool) -> sum takes integers or floats
    xp.max(f32(2, 0), axis=1) -> no maximum of no elements
    xp.min(b8(2)) -> min takes integers or floats
    xp.argmax(f32(0)) -> no maximum of no elements
    xp.argmin(f32(2, 2), axis=(0, 1)) -> must be an int
    xp.var(f32(3), correction=[1, 2]) -> must be one number
    xp.cumulative_sum(f32(2, 2)) -> needs `axis`
    xp.searchsorted(f32(2, 2), 1) -> searches one axis
    xp.searchsorted(i32(2), 0.5) -> searchsorted cannot combine
    xp.searchsorted(f32(2), 1, side="up") -> `side` cannot be 'up'
    xp.searchsorted(f32(2), 1, sorter=[0]) -> `sorter` has the shape (1,)
    xp.diff(f32()) -> no axis -1
    xp.diff(f32(3), n=-1) -> `n` cannot be -1
    xp.diff(f32(3), n=(1, 2)) -> `n` must be an int
    xp.diff(b8(3)) -> diff takes integers or floats
    xp.diff(f32(2, 3), prepend=f32(3, 1)) -> cannot be joined
    f32(2, 3) @ f32(2, 3) -> cannot be multiplied as matrices
    f32(2) @ 2.0 -> cannot be multiplied as matrices
    f32(2, 1, 1) @ f32(3, 1, 1) -> cannot broadcast
    b8(2) @ b8(2) -> matmul takes integers or floats
    f32(2) @ i32(2) -> cannot combine
    xp.vecdot(f32(2), f32(1)) -> no dot product
    xp.vecdot(f32(2, 1), f32(3, 1)) -> vecdot cannot broadcast
    xp.vecdot(f32(2), i32(2)) -> vecdot cannot combine
    xp.tensordot(f32(2, 3), f32(2, 3), axes=1) -> differ along the axes
    xp.tensordot(f32(2), f32(2)) -> no axis -2
    xp.tensordot(f32(2), f32(2), axes=-1) -> `axes` cannot be -1
    xp.tensordot(f32(2), f32(2), axes=np.array([0, 0])) -> `axes` must be an int
    xp.tensordot(f32(2), f32(2), axes=(0, 0, 0)) -> `axes` cannot be
    xp.tensordot(f32(2), i32(2), axes=1) -> tensordot cannot combine
    f32(2) + f32(3) -> cannot broadcast the shapes (2,) and (3,)
    f32(2) + i32(2) -> cannot combine float32 with int32
    i32(2) * 0.5 -> cannot combine int32 with a Python float
    i64(2) - u64(2) -> cannot combine int64 with uint64
    b8(2) + b8(2) -> add takes integers or floats
    b8(2) < b8(2) -> less takes integers or floats
    f32(2) & 1 -> takes bools or integers
    u8(2) + 256 -> 256 does not fit uint8
    u8(2) + py(-1) -> -1 does not fit uint8
    f32(2) + 10**400 -> too large
    f32(2) + 1j -> cannot hold complex
    i32(2) // (i32(2) * 0) -> divided by zero
    i32(2) % 0 -> divided by zero
    i32(2) ** -1 -> negative power
    xp.sin(b8(2)) -> sin takes integers or floats
    xp.square(b8(2)) -> square takes integers or floats
    xp.reciprocal(b8(2)) -> reciprocal takes integers or floats
    xp.logical_and(i32(2), b8(2)) -> logical_and takes bools
    xp.logical_or(b8(2), b8(3)) -> cannot broadcast
    xp.where(f32(2), 1, 2) -> condition takes bools
    xp.where(b8(2), f32(2), i32(2)) -> cannot combine
    xp.clip(i32(2), 0.5) -> clip cannot combine
    xp.clip(b8(2)) -> clip takes integers or floats
    xp.astype(f32(2), None) -> cannot hold None
    xp.result_type() -> is given nothing
    xp.result_type(xp.int32, xp.float32) -> cannot combine
    xp.can_cast("text", xp.int8) -> cannot hold text
    xp.isdtype(xp.int8, "whole") -> no kind of dtype
    xp.finfo(xp.int8) -> finfo takes floats
    xp.iinfo(f32(2)) -> iinfo takes integers
    xp.Array() -> sa.asarray
"""

DTYPES = [
    *(sa.bool, sa.int8, sa.int16, sa.int32, sa.int64),
    *(sa.uint8, sa.uint16, sa.uint32, sa.uint64, sa.float16, sa.float32, sa.float64),
]


@pytest.mark.parametrize("family", CASES)
@on(*EXECUTABLE, by_default=["interp"])
def test_in_jit(family, device):
    agree_in_jit(lines(CASES[family]))


@pytest.mark.parametrize("family", CASES)
@on("interp", "cpu", by_default=["interp"])
def test_outside_jit(family, device):
    agree_at_once(lines(CASES[family]))


@pytest.mark.campaign
@pytest.mark.parametrize("dtype", ["f32", "f64", "i8", "u32", "i64"])
@pytest.mark.parametrize("shape", ["2, 3, 4", "3, 1, 2", "2, 0, 3"])
def test_each_reduction_along_each_set_of_axes(dtype, shape, device):
    texts = []
    for axis, keepdims in itertools.product([None, 0, -1, 1, (0, 2), (-1, 1)], [False, True]):
        names = ["sum", "all", "any", "count_nonzero"] + ["prod"] * (dtype != "i8")
        if "0" not in shape:
            names += ["min", "max", "mean", "var", "std"]
            names += ["argmin", "argmax"] * (not isinstance(axis, tuple))
        calls = (f"xp.{name}(x, axis={axis}, keepdims={keepdims})" for name in names)
        texts.append(f"[x := {dtype}({shape}), {', '.join(calls)}]")
    agree_in_jit(texts)


@pytest.mark.parametrize("text", lines(BAD))
@on("interp")
def test_bad_input_is_an_error_at_the_users_line(text, device):
    assert_refused(text)


def test_dtypes_promote_within_a_kind_and_never_across():
    for first, second in itertools.product(map(np.dtype, DTYPES), repeat=2):
        kinds = {dtype.kind.replace("u", "i") for dtype in (first, second)}
        wanted = np.promote_types(first, second)
        combine = kinds == {wanted.kind.replace("u", "i")}
        assert sa.can_cast(first, second) == (combine and np.can_cast(first, second))
        if combine:
            assert sa.result_type(first, np.zeros(1, second)) == wanted
        else:
            with pytest.raises(sk.CompileError, match="cannot combine"):
                sa.result_type(first, second)


def test_python_scalars_take_the_dtype_that_they_meet():
    assert sa.result_type(sa.uint8, 1, True) == sa.uint8
    assert sa.result_type(sa.asarray(np.zeros(1)), 1, 0.5) == sa.float64
    assert [sa.result_type(x) for x in (True, 1, 0.5)] == [sa.bool, sa.int32, sa.float32]


def test_questions_about_dtypes_and_shapes():
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric"]
    kinds += ["complex floating", sa.int8, np.dtype("f4"), ("bool", sa.float64), ()]
    for dtype, kind in itertools.product(DTYPES, kinds):
        assert sa.isdtype(dtype, kind) is np.isdtype(dtype, kind)
    assert (sa.finfo(sa.float32).eps, sa.finfo(sa.asarray(np.zeros(1))).bits) == (2**-23, 64)
    assert (sa.iinfo(sa.int8).min, sa.iinfo(sa.asarray([1])).max) == (-128, 2**31 - 1)
    assert sa.broadcast_shapes((2, 1), 3, ()) == (2, 3) and sa.broadcast_shapes() == ()


def test_asarray_copies_only_when_it_must_or_is_told_to():
    x = np.arange(6.0).reshape(2, 3)
    for same in sa.asarray(x), sa.asarray(x, copy=False), sa.from_dlpack(x, copy=False):
        assert np.shares_memory(same, x)
    for other in sa.asarray(x, copy=True, device="interp"), sa.from_dlpack(x.T):
        assert not np.shares_memory(other, x) and other.size == 6
    with pytest.raises(sk.CompileError, match="without a copy"):
        sa.asarray(x.T, copy=False)


def test_an_array_describes_and_converts_itself():
    x, one = sa.asarray(np.arange(6, dtype="i2").reshape(2, 3)), sa.asarray([2.5])
    assert (x.shape, x.ndim, x.size, x.dtype, len(x), x.device) == ((2, 3), 2, 6, "i2", 2, "cpu")
    assert x.to_device("cpu").tolist() == np.from_dlpack(x).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert x.__array_namespace__() is sa and x.__dlpack_device__() == (1, 0)
    assert (float(one), int(one), bool(one), complex(one), one.item()) == (2.5, 2, True, 2.5, 2.5)
    assert [5, 6, 7][sa.asarray(1)] == 6 and f"{one:.2f}" == "2.50"
    assert (repr(one), str(one)) == ("Array([2.5], dtype=float32)", "[2.5]")
    assert not np.asarray(x).flags.writeable and np.array(x).flags.writeable
    assert x != "text" and not x == None  # noqa: E711
    with pytest.raises(sk.CompileError, match="Reduce it to one element"):
        bool(x)


@pytest.mark.campaign
@pytest.mark.parametrize("length", [2, 3, 7, 8, 9, 1000, 2**17 + 1])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searchsorted_finds_every_place(length, side, device):
    line, values = np.arange(length) // 2 * 2, np.arange(-1, length + 1)
    assert (
        sa.searchsorted(line, values, side=side).tolist()
        == line.searchsorted(values, side).tolist()
    )


@on("interp")
def test_reports_have_public_types(device):
    assert isinstance(sa.plan(sa.negative, np.ones(2)), sa.Plan)
    assert isinstance(sa.check(sa.negative, np.ones(2)), sa.CheckReport)


@on("interp")
def test_an_augmented_assignment_makes_a_new_array(device):
    x = y = sa.asarray([1, 2])
    y += 1
    assert (x.tolist(), y.tolist()) == ([1, 2], [2, 3])


def _spelt_in_tests():
    return "\n".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))


def test_every_public_name_has_a_test():
    """A test spells it, or takes it from the table of elementwise functions."""
    used = set(re.findall(r"\b(?:sa|xp)\.(\w+)", _spelt_in_tests().replace(BAD, "")))
    assert set(sa.__all__) - used - set(NAMES) == set()


def test_every_method_of_an_array_has_a_test():
    public = {name for name in vars(sa.Array) if not name.startswith("_")}
    spelt = Path(__file__).read_text() + (Path(__file__).parent / "expressions.py").read_text()
    assert public - set(re.findall(r"(?<!xp|np|sa)\.(\w+)", spelt)) == set()


def test_every_operator_of_an_array_is_called_by_a_case(monkeypatch):
    named = {name for name, value in vars(sa.Array).items() if callable(value)}
    operators = {n for n in named if {n, n.replace("__r", "__")} & set(vars(operator))}
    operators -= {"__index__", "__setitem__"}  # which give no array
    called = set()
    for name in operators:
        real = getattr(sa.Array, name)
        noting = lambda *args, name=name, real=real: called.add(name) or real(*args)  # noqa: E731
        monkeypatch.setattr(sa.Array, name, noting)
    for case in map(Case, lines(CASES["operators"]) + lines(CASES["products"])):
        sa.plan(case.ours, *case.operands)
    assert len(operators) >= 36 and operators - called == set()
