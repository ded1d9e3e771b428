"""The HIP runtime, through ctypes.

Its numbers for errors and for a device's attributes have changed between releases, so none is used:
errors are read by name, and properties by the call whose name fixes their layout.
"""

import ctypes
import functools
import os
from ctypes import POINTER, c_char, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any

from surak.drivers.gpu import own_llvm, troubles
from surak.drivers.hip import rocm

FUNCTION_MAX_THREADS = 0
THREADS_STREAM = 2  # hipStreamPerThread
PORTABLE = 1  # pinned for every device
LAUNCH_BUFFER, LAUNCH_SIZE, LAUNCH_END = 1, 2, 3


class Properties(ctypes.Structure):
    """`hipDeviceProp_tR0600`, with padding for the members that are not read."""

    _fields_ = (
        ("name", c_char * 256),
        ("_identity", c_char * 40),
        ("sharedMemPerBlock", c_size_t),
        ("_registers", c_char * 16),
        ("maxThreadsPerBlock", c_int),
        ("_block", c_int * 3),
        ("maxGridSize", c_int * 3),
        ("_features", c_char * 812),
        ("gcnArchName", c_char * 256),
        ("_amd", c_char * 56),
    )


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "hipInit": (c_uint,),
    "hipRuntimeGetVersion": (POINTER(c_int),),
    "hipGetErrorName": (c_int,),
    "hipGetLastError": (),
    "hipGetDeviceCount": (POINTER(c_int),),
    "hipGetDevicePropertiesR0600": (POINTER(Properties), c_int),
    "hipGetDevice": (POINTER(c_int),),
    "hipSetDevice": (c_int,),
    "hipMalloc": (POINTER(c_void_p), c_size_t),
    "hipFree": (c_void_p,),
    "hipMemcpyHtoDAsync": (c_void_p, c_void_p, c_size_t, c_void_p),
    "hipMemcpyDtoHAsync": (c_void_p, c_void_p, c_size_t, c_void_p),
    "hipMemcpyDtoDAsync": (c_void_p, c_void_p, c_size_t, c_void_p),
    "hipMemsetAsync": (c_void_p, c_int, c_size_t, c_void_p),
    "hipHostRegister": (c_void_p, c_size_t, c_uint),
    "hipHostUnregister": (c_void_p,),
    "hipDeviceSynchronize": (),
    "hipModuleLoadData": (POINTER(c_void_p), c_void_p),
    "hipModuleUnload": (c_void_p,),
    "hipModuleGetFunction": (POINTER(c_void_p), c_void_p, c_char_p),
    "hipFuncGetAttribute": (POINTER(c_int), c_int, c_void_p),
    "hipModuleLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, c_void_p, POINTER(c_void_p)),
    "hipStreamSynchronize": (c_void_p,),
}
KERNEL_DRIVERS = "/dev/kfd", "/dev/dxg"  # on Linux, and under Windows


class Runtime:
    """A started runtime. Raises `Refusal` if there can be none."""

    def __init__(self) -> None:
        own_llvm.check_before_rocm(rocm.folder())
        self._library = rocm.library("amdhip64")
        for name, parameters in SIGNATURES.items():
            getattr(self._library, name).argtypes = parameters
        self._library.hipGetErrorName.restype = c_char_p
        self._process = os.getpid()
        self.call("hipInit", 0)

    def attempt(self, name: str, *arguments: object) -> str | None:
        """The name of the call's error, if any."""
        troubles.check_not_forked("HIP", self._process)
        if not (status := getattr(self._library, name)(*arguments)):
            return None
        self._library.hipGetLastError()  # clears it, or another library would take it for its own
        return str(self._library.hipGetErrorName(status).decode())

    def call(self, name: str, *arguments: object) -> None:
        if error := self.attempt(name, *arguments):
            raise troubles.refusal("HIP", name, error)

    def get(self, name: str, *arguments: object) -> Any:
        """For a call that gives its result through its first parameter."""
        result = SIGNATURES[name][0]._type_()
        self.call(name, ctypes.byref(result), *arguments)
        return getattr(result, "value", result)


@functools.cache
def started() -> Runtime:
    return Runtime()


def count() -> int:
    """The runtime is large and may keep other drivers out, so it is loaded only for a GPU."""
    rocm.version()
    if not any(map(os.path.exists, KERNEL_DRIVERS)):
        return 0
    return int(started().get("hipGetDeviceCount"))
