"""Contracts on the compiler's layout and range functions, for CrossHair to confirm.

Each function only calls the compiler. What is promised is in its `pre:` and `post:` lines.
"""

from surak.analysis import intervals
from surak.analysis.intervals import Interval
from surak.ir import layout
from surak.ir.types import I32, INTEGERS, Type

_ALIGNMENTS = (1, 2, 4, 8)


def _alignment(power: int) -> int:
    """A concrete alignment for each path, which keeps the arithmetic linear."""
    return next(alignment for k, alignment in enumerate(_ALIGNMENTS) if k == power)


def _any_type(power: int, units: int) -> layout.Aggregate:
    """Stands for every type: layout reads only a size, which is a multiple of the alignment."""
    alignment = _alignment(power)
    return layout.Aggregate("any", "aggregate", 8 * units * alignment, "record", (), alignment)


def _integer_type(which: int) -> Type:
    return next(type_ for k, type_ in enumerate(INTEGERS) if k == which)


def round_up_is_least(offset: int, power: int) -> int:
    """
    pre: 0 <= power <= 3
    post: _ % _alignment(power) == 0 and offset <= _ < offset + _alignment(power)
    """
    return layout.round_up(offset, _alignment(power))


def pair_is_laid_out(power_a: int, units_a: int, power_b: int, units_b: int) -> layout.Aggregate:
    """
    pre: 0 <= power_a <= 3 and 0 <= power_b <= 3 and units_a >= 0 and units_b >= 0
    post: _is_packed_in_order(_)
    """
    fields = [("a", _any_type(power_a, units_a)), ("b", _any_type(power_b, units_b))]
    return layout.record(object, fields)


def _is_packed_in_order(record: layout.Aggregate) -> bool:
    """Each field is aligned and follows the last, and no gap could be shorter."""
    end, holds = 0, True
    for member in record.members:
        align, gap = member.type.align, member.offset - end
        holds &= (record.align % align == 0) & (member.offset % align == 0)
        holds &= (gap >= 0) & (gap < align)
        end = member.offset + member.type.size
    tail = record.size - end
    return holds & (record.size % record.align == 0) & (tail >= 0) & (tail < record.align)


def tag_is_apart(power: int, units: int) -> layout.Aggregate:
    """
    pre: 0 <= power <= 3 and units >= 0
    post: _.members[0] == layout.Member("tag", I32, 0) and _is_packed_in_order(_)
    """
    return layout.variant.__wrapped__(_any_type(power, units))


def wrap_keeps_the_low_bits(value: int, which: int) -> tuple[int, Type]:
    """
    pre: 0 <= which < len(INTEGERS)
    post: _[1].min <= _[0] <= _[1].max and (_[0] - value) % 2 ** _[1].bits == 0
    """
    type_ = _integer_type(which)
    return type_.wrap(value), type_


def hull_holds_both(a: tuple[int, int], b: tuple[int, int], x: int) -> Interval:
    """
    pre: a[0] <= x <= a[1] or b[0] <= x <= b[1]
    post: _.low <= x <= _.high
    """
    return Interval(*a).hull(Interval(*b))


def meet_is_the_overlap(a: tuple[int, int], b: tuple[int, int], x: int) -> Interval:
    """
    post: (_.low <= x <= _.high) == (a[0] <= x <= a[1] and b[0] <= x <= b[1])
    """
    return Interval(*a).meet(Interval(*b))


def within_is_inclusion(a: tuple[int, int], b: tuple[int, int], x: int) -> bool:
    """
    pre: a[0] <= x <= a[1]
    post: not _ or b[0] <= x <= b[1]
    """
    return Interval(*a).within(Interval(*b))


def abs_stays_in_its_interval(low: int, x: int, high: int) -> Interval:
    """
    pre: I32.min <= low <= x <= high <= I32.max
    post: _.low <= (x if x == I32.min else abs(x)) <= _.high
    """
    return intervals.result("abs", [Interval(low, high)], I32)
