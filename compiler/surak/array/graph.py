"""The graph of an array program, and what each of its nodes means.

A node stands for one immutable array in C order, of any rank and perhaps empty. It holds bools,
integers or floats; f16 is only cast and moved. Arithmetic is the kernel language's: integers wrap,
and floats follow IEEE 754, each operation rounded as written.

A *weak* node is a Python scalar, worked out on the host. Its shape is (), and its dtype (bool,
int64 or float64) only says which kind it is: a weak integer has no bounds, and raising one to a
negative power or shifting it by a negative count is an error. Only an input, a constant or an
elementwise node whose inputs are all weak can be weak. Only `cast` and `loop` take a weak input and
are not weak themselves.

| `op` | `inputs` | `attrs` | Value |
|---|---|---|---|
| input | | | One of the graph's inputs. |
| const | | (value,) | That Python scalar, with shape (). |
| iota | | | 0, 1, 2... along its one axis, in i32. |
| reshape | x | | The same elements in the same order. |
| broadcast | x | | x, of the same rank, stretched along axes of length 1. |
| transpose | x | axes | Axis k is axis `axes[k]` of x. |
| slice | x | (starts, steps) | Along axis k, place j is x's `starts[k] + j * steps[k]`. |
| place | base, x | (starts, steps) | base, with x in place of such a slice of x's shape. |
| take | x, index | | `x[index]`. x has one axis; index is i32, of any shape, and in range. |
| scatter_add | base, index, x | | base, with each element of x added at its index, as for `take`. |
| reduce | x | (op, axes) | x combined along those axes, which are dropped. |
| scan | x | (op, axis) | Place j along the axis combines places 0 to j. |
| recur | a, b | (axis,) | y, where `y[0] = b[0]` and `y[j] = a[j] * y[j - 1] + b[j]` along it. |
| matmul | a, b | | The product of two matrices, or of two stacks of one length. |
| loop | *state, *fixed | (body, count, states) | Several arrays, which `item` picks from. |
| item | loop | (k,) | That loop's result k. |

The `op` of a reduction is add, multiply, minimum, maximum, bitwise_and or bitwise_or, and that of a
scan is add or multiply. They, `recur`, `matmul` and `scatter_add` keep their inputs' dtype, and may
combine floats in any order, but a sum of n errs by at most 64 + log2(n) roundings. An empty
reduction gives the identity, and is never a minimum or a maximum. The sign of a zero that they give
is unspecified.

A loop runs the graph `body` `count` times, at least once. The body's inputs are a weak counter from
0, then the `states` arrays of state, then the fixed ones. Its first `states` outputs are the next
state, and the loop's first results are the last state. Each further output of the body gives a
further result: its values in all rounds, stacked along a new first axis. No state or output is weak.

Every other node is elementwise. Each input has the node's shape, or the shape (). Inputs have one
dtype, but for the condition of `where` and the inputs of `map`.

| `op` | Value |
|---|---|
| The Array API's names | As there, on the dtypes that it gives them, but for the rows below. |
| erf, erfc | The error function, and 1 less it. |
| floor_divide, remainder | As in NumPy, but that an integer divisor of zero is a fault. |
| pow | On integers it wraps, and a negative exponent is a fault. |
| bitwise_left_shift, bitwise_right_shift | A count outside the width gives 0, or for >> the sign. |
| minimum, maximum | They propagate NaN. On a tie, as of zeros, the first input wins. |
| sign | -1, 1, or the input if that is zero or NaN. |
| mulhi | The high half of the exact product of two u32. |
| where | `x if condition else y`, of the inputs condition, x and y. |
| cast | In the node's dtype. To bool is `x != 0`. A float truncates and saturates to an integer, and NaN gives 0. An integer wraps, but a weak one that does not fit is an error. |
| copy, stop_gradient | The input. |
| checked | With `attrs` (n,): an integer from -n to n - 1 as an i32, plus n if it is negative. Any other is a fault. |
| map | With `attrs` (helper, derivatives): that `@sk.func` of the inputs. |

The sign and payload of a NaN are unspecified. An element that no output depends on may not be
computed, so its fault may not happen.
"""  # noqa: E501

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from surak.position import NOWHERE, Pos, Site, calling_site

Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]

_numbers = itertools.count()
_origin: ContextVar[Site | None] = ContextVar("origin", default=None)


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Node:
    """`number` grows as nodes are made, so a node's is above those of its inputs."""

    op: str
    inputs: tuple["Node", ...]
    shape: Shape
    dtype: DType
    attrs: tuple[Any, ...] = ()
    weak: bool = False
    site: Site | None = field(default_factory=lambda: _origin.get() or calling_site())
    number: int = field(default_factory=lambda: next(_numbers), init=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def pos(self) -> Pos:
        """The user's expression that made it, or made the node that it is derived from."""
        return NOWHERE if self.site is None else self.site.pos

    def on(self, inputs: Iterable["Node"]) -> "Node":
        """The same operation on other inputs of the same types."""
        if (inputs := tuple(inputs)) == self.inputs:
            return self
        return Node(self.op, inputs, self.shape, self.dtype, self.attrs, self.weak, self.site)

    def __repr__(self) -> str:
        return f"<{self.op} {'weak ' * self.weak}{self.dtype}{list(self.shape)}>"


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @cached_property
    def nodes(self) -> list[Node]:
        """Those that the outputs rest on, in the order in which they were made."""
        return ancestry(self.outputs)


def ancestry(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """The roots and all that they rest on, each after its inputs, going no further than `stop`."""
    seen = set(roots)
    waiting = list(seen)
    while waiting:
        node = waiting.pop()
        if stop is None or not stop(node):
            fresh = set(node.inputs) - seen
            seen |= fresh
            waiting += fresh
    return sorted(seen, key=lambda node: node.number)


def rebuilt(nodes: Sequence[Node], given: dict[Node, Node], outputs: Sequence[Node]) -> list[Node]:
    """The outputs, made again with some nodes in the place of others."""
    new = dict(given)
    for node in nodes:
        if node not in new:
            new[node] = node.on(new[each] for each in node.inputs)
    return [new[node] for node in outputs]


@contextmanager
def derived_from(node: Node) -> Iterator[None]:
    """Nodes that are made meanwhile belong to this one's line."""
    token = _origin.set(node.site)
    try:
        yield
    finally:
        _origin.reset(token)
