"""What the integer operations do at every width, as laws over the integers.

The model obeys each law at each type. A rule of the analysis is then proved once, from the law, for
a type with any bounds. An operation with no law here may give any value of its type.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import z3

from surak.analysis.intervals import Interval
from surak.ir.types import INTEGERS, Type
from surak_models import operations
from surak_models.operations import terms
from surak_models.operations.scalars import SCALARS
from surak_proofs.ranges.worlds import every, implies, inside
from surak_proofs.symbolic import power_of_two, term
from surak_proofs.theorem import Query, Term, theorem

_COUNTS = Interval(0, 63)


class Application(NamedTuple):
    """`r` is the result for `x` and `y`. `limit` is any power of two."""

    x: Term
    y: Term
    r: Term
    limit: Term
    type: Interval

    def gives(self, exact: Term) -> Term:
        """That is the result, if it fits."""
        return implies(inside(exact, self.type), self.r == exact)


def _floor_quotient(a: Application) -> Term:
    return every(implies(a.y > 0, a.r == a.x / a.y), implies(a.y == 0, a.r == 0))


def _floor_remainder(a: Application) -> Term:
    is_small = every(inside(a.r, Interval(0, a.y - 1)), implies(a.x >= 0, a.r <= a.x))
    return every(implies(a.y > 0, is_small), implies(a.y == 0, a.r == 0))


def _shift_right(a: Application) -> Term:
    return a.r == z3.If(inside(a.y, _COUNTS), a.x / power_of_two(a.y), z3.If(a.x < 0, -1, 0))


def _clears_bits(a: Application) -> Term:
    return every(*(implies(side >= 0, inside(a.r, Interval(0, side))) for side in (a.x, a.y)))


def _sets_no_higher_bit(a: Application) -> Term:
    below = Interval(0, a.limit - 1)
    return implies(every(inside(a.x, below), inside(a.y, below)), inside(a.r, below))


_Law = Callable[[Application], Term]

_ARITHMETIC: dict[str, _Law] = {
    "add": lambda a: a.gives(a.x + a.y),
    "sub": lambda a: a.gives(a.x - a.y),
    "mul": lambda a: a.gives(a.x * a.y),
    "neg": lambda a: a.gives(-a.x),
    "abs": lambda a: a.gives(z3.If(a.x < 0, -a.x, a.x)),
    "cast": lambda a: a.gives(a.x),
    "min": lambda a: a.r == z3.If(a.x < a.y, a.x, a.y),
    "max": lambda a: a.r == z3.If(a.x < a.y, a.y, a.x),
    "floordiv": _floor_quotient,
    "mod": _floor_remainder,
    "shl": lambda a: implies(inside(a.y, _COUNTS), a.gives(a.x * power_of_two(a.y))),
    "shr": _shift_right,
}
_BITWISE: dict[str, _Law] = {
    "and": _clears_bits,
    "or": _sets_no_higher_bit,
    "xor": _sets_no_higher_bit,
    **dict.fromkeys(("clz", "ctz", "popcount"), lambda a: inside(a.r, Interval(0, 64))),
}
_UNARY = ("neg", "abs", "cast", "clz", "ctz", "popcount")


def law(name: str, a: Application) -> Term:
    known = (_ARITHMETIC | _BITWISE).get(name)
    return every(inside(a.r, a.type), known(a) if known else True)


def powers_rise(*counts: Term) -> Term:
    """All that the rules need to know of the powers of two, at these counts."""
    return every(*(_rises(low, high) for low in counts for high in counts))


def _rises(low: Term, high: Term) -> Term:
    in_order = every(inside(low, _COUNTS), inside(high, _COUNTS), low <= high)
    return implies(in_order, inside(power_of_two(low), Interval(1, power_of_two(high))))


def corners_bound(name: str, a: Interval, x: Any, b: Interval, y: Any) -> Term:
    """Instances of the lemmas on monotony, which leave the solver only linear work."""
    firsts, seconds = [term(n) for n in (a.low, x, a.high)], [term(n) for n in (b.low, y, b.high)]
    if name in ("shl", "shr"):
        seconds = [power_of_two(count) for count in seconds]
    if name in ("mul", "shl"):
        return every(
            _products(firsts, seconds[1]), *(_products(seconds, end) for end in firsts[::2])
        )
    if name in ("floordiv", "shr"):
        return every(
            _dividends(firsts, seconds[1]), *(_divisors(seconds, end) for end in firsts[::2])
        )
    return every()


def _products(factors: list[Term], other: Term) -> Term:
    return _keeps_the_middle(factors, [factor * other for factor in factors])


def _dividends(dividends: list[Term], divisor: Term) -> Term:
    return implies(divisor > 0, _keeps_the_middle(dividends, [n / divisor for n in dividends]))


def _divisors(divisors: list[Term], dividend: Term) -> Term:
    return implies(divisors[0] > 0, _keeps_the_middle(divisors, [dividend / n for n in divisors]))


def _keeps_the_middle(operands: list[Term], results: list[Term]) -> Term:
    (low, middle, high), (first, result, last) = operands, results
    between = z3.Or(inside(result, Interval(first, last)), inside(result, Interval(last, first)))
    return implies(inside(middle, Interval(low, high)), between)


def _scale_is_the_models(type_: Type) -> Term:
    y = z3.Int("y")
    is_the_models = power_of_two(y) == terms._power_of_two(SCALARS[type_.name], y)
    is_right = z3.If(y < type_.bits, is_the_models, power_of_two(y) >= 2**type_.bits)
    return implies(inside(y, _COUNTS), is_right)


def _on_integers(name: str, type_: Type, source: Type) -> Term:
    x, y = z3.Ints("x y")
    if name == "cast":
        r = operations.cast(source.name, type_.name, x)
    else:
        r = operations.apply(name, type_.name, *(x, y)[: 1 if name in _UNARY else 2])
    operands = every(inside(x, Interval.of(source)), inside(y, Interval.of(source)))
    return implies(operands, law(name, Application(x, y, r, None, Interval.of(type_))))


def _on_bits(name: str, type_: Type) -> Term:
    """The law's comparisons are signed, so its numbers get two more bits."""
    x, y, places = (terms.variable(type_.name, f"{letter}{type_.name}") for letter in "xyk")
    r = operations.apply(name, type_.name, *(x, y)[: 1 if name in _UNARY else 2])
    extend = z3.SignExt if type_.is_signed else z3.ZeroExt
    x, y, r = (extend(2, number) for number in (x, y, r))
    limit = z3.BitVecVal(1, type_.bits + 2) << z3.ZeroExt(2, places)
    obeys = law(name, Application(x, y, r, limit, Interval.of(type_)))
    return implies(z3.ULE(places, type_.bits), obeys)


@theorem("ranges.laws")
def model_obeys_the_laws() -> Iterator[Query]:
    """At every integer type, the model's operations obey the laws that range analysis rests on."""
    table = every(*(power_of_two(k) == 2**k for k in range(_COUNTS.high + 1)))
    scales = every(*map(_scale_is_the_models, INTEGERS))
    yield Query("powers of two", table, every(_rises(*z3.Ints("low high")), scales))
    for lemma in (_products, _dividends, _divisors):
        yield Query(lemma.__name__, every(), lemma(z3.Ints("low middle high"), z3.Int("other")))
    for name in _ARITHMETIC:
        sources = INTEGERS if name == "cast" else (None,)
        cases = [_on_integers(name, t, source or t) for t in INTEGERS for source in sources]
        yield Query(name, scales if name in ("shl", "shr") else every(), every(*cases))
    for name in _BITWISE:
        yield Query(name, every(), every(*(_on_bits(name, type_) for type_ in INTEGERS)))
