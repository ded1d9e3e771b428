"""Holds all that the prover says of one kernel against the model."""

import traceback
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import surak as sk
from surak.analysis import convergence
from surak.ir.variant import Variant
from surak.prover.launches import of_rank
from surak.prover.outcome import Request
from surak.runtime import sizes
from surak.runtime.compiled import compiling
from surak_conformance.kernels import compare
from surak_conformance.kernels.compare import Disagreement, Module
from surak_conformance.kernels.runners import Runner
from surak_conformance.verdicts import launches, sequence, truth
from surak_conformance.verdicts.sequence import Wrong
from surak_models.kernels import tree
from surak_models.kernels.execute import Run

ONE, ALL, SEQUENCE, DEVICE = ("one launch", "all launches", "a sequence", "a device")

_FILLINGS = 3
_LAUNCHES = 6


@dataclass(frozen=True)
class Trial:
    """Proofs are for subgroups of `narrow`, which tiny blocks can fill, unless a device runs."""

    checks: tuple[str, ...]
    narrow: int
    runner: Runner
    subgroup_size: int
    explains: bool = False  # whether counterexamples for all launches are sought, which is slow

    @property
    def interpreter(self) -> str:
        return f"interp:subgroup={self.narrow}"


@dataclass
class Result:
    """A verdict is counted by check, property, verdict and truth; a launch by check and outcome."""

    counts: Counter[tuple[str, ...]] = field(default_factory=Counter)
    check: str = ""  # the last that began
    found: Disagreement | None = None


def examine(module: Module, case: tree.Case, trial: Trial) -> Result:
    """It stops at the first thing wrong. The module's kernel must not have been launched."""
    examination = _Examination(module, case, trial)
    result = examination.result
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sk.VerificationWarning)
            examination.run()
    except Wrong as wrong:
        result.found = wrong.found
    except sk.Error as error:  # the kernel compiles and the launch is good, so none is called for
        result.found = Disagreement(type(error).__name__, str(error))
    except Exception as error:
        result.found = Disagreement(f"a raw {type(error).__name__}", traceback.format_exc(-4))
    return result


class _Examination:
    def __init__(self, module: Module, case: tree.Case, trial: Trial) -> None:
        self.module, self.case, self.trial, self.result = module, case, trial, Result()
        self.kernel: sk.Kernel = module["kernel"]

    def run(self) -> None:
        checks, result, trial = set(self.trial.checks), self.result, self.trial
        if ONE in checks:
            result.check = ONE
            if self._one_launch()["barriers"] == "proved" and self._barriers_need_the_solver():
                checks.add(DEVICE)
        if ALL in checks:
            result.check = ALL
            self._all_launches()
        if DEVICE in checks:
            result.check = DEVICE
            self._sequence(trial.runner.name, trial.subgroup_size, trial.runner)
        elif SEQUENCE in checks:
            result.check = SEQUENCE
            self._sequence(trial.interpreter, trial.narrow, None)

    def _one_launch(self) -> Mapping[str, str]:
        case, launch = self.case, self.case.launch
        args = compare.arguments(self.module, case, compare.placed(case))
        report = sk.verify(
            self.kernel, launch.grid, launch.block or None, *args, device=self.trial.interpreter
        )
        runs = self._runs([case, *(launches.refilled(case, k) for k in range(_FILLINGS))])
        for name, verdict in report.verdicts.items():
            # A refutation is of the data given, and a proof is of any.
            seen = self._hold(name, verdict, runs[:1] if verdict == "refuted" else runs)
            if verdict == "refuted" and seen == truth.HELD:
                error = next(x.error for x in report.findings if x.property == name)
                raise Wrong(f"a false refutation of {name}", str(error))
        return {**report.verdicts}

    def _all_launches(self) -> None:
        """A refutation here is of a launch of the prover's choosing, so it is not judged."""
        case = launches.unaliased(self.case)
        block = case.launch.block or (1,) * len(case.launch.grid)
        case = replace(case, launch=replace(case.launch, block=block))
        if launches.meets_preconditions(case):
            doubted = self._doubted(block)
            runs = self._runs([case, *launches.others(case, _LAUNCHES)])
            for name in truth.KINDS:
                self._hold(name, "not proved" if name in doubted else "proved", runs)

    def _doubted(self, block: tuple[int, ...]) -> set[str]:
        device = self.trial.interpreter
        if self.trial.explains:
            return {x.property for x in sk.verify(self.kernel, block=block, device=device).findings}
        compiled = self.kernel._annotated()
        variant = Variant.plain(compiled.kernel, sizes.block_dims(block))
        # With no sample this takes on no conditions, and unlike a report it seeks no witness.
        request = Request(compiled.launches(variant, device, of_rank(len(block))), "region")
        with compiling():
            return {doubt.property for doubt in compiled.prover.solve(request).doubts}

    def _runs(self, cases: Sequence[tree.Case]) -> list[tuple[tree.Case, Run]]:
        return [(case, launches.run(case, self.trial.narrow)) for case in cases]

    def _hold(self, name: str, verdict: str, runs: Sequence[tuple[tree.Case, Run]]) -> str:
        seen = truth.of_several(truth.of_run(name, *pair) for pair in runs)
        self.result.counts[self.result.check, name, verdict, seen] += 1
        for case, run in runs if verdict == "proved" else ():
            sequence.refuse_finding(name, case, run)
        return seen

    def _barriers_need_the_solver(self) -> bool:
        if not self.case.launch.block:
            return False
        compiled, geometry, _, variant = sequence.bound(self.module, self.case)
        kernel, block = compiled.kernel, geometry.block or (1, 1, 1)
        aliases = variant.aliases(kernel)
        return any(convergence.divergence(kernel, k, block, aliases) for k in convergence.SYNCS)

    def _sequence(self, device: str, subgroup_size: int, runner: Runner | None) -> None:
        for case in sequence.launches_from(self.case):
            run = launches.run(case, subgroup_size)
            for what in sequence.launch(self.module, case, run, device, runner):
                self.result.counts[self.result.check, what] += 1
