"""Each instruction as a closure over a frame, which is a list with a slot for each operand."""

import struct
from collections.abc import Callable
from typing import Any, TypeAlias

from surak_models.ptx import collective
from surak_models.ptx.errors import AccessError
from surak_models.ptx.numbers import NUMBERS
from surak_models.ptx.program import Immediate, Instruction, Negated, Operand, Register
from surak_models.ptx.table import meaning_of, widened

Frame: TypeAlias = list[Any]
Step: TypeAlias = Callable[[Frame], None]
THREAD, SINK = 0, 1
_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}


class Layout:
    """The slots of a function's frame, and what they hold at first."""

    def __init__(self) -> None:
        self.template: Frame = [None, None]
        self.slots: dict[Operand, int] = {}

    def slot(self, operand: Operand | None) -> int:
        if operand is None:
            return SINK
        if isinstance(operand, Negated):
            operand = operand.register
        if operand not in self.slots:
            self.slots[operand] = len(self.template)
            self.template.append(self._first_value(operand))
        return self.slots[operand]

    def _first_value(self, operand: Operand) -> int:
        if isinstance(operand, Immediate):
            return int(operand.bits) if operand.type.size else bool(operand.bits)
        junk: int = NUMBERS.unspecified(operand.type)
        # Registers differ, so that two that were never written do not cancel.
        return junk ^ (len(self.template) % 127 << 1) if operand.type.size else junk


def step_of(layout: Layout, instruction: Instruction) -> Step:
    """For an instruction that neither jumps nor waits."""
    step = _BUILDERS[instruction.kind](layout, instruction)
    if instruction.guard is None:
        return step
    guard, wanted = layout.slot(instruction.guard), isinstance(instruction.guard, Register)

    def guarded(frame: Frame) -> None:
        if frame[guard] == wanted:
            step(frame)

    return guarded


def _compute(layout: Layout, instruction: Instruction) -> Step:
    meaning, t = meaning_of(instruction)
    reads = [layout.slot(x) for x in instruction.operands]
    writes = [layout.slot(x) for x in instruction.results]
    result, (a, b, c, *_) = writes[0], (*reads, SINK, SINK)

    def unary(frame: Frame) -> None:
        frame[result] = meaning(NUMBERS, t, frame[a])

    def binary(frame: Frame) -> None:
        frame[result] = meaning(NUMBERS, t, frame[a], frame[b])

    def ternary(frame: Frame) -> None:
        frame[result] = meaning(NUMBERS, t, frame[a], frame[b], frame[c])

    def longer(frame: Frame) -> None:
        frame[result] = meaning(NUMBERS, t, *[frame[x] for x in reads])

    def several(frame: Frame) -> None:
        for slot, value in zip(
            writes, meaning(NUMBERS, t, *[frame[x] for x in reads]), strict=True
        ):
            frame[slot] = value

    return several if len(writes) > 1 else (unary, binary, ternary, longer)[min(len(reads), 4) - 1]


def _access(
    layout: Layout, instruction: Instruction, count: int, use: str
) -> tuple[Callable[[Frame], tuple[bytearray, int, str]], struct.Struct]:
    """How to find an access's bytes, and their format."""
    base, offset, space = layout.slot(instruction.base), instruction.offset, instruction.space
    form = struct.Struct("<" + _CODES[instruction.type.size] * count)
    size, mask = form.size, (1 << (64 if space in ("global", "generic") else 32)) - 1

    def reach(frame: Frame) -> Any:
        try:
            return frame[THREAD].reach(space, (frame[base] + offset) & mask, size, use)
        except AccessError as error:
            reason = f"{error.reason}, in {frame[THREAD]}"
            raise AccessError(reason, instruction.line, instruction.text) from None

    return reach, form


def _load(layout: Layout, instruction: Instruction) -> Step:
    t, results = instruction.type, instruction.results
    use = "nc" if "nc" in instruction.modifiers else "read"
    reach, form = _access(layout, instruction, len(results), use)
    writes = [layout.slot(x) for x in results]
    first = writes[0]

    def plain(frame: Frame) -> None:
        data, offset, _ = reach(frame)
        (frame[first],) = form.unpack_from(data, offset)

    def general(frame: Frame) -> None:
        data, offset, _ = reach(frame)
        for slot, result, x in zip(writes, results, form.unpack_from(data, offset), strict=True):
            frame[slot] = widened(NUMBERS, result, t, x)

    return plain if [x.type.bits if x else 0 for x in results] == [t.bits] else general


def _store(layout: Layout, instruction: Instruction) -> Step:
    reads, mask = [layout.slot(x) for x in instruction.operands], instruction.type.mask
    reach, form = _access(layout, instruction, len(reads), "write")
    first = reads[0]

    def scalar(frame: Frame) -> None:
        data, offset, _ = reach(frame)
        form.pack_into(data, offset, frame[first] & mask)

    def vector(frame: Frame) -> None:
        data, offset, _ = reach(frame)
        form.pack_into(data, offset, *[frame[x] & mask for x in reads])

    return vector if len(reads) > 1 else scalar


def _atomic(layout: Layout, instruction: Instruction) -> Step:
    reads, name, t = (
        [layout.slot(x) for x in instruction.operands],
        instruction.name,
        instruction.type,
    )
    result = layout.slot(instruction.results[0] if instruction.results else None)
    reach, form = _access(layout, instruction, 1, "atomic")

    def atomic(frame: Frame) -> None:
        data, offset, space = reach(frame)
        with frame[THREAD].launch.memory.lock:
            (old,) = form.unpack_from(data, offset)
            new = collective.atomic(NUMBERS, name, t, space, old, *[frame[x] for x in reads])
            form.pack_into(data, offset, new)
        frame[result] = old

    return atomic


def _fence(layout: Layout, instruction: Instruction) -> Step:
    """Memory is sequentially consistent here, so a fence has nothing to do."""
    return lambda frame: None


_BUILDERS = {
    "compute": _compute,
    "load": _load,
    "store": _store,
    "atomic": _atomic,
    "fence": _fence,
}
STRAIGHT = frozenset(_BUILDERS)
