"""`map`: a user's helper, run by the kernel interpreter."""

from functools import lru_cache
from typing import Any

import numpy as np

import surak as sk
from surak.array.graph import Node
from surak.array.reference.numbers import Array
from surak.runtime import written


@lru_cache(maxsize=64)
def _kernel(helper: Any, arity: int) -> sk.Kernel:
    names = [f"x{k}" for k in range(arity)]
    lines = [
        f"def mapped({', '.join(['out', *names])}):",
        "    i = sk.global_idx.x",
        f"    out[i] = helper({', '.join(f'{name}[i]' for name in names)})",
    ]
    function = written.function(__name__, lines, {"sk": sk, "helper": helper})
    return sk.kernel(verify="off")(function)


def mapped(node: Node, *inputs: Array) -> Array:
    out = np.zeros(node.size, node.dtype)
    flat = [np.broadcast_to(x, node.shape).flatten() for x in inputs]
    try:
        _kernel(node.attrs[0], len(inputs)).over(node.size)(out, *flat, device="interp")
    except sk.KernelFault as fault:
        inside = [(pos._replace(caller=None), label) for pos, label in fault.marks]
        raise sk.KernelFault(fault.cause, [(node.pos, ""), *inside], fault.remedy) from None
    return out.reshape(node.shape)
