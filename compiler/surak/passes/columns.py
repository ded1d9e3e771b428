"""Giving a kernel a parameter for each field of an array of records that is kept in columns."""

from dataclasses import dataclass, replace

from surak.analysis import accesses
from surak.ir import layout, walk
from surak.ir import nodes as ir
from surak.ir.proof import Proof
from surak.ir.variant import Layout, Variant, array_params
from surak.passes.proved import guard_unproved


@dataclass(frozen=True)
class Split:
    """A new parameter's source is the number of an old one, and of its column if it was split."""

    kernel: ir.Kernel
    variant: Variant
    sources: tuple[tuple[int, int | None], ...]


def split_records(kernel: ir.Kernel, variant: Variant) -> Split:
    """The guards are placed first, so that the proof is applied to the kernel that it is of."""
    arrays, aliases = array_params(kernel), variant.aliases(kernel)
    twice = {arrays[k]: aliases[arrays[k]] for k in variant.split if arrays[k] in aliases}
    guarded = guard_unproved(kernel, variant.proof)
    requires, body = (walk.rename(part, twice) for part in (guarded.requires, guarded.body))
    split = {
        arrays[k]: _used_columns(arrays[k], body) for k in variant.split if arrays[k] not in twice
    }
    sources: dict[ir.Var | ir.Array, tuple[int, int | None]] = {}
    for number, param in enumerate(kernel.params):
        if param in split:
            sources |= {column: (number, k) for k, column in split[param].values()}
        elif param not in twice:
            sources[param] = number, None
    changed = replace(
        kernel,
        params=tuple(sources),
        requires=_in_columns(requires, split),
        body=_in_columns(body, split),
    )
    return Split(changed, _variant(variant, kernel, changed), tuple(sources.values()))


_Columns = dict[str, tuple[int, ir.Array]]


def _used_columns(array: ir.Array, body: ir.Body) -> _Columns:
    """At least one, since it tells the array's shape."""
    used = {a.field.name for a in accesses.accesses(body) if a.array is array and a.field}
    return {
        column.name: (
            number,
            replace(
                array,
                name=array.name + column.name,
                type=column.type,
                rank=len(column.axes) + array.rank,
            ),
        )
        for number, column in enumerate(layout.columns(array.type))
        if column.name in used or not (used or number)
    }


def _in_columns(body: ir.Body, split: dict[ir.Array, _Columns]) -> ir.Body:
    def extent(expr: ir.Expr) -> ir.Expr:
        if not (isinstance(expr, ir.Extent) and expr.array in split):
            return expr
        _, column = next(iter(split[expr.array].values()))
        return replace(expr, array=column, axis=column.rank - expr.array.rank + expr.axis)

    def access(stmt: ir.Stmt) -> ir.Body:
        if not (isinstance(stmt, ir.Access) and stmt.field and stmt.array in split):
            return (stmt,)
        rank, (_, column) = stmt.array.rank, split[stmt.array][stmt.field.name]
        index = stmt.index[rank:] + stmt.index[:rank]
        return (replace(stmt, array=column, index=index, field=None),)

    return walk.map_body(walk.map_expressions(body, extent), access)


def _variant(variant: Variant, before: ir.Kernel, after: ir.Kernel) -> Variant:
    old, new, aliases = array_params(before), array_params(after), variant.aliases(before)
    layouts: dict[ir.Array, Layout] = dict(zip(old, variant.layouts, strict=True))
    return Variant(
        variant.block,
        tuple(layouts.get(array, "contiguous") for array in new),
        tuple(new.index(aliases.get(array, array)) for array in new),
        Proof(is_race_free=variant.proof.is_race_free, is_applied=True),
        on_device=tuple(new.index(old[k]) for k in variant.on_device),
    )
