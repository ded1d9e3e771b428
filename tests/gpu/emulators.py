"""Emulated devices that lack what other targets lack, so that each lowering runs on the strict
PTX machine, which reports any stray access and any barrier that a thread misses."""

import dataclasses
import functools

from surak.drivers import registry
from surak.drivers.gpu.backend import Limits
from surak.drivers.gpu.program import Gpu
from surak.ir.types import F32, F64, I32, I64, U32, U64
from surak.targets import cfamily, gpu
from surak.targets.gpu import atomics
from surak.targets.ptx import module
from surak_conformance import emulation

WORDS = (I32, U32, I64, U64)
SPARSE = gpu.Traits(
    "ptx",
    frozenset(
        (name, t) for name, t in atomics.USUAL if t in (U32, U64) or name in ("add", "and", "cas")
    )
    - {("add", F32), ("add", F64)},
    converts_f16=False,
    lacks=frozenset(
        [("mulhi", t) for t in WORDS]
        + [(name, t) for name in ("clz", "popcount") for t in (I64, U64)]
        + [("copysign", F32), ("copysign", F64)]
    ),
    has_pointers=False,
    most_buffers=6,
    has_dynamic_shared=False,
    takes_block_at_launch=False,
    has_long_grids=False,
)
SERIAL = dataclasses.replace(
    module.TRAITS, subgroup_size=1, takes_block_at_launch=False, loops_over_threads=True
)
TINY_GRIDS = Limits((2, 2, 2), (2**63,) * 3, 1024, 48 * 1024, 2**31 - 1)
NO_GOTO = dataclasses.replace(
    cfamily.CUDA, spellings={**cfamily.CUDA.spellings, "block": "do {", "block.end": "} while (0);"}
)


@dataclasses.dataclass(frozen=True)
class Lacking(emulation.Emulator):
    traits: gpu.Traits = SPARSE

    def info(self):
        return dataclasses.replace(super().info(), subgroup_size=self.traits.subgroup_size)

    def emit(self, kernel, variant):
        return module.write(gpu.lower(kernel, variant, self.traits))


class WithoutGoto(emulation.Emulator):
    def emit(self, kernel, variant):
        code = cfamily.emit(kernel, variant, NO_GOTO)
        assert "goto" not in code.text
        return code


_MAKERS = {
    "backward": lambda: emulation.Emulator("ptx", order="backward"),
    "sparse": lambda: Lacking("ptx", TINY_GRIDS),
    "lone-lanes": lambda: Lacking("ptx", traits=dataclasses.replace(SPARSE, subgroup_size=1)),
    "serial": lambda: Lacking("ptx", traits=SERIAL),
    "no-goto": lambda: WithoutGoto("cuda"),
}


@functools.cache
def named(kind):
    """The name to launch it by."""
    if kind not in _MAKERS:
        return emulation.provide(kind)
    registry.provide(f"emulated-{kind}", Gpu(_MAKERS[kind]()))
    return f"emulated-{kind}"
