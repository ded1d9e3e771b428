"""The scan of a tile of numbers, a row of 32 at a time.

On `cpu` a block is one row, which is one subgroup, and values pass by shuffles. Elsewhere a
subgroup has any size, so a block takes several rows, through shared memory. Both combine the same
values in the same order.
"""

# A factory's kernel is annotated with the types that the factory is given.
# mypy: disable-error-code="valid-type"

import functools
from typing import Any

import surak as sk
from surak import Array
from surak.lib.operators import Operator
from surak.lib.reducing import ROW, TILES, reading

TILE = TILES["rows"]
BLOCK, CPU_BLOCK = (ROW, 8), (ROW, 1)
_GROUP = ROW * BLOCK[1]  # whose total is kept apart, or rounding would grow with the whole tile


@sk.func
def _shuffled(value: Any, places: int, identity: Any) -> Any:
    """The value of the thread so many places to the left."""
    left = sk.subgroup_shuffle_up(value, places)
    return left if sk.lane_id() >= places else identity


@sk.func
def _passed(value: Any, places: int, identity: Any) -> Any:
    """Each call has its own cells, and another call's barrier comes before they are used again."""
    cells, x, y = sk.shared(type(value), (BLOCK[1], ROW)), sk.thread_idx.x, sk.thread_idx.y
    cells[y, x] = value
    sk.barrier()
    return cells[y, x - places] if x >= places else identity


@sk.func
def _over_one_row(value: Any, carry: Any, combine: Any) -> tuple[Any, Any]:
    """What comes before the thread's row, and before the block's next rows."""
    return carry, combine(carry, sk.subgroup_shuffle(value, ROW - 1))


@sk.func
def _over_rows(value: Any, carry: Any, combine: Any) -> tuple[Any, Any]:
    cells, above = sk.shared(type(value), (BLOCK[1], ROW)), carry
    cells[sk.thread_idx.y, sk.thread_idx.x] = value
    sk.barrier()
    for row in range(BLOCK[1]):
        above = carry if row == sk.thread_idx.y else above
        carry = combine(carry, cells[row, ROW - 1])
    return above, carry


@functools.lru_cache(maxsize=256)
def row_scanning(operator: Operator, is_cpu: bool) -> sk.Kernel:
    combine, source, element = operator.combine, operator.source, operator.element
    shifted, carried = (_shuffled, _over_one_row) if is_cpu else (_passed, _over_rows)
    read = reading(operator)

    @sk.func
    def along_row(value: element, identity: element) -> Any:
        """Written out, as a shuffle is quick only by a constant."""
        value = combine(shifted(value, 1, identity), value)
        value = combine(shifted(value, 2, identity), value)
        value = combine(shifted(value, 4, identity), value)
        value = combine(shifted(value, 8, identity), value)
        return combine(shifted(value, 16, identity), value)

    @sk.kernel
    def scan_rows(
        x: Array[source],
        identity: element,
        through: Array[element],
        exclusive: bool,
        out: Array[element],
    ) -> None:
        """`through[b]` combines the tiles up to and including b."""
        assert sk.grid_dim.x <= len(through) <= 2**31 // TILE and len(out) == len(x)
        assert sk.grid_dim.y == 1
        before = through[sk.block_idx.x - 1] if sk.block_idx.x > 0 else identity
        start, carry = sk.block_idx.x * TILE, identity
        for group in range(0, min(TILE, len(x) - start), _GROUP):
            earlier, so_far = combine(before, carry), identity
            for first in range(0, _GROUP, ROW * sk.block_dim.y):
                i = start + group + first + sk.thread_idx.y * ROW + sk.thread_idx.x
                value = along_row(read(x, i, identity), identity)
                above, so_far = carried(value, so_far, combine)
                if exclusive:
                    value = shifted(value, 1, identity)
                if i < len(out):
                    out[i] = combine(earlier, combine(above, value))
            carry = combine(carry, so_far)

    return scan_rows
