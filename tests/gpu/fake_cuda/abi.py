"""Puts a fake driver behind `libcuda.so.1`, so that NVIDIA's own bindings marshal each call."""

import ctypes
import subprocess
import tempfile
import traceback
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

from cuda.bindings.driver import CUresult

from surak_conformance import toolchain

_INT, _HANDLE = POINTER(c_int), POINTER(c_void_p)
SIGNATURES = {
    "cuInit": (c_uint,),
    "cuDriverGetVersion": (_INT,),
    "cuDeviceGetCount": (_INT,),
    "cuDeviceGet": (_INT, c_int),
    "cuDeviceGetName": (c_void_p, c_int, c_int),
    "cuDeviceGetAttribute": (_INT, c_int, c_int),
    "cuDevicePrimaryCtxRetain": (_HANDLE, c_int),
    "cuCtxPushCurrent": (c_void_p,),
    "cuCtxPopCurrent": (_HANDLE,),
    "cuMemAlloc": (POINTER(c_uint64), c_size_t),
    "cuMemFree": (c_uint64,),
    "cuMemcpyHtoDAsync": (c_uint64, c_void_p, c_size_t, c_void_p),
    "cuMemcpyDtoHAsync": (c_void_p, c_uint64, c_size_t, c_void_p),
    "cuMemcpyDtoDAsync": (c_uint64, c_uint64, c_size_t, c_void_p),
    "cuMemsetD8Async": (c_uint64, ctypes.c_ubyte, c_size_t, c_void_p),
    "cuMemHostRegister": (c_void_p, c_size_t, c_uint),
    "cuMemHostUnregister": (c_void_p,),
    "cuPointerGetAttribute": (_INT, c_int, c_uint64),
    "cuCtxSynchronize": (),
    "cuModuleLoadData": (_HANDLE, c_void_p),
    "cuModuleLoadDataEx": (_HANDLE, c_void_p, c_uint, _INT, _HANDLE),
    "cuModuleUnload": (c_void_p,),
    "cuModuleGetFunction": (_HANDLE, c_void_p, c_char_p),
    "cuFuncGetAttribute": (_INT, c_int, c_void_p),
    "cuFuncSetAttribute": (c_void_p, c_int, c_int),
    "cuLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, _HANDLE, _HANDLE),
    "cuStreamSynchronize": (c_void_p,),
}
"""From cuda.h. Any other call is absent, as it may be from an old driver or another maker's."""


class Library:
    """Once loaded it stays for the life of the process, though `driver` may be replaced."""

    def __init__(self):
        self.driver = None
        self._callbacks = {name.encode(): self._callback(name) for name in SIGNATURES}
        self._lookup = ctypes.CFUNCTYPE(c_void_p, c_char_p)(self._address)
        self._shim = _built()
        c_void_p.in_dll(self._shim, "fake_lookup").value = ctypes.cast(self._lookup, c_void_p).value

    def _address(self, name):
        return ctypes.cast(self._callbacks.get(name), c_void_p).value

    def _callback(self, name):
        def called(*arguments):
            try:
                error = self.driver.answer(name, arguments)
            except BaseException:  # ctypes would print it and return any status
                self.driver.complaints.append(traceback.format_exc())
                error = "UNKNOWN"
            return int(getattr(CUresult, f"CUDA_ERROR_{error}")) if error else 0

        return ctypes.CFUNCTYPE(c_int, *SIGNATURES[name])(called)


def _built():
    """The loader answers a later request for the soname with this, wherever it came from."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "libcuda.so.1"), Path(__file__).with_name("shim.c")
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
        subprocess.run([toolchain.c_compiler(), *flags, "-o", library, source], check=True)
        return ctypes.CDLL(str(library))
