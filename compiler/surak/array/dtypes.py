"""The dtypes of arrays, and how they combine: as the Array API says, and in no other way."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surak.array.graph import DType, Node
from surak.errors import CompileError
from surak.ir import types
from surak.position import calling_line

BOOL, I32, I64, U32, U64, F16, F32, F64 = map(np.dtype, "? i4 i8 u4 u8 f2 f4 f8".split())

OF_PYTHON: dict[type, DType] = {bool: BOOL, int: I64, float: F64}
"""What marks a weak node's kind."""

_DEFAULTS = {"b": BOOL, "i": I32, "f": F32}
_KINDS = {"b": "bools", "i": "integers", "u": "integers", "f": "floats"}
_ALL = frozenset(map(np.dtype, "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()))
_CONVERT = "Convert one first, as in sa.astype(x, sa.float32)."


def misuse(cause: str, remedy: str) -> CompileError:
    return CompileError(cause, calling_line(), remedy)


def read(given: Any) -> DType:
    """A dtype as a user names it. Python's `int` and `float` have 32 bits, as in a kernel."""
    if isinstance(given, type) and given in OF_PYTHON:
        return default(OF_PYTHON[given])
    try:
        dtype = None if given is None else np.dtype(given).newbyteorder("=")
    except (TypeError, ValueError):
        dtype = None
    if dtype is None or dtype not in _ALL:
        cause = f"an array cannot hold {given if dtype is None else dtype}"
        raise misuse(cause, "Use bool, an integer of 8 to 64 bits, or a float of 16 to 64.")
    native: DType = np.dtype(dtype.str)
    return native


def default(weak: DType) -> DType:
    """What a Python scalar becomes when it meets no array."""
    return _DEFAULTS[weak.kind]


def shown(node: Node) -> DType:
    return default(node.dtype) if node.weak else node.dtype


def name(dtype: DType) -> str:
    """In the kernel language."""
    return str(types.of_dtype(dtype))


def described(node: Node) -> str:
    python = {"b": "bool", "i": "int", "f": "float"}
    return f"a Python {python[node.dtype.kind]}" if node.weak else str(node.dtype)


def computed(dtype: DType) -> DType:
    return F32 if dtype == F16 else dtype


def floating(dtype: DType) -> DType:
    """The float that an integer is divided in."""
    return computed(dtype) if dtype.kind == "f" else F64 if dtype.itemsize == 8 else F32


def at_least_32_bits(dtype: DType) -> DType:
    return dtype if dtype.itemsize >= 4 else {"u": U32, "f": F32}.get(dtype.kind, I32)


def promoted(first: DType, second: DType) -> DType | None:
    if _KINDS[first.kind] != _KINDS[second.kind]:
        return None
    common = np.promote_types(first, second)
    return common if _KINDS[common.kind] == _KINDS[first.kind] else None


def common(function: str, nodes: Sequence[Node]) -> DType:
    """If all are weak, this is the mark of the widest kind."""
    strong = [node for node in nodes if not node.weak]
    if not strong:
        return max((node.dtype for node in nodes), key=lambda dtype: "bif".index(dtype.kind))
    dtype = strong[0].dtype
    for node in nodes:
        if node.weak:
            fits = dtype.kind in {"b": "biuf", "i": "iuf", "f": "f"}[node.dtype.kind]
            wider = dtype if fits else None
        else:
            wider = dtype if node.dtype == dtype else promoted(dtype, node.dtype)
        if wider is None:
            raise misuse(f"{function} cannot combine {dtype} with {described(node)}", _CONVERT)
        dtype = wider
    return dtype


def require(function: str, dtype: DType, kinds: str) -> None:
    if dtype.kind not in kinds:
        wanted = " or ".join(dict.fromkeys(_KINDS[kind] for kind in kinds))
        remedy = "Convert it with sa.astype(x, dtype)."
        raise misuse(f"{function} takes {wanted}, not {_KINDS[dtype.kind]}", remedy)
