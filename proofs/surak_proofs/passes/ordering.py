"""The passes in the order that `pipeline.optimise` runs them, on random kernels."""

from collections.abc import Iterator

from surak.ir.variant import Variant
from surak.ir.wellformed import check_kernel
from surak.passes import pipeline
from surak.passes.guards import insert_guards
from surak_proofs.passes.comparing import BLOCK, Comparison
from surak_proofs.passes.drawing import draw_kernel
from surak_proofs.theorem import Query, theorem

_SEEDS = range(12)


def optimised_alike(seed: int) -> Query:
    """Its premises contradict each other if a loop of the kernel never ends soon enough."""
    old = draw_kernel(seed)
    check_kernel(old, without="target")
    new = pipeline.optimise(insert_guards(old), Variant.plain(old, BLOCK), "llvm")
    return Comparison(makes_guards=True, another_fault=True).query(old, new)


@theorem("passes.pipeline")
def optimising() -> Iterator[Query]:
    """Guarded and then optimised, a kernel has the same effects or faults, and never strays."""
    return map(optimised_alike, _SEEDS)
