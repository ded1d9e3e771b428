"""Makes the statements that hold no other blocks. Each function returns a list of statements."""

import math
from collections.abc import Iterable

from surak_conformance.kernels.build import convert, holds, literal, operation
from surak_conformance.kernels.generator import accesses, regions
from surak_conformance.kernels.generator.draft import TYPES, Phase, Region
from surak_conformance.kernels.generator.expressions import condition, expression
from surak_conformance.kernels.generator.scope import DATA, IDS, PLAIN, STEADY, Lines, Scope
from surak_conformance.kernels.generator.splits import small
from surak_models.kernels import tree
from surak_models.kernels.tree import Assign, Expression, If
from surak_models.operations.scalars import FLOATS, NUMBERS, SCALARS


def guarded(guard: accesses.Guard, *statements: tree.Statement) -> Lines:
    return [If(guard, statements)] if guard else list(statements)


def bind(scope: Scope, value: Expression, level: int) -> Assign:
    """A new variable. An annotation gives it all of a variant's cases."""
    return Assign(scope.variable(value.type, level), value, annotated=value.type not in SCALARS)


def define(scope: Scope) -> Lines:
    draft, level = scope.draft, scope.any_level()
    if draft.chance(0.15):
        return [bind(scope, accesses.affine(scope, level), level)]
    return [bind(scope, expression(scope, draft.stored_type(), level, draft.pick(1, 2)), level)]


def update(scope: Scope, place: tree.Place, guard: accesses.Guard, level: int) -> Lines:
    """Assigns to a place, or to a part of it."""
    draft = scope.draft
    target, guard = accesses.assignable_part(scope, level, place, guard)
    t = target.type
    if t not in NUMBERS or draft.chance(0.45):
        widens = t in SCALARS and draft.chance(0.15)
        source = draft.any_type([u for u in TYPES if holds(t, u)]) if widens else t
        depth = draft.pick(1, 2) if draft.is_small else 2
        return guarded(guard, Assign(target, expression(scope, source, level, depth)))
    if draft.chance(0.3):
        step = literal(t, draft.pick(1, 1, 2, 3))
        return guarded(guard, Assign(target, step, draft.pick("+", "+", "-", "*")))
    name = draft.pick("+", "+", "-", "*", *(() if t in FLOATS else ("^", "|")))
    return guarded(guard, Assign(target, expression(scope, t, level, 1), name))


def assign(scope: Scope) -> Lines:
    options = [
        (x.node, x.level)
        for x in scope.terms
        if x.assignable and isinstance(x.node, tree.Name) and (scope.converged or x.level > STEADY)
    ]
    if not options:
        return define(scope)
    variable, level = scope.draft.pick(*options)
    return update(scope, variable, None, level)


def store(scope: Scope) -> Lines:
    return update(scope, *accesses.writable(scope), scope.draft.pick(PLAIN, IDS, DATA, DATA))


