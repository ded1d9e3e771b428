"""Random IR, dense in what the passes look for: few variables, small constants, many exits."""

import random

from surak.ir import build, messages, walk
from surak.ir import nodes as ir
from surak.ir.types import BOOL, I32, I64, U8
from surak.position import NOWHERE

_CONSTANTS = (0, 0, 1, 1, 2, 3, 8, -1, -2, I32.max, I32.min)
_DEPTH = 3


def draw_kernel(seed: int) -> ir.Kernel:
    """A well-formed kernel without guards. The same seed gives the same one."""
    return _Drawer(random.Random(seed)).kernel(f"seed {seed}")


class _Drawer:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._array = ir.Array("a", I32, 1, "global", None, NOWHERE)
        self._params = [ir.Var(name, I32) for name in "mn"]
        self._variables = [ir.Var(name, I32) for name in "xyz"]
        self._flag = ir.Var("flag", BOOL)
        self._readable: list[ir.Expr] = [*self._params, ir.Extent(self._array, 0, I32)]
        self._readable.append(ir.Id("global_idx", 0, I32))
        self._labels: list[ir.Label] = []

    def kernel(self, name: str) -> ir.Kernel:
        start = [ir.Assign(var, self._number(0), NOWHERE) for var in self._variables]
        test = build.op("lt", self._number(0), self._number(0))
        start.append(ir.Assign(self._flag, test, NOWHERE))
        self._readable += self._variables * 2
        body = (*start, self._block(_DEPTH), *map(self._store, self._variables[:2]))
        params: tuple[ir.Var | ir.Array, ...] = (self._array, *self._params)
        return ir.Kernel(name, params, (), _reachable(body), I32, NOWHERE)

    def _number(self, depth: int) -> ir.Expr:
        choose = self._chance.choice
        if depth == 0 or self._chance.random() < 0.4:
            is_constant = self._chance.random() < 0.3
            return ir.Const(choose(_CONSTANTS), I32) if is_constant else choose(self._readable)
        a, b = self._number(depth - 1), self._number(depth - 1)
        match choose(("sum", "sum", "extreme", "scaled", "unary", "cast", "select")):
            case "sum":
                return build.op(choose(("add", "sub")), a, b)
            case "extreme":
                return build.op(choose(("min", "max")), a, b)
            case "scaled":
                return build.op(choose(("mul", "floordiv", "mod", "shl", "shr")), a, choose((1, 3)))
            case "unary":
                return build.op(choose(("neg", "abs")), a)
            case "cast":
                return build.cast(build.cast(a, choose((U8, I64))), I32)
        return build.op("select", self._condition(0), a, b)

    def _comparison(self) -> ir.Expr:
        name = self._chance.choice(("lt", "lt", "le", "le", "eq", "ne"))
        return build.op(name, self._number(self._chance.randrange(2)), self._number(0))

    def _condition(self, depth: int = 1) -> ir.Expr:
        kind = self._chance.choice(("flag", "test", "test", "test", *("and", "or", "not") * depth))
        if kind in ("flag", "test"):
            return self._flag if kind == "flag" else self._comparison()
        return build.op(kind, *(self._condition(0) for _ in range(1 if kind == "not" else 2)))

    def _store(self, value: ir.Expr) -> ir.Stmt:
        return ir.Store(self._array, (self._number(self._chance.randrange(2)),), value, NOWHERE)

    def _check(self, condition: ir.Expr) -> ir.Stmt:
        message = messages.message(f"check {self._chance.random()}", (), NOWHERE, "")
        return ir.Check(condition, message, (), NOWHERE)

    def _body(self, depth: int) -> ir.Body:
        body = [self._statement(depth) for _ in range(self._chance.randint(1, 3))]
        if self._chance.random() < 0.25:
            body.append(ir.Exit(self._chance.choice(self._labels), NOWHERE))
        return _reachable(tuple(body))

    def _statement(self, depth: int) -> ir.Stmt:
        choose = self._chance.choice
        nested = ("if", "if", "if", "if", "block", "for", "while") if depth else ()
        var = choose(self._variables)
        match choose(("assign", "step", "flag", "load", "store", "check", *nested)):
            case "assign":
                return ir.Assign(var, self._number(2), NOWHERE)
            case "step":
                return ir.Assign(var, build.op("add", var, choose((1, -1, 2))), NOWHERE)
            case "flag":
                return ir.Assign(self._flag, self._condition(), NOWHERE)
            case "load":
                return ir.Load(var, self._array, (self._number(1),), NOWHERE)
            case "store":
                return self._store(self._number(1))
            case "check":
                return self._check(self._condition())
            case "if":
                otherwise = self._body(depth - 1) if self._chance.random() < 0.5 else ()
                return ir.If(self._condition(), self._body(depth - 1), otherwise, NOWHERE)
            case "block":
                return self._block(depth)
            case "for":
                return self._for(depth)
        label = ir.Label("while")
        test = ir.If(self._condition(), (ir.Exit(label, NOWHERE),), (), NOWHERE)
        return ir.Loop(label, (test, *self._inside(label, depth)), NOWHERE)

    def _inside(self, label: ir.Label, depth: int) -> ir.Body:
        self._labels.append(label)
        body = self._body(depth - 1)
        self._labels.pop()
        return body

    def _block(self, depth: int) -> ir.Stmt:
        label = ir.Label("block")
        return ir.Block(label, self._inside(label, depth), NOWHERE)

    def _for(self, depth: int) -> ir.Stmt:
        label, counter = ir.Label("for"), ir.Var("counter", I32)
        start, stop = self._number(1), self._number(1)
        step = ir.Const(self._chance.choice((1, 1, -1, 2, -3)), I32)
        self._readable += [counter] * 3
        body = self._inside(label, depth)
        del self._readable[-3:]
        return ir.For(label, counter, start, stop, step, body, NOWHERE)


def _reachable(body: ir.Body) -> ir.Body:
    ends = (k + 1 for k, stmt in enumerate(body) if not walk.falls_through((stmt,)))
    return body[: next(ends, len(body))]
