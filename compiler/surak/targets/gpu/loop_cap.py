"""Noticing that a driver has ended a loop early, as older releases of Mesa's llvmpipe do.

There each vector of threads has 65,535 trips for all of its loops, those of routines included, and
barriers do not renew them. Every loop takes one, even where no lane runs it. Once they are spent,
each loop ends after its first trip, with its variables in any state and by any of its ways out.

So a *canary*, a loop of three trips, shows whether any earlier loop may have been cut short. One
stands on each path from a loop to memory, to other threads and to the kernel's end. A loop's next
trip needs none, since to start one shows the same. A thread whose canary fails says so in the fault
log and stops. It may miss barriers, as it already may have, and that driver lets it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, const, op
from surak.ir.types import I32, U32
from surak.position import Pos
from surak.targets.gpu.parameters import Parameters

_LIBRARY = Path(__file__).parents[2] / "mathlib"
_HEAD = (const(0, I32),)
_MOST_LANES = 16
_TRIPS = 3  # Mesa counts a trip ahead, so a loop that is cut short may seem to have made two


@dataclass(frozen=True, eq=False, slots=True)
class Cut(ir.Message):
    """What the fault log says of such a thread. It has no values, and does not say which thread."""


def watch_loops(
    body: ir.Body,
    parameters: Parameters,
    routines: Mapping[ir.Function, ir.Function],
    faults: tuple[ir.Message, ...],
    block: ir.Dims | None,
) -> tuple[ir.Body, tuple[ir.Message, ...]]:
    """The last pass, since others make loops. It gives the fault log's messages, with its own."""
    watcher = _Watcher(parameters, routines, faults)
    if not watcher.has_loops(body):
        return body, faults
    return watcher.kernel(body, block), tuple(watcher.messages)


class _Watcher:
    """A *doubt* is the line to blame, on a path that has had no canary since a loop."""

    def __init__(
        self,
        parameters: Parameters,
        routines: Mapping[ir.Function, ir.Function],
        faults: tuple[ir.Message, ...],
    ) -> None:
        self.messages = list(faults)
        self._parameters, self._routines, self._pos = parameters, routines, parameters.pos
        self._goal, self._stop = ir.Var("goal", U32, self._pos), ir.Label("cut_short")
        self._counts: list[ir.Var] = []
        self._doubted: dict[ir.Label, Pos] = {}

    def has_loops(self, body: ir.Body) -> bool:
        return any(map(self._is_loop, walk.statements(body)))

    def kernel(self, body: ir.Body, block: ir.Dims | None) -> ir.Body:
        """No compiler can tell that the top bit of a message's number is clear."""
        body, doubt = self._body(body, None)
        body += self._canary(doubt)
        pos, word = self._pos, ir.Var("word", U32, self._pos)
        return (
            ir.Load(word, self._log(), _HEAD, pos),
            ir.Assign(self._goal, op("add", op("shr_in", word, 31), _TRIPS), pos),
            *(ir.Assign(count, const(0, U32), pos) for count in self._counts),
            ir.Block(self._stop, self._in_threads(body, block), pos),
        )

    def _in_threads(self, body: ir.Body, block: ir.Dims | None) -> ir.Body:
        """Spare lanes at the end of a row run loops too. They load zeros, so may never leave.

        They lie past the block along x, or along z if the whole block is launched as one row.
        """
        if block is None or block[0] % _MOST_LANES == 0:
            return body
        x, z = (op("add", cast(ir.Id("thread_idx", k, I32), U32), self._goal) for k in (0, 2))
        is_thread = op("and", op("lt", x, block[0] + _TRIPS), op("lt", z, block[2] + _TRIPS))
        return (ir.If(is_thread, body, (), self._pos),)

    def _is_loop(self, stmt: ir.Stmt) -> bool:
        if not isinstance(stmt, ir.Call):
            return isinstance(stmt, ir.Loop)
        routine = self._routines[stmt.callee]
        return bool(routine.native) or self.has_loops(routine.body)

    def _body(self, body: ir.Body, within: Pos | None) -> tuple[ir.Body, Pos | None]:
        """`within` is the outermost loop around it, which takes the blame for all that it holds."""
        out: list[ir.Stmt] = []
        doubt = None
        for stmt in body:
            if any(isinstance(s, ir.Access | ir.Sync) for s in walk.statements([stmt])):
                out += self._canary(doubt)
                stmt, doubt = self._inside(stmt, within)
            elif loops := [s for s in walk.statements([stmt]) if self._is_loop(s)]:
                doubt = within or doubt or self._line(loops[0])
            out.append(stmt)
            if doubt:
                self._doubted.update(dict.fromkeys(walk.escapes([stmt]), doubt))
        return tuple(out), doubt

    def _inside(self, stmt: ir.Stmt, within: Pos | None) -> tuple[ir.Stmt, Pos | None]:
        if isinstance(stmt, ir.If):
            (then, one), (otherwise, other) = (self._body(b, within) for b in walk.bodies(stmt))
            return replace(stmt, then=then, otherwise=otherwise), one or other
        if isinstance(stmt, ir.Block):
            body, doubt = self._body(stmt.body, within)
            return replace(stmt, body=body), doubt or self._doubted.get(stmt.label)
        if isinstance(stmt, ir.Loop):
            within = within or self._line(stmt)
            return replace(stmt, body=self._body(stmt.body, within)[0]), within
        return stmt, None

    def _line(self, stmt: ir.Stmt) -> Pos:
        return self._pos if Path(stmt.pos.file).parent == _LIBRARY else stmt.pos

    def _canary(self, pos: Pos | None) -> ir.Body:
        """Each has a count of its own that only grows: one cut short may leave its last result."""
        if pos is None:
            return ()
        count, start, label = (
            ir.Var("trips", U32, pos),
            ir.Var("start", U32, pos),
            ir.Label("canary"),
        )
        self._counts.append(count)
        made = op("sub", count, start)
        trip = (
            ir.Assign(count, op("add", count, 1), pos),
            ir.If(op("le", self._goal, made), (ir.Exit(label, pos),), (), pos),
        )
        claim = const(0, U32), const(self._number(pos), U32)
        fail = ir.Atomic(None, "cas", self._log(), _HEAD, claim, pos), ir.Exit(self._stop, pos)
        return (
            ir.Assign(start, count, pos),
            ir.Loop(label, trip, pos),
            ir.If(op("ne", made, _TRIPS), fail, (), pos),
        )

    def _number(self, pos: Pos) -> int:
        self.messages.append(Cut(("",), (), (), pos))
        return len(self.messages)

    def _log(self) -> ir.Array:
        sources = self._parameters.sources
        for param, source in sources.items():
            if source == "faults" and isinstance(param, ir.Array):
                return param
        log = ir.Array("faults", U32, 1, "global", None, self._pos)
        sources[log] = "faults"
        return log
