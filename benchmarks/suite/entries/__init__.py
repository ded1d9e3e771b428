"""How each contender computes each row. A peer's module is imported only if the peer is there.

A module has a `Stage`, which holds a problem's data as that contender likes it; `FORMS`, the ways
that it has to compute each row, the likeliest to be best first; and `ABSENT`, its reasons for
having none. It may have `FASTMATH_FORMS`, which join the others under fastmath.

A form's label starts with its algorithm, and after a comma may give a size of tile or group.
Surak's and PoCL's labels name the same algorithm only where they are the same kernel.
"""

import importlib
from types import ModuleType

from benchmarks.model import Peer
from benchmarks.peers.numba import NUMBA
from benchmarks.peers.pocl import POCL
from benchmarks.peers.taichi import TAICHI
from benchmarks.peers.warp import WARP
from benchmarks.workloads.library import NUMPY

PEERS: dict[str, Peer] = {
    "numba": NUMBA,
    "taichi": TAICHI,
    "warp": WARP,
    "pocl": POCL,
    "numpy": NUMPY,
}


def of(contender: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.for_{contender}")
