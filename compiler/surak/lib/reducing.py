"""`reduce`: each block combines one tile, and the tiles' totals are reduced in turn.

The tree of operations depends on nothing but the length, so every exact device gives the same bits.
"""

# A factory's kernel is annotated with the types that the factory is given.
# mypy: disable-error-code="valid-type"

import functools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

import surak as sk
from surak import Array, i32
from surak.lib import operators
from surak.lib.calling import MOST_ELEMENTS, Call, Data, Device, blocks
from surak.lib.operators import Operator
from surak.runtime import placement

ROW, ROWS = BLOCK = 32, 4
THREADS = ROW * ROWS
RUN = 4  # neighbours that one thread takes: more would spread a row's loads too far
_CHAIN = 8  # where order does not matter, a thread takes this many chains of this many pairs

Reading = Literal["neighbours", "rows", "pairs"]
"""How threads read a tile. Only the first keeps the order, and the last's tile is in two parts."""

TILES: dict[Reading, int] = {
    "neighbours": THREADS * RUN,
    "rows": THREADS * ROW,
    "pairs": THREADS * 2 * _CHAIN * _CHAIN,
}


def reduce(
    x: object, op: Any = "add", identity: Any = None, *, dtype: Any = None, device: Device = None
) -> Any:
    """All of `x` combined, in order, by an associative operator. An empty `x` gives the identity.

    op: "add", "mul", "min", "max", or a function marked `@sk.func` with its `identity`.
    dtype: a number type to cast each element to first.
    """
    if type(x) is np.ndarray and type(op) is str and identity is dtype is None:
        if placement.is_plainly_cpu(device) and (plain := _plain(op, x.dtype, x.shape)):
            return plain(x)
    call = Call("reduce", device)
    values = call.input("x", x)
    operator, identity = operators.read(call, values, op, identity, dtype)
    how: Reading = "pairs" if operator.commutes else "neighbours"
    totals = tile_totals(call, values, operator, identity, how)
    while len(totals) > 1:
        totals = tile_totals(call, totals, operator.on_results, identity, how)
    return totals[0] if values.dtype.kind == "V" else totals.dtype.type(totals[0])


@functools.lru_cache(maxsize=256)
def _plain(op: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> Callable[[Any], Any] | None:
    """The launches for a NumPy array of numbers on `cpu`, or None if it is no such call.

    A sum there is so quick that checking each call afresh would take a tenth of its time.
    """
    element: Any = dtype.type
    if not (operators.is_named(op, dtype) and len(shape) == 1 and shape[0] <= MOST_ELEMENTS):
        return None
    operator, identity = operators.named(op, element, element)
    sizes = [blocks(shape[0], TILES["pairs"])]
    while sizes[-1] > 1:
        sizes.append(blocks(sizes[-1], TILES["pairs"]))
    levels = [(reducing(operator, "pairs")[tiles, BLOCK], tiles) for tiles in sizes]

    def run(x: Any) -> Any:
        for launch, tiles in levels:
            launch(x, identity, totals := np.empty(tiles, element), device="cpu")
            x = totals
        return x[0]

    return run


def tile_totals(call: Call, x: Data, operator: Operator, identity: Any, how: Reading) -> Any:
    tiles = blocks(len(x), TILES[how])
    # On `cpu`, making vectors would show in the time.
    is_plain = call.is_cpu and isinstance(x, np.ndarray) and x.dtype.kind != "V"
    totals = (np.empty if is_plain else call.scratch)(tiles, operator.element)
    try:
        reducing(operator, how)[tiles, BLOCK](x, identity, totals, device=call.device)
    except sk.CompileError as error:
        raise operators.misfit(call, operator, error) from None
    return totals


def reading(operator: Operator) -> Any:
    """A helper that gives an element in the operator's type, or past the end the identity."""
    element, is_cast = operator.element, operator.element != operator.source

    @sk.func
    def read(x: Array[Any], i: i32, identity: Any) -> Any:
        value = identity
        if i < len(x):
            value = element(x[i]) if is_cast else x[i]
        return value

    return read


@functools.lru_cache(maxsize=256)
def reducing(operator: Operator, how: Reading) -> sk.Kernel:
    combine, source, element = operator.combine, operator.source, operator.element
    read, tile, in_order = reading(operator), TILES[how], how == "neighbours"

    @sk.func
    def of_neighbours(x: Array[source], row: i32, identity: element) -> Any:
        first = (row * ROW + sk.thread_idx.x) * RUN
        total = read(x, first, identity)
        for k in range(1, RUN):
            total = combine(total, read(x, first + k, identity))
        return total

    @sk.func
    def of_rows(x: Array[source], row: i32, identity: element) -> Any:
        total, first = identity, row * (ROW * ROW)
        for start in range(first, min(first + ROW * ROW, len(x)), _CHAIN * ROW):
            part = identity
            for k in range(_CHAIN):
                part = combine(part, read(x, start + k * ROW + sk.thread_idx.x, identity))
            total = combine(total, part)
        return total

    @sk.func
    def of_pairs(x: Array[source], row: i32, identity: element) -> Any:
        """A row reads side by side. A core fetches from two halves faster than from one."""
        half, total = sk.grid_dim.x * (tile // 2), identity
        first = row * (_CHAIN * _CHAIN * ROW)
        for start in range(first, min(first + _CHAIN * _CHAIN * ROW, len(x)), _CHAIN * ROW):
            part = identity
            for k in range(_CHAIN):
                i = start + k * ROW + sk.thread_idx.x
                part = combine(part, combine(read(x, i, identity), read(x, half + i, identity)))
            total = combine(total, part)
        return total

    own_total = {"neighbours": of_neighbours, "rows": of_rows, "pairs": of_pairs}[how]

    @sk.kernel
    def reduce_tiles(x: Array[source], identity: element, totals: Array[element]) -> None:
        assert sk.grid_dim.x <= len(totals) <= 2**31 // tile
        assert sk.grid_dim.y == 1
        total = own_total(x, sk.block_idx.x * ROWS + sk.thread_idx.y, identity)

        # Each level of the tree starts at its width. In order, a node combines two neighbours.
        nodes = sk.shared(element, 2 * THREADS)
        t = sk.thread_idx.y * ROW + sk.thread_idx.x
        nodes[THREADS + t] = total
        sk.barrier()
        width = THREADS // 2
        while width > 0:
            if t < width:
                n = width + t
                left, right = (2 * n, 2 * n + 1) if in_order else (n + width, n + 2 * width)
                nodes[n] = combine(nodes[left], nodes[right])
            sk.barrier()
            width //= 2
        if t == 0:
            totals[sk.block_idx.x] = nodes[1]

    return reduce_tiles
