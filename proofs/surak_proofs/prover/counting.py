"""A trace's `Range` is Python's: item i is start + i * step, while that is short of stop."""

import itertools
from collections.abc import Iterator

import z3

from surak.prover.logic.terms import symbol
from surak.prover.trace.counting import Range
from surak_proofs.prover.meaning import Meaning
from surak_proofs.theorem import Query, theorem

_ENDS = ((-(2**63), 2**64 - 1),) * 2, ((-5, 9), (2, 100)), ((40, 50), (-3, 7))
_STEPS = (-(2**63), 2**64 - 1), (3, 256), (-9, -2), (1, 1), (7, 7), (-1, -1), (-4, -4)


@theorem("prover.range")
def python_range() -> Iterator[Query]:
    """`Range` has just the items of Python's range, and no more than `most_trips` of them."""
    for (starts, stops), steps in itertools.product(_ENDS, _STEPS):
        span = Range(symbol("start", *starts), symbol("stop", *stops), symbol("step", *steps))
        trip, meaning = symbol("trip", 0, 2**66), Meaning()
        start, stop, step, i = map(meaning, (span.start, span.stop, span.step, trip))
        item = start + i * step
        exists = z3.If(step > 0, item < stop, item > stop)
        goals = [meaning(span.at(trip)) == item, meaning(span.has(trip)) == exists]
        goals.append(z3.Implies(exists, i < span.most_trips))
        if span.trips is not None:
            goals += [exists == (i < meaning(span.trips)), meaning(span.trips) >= 0]
        given = z3.And(meaning.bounded(span.start, span.stop, span.step, trip), step != 0)
        yield Query(f"range({starts}, {stops}, {steps})", given, z3.And(*goals))
