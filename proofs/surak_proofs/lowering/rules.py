"""Running a lowering on one operation, and asking whether it kept the meaning."""

from collections.abc import Callable, Iterable

import z3

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import OPS
from surak.ir.types import Type
from surak.passes import legalise
from surak.position import NOWHERE
from surak_models.operations import terms
from surak_models.operations.primitives import Primitives
from surak_models.operations.scalars import Scalar
from surak_proofs import ir_terms
from surak_proofs.ir_terms import Thread
from surak_proofs.theorem import Query, Term


class Noting(terms.Terms):
    """Primitives that may give an unknown in place of a result, and note what holds of it."""

    def __init__(self) -> None:
        self.facts: list[Term] = []

    def reinterpret(self, t: Scalar, a: Term, target: Scalar) -> Term:
        """A NaN may have any sign and payload, and others each time that it is looked at."""
        if not t.is_float:
            return super().reinterpret(t, a, target)
        bits = terms.variable(target.name, f"bits{len(self.facts)}")
        self.facts.append(super().reinterpret(target, bits, t) == a)
        return bits


def operands(type_: Type) -> tuple[ir.Var, ir.Var]:
    return ir.Var("a", type_), ir.Var("b", type_)


def assignment(expr: ir.Expr) -> ir.Assign:
    return ir.Assign(ir.Var("result", expr.type), expr, NOWHERE)


def start(inputs: Iterable[ir.Expr], primitives: Primitives) -> tuple[Thread, Term]:
    """A thread in which the variables hold anything, and the premise that they fit their types."""
    unbounded = isinstance(primitives, terms.Unbounded)
    variables = walk.variables(*inputs)
    env = {var: ir_terms.variable(var, var.name, unbounded) for var in variables}
    fit = [ir_terms.in_range(var.type.name, env[var]) for var in env]
    return Thread(dict(env.items()), primitives), z3.And(*fit, True)


def operations_in(body: ir.Body) -> list[ir.Op]:
    return [expr for expr in walk.expressions(body) if isinstance(expr, ir.Op)]


def legalised(body: ir.Body) -> ir.Body:
    """It must leave only what machines do, since doing nothing would keep the meaning too."""
    body = legalise.legalise(body)
    for expr in operations_in(body):
        saturates = expr.name == "cast" and expr.args[0].type.is_float and expr.type.is_integer
        if saturates or OPS[expr.name].level == "source":
            raise AssertionError(f"`{expr.name}` on {expr.args[0].type} is not lowered")
    return body


def keeps_meaning(
    expr: ir.Op,
    primitives: Noting | None = None,
    lower: Callable[[ir.Body], ir.Body] = legalised,
) -> Query:
    """The lowered operation gives the model's result, and meets each precondition on the way."""
    stmt, primitives = assignment(expr), primitives or Noting()
    thread, fit = start(expr.args, primitives)
    wanted = thread.value(expr)
    thread.run(lower((stmt,)))
    goal = z3.And(thread.defined, thread.env[stmt.target] == wanted)
    target = f" to {expr.type}" if OPS[expr.name].shape == "convert" else ""
    return Query(
        f"{expr.name} on {expr.args[0].type}{target}", z3.And(fit, *primitives.facts), goal
    )
