"""Convergence: a block reaches each barrier together, and a subgroup each of its operations."""

from collections.abc import Mapping

from surak.analysis import accesses, uniformity
from surak.errors import Mark, VerificationError
from surak.ir import build, walk
from surak.ir import nodes as ir

SYNCS: tuple[type[ir.Barrier | ir.Subgroup], ...] = ir.Barrier, ir.Subgroup


def check_barriers(kernel: ir.Kernel, block: ir.Dims, aliases: Mapping[ir.Array, ir.Array]) -> None:
    """Raise unless the analysis shows that no barrier or subgroup operation can diverge."""
    for kind in SYNCS:
        if found := divergence(kernel, kind, block, aliases):
            raise diverges(kernel.name, *found)


def divergence(
    kernel: ir.Kernel, kind: type[ir.Sync], block: ir.Dims, aliases: Mapping[ir.Array, ir.Array]
) -> tuple[ir.Stmt, uniformity.Split] | None:
    """The first statement of a kind that some threads may miss, and why."""
    if not (stmts := walk.find(kernel.body, kind)):
        return None
    body, changing = kernel.body, accesses.changing(kernel.body, aliases)
    group = (uniformity.block_group if kind is ir.Barrier else uniformity.subgroup)(block, changing)
    if kind is ir.Subgroup and block[1:] == (1, 1):
        body = _with_subgroup_ids(body)
    apart = uniformity.analyse(body, group).apart
    pairs = zip(stmts, walk.find(body, kind), strict=True)
    return next(((stmt, apart[same]) for stmt, same in pairs if same in apart), None)


def _with_subgroup_ids(body: ir.Body) -> ir.Body:
    """In a block of one row, `x // size` is the subgroup's number, and `x < size` tests for 0."""
    counts = walk.assigned(body)
    copies = {a.target: a.value for a in walk.find(body, ir.Assign) if counts[a.target] == 1}

    def id_of(expr: ir.Expr) -> tuple[str, int] | None:
        while isinstance(expr, ir.Var) and expr in copies:
            expr = copies[expr]
        return (expr.kind, expr.axis) if isinstance(expr, ir.Id) else None

    def recognise(expr: ir.Expr) -> ir.Expr:
        if not isinstance(expr, ir.Op) or expr.name not in ("floordiv", "lt"):
            return expr
        if [*map(id_of, expr.args)] != [("thread_idx", 0), ("subgroup_size", 0)]:
            return expr
        number = ir.Id("subgroup_id", 0, expr.args[0].type, expr.pos)
        return number if expr.name == "floordiv" else build.op("eq", number, 0)

    return walk.map_expressions(body, recognise)


def diverges(kernel: str, stmt: ir.Stmt, split: uniformity.Split) -> VerificationError:
    what, group = (
        ("barrier", "block") if isinstance(stmt, ir.Barrier) else ("subgroup operation", "subgroup")
    )
    marks: list[Mark] = [
        (stmt.pos, f"some threads of a {group} may miss this {what}"),
        (split.condition, "this condition may differ between them"),
    ]
    remedy = f"Move the {what} out from under the condition, or base the condition on values that "
    remedy += f"the whole {group} shares."
    if split.jump is not None and split.jump != split.condition:
        marks.append((split.jump, "and some then leave here"))
        remedy = f"Keep every thread running until the {what}: guard the work with an `if`, "
        remedy += "rather than leaving early."
    if split.origin.pos != split.condition:
        marks.append((split.origin.pos, split.origin.why))
    return VerificationError(f"a {what} in {kernel} may diverge", marks, remedy)
