"""What a language of the family spells in its own way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from surak.features import Answer, Feature
from surak.ir import nodes as ir
from surak.ir.types import Type
from surak.targets.gpu import Lowered, Traits
from surak.targets.gpu.naming import Names


@dataclass(frozen=True)
class Scope:
    """What a dialect needs to know of the file that is being written."""

    lowered: Lowered
    names: Names
    text: Callable[[ir.Expr], str]


@dataclass(frozen=True)
class Dialect(ABC):
    """Spellings are templates for `str.format`. Each gives a whole operand, in brackets if need be.

    A key in `spellings` is tried from the most to the least particular:

    | Of | Keys | `{0}`, `{1}` and so on |
    |---|---|---|
    | An operation | `name.relaxed`, `name.operand.result`, `name.operand`, `name` | Its operands |
    | `load`, `store`, `atomic.name` | `key.space.type`, `key.type`, `key.space`, `key` | The element, then the values |
    | The same, in an array that has atomics | Those with `key.updated` first | |
    | `subgroup.name`, `barrier`, `barrier.any`, `fence.scope` | That alone | Its arguments |
    | An id | Its kind | The axis's letter |
    | A constant | `constant.type`, for each of 32 bits or more | Its digits |
    | `variable` | | Its name |
    | `opaque`, if the language computes on constants by other rules | `opaque.type`, `opaque` | A constant |

    `{T}` is the result's type and `{U}` the unsigned one of that width. `{S}` is an access's
    address space. A spelling that names `{R}` is a whole statement, which assigns that variable.
    `loop` opens an endless loop. `block` and `block.end` enclose what a `break` may leave, and
    only a language with no `goto` has them. Only one with line directives has `line`.
    """  # noqa: E501

    traits: Traits
    types: Mapping[Type, str]
    spellings: Mapping[str, str]
    support: Mapping[str, str]  # definitions of names that start with `sk_`; callees first
    spaces: Mapping[ir.Space, str] = field(default_factory=dict)  # each ends in a blank

    lacks: ClassVar[Mapping[Feature, Answer]] = {}
    """What no device can do in this language."""

    def spelling(self, *keys: str) -> str:
        for key in keys:
            if key in self.spellings:
                return self.spellings[key]
        raise KeyError(f"{self.traits.name} has no spelling of {keys[0]}")

    def suited(self, lowered: Lowered) -> "Dialect":
        """The dialect to write this kernel in, if its spellings depend on what the kernel uses."""
        return self

    @abstractmethod
    def opening(self, scope: Scope) -> list[str]:
        """The lines that start the file, ahead of its support code."""

    @abstractmethod
    def kernel(self, scope: Scope, entry: str, body: list[str]) -> list[str]:
        """The kernel's definition, with its parameters and the memory that it declares."""

    @abstractmethod
    def routine(self, name: str, params: Sequence[tuple[Type, str]], result: Type) -> str:
        """A routine's head, up to its opening brace."""

    def atomic_arrays(self, lowered: Lowered) -> frozenset[ir.Array]:
        """Those whose loads and stores have `updated` spellings."""
        return lowered.updated

    def element(self, scope: Scope, access: ir.Access) -> str:
        return f"{scope.names(access.array)}[{scope.text(access.index[0])}]"
