"""Kernels as people write them, by family, each beside a twin with a bug that people make.

A safe kernel has no annotation but preconditions on sizes, and is safe for every launch that meets
them, with wrapping arithmetic. The truths are model-labelled. `oracle` checks them for the given
launches; for all launches they rest on reasoning alone.
"""

from benchmarks.verdicts.case import CASES
from benchmarks.verdicts.corpus import (
    atomics,
    awkward,
    barriers,
    chunks,
    division,
    elementwise,
    faults,
    flat,
    matrices,
    reductions,
    scans,
    sharing,
    solvers,
    sorting,
    stencils,
    strides,
)

__all__ = [
    "CASES",
    "atomics",
    "awkward",
    "barriers",
    "chunks",
    "division",
    "elementwise",
    "faults",
    "flat",
    "matrices",
    "reductions",
    "scans",
    "sharing",
    "solvers",
    "sorting",
    "stencils",
    "strides",
]
