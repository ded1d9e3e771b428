"""A whole LLVM module for one variant of a kernel. `abi` says what it defines."""

import math
import operator
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from surak import debug
from surak.forking import lazy
from surak.ir import build, types, walk
from surak.ir import nodes as ir
from surak.ir.text import kernel_text
from surak.ir.variant import Variant, array_params
from surak.passes import pipeline
from surak.passes.proved import guard_unproved
from surak.targets.llvm import abi, arithmetic, blocks, rows
from surak.targets.llvm.arrays import Arguments, Scratch
from surak.targets.llvm.builder import Builder, Module
from surak.targets.llvm.control import scalar_code
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import Lanes, Value, scalar_type
from surak.targets.llvm.plan import TARGET, Plan, prepare
from surak.targets.llvm.plan import Machine as Machine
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
        self._variant, self._machine = source.variant, source.machine
        self._numbers = {message: number for number, message in enumerate(source.messages)}
        self._kernel, self._plan = kernel, plan
        self._functions: dict[ir.Function, str] = {}
        self._prices = _Prices(kernel, _vectors_in_a_unit(plan), source.is_watchful)

    def write(self) -> None:
        self._admits()
        self._is_brief()
        self._units()
        self._task()
        self._work()

    def _frame(self, name: str, head: str, width: int = 1) -> Frame:
        b = Builder(self.module, name, head)
        return Frame(Lanes(b, width), self._numbers, self._function_name, b.new_block("failed"))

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
            varying = _evaluated(frame, Counter({spans: n for spans, n in price.items() if spans}))
            tests.append(b.let(f"icmp ule i64 {varying}, {_BRIEF // self._prices.vectors}"))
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
        price = b.let(f"mul i64 {_evaluated(frame, self._prices.unit)}, {self._prices.vectors}")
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
        frame = self._frame("surak.work", head, self._plan.width)
        b, arguments = frame.lanes.b, Arguments(frame, kernel, self._variant.block)
        frame.record, frame.context = "%record", _context(frame)
        frame.tolls = {label: _evaluated(frame, p) for label, p in self._prices.tolls.items()}
        frame.fuel = b.slot("i64", 8)  # a copy, which a register can hold
        b.do(f"store i64 {b.let('load i64, ptr %fuel')}, ptr {frame.fuel}")
        arguments.find_arrays(self._variant)
        scratch = Scratch(frame)
        tallies = Tallies(frame, scratch, kernel, self._plan)
        if self._plan.block is None:
            rows.run(frame, arguments, scratch, kernel, self._plan)
        else:
            _PayingBlockRunner(frame, arguments, kernel, self._plan).run(scratch)
        tallies.hand_in()
        b.do(f"store i64 {b.let(f'load i64, ptr {frame.fuel}')}, ptr %fuel")
        scratch.allocate()
        for block, failed in ((b.block, "false"), (frame.failed, "true")):
            with b.at(block):
                scratch.release()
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
        values = scalar_code(frame, lowered.body, given)
        assert values is not None
        frame.lanes.b.block.terminator = f"ret {result} {values[function.result].text}"
        frame.lanes.b.finish()


class _PayingBlockRunner(blocks.BlockRunner):
    """A loop that the block takes as a whole pays for all of its vectors."""

    def _block_level(self, body: ir.Body) -> None:
        for loop in self._loops:
            if loop.body is body and (toll := self._frame.tolls.get(loop.label)):
                self._frame.spend(self._b.let(f"mul i64 {toll}, {_vectors_in_a_unit(self._plan)}"))
        super()._block_level(body)

    @lazy
    def _loops(self) -> list[ir.Loop]:
        return [stmt for stmt in self._outline(self._phases.body) if isinstance(stmt, ir.Loop)]


