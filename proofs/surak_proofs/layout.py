"""Layout, for any number of fields and any nesting.

Every extent is built from a scalar's or from NOTHING by `append`, `overlay`, `close`, `array` and
`tagged`. So a property of scalars holds of every shape if it holds of a lone scalar and each of
those steps keeps it. Sizes, offsets, lengths and indices are any integers. Each alignment is tried
in turn, which keeps the arithmetic linear.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from itertools import product
from typing import Any

from surak.ir import layout as production
from surak_models import layout as model
from surak_models.layout import Extent, Place, within
from surak_proofs.symbolic import Int, holds
from surak_proofs.theorem import Query, theorem

ALIGNMENTS = (1, 2, 4, 8)
_PAIRS = tuple(product(ALIGNMENTS, repeat=2))

_Step = Callable[[Place, Extent, Extent], tuple[Place, Extent]]
"""Takes a scalar, the part that holds it and another part; gives the scalar and the whole."""


def _any(names: str) -> list[Any]:
    return [Int(name) for name in names.split()]


def _every(case: str, facts: Callable[[], Iterable[Any]], *premises: Any) -> Query:
    return holds(case, lambda: reduce(operator.and_, facts()), *premises)


def _in_new_field(scalar: Place, part: Extent, other: Extent) -> tuple[Place, Extent]:
    offset, whole = model.append(other, part)
    return within(offset, scalar), whole


def _in_element(scalar: Place, part: Extent, _: Extent) -> tuple[Place, Extent]:
    index, length = _any("index length")
    return within(model.element_offset(part, index), scalar), model.array(part, length)


def _in_payload(scalar: Place, part: Extent, _: Extent) -> tuple[Place, Extent]:
    _tag, payload, whole = model.tagged(part)
    return within(payload, scalar), whole


_STEPS: dict[str, _Step] = {
    "in a new field": _in_new_field,
    "in an earlier field": lambda scalar, part, other: (scalar, model.append(part, other)[1]),
    "in a new case": lambda scalar, part, other: (scalar, model.overlay(other, part)),
    "in an earlier case": lambda scalar, part, other: (scalar, model.overlay(part, other)),
    "before end padding": lambda scalar, part, _: (scalar, model.close(part)),
    "in an element": _in_element,
    "in a payload": _in_payload,
}


def _is_aligned(scalar: Place, whole: Extent) -> Any:
    return (scalar.offset % scalar.size == 0) & (whole.align % scalar.size == 0)


def _is_inside(scalar: Place, whole: Extent) -> Any:
    return (scalar.offset >= 0) & (scalar.offset + scalar.size <= whole.size)


def _are_apart(a: Place, b: Place) -> Any:
    return (a.offset + a.size <= b.offset) | (b.offset + b.size <= a.offset)


def _lone_scalars(claim: Callable[[Place, Extent], Any]) -> Iterator[Any]:
    for size in ALIGNMENTS:
        extent, (scalar,) = model.lay_out(model.Scalar(size))
        yield claim(scalar, extent)


@theorem("layout.aligned")
def aligned() -> Iterator[Query]:
    """A scalar's offset, and the alignment of whatever holds it, are multiples of its size."""
    k, size, other = _any("k size other")

    def after(step: _Step) -> Iterator[Any]:
        for align, other_align in _PAIRS:
            # Only an element's size is known to be a multiple of its alignment: see `stride`.
            part = Extent(size * align if step is _in_element else size, align)
            for bytes_ in ALIGNMENTS[: ALIGNMENTS.index(align) + 1]:
                yield _is_aligned(
                    *step(Place(k * bytes_, bytes_), part, Extent(other, other_align))
                )

    yield _every("a lone scalar", partial(_lone_scalars, _is_aligned))
    for name, step in _STEPS.items():
        yield _every(name, partial(after, step))


@theorem("layout.in_bounds")
def in_bounds() -> Iterator[Query]:
    """Every byte of a scalar lies within the size of whatever holds it."""
    offset, bytes_, size, other, index, length = _any("offset bytes size other index length")
    scalar = Place(offset, bytes_)

    def after(step: _Step) -> Iterator[Any]:
        for align, other_align in _PAIRS:
            yield _is_inside(*step(scalar, Extent(size, align), Extent(other, other_align)))

    given = _is_inside(scalar, Extent(size, 1)), bytes_ > 0, other >= 0, index >= 0, index < length
    yield _every("a lone scalar", partial(_lone_scalars, _is_inside))
    for name, step in _STEPS.items():
        yield _every(name, partial(after, step), *given)


@theorem("layout.disjoint")
def disjoint() -> Iterator[Query]:
    """Two scalars share no byte, unless they are in different cases of one variant."""
    a, b = Place(*_any("a a_size")), Place(*_any("b b_size"))
    size, other, start, i, j = _any("size other start i j")
    a_is_inside = _is_inside(a, Extent(size, 1)) & (a.size > 0) & (b.size > 0)

    def in_two_fields() -> Iterator[Any]:
        for align, other_align in _PAIRS:
            offset, _ = model.append(Extent(size, align), Extent(other, other_align))
            yield _are_apart(a, within(offset, b))

    def in_two_elements() -> Iterator[Any]:
        for align in ALIGNMENTS:
            first, second = (model.element_offset(Extent(size, align), k) for k in (i, j))
            yield _are_apart(within(first, a), within(second, b))

    yield _every("in two fields", in_two_fields, a_is_inside, _is_inside(b, Extent(other, 1)))
    both_are_inside = a_is_inside & _is_inside(b, Extent(size, 1))
    yield _every("in two elements", in_two_elements, both_are_inside, i >= 0, i < j)
    yield holds(
        "in one part", lambda: _are_apart(within(start, a), within(start, b)), _are_apart(a, b)
    )


