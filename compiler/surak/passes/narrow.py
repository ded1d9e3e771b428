"""Using value ranges: checks that must pass are dropped, and operations get their cheaper forms."""

from dataclasses import replace
from functools import reduce

from surak.analysis.intervals import Interval
from surak.analysis.linear import Both, at_most, less, opposite
from surak.analysis.ranges import Point, Ranges
from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL, I32
from surak.passes.legalise import is_power_of_two

_GUESSED_NEST = 2  # each level of loops multiplies the walks that guessing takes
_TRUNCATING = {"floordiv": "quot", "mod": "rem"}


def narrow(kernel: ir.Kernel, block: ir.Dims | None) -> ir.Kernel:
    """The preconditions are assumed, so they must be checked before the body runs."""
    ranges = Ranges(kernel, block)
    walker = _Narrower(ranges)
    point = walker.body(kernel.requires, ranges.start)[1] or ranges.start
    return replace(kernel, body=walker.body(kernel.body, point)[0])


def _loop_height(body: ir.Body) -> int:
    return max(
        (
            isinstance(stmt, ir.Loop | ir.For) + _loop_height(inner)
            for stmt in body
            for inner in walk.bodies(stmt)
        ),
        default=0,
    )


class _Narrower:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._arrivals: dict[ir.Label, list[Point]] = {}

    def body(self, body: ir.Body, point: Point) -> tuple[ir.Body, Point | None]:
        """The new body, and what holds at its end. The given point is used up."""
        out: list[ir.Stmt] = []
        for stmt in body:
            new, after = self._stmt(stmt, point)
            out.append(new)
            if after is None:
                return tuple(out), None
            point = after
        return tuple(out), point

    def _stmt(self, stmt: ir.Stmt, point: Point) -> tuple[ir.Stmt, Point | None]:
        ranges = self._ranges
        is_dropped = isinstance(stmt, ir.Check) and stmt.proved
        new = stmt if is_dropped else walk.map_operands(stmt, lambda expr: self._expr(expr, point))
        match stmt:
            case ir.If():
                return self._branches(stmt, new, point)
            case ir.Block():
                self._arrivals[stmt.label] = []
                body, end = self.body(stmt.body, point.copy())
                ends = [*self._arrivals[stmt.label], end]
                return replace(stmt, body=body), self._join(stmt, point, ends)
            case ir.Loop() | ir.For():
                body, after = self._loop(stmt, point)
                return walk.map_bodies(new, lambda _: body), after
            case ir.Exit():
                self._arrivals[stmt.label].append(point)
                return stmt, None
            case ir.Check():
                point.facts.assume(ranges.claim(stmt.condition, point))
            case ir.Assign():
                ranges.assign(stmt.target, stmt.value, point)
            case _ if (var := walk.target(stmt)) is not None:
                ranges.forget(var, point)
        return new, point

    def _expr(self, expr: ir.Expr, point: Point) -> ir.Expr:
        if not isinstance(expr, ir.Op):
            return expr
        if expr.type is BOOL and expr.args[0].type.is_integer:
            claim = self._ranges.claim(expr, point)
            for verdict, wanted in ((build.TRUE, claim), (build.FALSE, opposite(claim))):
                if point.facts.proves(wanted):
                    return verdict
        args = tuple([self._expr(arg, point) for arg in expr.args])
        return replace(expr, name=self._cheaper(expr, point), args=args)

    def _cheaper(self, expr: ir.Op, point: Point) -> str:
        def lies_in(operand: int, low: int, high: int) -> bool:
            return self._ranges.interval(expr.args[operand], point).within(Interval(low, high))

        name, source = expr.name, expr.args[0].type
        if not (source.is_integer and expr.type.is_integer):
            return name
        if name in _TRUNCATING and is_power_of_two(expr.args[1]):
            return name  # which becomes a shift or a mask
        if name in _TRUNCATING and lies_in(0, 0, source.max) and lies_in(1, 1, source.max):
            return _TRUNCATING[name]
        if name in ("shl", "shr") and lies_in(1, 0, source.bits - 1):
            return f"{name}_in"
        if name == "cast" and (source.bits, expr.type.bits) == (32, 64) and lies_in(0, 0, I32.max):
            return "widen"
        return name

    def _branches(self, stmt: ir.If, new: ir.Stmt, point: Point) -> tuple[ir.Stmt, Point | None]:
        claim = self._ranges.claim(stmt.condition, point)
        bodies, ends = [], []
        for body, holds in ((stmt.then, claim), (stmt.otherwise, opposite(claim))):
            start = point.copy()
            start.facts.assume(holds)
            body, end = self.body(body, start)
            bodies.append(body)
            ends.append(end)
        assert isinstance(new, ir.If)
        return replace(new, then=bodies[0], otherwise=bodies[1]), self._join(stmt, point, ends)

    def _join(self, stmt: ir.Stmt, before: Point, ends: list[Point | None]) -> Point | None:
        """What holds where paths meet: all of a lone path, or else what held before they parted."""
        reached = [end for end in ends if end is not None]
        if len(reached) < 2:
            return reached[0] if reached else None
        for var in walk.assigned([stmt]):
            is_known = all(var in end.numbers for end in reached)
            found = [self._ranges.interval(var, end) for end in reached] if is_known else []
            self._ranges.forget(var, before, reduce(Interval.hull, found) if found else None)
        return before

    def _loop(self, loop: ir.Loop | ir.For, entry: Point) -> tuple[ir.Body, Point | None]:
        """Guess that each carried integer stays on one side of where it began, until that holds."""
        changed = list(walk.assigned(loop.body))
        guesses: dict[ir.Var, Interval] = {}
        if _loop_height(loop.body) < _GUESSED_NEST:
            carried = (var for var in changed if var in entry.numbers)
            guesses = {var: self._first_guess(var, entry) for var in carried}
        while True:
            head = entry.copy()
            for var in changed:
                self._ranges.forget(var, head, guesses.get(var))
            body, end, exits = self._iteration(loop, entry, head)
            weaker = {var: self._weaken(var, bounds, end) for var, bounds in guesses.items()}
            if weaker == guesses:
                return body, self._join(loop, entry, exits)
            guesses = weaker

    def _first_guess(self, var: ir.Var, entry: Point) -> Interval:
        low, high = self._ranges.interval(var, entry)
        return Interval(min(low, 0), max(low, high, 0))

    def _weaken(self, var: ir.Var, guess: Interval, end: Point | None) -> Interval:
        found = guess if end is None else self._ranges.interval(var, end)
        return Interval(
            guess.low if found.low >= guess.low else var.type.min,
            guess.high if found.high <= guess.high else var.type.max,
        )

    def _iteration(
        self, loop: ir.Loop | ir.For, entry: Point, head: Point
    ) -> tuple[ir.Body, Point | None, list[Point | None]]:
        exits = self._arrivals[loop.label] = []
        if isinstance(loop, ir.For):
            exits.append(head.copy())
            self._bound_counter(loop, entry, head)
        body, end = self.body(loop.body, head)
        return body, end, [*exits]

    def _bound_counter(self, loop: ir.For, entry: Point, head: Point) -> None:
        # The range is evaluated with the variables as they were on entry.
        then = Point(entry.numbers, entry.claims, head.facts)
        start, stop = (self._ranges.number(end, then) for end in (loop.start, loop.stop))
        step = self._ranges.interval(loop.step, then)
        self._ranges.forget(loop.counter, head)
        counter = head.numbers[loop.counter]
        if step.low >= 0:
            head.facts.assume(Both((at_most(start, counter), less(counter, stop))))
        elif step.high <= 0:
            head.facts.assume(Both((at_most(counter, start), less(stop, counter))))
