"""Which variables may be read before they are next assigned."""

from surak.ir import nodes as ir
from surak.ir import walk


class Liveness:
    """A mistake here cannot pass a wrong translation: a variable left out has no value to read."""

    def __init__(self, body: ir.Body, at_end: set[ir.Var]) -> None:
        self.at_head: dict[ir.Label, set[ir.Var]] = {}
        self._after: dict[ir.Label, set[ir.Var]] = {}
        earlier = None
        while earlier != self.at_head:
            earlier = dict(self.at_head)
            self.at_entry = self._before(body, at_end)

    def _before(self, body: ir.Body, live: set[ir.Var]) -> set[ir.Var]:
        for stmt in reversed(body):
            live = self._past_operands(stmt, live).union(walk.variables(*walk.operands(stmt)))
        return live

    def _past_operands(self, stmt: ir.Stmt, live: set[ir.Var]) -> set[ir.Var]:
        if isinstance(stmt, ir.Exit):
            return self._after[stmt.label]
        if isinstance(stmt, ir.If):
            return self._before(stmt.then, live) | self._before(stmt.otherwise, live)
        if not isinstance(stmt, ir.Block | ir.Loop):
            return live - {walk.target(stmt)}
        self._after[stmt.label] = live
        if isinstance(stmt, ir.Block):
            return self._before(stmt.body, live)
        self.at_head[stmt.label] = self._before(stmt.body, self.at_head.get(stmt.label, set()))
        return self.at_head[stmt.label]
