"""The statements of one kernel or routine."""

from collections.abc import Callable
from dataclasses import dataclass, field

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL, U32, U64
from surak.position import NOWHERE, Pos
from surak.targets.gpu import form
from surak.targets.gpu.form import Lowered
from surak.targets.gpu.naming import Names
from surak.targets.ptx import intrinsics  # noqa: F401  (it fills the registry)
from surak.targets.ptx.registers import Value, Writer, constant, in_memory, suffix
from surak.targets.ptx.registry import HANDLERS, Use

_SPECIAL = {"thread_idx": "%tid", "block_idx": "%ctaid", "block_dim": "%ntid"}
_MOST_OFFSET = 1 << 22  # bytes that one index may add to an address's constant part


@dataclass
class Correspondence:
    """Where the IR's variables and loops are in a function's text. Validation does not trust it."""

    registers: dict[ir.Var | ir.Array, Value] = field(default_factory=dict)  # an array's address
    heads: dict[ir.Label, str] = field(default_factory=dict)


class Function:
    def __init__(self, lowered: Lowered, names: Names, file_number: Callable[[str], int]) -> None:
        self.w = Writer()
        self.correspondence = Correspondence()
        self._lowered, self._names, self._file_number = lowered, names, file_number
        self._ends: dict[ir.Label, str] = {}
        self._line = "", 0

    def register(self, thing: ir.Var | ir.Array) -> Value:
        registers = self.correspondence.registers
        if thing not in registers:
            address = U32 if isinstance(thing, ir.Array) and thing.space == "shared" else U64
            registers[thing] = self.w.register(thing.type if isinstance(thing, ir.Var) else address)
        return registers[thing]

    def load(self, target: Value, qualifiers: str, address: str) -> None:
        opcode = f"ld.{qualifiers}.{in_memory(target.type)}"
        if target.type is BOOL:
            self.w.put("setp.ne.u32", target, self.w.make(U32, opcode, address), 0)
        else:
            self.w.put(opcode, target, address)

    def store(self, space: str, address: str, value: Value) -> None:
        held = self.w.make(U32, "selp.u32", 1, 0, value) if value.type is BOOL else value
        self.w.put(f"st.{space}.{in_memory(value.type)}", address, self.w.held(held))

    def value(self, expr: ir.Expr, into: Value | None = None) -> Value:
        if isinstance(expr, ir.Op):
            args = [self.value(arg) for arg in expr.args]
            use = Use(expr.name, into or self.w.register(expr.type), args, expr.relaxed)
            HANDLERS["operation", expr.name](self.w, use)
            return use.result
        found = self._leaf(expr)
        if into is not None:
            self.w.move(into, found)
        return found

    def _leaf(self, expr: ir.Expr) -> Value:
        if isinstance(expr, ir.Var):
            return self.register(expr)
        if isinstance(expr, ir.Const):
            return self.w.held(constant(expr)) if expr.type is BOOL else constant(expr)
        assert isinstance(expr, ir.Id)
        return self.w.make(expr.type, "mov.u32", f"{_SPECIAL[expr.kind]}.{'xyz'[expr.axis]}")

    def body(self, body: ir.Body) -> None:
        for stmt in body:
            self.locate(stmt.pos)
            self._statement(stmt)

    def locate(self, pos: Pos) -> None:
        if pos is not NOWHERE and (pos.file, pos.line) != self._line:
            self._line = pos.file, pos.line
            self.w.lines.append(f"\t.loc {self._file_number(pos.file)} {pos.line} {pos.start + 1}")

    def _statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Assign():
                self.value(stmt.value, self.register(stmt.target))
            case ir.Load():
                self.load(self.register(stmt.target), self._how(stmt.array), self._address(stmt))
            case ir.Store():
                self.store(stmt.array.space, self._address(stmt), self.value(stmt.value))
            case ir.If():
                self._branch(stmt)
            case ir.Block() | ir.Loop():
                self._labelled(stmt)
            case ir.Exit():
                self.w.put("bra", self._ends[stmt.label])
            case ir.Atomic():
                self._atomic(stmt)
            case ir.Barrier():
                self._barrier(stmt)
            case ir.Subgroup():
                args = [self.value(arg) for arg in stmt.args]
                result = self.register(stmt.target) if stmt.target else Value("_", U32)
                HANDLERS["subgroup", stmt.name](self.w, Use(stmt.name, result, args))
            case ir.Fence():
                self.w.put("membar.cta" if stmt.scope == "block" else "membar.gl")
            case ir.Call():
                self._call(stmt)
            case _:
                raise TypeError(f"lowering left a {type(stmt).__name__}")

    def _how(self, array: ir.Array) -> str:
        if array in self._lowered.racy:
            return f"volatile.{array.space}"
        is_fixed = array.space == "global" and array not in self._lowered.written
        return "global.nc" if is_fixed else array.space

    def _address(self, access: ir.Access) -> str:
        base, offset = self.register(access.array), access.field.offset if access.field else 0
        for index, stride in form.strides(access):
            rest, steps = _split(index, _MOST_OFFSET // max(stride, 1))
            offset += steps * stride
            if rest is not None:
                base = self._advanced(base, self.w.held(self.value(rest)), stride, steps < 0)
        return f"[{base}+{offset}]" if offset else f"[{base}]"

    def _advanced(self, base: Value, index: Value, stride: int, may_be_huge: bool) -> Value:
        """An index is never negative. So without a positive constant it is still a sound i32,
        and without a negative one a sound u32.
        """
        if index.type.bits == base.type.bits:
            return self.w.make(base.type, f"mad.lo.{suffix(index.type)}", index, stride, base)
        # ptxas makes one instruction of this pair, and up to four of `mad.wide`.
        distance = self.w.make(U64, f"mul.wide.{'u32' if may_be_huge else 's32'}", index, stride)
        return self.w.make(U64, "add.s64", base, distance)

    def _atomic(self, stmt: ir.Atomic) -> None:
        place = stmt.array.space, self._address(stmt)
        args = [self.value(arg) for arg in stmt.args]
        result = self.register(stmt.target) if stmt.target else self.w.register(args[0].type)
        HANDLERS["atomic", stmt.name](self.w, Use(stmt.name, result, args, place=place))

    def _barrier(self, stmt: ir.Barrier) -> None:
        if stmt.target is None:
            self.w.put("bar.sync", 0)
        else:
            self.w.put("bar.red.or.pred", self.register(stmt.target), 0, self.value(stmt.args[0]))

    def _jump(self, condition: ir.Expr, holds: bool, label: str) -> None:
        while isinstance(condition, ir.Op) and condition.name == "not":
            condition, holds = condition.args[0], not holds
        self.w.put(f"@{'' if holds else '!'}{self.value(condition)} bra", label)

    def _branch(self, stmt: ir.If) -> None:
        holds, first, second = True, stmt.then, stmt.otherwise
        if not first:
            holds, first, second = False, second, first
        if len(first) == 1 and isinstance(first[0], ir.Exit):
            self._jump(stmt.condition, holds, self._ends[first[0].label])
            self.body(second)
            return
        skipped = self.w.label()
        self._jump(stmt.condition, not holds, skipped)
        self.body(first)
        end = self.w.label() if second and walk.falls_through(first) else None
        if end:
            self.w.put("bra", end)
        self.w.lines.append(f"{skipped}:")
        self.body(second)
        if end:
            self.w.lines.append(f"{end}:")

    def _labelled(self, stmt: ir.Block | ir.Loop) -> None:
        end = self._ends[stmt.label] = self.w.label()
        if isinstance(stmt, ir.Block):
            self.body(stmt.body)
        else:
            head = self.correspondence.heads[stmt.label] = self.w.label()
            self.w.lines.append(f"{head}:")
            self._repeated(stmt, head)
        self.w.lines.append(f"{end}:")

    def _repeated(self, loop: ir.Loop, head: str) -> None:
        match loop.body[-1:]:
            case (ir.If(then=(ir.Exit(label=loop.label),), otherwise=()) as test,):
                self.body(loop.body[:-1])
                self.locate(test.pos)
                self._jump(test.condition, False, head)
            case _:
                self.body(loop.body)
                self.w.put("bra", head)

    def _call(self, stmt: ir.Call) -> None:
        w, args = self.w, [self.value(arg) for arg in stmt.args]
        slots = [f"argument{number}" for number in range(len(args))]
        w.lines.append("\t{")
        for slot, arg in zip(slots, args, strict=True):
            w.lines.append(f"\t{passed(arg, slot)};")
            self.store("param", f"[{slot}]", arg)
        result = self.register(stmt.target)
        w.lines.append(f"\t{passed(result, 'returned')};")
        w.put("call", "(returned)", self._names(stmt.callee), f"({', '.join(slots)})")
        self.load(result, "param", "[returned]")
        w.lines.append("\t}")


def _split(index: ir.Expr, most: int) -> tuple[ir.Expr | None, int]:
    """An index as what varies in it, and a small constant that is added to that."""
    match index:
        case ir.Const(value=value) if 0 <= value <= most:
            return None, int(value)
        case ir.Op("add" | "sub", (rest, ir.Const(value=value))) if abs(value) <= most:
            return rest, int(value if index.name == "add" else -value)
    return index, 0


def passed(value: Value | ir.Var, name: str) -> str:
    """The declaration of a routine's parameter or result. The ABI has none of under 32 bits."""
    return f".param .b{max(value.type.bits, 32)} {name}"
