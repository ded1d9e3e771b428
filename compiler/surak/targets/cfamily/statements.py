"""The body of one kernel or routine."""

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import negate, op
from surak.ir.types import BOOL, U8, U32, Type
from surak.position import NOWHERE, Pos
from surak.targets.cfamily.defined import well_defined
from surak.targets.cfamily.dialect import Dialect
from surak.targets.cfamily.expressions import Expressions
from surak.targets.gpu import form, naming
from surak.targets.gpu.form import Lowered

_MOST_INDENTS = 12


def stored_as(type_: Type) -> Type:
    """Any byte may stand for a bool in memory, and C's `bool` allows only two."""
    return type_ if type_ is not BOOL and type_.kind != "aggregate" else U8


class Statements:
    def __init__(self, lowered: Lowered, dialect: Dialect, names: naming.Names) -> None:
        self._lowered, self._dialect, self._names = lowered, dialect, names
        self._expressions = Expressions(dialect, names)
        self._lines: list[str] = []
        self._variables: dict[ir.Var, None] = {}
        self._loops: list[ir.Label] = []
        self._jumped_to: set[ir.Label] = set()
        self._depth = 1
        self._next_line = "", 0

    def lines(self, body: ir.Body) -> list[str]:
        """Every variable is declared first, since a `goto` may not pass a declaration."""
        body = well_defined(body)
        self._variables = dict.fromkeys(walk.assigned(body))
        self._body(body)
        spelt = self._dialect.types
        return [f"  {spelt[var.type]} {self._names(var)};" for var in self._variables] + self._lines

    def _put(self, text: str, pos: Pos | None = None) -> None:
        """A line that has a position is what the compiler reports as the user's line."""
        parts, self._expressions.parts = self._expressions.parts, []
        for var, value in parts:
            self._variables[var] = None
            self._put(f"{self._names(var)} = {value};", pos)
        file, line = self._next_line
        if pos is not None and pos is not NOWHERE and (pos.file, pos.line) != (file, line):
            named = "" if pos.file == file else f' "{naming.printable(pos.file)}"'
            self._lines.append(f"#line {pos.line}{named}")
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
                    var, text = walk.target(stmt), self._simple(stmt)
                    self._put(f"{self._names(var)} = {text};" if var else f"{text};", stmt.pos)

    def _nested(self, body: ir.Body) -> None:
        self._depth += 1
        self._body(body)
        self._depth -= 1

    def _branch(self, stmt: ir.If) -> None:
        condition, first, second = stmt.condition, stmt.then, stmt.otherwise
        if not first:
            condition, first, second = negate(condition), second, first
        self._put(f"if ({self._bare(condition)}) {{", stmt.pos)
        self._nested(first)
        if second:
            self._put("} else {")
            self._nested(second)
        self._put("}")

    def _labelled(self, stmt: ir.Block | ir.Loop) -> None:
        if isinstance(stmt, ir.Block):
            self._body(stmt.body)
        else:
            self._loops.append(stmt.label)
            self._put("for (;;) {")
            self._nested(stmt.body)
            self._put("}")
            self._loops.pop()
        if stmt.label in self._jumped_to:
            self._put(f"{self._names(stmt.label)}:;")

    def _jump(self, label: ir.Label) -> str:
        if self._loops[-1:] == [label]:
            return "break;"
        self._jumped_to.add(label)
        return f"goto {self._names(label)};"

    def _simple(self, stmt: ir.Stmt) -> str:
        match stmt:
            case ir.Assign():
                return self._bare(stmt.value)
            case ir.Load():
                element = self._element(stmt, volatile=stmt.array in self._lowered.racy)
                return f"{element} != 0" if stmt.target.type is BOOL else element
            case ir.Store():
                value = stmt.value
                if value.type is BOOL:
                    value = op("select", value, ir.Const(1, U8), 0)
                return f"{self._element(stmt)} = {self._bare(value)}"
            case ir.Atomic():
                type_, key = ir.element_type(stmt), f"atomic.{stmt.name}"
                operands = f"&{self._element(stmt)}", *map(self._expressions.text, stmt.args)
                return self._expressions.filled([f"{key}.{type_}", key], type_, *operands)
            case ir.Call():
                return f"{self._names(stmt.callee)}({', '.join(map(self._bare, stmt.args))})"
            case ir.Subgroup():
                return self._spelt(f"subgroup.{stmt.name}", stmt.args)
            case ir.Barrier():
                return self._spelt("barrier.any" if stmt.args else "barrier", stmt.args)
            case ir.Fence():
                return self._spelt(f"fence.{stmt.scope}", ())
        raise TypeError(f"lowering left a {type(stmt).__name__}")

    def _spelt(self, key: str, args: tuple[ir.Expr, ...]) -> str:
        return self._expressions.filled([key], U32, *map(self._expressions.text, args))

    def _element(self, access: ir.Access, volatile: bool = False) -> str:
        """An array of aggregates is one of bytes, which its fields are found in."""
        array, type_ = self._names(access.array), stored_as(ir.element_type(access))
        qualifier = (
            "volatile " if volatile else "" if access.array in self._lowered.written else "const "
        )
        pointer = f"({qualifier}{self._dialect.types[type_]}*)"
        if access.array.type.kind != "aggregate":
            start = f"({pointer}{array})" if volatile or access.field else array
            return f"{start}[{self._bare(access.index[0])}]"
        assert access.field is not None
        steps = (f"{self._expressions.text(i)} * {stride}ll" for i, stride in form.strides(access))
        return f"*{pointer}({array} + {' + '.join(steps)} + {access.field.offset})"

    def _bare(self, expr: ir.Expr) -> str:
        """Without the brackets that enclose all of it."""
        text, depth = self._expressions.text(expr), 0
        for count, character in enumerate(text, 1):
            depth += (character == "(") - (character == ")")
            if depth == 0:
                return text[1:-1] if count == len(text) > 1 else text
        return text
