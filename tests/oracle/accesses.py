"""Makes indices, and the guards that keep them in bounds or, at a risk, nearly do."""

from functools import reduce

from . import regions, tree
from .scalars import BITS, HIGHEST, INTEGERS, LOWEST, TYPES, common
from .scope import DATA, IDS, STEADY
from .tree import Logic, convert, literal, operation


def base(scope, level):
    draft = scope.draft
    if draft.chance(0.3 if level == DATA else 0.04):
        return input_load(scope, min(level, IDS), INTEGERS)
    return scope.term(level, INTEGERS).node


def affine(scope, level):
    """An integer of the kind that indices and guards are made of. It has no effects."""
    draft, x = scope.draft, base(scope, level)
    for _ in range(draft.pick(0, 0, 1, 1, 2, 3)):
        x = affine_step(scope, level, x)
    return x


def affine_step(scope, level, x):
    draft, t = scope.draft, x.type
    c = draft.pick(1, 1, 2, 3, 4, 7)
    other = convert(t, scope.term(draft.pick(STEADY, level), INTEGERS).node)
    match draft.pick(*"+ + - - * add add from from flip part wrap edge cast narrow".split()):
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
            return operation("*", x, (1 << BITS[t] - draft.pick(1, 2, 4)) + draft.pick(0, 1))
        case "edge":
            # Wraps part of the way through a vector, often to be widened or brought back later.
            moved = operation("+", x, HIGHEST[t] - draft.pick(2, 5, 20))
            return draft.pick(moved, convert("i64", moved), operation("-", moved, LOWEST[t]))
        case "narrow":
            moved = operation("+", x, draft.pick(0, 122, 250))
            return convert(t, tree.Cast(draft.pick("u8", "i8"), moved))
    return convert(draft.pick("i32", "u32", "i64", draft.pick(*INTEGERS)), x)


def size_of(draft, region, axis, t):
    """The length of an axis, in a type that can meet `t`."""
    size = region.shape[axis]
    kind = draft.weighted({"length": 6, "literal": 12 if region.declared else 1, "scalar": 1})
    if kind == "literal":
        return literal(common(t, "i32") or t, size)
    if kind == "scalar":
        return draft.scalar(common(t, "i32") or t, size)
    length = tree.Length(draft.index_type, region.name, axis)
    return length if common(t, length.type) else convert(t, length)


def below(draft, x, n):
    """A test that `x < n`, for an `x` that is not negative."""
    if draft.risk():
        loose = [operation("<=", x, n), operation("<", operation("-", x, 1), n)]
        return draft.pick(*loose, operation("not", operation(">", x, n)))
    forms = [operation("<", x, n)] * 4 + [operation(">", n, x)]
    forms.append(operation("not", operation(">=", x, n)))
    if LOWEST[forms[0].working_type] < 0:
        forms.append(operation("<=", x, operation("-", n, 1)))
        forms.append(operation(">", operation("-", n, x), 0))
    return draft.pick(*forms)


def within(draft, x, n):
    if LOWEST[x.type] == 0:
        return below(draft, x, n)
    if draft.risk():
        loose = Logic("and", operation(">=", x, -1), below(draft, x, n))
        return draft.pick(loose, below(draft, x, n))
    t = common(x.type, n.type)
    match draft.pick("and", "and", "chain", "unsigned", "neither"):
        case "chain":
            return tree.Between(literal(t, 0), convert(t, x), convert(t, n))
        case "unsigned":
            return below(draft, convert(f"u{BITS[t]}", x), convert(f"u{BITS[t]}", n))
        case "neither":
            return operation("not", Logic("or", operation("<", x, 0), operation(">=", x, n)))
    return Logic(
        "and", draft.pick(operation(">=", x, 0), operation(">", x, -1)), below(draft, x, n)
    )


