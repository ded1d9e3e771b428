"""Cutting a launch into grids that a device can take. Blocks may run in any order."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from surak.drivers.gpu.backend import Limits
from surak.ir.geometry import Geometry
from surak.ir.nodes import Dims
from surak.targets.gpu.form import DEEPEST_BLOCK, FREE_BLOCK_THREADS, SUBGROUP_SIZE


class Piece(NamedTuple):
    first: Dims
    grid: Dims


def chosen_block(extent: Dims, axes: tuple[int, ...]) -> Dims:
    """For a kernel that names no block. In two or three axes, a tile keeps neighbours together."""
    long = [axis for axis in axes if extent[axis] > 1]
    block, room = [1, 1, 1], FREE_BLOCK_THREADS
    for most in (SUBGROUP_SIZE, FREE_BLOCK_THREADS):
        for axis in long:
            needed = 1 << (extent[axis] - 1).bit_length()
            length = min(needed, most, block[axis] * room, DEEPEST_BLOCK if axis == 2 else most)
            room //= length // block[axis]
            block[axis] = length
    return block[0], block[1], block[2]


def pieces(geometry: Geometry, block: Dims, hardware: Dims, limits: Limits) -> Iterator[Piece]:
    """`block` is the one that the launch is counted in, and `hardware` the one that is launched."""
    axes = []
    for axis in range(3):
        count = -(-geometry.extent[axis] // block[axis])
        most = min(limits.grid[axis], limits.extent[axis] // hardware[axis])
        axes.append([(first, min(most, count - first)) for first in range(0, count, most)])
    for x, y, z in itertools.product(*axes):
        yield Piece((x[0], y[0], z[0]), (x[1], y[1], z[1]))
