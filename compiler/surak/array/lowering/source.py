"""A kernel's text as it is written, and the kernel that comes of it."""

import functools
import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import surak as sk
from surak.array import dtypes, host, routines
from surak.array.graph import DType, Node
from surak.array.host import Scalar
from surak.runtime import written

MODULE = "surak.array"
_MOST_OFFSETS = 16
_TYPES = ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64")
NAMES = {"sk": sk, "routines": routines, "inf": math.inf, "nan": math.nan, "Array": sk.Array}
NAMES |= {name: getattr(sk, name) for name in _TYPES}


def literal(value: Scalar, dtype: DType) -> str:
    return repr(bool(value)) if dtype.kind == "b" else f"{dtypes.name(dtype)}({value!r})"


class Offset(NamedTuple):
    """The constant in a load's position, with the range in which it would be in bounds."""

    value: int
    least: int
    most: int


@dataclass
class Source:
    """`extent` is the launch's size in threads. Without a `block` it is launched by `over`."""

    name: str
    extent: tuple[int, ...] = ()
    block: int | None = None
    scalars: dict[Node, str] = field(default_factory=dict)
    buffers: dict[Node, str] = field(default_factory=dict)
    writes: list[Node] = field(default_factory=list)
    helpers: dict[Any, str] = field(default_factory=dict)
    lines: list[tuple[str, Node | None]] = field(default_factory=list)
    computes: dict[Node, None] = field(default_factory=dict)
    offsets: list[Offset] = field(default_factory=list)
    passes_offsets: bool = False
    is_for_any_length: bool = False
    _depth: int = 1
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def line(self, text: str, origin: Node | None = None) -> None:
        self.lines.append(("    " * self._depth + text, origin))

    def assign(self, text: str, origin: Node | None = None, prefix: str = "v") -> str:
        self.line(f"{(name := f'{prefix}{next(self._numbers)}')} = {text}", origin)
        return name

    @contextmanager
    def under(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    def scalar(self, node: Node) -> str:
        assert host.is_on_host(node)
        return self.scalars.setdefault(node, f"s{len(self.scalars)}")

    def buffer(self, node: Node) -> str:
        return self.buffers.setdefault(node, f"b{len(self.buffers)}")

    def target(self, node: Node) -> str:
        if node not in self.writes:
            self.writes.append(node)
        return self.buffer(node)

    def offset(self, offset: Offset) -> str:
        """As arguments, these let the kernels of an unrolled loop share their code."""
        if len(self.offsets) == _MOST_OFFSETS:
            return str(offset.value)
        self.offsets.append(offset)
        return f"{{{len(self.offsets) - 1}}}"

    @property
    def passed(self) -> list[Offset]:
        return self.offsets if self.passes_offsets else []

    def helper(self, function: Any) -> str:
        return self.helpers.setdefault(function, f"helper{len(self.helpers)}")

    @functools.cached_property
    def numbered(self) -> list[tuple[str, Node | None]]:
        """All its lines, each with the node that it is for."""
        params = [f"{n}: Array[{dtypes.name(node.dtype)}]" for node, n in self.buffers.items()]
        params += [f"{n}: {dtypes.name(node.dtype)}" for node, n in self.scalars.items()]
        params += [f"o{k}: i32" for k in range(len(self.passed))]
        offsets = [f"o{k}" if self.passed else o.value for k, o in enumerate(self.offsets)]
        head = [f"def {self.name}({', '.join(params)}) -> None:"]
        head += [f"    assert {condition}" for condition in self._preconditions()]
        return [*((text, None) for text in head), *((t.format(*offsets), n) for t, n in self.lines)]

    def _preconditions(self) -> Iterator[str]:
        pairs = zip("xyz", (*self.extent, 1, 1), strict=False)
        sizes = [f"sk.global_dim.{axis} == {threads}" for axis, threads in pairs]
        yield " and ".join(sizes[self.is_for_any_length :])
        for node, name in self.buffers.items():
            is_whole = self.is_for_any_length and node.size == self.extent[0]
            yield f"len({name}) == {'sk.global_dim.x' if is_whole else node.size}"

        for number, (_, least, most) in enumerate(self.passed):
            yield f"{least} <= o{number} <= {most}"

    def kernel(self, fastmath: bool) -> sk.Kernel:
        return _kernel(tuple(text for text, _ in self.numbered), tuple(self.helpers), fastmath)


@functools.lru_cache(maxsize=1024)
def _kernel(lines: tuple[str, ...], helpers: tuple[Any, ...], fastmath: bool) -> sk.Kernel:
    names = NAMES | {f"helper{number}": helper for number, helper in enumerate(helpers)}
    return sk.kernel(fastmath=fastmath)(written.function(MODULE, lines, names))
