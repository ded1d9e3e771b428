"""Every kernel of the library, and what is proved of it. The tests hold each entry to its word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import surak as sk


@dataclass(frozen=True)
class Entry:
    """A kernel, or one that a factory made, as the library launches it.

    All five properties are proved for all launches with `block`, but for those in `unknown`, which
    maps each to a sentence on why. A generic kernel has example `args`. A `label` tells apart the
    entries of one kernel.
    """

    kernel: sk.Kernel
    block: int | tuple[int, ...] = 256
    args: Sequence[Any] | None = None
    unknown: Mapping[str, str] = field(default_factory=dict)
    label: str = ""

    @property
    def name(self) -> str:
        module = self.kernel.__module__.removeprefix("surak.lib.")
        return f"{module}.{self.kernel.__name__}" + (f"[{self.label}]" if self.label else "")


CATALOGUE: list[Entry] = []
