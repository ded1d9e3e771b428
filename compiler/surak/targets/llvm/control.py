"""Control flow for a vector of threads.

A branch that the lanes take together is a real branch. Where they may part, each side runs under a
mask, and lanes that are done wait at a `Meeting`. Two things hold throughout: code with effects
runs only while some lane is running, and a variable's value matters only in the running lanes. So
nothing is masked as it is assigned, and only what outlives a meeting is ever blended.

The *fast* form of a piece of code keeps the mask known to be full for as long as it can, by testing
conditions on the ids with scalar arithmetic. When such a test is inconclusive and nothing has been
written yet, it starts the vector again in the general form.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from surak.analysis.uniformity import Shape, Uniformity, analyse, lane_group
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL
from surak.targets.llvm import arithmetic, effects, paths
from surak.targets.llvm.builder import Block
from surak.targets.llvm.frame import Frame
from surak.targets.llvm.lanes import EMPTY, FULL, Value
from surak.targets.llvm.lifetimes import Lifetimes
from surak.targets.llvm.paths import MASK, Edge, Key, Meeting, Values

_BRANCH_FREE_OPERATIONS = 24  # up to here, computing both sides beats testing the mask
_FAST_NEST = 3  # each level of conditions with a fast form repeats the code under it
_WRITES = ir.Store | ir.Atomic | ir.Print
_SLOW_OPERATIONS = ("quot", "rem", "fmod")


@dataclass
class Restart:
    """The start of the general form, which is written only if something leads to it."""

    block: Block
    is_used: bool = False


def stride(shape: Shape) -> int | None:
    return shape if isinstance(shape, int) else None


class Emitter:
    def __init__(self, frame: Frame, facts: Uniformity, restart: Restart | None = None) -> None:
        self._frame = frame
        self._lanes = frame.lanes
        self._b = frame.lanes.b
        self._facts = facts
        self._restart = restart
        self._fast_levels = _FAST_NEST if restart else 0
        self._values: Values = {}
        self._parked: Values = {}
        self._is_reached = True
        self._loops = 0
        self._meetings: list[Meeting] = []
        self._targets: dict[ir.Label, Meeting | list[Edge]] = {}

    def run(
        self, body: ir.Body, given: dict[ir.Var, Value], mask: Value, wanted: Iterable[ir.Var] = ()
    ) -> Values | None:
        """Emit a body for the lanes of a mask. If its end is reached, give the `wanted` values."""
        self._lifetimes = Lifetimes(body, [*given, *wanted])
        self._values = {MASK: mask}
        self._values.update(given.items())
        with self._meeting(Meeting([], True)) as never:  # for lanes that all loop for ever
            self._body(body)
        for edge in never.edges:
            edge.block.terminator = "unreachable"
        return self._values if self._is_reached else None

    @property
    def _mask(self) -> Value:
        return self._values[MASK]

    def _value(self, expr: ir.Expr) -> Value:
        may_guess = self._restart is not None and self._mask is FULL
        return arithmetic.evaluate(
            self._lanes, expr, self._leaf, self._assume if may_guess else None
        )

    def _assume(self, condition: str) -> None:
        self._b.go_on_if(condition, self._start_again())

    def _leaf(self, leaf: ir.Var | ir.Id | ir.Extent) -> Value:
        found = self._values.get(leaf) if isinstance(leaf, ir.Var) else None
        return found or self._frame.leaves[leaf]

    def _body(self, body: ir.Body) -> None:
        for stmt in body:
            if not self._is_reached:
                return
            match stmt:
                case ir.Assign():
                    self._values[stmt.target] = self._value(stmt.value)
                case ir.Check():
                    self._check(stmt)
                case ir.If():
                    self._if(stmt)
                case ir.Block() | ir.Loop():
                    self._labelled(stmt)
                case ir.Exit():
                    self._exit(self._targets[stmt.label])
                case _:
                    self._effect(stmt)

    def _effect(self, stmt: ir.Stmt) -> None:
        operands = [self._value(expr) for expr in walk.operands(stmt)]
        result = effects.perform(self._frame, stmt, operands, self._mask)
        if (var := walk.target(stmt)) is not None and result is not None:
            self._values[var] = result
        if isinstance(stmt, _WRITES):
            self._restart = None

    def _start_again(self) -> Block:
        assert self._restart is not None
        self._restart.is_used = True
        return self._restart.block

    def _check(self, check: ir.Check) -> None:
        b, lanes, holds = self._b, self._lanes, self._value(check.condition)
        quick = holds.text if holds.stride == 0 else holds.every
        if self._restart is not None and quick != "false":
            self._assume(quick)
            return
        passed, doubtful, failed = (b.new_block(hint) for hint in ("passed", "doubtful", "fault"))
        b.branch(quick, passed, doubtful, likely=quick != "false")
        b.block = doubtful
        at_fault = lanes.both(self._mask, lanes.invert(holds))
        b.branch(b.let(f"xor i1 {lanes.any(at_fault)}, true"), passed, failed, likely=True)
        b.block = failed
        self._frame.fault(check.message, [self._value(value) for value in check.values], at_fault)
        b.block = passed

    # Paths.

    def _leave(self, edges: list[Edge]) -> None:
        """End the current path, if there is one, as one of these edges."""
        if self._is_reached:
            edges.append(Edge(self._b.block, self._values, self._parked))
        self._is_reached = False

    def _enter(self, edge: Edge) -> None:
        self._b.block, self._is_reached = edge.block, True
        self._values, self._parked = dict(edge.values), dict(edge.parked)

    def _join(self, edges: list[Edge]) -> None:
        self._is_reached = bool(edges)
        if edges:
            self._values, self._parked = paths.join(self._lanes, edges)

    def _fork(self, condition: str, *, likely: bool = False) -> Edge:
        """Carry on where a condition holds, and give the path on which it does not."""
        yes, no = self._b.new_block("then"), self._b.new_block("else")
        self._b.branch(condition, yes, no, likely=likely)
        self._b.block = yes
        return Edge(no, dict(self._values), dict(self._parked))

    # Meetings.

    @contextmanager
    def _meeting(self, meeting: Meeting) -> Iterator[Meeting]:
        self._meetings.append(meeting)
        yield meeting
        self._meetings.pop()

    def _park(self, meeting: Meeting, mask: Value, blended: Value | None = None) -> None:
        """`blended` may add lanes that run on: if they come here later, they park anew."""
        lanes, parked = self._lanes, self._parked
        for var in meeting.variables:
            if (value := self._values.get(var)) is not None:
                earlier = parked.get((meeting, var))
                value = value if earlier is None else lanes.select(blended or mask, value, earlier)
                parked[meeting, var] = lanes.vector(value)
        if not meeting.is_complete:
            parked[meeting, MASK] = lanes.either(parked.get((meeting, MASK), EMPTY), mask)

    def _none_running(self, meeting: Meeting | None = None) -> None:
        """Go to where other lanes may be waiting: this meeting, or else the nearest."""
        self._values = {}
        self._leave((meeting or self._meetings[-1]).edges)

    def _go_on_with(self, mask: Value) -> None:
        """Make these the running lanes, unless there are none."""
        if mask is not FULL:
            empty = self._fork(self._lanes.any(mask))
            self._meetings[-1].edges.append(Edge(empty.block, {}, empty.parked))
        self._values[MASK] = mask

    def _gather(self, meeting: Meeting, entry: Values) -> None:
        """Join the paths on which no lane is running, and return to the values at the entry."""
        self._join(meeting.edges)
        meeting.edges = []
        self._values = dict(entry)

    def _resume(self, meeting: Meeting, entry: Values) -> None:
        """Go on with the lanes that are parked here."""
        self._gather(meeting, entry)
        if not self._is_reached:
            return
        for var in meeting.variables:
            if (value := self._parked.pop((meeting, var), None)) is not None:
                self._values[var] = value
        if not meeting.is_complete:
            if (mask := self._parked.pop((meeting, MASK), None)) is None:
                self._none_running()
            else:
                self._go_on_with(mask)

    def _exit(self, target: Meeting | list[Edge]) -> None:
        if isinstance(target, Meeting):
            self._park(target, self._mask)
            self._none_running()
        else:
            self._leave(target)

    # Branches.

    def _if(self, stmt: ir.If) -> None:
        condition = self._value(stmt.condition)
        has_hints = (condition.every, condition.no) != ("false", "false")
        if condition.stride == 0:
            self._either([(condition.text, stmt.then)], lambda: self._body(stmt.otherwise))
        elif _is_branch_free([stmt]):
            self._blend(stmt, condition)
        elif has_hints and self._mask is FULL and self._fast_levels:
            self._fast_if(stmt, condition)
        else:
            self._divergent_if(stmt, condition)

    def _either(self, cases: list[tuple[str, ir.Body]], otherwise: Callable[[], None]) -> None:
        ends: list[Edge] = []
        restart = after = self._restart
        for test, body in cases:
            other = self._fork(test)
            self._body(body)
            after = after and self._restart
            self._leave(ends)
            self._enter(other)
            self._restart = restart
        otherwise()
        self._restart = after and self._restart
        self._leave(ends)
        self._join(ends)

    def _fast_if(self, stmt: ir.If, condition: Value) -> None:
        # In a loop, a test such as `j != i` is mixed once for every vector, after much work.
        repeats = self._restart is None or self._loops > 0

        def mixed() -> None:
            if repeats:
                self._divergent_if(stmt, condition)
            else:
                self._b.jump(self._start_again())
                self._is_reached = False

        cases = [(condition.every, stmt.then), (condition.no, stmt.otherwise)]
        self._fast_levels -= repeats
        self._either([case for case in cases if case[0] != "false"], mixed)
        self._fast_levels += repeats

    def _blend(self, stmt: ir.If, condition: Value) -> None:
        """Compute both sides for every lane, and select."""
        before, sides = self._values, []
        for body in walk.bodies(stmt):
            self._values = dict(before)
            self._body(body)
            sides.append(self._values)
        for var in walk.assigned([stmt]):
            if var in sides[0] and var in sides[1]:
                self._values[var] = self._lanes.select(condition, sides[0][var], sides[1][var])

    def _divergent_if(self, stmt: ir.If, condition: Value) -> None:
        lanes, entry = self._lanes, dict(self._values)
        masks = lanes.both(self._mask, condition), lanes.both(self._mask, lanes.invert(condition))
        sides = list(zip(walk.bodies(stmt), masks, strict=True))
        leaving = next((side for side in sides if not walk.falls_through(side[0])), None)
        if leaving is not None:  # no lanes meet again, so the other side's values stay as they are
            body, mask = sides[leaving is sides[0]]
            self._side(Meeting([], True), *leaving, entry, blended=self._mask)
            self._go_on_with(mask)
            self._body(body)
            return
        meeting = Meeting(self._lifetimes.outliving(stmt), not walk.escapes([stmt]))
        for body, mask in sides:
            self._side(meeting, body, mask, entry)
        self._none_running(meeting)
        self._resume(meeting, entry)

    def _side(
        self,
        meeting: Meeting,
        body: ir.Body,
        mask: Value,
        entry: Values,
        blended: Value | None = None,
    ) -> None:
        """Run one side of a branch, park the lanes that finish it, and return to the entry."""
        exit_ = body[-1] if body and isinstance(body[-1], ir.Exit) else None
        straight = body[:-1] if exit_ else body
        if _is_branch_free(straight):
            self._body(straight)
            target = self._targets[exit_.label] if exit_ else meeting
            assert isinstance(target, Meeting)
            self._park(target, mask, blended)
            self._values = dict(entry)
            return
        with self._meeting(meeting):
            self._go_on_with(mask)
            self._body(body)
            if self._is_reached:
                self._exit(meeting)
        self._gather(meeting, entry)

    # Blocks and loops.

    def _labelled(self, stmt: ir.Block | ir.Loop) -> None:
        inside = self._loop if isinstance(stmt, ir.Loop) else self._block
        after = self._facts.after.get(stmt.label, {})
        if stmt.label not in self._facts.split:
            edges = self._targets[stmt.label] = list[Edge]()
            inside(stmt)
            self._join(edges)
            return
        entry = dict(self._values)
        variables = [var for var in self._lifetimes.outliving(stmt) if var in after]
        meeting = self._targets[stmt.label] = Meeting(variables, not walk.escapes([stmt]))
        with self._meeting(meeting):
            inside(stmt)
        self._resume(meeting, entry)
        for var in variables if self._is_reached else ():
            value = self._values.get(var) or paths.nothing((meeting, var))
            self._values[var] = self._lanes.reshape(value, stride(after[var]), self._mask)

    def _block(self, block: ir.Labelled) -> None:
        self._body(block.body)
        if self._is_reached:
            self._exit(self._targets[block.label])

    def _loop(self, loop: ir.Labelled) -> None:
        b, lanes = self._b, self._lanes
        if any(isinstance(stmt, _WRITES) for stmt in walk.statements(loop.body)):
            self._restart = None
        carried = self._carried(loop)
        spread_outside = lanes.spreads
        lanes.spreads |= MASK in carried and lanes.mask_bits > 0
        entering = self._reshaped(carried)
        incoming = [(self._handed_on(entering), b.block)]
        head = b.new_block("loop")
        b.jump(head)
        b.block = head
        phis = {key: Value(v.type, b.new_name(), v.stride) for key, v in entering.items()}
        for key, phi in phis.items():
            value = lanes.gathered(phi.text) if self._is_spread(phi) else phi
            (self._parked if isinstance(key, tuple) else self._values)[key] = value
        if loop.label in self._frame.tolls:  # first, or LLVM would move the trip's work past it
            self._frame.spend(self._frame.tolls[loop.label])
        self._loops += 1
        self._body(loop.body)
        self._loops -= 1
        if self._is_reached:
            incoming.append((self._handed_on(self._reshaped(carried)), b.block))
            b.jump(head)
        self._is_reached = False
        for key, phi in phis.items():
            pairs = ", ".join(f"[{texts[key]}, {block}]" for texts, block in incoming)
            type_ = (
                lanes.spread_type if self._is_spread(phi) else lanes.type_of(phi.type, phi.stride)
            )
            head.lines.insert(0, f"{phi.text} = phi {type_} {pairs}")
        lanes.spreads = spread_outside

    def _is_spread(self, value: Value) -> bool:
        return self._lanes.spreads and value.type is BOOL and value.stride is None

    def _handed_on(self, values: Values) -> dict[Key, str]:
        spread = self._lanes.spread
        return {key: spread(v) if self._is_spread(v) else v.text for key, v in values.items()}

    def _carried(self, loop: ir.Labelled) -> dict[Key, int | None]:
        """What may change from one iteration to the next, and the stride that it keeps."""
        shapes = self._facts.entry[loop.label]
        carried: dict[Key, int | None] = {
            var: stride(shapes[var]) for var in walk.assigned(loop.body) if var in shapes
        }
        for label in walk.escapes(loop.body):
            if isinstance(meeting := self._targets[label], Meeting):
                carried.update({(meeting, var): None for var in meeting.variables})
                carried[MASK] = None
                if not meeting.is_complete:
                    carried[meeting, MASK] = None
        return carried

    def _reshaped(self, carried: dict[Key, int | None]) -> Values:
        result = {}
        for key, wanted in carried.items():
            if isinstance(key, tuple):
                value = self._parked.get(key) or paths.nothing(key)
            else:
                value = self._values[key]
            result[key] = self._lanes.reshape(value, wanted, self._mask)
        return result


def scalar_code(
    frame: Frame, body: ir.Body, given: dict[ir.Var, Value], *wanted: ir.Var
) -> Values | None:
    """Emit a body in which nothing depends on the thread."""
    return Emitter(frame, analyse(body, lane_group(0))).run(body, given, FULL, wanted)


def _is_branch_free(body: ir.Body | list[ir.Stmt]) -> bool:
    """Whether statements only compute, and so little that every lane may as well do it all."""
    operations = 0
    for stmt in walk.statements(body):
        if not isinstance(stmt, ir.Assign | ir.If):
            return False
        for expr in walk.subexpressions(*walk.operands(stmt)):
            if isinstance(expr, ir.Op):
                slow = expr.name in _SLOW_OPERATIONS and not isinstance(expr.args[1], ir.Const)
                operations += _BRANCH_FREE_OPERATIONS + 1 if slow else 1
        if operations > _BRANCH_FREE_OPERATIONS:
            return False
    return True
