"""An NVIDIA GPU: its context, memory, modules and launches.

These are the driver's oldest and plainest calls, so that another implementation of it can serve.
"""

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

from surak import forking
from surak.drivers.base import Cached
from surak.drivers.cuda import driver, external
from surak.drivers.gpu import troubles
from surak.drivers.gpu.backend import Bytes, Limits
from surak.drivers.gpu.card import Arguments, Card, Function
from surak.drivers.gpu.compiling import Rejected
from surak.drivers.gpu.external import Entry, Source, pooled
from surak.ir.nodes import Dims

_NAME_BYTES = 256
_LOG_BYTES = 1 << 14
_THREADS_STREAM = 2  # CU_STREAM_PER_THREAD
_PORTABLE = 1  # pinned for every context
_DLPACK_CUDA = 2


class Nvidia(Card):
    languages = ("ptx", "cuda")

    def __init__(self, name: str, index: int, route: str) -> None:
        self._driver = cuda = driver.started()
        self._index, self._device = index, cuda.call("cuDeviceGet", index)
        self._shared_unasked = self._attribute("MAX_SHARED_MEMORY_PER_BLOCK")
        major, minor = (self._attribute(f"COMPUTE_CAPABILITY_{p}") for p in ("MAJOR", "MINOR"))
        self._sm = 10 * major + minor
        padded = cuda.call("cuDeviceGetName", _NAME_BYTES, self._device)
        self._model = padded.partition(b"\0")[0].decode(errors="replace")
        description = "{}, sm_{}, CUDA {}.{}, {}".format(
            self._model, self._sm, *cuda.version, route
        )
        super().__init__(name, description, self._read_limits())

    def load_external(self, source: Source, name: str, cached: Cached) -> Entry:
        image, interface = external.prepared(source, name, self._sm, cached)
        function = self._owner_of(self._load_image(image), interface.symbol)
        shared = self._function_attribute(function.handle, "SHARED_SIZE_BYTES")
        return Entry(interface, pooled(self, function), function.block_threads, shared)

    def download(self, buffer: int, into: Bytes) -> None:
        self._finish("cuMemcpyDtoHAsync", into.ctypes.data, buffer, len(into))

    def overwrite(self, buffer: int, data: Bytes) -> None:
        self._finish("cuMemcpyHtoDAsync", buffer, data.ctypes.data, len(data))

    def copy(self, source: int, start: int, target: int, at: int, size: int) -> None:
        if size:
            self._finish("cuMemcpyDtoDAsync", target + at, source + start, size)

    def release(self, buffer: int) -> None:
        self._driver.attempt("cuMemFree", buffer)

    def pin(self, data: Bytes) -> None:
        error, _ = self._driver.attempt("cuMemHostRegister", data.ctypes.data, len(data), _PORTABLE)
        if error and error != "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED":
            with troubles.allocating(self._info.name, len(data)):
                raise troubles.refusal("CUDA", "cuMemHostRegister", error)

    def unpin(self, data: Bytes) -> None:
        self._driver.attempt("cuMemHostUnregister", data.ctypes.data)

    def dlpack_device(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self._index

    def device_at(self, address: int) -> int:
        """The number of the GPU that holds this address, which may be any of them."""
        ordinal = self._driver.api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        error, number = self._driver.attempt("cuPointerGetAttribute", ordinal, address)
        if error == "CUDA_ERROR_INVALID_VALUE":
            raise BufferError("its address is in no GPU's memory")
        if error:
            raise troubles.refusal("CUDA", "cuPointerGetAttribute", error)
        return int(number)

    def synchronise(self) -> None:
        self._driver.call("cuCtxSynchronize")

    def _finish(self, call: str, *arguments: int) -> None:
        """For a call whose last parameter is its stream."""
        self._driver.call(call, *arguments, _THREADS_STREAM)
        self._driver.call("cuStreamSynchronize", _THREADS_STREAM)

    def _attribute(self, name: str) -> int:
        return self._driver.attribute(self._device, name)

    def _read_limits(self) -> Limits:
        x, y, z = (self._attribute(f"MAX_GRID_DIM_{axis}") for axis in "XYZ")
        threads = self._attribute("MAX_THREADS_PER_BLOCK")
        shared = max(self._shared_unasked, self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"))
        return Limits((x, y, z), (x * threads, y * threads, z * threads), threads, shared)

    @forking.lazy
    def _context(self) -> Any:
        """The one that other libraries use too. It costs memory, so listing a GPU makes none."""
        return self._driver.call("cuDevicePrimaryCtxRetain", self._device)

    @contextlib.contextmanager
    def _current(self) -> Iterator[None]:
        self._driver.call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self._driver.attempt("cuCtxPopCurrent")

    def _load_image(self, image: bytes) -> Any:
        """Takes a cubin, or PTX. Raises `Rejected` if the driver cannot compile that."""
        terminated = image + b"\0"
        error, module = self._driver.attempt("cuModuleLoadData", terminated)
        if error == "CUDA_ERROR_INVALID_PTX":
            raise Rejected("NVIDIA's driver", self._error_log(terminated))
        if error:
            raise troubles.refusal("CUDA", "cuModuleLoadData", error)
        return module

    def _error_log(self, image: bytes) -> str:
        option, log = self._driver.api.CUjit_option, bytearray(_LOG_BYTES)
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        self._driver.attempt("cuModuleLoadDataEx", image, len(options), options, [log, len(log)])
        return log.partition(b"\0")[0].decode(errors="replace")

    def _function(self, module: Any, entry: str) -> Function:
        handle = self._driver.call("cuModuleGetFunction", module, entry.encode())
        return Function(handle, self._function_attribute(handle, "MAX_THREADS_PER_BLOCK"))

    def _function_attribute(self, handle: Any, name: str) -> int:
        attribute = getattr(self._driver.api.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return int(self._driver.call("cuFuncGetAttribute", attribute, handle))

    def _unload(self, module: Any) -> None:
        self._driver.attempt("cuModuleUnload", module)

    def _allocate(self, size: int) -> int:
        return int(self._driver.call("cuMemAlloc", size))

    def _clear(self, address: int, size: int) -> None:
        self._finish("cuMemsetD8Async", address, 0, size)

    def _run(self, handle: Any, grid: Dims, block: Dims, shared: int, packed: Arguments) -> None:
        if shared:
            self._make_room(handle, shared)
        table = (ctypes.c_void_p * len(packed.addresses))(*packed.addresses)
        sizes = *grid, *block, shared
        call = self._driver.call
        call("cuLaunchKernel", handle, *sizes, _THREADS_STREAM, ctypes.addressof(table), 0)
        call("cuStreamSynchronize", _THREADS_STREAM)

    def _make_room(self, handle: Any, dynamic: int) -> None:
        """Asks for all that there is, so that two threads never ask for different amounts."""
        static = self._function_attribute(handle, "SHARED_SIZE_BYTES")
        if static + dynamic > self._shared_unasked:
            names = self._driver.api.CUfunction_attribute
            attribute = names.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            room = self._limits.shared_bytes - static
            self._driver.call("cuFuncSetAttribute", handle, attribute, room)
