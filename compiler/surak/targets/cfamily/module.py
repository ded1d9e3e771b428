"""A whole file: its support code, the routines and the kernel. It includes no header."""

import math
import re

from surak import debug
from surak.ir import nodes as ir
from surak.ir.variant import Variant
from surak.targets import gpu
from surak.targets.cfamily.dialect import Dialect
from surak.targets.cfamily.statements import Statements, stored_as
from surak.targets.gpu import naming
from surak.targets.gpu.form import FREE_BLOCK_THREADS, Lowered
from surak.targets.gpu.memory import ALIGNMENT

_ALIGNED = f"__attribute__((aligned({ALIGNMENT})))"
_POOL = "sk_pool"


def emit(kernel: ir.Kernel, variant: Variant, dialect: Dialect) -> gpu.Code:
    return write(gpu.lower(kernel, variant, dialect.traits), dialect)


def write(lowered: Lowered, dialect: Dialect) -> gpu.Code:
    with debug.stage(lowered.kernel.name, dialect.traits.name):
        return _File(lowered, dialect).code()


class _File:
    def __init__(self, lowered: Lowered, dialect: Dialect) -> None:
        self._lowered, self._dialect, self._names = lowered, dialect, naming.Names()

    def code(self) -> gpu.Code:
        lowered, entry = self._lowered, naming.entry_name(self._lowered.kernel)
        routines = [line for function in lowered.functions for line in self._routine(function)]
        definitions = "\n".join([*routines, *self._kernel(entry), ""])
        opening = [*naming.how_to_launch(lowered), self._dialect.opening]
        return gpu.Code(
            "\n".join([*opening, *self._support(definitions), definitions]), entry, lowered
        )

    def _support(self, text: str) -> list[str]:
        used, needed = set(re.findall(r"\bsk_\w+", text)), []
        for name, definition in reversed(list(self._dialect.support.items())):
            if name in used:
                needed.append(definition)
                used.update(re.findall(r"\bsk_\w+", definition))
        return needed[::-1]

    def _body(self, body: ir.Body) -> list[str]:
        return Statements(self._lowered, self._dialect, self._names).lines(body)

    def _kernel(self, entry: str) -> list[str]:
        lowered = self._lowered
        threads = math.prod(lowered.block) if lowered.block else FREE_BLOCK_THREADS
        params = ",".join(f"\n    {self._parameter(param)}" for param in lowered.kernel.params)
        head = f"{self._dialect.kernel.format(threads=threads)} {entry}({params}) {{"
        return ["", head, *self._memory(), *self._body(lowered.kernel.body), "}"]

    def _parameter(self, param: ir.Var | ir.Array) -> str:
        if isinstance(param, ir.Var):
            return f"{self._dialect.types[param.type]} {self._names(param)}"
        is_written = param in self._lowered.written
        element = f"{'' if is_written else 'const '}{self._element_type(param)}"
        # To a compiler, `restrict` also means that no barrier or fence can change the array.
        return f"{element}*{'' if is_written else ' __restrict__'} {self._names(param)}"

    def _element_type(self, array: ir.Array) -> str:
        return self._dialect.types[stored_as(array.type)]

    def _memory(self) -> list[str]:
        lines, shared = [], self._dialect.shared
        for array in self._lowered.declared:
            (count,) = ir.fixed_shape(array) or ()
            space = f"{shared} " if array.space == "shared" else ""
            lines.append(
                f"  {space}{self._element_type(array)} {self._names(array)}[{count}] {_ALIGNED};"
            )
        if self._lowered.pooled:
            lines.append(f"  extern {shared} unsigned char {_POOL}[] {_ALIGNED};")
        for array, offset in self._lowered.pooled.items():
            pointer = f"{self._element_type(array)}*"
            lines.append(
                f"  {pointer} {self._names(array)} = ({pointer})({_POOL} + {self._names(offset)});"
            )
        return lines

    def _routine(self, original: ir.Function) -> list[str]:
        """Native code is the user's own, so there the parameters keep the user's names."""
        routine, spelt = self._lowered.functions[original], self._dialect.types
        native = dict(routine.native).get(self._dialect.traits.name)
        names = [self._names(param) if native is None else param.name for param in routine.params]
        params = ", ".join(
            f"{spelt[p.type]} {n}" for p, n in zip(routine.params, names, strict=True)
        )
        head = f"{spelt[routine.result.type]} {self._names(original)}({params}) {{"
        if native is not None:
            return ["", f"{self._dialect.routine} {head}", native, "}"]
        head = f"{self._dialect.routine} __attribute__((noinline)) {head}"
        return [
            "",
            head,
            *self._body(routine.body),
            f"  return {self._names(routine.result)};",
            "}",
        ]
