"""The atomics that a target lacks, or gets wrong, by way of those that it has."""

from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import types, walk
from surak.ir.build import const, op
from surak.ir.types import BOOL, F32, F64, I32, I64, U32, U64, Type
from surak.targets.gpu.form import Traits
from surak.targets.gpu.words import bitcast

_ON_WORDS = ("add", "min", "max", "and", "or", "xor", "exch", "cas")
USUAL: frozenset[tuple[str, Type]] = frozenset(
    [(name, type_) for name in _ON_WORDS for type_ in (I32, U32, I64, U64)]
    + [("add", F32), ("add", F64)]
)

HIDES_SUBNORMALS = 2.0**-100
"""A GPU's f32 atomic add flushes subnormals in global memory. Adding this much cannot show it."""


def lower_atomics(body: ir.Body, traits: Traits) -> ir.Body:
    if not walk.find(body, ir.Atomic):
        return body
    must_write = bool(walk.find(body, ir.Fence))  # only a write carries a fence's order onwards

    def lower(stmt: ir.Stmt) -> ir.Body:
        return _lower(stmt, traits, must_write) if isinstance(stmt, ir.Atomic) else (stmt,)

    return walk.map_body(body, lower)


def _lower(stmt: ir.Atomic, traits: Traits, must_write: bool) -> ir.Body:
    type_, pos = stmt.array.type, stmt.pos
    if stmt.name == "sub":
        stmt = replace(stmt, name="add", args=(op("neg", stmt.args[0]),))
    is_native = (stmt.name, type_) in traits.atomics
    flushes = (stmt.name, type_, stmt.array.space) == ("add", F32, "global")
    if is_native and not (flushes and _may_be_small(stmt.args[0])):
        return (stmt,)
    value = ir.Var("operand", type_, pos)
    setup, stmt = ir.Assign(value, stmt.args[0], pos), replace(stmt, args=(value,))
    if stmt.name == "exch":
        old = ir.Var("old", types.unsigned(type_), pos)
        return setup, _on_bits(stmt, "exch", old, bitcast(value, old.type)), *_result(stmt, old)
    loop = _by_swapping(stmt, must_write)
    if not is_native:
        return setup, *loop
    return setup, ir.If(op("le", HIDES_SUBNORMALS, op("abs", value)), (stmt,), loop, pos)


def _may_be_small(value: ir.Expr) -> bool:
    return not (isinstance(value, ir.Const) and abs(value.value) >= HIDES_SUBNORMALS)


def updated(name: str, old: ir.Expr, value: ir.Expr) -> ir.Expr:
    """What an atomic leaves in an element that held `old`."""
    if name == "inc":
        return op("select", op("le", value, old), 0, op("add", old, 1))
    if name == "dec":
        restarts = op("or", op("eq", old, 0), op("lt", value, old))
        return op("select", restarts, value, op("sub", old, 1))
    return op(name, old, value)


def _by_swapping(stmt: ir.Atomic, must_write: bool) -> ir.Body:
    """The first guess is zero, not a load, so that the element is only ever touched atomically."""
    type_, pos, label = stmt.array.type, stmt.pos, ir.Label("swapping")
    bits = types.unsigned(type_)
    guess, seen, wanted = (ir.Var(name, bits, pos) for name in ("guess", "seen", "wanted"))
    swapped = ir.Var("swapped", BOOL, pos)
    new = bitcast(updated(stmt.name, bitcast(guess, type_), stmt.args[0]), bits)
    is_done = swapped if must_write else op("or", swapped, op("eq", wanted, guess))
    body = (
        _on_bits(stmt, "cas", seen, guess, wanted),
        ir.Assign(swapped, op("eq", seen, guess), pos),
        ir.Assign(guess, seen, pos),
        ir.Assign(wanted, new, pos),
        ir.If(is_done, (ir.Exit(label, pos),), (), pos),
    )
    start = ir.Assign(guess, const(0, bits), pos), ir.Assign(wanted, new, pos)
    return *start, ir.Loop(label, body, pos), *_result(stmt, guess)


def _on_bits(stmt: ir.Atomic, name: str, target: ir.Var, *args: ir.Expr) -> ir.Atomic:
    as_bits = None if target.type is stmt.array.type else ir.Field("", target.type, 0, ())
    return replace(stmt, target=target, name=name, args=args, field=as_bits)


def _result(stmt: ir.Atomic, old: ir.Var) -> ir.Body:
    if stmt.target is None:
        return ()
    return (ir.Assign(stmt.target, bitcast(old, stmt.target.type), stmt.pos),)
