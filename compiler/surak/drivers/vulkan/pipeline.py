"""A loaded shader, with the one set of descriptors that its launches take turns with."""

from collections.abc import Sequence
from contextlib import ExitStack

from surak.drivers.vulkan.api import Handle, vk
from surak.drivers.vulkan.memory import Buffer
from surak.drivers.vulkan.queue import Queue
from surak.ir.nodes import Dims

_STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
_COMPUTE = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_STAGE = vk.VK_SHADER_STAGE_COMPUTE_BIT


class Pipeline:
    def __init__(self, queue: Queue, spirv: bytes, buffers: int) -> None:
        self._queue, self._device = queue, queue.device
        with ExitStack() as self.parts:
            bindings = self._bindings(buffers)
            self._layout = self._made(
                "PipelineLayout", vk.VkPipelineLayoutCreateInfo(pSetLayouts=[bindings])
            )
            self._handle = self._compiled(spirv)
            self._set = self._descriptors(bindings, buffers)
            self.parts = self.parts.pop_all()
            """Closing it unloads the shader."""

    def dispatch(self, grid: Dims, buffers: Sequence[Buffer]) -> None:
        writes = [
            vk.VkWriteDescriptorSet(
                dstSet=self._set,
                dstBinding=number,
                descriptorCount=1,
                descriptorType=_STORAGE,
                pBufferInfo=vk.VkDescriptorBufferInfo(buffer=buffer.handle, range=buffer.size),
            )
            for number, buffer in enumerate(buffers)
        ]
        with self._queue.running() as commands:
            vk.vkUpdateDescriptorSets(self._device, len(writes), writes, 0, None)
            vk.vkCmdBindPipeline(commands, _COMPUTE, self._handle)
            vk.vkCmdBindDescriptorSets(commands, _COMPUTE, self._layout, 0, 1, [self._set], 0, None)
            vk.vkCmdDispatch(commands, *grid)

    def _made(self, kind: str, wanted: object) -> Handle:
        handle = getattr(vk, f"vkCreate{kind}")(self._device, wanted, None)
        self.parts.callback(getattr(vk, f"vkDestroy{kind}"), self._device, handle, None)
        return handle

    def _bindings(self, buffers: int) -> Handle:
        each = [
            vk.VkDescriptorSetLayoutBinding(
                binding=number, descriptorType=_STORAGE, descriptorCount=1, stageFlags=_STAGE
            )
            for number in range(buffers)
        ]
        return self._made("DescriptorSetLayout", vk.VkDescriptorSetLayoutCreateInfo(pBindings=each))

    def _compiled(self, spirv: bytes) -> Handle:
        code = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
        module = self._made("ShaderModule", code)
        stage = vk.VkPipelineShaderStageCreateInfo(stage=_STAGE, module=module, pName="main")
        wanted = vk.VkComputePipelineCreateInfo(stage=stage, layout=self._layout)
        (handle,) = vk.vkCreateComputePipelines(self._device, None, 1, wanted, None)
        self.parts.callback(vk.vkDestroyPipeline, self._device, handle, None)
        return handle

    def _descriptors(self, bindings: Handle, buffers: int) -> Handle:
        room = vk.VkDescriptorPoolSize(type=_STORAGE, descriptorCount=max(buffers, 1))
        pool = self._made(
            "DescriptorPool", vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=[room])
        )
        wanted = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[bindings])
        return vk.vkAllocateDescriptorSets(self._device, wanted)[0]
