"""Makes blocks, and the statements that hold them: branches, loops and helpers."""

import dataclasses
import math
from collections.abc import Callable, Sequence

from surak_conformance.kernels.build import captured, convert, literal, operation
from surak_conformance.kernels.generator import accesses, actions, aggregates, loops, subgroups
from surak_conformance.kernels.generator.actions import observe, return_to
from surak_conformance.kernels.generator.draft import Owner, Phase, Region, Signature
from surak_conformance.kernels.generator.expressions import (
    aggregate_place,
    call_of,
    callable_here,
    condition,
    expression,
)
from surak_conformance.kernels.generator.scope import DATA, IDS, PLAIN, STEADY, Lines, Scope, Term
from surak_conformance.kernels.generator.splits import occasional, small, splitting
from surak_models.kernels import tree
from surak_models.kernels.tree import Assign, Block, Expression, For, If, Jump
from surak_models.operations.scalars import INTEGERS

_DEEPEST = 4


def statement(scope: Scope) -> Lines:
    draft = scope.draft
    draft.fuel -= 1
    weights: dict[Callable[[Scope], Lines], float] = {actions.define: 3, actions.assign: 5}
    weights |= {actions.store: 4, actions.contribute: 1.2, actions.private_atomic: 1.2}
    weights |= {actions.assertion: 0.5, actions.share_fields: 1.2 * bool(draft.storable)}
    if scope.converged:
        weights[subgroups.collective] = 2 if draft.phase else 12
    if draft.phase:
        weights |= {actions.exchange: 3, actions.barrier: 8 * scope.converged}
    if scope.jumps:
        weights[_conditional_jump] = 6 if "break" in scope.jumps else 0.5 + 0.3 * scope.depth
    if draft.fuel > 0 and scope.depth < _DEEPEST:
        weights |= {_branches: 5, _match: 0.8, _checked_block: 1.5, _call: 3}
        weights |= {actions.local_array: 1, _destructure: 6 * bool(draft.storable)}
        if scope.trips * 2 <= draft.most_trips:
            weights |= {_for_loop: 4, _while_loop: 3, _array_loop: 0.8, _strided_loop: 0.7}
    return draft.weighted(weights)(scope)


def _some(scope: Scope, count: int) -> Lines:
    """At least one statement, and no more once the fuel has gone."""
    lines = statement(scope)
    for _ in range(count - 1):
        if scope.draft.fuel > 0:
            lines += statement(scope)
    return lines


def block(scope: Scope, phase: Phase | None, count: int = 0, late_jump: str = "") -> Lines:
    """Statements that end in `phase`. Past the last barrier, threads may part by `late_jump`."""
    draft, known = scope.draft, len(scope.terms)
    lines = _some(scope, count or draft.pick(1, 2, 2, 3)) + return_to(scope, phase)
    if late_jump and scope.converged and draft.chance(0.15 if draft.is_small else 0.5):
        scope.converged, scope.jumps = False, {late_jump: None}
        lines += _conditional_jump(scope) + _some(scope, 2)
    return lines + observe(scope, [x.node for x in scope.terms[known:] if not draft.chance(0.05)])


def _results(scope: Scope) -> tuple[Expression, ...]:
    return tuple(expression(scope, t, scope.any_level(), 1) for t in scope.results)


def _jump(scope: Scope) -> Lines:
    name = scope.draft.weighted({name: 1 if name == "return" else 2 for name in scope.jumps})
    lines = return_to(scope, scope.jumps[name])
    if name != "return":
        return [*lines, Jump(name)]
    return [*lines, *observe(scope, [scope.term(DATA).node]), Jump(name, _results(scope))]


def _parting_level(scope: Scope) -> int:
    """Outside a loop, a test that all threads agree on leaves one way wholly untried."""
    return scope.draft.weighted({IDS: 3, DATA: 2, PLAIN: 2 if scope.counters else 0.6})


