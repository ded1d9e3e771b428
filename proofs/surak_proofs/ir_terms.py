"""The compiler's own IR as Z3 terms. Every operation gets its meaning from the model."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import z3

from surak.ir import nodes as ir
from surak.ir.ops import OPS
from surak_models.operations import meanings, terms
from surak_models.operations.primitives import Primitives
from surak_models.operations.scalars import SCALARS
from surak_proofs.theorem import Term


class Evaluated(NamedTuple):
    term: Term
    defined: Term
    """Every operation met its precondition, even one in the arm that a `select` drops."""


def value(expr: ir.Expr, env: Mapping[ir.Expr, Term], unbounded: bool = False) -> Evaluated:
    """`env` gives each variable, id and extent its term.

    If the expression takes a float's bits, its query needs `terms.facts` among the premises.
    """
    thread = Thread(env, terms.UNBOUNDED if unbounded else terms.TERMS)
    return Evaluated(thread.value(expr), thread.defined)


def variable(expr: ir.Expr, name: str, unbounded: bool = False) -> Term:
    """Any value of the expression's type. An unbounded one needs `in_range` as a premise."""
    is_int = unbounded and expr.type.is_integer
    return z3.Int(name) if is_int else terms.variable(expr.type.name, name)


def in_range(type_: str, *values: Term) -> Term:
    """That integers of Z3's unbounded sort are values of the type. Other terms always are."""
    t = SCALARS[type_]
    return z3.And(*(z3.And(t.lowest <= x, x <= t.highest) for x in values if z3.is_int(x)), True)


class Thread:
    """Runs assignments and checks."""

    def __init__(self, env: Mapping[ir.Expr, Term], primitives: Primitives = terms.TERMS) -> None:
        self.env = dict(env)
        self._primitives = primitives
        self._preconditions: list[Term] = []
        self._checks: list[Term] = []

    @property
    def defined(self) -> Term:
        """Every operation so far met its precondition."""
        return z3.And(*self._preconditions, True)

    @property
    def faulted(self) -> Term:
        """Some check so far failed."""
        return z3.Not(z3.And(*self._checks, True))

    def run(self, body: Iterable[ir.Stmt]) -> None:
        for stmt in body:
            match stmt:
                case ir.Assign():
                    self.env[stmt.target] = self.value(stmt.value)
                case ir.Check():
                    self._checks.append(self.value(stmt.condition))
                case _:
                    raise TypeError(f"{type(stmt).__name__} is not straight-line scalar code")

    def value(self, expr: ir.Expr) -> Term:
        if isinstance(expr, ir.Const):
            return self._primitives.constant(SCALARS[expr.type.name], expr.value)
        if not isinstance(expr, ir.Op):
            return self.env[expr]
        inputs = [self._primitives, SCALARS[expr.args[-1].type.name], *map(self.value, expr.args)]
        converts = OPS[expr.name].shape == "convert"
        inputs += [SCALARS[expr.type.name]] if converts else []
        if expr.name in meanings.PRECONDITIONS:
            self._preconditions.append(meanings.PRECONDITIONS[expr.name](*inputs))
        return (meanings.CONVERSIONS if converts else meanings.OPERATIONS)[expr.name](*inputs)
