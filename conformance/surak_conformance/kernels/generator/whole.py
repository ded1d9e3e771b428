"""Makes a whole kernel that is well typed and cannot race, and a launch of it."""

import math
from collections.abc import Callable, Sequence, Set

from surak.features import Feature
from surak_conformance.kernels.build import filled, operation, pruned
from surak_conformance.kernels.generator import actions, aggregates, regions, statements
from surak_conformance.kernels.generator.choices import Choices
from surak_conformance.kernels.generator.draft import Draft, Owner, Region
from surak_conformance.kernels.generator.expressions import expression
from surak_conformance.kernels.generator.scope import DATA, IDS, STEADY, Lines, Scope, Term
from surak_models.kernels import tree
from surak_models.kernels.tree import Assign, Launch

# Fuel is roughly a number of statements. Compiling takes most of a run, and grows faster than a
# kernel does, so most are small.
_FUEL = {1: 25, 2: 38, 3: 23, 4: 8, 6: 3, 10: 2, 18: 1}

_SHAPES: list[tuple[int, ...]] = [(n,) for n in (1, 3, 7, 19, 33, 45, 64, 67, 100, 131, 261)]
_SHAPES += [(5, 7), (1, 40), (35, 3), (17, 9), (3, 4, 5), (18, 2, 3), (1, 1, 9)]
_BLOCKS: list[tuple[int, ...]] = [(n,) for n in (1, 3, 4, 5, 8, 8, 13, 20, 32, 33, 33, 64, 100)]
_BLOCKS += [(5, 7), (16, 9), (1, 40), (19, 2), (4, 2), (8, 4), (3, 2, 5), (9, 2, 2)]

_ASSIGNING = (Assign, tree.Subgroup)


def generate(
    below: Callable[[int], int], most_fuel: int, lacks: Set[Feature] = frozenset()
) -> tree.Case:
    choices = Choices(below)
    draft = Draft(below, _any_launch(choices), min(choices.weighted(_FUEL), most_fuel), lacks)
    if draft.chance(0.3):
        for _ in range(1 if draft.is_small else 2):
            aggregates.declare(draft)
    body = tuple(_body(draft))
    for t, rows in draft.observed.items():
        shape = (rows, draft.launch.threads)
        draft.array(
            f"seen_{t}", t, shape, True, [filled(draft.aggregates, t, 7)] * math.prod(shape)
        )
    helpers = tuple(signature.helper for signature in draft.signatures)
    types = tuple(draft.aggregates.values())
    arguments = tuple(draft.arguments)
    return pruned(
        tree.Case(draft.launch, arguments, body, helpers, types, draft.index_type, draft.trap)
    )


def _any_launch(choices: Choices) -> Launch:
    if not choices.chance(0.75):
        return Launch(choices.pick(*_SHAPES))
    block = choices.pick(*_BLOCKS)
    grid: list[int] = []
    for _ in block:
        room = 130 // (math.prod(block) * math.prod(grid))
        grid.append(choices.between(1, max(1, min(room, 3))))
    return Launch(tuple(grid), block)


def _body(draft: Draft) -> Lines:
    together = bool(draft.launch.block) and draft.chance(0.6)
    scope = Scope(draft, _id_terms(draft), converged=together, jumps={"return": None})
    lines = _opening(scope)
    if together and draft.chance(0.55):
        lines += _sharing(scope)
    while draft.fuel > 1:
        lines += statements.statement(scope)
    known = [x.node for x in scope.terms if x.assignable or not x.extent]
    if draft.fuel > 0:
        lines += statements.block(scope, None, 1, "return")
    # The opening lines only copy ids and data, and each store is more code to compile.
    changed = {_root(x.target) for x in tree.walk(tuple(lines[2:])) if isinstance(x, _ASSIGNING)}
    changed.update(x for node in lines if isinstance(node, tree.Unpack) for x in node.targets)
    return lines + actions.observe(scope, [x for x in known if x in changed])


def _root(place: tree.Place | None) -> tree.Place | None:
    return _root(place.whole) if isinstance(place, tree.Part) else place


