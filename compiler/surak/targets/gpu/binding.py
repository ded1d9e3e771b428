"""The interface of a target that takes nothing but buffers, and only so many of those."""

from collections.abc import Sequence
from dataclasses import replace

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, const, op
from surak.ir.types import I32, I64, U8, U32
from surak.passes.fold import fold
from surak.targets.gpu import words
from surak.targets.gpu.form import Arena, Bundle
from surak.targets.gpu.memory import ALIGNMENT
from surak.targets.gpu.parameters import Parameters


def bind(body: ir.Body, parameters: Parameters, most_buffers: int) -> ir.Body:
    used = {access.array for access in accesses.accesses(body)}
    buffers = [param for param in parameters.sources if param in used]
    if 1 + len(buffers) > most_buffers:
        written, apart = accesses.writes(body), words.with_wide_atomics(body)
        arguments = [
            array
            for array in buffers
            if isinstance(array, ir.Array)
            and isinstance(parameters.sources[array], ir.Array)
            and array not in apart
        ]
        body = _in_arena(body, parameters, "inputs", [a for a in arguments if a not in written])
        body = _in_arena(body, parameters, "outputs", [a for a in arguments if a in written])
    return (*_bundle(parameters), *body)


def _bundle(parameters: Parameters) -> list[ir.Stmt]:
    """The scalars become one buffer, which comes first, and the kernel opens by loading them."""
    pos, loads, values = parameters.pos, list[ir.Stmt](), list[ir.Expr]()
    bundle, at = ir.Array("scalars", U32, 1, "global", None, pos), 0
    for var, source in list(parameters.sources.items()):
        if not isinstance(var, ir.Var):
            continue
        assert isinstance(source, ir.Expr)
        values.append(source)
        del parameters.sources[var]
        parts = [ir.Var("word", U32, pos) for _ in range(words.count(var.type))]
        for part in parts:
            loads.append(ir.Load(part, bundle, (const(at, I32),), pos))
            at += 1
        loads.append(ir.Assign(var, words.join(parts, var.type), pos))
    parameters.sources = {bundle: Bundle(tuple(values)), **parameters.sources}
    return loads


def _in_arena(
    body: ir.Body, parameters: Parameters, name: str, arrays: Sequence[ir.Array]
) -> ir.Body:
    """Several arrays become one of bytes, in which each is a field."""
    if len(arrays) < 2:
        return body
    arena = ir.Array(name, U8, 1, "global", None, parameters.pos)
    members, offsets, starts = list[ir.Array](), list[ir.Expr]([const(0, I64)]), {}
    for array in arrays:
        member = parameters.sources.pop(array)
        assert isinstance(member, ir.Array)
        members.append(member)
        starts[array] = parameters.from_host(f"{array.name}_offset", fold(cast(offsets[-1], I32)))
        offsets.append(op("add", offsets[-1], _padded_bytes(member)))
    parameters.sources[arena] = Arena(tuple(members), tuple(offsets))

    def move(stmt: ir.Stmt) -> ir.Body:
        if not isinstance(stmt, ir.Access) or stmt.array not in starts:
            return (stmt,)
        within = stmt.field or ir.Field("", stmt.array.type, 0, ())
        field = replace(within, axes=((0, stmt.array.type.size), *within.axes))
        index = starts[stmt.array], fold(cast(stmt.index[0], I32)), *stmt.index[1:]
        return (replace(stmt, array=arena, index=index, field=field),)

    return walk.map_body(body, move)


def _padded_bytes(array: ir.Array) -> ir.Expr:
    size: ir.Expr = const(array.type.size, I64)
    for axis in range(array.rank):
        size = op("mul", size, ir.Extent(array, axis, I64))
    return op("and", op("add", size, ALIGNMENT - 1), -ALIGNMENT)
