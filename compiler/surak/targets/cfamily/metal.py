"""The Metal Shading Language. Sections are those of Apple's specification, version 4.

It is written from that specification alone: Apple's compiler has never read this code.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from surak.features import unavailable
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.layout import round_up
from surak.ir.types import BOOL, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64, Type
from surak.targets.cfamily import common
from surak.targets.cfamily.dialect import Scope
from surak.targets.cfamily.pointers import WithPointers
from surak.targets.gpu import Lowered, Traits, atomics
from surak.targets.gpu.form import SUBGROUP_SIZE, Bundle
from surak.targets.gpu.memory import ALIGNMENT

_TYPES = {
    BOOL: "bool",
    I8: "char",
    U8: "uchar",
    I16: "short",
    U16: "ushort",
    I32: "int",
    U32: "uint",
    I64: "long",
    U64: "ulong",
    F16: "ushort",  # its bits, which no move can flush
    F32: "float",
}

_RELAXED = "memory_order_relaxed"
_ALL_MEMORY = "mem_flags::mem_device | mem_flags::mem_threadgroup"
_CELL = "({S}atomic_{T}*)&{0}"
_BITS = "({S}atomic_uint*)&{0}"
_SIDE_EFFECT = "{{ volatile bool sk_alive; sk_alive = true; }}"

_SPELLINGS = {
    **common.SPELLINGS,
    "constant.i64": "{0}l",
    "constant.u64": "{0}ul",
    "variable": "{T} {0} = 0",
    "block": "do {",
    "block.end": "} while (false);",
    # Of these only `sqrt` has a fast form that rounds differently (8.4).
    "sqrt": "precise::sqrt({0})",
    "abs.f32": "fabs({0})",
    "fma": "fma({0}, {1}, {2})",
    "round": "rint({0})",
    **{name: f"{name}({{0}})" for name in ("floor", "ceil", "trunc", "clz", "popcount")},
    **{name: f"{name}({{0}}, {{1}})" for name in ("copysign", "mulhi")},
    "cast.f32.f16": "as_type<ushort>((half){0})",
    "cast.f16.f32": "((float)as_type<half>({0}))",
    "bitcast": "as_type<{T}>({0})",
    "thread_idx": "((int)sk_thread.{0})",
    "block_idx": "((int)sk_block.{0})",
    "block_dim": "((int)sk_block_size.{0})",
    **{
        f"atomic.{name}": f"atomic_fetch_{name}_explicit({_CELL}, {{1}}, {_RELAXED})"
        for name in ("add", "min", "max", "and", "or", "xor")
    },
    "atomic.exch": f"atomic_exchange_explicit({_CELL}, {{1}}, {_RELAXED})",
    "atomic.cas": f"sk_cas({_CELL}, {{1}}, {{2}})",
    # Nothing is promised of an element that is used both as an atomic type and as a plain one.
    **{
        f"load.updated.{type_}": f"as_type<{{T}}>(atomic_load_explicit({_BITS}, {_RELAXED}))"
        for type_ in (I32, U32, F32)
    },
    **{
        f"store.updated.{type_}": (
            f"atomic_store_explicit({_BITS}, as_type<uint>({{1}}), {_RELAXED})"
        )
        for type_ in (I32, U32, F32)
    },
    "barrier": f"threadgroup_barrier({_ALL_MEMORY})",
    **{
        f"fence.{scope}": (
            f"atomic_thread_fence({_ALL_MEMORY}, memory_order_seq_cst, thread_scope_{spelt})"
        )
        for scope, spelt in (("block", "threadgroup"), ("device", "device"))
    },
    "subgroup.barrier": f"simdgroup_barrier({_ALL_MEMORY})",
    "subgroup.shuffle": "simd_shuffle({0}, (ushort){1})",
    "subgroup.any": "simd_any({0})",
    "subgroup.all": "simd_all({0})",
    "subgroup.ballot": "sk_ballot({0})",
    "kernel": "[[max_total_threads_per_threadgroup({threads})]]\nkernel void",
    "routine": "static",
}

_SUPPORT = {
    # A variant's cases overlap, and Metal has no option that turns off aliasing by type.
    **{
        f"sk_any_{name}": f"typedef {name} __attribute__((may_alias)) sk_any_{name};"
        for name in _TYPES.values()
    },
    "sk_ballot": """
// A vote has 64 bits, of which those beyond the SIMD-group's width are undefined.
static uint sk_ballot(bool holds) {
  simd_vote vote = simd_ballot(holds);
  return (uint)(simd_vote::vote_t)vote;
}""",
    "sk_cas": f"""
// The only exchange is the weak one, which may fail though the element is as expected.
template <typename Pointer, typename T> static T sk_cas(Pointer element, T expected, T wanted) {{
  T seen = expected;
  while (!atomic_compare_exchange_weak_explicit(
      element, &seen, wanted, {_RELAXED}, {_RELAXED})) {{
    if (seen != expected) break;
  }}
  return seen;
}}""",
}

_OPENING = """\
#include <metal_stdlib>
using namespace metal;
#if __METAL_VERSION__ >= 320
#pragma METAL fp math_mode(safe)
#endif
#pragma METAL fp contract(off)"""


