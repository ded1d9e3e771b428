"""The rows, in the order that they are run. A module adds its own through its `WORKLOADS`.

Surak's kernels have their guards on and default floats. Each Numba function takes the loop order
that suits a CPU, whatever the kernel's threads do, and none uses fastmath unless its row says so.
"""

from benchmarks.workloads import (
    arithmetic,
    arrays,
    atomics,
    barriers,
    checks,
    fractals,
    images,
    integers,
    interpreter,
    latency,
    layouts,
    library,
    linear_algebra,
    matrices,
    sorting,
    streaming,
)

_GROUPS = (
    fractals,
    arithmetic,
    streaming,
    layouts,
    images,
    matrices,
    integers,
    barriers,
    atomics,
    library,
    linear_algebra,
    sorting,
    checks,
    latency,
    interpreter,
    arrays,  # last, so that JAX is not loaded while the others run
)

WORKLOADS = [workload for group in _GROUPS for workload in group.WORKLOADS]
