"""Decoding one instruction."""

import re
from collections.abc import Callable

from surak_models.ptx import accesses
from surak_models.ptx.domain import Row
from surak_models.ptx.errors import ParseError
from surak_models.ptx.operands import Scope, counted, elements, integer, split
from surak_models.ptx.program import AddressOf, Immediate, Instruction, Kind, Parameter
from surak_models.ptx.table import ROWS
from surak_models.ptx.types import B32, PRED, U32

_PARTS = re.compile(r"(?:@(!?[\w$%]+)\s+)?([a-z][\w.:]*)\s*(.*)", re.DOTALL)
_BARRIER = re.compile(
    r"(bar|barrier)(\.cta)?\.(?:sync(\.aligned)?|red\.(and|or|popc)(\.aligned)?\.(pred|u32))"
)
_FENCE = re.compile(r"membar\.(?:cta|gl|sys)|fence(?:\.sc|\.acq_rel)?\.(?:cta|gpu|sys)")
_SHUFFLE = re.compile(r"shfl\.sync\.(up|down|bfly|idx)\.b32")
_VOTE = re.compile(r"vote\.sync\.(?:(all|any|uni)\.pred|(ballot)\.b32)")
_ENDS: dict[str, Kind] = {"ret": "ret", "ret.uni": "ret", "exit": "exit", "trap": "trap"}


def decode(scope: Scope, text: str, line: int) -> Instruction:
    if not (parts := _PARTS.fullmatch(text)):
        raise ParseError("this statement is not modelled")
    guard, opcode, rest = parts.groups()
    decoder = _DECODERS.get(opcode.partition(".")[0], _compute)
    instruction = decoder(scope, opcode, split(rest))
    instruction.opcode, instruction.line, instruction.text = opcode, line, text
    if guard:
        instruction.guard = scope.predicate(guard)
    if instruction.row and instruction.row.contractible:
        scope.module.contractible.append(line)
    return instruction


def _modelled(pattern: re.Pattern[str] | str, opcode: str) -> re.Match[str]:
    if not (match := re.fullmatch(pattern, opcode)):
        raise ParseError("this instruction is not modelled")
    return match


def _row(scope: Scope, key: str) -> Row:
    if not (row := ROWS.get(key)):
        raise ParseError("this instruction is not modelled")
    if scope.module.sm < row.sm:
        raise ParseError(f"it needs .target sm_{row.sm} or later")
    _require_version(scope, row.version)
    return row


def _require_version(scope: Scope, version: tuple[int, int]) -> None:
    if scope.module.version < version:
        raise ParseError(f"it needs .version {version[0]}.{version[1]} or later")


