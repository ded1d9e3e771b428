"""Drivers that bring an LLVM or a Clang of their own, and cannot share a process.

Of two releases of LLVM that GCC built, the second to be loaded uses some tables of the first,
however it is loaded, and then crashes as it compiles. Two Clangs on one LLVM end the process as the
second is loaded, and conda-forge's ROCm holds one that its PoCL does not share.
"""

import contextlib
import ctypes
import os
from pathlib import Path

from surak.errors import lacking_tool

_FUNCTION = "LLVMContextCreate"
_TABLE = "_ZZN4llvm10FoldingSetINS_6SDNodeEE17getFoldingSetInfoEvE4Info"
_CLANG = "libclang-cpp"
_REMEDY = "Name this device before any other, or install drivers with the same LLVM."


def check(driver: str, library: str) -> None:
    """`library` starts the name of the driver's file, which is loaded. Only Linux has the fault."""
    files = _mapped_files()
    for path in {path for _, path in files if path.name.startswith(library)}:
        with contextlib.suppress(OSError, ValueError):  # it has no shared LLVM, or no table
            loaded = ctypes.CDLL(str(path), os.RTLD_NOLOAD)
            own, used = (_home(loaded, symbol, files) for symbol in (_FUNCTION, _TABLE))
            if own and used and own != used:
                cause = f"{driver} needs {own.name}, which cannot share a process with {used.name}"
                raise lacking_tool(driver, cause, _REMEDY)


def check_before_rocm(folder: Path) -> None:
    loaded = {path.name for _, path in _mapped_files()}
    has_clang = any(name.startswith(_CLANG) for name in loaded)
    if has_clang and not loaded.isdisjoint(_llvm_with_private_clang(folder)):
        raise lacking_tool("ROCm", "its Clang cannot share a process with one in use", _REMEDY)


def check_before_opencl() -> None:
    for path in {path for _, path in _mapped_files() if path.name.startswith("libamd_comgr")}:
        if _llvm_with_private_clang(path.parent):
            cause = "a driver's Clang may not be able to share a process with ROCm's"
            raise lacking_tool("OpenCL", cause, _REMEDY)


def _llvm_with_private_clang(folder: Path) -> set[str]:
    return set() if any(folder.glob(f"{_CLANG}*")) else {p.name for p in folder.glob("libLLVM.so*")}


def _home(loaded: ctypes.CDLL, symbol: str, files: list[tuple[range, Path]]) -> Path | None:
    address = ctypes.addressof(ctypes.c_char.in_dll(loaded, symbol))
    return next((path for span, path in files if address in span), None)


def _mapped_files() -> list[tuple[range, Path]]:
    try:
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    except OSError:
        return []
    rows = (line.split(maxsplit=5) for line in lines)
    return [
        (range(*(int(end, 16) for end in row[0].split("-"))), Path(row[5]))
        for row in rows
        if len(row) == 6
    ]
