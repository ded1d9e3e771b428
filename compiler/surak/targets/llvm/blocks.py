"""Running a kernel with blocks. A unit of work is a block, and a phase loops over its vectors.

A variable that more than one phase mentions has a *home* in memory: one scalar if it is the same
for the whole block, else a scalar or a vector for each vector of threads, as its stride allows.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from surak.analysis import accesses, uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, op
from surak.ir.ops import THREAD_IDS
from surak.ir.types import I64
from surak.passes.phases import split_at_barriers
from surak.targets.llvm import arithmetic, effects
from surak.targets.llvm.arrays import Arguments, Scratch
from surak.targets.llvm.builder import Block, Builder
from surak.targets.llvm.control import Emitter, stride
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import FULL, Value
from surak.targets.llvm.plan import Plan
from surak.targets.llvm.vectors import run_vector

_MADE_UP_BLOCKS = 16  # in a row of the launch, at least


def _tiling(b: Builder, arguments: Arguments, plan: Plan) -> tuple[list[str], list[str]]:
    """The size of a block, and the number of blocks, along each axis."""
    assert plan.block is not None
    if not plan.is_made_up:
        return list(map(str, plan.block)), arguments.grid
    threads = arguments.extent[0]
    vectors = b.let(f"udiv i64 {threads}, {_MADE_UP_BLOCKS * plan.width}")
    wanted = b.let(
        f"mul i64 {b.call('i64', 'llvm.umax.i64', f'i64 {vectors}', 'i64 1')}, {plan.width}"
    )
    size = b.call("i64", "llvm.umin.i64", f"i64 {wanted}", f"i64 {plan.block[0]}")
    return [size, "1", "1"], [b.divided_up(threads, size), *arguments.extent[1:]]


def units(b: Builder, arguments: Arguments, plan: Plan) -> str:
    x, y, z = _tiling(b, arguments, plan)[1]
    return b.let(f"mul i64 {b.let(f'mul i64 {x}, {y}')}, {z}")


@dataclass(frozen=True)
class _Home:
    pointer: str
    stride: int | None
    is_single: bool


def _mentions(body: ir.Body) -> dict[ir.Var | ir.Array, None]:
    found: dict[ir.Var | ir.Array, None] = dict.fromkeys(walk.assigned(body))
    for stmt in walk.statements(body):
        found.update(dict.fromkeys(walk.variables(*walk.operands(stmt))))
        if isinstance(stmt, ir.Access | ir.Declare):
            found[stmt.array] = None
    return found


class BlockRunner:
    def __init__(self, frame: Frame, arguments: Arguments, kernel: ir.Kernel, plan: Plan) -> None:
        assert plan.block is not None
        self._frame, self._lanes, self._b = frame, frame.lanes, frame.lanes.b
        self._arguments, self._plan, block = arguments, plan, plan.block
        self._block, self._grid = _tiling(self._b, arguments, plan)
        self._index_type = kernel.index_type
        group = uniformity.block_group(block, accesses.changing(kernel.body, {}))
        self._phases = split_at_barriers(kernel.body, uniformity.analyse(kernel.body, group).apart)
        self._in_block = uniformity.analyse(self._phases.body, group)
        self._in_vector = uniformity.analyse(self._phases.body, plan.lanes)
        self._counts = [block[axis] for axis in plan.axes]
        if plan.span_rows:
            self._counts = [math.prod(block), 1, 1]
        self._row_length = str(self._counts[0])
        self._is_ragged = plan.is_made_up or self._counts[0] % plan.width != 0
        self._counts[0] = -(-self._counts[0] // plan.width)
        self._homes: dict[ir.Var, _Home] = {}
        self._own_copies: dict[ir.Array, str] = {}  # local arrays that live across phases
        self._exits: dict[ir.Label, Block] = {}
        self._block_idx: list[str] = []

    def run(self, scratch: Scratch) -> None:
        """Run the blocks from %begin to below %end."""
        b, declared = self._b, walk.find(self._phases.body, ir.Declare)
        self._find_room(scratch, [declaration.array for declaration in declared])
        with b.count("%begin", "%end", unroll=False) as number:
            self._find_block(number)
            for declaration in declared:
                if declaration.array.space == "shared" and declaration.zeroed:
                    effects.clear(self._frame, declaration.array, FULL)
            self._block_level(self._phases.body)

    def _find_block(self, number: str) -> None:
        b, self._block_idx = self._b, []
        for axis, size in enumerate(self._grid):
            self._block_idx.append(b.let(f"urem i64 {number}, {size}") if axis < 2 else number)
            self._arguments.bind(ir.Id("block_idx", axis, self._index_type), self._block_idx[-1])
            number = b.let(f"udiv i64 {number}, {size}")
        self._arguments.bind(ir.Id("block_dim", 0, self._index_type), self._block[0])
        if self._plan.is_made_up:  # the last block of a row may be cut short
            corner = b.let(f"mul i64 {self._block_idx[0]}, {self._block[0]}")
            rest = b.let(f"sub i64 {self._arguments.extent[0]}, {corner}")
            self._row_length = b.call(
                "i64", "llvm.umin.i64", f"i64 {rest}", f"i64 {self._block[0]}"
            )

    def _find_room(self, scratch: Scratch, arrays: list[ir.Array]) -> None:
        uses: Counter[ir.Var | ir.Array] = Counter()
        writers: dict[ir.Var, list[ir.Label]] = {}
        for stmt in self._outline(self._phases.body):
            if isinstance(stmt, ir.If):
                uses.update(walk.variables(stmt.condition))
            elif isinstance(stmt, ir.Block) and stmt.label in self._phases.labels:
                uses.update(list(_mentions(stmt.body)))
                for var in walk.assigned(stmt.body):
                    if var in self._in_vector.after.get(stmt.label, {}):
                        writers.setdefault(var, []).append(stmt.label)
        vectors = math.prod(self._counts)
        for array in arrays:
            lasts = array.space == "local" and uses[array] > 1
            self._frame.storage[array] = scratch.array(array, vectors if lasts else 1)
            if lasts:
                self._own_copies[array] = self._frame.storage[array].pointer
        for var, labels in writers.items():
            if uses[var] > 1:
                self._homes[var] = self._home(scratch, var, labels)

    def _outline(self, body: ir.Body) -> Iterator[ir.Stmt]:
        """The block-level statements and the phases, but nothing inside a phase."""
        for stmt in body:
            yield stmt
            if getattr(stmt, "label", None) not in self._phases.labels:
                for inner in walk.bodies(stmt):
                    yield from self._outline(inner)

    def _home(self, scratch: Scratch, var: ir.Var, writers: list[ir.Label]) -> _Home:
        if all(self._in_block.after[label][var] == 0 for label in writers):
            return _Home(self._b.slot(self._lanes.stored_type(var.type, 0), 8), 0, True)
        strides = {stride(self._in_vector.after[label][var]) for label in writers}
        kept = strides.pop() if len(strides) == 1 else None
        size = var.type.size * (self._plan.width if kept is None else 1)
        return _Home(scratch.take(size * math.prod(self._counts)), kept, False)

    def _address(self, var: ir.Var, vector: str) -> str:
        home = self._homes[var]
        if home.is_single:
            return home.pointer
        first = self._b.let(f"mul i64 {vector}, {self._plan.width if home.stride is None else 1}")
        return self._b.element(self._lanes.stored_type(var.type, 0), home.pointer, first)

    def _fetch(self, var: ir.Var, vector: str) -> Value:
        return self._lanes.read(var.type, self._homes[var].stride, self._address(var, vector))

    def _block_level(self, body: ir.Body) -> None:
        b = self._b
        for stmt in body:
            if isinstance(stmt, ir.If):
                then, otherwise = (lambda arm=arm: self._arm(arm) for arm in walk.bodies(stmt))
                b.choose(self._agreed(stmt.condition), "void", then, otherwise)
            elif isinstance(stmt, ir.Exit):
                b.jump(self._exits[stmt.label])
                b.block = b.new_block("unreached")
            elif isinstance(stmt, ir.Block) and stmt.label in self._phases.labels:
                self._phase(stmt)
            elif isinstance(stmt, ir.Block | ir.Loop):
                head, done = b.new_block("head"), b.new_block("done")
                self._exits[stmt.label] = done
                b.jump(head)
                b.block = head
                if toll := self._frame.tolls.get(stmt.label):  # for all of the block's vectors
                    self._frame.spend(b.let(f"mul i64 {toll}, {self._plan.vectors}"))
                self._block_level(stmt.body)
                b.jump(head if isinstance(stmt, ir.Loop) else done)
                b.block = done

    def _arm(self, body: ir.Body) -> str:
        self._block_level(body)
        return ""

    def _agreed(self, condition: ir.Expr) -> str:
        """A condition on which the block agrees, as its first thread sees it."""
        self._place(["0", "0", "0"], "0")

        def leaf(expr: ir.Var | ir.Id | ir.Extent) -> Value:
            if isinstance(expr, ir.Var) and expr in self._homes:
                return self._lanes.lane(self._fetch(expr, "0"), 0)
            return self._lanes.lane(self._frame.leaves[expr], 0)

        return arithmetic.evaluate(self._lanes, condition, leaf).text

    def _place(self, first: list[str], vector: str) -> None:
        """Set the ids for a vector, from its first thread's place in the plan's order of axes."""
        b, index_type = self._b, self._index_type
        self._arguments.bind(ir.Id("subgroup_id", 0, index_type), vector)
        self._arguments.bind(ir.Id("lane_id", 0, index_type), "0", 1)
        if self._plan.span_rows:
            self._place_across_rows(first[0])
            return
        thread = {}
        for axis, within in zip(self._plan.axes, first, strict=True):
            step = self._plan.step(axis)
            corner = b.let(f"mul nuw nsw i64 {self._block_idx[axis]}, {self._block[axis]}")
            thread[axis] = Value(I64, b.let(f"add nuw nsw i64 {corner}, {within}"), step)
            self._arguments.bind(ir.Id("thread_idx", axis, index_type), within, step)
            self._arguments.bind(ir.Id("global_idx", axis, index_type), thread[axis].text, step)
        self._frame.thread = [thread[axis] for axis in range(3)]

    def _place_across_rows(self, first: str) -> None:
        index_type, leaves, block = self._index_type, self._frame.leaves, self._plan.block
        assert block is not None
        number = ir.Var("thread", index_type)
        self._arguments.bind(number, first, 1)
        evaluate = partial(arithmetic.evaluate, self._lanes, leaf=leaves.__getitem__)
        thread = []
        for axis, size in enumerate(block):
            within, id_ = (ir.Id(kind, axis, index_type) for kind in THREAD_IDS)
            leaves[within] = evaluate(op("rem", op("quot", number, math.prod(block[:axis])), size))
            leaves[id_] = evaluate(
                op("add", op("mul", replace(id_, kind="block_idx"), size), within)
            )
            thread.append(evaluate(cast(id_, I64)))
        self._frame.thread = thread

    @contextmanager
    def _each_vector(self, first_only: bool) -> Iterator[tuple[str, str | None]]:
        """Gives the vector's number in the block, and how many threads its row has left."""
        b, width, counts = self._b, self._plan.width, [1, 1, 1] if first_only else self._counts
        with (
            b.count(0, counts[2], unroll=False) as z,
            b.count(0, counts[1], unroll=False) as y,
            b.count(
                0, 1 if first_only else b.divided_up(self._row_length, width), unroll=False
            ) as x,
        ):
            first = b.let(f"mul nuw nsw i64 {x}, {width}")
            row = b.let(f"add i64 {b.let(f'mul i64 {z}, {counts[1]}')}, {y}")
            vector = b.let(f"add i64 {b.let(f'mul i64 {row}, {counts[0]}')}, {x}")
            self._place([first, y, z], vector)
            yield vector, b.let(f"sub i64 {self._row_length}, {first}") if self._is_ragged else None

    def _phase(self, phase: ir.Block) -> None:
        lanes, facts = self._lanes, self._in_vector
        entry, after = facts.entry[phase.label], facts.after.get(phase.label, {})
        mentioned = _mentions(phase.body)
        inputs = [var for var in self._homes if var in mentioned and var in entry]
        outputs = [var for var in walk.assigned(phase.body) if var in self._homes and var in after]
        # Read before the loop, because its first vector may assign them.
        single = {var: self._fetch(var, "0") for var in inputs if self._homes[var].is_single}
        with self._each_vector(self._is_common(phase, outputs)) as (vector, remaining):
            self._point_at_copies(vector)

            def emit(emitter: Emitter, mask: Value) -> bool:
                given = {var: single.get(var) or self._fetch(var, vector) for var in inputs}
                for var, value in given.items():
                    if isinstance(entry[var], int):
                        given[var] = lanes.reshape(value, stride(entry[var]), mask)
                values = emitter.run((phase,), given, mask, outputs)
                for var in outputs if values else ():
                    assert values is not None
                    kept = lanes.reshape(values[var], self._homes[var].stride, FULL)
                    lanes.write(kept, self._address(var, vector))
                return values is not None

            run_vector(self._frame, facts, remaining, self._plan.has_fast_form, emit)

    def _is_common(self, phase: ir.Block, outputs: list[ir.Var]) -> bool:
        """Whether a phase only computes what is the same for all, so that one vector can do it."""
        quiet = all(isinstance(s, ir.Assign | ir.If) for s in walk.statements(phase.body))
        return quiet and all(self._homes[var].is_single for var in outputs)

    def _point_at_copies(self, vector: str) -> None:
        for array, start in self._own_copies.items():
            size = math.prod(ir.fixed_shape(array) or ()) * self._plan.width * array.type.size
            pointer = self._b.element("i8", start, self._b.let(f"mul i64 {vector}, {size}"))
            self._frame.storage[array] = replace(self._frame.storage[array], pointer=pointer)
