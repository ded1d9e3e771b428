"""Integer terms and conditions, simplified as they are built.

Integers are the mathematical ones, so wrapping is an operation of its own. Sums are kept multiplied
out, and negations pushed inwards. Each term is made once, so `is` compares them, and each knows
bounds that hold whatever its symbols are. A condition's bounds are 0 and 1.
"""

from __future__ import annotations

import math
import weakref
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal

Kind = Literal[
    "sum",  # data: the constant, then a coefficient for each of args
    "product",
    "symbol",  # data: its name
    "apply",  # data: the name of a function of which nothing is known but its bounds
    "div",  # floors, and gives 0 for a zero divisor, as does mod
    "mod",
    "wrap",  # data: the least value and the modulus
    "bits",  # data: "and", "or" or "xor"
    "min",
    "ite",
    "nonneg",
    "zero",
    "nonzero",
    "all",
    "any",
]


class Term:
    __slots__ = (
        *("kind", "data", "args", "low", "high", "names", "depth", "rank", "opposite"),
        "__weakref__",
    )
    kind: Kind
    data: Any
    args: tuple[Term, ...]
    low: int
    high: int
    names: frozenset[str]  # of the symbols and functions in it
    depth: int
    rank: int  # orders terms in the same way in every process, so that verdicts repeat
    opposite: Term | None

    def __repr__(self) -> str:
        if self.kind == "symbol" or self.is_constant:
            return str(self.data if self.kind == "symbol" else self.low)
        parts = [self.data] * (self.data is not None) + list(self.args)
        return f"{self.kind}({', '.join(map(str, parts))})"

    def __bool__(self) -> bool:
        raise TypeError("a term has no truth value of its own; compare it with TRUE or FALSE")

    @property
    def is_constant(self) -> bool:
        return self.low == self.high

    @property
    def is_condition(self) -> bool:
        return self.kind in ("nonneg", "zero", "nonzero", "all", "any")

    def __add__(self, other: Term | int) -> Term:
        return total(0, ((self, 1), (lift(other), 1)))

    def __sub__(self, other: Term | int) -> Term:
        return total(0, ((self, 1), (lift(other), -1)))

    def __neg__(self) -> Term:
        return total(0, ((self, -1),))

    def __mul__(self, other: Term | int) -> Term:
        return total(0, ((self, other),)) if isinstance(other, int) else _multiply(self, other)

    def __ge__(self, other: Term | int) -> Term:
        return nonneg(self - other)

    def __gt__(self, other: Term | int) -> Term:
        return nonneg(total(-1, ((self, 1), (lift(other), -1))))

    def __le__(self, other: Term | int) -> Term:
        return lift(other) >= self

    def __lt__(self, other: Term | int) -> Term:
        return lift(other) > self

    def __and__(self, other: Term) -> Term:
        return all_of((self, other))

    def __or__(self, other: Term) -> Term:
        return any_of((self, other))

    def __invert__(self) -> Term:
        if self.opposite is None:
            self.opposite = _negation(self)
        return self.opposite


_made: weakref.WeakValueDictionary[object, Term] = weakref.WeakValueDictionary()
_NO_NAMES: frozenset[str] = frozenset()
_MOST_DIGITS = 10
_MOST_SCANNED = 64  # parts of a conjunction, for one that contradicts the others


def make(kind: Kind, data: Any, args: tuple[Term, ...], low: int, high: int) -> Term:
    """The term as given. The caller has simplified it, and vouches for its bounds."""
    if low == high and args:
        return constant(low)
    key = kind, data, args, low, high
    if (term := _made.get(key)) is not None:
        return term
    term = Term()
    term.kind, term.data, term.args, term.low, term.high = key
    term.names = frozenset([data]) if kind in ("symbol", "apply") else _NO_NAMES
    term.depth, term.opposite = 0, None
    for arg in args:
        if not arg.names <= term.names:
            term.names = term.names | arg.names if term.names else arg.names
        term.depth = max(term.depth, arg.depth + 1)
    term.rank = hash((zlib.crc32(f"{kind}{data}".encode()), *[arg.rank for arg in args]))
    return _made.setdefault(key, term)


TRUE, FALSE = make("all", None, (), 1, 1), make("any", None, (), 0, 0)


def constant(value: int) -> Term:
    return make("sum", (value,), (), value, value)


ZERO, ONE = constant(0), constant(1)


def lift(value: Term | int) -> Term:
    return constant(value) if isinstance(value, int) else value


def symbol(name: str, low: int, high: int) -> Term:
    return constant(low) if low == high else make("symbol", name, (), low, high)


def apply(name: str, args: Iterable[Term], low: int, high: int) -> Term:
    """Every use of one name must give it the same bounds and the same number of operands."""
    return constant(low) if low == high else make("apply", name, tuple(args), low, high)


def _rank(term: Term) -> int:
    return term.rank


def parts(term: Term) -> tuple[int, Mapping[Term, int]]:
    """The constant of a sum, and the coefficient of each of its other parts."""
    if term.kind != "sum":
        return 0, {term: 1}
    return term.data[0], dict(zip(term.args, term.data[1:], strict=True))


def total(offset: int, items: Iterable[tuple[Term, int]]) -> Term:
    """offset + the sum of term * times."""
    sums: dict[Term, int] = {}
    for term, times in items:
        if term.kind != "sum":
            sums[term] = sums.get(term, 0) + times
            continue
        offset += term.data[0] * times
        for part, coefficient in zip(term.args, term.data[1:], strict=True):
            sums[part] = sums.get(part, 0) + coefficient * times
    args = tuple(sorted((part for part, times in sums.items() if times), key=_rank))
    if len(args) == 1 and not offset and sums[args[0]] == 1:
        return args[0]
    low = high = offset
    for part in args:
        ends = sums[part] * part.low, sums[part] * part.high
        low, high = low + min(ends), high + max(ends)
    return make("sum", (offset, *[sums[part] for part in args]), args, low, high)


