"""The values along one path through the generated code, and the joining of paths."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from surak.ir import nodes as ir
from surak.ir.types import BOOL, Type
from surak.targets.llvm.builder import Block
from surak.targets.llvm.lanes import Lanes, Value


class Mask(enum.Enum):
    MASK = enum.auto()


MASK = Mask.MASK


@dataclass(eq=False)
class Meeting:
    """A place where lanes that went different ways come together.

    Lanes that arrive early are *parked*: their mask, and their values of `variables`, are put by.
    `edges` are the paths on which no lane is left running, and which therefore come here.
    """

    variables: list[ir.Var]
    is_complete: bool  # every lane that enters arrives, so their mask need not be kept
    edges: list["Edge"] = field(default_factory=list)


Key: TypeAlias = ir.Var | Mask | tuple[Meeting, ir.Var | Mask]
"""A variable, the running lanes, or either of those as parked at a meeting."""

Values: TypeAlias = dict[Key, Value]


@dataclass(frozen=True)
class Edge:
    """A path whose last block still lacks its jump."""

    block: Block
    values: Values
    parked: Values


def nothing(key: Key) -> Value:
    """What is parked before any lane has been."""
    assert isinstance(key, tuple)
    type_: Type = BOOL if key[1] is MASK else key[1].type
    return Value(type_, "zeroinitializer", None)


def join(lanes: Lanes, edges: list[Edge]) -> tuple[Values, Values]:
    """Lead the edges to a new block, make that the current one, and give the values there."""
    b = lanes.b
    target = b.new_block("join")
    for edge in edges:
        edge.block.terminator = f"br label {target}"
    b.block = target
    values = dict(edges[0].values)
    for key in _differing([edge.values for edge in edges]):
        if all(key in edge.values for edge in edges):
            values[key] = _phi(lanes, [(edge.values[key], edge.block) for edge in edges])
        else:
            values.pop(key, None)
    parked = {}
    for key in dict.fromkeys(key for edge in edges for key in edge.parked):
        parked[key] = _phi(lanes, [(e.parked.get(key) or nothing(key), e.block) for e in edges])
    return values, parked


def _differing(tables: list[Values]) -> Iterable[Key]:
    """The first table's keys on which the tables disagree, in an order that repeats."""
    first = tables[0]
    keys = {key for other in tables[1:] for key, _ in first.items() - other.items()}
    return [key for key in first if key in keys] if keys else []


def _phi(lanes: Lanes, incoming: list[tuple[Value, Block]]) -> Value:
    first = incoming[0][0]
    if all(value is first for value, _ in incoming):
        return first
    stride = first.stride if all(value.stride == first.stride for value, _ in incoming) else None
    texts = []
    for value, block in incoming:
        with lanes.b.at(block):
            texts.append(((lanes.vector(value) if stride is None else value).text, block))
    return Value(first.type, lanes.b.phi(lanes.type_of(first.type, stride), texts), stride)
