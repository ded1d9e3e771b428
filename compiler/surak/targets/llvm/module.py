"""A whole LLVM module for one variant of a kernel. `abi` says what it defines."""

from collections import Counter

from surak import debug
from surak.forking import lazy
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.text import kernel_text
from surak.ir.variant import Variant, array_params
from surak.passes import pipeline
from surak.passes.proved import guard_unproved
from surak.targets.llvm import abi, blocks, rows
from surak.targets.llvm.arrays import Arguments, Scratch
from surak.targets.llvm.builder import Builder, Module
from surak.targets.llvm.control import scalar_code
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import Lanes, Value, scalar_type
from surak.targets.llvm.plan import TARGET, Plan, prepare
from surak.targets.llvm.plan import Machine as Machine
from surak.targets.llvm.prices import BRIEF, Prices, evaluated
from surak.targets.llvm.tallies import Tallies

PROBES = '"probe-stack"="inline-asm"'  # or a large frame could step over a stack's guard page


class Source:
    """Making one costs little: enough to look its code up in the cache, and to read its faults."""

    def __init__(
        self, kernel: ir.Kernel, variant: Variant, machine: Machine, is_watchful: bool = False
    ) -> None:
        self.kernel = guard_unproved(kernel, variant.proof)
        self.variant = variant
        self.machine = machine
        self.is_watchful = is_watchful
        every = list(walk.statements(self.kernel.requires + self.kernel.body))
        self.messages = [stmt.message for stmt in every if isinstance(stmt, ir.Check | ir.Print)]
        self.prints = any(isinstance(stmt, ir.Print) for stmt in every)
        self.record_words = abi.RECORD_HEAD + max((len(m.types) for m in self.messages), default=0)

    def description(self) -> str:
        """A text that determines the code."""
        return f"{self.machine} {self.is_watchful}\n{self.variant}\n{kernel_text(self.kernel)}"

    @lazy
    def _prepared(self) -> tuple[ir.Kernel, Plan]:
        return prepare(self.kernel, self.variant, self.machine)

    @property
    def work(self) -> int:
        """A guess at the operations in one unit."""
        return self._prepared[1].work

    @property
    def is_chain(self) -> bool:
        return self._prepared[1].is_chain

    def module(self) -> Module:
        writer = _Writer(self, *self._prepared)
        with debug.stage(self.kernel.name, "vector code"):
            writer.write()
        return writer.module


