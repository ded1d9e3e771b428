"""HIP text through the C++ shim, in waves of 32 lanes or of 64."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surak import limits
from surak.drivers.gpu.backend import Bytes, Limits
from surak.ir import nodes as ir
from surak.ir.nodes import Dims
from surak.targets.cfamily import HIP
from surak.targets.gpu import Code
from surak_conformance.shim import running
from surak_conformance.shim.backend import Shim

_POOL = f'extern "C" {{ alignas(16) thread_local unsigned char sk_pool[{limits.SHARED_BYTES}]; }}'
_ENTER = """
#line 1 "the shim's call"
{pool}
[[gnu::no_sanitize("kernel-address")]] void shim::enter() {{
  const shim::Span* given = shim::launch().arguments;
  {entry}({arguments});
}}
"""


@dataclass(frozen=True)
class HipShim(Shim):
    lanes: int

    def launch(
        self,
        function: running.Library,
        grid: Dims,
        block: Dims,
        dynamic_shared_bytes: int,
        arguments: Sequence[Bytes | np.generic],
    ) -> None:
        spans = [
            np.array([x]).view(np.uint8) if isinstance(x, np.generic) else x for x in arguments
        ]
        function.launch(grid, block, self.lanes, None, spans)

    def _compiled(self, code: Code) -> running.Library:
        arguments = ", ".join(
            f"shim::Pointer{{given[{k}].start}}"
            if isinstance(param, ir.Array)
            else f"*({HIP.types[param.type]}*)given[{k}].start"
            for k, param in enumerate(code.lowered.kernel.params)
        )
        pool = _POOL if code.lowered.pooled else ""
        source = code.text + _ENTER.format(pool=pool, entry=code.entry, arguments=arguments)
        return running.Library(source, (), ("-include", "hip.h"))


def backend(name: str, lanes: int) -> HipShim:
    running.compiler()
    description = (
        f"our HIP text in waves of {lanes}, through g++ and a C++ shim; "
        "not AMD's compiler, and not a GPU"
    )
    most = Limits((2**31 - 1,) * 3, (2**32 - 1,) * 3, 1024, limits.SHARED_BYTES)
    return HipShim(name, description, HIP, most, lanes)
