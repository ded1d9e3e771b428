"""The parameters that a kernel gains as it is lowered, and the values that open it."""

from surak.ir import nodes as ir
from surak.ir.types import I64
from surak.targets.gpu.form import Source, Stride


class Parameters:
    def __init__(self, kernel: ir.Kernel) -> None:
        self.sources: dict[ir.Var | ir.Array, Source] = {}
        self.opening: list[ir.Stmt] = []
        self.pos = kernel.pos
        self._passed: dict[ir.Expr | Stride, ir.Var] = {}
        self._named: dict[ir.Expr, ir.Var] = {}

    def from_host(self, name: str, value: ir.Expr | Stride) -> ir.Var:
        """A parameter that holds a value of the original kernel's launch."""
        if value not in self._passed:
            type_ = I64 if isinstance(value, Stride) else value.type
            self._passed[value] = ir.Var(name, type_, self.pos)
            self.sources[self._passed[value]] = value
        return self._passed[value]

    def named(self, name: str, value: ir.Expr) -> ir.Expr:
        """A value that never changes in a thread, computed once as the thread starts."""
        if isinstance(value, ir.Var | ir.Const):
            return value
        if value not in self._named:
            self._named[value] = ir.Var(name, value.type, self.pos)
            self.opening.append(ir.Assign(self._named[value], value, self.pos))
        return self._named[value]
