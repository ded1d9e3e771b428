"""What the statements of one generated function can see: ids, arrays, messages and fuel."""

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
    fuel: str = "null"  # where it is; see `abi`
    tolls: dict[ir.Label, str] = field(default_factory=dict)  # for a trip of each loop that pays

    def spend(self, operations: str) -> None:
        """Take from the fuel. If it runs out, poll, and leave if the launch must stop."""
        b = self.lanes.b
        left = b.let(f"sub i64 {b.let(f'load i64, ptr {self.fuel}')}, {operations}")
        b.do(f"store i64 {left}, ptr {self.fuel}")
        empty = b.new_block("poll")
        b.go_on_if(b.let(f"icmp sge i64 {left}, 0"), empty)
        onward = b.block
        with b.at(empty):
            b.do(f"store i64 {abi.FUEL}, ptr {self.fuel}")
            b.module.declarations["surak.poll"] = "declare i1 @surak.poll(ptr) cold nounwind"
            b.branch(b.call("i1", "surak.poll", f"ptr {self.context}"), self.failed, onward)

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
            stops = b.call("i1", "surak.print", f"ptr {self.context}", number, f"ptr {words}")
            b.go_on_if(b.let(f"xor i1 {stops}, true"), self.failed)

    def _write_words(self, values: Sequence[Value], words: str) -> None:
        for count, value in enumerate(values):
            self.lanes.write(value, self.lanes.b.element("i64", words, count))
