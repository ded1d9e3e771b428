"""PTX, straight from the IR. It needs no tool of NVIDIA's but the driver."""

from surak.targets.ptx.module import ARCHITECTURES, emit

__all__ = ["ARCHITECTURES", "emit"]
