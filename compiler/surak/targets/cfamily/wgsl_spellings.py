"""How WGSL spells each operation.

WGSL lets a compiler contract and reassociate floats, and has no way to forbid that. So each float
constant and result passes through `sk_kept`, which adds `sk_zero` to its bits. No compiler can tell
that this changes nothing.
"""

from surak.ir.types import BOOL, F16, F32, F64, I8, I16, I32, I64, INTEGERS, U8, U16, U32, U64, Type
from surak.targets.cfamily import common

TYPES = {
    BOOL: "bool",
    **dict.fromkeys((I8, I16, I32), "i32"),
    **dict.fromkeys((U8, U16, U32, F16), "u32"),  # an f16 is held as its bits
    F32: "f32",
}
WIDE_TYPES = {I64: "i64", U64: "u64", F64: "f64"}

_AS_IN_C = ("add", "sub", "mul", "quot", "rem", "and", "or", "xor", "not", "not.bool", "xor.bool")
_ROUNDED = {
    "add": "{0} + {1}",
    "mul": "{0} * {1}",
    # A compiler that saw one value on both sides would take the result for 0 or 1.
    "sub": "{kept}({0}) - {1}",
    "div": "{kept}({0}) / {1}",
    "fma": "fma({0}, {1}, {2})",
    **{name: f"{name}({{0}})" for name in ("sqrt", "floor", "ceil", "trunc", "round")},
}
_ATOMICS = {name: name.title() for name in ("add", "min", "max", "and", "or", "xor")}
_UNTIL_DECIDED = (
    "loop {{ let tried = atomicCompareExchangeWeak(&{0}, {1}, {2}); {R} = tried.old_value; "
    "if (tried.exchanged | (tried.old_value != {1})) {{ break; }} }}"
)


def _wrapped(result: Type) -> str:
    """A narrow integer is held in 32 bits, with the value that it has."""
    if result.is_signed:
        return f"((i32({{0}}) << {32 - result.bits}u) >> {32 - result.bits}u)"
    return f"(u32({{0}}) & {(1 << result.bits) - 1}u)"


def _on_floats(type_: Type, suffix: str) -> dict[str, str]:
    kept, same_size = f"sk_kept_{type_}", [t for t in INTEGERS if t.bits == type_.bits]
    rounded = {name: f"{kept}({text.replace('{kept}', kept)})" for name, text in _ROUNDED.items()}
    return {
        **{f"{name}.{type_}": text for name, text in rounded.items()},
        **{f"{name}.{type_}": f"sk_{name}_{type_}({{0}})" for name in ("neg", "abs")},
        **{f"cast.{source}.{type_}": f"{kept}({type_}({{0}}))" for source in (*INTEGERS, F32, F64)},
        **{f"bitcast.{bits}.{type_}": f"{kept}(bitcast<{type_}>({{0}}))" for bits in same_size},
        f"eq.{type_}": f"sk_eq_{type_}({{0}}, {{1}})",
        f"ne.{type_}": f"(!sk_eq_{type_}({{0}}, {{1}}))",
        f"constant.{type_}": f"{kept}({{0}}{suffix})",
        f"opaque.{type_}": "{0}",
    }


