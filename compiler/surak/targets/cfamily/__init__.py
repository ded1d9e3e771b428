"""The languages that look like C. One emitter serves them all, with a dialect for each."""

from surak.targets.cfamily.cuda import CUDA
from surak.targets.cfamily.dialect import Dialect
from surak.targets.cfamily.glsl import GLSL
from surak.targets.cfamily.hip import HIP
from surak.targets.cfamily.metal import METAL
from surak.targets.cfamily.module import emit
from surak.targets.cfamily.opencl import OPENCL
from surak.targets.cfamily.wgsl import WGSL

DIALECTS: dict[str, Dialect] = {
    "cuda": CUDA,
    "hip": HIP,
    "opencl": OPENCL,
    "glsl": GLSL,
    "wgsl": WGSL,
    "metal": METAL,
}
"""As `emit` writes each when it knows of no device."""

__all__ = ["CUDA", "DIALECTS", "HIP", "OPENCL", "Dialect", "emit"]
