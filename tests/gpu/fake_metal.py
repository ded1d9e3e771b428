"""A fake of PyObjC's modules `Metal` and `objc`. It runs kernels through the C++ shim.

It asserts the rules in Apple's documentation. Its constants and its methods' names and arguments
are those in PyObjC's metadata.
"""

import contextlib
import math
import mmap
import threading
import types
from dataclasses import dataclass, field

import numpy as np

from surak.drivers.gpu.compiling import Rejected
from surak_conformance.shim import metal, running

APPLE_7, MAC_2 = 1007, 2002
SHARED, MANAGED = 0, 16
COMPLETED, FAILED = 4, 5
SAFE, FAST, PRECISE = 0, 2, 1
ERRORS = {
    "Internal": 1,
    "Timeout": 2,
    "PageFault": 3,
    "AccessRevoked": 4,
    "NotPermitted": 7,
    "OutOfMemory": 8,
    "DeviceRemoved": 11,
    "StackOverflow": 12,
}
_pools = threading.local()


@contextlib.contextmanager
def autorelease_pool():
    _pools.depth = getattr(_pools, "depth", 0) + 1
    try:
        yield
    finally:
        _pools.depth -= 1


def autoreleased(thing):
    assert getattr(_pools, "depth", 0), "with no autorelease pool, this leaks"
    return thing


def error(code, words):
    return autoreleased(
        types.SimpleNamespace(code=lambda: code, localizedDescription=lambda: words)
    )


def modules(macos, gpus):
    major = int(macos.split(".")[0])
    for gpu in gpus:
        gpu.macos = major
    options = NewOptions if major >= 15 else Options
    api = types.SimpleNamespace(
        MTLCopyAllDevices=lambda: list(gpus),
        MTLCompileOptions=types.SimpleNamespace(alloc=lambda: types.SimpleNamespace(init=options)),
        MTLGPUFamilyApple7=APPLE_7,
        MTLGPUFamilyMac2=MAC_2,
        MTLLanguageVersion2_3=2 << 16 | 3,
        MTLLanguageVersion3_2=3 << 16 | 2,
        MTLMathModeSafe=SAFE,
        MTLMathFloatingPointFunctionsPrecise=PRECISE,
        MTLResourceStorageModeShared=SHARED,
        MTLResourceStorageModeManaged=MANAGED,
        MTLCommandBufferStatusCompleted=COMPLETED,
        **{f"MTLCommandBufferError{name}": code for name, code in ERRORS.items()},
    )
    return {"Metal": api, "objc": types.SimpleNamespace(autorelease_pool=autorelease_pool)}


class Options:
    version, mode, functions = None, FAST, 0

    def setLanguageVersion_(self, version):
        self.version = 100 * (version >> 16) + 10 * (version & 0xFFFF)

    def setFastMathEnabled_(self, is_fast):
        self.mode, self.functions = (FAST, 0) if is_fast else (SAFE, PRECISE)


class NewOptions(Options):
    def setMathMode_(self, mode):
        self.mode = mode

    def setMathFloatingPointFunctions_(self, functions):
        self.functions = functions


@dataclass
class Gpu:
    model: str = "Fake M1"
    families: tuple = (APPLE_7, MAC_2)
    is_unified: bool = True
    is_low_power: bool = False
    width: int = 32
    pipeline_threads: int = 1024
    free_bytes: int = 2**30
    failure: int | None = None  # of the next command buffer
    macos: int = 0
    buffers: list = field(default_factory=list)  # only their modes, so that they can be collected

    def name(self):
        return self.model

    def supportsFamily_(self, family):
        return family in self.families

    def hasUnifiedMemory(self):
        return self.is_unified

    def isLowPower(self):
        return self.is_low_power

    def maxThreadsPerThreadgroup(self):
        return types.SimpleNamespace(width=1024, height=1024, depth=1024)

    def maxThreadgroupMemoryLength(self):
        return 32 * 1024

    def maxBufferLength(self):
        return 2**28

    def newCommandQueue(self):
        return types.SimpleNamespace(commandBuffer=lambda: autoreleased(Commands(self)))

    def newBufferWithLength_options_(self, length, mode):
        assert 0 < length <= self.maxBufferLength() and mode in (SHARED, MANAGED)
        self.buffers.append(mode)
        return Buffer(length, mode) if length <= self.free_bytes else None

    def newBufferWithBytesNoCopy_length_options_deallocator_(self, memory, length, mode, free):
        buffer = Buffer(0, mode)
        buffer.on_host = buffer.on_gpu = pages = np.frombuffer(memory, np.uint8, length)
        assert pages.ctypes.data % mmap.PAGESIZE == length % mmap.PAGESIZE == 0
        assert length <= self.maxBufferLength() and mode == SHARED and free is None
        return buffer

    def newLibraryWithSource_options_error_(self, source, options, out):
        assert out is None
        assert (options.mode, options.functions) == (SAFE, PRECISE), "fast math is on"
        assert options.version < 320 or (self.macos >= 15 and APPLE_7 in self.families)
        try:
            function = metal.Function(source, options.version)
        except Rejected as rejected:
            return None, error(3, rejected.log)
        library = types.SimpleNamespace(newFunctionWithName_={function.entry: function}.get)
        return library, error(4, "a warning")

    def newComputePipelineStateWithFunction_error_(self, function, out):
        assert out is None
        state = types.SimpleNamespace(
            function=function,
            threadExecutionWidth=lambda: self.width,
            maxTotalThreadsPerThreadgroup=lambda: min(self.pipeline_threads, function.most_threads),
        )
        return state, None


