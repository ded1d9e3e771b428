"""Where validation takes an operation's meaning from the PTX machine, that is the model's."""

from collections.abc import Iterator

import z3

from surak.ir.ops import OPS
from surak.ir.types import F16, FLOATS, INTEGERS, NUMBERS, U32, U64, Type
from surak.targets.gpu.arithmetic import KEPT
from surak_models import operations
from surak_models.operations import terms
from surak_models.ptx.symbolic import Exact
from surak_proofs.theorem import Query, Term, theorem
from surak_proofs.validation import meaning


def _arithmetic(name: str, type_: Type) -> Term:
    d, args = Exact(), [terms.variable(type_.name, f"x{k}") for k in range(OPS[name].arity)]
    found = meaning.on_floats(d, name, type_, args, type_)
    same = (found if z3.is_bool(found) else d.real(found)) == operations.apply(
        name, type_.name, *args
    )
    return z3.Implies(operations.specified(name, type_.name, *args), same)


def _to_float(source: Type, target: Type) -> Term:
    x = terms.variable(source.name, f"x_{source}")
    found = meaning.on_floats(Exact(), "cast", source, [x], target)
    return found == operations.cast(source.name, target.name, x)


def _to_integer(source: Type, target: Type) -> Query:
    x = terms.variable(source.name, "x")
    found, precondition = meaning.truncated(Exact(), source, x, target)
    wanted = operations.convert("to_int", source.name, target.name, x)
    defined = operations.defined("to_int", source.name, x, target=target.name)
    return Query(f"{source} to {target}", defined, z3.And(precondition, found == wanted))


@theorem("validation.meanings")
def meanings() -> Iterator[Query]:
    """Read as IEEE 754, the function that stands for each float operation in validation gives the
    model's result. So does its `popcount`."""
    for type_ in FLOATS:
        names = (n for n in KEPT if type_ in OPS[n].types and OPS[n].shape in ("same", "test"))
        goals = {name: _arithmetic(name, type_) for name in names if name not in ("min", "max")}
        casts = [(source, type_) for source in (*NUMBERS, F16) if source is not type_]
        goals |= {f"{a} to {b}": _to_float(a, b) for a, b in (*casts, (type_, F16))}
        plain = [case for case, goal in goals.items() if z3.is_true(z3.simplify(goal))]
        goals["what simplifies"] = z3.And([goals.pop(case) for case in plain])
        for case, goal in goals.items():
            yield Query(f"{case}, on {type_}", z3.And(*terms.facts(goal), True), goal)
        yield from (_to_integer(type_, target) for target in INTEGERS)
    for type_ in U32, U64:
        x = terms.variable(type_.name, "x")
        goal = meaning.popcount(Exact(), type_, x) == operations.apply("popcount", type_.name, x)
        yield Query(f"popcount on {type_}", z3.BoolVal(True), goal)
