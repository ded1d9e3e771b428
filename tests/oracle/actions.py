"""Makes the statements that hold no other blocks. Each function returns a list of statements."""

import math

from . import accesses, regions, tree
from .expressions import condition, expression, small
from .scalars import ATOMICS, FLOATS, TYPES, holds
from .scope import DATA, IDS, PLAIN, STEADY, Region, Term
from .tree import Assign, If, convert, literal, operation


def any_level(scope):
    return scope.draft.pick(STEADY if scope.converged else PLAIN, PLAIN, IDS, IDS, DATA, DATA)


def guarded(guard, *statements):
    return [If(guard, statements)] if guard else list(statements)


def new_variable(scope, t, level, assignable=True):
    node = tree.Name(t, scope.draft.name("v"))
    scope.terms.append(Term(node, level, assignable))
    return node


def define(scope):
    draft, level = scope.draft, any_level(scope)
    if draft.chance(0.3):
        value = accesses.affine(scope, level)
    else:
        value = expression(scope, draft.any_type(), level, draft.pick(0, 1, 2))
    return [Assign(new_variable(scope, value.type, level), value)]


def update(scope, target, level):
    draft, t = scope.draft, target.type
    if t == "bool" or draft.chance(0.45):
        source = draft.any_type([u for u in TYPES if holds(t, u)]) if draft.chance(0.15) else t
        return Assign(target, expression(scope, source, level))
    if draft.chance(0.35):
        return Assign(target, literal(t, draft.pick(1, 1, 2, 3)), draft.pick("+", "+", "-", "*"))
    name = draft.pick("+", "+", "-", "*", *(() if t in FLOATS else ("^", "|")))
    return Assign(target, expression(scope, t, level, 1), name)


def assign(scope):
    options = [x for x in scope.terms if x.assignable and (scope.converged or x.level > STEADY)]
    if not options:
        return define(scope)
    term = scope.draft.pick(*options)
    return [update(scope, term.node, term.level)]


def store(scope):
    element, guard = accesses.writable(scope)
    return guarded(guard, update(scope, element, scope.draft.pick(PLAIN, IDS, DATA, DATA)))


def private_atomic(scope):
    """On a thread's own element any atomic has one result."""
    draft, region = scope.draft, accesses.any_output(scope)
    if region.type not in ATOMICS or region.name.startswith("local"):
        return store(scope)
    element, guard = accesses.access(scope, IDS, region)
    t, name = region.type, draft.pick(*ATOMICS[region.type])
    operands = tuple(expression(scope, t, any_level(scope), 1) for _ in range(1 + (name == "cas")))
    old = accesses.or_else(draft, tree.Atomic(t, name, element, operands), guard)
    return [Assign(new_variable(scope, t, DATA), old)]


def contribute(scope):
    draft = scope.draft
    options = [x for x in scope.all_regions() if x.use in (*regions.COMMUTING, "flag")]
    region = draft.pick(*options) if options and draft.chance(0.8) else regions.new_totals(draft)
    element, guard = accesses.access(scope, any_level(scope), region)
    if region.use == "flag":
        return guarded(guard, Assign(element, regions.fixed_operand(region)))
    if region.use in ("inc", "dec"):
        operand = regions.fixed_operand(region)
    else:
        operand = expression(scope, region.type, any_level(scope), 1)
    return guarded(guard, tree.Discard(tree.Atomic(region.type, region.use, element, (operand,))))


def fill(scope, region, start, step):
    """A loop that writes elements start, start + step... of a new array, in row-major order."""
    draft, size = scope.draft, math.prod(region.shape)
    inner = scope.parted()
    k = new_variable(inner, start.type, IDS, assignable=False)
    indices = (k,)
    if len(region.shape) > 1:
        strides = [math.prod(region.shape[axis + 1 :]) for axis in range(len(region.shape))]
        pairs = zip(strides, region.shape, strict=True)
        indices = tuple(operation("%", operation("//", k, s), n) for s, n in pairs)
    value = expression(inner, region.type, draft.pick(IDS, DATA), 1)
    write = Assign(tree.Element(region.type, region.name, indices), value)
    return tree.For(k, (start, literal(k.type, size), literal(k.type, step)), (write,))


def local_array(scope):
    draft = scope.draft
    t, shape = draft.any_type(), draft.pick((1,), (3,), (4,), (4,), (7,), (2, 3))
    region = Region(draft.name("local"), t, shape, "own", (None,) * len(shape), declared=True)
    filling = fill(scope, region, literal(draft.index_type, 0), 1)
    scope.regions += [region] * 3
    return [tree.Declare(region.name, "local", t, shape), filling, *store(scope)]


def assertion(scope):
    draft = scope.draft
    # One that named no id could be a precondition, which is the host's to check.
    t = draft.index_type
    x = operation("+", small(scope, t, DATA, 4), operation("&", draft.rank.node, 1))
    test = operation("<", x, 4 if draft.risk() else 5)
    return [tree.Assert(draft.pick(test, tree.Logic("or", condition(scope, DATA, 0), test)))]


def barrier(scope):
    draft = scope.draft
    # Reading follows writing and writing reading, mostly, or the barrier would order nothing.
    reading = [region for region in draft.phase if region.use == "read"]
    draft.phase = tuple(
        draft.weighted({x: 12 if x.use == "read" and x not in reading else 1 for x in options})
        for options in draft.phase_choices
    )
    return [tree.Barrier(), *(line for region in draft.phase for line in exchange(scope, region))]


def exchange(scope, region=None):
    """Uses a shared array as this phase allows, so that the barriers around here matter."""
    draft, region = scope.draft, region or scope.draft.pick(*scope.draft.phase)
    if region.use not in ("read", "own"):
        return contribute(scope)
    element, guard = accesses.access(scope, draft.pick(IDS, IDS, DATA), region, draft.chance(0.3))
    if region.use == "own":
        return guarded(guard, update(scope, element, DATA))
    value = accesses.or_else(draft, element, guard)
    return [Assign(new_variable(scope, region.type, DATA), value)]


def return_to(scope, phase):
    """Paths that join must agree on how shared arrays are being used."""
    if phase is None or phase == scope.draft.phase:
        return []
    scope.draft.phase = phase
    return [tree.Barrier()]


def footprint(scope):
    """Counts each thread's visits to a place, so that a jump wrongly taken or missed shows."""
    if scope.draft.chance(0.25):
        return assign(scope)
    return observe(scope, [Term(literal("i64", 1), STEADY)])


def observe(scope, terms):
    """Stores each value in a row of its own, so that a wrong one shows."""
    draft, statements = scope.draft, []
    for term in terms:
        t = "f64" if term.node.type in FLOATS else "i64"
        element = tree.Element(t, f"seen_{t}", (literal("i32", draft.observed[t]), draft.rank.node))
        draft.observed[t] += 1
        operator = "+" if scope.trips > 1 and t == "i64" else ""
        statements.append(Assign(element, convert(t, term.node), operator))
    return statements
