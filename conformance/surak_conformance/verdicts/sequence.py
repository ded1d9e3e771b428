"""One kernel object, launched with changing sizes: each proof that a launch is given must hold.

A launch's proof is made for a region of sizes, and is then given to later launches with no solver.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import surak as sk
from surak.interp.replay import Budget, Sought, replay
from surak.ir import walk
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak.runtime.compiled import Compiled
from surak_conformance.kernels import compare
from surak_conformance.kernels.compare import Disagreement, Module
from surak_conformance.kernels.runners import Runner
from surak_conformance.verdicts import launches, truth
from surak_models.kernels import tree
from surak_models.kernels.execute import Run
from surak_models.kernels.findings import Kind

ADMITTED, ADMITTED_FAULTY, REFUSED, RAN = OUTCOMES = ("admitted", "guarded", "refused", "ran")

_LAUNCHES = 6
_MOST_REFUSALS = 2  # each costs the solver as much as a new region does
_REPLAY_STEPS = 100_000
_GUARDED: tuple[Sought, ...] = ("bounds", "faults")


class Wrong(Exception):
    def __init__(self, kind: str, detail: str) -> None:
        self.found = Disagreement(kind, detail)


def describe(case: tree.Case) -> str:
    def given(argument: tree.Argument) -> str:
        if isinstance(argument, tree.ArrayArgument):
            return f"{argument.name} of shape {argument.shape}"
        is_alias = isinstance(argument, tree.Alias)
        return f"{argument.name}={getattr(argument, 'original' if is_alias else 'value')}"

    launch = f"grid={case.launch.grid}, block={case.launch.block or None}"
    return ", ".join([launch, *map(given, case.arguments)])


def refuse_finding(name: str, case: tree.Case, run: Run) -> None:
    """For a property that is said to be proved."""
    if (kind := truth.KINDS[name]) in run.findings:
        detail = f"the model finds {kind.value} ({run.findings[kind]}) with {describe(case)}"
        raise Wrong(f"a wrong proof of {name}", detail)


def launches_from(case: tree.Case) -> list[tree.Case]:
    """Those with no finding come first, since only they leave a region behind for the others."""
    apart = launches.unaliased(case)
    cases = [*[apart] * (apart != case), case, *launches.others(case, 2 * _LAUNCHES, first=100)]
    clean = [not launches.run(one, 2).findings for one in cases]
    good = [one for one, is_clean in zip(cases, clean, strict=True) if is_clean]
    bad = [one for one, is_clean in zip(cases, clean, strict=True) if not is_clean]
    return good[: _LAUNCHES - _MOST_REFUSALS] + bad[: _MOST_REFUSALS if good else 1]


def bound(module: Module, case: tree.Case) -> tuple[Compiled, Geometry, list[Any], Variant]:
    kernel, launch = module["kernel"], case.launch
    launcher = kernel[launch.grid, launch.block] if launch.block else kernel.over(launch.grid)
    compiled, args = kernel._specialised(compare.arguments(module, case, compare.placed(case)))
    return compiled, launcher._geometry, *compiled.bind(launcher._geometry, args)


def launch(
    module: Module, case: tree.Case, run: Run, device: str, runner: Runner | None
) -> Iterator[str]:
    """Gives what came of it. With no runner, the proof is only read."""
    is_admitted = False
    with contextlib.suppress(sk.VerificationError):
        _read_proof(module, case, run, device)
        is_admitted = True
    yield REFUSED if not is_admitted else ADMITTED_FAULTY if run.findings else ADMITTED
    if not (is_admitted or run.findings):
        _allow_refusal(module, case, device)
    # A launch that was refused is tried too, as it may take a shortcut past the check.
    if runner and {Kind.OUT_OF_STEPS, *truth.ONE_OF_MANY}.isdisjoint(run.findings):
        found = compare.disagreement(module, case, compare.expectation(run), runner)
        if is_admitted:
            yield RAN
        elif found and found.kind == "VerificationError":
            return
        else:
            found = Disagreement("a missed refusal", str(found or "it ran"))
        if found:
            raise Wrong(found.kind, f"{found.detail}\nwith {describe(case)}")


def _read_proof(module: Module, case: tree.Case, run: Run, device: str) -> None:
    compiled, geometry, _, variant = given = bound(module, case)
    region = compiled.clear(device, variant, geometry, given[2])
    assert region is not None
    proof = region.proof
    proved = {"barriers": True, "races": not region.possible_race, "init": proof.is_initialised}
    proved |= dict.fromkeys(_GUARDED, proof.unproved == frozenset())
    for name in filter(proved.__getitem__, proved):
        refuse_finding(name, case, run)
    if proof.unproved is None or not run.faults:
        return
    # The model says whether a thread faults, and the interpreter, which keeps all guards, where.
    sites, kept = walk.numbered(compiled.kernel.body), {site for site, _ in proof.unproved}
    size = compiled.launches(variant, device).subgroup_size
    for name in _GUARDED:
        args = bound(module, case)[2]
        seen = replay(compiled.kernel, geometry, args, size, None, name, Budget(_REPLAY_STEPS))
        if seen and sites[seen.stmts[0]] not in kept:
            raise Wrong("a dropped guard", f"{seen.fault}\nwith {describe(case)}")


def _allow_refusal(module: Module, case: tree.Case, device: str) -> None:
    """A launch with nothing wrong may be refused only because its barriers are not proved."""
    args, launch = compare.arguments(module, case, compare.placed(case)), case.launch
    report = sk.verify(module["kernel"], launch.grid, launch.block or None, *args, device=device)
    if report.verdicts["barriers"] == "proved":
        raise Wrong("a false refusal", f"{report}\nwith {describe(case)}")
