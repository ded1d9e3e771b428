"""Walking a term: listing its parts, substituting in it, and evaluating it."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from surak.prover.logic import integers, terms
from surak.prover.logic.terms import Term

Rewrite = Callable[[Term], Term]


def subterms(roots: Iterable[Term]) -> list[Term]:
    """Each term once, after the terms that it is made of."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term not in found:
            for arg in term.args:
                visit(arg)
            found[term] = None

    for root in roots:
        visit(root)
    return list(found)


def rebuild(term: Term, args: Sequence[Term]) -> Term:
    """The same operation on other operands."""
    match term.kind:
        case "sum":
            return terms.total(term.data[0], zip(args, term.data[1:], strict=True))
        case "product":
            return functools.reduce(operator.mul, args)
        case "apply":
            return terms.apply(term.data, args, term.low, term.high)
        case "wrap":
            return integers.wrap(args[0], *term.data)
        case "bits":
            return integers.bitwise(term.data, *args)
        case "all" | "any":
            return (terms.all_of if term.kind == "all" else terms.any_of)(args)
        case "nonzero":
            return ~terms.zero(args[0])
    return _BUILDERS[term.kind](*args)


_BUILDERS: dict[str, Callable[..., Term]] = {
    "div": integers.floordiv,
    "mod": integers.mod,
    "min": terms.minimum,
    "ite": terms.ite,
    "nonneg": terms.nonneg,
    "zero": terms.zero,
}


def substitution(values: Mapping[str, Term]) -> Rewrite:
    """Puts values for symbols, all at once.

    A term was simplified for the bounds of its symbols, so the result means nothing where a value
    is outside them. Whoever gives such a value guards the result with a condition.
    """
    names = frozenset(values)
    done: dict[Term, Term] = {}

    def change(term: Term) -> Term:
        if names.isdisjoint(term.names):
            return term
        if term.kind == "symbol":
            return values[term.data]
        if term not in done:
            done[term] = rebuild(term, [change(arg) for arg in term.args])
        return done[term]

    return change


def without_wrapping(root: Term) -> Term:
    """What a term would be if nothing overflowed. It serves for guesses, never for proofs."""
    done: dict[Term, Term] = {}
    for term in subterms([root]):
        args = tuple(done[arg] for arg in term.args)
        is_same = all(map(operator.is_, args, term.args))
        done[term] = args[0] if term.kind == "wrap" else term if is_same else rebuild(term, args)
    return done[root]


def evaluate(root: Term, leaf: Callable[[Term], Any], known: dict[Term, Any] | None = None) -> Any:
    """`leaf` values each symbol and application, as an int or as a NumPy array."""
    known = {} if known is None else known
    if root not in known:
        if root.kind in ("symbol", "apply"):
            known[root] = leaf(root)
        else:
            known[root] = operate(root, [evaluate(arg, leaf, known) for arg in root.args])
    return known[root]


def _choose(test: Any, yes: Any, no: Any) -> Any:
    return np.where(test, yes, no) if isinstance(test, np.ndarray) else yes if test else no


def operate(term: Term, args: Sequence[Any]) -> Any:
    """A term's value, given those of its operands."""
    match term.kind:
        case "sum":
            return sum(map(operator.mul, args, term.data[1:]), term.data[0])
        case "product":
            return math.prod(args)
        case "div" | "mod":
            divide = operator.floordiv if term.kind == "div" else operator.mod
            return _choose(args[1] == 0, 0, divide(args[0], _choose(args[1] == 0, 1, args[1])))
        case "wrap":
            return (args[0] - term.data[0]) % term.data[1] + term.data[0]
        case "bits":
            return integers.BITWISE[term.data](*args)
        case "min":
            return _choose(args[0] <= args[1], *args)
        case "ite":
            return _choose(*args)
        case "nonneg":
            return args[0] >= 0
        case "zero" | "nonzero":
            return (args[0] == 0) == (term.kind == "zero")
    if term.kind == "all":
        return functools.reduce(operator.and_, args, True)
    return functools.reduce(operator.or_, args, False)