class _Writer:
    def __init__(self, source: Source, kernel: ir.Kernel, plan: Plan) -> None:
        self.module = Module(has_mask_registers=source.machine.vector_bytes == 64)
        self.module.gathers_slowly = source.machine.is_zen and source.machine.vector_bytes < 64
        self._variant, self._machine = source.variant, source.machine
        self._numbers = {message: number for number, message in enumerate(source.messages)}
        self._kernel, self._plan = kernel, plan
        self._functions: dict[ir.Function, str] = {}
        self._prices = Prices(kernel, plan.vectors, source.is_watchful)

    def write(self) -> None:
        self._admits()
        self._is_brief()
        self._units()
        self._task()
        self._work()

    def _frame(self, name: str, head: str, width: int = 1, mask_bits: int = 0) -> Frame:
        b = Builder(self.module, name, head)
        return Frame(
            Lanes(b, width, mask_bits), self._numbers, self._function_name, b.new_block("failed")
        )

    def _admits(self) -> None:
        frame = self._frame("surak.admits", "i1 @surak.admits(ptr %words) nounwind")
        Arguments(frame, self._kernel, self._variant.block)
        if scalar_code(frame, self._kernel.requires, {}) is not None:
            frame.lanes.b.block.terminator = "ret i1 true"
        frame.failed.terminator = "ret i1 false"
        frame.lanes.b.finish()

    def _is_brief(self) -> None:
        frame = self._frame("surak.is_brief", "i1 @surak.is_brief(ptr %words) nounwind")
        b, tests = frame.lanes.b, []
        Arguments(frame, self._kernel, self._variant.block)
        for price in (self._prices.unit, *self._prices.tolls.values()):
            varying = evaluated(frame, Counter({spans: n for spans, n in price.items() if spans}))
            tests.append(b.let(f"icmp ule i64 {varying}, {BRIEF // self._prices.vectors}"))
        b.block.terminator = f"ret i1 {b.both(*tests)}"
        b.finish()

    def _units(self) -> None:
        frame = self._frame("surak.units", "i64 @surak.units(ptr %words) nounwind")
        b, arguments = frame.lanes.b, Arguments(frame, self._kernel, self._variant.block)
        count = (rows if self._plan.block is None else blocks).units(b, arguments, self._plan)
        b.block.terminator = f"ret i64 {count}"
        b.finish()

    def _task(self) -> None:
        """Only a parameter can be `noalias`, so the arrays are passed on to a second function."""
        params = "ptr %words, i64 %begin, i64 %end, ptr %record, ptr %fuel"
        frame = self._frame("surak.task", f"i1 @surak.task({params}) nounwind")
        b, frame.fuel, frame.context = frame.lanes.b, "%fuel", _context(frame)
        offsets = abi.Layout.of(self._kernel).offsets
        words = (b.element("i64", "%words", offsets[array]) for array in array_params(self._kernel))
        pointers = [f"ptr {b.let(f'load ptr, ptr {word}')}" for word in words]
        Arguments(frame, self._kernel, self._variant.block)
        price = b.let(f"mul i64 {evaluated(frame, self._prices.unit)}, {self._prices.vectors}")
        most = b.divided_up(str(abi.FUEL), price)
        with b.count(0, b.divided_up(b.let("sub i64 %end, %begin"), most), unroll=False) as part:
            begin = b.let(f"add i64 %begin, {b.let(f'mul i64 {part}, {most}')}")
            left = b.let(f"sub i64 %end, {begin}")
            units = b.call("i64", "llvm.umin.i64", f"i64 {left}", f"i64 {most}")
            span = f"i64 {begin}", f"i64 {b.let(f'add i64 {begin}, {units}')}"
            places = "ptr %record", "ptr %fuel", *pointers
            failed = b.call("i1", "surak.work", "ptr %words", *span, *places)
            b.go_on_if(b.let(f"xor i1 {failed}, true"), frame.failed)
            frame.spend(b.let(f"mul i64 {units}, {price}"))
        b.block.terminator, frame.failed.terminator = "ret i1 false", "ret i1 true"
        b.finish()

    def _work(self) -> None:
        kernel = self._kernel
        updated = {atomic.array for atomic in walk.find(kernel.body, ir.Atomic)}
        params = ["ptr noalias %words", "i64 %begin", "i64 %end", "ptr noalias %record"]
        params.append("ptr noalias %fuel")
        for number, array in enumerate(array_params(kernel)):
            params.append(f"ptr {'noalias ' * (array not in updated)}%array{number}")
        attributes = f"nounwind noinline {_REGISTERS.format(self._plan.register_bits)} {PROBES}"
        head = f"internal i1 @surak.work({', '.join(params)}) {attributes}"
        frame = self._frame("surak.work", head, self._plan.width, self._plan.mask_bits)
        b, arguments = frame.lanes.b, Arguments(frame, kernel, self._variant.block)
        frame.record, frame.context = "%record", _context(frame)
        frame.tolls = {label: evaluated(frame, p) for label, p in self._prices.tolls.items()}
        frame.fuel = b.slot("i64", 8)  # a copy, which a register can hold
        b.do(f"store i64 {b.let('load i64, ptr %fuel')}, ptr {frame.fuel}")
        arguments.find_arrays(self._variant, self._plan, self._machine)
        scratch = Scratch(frame)
        tallies = Tallies(frame, scratch, kernel, self._plan)
        if self._plan.block is None:
            rows.run(frame, arguments, scratch, kernel, self._plan)
        else:
            blocks.BlockRunner(frame, arguments, kernel, self._plan).run(scratch)
        tallies.hand_in()
        b.do(f"store i64 {b.let(f'load i64, ptr {frame.fuel}')}, ptr %fuel")
        scratch.allocate()
        for block, failed in ((b.block, "false"), (frame.failed, "true")):
            with b.at(block):
                scratch.release()
                if any(storage.bypass for storage in frame.storage.values()):
                    b.call("void", "llvm.x86.sse.sfence")  # nothing else orders such stores
            block.terminator = f"ret i1 {failed}"
        b.finish()

    def _function_name(self, function: ir.Function) -> str:
        """Define a routine, on scalars, when it is first called."""
        if function not in self._functions:
            name = self._functions[function] = f"surak.routine.{len(self._functions)}"
            if (native := native_definition(function, name)) is None:
                self._define(function, name)
            else:
                self.module.defined.add(name)
                self.module.definitions.append(native)
        return self._functions[function]

    def _define(self, function: ir.Function, name: str) -> None:
        given = {p: Value(p.type, f"%param{k}", 0) for k, p in enumerate(function.params)}
        params = ", ".join(f"{scalar_type(v.type)} {v.text}" for v in given.values())
        result = scalar_type(function.result.type)
        frame = self._frame(name, f"internal {result} @{name}({params}) nounwind noinline cold")
        lowered = pipeline.lower_function(function, TARGET, self._machine.converts_f16)
        values = scalar_code(frame, lowered.body, given, function.result)
        assert values is not None
        frame.lanes.b.block.terminator = f"ret {result} {values[function.result].text}"
        frame.lanes.b.finish()


def _context(frame: Frame) -> str:
    b = frame.lanes.b
    return b.let(f"load ptr, ptr {b.element('i64', '%words', abi.CONTEXT)}")


_REGISTERS = '"min-legal-vector-width"="{0}" "prefer-vector-width"="{0}"'


def native_definition(function: ir.Function, name: str) -> str | None:
    """A helper's native code for this target, if it has any, as a whole function."""
    body = dict(function.native).get(TARGET)
    if body is None:
        return None
    params = ", ".join(f'{scalar_type(p.type)} %"{p.name}"' for p in function.params)
    return f"define internal {scalar_type(function.result.type)} @{name}({params}) {{\n{body}\n}}"
