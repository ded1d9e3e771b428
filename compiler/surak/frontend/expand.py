"""Operations that become several statements once their types are known."""

import math
from dataclasses import replace

from surak.frontend import toplevel
from surak.frontend.draft import Options
from surak.frontend.operators import TRAPPING
from surak.frontend.values import TEMPORARY
from surak.ir import nodes as ir
from surak.ir.build import cast, const, negate, op
from surak.ir.messages import message
from surak.ir.ops import LIBRARY
from surak.ir.types import I64
from surak.position import Pos

_TRAP_REMEDY = 'Compute in a wider or an unsigned type, or leave out overflow="trap".'
_SYMBOLS = {"add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "floordiv": "{} // {}"}
_SYMBOLS |= {"neg": "-({})", "abs": "abs({})"}


def assignment(stmt: ir.Assign, options: Options) -> list[ir.Stmt]:
    """An assignment, after the checks that its outermost operation needs."""
    value = stmt.value
    if not isinstance(value, ir.Op):
        return [stmt]
    divides = value.name in ("floordiv", "mod") and value.type.is_integer
    traps = options.trap and value.name in TRAPPING and value.type.is_signed
    if not (divides or traps or value.name in LIBRARY or value.name == "power"):
        return [stmt]
    out: list[ir.Stmt] = []
    value = replace(value, args=tuple(_named(arg, out, stmt.pos) for arg in value.args))
    if value.name in LIBRARY:
        return [*out, _library_call(stmt.target, value.name, value)]
    if value.name == "power":
        power = _float_power if value.type.is_float else _integer_power
        return [*out, *power(stmt.target, value, options)]
    if divides and not (isinstance(value.args[1], ir.Const) and value.args[1].value):
        cause, remedy = "{} is divided by zero", "Test the divisor first."
        out.append(_check(op("ne", value.args[1], 0), cause, value.args[:1], value.pos, remedy))
    if traps:
        out.append(_overflow_check(value))
    return [*out, ir.Assign(stmt.target, value, stmt.pos)]


def _named(value: ir.Expr, out: list[ir.Stmt], pos: Pos) -> ir.Expr:
    if not isinstance(value, ir.Op):
        return value
    var = ir.Var(TEMPORARY, value.type, pos)
    out.append(ir.Assign(var, value, pos))
    return var


def _check(
    holds: ir.Expr, cause: str, values: tuple[ir.Expr, ...], pos: Pos, remedy: str
) -> ir.Check:
    return ir.Check(holds, message(cause, values, pos, remedy), values, pos)


def _overflow_check(value: ir.Op) -> ir.Check:
    args, least = value.args, value.type.min
    if value.name == "floordiv":
        overflows = op("and", op("eq", args[0], least), op("eq", args[1], -1))
    elif len(args) == 1:
        overflows = op("eq", args[0], least)
    else:
        overflows = op(f"{value.name}_overflows", *args)
    cause = f"{_SYMBOLS[value.name]} overflows {value.type}"
    return _check(negate(overflows), cause, args, value.pos, _TRAP_REMEDY)


def trapping_sum(stmt: ir.Subgroup) -> list[ir.Stmt]:
    """A subgroup's sum faults if its exact total does not fit, which its halves' sums can tell."""
    type_, pos = stmt.args[0].type, stmt.pos
    if not type_.is_signed:
        return [stmt]
    out: list[ir.Stmt] = []
    value, half = _named(stmt.args[0], out, pos), type_.bits // 2
    high, low = (ir.Var(TEMPORARY, I64, pos) for _ in range(2))
    for total, part in ((high, op("shr", value, half)), (low, op("and", value, (1 << half) - 1))):
        out.append(ir.Subgroup(total, stmt.name, (cast(part, I64),), pos))
    top = op("add", op("add", high, op("shr", low, half)), 1 << half - 1)
    fits = op("and", op("le", 0, top), op("lt", top, 1 << half))
    check = _check(fits, f"the subgroup's sum overflows {type_}", (), pos, _TRAP_REMEDY)
    return [*out, check, replace(stmt, args=(value,))]


def _library_call(target: ir.Var, name: str, value: ir.Op) -> ir.Call:
    return ir.Call(target, toplevel.library_routine(name, value.type), value.args, value.pos)


def _float_power(target: ir.Var, value: ir.Op, options: Options) -> list[ir.Stmt]:
    """The exponents that products and roots serve within 2 ULP need no call."""
    base, exponent = value.args
    square = op("mul", base, base)
    root = op("select", op("eq", base, -math.inf), math.inf, op("abs", op("sqrt", base)))
    direct: dict[object, ir.Expr] = {
        -1: op("div", 1.0, base),
        0: const(1.0, value.type),
        0.5: root,
        1: base,
        2: square,
        3: op("mul", square, base),
        4: op("mul", square, square),
    }
    if isinstance(exponent, ir.Const) and exponent.value in direct:
        return [ir.Assign(target, direct[exponent.value], value.pos)]
    return [_library_call(target, "pow", value)]


def _integer_power(target: ir.Var, value: ir.Op, options: Options) -> list[ir.Stmt]:
    """Square and multiply, unrolled for a constant exponent."""
    pos, exponent = value.pos, value.args[1]
    base, left = (ir.Var(TEMPORARY, value.type, pos) for _ in range(2))

    def times(var: ir.Var) -> ir.Body:
        return tuple(
            assignment(ir.Assign(var, replace(op("mul", var, base), pos=pos), pos), options)
        )

    out: list[ir.Stmt] = [
        ir.Assign(base, value.args[0], pos),
        ir.Assign(target, const(1, value.type), pos),
    ]
    if isinstance(exponent, ir.Const) and exponent.value >= 0:
        for place, bit in enumerate(reversed(f"{exponent.value:b}")):
            out.extend(times(base) if place else ())
            out.extend(times(target) if bit == "1" else ())
        return out
    cause, remedy = "an integer is raised to the negative power {}", "Cast the base to a float."
    done = ir.Label("power")
    loop = (
        ir.If(op("ne", op("and", left, 1), 0), times(target), (), pos),
        ir.Assign(left, op("shr", left, 1), pos),
        ir.If(op("eq", left, 0), (ir.Exit(done, pos),), (), pos),
        *times(base),
    )
    check = _check(op("le", 0, exponent), cause, (exponent,), pos, remedy)
    return [check, *out, ir.Assign(left, exponent, pos), ir.Loop(done, loop, pos)]
