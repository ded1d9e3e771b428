"""Each claim, in both directions: what is available must work, and what is refused must not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import surak as sk
from surak import limits
from surak.drivers import probes, registry
from surak.features import Answer, Need, available
from surak.ir.variant import Variant
from surak.runtime import capabilities, emit
from surak_conformance import toolchain
from surak_conformance.audit import running
from surak_conformance.audit.rows import ROWS, Row

Evidence: TypeAlias = Literal[
    "run on the host",
    "run on a driver",
    "run in a model",
    "only emitted",
    "refused",
]

RUNNERS: dict[str, tuple[str, Evidence]] = {
    "llvm": ("cpu", "run on the host"),
    "ptx": ("emulated-ptx", "run in a model"),
    "cuda": ("emulated-cuda", "run in a model"),
    "hip": ("emulated-hip", "run in a model"),
    "opencl": ("opencl", "run on a driver"),
    "glsl": ("vulkan", "run on a driver"),
    "wgsl": ("emulated-wgsl", "run on a driver"),
    "metal": ("emulated-metal", "run in a model"),
}
"""For each target, the device that runs its code with no GPU, and what that is evidence of."""

_UNDEFINED = "vulkan"  # the one API that does not reject what a device lacks, and may crash on it


@dataclass(frozen=True)
class Cell:
    feature: str
    answer: Answer
    evidence: Evidence
    detail: str = ""
    finding: Literal["", "false available", "stale refusal", "refusal not raised"] = ""


@dataclass(frozen=True)
class Audit:
    targets: dict[str, list[Cell]]
    devices: dict[str, list[Cell]]

    @property
    def findings(self) -> list[tuple[str, Cell]]:
        columns = [(f"target {name}", cells) for name, cells in self.targets.items()]
        columns += [(f"device {name}", cells) for name, cells in self.devices.items()]
        return [(who, cell) for who, cells in columns for cell in cells if cell.finding]


def audit(targets: Sequence[str], devices: Sequence[str]) -> Audit:
    on_devices = {name: [on_device(row, name) for row in ROWS] for name in devices}
    known = {(name, x.feature): x for name, cells in on_devices.items() for x in cells}

    def run(row: Row, name: str) -> Cell:
        return known.get((name, row.name)) or on_device(row, name)

    return Audit({t: [on_target(row, t, run) for row in ROWS] for t in targets}, on_devices)


def claim(row: Row, answer: Callable[[Need], Answer]) -> tuple[Need | None, Answer]:
    """The first of the witness's needs that is not met, or else the last that is."""
    found: tuple[Need | None, Answer] = None, available("lowering provides it everywhere")
    for need in [*row.kernel._annotated().needs.lines, *([row.need] if row.need else [])]:
        if not (found := (need, answer(need)))[1].is_available:
            break
    return found


def on_device(row: Row, name: str) -> Cell:
    need, answer = claim(row, capabilities.answers_of(name))
    if need and not answer.is_available:
        cell = _provoked(row, need, answer, partial(running.difference, row, name))
        return cell if cell.finding else _still_true(cell, row, need, name)
    return _shown(Cell(row.name, answer, _evidence(name)), partial(running.difference, row, name))


def on_target(row: Row, target: str, run: Callable[[Row, str], Cell] = on_device) -> Cell:
    need, answer = claim(row, partial(emit.target_answer, target))
    write = partial(row.kernel.emit, target, row.block)
    if need and not answer.is_available:
        cell = _provoked(row, need, answer, write)
        return cell if cell.finding or need == "exact floats" else _still_lacking(cell, row, target)
    runner = RUNNERS[target][0]
    cell = _shown(Cell(row.name, answer, "only emitted"), lambda: write() and "")
    if cell.finding or (absent := _absence(runner)):
        return cell if cell.finding else replace(cell, detail=absent)
    ran = run(row, runner)
    if ran.evidence == "refused":
        return replace(cell, detail=f"{runner} refuses it: {ran.answer.source}")
    return replace(ran, answer=answer)


def _evidence(name: str) -> Evidence:
    if name == "cpu":
        return "run on the host"
    return "run in a model" if running.is_model(name) else "run on a driver"


def _absence(name: str) -> str:
    try:
        registry.canonical(name)
    except (sk.Refusal, sk.LaunchError) as error:
        return error.cause
    return ""


def _shown(cell: Cell, difference: Callable[[], str]) -> Cell:
    try:
        wrong = difference()
    except Exception as error:
        wrong = _brief(error)
        if isinstance(error, toolchain.MissingTool) or getattr(error, "kind", "") == "tool":
            return replace(cell, evidence="only emitted", detail=wrong)
    return replace(cell, detail=wrong, finding="false available") if wrong else cell


def _provoked(row: Row, need: Need, answer: Answer, attempt: Callable[[], object]) -> Cell:
    cell = Cell(row.name, answer, "refused")
    try:
        attempt()
        instead = "the witness was taken"
    except Exception as error:
        if isinstance(error, sk.Refusal) and (error.feature, error.kind) == (need, answer.kind):
            return cell
        instead = _brief(error)
    return replace(cell, detail=instead, finding="refusal not raised")


def _still_true(cell: Cell, row: Row, need: Need, name: str) -> Cell:
    if cell.answer.kind == "measured":
        return _measured_again(cell, "loops" if need == "long loops" else "floats", name)
    if need in ("exact floats", "long loops"):
        return replace(cell, detail="no run could show that this is stale")
    if name.partition(":")[0] == _UNDEFINED:
        return replace(cell, detail="not tried unchecked, which could crash the driver")
    return _unchecked(cell, partial(running.difference, row, name, checked=False))


def _measured_again(cell: Cell, subject: probes.Subject, name: str) -> Cell:
    with limits.room_to_recurse():
        found = probes.measure(registry.device(name), subject, lambda _, build: build())
    if found.flaws:
        return replace(cell, detail="\n".join(f"reproduced: {flaw}" for flaw in found.flaws))
    detail = found.failure or "the probes now find nothing wrong; empty the cache"
    return replace(cell, detail=detail, finding="stale refusal")


def _still_lacking(cell: Cell, row: Row, target: str) -> Cell:
    kernel, runner = row.kernel._annotated().kernel, RUNNERS[target][0]
    try:
        with limits.room_to_recurse():
            emit.text_for(kernel, Variant.plain(kernel, (row.block, 1, 1)), target)
    except Exception:
        return replace(cell, detail="unchecked, no code can be written for it")
    if absent := _absence(runner):
        return replace(cell, detail=f"not tried unchecked: {absent}")
    if runner == _UNDEFINED and not claim(row, capabilities.answers_of(runner))[1].is_available:
        return replace(cell, detail="not tried unchecked, which could crash the driver")
    return _unchecked(cell, partial(running.difference, row, runner, checked=False))


def _unchecked(cell: Cell, difference: Callable[[], str]) -> Cell:
    try:
        wrong = difference()
    except Exception as error:
        wrong = _brief(error)
    if wrong:
        return replace(cell, detail=f"unchecked, it fails: {wrong}")
    return replace(cell, detail="unchecked, the witness works", finding="stale refusal")


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0].removesuffix(':')}"
