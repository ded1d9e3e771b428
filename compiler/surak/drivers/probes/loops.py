"""Whether a driver ends a long loop early, and says nothing."""

import numpy as np

from surak.drivers.probes.bench import Bench, Reading, compiled
from surak.lang.arrays import Array
from surak.lang.scalars import i32

TRIPS = 2**20 + 3


def _count(trips: i32, ones: Array[i32], made: Array[i32]) -> None:
    assert len(ones) == 2 and len(made) == 1
    count = i32(0)
    for _ in range(trips):
        count += ones[count & 1]  # from memory, or a compiler would replace the loop by its sum
    made[0] = count


def read(bench: Bench) -> Reading:
    made = np.zeros(1, np.int32)
    bench.run(compiled(_count), 1, np.int32(TRIPS), np.ones(2, np.int32), made)
    if made[0] == TRIPS:
        return Reading("long loops", "", 0, 1)
    return Reading("long loops", "", 1, 1, f"a loop of {TRIPS:,} trips ended after {made[0]:,}")
