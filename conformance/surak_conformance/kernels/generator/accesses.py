"""Makes indices, and the guards that keep them in bounds or, at a risk, nearly do."""

from collections.abc import Sequence
from functools import partial, reduce

from surak_conformance.kernels.build import common, convert, literal, operation
from surak_conformance.kernels.generator import regions
from surak_conformance.kernels.generator.draft import Draft, Owner, Region
from surak_conformance.kernels.generator.scope import DATA, IDS, STEADY, Scope
from surak_models.kernels import tree
from surak_models.kernels.tree import Expression, Logic
from surak_models.operations.scalars import INTEGERS, SCALARS

Guard = Expression | None
Guarded = tuple[tree.Place, Guard]
"""A place, and the test that must hold before it is touched."""


def affine(scope: Scope, level: int) -> Expression:
    """An integer of the kind that indices and guards are made of. It has no effects."""
    draft = scope.draft
    if draft.chance(0.2 if level == DATA else 0.03):
        region = any_input(draft, draft.any_type(INTEGERS))
        x = or_else(draft, *access(scope, min(level, IDS), region, draft.chance(0.3)))
    else:
        x = scope.integer(level)
    for _ in range(
        draft.pick(0, 0, 0, 1, 1, 2) if draft.is_small else draft.pick(0, 0, 1, 1, 2, 3)
    ):
        x = _affine_step(scope, level, x)
    return x


def _affine_step(scope: Scope, level: int, x: Expression) -> Expression:
    draft, t = scope.draft, SCALARS[x.type]
    c = draft.pick(1, 1, 2, 3, 4, 7)
    other = convert(t.name, scope.integer(draft.pick(STEADY, level)))
    wrapping = ("wrap", "edge") if not draft.trap or draft.risk() else ()
    match draft.pick(*"+ + - - * add add from from flip part cast narrow".split(), *wrapping):
        case "+" | "-" | "*" as name:
            return operation(name, x, c)
        case "add":
            return operation(draft.pick("+", "+", "-", "*"), x, other)
        case "from":
            return operation("-", other, x)
        case "flip":
            return operation(draft.pick("neg", "~", "abs"), x)
        case "part":
            return operation(draft.pick("//", ">>", "<<", "^", "|", "%", "&", "min", "max"), x, c)
        case "wrap":
            return operation("*", x, (1 << t.bits - draft.pick(1, 2, 4)) + draft.pick(0, 1))
        case "edge":
            # Wraps part of the way through a vector, often to be widened or brought back later.
            moved = operation("+", x, t.highest - draft.pick(2, 5, 20))
            return draft.pick(moved, convert("i64", moved), operation("-", moved, t.lowest))
        case "narrow":
            moved = operation("+", x, draft.pick(0, 122, 250))
            return convert(t.name, tree.Cast(draft.pick("u8", "i8"), moved))
    return convert(draft.pick("i32", "u32", "i64", draft.pick(*INTEGERS)), x)


def _size_of(draft: Draft, region: Region, axis: int, t: str) -> Expression:
    """The length of an axis, in a type that can meet `t`."""
    size = region.shape[axis]
    kind = draft.weighted({"length": 6, "literal": 12 if region.declared else 1, "scalar": 1})
    if kind == "literal":
        return literal(common(t, "i32") or t, size)
    if kind == "scalar":
        return draft.scalar(common(t, "i32") or t, size)
    length = tree.Length(draft.index_type, region.name, axis)
    return length if common(t, length.type) else convert(t, length)


def _below(draft: Draft, x: Expression, n: Expression) -> Expression:
    """A test that `x < n`, for an `x` that is not negative."""
    if draft.risk():
        loose = [operation("<=", x, n), operation("<", operation("-", x, 1), n)]
        return draft.pick(*loose, operation("not", operation(">", x, n)))
    forms = [operation("<", x, n)] * 4 + [operation(">", n, x)]
    forms.append(operation("not", operation(">=", x, n)))
    if SCALARS[forms[0].working_type].is_signed:
        forms.append(operation("<=", x, operation("-", n, 1)))
        forms.append(operation(">", operation("-", n, x), 0))
    return draft.pick(*forms)


def _within(draft: Draft, x: Expression, n: Expression) -> Expression:
    if not SCALARS[x.type].is_signed:
        return _below(draft, x, n)
    if draft.risk():
        loose = Logic("and", operation(">=", x, -1), _below(draft, x, n))
        return draft.pick(loose, _below(draft, x, n))
    t = common(x.type, n.type)
    match draft.pick("and", "and", "chain", "unsigned", "neither"):
        case "chain":
            return tree.Between(literal(t, 0), convert(t, x), convert(t, n))
        case "unsigned":
            return _below(draft, convert(f"u{t[1:]}", x), convert(f"u{t[1:]}", n))
        case "neither":
            return operation("not", Logic("or", operation("<", x, 0), operation(">=", x, n)))
    not_negative = draft.pick(operation(">=", x, 0), operation(">", x, -1))
    return Logic("and", not_negative, _below(draft, x, n))


def _forced(draft: Draft, x: Expression, n: Expression, size: int) -> Expression:
    """`x`, brought into range(size) by arithmetic."""
    kind = draft.pick("clamp", "clamp", "modulo", "modulo", "mask", "mask", "absolute")
    over = draft.risk()
    if kind == "mask" and size <= SCALARS[x.type].highest:
        return operation("&", x, size if over else size - 1)
    if kind == "clamp":
        low = -1 if over and draft.chance(0.5) else 0
        high = n if over and not low else operation("-", n, 1)
        return operation("min", operation("max", x, low), high)
    x = operation("abs", x) if kind == "absolute" else x
    return operation("%", x, operation("+", n, 1) if over else n)