def _vectors_in_a_unit(plan: Plan) -> int:
    if plan.block is None:
        return plan.band
    along, *across = (plan.block[axis] for axis in plan.axes)
    return -(-along // plan.width) * math.prod(across)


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


# What code costs in fuel.

_BRIEF = 2 * abi.FUEL  # the most that a unit's loops may take without a poll
_DOUBTFUL = abi.FUEL // 64  # the same for a loop that may end early, and so be overpaid
_SLOW_OPERATIONS = {"quot": 64, "rem": 64, "fmod": 1 << 14}  # which may take a step for each bit
_LARGEST_BOUND = 16  # operations
_MOST_SCALINGS = 64
_MOVES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_MOVES |= {"shl_in": operator.lshift, "shr_in": operator.rshift, "quot": operator.floordiv}

_Span: TypeAlias = tuple[ir.Expr, ir.Expr]
"""The integers from one value to below another, both of which the launch fixes."""

_Price: TypeAlias = Counter[tuple[_Span, ...]]
"""A polynomial in the lengths of spans: a high guess at the operations of one vector."""

_Known: TypeAlias = dict[ir.Var, ir.Expr]
"""Variables, in terms of what the launch fixes."""


class _Prices:
    """A loop is either part of the price of what holds it, or has a toll, which each trip pays."""

    def __init__(self, kernel: ir.Kernel, vectors: int, is_watchful: bool) -> None:
        self.vectors, self._is_watchful = vectors, is_watchful
        self.tolls: dict[ir.Label, _Price] = {}
        self.unit = self._body(kernel.body, {p: p for p in kernel.params if isinstance(p, ir.Var)})

    def _body(self, body: ir.Body, known: _Known) -> _Price:
        total: _Price = Counter({(): 1})
        known = dict(known)
        for stmt in body:
            value = _fixed(stmt.value, known) if isinstance(stmt, ir.Assign) else None
            total[()] += _own_price(stmt)
            if isinstance(stmt, ir.Loop):
                total.update(self._loop(stmt, known, _BRIEF // self.vectors - total[()]))
            else:
                for inner in walk.bodies(stmt):
                    total.update(self._body(inner, known))
            for var in walk.assigned([stmt]):
                known.pop(var, None)
            if isinstance(stmt, ir.Assign) and value is not None:
                known[stmt.target] = value
        return total

    def _loop(self, loop: ir.Loop, before: _Known, room: int) -> _Price:
        assigned = walk.assigned(loop.body)
        inside = {var: value for var, value in before.items() if var not in assigned}
        trip, counts = self._body(loop.body, inside), list(_counts(loop, before, inside))
        may_end_early = bool(walk.escapes(loop.body[1:])) or not all(c.is_alone for c in counts)
        for count in counts:
            if (trips := count.most_trips()) is not None:
                if trips * trip[()] <= (min(room, _DOUBTFUL) if may_end_early else room):
                    return Counter({spans: n * (trips + 1) for spans, n in trip.items()})
            elif (span := count.span()) and not (self._is_watchful or may_end_early):
                if not walk.find(loop.body, ir.Barrier):  # next to which a toll is nothing
                    return Counter({(*spans, span): n for spans, n in trip.items()})
        self.tolls[loop.label] = trip
        return trip


def _own_price(stmt: ir.Stmt) -> int:
    """What may go lane by lane, or wait for memory, is dear."""
    names = [e.name for e in walk.subexpressions(*walk.operands(stmt)) if isinstance(e, ir.Op)]
    operations = sum(_SLOW_OPERATIONS.get(name, 1) for name in names)
    if isinstance(stmt, ir.Declare):
        return math.prod(ir.fixed_shape(stmt.array) or (1024,)) if stmt.zeroed else 0
    if isinstance(stmt, ir.Call | ir.Print | ir.Fence):
        return operations + 256
    if isinstance(stmt, ir.Access):
        reach = 32 if stmt.array.space == "global" else 4
        return operations + reach * (4 if isinstance(stmt, ir.Atomic) else 1)
    return operations


def _fixed(expr: ir.Expr, known: _Known) -> ir.Expr | None:
    """An integer in terms of what the launch fixes, if it can be put so."""
    leaves = (e for e in walk.subexpressions(expr) if isinstance(e, ir.Var | ir.Id))
    if not expr.type.is_integer or not all(
        leaf in known if isinstance(leaf, ir.Var) else leaf.kind == "global_dim" for leaf in leaves
    ):
        return None
    result = walk.substitute(expr, known)
    return result if walk.size(result) <= _LARGEST_BOUND else None


@dataclass(frozen=True)
class _Count:
    """A counter that each trip moves once, and a test of it that each trip must pass."""

    start: ir.Expr | None
    move: str
    by: int
    end: ir.Expr
    rises: bool  # the test is of `counter < end`, not of `end < counter`
    is_strict: bool  # and not of `<=`
    is_alone: bool  # the loop's first statement tests nothing else

    @property
    def _step(self) -> int:
        """How far a trip moves towards the end, if by adding."""
        return {"add": self.by, "sub": -self.by}.get(self.move, 0) * (1 if self.rises else -1)

    def span(self) -> _Span | None:
        """With these steps and this test, the counter cannot wrap."""
        if self.start is None or self._step != 1 or not self.is_strict:
            return None
        return (self.start, self.end) if self.rises else (self.end, self.start)

    def most_trips(self) -> int | None:
        type_, halves = self.end.type, self.move in ("shr_in", "quot") and not self.rises
        is_known = isinstance(self.start, ir.Const)
        if not (isinstance(self.end, ir.Const) and (is_known or halves)):
            return None
        value = int(self.start.value) if isinstance(self.start, ir.Const) else type_.max
        end, sign = int(self.end.value), 1 if self.rises else -1
        end += sign * (not self.is_strict)
        if self._step > 0:
            trips = max(-(sign * (value - end) // self._step), 0)
            return trips if type_.min <= value + sign * trips * self._step <= type_.max else None
        for trips in range(_MOST_SCALINGS + 1):
            if not (0 <= value <= type_.max and 0 < self.by < type_.bits and end >= 0):
                break
            if sign * (end - value) <= 0:
                return trips
            value = _MOVES[self.move](value, self.by)
        return None


def _counts(loop: ir.Loop, before: _Known, inside: _Known) -> Iterator[_Count]:
    match loop.body[:1]:
        case [ir.If(ir.Op("not", (whole,)), (ir.Exit(),), ())]:
            assigned = walk.assigned(loop.body)
        case _:
            return
    moves = {s.target: s.value for s in loop.body if isinstance(s, ir.Assign)}
    for test in _comparisons(whole):
        low, high = test.args
        for counter, other, rises in ((low, high, True), (high, low, False)):
            if not (isinstance(counter, ir.Var) and assigned.get(counter) == 1):
                continue
            match moves.get(counter), _fixed(other, inside):
                case ir.Op(move, (moved, ir.Const(by))), end if end and moved is counter:
                    if move in _MOVES:
                        facts = rises, test.name == "lt", test is whole
                        yield _Count(before.get(counter), move, int(by), end, *facts)


def _comparisons(condition: ir.Expr) -> list[ir.Op]:
    """The tests `a < b` and `a <= b` that a condition implies."""
    if not isinstance(condition, ir.Op):
        return []
    if condition.name == "and":
        return [test for part in condition.args for test in _comparisons(part)]
    return [condition] if condition.name in ("lt", "le") else []


def _evaluated(frame: Frame, price: _Price) -> str:
    """An i64, which is not zero unless the price is empty. A term stops just past `_BRIEF`."""
    b = frame.lanes.b

    def capped(value: str) -> str:
        return b.call("i64", "llvm.umin.i64", f"i64 {value}", f"i64 {_BRIEF + 1}")

    def trips(low: ir.Expr, high: ir.Expr) -> str:
        gap = build.cast(build.op("sub", build.op("max", low, high), low), types.unsigned(low.type))
        wide = build.cast(gap, types.U64)
        length = arithmetic.evaluate(frame.lanes, wide, frame.leaves.__getitem__).text
        return b.let(f"add i64 {capped(length)}, 1")

    total = "0"
    for spans, times in price.items():
        term = str(min(times, _BRIEF + 1))
        for span in spans:
            term = capped(b.let(f"mul i64 {term}, {trips(*span)}"))
        total = b.let(f"add i64 {total}, {term}")
    return total
