"""Timing many forms of one problem in turns, with less time for those that cannot matter."""

import gc
import time
from collections.abc import Collection, Mapping

from benchmarks.contenders import Failure
from benchmarks.model import Contender
from benchmarks.suite.results import COMPILERS, Entry, name_of
from benchmarks.timing import let_workers_sleep

Key = tuple[str, str]  # a contender and one of its forms

TURN_SECONDS = 0.005  # a turn repeats a shorter run for this long, and keeps the best
_BEHIND = 2.0
_SLOW_SECONDS, _VERY_SLOW_SECONDS = 0.05, 0.4
_FEW_ROUNDS = 3


def race(forms: Mapping[Key, Contender], rounds: int, wanted: Collection[Key] = ()) -> list[Entry]:
    """Checks each form, and times it. The `wanted` ones are kept on as if each were a best form."""
    for key, form in forms.items():
        _check(key, form)
    gc.collect()
    entries = {key: Entry(*key, []) for key in forms}
    last = None
    for done in range(rounds):
        for key, entry in entries.items():
            if done and done >= rounds_for(entry, entries.values(), key in wanted, rounds):
                continue
            if entry.contender != last:
                let_workers_sleep()
            last = entry.contender
            entry.samples.append(_turn(forms[key]))
    # A later run may take a shorter path than the first, or meet what an earlier one left behind.
    for key, entry in entries.items():
        if entry.best < _SLOW_SECONDS or entry.contender not in COMPILERS:
            _check(key, forms[key])
    return list(entries.values())


def rounds_for(entry: Entry, entries: Collection[Entry], is_wanted: bool, rounds: int) -> int:
    rivals = [each.best for each in entries if each.contender in COMPILERS]
    own = min(each.best for each in entries if each.contender == entry.contender)
    if entry.best <= _BEHIND * min(rivals, default=own):
        return rounds
    if entry.best < _SLOW_SECONDS:
        return rounds if is_wanted or entry.best == own else _FEW_ROUNDS
    return _FEW_ROUNDS if is_wanted or entry.best < _VERY_SLOW_SECONDS else 1


def _check(key: Key, form: Contender) -> None:
    try:
        form.check()
    except Failure as failure:
        raise Failure(f"{name_of(key[0])} ({key[1]}): {failure}") from None


def _turn(form: Contender) -> float:
    end, best = time.perf_counter() + TURN_SECONDS, form.time()
    while time.perf_counter() < end:
        best = min(best, form.time())
    return best
