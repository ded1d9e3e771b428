"""Makes loop headers that end within `most` trips, whatever the arrays hold."""

from . import accesses, tree
from .expressions import condition, small
from .scalars import BITS, HIGHEST, LOWEST
from .scope import STEADY
from .tree import Assign, If, Jump, Logic, convert, literal, operation


def stride(scope, t, level):
    """1, 2 or 3."""
    draft = scope.draft
    if draft.chance(0.5):
        return literal(t, draft.pick(1, 1, 2, 3))
    return operation("+", small(scope, t, draft.pick(STEADY, level), 3), 1)


def negated(x):
    return literal(x.type, -x.value) if isinstance(x, tree.Literal) else operation("neg", x)


def trip_count(scope, t, level, most):
    """At most `most`, and seldom zero: a loop that never runs tests little."""
    if scope.draft.chance(0.2):
        return small(scope, t, level, most + 1)
    return operation("-", most, small(scope, t, level, most))


def range_bounds(scope, t, level, most):
    draft, low, high = scope.draft, LOWEST[t], HIGHEST[t]
    count, step = trip_count(scope, t, level, most), stride(scope, t, level)
    start = convert(t, accesses.affine(scope, draft.pick(STEADY, level)))
    signed = ("down", "down", "bottom", "either", "leap down") if low else ()
    match draft.pick("count", "count", "pair", "from", "from", "top", "leap", *signed):
        case "pair":
            return small(scope, t, level, 3), count
        case "from":
            return start, operation("+", start, count), step
        case "down":
            return start, operation("-", start, count), negated(step)
        case "top":
            return operation("-", high, count), literal(t, high), step
        case "bottom":
            return operation("+", low, count), literal(t, low), negated(step)
        case "either":
            either = operation("|", operation("-", small(scope, t, level, 6), 3), 1)
            return count, small(scope, t, draft.pick(STEADY, level), most + 1), either
        case "leap":
            return start, operation("-", high, count), operation("+", step, 1 << BITS[t] - 2)
        case "leap down":
            return start, operation("+", low, count), operation("-", low // 2, step)
    return (count,)


def while_parts(scope, counter, level, most):
    """The counter's first value, the test, and the statements that must open the body."""
    draft, t = scope.draft, counter.type
    count = trip_count(scope, t, level, most)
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
            return literal(t, 0), literal("bool", 1), [Assign(counter, literal(t, 1), "+"), leave]
        case _:
            first, test, step = literal(t, 0), operation("<", counter, count), ("+", 1)
    if draft.chance(0.3):
        test = Logic(
            "and", test, Logic("or", condition(scope, level, 0), condition(scope, level, 0))
        )
    return first, test, [Assign(counter, literal(t, step[1]), step[0])]