def share_fields(scope: Scope) -> Lines:
    """Neighbouring threads each update their own field of one record."""
    draft, rank = scope.draft, scope.draft.rank
    several = [draft.aggregates[t] for t in draft.storable if draft.aggregates[t].parts[1:]]
    records = [aggregate.name for aggregate in several if aggregate.kind == "record"]
    if not records:
        return store(scope)
    t = draft.pick(*records)
    fields = draft.aggregates[t].parts
    name = draft.array(draft.name("cells"), t, (-(-rank.extent // len(fields)),), True)
    element = tree.Element(t, name, (operation("//", rank.node, len(fields)),))
    lines: Lines = []
    for index, field in enumerate(fields):
        is_mine = operation("==", operation("%", rank.node, len(fields)), index)
        lines += update(scope, tree.Part(field, element, index), is_mine, IDS)
    return lines


def private_atomic(scope: Scope) -> Lines:
    """On a thread's own element any atomic has one result."""
    draft = scope.draft
    owned = [x for x in scope.all_regions() if x.use == "own" and not x.name.startswith("local")]
    types = draft.with_atomics(regions.ATOMICS)
    fitting = [x for x in owned if x.type in types]
    new = not fitting or draft.chance(0.2)
    region = regions.new_output(draft, draft.pick(*types)) if new else draft.pick(*fitting)
    element, guard = accesses.access(scope, IDS, region)
    t, name = region.type, draft.pick(*regions.ATOMICS[region.type])
    operands = [expression(scope, t, scope.any_level(), 1) for _ in range(1 + (name == "cas"))]
    if name == "cas" and draft.chance(0.5):
        operands[0] = element
    atomic = tree.Atomic(t, name, element, tuple(operands))
    return [bind(scope, accesses.or_else(draft, atomic, guard), DATA)]


def contribute(scope: Scope, region: Region | None = None) -> Lines:
    draft = scope.draft
    if region is None:
        options = [x for x in scope.all_regions() if x.use in (*regions.COMMUTING, "flag")]
        is_old = options and draft.chance(0.8)
        region = draft.pick(*options) if is_old else regions.new_totals(draft)
    element, guard = accesses.access(scope, scope.any_level(), region)
    # All threads must store one value in a flag, and give one limit to an inc or a dec.
    operand: Expression = literal(region.type, 5)
    if region.use == "flag":
        return guarded(guard, Assign(element, operand))
    if region.use not in ("inc", "dec"):
        operand = expression(scope, region.type, scope.any_level(), 1)
    return guarded(guard, tree.Discard(tree.Atomic(region.type, region.use, element, (operand,))))


def fill(scope: Scope, region: Region, start: Expression, step: int) -> tree.For:
    """A loop that writes elements start, start + step... of a new array, in row-major order."""
    draft, size = scope.draft, math.prod(region.shape)
    inner = scope.parted()
    k = inner.variable(start.type, IDS, assignable=False)
    indices: tuple[Expression, ...] = (k,)
    if len(region.shape) > 1:
        strides = [math.prod(region.shape[axis + 1 :]) for axis in range(len(region.shape))]
        pairs = zip(strides, region.shape, strict=True)
        indices = tuple(operation("%", operation("//", k, s), n) for s, n in pairs)
    value = expression(inner, region.type, draft.pick(IDS, DATA), draft.below(2))
    write = Assign(tree.Element(region.type, region.name, indices), value)
    return tree.For(k, (start, literal(k.type, size), literal(k.type, step)), (write,))


def local_array(scope: Scope) -> Lines:
    draft = scope.draft
    t, shape = draft.stored_type(), draft.pick((1,), (2,), (3,), (4,), (7,), (2, 3))
    region = Region(draft.name("local"), t, shape, "own", (None,) * len(shape), declared=True)
    filling = fill(scope, region, literal(draft.index_type, 0), 1)
    scope.regions += [region] * 3
    change = update(scope, *accesses.access(scope, IDS, region), DATA)
    value = accesses.or_else(draft, *accesses.access(scope, IDS, region, guarded=False))
    return [
        tree.Declare(region.name, "local", t, shape),
        filling,
        *change,
        bind(scope, value, DATA),
    ]


def assertion(scope: Scope) -> Lines:
    draft = scope.draft
    # One that named no id could be a precondition, which is the host's to check.
    x = operation("+", small(scope, draft.index_type, DATA, 4), operation("&", draft.rank.node, 1))
    test = operation("<", x, 4 if draft.risk() else 5)
    return [tree.Assert(draft.pick(test, tree.Logic("or", condition(scope, DATA, 0), test)))]


def barrier(scope: Scope) -> Lines:
    draft = scope.draft
    # Reading follows writing and writing reading, mostly, or the barrier would order nothing.
    reading = [region for region in draft.phase if region.use == "read"]
    draft.phase = tuple(
        draft.weighted({x: 8 if x.use == "read" and x not in reading else 1 for x in options})
        for options in draft.phase_choices
    )
    return [tree.Barrier(), *(line for region in draft.phase for line in exchange(scope, region))]


def exchange(scope: Scope, region: Region | None = None) -> Lines:
    """Uses a shared array as this phase allows, so that the barriers around here matter."""
    draft, region = scope.draft, region or scope.draft.pick(*scope.draft.phase)
    if region.use not in ("read", "own"):
        return contribute(scope, region)
    element, guard = accesses.access(scope, draft.pick(IDS, IDS, DATA), region, draft.chance(0.3))
    if region.use == "own":
        return update(scope, element, guard, DATA)
    return [bind(scope, accesses.or_else(draft, element, guard), DATA)]


def return_to(scope: Scope, phase: Phase | None) -> Lines:
    """Paths that join must agree on how shared arrays are being used."""
    if phase is None or phase == scope.draft.phase:
        return []
    scope.draft.phase = phase
    return [tree.Barrier()]


def footprint(scope: Scope) -> Lines:
    """Counts each thread's visits to a place, so that a jump wrongly taken or missed shows."""
    return assign(scope) if scope.draft.chance(0.25) else observe(scope, [literal("i32", 1)])


def observe(scope: Scope, values: Iterable[Expression]) -> Lines:
    """Stores each value in a row of its own, so that a wrong one shows."""
    draft = scope.draft
    lines: Lines = []
    for value in values:
        t, row = value.type, draft.observed.get(value.type, 0)
        draft.observed[t] = row + 1
        element = tree.Element(t, f"seen_{t}", (literal("i32", row), draft.rank.node))
        adds = scope.trips > 1 and t in SCALARS and SCALARS[t].is_integer
        lines.append(Assign(element, convert(t, value), "+" * adds))
    return lines
