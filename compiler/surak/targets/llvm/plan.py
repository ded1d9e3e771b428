"""The choices that shape a kernel's vector code: the lanes' axis, their number, and the work."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from surak.analysis import uniformity
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import THREAD_IDS

_ASSUMED_TRIPS = 256
_FAST_FORM_OPERATIONS = 3000  # beyond this, a second form of the code costs too long to compile


@dataclass(frozen=True)
class Machine:
    """What the choices depend on."""

    vector_bytes: int = 32


@dataclass(frozen=True)
class Plan:
    axis: int
    width: int
    has_fast_form: bool
    work: int  # a guess at the operations in one unit of work

    @property
    def axes(self) -> tuple[int, int, int]:
        """From the one that runs fastest to the slowest."""
        a, b = (axis for axis in range(3) if axis != self.axis)
        return self.axis, a, b


def plan(body: ir.Body, block: ir.Dims | None, machine: Machine) -> Plan:
    axis = _lane_axis(body, block)
    width = _width(body, machine)
    if block is not None:
        width = min(width, 1 << (block[axis] - 1).bit_length())
    statements = list(_weighted(body, 1))
    work = sum(weight * (1 + walk.size(*walk.operands(stmt))) for stmt, weight in statements)
    size = sum(1 + walk.size(*walk.operands(stmt)) for stmt, _ in statements)
    threads = width if block is None else math.prod(block)
    return Plan(axis, width, size <= _FAST_FORM_OPERATIONS, min(max(work, 1) * threads, 1 << 30))


def _weighted(body: ir.Body, weight: int) -> Iterator[tuple[ir.Stmt, int]]:
    """Each statement, with a guess at how often it runs."""
    for stmt in body:
        yield stmt, weight
        for inner in walk.bodies(stmt):
            yield from _weighted(
                inner, weight * (_ASSUMED_TRIPS if isinstance(stmt, ir.Loop) else 1)
            )


def _lane_axis(body: ir.Body, block: ir.Dims | None) -> int:
    """The axis along which neighbouring threads touch neighbouring memory most."""
    ids = (expr for expr in walk.expressions(body) if isinstance(expr, ir.Id))
    used = sorted({id_.axis for id_ in ids if id_.kind in THREAD_IDS})
    used = [axis for axis in used if block is None or block[axis] > 1]
    if len(used) < 2:
        return used[0] if used else 0

    def cost(axis: int) -> float:
        indices = uniformity.analyse(body, uniformity.lane_group(axis)).indices
        total = sum(
            weight * (1 if _is_consecutive(indices[stmt]) else 8)
            for stmt, weight in _weighted(body, 1)
            if isinstance(stmt, ir.Access) and stmt in indices
        )
        return (total + 1) / (1 if block is None else min(block[axis], 8))

    return min(used, key=cost)


def _is_consecutive(index: list[uniformity.Shape]) -> bool:
    return all(shape == 0 for shape in index[:-1]) and index[-1] in (-1, 0, 1)


def _width(body: ir.Body, machine: Machine) -> int:
    import os

    return int(os.environ.get("W", 16))
