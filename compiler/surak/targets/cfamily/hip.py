"""HIP, in Clang's builtins alone: HIP's headers differ by version, and their sqrt is not exact.

A subgroup is 32 lanes on every chip: all of a wave, or half of one of 64.
"""

from surak.ir.types import F16
from surak.targets.cfamily import common
from surak.targets.cfamily.dialect import Scope
from surak.targets.cfamily.pointers import WithPointers
from surak.targets.gpu import Traits, atomics

_RELAXED_ON_DEVICE = "__ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT"
_FETCHING = ("add", "min", "max", "and", "or", "xor")
_DEVICE = "static __attribute__((device))"

_SPELLINGS = {
    **common.SPELLINGS,
    **common.for_floats(
        abs="__builtin_fabs{f}({0})",
        sqrt="__builtin_sqrt{f}({0})",
        fma="__builtin_fma{f}({0}, {1}, {2})",
        floor="__builtin_floor{f}({0})",
        ceil="__builtin_ceil{f}({0})",
        trunc="__builtin_trunc{f}({0})",
        round="__builtin_rint{f}({0})",
        copysign="__builtin_copysign{f}({0}, {1})",
    ),
    **{f"{name}.relaxed": f"sk_{name}({{0}}, {{1}})" for name in ("add", "sub", "mul")},
    "mulhi.i32": "((int)((long long){0} * {1} >> 32))",
    "mulhi.u32": "((unsigned)((unsigned long long){0} * {1} >> 32))",
    "mulhi.i64": "((long long)((__int128){0} * {1} >> 64))",
    "mulhi.u64": "((unsigned long long)((unsigned __int128){0} * {1} >> 64))",
    "clz": "(({T})sk_clz(({U}){0}))",
    "popcount": "(({T})__builtin_popcountll(({U}){0}))",
    "cast.f32.f16": "sk_narrow({0})",
    "bitcast": "__builtin_bit_cast({T}, {0})",
    "thread_idx": "((int)__builtin_amdgcn_workitem_id_{0}())",
    "block_idx": "((int)__builtin_amdgcn_workgroup_id_{0}())",
    "block_dim": "((int)__builtin_amdgcn_workgroup_size_{0}())",
    **{
        f"atomic.{name}": f"__hip_atomic_fetch_{name}(&{{0}}, {{1}}, {_RELAXED_ON_DEVICE})"
        for name in _FETCHING
    },
    **{
        f"atomic.add.{name}": f"__hip_atomic_fetch_add(sk_own(&{{0}}), {{1}}, {_RELAXED_ON_DEVICE})"
        for name in ("f32", "f64")
    },
    "atomic.exch": f"__hip_atomic_exchange(&{{0}}, {{1}}, {_RELAXED_ON_DEVICE})",
    "atomic.cas": "sk_cas(&{0}, {1}, {2})",
    "barrier": "sk_barrier()",
    "fence.block": '__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup")',
    "fence.device": '__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent")',
    "subgroup.barrier": "sk_subgroup_barrier()",
    "subgroup.shuffle": "sk_shuffle({0}, {1})",
    "subgroup.any": "sk_ballot({0}) != 0u",
    "subgroup.all": "sk_ballot(!{0}) == 0u",
    "subgroup.ballot": "sk_ballot({0})",
    "kernel": 'extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, {threads}))) void',
    "routine": f"{_DEVICE} __attribute__((noinline))",
    "shared": "__attribute__((shared))",
    "restrict": "__restrict__",
}


def _contractible(name: str, sign: str) -> str:
    return f"""
template <typename T> {_DEVICE} T sk_{name}(T a, T b) {{
#pragma clang fp contract(fast)
  return a {sign} b;
}}"""


def _barrier(name: str, scope: str, builtin: str) -> str:
    return f"""
{_DEVICE} void {name}() {{
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "{scope}");
  __builtin_amdgcn_{builtin}();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "{scope}");
}}"""


_SUPPORT = {
    "sk_add": _contractible("add", "+"),
    "sk_sub": _contractible("sub", "-"),
    "sk_mul": _contractible("mul", "*"),
    "sk_barrier": _barrier("sk_barrier", "workgroup", "s_barrier"),
    "sk_subgroup_barrier": _barrier("sk_subgroup_barrier", "wavefront", "wave_barrier"),
    "sk_narrow": f"""
// The empty asm keeps the narrowing from being fused with the arithmetic that rounds to f32.
{_DEVICE} _Float16 sk_narrow(float value) {{
  __asm__("" : "+v"(value));
  return (_Float16)value;
}}""",
    "sk_own": f"""
// If it sees a wave's lanes share an address, LLVM adds their total, which rounds differently.
template <typename T> {_DEVICE} T* sk_own(T* element) {{
  int zero = 0;
  __asm__("" : "+v"(zero));
  return element + zero;
}}""",
    "sk_clz": f"""
template <typename T> {_DEVICE} int sk_clz(T bits) {{
  int width = 8 * sizeof(T);
  return bits == 0 ? width : __builtin_clzll(bits) - (64 - width);
}}""",
    "sk_cas": f"""
template <typename T> {_DEVICE} T sk_cas(T* element, T expected, T wanted) {{
  __hip_atomic_compare_exchange_strong(
      element, &expected, wanted, __ATOMIC_RELAXED, {_RELAXED_ON_DEVICE});
  return expected;
}}""",
    "sk_first_lane": f"""
{_DEVICE} unsigned sk_first_lane() {{
  return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0u)) & 32u;
}}""",
    "sk_shuffle": f"""
{_DEVICE} unsigned sk_shuffle(unsigned value, int lane) {{
  return __builtin_amdgcn_ds_bpermute((sk_first_lane() + lane) * 4u, value);
}}""",
    "sk_ballot": f"""
// 33 is LLVM's number for the test `!=`.
{_DEVICE} unsigned sk_ballot(bool holds) {{
  return (unsigned)(__builtin_amdgcn_uicmp(holds, 0u, 33) >> sk_first_lane());
}}""",
}


class Hip(WithPointers):
    def opening(self, scope: Scope) -> list[str]:
        return [
            "// Compile it without -ffast-math or -ffp-contract=fast.",
            "// A variant's cases share bytes, so it needs -fno-strict-aliasing.",
            "#pragma clang fp contract(off)",
        ]


HIP = Hip(
    traits=Traits("hip", atomics.USUAL, deepest=common.DEEPEST_FOR_CLANG, deletes_idle_loops=True),
    types={**common.TYPES, F16: "_Float16"},
    spellings=_SPELLINGS,
    support=_SUPPORT,
)
