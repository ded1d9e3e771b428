"""A whole file: its support code, the routines and the kernel."""

import re

from surak import debug
from surak.ir import nodes as ir
from surak.ir.variant import Variant
from surak.targets import gpu
from surak.targets.cfamily.dialect import Dialect
from surak.targets.cfamily.statements import Statements
from surak.targets.gpu import naming
from surak.targets.gpu.form import Lowered

_SUPPORTING = re.compile(r"\bsk_\w+")


def emit(kernel: ir.Kernel, variant: Variant, dialect: Dialect) -> gpu.Code:
    return write(gpu.lower(kernel, variant, dialect.traits), dialect)


def write(lowered: Lowered, dialect: Dialect) -> gpu.Code:
    dialect = dialect.suited(lowered)
    with debug.stage(lowered.kernel.name, dialect.traits.name):
        names, entry = naming.Names(), naming.entry_name(lowered.kernel)
        lines = [line for f in lowered.functions for line in _routine(f, lowered, dialect, names)]
        statements = Statements(lowered, dialect, names)
        lines += [
            "",
            *dialect.kernel(statements.scope, entry, statements.lines(lowered.kernel.body)),
        ]
        definitions = "\n".join([*lines, ""])
        opening = [*naming.how_to_launch(lowered), *dialect.opening(statements.scope)]
        text = "\n".join([*opening, *_support(definitions, dialect), definitions])
        return gpu.Code(text, entry, lowered)


def _support(text: str, dialect: Dialect) -> list[str]:
    used, needed = set(_SUPPORTING.findall(text)), []
    for name, definition in reversed(list(dialect.support.items())):
        if name in used:
            needed.append(definition)
            used.update(_SUPPORTING.findall(definition))
    return needed[::-1]


def _routine(
    original: ir.Function, lowered: Lowered, dialect: Dialect, names: naming.Names
) -> list[str]:
    """Native code is the user's own, so there the parameters keep the user's names."""
    routine = lowered.functions[original]
    native = dict(routine.native).get(dialect.traits.name)
    params = [(p.type, names(p) if native is None else p.name) for p in routine.params]
    head = dialect.routine(names(original), params, routine.result.type)
    if native is not None:
        return ["", head, native, "}"]
    body = Statements(lowered, dialect, names).lines(routine.body)
    return ["", head, *body, f"  return {names(routine.result)};", "}"]
