"""Subscripts and attributes of arrays and tuples."""

from surak.errors import CompileError
from surak.frontend import operators
from surak.frontend.captures import MISSING
from surak.frontend.draft import Draft
from surak.frontend.values import TEMPORARY, Static, Value, describe, of_python
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.messages import message
from surak.ir.types import BOOL, I64
from surak.position import Pos

_TABLE_ITEMS = 256


def items(draft: Draft, value: Value) -> tuple[Value, ...] | None:
    """The items of a tuple, or of a tuple or list from outside the kernel."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, Static) and isinstance(value.value, tuple):
        return tuple(map(of_python, value.value))
    if isinstance(value, Static) and isinstance(value.value, list):
        return tuple(map(of_python, draft.captures.items(value.value)))
    return None


def extent(draft: Draft, array: ir.Array, axis: int, pos: Pos) -> ir.Expr:
    if array.shape is None:
        return ir.Extent(array, axis, draft.options.index_type, pos)
    return ir.Const(array.shape[axis], draft.options.index_type, pos)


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
    parts = items(draft, index)
    parts = (index,) if parts is None else parts
    if len(parts) != array.rank:
        example = ", ".join("ijk"[: array.rank])
        raise CompileError(
            f"`{array.name}` has {array.rank} {'axis' if array.rank == 1 else 'axes'}, "
            f"but the index has {len(parts)}",
            pos,
            f"Name one element, as in {array.name}[{example}].",
        )
    return tuple(_axis_index(draft, array, axis, part, pos) for axis, part in enumerate(parts))


def _axis_index(draft: Draft, array: ir.Array, axis: int, index: Value, pos: Pos) -> ir.Expr:
    index_type = draft.options.index_type
    if isinstance(index, Static) and type(index.value) is int:
        literal = ir.Const(index.value, index_type, pos)
        if index.value >= 0:
            return literal
        return ir.Op("add", (extent(draft, array, axis, pos), literal), index_type, pos)
    scalar = draft.scalar(index, pos)
    draft.solver.integral(scalar.type)
    return ir.Op("index", (scalar,), index_type, pos)


def load(draft: Draft, array: ir.Array, index: tuple[ir.Expr, ...], pos: Pos) -> ir.Var:
    var = ir.Var(TEMPORARY, array.type, pos)
    draft.emit(ir.Load(var, array, index, pos))
    return var


def subscript(draft: Draft, owner: Value, index: Value, pos: Pos) -> Value:
    if isinstance(owner, ir.Array):
        return load(draft, owner, element_index(draft, owner, index, pos), pos)
    if (choices := items(draft, owner)) is not None:
        return _item(draft, choices, index, pos)
    remedy = "Only arrays and tuples can be indexed."
    if isinstance(owner, Static) and isinstance(owner.value, dict):
        key = index.value if isinstance(index, Static) else MISSING
        if isinstance(key, int | str) and key in owner.value:
            return of_python(draft.captures.entry(owner.value, key))
        remedy = "A dict from outside the kernel takes only a constant key that it holds."
    elif "NumPy array" in describe(owner):
        remedy = "Pass the array as an argument."
    raise CompileError(f"{describe(owner)} cannot be indexed like this", pos, remedy)


def _item(draft: Draft, choices: tuple[Value, ...], index: Value, pos: Pos) -> Value:
    count = len(choices)
    if isinstance(index, Static) and type(index.value) is int:
        if -count <= index.value < count:
            return choices[index.value]
        cause = f"index {index.value} is out of range for a tuple of {count}"
        raise CompileError(cause, pos, f"Use an index below {count}.")
    if not 0 < count <= _TABLE_ITEMS:
        cause = f"only a tuple of 1 to {_TABLE_ITEMS} items can take a computed index"
        raise CompileError(cause, pos, "Pass the table as an array.")
    checked = ir.Op("index", (draft.scalar(index, pos),), I64, pos)
    at = draft.temporary(ir.Op("cast", (checked,), I64, pos), pos)
    inside = build.op("and", build.op("le", 0, at), build.op("lt", at, count))
    cause = f"index {{}} is out of range for a tuple of {count}"
    draft.emit(ir.Check(inside, message(cause, [at], pos, "Guard it with an `if`."), (at,), pos))
    type_ = draft.solver.hole()
    leaves = [draft.convert(draft.scalar(choice, pos), type_, pos) for choice in choices]

    def pick(low: int, high: int) -> ir.Expr:
        if high - low == 1:
            return leaves[low]
        middle = (low + high) // 2
        test = ir.Op("lt", (at, build.const(middle, I64)), BOOL, pos)
        return ir.Op("select", (test, pick(low, middle), pick(middle, high)), type_, pos)

    return pick(0, count)
