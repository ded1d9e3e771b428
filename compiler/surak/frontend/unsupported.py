"""What to say about Python that a kernel cannot hold."""

import ast

from surak.errors import CompileError
from surak.position import Pos

_ARRAY = "Use a tuple, or declare an array with sk.local(T, n) and fill it in a loop."
_HELPER = "Define it outside the kernel, with `def` and @sk.func."
_ASSERT = "Use `assert`: a failure raises sk.KernelFault from the launch."
_OUTPUT = "Write results to an array that is passed as an argument."

NUMBAS = "It is Numba's. docs/from-numba.md says what to write instead."

_ADVICE: dict[tuple[type[ast.AST], ...], tuple[str, str]] = {
    (ast.List, ast.ListComp): ("a list", _ARRAY),
    (ast.Set, ast.SetComp): ("a set", _ARRAY),
    (ast.Dict, ast.DictComp): ("a dict", _ARRAY),
    (ast.GeneratorExp,): ("a generator expression", "Write a `for` loop over a range."),
    (ast.Lambda,): ("a lambda", _HELPER),
    (ast.FunctionDef, ast.AsyncFunctionDef): ("a nested function", _HELPER),
    (ast.ClassDef,): ("a class definition", "Define it outside the kernel."),
    (ast.Try, ast.TryStar): ("`try`", "Test for the case with an `if`. " + _ASSERT),
    (ast.Raise,): ("`raise`", _ASSERT),
    (ast.With,): ("`with`", "Do that work on the host, around the launch."),
    (ast.Import, ast.ImportFrom): ("`import`", "Import at the top of the file."),
    (ast.Global, ast.Nonlocal): ("assigning an outer name", _OUTPUT),
    (ast.Yield, ast.YieldFrom): ("`yield`", _OUTPUT),
    (ast.Delete,): ("`del`", "Leave it out: variables cost nothing once they are unused."),
    (ast.Slice,): ("a slice", "Index one element at a time, or pass a view as the argument."),
    (ast.Starred,): ("unpacking with `*`", "Write the items out."),
    (ast.NamedExpr,): ("`:=`", "Assign in a statement of its own."),
    (ast.JoinedStr,): ("an f-string outside `print` or `assert`", "Format text on the host."),
    (ast.MatMult,): ("`@`", "Write the product as a loop over elements."),
    (ast.Is, ast.IsNot): ("`is` with anything but None", "Compare with == or !=."),
    (ast.In, ast.NotIn): ("`in` with anything but a tuple", "Write comparisons, or a loop."),
}


def unsupported(node: ast.AST, pos: Pos) -> CompileError:
    fallback = (
        f"this syntax ({type(node).__name__})",
        "docs/language.md lists what a kernel can hold.",
    )
    what, remedy = next((v for kinds, v in _ADVICE.items() if isinstance(node, kinds)), fallback)
    return CompileError(f"{what} is not supported in a kernel", pos, remedy)


def is_numba_stub(thing: object) -> bool:
    """Numba's `threadIdx`, `laneid`, `shared` and the like are classes that only it can read."""
    return isinstance(thing, type) and str(thing.__module__).startswith("numba.cuda.")
