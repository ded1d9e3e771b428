"""What is the same about the vendors' compilers: their failures, and whose fault each is."""

from collections.abc import Iterator
from contextlib import contextmanager

from surak.analysis import accesses
from surak.errors import CompileError, Refusal
from surak.ir.nodes import Kernel


class Rejected(Exception):
    """A compiler would not take a text."""

    def __init__(self, tool: str, log: str) -> None:
        super().__init__(tool, log)
        self.tool = tool
        self.log = log.rstrip("\0").strip() or "(it gave no log)"

    def __str__(self) -> str:
        return f"{self.tool} rejected the code:\n{self.log}"


@contextmanager
def blaming(kernel: Kernel, target: str) -> Iterator[None]:
    """Turns a rejection into the user's error, if the kernel has native code for this target."""
    try:
        yield
    except Rejected as rejected:
        helpers = [f for f in accesses.native_code(kernel) if target in dict(f.native)]
        if helpers:
            marks = [(helper.pos, f"has native code for {target}") for helper in helpers]
            remedy = "Correct the native code, or remove it so that the Python body is used."
            raise CompileError(f"in {kernel.name}, {rejected}", marks, remedy) from None
        remedy = f"This is a fault in Surak. Please report it with {kernel.name}.emit({target!r})."
        raise Refusal(
            f"in {kernel.name}, {rejected}",
            kernel.pos,
            remedy,
            feature=f"{target} code for this kernel",
            kind="unimplemented",
            source=rejected.tool,
        ) from None
