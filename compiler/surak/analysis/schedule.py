"""Which outputs depend on the order in which threads happen to run."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from surak.ir import nodes as ir
from surak.ir import walk

_Node = ir.Var | ir.Array | ir.Label

# Updates of one family give the same final value in any order, up to rounding for float sums.
_FAMILIES = {"add": "sum", "sub": "sum", "min": "min", "max": "max"}
_FAMILIES |= {"and": "and", "or": "or", "xor": "xor"}


@dataclass(frozen=True)
class Dependence:
    ordered: frozenset[ir.Array]  # the contents may be anything that some order of threads gives
    rounded: frozenset[ir.Array]  # the contents depend on the order of a float sum or tie


def dependence(kernel: ir.Kernel, aliases: Mapping[ir.Array, ir.Array]) -> Dependence:
    """Follow atomics' results through data, indices and control, ignoring the order of lines."""
    body = walk.rename(kernel.body, aliases)
    graph = _Graph()
    graph.body(body, [])
    results: list[_Node] = []
    rounded: list[_Node] = []
    families: defaultdict[ir.Array, set[object]] = defaultdict(set)
    for atomic in walk.find(body, ir.Atomic):
        results.extend([atomic.target] if atomic.target else [])
        rounded.extend([atomic.array] if atomic.array.type.is_float else [])
        families[atomic.array].add(_family(atomic))
    results.extend(array for array, kinds in families.items() if len(kinds) > 1 or None in kinds)

    def arrays(roots: list[_Node]) -> frozenset[ir.Array]:
        reached = graph.reach(roots)
        params = (param for param in kernel.params if isinstance(param, ir.Array))
        return frozenset(array for array in params if aliases.get(array, array) in reached)

    return Dependence(arrays(results), arrays(rounded))


def _family(atomic: ir.Atomic) -> object:
    if atomic.name in ("inc", "dec") and isinstance(atomic.args[0], ir.Const):
        return atomic.name, atomic.args[0]
    return _FAMILIES.get(atomic.name)


class _Graph:
    def __init__(self) -> None:
        self._edges: defaultdict[_Node, set[_Node]] = defaultdict(set)

    def body(self, body: ir.Body, control: list[_Node]) -> None:
        for stmt in body:
            inputs = [*control, *walk.variables(*walk.operands(stmt))]
            outputs: list[_Node | None] = [walk.target(stmt)]
            if isinstance(stmt, ir.Load):
                inputs.append(stmt.array)
            elif isinstance(stmt, ir.Store | ir.Atomic):
                outputs.append(stmt.array)
            elif isinstance(stmt, ir.Exit):
                outputs.append(stmt.label)  # whether it is taken governs what it would skip
            for node in inputs:
                self._edges[node].update(output for output in outputs if output is not None)
            for inner in walk.bodies(stmt):
                repeats = isinstance(stmt, ir.Loop | ir.For)
                self.body(inner, [*inputs, *walk.escapes(inner)] if repeats else inputs)
            control = list(dict.fromkeys([*control, *walk.escapes([stmt])]))

    def reach(self, roots: list[_Node]) -> set[_Node]:
        reached, pending = set(roots), list(roots)
        while pending:
            fresh = self._edges[pending.pop()] - reached
            reached |= fresh
            pending.extend(fresh)
        return reached
