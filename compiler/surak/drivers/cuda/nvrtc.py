"""NVRTC, which compiles CUDA C with no GPU and no driver."""

import functools
import importlib
from typing import Any

from surak.drivers.gpu.compiling import Rejected
from surak.errors import lacking_tool

OPTIONS = ("--std=c++17", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--fmad=false")
"""Each operation is rounded as written, and subnormals are kept."""

_INSTALL = "Install it with `pip install 'surak[cuda]'`."


def version() -> tuple[int, int]:
    major, minor = _call("nvrtcVersion")
    return major, minor


def architectures() -> list[int]:
    """Each sm that it compiles for, in rising order."""
    return sorted(_call("nvrtcGetSupportedArchs")[0])


def to_ptx(source: str, sm: int) -> str:
    return _compile(source, "compute", sm, "PTX").rstrip(b"\0").decode()


def to_cubin(source: str, sm: int) -> bytes:
    return _compile(source, "sm", sm, "CUBIN")


def _compile(source: str, kind: str, sm: int, product: str) -> bytes:
    if sm not in (known := architectures()):
        cause = "NVRTC {}.{} does not compile for sm_{}".format(*version(), sm)
        raise lacking_tool("NVRTC", cause, f"It knows {', '.join(f'sm_{n}' for n in known)}.")
    options = [option.encode() for option in (f"--gpu-architecture={kind}_{sm}", *OPTIONS)]
    (program,) = _call("nvrtcCreateProgram", source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = _bindings().nvrtcCompileProgram(program, len(options), options)
        if status:
            raise Rejected("NVRTC", _fetch(program, "ProgramLog").decode(errors="replace"))
        return _fetch(program, product)
    finally:
        _bindings().nvrtcDestroyProgram(program)


def _fetch(program: object, product: str) -> bytes:
    (size,) = _call(f"nvrtcGet{product}Size", program)
    into = bytearray(size)
    _call(f"nvrtcGet{product}", program, into)
    return bytes(into)


def _call(name: str, *arguments: object) -> list[Any]:
    status, *results = getattr(_bindings(), name)(*arguments)
    if status:
        raise lacking_tool("NVRTC", f"{name} failed with {status.name}", _INSTALL)
    return list(results)


@functools.cache
def _bindings() -> Any:
    try:
        bindings = importlib.import_module("cuda.bindings.nvrtc")
        bindings.nvrtcVersion()  # the library itself is looked for at the first call
    except (ImportError, OSError, RuntimeError) as error:
        reason = str(error).partition("\n")[0]
        raise lacking_tool("NVRTC", f"NVRTC cannot be loaded: {reason}", _INSTALL) from None
    return bindings
