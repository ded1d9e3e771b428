"""What the front end makes of a user's `@sk.func`, when it is mapped over arrays."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import surak as sk
from surak.array.graph import DType, Node
from surak.errors import CompileError
from surak.ir import nodes as ir
from surak.ir import walk
from surak.lang.functions import Helper
from surak.position import calling_line
from surak.runtime import written

_MODULE = "surak.array probe"
_REMEDY = "Give sa.map a helper that takes a scalar for each array, and returns one scalar."


class Signature(NamedTuple):
    parameters: list[DType]
    result: DType
    size: int


@functools.lru_cache(maxsize=256)
def _probe(helper: Helper[..., Any], count: int) -> sk.Kernel:
    names = ", ".join(f"x{k}" for k in range(count))
    lines = [f"def probe({names}):", f"    y = helper({names})", "    kept = sk.local(type(y), 1)"]
    lines.append("    kept[0] = y")
    return sk.kernel(written.function(_MODULE, lines, {"sk": sk, "helper": helper}))


def signature(helper: Helper[..., Any], inputs: Sequence[Node]) -> Signature:
    """A Python scalar takes its type from its use in the helper, as it would in a launch."""
    examples = [node.dtype.type(1).item() if node.weak else node.dtype.type(1) for node in inputs]
    try:
        compiled = _probe(helper, len(inputs))._specialised(examples)[0]
    except CompileError as error:
        theirs = [mark for mark in error.marks if not mark[0].file.startswith(f"<{_MODULE}")]
        marks = [(pos._replace(caller=None), label) for pos, label in theirs]
        marks.append((calling_line(), "mapped here" * bool(marks)))
        raise CompileError(error.cause, marks, error.remedy if theirs else _REMEDY) from None
    body = compiled.kernel.body
    kept = [d.array for d in walk.find(body, ir.Declare) if d.pos.file.startswith(f"<{_MODULE}")]
    if len(kept) != 1 or kept[0].name != "kept":
        raise CompileError(f"{helper!r} does not return one scalar", calling_line(), _REMEDY)
    if compiled.uses_blocks or any(isinstance(e, ir.Id) for e in walk.expressions(body)):
        cause = f"{helper!r} uses its thread or its block, which an array program does not have"
        raise CompileError(cause, calling_line(), "Pass it sa.arange(n) for an index.")
    size = sum(1 for _ in walk.expressions(body))
    return Signature([p.type.dtype for p in compiled.kernel.params], kept[0].type.dtype, size)


def size(node: Node) -> int:
    """Of the code of a `map`. It may loop or call the maths library, so it is never cheap."""
    return 12 + signature(node.attrs[0], node.inputs).size
