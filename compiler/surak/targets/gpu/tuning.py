"""What a C compiler would do, and an assembler does not: for a target that has only the latter."""

from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import op
from surak.passes.legalise import Name

_MOST_REPEATED = 8  # assignments ahead of a loop's test


def rotate_loops(body: ir.Body) -> ir.Body:
    """Test once before a loop and then at its end: one branch a trip, and ptxas can unroll it."""
    return walk.map_body(body, lambda s: _rotated(s) if isinstance(s, ir.Loop) else (s,))


def _rotated(loop: ir.Loop) -> ir.Body:
    count = next((k for k, s in enumerate(loop.body) if not isinstance(s, ir.Assign)), 0)
    opening, work = loop.body[: count + 1], loop.body[count + 1 :]
    match opening[-1:]:
        case (ir.If(then=(ir.Exit(label=loop.label),), otherwise=()) as test,):
            if work and walk.falls_through(work) and count <= _MOST_REPEATED:
                label = ir.Label(loop.label.name)
                again = (*opening[:-1], replace(test, then=(ir.Exit(label, test.pos),)))
                inner = ir.Loop(label, work + again, loop.pos)
                return (ir.Block(loop.label, (*opening, inner), loop.pos),)
    return (loop,)


def has_known_divisor(expr: ir.Op) -> bool:
    divisor = expr.args[-1]
    is_known = isinstance(divisor, ir.Const) and abs(divisor.value) > 1
    return expr.name in ("quot", "rem") and is_known and expr.type.bits >= 32


def by_reciprocal(expr: ir.Op, name: Name) -> ir.Expr:
    """Division by a constant as a product, by the method of Granlund and Montgomery (1994)."""
    a, divisor = name(expr.args[0]), expr.args[1]
    assert isinstance(divisor, ir.Const)
    if expr.name == "rem":
        return op("sub", a, op("mul", op("quot", a, divisor), divisor))
    size, bits = abs(int(divisor.value)), a.type.bits
    places = (size - 1).bit_length()
    if a.type.is_signed:
        scaled = op("add", op("mulhi", a, (1 << bits + places - 1) // size + 1), a)
        quotient = op("sub", op("shr_in", scaled, places - 1), op("shr_in", a, bits - 1))
        return op("neg", quotient) if divisor.value < 0 else quotient
    if size == 1 << places:
        return op("shr_in", a, places)
    high = name(op("mulhi", a, (1 << bits + places) // size + 1))
    return op("shr_in", op("add", op("shr_in", op("sub", a, high), 1), high), places - 1)
