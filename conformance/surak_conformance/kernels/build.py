"""Makes well-typed trees, and finds the names that they use."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cache

from surak_models import operations
from surak_models.kernels import tree
from surak_models.kernels.expressions import SPELLINGS
from surak_models.kernels.tree import Expression, Value
from surak_models.operations.scalars import SCALARS
from surak_models.type_system import rules

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_TESTS = (*COMPARISONS, "isnan", "isinf", "isfinite", "not")
_TYPES = {t.name: t for t in rules.TYPES}


def holds(wide: str, t: str) -> bool:
    """Whether a value of type `t` converts to `wide` with no cast."""
    return rules.converts(_TYPES[t], _TYPES[wide])


@cache
def common(a: str, b: str, name: str = "+") -> str:
    """The type in which an operation on `a` and `b` works, or "" if they need a cast."""
    met = rules.operand_type(SPELLINGS.get(name, name), _TYPES[a], _TYPES[b])
    return "" if rules.is_clash(met) else met.name


def operation(name: str, *given: Expression | float) -> tree.Operation:
    """A bare Python number takes the type of the other operands."""
    types = [x.type for x in given if isinstance(x, Expression)]
    bare = common(types[0], types[0])
    operands = tuple(x if isinstance(x, Expression) else literal(bare, x) for x in given)
    working = common(types[0], types[-1], name)
    return tree.Operation("bool" if name in _TESTS else working, name, working, operands)


def nearest(t: str, number: float) -> Value:
    """Any Python number, as a cast would leave it in type `t`."""
    source = "f64" if isinstance(number, float) else "i64" if number < 1 << 63 else "u64"
    return operations.cast(source, t, number if source == "f64" else int(number))


def literal(t: str, number: float) -> tree.Literal:
    return tree.Literal(t, nearest(t, number))


def constant(types: tree.Aggregates, t: str, value: Value) -> Expression:
    """An expression for a value of any type."""
    if t in SCALARS:
        return tree.Literal(t, value)
    tag, values = value if types[t].kind == "variant" else (None, value)
    pairs = zip(tree.parts_of(types, t, tag), values, strict=True)
    return tree.Build(t, tuple(constant(types, part, x) for part, x in pairs), tag)


def filled(types: tree.Aggregates, t: str, number: float) -> Value:
    """A value with `number` in each scalar. A variant takes its first case."""
    if t in SCALARS:
        return nearest(t, number)
    if types[t].kind == "variant":
        return 0, filled(types, types[t].parts[0], number)
    return tuple(filled(types, part, number) for part in types[t].parts)


def convert(t: str, expression: Expression) -> Expression:
    return expression if expression.type == t else tree.Cast(t, expression)


def captured(
    parameters: Sequence[tree.Name], body: tree.Block, helpers: Mapping[str, tree.Helper]
) -> list[str]:
    """The names that `body`, or a helper that it calls, uses but does not define."""
    used, defined = set(), {parameter.name for parameter in parameters}
    for node in tree.walk(body):
        match node:
            case tree.Name(name=name) | tree.Element(array=name) | tree.Length(array=name):
                used.add(name)
            case tree.Call(helper=name):
                used.update(captured(helpers[name].parameters, helpers[name].body, helpers))
            case tree.Declare(name=name):
                defined.add(name)
            case tree.Unpack(targets=targets):
                defined.update(target.name for target in targets)
            case tree.Assign() | tree.For() | tree.Subgroup() | tree.Anything():
                if isinstance(node.target, tree.Name):
                    defined.add(node.target.name)
    return sorted(used - defined)


def pruned(case: tree.Case) -> tree.Case:
    """The same case without the helpers, arguments and types that nothing uses."""
    helpers = {helper.name: helper for helper in case.helpers}
    called: set[str] = set()
    reached = [case.body]
    while reached:
        found = {x.helper for x in tree.walk(reached.pop()) if isinstance(x, tree.Call)} - called
        called |= found
        reached += [helpers[name].body for name in found]
    used = set(captured((), case.body, helpers))
    used |= {a.original for a in case.arguments if isinstance(a, tree.Alias) and a.name in used}
    arguments = tuple(a for a in case.arguments if a.name in used)
    kept = tuple(helper for helper in case.helpers if helper.name in called)
    types = {getattr(x, "type", "") for x in (*arguments, *tree.walk((case.body, kept)))}
    types.update(t for helper in kept for t in helper.results)
    for aggregate in reversed(case.aggregates):
        if aggregate.name in types:
            types.update(aggregate.parts)
    aggregates = tuple(x for x in case.aggregates if x.name in types)
    return dataclasses.replace(case, arguments=arguments, helpers=kept, aggregates=aggregates)
