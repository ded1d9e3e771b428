"""Barrier convergence: all threads of a block reach the same barrier in the same iteration."""

from collections.abc import Mapping

from surak.analysis import accesses, uniformity
from surak.errors import Mark, VerificationError
from surak.ir import nodes as ir
from surak.ir import walk


def check_barriers(kernel: ir.Kernel, block: ir.Dims, aliases: Mapping[ir.Array, ir.Array]) -> None:
    """Raise unless the analysis shows that no barrier can diverge."""
    barriers = walk.find(kernel.body, ir.Barrier)
    if not barriers:
        return
    group = uniformity.block_group(block, accesses.changing(kernel.body, aliases))
    apart = uniformity.analyse(kernel.body, group).apart
    for barrier in barriers:
        if barrier in apart:
            raise _diverges(kernel, barrier, apart[barrier])


def _diverges(kernel: ir.Kernel, barrier: ir.Barrier, split: uniformity.Split) -> VerificationError:
    marks: list[Mark] = [
        (barrier.pos, "some threads of a block may miss this barrier"),
        (split.condition, "this condition may differ between them"),
    ]
    remedy = "Move the barrier out from under the condition, or base the condition on values that "
    remedy += "the whole block shares."
    if split.jump is not None and split.jump != split.condition:
        marks.append((split.jump, "and some then leave here"))
        remedy = "Keep every thread running until the barrier: guard the work with an `if`, "
        remedy += "rather than leaving early."
    if split.origin.pos != split.condition:
        marks.append((split.origin.pos, split.origin.why))
    return VerificationError(f"a barrier in {kernel.name} may diverge", marks, remedy)