def _free_index(
    scope: Scope, level: int, region: Region, axis: int, guarded: bool
) -> tuple[Expression, Guard]:
    draft, size = scope.draft, region.shape[axis]
    fitting = [x for x in scope.terms if x.level <= level and 1 < x.extent <= size + 1]
    if size and draft.chance(0.12):
        ends = (size, -size - 1) if not region.declared and draft.risk() else (0, -1, size // 2)
        return literal("i32", draft.pick(*ends)), None
    if size and fitting and draft.chance(0.5):
        term = draft.pick(*fitting)
        if term.extent <= size or draft.risk():
            last = operation("-", _size_of(draft, region, axis, term.node.type), 1)
            return draft.pick(term.node, term.node, operation("-", last, term.node)), None
    x = affine(scope, level)
    if size and guarded and draft.chance(0.25):
        # Far-off values fail a guard in every thread; these cross both ends of the axis.
        signed = convert("i64" if SCALARS[x.type].bits == 64 else "i32", x)
        x = operation("-", operation("%", signed, size + 3), 1)
    n = _size_of(draft, region, axis, x.type)
    if not size or (guarded and draft.chance(0.5)):
        return x, _within(draft, x, n)
    return _forced(draft, x, n, size), None


def _owned_index(draft: Draft, region: Region, axis: int, owner: Owner) -> tuple[Expression, Guard]:
    if owner.extent <= region.shape[axis] and not draft.chance(0.2):
        return owner.node, None
    return owner.node, _below(draft, owner.node, _size_of(draft, region, axis, owner.node.type))


def _all(guards: Sequence[Guard]) -> Guard:
    present = [guard for guard in guards if guard]
    return reduce(partial(Logic, "and"), present) if present else None


def access(
    scope: Scope, level: int, region: Region, guarded: bool = True
) -> tuple[tree.Element, Guard]:
    draft = scope.draft
    axes = [
        _owned_index(draft, region, axis, owner)
        if owner
        else _free_index(scope, draft.pick(STEADY, level, level), region, axis, guarded)
        for axis, owner in enumerate(region.owners)
    ]
    element = tree.Element(region.type, region.name, tuple(index for index, _ in axes))
    return element, _all([guard for _, guard in axes])


def part(scope: Scope, level: int, whole: tree.Place, guard: Guard) -> Guarded:
    """One step into an aggregate. A variant's field needs a test of its case."""
    draft, types, tag = scope.draft, scope.draft.aggregates, None
    parts, kind = types[whole.type].parts, types[whole.type].kind
    if kind == "fixed array":
        size = len(parts)
        index: Expression = literal("i32", draft.between(-size, size - 1))
        if draft.chance(0.65):
            x = scope.integer(level)
            index = _forced(draft, x, literal(x.type, size), size)
        return tree.Part(parts[0], whole, index), guard
    if kind == "variant":
        tag = draft.pick(*(tag for tag, case in enumerate(parts) if types[case].parts))
        parts = types[parts[tag]].parts
        guard = guard if draft.risk() else _all([guard, tree.IsCase(whole, tag)])
    position = draft.below(len(parts))
    return tree.Part(parts[position], whole, position, tag), guard


def scalar_part(scope: Scope, level: int, place: tree.Place, guard: Guard) -> Guarded:
    while place.type not in SCALARS:
        place, guard = part(scope, level, place, guard)
    return place, guard


def assignable_part(scope: Scope, level: int, place: tree.Place, guard: Guard) -> Guarded:
    """The place or one within it, but no item of a tuple, which Python would not assign."""
    types, chosen = scope.draft.aggregates, (place, guard)
    while place.type in types and scope.draft.chance(0.7):
        is_item = types[place.type].kind == "tuple"
        place, guard = part(scope, level, place, guard)
        chosen = chosen if is_item else (place, guard)
    return chosen


def any_input(draft: Draft, t: str) -> Region:
    inputs = [x for x in draft.regions if x.use == "input" and x.type == t]
    return draft.pick(*inputs) if inputs and not draft.chance(0.15) else regions.new_input(draft, t)


def or_else(draft: Draft, value: Expression, guard: Guard) -> Expression:
    return tree.Choice(value.type, guard, value, draft.constant(value.type)) if guard else value


def readable(scope: Scope, level: int, t: str = "") -> tuple[tree.Element, Guard]:
    """What the kernel writes may differ between threads whatever the index, so it is DATA."""
    draft = scope.draft
    checked = [x for x, use in scope.checked if use in ("input", "own") and t in ("", x.type)]
    if level == DATA and checked and draft.chance(0.6):
        return draft.pick(*checked), None
    written = [x for x in scope.all_regions() if x.use in ("own", "read") and t in ("", x.type)]
    if level == DATA and written and draft.chance(0.75 if draft.phase else 0.4):
        return access(scope, draft.pick(IDS, IDS, DATA), draft.pick(*written))
    return access(scope, level, any_input(draft, t or draft.stored_type()))


def readable_scalar(scope: Scope, level: int) -> Guarded:
    return scalar_part(scope, level, *readable(scope, level))


def any_output(scope: Scope) -> Region:
    draft = scope.draft
    owned = [x for x in scope.all_regions() if x.use == "own"]
    if owned and not draft.chance(0.2):
        return draft.pick(*owned)
    return regions.new_output(draft, draft.stored_type())


def writable(scope: Scope) -> tuple[tree.Element, Guard]:
    draft = scope.draft
    checked = [element for element, use in scope.checked if use == "own"]
    if checked and draft.chance(0.6):
        return draft.pick(*checked), None
    return access(scope, draft.pick(IDS, DATA), any_output(scope))
