"""Makes blocks, and the statements that hold them: branches, loops and helpers."""

import dataclasses
import math

from . import accesses, actions, loops, tree
from .actions import any_level, new_variable, observe, return_to
from .expressions import call_of, callable_here, condition, expression, occasional, small
from .scalars import INTEGERS
from .scope import DATA, IDS, PLAIN, STEADY, Owner, Region, Signature, Term
from .tree import Assign, For, If, Jump, literal, operation

DEEPEST = 4


def statement(scope):
    draft = scope.draft
    draft.fuel -= 1
    weights = {actions.define: 3, actions.assign: 7, actions.store: 4, actions.contribute: 1}
    weights |= {actions.private_atomic: 0.5, actions.assertion: 0.2}
    if draft.phase:
        weights |= {actions.exchange: 3, actions.barrier: 6 * scope.converged}
    if scope.jumps:
        weights |= {conditional_jump: 5 if "break" in scope.jumps else 0.4 + 0.3 * scope.depth}
    if draft.fuel > 0 and scope.depth < DEEPEST:
        weights |= {branches: 5, match: 0.8, checked_block: 1.5, call: 2, actions.local_array: 0.7}
        if scope.trips * 2 <= draft.most_trips:
            weights |= {for_loop: 3.5, while_loop: 2.5, array_loop: 0.7, strided_loop: 0.5}
    return draft.weighted(weights)(scope)


def some(scope, count):
    return [line for _ in range(count) for line in statement(scope)]


def block(scope, phase, count=None, late_jump=None):
    """Statements that end in `phase`. Past the last barrier, threads may part by `late_jump`."""
    draft, known = scope.draft, len(scope.terms)
    lines = some(scope, count or (draft.pick(1, 2, 2, 3) if draft.fuel > 0 else 1))
    lines += return_to(scope, phase)
    if late_jump and scope.converged and draft.chance(0.5):
        scope.converged, scope.jumps = False, {late_jump: None}
        lines += conditional_jump(scope) + some(scope, draft.pick(1, 2))
    return lines + observe(scope, [x for x in scope.terms[known:] if draft.chance(0.85)])


def jump(scope):
    draft = scope.draft
    name = draft.weighted({name: 1 if name == "return" else 2 for name in scope.jumps})
    lines, values = return_to(scope, scope.jumps[name]), ()
    if name == "return":
        lines += observe(scope, [scope.term(DATA)])
        values = tuple(expression(scope, t, any_level(scope), 1) for t in scope.results)
    return [*lines, Jump(name, values)]


def parting_level(scope):
    """Outside a loop, a test that all threads agree on leaves one way wholly untried."""
    return scope.draft.weighted({PLAIN: 2 if scope.counters else 0.6, IDS: 3, DATA: 2})


def governed(scope, loop=False):
    """A level for a test or a loop's bounds, and the scope of what they govern."""
    draft = scope.draft
    if scope.converged and draft.chance(0.6 if loop or scope.counters else 0.35):
        return STEADY, scope.nested()
    return PLAIN if loop and draft.chance(0.25) else parting_level(scope), scope.parted()


def test_of(scope, level):
    if scope.draft.chance(0.08):
        return small(scope, scope.draft.index_type, level, 2)
    return condition(scope, level)


def arm(inner, last=None):
    """One way through a branch. It may leave by a jump, and `last` is assigned if it does not."""
    scope, phase = inner.nested(depth=inner.depth), inner.draft.phase
    if scope.jumps and scope.draft.chance(0.15 if scope.depth > 1 else 0.05):
        lines = block(scope, None) + jump(scope)
        scope.draft.phase = phase
        return tuple(lines)
    lines = block(scope, phase)
    if last:
        lines.append(Assign(last, expression(scope, last.type, any_level(scope), 1)))
    return tuple(lines)


def conditional_jump(scope):
    draft, phase = scope.draft, scope.draft.phase
    level = STEADY if scope.converged else parting_level(scope)
    # Most threads should stay, or the rest of the block would seldom run.
    test = occasional(scope, level) if draft.chance(0.7) else test_of(scope, level)
    inner = scope.nested()
    lines = (actions.assign(inner) if draft.chance(0.4) else []) + jump(inner)
    draft.phase = phase
    return [If(test, tuple(lines)), *actions.footprint(scope)]


