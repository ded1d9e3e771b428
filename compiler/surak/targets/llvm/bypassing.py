"""Writing past the cache, which spares reading each line that is about to be overwritten.

It pays only if whole lines are written at once, and if the cache could not have kept them anyway.
"""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk
from surak.targets.llvm.lanes import Value
from surak.targets.llvm.streams import streams

if TYPE_CHECKING:
    from surak.targets.llvm.memory import Place

LEAST_BYTES = 48 << 20  # that a launch touches: half as much again as a Zen core's last cache
LEAST_OUTPUT = 4 << 20
MOST_GATHERED = 512 << 10  # a core's own cache; beyond it, waits keep lines open for too long
LEAST_ROW = 1024  # threads; at each end of a row, a line is shared with plain stores
_LINE, _PIECE = 64, 16
_MOST_OPEN = 4  # lines that are part written; a core has room for few


@dataclass(frozen=True)
class Bypass:
    """Both are i1. If vectors `follow_on` in memory, each finishes the last one's line."""

    is_wanted: str
    follow_on: str


def outputs(body: ir.Body) -> dict[ir.Array, bool]:
    """The arrays whose elements are only written, once each, and whether that is done in order."""
    every = [access for access in accesses.accesses(body) if access.array.space == "global"]
    uses, in_order = Counter(access.array for access in every), streams(body)
    stores = [a for a in every if isinstance(a, ir.Store) and uses[a.array] == 1 and not a.field]
    for loop in walk.find(body, ir.Loop):
        changing, inside = set(walk.assigned(loop.body)), set(accesses.accesses(loop.body))
        stores = [s for s in stores if s not in inside or changing & set(walk.variables(*s.index))]
    return {store.array: store in in_order and len(stores) <= _MOST_OPEN for store in stores}


def gathered(body: ir.Body) -> list[ir.Array]:
    """The arguments that are read at places which come from memory."""
    loaded: set[ir.Var] = set()
    found: dict[ir.Array, None] = {}
    for stmt in walk.statements(body):
        is_led = not loaded.isdisjoint(walk.variables(*walk.operands(stmt)))
        if isinstance(stmt, ir.Load) and is_led and stmt.array.space == "global":
            found[stmt.array] = None
        if (var := walk.target(stmt)) and (is_led or isinstance(stmt, ir.Load)):
            loaded.add(var)
    return list(found)


def write(place: "Place", vector: Value) -> None:
    """A whole vector, to neighbouring elements."""
    lanes, bypass = place.lanes, place.storage.bypass
    if bypass is None or lanes.width * place.type.size % _LINE:
        return lanes.write(vector, place.pointer)
    b = lanes.b

    def past() -> str:
        stored = f"{lanes.to_memory(vector)}, ptr {place.pointer}"
        b.do(f"store {stored}, align {_PIECE}, !nontemporal !{{i32 1}}")
        # Or LLVM would join this store with the plain one, and drop the hint.
        b.do('call void asm sideeffect "", ""() nounwind')
        return ""

    def plain() -> str:
        lanes.write(vector, place.pointer)
        return ""

    low_bits = b.let(f"select i1 {bypass.follow_on}, i64 {_PIECE - 1}, i64 {_LINE - 1}")
    astray = b.let(f"and i64 {b.let(f'ptrtoint ptr {place.pointer} to i64')}, {low_bits}")
    b.choose(b.both(bypass.is_wanted, b.let(f"icmp eq i64 {astray}, 0")), "void", past, plain)
    return None
