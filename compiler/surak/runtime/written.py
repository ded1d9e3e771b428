"""Kernel code whose text is made at run time, where its shape depends on a type or a signature.

Only names that Python has taken as identifiers go into the text. Every object goes in `names`.
"""

import hashlib
import linecache
from collections.abc import Mapping, Sequence
from typing import Any


def function(module: str, lines: Sequence[str], names: Mapping[str, Any]) -> Any:
    """The function that these lines define, with a source that the front end can find."""
    text = "".join(f"{line}\n" for line in lines)
    file = f"<{module} {hashlib.sha256(text.encode()).hexdigest()[:8]}>"
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    defined: dict[str, Any] = {}
    exec(compile(text, file, "exec", dont_inherit=True), {"__name__": module, **names}, defined)
    (made,) = defined.values()
    return made