def _compute(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    written = [x.strip() for x in pieces[0].split("|")] if pieces else []
    row = _row(scope, f"{opcode} pair" if len(written) == 2 else opcode)
    counted(written + pieces[1:], 1 + len(written[1:]) + len(row.operands) - row.reads_carry)
    counted(written, len(row.results) - row.writes_carry)
    write = scope.result if opcode.startswith("setp") else scope.register
    results = [write(x, t) for x, t in zip(written, row.results, strict=False)]
    operands = [scope.operand(x, t) for x, t in zip(pieces[1:], row.operands, strict=False)]
    if opcode == "lop3.b32" and not isinstance(operands[3], Immediate):
        raise ParseError("the table must be a constant")
    if row.writes_carry:
        results.append(scope.carry())
    if row.reads_carry:
        operands.append(scope.carry())
    return Instruction("compute", tuple(results), tuple(operands), row)


def _mov(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    written, read = map(elements, counted(pieces, 2))
    if len(written) > 1:
        row = _row(scope, f"{opcode} unpack {len(written)}")
        results = tuple(scope.result(x, row.type) for x in written)
        return Instruction("compute", results, (scope.operand(pieces[1], row.operands[0]),), row)
    if len(read) > 1:
        row = _row(scope, f"{opcode} pack {len(read)}")
        operands = tuple(scope.operand(x, row.type) for x in read)
    else:
        row = _row(scope, opcode)
        operands = (scope.source(pieces[1], row.type),)
    return Instruction("compute", (scope.register(pieces[0], row.results[0]),), operands, row)


def _convert(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    row, wider = _row(scope, opcode), opcode.startswith("cvt.")
    written, read = counted(pieces, 2)
    operand = scope.source(read, row.type, wider)
    if isinstance(operand, AddressOf) and opcode != f"cvta.{operand.variable.space}.u64":
        raise ParseError(f"{read} is an address in {operand.variable.space} memory")
    return Instruction(
        "compute", (scope.register(written, row.results[0], wider),), (operand,), row
    )


def _barrier(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    if opcode == "bar.warp.sync":
        return Instruction("warp_barrier", (), (scope.operand(counted(pieces, 1)[0], U32),))
    head, cta, aligned, name, red_aligned, result = _modelled(_BARRIER, opcode).groups()
    says_aligned = bool(aligned or red_aligned)
    if (head == "bar" and says_aligned) or (name == "popc") != (result == "u32"):
        raise ParseError("these modifiers do not go together")
    if cta:
        _require_version(scope, (7, 8))
    if len(pieces) == (4 if name else 2):
        raise ParseError("a barrier for a number of threads is not modelled")
    number = integer(counted(pieces, 3)[1] if name else counted(pieces, 1)[0])
    if not 0 <= number < 16:
        raise ParseError("a barrier's number must be 0 to 15")
    barrier = Instruction("barrier", (), (Immediate(number, U32),), name=name or "sync")
    barrier.aligned = head == "bar" or says_aligned
    if name:
        barrier.results = (scope.register(pieces[0], U32 if name == "popc" else PRED),)
        barrier.operands += (scope.predicate(pieces[2]),)
    return barrier


def _fence(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    _modelled(_FENCE, opcode)
    counted(pieces, 0)
    return Instruction("fence")


def _shuffle(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    mode = _modelled(_SHUFFLE, opcode)[1]
    value, bar, in_range = counted(pieces, 5)[0].partition("|")
    second = scope.register(in_range.strip(), PRED) if bar else None
    operands = tuple(scope.operand(x, B32) for x in pieces[1:3])
    operands += tuple(scope.operand(x, U32) for x in pieces[3:])
    return Instruction("shuffle", (scope.register(value.strip(), B32), second), operands, name=mode)


def _vote(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    mode, ballot = _modelled(_VOTE, opcode).groups()
    written, vote, mask = counted(pieces, 3)
    result = scope.register(written, B32 if ballot else PRED)
    operands = scope.operand(vote, PRED), scope.operand(mask, U32)
    return Instruction("vote", (result,), operands, name=mode or ballot)


def _branch(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    if not _modelled(r"(?:bra|(brx\.idx))(?:\.uni)?", opcode)[1]:
        return Instruction("branch", targets=tuple(counted(pieces, 1)))
    index, table = counted(pieces, 2)
    if table not in scope.branch_targets:
        raise ParseError(f"{table} is not a list of .branchtargets")
    operands = (scope.register(index, U32),)
    return Instruction("branch", (), operands, targets=scope.branch_targets[table])


def _call(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    _modelled(r"call(?:\.uni)?", opcode)
    written = pieces.pop(0) if pieces and pieces[0].startswith("(") else "()"
    name, read = counted(pieces if len(pieces) > 1 else [*pieces, "()"], 2)
    callee = scope.module.functions.get(name)
    if callee is None or callee.is_entry:
        raise ParseError(f"'{name}' is not a declared .func")
    results = _passed(scope, written, callee.results)
    return Instruction("call", results, _passed(scope, read, callee.parameters), name=name)


def _passed(scope: Scope, text: str, wanted: list[Parameter]) -> tuple[Parameter, ...]:
    passed = []
    for name, formal in zip(counted(split(text[1:-1]), len(wanted)), wanted, strict=True):
        found = scope.names.get(name)
        if not (isinstance(found, Parameter) and found.writable and found.size == formal.size):
            raise ParseError(f"'{name}' must be a .param of {formal.size} bytes")
        passed.append(found)
    return tuple(passed)


def _end(scope: Scope, opcode: str, pieces: list[str]) -> Instruction:
    if opcode not in _ENDS:
        raise ParseError("this instruction is not modelled")
    counted(pieces, 0)
    return Instruction(_ENDS[opcode])


_DECODERS: dict[str, Callable[[Scope, str, list[str]], Instruction]] = {
    "mov": _mov,
    "ld": accesses.load,
    "st": accesses.store,
    "shfl": _shuffle,
    "vote": _vote,
    "call": _call,
    **dict.fromkeys(("cvt", "cvta"), _convert),
    **dict.fromkeys(("atom", "red"), accesses.atomic),
    **dict.fromkeys(("bar", "barrier"), _barrier),
    **dict.fromkeys(("membar", "fence"), _fence),
    **dict.fromkeys(("bra", "brx"), _branch),
    **dict.fromkeys(("ret", "exit", "trap"), _end),
}
