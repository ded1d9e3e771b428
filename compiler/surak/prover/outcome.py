"""What the solver made of a kernel, as plain data that the disk cache can hold."""

import dataclasses
import json
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from surak.interp.replay import Sought
from surak.prover.launches import Launches

Property: TypeAlias = Sought
PROPERTIES: tuple[Property, ...] = get_args(Property)

Purpose = Literal["report", "code", "region", "quick region"]
"""A report needs witnesses, and code needs no verdict on races. A region has a sample."""

Polynomial = tuple[tuple[int, tuple[str, ...]], ...]
"""A condition on named sizes: that this sum of products, each with a factor, is not negative."""


@dataclass(frozen=True)
class Request:
    """With a `sample` of sizes, the proof may take on conditions that the sample meets."""

    launches: Launches
    purpose: Purpose
    sample: tuple[tuple[str, int], ...] | None = None


@dataclass(frozen=True)
class Witness:
    """A launch in which the solver sees something go wrong, and the threads that it happens to.

    Each of `cells` is a parameter's number, a field's byte offset, a type, an index and a value.
    """

    sizes: tuple[tuple[str, int], ...]
    threads: tuple[tuple[int, ...], ...]
    cells: tuple[tuple[int, int, str, tuple[int, ...], int], ...]


@dataclass(frozen=True)
class Doubt:
    """Something that was not proved. `sites` number the statements, as `walk.statements` does."""

    property: Property
    sites: tuple[int, ...]
    axis: int
    why: str
    on_data: bool = False
    witness: Witness | None = None
    mend: str = ""  # a precondition that would prove it


@dataclass(frozen=True)
class Outcome:
    """What is not doubted is proved, for the launches asked about that meet the `conditions`.

    The threads of a block take the `agreed` branches and loops alike, and none gets to `unreached`.
    """

    doubts: tuple[Doubt, ...] = ()
    conditions: tuple[Polynomial, ...] = ()
    agreed: tuple[int, ...] = ()
    unreached: tuple[int, ...] = ()

    def doubted(self, property_: Property) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.property == property_]

    def encoded(self) -> bytes:
        return json.dumps(dataclasses.astuple(self)).encode()

    @classmethod
    def decoded(cls, data: bytes) -> "Outcome":
        rows, *rest = _tuples(json.loads(data))
        return cls(tuple(_doubt(*row) for row in rows), *rest)


def _doubt(*row: Any) -> Doubt:
    *first, witness, mend = row
    return dataclasses.replace(Doubt(*first), witness=witness and Witness(*witness), mend=mend)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
