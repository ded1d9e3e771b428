"""Which devices would take a kernel that one has refused. Nothing is moved there."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from surak import forking, interp, limits
from surak.analysis import needs
from surak.debug import logger
from surak.drivers import registry
from surak.drivers.memory import Resident
from surak.errors import Refusal
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.runtime import capabilities

Launch: TypeAlias = tuple[Geometry, Sequence[Any]]


def add(
    refusal: Refusal,
    wanted: needs.Needs,
    variant: Variant,
    launch: Launch | None = None,
    refuser: str | None = None,
) -> None:
    def would_run(name: str) -> bool:
        try:
            if "exact floats" in wanted.lines:
                capabilities.measure_apart(name, "floats")
            if refusal.feature == "long loops":
                capabilities.measure_apart(name, "loops")
                if not capabilities.answer(name, "long loops").is_available:
                    return False
            return not objections(name, wanted, variant, launch)
        except Exception:  # the refusal must get out, whatever state another driver is in
            logger.debug("the device %s failed", name, exc_info=True)
            return False

    refusal.devices = tuple(n for n in registry.names() if n != refuser and would_run(n))


def objections(
    name: str, wanted: needs.Needs, variant: Variant, launch: Launch | None = None
) -> list[Refusal]:
    """By the device's features and limits. No driver is asked to compile or to run anything."""
    if found := list(needs.refusals(wanted, name, capabilities.answers_of(name))):
        return found
    try:
        if name == "interp" and launch:
            interp.check_size(launch[0])
        with forking.COMPILING, limits.room_to_recurse():
            _check_limits(name, wanted.kernel, variant, launch)
    except Refusal as refusal:
        return [refusal]
    return []


def _check_limits(name: str, kernel: ir.Kernel, variant: Variant, launch: Launch | None) -> None:
    from surak.drivers.gpu.launch import refuse_over
    from surak.drivers.gpu.program import Gpu

    if not isinstance(device := registry.device(name), Gpu):
        return
    backend = device.backend
    refuse_over(backend, kernel, "block_threads", math.prod(variant.block or ()))
    lowered = backend.emit(kernel, variant).lowered
    if launch is None:
        if isinstance(lowered.shared_bytes, ir.Const):
            refuse_over(backend, kernel, "shared_bytes", int(lowered.shared_bytes.value))
        return
    if lowered.late:
        counts = interp.evaluate(kernel, *launch, [array.count for array in lowered.late])
        lowered = backend.emit(kernel, replace(variant, capacities=tuple(map(int, counts)))).lowered
    (shared,) = interp.evaluate(kernel, *launch, [lowered.shared_bytes])
    refuse_over(backend, kernel, "shared_bytes", int(shared))
    sizes = (value.nbytes for value in launch[1] if isinstance(value, np.ndarray | Resident))
    refuse_over(backend, kernel, "buffer_bytes", max(sizes, default=0))
