"""A kernel's code as text."""

from surak.errors import LaunchError, Refusal
from surak.ir.nodes import Dims
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.runtime.compiled import Compiled, compiling
from surak.targets import llvm

TARGETS = ("ir", "llvm")
_UNIMPLEMENTED = ("ptx", "cuda", "hip", "opencl", "glsl", "wgsl", "metal")


def emit(compiled: Compiled, target: str, block: Dims) -> str:
    if target not in TARGETS:
        remedy = f"Use one of {', '.join(TARGETS)}."
        if target in _UNIMPLEMENTED:
            raise Refusal(f"the target `{target}` is not implemented yet", calling_line(), remedy)
        raise LaunchError(f"there is no target {target!r}", calling_line(), remedy)
    with compiling():
        if target == "ir":
            return kernel_text(compiled.kernel)
        variant = Variant.plain(compiled.kernel, block if compiled.uses_blocks else None)
        compiled.check_barriers(variant)
        return llvm.Source(compiled.kernel, variant, llvm.Machine()).module().text()
