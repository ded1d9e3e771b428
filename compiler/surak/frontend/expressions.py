"""Python expressions."""

import ast
import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import UnionType
from typing import Any, TypeGuard

from surak.errors import CompileError
from surak.frontend import aggregates, bindings, calls, declarations, operators, overloading, places
from surak.frontend.draft import Draft
from surak.frontend.infer import Hole
from surak.frontend.unsupported import unsupported
from surak.frontend.values import TEMPORARY, Compound, Static, Value, is_literal
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.layout import Aggregate
from surak.ir.types import BOOL, Type
from surak.position import Pos

_CHAIN = 24  # operations of `a + b + c + ...` to a statement, so that no tree grows deep


def value(draft: Draft, node: ast.expr) -> Value:
    if isinstance(node, ast.Constant):
        return Static(node.value)
    if isinstance(node, ast.Name):
        return bindings.look_up(draft, node)
    if isinstance(node, ast.Attribute | ast.Subscript):
        return places.locate(draft, node).get()
    handler = _HANDLERS.get(type(node))
    if handler is None:
        raise unsupported(node, draft.pos(node))
    with draft.inside(node):
        return handler(draft, node)


def scalar(draft: Draft, node: ast.expr) -> ir.Expr:
    return draft.scalar(value(draft, node), draft.pos(node))


def condition(draft: Draft, node: ast.expr) -> ir.Expr | bool:
    """An expression that is used only for its truth, which may be known already."""
    if isinstance(node, ast.BoolOp):
        with draft.inside(node):
            tests = [lambda part=part: condition(draft, part) for part in node.values]
            return connect(draft, isinstance(node.op, ast.And), tests, draft.pos(node))
    return truth(draft, value(draft, node), draft.pos(node))


def truth(draft: Draft, tested: Value, pos: Pos) -> ir.Expr | bool:
    if isinstance(tested, Static) and isinstance(tested.value, int | float | str | None):
        return bool(tested.value)
    return operators.truth(draft, tested, pos)


def connect(
    draft: Draft, is_and: bool, tests: Sequence[Callable[..., ir.Expr | bool]], pos: Pos
) -> ir.Expr | bool:
    """Short-circuit `and` or `or` over conditions, each evaluated only if it is reached."""
    draft.spend(pos, max(0, len(tests) - 2))
    result: ir.Expr | bool = is_and
    for count, test in enumerate(tests, 1):
        if isinstance(result, bool):
            result = test() if result is is_and else result
            continue
        with draft.aside() as effects:
            right = test()
        other = ir.Const(right, BOOL, pos) if isinstance(right, bool) else right
        if effects:
            var = ir.Var(TEMPORARY, BOOL, pos)
            go_on = var if is_and else build.negate(var)
            then = (*effects, ir.Assign(var, other, pos))
            draft.emit(ir.Assign(var, result, pos), ir.If(go_on, then, (), pos))
            result = var
        else:
            result = ir.Op("and" if is_and else "or", (result, other), BOOL, pos)
            result = result if count % _CHAIN else draft.temporary(result, pos)
        if right is (not is_and):
            break
    return result


def _as_value(test: ir.Expr | bool) -> Value:
    return Static(test) if isinstance(test, bool) else test


def _binary(draft: Draft, node: ast.BinOp) -> Value:
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    draft.spend(draft.pos(node), len(chain) - 1)
    result = value(draft, chain[-1].left)
    for count, link in enumerate(reversed(chain), 1):
        result = binary(draft, link.op, result, value(draft, link.right), link)
        if count % _CHAIN == 0 and isinstance(result, ir.Op):
            result = draft.temporary(result, draft.pos(link))
    return result


def binary(draft: Draft, op: ast.operator, left: Value, right: Value, node: ast.AST) -> Value:
    if isinstance(op, ast.MatMult):
        if (
            product := overloading.apply(draft, "matmul", (left, right), draft.pos(node))
        ) is not None:
            return product
    if type(op) not in operators.BINARY:
        raise unsupported(op, draft.pos(node))
    if isinstance(op, ast.BitOr) and _is_type(left) and _is_type(right):
        return Static(left.value | right.value)
    return overloading.operate(draft, operators.BINARY[type(op)], (left, right), draft.pos(node))


def _is_type(thing: Value) -> TypeGuard[Static]:
    return isinstance(thing, Static) and isinstance(thing.value, type | UnionType)


