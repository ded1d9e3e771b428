"""What the generator knows about one place in the kernel."""

import dataclasses
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from surak_conformance.kernels.generator.draft import TYPES, Draft, Phase, Region
from surak_models.kernels import tree
from surak_models.kernels.tree import Expression
from surak_models.operations.scalars import INTEGERS

# What a value is made from. Only a STEADY value is sure to be the same in all threads of a block.
# A PLAIN one is made of the same things, but may be assigned where threads have parted.
STEADY, PLAIN, IDS, DATA = range(4)

Lines = list[tree.Statement]


@dataclass(frozen=True)
class Term:
    """A variable, a scalar argument or an id."""

    node: Expression
    level: int
    assignable: bool = False
    extent: int = 0  # if known, the value is in range(extent)


@dataclass
class Scope:
    draft: Draft
    terms: list[Term]
    regions: list[Region] = field(default_factory=list)  # those that only this place may use
    checked: list[tuple[tree.Element, str]] = field(default_factory=list)  # with each one's use
    converged: bool = False  # all threads of a block get here together
    jumps: dict[str, Phase | None] = field(default_factory=dict)  # the phase that each must bring
    counters: tuple[Term, ...] = ()  # of the loops around here
    results: tuple[str, ...] = ()
    trips: int = 1
    depth: int = 0

    def nested(self, **changes: Any) -> "Scope":
        lists = {name: list(getattr(self, name)) for name in ("terms", "regions", "checked")}
        return dataclasses.replace(self, **{**lists, "depth": self.depth + 1, **changes})

    def parted(self) -> "Scope":
        """A nested scope that only some threads may enter: none may jump over a barrier."""
        return self.nested(converged=False, jumps={}) if self.converged else self.nested()

    def find(self, level: int, types: Container[str]) -> Term | None:
        fitting = [x for x in self.terms if x.level <= level and x.node.type in types]
        exact = [x for x in fitting if x.level == level]
        pool = exact if exact and self.draft.chance(0.6) else fitting
        variables = [x for x in pool if x.assignable][-4:]
        counters = [x for x in fitting if x in self.counters]
        return self.draft.pick(*pool, *variables * 2, *counters * 3) if pool else None

    def term(self, level: int, types: Container[str] = TYPES) -> Term:
        """There is always an integer, at any level."""
        term = self.find(level, types)
        assert term
        return term

    def integer(self, level: int) -> Expression:
        return self.term(level, INTEGERS).node

    def variable(self, t: str, level: int, assignable: bool = True) -> tree.Name:
        node = tree.Name(t, self.draft.name("v"))
        self.terms.append(Term(node, level, assignable))
        return node

    def any_level(self) -> int:
        return self.draft.pick(STEADY if self.converged else PLAIN, PLAIN, IDS, IDS, DATA, DATA)

    def freeze(self, node: tree.Node) -> None:
        used = set(tree.walk(node))
        self.terms = [
            dataclasses.replace(x, assignable=False) if x.node in used else x for x in self.terms
        ]

    def all_regions(self) -> list[Region]:
        return [*self.draft.regions, *self.regions, *self.draft.phase * 3]

    def names(self) -> set[str]:
        names = {x.node.name for x in self.terms if isinstance(x.node, tree.Name)}
        return names | {x.name for x in self.all_regions()} | {x.name for x in self.draft.arguments}
