"""What the models say of a row, on values and on terms alike."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from surak.ir.ops import OPS
from surak_models import operations
from surak_models.kernels import subgroups, tree
from surak_models.operations.primitives import Value
from surak_proofs.ptx.rows import Row


def is_settled(row: Row, args: Sequence[Value]) -> Value:
    """Whether the operands meet an operation's precondition, and the result is specified."""
    target = row.result.name if OPS[row.name].shape == "convert" else None
    defined = operations.defined(row.name, row.type.name, *args, target=target)
    specified = operations.specified(row.name, row.type.name, *args)
    return operations.apply("and", "bool", defined, specified)


class _World:
    """All that the model of subgroups asks of a launch."""

    def __init__(self, apply: Callable[..., Value]) -> None:
        self.apply = apply


def in_subgroup(
    row: Row, lanes: Sequence[Sequence[Value]], size: int, apply: Callable[..., Value]
) -> list[Value]:
    """Each lane's result, given its operands. A reduction joins two values with `apply`."""
    node = tree.Subgroup(row.name, None, (tree.Name(row.type.name, "a"),))
    return subgroups.results(cast(Any, _World(apply)), node, lanes, size)