def _unary(draft: Draft, node: ast.UnaryOp) -> Value:
    pos = draft.pos(node)
    if isinstance(node.op, ast.Not):
        test = condition(draft, node.operand)
        return Static(not test) if isinstance(test, bool) else ir.Op("not", (test,), BOOL, pos)
    operand = value(draft, node.operand)
    if isinstance(node.op, ast.UAdd):
        if (same := overloading.apply(draft, "pos", (operand,), pos)) is not None:
            return same
        return operand if is_literal(operand) else draft.scalar(operand, pos)
    name = "neg" if isinstance(node.op, ast.USub) else "invert"
    return overloading.operate(draft, name, (operand,), pos)


def _compare(draft: Draft, node: ast.Compare) -> Value:
    pos = draft.pos(node)
    operands = [value(draft, node.left)]

    def link(op: ast.cmpop, right_node: ast.expr) -> ir.Expr | bool:
        right = value(draft, right_node)
        if isinstance(right, ir.Op) and right_node is not node.comparators[-1]:
            right = draft.temporary(right, pos)
        operands.append(right)
        return compare(draft, op, operands[-2], right, pos)

    def from_link(k: int) -> ir.Expr | bool:
        # Nested to the right, so that each operand is in scope for the link after it.
        tests = [lambda: link(node.ops[k], node.comparators[k]), lambda: from_link(k + 1)]
        with draft.inside(node):
            return connect(draft, True, tests[: len(node.ops) - k], pos)

    return _as_value(from_link(0))


def compare(draft: Draft, op: ast.cmpop, left: Value, right: Value, pos: Pos) -> ir.Expr | bool:
    negated = isinstance(op, ast.NotEq | ast.IsNot | ast.NotIn)
    is_identity = isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot)
    test: ir.Expr | bool
    if (
        isinstance(op, ast.In | ast.NotIn)
        and (options := aggregates.items(draft, right, pos)) is not None
    ):
        sought = draft.shared(left, pos) if isinstance(left, ir.Op) else left
        tests = [lambda o=o: compare(draft, ast.Eq(), sought, o, pos) for o in options]
        test = connect(draft, False, tests, pos)
    elif isinstance(op, ast.Is | ast.IsNot) and isinstance(right, Static) and right.value is None:
        test = isinstance(left, Static) and left.value is None
    elif isinstance(op, ast.NotEq) and (own := overloading.apply(draft, "ne", (left, right), pos)):
        return truth(draft, own, pos)
    elif isinstance(op, ast.Eq | ast.NotEq) and (
        own := overloading.apply(draft, "eq", (left, right), pos)
    ):
        test = truth(draft, own, pos)
    elif isinstance(op, ast.Eq | ast.NotEq) and _is_record(left) and _is_record(right):
        test = _same_record(draft, left, right, pos)
    elif isinstance(op, ast.Eq | ast.NotEq) and (pairs := _paired(draft, left, right, pos)):
        tests = [lambda p=p: compare(draft, ast.Eq(), p[0], p[1], pos) for p in pairs]
        test = connect(draft, True, tests, pos)
    elif is_identity and (_is_type_of_a_value(left) or _is_type_of_a_value(right)):
        test = _same_type(draft, left, right, pos)
    elif is_identity and _is_name(left) and _is_name(right):
        test = bool(left.value == right.value)
    elif type(op) in operators.COMPARISONS:
        name = operators.COMPARISONS[type(op)]
        return truth(draft, overloading.operate(draft, name, (left, right), pos), pos)
    else:
        raise unsupported(op, pos)
    if not negated:
        return test
    return not test if isinstance(test, bool) else build.negate(test)


def _is_record(thing: Value) -> TypeGuard[Compound]:
    return isinstance(thing, Compound) and bool(thing.type.cases)


def _same_record(draft: Draft, left: Compound, right: Compound, pos: Pos) -> ir.Expr | bool:
    """Whether two records or variants are one case with equal fields, as dataclasses compare."""
    a, b = aggregates.cases(left), aggregates.cases(right)

    def both_are(case: Aggregate) -> ir.Expr | bool:
        aggregates.refuse_customised(case, "__eq__", pos)
        fields = partial(compare, draft, ast.Eq(), a[case][1].parts, b[case][1].parts, pos)
        return connect(draft, True, [lambda: a[case][0], lambda: b[case][0], fields], pos)

    return connect(draft, False, [partial(both_are, case) for case in a if case in b], pos)