def branches(scope):
    draft = scope.draft
    level, inner = governed(scope)
    joined = tree.Name(draft.any_type(), draft.name("v")) if draft.chance(0.2) else None
    rest = arm(inner, joined) if joined or draft.chance(0.5) else ()
    for _ in range(draft.pick(1, 1, 1, 2, 3)):
        own = level if inner.converged else parting_level(scope)
        rest = (If(test_of(scope, own), arm(inner, joined), rest),)
    if any(isinstance(node, Assign) and node.target == joined for node in tree.walk(rest)):
        scope.terms.append(Term(joined, DATA, assignable=True))
    return list(rest)


def match(scope):
    draft = scope.draft
    level, inner = governed(scope)
    t = draft.any_type(INTEGERS)
    direct = operation("%", tree.convert(t, scope.term(level, INTEGERS).node), 5)
    subject = draft.pick(direct, direct, small(scope, t, level, 5))
    a, b, c, d = draft.rng.sample(range(6), 4)
    patterns = draft.pick([(a,), (b, c)], [(a, b), ()], [(a,), (b,), (c, d), ()])
    return [tree.Match(subject, tuple(tree.Arm(values, arm(inner)) for values in patterns))]


def checked_block(scope):
    """A guard far from the access that it covers: around a block, or before the rest of one."""
    draft = scope.draft
    region = draft.pick(accesses.any_input, lambda _: accesses.any_output(scope))(draft)
    element, guard = accesses.access(scope, draft.pick(IDS, DATA), region)
    if guard is None or region in draft.phase:
        return actions.store(scope)
    leaves = scope.jumps and not scope.converged and draft.chance(0.4)
    lines = [If(operation("not", guard), tuple(jump(scope)))] if leaves else []
    inner = scope if leaves else scope.parted()
    moved = outdate(inner, element)
    inner.freeze(element)
    inner.checked.append((element, region.use))
    use = [*moved, Assign(new_variable(inner, element.type, DATA), element)]
    if leaves:
        return lines + use
    return [If(guard, (*use, *observe(inner, inner.terms[-1:]), *block(inner, None)))]


def outdate(scope, element):
    """At a risk, changes a variable after a guard has vouched for it."""
    used = set(tree.walk(element))
    movable = [x.node for x in scope.terms if x.assignable and x.level > STEADY and x.node in used]
    return [Assign(x, literal(x.type, 1), "+") for x in movable[:1] if scope.draft.risk()]


