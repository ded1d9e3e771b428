"""NVIDIA's assembler and disassembler."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from surak_conformance.toolchain.programs import ToolError, from_wheel, run


@dataclass(frozen=True)
class Usage:
    """What one entry takes, by `ptxas -v`. `spill_bytes` adds the stores to the loads."""

    registers: int
    spill_bytes: int
    stack_bytes: int


@dataclass(frozen=True)
class Assembly:
    cubin: bytes
    entries: dict[str, Usage]


@dataclass(frozen=True)
class Instruction:
    """`@!P0 FADD.FTZ R7, R1, R2` has the opcode `FADD`, and the one modifier `FTZ`."""

    predicate: str
    opcode: str
    modifiers: tuple[str, ...]
    operands: str


_USAGE = re.compile(
    r"Function properties for (\S+)\s+"
    r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\s+"
    r"ptxas info\s*: Used (\d+) registers"
)
_FUNCTION = re.compile(r"\s*\.type\s+(\S+),@function")
_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]{4,}\*/\s+(?:@(\S+)\s+)?([A-Z][\w.]*)\s*(.*?)\s*;")


def assemble(ptx_text: str, sm: int) -> Assembly:
    """Assemble for, say, `sm=90`. A refusal is a `ToolError` with ptxas's words."""
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx_text, encoding="utf-8")
        log = run(from_wheel("ptxas"), "-v", f"-arch=sm_{sm}", source, "-o", cubin)
        entries = {
            name: Usage(int(registers), int(stores) + int(loads), int(stack))
            for name, stack, stores, loads, registers in _USAGE.findall(log)
        }
        if not cubin.exists() or len(entries) != log.count("Compiling entry function"):
            raise ToolError(f"ptxas wrote no cubin, or a report that cannot be read:\n{log}")
        return Assembly(cubin.read_bytes(), entries)


def disassemble(cubin: bytes) -> dict[str, list[Instruction]]:
    """Each function's instructions, without the NOPs that pad its end.

    A routine that ptxas adds, such as the slow path of a division, is a function of its own.
    nvdisasm is slow to start, so give it many entries in one cubin.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        listing = run(from_wheel("nvdisasm"), "--print-code", path)
    functions: dict[str, list[Instruction]] = {}
    body: list[Instruction] = []
    for line in listing.splitlines():
        if header := _FUNCTION.match(line):
            body = functions[header[1]] = []
        elif found := _INSTRUCTION.match(line):
            opcode, *modifiers = found[2].split(".")
            body.append(Instruction(found[1] or "", opcode, tuple(modifiers), found[3]))
    for body in functions.values():
        while body and body[-1].opcode == "NOP":
            body.pop()
    return functions
