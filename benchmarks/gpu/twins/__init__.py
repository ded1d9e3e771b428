"""A hand-written twin of each workload's kernel, in CUDA C that is also HIP C.

A twin has the kernel's algorithm, block and constants. It tests its id where a grid may overshoot,
and checks no other index. Where the kernel traps on overflow the twin does too, with no report.
No kernel here is fastmath, so each twin is compiled with the same float options as our CUDA C.
One rule differs: the `atomicAdd` of `dot` flushes subnormals, and ours has a path that keeps them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from benchmarks.workloads import arithmetic, atomics, barriers, checks, fractals, images, integers
from benchmarks.workloads.data import BLOCK

ENTRY = "twin"

_PRELUDE = """\
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS)
#ifdef __HIPCC_RTC__
#define __trap __builtin_trap
#endif
"""
_LOOP = re.compile(r"^(?: *#pragma unroll\n)?( *(?:for|while) \()", re.MULTILINE)
_TILE = barriers.TILES[0]


@dataclass(frozen=True)
class Twin:
    """It takes the kernel's arguments, and then an int for each axis of the arrays in `shapes`."""

    name: str  # of the workload
    shapes: tuple[str, ...]
    constants: Mapping[str, float] = field(default_factory=dict)
    threads: int = BLOCK
    tolerance: float = 0.0  # only where it calls CUDA's maths, which rounds differently from ours

    @property
    def source(self) -> str:
        body = (Path(__file__).parent / f"{self.name}.cu").read_text()
        return barriers.defined(_PRELUDE + body, THREADS=self.threads, **self.constants)

    @property
    def rolled_source(self) -> str:
        return _LOOP.sub(r"#pragma unroll 1\n\1", self.source)


def _constants(module: ModuleType, names: str) -> dict[str, float]:
    return {name: getattr(module, name) for name in names.split()}


_NORMAL = _constants(arithmetic, "P B1 B2 B3 B4 B5 PEAK_DENSITY")
_ALL = (
    Twin("mandelbrot", ("out",), _constants(fractals, "STEPS")),
    Twin("julia-f64", ("out",), _constants(fractals, "STEPS JULIA_RE JULIA_IM")),
    Twin("black-scholes", ("spot",), _NORMAL, tolerance=4e-5),
    Twin("n-body", ("x",), _constants(arithmetic, "SOFTENING")),
    Twin("polynomial-f64", ("x",)),
    Twin("sin-cos", ("x",), tolerance=6e-7),
    Twin("saxpy", ("x",)),
    Twin("saxpy-grid-stride", ("x",)),
    Twin("gather", ("out",)),
    Twin("stencil", ("a",)),
    Twin("stencil-xy", ("a",)),
    Twin("convolution", ("image",), _constants(images, "RADIUS WIDTH")),
    Twin("threshold-u8", ("image",)),
    Twin("matmul-naive", ("a", "b")),
    Twin("transpose", ("a",)),
    Twin("row-sums", ("a",)),
    Twin("flat-index", ("a",)),
    Twin("collatz-i64", ("out",)),
    Twin("hash-u32", ("keys",), _constants(integers, "MIX1 MIX2 HASH_ROUNDS")),
    Twin("reduction", ("x",), {"BLOCK": BLOCK}),
    Twin("sgemm", ("a", "b"), {"TILE": _TILE}, threads=_TILE**2),
    Twin("histogram-global", ("values",)),
    Twin("histogram-shared", ("values",), _constants(atomics, "BINS BLOCK")),
    Twin("dot", ("x",), {"BLOCK": BLOCK}),
    Twin("trap-elementwise", ("x",)),
    Twin("trap-i64", ("x",)),
    Twin("trap-reduction", ("x",), {"BLOCK": BLOCK}),
    Twin("bounds-consecutive", ("out",)),
    Twin("bounds-gather", ("out",), _constants(checks, "TABLE")),
)

TWINS = {twin.name: twin for twin in _ALL}

REPEATS = {
    "trap-in-cache": "trap-elementwise",
    "warm-launch": "saxpy",
    "first-launch-cold": "saxpy",
    "first-launch-cached": "saxpy",
    "interp-saxpy": "saxpy",
    "interp-reduction": "reduction",
}
"""The workloads that are left out, each with the row that has its kernel."""
