"""Turns a seed into a well-typed kernel that cannot race, and a launch of it."""

import math
import random

from . import actions, regions, statements, tree
from .expressions import expression
from .scope import DATA, IDS, STEADY, Draft, Owner, Region, Scope, Term
from .tree import Assign, Launch, operation

SHAPES = [(1,), (3,), (7,), (19,), (33,), (45,), (64,), (67,), (100,), (131,), (261,)]
SHAPES += [(5, 7), (1, 40), (35, 3), (17, 9), (3, 4, 5), (18, 2, 3), (1, 1, 9)]
BLOCKS = [(1,), (3,), (8,), (13,), (20,), (32,), (33,), (33,), (64,), (100,)]
BLOCKS += [(5, 7), (16, 16), (1, 40), (19, 2), (8, 4), (3, 2, 5), (9, 2, 2)]


def any_launch(rng):
    if rng.random() < 0.3:
        return Launch(rng.choice(SHAPES), None)
    block, grid = rng.choice(BLOCKS), []
    for _ in block:
        room = 200 // (math.prod(block) * math.prod(grid))
        grid.append(rng.randint(1, max(1, min(room, 3))))
    return Launch(tuple(grid), block)


def id_terms(draft):
    launch, t = draft.launch, draft.index_type
    families = [("global_dim", regions.global_owners(draft), IDS)]
    if launch.block:
        families.append(("block_dim", regions.id_owners(draft, "thread_idx", launch.block), IDS))
        families.append(("grid_dim", regions.id_owners(draft, "block_idx", launch.grid), STEADY))
    terms = []
    for sizes, owners, level in families:
        # Lanes run along x, so the most can go wrong there.
        terms += [Term(x.node, level, extent=x.extent) for x in (owners[0], *owners)]
        terms.append(Term(tree.Id(t, f"{sizes}.{draft.pick(*'xyz'[: len(owners)])}"), STEADY))
    return terms


def numbering(scope, name, owners, sizes, level):
    """Defines a variable that counts through the axes of `owners`, x fastest."""
    t = scope.draft.index_type
    value = owners[-1].node
    for axis, owner in reversed(list(zip("xyz", owners[:-1], strict=False))):
        value = operation("+", operation("*", value, tree.Id(t, f"{sizes}.{axis}")), owner.node)
    rank = Owner(tree.Name(t, name), math.prod(owner.extent for owner in owners))
    scope.terms += [Term(rank.node, level, extent=rank.extent)] * 3
    return rank, Assign(rank.node, value)


def shared_array(scope, thread):
    draft = scope.draft
    t, shape = draft.any_type(), regions.shared_shape(draft, thread)
    region = Region(draft.name("tile"), t, shape, "read", (None,) * len(shape), declared=True)
    if shape == (thread.extent,):
        element = tree.Element(t, region.name, (thread.node,))
        filling = Assign(element, expression(scope, t, DATA, 1))
    else:
        filling = actions.fill(scope, region, thread.node, thread.extent)
    draft.phase_choices.append(regions.shared_uses(draft, region, thread))
    return [tree.Declare(region.name, "shared", t, shape), filling]


def sharing(scope):
    """Sets up the arrays through which the threads of a block talk, up to the first barrier."""
    draft, launch = scope.draft, scope.draft.launch
    threads = regions.id_owners(draft, "thread_idx", launch.block)
    blocks = regions.id_owners(draft, "block_idx", launch.grid)
    thread, define_thread = numbering(scope, "t", threads, "block_dim", IDS)
    block, define_block = numbering(scope, "b", blocks, "grid_dim", STEADY)
    lines = [define_thread, define_block]
    for _ in range(draft.pick(1, 1, 2)):
        if draft.chance(0.8):
            lines += shared_array(scope, thread)
        else:
            draft.phase_choices.append(regions.new_exchange(draft, thread, block))
    return lines + actions.barrier(scope)


def opening(scope):
    draft = scope.draft
    draft.rank, define = numbering(scope, "i", regions.global_owners(draft), "global_dim", IDS)
    count = draft.scalar(draft.index_type, draft.value(draft.index_type, "near"))
    others = [draft.scalar(t, draft.value(t)) for t in draft.rng.sample(draft.types, 2)]
    scope.terms += [Term(node, STEADY) for node in (count, *others)]
    return [define] + [line for _ in range(draft.pick(2, 3, 4)) for line in actions.define(scope)]


def kernel_body(draft):
    barriers = bool(draft.launch.block) and draft.chance(0.6)
    scope = Scope(draft, id_terms(draft), converged=barriers, jumps={"return": None})
    lines = opening(scope)
    if barriers:
        lines += sharing(scope)
    while draft.fuel > 3:
        lines += statements.statement(scope)
    known = [x for x in scope.terms if x.assignable or not x.extent]
    lines += statements.block(scope, None, 1, "return")
    return lines + actions.observe(scope, [x for x in known if is_variable(x)])


def is_variable(term):
    return isinstance(term.node, tree.Name) and not term.node.name.startswith("p_")


def generate(seed):
    rng = random.Random(seed)
    draft = Draft(rng, any_launch(rng))
    body = tuple(kernel_body(draft))
    for t, rows in draft.observed.items():
        shape = (rows, draft.launch.threads)
        draft.array(f"seen_{t}", t, shape, True, [7 if t == "i64" else 7.0] * math.prod(shape))
    helpers = tuple(signature.helper for signature in draft.signatures)
    case = tree.Case(draft.launch, draft.index_type, tuple(draft.arguments), body, helpers)
    return tree.pruned(case)
