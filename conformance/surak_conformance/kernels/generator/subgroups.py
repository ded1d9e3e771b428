"""Makes what a subgroup does together. The scope must be one that a whole block reaches."""

import math

from surak_conformance.kernels.build import convert, literal, operation
from surak_conformance.kernels.generator.actions import bind, observe
from surak_conformance.kernels.generator.expressions import condition, expression
from surak_conformance.kernels.generator.scope import DATA, IDS, STEADY, Lines, Scope
from surak_conformance.kernels.generator.splits import small
from surak_models.kernels import tree
from surak_models.kernels.tree import Expression, Subgroup
from surak_models.operations.scalars import INTEGERS, NUMBERS


def collective(scope: Scope) -> Lines:
    options = {_shuffle: 5, _vote: 2, _reduction: 6, _broadcast: 1, _in_some_subgroups: 1.5}
    return scope.draft.weighted(options)(scope)


def _shuffle(scope: Scope) -> Lines:
    draft = scope.draft
    name = draft.pick("shuffle", "shuffle_up", "shuffle_down", "shuffle_xor")
    value = expression(scope, draft.stored_type(), draft.pick(IDS, DATA), 1)
    lines: Lines = []
    if value.type in draft.aggregates:
        named = bind(scope, value, DATA)
        lines, value = [named], named.target
    lane: Expression = literal("i32", draft.pick(1, 0, 2, 3, 16, 31, 32, -1))
    if draft.chance(0.5):
        lane = operation("-", small(scope, "i32", draft.pick(STEADY, IDS), 40), 3)
    return [*lines, Subgroup(name, scope.variable(value.type, DATA), (value, lane))]


def _vote(scope: Scope) -> Lines:
    name, test = scope.draft.pick("any", "all", "ballot"), condition(scope, DATA)
    return [Subgroup(name, scope.variable("u64" if name == "ballot" else "bool", DATA), (test,))]


def _reduction(scope: Scope) -> Lines:
    draft, t = scope.draft, scope.draft.any_type(NUMBERS)
    name = draft.pick("add", "min", "max", *(("and", "or", "xor") if t in INTEGERS else ()))
    value = expression(scope, t, draft.pick(IDS, DATA), 1)
    return [Subgroup(f"reduce_{name}", scope.variable(t, DATA), (value,))]


def _broadcast(scope: Scope) -> Lines:
    """Each subgroup's first lane tells the rest a value through memory, between two barriers."""
    draft, t = scope.draft, scope.draft.stored_type()
    name, threads = draft.name("lanes"), math.prod(draft.launch.block)
    slot = tree.Element(t, name, (tree.Id(draft.index_type, "subgroup_id()"),))
    is_first = operation("==", tree.Id(draft.index_type, "lane_id()"), 0)
    write = tree.If(is_first, (tree.Assign(slot, expression(scope, t, DATA, 1)),))
    wait = Subgroup("barrier")
    return [tree.Declare(name, "shared", t, (threads,)), write, wait, bind(scope, slot, DATA), wait]


def _in_some_subgroups(scope: Scope) -> Lines:
    draft, inner = scope.draft, scope.parted()
    number = convert("i32", tree.Id(draft.index_type, "subgroup_id()"))
    test = operation("==", operation("&", number, 1), draft.below(2))
    lines = draft.pick(_shuffle, _vote, _reduction)(inner)
    return [tree.If(test, (*lines, *observe(inner, [inner.terms[-1].node])))]
