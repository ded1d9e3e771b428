"""Finding a function's syntax tree."""

import ast
import dis
import functools
import os
import time
import warnings
from collections import Counter
from dataclasses import dataclass
from types import CodeType

from surak.errors import CompileError
from surak.lang.functions import Definition
from surak.position import Pos

_IMPORTED_AT = time.time()


@dataclass(frozen=True)
class Source:
    definition: Definition
    tree: ast.FunctionDef
    lines: list[str]
    stores: Counter[str]  # how many places bind each local name

    def pos(self, node: ast.AST, caller: Pos | None = None) -> Pos:
        line, start, last_line, end = (
            getattr(node, name) for name in ("lineno", "col_offset", "end_lineno", "end_col_offset")
        )
        text = self.lines[line - 1].rstrip("\r\n")
        end = end if last_line == line else len(text.encode())
        return Pos(self.definition.function.__code__.co_filename, line, start, end, text, caller)


@functools.lru_cache(maxsize=256)
def read(definition: Definition) -> Source:
    code = definition.function.__code__
    if definition.lines is None:
        raise CompileError(
            f"the source of `{code.co_name}` cannot be found ({code.co_filename})",
            Pos(code.co_filename, code.co_firstlineno, 0, 0, ""),
            "Surak compiles from source. Define it in a .py file, in IPython or in Jupyter, rather "
            "than with exec, `python -c` or the plain prompt.",
        )
    text = "".join(definition.lines)
    tree = _definitions(text).get((code.co_name, code.co_firstlineno))
    if tree is None or _was_edited(code, text):
        raise CompileError(
            f"{code.co_filename} has changed since `{code.co_name}` was loaded from it",
            Pos(code.co_filename, code.co_firstlineno, 0, 0, ""),
            "Reload the module, or restart Python.",
        )
    if isinstance(tree, ast.AsyncFunctionDef):
        raise CompileError("kernel code cannot be `async`", definition.pos, "Use a plain `def`.")
    return Source(definition, tree, definition.lines, _count_stores(tree))


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef | ast.AsyncFunctionDef]:
    """A file's functions, by name and by the line at which Python says that each begins."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[ast.AST] = [ast.parse(text)]
    except (SyntaxError, ValueError):
        return {}
    found = {}
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found[node.name, min(n.lineno for n in (node, *node.decorator_list))] = node
        pending.extend(n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
    return found


def _was_edited(code: CodeType, text: str) -> bool:
    """Whether the text is not what the function was compiled from.

    A closure is defined long after its module was loaded, so its file may have been saved since.
    """
    rewritten = any(name.startswith("@py") for name in code.co_names)  # by pytest, for its asserts
    try:
        if rewritten or os.stat(code.co_filename).st_mtime < _IMPORTED_AT:
            return False
        with warnings.catch_warnings(action="ignore"):
            pending = [compile(text, code.co_filename, "exec", dont_inherit=True)]
    except (OSError, SyntaxError):
        return False
    while pending:
        candidate = pending.pop()
        if (candidate.co_name, candidate.co_firstlineno) == (code.co_name, code.co_firstlineno):
            return _fingerprint(candidate) != _fingerprint(code)
        pending.extend(c for c in candidate.co_consts if isinstance(c, CodeType))
    return True


def _fingerprint(code: CodeType) -> object:
    """What an edit would alter, but the way that a notebook compiles its cells would not."""
    kinds = ("BINARY_OP", "COMPARE_OP", "UNARY_", "LOAD_FAST", "STORE_FAST")
    steps = [(i.opname, i.arg) for i in dis.get_instructions(code) if i.opname.startswith(kinds)]
    return code.co_names, [repr(c) for c in code.co_consts if isinstance(c, int | float)], steps


def _count_stores(tree: ast.FunctionDef) -> Counter[str]:
    stores: Counter[str] = Counter()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            stores[node.id] += 1
        elif isinstance(node, ast.arg):
            stores[node.arg] += 1
        elif isinstance(node, ast.MatchAs) and node.name:
            stores[node.name] += 1
    return stores
