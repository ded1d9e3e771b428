"""An opened device, and the one queue that runs its commands."""

import contextlib
import threading
from collections.abc import Iterator

from surak.drivers.vulkan.api import Handle, vk
from surak.drivers.vulkan.physical import Physical
from surak.errors import Refusal
from surak.position import calling_line

_WORK = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
_WRITES = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
_READS = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_TRANSFER_READ_BIT | vk.VK_ACCESS_HOST_READ_BIT


class Queue:
    def __init__(self, physical: Physical) -> None:
        family = _computing_family(physical)
        one = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        wanted = vk.VkDeviceCreateInfo(
            pNext=physical.enabling(),
            pQueueCreateInfos=[one],
            ppEnabledExtensionNames=sorted(physical.extensions),
        )
        self.device = vk.vkCreateDevice(physical.handle, wanted, None)
        self._queue = vk.vkGetDeviceQueue(self.device, family, 0)
        pool = vk.VkCommandPoolCreateInfo(queueFamilyIndex=family)
        self._pool = vk.vkCreateCommandPool(self.device, pool, None)
        only = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        (self._commands,) = vk.vkAllocateCommandBuffers(self.device, only)
        self._begin = vk.VkCommandBufferBeginInfo(
            flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        )
        self._publish = vk.VkMemoryBarrier(srcAccessMask=_WRITES, dstAccessMask=_WRITES | _READS)
        self._submission = vk.VkSubmitInfo(pCommandBuffers=[self._commands])
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def running(self) -> Iterator[Handle]:
        """Gives one thread at a time a command buffer, and then runs it and waits.

        What it wrote is then visible to the host, and to every later command.
        """
        with self._lock:
            vk.vkResetCommandPool(self.device, self._pool, 0)
            vk.vkBeginCommandBuffer(self._commands, self._begin)
            yield self._commands
            later = _WORK | vk.VK_PIPELINE_STAGE_HOST_BIT
            vk.vkCmdPipelineBarrier(
                self._commands, _WORK, later, 0, 1, self._publish, 0, None, 0, None
            )
            vk.vkEndCommandBuffer(self._commands)
            try:
                vk.vkQueueSubmit(self._queue, 1, self._submission, None)
            finally:  # even after an interrupt, since the caller goes on to free the buffers
                vk.vkQueueWaitIdle(self._queue)


def _computing_family(physical: Physical) -> int:
    for number, family in enumerate(vk.vkGetPhysicalDeviceQueueFamilyProperties(physical.handle)):
        if family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT:
            return number
    raise Refusal(
        f"{physical.model} runs no compute shaders",
        calling_line(),
        "Use another device.",
        feature="compute shaders",
        source="its driver's list of queues",
    )