def _id_terms(draft: Draft) -> list[Term]:
    launch, t = draft.launch, draft.index_type
    families = [("global_dim", regions.global_owners(draft), IDS)]
    terms = []
    if launch.block:
        families.append(("block_dim", regions.id_owners(draft, "thread_idx", launch.block), IDS))
        families.append(("grid_dim", regions.id_owners(draft, "block_idx", launch.grid), STEADY))
        name = draft.pick("lane_id()", "subgroup_id()", "subgroup_size()")
        terms.append(Term(tree.Id(t, name), STEADY if name == "subgroup_size()" else IDS))
    for sizes, owners, level in families:
        # Lanes run along x, so the most can go wrong there.
        terms += [Term(x.node, level, extent=x.extent) for x in (owners[0], *owners)]
        terms.append(Term(tree.Id(t, f"{sizes}.{draft.pick(*'xyz'[: len(owners)])}"), STEADY))
    return terms


def _numbering(
    scope: Scope, name: str, owners: Sequence[Owner], sizes: str, level: int
) -> tuple[Owner, Assign]:
    """Defines a variable that counts through the axes of `owners`, x fastest."""
    t = scope.draft.index_type
    value = owners[-1].node
    for axis, owner in reversed(list(zip("xyz", owners[:-1], strict=False))):
        value = operation("+", operation("*", value, tree.Id(t, f"{sizes}.{axis}")), owner.node)
    variable, extent = tree.Name(t, name), math.prod(owner.extent for owner in owners)
    scope.terms += [Term(variable, level, extent=extent)] * 3
    return Owner(variable, extent), Assign(variable, value)


def _opening(scope: Scope) -> Lines:
    draft = scope.draft
    _, define = _numbering(scope, "i", regions.global_owners(draft), "global_dim", IDS)
    count = draft.scalar(draft.index_type, draft.value(draft.index_type, "near"))
    others = [draft.scalar(t, draft.value(t)) for t in draft.shuffled(draft.types, 2)]
    scope.terms += [Term(node, STEADY) for node in (count, *others)]
    # Without data of its own, a thread's arithmetic would seldom meet an edge value.
    t = draft.stored_type()
    name = draft.array(draft.name("a"), t, (draft.launch.threads,), False)
    lines: Lines = [define, actions.bind(scope, tree.Element(t, name, (draft.rank.node,)), DATA)]
    for _ in range(draft.chance(0.3) if draft.is_small else 2):
        lines += actions.define(scope)
    return lines


def _sharing(scope: Scope) -> Lines:
    """Sets up the arrays through which the threads of a block talk, up to the first barrier."""
    draft, launch = scope.draft, scope.draft.launch
    threads = regions.id_owners(draft, "thread_idx", launch.block)
    blocks = regions.id_owners(draft, "block_idx", launch.grid)
    thread, define_thread = _numbering(scope, "t", threads, "block_dim", IDS)
    block, define_block = _numbering(scope, "b", blocks, "grid_dim", STEADY)
    lines: Lines = [define_thread, define_block]
    for _ in range(1 if draft.is_small else draft.pick(1, 2)):
        if draft.chance(0.2):
            draft.phase_choices.append(regions.new_exchange(draft, thread, block))
        else:
            lines += _shared_array(scope, thread)
    return lines + actions.barrier(scope)


def _shared_array(scope: Scope, thread: Owner) -> Lines:
    draft = scope.draft
    t, shape = draft.stored_type(), regions.shared_shape(draft, thread)
    region = Region(draft.name("tile"), t, shape, "read", (None,) * len(shape), declared=True)
    filling: tree.Statement
    if shape == (thread.extent,):
        filling = Assign(
            tree.Element(t, region.name, (thread.node,)), expression(scope, t, DATA, 1)
        )
    else:
        filling = actions.fill(scope, region, thread.node, thread.extent)
    draft.phase_choices.append(regions.shared_uses(draft, region, thread))
    return [tree.Declare(region.name, "shared", t, shape), filling]
