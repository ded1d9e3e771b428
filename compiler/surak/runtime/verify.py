"""`sk.verify`: the five verdicts, for one launch or for all."""

from collections.abc import Sequence
from typing import Any

from surak.analysis import accesses
from surak.drivers.base import DeviceInfo
from surak.errors import Error, LaunchError
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.variant import Variant
from surak.position import calling_line
from surak.prover import launches, staging
from surak.prover.report import VerifyReport
from surak.runtime import placement, sizes
from surak.runtime.compiled import Compiled, compiling
from surak.runtime.external import External
from surak.runtime.kernel import Kernel, Size

_USUAL_BLOCKS = (256,), (16, 16), (8, 8, 4)
_USAGE = "Call sk.verify(kernel, grid, block, *args), or sk.verify(kernel, block=256)."


def verify(
    kernel: Kernel,
    grid: Size | None = None,
    block: Size | None = None,
    *arguments: Any,
    args: Sequence[Any] | None = None,
    device: str | DeviceInfo | None = None,
) -> VerifyReport:
    """Prove or refute `bounds`, `races`, `barriers`, `init` and `faults`. Nothing is written.

    With a grid, the report is on that launch; a block of None stands for `kernel.over(grid)`.
    Without, it is on all launches of the block's rank that meet the preconditions, and whose
    written arrays overlap nothing. A generic kernel then needs `args` to take its types from. The
    device gives the size of a subgroup.
    """
    try:
        if not isinstance(kernel, Kernel):
            cause = f"sk.verify takes a kernel, not {type(kernel).__name__}"
            raise LaunchError(cause, calling_line(), _USAGE)
        if arguments if grid is None else args is not None:
            cause = "sk.verify takes arguments after a grid and a block, or `args=` with no grid"
            raise LaunchError(cause, calling_line(), _USAGE)
        if isinstance(kernel, External):
            return kernel._report(grid, block, arguments)
        name = placement.device_for(arguments, device)
        if grid is not None:
            return _one(kernel, grid, block, arguments, name)
        return _all(kernel._typed_like(args), block, name)
    except Error as error:
        raise error.bare() from None


def _one(
    kernel: Kernel, grid: Size, block: Size | None, args: Sequence[Any], device: str
) -> VerifyReport:
    geometry = (kernel.over(grid) if block is None else kernel[grid, block])._geometry
    compiled, spread = kernel._specialised(args)
    values, variant = compiled.bind(geometry, spread)
    kind, prover, findings = compiled.launches(variant, device), compiled.prover, []
    if geometry.threads:
        with compiling():
            this = prover.just(kind, launches.measure(prover.kernel, kind.block, geometry, values))
            findings = prover.for_one(this, geometry, values)[1]
    scope = f"the launch {staging.launch_text(geometry)}{_subgroups(compiled, kind)}"
    return VerifyReport(compiled.kernel.name, scope, tuple(findings))


def usual_block(kernel: ir.Kernel) -> tuple[int, ...]:
    """One with as many axes as the kernel's ids use."""
    ids = (expr for expr in walk.expressions(kernel.body) if isinstance(expr, ir.Id))
    return _USUAL_BLOCKS[max((id_.axis for id_ in ids), default=0)]


def _all(compiled: Compiled, block: Size | None, device: str) -> VerifyReport:
    if block is None:
        block = usual_block(compiled.kernel)
    dims, rank = sizes.block_dims(block), sizes.rank(block)
    these = compiled.all_launches(Variant.plain(compiled.kernel, dims), device, rank)
    with compiling():
        findings = compiled.prover.for_all(these)
    scope = f"all {rank}-D launches with block={staging.dims_text(dims, rank)}"
    return VerifyReport(compiled.kernel.name, scope + _subgroups(compiled, these), tuple(findings))


def _subgroups(compiled: Compiled, these: launches.Launches) -> str:
    uses = accesses.uses_subgroups(compiled.kernel.body)
    return f" and subgroups of {these.subgroup_size}" if uses else ""