def _governed(scope: Scope, loop: bool = False) -> tuple[int, Scope]:
    """A level for a test or a loop's bounds, and the scope of what they govern."""
    draft = scope.draft
    if scope.converged and draft.chance(0.6 if loop or scope.counters else 0.35):
        return STEADY, scope.nested()
    return PLAIN if loop and draft.chance(0.25) else _parting_level(scope), scope.parted()


def _test(scope: Scope, level: int) -> Expression:
    if scope.draft.chance(0.08):
        return small(scope, scope.draft.index_type, level, 2)
    return condition(scope, level)


def _arm(inner: Scope, last: tree.Name | None = None) -> Block:
    """One way through a branch. It may leave by a jump, and `last` is assigned if it does not."""
    scope, phase = inner.nested(depth=inner.depth), inner.draft.phase
    if scope.jumps and scope.draft.chance(0.15 if scope.depth > 1 else 0.05):
        lines = block(scope, None) + _jump(scope)
        scope.draft.phase = phase
        return tuple(lines)
    lines = block(scope, phase)
    if last:
        lines.append(Assign(last, expression(scope, last.type, scope.any_level(), 1)))
    return tuple(lines)


def _conditional_jump(scope: Scope) -> Lines:
    draft, phase = scope.draft, scope.draft.phase
    level = STEADY if scope.converged else _parting_level(scope)
    # Most threads should stay, or the rest of the block would seldom run.
    test = _test(scope, level) if draft.chance(0.3) else occasional(scope, level)
    inner = scope.nested()
    lines = (actions.assign(inner) if draft.chance(0.3) else []) + _jump(inner)
    draft.phase = phase
    return [If(test, tuple(lines)), *actions.footprint(scope)]


def _branches(scope: Scope) -> Lines:
    draft = scope.draft
    level, inner = _governed(scope)
    joined = tree.Name(draft.any_type(), draft.name("v")) if draft.chance(0.2) else None
    rest = _arm(inner, joined) if joined or draft.chance(0.4) else ()
    for _ in range(1 if draft.is_small else draft.pick(1, 1, 1, 2, 3)):
        own = level if inner.converged else _parting_level(scope)
        rest = (If(_test(scope, own), _arm(inner, joined), rest),)
    if joined and any(isinstance(x, Assign) and x.target == joined for x in tree.walk(rest)):
        scope.terms.append(Term(joined, DATA, assignable=True))
    return list(rest)


def _match(scope: Scope) -> Lines:
    draft = scope.draft
    level, inner = _governed(scope)
    t = draft.any_type(INTEGERS)
    direct = operation("%", convert(t, scope.integer(level)), 5)
    subject = small(scope, t, level, 5) if draft.chance(0.3) else direct
    a, b, c, d = draft.shuffled(range(6), 4)
    lists = draft.pick(((a,), (b, c)), ((a, b), ()), ((a,), (b,), (c, d), ()))
    patterns = [tree.OneOf(values) if values else tree.Anything() for values in lists]
    return [tree.Match(subject, tuple(tree.Arm(x, _arm(inner)) for x in patterns))]


def _destructure(scope: Scope) -> Lines:
    """A `match` on an aggregate: perhaps an arm that can fail, then one for each case."""
    draft, t = scope.draft, scope.draft.pick(*scope.draft.storable)
    level, inner = _governed(scope)
    level = level if inner.converged else DATA
    place, guard = aggregate_place(scope, t, level)
    lines: Lines = []
    if guard:
        named = actions.bind(scope, accesses.or_else(draft, place, guard), level)
        lines, place = [named], named.target
    cases = draft.aggregates[t].parts if draft.aggregates[t].kind == "variant" else ()
    tags: Sequence[int | None] = draft.shuffled(range(len(cases))) or [None]
    arms = [_case(inner, t, level, draft.pick(*tags), True)] if draft.chance(0.4) else []
    arms += [_case(inner, t, level, tag, False) for tag in tags]
    if cases and draft.chance(0.3):
        arms[-1] = tree.Arm(tree.Anything(), tuple(observe(inner, [literal("i32", 1)])))
    return [*lines, tree.Match(place, tuple(arms))]


