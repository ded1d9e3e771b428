"""How a kernel's accesses would lie in memory, with lanes along each axis of its launch."""

from collections.abc import Iterator

from surak.analysis import uniformity
from surak.analysis.uniformity import Shape, Uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import THREAD_IDS
from surak.ir.variant import Variant, array_params

_ASSUMED_TRIPS = 256
_SCATTERED_COST = 8  # against an access to neighbours


def weighted(body: ir.Body, weight: int = 1) -> Iterator[tuple[ir.Stmt, int]]:
    """Each statement, with a guess at how often it runs."""
    for stmt in body:
        yield stmt, weight
        for inner in walk.bodies(stmt):
            yield from weighted(
                inner, weight * (_ASSUMED_TRIPS if isinstance(stmt, ir.Loop) else 1)
            )


class Patterns:
    def __init__(self, kernel: ir.Kernel, variant: Variant) -> None:
        self._body = kernel.body
        pairs = zip(array_params(kernel), variant.layouts, strict=True)
        self._by_columns = {array for array, layout in pairs if layout == "columns"}
        ids = (expr for expr in walk.expressions(kernel.body) if isinstance(expr, ir.Id))
        self._used = sorted({id_.axis for id_ in ids if id_.kind in THREAD_IDS})
        self._facts: dict[int, Uniformity] = {}

    def facts(self, axis: int) -> Uniformity:
        if axis not in self._facts:
            self._facts[axis] = uniformity.analyse(self._body, uniformity.lane_group(axis))
        return self._facts[axis]

    def _accesses(self, axis: int) -> Iterator[tuple[ir.Access, int]]:
        for stmt, weight in weighted(self._body):
            if isinstance(stmt, ir.Access) and stmt in self.facts(axis).indices:
                yield stmt, weight

    def _steps(self, access: ir.Access, axis: int) -> list[Shape]:
        """Of each index from one thread to the next, starting with the axis that has no gaps."""
        steps = self.facts(axis).indices[access][: access.array.rank]
        return steps if access.array in self._by_columns else steps[::-1]

    def _is_near(self, access: ir.Access, axis: int) -> bool:
        nearest, *others = self._steps(access, axis)
        return nearest in (-1, 0, 1) and all(step == 0 for step in others)

    def _moves(self, access: ir.Access, axis: int) -> bool:
        return any(step != 0 for step in self._steps(access, axis))

    def lane_axis(self, block: ir.Dims | None) -> int:
        """The axis along which neighbouring threads touch neighbouring memory most."""
        used = [axis for axis in self._used if block is None or block[axis] > 1]
        if len(used) < 2:
            return used[0] if used else 0

        def cost(axis: int) -> float:
            total = sum(
                weight * (1 if self._is_near(access, axis) else _SCATTERED_COST + _writes(access))
                for access, weight in self._accesses(axis)
            )
            return (total + 1) / (1 if block is None else min(block[axis], 8))

        return min(used, key=cost)

    def shares_down_rows(self, axis: int) -> bool:
        """Whether a vector touches much memory that the same vector of the next row does too.

        A transpose takes one element from each of many lines, and a product a whole strip.
        """
        down = int(axis == 0)

        def is_shared(access: ir.Access, weight: int) -> bool:
            if self._moves(access, down):
                return self._is_near(access, down) and not self._is_near(access, axis)
            return weight > 1 and self._moves(access, axis)

        return down in self._used and any(
            access.array.space == "global" and is_shared(access, weight)
            for access, weight in self._accesses(axis)
        )

    def scattered(self, axis: int) -> int:
        """How many more accesses take an instruction for each lane than do not."""

        def is_whole(access: ir.Access) -> bool:
            has_gaps = access.array.type.kind == "aggregate" and self._moves(access, axis)
            return self._is_near(access, axis) and not has_gaps

        return sum(-1 if is_whole(access) else 1 for access, _ in self._accesses(axis))

    def goes_by_lane(self, axis: int) -> bool:
        """Whether some index follows no pattern."""
        indices = self.facts(axis).indices.values()
        return any(not isinstance(shape, int) for index in indices for shape in index)


def _writes(access: ir.Access) -> bool:
    """Of a scattered load and a scattered store, the load is the better."""
    return not isinstance(access, ir.Load)
