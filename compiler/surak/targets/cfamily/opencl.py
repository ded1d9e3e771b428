"""OpenCL C 1.2. Only a kernel with a device fence needs a later version.

A subgroup is one thread, since OpenCL does not say which of a block's threads share one.
"""

from dataclasses import replace

from surak.analysis import accesses
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type
from surak.targets.cfamily import common
from surak.targets.cfamily.dialect import Dialect, Scope
from surak.targets.cfamily.pointers import WithPointers
from surak.targets.gpu import Lowered, Traits, atomics

EXTENDED_ATOMICS = ("min", "max", "and", "or", "xor")
"""On 64 bits these are in an extension of their own."""

POOL_ARGUMENT_BYTES = 8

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
    F16: "ushort",
    F32: "float",
    F64: "double",
}
_FETCHING = ("add", *EXTENDED_ATOMICS)
_ALL_MEMORY = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"


def _atomics(prefix: str, ending: str) -> dict[str, str]:
    return {
        **{f"atomic.{name}{ending}": f"{prefix}_{name}(&{{0}}, {{1}})" for name in _FETCHING},
        f"atomic.exch{ending}": f"{prefix}_xchg(&{{0}}, {{1}})",
        f"atomic.cas{ending}": f"{prefix}_cmpxchg(&{{0}}, {{1}}, {{2}})",
    }


_SPELLINGS = {
    **common.SPELLINGS,
    "constant.i64": "{0}l",
    "constant.u64": "{0}ul",
    "block": "do {",
    "block.end": "} while (0);",
    **{name: f"{name}({{0}})" for name in ("sqrt", "floor", "ceil", "trunc", "clz", "popcount")},
    "abs": "fabs({0})",
    "round": "rint({0})",
    "fma": "fma({0}, {1}, {2})",
    "copysign": "copysign({0}, {1})",
    "mulhi": "mul_hi({0}, {1})",
    "bitcast": "as_{T}({0})",
    # C widens a short operand to an int, which `as_` would not take.
    **{f"bitcast.{type_}": "(({T}){0})" for type_ in (I16, U16, F16)},
    "thread_idx": "sk_thread_{0}",
    "block_idx": "sk_block_{0}",
    **_atomics("atomic", ""),
    **_atomics("atom", ".i64"),
    **_atomics("atom", ".u64"),
    "barrier": f"barrier({_ALL_MEMORY})",
    "fence.block": f"mem_fence({_ALL_MEMORY})",
    "kernel": "__kernel void",
    "routine": "static",
    "shared": "__local",
    "restrict": "restrict",
}

_ATOMIC = "(volatile __global atomic_{T}*)&{0}"
_RELAXED = "memory_order_relaxed, memory_scope_device"
_DEVICE_WIDE = {
    **{
        f"atomic.{name}.global.{type_}": f"atomic_{spelt}_explicit({_ATOMIC}, {{1}}, {_RELAXED})"
        for name, spelt in {**{n: f"fetch_{n}" for n in _FETCHING}, "exch": "exchange"}.items()
        for type_ in (I32, U32, I64, U64)
    },
    **{
        f"atomic.cas.global.{type_}": "sk_cas_{T}(&{0}, {1}, {2})" for type_ in (I32, U32, I64, U64)
    },
    "fence.device": (
        f"atomic_work_item_fence({_ALL_MEMORY}, memory_order_acq_rel, memory_scope_device)"
    ),
}
"""A fence orders threads only by way of atomics of its own scope, and those of 1.2 state none."""


def _swap(type_: str) -> str:
    return f"""
static {type_} sk_cas_{type_}(__global {type_}* element, {type_} expected, {type_} wanted) {{
  atomic_compare_exchange_strong_explicit(
      (volatile __global atomic_{type_}*)element, &expected, wanted,
      memory_order_relaxed, {_RELAXED});
  return expected;
}}"""


_SUPPORT = {
    **{
        f"sk_{name}_{letter}": f"#define sk_{name}_{letter} ((int)get_{spelt}_id({axis}))"
        for name, spelt in (("thread", "local"), ("block", "group"))
        for axis, letter in enumerate("xyz")
    },
    **{
        f"sk_any_{name}": f"typedef {name} __attribute__((may_alias)) sk_any_{name};"
        for name in _TYPES.values()
    },
    **{f"sk_cas_{type_}": _swap(type_) for type_ in ("int", "uint", "long", "ulong")},
}


