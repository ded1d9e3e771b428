"""Running the chosen rows, at the chosen sizes, on the chosen contenders."""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import surak as sk
from benchmarks import machine
from benchmarks.contenders import Failure, Problem
from benchmarks.model import Contender
from benchmarks.suite import entries, limits, racing, summary
from benchmarks.suite.entries.stage import Form, HostStage, NothingToTime
from benchmarks.suite.racing import Key
from benchmarks.suite.results import COMPILERS, Device, Result, Results, surak_on, title
from benchmarks.suite.rows import ROWS, Row

_PROBED_LENGTH, _TINY_PROBED_LENGTH = 2**24, 2**12


@dataclass(frozen=True)
class Plan:
    rows: list[Row]
    scales: tuple[str, ...]
    devices: list[Device]
    peers: list[str]
    rounds: int
    every_form: bool = True  # or only each contender's first


def measure(plan: Plan) -> Results:
    skipped = {peer: why for peer in plan.peers if (why := entries.PEERS[peer].missing())}
    peers = [peer for peer in plan.peers if peer not in skipped]
    results = Results(machine.host(), plan.devices, peers, plan.rounds, skipped=skipped)
    results.is_whole = plan.rows == ROWS and plan.every_form and set(COMPILERS) <= set(peers)
    probes = limits.Probes(_TINY_PROBED_LENGTH if plan.scales == ("tiny",) else _PROBED_LENGTH)
    probes.measure(plan.rounds)
    for row in plan.rows:
        print(f"timing {title(row.name, row.fastmath)}", file=sys.stderr)
        for scale in plan.scales:
            try:
                results.rows.append(_measure_row(plan, peers, row, scale))
            except (Failure, sk.Error) as error:
                results.errors[f"{title(row.name, row.fastmath)} ({scale})"] = str(error)
    probes.measure(plan.rounds)
    results.probes = probes.rates
    for peer in peers:
        results.machine |= entries.PEERS[peer].facts()
    return results


def _measure_row(plan: Plan, peers: list[str], row: Row, scale: str) -> Result:
    case = row.build(getattr(row.sizes, scale))
    problem = case.problem.moved(limits.aligned)
    forms: dict[Key, Contender] = {}
    absent: dict[str, str] = {}
    with warnings.catch_warnings():
        if row.name == "scatter":  # that no two indices are equal cannot be proved
            warnings.simplefilter("ignore", sk.VerificationWarning)
        for contender, module, make_stage in _contenders(plan.devices, peers):
            try:
                chosen = _forms_of(module, row, plan.every_form)
                stage = make_stage(problem, row.fastmath)
                forms |= {(contender, label): stage.contender(form) for label, form in chosen}
            except NothingToTime as reason:
                absent[contender] = str(reason)
        timed = racing.race(forms, plan.rounds, _wanted(plan, row, list(forms)))
    facts = case.size, case.work, row.limit, row.streams
    return Result(row.name, row.workload, row.fastmath, scale, *facts, timed, absent)


def _contenders(
    devices: list[Device], peers: list[str]
) -> Iterator[tuple[str, ModuleType, Callable[[Problem, bool], HostStage]]]:
    ours = entries.of("surak")
    for device in devices:
        yield surak_on(device.name), ours, partial(ours.Stage, device=device.name)
    for peer in peers:
        yield peer, entries.of(peer), entries.of(peer).Stage


def _forms_of(module: ModuleType, row: Row, every_form: bool) -> list[tuple[str, Form]]:
    if row.name in module.ABSENT:
        raise NothingToTime(module.ABSENT[row.name])
    more = getattr(module, "FASTMATH_FORMS", {}).get(row.name, {}) if row.fastmath else {}
    forms = list((more | module.FORMS[row.name]).items())
    return forms if every_form or row.limit is None else forms[:1]


def _wanted(plan: Plan, row: Row, keys: list[Key]) -> set[Key]:
    """The forms that a target rests on, however far behind they are."""
    wanted = {key for key in keys if key[0] == "numba" and row.name == "mandelbrot"}
    wanted |= {key for key in keys if key[0] == surak_on("cpu")}
    for device in filter(summary.is_pocl, plan.devices):
        wanted |= summary.same_algorithms(keys, device)
    return wanted
