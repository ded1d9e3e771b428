"""Which variables a verdict, or the safety of an access, can depend on."""

from collections.abc import Iterable

from surak.ir import nodes as ir
from surak.ir import walk


def steering_variables(kernel: ir.Kernel, also: Iterable[ir.Expr] = ()) -> set[ir.Var]:
    """The variables that may bear on an index, a length, a check, a thread's path, or `also`."""
    inputs: dict[ir.Var, list[ir.Expr]] = {}
    pending = list(also)
    for stmt in walk.statements(kernel.requires + kernel.body):
        if isinstance(stmt, ir.Access):
            pending += stmt.index
        elif isinstance(stmt, ir.Declare):
            pending += [n for n in stmt.array.shape or () if not isinstance(n, int)]
        elif isinstance(stmt, ir.If | ir.For | ir.Check):
            pending += walk.operands(stmt)
        elif (var := walk.target(stmt)) is not None:
            inputs.setdefault(var, []).extend(walk.operands(stmt))
    found: set[ir.Var] = set()
    while pending:
        for var in set(walk.variables(pending.pop())) - found:
            found.add(var)
            pending += inputs.get(var, ())
    return found
