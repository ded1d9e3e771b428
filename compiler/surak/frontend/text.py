"""The text of `print` and of `assert`."""

import ast
from collections.abc import Callable
from typing import Any

from surak.errors import CompileError
from surak.frontend import aggregates, expressions
from surak.frontend.draft import Draft
from surak.frontend.values import NONE, TEMPORARY, Compound, Static, Value
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import BOOL
from surak.position import Pos

_VALUES_SHOWN = 12
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


class _Text:
    """A message under construction."""

    def __init__(self, draft: Draft, pos: Pos) -> None:
        self._draft = draft
        self._pos = pos
        self._parts = [""]
        self._specs: list[str] = []
        self.values: list[ir.Expr] = []

    def words(self, words: str) -> None:
        self._parts[-1] += words

    def value(
        self, value: Value, pos: Pos, spec: str = "", convert: Callable[[Any], str] | None = None
    ) -> None:
        """`convert` is what an f-string's `!r` or `!s` asks for."""
        self._draft.spend(pos)
        items = aggregates.items(self._draft, value, pos)
        if items is not None:
            self._sequence(
                "", [("", item) for item in items], ",)" if len(items) == 1 else ")", pos
            )
        elif isinstance(value, Compound) and value.type.form == "record":
            names = [f"{member.name}=" for member in value.type.members]
            self._sequence(value.type.name, list(zip(names, value.parts, strict=True)), ")", pos)
        elif isinstance(value, Static) and isinstance(value.value, str | int | float | None):
            try:
                self.words(format(convert(value.value) if convert else value.value, spec))
            except (ValueError, TypeError, OverflowError) as error:
                remedy = "Use a value and a format that Python can print."
                raise CompileError(f"this cannot be printed: {error}", pos, remedy) from None
        else:
            self.values.append(self._draft.scalar(value, pos))
            self._specs.append(f"!{spec}" if convert and spec else spec)
            self._parts.append("")

    def _sequence(self, name: str, items: list[tuple[str, Value]], end: str, pos: Pos) -> None:
        self.words(f"{name}(")
        for count, (label, item) in enumerate(items):
            self.words(f"{', ' if count else ''}{label}")
            self.value(item, pos, "", repr)
        self.words(end)

    def node(self, node: ast.expr) -> None:
        draft = self._draft
        if isinstance(node, ast.JoinedStr):
            for part in node.values:
                self.node(part)
        elif isinstance(node, ast.FormattedValue):
            spec = "" if node.format_spec is None else constant_text(draft, node.format_spec)
            value = expressions.value(draft, node.value)
            self.value(value, draft.pos(node), spec, _CONVERSIONS.get(node.conversion))
        else:
            self.value(expressions.value(draft, node), draft.pos(node))

    def message(self, remedy: str = "") -> ir.Message:
        types = tuple(value.type for value in self.values)
        return ir.Message(tuple(self._parts), tuple(self._specs), types, self._pos, remedy)


def constant_text(draft: Draft, node: ast.expr) -> str:
    text = _Text(draft, draft.pos(node))
    text.node(node)
    if text.values:
        raise draft.error("this text must be a constant", node, "Use a string literal.")
    return text.message().parts[0]


def print_call(draft: Draft, node: ast.Call) -> Value:
    settings = {"sep": " ", "end": "\n"}
    for keyword in node.keywords:
        if keyword.arg not in settings:
            raise draft.error("`print` takes only `sep` and `end` here", keyword, "Leave it out.")
        if not (isinstance(keyword.value, ast.Constant) and keyword.value.value is None):
            settings[keyword.arg] = constant_text(draft, keyword.value)
    pos = draft.pos(node)
    text = _Text(draft, pos)
    for count, arg in enumerate(node.args):
        text.words(settings["sep"] if count else "")
        text.node(arg)
    text.words(settings["end"])
    draft.emit(ir.Print(text.message(), tuple(text.values), pos))
    return NONE


def assertion(draft: Draft, node: ast.Assert) -> None:
    test, pos = expressions.condition(draft, node.test), draft.pos(node.test)
    if test is True:
        return
    holds = ir.Const(False, BOOL, pos) if isinstance(test, bool) else test
    text = _Text(draft, pos)
    text.words(f"`{draft.scope.source.text_of(node.test)}` does not hold")
    for count, (name, leaf) in enumerate(list(_named_leaves(holds).items())[:_VALUES_SHOWN]):
        text.words(f"{', ' if count else ' with '}{name} = ")
        text.value(leaf, pos)
    with draft.aside() as on_failure:
        if node.msg is not None:
            text.words(": ")
            text.node(node.msg)
    message = text.message("Pass values that meet the assertion, or correct it.")
    if on_failure:  # as in Python, the message is evaluated only when it is needed
        check = ir.Check(ir.Const(False, BOOL, pos), message, tuple(text.values), pos)
        draft.emit(ir.If(holds, (), (*on_failure, check), pos))
    else:
        draft.emit(ir.Check(holds, message, tuple(text.values), pos))


def _named_leaves(test: ir.Expr) -> dict[str, ir.Expr]:
    """The variables, elements, ids and lengths in a condition, by the user's words for them."""
    leaves: dict[str, ir.Expr] = {}
    for leaf in reversed(list(walk.subexpressions(test))):
        if isinstance(leaf, ir.Extent):
            leaves[f"{leaf.array.name}.shape[{leaf.axis}]"] = leaf
        elif isinstance(leaf, ir.Id):
            leaves[f"{leaf.kind}.{'xyz'[leaf.axis]}"] = leaf
        elif isinstance(leaf, ir.Var) and leaf.type is not BOOL:
            leaves[leaf.pos.snippet if leaf.name == TEMPORARY else leaf.name] = leaf
    return leaves
