"""Run as a script, with hiprtc's file, the code object manager's, a chip and the options.

It compiles its input to its output, or with no input only checks the chip. hiprtc gets a process
to itself because it brings a Clang that may clash with another driver's, and crashes on some input.
To start quickly, this imports nothing of Surak's.
"""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

UNKNOWN_CHIP, REJECTED = 3, 4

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
}


class _Compiler:
    def __init__(self, path: str) -> None:
        self._library, self._program = ctypes.CDLL(path), c_void_p()
        for name, parameters in SIGNATURES.items():
            getattr(self._library, name).argtypes = parameters

    def compiles(self, source: bytes, options: list[str]) -> bool:
        self._call("CreateProgram", byref(self._program), source, b"kernel.hip", 0, None, None)
        array = (c_char_p * len(options))(*(option.encode() for option in options))
        return not self._library.hiprtcCompileProgram(self._program, len(options), array)

    def fetch(self, product: str) -> bytes:
        size = c_size_t()
        self._call(f"Get{product}Size", self._program, byref(size))
        into = ctypes.create_string_buffer(size.value)
        if size.value:
            self._call(f"Get{product}", self._program, into)
        return into.raw

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"hiprtc{name}")(*arguments):
            sys.exit(f"hiprtc{name} failed with error {status}")


def main(hiprtc: str, manager: str, chip: str, *options: str) -> int:
    isa = f"amdgcn-amd-amdhsa--{chip}".encode()
    if ctypes.CDLL(manager).amd_comgr_get_isa_metadata(isa, byref(c_uint64())):
        return UNKNOWN_CHIP
    if not (source := sys.stdin.buffer.read()):
        return 0
    compiler = _Compiler(hiprtc)
    is_compiled = compiler.compiles(source, [f"--offload-arch={chip}", *options])
    sys.stdout.buffer.write(compiler.fetch("Code" if is_compiled else "ProgramLog"))
    return 0 if is_compiled else REJECTED


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
