"""How each variable lasts from one phase to the next, when one loop runs all of a block's threads.

A *steady* one is computed again. A *common* one, which is the same for every thread, stays a plain
variable. Any other has an array, with an element for each thread. The first two let the driver's
compiler see which accesses are consecutive.
"""

import math
from collections.abc import Iterable

from surak.analysis import accesses, uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import const
from surak.passes.phases import Phases
from surak.position import Pos

_MOST_OPERATIONS = 24


def _zeros(variables: Iterable[ir.Var]) -> ir.Body:
    return tuple(ir.Assign(var, const(0, var.type), var.pos) for var in variables)


def shapes(body: ir.Body, block: ir.Dims) -> uniformity.Uniformity:
    """The analysis forgets a variable that some path leaves unassigned, so none is left so."""
    group = uniformity.block_group(block, accesses.changing(body, {}))
    return uniformity.analyse((*_zeros(walk.assigned(body)), *body), group)


class Steady:
    """Whole numbers and bools that are assigned once, cheaply, from ids and parameters."""

    def __init__(self, body: ir.Body) -> None:
        counts, costs = walk.assigned(body), dict[ir.Var, int]()
        self._made_by: dict[ir.Var, ir.Assign] = {}
        for stmt in walk.find(body, ir.Assign):
            inputs = [var for var in walk.variables(stmt.value) if var in counts]
            if counts[stmt.target] == 1 and not stmt.target.type.is_float:
                cost = walk.size(stmt.value) + sum(
                    costs.get(v, _MOST_OPERATIONS) + 1 for v in inputs
                )
                if cost <= _MOST_OPERATIONS:
                    costs[stmt.target], self._made_by[stmt.target] = cost, stmt

    def removed_from(self, body: ir.Body) -> ir.Body:
        return walk.map_body(body, lambda s: () if walk.target(s) in self._made_by else (s,))

    def computing(self, variables: Iterable[ir.Var]) -> ir.Body:
        """Assignments to those of the variables that are steady, each after its inputs'."""
        found: dict[ir.Stmt, None] = {}
        for stmt in filter(None, map(self._made_by.get, variables)):
            found |= dict.fromkeys([*self.computing(walk.variables(stmt.value)), stmt])
        return tuple(found)

    @property
    def assignments(self) -> ir.Body:
        return tuple(self._made_by.values())


class _Flow:
    """What a phase may read before it assigns it, and what it assigns on every path."""

    def __init__(self, phase: ir.Block) -> None:
        self.inputs: dict[ir.Var, None] = {}
        self._arrivals: dict[ir.Label, list[set[ir.Var]]] = {}
        self.surely_assigned = self._through((phase,), set()) or set()
        self.assigned = walk.assigned([phase])

    def _through(self, body: ir.Body, known: set[ir.Var]) -> set[ir.Var] | None:
        """None if the end is not reached. `known` is used up."""
        for stmt in body:
            reads = walk.variables(*walk.operands(stmt))
            self.inputs |= dict.fromkeys(var for var in reads if var not in known)
            if isinstance(stmt, ir.Exit):
                self._arrivals.setdefault(stmt.label, []).append(known)
                return None
            if walk.bodies(stmt):
                if not (ends := self._ends(stmt, known)):
                    return None
                known = set.intersection(*ends)
            elif var := walk.target(stmt):
                known.add(var)
        return known

    def _ends(self, stmt: ir.Stmt, known: set[ir.Var]) -> list[set[ir.Var]]:
        ends = [self._through(body, set(known)) for body in walk.bodies(stmt)]
        exits = self._arrivals.pop(stmt.label, []) if isinstance(stmt, ir.Labelled) else []
        return exits if isinstance(stmt, ir.Loop) else [*exits, *(e for e in ends if e is not None)]


class Keeper:
    def __init__(self, phases: Phases, steady: Steady, block: ir.Dims, tally: ir.Var) -> None:
        """`tally` is the block's: each thread finds it as the one before left it."""
        self._steady, body = steady, phases.body
        blocks = (stmt for stmt in walk.find(body, ir.Block) if stmt.label in phases.labels)
        self._flows = {phase.label: _Flow(phase) for phase in blocks}
        after = shapes((*steady.assignments, *body), block).after
        varying = {
            var
            for label, flow in self._flows.items()
            for var in flow.assigned
            if after.get(label, {}).get(var) != 0
        }
        assigned, threads = walk.assigned(body).keys() - {tally}, math.prod(block)
        lasting = dict.fromkeys(var for var in self._inputs(body) if var in assigned)
        self._common = {var: ir.Var(var.name, var.type) for var in lasting if var not in varying}
        self._own = {
            var: ir.Array(var.name, var.type, 1, "local", (threads,), var.pos)
            for var in lasting
            if var in varying
        }

    def _inputs(self, body: ir.Body) -> Iterable[ir.Var]:
        for stmt in body:
            if isinstance(stmt, ir.Block) and stmt.label in self._flows:
                yield from self._flows[stmt.label].inputs
                continue
            yield from walk.variables(*walk.operands(stmt))
            for inner in walk.bodies(stmt):
                yield from self._inputs(inner)

    def cleared(self, thread: ir.Expr, pos: Pos) -> tuple[ir.Body, ir.Body]:
        """For the block, and for each thread: values for what may be recalled and never used."""
        own = (ir.Store(a, (thread,), const(0, a.type), pos) for a in self._own.values())
        return _zeros(self._common), tuple(own)

    def recalled(self, variables: Iterable[ir.Var], thread: ir.Expr, pos: Pos) -> ir.Body:
        """Statements that give the variables one thread's values."""
        wanted = dict.fromkeys(variables)
        loads = (ir.Load(var, self._own[var], (thread,), pos) for var in wanted if var in self._own)
        return *self._steady.computing(wanted), *loads

    def around(self, phase: ir.Block, thread: ir.Expr) -> tuple[ir.Body, ir.Body, ir.Body]:
        """What comes before a phase, and what comes before and after each thread's run of it."""
        flow, pos = self._flows[phase.label], phase.pos
        unsure = (var for var in flow.assigned if var not in flow.surely_assigned)
        moving = [var for var in flow.inputs if var in self._common and var in flow.assigned]
        once = tuple(ir.Assign(self._common[var], var, pos) for var in moving)
        resets = (ir.Assign(var, self._common[var], pos) for var in moving)
        before = (*resets, *self.recalled([*flow.inputs, *unsure], thread, pos))
        kept = (var for var in flow.assigned if var in self._own)
        return once, before, tuple(ir.Store(self._own[var], (thread,), var, pos) for var in kept)
