"""Makes well-typed expressions from things of at most a given level."""

from functools import partial, reduce

from . import accesses, tree
from .scalars import BITS, COMPARISONS, FLOATS, INTEGERS, NUMBERS, common
from .scope import DATA, IDS, STEADY
from .tree import Choice, Logic, convert, literal, operation


def constant(draft, t):
    return literal(t, draft.value(t))


def leaf(scope, t, level):
    draft = scope.draft
    kind = draft.weighted({"term": 6, "cast": 2, "load": 3, "literal": 1})
    if kind == "literal":
        return constant(draft, t)
    if kind == "load":
        return convert(t, accesses.or_else(draft, *accesses.readable(scope, level)))
    return convert(t, ((kind == "term" and scope.term(level, (t,))) or scope.term(level)).node)


def expression(scope, t, level, depth=2):
    draft = scope.draft
    if depth <= 0 or draft.chance(0.15):
        return leaf(scope, t, level)
    if level > STEADY and draft.chance(0.25) and (call := any_call(scope, level)):
        return convert(t, call)
    if t == "bool":
        return condition(scope, level, depth - 1)
    match draft.weighted({"own": 10, "choice": 1.5, "cast": 1.5, "mixed": 1, "bits": 0.4}):
        case "choice":
            arms = [expression(scope, t, draft.rng.randint(0, level), depth - 1) for _ in range(2)]
            return Choice(t, condition(scope, level, depth - 1), *arms)
        case "cast":
            return convert(t, expression(scope, draft.any_type(), level, depth - 1))
        case "mixed":
            return convert(t, mixed(scope, t, level, depth - 1))
        case "bits":
            return reinterpreted(scope, t, level)
    return (float_operation if t in FLOATS else integer_operation)(scope, t, level, depth - 1)


def second(scope, t, level, depth):
    """A second operand: often one that a compiler can keep scalar, or fold."""
    draft = scope.draft
    if draft.chance(0.3):
        return constant(draft, t)
    return expression(scope, t, draft.pick(STEADY, level, level), depth)


def mixed(scope, t, level, depth):
    draft = scope.draft
    other = draft.any_type([u for u in (*NUMBERS, "bool") if common(t, u)])
    operands = [expression(scope, u, level, depth) for u in (t, other)]
    draft.rng.shuffle(operands)
    return operation(draft.pick("+", "-", "*", "min", "max"), *operands)


def without_nan(x):
    """The sign and payload of a NaN differ between devices."""
    return Choice(x.type, operation("isnan", x), literal(x.type, 1), x)


def reinterpreted(scope, t, level):
    source = scope.draft.any_type([u for u in NUMBERS if BITS[u] == BITS[t] and u != t])
    x = leaf(scope, source, level)
    return tree.Bitcast(t, without_nan(x) if source in FLOATS else x)


def integer_operation(scope, t, level, depth):
    draft = scope.draft
    name = draft.pick(*"+ + + - - * * & | ^ min max << >> // % ** neg abs ~ affine affine".split())
    if name == "affine":
        return convert(t, accesses.affine(scope, level))
    a = expression(scope, t, level, depth)
    if name in ("neg", "abs", "~"):
        return operation(name, a)
    if name == "**":
        return operation(name, a, draft.pick(0, 1, 2, 2, 3))
    if name in ("//", "%"):
        return division(scope, name, a, level)
    b = second(scope, t, level, depth)
    if name in ("<<", ">>") and draft.chance(0.6):
        b = operation("&", b, 7)
    return operation(name, *draft.pick((a, b), (a, b), (b, a)))


def division(scope, name, a, level):
    draft, t = scope.draft, a.type
    b = convert(t, accesses.affine(scope, draft.pick(STEADY, level)))
    if draft.risk():
        loose = Choice(t, operation(">=", b, 0), operation(name, a, b), literal(t, 1))
        return draft.pick(operation(name, a, b), operation(name, a, operation("max", b, 0)), loose)
    match draft.pick("literal", "literal", "odd", "positive", "guarded"):
        case "odd":
            return operation(name, a, operation("|", b, 1))
        case "positive":
            return operation(name, a, operation("max", b, 1))
        case "guarded":
            test = operation(draft.pick("!=", ">"), b, 0)
            return Choice(t, test, operation(name, a, b), literal(t, 1))
    return operation(name, a, draft.pick(1, 2, 3, 4, 7, 8, 10, 64, -1, -2, -3, -8))


def float_operation(scope, t, level, depth):
    draft = scope.draft
    unary = "neg abs sqrt floor ceil trunc round".split()
    name = draft.pick(*"+-*" * 4, *unary, *"/ / // % min max fmod fma copysign ** ratio".split())
    if name == "ratio":
        whole = "i64" if t == "f64" else "i32"
        return operation("/", leaf(scope, whole, level), leaf(scope, whole, level))
    a = expression(scope, t, level, depth)
    if name in unary:
        return operation(name, a)
    if name == "**":
        return operation(name, a, 2)
    if name == "copysign":
        return operation(name, a, without_nan(leaf(scope, t, level)))
    return operation(name, a, *(second(scope, t, level, depth) for _ in range(1 + (name == "fma"))))