def most_trips(scope):
    return min(scope.draft.pick(2, 3, 4, 6, 9), scope.draft.most_trips // scope.trips)


def loop_blocks(inner, trips, *terms, regions=()):
    """The body and the else block of a loop in the scope `inner`."""
    draft, phase = inner.draft, inner.draft.phase
    jumps = {**inner.jumps, "break": phase, "continue": phase}
    scope = inner.nested(depth=inner.depth, jumps=jumps, trips=inner.trips * max(trips, 2))
    scope.terms += terms
    scope.counters += terms[:1]
    scope.regions += regions
    body = block(scope, phase, draft.pick(2, 3, 4) if draft.fuel > 0 else 1, "continue")
    body += actions.footprint(scope)
    return tuple(body), arm(inner) if draft.chance(0.2) else ()


def for_loop(scope):
    draft, most = scope.draft, most_trips(scope)
    level, inner = governed(scope, loop=True)
    t = draft.pick(draft.index_type, draft.index_type, "i32", "u32", "i64", "u64")
    target, before = tree.Name(t, draft.name("k")), []
    if draft.chance(0.2):
        bounds, term = (literal(t, most),), Term(target, min(level, PLAIN), extent=most)
    else:
        bounds = loops.range_bounds(scope, t, level, most)
        term = Term(target, level, assignable=draft.chance(0.15))
    blocks = loop_blocks(inner, most, term)
    if draft.chance(0.3):
        before = [Assign(target, literal(t, 77))]
        scope.terms.append(Term(target, level))
    return [*before, For(target, bounds, *blocks)]


def while_loop(scope):
    draft, most = scope.draft, most_trips(scope)
    level, inner = governed(scope, loop=True)
    term = Term(tree.Name(draft.any_type(INTEGERS), draft.name("w")), level)
    first, test, opening = loops.while_parts(scope, term.node, level, most)
    body, otherwise = loop_blocks(inner, most, term)
    scope.terms.append(term)
    return [Assign(term.node, first), tree.While(test, (*opening, *body), otherwise)]


def array_loop(scope):
    """Walks a whole array, forwards or backwards, with no guard but the loop's bounds."""
    draft, t, size = scope.draft, scope.draft.index_type, most_trips(scope)
    level, inner = governed(scope, loop=True)
    element_type = draft.any_type()
    name = draft.array(draft.name("walked"), element_type, (size,), False)
    k, length, over = tree.Name(t, draft.name("k")), tree.Length(t, name, 0), int(draft.risk())
    start = small(scope, t, level, 3)
    bounds = draft.pick(
        (start, operation("+", length, 1) if over else length),
        (operation("-", length, 1), operation("-", start, 1 + over), literal(t, -1)),
    )
    index = draft.pick(k, k, operation("-", operation("-", length, 1), k))
    value = tree.Name(element_type, draft.name("v"))
    body, otherwise = loop_blocks(inner, size, Term(k, level), Term(value, DATA))
    load = Assign(value, tree.Element(element_type, name, (index,)))
    return [For(k, bounds, (load, *body), otherwise)]


def strided_loop(scope):
    """Each thread takes every n-th element of a new array."""
    draft, t, threads = scope.draft, scope.draft.index_type, scope.draft.launch.threads
    size = draft.rng.randint(1, threads * min(most_trips(scope), 3))
    element_type, k = draft.any_type(), tree.Name(t, draft.name("k"))
    name = draft.array(draft.name("strided"), element_type, (size,), True)
    stop = tree.Length(t, name, 0)
    stop = operation("+", stop, 1) if draft.risk() else stop
    inner = scope.parted()
    region = Region(name, element_type, (size,), "own", (Owner(k, size),))
    write = actions.update(inner, tree.Element(element_type, name, (k,)), DATA)
    body, otherwise = loop_blocks(inner, math.ceil(size / threads), Term(k, IDS), regions=[region])
    return [For(k, (draft.rank.node, stop, literal(t, threads)), (write, *body), otherwise)]


def new_helper(scope):
    draft, phase = scope.draft, scope.draft.phase
    barriers = scope.converged and draft.chance(0.7)
    results = tuple(draft.any_type() for _ in range(draft.pick(0, 1, 1, 1, 2)))
    terms = [dataclasses.replace(x, assignable=False) for x in scope.terms]
    inner = scope.nested(terms=terms, checked=[], converged=barriers, results=results)
    inner.jumps = {"return": phase}
    levels = tuple(any_level(inner) for _ in range(draft.pick(1, 2, 3)))
    parameters = tuple(new_variable(inner, draft.any_type(), level) for level in levels)
    looping = draft.chance(0.5) and scope.trips * 2 <= draft.most_trips
    body = draft.pick(for_loop, while_loop)(inner) if looping else []
    body += block(inner, phase, None, "return")
    body.append(Jump("return", tuple(expression(inner, t, any_level(inner), 1) for t in results)))
    helper = tree.Helper(draft.name("helper"), parameters, tuple(body))
    helpers = {x.helper.name: x.helper for x in draft.signatures}
    captured = frozenset(tree.captured(parameters, helper.body, helpers)) - {"seen_i64", "seen_f64"}
    draft.signatures.append(Signature(helper, levels, results, captured, phase, barriers))
    return draft.signatures[-1]


def call(scope):
    draft, known = scope.draft, callable_here(scope)
    signature = draft.pick(*known) if known and draft.chance(0.4) else new_helper(scope)
    node = call_of(scope, signature, draft.pick(PLAIN, IDS, DATA))
    level = draft.pick(PLAIN, DATA)
    return [tree.Unpack(tuple(new_variable(scope, t, level) for t in signature.results), node)]