def _case(outer: Scope, t: str, level: int, tag: int | None, refutable: bool) -> tree.Arm:
    scope, draft = outer.nested(depth=outer.depth), outer.draft
    pattern = aggregates.pattern(scope, t, level, tag, refutable)
    guard = splitting(scope, level) if refutable and draft.chance(0.6) else None
    bound = [x.node for x in scope.terms[len(outer.terms) :]]
    seen = observe(scope, bound or [literal("i32", 1)])
    return tree.Arm(pattern, (*seen, *(_arm(scope) if draft.fuel > 0 else ())), guard)


def _checked_block(scope: Scope) -> Lines:
    """A guard far from the access that it covers: around a block, or before the rest of one."""
    draft = scope.draft
    reads = draft.chance(0.5)
    region = accesses.any_input(draft, draft.stored_type()) if reads else accesses.any_output(scope)
    element, guard = accesses.access(scope, draft.pick(IDS, DATA), region)
    if guard is None or region in draft.phase:
        return actions.store(scope)
    leaves = scope.jumps and not scope.converged and draft.chance(0.4)
    lines: Lines = [If(operation("not", guard), tuple(_jump(scope.nested())))] if leaves else []
    inner = scope if leaves else scope.parted()
    moved = _outdate(inner, element)
    inner.freeze(element)
    inner.checked.append((element, region.use))
    load = actions.bind(inner, element, DATA)
    if leaves:
        return [*lines, *moved, load]
    return [If(guard, (*moved, load, *observe(inner, [load.target]), *block(inner, None)))]


def _outdate(scope: Scope, element: tree.Element) -> Lines:
    """At a risk, changes a variable after a guard has vouched for it."""
    movable = {x.node for x in scope.terms if x.assignable and x.level > STEADY}
    used = [x for x in tree.walk(element) if isinstance(x, tree.Name) and x in movable]
    return [Assign(x, literal(x.type, 1), "+") for x in used[:1] if scope.draft.risk()]


