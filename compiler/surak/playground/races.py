"""A race as the page draws it: threads against memory cells, barrier by barrier."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from surak.interp import trail
from surak.interp.trail import Touch, Trail
from surak.ir.geometry import Geometry
from surak.prover import launches, staging
from surak.prover.launches import Launches
from surak.prover.outcome import Request
from surak.prover.staging import Stage
from surak.runtime import running
from surak.runtime.compiled import Compiled, compiling

_DOUBTS = 3
_CELLS, _PHASES = 16, 4


def of_launch(
    compiled: Compiled, geometry: Geometry, spread: list[Any], device: str
) -> dict[str, Any] | None:
    values, variant = compiled.bind(geometry, spread)
    kind, kernel = compiled.launches(variant, device), compiled.kernel
    this = compiled.prover.just(kind, launches.measure(kernel, kind.block, geometry, values))
    args = running.contents(values)
    return _search(compiled, this, partial(staging.of_launch, geometry=geometry, args=args))


def of_all(compiled: Compiled, these: Launches) -> dict[str, Any] | None:
    return _search(compiled, these, staging.of_witness)


def _search(
    compiled: Compiled, these: Launches, stages: Callable[..., Iterator[Stage]]
) -> dict[str, Any] | None:
    """On the very launches that the report's refutation was replayed on."""
    kernel, aliases = compiled.kernel, these.aliases(compiled.kernel)
    with compiling():
        for doubt in compiled.prover.solve(Request(these, "report")).doubted("races")[:_DOUBTS]:
            for stage in stages(kernel, these, doubt):

                def fresh(stage: Stage = stage) -> list[Any]:
                    copy = staging.written_copied(kernel, aliases, stage.args, lambda a: a.copy())
                    return list(copy.values())

                size = these.subgroup_size
                if found := trail.to_race(kernel, stage.geometry, fresh, size, stage.blocks):
                    has_blocks = stage.geometry.block is not None
                    return {"launch": stage.text, "hasBlocks": has_blocks, **_picture(found)}
    return None


def _picture(found: Trail) -> dict[str, Any]:
    phases = _phases(found)
    touches = [touch for touch in found.touches if touch.phase in phases]
    cells = _cells(touches, found.clash)
    touches = [touch for touch in touches if touch.cell in cells]
    threads = dict(sorted((touch.thread, touch.name) for touch in touches))
    elements = {touch.cell: touch.element for touch in touches}
    return {
        "threads": [{"number": number, "name": name} for number, name in threads.items()],
        "cells": [{"number": cell, "name": elements[cell]} for cell in cells],
        "phases": phases,
        "touches": [_touch(touch) for touch in dict.fromkeys(touches)],
        "clash": [_touch(touch) for touch in found.clash],
        "sameBlock": found.same_block,
    }


def _phases(found: Trail) -> list[int]:
    """Those of the clash, and the latest before them in which anything happened."""
    clashing = {touch.phase for touch in found.clash}
    earlier = {touch.phase for touch in found.touches if touch.phase < max(clashing)} - clashing
    return sorted({*clashing, *sorted(earlier, reverse=True)[: _PHASES - len(clashing)]})


def _cells(touches: list[Touch], clash: tuple[Touch, Touch]) -> list[int]:
    """The two threads' own come first, and among equals the nearest to the clash."""
    two = {touch.thread for touch in clash}
    ranked = sorted(touches, key=lambda t: (t.thread not in two, abs(t.cell - clash[0].cell)))
    return sorted(list(dict.fromkeys(touch.cell for touch in ranked))[:_CELLS])


def _touch(touch: Touch) -> dict[str, Any]:
    return {name: getattr(touch, name) for name in ("thread", "phase", "cell", "kind", "line")}
