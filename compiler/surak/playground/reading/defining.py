"""Kernels, helpers and records, made from their syntax. No function gets the code of its body."""

import ast
import typing
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import surak as sk
from surak.lang.records import declaration_of
from surak.playground.reading.evaluating import Evaluator
from surak.playground.reading.text import Text
from surak.position import DEFERRED

_OPERATOR_NAMES = (
    "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift "
    "radd rsub rmul rtruediv rfloordiv rmod rpow rmatmul rand ror rxor rlshift rrshift "
    "neg pos abs invert lt le gt ge eq ne float"
)
_OPERATORS = {f"__{name}__" for name in _OPERATOR_NAMES.split()}


class Definer:
    def __init__(self, text: Text, names: dict[str, Any], evaluator: Evaluator) -> None:
        self._text, self._names, self._evaluator = text, names, evaluator
        self.postpones_annotations = False

    def function(self, node: ast.FunctionDef, *, is_method: bool = False) -> Any:
        if node.name.startswith("__") and not (is_method and node.name in _OPERATORS):
            cause = f"`{node.name}` starts with two underscores, and is no operator"
            raise self._text.error(cause, node, "Use another name.")
        kinds = [sk.func] if is_method else [sk.kernel, sk.func]
        return self._decorator(node, kinds)(self._hollow(node))

    def record(self, node: ast.ClassDef) -> Any:
        if node.bases or node.keywords or node.name.startswith("__"):
            raise self._text.error("a record here has no bases", node, "List its fields in full.")
        members: dict[str, Any] = {"__annotations__": {}, "__module__": self._names["__name__"]}
        for member in node.body:
            self._add_member(members, member)
        record = self._decorator(node, [sk.record])(type(node.name, (), members))
        declaration = declaration_of(record)
        assert declaration is not None
        declaration.global_names, declaration.frame_names = self._names, {}
        return record

    def _add_member(self, members: dict[str, Any], node: ast.stmt) -> None:
        match node:
            case ast.AnnAssign(target=ast.Name(id=name)):
                kind = self._annotation(node.annotation)
                kind = typing.ForwardRef(kind) if isinstance(kind, str) else kind
                members["__annotations__"][name] = kind
                if node.value is not None:
                    members[name] = self._evaluator.value(node.value)
            case ast.FunctionDef():
                members[node.name] = self.function(node, is_method=True)
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case _:
                remedy = "Write fields as `name: type`, and mark methods with @sk.func."
                raise self._text.error("a record holds only fields and helpers", node, remedy)

    def _annotation(self, node: ast.expr) -> Any:
        return ast.unparse(node) if self.postpones_annotations else self._evaluator.value(node)

    def _decorator(self, node: ast.FunctionDef | ast.ClassDef, kinds: list[Any]) -> Any:
        written = node.decorator_list[0] if len(node.decorator_list) == 1 else None
        call = written if isinstance(written, ast.Call) else None
        decorator: Any = written and self._evaluator.value(call.func if call else written)
        if not any(decorator is kind for kind in kinds) or getattr(node, "type_params", None):
            marks = " or ".join(f"@sk.{kind.__name__}" for kind in kinds)
            remedy = "The playground runs no Python functions. Put other code at the top level."
            raise self._text.error(f"`{node.name}` must be marked with just {marks}", node, remedy)
        assert written is not None and decorator is not None
        DEFERRED.set(self._text.pos(written))
        if call and call.args:
            raise self._text.error("options are given by keyword", call, "Name each option.")
        return partial(decorator, **(self._evaluator.keywords(call) if call else {}))

    def _hollow(self, node: ast.FunctionDef) -> FunctionType:
        """A function with the signature and the place of the one written, that does nothing."""
        value, args = self._evaluator.value, node.args
        first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
        code = _empty_code(args).replace(
            co_name=node.name,
            co_qualname=node.name,
            co_filename=self._text.file,
            co_firstlineno=first_line,
        )
        function = FunctionType(code, self._names, None, tuple(map(value, args.defaults)) or None)
        named = zip(args.kwonlyargs, args.kw_defaults, strict=True)
        function.__kwdefaults__ = {arg.arg: value(given) for arg, given in named if given}
        written = {a.arg: a.annotation for a in (*args.posonlyargs, *args.args, *args.kwonlyargs)}
        function.__annotations__ = {
            name: self._annotation(annotation)
            for name, annotation in {**written, "return": node.returns}.items()
            if annotation is not None
        }
        return function


def _empty_code(args: ast.arguments) -> CodeType:
    def bare(given: list[ast.arg]) -> list[ast.arg]:
        return [ast.arg(arg.arg) for arg in given]

    plain = ast.arguments(
        bare(args.posonlyargs),
        bare(args.args),
        args.vararg and ast.arg(args.vararg.arg),
        bare(args.kwonlyargs),
        [None] * len(args.kwonlyargs),
        args.kwarg and ast.arg(args.kwarg.arg),
        [],
    )
    tree = ast.fix_missing_locations(ast.Expression(ast.Lambda(plain, ast.Constant(None))))
    constants = compile(tree, "", "eval", dont_inherit=True).co_consts
    return next(each for each in constants if isinstance(each, CodeType))
