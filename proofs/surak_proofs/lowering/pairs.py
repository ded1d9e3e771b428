"""64-bit integers as pairs of words. The rules that are slow to prove are only tested."""

from collections.abc import Iterator

import z3

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import op
from surak.ir.types import BOOL, F32, I32, I64, INTEGERS, U32, U64
from surak.position import NOWHERE
from surak.targets.gpu import pairs, words
from surak_proofs.lowering import rules
from surak_proofs.theorem import Query, theorem

_WIDE = (I64, U64)
_UNARY = ("neg", "not", "abs", "clz")
_BINARY = ("add", "sub", "and", "or", "xor", "shl_in", "shr_in", "min", "max")
_TESTS = ("eq", "ne", "lt", "le")


def _keeps_meaning(expr: ir.Op) -> Query:
    """Wide values come and go as words, as they do in memory. The result replaces an operand."""
    wide = [var for var in dict.fromkeys(walk.variables(expr)) if var.type in _WIDE]
    parts = {var: [ir.Var(f"{var.name}{k}", U32) for k in range(2)] for var in wide}
    joins = [ir.Assign(var, words.join(parts[var], var.type), NOWHERE) for var in wide]
    result = next((var for var in wide if var.type is expr.type), ir.Var("result", expr.type))
    shown = [rules.assignment(x) for x in (words.split(result) if expr.type in _WIDE else [result])]
    body = (*joins, ir.Assign(result, expr, NOWHERE), *shown)
    lowered = pairs.in_pairs(body)
    if any(x.type in _WIDE for x in walk.expressions(lowered)):
        raise AssertionError(f"`{expr.name}` on {expr.args[-1].type} is not lowered")

    inputs = [part for var in walk.variables(expr) for part in parts.get(var, [var])]
    primitives = rules.Noting()
    (before, _), (after, _) = (rules.start(inputs, primitives) for _ in range(2))
    before.run(body)
    after.run(lowered)
    same = [before.env[stmt.target] == after.env[stmt.target] for stmt in shown]
    name = f"{expr.name} from {expr.args[-1].type} to {expr.type}"
    return Query(name, z3.And(before.defined, *primitives.facts), z3.And(after.defined, *same))


@theorem("lowering.pairs")
def integers() -> Iterator[Query]:
    """On pairs of words, sums, logic, shifts, comparisons, `clz` and casts keep their meaning."""
    for type_ in _WIDE:
        a, b = rules.operands(type_)
        yield from (_keeps_meaning(op(name, a)) for name in _UNARY if name != "abs" or type_ is I64)
        yield from (_keeps_meaning(op(name, a, b)) for name in (*_BINARY, *_TESTS))
        yield _keeps_meaning(op("select", ir.Var("test", BOOL), a, b))
        for other in (t for t in INTEGERS if t is not type_):
            yield _keeps_meaning(ir.Op("cast", (a,), other))
            if other not in _WIDE:
                yield _keeps_meaning(ir.Op("cast", (ir.Var("a", other),), type_))
        for other in (I32, U32):
            yield _keeps_meaning(ir.Op("widen", (ir.Var("a", other),), type_))


@theorem("lowering.pairs_and_floats")
def floats() -> Iterator[Query]:
    """A u64 in two words is rounded to f32 once, and an f32 that fits is truncated to one."""
    yield _keeps_meaning(ir.Op("cast", (ir.Var("a", U64),), F32))
    yield _keeps_meaning(ir.Op("to_int", (ir.Var("a", F32),), U64))