def _is_type_of_a_value(thing: Value) -> bool:
    return isinstance(thing, Static) and isinstance(thing.value, Type)


def _same_type(draft: Draft, left: Value, right: Value, pos: Pos) -> ir.Expr | bool:
    """A type that is still to be inferred is compared by `resolve`."""
    pair = [declarations.type_argument(draft, side, pos) for side in (left, right)]
    aggregate = [type_ for type_ in pair if isinstance(type_, Aggregate)]
    if any(type_.form == "variant" for type_ in aggregate):
        cause = "a variant's type does not say which case it holds"
        raise CompileError(cause, pos, "Test it with `isinstance` or `match`.")
    if aggregate or not any(isinstance(type_, Hole) for type_ in pair):
        return pair[0] is pair[1]
    zeros = tuple(ir.Op("cast", (build.FALSE,), type_, pos) for type_ in pair)
    return ir.Op("same type", zeros, BOOL, pos)


def _is_name(thing: Value) -> TypeGuard[Static]:
    """Whether a constant is only good for telling apart from others."""
    return isinstance(thing, Static) and isinstance(thing.value, str | enum.Enum | type | None)


def _paired(draft: Draft, left: Value, right: Value, pos: Pos) -> list[tuple[Value, Value]]:
    """The items of two tuples side by side. Tuples of unlike lengths give one unlike pair."""
    a, b = aggregates.items(draft, left, pos), aggregates.items(draft, right, pos)
    if a is None or b is None:
        return []
    is_alike = len(a) == len(b)
    return (is_alike and list(zip(a, b, strict=True))) or [(Static(True), Static(is_alike))]


@dataclass(frozen=True)
class _Arm:
    effects: list[ir.Stmt]
    value: Value


def _arm(draft: Draft, evaluate: Callable[[], Value]) -> _Arm:
    with draft.aside() as effects:
        return _Arm(effects, evaluate())


def _choose(draft: Draft, test: ir.Expr, yes: _Arm, no: _Arm, pos: Pos) -> Value:
    if yes.effects or no.effects:
        held = bindings.slot(draft, TEMPORARY, yes.value, pos, named=False)
        bodies = []
        for arm in (yes, no):
            with draft.aside() as ending:
                bindings.fill(draft, held, arm.value, pos.snippet, pos, first=True)
            bodies.append((*arm.effects, *ending))
        draft.emit(ir.If(test, bodies[0], bodies[1], pos))
        return held
    return aggregates.select(draft, test, yes.value, no.value, pos)


def first_of(
    draft: Draft, choices: list[tuple[ir.Expr | bool, Callable[[], Value]]], pos: Pos
) -> Value:
    """Evaluate the first choice whose test holds. The last is taken untested."""
    (test, evaluate), *rest = choices
    if not rest or test is True:
        return evaluate()
    otherwise = partial(first_of, draft, rest, pos)
    if isinstance(test, bool):
        return otherwise()
    return _choose(draft, test, _arm(draft, evaluate), _arm(draft, otherwise), pos)


def _conditional(draft: Draft, node: ast.IfExp) -> Value:
    yes, no = (partial(value, draft, arm) for arm in (node.body, node.orelse))
    return first_of(draft, [(condition(draft, node.test), yes), (True, no)], draft.pos(node))


def _boolean(draft: Draft, node: ast.BoolOp) -> Value:
    """`and` and `or` as values, which give one of their operands."""
    pos, is_and = draft.pos(node), isinstance(node.op, ast.And)
    result = value(draft, node.values[0])
    for part in node.values[1:]:
        draft.spend(pos, 2)
        if isinstance(result, ir.Op):
            result = draft.temporary(result, pos)
        test = truth(draft, result, pos)
        if isinstance(test, bool):
            result = value(draft, part) if test is is_and else result
            continue
        kept, rest = _Arm([], result), _arm(draft, lambda part=part: value(draft, part))  # type: ignore[misc]
        result = _choose(draft, test, *((rest, kept) if is_and else (kept, rest)), pos)
    return result


def _tuple(draft: Draft, node: ast.Tuple) -> Value:
    return tuple(value(draft, item) for item in node.elts)


_HANDLERS: dict[type[ast.expr], Callable[[Draft, Any], Value]] = {
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _boolean,
    ast.IfExp: _conditional,
    ast.Tuple: _tuple,
    ast.Call: lambda draft, node: calls.call(draft, node),
}
