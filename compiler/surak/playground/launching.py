"""One launch of a program: its verdicts, and running it on the interpreter and the page's GPU."""

import contextlib
import hashlib
import io
import json
from collections.abc import Generator
from typing import Any, TypeAlias

import surak as sk
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.playground import caps, races, views
from surak.playground.browser import Browser
from surak.playground.reading import Launch, ProgramError
from surak.runtime.check import Arguments, Trial

GPU = "WebGPU"

Asking: TypeAlias = Generator[dict[str, Any], dict[str, Any], Any]
"""It yields requests for the page's GPU, and is sent the answer to each."""


class _Unanswered(Exception):
    """A driver's calls do not wait, so a launch is made again once the page has answered."""


class _Answers(dict[bytes, list[str | None]]):
    def __call__(self, request: dict[str, Any]) -> list[str | None]:
        key = hashlib.sha256(json.dumps(request).encode()).digest()
        if key not in self:
            raise _Unanswered(key, request)
        return self[key]


_answers = _Answers()
registry.provide(GPU, Gpu(Browser(GPU, "the browser's WebGPU", _answers)))


class Bound:
    """A launch whose arguments and sizes have been checked."""

    def __init__(self, launch: Launch) -> None:
        self.launch, kernel = launch, launch.kernel
        sized = (
            kernel.over(launch.grid) if launch.block is None else kernel[launch.grid, launch.block]
        )
        self._geometry = sized._geometry
        if self._geometry.threads > caps.THREADS:
            cause = f"a launch in the playground has at most {caps.THREADS:,} threads"
            raise ProgramError(cause, launch.pos, "Use fewer, or run the program with Python.")
        self.compiled, self._spread = kernel._specialised(launch.args)
        self._values, self._variant = self.compiled.bind(self._geometry, self._spread)

    @property
    def written(self) -> list[tuple[Any, str, Any]]:
        """Each parameter that the kernel writes, with the argument's text and the argument."""
        texts = dict(zip(map(id, self.launch.args), self.launch.written, strict=True))
        pairs = zip(self.compiled.kernel.params, self._spread, strict=True)
        return [
            (param, texts[id(arg)], arg) for param, arg in pairs if param in self.compiled.writes
        ]

    @property
    def has_threads(self) -> bool:
        return self._geometry.threads > 0

    def verdicts(self, device: str = "interp") -> dict[str, Any]:
        launch = self.launch
        report = sk.verify(launch.kernel, launch.grid, launch.block, *launch.args, device=device)
        race = None
        if report.verdicts["races"] == "refuted":
            race = races.of_launch(self.compiled, self._geometry, self._spread, device)
        return {**views.report(report), "race": race}

    def interpret(self) -> None:
        self._keep(self._trial("interp").expected)

    def compare(self) -> Asking:
        """Both start from the same arrays, and the GPU's are kept. Gives a `CheckReport`."""
        trial = self._trial(GPU)
        found = trial.expected
        try:
            found = yield from _answered(trial)
            return trial.judge(found, self.launch.kernel._options.fastmath)
        finally:
            self._keep(found)

    def _trial(self, device: str) -> Trial:
        return Trial(self.compiled, self._variant, self._geometry, self._values, device)

    def _keep(self, results: Arguments) -> None:
        for param, _, arg in self.written:
            if isinstance(arg, sk.Vector):
                arg._fill((), results[param])
            else:
                arg[...] = results[param]


class GpuFailure(Exception):
    """With the browser's words. The interpreter's results have been kept."""


def _answered(trial: Trial) -> Asking:
    _answers.clear()
    while True:
        try:
            with contextlib.redirect_stdout(io.StringIO()):  # the interpreter has printed it all
                return trial.on_device()
        except _Unanswered as unanswered:
            key, request = unanswered.args
        answer = yield request
        if "error" in answer:
            raise GpuFailure(answer["error"])
        _answers[key] = answer["buffers"]
