"""What a kernel needs of a target or a device, and refusing it where that is not to be had."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from surak.errors import Refusal
from surak.features import Answer, Need
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import F64, Type
from surak.position import Pos

_REMEDIES: dict[Need, str] = {
    "f64": "Use f32",
    "64-bit atomics": "Use atomics on 32-bit elements",
    "block fences": "Order the block's threads with sk.barrier()",
    "device fences": "Order the blocks by launching twice",
    "exact floats": "Leave out exact=True",
    "long loops": "Update the driver",
}


@dataclass(frozen=True)
class Needs:
    """`lines` gives the first place in the user's source that has each need."""

    kernel: ir.Kernel
    lines: Mapping[Need, Pos]
    has_floats: bool
    loop: Pos | None  # whether it is a long one shows only as it runs


def of(kernel: ir.Kernel, exact: bool = False) -> Needs:
    """The host runs the preconditions, so they need nothing."""
    lines: dict[Need, Pos] = {}
    has_floats, loop = False, None
    for stmt, call in _statements(kernel.body, None, set()):
        if isinstance(stmt, ir.Loop | ir.For):
            loop = loop or call or stmt.pos
        for type_, pos in _types(stmt):
            has_floats |= type_.is_float
            if type_ is F64:
                lines.setdefault("f64", call or pos)
        if isinstance(stmt, ir.Atomic) and ir.element_type(stmt).bits == 64:
            lines.setdefault("64-bit atomics", stmt.pos)
        if isinstance(stmt, ir.Fence):
            lines.setdefault("block fences" if stmt.scope == "block" else "device fences", stmt.pos)
    for param in kernel.params:
        if param.type is F64:
            lines.setdefault("f64", param.pos)
    if exact:
        lines["exact floats"] = kernel.pos
    return Needs(kernel, lines, has_floats, loop)


def check(needs: Needs, who: str, answer: Callable[[Need], Answer]) -> None:
    """Raise for the first need that is unavailable, or unknown."""
    for refusal in refusals(needs, who, answer):
        raise refusal


def refusals(needs: Needs, who: str, answer: Callable[[Need], Answer]) -> Iterator[Refusal]:
    for need, pos in needs.lines.items():
        if not (given := answer(need)).is_available:
            lacks = "lacks" if given.state == "unavailable" else "is not known to have"
            yield Refusal(
                f"{needs.kernel.name} needs {need}, which {who} {lacks}",
                pos,
                f"{_REMEDIES[need]}, or name another device.",
                feature=need,
                kind=given.kind or "device",
                source=given.source,
            )


def _statements(
    body: ir.Body, call: Pos | None, seen: set[ir.Function]
) -> Iterator[tuple[ir.Stmt, Pos | None]]:
    """Those of routines too, each with the kernel's own call that leads to it."""
    for stmt in walk.statements(body):
        yield stmt, call
        if isinstance(stmt, ir.Call) and stmt.callee not in seen:
            seen.add(stmt.callee)
            yield from _statements(stmt.callee.body, call or stmt.pos, seen)


def _types(stmt: ir.Stmt) -> Iterator[tuple[Type, Pos]]:
    if isinstance(stmt, ir.Access):
        yield ir.element_type(stmt), stmt.pos
    if target := walk.target(stmt):
        yield target.type, stmt.pos
    for expr in walk.subexpressions(*walk.operands(stmt)):
        yield expr.type, stmt.pos
