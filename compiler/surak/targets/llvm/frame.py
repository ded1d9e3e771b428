"""What the statements of one generated function can see: ids, parameters, arrays, messages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from surak.ir import nodes as ir
from surak.ir.types import I64
from surak.targets.llvm import abi
from surak.targets.llvm.builder import Block
from surak.targets.llvm.lanes import ByLane, Lanes, Value, constant
from surak.targets.llvm.memory import Storage


@dataclass
class Frame:
    lanes: Lanes
    messages: dict[ir.Message, int]
    function_name: Callable[[ir.Function], str]
    failed: Block  # where control goes after a fault
    record: str | None = None
    context: str = "null"
    leaves: dict[ir.Var | ir.Id | ir.Extent, Value] = field(default_factory=dict)
    thread: Sequence[Value] = ()  # the global id
    storage: dict[ir.Array, Storage] = field(default_factory=dict)
    lengths: dict[ir.Array, int | str] = field(default_factory=dict)  # elements, if declared

    def fault(self, message: ir.Message, values: Sequence[Value], lanes_at_fault: Value) -> None:
        """Note the first of these lanes and leave. Nothing else of the launch need run."""
        if self.record is not None:
            lane = self.lanes.first(lanes_at_fault)
            number = constant(self.messages[message], I64)
            words = [number, *(self.lanes.lane(v, lane) for v in (*self.thread, *values))]
            self._write_words(words, self.record)
        self.lanes.b.jump(self.failed)

    def out_of_memory(self) -> None:
        assert self.record is not None
        self._write_words([constant(abi.OUT_OF_MEMORY, I64)], self.record)
        self.lanes.b.jump(self.failed)

    def print(self, message: ir.Message, values: Sequence[Value], mask: Value) -> None:
        b = self.lanes.b
        words = b.slot(f"[{len(values) + 1} x i64]", 8)
        columns = [ByLane(self.lanes, value) for value in values]
        with self.lanes.each(mask) as lane:
            self._write_words([column[lane] for column in columns], words)
            number = f"i64 {self.messages[message]}"
            b.call("void", "surak.print", f"ptr {self.context}", number, f"ptr {words}")

    def _write_words(self, values: Sequence[Value], words: str) -> None:
        for count, value in enumerate(values):
            self.lanes.write(value, self.lanes.b.element("i64", words, count))
