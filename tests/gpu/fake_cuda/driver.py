"""A CUDA driver that keeps the documented rules, and runs kernels on the PTX machine."""

import ctypes
import math
import threading
from dataclasses import dataclass, field

from cuda.bindings import utils
from cuda.bindings.driver import CUdevice_attribute, CUfunction_attribute, CUjit_option
from fake_rules import THREADS_STREAM, Failure, Fake

from fake_cuda import images
from surak_models import ptx

_INVALID = "INVALID_VALUE"
_BLOCK, _BLOCK_THREADS, _SHARED_UNASKED = (1024, 1024, 64), 1024, 48 << 10
_PARAMETER_BYTES = 4096
_NEWER_THAN_ANY = 99000
_DEVICE_ORDINAL = 9  # of CUpointer_attribute


@dataclass(eq=False)
class Gpu:
    """A device, and its primary context."""

    sm: int
    grid: tuple = (2**31 - 1, 65535, 65535)
    shared_bytes: int = 64 << 10
    memory_bytes: int = 1 << 32
    register_threads: int = _BLOCK_THREADS  # the most that any kernel's registers allow
    context: int | None = None
    sticky: str | None = None  # the error that ended the context
    pending: str | None = None  # that of a launch, which only a wait reveals
    buffers: dict = field(default_factory=dict)  # sizes, by address
    modules: dict = field(default_factory=dict)
    launches: list = field(default_factory=list)


@dataclass
class _Function:
    module: int
    name: str
    dynamic_bytes: int | None = None


class _Thread(threading.local):
    def __init__(self):
        self.stack = []


