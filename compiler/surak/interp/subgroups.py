"""Subgroup operations, for lanes that are whole subgroups in order."""

from typing import Any

import numpy as np

from surak.interp.arithmetic import OPERATIONS
from surak.interp.threads import Batch, Indices


def apply(name: str, batch: Batch, lanes: Indices, args: list[Any]) -> Any:
    within = lanes % batch.block_size
    lane = within % batch.subgroup_size
    present = np.minimum(batch.subgroup_size, batch.block_size - (within - lane))
    first = np.arange(len(lanes)) - lane  # where each one's lane 0 is

    def from_lane(values: Any, source: Indices) -> Any:
        return values[first + np.where((source >= 0) & (source < present), source, lane)]

    if name.startswith("shuffle"):
        k = args[1].astype(np.int64)
        sources = {"shuffle": k, "shuffle_up": lane - k, "shuffle_down": lane + k}
        return from_lane(args[0], sources.get(name, lane ^ k))
    values = args[0].astype(np.uint64) << lane.astype(np.uint64) if name == "ballot" else args[0]
    combine = OPERATIONS[
        {"any": "or", "all": "and", "ballot": "or"}.get(name, name[len("reduce_") :])
    ]
    distance = batch.subgroup_size // 2
    while distance:
        joined = combine(values, from_lane(values, lane + distance))
        values = np.where(lane + distance < present, joined, values)
        distance //= 2
    return values[first]
