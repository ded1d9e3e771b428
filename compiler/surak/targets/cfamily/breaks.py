"""For a language with no `goto`: every exit leaves only the innermost block or loop."""

from dataclasses import replace

from surak.ir import build, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL


def single_exits(body: ir.Body) -> ir.Body:
    """A longer exit sets its label's flag, which each construct on the way tests as it ends."""
    return _Rewriter().body(body, None)


class _Rewriter:
    def __init__(self) -> None:
        self._flags: dict[ir.Label, ir.Var] = {}

    def body(self, body: ir.Body, innermost: ir.Label | None) -> ir.Body:
        out: list[ir.Stmt] = []
        for stmt in body:
            if isinstance(stmt, ir.Exit) and stmt.label is not innermost:
                assert innermost is not None
                out.append(ir.Assign(self._flag(stmt.label), build.TRUE, stmt.pos))
                out.append(ir.Exit(innermost, stmt.pos))
            elif isinstance(stmt, ir.Block) and stmt.label not in walk.escapes(stmt.body):
                out += self.body(stmt.body, innermost)
            elif isinstance(stmt, ir.Block | ir.Loop):
                out += self._labelled(stmt, innermost)
            else:
                out.append(walk.map_bodies(stmt, lambda arm: self.body(arm, innermost)))
        return tuple(out)

    def _labelled(self, stmt: ir.Block | ir.Loop, innermost: ir.Label | None) -> list[ir.Stmt]:
        out: list[ir.Stmt] = [replace(stmt, body=self.body(stmt.body, stmt.label))]
        if stmt.label in self._flags:
            out.insert(0, ir.Assign(self._flags[stmt.label], build.FALSE, stmt.pos))
        for label in walk.escapes([stmt]):
            assert innermost is not None
            out.append(ir.If(self._flag(label), (ir.Exit(innermost, stmt.pos),), (), stmt.pos))
        return out

    def _flag(self, label: ir.Label) -> ir.Var:
        return self._flags.setdefault(label, ir.Var(f"leaving_{label.name}", BOOL))
