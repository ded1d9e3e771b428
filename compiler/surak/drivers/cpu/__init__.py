"""The `cpu` device: vector code from LLVM, run by a pool of native threads."""

from collections.abc import Mapping

import llvmlite

from surak.drivers.base import DeviceInfo
from surak.drivers.cpu import jit, pool
from surak.drivers.cpu.program import Program as load
from surak.features import Answer, Feature, everything
from surak.targets.llvm.plan import SUBGROUP_SIZE

__all__ = ["answers", "driver", "info", "load"]


def info() -> DeviceInfo:
    host = jit.host()
    bits = host.machine.vector_bytes * 8
    return DeviceInfo(
        "cpu", f"{host.name}, {pool.size()} threads, {bits}-bit vectors", True, SUBGROUP_SIZE
    )


def answers() -> Mapping[Feature, Answer]:
    return everything("LLVM has it for every processor")


def driver() -> str:
    return f"{jit.host().name}, llvmlite {llvmlite.__version__}"
