"""Makes well-typed expressions from things of at most a given level."""

from surak_conformance.kernels.build import COMPARISONS, common, convert, literal, operation
from surak_conformance.kernels.generator import accesses
from surak_conformance.kernels.generator.draft import TYPES, Signature
from surak_conformance.kernels.generator.scope import IDS, STEADY, Scope
from surak_conformance.kernels.generator.splits import occasional, small, splitting
from surak_models.kernels import tree
from surak_models.kernels.tree import Choice, Expression, Logic
from surak_models.operations.scalars import FLOATS, NUMBERS, SCALARS

_INTEGER_UNARY = ("neg", "abs", "~", "clz", "ctz", "popcount")
_INTEGER_OTHERS = tuple("+ + - - * * & | ^ min max << >> // % ** mulhi affine".split())
_FLOAT_UNARY = ("neg", "abs", "sqrt", "floor", "ceil", "trunc", "round")
_FLOAT_OTHERS = tuple("+ + + - - * * * / / // % min max fmod fma copysign ** ratio".split())


def expression(scope: Scope, t: str, level: int, depth: int = 2) -> Expression:
    draft = scope.draft
    if t in draft.aggregates:
        return _aggregate(scope, t, level, depth)
    if depth <= 0 or draft.chance(0.15):
        return leaf(scope, t, level)
    if level > STEADY and draft.chance(0.25) and (call := _any_call(scope, level, TYPES)):
        return convert(t, call)
    if t == "bool":
        return condition(scope, level, depth - 1)
    own = 0 if t == "f16" else 1  # it has no arithmetic
    match draft.weighted({"own": 10 * own, "cast": 1.5, "choice": 1, "mixed": own, "bits": 0.5}):
        case "choice":
            arms = [expression(scope, t, draft.between(0, level), depth - 1) for _ in range(2)]
            return Choice(t, condition(scope, level, depth - 1), *arms)
        case "cast":
            return convert(t, expression(scope, draft.any_type(), level, depth - 1))
        case "mixed":
            return convert(t, _mixed(scope, t, level, depth - 1))
        case "bits":
            return _reinterpreted(scope, t, level)
    return (_float_operation if t in FLOATS else _integer_operation)(scope, t, level, depth - 1)


def leaf(scope: Scope, t: str, level: int) -> Expression:
    draft = scope.draft
    kind = draft.weighted({"term": 6, "cast": 2, "load": 2, "literal": 1})
    if kind == "literal":
        return draft.constant(t)
    if kind == "load":
        return convert(t, accesses.or_else(draft, *accesses.readable_scalar(scope, level)))
    if draft.storable and draft.chance(0.4) and (whole := _variable(scope, level)):
        return convert(t, accesses.or_else(draft, *accesses.scalar_part(scope, level, whole, None)))
    return convert(t, ((kind == "term" and scope.find(level, (t,))) or scope.term(level)).node)


def _variable(scope: Scope, level: int, t: str = "") -> tree.Name | None:
    """One that holds an aggregate."""
    term = scope.find(level, (t,) if t else scope.draft.aggregates)
    return term.node if term and isinstance(term.node, tree.Name) else None


def aggregate_place(scope: Scope, t: str, level: int) -> accesses.Guarded:
    if scope.draft.chance(0.7) and (variable := _variable(scope, level, t)):
        return variable, None
    return accesses.readable(scope, level, t)


def _aggregate(scope: Scope, t: str, level: int, depth: int) -> Expression:
    draft = scope.draft
    if t in draft.storable:
        if level > STEADY and draft.chance(0.3) and (call := _any_call(scope, level, (t,))):
            return call
        if depth > 0 and draft.chance(0.2):
            arms = [_aggregate(scope, t, level, 0) for _ in range(2)]
            return Choice(t, splitting(scope, level), *arms)
        if draft.chance(0.5):
            return accesses.or_else(draft, *aggregate_place(scope, t, level))
    aggregate = draft.aggregates[t]
    tag = draft.below(len(aggregate.parts)) if aggregate.kind == "variant" else None
    parts = tree.parts_of(draft.aggregates, t, tag)
    return tree.Build(t, tuple(expression(scope, x, level, depth - 1) for x in parts), tag)


def _second(scope: Scope, t: str, level: int, depth: int) -> Expression:
    """A second operand: often one that a compiler can keep scalar, or fold."""
    draft = scope.draft
    if draft.chance(0.3):
        return draft.constant(t)
    return expression(scope, t, draft.pick(STEADY, level, level), depth)


def _mixed(scope: Scope, t: str, level: int, depth: int) -> Expression:
    draft = scope.draft
    other = draft.any_type([u for u in TYPES if common(t, u)])
    operands = draft.shuffled([expression(scope, u, level, depth) for u in (t, other)])
    return operation(draft.pick("+", "-", "*", "min", "max"), *operands)


def _without_nan(x: Expression) -> Expression:
    """The sign and payload of a NaN differ between devices."""
    return Choice(x.type, operation("isnan", x), literal(x.type, 1), x)


def _reinterpreted(scope: Scope, t: str, level: int) -> Expression:
    source = scope.draft.any_type([u for u in TYPES if u[1:] == t[1:] and u != t])
    x = leaf(scope, source, level)
    return tree.Bitcast(t, _without_nan(x) if SCALARS[source].is_float else x)


