"""Reading an external kernel's file, and finding the line of it that a compiler blames."""

import os
import re
from pathlib import Path

from surak.drivers.gpu.external import Language, Source
from surak.errors import CompileError
from surak.position import NOWHERE, Pos, calling_line

_SUFFIXES: dict[str, Language] = {".ptx": "ptx", ".cu": "cuda", ".cl": "opencl"}


def read(given: str | os.PathLike[str], beside: str | None) -> Source:
    """`beside` is the stub's own file. A notebook has none, and so uses the working folder."""
    path = Path(os.path.dirname(beside or ""), os.fsdecode(given)).absolute()
    if (language := _SUFFIXES.get(path.suffix.lower())) is None:
        remedy = "Give a file of PTX (.ptx), CUDA C (.cu) or OpenCL C (.cl)."
        raise CompileError(f"the suffix of {path} names no language", calling_line(), remedy)
    try:  # bytes of another encoding can be only in comments and strings
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError) as error:
        cause = f"{path} cannot be read: {getattr(error, 'strerror', error)}"
        remedy = "Check the path. A relative one starts from the folder of the stub's own file."
        raise CompileError(cause, calling_line(), remedy) from None
    if "\0" in text:  # where a compiler would take it to end
        cause = f"{path} has zero bytes, so it is binary, or text in UTF-16"
        raise CompileError(cause, calling_line(), "Give the source, saved as UTF-8.")
    return Source(str(path), re.sub(r"[^\w .+-]", "_", path.name), language, text)


def blamed_line(source: Source, log: str) -> Pos:
    """Logs say `file(7)`, `file:7:` or `line 7`, and may start with warnings."""
    place = r"\bline " if source.language == "ptx" else f"{re.escape(source.label)}[(:]"
    said = sorted(log.splitlines(), key=lambda line: "error" not in line)
    lines = source.text.split("\n")
    found = re.search(rf"{place}(\d+)", "\n".join(said))
    if not (found and 1 <= (number := int(found[1])) <= len(lines)):
        return NOWHERE
    text = lines[number - 1]
    indent = len(text) - len(text.lstrip(" \t"))
    return Pos(source.path, number, indent, len(text.encode()), text)
