"""Buffers. Those of a discrete GPU are in its own memory, and are copied through the host's."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from surak.drivers.gpu.backend import Bytes
from surak.drivers.vulkan.api import Handle, vk
from surak.drivers.vulkan.physical import Physical
from surak.drivers.vulkan.queue import Queue
from surak.ir.layout import round_up

_LOCAL = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
_MAPPED = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_CACHED = vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
_ON_THE_HOST = (_MAPPED | _CACHED, _MAPPED)
_FROM_THE_HOST = vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
_USES = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)


@dataclass(frozen=True, eq=False)
class Buffer:
    handle: Handle
    memory: Handle
    size: int
    is_mappable: bool
    shared: Bytes | None = None  # the host's memory that it lies in
    mapping: threading.Lock = field(default_factory=threading.Lock)
    """Memory that is mapped may not be mapped again."""


class Memory:
    def __init__(self, physical: Physical, queue: Queue) -> None:
        self._queue, self._device = queue, queue.device
        found = vk.vkGetPhysicalDeviceMemoryProperties(physical.handle)
        self._kinds = [found.memoryTypes[k].propertyFlags for k in range(found.memoryTypeCount)]
        # What the host can map of a discrete GPU's memory is often small, and always slow to read.
        is_discrete = physical.kind == vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU
        unified = [] if is_discrete else [_LOCAL | wish for wish in _ON_THE_HOST]
        self._on_the_device = (*unified, _LOCAL)
        self._page = None if is_discrete else physical.host_page

    def zeros(self, size: int) -> Buffer:
        with self._new(size) as buffer, self._queue.running() as commands:
            vk.vkCmdFillBuffer(commands, buffer.handle, 0, buffer.size, 0)
        return buffer

    def upload(self, data: Bytes) -> Buffer:
        with self._new(len(data)) as buffer, self._reachable(buffer, len(data)) as near:
            with self._mapped(near) as view:
                view[: len(data)], view[len(data) :] = data, 0
            if near is not buffer:
                self.copy(near, 0, buffer, 0, near.size)
        return buffer

    def share(self, data: Bytes) -> Buffer | None:
        page = self._page
        if not page or data.ctypes.data % page or len(data) % page or not data.flags.writeable:
            return None
        try:
            return self._imported(data)
        except vk.VkError:  # a driver may refuse any memory, such as a file's
            return None

    def download(self, buffer: Buffer, into: Bytes) -> None:
        if buffer.shared is not None and buffer.shared.ctypes.data == into.ctypes.data:
            return
        with self._reachable(buffer, len(into)) as near:
            if near is not buffer:
                self.copy(buffer, 0, near, 0, near.size)
            with self._mapped(near) as view:
                into[:] = view[: len(into)]

    def copy(self, source: Buffer, start: int, target: Buffer, at: int, size: int) -> None:
        if size:
            with self._queue.running() as commands:
                region = vk.VkBufferCopy(srcOffset=start, dstOffset=at, size=size)
                vk.vkCmdCopyBuffer(commands, source.handle, target.handle, 1, region)

    def release(self, buffer: Buffer) -> None:
        vk.vkDestroyBuffer(self._device, buffer.handle, None)
        vk.vkFreeMemory(self._device, buffer.memory, None)

    @contextlib.contextmanager
    def _new(self, size: int) -> Iterator[Buffer]:
        """A buffer to fill, which is released if that fails."""
        buffer = self._allocate(size, self._on_the_device)
        try:
            yield buffer
        except BaseException:
            self.release(buffer)
            raise

    def _allocate(self, size: int, wishes: Sequence[int]) -> Buffer:
        """Of the first kind of memory that the device has. Every device has the last wish."""
        device, size = self._device, round_up(size, 4)
        with contextlib.ExitStack() as undoing:
            handle = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=size, usage=_USES), None)
            undoing.callback(vk.vkDestroyBuffer, device, handle, None)
            needs = vk.vkGetBufferMemoryRequirements(device, handle)
            wish, kind = next(
                (wish, kind) for wish in wishes for kind in self._among(needs.memoryTypeBits, wish)
            )
            wanted = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
            memory = vk.vkAllocateMemory(device, wanted, None)
            undoing.callback(vk.vkFreeMemory, device, memory, None)
            vk.vkBindBufferMemory(device, handle, memory, 0)
            undoing.pop_all()
        return Buffer(handle, memory, size, wish & _MAPPED == _MAPPED)

    def _imported(self, data: Bytes) -> Buffer | None:
        device, address = self._device, vk.ffi.cast("void *", data.ctypes.data)
        fit = vk.VkMemoryHostPointerPropertiesEXT()
        ask = vk.vkGetDeviceProcAddr(device, "vkGetMemoryHostPointerPropertiesEXT")
        ask(device, _FROM_THE_HOST, address, fit)
        with contextlib.ExitStack() as undoing:
            external = vk.VkExternalMemoryBufferCreateInfo(handleTypes=_FROM_THE_HOST)
            about = vk.VkBufferCreateInfo(pNext=external, size=len(data), usage=_USES)
            handle = vk.vkCreateBuffer(device, about, None)
            undoing.callback(vk.vkDestroyBuffer, device, handle, None)
            needs = vk.vkGetBufferMemoryRequirements(device, handle)
            kinds = self._among(needs.memoryTypeBits & fit.memoryTypeBits, _MAPPED)
            if not kinds or needs.size > len(data):
                return None
            host = vk.VkImportMemoryHostPointerInfoEXT(
                handleType=_FROM_THE_HOST, pHostPointer=address
            )
            wanted = vk.VkMemoryAllocateInfo(
                pNext=host, allocationSize=len(data), memoryTypeIndex=kinds[0]
            )
            memory = vk.vkAllocateMemory(device, wanted, None)
            undoing.callback(vk.vkFreeMemory, device, memory, None)
            vk.vkBindBufferMemory(device, handle, memory, 0)
            undoing.pop_all()
        return Buffer(handle, memory, len(data), True, data)

    def _among(self, allowed: int, wish: int) -> list[int]:
        """The kinds of memory that have a bit in `allowed`, and every property of the wish."""
        return [k for k, has in enumerate(self._kinds) if allowed >> k & 1 and has & wish == wish]

    @contextlib.contextmanager
    def _reachable(self, buffer: Buffer, size: int) -> Iterator[Buffer]:
        """The buffer itself if the host can map it, and otherwise one to copy through."""
        if buffer.is_mappable:
            yield buffer
            return
        staging = self._allocate(size, _ON_THE_HOST)
        try:
            yield staging
        finally:
            self.release(staging)

    @contextlib.contextmanager
    def _mapped(self, buffer: Buffer) -> Iterator[Bytes]:
        with buffer.mapping:
            mapping = vk.vkMapMemory(self._device, buffer.memory, 0, buffer.size, 0)
            try:
                yield np.frombuffer(mapping, np.uint8)
            finally:
                vk.vkUnmapMemory(self._device, buffer.memory)
