"""Which memory and which ids a kernel uses."""

from collections.abc import Mapping

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import BLOCK_LEVEL_IDS, SUBGROUP_IDS
from surak.position import Pos


def accesses(body: ir.Body) -> list[ir.Access]:
    return [stmt for stmt in walk.statements(body) if isinstance(stmt, ir.Access)]


def writes(body: ir.Body) -> dict[ir.Array, Pos]:
    """Each array that may be written, with the first place that writes it."""
    stores = [access for access in accesses(body) if not isinstance(access, ir.Load)]
    return {access.array: access.pos for access in reversed(stores)}


def changing(body: ir.Body, aliases: Mapping[ir.Array, ir.Array]) -> frozenset[ir.Array]:
    """The arrays whose contents may change, each key of `aliases` being a name for its value."""
    written = {aliases.get(array, array) for array in writes(body)}
    return frozenset(written | {alias for alias, array in aliases.items() if array in written})


def block_level_use(body: ir.Body) -> Pos | None:
    """A place that means nothing unless threads are grouped in blocks."""
    for stmt in walk.statements(body):
        if isinstance(stmt, ir.Barrier | ir.Subgroup):
            return stmt.pos
        if isinstance(stmt, ir.Declare) and stmt.array.space == "shared":
            return stmt.pos
        for expr in walk.subexpressions(*walk.operands(stmt)):
            if isinstance(expr, ir.Id) and expr.kind in BLOCK_LEVEL_IDS:
                return expr.pos
            if isinstance(expr, ir.Op) and expr.name == "agreed":
                return expr.pos
    return None


def uses_subgroups(body: ir.Body) -> bool:
    ids = (expr for expr in walk.expressions(body) if isinstance(expr, ir.Id))
    return bool(walk.find(body, ir.Subgroup)) or any(id_.kind in SUBGROUP_IDS for id_ in ids)


def native_code(kernel: ir.Kernel) -> list[ir.Function]:
    """The helpers whose native code some target would trust."""
    found: dict[ir.Function, None] = {}
    pending = [kernel.requires, kernel.body]
    while pending:
        for call in walk.find(pending.pop(), ir.Call):
            if call.callee.native and call.callee not in found:
                found[call.callee] = None
                pending.append(call.callee.body)
    return list(found)
