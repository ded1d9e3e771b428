"""Two releases of LLVM that GCC built cannot share a process.

GCC marks some of their tables as unique, so that the second to be loaded uses those of the first,
however it is loaded, and then crashes as it compiles.
"""

import contextlib
import ctypes
import os
from pathlib import Path

from surak.errors import lacking_tool

_FUNCTION = "LLVMContextCreate"
_TABLE = "_ZZN4llvm10FoldingSetINS_6SDNodeEE17getFoldingSetInfoEvE4Info"


def check(driver: str, library: str) -> None:
    """`library` starts the name of the driver's file, which is loaded. Only Linux has the fault."""
    files = _mapped_files()
    for path in {path for _, path in files if path.name.startswith(library)}:
        with contextlib.suppress(OSError, ValueError):  # it has no shared LLVM, or no table
            loaded = ctypes.CDLL(str(path), os.RTLD_NOLOAD)
            own, used = (_home(loaded, symbol, files) for symbol in (_FUNCTION, _TABLE))
            if own and used and own != used:
                cause = f"{driver} needs {own.name}, which cannot share a process with {used.name}"
                remedy = "Name this device before any other, or install drivers with the same LLVM."
                raise lacking_tool(driver, cause, remedy)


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
