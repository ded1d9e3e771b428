"""The table's rows on a device that takes WGSL, whose subgroup is one thread."""

import functools
import random
from unittest import mock

import sweep_batches as batches
import test_sweep_runs as sweeps

from surak import limits
from surak.analysis import needs
from surak.runtime import cache
from surak_proofs.ptx.kernels import Batch

THREADS = 16


def offered(group, answers):
    """Its rows, but for those that need what the answers deny."""

    def is_offered(row):
        wanted = needs.of(Batch([row]).kernel).lines
        return all(answers[need].is_available for need in wanted if need in answers)

    return [row for row in batches.batch(group).results if is_offered(row)]


def in_batches(rows, size):
    return [Batch(rows[start : start + size], THREADS) for start in range(0, len(rows), size)]


def mistakes(device, batch, launches, adjust=lambda value: value):
    with limits.room_to_recurse():
        program = device.load(batch.kernel, batch.variant, cache.cached)
    run, rng = functools.partial(sweeps.launch, batch, program.run), random.Random(0)
    drawn = (sweeps.drawn(batch, rng) for _ in range(launches))
    inputs = [{key: list(map(adjust, column)) for key, column in each.items()} for each in drawn]
    with mock.patch.object(sweeps, "SUBGROUP_SIZE", 1):
        return [mistake for each in inputs for mistake in sweeps.mistakes(batch, run, each)]
