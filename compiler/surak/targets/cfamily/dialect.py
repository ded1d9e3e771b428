"""What a language of the family spells in its own way."""

from collections.abc import Mapping
from dataclasses import dataclass

from surak.ir.types import Type
from surak.targets.gpu import Traits


@dataclass(frozen=True)
class Dialect:
    """Spellings are templates for `str.format`. Each gives a whole operand, in brackets if need be.

    A key in `spellings` is tried from the most to the least particular. For an operation it is
    `name.source.result`, `name.source` and then `name`, where `source` is its operands' type. An
    operand is `{0}`, `{1}` and so on; `{T}` is the result's type and `{U}` the unsigned one of
    that width. The keys of statements start with `atomic.`, `subgroup.`, `barrier` and `fence.`.
    """

    traits: Traits
    types: Mapping[Type, str]
    spellings: Mapping[str, str]
    support: Mapping[str, str]  # definitions, each included if its name is used; callees first
    opening: str  # the lines that start the file
    kernel: str  # what stands before the kernel's name, given `{threads}`
    routine: str  # before a routine's type
    shared: str  # before a shared array's type

    def spelling(self, *keys: str) -> str:
        return next(self.spellings[key] for key in keys if key in self.spellings)
