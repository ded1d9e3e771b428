"""Atomics. Shared memory needs no lock, since one worker runs a whole block."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from surak.ir import build, types
from surak.ir import nodes as ir
from surak.targets.llvm import arithmetic
from surak.targets.llvm.backlog import in_batches
from surak.targets.llvm.fetching import fetch_each, fetch_next_line
from surak.targets.llvm.lanes import ByLane, Lanes, Value, constant, scalar_type
from surak.targets.llvm.memory import Place, Storage

_REDUCIBLE = ("add", "sub", "min", "max", "and", "or", "xor")


def atomic(
    lanes: Lanes, stmt: ir.Atomic, storage: Storage, operands: Sequence[Value], mask: Value
) -> Value | None:
    index, args = operands[: stmt.array.rank], operands[stmt.array.rank :]
    if storage.tally is None:
        return _update(stmt, Place(lanes, storage, index), args, mask)
    is_used, copy = storage.tally

    def count_in(where: Storage) -> str:
        _update(stmt, Place(lanes, where, index), args, mask)
        return ""

    private = replace(storage, pointer=copy, private=True, is_large="false")
    lanes.b.choose(is_used, "void", lambda: count_in(private), lambda: count_in(storage))
    return None


def _update(stmt: ir.Atomic, place: Place, args: Sequence[Value], mask: Value) -> Value | None:
    lanes = place.lanes
    if stmt in place.storage.appends:
        fetch_next_line(place)
    if stmt.target is None and place.is_uniform and _combine(stmt.name, place, args[0], mask):
        return None
    operands, pointer_of = [ByLane(lanes, arg) for arg in args], place.by_lane()
    found = None if stmt.target is None else ByLane.zeros(lanes, place.type)

    def in_lane(lane: str) -> None:
        pointer, values = pointer_of(lane), [operand[lane] for operand in operands]
        if found is not None:
            found[lane] = _one(stmt.name, place, pointer, values)
        elif stmt.name == "exch" and not place.storage.fenced:  # which a store does with no lock
            size = place.type.size
            lanes.b.do(
                f"store atomic {lanes.typed(values[0])}, ptr {pointer} monotonic, align {size}"
            )
        else:
            _one(stmt.name, place, pointer, values)

    def in_some() -> str:
        fetch_each(place, pointer_of, mask)
        with lanes.each(mask) as lane:
            in_lane(lane)
        return ""

    def in_all() -> str:
        if place.storage.backlog is None:
            return in_batches(lanes, lanes.width, in_lane)
        return place.storage.backlog.add(place.pointer, place.offsets())

    lanes.b.choose(lanes.all(mask) if place.storage.private else "false", "void", in_all, in_some)
    return None if found is None else found.whole()


def _combine(name: str, place: Place, value: Value, mask: Value) -> bool:
    """Make all the lanes' updates to one element as a single atomic, if that can be done."""
    lanes, type_ = place.lanes, place.type
    if name not in (("add",) if type_.is_float else _REDUCIBLE):
        return False
    neutral = (
        -0.0 if type_.is_float else {"min": type_.max, "max": type_.min, "and": -1}.get(name, 0)
    )
    vector = lanes.operand(lanes.select(mask, value, constant(neutral, type_)))
    element, suffix = scalar_type(type_), lanes.suffix(type_, None)
    if type_.is_float:  # added one lane after another, so it rounds as separate atomics would

        def total(old: Value) -> Value:
            reduce = f"llvm.vector.reduce.fadd.{suffix}"
            return Value(type_, lanes.b.call(element, reduce, lanes.typed(old), vector), 0)

        _replace(place, place.pointer, total)
        return True
    kind = _signed_name("add" if name == "sub" else name, "s" if type_.is_signed else "u")
    combined = lanes.b.call(element, f"llvm.vector.reduce.{kind}.{suffix}", vector)
    _one(name, place, place.pointer, [Value(type_, combined, 0)])
    return True


def _signed_name(name: str, prefix: str) -> str:
    return prefix + name if name in ("min", "max") else name


def _one(name: str, place: Place, pointer: str, args: list[Value]) -> Value:
    lanes, type_ = place.lanes, place.type
    native = name == "exch" or (type_.is_integer and name in (*_REDUCIBLE, "cas"))
    if place.storage.private or not native:
        return _replace(place, pointer, lambda old: _updated(lanes, name, old, args))
    operands = ", ".join(map(lanes.typed, args))
    if name == "cas":
        pair = lanes.b.let(f"cmpxchg ptr {pointer}, {operands} monotonic monotonic")
        return Value(type_, lanes.b.let(f"extractvalue {{{scalar_type(type_)}, i1}} {pair}, 0"), 0)
    opcode = "xchg" if name == "exch" else _signed_name(name, "" if type_.is_signed else "u")
    return Value(type_, lanes.b.let(f"atomicrmw {opcode} ptr {pointer}, {operands} monotonic"), 0)


def _replace(place: Place, pointer: str, change: Callable[[Value], Value]) -> Value:
    """Read, change and write an element as one step, and give what it was."""
    lanes, b, type_ = place.lanes, place.lanes.b, place.type
    if place.storage.private:
        old = lanes.read(type_, 0, pointer)
        lanes.write(change(old), pointer)
        return old
    bits, element = scalar_type(types.unsigned(type_)), scalar_type(type_)
    retry, done = b.new_block("retry"), b.new_block("swapped")
    b.jump(retry)
    b.block = retry
    seen = b.let(f"load atomic {bits}, ptr {pointer} monotonic, align {type_.size}")
    old = Value(type_, b.let(f"bitcast {bits} {seen} to {element}"), 0)
    new = b.let(f"bitcast {lanes.typed(change(old))} to {bits}")
    pair = b.let(f"cmpxchg weak ptr {pointer}, {bits} {seen}, {bits} {new} monotonic monotonic")
    b.branch(b.let(f"extractvalue {{{bits}, i1}} {pair}, 1"), done, retry)
    b.block = done
    return old


def _updated(lanes: Lanes, name: str, old: Value, args: list[Value]) -> Value:
    was, v, w = (ir.Var(hint, old.type) for hint in ("old", "v", "w"))
    op = build.op
    match name:
        case "exch":
            return args[0]
        case "cas":
            expr = op("select", op("eq", was, v), w, was)
        case "inc":
            expr = op("select", op("le", v, was), 0, op("add", was, 1))
        case "dec":
            expr = op("select", op("or", op("eq", was, 0), op("lt", v, was)), v, op("sub", was, 1))
        case _:
            expr = op(name, was, v)
    return arithmetic.evaluate(lanes, expr, {was: old, v: args[0], w: args[-1]}.__getitem__)
