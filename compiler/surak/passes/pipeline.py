"""The passes that every target needs, in order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from surak import debug
from surak.ir import nodes as ir
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.ir.wellformed import check_kernel
from surak.passes.branches import reshape_branches
from surak.passes.guards import hoist_checks
from surak.passes.half import lower_f16_casts
from surak.passes.legalise import legalise
from surak.passes.link import link
from surak.passes.narrow import narrow
from surak.passes.proved import drop_proved
from surak.passes.registers import keep_in_registers
from surak.passes.simplify import simplify, simplify_kernel
from surak.passes.specialise import global_ids, specialise

_Step = Callable[[ir.Kernel], ir.Kernel]


def optimise(guarded: ir.Kernel, variant: Variant, target: str) -> ir.Kernel:
    """Specialise a kernel whose guards are explicit, and make it cheaper."""
    block = variant.block
    steps: dict[str, _Step] = {
        "specialise": lambda kernel: simplify_kernel(specialise(kernel, variant)),
        "global ids": _on_body(lambda body: global_ids(body, block) if block else body),
        "narrow": lambda kernel: simplify_kernel(drop_proved(narrow(kernel, block))),
        "registers": _on_body(keep_in_registers),
        "hoist": _on_body(hoist_checks),
        "link": _on_both(lambda body: link(body, target)),
        "branches": _on_body(reshape_branches),
    }
    return _run(steps, guarded)


def lower(kernel: ir.Kernel, converts_f16: bool) -> ir.Kernel:
    """Leave only what targets implement."""
    steps = {
        "legalise": _on_both(lambda body: _legalise(body, converts_f16)),
        "simplify": _on_body(simplify),
    }
    kernel = _run(steps, kernel)
    check_kernel(kernel, without="source")
    return kernel


def _legalise(body: ir.Body, converts_f16: bool) -> ir.Body:
    return legalise(lower_f16_casts(body, converts_f16))


def _on_body(change: Callable[[ir.Body], ir.Body]) -> _Step:
    return lambda kernel: replace(kernel, body=change(kernel.body))


def _on_both(change: Callable[[ir.Body], ir.Body]) -> _Step:
    return lambda k: replace(k, requires=change(k.requires), body=change(k.body))


def _run(steps: dict[str, _Step], kernel: ir.Kernel) -> ir.Kernel:
    for name, step in steps.items():
        with debug.stage(kernel.name, name):
            kernel = step(kernel)
        debug.dump(kernel.name, name, partial(kernel_text, kernel))
    return kernel


def lower_function(function: ir.Function, target: str, converts_f16: bool) -> ir.Function:
    """Lower a routine that stays out of line."""
    return replace(function, body=_legalise(link(function.body, target), converts_f16))
