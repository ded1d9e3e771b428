"""Reads integer kernel code into the model's tree, so that a generator can be written as text.

`T` is the index type, which bare numbers and the arrays' elements have too. A record's fields are
`f0`, `f1` and so on.
"""

import ast
from collections.abc import Sequence

from surak_conformance.kernels.build import convert, literal, operation
from surak_models.kernels import tree
from surak_models.kernels.tree import Expression
from surak_models.operations.scalars import INTEGERS

RECORD = "Pair"

_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "//"}
_OPERATORS |= {ast.Mod: "%", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.Invert: "~"}
_OPERATORS |= {ast.LShift: "<<", ast.RShift: ">>", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">"}
_OPERATORS |= {ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=", ast.USub: "neg", ast.Not: "not"}
_OPERATORS |= {ast.And: "and", ast.Or: "or"}


class Reader:
    def __init__(self, index_type: str, arguments: Sequence[tree.Argument]) -> None:
        self._t = index_type
        self._types = {a.name: a.type for a in arguments if not isinstance(a, tree.Alias)}

    def read(self, lines: Sequence[str]) -> tree.Block:
        return self._block(ast.parse("\n".join(lines)).body)

    def _block(self, nodes: Sequence[ast.stmt]) -> tree.Block:
        return tuple(self._statement(node) for node in nodes if not isinstance(node, ast.Pass))

    def _statement(self, node: ast.stmt) -> tree.Statement:
        match node:
            case ast.Assign([target], value):
                return self._assignment(target, value)
            case ast.AugAssign(target, op, value):
                place = self._place(target)
                return tree.Assign(place, self._as(place.type, value), _OPERATORS[type(op)])
            case ast.If(test, body, otherwise):
                return tree.If(self._value(test), self._block(body), self._block(otherwise))
            case ast.While(test, body, otherwise):
                return tree.While(self._value(test), self._block(body), self._block(otherwise))
            case ast.For(target, ast.Call(args=args), body, otherwise):
                counter = tree.Name(self._t, ast.unparse(target))
                bounds = tuple(self._as(self._t, arg) for arg in args)
                return tree.For(counter, bounds, self._block(body), self._block(otherwise))
            case ast.Assert(test):
                return tree.Assert(self._value(test))
            case ast.Expr(ast.Call(ast.Name("barrier"))):
                return tree.Barrier()
            case ast.Expr(ast.Call(ast.Name("subgroup_barrier"))):
                return tree.Subgroup("barrier")
            case ast.Expr(call) if isinstance(atomic := self._value(call), tree.Atomic):
                return tree.Discard(atomic)
            case ast.Break() | ast.Continue() | ast.Return():
                return tree.Jump(ast.unparse(node))
        raise ValueError(ast.unparse(node))

    def _assignment(self, target: ast.expr, value: ast.expr) -> tree.Statement:
        name = ast.unparse(target)
        match value:
            case ast.Call(ast.Name("shared" | "local" as space), [ast.Name(t), *shape]):
                self._types[name] = t = self._type(t)
                return tree.Declare(name, space, t, tuple(map(ast.literal_eval, shape)))
            case ast.Call(ast.Name(call), args) if call.startswith("subgroup_") and args:
                operands = tuple(map(self._value, args))
                result = tree.Name(self._types.setdefault(name, operands[0].type), name)
                return tree.Subgroup(call.removeprefix("subgroup_"), result, operands)
        if isinstance(target, ast.Name):
            self._types.setdefault(name, self._value(value).type)
        place = self._place(target)
        return tree.Assign(place, self._as(place.type, value))

    def _type(self, name: str) -> str:
        return self._t if name == "T" else name

    def _place(self, node: ast.expr) -> tree.Place:
        place = self._value(node)
        assert isinstance(place, tree.Place), ast.unparse(node)
        return place

    def _as(self, t: str, node: ast.expr) -> Expression:
        value = self._value(node)
        return literal(t, value.value) if isinstance(value, tree.Literal) else convert(t, value)

    def _operation(self, name: str, *nodes: ast.expr) -> Expression:
        values = [self._value(node) for node in nodes]
        if all(isinstance(value, tree.Literal) for value in values):
            return operation(name, *values)
        return operation(name, *(x.value if isinstance(x, tree.Literal) else x for x in values))

    def _value(self, node: ast.expr) -> Expression:
        match node:
            case ast.Constant(int(number)):
                return literal("bool" if isinstance(number, bool) else self._t, number)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return literal(self._t, -number)
            case ast.Name(name):
                return tree.Name(self._types.get(name, self._t), name)
            case ast.Attribute(ast.Name(), "x" | "y"):
                return tree.Id(self._t, ast.unparse(node))
            case ast.Attribute(whole, field):
                return tree.Part(self._t, self._place(whole), int(field[1:]))
            case ast.Subscript(ast.Name(name), index):
                axes = index.elts if isinstance(index, ast.Tuple) else [index]
                indices = tuple(map(self._value, axes))
                return tree.Element(self._types.get(name, self._t), name, indices)
            case ast.UnaryOp(op, operand):
                return self._operation(_OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right):
                return self._operation(_OPERATORS[type(op)], left, right)
            case ast.Compare(left, [comparison], [right]):
                return self._operation(_OPERATORS[type(comparison)], left, right)
            case ast.Compare(low, [ast.LtE(), ast.Lt()], [middle, high]):
                return tree.Between(*(self._as(self._t, x) for x in (low, middle, high)))
            case ast.BoolOp(op, [left, right]):
                return tree.Logic(_OPERATORS[type(op)], self._value(left), self._value(right))
            case ast.IfExp(test, then, otherwise):
                arms = (self._as(self._t, x) for x in (then, otherwise))
                return tree.Choice(self._t, self._value(test), *arms)
            case ast.Call(ast.Name(name), args):
                return self._call(self._type(name), args)
        raise ValueError(ast.unparse(node))

    def _call(self, name: str, args: Sequence[ast.expr]) -> Expression:
        if not args:
            return tree.Id(self._t, f"{name}()")
        if name in INTEGERS:
            return self._as(name, args[0])
        if name == "len":
            axis = ast.literal_eval(args[1]) if args[1:] else 0
            return tree.Length(self._t, ast.unparse(args[0]), axis)
        if name == RECORD:
            return tree.Build(RECORD, tuple(self._as(self._t, arg) for arg in args))
        if name.startswith("atomic_"):
            element, operand = self._value(args[0]), self._as(self._t, args[1])
            assert isinstance(element, tree.Element)
            return tree.Atomic(self._t, name.removeprefix("atomic_"), element, (operand,))
        return self._operation(name, *args)
