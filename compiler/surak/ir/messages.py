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
    where = f"`{array.name}`" if len(access.index) == 1 else f"axis {axis} of `{array.name}`"
    if access.field is not None and axis >= array.rank:
        where = f"`{array.name}{access.field.name}`"
    return message(
        f"index {{}} is out of bounds for {where}, whose length is {{}}",
        (index, extent),
        access.pos,
        "Guard the access with an `if`. Only a negative literal counts from the end.",
    )


def shown(thing: object) -> str:
    """`repr`, which by itself refuses an integer of thousands of digits."""
    if isinstance(thing, tuple | list):
        return f"({', '.join(map(shown, thing))})"
    is_huge = isinstance(thing, int) and thing.bit_length() > 256
    return f"<an integer of {thing.bit_length()} bits>" if is_huge else repr(thing)  # type: ignore[attr-defined]


def render(message: Message, values: Sequence[Any]) -> str:
    """The text, given a NumPy scalar for each value."""
    texts = map(_formatted, values, message.specs)
    return "".join(a + b for a, b in zip(message.parts, [*texts, ""], strict=True))


def _formatted(value: Any, spec: str) -> str:
    if spec.startswith("!"):
        return format(str(value), spec[1:])
    return format(value.item(), spec) if spec else str(value)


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
