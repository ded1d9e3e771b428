"""Metal text through the C++ shim. A kernel is bound as its attributes say, and by nothing else."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surak.drivers.gpu.backend import Buffer, Bytes, Limits
from surak.drivers.gpu.compiling import Rejected
from surak.ir.nodes import Dims
from surak.targets.cfamily.metal import METAL, threadgroup_bytes
from surak.targets.gpu import Code
from surak_conformance import toolchain
from surak_conformance.shim import running
from surak_conformance.shim.backend import Shim

WIDTH = 32
MOST_BUFFERS = 31
_LATEST = 320

_OPTIONS = ("-Werror=long-long", "-fsingle-precision-constant")
_AS_OPENCL = (
    *("-x", "clcpp", "-cl-std=clc++2021", "-cl-no-stdinc", "-nostdinc", "-target", "spir64"),
    *("-Xclang", "-cl-ext=-all,+cl_khr_fp16", "-Wno-unknown-attributes", "-fsyntax-only"),
)
_KERNEL = re.compile(
    r"^(?:\[\[max_total_threads_per_threadgroup\((\d+)\)\]\]\s+)?kernel void (\w+)\((.*?)\) \{$",
    re.MULTILINE | re.DOTALL,
)
_PARAMETER = re.compile(r"\s*(.+) \w+ \[\[(\w+)(?:\((\d+)\))?\]\]")
_POINTERS = {
    "buffer": (r"(constant|(coherent\(device\) )?device) .+\*", "arguments[{}]", MOST_BUFFERS),
    "threadgroup": (r"threadgroup .+\*", "shared", 1),
}
# Metal does not say which threads share a SIMD-group, so here they are taken from the far end.
_BUILT_IN = {
    "thread_position_in_threadgroup": ("uint3", "shim::position(last - number, {})"),
    "threadgroup_position_in_grid": ("uint3", "shim::self().block[{}]"),
    "threads_per_threadgroup": ("uint3", "size[{}]"),
    "simdgroup_index_in_threadgroup": ("uint", "number / shim::launch().lanes"),
    "thread_index_in_simdgroup": ("uint", "number % shim::launch().lanes"),
}
_ENTER = """
#line 1 "the shim's call"
__attribute__((no_sanitize("kernel-address"))) void shim::enter() {{
  const uint* size = shim::launch().block;
  uint number = shim::self().number, last = size[0] * size[1] * size[2] - 1;
  {entry}({arguments});
}}
"""


class Function:
    """The one kernel of a text, compiled as `version` of the language, such as 230 for 2.3."""

    def __init__(self, text: str, version: int = _LATEST) -> None:
        if not (found := _KERNEL.search(text)):
            raise Rejected(running.NAME, "there is no kernel function")
        self.most_threads, self.entry = int(found[1] or 1024), found[2]
        self.bindings: set[tuple[str, int]] = set()
        arguments = ", ".join(map(self._argument, found[3].split(",")))
        source = text + _ENTER.format(entry=self.entry, arguments=arguments)
        options = *_OPTIONS, f"-D__METAL_VERSION__={version}"
        self._library = running.Library(source, ("metal.cpp",), options)

    def launch(self, grid: Dims, block: Dims, shared_bytes: int, buffers: Sequence[Bytes]) -> None:
        given = {("buffer", k) for k in range(len(buffers))}
        if unbound := self.bindings - given - ({("threadgroup", 0)} if shared_bytes else set()):
            raise running.Undefined("nothing is bound to {}({})".format(*min(unbound)))
        if np.prod(block) > self.most_threads:
            raise running.Undefined(f"the kernel allows {self.most_threads} threads in a block")
        self._library.launch(grid, block, WIDTH, np.empty(shared_bytes, np.uint8), buffers)

    def _argument(self, parameter: str) -> str:
        found = _PARAMETER.fullmatch(parameter)
        type_, attribute, index = found.groups() if found else ("", "", "")
        if index and attribute in _POINTERS:
            pattern, span, count = _POINTERS[attribute]
            binding = attribute, int(index)
            if re.fullmatch(pattern, type_) and int(index) < count and binding not in self.bindings:
                self.bindings.add(binding)
                return f"shim::Pointer{{shim::launch().{span.format(index)}.start}}"
        elif attribute in _BUILT_IN and type_ == _BUILT_IN[attribute][0]:
            axes = range(3 if type_ == "uint3" else 1)
            return f"{type_}({', '.join(map(_BUILT_IN[attribute][1].format, axes))})"
        raise Rejected(running.NAME, f"a kernel cannot take `{parameter.strip()}`")


def check_address_spaces(text: str) -> None:
    """Clang reads it as C++ for OpenCL with no generic space, where each pointer keeps its own."""
    command = [toolchain.clang(), *_AS_OPENCL, f"-I{running.FOLDER}"]
    command += [f"-D__METAL_VERSION__={_LATEST}", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode:
        raise Rejected("Clang in its OpenCL mode", done.stderr.decode(errors="replace"))


@dataclass(frozen=True)
class MetalShim(Shim):
    def launch(
        self,
        function: tuple[Function, int],
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Buffer],
    ) -> None:
        compiled, shared_bytes = function
        compiled.launch(grid, block, shared_bytes, arguments)

    def _compiled(self, code: Code) -> tuple[Function, int]:
        return Function(code.text), threadgroup_bytes(code.lowered)


def backend(name: str) -> MetalShim:
    running.compiler()
    description = "our Metal text, through g++ and a C++ shim; not Apple's compiler, and not a GPU"
    limits = Limits((2**31 - 1,) * 3, (2**32 - 1,) * 3, 1024, 32 * 1024, 2**31 - 1)
    return MetalShim(name, description, METAL, limits)
