"""What the lanes of a subgroup get from an operation that they do together."""

import operator
from collections.abc import Callable, Sequence

from surak_models.kernels import tree
from surak_models.kernels.expressions import World
from surak_models.kernels.tree import Value

_SOURCES: dict[str, Callable[[int, int], int]] = {
    "shuffle": lambda lane, b: b,
    "shuffle_up": operator.sub,
    "shuffle_down": operator.add,
    "shuffle_xor": operator.xor,
}


def results(
    world: World, node: tree.Subgroup, lanes: Sequence[Sequence[Value]], size: int
) -> list[Value]:
    """Given each lane's operands. A block's last subgroup may have fewer than `size` lanes."""
    if node.name == "barrier":
        return [None] * len(lanes)
    values = [operands[0] for operands in lanes]
    if node.name in _SOURCES:
        sources = [_SOURCES[node.name](lane, b) for lane, (_, b) in enumerate(lanes)]
        return [values[s if 0 <= s < len(lanes) else lane] for lane, s in enumerate(sources)]
    return [_common(world, node, values, size)] * len(lanes)


def _common(world: World, node: tree.Subgroup, values: list[Value], size: int) -> Value:
    match node.name:
        case "any":
            return any(values)
        case "all":
            return all(values)
        case "ballot":
            return sum(vote << lane for lane, vote in enumerate(values))
    name, t, distance = node.name.removeprefix("reduce_"), node.operands[0].type, size // 2
    while distance:
        for lane in range(min(distance, len(values) - distance)):
            values[lane] = world.apply(name, t, values[lane], values[lane + distance])
        distance //= 2
    return values[0]
