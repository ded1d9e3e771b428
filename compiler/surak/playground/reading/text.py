"""A program's text, its syntax tree, and errors that point into it."""

import ast
import io
import linecache
import warnings

from surak.errors import Error
from surak.playground import caps
from surak.position import NOWHERE, Pos

_HIDDEN = "The playground does not reach into Python's own objects. Use another name."


class ProgramError(Error):
    """The code around the kernels is wrong, or is more than the playground reads."""


class Text:
    def __init__(self, text: str, file: str) -> None:
        if len(text) > caps.TEXT_CHARACTERS:
            cause = f"the program is longer than {caps.TEXT_CHARACTERS:,} characters"
            raise ProgramError(cause, NOWHERE, "Shorten it, or run it with Python.")
        text = text.removeprefix("\ufeff").encode(errors="replace").decode()
        self.file, self.lines = file, io.StringIO(text, newline=None).readlines()
        self.tree = self._parsed("".join(self.lines))
        self.refuse_hidden_names(self.tree)
        linecache.cache[file] = len(text), None, self.lines, file

    def _parsed(self, text: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, self.file)
                # Only for the errors that the parser leaves, such as a `break` with no loop.
                compile(tree, self.file, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise ProgramError(error.msg, self._place(error), "Correct the Python.") from None
        except (ValueError, RecursionError, MemoryError) as error:
            cause = f"Python cannot parse this: {error or 'it nests too deeply'}"
            raise ProgramError(cause, NOWHERE, "Write it more plainly.") from None
        return tree

    def _place(self, error: SyntaxError) -> Pos:
        """A syntax error counts characters, from 1."""
        line = min(error.lineno or 1, len(self.lines))
        text = self._line(line)
        start = min(max((error.offset or 1) - 1, 0), max(len(text) - 1, 0))
        end = (error.end_offset or 0) - 1 if error.end_lineno == line else len(text)
        first, last = (len(text[:at].encode()) for at in (start, max(end, start + 1)))
        return Pos(self.file, line, first, last, text)

    def _line(self, number: int) -> str:
        return "".join(self.lines[number - 1 : number]).rstrip("\n")

    def pos(self, node: ast.AST) -> Pos:
        spans = (getattr(node, name) for name in node._attributes)
        line, start, last_line, end = spans
        text = self._line(line)
        return Pos(self.file, line, start, end if last_line == line else len(text.encode()), text)

    def error(self, cause: str, node: ast.AST, remedy: str) -> ProgramError:
        return ProgramError(cause, self.pos(node), remedy)

    def refuse_hidden_names(self, tree: ast.AST) -> None:
        """Nothing that is offered has such a name, and Python gives many of them a meaning."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
                raise self.error(f"`.{node.attr}` starts with an underscore", node, _HIDDEN)
            name = node.id if isinstance(node, ast.Name) else getattr(node, "arg", None) or ""
            if name.startswith("__") and (name != "__name__" or _is_bound(node)):
                raise self.error(f"`{name}` starts with two underscores", node, _HIDDEN)


def _is_bound(node: ast.AST) -> bool:
    return not isinstance(getattr(node, "ctx", None), ast.Load)