def small(scope, t, level, limit):
    """An integer in range(limit), whatever the arrays hold."""
    draft = scope.draft
    x = convert(t, accesses.affine(scope, level))
    clamped = operation("min", operation("max", x, 0), limit - 1)
    modular = operation("%", x, limit)
    return draft.pick(modular, modular, clamped, operation("&", x, limit - 1))


def occasional(scope, level):
    """A test that holds on some trips of a loop and, if `level` allows, in some threads."""
    draft, t = scope.draft, scope.draft.index_type
    parts = [x.node for x in scope.counters[-1:] if x.level <= level]
    parts += [draft.rank.node] * (level >= IDS)
    parts += [scope.term(level, INTEGERS).node] * (level == DATA or not parts)
    total = reduce(partial(operation, "+"), (convert(t, part) for part in parts))
    period = draft.pick(3, 4, 5, 7) if level >= IDS else draft.pick(2, 3)
    return operation("==", operation("%", total, period), draft.pick(0, 1))


def splitting(scope, level):
    """A test that some threads or trips are likely to pass and others not, unlike a random one."""
    draft = scope.draft
    term = scope.term(level, INTEGERS)
    x = term.node
    if not term.extent or term.extent < 3 or draft.chance(0.4):
        x = operation("+", x, convert(x.type, scope.term(level, INTEGERS).node))
        part = operation("%", draft.pick(x, term.node), draft.pick(2, 3, 3, 5))
        return operation(draft.pick("==", "!="), part, draft.pick(0, 1))
    cut = draft.rng.randint(1, term.extent - 1)
    n = draft.pick(literal(x.type, cut), draft.scalar(x.type, cut))
    wrapped = operation("*", x, (1 << BITS[x.type] - 2) + 1)
    return draft.pick(
        operation("<", x, n),
        operation(draft.pick(*COMPARISONS), *draft.pick((x, n), (n, x))),
        operation(">", operation("-", n, x), draft.pick(0, 3)),
        operation("<", wrapped, n),
    )


def condition(scope, level, depth=1):
    draft = scope.draft
    if depth > 0 and draft.chance(0.3):
        return compound_condition(scope, level, depth - 1)
    if draft.chance(0.55):
        return draft.pick(splitting, splitting, occasional)(scope, level)
    compare = draft.pick(*COMPARISONS, "<", "<", ">=")
    match draft.weighted(
        {"bound": 3 + 4 * (level == IDS), "part": 4, "load": 3, "any": 3, "is": 1}
    ):
        case "bound":
            x = accesses.affine(scope, level)
            bound = convert(x.type, scope.term(STEADY, INTEGERS).node)
            return operation(compare, x, draft.pick(bound, 0, 3, draft.value(x.type, "near")))
        case "part":
            part = small(scope, draft.index_type, level, draft.pick(2, 2, 3, 4, 5, 16))
            return operation(draft.pick("==", "!=", "<", ">="), part, 1)
        case "load":
            return guarded_test(scope, level, compare)
        case "is":
            t = draft.any_type(("bool", *FLOATS))
            x = leaf(scope, t, level)
            return x if t == "bool" else operation(draft.pick("isnan", "isinf"), x)
    t = draft.any_type(NUMBERS)
    return operation(compare, expression(scope, t, level, depth), second(scope, t, level, 0))


def compound_condition(scope, level, depth):
    draft = scope.draft
    name = draft.pick("and", "and", "or", "or", "not", "&", "|", "^")
    if name == "not":
        return operation(name, condition(scope, level, depth))
    sides = [condition(scope, own, depth) for own in (level, draft.rng.randint(0, level))]
    draft.rng.shuffle(sides)
    return Logic(name, *sides) if name in ("and", "or") else operation(name, *sides)


def guarded_test(scope, level, compare):
    draft = scope.draft
    element, guard = accesses.readable(scope, level)
    test = operation(compare, element, draft.value(element.type, "small"))
    if guard is None:
        return test
    return draft.pick(Logic("and", guard, test), Logic("or", operation("not", guard), test))


def callable_here(scope):
    names, phase = scope.names(), scope.draft.phase
    return [
        signature
        for signature in scope.draft.signatures
        if signature.captured <= names and signature.phase == phase
        if scope.converged or not signature.barriers
    ]


def call_of(scope, signature, level):
    arguments = tuple(
        expression(
            scope, parameter.type, STEADY if own == STEADY else level, scope.draft.pick(0, 1)
        )
        for parameter, own in zip(signature.helper.parameters, signature.levels, strict=True)
    )
    t = signature.results[0] if len(signature.results) == 1 else None
    return tree.Call(t, signature.helper.name, arguments)


def any_call(scope, level):
    # Each call is compiled again, so calls spend fuel too.
    if scope.draft.fuel <= 0:
        return None
    options = [x for x in callable_here(scope) if len(x.results) == 1 and not x.barriers]
    if not options:
        return None
    scope.draft.fuel -= 2
    return call_of(scope, scope.draft.pick(*options), level)
