"""A kernel's code as text."""

from dataclasses import replace
from functools import partial

from surak.analysis.needs import check
from surak.errors import LaunchError, Refusal
from surak.features import Answer, Need, available, unavailable
from surak.ir.nodes import Dims, Kernel
from surak.ir.proof import Proof
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.lang import functions
from surak.position import calling_line
from surak.prover.outcome import Request
from surak.runtime import alternatives
from surak.runtime.clearance import compiled_tests
from surak.runtime.compiled import Compiled, compiling
from surak.runtime.proving import proof_from

TARGETS = ("ir", *functions.TARGETS)
_INEXACT = {
    "glsl": "the Vulkan specification, Precision and Operation of SPIR-V Instructions: a division "
    "may be out by 2.5 ULP",
    "wgsl": "the WGSL specification, Floating Point Evaluation: a division may be out by 2.5 ULP, "
    "and subnormals may be flushed",
    "metal": "the Metal Shading Language Specification, Numerical Compliance: subnormals may be "
    "flushed",
}


def emit(compiled: Compiled, target: str, block: Dims, rank: int) -> str:
    try:
        return code_for(compiled, target, block, rank)
    except Refusal as refusal:
        with compiling():
            plain = Variant.plain(compiled.kernel, block if compiled.uses_blocks else None)
            alternatives.add(refusal, compiled.needs, plain)
        raise


def code_for(compiled: Compiled, target: str, block: Dims, rank: int) -> str:
    """Its refusal names no other device, so no driver is started."""
    if target not in TARGETS:
        remedy = f"Use one of {', '.join(TARGETS)}."
        raise LaunchError(f"there is no target {target!r}", calling_line(), remedy)
    with compiling():
        if target == "ir":
            return kernel_text(compiled.kernel)
        check(compiled.needs, target, partial(target_answer, target))
        return text_for(compiled.kernel, for_all_launches(compiled, block, rank), target)


def target_answer(target: str, need: Need) -> Answer:
    """What the language has. A device for it may have less, or with extensions more."""
    from surak.targets import cfamily

    if need == "exact floats" and target in _INEXACT:
        return unavailable("language", _INEXACT[target])
    dialect = cfamily.DIALECTS.get(target)
    lacks: dict[Need, Answer] = dict(dialect.lacks.items() if dialect else ())
    return lacks.get(need, available("Surak writes it in this language"))


def text_for(kernel: Kernel, variant: Variant, target: str) -> str:
    """Each target is imported only when it is asked for."""
    if target == "llvm":
        from surak.targets import llvm

        return llvm.Source(kernel, variant, llvm.Machine()).module().text()
    if target == "ptx":
        from surak.targets import ptx

        return ptx.emit(kernel, variant).text
    from surak.targets import cfamily

    return cfamily.emit(kernel, variant, cfamily.DIALECTS[target]).text


def for_all_launches(compiled: Compiled, block: Dims, rank: int) -> Variant:
    """Separate arrays with no gaps, and what is proved of every launch with this block."""
    variant = Variant.plain(compiled.kernel, block if compiled.uses_blocks else None)
    compiled.check_barriers(variant)
    if compiled.verify == "off":
        return variant
    return replace(variant, proof=_proof_for_all(compiled, variant, rank))


def _proof_for_all(compiled: Compiled, variant: Variant, rank: int) -> Proof:
    """For grids of any rank, or if only the barriers need that, for those of the block's own."""
    prover = compiled.prover
    for axes in (3, rank):
        these = compiled.all_launches(variant, "cpu", axes)
        if not (outcome := prover.solve(Request(these, "code"))).doubted("barriers"):
            return proof_from(outcome, compiled_tests(prover, these, ()) or ())
    raise next(found.error for found in prover.for_all(these) if found.property == "barriers")
