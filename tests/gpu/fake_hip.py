"""A HIP runtime that keeps the documented rules and runs nothing.

It reads each kernel's parameters from the code object that the real hiprtc made, and records what a
launch gave for each.
"""

import ctypes
import math
import struct
import threading
import types
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass

from fake_rules import THREADS_STREAM, Failure, Fake

_INT, _HANDLE = POINTER(c_int), POINTER(c_void_p)
SIGNATURES = {
    "hipInit": (c_uint,),
    "hipRuntimeGetVersion": (_INT,),
    "hipGetLastError": (),
    "hipGetDeviceCount": (_INT,),
    "hipGetDevicePropertiesR0600": (c_void_p, c_int),
    "hipGetDevice": (_INT,),
    "hipSetDevice": (c_int,),
    "hipMalloc": (_HANDLE, c_size_t),
    "hipFree": (c_void_p,),
    "hipMemcpyHtoDAsync": (c_void_p, c_void_p, c_size_t, c_void_p),
    "hipMemcpyDtoHAsync": (c_void_p, c_void_p, c_size_t, c_void_p),
    "hipMemcpyDtoDAsync": (c_void_p, c_void_p, c_size_t, c_void_p),
    "hipMemsetAsync": (c_void_p, c_int, c_size_t, c_void_p),
    "hipHostRegister": (c_void_p, c_size_t, c_uint),
    "hipHostUnregister": (c_void_p,),
    "hipDeviceSynchronize": (),
    "hipModuleLoadData": (_HANDLE, c_void_p),
    "hipModuleUnload": (c_void_p,),
    "hipModuleGetFunction": (_HANDLE, c_void_p, c_char_p),
    "hipFuncGetAttribute": (_INT, c_int, c_void_p),
    "hipModuleLaunchKernel": (c_void_p, *[c_uint] * 7, c_void_p, _HANDLE, _HANDLE),
    "hipStreamSynchronize": (c_void_p,),
}
PROPERTIES = {
    "name": 0,
    "sharedMemPerBlock": 296,
    "maxThreadsPerBlock": 320,
    "maxGridSize": 336,
    "gcnArchName": 1160,
}
PROPERTIES_BYTES = 1472
"""The layout of hipDeviceProp_t, as a C compiler gives it for the headers of HIP 6.1 and 7.1."""

GRID, SHARED_BYTES = (2**31 - 1, 65536, 65536), 65536
_INVALID = "hipErrorInvalidValue"


@dataclass
class Launch:
    device: int
    grid: tuple
    block: tuple
    shared: int
    arguments: list  # a scalar's bytes, or all that a buffer held


class _Thread(threading.local):
    device = 0
    error = None


