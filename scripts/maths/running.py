"""Running one function of the kernel language over arrays."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import surak as sk
from maths.arguments import Floats, Real
from surak import Array


@functools.cache
def kernel_of(function: Callable[..., float], real: Real, arity: int) -> Any:
    @sk.kernel
    def each(out: Array[real], args: sk.Array2[real]) -> None:
        i = sk.global_idx.x
        if arity == 1:
            out[i] = function(args[0, i])
        elif arity == 2:
            out[i] = function(args[0, i], args[1, i])
        else:
            out[i] = function(args[0, i], args[1, i], args[2, i])

    return each


def apply(function: Callable[..., float], *args: Floats, device: str | None = None) -> Floats:
    out = np.empty_like(args[0])
    real: Real = out.dtype.type
    kernel_of(function, real, len(args)).over(len(out))(out, np.stack(args), device=device)
    return out
