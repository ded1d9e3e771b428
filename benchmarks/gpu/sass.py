"""What ptxas makes of many PTX modules, each of one kernel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from surak_conformance import toolchain
from surak_conformance.toolchain import Instruction

_VERSION = re.compile(r"^\.version (\d+)\.(\d+)", re.MULTILINE)
_NOT_CODE = re.compile(r"^\s*(//|\.(version|target|address_size|file|loc)\b).*", re.MULTILINE)
_FUNCTION = re.compile(r"\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_VARIABLE = re.compile(r"^(?:\.\w+ )?\.(?:global|const|shared) .*?([\w$]+)[\[;]", re.MULTILINE)
_ENTRY = re.compile(r"\.entry\s+([\w$]+)")
_WORD = re.compile(r"(?<![\w$.%])[A-Za-z_$][\w$]*")


@dataclass(frozen=True)
class Cost:
    """`instructions` has the kernel's own and those of every routine that it calls, each once."""

    registers: int
    spill_bytes: int
    stack_bytes: int
    instructions: int


@dataclass(frozen=True)
class Assembled:
    cost: Cost
    listing: list[Instruction]


def assemble_all(modules: Sequence[str], sm: int, *, rolled: bool = False) -> list[Assembled]:
    """They are joined, since nvdisasm takes a second to start. `rolled` stops ptxas unrolling."""
    parts = [_renamed(module, f"_{number}") for number, module in enumerate(modules)]
    major, minor = max(tuple(map(int, _VERSION.findall(module)[0])) for module in modules)
    head = [f".version {major}.{minor}", f".target sm_{sm}", ".address_size 64"]
    if rolled:
        head.append('.pragma "nounroll";')
    assembly = toolchain.assemble("\n".join([*head, *parts]), sm)
    listings = _by_entry(assembly)

    def assembled(entry: str) -> Assembled:
        used, listing = assembly.entries[entry], listings[entry]
        cost = Cost(used.registers, used.spill_bytes, used.stack_bytes, len(listing))
        return Assembled(cost, listing)

    return [assembled(_ENTRY.findall(part)[0]) for part in parts]


def _renamed(module: str, suffix: str) -> str:
    code = _NOT_CODE.sub("", module)
    own = {*_FUNCTION.findall(code), *_VARIABLE.findall(code)}
    return _WORD.sub(lambda word: word[0] + suffix * (word[0] in own), code)


def _by_entry(assembly: toolchain.Assembly) -> dict[str, list[Instruction]]:
    """ptxas follows each entry with its own copies of its routines, and then a branch to itself."""
    listings: dict[str, list[Instruction]] = {}
    current: list[Instruction] = []
    for name, body in toolchain.disassemble(assembly.cubin).items():
        if name in assembly.entries:
            current = listings[name] = []
        current += body
    for listing in listings.values():
        if listing[-1].opcode == "BRA":
            listing.pop()
    return listings


def as_text(listing: Sequence[Instruction]) -> str:
    def line(each: Instruction) -> str:
        predicate = f"@{each.predicate}" if each.predicate else ""
        return f"{predicate:>6} {'.'.join([each.opcode, *each.modifiers])} {each.operands}\n"

    return "".join(map(line, listing))
