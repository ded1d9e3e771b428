"""Columns, for any number of fields, any nesting and any lengths.

A scalar's column is found by `after`, once for each record or variant around it. Its position is
found by `under`, once for each axis of the vector and each fixed array around it. Neither step
touches the other's number. So the whole map is one-to-one and onto if each step is.
"""

import operator
from collections.abc import Iterable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import z3

from surak.ir import layout as production
from surak.ir import nodes as ir
from surak.ir import types
from surak.ir.proof import Proof
from surak.ir.variant import Variant as Launch
from surak.passes.columns import split_records
from surak.position import NOWHERE
from surak_models import columns as model
from surak_models.columns import Cell, Path, Run
from surak_models.layout import (
    FixedArray,
    Place,
    Scalar,
    Shape,
    Struct,
    Variant,
    element_offset,
    lay_out,
    within,
)
from surak_proofs.symbolic import Int, either, holds, term
from surak_proofs.theorem import Query, theorem

_INNER = Variant((Struct((Scalar(1),)), Struct(()), Struct((Scalar(4),))))
_CASES = Variant((Struct((FixedArray(Scalar(2), 3), Scalar(8))), Struct((Scalar(1), _INNER))))
NESTED = Struct((Scalar(1), FixedArray(_CASES, 2), Scalar(4)))
"""It has an array in a variant in an array, a variant in a variant, padding and an empty case."""


def _any(names: str) -> list[Any]:
    return [Int(name) for name in names.split()]


def _all(facts: Iterable[Any]) -> Any:
    return reduce(operator.and_, facts, True)


def _is_in(run: Run) -> Any:
    return (run.place >= 0) & (run.place < run.total)


@theorem("columns.one_to_one")
def one_to_one() -> Iterator[Query]:
    """Each scalar of each element has a place in a column, and no other scalar has that place."""
    p, q, total, i, j, length, before = _any("p q total i j length before")
    a, b = Run(p, total), Run(q, total)
    first, second = model.under(i, length, a), model.under(j, length, b)
    given = [_is_in(run) for run in (a, b, Run(i, length), Run(j, length))]
    yield holds("a lone scalar", lambda: _is_in(model.ALONE))
    yield holds("under an axis", lambda: _is_in(first), *given)
    yield holds("two items", lambda: (first.place == second.place) == ((i == j) & (p == q)), *given)

    new, other = model.after(before, a), model.after(before, b)
    given = [_is_in(a), _is_in(b), before >= 0]
    yield holds("in a new member", lambda: _is_in(new), *given)
    yield holds("in one member", lambda: (new.place == other.place) == (p == q), *given)
    yield holds(
        "in an earlier member",
        lambda: _is_in(Run(i, new.total)) & (i != new.place),
        *given,
        _is_in(Run(i, before)),
    )


@theorem("columns.onto")
def onto() -> Iterator[Query]:
    """Every position of every column is the place of some scalar of some element."""
    wanted, total, length, before = _any("wanted total length before")

    def by_an_item() -> Any:
        if total == 0:
            return False
        index, inner = wanted // total, Run(wanted % total, total)
        found = model.under(index, length, inner)
        return _is_in(Run(index, length)) & _is_in(inner) & (found.place == wanted)

    def by_a_member() -> Any:
        inner = Run(wanted - before, total)
        is_new = _is_in(inner) & (model.after(before, inner).place == wanted)
        return _is_in(Run(wanted, before)) | is_new

    some, sizes = Run(0, total), (total >= 0, length >= 0, before >= 0)
    positions, columns = model.under(0, length, some).total, model.after(before, some).total
    yield holds("a lone scalar", lambda: wanted == 0, _is_in(Run(wanted, model.ALONE.total)))
    yield holds("under an axis", by_an_item, *sizes, _is_in(Run(wanted, positions)))
    yield holds("among members", by_a_member, *sizes, _is_in(Run(wanted, columns)))


class _Scalar(NamedTuple):
    """Any scalar of any element of a vector of NESTED."""

    number: Any
    element: Any
    packed: Place
    cell: Cell
    needs: list[Any]  # of each tag in the element, or -1
    exists: Any


def _any_scalar(name: str) -> _Scalar:
    number, element, length = _any(f"{name} {name}_element length")
    extent, places = lay_out(NESTED)
    paths = list(model.paths(NESTED))
    needs = [dict(model.conditions(NESTED, path)) for path in paths]
    tags = sorted({tag for each in needs for tag in each})
    cells = [model.locate(NESTED, path, Run(element, length)) for path in paths]

    def chosen(values: Iterable[Any]) -> Any:
        return reduce(lambda rest, kv: either(number == kv[0], kv[1], rest), enumerate(values), 0)

    return _Scalar(
        number,
        element,
        within(element_offset(extent, element), Place(*map(chosen, zip(*places, strict=True)))),
        Cell(*map(chosen, zip(*cells, strict=True))),
        [chosen(each.get(tag, -1) for each in needs) for tag in tags],
        _is_in(Run(number, len(paths))) & _is_in(Run(element, length)),
    )