class Runtime(Fake):
    def __init__(self, architectures=("gfx90a:sramecc+:xnack-", "gfx1100")):
        super().__init__()
        self.architectures = architectures
        self.thread = _Thread()
        self.buffers, self.modules, self.functions = {}, {}, {}
        self.launches = []
        self._errors = [None]

    def library(self):
        """As `ctypes.CDLL` gives one: function pointers that know nothing of their parameters."""
        self._callbacks = {name: self._callback(name) for name in SIGNATURES}
        self._callbacks["hipGetErrorName"] = ctypes.CFUNCTYPE(c_void_p, c_int)(self._error_name)
        bare = ctypes.CFUNCTYPE(c_int)
        pointers = {name: ctypes.cast(call, bare) for name, call in self._callbacks.items()}
        return types.SimpleNamespace(**pointers)

    def leftovers(self):
        found = [
            *self.complaints,
            *(f"{len(data)} bytes leaked" for _, data in self.buffers.values()),
        ]
        found += [f"{self.thread.error} was left for others to find"] if self.thread.error else []
        return found + (["some work was not waited for"] if self.queued else [])

    def _callback(self, name):
        def called(*arguments):
            if not (error := self.answer(name, arguments)):
                return 0
            self.thread.error = error
            self._errors.append(ctypes.create_string_buffer(error.encode()))
            return len(self._errors) - 1

        return ctypes.CFUNCTYPE(c_int, *SIGNATURES[name])(called)

    def _error_name(self, status):
        return ctypes.addressof(self._errors[status])

    def _own(self, table, handle):
        device, value = table.get(handle, (None, None))
        self.require(device == self.thread.device, _INVALID, "it is not the current device's")
        return value

    def _add(self, table, value):
        table[handle := next(self.handles) << 32] = self.thread.device, value
        return handle

    def hipInit(self, flags):
        self.require(flags == 0, _INVALID, "the flags are 0")
        if not self.architectures:
            raise Failure("hipErrorNoDevice")

    def hipRuntimeGetVersion(self, version):
        version[0] = 60300000

    def hipGetLastError(self):
        self.thread.error = None

    def hipGetDeviceCount(self, count):
        count[0] = len(self.architectures)

    def hipGetDevicePropertiesR0600(self, into, device):
        values = {
            "name": b"Fake AMD GPU that runs nothing\0",
            "sharedMemPerBlock": struct.pack("Q", SHARED_BYTES),
            "maxThreadsPerBlock": struct.pack("i", 1024),
            "maxGridSize": struct.pack("3i", *GRID),
            "gcnArchName": self.architectures[device].encode() + b"\0",
        }
        ctypes.memset(into, 0x7F, PROPERTIES_BYTES)
        for member, value in values.items():
            ctypes.memmove(into + PROPERTIES[member], value, len(value))

    def hipGetDevice(self, device):
        device[0] = self.thread.device

    def hipSetDevice(self, device):
        self.require(0 <= device < len(self.architectures), _INVALID, "the device exists")
        self.thread.device = device

    def hipMalloc(self, address, size):
        self.require(size > 0, _INVALID, "no bytes would give a null pointer")
        address[0] = self._add(self.buffers, bytearray(b"\xaa" * size))

    def hipFree(self, address):
        self._own(self.buffers, address)
        del self.buffers[address]

    def hipMemcpyHtoDAsync(self, address, source, size, stream):
        self._move(stream, self._span(address, size), source, size)

    def hipMemcpyDtoHAsync(self, target, address, size, stream):
        self._move(stream, target, self._span(address, size), size)

    def hipMemcpyDtoDAsync(self, target, source, size, stream):
        self._move(stream, self._span(target, size), self._span(source, size), size)

    def hipMemsetAsync(self, address, value, size, stream):
        self._move(stream, self._span(address, size), bytes([value]) * size, size)

    def _move(self, stream, target, source, size):
        self.enqueue(stream, _INVALID, lambda: ctypes.memmove(target, source, size))

    def _span(self, address, size):
        offset = address % 2**32
        data = self._own(self.buffers, address - offset)
        self.require(offset + size <= len(data), _INVALID, "a copy stays in its buffer")
        return (ctypes.c_char * size).from_buffer(data, offset)

    def hipHostRegister(self, address, size, flags):
        self.register(address, size, flags, _INVALID, "hipErrorHostMemoryAlreadyRegistered")

    def hipHostUnregister(self, address):
        self.unregister(address, "hipErrorHostMemoryNotRegistered")

    def hipModuleLoadData(self, module, image):
        metadata = _metadata(image)
        chip = self.architectures[self.thread.device]
        is_for_it = metadata["amdhsa.target"] == f"amdgcn-amd-amdhsa--{chip}"
        self.require(is_for_it, "hipErrorNoBinaryForGpu", "the code is for this chip")
        module[0] = self._add(self.modules, metadata["amdhsa.kernels"])

    def hipModuleUnload(self, module):
        self._own(self.modules, module)
        del self.modules[module]

    def hipModuleGetFunction(self, function, module, name):
        named = [k for k in self._own(self.modules, module) if k[".name"] == name.decode()]
        self.require(named, "hipErrorNotFound", "the module has the kernel")
        function[0] = self._add(self.functions, (module, named[0]))

    def _kernel(self, function):
        module, kernel = self._own(self.functions, function)
        self._own(self.modules, module)
        return kernel

    def hipFuncGetAttribute(self, value, attribute, function):
        self.require(attribute == 0, _INVALID, "only the most threads in a block is modelled")
        value[0] = self._kernel(function)[".max_flat_workgroup_size"]

    def hipModuleLaunchKernel(self, function, *rest):
        kernel, grid, block = self._kernel(function), rest[:3], rest[3:6]
        shared, stream, pointers, extra = rest[6:]
        for blocks, threads, most in zip(grid, block, GRID, strict=True):
            self.require(0 < blocks <= most and 0 < blocks * threads < 2**32, _INVALID, "grid")
        self.require(math.prod(block) <= kernel[".max_flat_workgroup_size"], _INVALID, "block")
        fits = shared + kernel[".group_segment_fixed_size"] <= SHARED_BYTES
        self.require(fits, _INVALID, "shared memory")
        self.require(not pointers, _INVALID, "only `extra` is modelled")
        self.require((extra[0], extra[2], extra[4]) == (1, 2, 3), _INVALID, "the form of `extra`")
        packed = ctypes.string_at(extra[1], c_size_t.from_address(extra[3]).value)
        arguments = self._arguments(kernel, packed)
        self.launches.append(Launch(self.thread.device, grid, block, shared, arguments))
        self.enqueue(stream, _INVALID, lambda: None)

    def _arguments(self, kernel, packed):
        arguments, end = [], 0
        for parameter in kernel.get(".args", []):
            if parameter[".value_kind"].startswith("hidden"):
                continue
            end = parameter[".offset"] + parameter[".size"]
            value = packed[parameter[".offset"] : end]
            if parameter[".value_kind"] == "global_buffer":
                value = bytes(self._own(self.buffers, int.from_bytes(value, "little")))
            arguments.append(value)
        self.require(end == len(packed), _INVALID, "the arguments are the kernel's size")
        return arguments

    def hipStreamSynchronize(self, stream):
        self.require(stream == THREADS_STREAM, _INVALID, "only a thread's own stream is modelled")
        self.drain(threading.get_ident())

    def hipDeviceSynchronize(self):
        self.drain(*self.queued)


def _metadata(image):
    """The MessagePack in the note of the ELF file at this address."""
    (table,) = struct.unpack_from("Q", ctypes.string_at(image, 64), 40)
    head = ctypes.string_at(image, table)
    return _unpack(iter(head[head.index(b"AMDGPU\0\0") + 8 :]))


def _unpack(stream):
    def take(count):
        return bytes(next(stream) for _ in range(count))

    tag = next(stream)
    if tag < 0x80 or tag in (0xC2, 0xC3):
        return tag if tag < 0x80 else tag == 0xC3
    if 0xCC <= tag <= 0xCF:
        return int.from_bytes(take(1 << tag - 0xCC), "big")
    long_forms = {0xD9: (str, 1), 0xDA: (str, 2), 0xDC: (list, 2), 0xDE: (dict, 2)}
    if tag in long_forms:
        kind, count = long_forms[tag][0], int.from_bytes(take(long_forms[tag][1]), "big")
    else:
        kind, count = (str, tag & 31) if tag >= 0xA0 else (list if tag >= 0x90 else dict, tag & 15)
    if kind is str:
        return take(count).decode()
    if kind is list:
        return [_unpack(stream) for _ in range(count)]
    return {_unpack(stream): _unpack(stream) for _ in range(count)}
