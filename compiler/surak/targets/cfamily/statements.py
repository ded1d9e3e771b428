"""The body of one kernel or routine."""

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import negate, op
from surak.ir.types import BOOL, U8, U32, Type
from surak.position import NOWHERE, Pos
from surak.targets.cfamily.breaks import single_exits
from surak.targets.cfamily.defined import well_defined
from surak.targets.cfamily.dialect import Dialect, Scope
from surak.targets.cfamily.expressions import Expressions
from surak.targets.gpu import naming
from surak.targets.gpu.form import Lowered

_MOST_INDENTS = 12


class Statements:
    def __init__(self, lowered: Lowered, dialect: Dialect, names: naming.Names) -> None:
        self._dialect, self._names = dialect, names
        self._has_goto = "block" not in dialect.spellings
        self._expressions = Expressions(dialect, names)
        self.scope = Scope(lowered, names, self._expressions.text)
        self._lines: list[str] = []
        self._variables: dict[ir.Var, None] = {}
        self._breakable: list[ir.Label] = []
        self._jumped_to: set[ir.Label] = set()
        self._depth = 1
        self._next_line = "", 0

    def lines(self, body: ir.Body) -> list[str]:
        """Every variable is declared first, since a `goto` may not pass a declaration."""
        body = well_defined(body if self._has_goto else single_exits(body))
        self._variables = dict.fromkeys(walk.assigned(body))
        self._body(body)
        declared = (
            self._expressions.filled([f"variable.{v.type}", "variable"], v.type, self._names(v))
            for v in self._variables
        )
        return [f"  {declaration};" for declaration in declared] + self._lines

    def _put(self, text: str, pos: Pos = NOWHERE) -> None:
        parts, self._expressions.parts = self._expressions.parts, []
        for var, value in parts:
            self._variables[var] = None
            self._put(f"{self._names(var)} = {value};", pos)
        file, line = self._next_line
        is_directed = "line" in self._dialect.spellings
        if is_directed and pos is not NOWHERE and (pos.file, pos.line) != (file, line):
            named = "" if pos.file == file else f' "{naming.printable(pos.file)}"'
            self._lines.append(self._dialect.spelling("line").format(pos.line, named))
            file, line = pos.file, pos.line
        self._lines.append("  " * min(self._depth, _MOST_INDENTS) + text)
        self._next_line = file, line + 1

    def _body(self, body: ir.Body) -> None:
        for stmt in body:
            match stmt:
                case ir.If():
                    self._branch(stmt)
                case ir.Block() | ir.Loop():
                    self._labelled(stmt)
                case ir.Exit():
                    self._put(self._jump(stmt.label))
                case _:
                    self._put(self._simple(stmt), stmt.pos)

    def _nested(self, body: ir.Body) -> None:
        self._depth += 1
        self._body(body)
        self._depth -= 1

    def _branch(self, stmt: ir.If) -> None:
        condition, first, second = stmt.condition, stmt.then, stmt.otherwise
        if not first:
            condition, first, second = negate(condition), second, first
        self._put(f"if ({self._expressions.bare(condition)}) {{", stmt.pos)
        self._nested(first)
        if second:
            self._put("} else {")
            self._nested(second)
        self._put("}")

    def _labelled(self, stmt: ir.Block | ir.Loop) -> None:
        is_loop, spelling = isinstance(stmt, ir.Loop), self._dialect.spelling
        if is_loop or not self._has_goto:
            self._breakable.append(stmt.label)
            self._put(spelling("loop" if is_loop else "block"))
            self._nested(stmt.body)
            self._put("}" if is_loop else spelling("block.end"))
            self._breakable.pop()
        else:
            self._body(stmt.body)
        if stmt.label in self._jumped_to:
            self._put(f"{self._names(stmt.label)}:;")

    def _jump(self, label: ir.Label) -> str:
        if self._breakable[-1:] == [label]:
            return "break;"
        self._jumped_to.add(label)
        return f"goto {self._names(label)};"

    def _simple(self, stmt: ir.Stmt) -> str:
        match stmt:
            case ir.Assign():
                return f"{self._names(stmt.target)} = {self._expressions.bare(stmt.value)};"
            case ir.Call():
                args = ", ".join(map(self._expressions.bare, stmt.args))
                return f"{self._names(stmt.target)} = {self._names(stmt.callee)}({args});"
            case ir.Load():
                return self._access(stmt, "load")
            case ir.Store(value=value):
                is_bool = value.type is BOOL
                return self._access(
                    stmt, "store", op("select", value, _ONE, 0) if is_bool else value
                )
            case ir.Atomic():
                return self._access(stmt, f"atomic.{stmt.name}", *stmt.args)
            case ir.Subgroup():
                return self._spelt(stmt, [f"subgroup.{stmt.name}"], U32, self._texts(stmt.args))
            case ir.Barrier():
                key = "barrier.any" if stmt.args else "barrier"
                return self._spelt(stmt, [key], BOOL, self._texts(stmt.args))
            case ir.Fence():
                return self._spelt(stmt, [f"fence.{stmt.scope}"], BOOL, [])
        raise TypeError(f"lowering left a {type(stmt).__name__}")

    def _access(self, stmt: ir.Access, key: str, *values: ir.Expr) -> str:
        type_, space = ir.element_type(stmt), stmt.array.space
        is_atomic = stmt.array in self._dialect.atomic_arrays(self.scope.lowered)
        stems = [f"{key}.updated"] * is_atomic + [key]
        endings = f".{space}.{type_}", f".{type_}", f".{space}", ""
        keys = [stem + ending for stem in stems for ending in endings]
        operands = [self._dialect.element(self.scope, stmt), *self._texts(values)]
        return self._spelt(stmt, keys, type_, operands, S=self._dialect.spaces.get(space, ""))

    def _spelt(
        self, stmt: ir.Stmt, keys: list[str], type_: Type, operands: list[str], **more: str
    ) -> str:
        var = walk.target(stmt)
        if "{R}" not in self._dialect.spelling(*keys):
            text = self._expressions.filled(keys, type_, *operands, **more)
            return f"{self._names(var)} = {text};" if var else f"{text};"
        var = var or ir.Var("unused", type_)
        self._variables[var] = None
        return self._expressions.filled(keys, type_, *operands, R=self._names(var), **more)

    def _texts(self, exprs: tuple[ir.Expr, ...]) -> list[str]:
        return [self._expressions.text(expr) for expr in exprs]


_ONE = ir.Const(1, U8)