def forced(draft, x, n, size):
    """`x`, brought into range(size) by arithmetic."""
    kind = draft.pick("modulo", "modulo", "clamp", "clamp", "mask", "absolute")
    over = draft.risk()
    if kind == "mask" and size <= HIGHEST[x.type]:
        return operation("&", x, size if over else size - 1)
    if kind == "clamp":
        last = operation("-", n, 1)
        low, high = draft.pick((-1, last), (0, n)) if over else (0, last)
        return operation("min", operation("max", x, low), high)
    x = operation("abs", x) if kind == "absolute" else x
    return operation("%", x, operation("+", n, 1) if over else n)


def free_index(scope, level, region, axis, guarded):
    """An index, and the guard that it needs or None."""
    draft, size = scope.draft, region.shape[axis]
    fitting = [x for x in scope.terms if x.level <= level and 1 < (x.extent or 0) <= size + 1]
    if size and draft.chance(0.12):
        ends = (size, -size - 1) if not region.declared and draft.risk() else (0, -1, size // 2)
        return literal("i32", draft.pick(*ends)), None
    if size and fitting and draft.chance(0.35):
        term = draft.pick(*fitting)
        if term.extent <= size or draft.risk():
            last = operation("-", size_of(draft, region, axis, term.node.type), 1)
            return draft.pick(term.node, term.node, operation("-", last, term.node)), None
    x = affine(scope, level)
    if size and guarded and draft.chance(0.3):
        # Far-off values fail a guard in every thread; these cross both ends of the axis.
        x = operation(
            "-", operation("%", convert("i64" if BITS[x.type] == 64 else "i32", x), size + 3), 1
        )
    n = size_of(draft, region, axis, x.type)
    if not size or (guarded and draft.chance(0.55)):
        return x, within(draft, x, n)
    return forced(draft, x, n, size), None


def owned_index(draft, region, axis):
    owner = region.owners[axis]
    if owner.extent <= region.shape[axis] and draft.chance(0.8):
        return owner.node, None
    return owner.node, below(draft, owner.node, size_of(draft, region, axis, owner.node.type))


def access(scope, level, region, guarded=True):
    """An element of `region`, and the guard that it needs or None."""
    indices, guards = zip(
        *(
            owned_index(scope.draft, region, axis)
            if owner
            else free_index(scope, scope.draft.pick(STEADY, level, level), region, axis, guarded)
            for axis, owner in enumerate(region.owners)
        ),
        strict=True,
    )
    guards = [guard for guard in guards if guard]
    guard = reduce(lambda a, b: Logic("and", a, b), guards) if guards else None
    return tree.Element(region.type, region.name, indices), guard


def any_input(draft, types=TYPES):
    inputs = [x for x in draft.regions if x.use == "input" and x.type in types]
    return draft.pick(*inputs) if inputs and draft.chance(0.8) else regions.new_input(draft, types)


def or_else(draft, element, guard):
    default = literal(element.type, draft.value(element.type))
    return tree.Choice(element.type, guard, element, default) if guard else element


def input_load(scope, level, types):
    draft = scope.draft
    return or_else(draft, *access(scope, level, any_input(draft, types), draft.chance(0.3)))


def readable(scope, level):
    """What the kernel writes may differ between threads whatever the index, so it is DATA."""
    draft = scope.draft
    checked = [element for element, use in scope.checked if use in ("input", "own")]
    if level == DATA and checked and draft.chance(0.6):
        return draft.pick(*checked), None
    written = [x for x in scope.all_regions() if x.use in ("own", "read")]
    if level == DATA and written and draft.chance(0.75 if draft.phase else 0.4):
        return access(scope, draft.pick(IDS, IDS, DATA), draft.pick(*written))
    return access(scope, level, any_input(draft))


def any_output(scope):
    draft = scope.draft
    owned = [x for x in scope.all_regions() if x.use == "own"]
    return draft.pick(*owned) if owned and draft.chance(0.8) else regions.new_output(draft)


def writable(scope):
    draft = scope.draft
    checked = [element for element, use in scope.checked if use == "own"]
    if checked and draft.chance(0.6):
        return draft.pick(*checked), None
    return access(scope, draft.pick(IDS, DATA), any_output(scope))
