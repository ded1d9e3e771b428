"""Define, trace, compile and call an array function, with `surak` or `jax` as the argument says."""

import pickle
import sys
from time import perf_counter

import numpy as np

library, name = sys.argv[1:]
if library == "jax":
    import jax.numpy as xp
    from jax import block_until_ready, device_put, jit

    block_until_ready(device_put(np.zeros(1)))  # its backend starts before the clock does
else:
    import surak.array as xp
    from surak.array import jit

*args, _ = pickle.load(sys.stdin.buffer)
start = perf_counter()


def chain(x, y):
    return (2.5 * x + y) * (x - y) + 1.0


def softmax(x):
    raised = xp.exp(x - xp.max(x, axis=1, keepdims=True))
    return raised / xp.sum(raised, axis=1, keepdims=True)


result = np.asarray(jit({"chain": chain, "softmax": softmax}[name])(*args))
pickle.dump((perf_counter() - start, [result]), sys.stdout.buffer)