def _unknown(name: str, *at: Any) -> Any:
    return Int(z3.Function(name, *[z3.IntSort()] * (len(at) + 1))(*map(term, at)))


@theorem("columns.like_packed")
def like_packed() -> Iterator[Query]:
    """In columns, a store changes its own scalar alone, and a load reads that back.

    So it does among packed records, but for scalars in another case of a variant that it is in.
    That is for one shape that nests every form, and any length of vector.
    """
    stored, loaded, (byte,) = _any_scalar("stored"), _any_scalar("loaded"), _any("byte")
    is_same = (stored.number == loaded.number) & (stored.element == loaded.element)
    given = stored.exists, loaded.exists, _is_in(Run(byte, loaded.packed.size))

    def reads_right(is_hit: Any, which_byte: Any, old: Any) -> Any:
        found = either(is_hit, _unknown("value", which_byte), old)
        return found == either(is_same, _unknown("value", byte), old)

    is_hit = _all(map(operator.eq, stored.cell, loaded.cell))
    old = _unknown("columns", *loaded.cell, byte)
    yield holds("in columns", partial(reads_right, is_hit, byte, old), *given)

    address = loaded.packed.offset + byte
    into = Run(address - stored.packed.offset, stored.packed.size)
    pairs = zip(stored.needs, loaded.needs, strict=True)
    both_count = _all((a == b) | (a < 0) | (b < 0) for a, b in pairs)
    yield holds(
        "packed",
        partial(reads_right, _is_in(into), into.place, _unknown("packed", address)),
        *given,
        both_count | (stored.element != loaded.element),
    )


def _type_of(shape: Shape, name: str = "") -> Any:
    """The compiler's type for a shape. A case is known by its name."""
    match shape:
        case Scalar(size):
            return {1: types.U8, 2: types.F16, 4: types.I32, 8: types.F64}[size]
        case FixedArray(element, length):
            return production.array_of(_type_of(element), length)
        case Variant(cases):
            return production.variant(*(_type_of(c, f"Case{k}") for k, c in enumerate(cases)))
    fields = [(f"field{k}", _type_of(field)) for k, field in enumerate(shape.fields)]
    return production.record(type(name, (), {}), fields)


def _field(type_: Any, path: Path) -> tuple[ir.Field, list[int]]:
    """How the front end names a scalar, and the indices that follow the element's."""
    name, offset, axes, items = "", 0, [], []
    for step in path:
        member = type_.members[step]
        if type_.form == "array":
            axes.append((len(type_.members), member.type.size))
            items.append(step)
        else:
            name, offset = name + type_.step(member), offset + member.offset
        type_ = member.type
    return ir.Field(name, type_, offset, tuple(axes)), items


def _as_compiled(type_: Any, path: Path, indices: list[Any], lengths: list[Any]) -> Cell:
    """Where the pass sends a load, in a column of the shape that the host gives it."""
    field, items = _field(type_, path)
    values = {ir.Var("index", types.I32): value for value in (*indices, *items)}
    array = ir.Array("vector", type_, len(indices), "global", None, NOWHERE)
    load = ir.Load(ir.Var("loaded", field.type), array, tuple(values), NOWHERE, field)
    kernel = ir.Kernel("one_load", (array, *values), (), (load,), types.I32, NOWHERE)
    split = split_records(
        kernel, Launch(None, ("contiguous",), (0,), Proof(is_applied=True), split=(0,))
    )
    made: Any = split.kernel.body[0]
    _, number = split.sources[split.kernel.params.index(made.array)]
    assert number is not None
    position = 0
    shape = production.columns(type_)[number].shape(tuple(lengths))
    for index, length in zip(made.index, shape, strict=True):
        position = position * length + values[index]
    return Cell(number, position)


@theorem("columns.compiler_agrees")
def compiler_agrees() -> Iterator[Query]:
    """The compiler sends a load of any element to the model's column and position.

    That is for each scalar of one shape that nests every form, and a vector of any 1 to 3 lengths.
    """
    type_ = _type_of(NESTED)

    def agrees(indices: list[Any], lengths: list[Any]) -> Iterator[Any]:
        element = model.in_c_order(indices, lengths)
        for path in model.paths(NESTED):
            made = _as_compiled(type_, path, indices, lengths)
            yield from map(operator.eq, made, model.locate(NESTED, path, element))

    for rank in (1, 2, 3):
        indices, lengths = _any("i j k")[:rank], _any("rows columns depth")[:rank]
        given = map(_is_in, map(Run, indices, lengths))
        yield holds(f"rank {rank}", partial(_all, list(agrees(indices, lengths))), *given)
