"""Makes arrays, each with a rule for its use that keeps the kernel free of races."""

import dataclasses
from collections.abc import Sequence

from surak_conformance.kernels.build import operation
from surak_conformance.kernels.generator.draft import TYPES, Draft, Owner, Region
from surak_models.kernels import tree
from surak_models.operations.scalars import FLOATS

COMMUTING = ("add", "sub", "min", "max", "and", "or", "xor", "inc", "dec")
WORDS = ("i32", "u32", "i64", "u64")
ATOMICS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(WORDS, (*COMMUTING, "exch", "cas")),
    **dict.fromkeys(FLOATS, ("add", "sub", "min", "max", "exch")),
}

Owners = tuple[Owner | None, ...]


def _any_shape(draft: Draft) -> tuple[int, ...]:
    n = draft.launch.threads
    size = max(1, draft.pick(1, 2, 5, 8, 16, 33, n // 2, n - 1, n - 1, n, n, n + 1, 2 * n + 1))
    others = [draft.pick(1, 2, 3, 4) for _ in range(draft.weighted({0: 7, 1: 2, 2: 0.7}))]
    return tuple(draft.shuffled([size, *others]))


def _permuted(draft: Draft, rank: Owner) -> Owner:
    order = draft.bulk().shuffled(range(rank.extent))
    t = draft.pick("i16", *WORDS)
    name = draft.array(draft.name("order"), t, (rank.extent,), False, order)
    return Owner(tree.Element(t, name, (rank.node,)), rank.extent)


def _spread(draft: Draft, rank: Owner) -> Owner:
    """Another numbering in which no two threads have the same number."""
    node, count = rank.node, rank.extent
    c = draft.pick(1, 2, 3, 5)
    match draft.pick(*["same"] * 5, *"back shifted strided turned paired permuted cast".split()):
        case "back":
            return Owner(operation("-", count - 1, node), count)
        case "shifted":
            return Owner(operation("+", node, draft.scalar(node.type, c)), count + c)
        case "strided":
            return Owner(operation("+", operation("*", node, c), c - 1), count * c)
        case "turned":
            return Owner(operation("%", operation("+", node, c), count), count)
        case "paired":
            return Owner(operation("^", node, 1), count + count % 2)
        case "permuted":
            return _permuted(draft, rank)
        case "cast":
            narrowest = "u8" if count <= 256 else "i16"
            return Owner(tree.Cast(draft.pick(narrowest, "u32", "i64", "u64"), node), count)
    return rank


def id_owners(draft: Draft, name: str, sizes: Sequence[int]) -> list[Owner]:
    return [
        Owner(tree.Id(draft.index_type, f"{name}.{axis}"), size)
        for axis, size in zip("xyz", sizes, strict=False)
    ]


def global_owners(draft: Draft) -> list[Owner]:
    grid, block = draft.launch.grid, draft.launch.block
    sizes = [a * b for a, b in zip(grid, block, strict=True)] if block else grid
    return id_owners(draft, "global_idx", sizes)


def new_input(draft: Draft, t: str) -> Region:
    shape = (0,) if draft.chance(0.03) else _any_shape(draft)
    name = draft.array(draft.name("a"), t, shape, False)
    draft.regions.append(Region(name, t, shape, "input", (None,) * len(shape)))
    return draft.regions[-1]


def _fitting_size(draft: Draft, owner: Owner | None) -> int:
    if owner is None:
        return draft.pick(1, 2, 3, 4)
    return max(1, owner.extent + draft.pick(0, 0, 0, 2, -1, -1, -5))


def new_output(draft: Draft, t: str) -> Region:
    own = global_owners(draft)[::-1] if draft.chance(0.4) else [_spread(draft, draft.rank)]
    owners = [*own, *[None] * min(draft.weighted({0: 6, 1: 2, 2: 0.7}), 3 - len(own))]
    if draft.chance(0.5):
        owners = draft.shuffled(owners)
    shape = tuple(_fitting_size(draft, owner) for owner in owners)
    region = Region(draft.array(draft.name("out"), t, shape, True), t, shape, "own", tuple(owners))
    draft.regions.append(region)
    if draft.chance(0.12):
        draft.arguments.append(tree.Alias(draft.name("again"), region.name))
        draft.regions.append(dataclasses.replace(region, name=draft.arguments[-1].name))
    return region


def new_totals(draft: Draft) -> Region:
    """An array that any thread may update anywhere, in a way that leaves order unseen."""
    use = draft.pick(*COMMUTING, "add", "flag", "flag")
    t = draft.any_type(TYPES) if use == "flag" else draft.pick(*draft.with_atomics(WORDS))
    shape = _any_shape(draft)
    name = draft.array(draft.name("totals"), t, shape, True)
    draft.regions.append(Region(name, t, shape, use, (None,) * len(shape)))
    return draft.regions[-1]


def shared_shape(draft: Draft, thread: Owner) -> tuple[int, ...]:
    n, block = thread.extent, draft.launch.block
    tiles = [block[::-1], (*block[:0:-1], block[0] + 1)] * (len(block) - 1)
    return draft.pick(*[(n,)] * 5, (n + 1,), (2 * n,), (4,), (2, n), (n, 3), *tiles)


def shared_uses(draft: Draft, region: Region, thread: Owner) -> list[Region]:
    """The rules, any one of which may hold between two barriers, for a shared array."""
    free = region.owners
    widest = max(range(len(free)), key=region.shape.__getitem__)
    owned = [(*free[:widest], _spread(draft, thread), *free[widest + 1 :]) for _ in range(2)]
    if len(free) == len(draft.launch.block):
        owned.append(tuple(id_owners(draft, "thread_idx", draft.launch.block)[::-1]))
    return _uses(draft, region, owned)


def new_exchange(draft: Draft, thread: Owner, block: Owner) -> list[Region]:
    """The same for a global array in which each block has a row."""
    t, shape = draft.stored_type(), (block.extent, thread.extent)
    name = draft.array(draft.name("rows"), t, shape, True)
    region = Region(name, t, shape, "read", (block, None))
    return _uses(draft, region, [(block, _spread(draft, thread)) for _ in range(2)])


def _uses(draft: Draft, region: Region, owned: Sequence[Owners]) -> list[Region]:
    options = [region, *(dataclasses.replace(region, use="own", owners=own) for own in owned)]
    if region.type in draft.with_atomics(WORDS):
        options.append(dataclasses.replace(region, use=draft.pick(*COMMUTING)))
    return options
