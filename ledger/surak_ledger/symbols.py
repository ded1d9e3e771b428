"""Finding `module:name` in a checkout's text, without importing it."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from surak_ledger.checkout import PACKAGES, Checkout, read_source

Function = ast.FunctionDef | ast.AsyncFunctionDef

_KERNEL_DECORATORS = ("kernel", "func", "rare", "as_written")
_POSTCONDITION = re.compile(r"^\s*(?:\"\"\")?post(\[.*\])?:", re.MULTILINE)


class Unusable(Exception):
    """A symbol or a fault is not as a claim describes it."""


@dataclass(frozen=True)
class Module:
    name: str
    path: Path
    text: str
    tree: ast.Module

    @functools.cached_property
    def defined(self) -> list[tuple[str, ast.stmt]]:
        return list(definitions(self.tree))


@functools.cache
def module_named(checkout: Checkout, name: str) -> Module:
    path = checkout.file_of(name)
    if path is None:
        raise Unusable(f"the module {name} does not exist")
    try:
        text = read_source(path)
        return Module(name, path, text, ast.parse(text))
    except (SyntaxError, ValueError, OSError) as error:
        raise Unusable(f"{checkout.relative(path)} cannot be read: {error}") from None


def name_of(node: ast.AST) -> str | None:
    """The one name that a statement defines."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), value=ast.expr()):
            return name
    return None


def definitions(
    scope: ast.AST, prefix: str = "", in_function: bool = False
) -> Iterator[tuple[str, ast.stmt]]:
    """Functions, classes and tables, by dotted name, each before those that it holds."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.expr):
            continue
        name = name_of(node)
        if isinstance(node, Function | ast.ClassDef):
            yield f"{prefix}{name}", node
            yield from definitions(node, f"{prefix}{name}.", isinstance(node, Function))
        elif name and isinstance(node, ast.stmt) and not in_function:
            yield f"{prefix}{name}", node
        else:
            yield from definitions(node, prefix, in_function)


def find(checkout: Checkout, symbol: str) -> tuple[Module, list[ast.stmt]]:
    """There are several definitions where there are overloads, or a property has a setter."""
    module_name, _, name = symbol.partition(":")
    module = module_named(checkout, module_name)
    nodes = [node for dotted, node in module.defined if dotted == name]
    if not nodes:
        raise Unusable(
            f"{symbol} does not exist: {checkout.relative(module.path)} defines no {name}"
        )
    return module, nodes


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def is_table(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign)


def is_kernel_code(node: ast.AST) -> bool:
    """Whether the front end reads this function, which Python then never runs."""
    for decorator in node.decorator_list if isinstance(node, Function) else ():
        called = decorator.func if isinstance(decorator, ast.Call) else decorator
        if ast.unparse(called).rpartition(".")[2] in _KERNEL_DECORATORS:
            return True
    return False


def is_among(symbol: str, ran: Iterable[str]) -> bool:
    """Whether the symbol ran, or a method or a closure inside it."""
    return any(name == symbol or name.startswith(f"{symbol}.") for name in ran)


def contracts(checkout: Checkout) -> Iterator[str]:
    """Every function whose docstring states a postcondition."""
    for package in PACKAGES:
        for name, path in checkout.modules(package):
            if not _POSTCONDITION.search(path.read_text("utf-8", "replace")):
                continue
            for dotted, node in module_named(checkout, name).defined:
                if isinstance(node, Function) and _POSTCONDITION.search(
                    ast.get_docstring(node) or ""
                ):
                    yield f"{name}:{dotted}"
