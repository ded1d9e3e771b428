"""Every kernel of the library, and what is proved of it. The tests hold each entry to its word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import surak as sk
from surak.lib import compacting, counting, operators, reducing, scanning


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


def _arrays(*elements: Any) -> list[Any]:
    return [np.zeros(1, element) for element in elements]


CATALOGUE: list[Entry] = []

_SUM = operators.named("add", sk.f32)
_IN_ORDER = replace(_SUM, commutes=False)
_KEYS = _arrays(sk.i32, sk.i32)
_FLOATS = [*_arrays(sk.f32, sk.f32), sk.f32(1), sk.f32(0), *_arrays(sk.i32)]
CATALOGUE += [
    Entry(reducing.reducing(_SUM, reducing.LONG_RUN), reducing.BLOCK, label="long runs"),
    Entry(reducing.reducing(_SUM, reducing.RUN), reducing.BLOCK, label="short runs"),
    Entry(reducing.reducing(_IN_ORDER, reducing.RUN), reducing.BLOCK, label="in order"),
    Entry(scanning.scanning(_SUM), reducing.THREADS),
    Entry(counting.clear),
    Entry(counting.count_keys, args=_KEYS),
    Entry(counting.count_keys_in_shared, counting.BLOCK, _KEYS),
    Entry(counting.count_floats, args=_FLOATS),
    Entry(counting.count_floats_in_shared, counting.BLOCK, _FLOATS),
    Entry(compacting.marking(compacting.is_set), compacting.BLOCK, _arrays(bool, sk.u32, sk.i32)),
    Entry(compacting.find_groups),
    Entry(
        compacting.gather_marked, compacting.GROUP, _arrays(sk.f32, sk.u32, sk.i32, sk.i32, sk.f32)
    ),
]
