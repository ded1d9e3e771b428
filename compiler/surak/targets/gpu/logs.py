"""How a kernel tells the host of a fault or a `print`: through two arrays of u32, zeroed at first.

The fault log is the number of a message, counted from 1, then the hardware's `thread_idx` and
`block_idx`, then the message's values. The first thread to set the number writes the rest.

The print log is a count of entries, and then the entries, all as long as the longest. Each is the
number of a message, counted from 1, and its values. The count passes `PRINTS` if some were lost.
"""

from collections.abc import Iterable, Sequence

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, const, op
from surak.ir.types import I32, U32
from surak.position import Pos
from surak.targets.gpu import words
from surak.targets.gpu.parameters import Parameters

PRINTS = 1 << 16
FAULT_HEAD = 7
_WHO: tuple[ir.IdKind, ...] = ("thread_idx", "block_idx")
_ZERO = const(0, U32)


def most_words(messages: Iterable[ir.Message]) -> int:
    return max((sum(map(words.count, message.types)) for message in messages), default=0)


class FaultLog:
    def __init__(self, body: ir.Body, parameters: Parameters, block: ir.Dims | None) -> None:
        self._block = block
        self._numbers = _numbers(walk.find(body, ir.Check))
        self.messages, pos = tuple(self._numbers), parameters.pos
        self._log = ir.Array("faults", U32, 1, "global", None, pos)
        self._number = ir.Var("fault", U32, pos)
        self._values = [ir.Var("fault_value", U32, pos) for _ in range(most_words(self.messages))]
        if self.messages:
            parameters.sources[self._log] = "faults"

    def note(self, check: ir.Check, length: int) -> ir.Body:
        """Keep what the failed check has to say, for a shared `report` of that many words."""
        entry = _entry(self._numbers, check, length)
        pairs = zip((self._number, *self._values[:length]), entry, strict=True)
        return tuple(ir.Assign(var, value, check.pos) for var, value in pairs)

    def report(self, checks: Sequence[ir.Check]) -> ir.Body:
        pos = checks[0].pos
        who = [self._id(kind, axis) for kind in _WHO for axis in range(3)]
        values = self._values[: most_words(check.message for check in checks)]
        earlier = ir.Var("earlier_fault", U32, pos)
        stores = _stores(self._log, const(1, I32), [*who, *values], pos)
        return (
            ir.Atomic(earlier, "cas", self._log, (const(0, I32),), (_ZERO, self._number), pos),
            ir.If(op("eq", earlier, 0), stores, (), pos),
        )

    def _id(self, kind: ir.IdKind, axis: int) -> ir.Expr:
        is_flat = kind == "thread_idx" and self._block and self._block[axis] == 1
        return _ZERO if is_flat else cast(ir.Id(kind, axis, I32), U32)


def lower_prints(body: ir.Body, parameters: Parameters) -> tuple[ir.Body, tuple[ir.Message, ...]]:
    numbers = _numbers(walk.find(body, ir.Print))
    if not numbers:
        return body, ()
    log, length = ir.Array("prints", U32, 1, "global", None, parameters.pos), most_words(numbers)
    parameters.sources[log] = "prints"

    def lower(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.Print):
            return (stmt,)
        pos, count = stmt.pos, (const(0, I32),)
        slot, start = ir.Var("slot", U32, pos), ir.Var("entry", I32, pos)
        write = (
            ir.Assign(start, op("add", op("mul", cast(slot, I32), 1 + length), 1), pos),
            *_stores(log, start, _entry(numbers, stmt, 0), pos),
        )
        keep_from_wrapping = ir.Atomic(None, "min", log, count, (const(PRINTS + 1, U32),), pos)
        return (
            ir.Atomic(slot, "add", log, count, (const(1, U32),), pos),
            ir.If(op("lt", slot, PRINTS), write, (keep_from_wrapping,), pos),
        )

    return walk.map_body(body, lower), tuple(numbers)


def _numbers(stmts: Iterable[ir.Check | ir.Print]) -> dict[ir.Message, int]:
    messages = dict.fromkeys(stmt.message for stmt in stmts)
    return {message: number for number, message in enumerate(messages, 1)}


def _entry(numbers: dict[ir.Message, int], stmt: ir.Check | ir.Print, least: int) -> list[ir.Expr]:
    values = [word for value in stmt.values for word in words.split(value)]
    return [const(numbers[stmt.message], U32), *values, *[_ZERO] * (least - len(values))]


def _stores(log: ir.Array, start: ir.Expr, values: Sequence[ir.Expr], pos: Pos) -> ir.Body:
    def at(k: int) -> ir.Expr:
        return const(start.value + k, I32) if isinstance(start, ir.Const) else op("add", start, k)

    return tuple(
        ir.Store(log, (at(k),), value, pos) for k, value in enumerate(values) if value != _ZERO
    )
