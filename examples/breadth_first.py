"""Breadth-first search of a graph in CSR form, as a worklist: each round is one level."""

from typing import Any

import numpy as np

import surak as sk
from surak import Array, i32, lib

UNREACHED = -1


@sk.func
def visit(
    node: i32, queue: Any, offsets: Array[i32], targets: Array[i32], depths: Array[i32]
) -> None:
    # Other threads may be trying to claim this node, so it is read atomically too.
    depth = sk.atomic_add(depths, node, 0)
    for edge in range(offsets[node], offsets[node + 1]):
        neighbour = targets[edge]
        if sk.atomic_cas(depths, neighbour, UNREACHED, depth + 1) == UNREACHED:
            lib.push(queue, neighbour)


@sk.kernel
def start(depths: Array[i32], source: i32) -> None:
    i = sk.global_idx.x
    if i < len(depths):
        depths[i] = 0 if i == source else UNREACHED


def depths_from(source: int, offsets: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each node's distance from `source`. Node v leads to targets[offsets[v] : offsets[v + 1]]."""
    nodes = len(offsets) - 1
    depths = sk.zeros(nodes, i32)
    if nodes:
        start.over(nodes)(depths, source)
        # A node is pushed only by the thread that claims it, so no level has more than `nodes`.
        lib.run_worklist(visit, [source], offsets, targets, depths, capacity=nodes)
    return depths.numpy()


if __name__ == "__main__":
    # Node v has edges to 2v + 1 and 2v + 2, so the levels are those of a binary tree.
    offsets = np.minimum(2 * np.arange(1001, dtype=np.int32), 999)
    depths = depths_from(0, offsets, np.arange(1, 1000, dtype=np.int32))
    assert depths.tolist() == [(v + 1).bit_length() - 1 for v in range(1000)]
    print(np.bincount(depths))
