"""Seeing what runs. Each function of a watched module is compiled with a first step that says so.

That costs one call of `set.add`, where a profile hook would slow every call in the process.
"""

import ast
import builtins
import contextlib
import functools
import sys
from collections.abc import Container, Iterator, Mapping
from types import ModuleType
from typing import Any

from surak_ledger import symbols

ran: set[str] = set()
"""The symbols that have run in this process, other than while a module was being imported."""

ran_early: set[str] = set()
"""Those that ran while modules were imported or tests collected."""

_RAN, _READ = "__ledger_ran__", "__ledger_read__"


def install() -> None:
    vars(builtins).update({_RAN: ran.add, _READ: _note_read})


@contextlib.contextmanager
def not_counted() -> Iterator[None]:
    before = set(ran)
    try:
        yield
    finally:
        ran_early.update(ran)
        ran.intersection_update(before)


def _note_read(value: object, *tables: str) -> object:
    for symbol in tables:
        module, _, name = symbol.partition(":")
        with contextlib.suppress(KeyError, AttributeError):
            owner: object = sys.modules[module]
            if functools.reduce(getattr, name.split("."), owner) is value:
                ran.add(symbol)
    return value


def watch_front_end(module: ModuleType) -> None:
    """Kernel code counts as run when the front end reads it."""
    if module.__name__ != "surak.frontend.source":
        return
    read = module.read

    @functools.wraps(read)
    def watched(definition: Any) -> Any:
        function = definition.function
        ran.add(f"{function.__module__}:{function.__qualname__.replace('<locals>.', '')}")
        return read(definition)

    vars(module)["read"] = watched


def statements(node: ast.AST, in_function: bool = False) -> Iterator[ast.stmt]:
    """Those that can have a probe of their own: in functions, and not in kernel code."""
    for child in ast.iter_child_nodes(node):
        if not symbols.is_kernel_code(child) and not isinstance(child, ast.expr):
            if in_function and isinstance(child, ast.stmt):
                yield child
            yield from statements(child, in_function or isinstance(child, symbols.Function))


def site(module: str, statement: ast.stmt) -> str:
    return f"{module}@{statement.lineno}.{statement.col_offset}"


def instrument(
    tree: ast.Module, module: str | None, tables: Mapping[str, list[str]], sites: Container[str]
) -> ast.Module:
    """Probe each read of a table's last name, and the functions and `sites` of a given module."""
    names = {node: f"{module}:{name}" for name, node in symbols.definitions(tree) if module}
    placed = {node: site(module, node) for node in statements(tree)} if module and sites else {}
    _Prober(names, tables, {n: name for n, name in placed.items() if name in sites}).visit(tree)
    return tree


def _call(function: str, at: ast.expr | ast.stmt, *arguments: ast.expr | str) -> ast.Call:
    values = [ast.Constant(a) if isinstance(a, str) else a for a in arguments]
    call = ast.Call(ast.Name(function, ast.Load()), values, [])
    return ast.fix_missing_locations(ast.copy_location(call, at))


def _step(before: ast.stmt, name: str) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call(_RAN, before, name)), before)


class _Prober(ast.NodeTransformer):
    def __init__(
        self,
        names: Mapping[ast.stmt, str],
        tables: Mapping[str, list[str]],
        sites: Mapping[ast.stmt, str],
    ) -> None:
        self.names, self.tables, self.sites = names, tables, sites
        self.symbol: str | None = None

    def visit(self, node: Any) -> Any:
        # A pattern cannot hold a call, and the front end compares a kernel's code with its text.
        if isinstance(node, ast.pattern) or symbols.is_kernel_code(node):
            return node
        outer, self.symbol = self.symbol, self.names.get(node, self.symbol)
        self._visit_parts(node)
        if self.symbol:
            self._probe(node, self.symbol)
        self.symbol = outer
        if node in self.sites:
            return [_step(node, self.sites[node]), node]
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            name = node.id if isinstance(node, ast.Name) else node.attr
            if name in self.tables:
                return _call(_READ, node, node, *self.tables[name])
        return node

    def _visit_parts(self, node: ast.AST) -> None:
        """Not annotations, whose text dataclasses and the front end read."""
        parts = vars(node)
        kept = {key: parts.pop(key) for key in parts.keys() & {"annotation", "returns"}}
        self.generic_visit(node)
        parts.update(kept)

    def _probe(self, node: ast.AST, symbol: str) -> None:
        if isinstance(node, symbols.Function):
            node.body.insert(ast.get_docstring(node) is not None, _step(node.body[0], symbol))
        elif isinstance(node, ast.Lambda):
            either = ast.BoolOp(ast.Or(), [_call(_RAN, node.body, symbol), node.body])
            node.body = ast.copy_location(either, node.body)
