"""The campaign of `surak conform --verdicts`."""

import os
import random
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import surak as sk
from surak_conformance.kernels import compare
from surak_conformance.kernels.campaign import Campaign, Failure
from surak_conformance.kernels.compare import Disagreement, Module
from surak_conformance.kernels.reproducer import comment
from surak_conformance.kernels.runners import Runner
from surak_conformance.kernels.source import kernel_source
from surak_conformance.kernels.worker import Lost, Worker
from surak_conformance.verdicts import generator, launches
from surak_conformance.verdicts.checks import ALL, DEVICE, ONE, SEQUENCE, Result, Trial, examine
from surak_models.kernels import tree
from surak_models.kernels.execute import Run

_FURTHER = {(): 0.85, (SEQUENCE,): 0.12, (DEVICE,): 0.03}  # checks, and their shares of the kernels
_EXPLAINED_SHARE = 0.1

_ENDING = """
if __name__ == "__main__":
    from surak_conformance.verdicts.campaign import Trial, replay
    from {runner.__module__} import {runner.__name__}
    from surak_models.kernels.tree import *

    # The model runs this tree, so editing the kernel above does not change what it finds.
    case = {case!r}
    replay(globals(), case, {trial!r})
"""


def trial_for(seed: int, runner: Runner, subgroup_size: int) -> Trial:
    rng = random.Random(f"trial {seed}")
    (further,) = rng.choices(list(_FURTHER), list(_FURTHER.values()))
    narrow, explains = rng.choice((2, 4)), rng.random() < _EXPLAINED_SHARE
    return Trial((ONE, ALL, *further), narrow, runner, subgroup_size, explains)


def load(case: tree.Case, folder: Path) -> Module | None:
    """None if the front end refuses the kernel, as it may one that was mutated or shrunk."""
    module = compare.load(kernel_source(case, "default"), folder)
    try:
        module["kernel"]._annotated()
    except sk.CompileError:
        return None
    return module


def prepare(seed: int, folder: Path) -> tuple[tree.Case, Module]:
    """The first of the seed's kernels that compiles."""
    loaded = ((case, load(case, folder)) for case in generator.kernels_for(seed))
    return next((case, module) for case, module in loaded if module)


def _prepare(seed: int, folder: Path) -> tuple[tree.Case, Run]:
    case, _ = prepare(seed, folder)
    return case, launches.run(case, 2)


def _examine(case: tree.Case, trial: Trial, folder: Path) -> Result:
    module = load(case, folder)
    return examine(module, case, trial) if module else Result()


class VerdictCampaign(Campaign):
    def _prepare(self, worker: Worker, seed: int) -> tuple[tree.Case, Run]:
        return worker.call(partial(_prepare, seed, worker.folder), None)

    def _can_judge(self, run: Run) -> bool:
        return True

    def _judge(self, worker: Worker, number: int, case: tree.Case, run: Run) -> Failure | None:
        plan = self.plan
        trial = trial_for(plan.seed << 32 | number, plan.runners[-1], plan.subgroup_size)
        result = _ask(worker, case, trial, plan.patience)
        if self._ending:  # the worker was killed on purpose
            return None
        with self._lock:
            self.tally.counts.update(result.counts)
        if result.found is None:
            return None
        trial = replace(trial, checks=(result.check,)) if result.check else trial

        def judge(variant: tree.Case) -> Disagreement | None:
            is_usable = launches.is_usable(variant)
            return _ask(worker, variant, trial, min(plan.patience, 10)).found if is_usable else None

        case, found = self._shrunk(case, result.found, judge)
        where = " or ".join(trial.checks)
        heading = f"Kernel {number} of `surak conform --verdicts --seed {plan.seed}`, on {where}."
        ending = _ENDING.format(runner=type(trial.runner), case=case, trial=trial)
        text = "\n".join([comment(f"{heading}\n{found}"), kernel_source(case, "default"), ending])
        return Failure(number, where, found, self._write(number, text))


def _ask(worker: Worker, case: tree.Case, trial: Trial, patience: float) -> Result:
    try:
        return worker.call(partial(_examine, case, trial, worker.folder), patience)
    except Lost as lost:
        return Result(found=lost.found)


def replay(module: Module, case: tree.Case, trial: Trial) -> None:
    """What a failure's script runs. A cached proof could be of an earlier prover."""
    os.environ["SURAK_CACHE_MB"] = "0"
    if (result := examine(module, case, trial)).found:
        sys.exit(f"{result.check}: {result.found}")
    print("the prover agrees with the model")
