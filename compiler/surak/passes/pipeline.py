"""The passes that every target needs, in order."""

from collections.abc import Callable
from dataclasses import replace

from surak import debug
from surak.ir import nodes as ir
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.ir.wellformed import check_kernel
from surak.passes.branches import reshape_branches
from surak.passes.guards import hoist_checks
from surak.passes.legalise import legalise
from surak.passes.link import link
from surak.passes.narrow import narrow
from surak.passes.simplify import simplify, simplify_kernel
from surak.passes.specialise import global_ids, specialise


def lower(guarded: ir.Kernel, variant: Variant) -> ir.Kernel:
    """From a kernel with explicit guards to one that holds only what targets implement."""
    block = variant.block

    def on_body(change: Callable[[ir.Body], ir.Body]) -> Callable[[ir.Kernel], ir.Kernel]:
        return lambda kernel: replace(kernel, body=change(kernel.body))

    steps: dict[str, Callable[[ir.Kernel], ir.Kernel]] = {
        "specialise": lambda kernel: simplify_kernel(specialise(kernel, variant)),
        "global ids": on_body(lambda body: global_ids(body, block) if block else body),
        "narrow": lambda kernel: simplify_kernel(narrow(kernel, block)),
        "hoist": on_body(hoist_checks),
        "link": lambda k: replace(k, requires=link(k.requires), body=link(k.body)),
        "branches": on_body(reshape_branches),
        "legalise": lambda k: replace(k, requires=legalise(k.requires), body=legalise(k.body)),
        "simplify": on_body(simplify),
    }
    kernel = guarded
    for name, step in steps.items():
        with debug.stage(kernel.name, name):
            kernel = step(kernel)
        debug.dump(kernel.name, name, lambda kernel=kernel: kernel_text(kernel))  # type: ignore[misc]
    check_kernel(kernel, without="source")
    return kernel


def lower_function(function: ir.Function) -> ir.Function:
    """The same for a library routine that stays out of line."""
    return replace(function, body=legalise(link(function.body)))
