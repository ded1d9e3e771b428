"""Reading the sizes of a launch."""

import math
import operator
from typing import Any

import numpy as np

from surak import limits
from surak.errors import LaunchError
from surak.ir.geometry import Geometry
from surak.ir.messages import shown
from surak.ir.nodes import Dims
from surak.ir.types import I32, Type
from surak.position import calling_line

_MAX_THREADS = 1 << 62
WIDER_INDEX = "Give the kernel 64-bit ids and lengths with @sk.kernel(index=i64)."


def key(given: Any) -> object:
    """Equal only for sizes that are read alike: 4.0 and True equal ints, but are not accepted."""
    if type(given) is int:
        return given
    if type(given) is tuple:
        if len(given) == 2 and type(given[0]) is int and type(given[1]) is int:
            return given
        return tuple([part if type(part) is int else key(part) for part in given])
    return int(given) if isinstance(given, np.integer) else object()


def _dims(what: str, given: Any, least: int) -> Dims:
    parts = given if isinstance(given, tuple | list) else (given,)
    try:
        sizes = [operator.index(part) for part in parts if not isinstance(part, bool)]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) == len(parts) <= 3:
        cause = f"the {what} must be an int or a tuple of 1 to 3 ints, not {shown(given)}"
        raise LaunchError(cause, calling_line(), "Give whole numbers, x first; divide with //.")
    if min(sizes) < least:
        cause = f"the {what} is {shown(given)}, but each size must be at least {least}"
        remedy = "Skip the launch when there is no work, or use kernel.over(n), where n may be 0."
        raise LaunchError(cause, calling_line(), remedy)
    x, y, z = (*sizes, 1, 1)[:3]
    return x, y, z


def rank(given: Any) -> int:
    return len(given) if isinstance(given, tuple | list) else 1


def block_dims(block: Any) -> Dims:
    dims = _dims("block", block, 1)
    if math.prod(dims) > limits.BLOCK_THREADS:
        cause = f"a block of {shown(math.prod(dims))} threads is over the limit of "
        cause += str(limits.BLOCK_THREADS)
        raise LaunchError(cause, calling_line(), "Use smaller blocks, and more of them.")
    return dims


def of_grid(grid: Any, block: Any, index_type: Type) -> Geometry:
    blocks, threads = _dims("grid", grid, 1), block_dims(block)
    extent = blocks[0] * threads[0], blocks[1] * threads[1], blocks[2] * threads[2]
    return _within_limits(extent, threads, index_type)


def of_shape(shape: Any, index_type: Type) -> Geometry:
    return _within_limits(_dims("shape", shape, 0), None, index_type)


def _within_limits(extent: Dims, block: Dims | None, index_type: Type) -> Geometry:
    most, threads = min(index_type.max, _MAX_THREADS), max(math.prod(extent), *extent)
    if threads > most:
        remedy = WIDER_INDEX if index_type is I32 else "Launch fewer threads."
        cause = f"a launch of {shown(threads)} threads is over the limit of {most}"
        raise LaunchError(cause, calling_line(), remedy)
    return Geometry(extent, block)
