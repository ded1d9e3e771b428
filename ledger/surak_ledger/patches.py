"""A module's text with a fault in it. Nothing here is written to a file."""

import ast
import functools
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from surak_ledger import symbols
from surak_ledger.checkout import Checkout, in_compiler
from surak_ledger.claims import Fault
from surak_ledger.symbols import Module, Unusable


@dataclass(frozen=True)
class Body:
    """An outermost function or method."""

    symbol: str
    first_line: int


@dataclass(frozen=True)
class Patch:
    path: Path
    text: str
    body: Body | None  # where the patch changes one function's body and moves nothing else


@functools.cache
def of_fault(checkout: Checkout, fault: Fault) -> Patch:
    if not in_compiler(fault.symbol):
        raise Unusable(f"{fault.symbol} is not in the compiler")
    module, nodes = symbols.find(checkout, fault.symbol)
    starts = [0, *(match.end() for match in re.finditer("\n", module.text + "\n"))]
    old = re.compile(f"(?={re.escape(fault.old)})")  # looks ahead, to count overlapping places
    places = [
        match.start()
        for node in nodes
        for match in old.finditer(
            module.text, starts[symbols.first_line(node) - 1], starts[node.end_lineno or 0]
        )
    ]
    if len(places) != 1:
        raise Unusable(f"{fault.old!r} stands {len(places)} times in {fault.symbol}, not once")
    return of_edit(module, places[0], places[0] + len(fault.old), fault.new)


def of_edit(module: Module, start: int, end: int, new: str) -> Patch:
    text = module.text[:start] + new + module.text[end:]
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, module.path, "exec", dont_inherit=True)
            tree = ast.parse(text)
    except (SyntaxError, ValueError) as error:
        raise Unusable(f"it does not compile: {error}") from None
    lines = module.text.count("\n", 0, start) + 1, module.text.count("\n", 0, end - 1) + 1
    body = _body_around(module.name, module.tree, *lines)
    is_local = text.count("\n") == module.text.count("\n")
    return Patch(
        module.path,
        text,
        body if is_local and body == _body_around(module.name, tree, *lines) else None,
    )


def _body_around(module: str, tree: ast.Module, first: int, last: int) -> Body | None:
    for name, node in symbols.definitions(tree):
        if isinstance(node, symbols.Function) and node.lineno <= last <= (node.end_lineno or 0):
            is_inside = node.lineno < node.body[0].lineno <= first
            if is_inside and not any(map(symbols.is_kernel_code, ast.walk(node))):
                return Body(f"{module}:{name}", symbols.first_line(node))
            break
    return None