class OpenCl(WithPointers):
    def suited(self, lowered: Lowered) -> Dialect:
        if not has_device_fence(lowered):
            return self
        return replace(self, spellings={**self.spellings, **_DEVICE_WIDE})

    def opening(self, scope: Scope) -> list[str]:
        lowered = scope.lowered
        lines = ["// Build it with -cl-fp32-correctly-rounded-divide-sqrt, and no fast maths."]
        if lowered.pooled:
            lines.append("// Pass the dynamic shared memory last, as a __local argument.")
        if has_device_fence(lowered):
            lines.append("// Its device fence needs -cl-std=CL2.0, or CL3.0 with device scope.")
        lines += [f"#pragma OPENCL EXTENSION {name} : enable" for name in extensions(lowered)]
        return [*lines, "#pragma OPENCL FP_CONTRACT OFF"]

    def kernel(self, scope: Scope, entry: str, body: list[str]) -> list[str]:
        size = f"__attribute__((reqd_work_group_size{scope.lowered.block}))"
        return [size, *super().kernel(scope, entry, body)]

    def parameters(self, scope: Scope) -> list[str]:
        """A __local argument is aligned for the type that it points to."""
        pool = ["__local ulong* sk_dynamic"] if scope.lowered.pooled else []
        return [*super().parameters(scope), *pool]

    def _parameter(self, scope: Scope, param: ir.Var | ir.Array) -> str:
        if isinstance(param, ir.Var) and param.type is BOOL:  # which no kernel may take
            return f"uchar {scope.names(param)}"
        return super()._parameter(scope, param)

    def _pointee(self, array: ir.Array, element: Type) -> str:
        """A variant's cases share bytes, and C lets accesses of two types be reordered."""
        name = super()._pointee(array, element)
        return name if element is array.type else f"sk_any_{name}"

    def _pool(self, name: str) -> str:
        return f"__local uchar* {name} = (__local uchar*)sk_dynamic"


def has_device_fence(lowered: Lowered) -> bool:
    return any(fence.scope == "device" for fence in walk.find(lowered.kernel.body, ir.Fence))


def extensions(lowered: Lowered) -> list[str]:
    """Those that the kernel's text needs."""
    needed = ["cl_khr_fp64"] if F64 in _types(lowered) else []
    atomic = walk.find(lowered.kernel.body, ir.Atomic)
    if wide := {each.name for each in atomic if ir.element_type(each).bits == 64}:
        needed.append("cl_khr_int64_base_atomics")
        if has_device_fence(lowered) or not wide.isdisjoint(EXTENDED_ATOMICS):
            needed.append("cl_khr_int64_extended_atomics")
    return needed


def _types(lowered: Lowered) -> set[Type]:
    found = {thing.type for thing in (*lowered.kernel.params, *lowered.declared, *lowered.pooled)}
    for routine in lowered.functions.values():
        found.update(var.type for var in (*routine.params, routine.result))
    for body in (lowered.kernel.body, *(routine.body for routine in lowered.functions.values())):
        found.update(expr.type for expr in walk.expressions(body))
        found.update(map(ir.element_type, accesses.accesses(body)))
    return found


OPENCL = OpenCl(
    traits=Traits(
        name="opencl",
        atomics=frozenset((name, type_) for name, type_ in atomics.USUAL if type_.is_integer),
        subgroup_size=1,
        converts_f16=False,
        parameter_bytes=1024 - POOL_ARGUMENT_BYTES,  # the least that a device may take
        takes_block_at_launch=False,
        has_long_grids=False,
        deepest=common.DEEPEST_FOR_CLANG,
        deletes_idle_loops=True,
    ),
    types=_TYPES,
    spellings=_SPELLINGS,
    support=_SUPPORT,
    spaces={"global": "__global ", "shared": "__local "},
)

_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round": "rint"}


def _passing_nan(function: str, type_: str) -> str:
    return f"""
static {type_} sk_{function}_{type_}({type_} x) {{
  return x != x ? x : {function}(x);
}}"""


FOR_POCL = replace(
    OPENCL,
    traits=replace(OPENCL.traits, loops_over_threads=True),
    spellings={**_SPELLINGS, **{name: f"sk_{f}_{{T}}({{0}})" for name, f in _ROUNDINGS.items()}},
    support={
        **_SUPPORT,
        **{
            f"sk_{function}_{type_}": _passing_nan(function, type_)
            for function in _ROUNDINGS.values()
            for type_ in ("float", "double")
        },
    },
)
"""PoCL on a CPU. Its roundings are undefined for a NaN that its compiler can see."""