@theorem("layout.minimal")
def minimal() -> Iterator[Query]:
    """No field could start sooner, and no size or alignment could be less."""
    size, other, rival = _any("size other rival")

    def is_least(chosen: Any, floor: Any, align: int) -> Any:
        return (rival < floor) | (rival % align != 0) | (chosen <= rival)

    def of_a_field() -> Iterator[Any]:
        for align, other_align in _PAIRS:
            offset, whole = model.append(Extent(size, align), Extent(other, other_align))
            yield is_least(offset, size, other_align) & (whole.size == offset + other)
            yield whole.align in (align, other_align)

    def of_a_case() -> Iterator[Any]:
        for align, other_align in _PAIRS:
            whole = model.overlay(Extent(size, align), Extent(other, other_align))
            yield (whole.size == size) | (whole.size == other)
            yield whole.align in (align, other_align)

    def of_the_end() -> Iterator[Any]:
        for align in ALIGNMENTS:
            whole = model.close(Extent(size, align))
            yield is_least(whole.size, size, align) & (whole.align == align)

    def of_a_variant() -> Iterator[Any]:
        for align in ALIGNMENTS:
            _, payload, whole = model.tagged(Extent(size, align))
            yield is_least(payload, model.TAG.size, align) & (whole.align in (align, 4))
            yield is_least(whole.size, payload + size, whole.align)

    for facts in (of_a_field, of_a_case, of_the_end, of_a_variant):
        yield _every(facts.__name__, facts, size >= 0, other >= 0)


@theorem("layout.stride")
def stride() -> Iterator[Query]:
    """A size is a multiple of its alignment, so an array's elements are all aligned."""
    size, index, length = _any("size index length")

    def of_wholes() -> Iterator[Any]:
        for align in ALIGNMENTS:
            yield model.lay_out(model.Scalar(align)).extent.size % align == 0
            members, element = Extent(size, align), Extent(size * align, align)
            for whole in (
                model.close(members),
                model.tagged(members)[2],
                model.array(element, length),
            ):
                yield (whole.size % whole.align == 0) & (whole.align in ALIGNMENTS)

    def of_elements() -> Iterator[Any]:
        for align in ALIGNMENTS:
            yield model.element_offset(Extent(size * align, align), index) % align == 0

    yield _every("sizes", of_wholes)
    yield _every("elements", of_elements)


@theorem("layout.tag_apart")
def tag_apart() -> Iterator[Query]:
    """A variant's tag is at its start, aligned, inside it, and shares no byte with any case."""
    scalar, (size,) = Place(*_any("offset bytes")), _any("size")

    def facts() -> Iterator[Any]:
        for align in ALIGNMENTS:
            offset, payload, whole = model.tagged(Extent(size, align))
            tag = Place(offset, model.TAG.size)
            yield (offset == 0) & _is_aligned(tag, whole) & _is_inside(tag, whole)
            yield _are_apart(tag, within(payload, scalar))

    yield _every("any cases", facts, _is_inside(scalar, Extent(size, 1)), scalar.size > 0)


def _stand_in(extent: Extent) -> production.Aggregate:
    """The compiler's layout reads nothing of a member but its size and alignment."""
    return production.Aggregate("any", "aggregate", 8 * extent.size, "record", (), extent.align)


def _agrees(made: production.Aggregate, offsets: list[int], whole: Extent) -> Any:
    pairs = zip((member.offset for member in made.members), offsets, strict=True)
    same_extent = (made.size == whole.size) & (made.align == whole.align)
    return reduce(operator.and_, (ours == theirs for ours, theirs in pairs), same_extent)


@theorem("layout.compiler_agrees")
def compiler_agrees() -> Iterator[Query]:
    """For members of any size, the compiler gives the model's offsets, size and alignment.

    That is for records, variants and arrays of up to two members. A record's first member need not
    fill its alignment, so it also stands for all the fields before the last.
    """
    sizes = _any("first second")

    def as_record(members: list[Extent]) -> Any:
        made = production.record(object, [("field", _stand_in(each)) for each in members])
        return _agrees(made, *model.struct(members))

    def as_variant(members: list[Extent]) -> Any:
        tag, payload, whole = model.variant(members)
        made = production.variant(*map(_stand_in, members))
        return _agrees(made, [tag] + [payload] * len(members), whole)

    def as_array(members: list[Extent]) -> Any:
        element = Extent(members[0].size * members[0].align, members[0].align)
        offsets = [model.element_offset(element, index) for index in range(2)]
        return _agrees(production.array_of(_stand_in(element), 2), offsets, model.array(element, 2))

    for form, counts in ((as_record, (2, 0, 1)), (as_variant, (1, 2)), (as_array, (1,))):
        for count in counts:
            lists = [list(map(Extent, sizes, each)) for each in product(ALIGNMENTS, repeat=count)]
            each = [
                holds("", partial(form, members), *(n >= 0 for n in sizes)) for members in lists
            ]
            goal = reduce(operator.and_, (query.goal for query in each))
            yield Query(f"{form.__name__} of {count}", each[0].premises, goal)
