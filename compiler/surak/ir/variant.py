"""What a launch fixes about a kernel before code is made for it."""

from dataclasses import dataclass, field, replace
from typing import Literal

from surak.ir.nodes import Array, Dims, Kernel
from surak.ir.proof import NO_PROOF, Proof

Layout = Literal["contiguous", "rows", "columns", "strided"]
"""C order with no gaps; no gaps along the last axis; none along the first; any strides."""


@dataclass(frozen=True)
class Variant:
    """`layouts` and `same_as` have an item for each array parameter, in order.

    `same_as` numbers the first of them that is the very same array, which is usually itself.
    """

    block: Dims | None
    layouts: tuple[Layout, ...]
    same_as: tuple[int, ...]
    proof: Proof = field(default=NO_PROOF, repr=False)  # it shows in the guarded kernel's text
    capacities: tuple[int, ...] = ()  # of the shared arrays that a launch sizes, if code must know
    trusts_loops: bool = False  # to run to their end, even on a kind of driver that may cap them
    fills_blocks: bool = False  # that a target chose, so that no thread is surplus
    split: tuple[int, ...] = ()  # the arrays of records that are kept as a column for each field
    on_device: tuple[int, ...] = ()  # the arrays with gaps that are in a GPU's memory already

    @classmethod
    def plain(cls, kernel: Kernel, block: Dims | None) -> "Variant":
        """Separate, contiguous arrays."""
        count = len(array_params(kernel))
        layout: Layout = "contiguous"
        return cls(block, (layout,) * count, tuple(range(count)))

    def packed(self) -> "Variant":
        """As a GPU finds the arrays, since the host's views are packed on their way there."""
        layouts: list[Layout] = [
            "strided" if k in self.on_device else "contiguous" for k in range(len(self.layouts))
        ]
        return replace(self, layouts=tuple(layouts))

    def aliases(self, kernel: Kernel) -> dict[Array, Array]:
        arrays = array_params(kernel)
        return {arrays[k]: arrays[first] for k, first in enumerate(self.same_as) if first != k}


def array_params(kernel: Kernel) -> list[Array]:
    return [param for param in kernel.params if isinstance(param, Array)]
