"""Makes arrays, each with a rule for its use that keeps the kernel free of races."""

import dataclasses

from . import tree
from .scalars import ATOMICS, INTEGERS, TYPES
from .scope import Owner, Region
from .tree import literal, operation

COMMUTING = ("add", "sub", "min", "max", "and", "or", "xor", "inc", "dec")
ATOMIC_INTEGERS = tuple(t for t in ATOMICS if t in INTEGERS)


def any_size(draft):
    n = draft.launch.threads
    return max(1, draft.pick(1, 2, 5, 8, 16, 33, n // 2, n - 1, n - 1, n, n, n + 1, 2 * n + 1))


def any_shape(draft):
    shape = [any_size(draft)] + [draft.pick(1, 2, 3, 4) for _ in range(draft.pick(0, 0, 0, 1, 2))]
    draft.rng.shuffle(shape)
    return tuple(shape)


def permuted(draft, rank):
    order = draft.rng.sample(range(rank.extent), rank.extent)
    t = draft.pick("i16", "i32", "u32", "i64", "u64")
    name = draft.array(draft.name("order"), t, (rank.extent,), False, order)
    return Owner(tree.Element(t, name, (rank.node,)), rank.extent)


def spread(draft, rank):
    """Another numbering in which no two threads have the same number."""
    node, count = rank.node, rank.extent
    c = draft.pick(1, 2, 3, 5)
    match draft.pick(*["same"] * 4, *"back shifted strided turned paired permuted cast".split()):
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
            return permuted(draft, rank)
        case "cast":
            narrowest = "u8" if count <= 256 else "i16"
            return Owner(tree.Cast(draft.pick(narrowest, "u32", "i64", "u64"), node), count)
    return rank


def id_owners(draft, name, sizes):
    return [
        Owner(tree.Id(draft.index_type, f"{name}.{axis}"), size)
        for axis, size in zip("xyz", sizes, strict=False)
    ]


def global_owners(draft):
    grid, block = draft.launch.grid, draft.launch.block
    sizes = [a * b for a, b in zip(grid, block, strict=True)] if block else grid
    return id_owners(draft, "global_idx", sizes)


def new_input(draft, types=TYPES):
    t = draft.any_type(types)
    shape = any_shape(draft) if draft.chance(0.97) else (0,)
    name = draft.array(draft.name("a"), t, shape, False)
    draft.regions.append(Region(name, t, shape, "input", (None,) * len(shape)))
    return draft.regions[-1]


def fitting_size(draft, owner):
    if owner is None:
        return draft.pick(1, 2, 3, 4)
    return max(1, owner.extent + draft.pick(0, 0, 0, 2, -1, -1, -5))


def new_output(draft):
    owners = global_owners(draft)[::-1] if draft.chance(0.4) else [spread(draft, draft.rank)]
    owners += [None] * min(draft.pick(0, 0, 1, 2), 3 - len(owners))
    if draft.chance(0.5):
        draft.rng.shuffle(owners)
    t, shape = draft.any_type(), tuple(fitting_size(draft, owner) for owner in owners)
    region = Region(draft.array(draft.name("out"), t, shape, True), t, shape, "own", tuple(owners))
    draft.regions.append(region)
    if draft.chance(0.12):
        draft.arguments.append(tree.Alias(draft.name("again"), region.name))
        draft.regions.append(dataclasses.replace(region, name=draft.arguments[-1].name))
    return region


def new_totals(draft):
    """An array that any thread may update anywhere, in a way that leaves order unseen."""
    use = draft.pick(*COMMUTING, "add", "flag", "flag")
    t = draft.any_type(TYPES if use == "flag" else ATOMIC_INTEGERS)
    shape = any_shape(draft)
    name = draft.array(draft.name("totals"), t, shape, True)
    draft.regions.append(Region(name, t, shape, use, (None,) * len(shape)))
    return draft.regions[-1]


def shared_shape(draft, thread):
    n, block = thread.extent, draft.launch.block
    tile = [block[::-1], (*block[:0:-1], block[0] + 1)] * (len(block) - 1)
    return draft.pick((n,), (n,), (n + 1,), (2 * n,), (4,), (2, n), (n, 3), *tile)


def shared_uses(draft, region, thread):
    """The rules, any one of which may hold between two barriers, for a shared array."""
    free = region.owners
    widest = max(range(len(free)), key=region.shape.__getitem__)
    owned = [(*free[:widest], spread(draft, thread), *free[widest + 1 :]) for _ in range(2)]
    if len(free) == len(draft.launch.block):
        owned.append(tuple(id_owners(draft, "thread_idx", draft.launch.block)[::-1]))
    return uses(draft, region, owned)


def new_exchange(draft, thread, block):
    """The same for a global array in which each block has a row."""
    t, shape = draft.any_type(), (block.extent, thread.extent)
    region = Region(
        draft.array(draft.name("rows"), t, shape, True), t, shape, "read", (block, None)
    )
    return uses(draft, region, [(block, spread(draft, thread)) for _ in range(2)])


def uses(draft, region, owned):
    options = [dataclasses.replace(region, use="own", owners=owners) for owners in owned]
    options.append(region)
    if region.type in ATOMIC_INTEGERS:
        options.append(dataclasses.replace(region, use=draft.pick(*COMMUTING)))
    return options


def fixed_operand(region):
    """What all threads must store in a flag, or give as the limit of an inc or a dec."""
    return literal(region.type, 5)
