"""Every kernel of the library, and what is proved of it. The tests hold each entry to its word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import surak as sk
from surak.lib import (
    bitonic,
    compacting,
    counting,
    operators,
    queueing,
    radix,
    reducing,
    row_scans,
    scanning,
)
from surak.lib.matrix import strips, sums, tiles, transposing
from surak.runtime import words


@dataclass(frozen=True)
class Entry:
    """A kernel, or one that a factory made, as the library launches it.

    All five properties are proved for all launches with `block`, but for those in `unknown`, which
    maps each to a sentence on why. A generic kernel has example `args`. A `label` tells apart the
    entries of one kernel.
    """

    kernel: sk.Kernel
    block: int | tuple[int, ...] = 256
    args: Sequence[Any] | None = None
    unknown: Mapping[str, str] = field(default_factory=dict)
    label: str = ""

    @property
    def name(self) -> str:
        module = self.kernel.__module__.removeprefix("surak.lib.")
        return f"{module}.{self.kernel.__name__}" + (f"[{self.label}]" if self.label else "")


def _arrays(*elements: Any) -> list[Any]:
    return [np.zeros(1, element) for element in elements]


CATALOGUE: list[Entry] = []

_SUM, _ = operators.named("add", sk.f32, sk.f32)
_KEYS = _arrays(sk.i32, sk.i32)
_FLOATS = [*_arrays(sk.f32, sk.f32), sk.f32(1), sk.f32(0), *_arrays(sk.i32)]
CATALOGUE += [
    *(Entry(reducing.reducing(_SUM, how), reducing.BLOCK, label=how) for how in reducing.TILES),
    Entry(row_scans.row_scanning(_SUM, False), row_scans.BLOCK),
    Entry(row_scans.row_scanning(_SUM, True), row_scans.CPU_BLOCK, label="cpu"),
    Entry(scanning.scanning(_SUM), reducing.THREADS),
    Entry(counting.clear),
    Entry(counting.count_keys, args=_KEYS),
    Entry(counting.count_keys_in_shared, counting.BLOCK, _KEYS),
    Entry(counting.count_floats, args=_FLOATS),
    Entry(counting.count_floats_in_shared, counting.BLOCK, _FLOATS),
    Entry(compacting.marking(compacting.is_set), compacting.BLOCK, _arrays(bool, sk.u32, sk.i32)),
    Entry(compacting.find_groups),
    Entry(
        compacting.gather_marked, compacting.GROUP, _arrays(sk.f32, sk.u32, sk.i32, sk.i32, sk.f32)
    ),
]

_MATRICES, _STACKS = sums.Form(sk.f32), sums.Form(sk.i64, 3, 3, 3)
CATALOGUE += [
    Entry(strips.strips_kernel(_MATRICES, strips.Tile(6, 4, 16)), (16, 1, 1)),
    Entry(strips.strips_kernel(_STACKS, strips.Tile(1, 2, 4)), (4, 1, 1), label="stacked rows"),
    Entry(tiles.tiles_kernel(_MATRICES), tiles.BLOCK),
    Entry(tiles.tiles_kernel(_STACKS), tiles.BLOCK, label="stacks"),
    Entry(sums.dots_kernel(_STACKS)),
    Entry(sums.add_runs_kernel(sk.f32, 2)),
    Entry(transposing.squares_kernel(sk.f32, 3, 32), (32, 8, 1)),
    Entry(transposing.lines_kernel(sk.f32, 3, True), (16, 16)),
]


@sk.func
def _count_down(n: sk.i32, queue: Any) -> None:
    """Stands for a user's helper, whose own verdicts are added to a round's."""
    if n > 0:
        queueing.push(queue, n - 1)


_TABLE = np.zeros((1, 2), np.uint32)
_COUNTING = [_TABLE, 0, 0, *_arrays(sk.i32)]
_KEPT = bitonic.keeping(bitonic.default_less(np.dtype(np.float32)))
_NETWORK, _IN_LANES = bitonic.network(_KEPT, False), bitonic.network(_KEPT, True)
_ITEM = words.codec(sk.i32)
CATALOGUE += [
    Entry(radix.word_reader(np.dtype(np.float64)), args=[*_arrays(sk.f64), False, _TABLE]),
    Entry(radix.count_digits, radix.TEAM, args=[*_COUNTING, radix.TILE, 2]),
    Entry(radix.count_digits, 1, args=[*_COUNTING, radix.CPU_TILE, 1], label="cpu"),
    Entry(radix.move_rows, radix.TEAM, args=[*_COUNTING, _TABLE, radix.TILE, 2]),
    Entry(radix.move_rows, 1, args=[*_COUNTING, _TABLE, radix.CPU_TILE, 1], label="cpu"),
    Entry(radix.fetch, args=[*_arrays(sk.f32), _TABLE, *_arrays(sk.f32)]),
    Entry(radix.restorer(np.dtype(np.int32)), args=[_TABLE, *_arrays(sk.i32)]),
    Entry(_NETWORK.sort_tiles, args=_arrays(sk.f32, sk.f32)),
    Entry(_NETWORK.pair_tiles, args=[*_arrays(sk.f32, sk.f32), 3, True, 1]),
    Entry(_NETWORK.halve_tiles, args=_arrays(sk.f32, sk.f32)),
    Entry(_IN_LANES.sort_tiles, args=_arrays(sk.f32, sk.f32), label="cpu"),
    Entry(_IN_LANES.halve_tiles, args=_arrays(sk.f32, sk.f32), label="cpu"),
    Entry(queueing.seeder(_ITEM), args=[*_arrays(sk.i32), _TABLE]),
    Entry(queueing.round_kernel(_count_down, _ITEM, 0), label="a worklist's round"),
]
