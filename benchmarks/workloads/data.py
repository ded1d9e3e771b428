"""Inputs, outputs and launch sizes."""

import numpy as np
from numpy.typing import DTypeLike

Shape = int | tuple[int, ...]

BLOCK = 256
SQUARE_BLOCK = (16, 16)


class Inputs:
    """Random arrays, the same in every run."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def uniform(
        self, shape: Shape, low: float = 0.0, high: float = 1.0, dtype: DTypeLike = np.float32
    ) -> np.ndarray:
        return self._random.uniform(low, high, shape).astype(dtype)

    def integers(self, shape: Shape, stop: int, dtype: DTypeLike) -> np.ndarray:
        return self._random.integers(0, stop, shape, dtype)

    def whole_floats(self, shape: Shape) -> np.ndarray:
        """Small whole numbers in f32: sums of their products are exact in any order."""
        return self._random.integers(-4, 5, shape, np.int8).astype(np.float32)


def blank(shape: Shape, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An output that is not zeroed, so that an element left unwritten fails the check."""
    return np.full(shape, 113, dtype)


def blocks(threads: int, block: int = BLOCK) -> int:
    return (threads + block - 1) // block


def squares(x_threads: int, y_threads: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """A grid and a block that cover a rectangle of threads."""
    return (blocks(x_threads, SQUARE_BLOCK[0]), blocks(y_threads, SQUARE_BLOCK[1])), SQUARE_BLOCK
