"""For a language that limits how deeply statements nest."""

from surak.errors import Refusal
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import negate
from surak.position import Pos
from surak.targets.gpu.form import Traits

_LONG_CHAIN = 4


def shallow(body: ir.Body, traits: Traits, pos: Pos) -> ir.Body:
    """Each `elif` and early return is one more branch in the last. A long chain becomes a row."""
    deepest = traits.deepest
    if deepest is None or _depth(body) <= deepest:
        return body
    body = _flattened(body)
    if (depth := _depth(body)) > deepest:
        raise Refusal(
            f"the kernel nests branches and loops {depth} deep, and {traits.name} takes {deepest}",
            pos,
            "Nest fewer of them, or name another device.",
            feature="deep nesting",
            kind="language",
            source="its limit on statements within statements",
        )
    return body


def _depth(body: ir.Body) -> int:
    return max((1 + _depth(inner) for stmt in body for inner in walk.bodies(stmt)), default=0)


def _chain(body: ir.Body) -> int:
    """How many branches it ends in, one within another."""
    if not body or not isinstance(last := body[-1], ir.If):
        return 0
    return 1 + max(_chain(last.then), _chain(last.otherwise))


def _flattened(body: ir.Body) -> ir.Body:
    return tuple(
        _in_a_row(stmt) if _chain((stmt,)) >= _LONG_CHAIN else walk.map_bodies(stmt, _flattened)
        for stmt in body
    )


def _in_a_row(first: ir.Stmt) -> ir.Block:
    label, row, rest = ir.Label("chosen"), list[ir.Stmt](), tuple[ir.Stmt, ...]([first])
    while rest and isinstance(branch := rest[-1], ir.If):
        row += _flattened(rest[:-1])
        test, arm, rest = branch.condition, branch.then, branch.otherwise
        if _chain(arm) > _chain(rest):
            test, arm, rest = negate(test), rest, arm
        leave = (ir.Exit(label, branch.pos),) * walk.falls_through(arm)
        row.append(ir.If(test, (*_flattened(arm), *leave), (), branch.pos))
    return ir.Block(label, (*row, *_flattened(rest)), first.pos)
