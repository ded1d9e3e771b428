"""Write the manual's table of intrinsics from the operation table."""

import re
from pathlib import Path

import surak
from surak.ir import ops, types

PAGE = Path(__file__).parent.parent / "docs" / "language.md"
_BLOCK = re.compile(r"(?<=<!-- intrinsics -->\n).*(?=<!-- /intrinsics -->)", re.DOTALL)
_BUILT_IN = ("abs", "min", "max")
_WORDS = ops.ATOMICS["cas"].types
_FAMILIES = {
    types.SCALARS: "any",
    types.NUMBERS: "numbers",
    types.INTEGERS: "integers",
    types.FLOATS: "floats",
    _WORDS: "32- and 64-bit integers",
    (*_WORDS, *types.FLOATS): "32- and 64-bit numbers",
    (*types.NUMBERS, types.F16): "numbers",
}


def _row(call: str, signature: ops.Signature, meaning: str) -> str:
    operands = _FAMILIES.get(signature.types) or ", ".join(map(str, signature.types))
    return f"| `{call}` | {operands} | {meaning.replace('|', '&#124;').replace('*', '&ast;')} |"


def _letters(signature: ops.Signature) -> str:
    return ", ".join("abc"[: signature.arity])


def table() -> str:
    rows = ["| Call | Operands | Meaning |", "|---|---|---|"]
    for name, signature in {**ops.OPS, **ops.LIBRARY}.items():
        if name in _BUILT_IN or name in surak.__all__:
            operands = "T, a" if name == "bitcast" else _letters(signature)
            call = f"{'' if name in _BUILT_IN else 'sk.'}{name}({operands})"
            rows.append(_row(call, signature, signature.meaning))
    for name, signature in ops.ATOMICS.items():
        call = f"sk.atomic_{name}(array, index, {'expected, new' if name == 'cas' else 'v'})"
        rows.append(_row(call, signature, f"gives old, and leaves {signature.meaning}"))
    for name, signature in ops.SUBGROUP.items():
        kind, _, how = name.partition("reduce_")
        call = f"{kind}({_letters(signature)})" if kind else f'reduce(a, "{how}")'
        rows.append(_row(f"sk.subgroup_{call}", signature, signature.meaning))
    return "\n".join(rows) + "\n"


def current_page() -> str:
    return _BLOCK.sub(lambda _: table(), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