def threadgroup_bytes(lowered: Lowered) -> int:
    """All shared arrays lie in one block of threadgroup memory, whose length the host sets."""
    assert isinstance(lowered.shared_bytes, ir.Const)
    return int(lowered.shared_bytes.value)


def _fences(lowered: Lowered) -> list[ir.Fence]:
    """The author's own. Those of `gpu.progress` order nothing, and so need no Metal 3.2."""
    return walk.find(lowered.original.body, ir.Fence)


def uses_simd_groups(lowered: Lowered) -> bool:
    return bool(walk.find(lowered.kernel.body, ir.Subgroup))


@dataclass(frozen=True)
class Metal(WithPointers):
    is_coherent: bool = False  # or else a store need reach only its own block (4.8)

    lacks = {  # noqa: RUF012
        "f64": unavailable(
            "language", "the Metal Shading Language Specification, 2.1: there is no double"
        ),
        "64-bit atomics": unavailable(
            "language",
            "the Metal Shading Language Specification, Atomic Functions: on 64 bits there are "
            "only an unsigned minimum and maximum, which return nothing",
        ),
    }

    def suited(self, lowered: Lowered) -> "Metal":
        if not (fences := _fences(lowered)):
            return replace(self, spellings={**self.spellings, "fence.block": _SIDE_EFFECT})
        return replace(self, is_coherent=any(fence.scope == "device" for fence in fences))

    def opening(self, scope: Scope) -> list[str]:
        lowered = scope.lowered
        version = "3.2" if _fences(lowered) else "2.3"
        notes = [f"Compile it as Metal {version} or later, with fast math off."]
        if size := threadgroup_bytes(lowered):
            notes.append(f"Set the length of threadgroup memory 0 to {size} bytes.")
        if uses_simd_groups(lowered):
            notes.append(f"The pipeline's threadExecutionWidth must be {SUBGROUP_SIZE}.")
        return [*(f"// {note}" for note in notes), _OPENING]

    def parameters(self, scope: Scope) -> list[str]:
        lowered, params = scope.lowered, []
        for index, array in enumerate(lowered.kernel.params):
            assert isinstance(array, ir.Array)
            is_scalars = isinstance(lowered.sources[index], Bundle)
            pointer = "constant uint*" if is_scalars else self._pointer(scope, array, array.type)
            params.append(f"{pointer} {scope.names(array)} [[buffer({index})]]")
        if threadgroup_bytes(lowered):
            params.append("threadgroup uchar* sk_pool [[threadgroup(0)]]")
        if uses_simd_groups(lowered):
            params.append("uint sk_subgroup [[simdgroup_index_in_threadgroup]]")
            params.append("uint sk_lane [[thread_index_in_simdgroup]]")
        else:
            params.append("uint3 sk_thread [[thread_position_in_threadgroup]]")
        params.append("uint3 sk_block [[threadgroup_position_in_grid]]")
        return [*params, "uint3 sk_block_size [[threads_per_threadgroup]]"]

    def _pointer(self, scope: Scope, array: ir.Array, element: Type, qualifier: str = "") -> str:
        is_coherent = (
            self.is_coherent and array.space == "global" and array in scope.lowered.written
        )
        return "coherent(device) " * is_coherent + super()._pointer(
            scope, array, element, qualifier
        )

    def _pointee(self, array: ir.Array, element: Type) -> str:
        is_field = element is not array.type and self.stored_as(array.type) is U8
        return "sk_any_" * is_field + super()._pointee(array, element)

    def _memory(self, scope: Scope) -> list[str]:
        lines, offset = list(_numbering(scope.lowered)), 0
        for array in scope.lowered.declared:
            (count,), name = ir.fixed_shape(array) or (), scope.names(array)
            if array.space == "local":
                lines.append(f"  {self.types[self.stored_as(array.type)]} {name}[{count}];")
                continue
            pointer = self._pointer(scope, array, array.type)
            lines.append(f"  {pointer} {name} = ({pointer})(sk_pool + {offset});")
            offset += round_up(count * array.type.size, ALIGNMENT)
        return lines


def _numbering(lowered: Lowered) -> Iterator[str]:
    """Metal does not say which threads share a SIMD-group (4.4.1), so ids follow from the group."""
    if uses_simd_groups(lowered):
        assert lowered.block is not None
        x, y, _ = lowered.block
        yield f"  uint sk_number = sk_subgroup * {SUBGROUP_SIZE}u + sk_lane;"
        place = f"sk_number % {x}u, sk_number / {x}u % {y}u, sk_number / {x * y}u"
        yield f"  uint3 sk_thread = uint3({place});"


METAL = Metal(
    traits=Traits(
        name="metal",
        atomics=frozenset((name, type_) for name, type_ in atomics.USUAL if type_ in (I32, U32)),
        lacks=frozenset(
            (name, type_) for name in ("mulhi", "clz", "popcount") for type_ in (I64, U64)
        ),
        most_buffers=31,
        has_dynamic_shared=False,
        deepest=common.DEEPEST_FOR_CLANG,
        deletes_idle_loops=True,
    ),
    types=_TYPES,
    spellings=_SPELLINGS,
    support=_SUPPORT,
    spaces={"global": "device ", "shared": "threadgroup ", "local": "thread "},
)
