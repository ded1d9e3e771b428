"""The `hip` devices: Surak's HIP C, through hiprtc, on an AMD GPU."""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import NamedTuple

from surak.drivers.base import Cached, Device
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.card import Arguments, Card, Function
from surak.drivers.gpu.compiling import blaming
from surak.drivers.gpu.external import Entry, Source, pooled
from surak.drivers.gpu.program import Gpu
from surak.drivers.hip import external, hiprtc, runtime
from surak.drivers.hip.runtime import THREADS_STREAM, count
from surak.ir.nodes import Dims, Kernel
from surak.ir.variant import Variant
from surak.targets import cfamily
from surak.targets.gpu import Code

__all__ = ["count", "device"]

_EXTENT = (2**32 - 1,) * 3  # a dispatch counts an axis's threads in 32 bits
_DLPACK_ROCM = 10


def device(name: str, index: int) -> Device:
    return Gpu(Amd(name, index))


class _Module(NamedTuple):
    handle: int
    image: bytes  # kept, since the runtime does not promise to copy it


class Amd(Card):
    languages = ("cuda",)

    def __init__(self, name: str, index: int) -> None:
        self._hip, self._index = runtime.started(), index
        found = self._hip.get("hipGetDevicePropertiesR0600", index)
        self._architecture = found.gcnArchName.decode()
        hiprtc.check_architecture(self._architecture)
        self._compiler = "ROCm " + ".".join(map(str, hiprtc.version()))
        model = found.name.decode(errors="replace")
        x, y, z = found.maxGridSize
        limits = Limits((x, y, z), _EXTENT, found.maxThreadsPerBlock, found.sharedMemPerBlock)
        super().__init__(name, f"{model}, {self._architecture}, {self._compiler}", limits)

    def emit(self, kernel: Kernel, variant: Variant) -> Code:
        return cfamily.emit(kernel, variant, cfamily.HIP)

    def load_external(self, source: Source, name: str, cached: Cached) -> Entry:
        image = self._compiled(source.labelled, cached)
        interface, shared = external.described(image, name)
        function = self._owner_of(self._loaded(image), interface.symbol)
        threads = function.block_threads
        return Entry(interface, pooled(self, function), threads, shared, (threads,) * 3)

    def download(self, buffer: int, into: Bytes) -> None:
        self._finish("hipMemcpyDtoHAsync", into.ctypes.data, buffer, len(into))

    def overwrite(self, buffer: int, data: Bytes) -> None:
        self._finish("hipMemcpyHtoDAsync", buffer, data.ctypes.data, len(data))

    def copy(self, source: int, start: int, target: int, at: int, size: int) -> None:
        if size:
            self._finish("hipMemcpyDtoDAsync", target + at, source + start, size)

    def release(self, buffer: int) -> None:
        self._hip.attempt("hipFree", buffer)

    def pin(self, data: Bytes) -> None:
        error = self._hip.attempt("hipHostRegister", data.ctypes.data, len(data), runtime.PORTABLE)
        if error and error != "hipErrorHostMemoryAlreadyRegistered":
            with troubles.allocating(self._info.name, len(data)):
                raise troubles.refusal("HIP", "hipHostRegister", error)

    def unpin(self, data: Bytes) -> None:
        self._hip.attempt("hipHostUnregister", data.ctypes.data)

    def dlpack_device(self) -> tuple[int, int]:
        return _DLPACK_ROCM, self._index

    def synchronise(self) -> None:
        self._hip.call("hipDeviceSynchronize")

    def _finish(self, call: str, *arguments: int) -> None:
        """For a call whose last parameter is its stream."""
        self._hip.call(call, *arguments, THREADS_STREAM)
        self._hip.call("hipStreamSynchronize", THREADS_STREAM)

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        before = self._hip.get("hipGetDevice")
        self._hip.call("hipSetDevice", self._index)
        try:
            yield
        finally:
            self._hip.attempt("hipSetDevice", before)

    def _module(self, code: Code, cached: Cached) -> _Module:
        with blaming(code.kernel, "hip"):
            return self._loaded(self._compiled(code.text, cached))

    def _compiled(self, text: str, cached: Cached) -> bytes:
        build = self._hip.get("hipRuntimeGetVersion")  # a file's name may not tell it
        chip = self._architecture
        settings = self._compiler, build, hiprtc.OPTIONS, chip
        return cached(f"{settings}\n{text}", lambda: hiprtc.to_code_object(text, chip))

    def _loaded(self, image: bytes) -> _Module:
        return _Module(self._hip.get("hipModuleLoadData", image), image)

    def _function(self, module: _Module, entry: str) -> Function:
        handle = self._hip.get("hipModuleGetFunction", module.handle, entry.encode())
        threads = self._hip.get("hipFuncGetAttribute", runtime.FUNCTION_MAX_THREADS, handle)
        return Function(handle, threads)

    def _unload(self, module: _Module) -> None:
        self._hip.attempt("hipModuleUnload", module.handle)

    def _allocate(self, size: int) -> int:
        return int(self._hip.get("hipMalloc", size))

    def _clear(self, address: int, size: int) -> None:
        self._finish("hipMemsetAsync", address, 0, size)

    def _run(self, handle: int, grid: Dims, block: Dims, shared: int, packed: Arguments) -> None:
        size = ctypes.c_size_t(packed.size)
        buffer = runtime.LAUNCH_BUFFER, packed.start, runtime.LAUNCH_SIZE, ctypes.addressof(size)
        extra = (ctypes.c_void_p * 5)(*buffer, runtime.LAUNCH_END)
        sizes = *grid, *block, shared
        self._hip.call("hipModuleLaunchKernel", handle, *sizes, THREADS_STREAM, None, extra)
        self._hip.call("hipStreamSynchronize", THREADS_STREAM)
