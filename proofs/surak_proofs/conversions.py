"""Which types convert without a cast, and the unifier, in the model and in the compiler."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import z3

from surak.frontend import infer
from surak.ir import types as compiled
from surak_models.operations.scalars import SCALARS
from surak_models.type_system import rules
from surak_models.type_system.rules import Type, converts, unify
from surak_proofs.symbolic import Bool, Int, choose, holds, term
from surak_proofs.theorem import Query, Term, theorem

_FLOATS = ("f16", "f32", "f64")
_WHOLE = tuple(name for name in SCALARS if name not in _FLOATS)  # bool and the integers
_NAMES = _WHOLE + _FLOATS
_MODELLED = {type_.name: type_ for type_ in rules.TYPES}
_COMPILED = {type_.name: type_ for type_ in compiled.SCALARS}
_UNIFIED = (
    *rules.TYPES,
    rules.ANY_INTEGER,
    rules.ANY_FLOAT,
    rules.INTEGER_CLASH,
    rules.FLOAT_CLASH,
)


def _is(choice: str, *names: str) -> Term:
    """That `choose(choice, _NAMES)` gives one of these. `_WHOLE` numbers its names alike."""
    return z3.Or(*(z3.Int(choice) == _NAMES.index(name) for name in names), False)


def _within(name: str, number: Term) -> Term:
    return z3.And(SCALARS[name].lowest <= number, number <= SCALARS[name].highest)


def _has(choice: str, number: Term) -> Term:
    return z3.Or(*(z3.And(_is(choice, name), _within(name, number)) for name in _WHOLE))


def _as_designed(decides: Callable[[str, str], bool]) -> Iterator[Query]:
    def is_exactly(allowed: Term, names: tuple[str, ...]) -> Any:
        return Bool(allowed) == decides(choose("source", names), choose("target", names))

    number = z3.Int("number")
    lossless = z3.ForAll(number, z3.Implies(_has("source", number), _has("target", number)))
    whole = _is("source", *_WHOLE), _is("target", *_WHOLE)
    yield holds("between bool and integers", partial(is_exactly, lossless, _WHOLE), *whole)

    meets_a_float = z3.And(_is("source", *_WHOLE), _is("target", *_FLOATS))
    is_computed = z3.And(_is("source", "f16"), _is("target", "f32"))
    allowed = z3.Or(meets_a_float, is_computed, z3.Int("source") == z3.Int("target"))
    given = _is("source", *_NAMES), _is("target", *_NAMES), z3.Not(z3.And(*whole))
    yield holds("to or from a float", partial(is_exactly, allowed, _NAMES), *given)


@theorem("typing.conversions")
def conversions() -> Iterator[Query]:
    """Among bool and the integers, a conversion is implicit exactly when every value survives.

    Besides those, only they convert, to any float, and f16, to f32.
    """
    return _as_designed(lambda source, target: converts(_MODELLED[source], _MODELLED[target]))


@theorem("typing.compiler_conversions")
def compiler_conversions() -> Iterator[Query]:
    """The compiler allows just the implicit conversions that `typing.conversions` describes."""
    return _as_designed(lambda source, target: infer.converts(_COMPILED[source], _COMPILED[target]))


@theorem("typing.compiler_join")
def compiler_join() -> Iterator[Query]:
    """Where two integer types meet, the compiler takes the least that has every value of both.

    If no type has them all, it takes one that an operand does not convert to, and so refuses.
    """
    number, low, high = z3.Ints("number low high")
    has = {name: _within(name, number) for name in _WHOLE}
    covers = {n: z3.And(low <= SCALARS[n].lowest, SCALARS[n].highest <= high) for n in _WHOLE}
    rival = z3.Or(*(z3.And(low == SCALARS[n].lowest, high == SCALARS[n].highest) for n in _WHOLE))

    def goal() -> Term:
        a, b = (_COMPILED[choose(name, _WHOLE)] for name in "ab")
        joined, rival_serves = infer.join(a, b), z3.And(covers[a.name], covers[b.name])
        assert isinstance(joined, compiled.Type)
        if not (infer.converts(a, joined) and infer.converts(b, joined)):
            return z3.Not(rival_serves)
        has_both = z3.Implies(z3.Or(has[a.name], has[b.name]), has[joined.name])
        return z3.And(has_both, z3.Implies(rival_serves, covers[joined.name]))

    yield holds("any two", goal, rival, _is("a", *_WHOLE), _is("b", *_WHOLE))


def _any_types(names: str) -> list[Type]:
    field: Any = Int
    return [Type(field(f"{name}_kind"), field(f"{name}_bits")) for name in names]


def _same(a: Type, b: Type) -> Any:
    return (a.kind == b.kind) & (a.bits == b.bits)


def _exists(type_: Type) -> Term:
    kind, bits = map(term, type_)
    return z3.Or(*(z3.And(kind == each.kind, bits == each.bits) for each in _UNIFIED))


@theorem("typing.unifies")
def unifies() -> Iterator[Query]:
    """Any two types convert to what the unifier makes of them, open types and clashes included."""
    a, b = _any_types("ab")

    def goal() -> Any:
        common = unify(a, b)
        return Bool(_exists(common)) & converts(a, common) & converts(b, common)

    yield holds("any two", goal, _exists(a), _exists(b))


@theorem("typing.unifier_is_least")
def unifier_is_least() -> Iterator[Query]:
    """What the unifier makes of two types converts to every type that both convert to."""
    a, b, rival = types = _any_types("abc")

    def goal() -> Any:
        return not (converts(a, rival) and converts(b, rival)) or converts(unify(a, b), rival)

    yield holds("any rival", goal, *map(_exists, types))


@theorem("typing.unifier_ignores_order")
def unifier_ignores_order() -> Iterator[Query]:
    """Conversion is a partial order, so neither repeats nor order alter the least type of a set."""
    a, b, c = types = _any_types("abc")
    laws = {
        "idempotent": lambda: _same(unify(a, a), a) & converts(a, a),
        "commutative": lambda: _same(unify(a, b), unify(b, a)),
        "antisymmetric": lambda: not (converts(a, b) and converts(b, a)) or _same(a, b),
        "transitive": lambda: not (converts(a, b) and converts(b, c)) or converts(a, c),
    }
    for case, law in laws.items():
        yield holds(case, law, *map(_exists, types))
