"""Puts values in a NumPy array of any strides, with sentinels before, between and after them."""

import numpy as np


def dtype_of(t):
    return np.dtype(t if t == "bool" else f"{t[0]}{int(t[1:]) // 8}")


def place(t, shape, strides, values, writable):
    """Returns the array, whose `base` is the bytes that it lies among. Strides count elements."""
    dtype, margin = dtype_of(t), 64  # wider than a vector of lanes
    reaches = [max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True)]
    start = margin - sum(reach for reach in reaches if reach < 0)
    total = 2 * margin + 1 + sum(map(abs, reaches))
    memory = np.full(total * dtype.itemsize, 0xA5, np.uint8)
    byte_strides = [stride * dtype.itemsize for stride in strides]
    array = np.ndarray(shape, dtype, memory, start * dtype.itemsize, byte_strides)
    array[...] = np.array(values, dtype).reshape(shape)
    array.flags.writeable = writable
    return array
