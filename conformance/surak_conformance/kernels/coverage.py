"""What the kernels of a run did, against all that the compiler's tables and the model list."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from surak.ir import ops
from surak_models.kernels.execute import Run
from surak_models.kernels.findings import FAULTS
from surak_models.operations.scalars import FLOATS, INTEGERS, NUMBERS, SCALARS

Table = Mapping[str, Sequence[str]]
"""For each operation or construct, its types, or just ""."""

_AGGREGATES = ("record", "tuple", "variant")
_SPACES = ("global", "shared", "local")
_PLAIN = (
    *("if", "for", "while", "loop else", "break", "continue", "return", "assert", "barrier"),
    *("short-circuit and", "short-circuit or", "chained comparison", "isinstance", "case guard"),
    *ops.THREAD_IDS,
    *("block_idx", *ops.SIZE_IDS),
    *(f"{name}()" for name in ops.SUBGROUP_IDS),
    *(f"{space} field store" for space in _SPACES),
    *("global atomic", "shared atomic"),
    *sorted(kind.value for kind in FAULTS),
)
NEVER_GENERATED = (
    "fences",
    "recursion",
    "generic kernels",
    "aggregates passed to a launch by value",
    "shared arrays of computed size",
    "fastmath",
    "print",
)


def _from(table: Mapping[str, ops.Signature], prefix: str = "") -> dict[str, Sequence[str]]:
    """Operations that only a pass makes are left out: no source can name them."""
    rows = (row for row in table.values() if row.level != "target")
    return {prefix + row.name: [str(t) for t in row.types] or [""] for row in rows}


GROUPS: dict[str, Table] = {
    "types": dict.fromkeys((*SCALARS, *_AGGREGATES, "fixed array"), ("",)),
    "operations": {
        **_from(ops.OPS),
        **dict.fromkeys(("gt", "ge"), ("bool", *NUMBERS)),
        **dict.fromkeys(("isnan", "isinf", "isfinite"), FLOATS),
        "power": INTEGERS,
    },
    "atomics": _from(ops.ATOMICS, "atomic_"),
    "subgroups": _from(ops.SUBGROUP, "subgroup_"),
    "memory": {
        f"{space} {access}": (*SCALARS, *_AGGREGATES)
        for space in _SPACES
        for access in ("load", "store")
    },
    "aggregates": {
        **dict.fromkeys(("build", "part"), (*_AGGREGATES, "fixed array")),
        **dict.fromkeys(("compare", "match", "helper argument", "helper result"), _AGGREGATES),
    },
    "constructs": dict.fromkeys(_PLAIN, ("",)),
    "maths library": _from(ops.LIBRARY),
}


def exercised(run: Run) -> Collection[tuple[str, str]]:
    """A launch that faults has no results to compare, so it vouches only for its fault."""
    return [(next(iter(run.findings)).value, "")] if run.faults else run.ran


class Group(NamedTuple):
    covered: dict[str, list[str]]
    missing: dict[str, list[str]]


def measure(ran: Collection[tuple[str, str]]) -> dict[str, Group]:
    ran = {*ran, *((t, "") for _, t in ran)}
    groups = {name: Group({}, {}) for name in GROUPS}
    for group, table in GROUPS.items():
        for name, types in table.items():
            for t in types:
                side = groups[group].covered if (name, t) in ran else groups[group].missing
                side.setdefault(name, []).append(t)
    return groups
