"""What the generator knows: `Draft` about the whole kernel, `Scope` about one place in it."""

import dataclasses
import itertools
import math
from dataclasses import dataclass, field

from surak_conformance.edges import edges

from . import scalars, tree

# What a value is made from. Only a STEADY value is sure to be the same in all threads of a block.
# A PLAIN one is made of the same things, but may be assigned where threads have parted.
STEADY, PLAIN, IDS, DATA = range(4)


@dataclass(frozen=True)
class Term:
    """A variable, a scalar argument or an id."""

    node: tree.Expression
    level: int
    assignable: bool = False
    extent: int | None = None  # if known, the value is in range(extent)


@dataclass(frozen=True)
class Owner:
    """An index that ties an element to a thread or a block. It is in range(extent)."""

    node: tree.Expression
    extent: int


@dataclass(frozen=True)
class Region:
    """A way to use an array that cannot race."""

    name: str
    type: str
    shape: tuple
    use: str  # "input", "read", "own", "flag", or the name of an atomic that commutes
    owners: tuple  # for each axis an Owner, or None where any index will do
    declared: bool = False  # shared or local, so that the compiler knows its shape


@dataclass(frozen=True)
class Signature:
    helper: tree.Helper
    levels: tuple
    results: tuple
    captured: frozenset
    phase: tuple
    barriers: bool


class Draft:
    def __init__(self, rng, launch):
        self.rng, self.launch = rng, launch
        self.index_type = "i64" if self.chance(0.15) else "i32"
        # A few types to a kernel, so that values meet others of their own type.
        self.types = [self.index_type] * 2 + rng.sample(scalars.TYPES, rng.randint(1, 4))
        self.fuel = rng.randint(6, 22)
        self.risks = rng.randint(1, 4) if self.chance(0.33) else 0
        self.most_trips = max(4, min(200, 1500 // launch.threads))
        self.numbers = itertools.count()
        self.arguments, self.signatures, self.regions = [], [], []
        self.rank = None  # an Owner that numbers all threads
        self.phase = ()  # how the arrays that a block shares may be used until the next barrier
        self.phase_choices = []
        self.observed = {"i64": 0, "f64": 0}

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, *options):
        return self.rng.choice(options)

    def weighted(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def risk(self):
        """Whether to leave this check slightly wrong. Few are, or one fault would hide the rest."""
        taken = self.risks > 0 and self.chance(0.3)
        self.risks -= taken
        return taken

    def name(self, prefix):
        return f"{prefix}_{next(self.numbers)}"

    def any_type(self, among=scalars.TYPES):
        return self.pick(*([t for t in self.types if t in among] or among))

    def value(self, t, flavour=None):
        rng = self.rng
        match flavour or self.pick("small", "small", "near", "edge", "wide"):
            case _ if t == "bool":
                return self.chance(0.5)
            case "edge":
                return rng.choice(edges(t))
            case "small":
                return scalars.cast(t, rng.randint(-4, 16) / 2)
            case "near":
                return scalars.cast(t, rng.randint(-2, self.launch.threads + 2))
        return scalars.cast(t, rng.uniform(-99, 99) if t in scalars.FLOATS else rng.getrandbits(64))

    def values(self, t, count):
        flavour = self.pick("small", "near", "wide", None, None)
        # Long runs give vectors whose lanes all agree as well as ones whose lanes do not.
        run = self.pick(1, 1, 1, 5, 40)
        runs = [self.value(t, flavour) for _ in range(count // run + 1)]
        return [runs[k // run] for k in range(count)]

    def strides(self, shape):
        axes, strides, stride = list(range(len(shape))), {}, 1
        plain = self.chance(0.55)
        if not plain:
            self.rng.shuffle(axes)
        for axis in reversed(axes):
            step = 1 if plain else self.pick(1, 1, 2, 3, -1, -1, -2)
            strides[axis] = stride * step
            stride *= max(shape[axis], 1) * abs(step) + (0 if plain else self.pick(0, 3))
        return tuple(strides[axis] for axis in range(len(shape)))

    def scalar(self, t, value):
        self.arguments.append(tree.ScalarArgument(self.name("p"), t, value))
        return tree.Name(t, self.arguments[-1].name)

    def array(self, name, t, shape, writable, values=None):
        values = tuple(values or self.values(t, math.prod(shape)))
        self.arguments.append(
            tree.ArrayArgument(name, t, shape, self.strides(shape), values, writable)
        )
        return name


@dataclass
class Scope:
    draft: Draft
    terms: list
    regions: list = field(default_factory=list)  # those that only this place may use
    checked: list = field(default_factory=list)  # (element, use): a guard around here covers it
    converged: bool = False  # all threads of a block get here together
    jumps: dict = field(default_factory=dict)  # each one allowed: the phase that its target needs
    counters: tuple = ()  # of the loops around here
    results: tuple = ()
    trips: int = 1
    depth: int = 0

    def nested(self, **changes):
        lists = {name: list(getattr(self, name)) for name in ("terms", "regions", "checked")}
        return dataclasses.replace(self, **{**lists, "depth": self.depth + 1, **changes})

    def parted(self):
        """A nested scope that only some threads may enter: none may jump over a barrier."""
        return self.nested(converged=False, jumps={}) if self.converged else self.nested()

    def term(self, level, types=scalars.TYPES):
        fitting = [x for x in self.terms if x.level <= level and x.node.type in types]
        exact = [x for x in fitting if x.level == level]
        pool = exact if exact and self.draft.chance(0.6) else fitting
        variables = [x for x in pool if x.assignable][-4:]
        counters = [x for x in fitting if x in self.counters]
        return self.draft.pick(*pool, *variables * 2, *counters * 3) if pool else None

    def freeze(self, nodes):
        used = set(tree.walk(nodes))
        self.terms = [
            dataclasses.replace(x, assignable=False) if x.node in used else x for x in self.terms
        ]

    def all_regions(self):
        return [*self.draft.regions, *self.regions, *self.draft.phase * 3]

    def names(self):
        names = {x.node.name for x in self.terms if isinstance(x.node, tree.Name)}
        return names | {x.name for x in (*self.all_regions(), *self.draft.arguments)}
