"""Small wrong edits to the linked modules, made by rule."""

import ast
import random
import re
from collections.abc import Iterator, Sequence

from surak_ledger import probes, symbols
from surak_ledger.checkout import Checkout, in_compiler
from surak_ledger.claims import Claim
from surak_ledger.plan import Mutant
from surak_ledger.symbols import Module

_OPERATORS: dict[type[ast.AST], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
}
_COMPARISONS: dict[type[ast.AST], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_NOT_BEHAVIOUR = ("annotation", "returns", "decorator_list", "bases", "pattern", "msg")
_DROPPABLE = ast.Expr | ast.AugAssign | ast.Raise | ast.Break | ast.Continue

_Code = ast.expr | ast.stmt


def of_claims(checkout: Checkout, claims: Sequence[Claim]) -> list[Mutant]:
    named = {s for claim in claims for link in claim.links for s in link.symbols if in_compiler(s)}
    modules = sorted({symbol.partition(":")[0] for symbol in named})
    return [
        m for name in modules for m in of_module(checkout, symbols.module_named(checkout, name))
    ]


def sample(mutants: list[Mutant], size: int | None, seed: int) -> list[Mutant]:
    if size is None or size >= len(mutants):
        return mutants
    return [mutants[k] for k in sorted(random.Random(seed).sample(range(len(mutants)), size))]


def of_module(checkout: Checkout, module: Module) -> Iterator[Mutant]:
    lines = module.text.split("\n")
    starts = [0, *(match.end() for match in re.finditer("\n", module.text))]
    names = {node: f"{module.name}:{name}" for name, node in symbols.definitions(module.tree)}
    file, probed = checkout.relative(module.path), set(probes.statements(module.tree))

    def offset(line: int | None, byte: int | None) -> int:
        assert line
        return starts[line - 1] + len(lines[line - 1].encode()[:byte].decode())

    def walk(node: ast.AST, symbol: str | None, site: str) -> Iterator[Mutant]:
        if isinstance(node, ast.stmt):
            symbol = names.get(node, symbol)
            site = probes.site(module.name, node) if node in probed else ""
        for old, new in _edits(node) if symbol else ():
            start, end = (
                offset(old.lineno, old.col_offset),
                offset(old.end_lineno, old.end_col_offset),
            )
            was = module.text[start:end]
            yield Mutant(file, old.lineno, str(symbol), was, ast.unparse(new), start, end, site)
        for child in _behaviour(node):
            yield from walk(child, symbol, site)

    return walk(module.tree, None, "")


def replacement(mutant: Mutant) -> str:
    """The mutant's text, bound as tightly and, if it can be, on as many lines as the original."""
    padding = "\n" * mutant.old.count("\n")
    is_expression = isinstance(ast.parse(mutant.new).body[0], ast.Expr)
    return f"({mutant.new}{padding})" if is_expression else mutant.new + padding


def _behaviour(node: ast.AST) -> Iterator[ast.AST]:
    """A node's children, without types and the text of messages."""
    if isinstance(node, ast.JoinedStr | ast.Raise):
        return
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("isinstance", "issubclass"):
        yield node.args[0]
        return
    for field, value in ast.iter_fields(node):
        if field not in _NOT_BEHAVIOUR:
            values = value if isinstance(value, list) else [value]
            yield from (child for child in values if isinstance(child, ast.AST))


def _edits(node: ast.AST) -> Iterator[tuple[_Code, _Code]]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            yield node, ast.BinOp(left, _OPERATORS[type(op)](), right)
        case ast.AugAssign(target, op, value) if type(op) in _OPERATORS:
            yield node, ast.AugAssign(target, _OPERATORS[type(op)](), value)
        case ast.Compare(left, ops, rest):
            for k, each in enumerate(ops):
                yield (
                    node,
                    ast.Compare(left, [*ops[:k], _COMPARISONS[type(each)](), *ops[k + 1 :]], rest),
                )
        case ast.BoolOp(op, values):
            yield node, ast.BoolOp(ast.And() if isinstance(op, ast.Or) else ast.Or(), values)
        case ast.UnaryOp(_, operand) if not isinstance(node.op, ast.UAdd):
            yield node, operand
        case ast.Constant(bool(truth)):
            yield node, ast.Constant(not truth)
        case ast.Constant(int(number) | float(number)):
            yield node, ast.Constant(number + 1 if number + 1 != number else number / 2)
        case ast.Name(name, ast.Load()) if name in _OPPOSITES:
            yield node, ast.Name(_OPPOSITES[name])
        case ast.If(test) | ast.IfExp(test) | ast.While(test):
            yield from _negated(test)
        case ast.comprehension(ifs=tests):
            yield from _negated(*tests)
    if isinstance(node, ast.stmt) and _can_drop(node):
        yield node, ast.Pass()


def _negated(*tests: ast.expr) -> Iterator[tuple[_Code, _Code]]:
    """Leaves out those that another rule negates, which would count one easy kill twice."""
    for test in tests:
        match test:
            case ast.UnaryOp(ast.Not()):
                pass
            case ast.Compare(ops=[ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot()]):
                pass
            case ast.Compare(ops=[ast.In() | ast.NotIn()]):
                pass
            case _:
                yield test, ast.UnaryOp(ast.Not(), test)


def _can_drop(node: ast.stmt) -> bool:
    """Without a plain assignment the next use is a NameError, which any test would notice."""
    if isinstance(node, ast.Assign):
        return isinstance(node.targets[0], ast.Attribute | ast.Subscript)
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, _DROPPABLE) and not is_docstring
