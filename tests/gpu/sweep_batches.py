"""The table's rows as kernels, each emitted once for all the sweeps."""

import functools
from unittest import mock

from surak.drivers.cuda import nvrtc
from surak.ir.build import const
from surak.ir.types import I32, U32
from surak.targets import cfamily, ptx
from surak_proofs.ptx import rows
from surak_proofs.ptx.kernels import Batch

THREADS = 37
"""A whole subgroup and a short one."""

_TABLES = {
    "operations": rows.operations,
    "atomics": rows.atomics,
    "subgroups": rows.subgroups,
    "accesses": rows.accesses,
    "library": rows.library,
}
_CONSTANT_PARTS = 23  # a prime, so that each part has constants of every kind

USUAL = [*_TABLES, "offsets", "constants 0"]
"""Every row, the shuffles that hardware makes by itself, and some forms with constants."""

GROUPS = [*USUAL, "whole subgroups", *(f"constants {k}" for k in range(1, _CONSTANT_PARTS))]


@functools.cache
def _with_constants():
    """A routine of the library is left out: its constant is only assigned to its parameter."""
    plain = (row for name, table in _TABLES.items() if name != "library" for row in table())
    return [form for row in plain for form in rows.with_constants(row)]


@functools.cache
def batch(group):
    if group == "whole subgroups":
        return Batch(rows.subgroups(), threads=64)
    if group == "offsets":
        forms = (form for form in _with_constants() if form.name.startswith("shuffle"))
        return Batch((form for form in forms if form.operands == (U32, const(3, I32))), threads=64)
    if group.startswith("constants"):
        return Batch(_with_constants()[int(group.split()[1]) :: _CONSTANT_PARTS], THREADS)
    return Batch(_TABLES[group](), THREADS)


def emit(made, target, sm=75):
    if target == "ptx":
        return ptx.emit(made.kernel, made.variant, sm)
    return cfamily.emit(made.kernel, made.variant, cfamily.DIALECTS[target])


@functools.cache
def code(group, target):
    return emit(batch(group), target)


@functools.cache
def through_nvrtc(text):
    """Its PTX, and the log that the driver reads only after a failure."""
    fetch, logs = nvrtc._fetch, []

    def fetch_with_log(program, product):
        logs.append(fetch(program, "ProgramLog").decode())
        return fetch(program, product)

    with mock.patch.object(nvrtc, "_fetch", fetch_with_log):
        return nvrtc.to_ptx(text, 75), logs[0]


def culprit(made, check):
    """A row on which `check`, which failed on the batch, fails too. It is found by halving."""
    suspects = list(made.results)
    while len(suspects) > 1:
        half = suspects[: len(suspects) // 2]
        try:
            check(Batch(half, made.threads))
        except Exception:
            suspects = half
        else:
            suspects = suspects[len(half) :]
    return suspects[0]