SPELLINGS = {
    **{key: common.SPELLINGS[key] for key in (*_AS_IN_C, "eq", "ne", "load", "store")},
    **{f"{name}.relaxed": common.SPELLINGS[name] for name in ("add", "sub", "mul")},
    **_on_floats(F32, "f"),
    **_on_floats(F64, "lf"),
    "cast.u32.f32": "sk_rounded({0})",
    "neg": "({T}() - {0})",
    # Among a call's arguments, `a < b, c > d` would be read as a template.
    "lt": "({1} > {0})",
    "le": "({1} >= {0})",
    "shl_in": "({0} << u32({1}))",
    "shr_in": "({0} >> u32({1}))",
    "select": "select({2}, {1}, {0})",
    "clz": "{T}(countLeadingZeros(u32({0})))",
    "popcount": "{T}(countOneBits(u32({0})))",
    "cast": "{T}({0})",
    "to_int": "({T}({0}) + {T}(sk_zero))",  # or a cast back would be taken for `trunc`
    **{
        f"cast.{source}.{result}": _wrapped(result)
        for source in INTEGERS
        for result in (I8, U8, I16, U16)
        if not result.holds(source)
    },
    # wgpu extends a value by the sign of the result's type, so the two must agree. Mesa 22.3 is
    # wrong when it sees a sign-extended word compared with a constant.
    **{
        f"cast.{source}.{result}": "{T}(i64({0}) + i64(sk_zero))"
        for source in (I8, I16, I32)
        for result in (I64, U64)
    },
    "cast.u32.i64": "i64(u64({0}))",
    # Mesa 22.3 is wrong when it sees a widened word compared with a constant.
    "lt.i64": "({1} > sk_whole({0}))",
    "le.i64": "({1} >= sk_whole({0}))",
    "widen": "{T}(u64(u32({0})))",
    "bitcast": "bitcast<{T}>({0})",
    "bitcast.i16.f16": _wrapped(U16),
    "bitcast.f16.i16": _wrapped(I16),
    **dict.fromkeys(("bitcast.u16.f16", "bitcast.f16.u16"), "{0}"),
    "constant.i32": "{0}i",
    "constant.u32": "{0}u",
    "constant.i64": "sk_late_i64({0}li)",  # wgpu cannot compute on these as constants
    "constant.u64": "sk_late_u64({0}lu)",
    "opaque": "sk_late_{T}({0})",
    "variable": "var {0}: {T}",
    "thread_idx": "i32(sk_thread.{0})",
    "block_idx": "i32(sk_block.{0})",
    "loop": "while (true) {",  # a bare `loop` with no way out is an error
    "block": "switch 0 { default {",
    "block.end": "} }",
    "load.updated": "atomicLoad(&{0})",
    "store.updated": "atomicStore(&{0}, {1})",
    **{f"atomic.{name}": f"atomic{spelt}(&{{0}}, {{1}})" for name, spelt in _ATOMICS.items()},
    "atomic.exch": "atomicExchange(&{0}, {1})",
    "atomic.cas": _UNTIL_DECIDED,
    "barrier": "storageBarrier(); workgroupBarrier()",
    "barrier.any": "sk_any({0})",
}


def _float_support(type_: Type, word: str, suffix: str, infinity: int) -> dict[str, str]:
    bits, sign = f"bitcast<{word}>(a)", 1 << type_.bits - 1
    magnitude = f"{bits} & {sign - 1:#x}{suffix}"
    from_bits = {
        "kept": f"{bits} + {word}(sk_zero)",
        "neg": f"{bits} ^ {sign:#x}{suffix}",
        "abs": magnitude,
    }
    definitions = {
        name: f"(a: {type_}) -> {type_} {{ return bitcast<{type_}>({value}); }}"
        for name, value in from_bits.items()
    }
    # A compiler may assume that there are no NaNs, and so that `a == a`.
    is_equal = f"(a == b) & ({infinity:#x}{suffix} >= ({magnitude}))"
    definitions["eq"] = f"(a: {type_}, b: {type_}) -> bool {{ return {is_equal}; }}"
    return {
        f"sk_{name}_{type_}": f"fn sk_{name}_{type_}{rest}" for name, rest in definitions.items()
    }


SUPPORT = {
    "sk_whole": "fn sk_whole(a: i64) -> i64 { return a ^ i64(u64(sk_zero) << 32u); }",
    # Overflow in a constant expression is an error, and a call is never a constant expression.
    **{
        f"sk_late_{name}": f"fn sk_late_{name}(a: {name}) -> {name} {{ return a; }}"
        for name in ("bool", "i32", "u32", "i64", "u64")
    },
    **_float_support(F32, "u32", "u", 0xFF << 23),
    **_float_support(F64, "u64", "lu", 0x7FF << 52),
    # Chromium's software renderer rounds a large u32 twice. Here only the sum rounds.
    "sk_rounded": """
fn sk_rounded(a: u32) -> f32 {
  return sk_kept_f32(f32(i32(a >> 16u)) * 65536.0f + f32(i32(a & 0xffffu)));
}""",
    "sk_any": """
var<workgroup> sk_votes: atomic<u32>;
fn sk_any(vote: bool) -> bool {
  if (vote) { atomicStore(&sk_votes, 1u); }
  storageBarrier();
  let passed = workgroupUniformLoad(&sk_votes) != 0u;
  if (passed) {
    atomicStore(&sk_votes, 0u);
    workgroupBarrier();
  }
  return passed;
}""",
}
