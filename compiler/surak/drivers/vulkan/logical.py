"""A device in use. It is opened only when it is first needed, so that listing devices is quick."""

import contextlib
from collections import deque

import numpy as np

from surak import forking
from surak.drivers.base import Cached
from surak.drivers.vulkan import spirv
from surak.drivers.vulkan.memory import Memory
from surak.drivers.vulkan.physical import Physical
from surak.drivers.vulkan.pipeline import Pipeline
from surak.drivers.vulkan.queue import Queue
from surak.errors import Refusal
from surak.position import Pos

_THREADS = 99  # so that the last subgroup is short
_PLACES = f"""#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = {_THREADS}) in;
layout(std430, binding = 0) buffer places {{ uint place[]; }};
void main() {{
  place[gl_LocalInvocationID.x] = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
}}
"""


class Logical:
    def __init__(self, physical: Physical) -> None:
        self._physical = physical
        self._opened: tuple[Queue, Memory] | None = None
        self._has_runs = False
        self.unwanted: deque[contextlib.ExitStack] = deque()

    @property
    def memory(self) -> Memory:
        return self._open()[1]

    def load(self, text: str, buffers: int, cached: Cached) -> Pipeline:
        controls = self._physical.float_controls
        key = f"{spirv.version()} {controls}\n{text}"
        return Pipeline(
            self._open()[0], cached(key, lambda: spirv.from_glsl(text, controls)), buffers
        )

    def unload_unwanted(self) -> None:
        with contextlib.suppress(IndexError):  # another thread may take the last
            while self.unwanted:
                self.unwanted.popleft().close()

    def check_subgroups(self, pos: Pos, cached: Cached) -> None:
        """Vulkan does not promise that a subgroup is a run of its workgroup's threads."""
        self._has_runs = self._has_runs or self._places(cached) == list(range(_THREADS))
        if not self._has_runs:
            raise Refusal(
                f"the subgroups of {self._physical.model} are not runs of a block's threads",
                pos,
                "Exchange the values through shared memory, or name another device.",
                feature="subgroups",
                kind="measured",
                source=f"a workgroup of {_THREADS} threads",
            )

    def _places(self, cached: Cached) -> list[int]:
        places, pipeline = np.zeros(_THREADS, np.uint32), self.load(_PLACES, 1, cached)
        with pipeline.parts:
            buffer = self.memory.upload(places.view(np.uint8))
            pipeline.parts.callback(self.memory.release, buffer)
            pipeline.dispatch((1, 1, 1), [buffer])
            self.memory.download(buffer, places.view(np.uint8))
        return list(places)

    def _open(self) -> tuple[Queue, Memory]:
        if self._opened is None:
            with forking.COMPILING:
                if self._opened is None:
                    queue = Queue(self._physical)
                    self._opened = queue, Memory(self._physical, queue)
        return self._opened
