"""A kernel's code as text."""

from dataclasses import replace

from surak.errors import LaunchError, Refusal
from surak.ir.nodes import Dims
from surak.ir.proof import Proof
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.prover.outcome import Request
from surak.runtime.clearance import compiled_tests
from surak.runtime.compiled import Compiled, compiling
from surak.runtime.proving import proof_from
from surak.targets import llvm

TARGETS = ("ir", "llvm")
_UNIMPLEMENTED = ("ptx", "cuda", "hip", "opencl", "glsl", "wgsl", "metal")


def emit(compiled: Compiled, target: str, block: Dims, rank: int) -> str:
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
        if compiled.verify != "off":
            variant = replace(variant, proof=_proof_for_all(compiled, variant, rank))
        return llvm.Source(compiled.kernel, variant, llvm.Machine()).module().text()


def _proof_for_all(compiled: Compiled, variant: Variant, rank: int) -> Proof:
    """For grids of any rank, or if only the barriers need that, for those of the block's own."""
    prover = compiled.prover
    for axes in (3, rank):
        these = compiled.all_launches(variant, "cpu", axes)
        if not (outcome := prover.solve(Request(these, "code"))).doubted("barriers"):
            return proof_from(outcome, compiled_tests(prover, these, ()) or ())
    raise next(found.error for found in prover.for_all(these) if found.property == "barriers")
