"""One thread running an IR body, on all inputs at once.

Memory is not modelled. There is a *world*, which each effect turns into another by a function that
the solver knows nothing of, and a load is a function of the world. Two bodies that end in the same
world have therefore had the same effects in the same order, whatever other threads did meanwhile.
Integers are Z3's own, kept in range by the model, so a body may hold no bitwise operation on them.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import z3

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import Type
from surak_models.operations import terms
from surak_proofs import ir_terms
from surak_proofs.symbolic import Int
from surak_proofs.theorem import Term

_WORLD = z3.DeclareSort("World")


def opaque(name: str, sort: Term, *args: Term) -> Term:
    """Some function of the arguments. One name, on the same sorts, is one function."""
    sorts = [arg.sort() for arg in args]
    return z3.Function(".".join([name, *map(str, sorts)]), *sorts, sort)(*args)


class Expressions(ir_terms.Thread):
    """Constants may be symbolic. An operation whose precondition fails gives any value."""

    def value(self, expr: ir.Expr) -> Term:
        number: object = expr.value if isinstance(expr, ir.Const) else None
        if isinstance(number, Int):
            return number.term
        result = super().value(expr)
        if isinstance(expr, ir.Op) and self._preconditions:  # its operands have taken theirs
            defined = self._preconditions.pop()
            anything = opaque(f"any {expr.name}", result.sort(), *map(self.value, expr.args))
            return z3.If(defined, result, anything)
        return result


@dataclass
class State:
    """`reached` says on which inputs the thread gets here."""

    reached: Term
    world: Term
    variables: dict[ir.Expr, Term]

    def where(self, condition: Term) -> "State":
        return State(z3.And(self.reached, condition), self.world, dict(self.variables))

    def merge(self, other: "State") -> "State":
        def pick(mine: Term, theirs: Term) -> Term:
            return mine if mine is theirs else z3.If(self.reached, mine, theirs)

        shared = (var for var in self.variables if var in other.variables)
        variables = {var: pick(self.variables[var], other.variables[var]) for var in shared}
        return State(z3.Or(self.reached, other.reached), pick(self.world, other.world), variables)


def _meet(states: Iterable[State | None]) -> State | None:
    reached = [state for state in states if state is not None]
    return reduce(State.merge, reached) if reached else None


@dataclass
class Machine:
    """Runs one body, and keeps the conditions on which each thing went wrong.

    Loops are followed for `trips` iterations. With `checks_bounds`, an access out of bounds is a
    fault, as it is until guards are explicit. `aliases` names arrays that are one.
    """

    inputs: Mapping[ir.Expr, Term]
    index_type: Type
    trips: int
    checks_bounds: bool = False
    ignores_barriers: bool = False
    aliases: Mapping[ir.Array, ir.Array] = field(default_factory=dict)

    faults: list[tuple[Term, Term]] = field(default_factory=list)  # when, and the report
    strays: list[Term] = field(default_factory=list)
    unfinished: list[Term] = field(default_factory=list)
    loads_in_range: list[Term] = field(default_factory=list)
    _exits: defaultdict[ir.Label, list[State]] = field(default_factory=lambda: defaultdict(list))

    def run(self, body: ir.Body) -> Term:
        """The world at the end, for inputs on which nothing went wrong."""
        start = State(z3.BoolVal(True), z3.Const("start", _WORLD), dict(self.inputs))
        end = self.body(body, start)
        return z3.Const("no end", _WORLD) if end is None else end.world

    @property
    def faulted(self) -> Term:
        return z3.Or(*(when for when, _ in self.faults), False)

    @property
    def report(self) -> Term:
        """Which check failed, and the values that it shows."""
        report = z3.Const("no fault", _WORLD)
        for when, this in self.faults:
            report = z3.If(when, this, report)
        return report

    def body(self, body: ir.Body, state: State) -> State | None:
        for stmt in body:
            if (after := self.statement(stmt, state)) is None:
                return None
            state = after
        return state

    def statement(self, stmt: ir.Stmt, state: State) -> State | None:
        values = self._values(state, *walk.operands(stmt))
        match stmt:
            case ir.Assign():
                state.variables[stmt.target] = values[0]
            case ir.If():
                arms = (stmt.then, values[0]), (stmt.otherwise, z3.Not(values[0]))
                return _meet([self.body(arm, state.where(taken)) for arm, taken in arms])
            case ir.Block():
                return _meet([self.body(stmt.body, state), *self._exits.pop(stmt.label, ())])
            case ir.Loop():
                return self._loop(stmt, state)
            case ir.For():
                return self._range(stmt, state, *values)
            case ir.Exit():
                self._exits[stmt.label].append(state)
                return None
            case ir.Check():
                place = f"check {stmt.message.pos.line} {stmt.message.parts}"
                self._require(state, values[0], opaque(place, _WORLD, *values[1:]))
            case ir.Call():
                return self._call(stmt, state, values)
            case ir.Barrier() if self.ignores_barriers:
                pass
            case _:
                self._touch_the_world(stmt, state, values)
        return state

    def _values(self, state: State, *exprs: ir.Expr) -> list[Term]:
        return list(map(Expressions(state.variables, terms.UNBOUNDED).value, exprs))

    def _require(self, state: State, condition: Term, report: Term) -> None:
        self.faults.append((z3.And(state.reached, z3.Not(condition)), report))
        state.reached = z3.And(state.reached, condition)

    def _loop(self, loop: ir.Loop, entry: State) -> State | None:
        state: State | None = entry
        for _ in range(self.trips):
            state = state and self.body(loop.body, state)
        self.unfinished += [state.reached] if state else []
        return _meet(self._exits.pop(loop.label, ()))

    def _range(
        self, loop: ir.For, entry: State, start: Term, stop: Term, step: Term
    ) -> State | None:
        """Python's range, in integers that cannot wrap."""
        state: State | None = entry
        for trip in range(self.trips + 1):
            if state is None:
                break
            number = start + trip * step
            goes_on = z3.If(step > 0, number < stop, number > stop)
            self._exits[loop.label].append(state.where(z3.Not(goes_on)))
            state = state.where(goes_on)
            if trip == self.trips:
                self.unfinished.append(state.reached)
            else:
                state.variables[loop.counter] = number
                state = self.body(loop.body, state)
        return _meet(self._exits.pop(loop.label))

    def _call(self, call: ir.Call, state: State, args: list[Term]) -> State | None:
        own = dict[ir.Expr, Term](zip(call.callee.params, args, strict=True))
        end = self.body(call.callee.body, replace(state, variables=own))
        result = end and end.variables[call.callee.result]
        return end and replace(end, variables={**state.variables, call.target: result})

    def _touch_the_world(self, stmt: ir.Stmt, state: State, values: list[Term]) -> None:
        if isinstance(stmt, ir.Access):
            self._check_bounds(stmt, state, values)
        array = getattr(stmt, "array", None)
        details = (self.aliases.get(array, array) if array else None, getattr(stmt, "field", None))
        words = [getattr(part, "name", "") for part in (stmt, *details)]
        words += [getattr(stmt, "scope", ""), *getattr(getattr(stmt, "message", 0), "parts", ())]
        name = " ".join([type(stmt).__name__, *words])
        if (var := walk.target(stmt)) is not None:
            sort = ir_terms.variable(var, "any", unbounded=True).sort()
            state.variables[var] = found = opaque(f"result of {name}", sort, state.world, *values)
            self.loads_in_range.append(ir_terms.in_range(var.type.name, found))
        if not isinstance(stmt, ir.Load):
            state.world = opaque(name, _WORLD, state.world, *values)

    def _inside(self, access: ir.Access, state: State, indices: list[Term]) -> list[Term]:
        axes = range(access.array.rank)
        lengths = self._values(state, *(ir.length(access.array, k, self.index_type) for k in axes))
        lengths += [length for length, _ in access.field.axes] if access.field else []
        return [z3.And(0 <= i, i < n) for i, n in zip(indices, lengths, strict=False)]

    def _check_bounds(self, access: ir.Access, state: State, indices: list[Term]) -> None:
        inside = z3.And(*self._inside(access, state, indices))
        if self.checks_bounds:
            self._require(state, inside, z3.Const("out of bounds", _WORLD))
        else:
            self.strays.append(z3.And(state.reached, z3.Not(inside)))
