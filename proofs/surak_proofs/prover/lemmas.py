"""The solver's lemmas are true of real products, quotients and bitwise operations."""

import itertools
from collections.abc import Iterable, Iterator

import z3

from surak.prover.logic import integers, lemmas
from surak.prover.logic.terms import Term, constant, equal, make, symbol
from surak_proofs.prover.meaning import InBits, Meaning
from surak_proofs.theorem import Query, theorem

_HUGE = 1 << 256
_SIDES_OF_ZERO = (-(2**31), 2**31 - 1), (3, 2**32), (-1000, -7)
_MASKS = 0xF0F0, -0x15, 2**64 - 2


def _all_hold(case: str, meaning: Meaning, symbols: Iterable[Term], found: Iterable[Term]) -> Query:
    return Query(case, meaning.bounded(*symbols), z3.And(*map(meaning, found)))


@theorem("prover.product_lemmas")
def product_lemmas() -> Iterator[Query]:
    """The lemmas on a product's sign, its envelope, and equal factors are true."""
    a, b, c = (symbol(name, -_HUGE, _HUGE) for name in "abc")
    yield _all_hold("signs", Meaning(), (a, b), [lemmas.signs(a, b)])
    yield _all_hold("signs of a difference", Meaning(), (a, b, c), [lemmas.signs(a, b - c)])
    for first, second in itertools.product(_SIDES_OF_ZERO, repeat=2):
        x, y = symbol("x", *first), symbol("y", *second)
        reals = Meaning({x: z3.Real("x"), y: z3.Real("y")})  # more general, and decidable
        yield _all_hold(f"envelope of {first} * {second}", reals, (x, y), [lemmas.envelope(x * y)])
    low, high = (make("apply", "unknown", (each,), -_HUGE, _HUGE) for each in (b, c))
    found = lemmas.Lemmas(equal(low * a, high * a)).known
    # No rule looks inside an unknown function, so its results may stand for any two numbers.
    meaning = Meaning({a: z3.Real("a"), low: z3.Real("low"), high: z3.Real("high")})
    yield _all_hold("equal factors", meaning, (a, low, high), found)


@theorem("prover.quotient_lemmas")
def quotient_lemmas() -> Iterator[Query]:
    """The lemma on `//` and `%` by a variable is true, for a divisor of either sign or zero."""
    a, b = (symbol(name, -_HUGE, _HUGE) for name in "ab")
    for term in (integers.floordiv(a, b), integers.mod(a, b)):
        yield _all_hold(term.kind, Meaning(), (a, b), [lemmas.definition(term)])


@theorem("prover.bitwise_lemmas")
def bitwise_lemmas() -> Iterator[Query]:
    """The lemmas on `&`, `|` and `^` are true of all values of i64 and u64, and of some masks."""
    a, b = (symbol(name, -(2**63), 2**64 - 1) for name in "ab")
    for name, other in itertools.product(integers.BITWISE, (b, *map(constant, _MASKS))):
        lemma = lemmas.definition(integers.bitwise(name, a, other))
        yield _all_hold(f"a {name} {other}", InBits(70), (a, b), [lemma])
