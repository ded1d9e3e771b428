"""How GLSL spells each operation.

A type of 8 or 16 bits is held in 32, extended by its sign, and an f16 as its bits.
"""

from surak.ir.types import BOOL, F16, F32, F64, I8, I16, I32, I64, INTEGERS, U8, U16, U32, U64
from surak.targets.cfamily import common

TYPES = {
    BOOL: "bool",
    **dict.fromkeys((I8, I16, I32), "int"),
    **dict.fromkeys((U8, U16, U32, F16), "uint"),
    I64: "int64_t",
    U64: "uint64_t",
    F32: "float",
    F64: "double",
}

ATOMICS = {
    **{name: f"atomic{name.title()}" for name in ("add", "min", "max", "and", "or", "xor")},
    "exch": "atomicExchange",
    "cas": "atomicCompSwap",
}

_ZERO = "(gl_NumWorkGroups.z >> 31)"  # which no compiler knows
_ROUNDED = {
    "add": ("ab", "a + b"),
    "sub": ("ab", "a - b"),
    "mul": ("ab", "a * b"),
    "div": ("ab", "a / b"),
    "fma": ("abc", "fma(a, b, c)"),
}
_NARROWED = {
    I8: "bitfieldExtract(int({0}), 0, 8)",
    I16: "bitfieldExtract(int({0}), 0, 16)",
    U8: "(uint({0}) & 255u)",
    U16: "(uint({0}) & 65535u)",
}


def _call(name: str, arity: int) -> str:
    return f"{name}({', '.join(f'{{{k}}}' for k in range(arity))})"


SPELLINGS = {
    **{key: text for key, text in common.SPELLINGS.items() if key != "line"},
    "constant.i64": "{0}l",
    "constant.u64": "{0}ul",
    "constant.f64": "{0}lf",
    "opaque": "sk_opaque_{T}({0})",
    "block": "do {",
    "block.end": "} while (false);",
    "select": "mix({2}, {1}, {0})",
    **{
        f"{name}.{type_}": _call(f"sk_{name}_{{T}}", len(params))
        for name, (params, _) in _ROUNDED.items()
        for type_ in (F32, F64)
    },
    # Mesa 22.3 is wrong when it sees a sign-extended word compared with a constant.
    "lt.i64": f"(({{0}} ^ int64_t{_ZERO}) < {{1}})",
    "le.i64": f"(({{0}} ^ int64_t{_ZERO}) <= {{1}})",
    "div.relaxed": common.SPELLINGS["div"],
    **{name: _call(name, 1) for name in ("abs", "sqrt", "floor", "ceil", "trunc")},
    "round": "roundEven({0})",
    **{f"rem.{type_}": "sk_rem_{T}({0}, {1})" for type_ in (I32, I64)},
    "mulhi": "sk_mulhi_{T}({0}, {1})",
    "clz": "{T}(31 - findMSB(uint({0})))",
    "popcount": "{T}(bitCount({0}))",
    "cast": "{T}({0})",
    "to_int": "{T}({0})",
    "widen": "{T}(uint({0}))",
    **{f"cast.{a}.{b}": text for b, text in _NARROWED.items() for a in INTEGERS},
    **{f"bitcast.f16.{type_}": _NARROWED[type_] for type_ in (I16, U16)},
    **{f"bitcast.{type_}.f16": _NARROWED[U16] for type_ in (I16, U16)},
    "bitcast.f32": "{T}(floatBitsToUint({0}))",
    "bitcast.f64": "{T}(doubleBitsToUint64({0}))",
    **{f"bitcast.{type_}.f32": "uintBitsToFloat(uint({0}))" for type_ in (I32, U32)},
    **{f"bitcast.{type_}.f64": "uint64BitsToDouble(uint64_t({0}))" for type_ in (I64, U64)},
    "thread_idx": "sk_thread.{0}",
    "block_idx": "int(gl_WorkGroupID.{0})",
    **{f"atomic.{name}": _call(spelt, 2 + (name == "cas")) for name, spelt in ATOMICS.items()},
    "barrier": "groupMemoryBarrier(); barrier()",  # which by itself orders only shared memory
    "fence.block": "groupMemoryBarrier()",
    "fence.device": "memoryBarrier()",
    "subgroup.barrier": "subgroupBarrier()",
    "subgroup.shuffle": "subgroupShuffle({0}, uint({1}))",
    "subgroup.any": "subgroupAny({0})",
    "subgroup.all": "subgroupAll({0})",
    "subgroup.ballot": "subgroupBallot({0}).x",
}


_MAKING_FLOATS = {
    **{f"constant.{type_}": SPELLINGS[f"constant.{type_}"] for type_ in (F32, F64)},
    **{f"cast.{a}.{b}": SPELLINGS["cast"] for a in (*INTEGERS, F32, F64) for b in (F32, F64)},
    **{key: text for key, text in SPELLINGS.items() if "BitsToFloat" in text or "ToDouble" in text},
}
VEILED = {
    **{key: f"sk_veil_{{T}}({text})" for key, text in _MAKING_FLOATS.items()},
    "to_int": f"({{T}}({{0}}) | {{T}}{_ZERO})",
    **{f"sub.{type_}": "sk_sub_{T}({0}, sk_twin_{T}({1}))" for type_ in (F32, F64)},
}
"""With these a compiler knows no float's value or origin, nor that it subtracts one from itself."""


def _rounded(name: str, held: str) -> str:
    """`precise` binds only what is assigned to a variable, so each operation has its own."""
    params, value = _ROUNDED[name]
    listed = ", ".join(f"{held} {param}" for param in params)
    return f"{held} sk_{name}_{held}({listed}) {{ precise {held} r = {value}; return r; }}"


SUPPORT = {
    # glslang computes on constants in double precision, but never looks inside a call.
    **{
        f"sk_opaque_{held}": f"{held} sk_opaque_{held}({held} a) {{ return a; }}"
        for held in TYPES.values()
    },
    **{
        f"sk_{name}_{held}": _rounded(name, held)
        for name in _ROUNDED
        for held in ("float", "double")
    },
    # Two veils are as one, but a twin differs from its original even if that is veiled.
    **{
        f"sk_{name}_{held}": f"{held} sk_{name}_{held}({held} a) "
        f"{{ return {bits}BitsTo{held.title()}({held}BitsTo{bits.title()}(a) {sign} {_ZERO}); }}"
        for name, sign in (("veil", "|"), ("twin", "+"))
        for held, bits in (("float", "uint"), ("double", "uint64"))
    },
    # `%` is undefined for a negative operand.
    **{
        f"sk_rem_{held}": f"{held} sk_rem_{held}({held} a, {held} b) {{ return a - a / b * b; }}"
        for held in ("int", "int64_t")
    },
    **{
        f"sk_mulhi_{held}": f"{held} sk_mulhi_{held}({held} a, {held} b) "
        f"{{ {held} high, low; {held[0]}mulExtended(a, b, high, low); return high; }}"
        for held in ("int", "uint")
    },
}
