"""The operations on integers and bools, as terms. Each is exact, or else an unknown function."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial

from surak.ir.types import BOOL, Type
from surak.prover.logic import integers
from surak.prover.logic.rewriting import without_wrapping
from surak.prover.logic.terms import (
    ZERO,
    Term,
    apply,
    between,
    equal,
    factors,
    ite,
    maximum,
    minimum,
    number,
    parts,
    zero,
)

Shows = Callable[[Term], bool]
"""Whether a condition evidently holds where the operation is made."""

_MOST_CASES = 66
_MOST_PARTS = 24  # of a product that is multiplied out
_MOST_FACTORS = 4

_EXACT: dict[str, Callable[..., Term]] = {
    "add": operator.add,
    "sub": lambda a, b: integers.narrowest(a - b),
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": lambda a: maximum(a, -a),
    "not": lambda a: -a - 1,
    "min": minimum,
    "max": maximum,
    "floordiv": integers.floordiv,
    "mod": integers.mod,
    "cast": number,
    "bitcast": number,
    **{name: partial(integers.bitwise, name) for name in integers.BITWISE},
}
_TESTS: dict[str, Callable[..., Term]] = {
    "eq": equal,
    "ne": lambda a, b: ~equal(a, b),
    "lt": lambda a, b: number(a) < number(b),
    "le": lambda a, b: number(a) <= number(b),
    "cast": lambda a: ~zero(number(a)),
}
_LOGIC: dict[str, Callable[..., Term]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": _TESTS["ne"],
    "not": operator.invert,
}
_NONLINEAR = ("mul", "floordiv", "mod", "shl", "shr", *integers.BITWISE)


def operation(name: str, args: Sequence[Term], source: Type, result: Type, shows: Shows) -> Term:
    if result is BOOL:
        return _condition(name, args, source)
    if (choice := _choice_to_split(name, args)) is not None:
        test, *arms = choice.args
        ways = ([arm if arg is choice else arg for arg in args] for arm in arms)
        return ite(test, *(operation(name, way, source, result, shows) for way in ways))
    if name in ("shl", "shr"):
        return _shift(name, args[0], args[1], result, shows)
    if name not in _EXACT or (name == "mul" and not _is_small_product(*args)):
        return _unknown(name, args, result)
    return wrapped(_EXACT[name](*args), result, shows)


def typed(term: Term, type_: Type) -> Term:
    """A number as a value of a type, which for bool is a condition."""
    return ~zero(term) if type_ is BOOL else term


def wrapped(exact: Term, type_: Type, shows: Shows) -> Term:
    if shows(between(type_.min, exact, type_.max)):
        return exact
    return integers.wrap(exact, type_.min, 1 << type_.bits)


def _condition(name: str, args: Sequence[Term], source: Type) -> Term:
    if name.endswith("_overflows"):
        exact = _EXACT[name.removesuffix("_overflows")](*args)
        return ~between(source.min, exact, source.max)
    return (_LOGIC if name in _LOGIC else _TESTS)[name](*args)


def _choice_to_split(name: str, args: Sequence[Term]) -> Term | None:
    """A choice among constants, as a shift by a variable gives. Case by case, all stays linear."""
    counts = {arg: _cases(arg, _MOST_CASES) for arg in args}
    is_worth_it = name in _NONLINEAR or all(counts.values())
    if not is_worth_it or math.prod(count or 1 for count in counts.values()) > _MOST_CASES:
        return None
    return next((arg for arg, count in counts.items() if count > 1), None)


def _cases(term: Term, most: int) -> int:
    """How many constants a term chooses among. It is 0 if there are others, or too many."""
    if term.kind != "ite" or most < 2:
        return int(term.is_constant)
    yes = _cases(term.args[1], most - 1)
    no = yes and _cases(term.args[2], most - yes)
    return no and yes + no


def _is_small_product(a: Term, b: Term) -> bool:
    if a.is_constant or b.is_constant:
        return True
    sums = [parts(without_wrapping(side))[1] for side in (a, b)]
    degree = sum(max((len(factors(part)) for part in side), default=0) for side in sums)
    return len(sums[0]) * len(sums[1]) <= _MOST_PARTS and degree <= _MOST_FACTORS


def _unknown(name: str, args: Sequence[Term], type_: Type) -> Term:
    counts_bits = name in ("clz", "ctz", "popcount")
    low, high = (0, type_.bits) if counts_bits else (type_.min, type_.max)
    return apply(f"operation:{name}:{type_}", args, low, high)


def _shift(name: str, a: Term, count: Term, type_: Type, shows: Shows) -> Term:
    def by(places: int) -> Term:
        if name == "shr":
            return integers.floordiv(a, 1 << (places if 0 <= places < type_.bits else type_.bits))
        return wrapped(a * (1 << places), type_, shows) if 0 <= places < type_.bits else ZERO

    def among(low: int, high: int) -> Term:
        middle = (low + high) // 2
        if low == high:
            return by(low)
        return ite(count <= middle, among(low, middle), among(middle + 1, high))

    return among(*(min(max(end, -1), type_.bits) for end in (count.low, count.high)))
