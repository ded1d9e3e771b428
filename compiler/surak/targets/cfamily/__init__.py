"""The languages that look like C. One emitter serves them all, with a dialect for each."""

from surak.targets.cfamily.cuda import CUDA
from surak.targets.cfamily.dialect import Dialect
from surak.targets.cfamily.hip import HIP
from surak.targets.cfamily.module import emit

DIALECTS: dict[str, Dialect] = {
    "cuda": CUDA,
    "hip": HIP,
}
"""As `emit` writes each when it knows of no device."""

__all__ = ["CUDA", "DIALECTS", "HIP", "Dialect", "emit"]