def _most_trips(scope: Scope) -> int:
    return min(scope.draft.pick(2, 3, 4, 6, 9), scope.draft.most_trips // scope.trips)


def _loop_blocks(
    inner: Scope, trips: int, *terms: Term, regions: Sequence[Region] = ()
) -> tuple[Block, Block]:
    """The body and the else block of a loop in the scope `inner`."""
    draft, phase = inner.draft, inner.draft.phase
    jumps = {**inner.jumps, "break": phase, "continue": phase}
    scope = inner.nested(depth=inner.depth, jumps=jumps, trips=inner.trips * max(trips, 2))
    scope.terms += terms
    scope.counters += terms[:1]
    scope.regions += regions
    body = block(scope, phase, draft.pick(2, 3, 4), "continue") + actions.footprint(scope)
    return tuple(body), _arm(inner) if draft.chance(0.15) else ()


def _for_loop(scope: Scope) -> Lines:
    draft, most = scope.draft, _most_trips(scope)
    level, inner = _governed(scope, loop=True)
    t = draft.pick(draft.index_type, draft.index_type, "i32", "u32", "i64", "u64")
    target = tree.Name(t, draft.name("k"))
    bounds: tuple[Expression, ...] = (literal(t, most),)
    term = Term(target, min(level, PLAIN), extent=most)
    if draft.chance(0.8):
        bounds = loops.range_bounds(scope, t, level, most)
        term = Term(target, level, assignable=draft.chance(0.15))
    loop = For(target, bounds, *_loop_blocks(inner, most, term))
    if not draft.chance(0.3):
        return [loop]
    scope.terms.append(Term(target, level))
    return [Assign(target, literal(t, 77)), loop]


def _while_loop(scope: Scope) -> Lines:
    draft, most = scope.draft, _most_trips(scope)
    level, inner = _governed(scope, loop=True)
    counter = tree.Name(draft.any_type(INTEGERS), draft.name("w"))
    first, test, opening = loops.while_parts(scope, counter, level, most)
    body, otherwise = _loop_blocks(inner, most, Term(counter, level))
    scope.terms.append(Term(counter, level))
    return [Assign(counter, first), tree.While(test, (*opening, *body), otherwise)]


def _array_loop(scope: Scope) -> Lines:
    """Walks a whole array, forwards or backwards, with no guard but the loop's bounds."""
    draft, t, size = scope.draft, scope.draft.index_type, _most_trips(scope)
    level, inner = _governed(scope, loop=True)
    value = tree.Name(draft.stored_type(), draft.name("v"))
    name = draft.array(draft.name("walked"), value.type, (size,), False)
    k, length, over = tree.Name(t, draft.name("k")), tree.Length(t, name, 0), int(draft.risk())
    start, last = small(scope, t, level, 3), operation("-", length, 1)
    bounds: tuple[Expression, ...] = (start, operation("+", length, 1) if over else length)
    if draft.chance(0.5):
        bounds = (last, operation("-", start, 1 + over), literal(t, -1))
    index = operation("-", last, k) if draft.chance(0.3) else k
    body, otherwise = _loop_blocks(inner, size, Term(k, level), Term(value, DATA))
    return [
        For(k, bounds, (Assign(value, tree.Element(value.type, name, (index,))), *body), otherwise)
    ]


def _strided_loop(scope: Scope) -> Lines:
    """Each thread takes every n-th element of a new array."""
    draft, t, threads = scope.draft, scope.draft.index_type, scope.draft.launch.threads
    size = draft.between(1, threads * min(_most_trips(scope), 3))
    element_type, k = draft.stored_type(), tree.Name(t, draft.name("k"))
    name = draft.array(draft.name("strided"), element_type, (size,), True)
    length = tree.Length(t, name, 0)
    bounds = draft.rank.node, operation("+", length, 1) if draft.risk() else length
    inner = scope.parted()
    region = Region(name, element_type, (size,), "own", (Owner(k, size),))
    write = actions.update(inner, tree.Element(element_type, name, (k,)), None, DATA)
    body, otherwise = _loop_blocks(inner, math.ceil(size / threads), Term(k, IDS), regions=[region])
    return [For(k, (*bounds, literal(t, threads)), (*write, *body), otherwise)]


def _new_helper(scope: Scope) -> Signature:
    draft, phase = scope.draft, scope.draft.phase
    barriers = scope.converged and draft.chance(0.7)
    results = tuple(draft.stored_type() for _ in range(draft.pick(1, 1, 1, 0, 2)))
    terms = [dataclasses.replace(x, assignable=False) for x in scope.terms]
    inner = scope.nested(terms=terms, checked=[], converged=barriers, results=results)
    inner.jumps = {"return": phase}
    levels = tuple(inner.any_level() for _ in range(draft.pick(1, 1, 2, 3)))
    # A helper is refused if it gives no result and only changes its own copy of a record.
    parameters = tuple(inner.variable(draft.stored_type(), x, bool(results)) for x in levels)
    looping = draft.fuel > 1 and draft.chance(0.4) and scope.trips * 2 <= draft.most_trips
    body = draft.pick(_for_loop, _while_loop)(inner) if looping else []
    body += [*block(inner, phase, late_jump="return"), Jump("return", _results(inner))]
    helper = tree.Helper(draft.name("helper"), parameters, tuple(body), results)
    names = captured(parameters, helper.body, {x.helper.name: x.helper for x in draft.signatures})
    needed = frozenset(name for name in names if not name.startswith("seen_"))
    draft.signatures.append(Signature(helper, levels, needed, phase, barriers))
    return draft.signatures[-1]


def _call(scope: Scope) -> Lines:
    draft, known = scope.draft, callable_here(scope)
    signature = draft.pick(*known) if known and draft.chance(0.4) else _new_helper(scope)
    node = call_of(scope, signature, draft.pick(PLAIN, IDS, DATA))
    level = draft.pick(PLAIN, DATA)
    return [tree.Unpack(tuple(scope.variable(t, level) for t in signature.helper.results), node)]
