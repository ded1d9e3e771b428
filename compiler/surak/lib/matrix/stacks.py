"""Treating a matrix and a stack of matrices alike."""

from typing import Any

import surak as sk

RANKS = (2, 3)
LARGEST = 2**31 - 1  # index


def array_type(element: Any, rank: int) -> Any:
    generic: Any = sk.Array3 if rank == 3 else sk.Array2
    return generic[element]


@sk.func
def layers(x: Any) -> int:
    return len(x) if x.ndim == 3 else 1


@sk.func
def at(x: Any, layer: int, row: int, column: int) -> Any:
    """A lone matrix stands for every layer of a stack."""
    return x[layer, row, column] if x.ndim == 3 else x[row, column]


@sk.func
def at_or_zero(x: Any, layer: int, row: int, column: int) -> Any:
    """Zeros lie below a matrix, and to its right."""
    return at(x, layer, row, column) if row < x.shape[-2] and column < x.shape[-1] else 0


@sk.func
def put(x: Any, layer: int, row: int, column: int, value: Any) -> None:
    if x.ndim == 3:
        x[layer, row, column] = value
    else:
        x[row, column] = value
