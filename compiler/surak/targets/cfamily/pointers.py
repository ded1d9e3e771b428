"""What the dialects with pointers share."""

from collections.abc import Sequence
from dataclasses import dataclass

from surak.ir import nodes as ir
from surak.ir.build import cast, op
from surak.ir.types import BOOL, I64, U8, Type
from surak.targets.cfamily.dialect import Dialect, Scope
from surak.targets.gpu import form
from surak.targets.gpu.memory import ALIGNMENT

_ALIGNED = f"__attribute__((aligned({ALIGNMENT})))"
_POOL = "sk_pool"


@dataclass(frozen=True)
class WithPointers(Dialect):
    """Also spells `kernel` and `routine`, which stand before those; `shared`; and `restrict`."""

    def kernel(self, scope: Scope, entry: str, body: list[str]) -> list[str]:
        params = ",".join(f"\n    {param}" for param in self.parameters(scope))
        head = self.spelling("kernel").format(threads=scope.lowered.most_threads)
        return [f"{head} {entry}({params}) {{", *self._memory(scope), *body, "}"]

    def parameters(self, scope: Scope) -> list[str]:
        return [self._parameter(scope, param) for param in scope.lowered.kernel.params]

    def routine(self, name: str, params: Sequence[tuple[Type, str]], result: Type) -> str:
        listed = ", ".join(f"{self.types[type_]} {param}" for type_, param in params)
        return f"{self.spelling('routine')} {self.types[result]} {name}({listed}) {{"

    def element(self, scope: Scope, access: ir.Access) -> str:
        """An array of aggregates is one of bytes, which its fields are found in."""
        array, name = access.array, scope.names(access.array)
        is_racy = isinstance(access, ir.Load) and array in scope.lowered.racy
        pointer = self._pointer(scope, array, ir.element_type(access), "volatile " * is_racy)
        if self.stored_as(array.type) is not U8 or access.field is None:
            start = f"(({pointer}){name})" if is_racy or access.field else name
            return f"{start}[{scope.text(access.index[0])}]"
        steps = (op("mul", cast(index, I64), stride) for index, stride in form.strides(access))
        return (
            f"*({pointer})({' + '.join([name, *map(scope.text, steps)])} + {access.field.offset})"
        )

    @staticmethod
    def stored_as(type_: Type) -> Type:
        """Any byte may stand for a bool in memory, and C's `bool` allows only two."""
        return U8 if type_ is BOOL or type_.kind == "aggregate" else type_

    def _pointer(self, scope: Scope, array: ir.Array, element: Type, qualifier: str = "") -> str:
        qualifier += "" if array in scope.lowered.written else "const "
        return f"{self.spaces.get(array.space, '')}{qualifier}{self._pointee(array, element)}*"

    def _pointee(self, array: ir.Array, element: Type) -> str:
        return self.types[self.stored_as(element)]

    def _parameter(self, scope: Scope, param: ir.Var | ir.Array) -> str:
        if isinstance(param, ir.Var):
            return f"{self.types[param.type]} {scope.names(param)}"
        # To a compiler, `restrict` also means that no barrier or fence can change the array.
        restrict = "" if param in scope.lowered.written else f" {self.spelling('restrict')}"
        return f"{self._pointer(scope, param, param.type)}{restrict} {scope.names(param)}"

    def _pool(self, name: str) -> str:
        """Declares the bytes of dynamic shared memory."""
        return f"extern {self.spelling('shared')} {self.types[U8]} {name}[] {_ALIGNED}"

    def _memory(self, scope: Scope) -> list[str]:
        lines, shared = [], self.spelling("shared")
        for array in scope.lowered.declared:
            (count,) = ir.fixed_shape(array) or ()
            space = f"{shared} " if array.space == "shared" else ""
            element = self.types[self.stored_as(array.type)]
            lines.append(f"  {space}{element} {scope.names(array)}[{count}] {_ALIGNED};")
        if scope.lowered.pooled:
            lines.append(f"  {self._pool(_POOL)};")
        for array, offset in scope.lowered.pooled.items():
            pointer, start = self._pointer(scope, array, array.type), scope.names(offset)
            lines.append(f"  {pointer} {scope.names(array)} = ({pointer})({_POOL} + {start});")
        return lines
