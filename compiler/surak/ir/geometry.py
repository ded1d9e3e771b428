"""The sizes of a launch."""

import math
import struct
from dataclasses import dataclass, field

from surak.ir.nodes import Dims, IdKind


@dataclass(frozen=True, slots=True)
class Geometry:
    """How many threads there are along x, y and z, and the block, unless `over` made the launch."""

    extent: Dims
    block: Dims | None
    packed: bytes = field(init=False, repr=False)  # the extent as three i64, ready for a driver

    def __post_init__(self) -> None:
        object.__setattr__(self, "packed", struct.pack("3q", *self.extent))

    @property
    def threads(self) -> int:
        return math.prod(self.extent)

    def size(self, kind: IdKind, axis: int) -> int:
        """The value of `block_dim`, `grid_dim` or `global_dim`."""
        block = self.block[axis] if self.block else 1
        if kind == "block_dim":
            return block
        return self.extent[axis] // block if kind == "grid_dim" else self.extent[axis]
