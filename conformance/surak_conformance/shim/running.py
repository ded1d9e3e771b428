"""Compiling C++ against the shim's fibers, and launching what comes of it."""

import _ctypes
import ctypes
import functools
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from surak import forking
from surak.drivers.gpu.backend import Bytes
from surak.drivers.gpu.compiling import Rejected
from surak.errors import Refusal
from surak.ir.nodes import Dims
from surak.position import calling_line
from surak_conformance import toolchain

FOLDER = Path(__file__).parent
NAME = "g++ with Surak's C++ shim"

_COMMON = (
    *("-std=c++20", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti", "-pipe"),
    *("-fsigned-char", "-ffp-contract=off", "-fcf-protection=none", f"-I{FOLDER}"),
)
_FOR_FIBERS = ("-O2", "-U_FORTIFY_SOURCE")  # which forbids a jump to another stack
# Unoptimised code is quick to compile, and keeps an undefined operation whose value is not used.
_FOR_KERNELS = (
    *("-O0", "-nostdinc", "-include", "fibers.h"),
    *("-Wno-attributes", "-fno-asynchronous-unwind-tables"),
    *("-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=undefined"),
    "-fno-sanitize-recover=float-cast-overflow",
    *("-fsanitize=kernel-address", "--param=asan-instrumentation-with-call-threshold=0"),
)
_MOST_ARGUMENTS = 512
_SECONDS = 300
_LAUNCHING = forking.lock()


class Undefined(Exception):
    """The code did what its language leaves undefined."""


class _Span(ctypes.Structure):
    _fields_ = (("start", ctypes.c_void_p), ("size", ctypes.c_ulong))


class _Launch(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("lanes", ctypes.c_uint),
        ("count", ctypes.c_uint),
        ("shared", _Span),
        ("arguments", _Span * _MOST_ARGUMENTS),
        ("failure", ctypes.c_char * 512),
    )


def compiler() -> str:
    try:
        return toolchain.cxx_compiler()
    except toolchain.MissingTool as error:
        remedy = f"To run the C++ shim, {toolchain.TOOLS['g++'].remedy}."
        raise Refusal(
            str(error), calling_line(), remedy, feature="the C++ shim", kind="tool", source="PATH"
        ) from None


class Library:
    """`source` defines `shim::enter`. `support` are the files to compile once, and link it with."""

    def __init__(self, source: str, support: tuple[str, ...], options: Sequence[str]) -> None:
        with tempfile.TemporaryDirectory(prefix="surak-shim-") as folder:
            fibers, library = Path(folder, "fibers.o"), Path(folder, "kernel.so")
            fibers.write_bytes(_fibers(support))
            linking = "-shared", "-nostdlib", "-x", "none", fibers, "-lgcc", "-o", library
            _compile(source, *_FOR_KERNELS, *options, "-x", "c++", "-", *linking)
            try:
                loaded = ctypes.CDLL(str(library))
            except OSError as error:
                raise Rejected(NAME, str(error)) from None
        self._run = loaded.shim_run
        weakref.finalize(self, _ctypes.dlclose, loaded._handle).atexit = False

    def launch(
        self, grid: Dims, block: Dims, lanes: int, shared: Bytes | None, arguments: Sequence[Bytes]
    ) -> None:
        """With no `shared`, a block shares the code's `thread_local` variables."""
        spans, common = tuple(map(_span, arguments)), _Span() if shared is None else _span(shared)
        launch = _Launch(grid, block, lanes, len(spans), common, spans)
        with _LAUNCHING:
            self._run(ctypes.byref(launch))
        if launch.failure:
            raise Undefined(launch.failure.decode(errors="replace"))


def _span(data: Bytes) -> _Span:
    return _Span(data.ctypes.data, len(data))


@functools.cache
def _fibers(support: tuple[str, ...]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="surak-shim-") as folder:
        source = "".join(f'#include "{name}"\n' for name in ("fibers.cpp", *support))
        made = Path(folder, "fibers.o")
        _compile(source, *_FOR_FIBERS, "-x", "c++", "-", "-c", "-o", made)
        return made.read_bytes()


def _compile(source: str, *options: str | Path) -> None:
    command = [compiler(), *_COMMON, *options]
    done = subprocess.run(command, input=source.encode(), capture_output=True, timeout=_SECONDS)
    if done.returncode:
        raise Rejected(NAME, done.stderr.decode(errors="replace"))
