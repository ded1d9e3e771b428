"""The ids of any one thread of any launch, as the manual defines them."""

import z3

from surak.analysis.intervals import Interval
from surak.ir import nodes as ir
from surak.ir.ops import MAX_SUBGROUP
from surak.ir.types import Type
from surak_proofs.ranges.worlds import every, inside
from surak_proofs.theorem import Term


def products_are_ordered(size: Term, grid: Term, corner: Term, total: Term) -> Term:
    """What is kept of `corner = block_idx * size` and `total = grid * size` for any size."""
    return every(0 <= corner, corner + size <= total, grid <= total)


def launch(index_type: Type, block: ir.Dims | None) -> tuple[Term, dict[ir.Expr, Term]]:
    """What holds of a launch, and each id as an unbounded integer. With no `block`, it is any."""
    ids: dict[ir.Expr, Term] = {}
    given = []
    for axis in range(3):
        thread, index, grid = z3.Ints(f"thread{axis} block{axis} grid{axis}")
        size = z3.IntVal(block[axis]) if block else z3.Int(f"size{axis}")
        given += [0 <= thread, thread < size, 0 <= index, index < grid]
        corner, total = index * size, grid * size
        if block is None:  # which keeps the query linear
            corner, total = z3.Ints(f"corner{axis} total{axis}")
            given.append(products_are_ordered(size, grid, corner, total))
        given.append(total <= index_type.max)  # a larger launch is refused
        named: dict[ir.IdKind, Term] = {
            "thread_idx": thread,
            "block_idx": index,
            "block_dim": size,
            "grid_dim": grid,
            "global_idx": corner + thread,
            "global_dim": total,
        }
        ids |= {ir.Id(kind, axis, index_type): number for kind, number in named.items()}
    lane, lanes, group = z3.Ints("lane lanes subgroup")
    given += [0 <= lane, lane < lanes, lanes <= MAX_SUBGROUP]
    given.append(inside(group, Interval(0, index_type.max)))
    named = {"lane_id": lane, "subgroup_size": lanes, "subgroup_id": group}
    ids |= {ir.Id(kind, 0, index_type): number for kind, number in named.items()}
    return every(*given), ids
