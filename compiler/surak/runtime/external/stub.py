"""An external kernel's stub: its parameters, preconditions and shared arrays, as a kernel's IR."""

import ast
import math
from collections.abc import Sequence
from typing import Any

from surak import interp
from surak.errors import CompileError
from surak.frontend import Options, source
from surak.frontend.parameters import Given, Parameter, as_annotated
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.geometry import Geometry
from surak.ir.layout import Aggregate
from surak.ir.variant import array_params
from surak.lang.functions import Definition
from surak.position import Pos
from surak.runtime.compiled import Compiled
from surak.runtime.generics import wrong


class Stub(Compiled):
    def __init__(
        self,
        definition: Definition,
        options: Options,
        parameters: Sequence[Parameter],
        writes: Sequence[str] | None,
    ) -> None:
        super().__init__(definition, options, tuple(map(_declared, parameters)))
        self.pos = definition.pos
        self.shared = _shared_arrays(self.kernel, source.read(definition).tree)
        arrays = {array.name: array for array in array_params(self.kernel)}
        for name in writes or ():
            if name not in arrays:
                cause = f"`writes` names `{name}`, which is no array of {self.kernel.name}'s"
                raise CompileError(
                    cause, self.pos, f"Its arrays are: {', '.join(arrays) or 'none'}."
                )
        self.writes = {a: a.pos for name, a in arrays.items() if writes is None or name in writes}

    def values(self, geometry: Geometry, args: Sequence[Any]) -> list[Any]:
        """The arguments, checked as any kernel's are, and as what a bare pointer can reach."""
        values, variant = self.bind(geometry, args)
        arrays = array_params(self.kernel)
        if variant.split:
            problem = "is kept in columns, but external code takes one pointer to whole records"
            remedy = 'Make the vector with layout="aos", or declare and pass each of its .columns.'
            raise wrong(arrays[variant.split[0]], problem, remedy)
        if variant.on_device:
            problem = "lies on a GPU with gaps, but external code takes a pointer and no strides"
            raise wrong(arrays[variant.on_device[0]], problem, "Pass a contiguous copy.")
        return values

    def shared_bytes(self, geometry: Geometry, values: Sequence[Any]) -> list[int]:
        sizes = []
        for array in self.shared:
            lengths = [ir.length(array, axis, self.kernel.index_type) for axis in range(array.rank)]
            shape = interp.evaluate(self.kernel, geometry, values, lengths)
            sizes.append(math.prod(map(int, shape)) * array.type.size)
        return sizes


def _declared(parameter: Parameter) -> Given:
    if (given := as_annotated(parameter)) is None:
        cause = f"`{parameter.name}` needs one fixed type, since external code is not generic"
        raise CompileError(cause, parameter.pos, "Annotate it, as in i32 or Array[f32].")
    if isinstance(given, Aggregate):
        cause = f"`{parameter.name}` is a {given}, which external code can take only by pointer"
        remedy = f"Annotate it as Array[{given}], or pass each of its fields as a scalar."
        raise CompileError(cause, parameter.pos, remedy)
    return given


def _shared_arrays(kernel: ir.Kernel, tree: ast.FunctionDef) -> list[ir.Array]:
    """The preconditions are not in the body, and anything else there would never run."""
    arrays = [
        s.array for s in kernel.body if isinstance(s, ir.Declare) and s.array.space == "shared"
    ]
    lines = {
        line
        for node in tree.body
        if any(node.lineno <= _line(array.pos) <= (node.end_lineno or 0) for array in arrays)
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    for stmt in walk.statements(kernel.body):
        if _line(stmt.pos) not in lines:
            raise CompileError(
                "this would never run, since an external kernel's stub is only a declaration",
                stmt.pos,
                "Keep to opening asserts on scalars, shapes and launch sizes, and then sk.shared.",
            )
    for array in arrays:
        if sum(other.pos == array.pos for other in arrays) > 1:
            cause = "an external kernel's shared array is declared as scalars"
            raise CompileError(cause, array.pos, "Give its size in bytes, as sk.shared(u8, n).")
    return arrays


def _line(pos: Pos) -> int:
    """In the stub itself, if it is in a helper that the stub calls."""
    return _line(pos.caller) if pos.caller else pos.line
