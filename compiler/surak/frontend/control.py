"""Branches and loops, and which names are assigned after them."""

import ast
from collections.abc import Callable
from functools import partial

from surak.errors import CompileError
from surak.frontend import (
    aggregates,
    bindings,
    exhaustive,
    expressions,
    indexing,
    operators,
    patterns,
    statements,
)
from surak.frontend.draft import Assigned, Draft, Target, meet
from surak.frontend.infer import Open
from surak.frontend.values import TEMPORARY, Static, Value, is_scalar, leaves
from surak.ir import build
from surak.ir import nodes as ir
from surak.ir.messages import message
from surak.ir.types import BOOL
from surak.position import Pos

_Action = Callable[[], None]


def jump(draft: Draft, target: Target, pos: Pos) -> None:
    draft.emit(ir.Exit(target.label, pos))
    target.arrivals.append(draft.scope.assigned)
    draft.scope.assigned = None


def branch(draft: Draft, test: ir.Expr | bool, then: _Action, otherwise: _Action, pos: Pos) -> None:
    """A branch that a constant rules out is not compiled, as Python would not run it."""
    if isinstance(test, bool):
        (then if test else otherwise)()
        return
    scope = draft.scope
    before = scope.assigned, scope.maybe_assigned
    bodies, ends, maybe = [], [], scope.maybe_assigned
    for action in (then, otherwise):
        scope.assigned, scope.maybe_assigned = before
        with draft.aside() as body:
            action()
        bodies.append(tuple(body))
        ends.append(scope.assigned)
        maybe |= scope.maybe_assigned
    scope.assigned, scope.maybe_assigned = meet(ends), maybe
    draft.emit(ir.If(test, bodies[0], bodies[1], pos))


def block(draft: Draft, target: Target, action: _Action, pos: Pos) -> None:
    """Run an action that may jump to its own end."""
    with draft.aside() as body:
        action()
    draft.emit(*([ir.Block(target.label, tuple(body), pos)] if target.arrivals else body))
    draft.scope.assigned = meet([draft.scope.assigned, *target.arrivals])


def _nothing() -> None:
    pass


def if_statement(draft: Draft, node: ast.If) -> None:
    then, otherwise = (partial(statements.body, draft, part) for part in (node.body, node.orelse))
    branch(draft, expressions.condition(draft, node.test), then, otherwise, draft.pos(node.test))


def _loop_body(draft: Draft, node: ast.While | ast.For, breaks: Target) -> None:
    continues = Target(ir.Label("continue"))
    draft.scope.loops.append((breaks, continues))
    block(draft, continues, partial(statements.body, draft, node.body), draft.pos(node))
    draft.scope.loops.pop()


def _with_else(
    draft: Draft, node: ast.While | ast.For, loop: Callable[[Target, Target], None]
) -> None:
    """`break` leaves the loop itself, unless it has an `else` to skip."""
    done = Target(ir.Label("loop"))
    if not node.orelse:
        loop(done, done)
        return
    breaks = Target(ir.Label("break"))

    def both() -> None:
        loop(done, breaks)
        statements.body(draft, node.orelse)

    block(draft, breaks, both, draft.pos(node))


def while_loop(draft: Draft, node: ast.While) -> None:
    def loop(done: Target, breaks: Target) -> None:
        pos = draft.pos(node.test)
        with draft.aside() as body:
            test = expressions.condition(draft, node.test)
            stop = not test if isinstance(test, bool) else build.negate(test)
            branch(draft, stop, partial(jump, draft, done, pos), _nothing, pos)
            _loop_body(draft, node, breaks)
        draft.emit(ir.Loop(done.label, tuple(body), pos))
        draft.scope.assigned = meet(done.arrivals)

    _with_else(draft, node, loop)


