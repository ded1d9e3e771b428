"""The check that is run on the IR between stages. A failure is a fault in the compiler."""

from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.ops import ATOMICS, OPS, SUBGROUP, Level
from surak.ir.types import BOOL, I32, SCALARS, U64, Type


class IllFormed(Exception):
    pass


def check_kernel(kernel: ir.Kernel, without: Level) -> None:
    """Check types, scopes and definite assignment, and that no operation is of level `without`."""
    for body in (kernel.requires, kernel.body):
        _Checker(without).body(body, set(kernel.params))


def _need(holds: bool, what: str, node: ir.Stmt | ir.Expr) -> None:
    if not holds:
        raise IllFormed(f"{type(node).__name__} from {node.pos}: {what}")


_Defined = set[ir.Var | ir.Array]


def _meet(arrivals: list[_Defined | None]) -> _Defined | None:
    reached = [defined for defined in arrivals if defined is not None]
    return set.intersection(*reached) if reached else None


class _Checker:
    def __init__(self, without: Level) -> None:
        self._without = without
        self._open: dict[ir.Label, list[_Defined | None]] = {}
        self._seen: set[ir.Label] = set()

    def body(self, body: ir.Body, defined: _Defined) -> _Defined | None:
        """What is defined after the body, or None if its end cannot be reached."""
        after: _Defined | None = defined
        for stmt in body:
            _need(after is not None, "it cannot be reached", stmt)
            after = self._stmt(stmt, after or set())
        return after

    def _stmt(self, stmt: ir.Stmt, defined: _Defined) -> _Defined | None:
        for expr in walk.subexpressions(*walk.operands(stmt)):
            self._expr(expr, defined)
        _check_types(stmt)
        match stmt:
            case ir.If():
                return _meet([self.body(body, set(defined)) for body in walk.bodies(stmt)])
            case ir.Block() | ir.Loop() | ir.For():
                return self._labelled(stmt, defined)
            case ir.Exit():
                _need(stmt.label in self._open, "its label does not enclose it", stmt)
                self._open[stmt.label].append(defined)
                return None
            case ir.Declare():
                defined.add(stmt.array)
            case ir.Load() | ir.Store() | ir.Atomic():
                _need(stmt.array in defined, f"{stmt.array.name} is not declared", stmt)
        if (var := walk.target(stmt)) is not None:
            defined.add(var)
        return defined

    def _labelled(self, stmt: ir.Labelled, defined: _Defined) -> _Defined | None:
        _need(stmt.label not in self._seen, "its label is used twice", stmt)
        self._seen.add(stmt.label)
        arrivals = self._open[stmt.label] = []
        if isinstance(stmt, ir.For):
            _need(stmt.counter not in walk.assigned(stmt.body), "its counter is assigned", stmt)
            arrivals.append(defined)
            defined = defined | {stmt.counter}
        end = self.body(stmt.body, defined)
        del self._open[stmt.label]
        return _meet([*arrivals, end] if isinstance(stmt, ir.Block) else arrivals)

    def _expr(self, expr: ir.Expr, defined: _Defined) -> None:
        _need(expr.type in SCALARS, "its type is unresolved", expr)
        match expr:
            case ir.Var():
                _need(expr in defined, f"{expr.name} may be unassigned", expr)
            case ir.Const(value=value, type=type_):
                expected = bool if type_ is BOOL else float if type_.is_float else int
                fits = type_.is_float or type_.min <= value <= type_.max
                _need(type(value) is expected and fits, f"{value!r} is no {type_}", expr)
            case ir.Op():
                _need(expr.name in OPS, f"{expr.name} is not in the table", expr)
                _need(OPS[expr.name].level != self._without, f"{expr.name} is out of place", expr)
                _need(_op_is_typed(expr), f"{expr.name} is ill-typed", expr)


def _op_is_typed(expr: ir.Op) -> bool:
    signature = OPS[expr.name]
    types = [arg.type for arg in expr.args]
    if len(types) != signature.arity or (signature.shape == "select" and types.pop(0) is not BOOL):
        return False
    if types[0] not in signature.types or any(t is not types[0] for t in types):
        return False
    if signature.shape == "convert":
        return expr.name != "bitcast" or expr.type.bits == types[0].bits
    return expr.type is (BOOL if signature.shape == "test" else types[0])


def _check_types(stmt: ir.Stmt) -> None:
    def same(type_: Type, *exprs: ir.Expr | None) -> None:
        _need(all(e is None or e.type is type_ for e in exprs), f"{type_} is expected", stmt)

    if isinstance(stmt, ir.Access):
        rank = stmt.array.rank + (len(stmt.field.axes) if stmt.field else 0)
        _need(len(stmt.index) == rank, "its index has the wrong rank", stmt)
        _need(ir.element_type(stmt) in SCALARS, "it names no scalar", stmt)
        _need(all(i.type.is_integer and i.type.bits >= 32 for i in stmt.index), "bad index", stmt)
    match stmt:
        case ir.Assign():
            same(stmt.target.type, stmt.value)
        case ir.Load():
            same(ir.element_type(stmt), stmt.target)
        case ir.Store():
            same(ir.element_type(stmt), stmt.value)
        case ir.Atomic():
            signature = ATOMICS[stmt.name]
            known = stmt.array.type in signature.types and len(stmt.args) == signature.arity
            _need(known and stmt.array.space != "local", "no such atomic", stmt)
            same(stmt.array.type, stmt.target, *stmt.args)
        case ir.Call():
            same(stmt.callee.result.type, stmt.target)
            for param, arg in zip(stmt.callee.params, stmt.args, strict=True):
                same(param.type, arg)
        case ir.Subgroup() if stmt.args:
            signature, (value, *lane) = SUBGROUP[stmt.name], stmt.args
            _need(
                value.type in signature.types and len(stmt.args) == signature.arity, "no such", stmt
            )
            same(U64 if signature.shape == "convert" else value.type, stmt.target)
            same(I32, *lane)
        case ir.If() | ir.Check():
            same(BOOL, stmt.condition)
        case ir.For():
            _need(stmt.counter.type.is_integer, "its counter is no integer", stmt)
            same(stmt.counter.type, stmt.start, stmt.stop, stmt.step)
    if isinstance(stmt, ir.Check | ir.Print):
        _need(stmt.message.types == tuple(v.type for v in stmt.values), "wrong values", stmt)