def _integer_operation(scope: Scope, t: str, level: int, depth: int) -> Expression:
    draft = scope.draft
    name = draft.pick(*_INTEGER_OTHERS, *_INTEGER_UNARY)
    if name == "affine":
        return convert(t, accesses.affine(scope, level))
    a = expression(scope, t, level, depth)
    if name in _INTEGER_UNARY:
        return operation(name, a)
    if name == "**":
        computed = draft.chance(0.2)
        return operation(name, a, small(scope, t, level, 4) if computed else draft.below(4))
    if name in ("//", "%"):
        return _division(scope, name, a, level)
    b = _second(scope, t, level, depth)
    if name in ("<<", ">>") and draft.chance(0.5):
        b = operation("&", b, 7)
    return operation(name, *draft.pick((a, b), (a, b), (b, a)))


def _division(scope: Scope, name: str, a: Expression, level: int) -> Expression:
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


def _float_operation(scope: Scope, t: str, level: int, depth: int) -> Expression:
    draft = scope.draft
    name = draft.pick(*_FLOAT_OTHERS, *_FLOAT_UNARY)
    if name == "ratio":
        whole = "i64" if t == "f64" else "i32"
        return operation("/", leaf(scope, whole, level), leaf(scope, whole, level))
    is_half = t == "f32" and "f16" in draft.types and draft.chance(0.5)
    a = expression(scope, "f16" if is_half else t, level, depth)
    if name in _FLOAT_UNARY:
        return operation(name, a)
    if name == "**":
        return operation(name, a, 2)
    if name == "copysign":
        return operation(name, a, _without_nan(leaf(scope, t, level)))
    others = [_second(scope, t, level, depth) for _ in range(1 + (name == "fma"))]
    return operation(name, a, *others)


def condition(scope: Scope, level: int, depth: int = 1) -> Expression:
    draft = scope.draft
    if depth > 0 and draft.chance(0.2):
        return _compound_condition(scope, level, depth - 1)
    if not draft.chance(0.5):
        return draft.pick(splitting, splitting, occasional)(scope, level)
    compare = draft.pick(*COMPARISONS, "<")
    weights = {"bound": 3 + 4 * (level == IDS), "part": 3, "load": 3, "any": 6, "is": 2}
    match draft.weighted(weights | {"aggregate": 6 * bool(draft.storable)}):
        case "bound":
            x = accesses.affine(scope, level)
            bound = convert(x.type, scope.integer(STEADY))
            near = literal(x.type, draft.pick(0, 3, draft.value(x.type, "near")))
            return operation(compare, x, draft.pick(bound, near, near))
        case "part":
            part = small(scope, draft.index_type, level, draft.pick(2, 2, 3, 4, 5, 16))
            return operation(draft.pick("==", "!=", "<", ">="), part, 1)
        case "load":
            place, guard = accesses.readable_scalar(scope, level)
            return _under(scope, guard, operation(compare, place, draft.value(place.type, "small")))
        case "aggregate":
            return _aggregate_test(scope, level)
        case "is":
            x = leaf(scope, draft.any_type(("bool", "f16", *FLOATS)), level)
            return x if x.type == "bool" else operation(draft.pick("isnan", "isinf", "isfinite"), x)
    t = draft.any_type((*NUMBERS, "bool"))
    return operation(compare, expression(scope, t, level, depth), _second(scope, t, level, 0))


def _compound_condition(scope: Scope, level: int, depth: int) -> Expression:
    draft = scope.draft
    name = draft.pick("and", "and", "or", "or", "not", "&", "|", "^")
    if name == "not":
        return operation(name, condition(scope, level, depth))
    sides = draft.shuffled([condition(scope, x, depth) for x in (level, draft.between(0, level))])
    return Logic(name, *sides) if name in ("and", "or") else operation(name, *sides)


def _aggregate_test(scope: Scope, level: int) -> Expression:
    draft = scope.draft
    t = draft.pick(*draft.storable)
    place, guard = aggregate_place(scope, t, level)
    if draft.aggregates[t].kind == "variant" and draft.chance(0.5):
        return _under(scope, guard, tree.IsCase(place, draft.below(len(draft.aggregates[t].parts))))
    return _under(scope, guard, tree.Equal(place, _aggregate(scope, t, level, 0)))


def _under(scope: Scope, guard: accesses.Guard, test: Expression) -> Expression:
    if guard is None:
        return test
    return scope.draft.pick(Logic("and", guard, test), Logic("or", operation("not", guard), test))


def callable_here(scope: Scope) -> list[Signature]:
    names, phase = scope.names(), scope.draft.phase
    return [
        signature
        for signature in scope.draft.signatures
        if signature.captured <= names and signature.phase == phase
        if scope.converged or not signature.barriers
    ]


def call_of(scope: Scope, signature: Signature, level: int) -> tree.Call:
    helper = signature.helper
    arguments = tuple(
        expression(scope, parameter.type, STEADY if own == STEADY else level, scope.draft.below(2))
        for parameter, own in zip(helper.parameters, signature.levels, strict=True)
    )
    return tree.Call(helper.results[0] if len(helper.results) == 1 else "", helper.name, arguments)


def _any_call(scope: Scope, level: int, types: tuple[str, ...]) -> tree.Call | None:
    # Each call is compiled again, so calls spend fuel too.
    if scope.draft.fuel <= 0:
        return None
    wanted = [(t,) for t in types]
    options = [x for x in callable_here(scope) if x.helper.results in wanted and not x.barriers]
    if not options:
        return None
    scope.draft.fuel -= 2
    return call_of(scope, scope.draft.pick(*options), level)