def for_loop(draft: Draft, node: ast.For) -> None:
    pos = draft.pos(node.iter)
    bounds, items = _course(draft, node.iter)
    counter = ir.Var(TEMPORARY, draft.solver.hole(least=Open.WIDE), pos)
    start, stop, step = (draft.convert(draft.scalar(b, pos), counter.type, pos) for b in bounds)
    step = _nonzero_step(draft, bounds[2], step, node.iter)
    known = [operators.known_integer(draft, bound) for bound in bounds]
    runs = None not in known and bool(range(*known))  # type: ignore[arg-type]

    def loop(done: Target, breaks: Target) -> None:
        before = draft.scope.assigned
        with draft.aside() as body:
            value = counter if items is None else indexing.subscript(draft, items, counter, pos)
            statements.assign_to(draft, node.target, value)
            _loop_body(draft, node, breaks)
        after = meet([draft.scope.assigned, *done.arrivals])
        draft.scope.assigned = _carry_out(draft, before, after, pos) if runs else before
        draft.emit(ir.For(done.label, counter, start, stop, step, tuple(body), pos))

    _with_else(draft, node, loop)


def _course(draft: Draft, node: ast.expr) -> tuple[list[Value], Value | None]:
    """The bounds of a loop's counter, and the items that it picks among, if it is no range."""
    pos = draft.pos(node)
    if isinstance(node, ast.Call) and not node.keywords and 1 <= len(node.args) <= 3:
        callee = expressions.value(draft, node.func)
        if isinstance(callee, Static) and callee.value is range:
            bounds = [expressions.value(draft, arg) for arg in node.args]
            return [*[Static(0)] * (len(bounds) == 1), *bounds, Static(1)][:3], None
    elif isinstance(node, ast.Tuple | ast.Name | ast.Attribute | ast.Subscript):
        if items := aggregates.items(draft, expressions.value(draft, node), pos):
            return [Static(0), Static(len(items)), Static(1)], draft.snapshot(items, pos)
    raise CompileError(
        "a `for` loop in a kernel runs over a range, or over a tuple that has items",
        pos,
        "Write `for i in range(len(a))`, and index the array.",
    )


def _nonzero_step(draft: Draft, given: Value, step: ir.Expr, node: ast.expr) -> ir.Expr:
    cause, remedy = "the step of this range is zero", "Use a step that is above or below zero."
    known, pos = operators.known_integer(draft, given), draft.pos(node)
    if known == 0:
        raise draft.error(cause, node, remedy)
    if known is None:
        step = draft.shared(step, pos)
        nonzero = ir.Op("cast", (step,), BOOL, pos)
        draft.emit(ir.Check(nonzero, message(cause, (), pos, remedy), (), pos))
    return step


def _carry_out(draft: Draft, before: Assigned, after: Assigned, pos: Pos) -> Assigned:
    """The names assigned after a loop that surely runs.

    The IR does not know that it runs, so each variable that it introduces is zeroed first.
    """
    if before is None or after is None:
        return before
    introduced = {name: draft.scope.names[name] for name in sorted(after - before)}
    plain = [name for name, held in introduced.items() if all(map(is_scalar, leaves(held)))]
    for var in [leaf for name in plain for leaf in leaves(introduced[name])]:
        assert isinstance(var, ir.Var)
        draft.emit(ir.Assign(var, ir.Op("cast", (build.FALSE,), var.type, pos), pos))
    return before.union(plain)


def match_statement(draft: Draft, node: ast.Match) -> None:
    pos = draft.pos(node.subject)
    subject = draft.snapshot(expressions.value(draft, node.subject), pos)
    matched = Target(ir.Label("match"))

    def run(case: ast.match_case) -> None:
        statements.body(draft, case.body)
        if draft.scope.assigned is not None:
            jump(draft, matched, pos)

    def enter(case: ast.match_case, captured: patterns.Captured) -> None:
        for name, value, where in captured:
            bindings.assign(draft, name, value, where)
        guard = True if case.guard is None else expressions.condition(draft, case.guard)
        branch(draft, guard, partial(run, case), _nothing, draft.pos(case.guard or case.pattern))

    def cases() -> None:
        last = exhaustive.last_needed(draft, node, subject)
        for case in node.cases:
            if draft.scope.assigned is not None:
                captured: patterns.Captured = []
                test = patterns.test(draft, case.pattern, subject, captured)
                branch(draft, case is last or test, partial(enter, case, captured), _nothing, pos)

    block(draft, matched, cases, pos)
