"""Edges in an RGB image: a blur and then Sobel's operator, with arithmetic on bytes."""

import numpy as np

import surak as sk
from surak import Array2, Array3, i32, u8

SMOOTH = (1, 2, 1)
LUMA = (77, 150, 29)  # the share of red, green and blue in brightness, out of 256


@sk.func
def sample(image: Array3[u8], row: int, column: int, channel: int) -> i32:
    """Past an edge, the nearest pixel. It is an i32, since sums and products of u8 wrap at 256."""
    height, width, _ = image.shape
    return image[min(max(row, 0), height - 1), min(max(column, 0), width - 1), channel]


@sk.func
def brightness(image: Array3[u8], row: int, column: int) -> i32:
    total = 0
    for channel in range(3):
        total += LUMA[channel] * sample(image, row, column, channel)
    return total >> 8


@sk.kernel
def blur(image: Array3[u8], out: Array3[u8]) -> None:
    assert image.shape == out.shape == (sk.global_dim.y, sk.global_dim.x, 3)
    row, column = sk.global_idx.y, sk.global_idx.x
    for channel in range(3):
        total = 0
        for i in range(3):
            for j in range(3):
                total += SMOOTH[i] * SMOOTH[j] * sample(image, row + i - 1, column + j - 1, channel)
        out[row, column, channel] = u8(total // 16)


@sk.kernel
def sobel(image: Array3[u8], edges: Array2[u8]) -> None:
    assert image.shape == (sk.global_dim.y, sk.global_dim.x, 3)
    assert edges.shape == (sk.global_dim.y, sk.global_dim.x)
    row, column = sk.global_idx.y, sk.global_idx.x
    across = down = 0
    for i in range(3):
        for j in range(3):
            level = brightness(image, row + i - 1, column + j - 1)
            across += SMOOTH[i] * (j - 1) * level
            down += (i - 1) * SMOOTH[j] * level
    edges[row, column] = u8(min(abs(across) + abs(down), 255))


def correlate(plane: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """NumPy's answer for one channel and a 3 x 3 window."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(plane, 1, "edge"), (3, 3))
    return np.tensordot(windows, weights)


if __name__ == "__main__":
    image = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
    blurred, edges = np.empty_like(image), np.empty(image.shape[:2], np.uint8)
    blur.over(edges.shape[::-1])(image, blurred)
    sobel.over(edges.shape[::-1])(blurred, edges)

    bell, slope = np.outer(SMOOTH, SMOOTH), np.outer(SMOOTH, (-1, 0, 1))
    assert np.array_equal(
        blurred, np.dstack([correlate(image[..., c], bell) // 16 for c in range(3)])
    )
    grey = blurred @ np.array(LUMA) >> 8
    strength = abs(correlate(grey, slope)) + abs(correlate(grey, slope.T))
    assert np.array_equal(edges, np.minimum(strength, 255))
    print(edges[0, :8])
