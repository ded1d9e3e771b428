"""`surak audit FILE`: where each of a file's kernels can run, and why not elsewhere."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import surak as sk
from surak.analysis import needs
from surak.ir.variant import Variant
from surak.runtime import alternatives, capabilities, emit, sizes
from surak.runtime.compiled import compiling
from surak.runtime.kernel import Size
from surak.runtime.verify import usual_block


@dataclass(frozen=True)
class Reason:
    feature: str
    kind: str
    source: str
    cause: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Verdict:
    refusals: list[Reason]
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Place:
    kernel: str
    block: tuple[int, ...] | None = None  # None if the kernel uses none
    needs: dict[str, str] = field(default_factory=dict)  # each with its line
    targets: dict[str, Verdict] = field(default_factory=dict)
    devices: dict[str, Verdict] = field(default_factory=dict)
    error: str = ""

    @property
    def is_refused(self) -> bool:
        return any(x.refusals for x in (*self.targets.values(), *self.devices.values()))


def of_kernels(
    kernels: Iterable[tuple[str, sk.Kernel]],
    block: Size | None,
    targets: Sequence[str],
    devices: Sequence[str],
) -> list[Place]:
    """One kernel that does not compile does not hide the others."""
    places = []
    for name, kernel in kernels:
        try:
            places.append(_place(name, kernel, block, targets, devices))
        except sk.Error as error:
            places.append(Place(name, error=f"{type(error).__name__}: {error}"))
    return places


def _place(
    name: str,
    kernel: sk.Kernel,
    block: Size | None,
    targets: Sequence[str],
    devices: Sequence[str],
) -> Place:
    compiled = kernel._annotated()
    wanted, dims = compiled.needs, sizes.block_dims(block or usual_block(compiled.kernel))
    variant = Variant.plain(compiled.kernel, dims if compiled.uses_blocks else None)
    return Place(
        name,
        variant.block,
        {need: str(pos) for need, pos in wanted.lines.items()},
        {target: _on_target(target, wanted, variant) for target in targets},
        {device: _on_device(device, wanted, variant) for device in devices},
    )


def _on_target(target: str, wanted: needs.Needs, variant: Variant) -> Verdict:
    found = list(needs.refusals(wanted, target, partial(emit.target_answer, target)))
    if not found and target != "llvm":  # which has no limit but the language's
        try:
            with compiling():
                emit.text_for(wanted.kernel, variant, target)
        except sk.Refusal as refusal:
            found.append(refusal)
    return Verdict(list(map(_reason, found)))


def _on_device(name: str, wanted: needs.Needs, variant: Variant) -> Verdict:
    if found := alternatives.objections(name, wanted, variant):
        return Verdict(list(map(_reason, found)))
    cautions = []
    if why := capabilities.why_relaxed(name, wanted):
        cautions.append(f"its floats are relaxed: {why}")
    if wanted.loop and not (loops := capabilities.answer(name, "long loops")).is_available:
        cautions.append(f"a launch whose loops run long is refused: {loops.source}")
    return Verdict([], cautions)


def _reason(x: sk.Refusal) -> Reason:
    return Reason(x.feature, x.kind, x.source, x.cause, x.file, x.line)


def as_json(places: Sequence[Place]) -> dict[str, Any]:
    return {"kernels": [asdict(place) for place in places]}


def as_text(places: Sequence[Place]) -> str:
    return "\n\n".join(map(_text, places))


def _text(place: Place) -> str:
    if place.error:
        return f"{place.kernel}: {place.error}"
    block = f", with block={','.join(map(str, place.block))}" if place.block else ""
    lines = [place.kernel + block, *(f"  needs {x} at {at}" for x, at in place.needs.items())]
    for verb, verdicts in (("is written for", place.targets), ("runs on", place.devices)):
        if taken := [name for name, verdict in verdicts.items() if not verdict.refusals]:
            lines.append(f"  {verb} {', '.join(taken)}")
    for who, verdicts in (("target", place.targets), ("device", place.devices)):
        for name, verdict in verdicts.items():
            lines += [f"  on {name}, {caution}" for caution in verdict.cautions]
            for x in verdict.refusals:
                lines.append(f"  {who} {name} refuses it: {x.cause}")
                lines.append(f"    {x.file}:{x.line}; {x.kind}: {x.source}")
    return "\n".join(lines)
