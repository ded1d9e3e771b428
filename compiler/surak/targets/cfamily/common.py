"""The spellings of C itself. None has undefined behaviour, whatever its operands."""

from surak.ir.types import BOOL, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64

DEEPEST_FOR_CLANG = 248  # it takes 256 braces within one another, and writing adds a few

TYPES = {
    BOOL: "bool",
    I8: "signed char",
    U8: "unsigned char",
    I16: "short",
    U16: "unsigned short",
    I32: "int",
    U32: "unsigned",
    I64: "long long",
    U64: "unsigned long long",
    F32: "float",
    F64: "double",
}

_PLAIN = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} * {1})",
    "div": "({0} / {1})",
    "neg": "(-{0})",
    "quot": "({0} / {1})",
    "rem": "({0} % {1})",
    "and": "({0} & {1})",
    "or": "({0} | {1})",
    "xor": "({0} ^ {1})",
    "not": "(~{0})",
    "and.bool": "({0} && {1})",
    "or.bool": "({0} || {1})",
    "xor.bool": "({0} != {1})",
    "not.bool": "(!{0})",
    "shl_in": "({0} << {1})",
    "shr_in": "({0} >> {1})",
    "eq": "({0} == {1})",
    "ne": "({0} != {1})",
    "lt": "({0} < {1})",
    "le": "({0} <= {1})",
    "select": "({0} ? {1} : {2})",
    "cast": "(({T}){0})",
    "to_int": "(({T}){0})",
    "widen": "(({T})(unsigned){0})",
}

SPELLINGS = {
    **_PLAIN,
    "constant.i32": "{0}",
    "constant.u32": "{0}u",
    "constant.i64": "{0}ll",
    "constant.u64": "{0}ull",
    "constant.f32": "{0}f",
    "constant.f64": "{0}",
    "variable": "{T} {0}",
    "loop": "for (;;) {",
    "line": "#line {0}{1}",
    "load": "{0}",
    "load.bool": "{0} != 0",
    "store": "{0} = {1}",
    **{f"{name}.relaxed": _PLAIN[name] for name in ("add", "sub", "mul")},
}


def for_floats(**names: str) -> dict[str, str]:
    """Spellings of C's maths functions, whose names end in `f` for f32. `{f}` stands for that."""
    return {
        f"{name}.{type_}": template.replace("{f}", ending)
        for name, template in names.items()
        for type_, ending in ((F32, "f"), (F64, ""))
    }
