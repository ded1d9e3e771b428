"""Indices into arrays, tuples and fixed arrays."""

from types import GenericAlias
from typing import TypeGuard

from surak.errors import CompileError
from surak.frontend import aggregates, operators
from surak.frontend.draft import Draft
from surak.frontend.values import Compound, Static, Value, describe, leaves
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.messages import message
from surak.ir.types import I64
from surak.position import Pos

_TABLE_ITEMS = 256


def extent(draft: Draft, array: ir.Array, axis: int, pos: Pos) -> ir.Expr:
    return ir.length(array, axis, draft.options.index_type, pos)


def array_attribute(draft: Draft, array: ir.Array, name: str, pos: Pos) -> Value:
    shape = tuple(extent(draft, array, axis, pos) for axis in range(array.rank))
    if name == "shape":
        return shape
    if name == "size":
        size: Value = shape[0]
        for length in shape[1:]:
            size = operators.apply(draft, "mul", (size, length), pos)
        return size
    if name in ("ndim", "dtype"):
        return Static(array.rank if name == "ndim" else array.type)
    raise CompileError(
        f"an array has no attribute `{name}` in a kernel",
        pos,
        "An array has .shape, .size, .ndim and .dtype. Work on it one element at a time.",
    )


def element_index(draft: Draft, array: ir.Array, index: Value, pos: Pos) -> tuple[ir.Expr, ...]:
    """One expression for each axis."""
    parts = aggregates.items(draft, index, pos)
    parts = (index,) if parts is None else parts
    if len(parts) != array.rank:
        example = ", ".join("ijk"[: array.rank])
        raise CompileError(
            f"`{array.name}` has {array.rank} {'axis' if array.rank == 1 else 'axes'}, "
            f"but the index has {len(parts)}",
            pos,
            f"Name one element, as in {array.name}[{example}].",
        )
    lengths = (extent(draft, array, axis, pos) for axis in range(array.rank))
    return tuple(axis_index(draft, *pair, pos) for pair in zip(parts, lengths, strict=True))


def _is_written_out(index: Value) -> TypeGuard[Static]:
    if not (isinstance(index, Static) and type(index.value) is int):
        return False
    return abs(index.value) < 2**64 and (index.value >= 0 or not index.was_passed)


def axis_index(draft: Draft, index: Value, length: ir.Expr, pos: Pos) -> ir.Expr:
    index_type = draft.options.index_type
    if _is_written_out(index):
        literal = ir.Const(index.value, index_type, pos)
        if index.value >= 0:
            return literal
        at = draft.temporary(ir.Op("add", (length, literal), index_type, pos), pos)
        cause = "index {} is out of bounds for a length of {}"
        short = message(cause, (literal, length), pos, "Pass a longer array, or test its length.")
        draft.emit(ir.Check(build.op("le", 0, at), short, (literal, length), pos, of_index=True))
        return at
    scalar = draft.scalar(index, pos)
    draft.solver.integral(scalar.type)
    return ir.Op("index", (scalar,), index_type, pos)


def reusable(draft: Draft, index: ir.Expr, pos: Pos) -> ir.Expr:
    """What `axis_index` gave, in a form that may be mentioned twice.

    An index may keep a type of its own, which is not yet known, so it is the operand that is named.
    """
    if not isinstance(index, ir.Op):
        return index
    return ir.Op("index", (draft.shared(index.args[0], pos),), index.type, index.pos)


def subscript(draft: Draft, owner: Value, index: Value, pos: Pos) -> Value:
    """An item of anything but an array in memory."""
    if (choices := aggregates.items(draft, owner, pos)) is not None:
        at = _position(draft, index, len(choices), pos)
        return choices[at] if isinstance(at, int) else _pick(draft, choices, at, 0, pos)
    named = [part.value for part in leaves(index) if isinstance(part, Static)]
    if isinstance(owner, Static) and owner.value is tuple and len(named) == len(leaves(index)):
        return Static(GenericAlias(tuple, tuple(named)))
    remedy = "Only arrays and tuples can be indexed."
    if isinstance(owner, Static) and isinstance(owner.value, dict):
        key = index.value if isinstance(index, Static) else None
        if isinstance(key, int | str) and key in owner.value:
            return aggregates.lift(draft, draft.captures.entry(owner.value, key), pos)
        remedy = "A dict from outside the kernel takes only a constant key that it holds."
    elif "NumPy array" in describe(owner):
        remedy = "Pass the array as an argument, or write a small table as a tuple."
    raise CompileError(f"{describe(owner)} cannot be indexed like this", pos, remedy)


def with_item(
    draft: Draft, whole: Compound | tuple[Value, ...], index: Value, new: Value, pos: Pos
) -> Value:
    parts = whole
    if isinstance(whole, Compound):
        parts, new = whole.parts, aggregates.conform(draft, new, whole.type.members[0].type, pos)
    assert isinstance(parts, tuple)
    at, new = _position(draft, index, len(parts), pos), draft.snapshot(new, pos)
    tests = (at == k if isinstance(at, int) else build.op("eq", at, k) for k in range(len(parts)))
    pairs = zip(tests, parts, strict=True)
    parts = tuple(aggregates.select(draft, test, new, old, pos) for test, old in pairs)
    return Compound(whole.type, parts) if isinstance(whole, Compound) else parts


def _position(draft: Draft, index: Value, count: int, pos: Pos) -> int | ir.Expr:
    """A checked index into something that is not in memory."""
    if _is_written_out(index):
        if -count <= index.value < count:
            return int(index.value % count)
        cause = f"index {index.value} is out of range for {count} items"
        raise CompileError(cause, pos, f"Use an index below {count}.")
    if not 0 < count <= _TABLE_ITEMS:
        cause = f"outside memory, only 1 to {_TABLE_ITEMS} items can take a computed index"
        raise CompileError(cause, pos, "Keep the table in an array.")
    checked = ir.Op("index", (draft.scalar(index, pos),), I64, pos)
    at = draft.temporary(ir.Op("cast", (checked,), I64, pos), pos)
    inside = build.op("and", build.op("le", 0, at), build.op("lt", at, count))
    cause = f"index {{}} is out of bounds for {count} items"
    outside = message(cause, [at], pos, "Guard it with an `if`.")
    draft.emit(ir.Check(inside, outside, (at,), pos, of_index=True))
    return at


def _pick(draft: Draft, choices: tuple[Value, ...], at: ir.Expr, first: int, pos: Pos) -> Value:
    if len(choices) == 1:
        return choices[0]
    half = len(choices) // 2
    low = _pick(draft, choices[:half], at, first, pos)
    high = _pick(draft, choices[half:], at, first + half, pos)
    return aggregates.select(draft, build.op("lt", at, first + half), low, high, pos)
