"""What the generator knows about the whole kernel, and the values that it passes in."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass

from surak.features import Feature
from surak_conformance.edges import edges
from surak_conformance.kernels import build
from surak_conformance.kernels.generator.choices import Choices
from surak_models.kernels import tree
from surak_models.kernels.tree import Expression, Value
from surak_models.operations.scalars import SCALARS

TYPES = tuple(sorted(SCALARS, key=lambda t: t != "i32"))


@dataclass(frozen=True)
class Owner:
    """An index that ties an element to a thread or a block. It is in range(extent)."""

    node: Expression
    extent: int


@dataclass(frozen=True)
class Region:
    """A way to use an array that cannot race."""

    name: str
    type: str
    shape: tuple[int, ...]
    use: str  # "input", "read", "own", "flag", or the name of an atomic that commutes
    owners: tuple[Owner | None, ...]  # for each axis; None where any index will do
    declared: bool = False  # shared or local, so that the compiler knows its shape


Phase = tuple[Region, ...]
"""How the arrays that a block shares may be used until the next barrier."""


@dataclass(frozen=True)
class Signature:
    helper: tree.Helper
    levels: tuple[int, ...]
    captured: frozenset[str]
    phase: Phase
    barriers: bool


class Draft(Choices):
    def __init__(
        self, below: Callable[[int], int], launch: tree.Launch, fuel: int, lacks: Set[Feature]
    ) -> None:
        super().__init__(below)
        self.allowed = [t for t in TYPES if t not in lacks]
        self._has_wide_atomics = "64-bit atomics" not in lacks
        self.launch, self.fuel = launch, fuel
        self.is_small = fuel < 5
        self.index_type = "i64" if self.chance(0.15) else "i32"
        self.trap = self.chance(0.12)
        # A few types to a kernel, so that values meet others of their own type.
        self.types = [self.index_type, *self.shuffled(self.allowed, self.between(1, 3))]
        self.aggregates: dict[str, tree.Aggregate] = {}
        self.storable: list[str] = []  # the aggregates that a variable or an array may hold
        self.risks = self.between(1, 3) if self.chance(0.3) else 0
        self.most_trips = max(4, min(100, 600 // launch.threads))
        self.numbers = itertools.count()
        self.arguments: list[tree.Argument] = []
        self.signatures: list[Signature] = []
        self.regions: list[Region] = []
        self.rank = Owner(tree.Name(self.index_type, "i"), launch.threads)  # numbers all threads
        self.phase: Phase = ()
        self.phase_choices: list[list[Region]] = []
        self.observed: dict[str, int] = {}  # the rows used, in an array for each type

    def risk(self) -> bool:
        """Whether to leave this check slightly wrong. Few are, or one fault would hide the rest."""
        taken = self.risks > 0 and self.chance(0.3)
        self.risks -= taken
        return taken

    def name(self, prefix: str) -> str:
        return f"{prefix}_{next(self.numbers)}"

    def any_type(self, among: Sequence[str] = TYPES) -> str:
        usual = [t for t in self.types if t in among]
        return self.pick(*(usual or [t for t in among if t in self.allowed]))

    def with_atomics(self, among: Iterable[str]) -> list[str]:
        return [t for t in among if t in self.allowed and (self._has_wide_atomics or t[1:] != "64")]

    def stored_type(self) -> str:
        """A scalar or an aggregate."""
        return self.pick(*self.storable) if self.storable and self.chance(0.55) else self.any_type()

    def value(self, t: str, flavour: str = "", by: Choices | None = None) -> Value:
        by = by or self
        if t in self.aggregates:
            parts = self.aggregates[t].parts
            if self.aggregates[t].kind != "variant":
                return tuple(self.value(part, flavour, by) for part in parts)
            tag = by.below(len(parts))
            return tag, self.value(parts[tag], flavour, by)
        match flavour or self._flavour(by):
            case _ if t == "bool":
                return by.chance(0.5)
            case "edge":
                return by.pick(*edges(t))
            case "small":
                return build.nearest(t, by.between(-4, 16) / 2)
            case "near":
                return build.nearest(t, by.between(-2, self.launch.threads + 2))
        bits = (by.bulk() if by is self else by).below(1 << 64)
        return build.nearest(t, bits / 2**64 * 198 - 99 if SCALARS[t].is_float else bits)

    def _flavour(self, by: Choices) -> str:
        # Where overflow is a fault, large values would leave few kernels that run to the end.
        large = 0.1 if self.trap else 1
        return by.weighted({"small": 2, "near": 1, "edge": 1.5 * large, "wide": large})

    def _values(self, t: str, count: int) -> list[Value]:
        flavour, by = self._flavour(self) if self.chance(0.5) else "", self.bulk()
        # Long runs give vectors whose lanes all agree as well as ones whose lanes do not.
        run = self.pick(1, 1, 1, 5, 40)
        runs = [self.value(t, flavour, by) for _ in range(count // run + 1)]
        return [runs[k // run] for k in range(count)]

    def _strides(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        axes, strides, stride = list(range(len(shape))), {}, 1
        plain = not self.chance(0.3)
        for axis in reversed(axes if plain else self.shuffled(axes)):
            step = 1 if plain else self.pick(1, 1, 2, 3, -1, -1, -2)
            strides[axis] = stride * step
            stride *= max(shape[axis], 1) * abs(step) + (0 if plain else self.pick(0, 3))
        return tuple(strides[axis] for axis in axes)

    def scalar(self, t: str, value: Value) -> tree.Name:
        self.arguments.append(tree.ScalarArgument(self.name("p"), t, value))
        return tree.Name(t, self.arguments[-1].name)

    def array(
        self, name: str, t: str, shape: tuple[int, ...], writable: bool, given: Sequence[Value] = ()
    ) -> str:
        values = tuple(given or self._values(t, math.prod(shape)))
        strides = self._strides(shape)
        self.arguments.append(tree.ArrayArgument(name, t, shape, strides, values, writable))
        return name

    def constant(self, t: str) -> Expression:
        return build.constant(self.aggregates, t, self.value(t))
