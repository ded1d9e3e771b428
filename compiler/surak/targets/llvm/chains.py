"""Finding a kernel that is one long chain of float operations, each waiting for the last.

A processor looks too little way ahead to overlap two such chains by itself, so it mostly waits.
"""

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk

_SHORTEST = 48
_LONGEST = 600  # operations, beyond which wider code takes too long to compile
_MOST_ACCESSES = 8


def element_size(body: ir.Body) -> int | None:
    """The bytes in the chain's widest value, or None if the body is no chain."""
    statements = list(walk.statements(body))
    if any(isinstance(stmt, ir.Loop | ir.For | ir.Call | ir.Declare) for stmt in statements):
        return None
    operations = [expr for expr in walk.expressions(body) if isinstance(expr, ir.Op)]
    if not _SHORTEST <= len(operations) <= _LONGEST:
        return None
    depths: dict[ir.Expr, int] = {}
    deepest = 0
    for stmt in statements:
        depth = max((_depth(expr, depths) for expr in walk.operands(stmt)), default=0)
        deepest = max(deepest, depth)
        if target := walk.target(stmt):
            depths[target] = depth
    if deepest < max(_SHORTEST, len(operations) // 2):
        return None
    if len(accesses.accesses(body)) > _MOST_ACCESSES:
        return None
    return max(4, *(op.type.size for op in operations if op.type.is_float))


def _depth(expr: ir.Expr, depths: dict[ir.Expr, int]) -> int:
    if not isinstance(expr, ir.Op):
        return depths.get(expr, 0)
    return expr.type.is_float + max(_depth(arg, depths) for arg in expr.args)
