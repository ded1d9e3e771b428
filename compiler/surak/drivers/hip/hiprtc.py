"""hiprtc, which compiles HIP C with no GPU."""

import ctypes
import functools
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from surak.drivers.gpu.compiling import Rejected
from surak.drivers.hip import rocm
from surak.errors import lacking_tool

OPTIONS = (
    "-O3",
    "-std=c++17",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-gpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
)
"""Each operation is rounded as written, and subnormals are kept."""

SIGNATURES: dict[str, tuple[Any, ...]] = {
    "hiprtcCreateProgram": (
        *(POINTER(c_void_p), c_char_p, c_char_p),
        *(c_int, POINTER(c_char_p), POINTER(c_char_p)),
    ),
    "hiprtcCompileProgram": (c_void_p, c_int, POINTER(c_char_p)),
    "hiprtcGetProgramLogSize": (c_void_p, POINTER(c_size_t)),
    "hiprtcGetProgramLog": (c_void_p, c_char_p),
    "hiprtcGetCodeSize": (c_void_p, POINTER(c_size_t)),
    "hiprtcGetCode": (c_void_p, c_char_p),
    "hiprtcDestroyProgram": (POINTER(c_void_p),),
}
_TRIPLE = "amdgcn-amd-amdhsa-"


def version() -> tuple[int, ...]:
    return rocm.version()


def check_architecture(architecture: str) -> None:
    """Given a chip that it does not know, or a feature that the chip lacks, hiprtc crashes."""
    manager, metadata = rocm.library("amd_comgr", 3, 2), c_uint64()
    if manager.amd_comgr_get_isa_metadata(f"{_TRIPLE}-{architecture}".encode(), byref(metadata)):
        cause = f"ROCm {'.'.join(map(str, version()))} does not compile for {architecture!r}"
        raise lacking_tool("hiprtc", cause, "Install a ROCm that supports this GPU.")
    manager.amd_comgr_destroy_metadata(metadata)


def to_code_object(source: str, architecture: str) -> bytes:
    """For a chip such as `gfx1100`, or one with its features, as in `gfx90a:sramecc+:xnack-`."""
    check_architecture(architecture)
    options = [option.encode() for option in (f"--offload-arch={architecture}", *OPTIONS)]
    program = c_void_p()
    _call("hiprtcCreateProgram", byref(program), source.encode(), b"kernel.hip", 0, None, None)
    try:
        array = (c_char_p * len(options))(*options)
        if _library().hiprtcCompileProgram(program, len(options), array):
            raise Rejected("hiprtc", _fetch(program, "ProgramLog").decode(errors="replace"))
        return _fetch(program, "Code")
    finally:
        _library().hiprtcDestroyProgram(byref(program))


def _fetch(program: c_void_p, product: str) -> bytes:
    size = c_size_t()
    _call(f"hiprtcGet{product}Size", program, byref(size))
    if not size.value:
        return b""
    into = ctypes.create_string_buffer(size.value)
    _call(f"hiprtcGet{product}", program, into)
    return into.raw


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        raise lacking_tool("hiprtc", f"{name} failed with error {status}", rocm.INSTALL)


@functools.cache
def _library() -> ctypes.CDLL:
    library = rocm.library("hiprtc")
    for name, parameters in SIGNATURES.items():
        getattr(library, name).argtypes = parameters
    return library