def factors(term: Term) -> tuple[Term, ...]:
    return term.args if term.kind == "product" else (term,)


def product(atoms: Iterable[Term]) -> Term:
    """Of terms that are neither sums nor products."""
    args = tuple(sorted(atoms, key=_rank))
    if len(args) < 2:
        return args[0] if args else ONE
    low = high = 1
    for atom in args:
        corners = [a * b for a in (low, high) for b in (atom.low, atom.high)]
        low, high = min(corners), max(corners)
    return make("product", None, args, low, high)


def _multiply(a: Term, b: Term) -> Term:
    (offset, left), (other, right) = parts(a), parts(b)
    crossed = [
        (product(factors(x) + factors(y)), m * n) for x, m in left.items() for y, n in right.items()
    ]
    return total(-offset * other, [(a, other), (b, offset), *crossed])


def ite(test: Term, yes: Term, no: Term) -> Term:
    if test.is_constant or yes is no:
        return no if test is FALSE else yes
    if yes.is_condition:
        if no is test or no is FALSE:
            return test & yes
        return test | no if yes is test or yes is TRUE else (test & yes) | (~test & no)
    return make("ite", None, (test, yes, no), min(yes.low, no.low), max(yes.high, no.high))


def minimum(a: Term, b: Term) -> Term:
    if (test := a <= b).is_constant:
        return a if test is TRUE else b
    return make("min", None, (a, b), min(a.low, b.low), min(a.high, b.high))


def maximum(a: Term, b: Term) -> Term:
    return -minimum(-a, -b)


def _comparison(kind: Kind, term: Term) -> Term:
    offset, sums = parts(term)
    (first, times), *others = sums.items()
    if not others and first.kind == "ite" and all(arm.is_constant for arm in first.args[1:]):
        test = nonneg if kind == "nonneg" else zero
        return ite(first.args[0], *(test(arm * times + offset) for arm in first.args[1:]))
    if kind == "nonneg" and len(least := [part for part in sums if part.kind == "min"]) == 1:
        sides = (nonneg(term + (side - least[0]) * sums[least[0]]) for side in least[0].args)
        return (all_of if sums[least[0]] > 0 else any_of)(sides)
    common = math.gcd(*sums.values())
    if kind == "zero":
        if offset % common:
            return FALSE
        common = common if times > 0 else -common
    if common != 1:
        reduced = total(offset // common, [(part, n // common) for part, n in sums.items()])
        return nonneg(reduced) if kind == "nonneg" else zero(reduced)
    return _by_digits(term) if kind == "zero" else make(kind, None, (term,), 0, 1)


def _by_digits(term: Term) -> Term:
    """If m * q + r is zero and r is less than m in magnitude, then q and r both are."""
    offset, sums = parts(term)
    ordered = sorted(sums.items(), key=lambda item: -abs(item[1]))
    for count in range(1, min(len(ordered), _MOST_DIGITS)):
        if (base := math.gcd(*(times for _, times in ordered[:count]))) > 1:
            rest = total(offset, ordered[count:])
            carry = rest.high // base
            if rest.low > (carry - 1) * base:
                return zero(total(carry * base, ordered[:count])) & zero(rest - carry * base)
    return make("zero", None, (term,), 0, 1)


def nonneg(term: Term) -> Term:
    if term.low >= 0 or term.high < 0:
        return TRUE if term.low >= 0 else FALSE
    return _comparison("nonneg", term)


def zero(term: Term) -> Term:
    if term.is_constant or term.low > 0 or term.high < 0:
        return TRUE if term is ZERO else FALSE
    return _comparison("zero", term)


def equal(a: Term, b: Term | int) -> Term:
    return ite(a, lift(b), ~lift(b)) if a.is_condition else zero(a - b)


def all_equal(some: Iterable[Term], others: Iterable[Term]) -> Term:
    return all_of(equal(a, b) for a, b in zip(some, others, strict=True))


def between(low: Term | int, term: Term, high: Term | int) -> Term:
    return (term >= low) & (term <= high)


def _negation(term: Term) -> Term:
    if term.kind == "nonneg":
        return term.args[0] < 0
    if term.kind in ("zero", "nonzero"):
        return make("nonzero" if term.kind == "zero" else "zero", None, term.args, 0, 1)
    assert term.is_condition
    return _junction("any" if term.kind == "all" else "all", [~arg for arg in term.args])


def _junction(kind: Kind, conditions: Iterable[Term]) -> Term:
    neutral, decisive = (TRUE, FALSE) if kind == "all" else (FALSE, TRUE)
    members: dict[Term, None] = {}
    for condition in conditions:
        if condition is decisive:
            return decisive
        members.update(dict.fromkeys(condition.args if condition.kind == kind else (condition,)))
    if len(members) < 2:
        return next(iter(members), neutral)
    for member in members if len(members) <= _MOST_SCANNED else ():
        ways = member.args if member.kind in ("all", "any") else (member,)
        if all(~way in members for way in ways):
            return decisive
    return make(kind, None, tuple(sorted(members, key=_rank)), 0, 1)


def all_of(conditions: Iterable[Term]) -> Term:
    return _junction("all", conditions)


def any_of(conditions: Iterable[Term]) -> Term:
    return _junction("any", conditions)


def implies(premise: Term, conclusion: Term) -> Term:
    return ~premise | conclusion


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return condition.args if condition.kind == "all" else (condition,)


def number(term: Term) -> Term:
    """A condition as 0 or 1, and an integer as it is."""
    return ite(term, ONE, ZERO) if term.is_condition else term
