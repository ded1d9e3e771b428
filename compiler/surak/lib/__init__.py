"""Building blocks, written in the kernel language alone, so that they run on every device."""

from surak.lib.bitonic import bitonic_sort
from surak.lib.compacting import compact
from surak.lib.counting import histogram
from surak.lib.doublefloat.record import df64
from surak.lib.doublefloat.widest import real64
from surak.lib.geometry.matrices import dmat3, dmat4, mat3, mat4
from surak.lib.geometry.vectors import dvec2, dvec3, dvec4, vec2, vec3, vec4
from surak.lib.matrix.product import gemm
from surak.lib.matrix.transposing import transpose
from surak.lib.queueing import push
from surak.lib.radix import radix_sort
from surak.lib.reducing import reduce
from surak.lib.scanning import scan
from surak.lib.worklist import WorklistError, run_worklist

__all__ = [
    "WorklistError",
    "bitonic_sort",
    "compact",
    "df64",
    "dmat3",
    "dmat4",
    "dvec2",
    "dvec3",
    "dvec4",
    "gemm",
    "histogram",
    "mat3",
    "mat4",
    "push",
    "radix_sort",
    "real64",
    "reduce",
    "run_worklist",
    "scan",
    "transpose",
    "vec2",
    "vec3",
    "vec4",
]
