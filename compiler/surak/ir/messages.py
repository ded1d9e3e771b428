"""The words of faults and prints, so that every device reports one in the same way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surak.errors import KernelFault
from surak.ir.nodes import Access, Dims, Expr, Message
from surak.position import Pos


def message(template: str, values: Sequence[Expr], pos: Pos, remedy: str) -> Message:
    """A message from the compiler's own text, with `{}` for each value."""
    types = tuple(value.type for value in values)
    return Message(tuple(template.split("{}")), ("",) * len(types), types, pos, remedy)


def bounds_message(access: Access, axis: int, index: Expr, extent: Expr) -> Message:
    array = access.array
    where = f"`{array.name}`" if array.rank == 1 else f"axis {axis} of `{array.name}`"
    return message(
        f"index {{}} is out of bounds for {where}, whose length is {{}}",
        (index, extent),
        access.pos,
        "Guard the access with an `if`. Only a negative literal counts from the end.",
    )


def render(message: Message, values: Sequence[Any]) -> str:
    """The text, given a NumPy scalar for each value."""
    shown = [
        format(value.item(), spec) if spec else str(value)
        for value, spec in zip(values, message.specs, strict=True)
    ]
    return "".join(a + b for a, b in zip(message.parts, [*shown, ""], strict=True))


def thread_name(global_idx: Sequence[int], extent: Dims, block: Dims | None) -> str:
    """`thread 3 of block 1`, or `thread (3, 4)` in a launch without blocks."""
    rank = max([1] + [axis + 1 for axis in range(3) if extent[axis] > 1])

    def point(values: Any) -> str:
        return str(int(values[0])) if rank == 1 else str(tuple(map(int, values[:rank])))

    if block is None:
        return f"thread {point(global_idx)}"
    block_idx, thread_idx = np.divmod(global_idx, block)
    return f"thread {point(thread_idx)} of block {point(block_idx)}"


def fault(kernel: str, message: Message, values: Sequence[Any], thread: str) -> KernelFault:
    cause = f"{render(message, values)}, in {kernel}"
    return KernelFault(cause, [(message.pos, thread)], message.remedy)
