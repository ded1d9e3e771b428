"""Guessing which thread, in which iteration, made a store to a given element.

Nothing here is trusted: the solver checks each guess.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from surak.prover.logic import integers, tables
from surak.prover.logic.rewriting import substitution, subterms, without_wrapping
from surak.prover.logic.terms import (
    ZERO,
    Term,
    all_of,
    conjuncts,
    constant,
    ite,
    maximum,
    minimum,
    parts,
    symbol,
    total,
)

_MOST_POINTS = 1 << 14
_MOST_RUNS = 96
_FIRST_TRIPS = 16  # of a loop that has no small bound

Guess = dict[str, Term]
"""A value for each of the writer's coordinates and counters."""


def by_algebra(
    unknowns: Sequence[Term],
    index: Sequence[Term],
    path: Term,
    target: Sequence[Term],
    start: Mapping[str, Term],
) -> Guess:
    """Read the unknowns off each axis as digits, the largest stride first. Some may be left."""
    found = dict(start)
    for part, wanted in zip(index, target, strict=True):
        part = substitution(found)(without_wrapping(part))
        sums = parts(part)[1]
        digits = sorted((u for u in unknowns if u in sums), key=lambda u: -abs(sums[u]))
        rest = part - total(0, [(digit, sums[digit]) for digit in digits])
        if any(unknown.data in rest.names for unknown in unknowns):
            continue
        left = wanted - rest - sum(sums[u] * u.high for u in digits if sums[u] < 0)
        for digit, after in zip(digits, [*digits[1:], None], strict=False):
            value = integers.floordiv(left, stride := abs(sums[digit]))
            if after is not None and abs(sums[after]) * after.high >= stride:  # digits overlap
                value = maximum(minimum(value, constant(digit.high)), ZERO)
            found[digit.data] = value if sums[digit] > 0 else -value + digit.high
            left -= value * stride
    return _from_equations(unknowns, path, found)


def _from_equations(unknowns: Sequence[Term], path: Term, found: Guess) -> Guess:
    """Such as the `t == 0` that a store stands under."""
    for condition in conjuncts(path):
        if condition.kind == "zero":
            equation = substitution(found)(without_wrapping(condition.args[0]))
            left = [unknown for unknown in unknowns if unknown.data in equation.names]
            if len(left) == 1 and abs(times := parts(equation)[1].get(left[0], 0)) == 1:
                found[left[0].data] = left[0] - equation * times
    return found


def by_trying_all(
    unknowns: Sequence[Term], index: Sequence[Term], path: Term, target: Sequence[Term]
) -> Iterator[Guess]:
    """Tabulate who writes each element, and fit straight runs to the table."""
    early = {
        u.data: symbol(u.data, 0, _FIRST_TRIPS - 1) for u in unknowns if u.high >= _MOST_POINTS
    }
    change, names = substitution(early), frozenset(unknown.data for unknown in unknowns)
    unknowns, index, path = [*map(change, unknowns)], [*map(change, index)], change(path)

    def is_settled(term: Term) -> bool:
        return term.names <= names and tables.can_tabulate(term)

    axes = [(at, wanted) for at, wanted in zip(index, target, strict=True) if is_settled(at)]
    tests = all_of(filter(is_settled, conjuncts(path)))
    used = [u for u in unknowns if u in subterms([tests, *(at for at, _ in axes)])]
    sizes = [unknown.high + 1 for unknown in used]
    if not axes or not used or math.prod(sizes) > _MOST_POINTS:
        return
    columns = tables.tabulate([tests, *(at for at, _ in axes)], tables.every_value(used[::-1]))
    holds, *places = (column.ravel() for column in columns)
    if not (points := np.flatnonzero(holds)).size:
        return
    element, flat = ZERO, np.zeros(len(points), object)
    for place, (_, wanted) in zip(places, axes, strict=True):
        length = max(int(place[points].max()) + 1, 1)
        element, flat = element * length + wanted, flat * length + place[points].astype(object)
    table = sorted(dict(zip(flat[::-1].tolist(), points[::-1].tolist(), strict=True)).items())
    if len(runs := _runs(table)) <= _MOST_RUNS:
        point = _looked_up(runs, element)
        digits = (integers.floordiv(point, math.prod(sizes[:k])) for k in range(len(used)))
        yield {u.data: integers.mod(d, n) for u, d, n in zip(used, digits, sizes, strict=True)}


_Run = tuple[int, int, int, int]
"""A first element and its point, and how far each moves from one row of the table to the next."""


def _runs(table: list[tuple[int, int]]) -> list[_Run]:
    runs, at = [], 0
    while at < len(table):
        (element, point), (next_element, next_point) = table[at], table[min(at + 1, len(table) - 1)]
        gap, step, count = max(next_element - element, 1), next_point - point, 1
        while table[at + count : at + count + 1] == [(element + gap * count, point + step * count)]:
            count += 1
        runs.append((element, point, gap, step))
        at += count
    return runs


def _looked_up(runs: list[_Run], element: Term) -> Term:
    if len(runs) == 1:
        first, point, gap, step = runs[0]
        return integers.floordiv(element - first, gap) * step + point
    low, high = runs[: len(runs) // 2], runs[len(runs) // 2 :]
    return ite(element < high[0][0], _looked_up(low, element), _looked_up(high, element))
