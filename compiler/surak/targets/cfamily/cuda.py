"""CUDA C. Float arithmetic is spelt with intrinsics, which no compiler option will contract."""

from surak.ir.types import F16, U32
from surak.targets.cfamily import common
from surak.targets.cfamily.dialect import Scope
from surak.targets.cfamily.pointers import WithPointers
from surak.targets.gpu import Traits, atomics

_ROUNDED = ("add", "sub", "mul", "div")
_ON_BITS = {"add": "Add", "and": "And", "or": "Or", "xor": "Xor", "exch": "Exch"}

_SPELLINGS = {
    **common.SPELLINGS,
    **{f"{name}.f32": f"__f{name}_rn({{0}}, {{1}})" for name in _ROUNDED},
    **{f"{name}.f64": f"__d{name}_rn({{0}}, {{1}})" for name in _ROUNDED},
    **common.for_floats(
        abs="fabs{f}({0})",
        fma="__fma{f}_rn({0}, {1}, {2})",
        floor="floor{f}({0})",
        ceil="ceil{f}({0})",
        trunc="trunc{f}({0})",
        round="rint{f}({0})",
        copysign="copysign{f}({0}, {1})",
    ),
    "sqrt.f32": "__fsqrt_rn({0})",
    "sqrt.f64": "__dsqrt_rn({0})",
    "mulhi.i32": "__mulhi({0}, {1})",
    "mulhi.u32": "__umulhi({0}, {1})",
    "mulhi.i64": "__mul64hi({0}, {1})",
    "mulhi.u64": "__umul64hi({0}, {1})",
    "clz": "(({T})__clz({0}))",
    "popcount": "(({T})__popc({0}))",
    **{f"clz.{name}": "(({T})__clzll({0}))" for name in ("i64", "u64")},
    **{f"popcount.{name}": "(({T})__popcll({0}))" for name in ("i64", "u64")},
    # An f16 is held as its bits.
    "cast.f32.f16": "sk_narrow({0})",
    "cast.f16.f32": "sk_widen({0})",
    "bitcast": "(({T}){0})",
    "bitcast.f32": "(({T})__float_as_int({0}))",
    "bitcast.f64": "(({T})__double_as_longlong({0}))",
    **{f"bitcast.{name}.f32": "__int_as_float((int){0})" for name in ("i32", "u32")},
    **{f"bitcast.{name}.f64": "__longlong_as_double((long long){0})" for name in ("i64", "u64")},
    "thread_idx": "((int)threadIdx.{0})",
    "block_idx": "((int)blockIdx.{0})",
    "block_dim": "((int)blockDim.{0})",
    **{
        f"atomic.{name}": f"({{T}})atomic{spelt}(({{U}}*)&{{0}}, ({{U}}){{1}})"
        for name, spelt in _ON_BITS.items()
    },
    **{f"atomic.add.{name}": "atomicAdd(&{0}, {1})" for name in ("f32", "f64")},
    **{
        f"atomic.{name}": f"atomic{name.title()}(&{{0}}, {{1}})"
        for name in ("min", "max", "inc", "dec")
    },
    "atomic.cas": "({T})atomicCAS(({U}*)&{0}, ({U}){1}, ({U}){2})",
    "barrier": "__syncthreads()",
    "barrier.any": "__syncthreads_or({0}) != 0",
    "fence.block": "__threadfence_block()",
    "fence.device": "__threadfence()",
    "subgroup.barrier": "__syncwarp({0})",
    **{
        f"subgroup.shuffle{way}": f"__shfl{way}_sync({{2}}, {{0}}, {{1}})"
        for way in ("", "_up", "_down", "_xor")
    },
    **{f"subgroup.{name}": f"__{name}_sync({{1}}, {{0}}) != 0" for name in ("any", "all")},
    "subgroup.ballot": "__ballot_sync({1}, {0})",
    "kernel": 'extern "C" __global__ void __launch_bounds__({threads})',
    "routine": "static __device__ __noinline__",
    "shared": "__shared__",
    "restrict": "__restrict__",
}

_SUPPORT = {
    "sk_narrow": """
static __device__ unsigned short sk_narrow(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}""",
    "sk_widen": """
static __device__ float sk_widen(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}""",
}


class Cuda(WithPointers):
    def opening(self, scope: Scope) -> list[str]:
        return ["// Compile it without --use_fast_math or --ftz=true."]


CUDA = Cuda(
    traits=Traits(
        name="cuda",
        atomics=atomics.USUAL | {("inc", U32), ("dec", U32)},
        votes_at_barriers=True,
        shuffles_by_offset=True,
        deletes_idle_loops=True,
    ),
    types={**common.TYPES, F16: "unsigned short"},
    spellings=_SPELLINGS,
    support=_SUPPORT,
)
