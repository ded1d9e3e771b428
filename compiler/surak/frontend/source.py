"""Finding a function's syntax tree."""

import ast
import functools
import os
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FunctionType

from surak.errors import CompileError
from surak.lang.functions import Definition
from surak.position import Pos

_IMPORTED_AT = time.time()
_CLOCK_SLACK = 2.0  # seconds by which a file system's clock may lag

_Scopes = tuple[ast.AST, ...]


@dataclass(frozen=True)
class Source:
    definition: Definition
    tree: ast.FunctionDef
    lines: list[str]
    stores: Counter[str]  # how many places bind each local name
    returns: list[ast.Return]
    outer_names: frozenset[str]  # the locals of the functions around it
    class_name: str  # of the nearest class around it

    def pos(self, node: ast.AST, caller: Pos | None = None) -> Pos:
        line, start, last_line, end = (
            getattr(node, name) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")
        )
        text = _without_ending(self.lines[line - 1])
        end = end if last_line == line else len(text.encode())
        return Pos(self.definition.function.__code__.co_filename, line, start, end, text, caller)

    def text_of(self, node: ast.expr) -> str:
        """An expression as it is written, on one line."""
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        return " ".join(b"".join(lines)[node.col_offset :].decode().split())

    def mangled(self, name: str) -> str:
        """A name as Python looks it up: inside a class, `__x` is private to it."""
        owner = self.class_name.lstrip("_")
        is_private = owner and name.startswith("__") and not name.endswith("__")
        return f"_{owner}{name}" if is_private else name


@functools.lru_cache(maxsize=64)
def _without_ending(line: str) -> str:
    """Cached, or each node of a long line would hold a copy of it."""
    return line.rstrip("\r\n")


@functools.lru_cache(maxsize=256)
def read(definition: Definition) -> Source:
    code = definition.function.__code__
    where = Pos(code.co_filename, code.co_firstlineno, 0, 0, "")
    if definition.lines is None:
        raise CompileError(
            f"the source of `{code.co_name}` cannot be found ({code.co_filename})",
            where,
            "Surak compiles from source. Define it in a .py file, in IPython or in Jupyter, rather "
            "than with exec, `python -c` or the plain prompt.",
        )
    text = "".join(definition.lines)
    scopes = _definitions(text).get((code.co_name, code.co_firstlineno))
    if scopes is None or _was_edited(definition.function, text):
        cause = f"{code.co_filename} has changed since `{code.co_name}` was loaded from it"
        raise CompileError(cause, where, "Reload the module, or restart Python.")
    *around, tree = scopes
    if not isinstance(tree, ast.FunctionDef):
        raise CompileError("kernel code cannot be `async`", definition.pos, "Use a plain `def`.")
    classes = [scope.name for scope in around if isinstance(scope, ast.ClassDef)]
    functions = [scope for scope in around if not isinstance(scope, ast.ClassDef)]
    return Source(
        definition,
        tree,
        definition.lines,
        _count_stores(tree),
        [node for node in _own_nodes(tree) if isinstance(node, ast.Return)],
        frozenset(name for function in functions for name in _count_stores(function)),
        classes[-1] if classes else "",
    )


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], _Scopes]:
    """A file's functions, by name and first line, each after the scopes that hold it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[tuple[ast.AST, _Scopes]] = [(ast.parse(text), ())]
    except (SyntaxError, ValueError):
        return {}
    found = {}
    while pending:
        node, scopes = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            scopes = (*scopes, node)
            found[node.name, min(n.lineno for n in (node, *node.decorator_list))] = scopes
        inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        pending.extend((child, scopes) for child in inner)
    return found


def _was_edited(function: FunctionType, text: str) -> bool:
    """Whether the text is not what the function was compiled from.

    A closure is defined long after its module was loaded, so its file may have been saved since.
    """
    code = function.__code__
    is_rewritten = any(name.startswith("@py") for name in code.co_names)  # by pytest, for asserts
    if is_rewritten or function.__globals__.get("__file__") != code.co_filename:
        return False
    try:
        status = os.stat(code.co_filename)
    except OSError:
        return False
    if max(status.st_mtime, status.st_ctime) < _IMPORTED_AT - _CLOCK_SLACK:
        return False
    return code not in _compiled_functions(text, code.co_filename)


@functools.lru_cache(maxsize=16)
def _compiled_functions(text: str, file: str) -> list[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            found = [compile(text, file, "exec", dont_inherit=True)]
    except SyntaxError:
        return []
    for code in found:  # grows while it is read
        found.extend(inner for inner in code.co_consts if isinstance(inner, CodeType))
    return found


def _own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    """A function's nodes, but not those inside the functions and classes that it defines."""
    pending = list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
            pending.extend(ast.iter_child_nodes(node))


def _count_stores(function: ast.AST) -> Counter[str]:
    stores: Counter[str] = Counter()
    for node in _own_nodes(function):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            stores[node.id] += 1
        elif isinstance(node, ast.arg):
            stores[node.arg] += 1
        elif isinstance(node, ast.MatchAs | ast.ClassDef) and node.name:
            stores[node.name] += 1
    return stores
