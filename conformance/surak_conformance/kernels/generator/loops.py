"""Makes loop headers that end within `most` trips, whatever the arrays hold."""

from surak_conformance.kernels.build import convert, literal, operation
from surak_conformance.kernels.generator import accesses
from surak_conformance.kernels.generator.expressions import condition
from surak_conformance.kernels.generator.scope import STEADY, Lines, Scope
from surak_conformance.kernels.generator.splits import small
from surak_models.kernels import tree
from surak_models.kernels.tree import Assign, Expression, If, Jump, Logic
from surak_models.operations.scalars import SCALARS


def _stride(scope: Scope, t: str, level: int) -> Expression:
    """1, 2 or 3."""
    draft = scope.draft
    if draft.chance(0.35):
        return operation("+", small(scope, t, draft.pick(STEADY, level), 3), 1)
    return literal(t, draft.pick(1, 1, 2, 3))


def _negated(x: Expression) -> Expression:
    return literal(x.type, -x.value) if isinstance(x, tree.Literal) else operation("neg", x)


def _trip_count(scope: Scope, t: str, level: int, most: int) -> Expression:
    """At most `most`, and seldom zero: a loop that never runs tests little."""
    if scope.draft.chance(0.2):
        return small(scope, t, level, most + 1)
    return operation("-", most, small(scope, t, level, most))


def range_bounds(scope: Scope, t: str, level: int, most: int) -> tuple[Expression, ...]:
    draft, low, high = scope.draft, SCALARS[t].lowest, SCALARS[t].highest
    count, step = _trip_count(scope, t, level, most), _stride(scope, t, level)
    start = convert(t, accesses.affine(scope, draft.pick(STEADY, level)))
    signed = ("down", "down", "bottom", "either", "leap down") if low else ()
    match draft.pick("count", "count", "pair", "from", "from", "top", "leap", *signed):
        case "pair":
            return small(scope, t, level, 3), count
        case "from":
            return start, operation("+", start, count), step
        case "down":
            return start, operation("-", start, count), _negated(step)
        case "top":
            return operation("-", high, count), literal(t, high), step
        case "bottom":
            return operation("+", low, count), literal(t, low), _negated(step)
        case "either":
            either = operation("|", operation("-", small(scope, t, level, 6), 3), 1)
            return count, small(scope, t, draft.pick(STEADY, level), most + 1), either
        case "leap":
            leap = operation("+", step, 1 << SCALARS[t].bits - 2)
            return start, operation("-", high, count), leap
        case "leap down":
            return start, operation("+", low, count), operation("-", low // 2, step)
    return (count,)


def while_parts(
    scope: Scope, counter: tree.Name, level: int, most: int
) -> tuple[Expression, Expression, Lines]:
    """The counter's first value, the test, and the statements that must open the body."""
    draft, t = scope.draft, counter.type
    count = _trip_count(scope, t, level, most)
    first: Expression = literal(t, 0)
    test: Expression = operation("<", counter, count)
    step = ("+", 1)
    match draft.pick("up", "up", "down", "halve", "double", "forever"):
        case "down":
            first, test, step = count, operation(">", counter, 0), ("-", 1)
        case "halve":
            first = small(scope, t, level, 2 ** min(most, 6))
            test, step = operation(">", counter, 0), draft.pick(("//", 2), (">>", 1))
        case "double":
            first, test, step = literal(t, 1), operation("<=", counter, count), ("*", 2)
        case "forever":
            leave = If(operation(">", counter, count), (Jump("break"),))
            return first, literal("bool", 1), [Assign(counter, literal(t, 1), "+"), leave]
    if draft.chance(0.2):
        either = Logic("or", condition(scope, level, 0), condition(scope, level, 0))
        test = Logic("and", test, either)
    return first, test, [Assign(counter, literal(t, step[1]), step[0])]