class Buffer:
    """A managed one has a copy on each side, and neither changes until it is told to."""

    def __init__(self, length, mode):
        self.mode, self.on_host = mode, np.zeros(length, np.uint8)
        self.on_gpu = self.on_host if mode == SHARED else self.on_host.copy()

    def contents(self):
        def as_buffer(count):
            assert count <= len(self.on_host)
            return memoryview(self.on_host)[:count]

        return types.SimpleNamespace(as_buffer=as_buffer)

    def didModifyRange_(self, span):
        start, end = span[0], sum(span)
        assert self.mode == MANAGED and end <= len(self.on_host)
        self.on_gpu[start:end] = self.on_host[start:end]


class Commands:
    """Nothing runs until the host waits, so a host that does not wait sees no result."""

    def __init__(self, gpu):
        self.gpu, self.steps, self.encoder = gpu, [], None
        self._status, self._error = 0, None

    def _open(self, kind):
        assert not self.encoder and not self._status
        self.encoder = kind(self)
        return autoreleased(self.encoder)

    def computeCommandEncoder(self):
        return self._open(ComputeEncoder)

    def blitCommandEncoder(self):
        return self._open(BlitEncoder)

    def commit(self):
        assert not self.encoder and not self._status
        self._status = 2

    def waitUntilCompleted(self):
        assert self._status, "this would wait for ever"
        code, self.gpu.failure, words = self.gpu.failure, None, "a planted failure"
        try:
            for step in () if code else self.steps:
                step()
        except running.Undefined as undefined:
            code, words = ERRORS["PageFault"], str(undefined)
        self._status, self._error = (FAILED, error(code, words)) if code else (COMPLETED, None)

    def status(self):
        return self._status

    def error(self):
        return self._error


class Encoder:
    def __init__(self, commands):
        self.commands = commands

    def add(self, step):
        assert self.commands.encoder is self
        self.commands.steps.append(step)

    def endEncoding(self):
        assert self.commands.encoder is self
        self.commands.encoder = None


class BlitEncoder(Encoder):
    def synchronizeResource_(self, buffer):
        assert buffer.mode == MANAGED
        self.add(lambda: np.copyto(buffer.on_host, buffer.on_gpu))

    def copyFromBuffer_sourceOffset_toBuffer_destinationOffset_size_(self, a, start, b, at, size):
        source, target = a.on_gpu[start : start + size], b.on_gpu[at : at + size]
        assert start % 4 == at % 4 == size % 4 == 0 and len(source) == len(target) == size > 0
        self.add(lambda: np.copyto(target, source))


class ComputeEncoder(Encoder):
    def __init__(self, commands):
        super().__init__(commands)
        self.state, self.bound, self.shared_bytes = None, {}, 0

    def setComputePipelineState_(self, state):
        self.state = state

    def setBuffer_offset_atIndex_(self, buffer, offset, index):
        assert index < metal.MOST_BUFFERS
        self.bound[index] = buffer.on_gpu[offset:]

    def setThreadgroupMemoryLength_atIndex_(self, length, index):
        assert length % 16 == 0 and index == 0
        assert length <= self.commands.gpu.maxThreadgroupMemoryLength()
        self.shared_bytes = length

    def dispatchThreadgroups_threadsPerThreadgroup_(self, grid, block):
        assert all(type(n) is int and n > 0 for n in (*grid, *block))
        assert math.prod(block) <= self.state.maxTotalThreadsPerThreadgroup()
        launch, size = self.state.function.launch, self.shared_bytes
        buffers = [self.bound[index] for index in range(len(self.bound))]
        self.add(lambda: launch(grid, block, size, buffers))
