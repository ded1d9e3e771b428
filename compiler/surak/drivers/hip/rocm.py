"""Finding ROCm's libraries."""

import ctypes
import functools
import os
import re
from pathlib import Path

from surak.errors import lacking_tool

MAJOR_VERSIONS = (7, 6)
"""Those that share the numbers and layouts used here. ROCm 5 has others."""

INSTALL = (
    "Install ROCm 6 or 7 (from AMD, or conda-forge's hip-runtime-amd), "
    "and set ROCM_PATH unless it is in /opt/rocm."
)


@functools.cache
def _installation() -> tuple[str, int]:
    """The folder of the first hiprtc that loads, empty for the loader's path, and its version."""
    roots = [os.environ.get("ROCM_PATH"), os.environ.get("HIP_PATH"), "/opt/rocm"]
    folders = [str(Path(root, lib)) for root in roots if root for lib in ("lib", "lib64")]
    problem = "ROCm 6 or 7 is not installed: libhiprtc was not found"
    for folder in (*folders, ""):
        for major in MAJOR_VERSIONS:
            path = os.path.join(folder, f"libhiprtc.so.{major}")
            try:
                ctypes.CDLL(path)
            except OSError as error:
                if folder and os.path.exists(path):
                    problem = f"ROCm cannot be loaded: {error}"
            else:
                return folder, major
    raise lacking_tool("ROCm", problem, INSTALL)


def compiler_files() -> tuple[str, str]:
    """hiprtc's, and that of the code object manager, which holds the Clang that it calls."""
    managers = sorted(folder().glob("libamd_comgr.so.*"))
    return str(_hiprtc_file()), str(managers[-1]) if managers else "libamd_comgr.so"


def library(name: str) -> ctypes.CDLL:
    """A library from beside hiprtc, and of the same version."""
    folder, major = _installation()
    try:
        return ctypes.CDLL(os.path.join(folder, f"lib{name}.so.{major}"))
    except OSError as error:
        problem = f"a part of ROCm cannot be loaded: {error}"
    if "libstdc++" in problem:  # NumPy has loaded the system's, which is older than conda's
        remedy = f"Start Python with LD_PRELOAD={os.path.join(folder, 'libstdc++.so.6')}."
        raise lacking_tool("ROCm", problem, remedy)
    raise lacking_tool("ROCm", problem, INSTALL)


def folder() -> Path:
    return _hiprtc_file().parent


class _Symbol(ctypes.Structure):
    """`Dl_info`."""

    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


def _hiprtc_file() -> Path:
    symbol = _Symbol()
    ctypes.CDLL(None).dladdr(library("hiprtc").hiprtcVersion, ctypes.byref(symbol))
    return Path(os.fsdecode(symbol.file)).resolve()


def version() -> tuple[int, ...]:
    """As much as the name of hiprtc's file tells: `hiprtcVersion` does not follow releases."""
    numbers = re.search(r"\.so\.(\d+(\.\d+)*)", _hiprtc_file().name)
    return tuple(map(int, numbers[1].split("."))) if numbers else (_installation()[1],)
