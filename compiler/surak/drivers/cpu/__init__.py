"""The `cpu` device: vector code from LLVM, run by a pool of native threads."""

from surak.drivers.base import DeviceInfo
from surak.drivers.cpu import jit, pool
from surak.drivers.cpu.program import Program as load
from surak.targets.llvm.plan import SUBGROUP_SIZE

__all__ = ["info", "load"]


def info() -> DeviceInfo:
    host = jit.host()
    bits = host.machine.vector_bytes * 8
    return DeviceInfo(
        "cpu", f"{host.name}, {pool.size()} threads, {bits}-bit vectors", True, SUBGROUP_SIZE
    )
