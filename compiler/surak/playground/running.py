"""Run: the whole program, with each launch held against the interpreter if the page has a GPU."""

from collections import Counter
from typing import Any

import surak as sk
from surak.playground import views
from surak.playground.launching import Asking, Bound, GpuFailure
from surak.playground.reading import Program

_MOST_ARRAYS = 8


class Run:
    def __init__(self, text: str, has_gpu: bool) -> None:
        self._text, self._has_gpu = text, has_gpu
        self._arrays: dict[str, Any] = {}
        self._unshown: set[str] = set()
        self._notes = Counter[tuple[str, int, str, str]]()
        self._errors: list[dict[str, Any]] = []

    def steps(self) -> Asking:
        race = None
        try:
            for launch in Program(self._text).launches():
                bound = Bound(launch)
                try:
                    outcome, words = yield from self._launch(bound)
                except sk.VerificationError:
                    race = bound.verdicts()["race"]
                    raise
                self._notes[launch.kernel.__name__, launch.pos.line, outcome, words] += 1
                self._show({name: array for _, name, array in bound.written})
        except sk.Error as error:
            self._errors.append(views.problem(error))
        fields = "kernel", "line", "outcome", "words"
        return {
            "launches": [
                dict(zip(fields, k, strict=True), count=n) for k, n in self._notes.items()
            ],
            "arrays": [views.array(*item) for item in self._arrays.items()],
            "unshown": sorted(self._unshown - set(self._arrays)),
            "errors": self._errors,
            "race": race,
        }

    def _show(self, arrays: dict[str, Any]) -> None:
        self._arrays.update(arrays)
        for name in list(self._arrays)[:-_MOST_ARRAYS]:
            self._unshown.add(name)
            del self._arrays[name]

    def _launch(self, bound: Bound) -> Asking:
        """Gives where it ran and how that compared, as a word and as a sentence."""
        if not bound.has_threads:
            return "interpreted", "has no threads, so nothing ran"
        if not self._has_gpu:
            bound.interpret()
            return "interpreted", "ran on the interpreter, as this browser offers no WebGPU"
        try:
            return "agreed", _compared((yield from bound.compare()))
        except sk.Mismatch as mismatch:
            self._errors = self._errors or [views.problem(mismatch)]
            return "differed", "ran on WebGPU, and differs from the interpreter"
        except GpuFailure as failure:
            return "interpreted", f"ran on the interpreter, as the browser failed: {failure}"
        except sk.Refusal as refusal:
            bound.interpret()
            return "interpreted", f"ran on the interpreter, as {refusal.cause}"


def _compared(report: sk.CheckReport) -> str:
    groups = {
        "identical to the interpreter's": report.identical,
        "within rounding of the interpreter's": report.within_tolerance,
        "not compared, as the order of atomics decides it": report.schedule_dependent,
    }
    parts = (f"{', '.join(names)}: {how}" for how, names in groups.items() if names)
    return ". ".join(["ran on WebGPU", *parts])