class Driver(Fake):
    def __init__(self, *gpus, version=_NEWER_THAN_ANY):
        super().__init__()
        self.gpus, self.version = gpus, version
        self.thread = _Thread()
        self._started = False
        self._memory = ptx.Memory()
        self._functions = {}

    def leftovers(self):
        """The complaints since the last asking, and whatever has not been given back."""
        found, self.complaints = self.complaints, []
        found += ["a context was left current"] * len(self.thread.stack)
        found += ["some work was not waited for"] * len(self.queued)
        alive = [gpu for gpu in self.gpus if not gpu.sticky]
        return found + [f"{size} bytes leaked" for gpu in alive for size in gpu.buffers.values()]

    def _gpu(self, device):
        self.require(self._started, "NOT_INITIALIZED", "cuInit comes first")
        self.require(0 <= device < len(self.gpus), "INVALID_DEVICE", "the device exists")
        return self.gpus[device]

    def _current(self):
        self.require(self.thread.stack, "INVALID_CONTEXT", "the thread has a context")
        if (gpu := self.thread.stack[-1]).sticky:
            raise Failure(gpu.sticky)
        return gpu

    def _idle(self):
        gpu = self._current()
        gpu.sticky, gpu.pending = gpu.pending, None
        return self._current()

    def cuInit(self, flags):
        self.require(flags == 0, _INVALID, "the flags are 0")
        if not self.gpus:
            raise Failure("NO_DEVICE")
        self._started = True

    def cuDriverGetVersion(self, version):
        version[0] = self.version

    def cuDeviceGetCount(self, count):
        self._gpu(0)
        count[0] = len(self.gpus)

    def cuDeviceGet(self, device, ordinal):
        self._gpu(ordinal)
        device[0] = ordinal

    def cuDeviceGetName(self, into, length, device):
        self._gpu(device)
        name = b"Fake GPU on the PTX machine"[: length - 1] + b"\0"
        ctypes.memmove(into, name, len(name))

    def cuDeviceGetAttribute(self, value, attribute, device):
        gpu = self._gpu(device)
        value[0] = {
            "COMPUTE_CAPABILITY_MAJOR": gpu.sm // 10,
            "COMPUTE_CAPABILITY_MINOR": gpu.sm % 10,
            "MAX_THREADS_PER_BLOCK": _BLOCK_THREADS,
            "MAX_SHARED_MEMORY_PER_BLOCK": _SHARED_UNASKED,
            "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": gpu.shared_bytes,
            **{f"MAX_GRID_DIM_{axis}": most for axis, most in zip("XYZ", gpu.grid, strict=True)},
        }[_name(CUdevice_attribute, attribute, "CU_DEVICE_ATTRIBUTE_")]

    def cuDevicePrimaryCtxRetain(self, context, device):
        gpu = self._gpu(device)
        context[0] = gpu.context = gpu.context or next(self.handles)

    def cuCtxPushCurrent(self, context):
        owners = [gpu for gpu in self.gpus if context and gpu.context == context]
        self.require(owners, "INVALID_CONTEXT", "the context was retained")
        self.thread.stack.append(owners[0])

    def cuCtxPopCurrent(self, context):
        self.require(self.thread.stack, "INVALID_CONTEXT", "the thread has a context")
        context[0] = self.thread.stack.pop().context

    def cuMemAlloc(self, address, size):
        gpu = self._current()
        self.require(size > 0, _INVALID, "an allocation has some bytes")
        if size + sum(gpu.buffers.values()) > gpu.memory_bytes:
            raise Failure("OUT_OF_MEMORY")
        address[0] = self._memory.allocate(size)
        gpu.buffers[address[0]] = size

    def cuMemFree(self, address):
        self.drain(*self.queued)
        self.require(self._idle().buffers.pop(address, None), _INVALID, "this context allocated it")
        self._memory.free(address)

    def cuMemcpyHtoDAsync(self, address, source, size, stream):
        self._write(stream, address, size, lambda: ctypes.string_at(source, size))

    def cuMemcpyDtoHAsync(self, target, address, size, stream):
        self._check_span(address, size)
        read = self._memory.read
        self.enqueue(stream, _INVALID, lambda: ctypes.memmove(target, read(address, size), size))

    def cuMemcpyDtoDAsync(self, target, source, size, stream):
        self._check_span(source, size)
        self._write(stream, target, size, lambda: self._memory.read(source, size))

    def cuMemsetD8Async(self, address, value, size, stream):
        self._write(stream, address, size, lambda: bytes([value]) * size)

    def _write(self, stream, address, size, read):
        self._check_span(address, size)
        self.enqueue(stream, _INVALID, lambda: self._memory.write(address, read()))

    def cuPointerGetAttribute(self, value, attribute, address):
        self.require(attribute == _DEVICE_ORDINAL, _INVALID, "no other is modelled")
        for number, gpu in enumerate(self.gpus):
            if any(start <= address < start + size for start, size in gpu.buffers.items()):
                value[0] = number
                return
        raise Failure(_INVALID)

    def cuMemHostRegister(self, address, size, flags):
        self._current()
        self.register(address, size, flags, _INVALID, "HOST_MEMORY_ALREADY_REGISTERED")

    def cuMemHostUnregister(self, address):
        self._current()
        self.unregister(address, "HOST_MEMORY_NOT_REGISTERED")

    def _check_span(self, address, size):
        buffers = self._idle().buffers.items()
        fits = any(start <= address <= start + room - size for start, room in buffers)
        self.require(fits, _INVALID, "a copy stays in a buffer of this context")

    def cuModuleLoadData(self, module, image):
        self.cuModuleLoadDataEx(module, image, 0, None, None)

    def cuModuleLoadDataEx(self, module, address, count, options, values):
        gpu, image = self._current(), images.read(address)
        self.require(image.runs_on(gpu.sm), "NO_BINARY_FOR_GPU", "the code is for this GPU")
        if isinstance(image, images.Ptx):
            is_known = (
                utils.get_minimal_required_cuda_ver_from_ptx_ver(image.version) <= self.version
            )
            self.require(is_known, "UNSUPPORTED_PTX_VERSION", "the PTX is no newer than the driver")
            self._compile(image, {options[k]: values[k] for k in range(count)})
        module[0] = next(self.handles)
        gpu.modules[module[0]] = image

    def _compile(self, image, options):
        try:
            image.compile()
        except ptx.PtxError as error:
            if log := options.get(int(CUjit_option.CU_JIT_ERROR_LOG_BUFFER)):
                room = options[int(CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)] % 2**32
                text = str(error).encode()[: room - 1] + b"\0"
                ctypes.memmove(log, text, len(text))
            self.require(False, "INVALID_PTX", error)

    def _image(self, module):
        modules = self._current().modules
        self.require(module in modules, "INVALID_HANDLE", "the module is loaded in this context")
        return modules[module]

    def cuModuleUnload(self, module):
        self._image(module)
        del self._idle().modules[module]

    def cuModuleGetFunction(self, function, module, name):
        self.require(self._image(module).has(name.decode()), "NOT_FOUND", "the module has it")
        function[0] = next(self.handles)
        self._functions[function[0]] = _Function(module, name.decode())

    def _function(self, handle):
        function = self._functions[handle]
        return function, self._image(function.module)

    def cuFuncGetAttribute(self, value, attribute, handle):
        function, image = self._function(handle)
        value[0] = {
            "MAX_THREADS_PER_BLOCK": self._most_threads(function, image),
            "SHARED_SIZE_BYTES": image.shared_bytes(function.name),
        }[_name(CUfunction_attribute, attribute, "CU_FUNC_ATTRIBUTE_")]

    def _most_threads(self, function, image):
        return min(self._current().register_threads, image.most_threads(function.name))

    def cuFuncSetAttribute(self, handle, attribute, value):
        function, image = self._function(handle)
        name = _name(CUfunction_attribute, attribute, "CU_FUNC_ATTRIBUTE_")
        self.require(name == "MAX_DYNAMIC_SHARED_SIZE_BYTES", _INVALID, "no other is modelled")
        fits = image.shared_bytes(function.name) + value <= self._current().shared_bytes
        self.require(fits, _INVALID, "static and dynamic shared memory fit the device")
        function.dynamic_bytes = value

    def cuLaunchKernel(self, handle, *rest):
        (function, image), gpu = self._function(handle), self._current()
        grid, block, (dynamic, stream, pointers, extra) = rest[:3], rest[3:6], rest[6:]
        self.require(stream == THREADS_STREAM and not extra, _INVALID, "nothing else is modelled")
        self._check_sizes(function, image, grid, block, dynamic)
        if isinstance(image, images.Cubin):
            raise Failure("NOT_SUPPORTED")
        sizes = image.parameter_sizes(function.name)
        self.require(sum(sizes) <= _PARAMETER_BYTES, _INVALID, "the parameters fit")
        arguments = [ctypes.string_at(pointers[k], size) for k, size in enumerate(sizes)]
        foreign = {address for other in self.gpus if other is not gpu for address in other.buffers}
        is_own = foreign.isdisjoint(int.from_bytes(a, "little") for a in arguments if len(a) == 8)
        self.require(is_own, _INVALID, "no pointer is another context's")
        gpu.launches.append((grid, block, dynamic))
        try:
            entry, memory = function.name, self._memory
            ptx.launch(image.module, entry, grid, block, arguments, memory, dynamic_shared=dynamic)
        except ptx.PtxError as error:
            self.complaints.append(f"the kernel crashed: {error}")
            gpu.pending = "ILLEGAL_ADDRESS"

    def _check_sizes(self, function, image, grid, block, dynamic):
        most = (*self._current().grid, *_BLOCK)
        fits = all(0 < size <= limit for size, limit in zip((*grid, *block), most, strict=True))
        self.require(fits, _INVALID, f"the grid {grid} and the block {block} fit the device")
        fits = math.prod(block) <= self._most_threads(function, image)
        self.require(fits, "LAUNCH_OUT_OF_RESOURCES", "the block fits the function")
        unasked = _SHARED_UNASKED - image.shared_bytes(function.name)
        room = unasked if function.dynamic_bytes is None else function.dynamic_bytes
        self.require(dynamic <= room, _INVALID, "shared memory over 48 KiB is asked for first")

    def cuStreamSynchronize(self, stream):
        self.require(stream == THREADS_STREAM, "INVALID_HANDLE", "no other stream is modelled")
        self.drain(threading.get_ident())
        self._idle()

    def cuCtxSynchronize(self):
        self.drain(*self.queued)
        self._idle()


def _name(enumeration, number, prefix):
    return enumeration(number).name.removeprefix(prefix)
