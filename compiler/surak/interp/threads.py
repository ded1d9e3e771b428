"""A batch of whole blocks, and who each of its threads is."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.forking import lazy
from surak.ir.geometry import Geometry
from surak.ir.messages import thread_name
from surak.ir.nodes import Id
from surak.ir.ops import SIZE_IDS

Indices = NDArray[np.int64]


class Batch:
    """Threads are numbered through the launch, block after block, with x fastest.

    A launch without blocks is taken to have blocks of one thread.
    """

    def __init__(
        self, geometry: Geometry, first_block: int, blocks: int, subgroup_size: int
    ) -> None:
        self.geometry = geometry
        self.block_dim = geometry.block or (1, 1, 1)
        self.grid_dim = tuple(geometry.size("grid_dim", axis) for axis in range(3))
        self.block_size = math.prod(self.block_dim)
        self.first_block = first_block
        self.first_thread = first_block * self.block_size
        self.blocks = blocks
        self.size = blocks * self.block_size
        self.subgroup_size = subgroup_size
        self.subgroups = -(-self.block_size // subgroup_size)  # in a block
        self._ids: dict[Id, Any] = {}

    @lazy
    def everyone(self) -> Indices:
        return np.arange(self.size, dtype=np.int64)  # under Pyodide the default has 32 bits

    def id_values(self, id_: Id) -> Any:
        """An array with an item for each thread of the batch, or one scalar for all."""
        if id_.kind in SIZE_IDS:
            return id_.type.dtype.type(self.geometry.size(id_.kind, id_.axis))
        if id_.kind == "subgroup_size":
            return id_.type.dtype.type(self.subgroup_size)
        if id_ not in self._ids:
            values = self._coordinate(id_.kind, id_.axis, self.everyone + self.first_thread)
            self._ids[id_] = values.astype(id_.type.dtype)
        return self._ids[id_]

    def _coordinate(self, kind: str, axis: int, thread: Any) -> Any:
        if kind in ("subgroup_id", "lane_id"):
            return divmod(thread % self.block_size, self.subgroup_size)[kind == "lane_id"]
        if kind == "global_idx":
            within = self._coordinate("thread_idx", axis, thread)
            return self._coordinate("block_idx", axis, thread) * self.block_dim[axis] + within
        dims = self.block_dim if kind == "thread_idx" else self.grid_dim
        number = thread if kind == "thread_idx" else thread // self.block_size
        return number // math.prod(dims[:axis]) % dims[axis]

    def block_of(self, thread: Any) -> Any:
        return thread // self.block_size

    def subgroup_of(self, thread: Any) -> Any:
        """Subgroups are numbered through the launch, or through the batch, as the thread is."""
        return (
            self.block_of(thread) * self.subgroups + thread % self.block_size // self.subgroup_size
        )

    def name(self, thread: int) -> str:
        """The name of a thread of the launch, in this batch or an earlier one."""
        point = [self._coordinate("global_idx", axis, int(thread)) for axis in range(3)]
        return thread_name(point, self.geometry.extent, self.geometry.block)
