"""The IR as text. Kernels with the same text mean the same, so it also keys the compile cache."""

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.layout import Aggregate


def kernel_text(kernel: ir.Kernel) -> str:
    """The kernel, then every library routine that it reaches."""
    printer = _Printer()
    params = ", ".join(printer.declared(param) for param in kernel.params)
    printer.lines.append(f"kernel {kernel.name}({params}) index {kernel.index_type}:")
    if kernel.requires:
        printer.nested("requires", kernel.requires, 1)
    printer.body(kernel.body, 1)
    for function in printer.functions:  # grows while it is read
        params = ", ".join(printer.declared(param) for param in function.params)
        result = printer.declared(function.result)
        head = f"{'rare ' * function.rare}function {printer.name(function)}({params}) -> {result}"
        printer.lines.append("")
        printer.nested(head, function.body, 0)
        printer.lines.extend(f"  trusted on {target}: {code!r}" for target, code in function.native)
    return "\n".join(printer.lines) + "\n"


def expression_text(expr: ir.Expr) -> str:
    return _Printer().expr(expr)


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.functions: list[ir.Function] = []
        self._names: dict[object, str] = {}
        self._counts: dict[str, int] = {}

    def name(self, thing: ir.Var | ir.Array | ir.Label | ir.Function) -> str:
        if thing not in self._names:
            count = self._counts[thing.name] = self._counts.get(thing.name, 0) + 1
            self._names[thing] = thing.name if count == 1 else f"{thing.name}#{count}"
            if isinstance(thing, ir.Function):
                self.functions.append(thing)
        return self._names[thing]

    def declared(self, thing: ir.Var | ir.Array) -> str:
        if isinstance(thing, ir.Var):
            return f"{self.name(thing)}: {thing.type}"
        lengths = [str(n) if isinstance(n, int) else self.expr(n) for n in thing.shape or ()]
        element = str(thing.type)
        if isinstance(thing.type, Aggregate):
            element = f"<{element}, size {thing.type.size}, align {thing.type.align}>"
        return (
            f"{self.name(thing)}: {thing.space} {element}[{', '.join(lengths or ':' * thing.rank)}]"
        )

    def expr(self, expr: ir.Expr) -> str:
        match expr:
            case ir.Var():
                return self.name(expr)
            case ir.Const():
                return f"{ir.exact_text(expr.value)}:{expr.type}"
            case ir.Id():
                return f"@{expr.kind}.{'xyz'[expr.axis]}"  # a record's field may have such a name
            case ir.Extent():
                return f"@{self.name(expr.array)}.shape[{expr.axis}]"
        return f"{expr.name}{'.relaxed' * expr.relaxed}.{expr.type}({self.list(expr.args)})"

    def list(self, exprs: tuple[ir.Expr, ...]) -> str:
        return ", ".join([self.expr(expr) for expr in exprs])

    def element(self, access: ir.Access) -> str:
        text, field = f"{self.name(access.array)}[{self.list(access.index)}]", access.field
        if field is None:
            return text
        axes = "".join(f" + {length} of {stride}" for length, stride in field.axes)
        return f"{text}{field.name}<{field.type} at {field.offset}{axes}>"

    def message(self, message: ir.Message, values: tuple[ir.Expr, ...]) -> str:
        holes = [f"{{:{spec}}}" if spec else "{}" for spec in message.specs]
        text = "".join(a + b for a, b in zip(message.parts, [*holes, ""], strict=True))
        return f"{text!r}, {self.list(values)}" if values else repr(text)

    def nested(self, head: str, body: ir.Body, depth: int) -> None:
        self.lines.append(f"{'  ' * depth}{head}:")
        self.body(body, depth + 1)

    def body(self, body: ir.Body, depth: int) -> None:
        if not body:
            self.lines.append("  " * depth + "pass")
        for stmt in body:
            match stmt:
                case ir.If():
                    self.nested(f"if {self.expr(stmt.condition)}", stmt.then, depth)
                    if stmt.otherwise:
                        self.nested("else", stmt.otherwise, depth)
                case ir.Block() | ir.Loop():
                    kind = "block" if isinstance(stmt, ir.Block) else "loop"
                    self.nested(f"{kind} {self.name(stmt.label)}", stmt.body, depth)
                case ir.For():
                    bounds = self.list((stmt.start, stmt.stop, stmt.step))
                    head = f"for {self.declared(stmt.counter)} in range({bounds})"
                    self.nested(f"{head} as {self.name(stmt.label)}", stmt.body, depth)
                case _:
                    var = walk.target(stmt)
                    left = "" if var is None else f"{self.declared(var)} = "
                    self.lines.append("  " * depth + left + self.simple(stmt))

    def simple(self, stmt: ir.Stmt) -> str:
        match stmt:
            case ir.Assign():
                return self.expr(stmt.value)
            case ir.Load():
                return self.element(stmt)
            case ir.Store():
                return f"{self.element(stmt)} = {self.expr(stmt.value)}"
            case ir.Atomic():
                return f"atomic_{stmt.name}({self.element(stmt)}, {self.list(stmt.args)})"
            case ir.Declare():
                return f"declare {self.declared(stmt.array)}{' unzeroed' * (not stmt.zeroed)}"
            case ir.Check(proved=True):
                return f"proved {self.expr(stmt.condition)}"
            case ir.Call():
                return f"call {self.name(stmt.callee)}({self.list(stmt.args)})"
            case ir.Check():
                message = self.message(stmt.message, stmt.values)
                return f"check{' index' * stmt.of_index} {self.expr(stmt.condition)} else {message}"
            case ir.Print():
                return f"print {self.message(stmt.message, stmt.values)}"
            case ir.Exit():
                return f"exit {self.name(stmt.label)}"
            case ir.Barrier():
                return f"barrier_any({self.list(stmt.args)})" if stmt.args else "barrier"
            case ir.Fence():
                return f"fence {stmt.scope}"
            case ir.Subgroup():
                return f"subgroup_{stmt.name}({self.list(stmt.args)})"
        raise TypeError(f"{type(stmt).__name__} has a body")
