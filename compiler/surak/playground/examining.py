"""What the page shows as one types: errors, verdicts and code."""

from dataclasses import dataclass
from typing import Any

import surak as sk
from surak.frontend import parameters
from surak.ir.variant import Variant
from surak.playground import races, views
from surak.playground.launching import Bound
from surak.playground.reading import Program
from surak.position import Pos
from surak.runtime import emit, sizes
from surak.runtime.compiled import Compiled
from surak.runtime.verify import _all, usual_block


@dataclass
class _Version:
    """A kernel for some types and one block, with the verdicts on the worst of such launches."""

    kernel: sk.Kernel
    compiled: Compiled
    block: Any
    launch: dict[str, Any] | None = None


class Examination:
    """It looks at the first launch that each line makes, and at each kernel that none launches."""

    def __init__(self, text: str) -> None:
        self._errors: list[sk.Error] = []
        self._versions: dict[object, _Version] = {}
        self._untyped: list[str] = []
        kernels: list[sk.Kernel] = []
        try:
            program = Program(text)
            kernels = program.kernels
            self._follow(program)
        except sk.Error as error:
            self._errors.append(error)
        launched = {version.kernel for version in self._versions.values()}
        for kernel in kernels:
            if kernel not in launched:
                self._add_unlaunched(kernel)
        self._in_order = sorted(self._versions.values(), key=lambda v: kernels.index(v.kernel))

    def _follow(self, program: Program) -> None:
        """Launches are run only for as long as another line may yet need their results."""
        seen, count = set[Pos](), program.count_launching_lines()
        for launch in program.launches():
            bound = Bound(launch)
            if launch.pos not in seen:
                seen.add(launch.pos)
                self._add_launch(bound)
            if len(seen) == count:
                return
            try:
                bound.interpret()
            except sk.VerificationError:
                self._add_launch(bound)
                return

    def _add_launch(self, bound: Bound) -> None:
        launch, verdicts = bound.launch, bound.verdicts()
        block = launch.block or usual_block(bound.compiled.kernel)
        key = bound.compiled, sizes.block_dims(block), sizes.rank(block)
        known = self._versions.get(key)
        if known is None or _trouble(verdicts) > _trouble(known.launch):
            placed = {**verdicts, "line": launch.pos.line}
            self._versions[key] = _Version(launch.kernel, bound.compiled, block, placed)

    def _add_unlaunched(self, kernel: sk.Kernel) -> None:
        try:
            if not all(map(parameters.as_annotated, kernel._parameters)):
                self._untyped.append(kernel.__name__)
                return
            compiled = kernel._typed_like(None)
            self._versions[kernel] = _Version(kernel, compiled, usual_block(compiled.kernel))
        except sk.Error as error:
            self._errors.append(error)

    def verdicts(self) -> dict[str, Any]:
        untyped = {"launch": None, "all": None, "whyNot": "a launch must give it its types"}
        kernels = [
            {"name": version.kernel.__name__, "launch": version.launch, **_for_all(version)}
            for version in self._in_order
        ]
        kernels += [{"name": name, **untyped} for name in self._untyped]
        distinct = {str(error): error for error in self._errors}.values()
        return {"kernels": kernels, "errors": [views.problem(error) for error in distinct]}

    def code(self, targets: list[str]) -> dict[str, Any]:
        kernels = [
            {"name": version.kernel.__name__, "targets": [_code(version, t) for t in targets]}
            for version in self._in_order
        ]
        return {"kernels": kernels}


def _trouble(launch: Any) -> tuple[int, int]:
    verdicts = list(launch["verdicts"].values())
    return verdicts.count("refuted"), verdicts.count("unknown")


def _for_all(version: _Version) -> dict[str, Any]:
    compiled, block, race = version.compiled, version.block, None
    try:
        report = _all(compiled, block, "interp")  # not the kernel's: its constants may have changed
    except sk.Error as error:  # its preconditions may rule out a block that was only a guess
        return {"all": None, "whyNot": error.cause}
    if report.verdicts["races"] == "refuted":
        variant = Variant.plain(compiled.kernel, sizes.block_dims(block))
        race = races.of_all(compiled, compiled.all_launches(variant, "interp", sizes.rank(block)))
    return {"all": {**views.report(report), "race": race}}


def _code(version: _Version, target: str) -> dict[str, Any]:
    dims, rank = sizes.block_dims(version.block), sizes.rank(version.block)
    try:
        text = emit.code_for(version.compiled, target, dims, rank)
    except sk.Error as error:
        return {"target": target, "text": views.problem(error)["text"], "isRefused": True}
    return {"target": target, "text": text, "isRefused": False}
