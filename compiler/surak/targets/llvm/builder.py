"""Writing LLVM IR as text."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(eq=False)
class Block:
    """The terminator is held apart, so that a join can add code to the blocks that lead to it."""

    name: str
    lines: list[str] = field(default_factory=list)
    terminator: str = "unreachable"

    def __str__(self) -> str:
        return f"%{self.name}"


@dataclass
class Module:
    declarations: dict[str, str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)
    has_mask_registers: bool = False
    gathers_slowly: bool = False

    def text(self) -> str:
        outside = [line for name, line in self.declarations.items() if name not in self.defined]
        return "\n\n".join([*self.definitions, "\n".join(outside)]) + "\n"


class Builder:
    """One function. Operands are text; where an operand needs its type, it is "type value"."""

    def __init__(self, module: Module, name: str, head: str) -> None:
        self.module = module
        module.defined.add(name)
        self._head = head
        self._numbers = itertools.count()
        self._blocks: list[Block] = []
        self._slots = self.new_block("entry")
        self.block = self.new_block("start")
        self._slots.terminator = f"br label {self.block}"

    def finish(self) -> None:
        lines = [f"define {self._head} {{"]
        for block in self._blocks:
            lines.append(f"{block.name}:")
            lines.extend(f"  {line}" for line in (*block.lines, block.terminator))
        self.module.definitions.append("\n".join([*lines, "}"]))

    def new_block(self, hint: str) -> Block:
        self._blocks.append(Block(f"{hint}.{next(self._numbers)}"))
        return self._blocks[-1]

    def new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def do(self, instruction: str) -> None:
        self.block.lines.append(instruction)

    def let(self, instruction: str) -> str:
        name = self.new_name()
        self.block.lines.append(f"{name} = {instruction}")
        return name

    def slot(self, type_: str, align: int = 64) -> str:
        """Stack space that lasts for the whole function."""
        with self.at(self._slots):
            return self.let(f"alloca {type_}, align {align}")

    def call(self, result: str, name: str, *args: str, flags: str = "") -> str:
        """Call a function, declaring it from the types of these arguments."""
        types = ", ".join(map(_type_of, args))
        self.module.declarations.setdefault(name, f"declare {result} @{name}({types})")
        instruction = f"call {flags}{result} @{name}({', '.join(args)})"
        if result == "void":
            self.do(instruction)
            return ""
        return self.let(instruction)

    def element(self, type_: str, pointer: str, index: str | int) -> str:
        return self.let(f"getelementptr {type_}, ptr {pointer}, i64 {index}")

    def divided_up(self, count: str, size: str | int) -> str:
        """How many pieces of a size it takes to hold a count, which is not zero. All are i64."""
        whole = self.let(f"udiv i64 {self.let(f'sub i64 {count}, 1')}, {size}")
        return self.let(f"add i64 {whole}, 1")

    def both(self, *conditions: str) -> str:
        return self._connect("and", "true", "false", conditions)

    def either(self, *conditions: str) -> str:
        return self._connect("or", "false", "true", conditions)

    def _connect(self, opcode: str, neutral: str, decisive: str, conditions: Sequence[str]) -> str:
        if decisive in conditions:
            return decisive
        result, *rest = [c for c in conditions if c != neutral] or [neutral]
        for condition in rest:
            result = self.let(f"{opcode} i1 {result}, {condition}")
        return result

    def jump(self, target: Block) -> None:
        self.block.terminator = f"br label {target}"

    def branch(self, condition: str, yes: Block, no: Block, *, likely: bool = False) -> None:
        weights = ', !prof !{!"branch_weights", i32 1000, i32 1}' if likely else ""
        self.block.terminator = f"br i1 {condition}, label {yes}, label {no}{weights}"

    def go_on_if(self, condition: str, otherwise: Block) -> None:
        """Carry on in a new block, as is likely, or leave for `otherwise`."""
        onward = self.new_block("on")
        self.branch(condition, onward, otherwise, likely=True)
        self.block = onward

    def phi(self, type_: str, incoming: Sequence[tuple[str, Block]]) -> str:
        return self.let(f"phi {type_} " + ", ".join(f"[{v}, {block}]" for v, block in incoming))

    @contextmanager
    def at(self, block: Block) -> Iterator[None]:
        before, self.block = self.block, block
        try:
            yield
        finally:
            self.block = before

    def choose(
        self, condition: str, type_: str, yes: Callable[[], str], no: Callable[[], str]
    ) -> str:
        """Run one of two pieces of code. Each gives a value of the type, unless that is void."""
        if condition in ("true", "false"):
            return (yes if condition == "true" else no)()
        starts, done = (self.new_block("yes"), self.new_block("no")), self.new_block("chosen")
        self.branch(condition, *starts)
        incoming = []
        for start, code in zip(starts, (yes, no), strict=True):
            self.block = start
            incoming.append((code(), self.block))
            self.jump(done)
        self.block = done
        return "" if type_ == "void" else self.phi(type_, incoming)

    @contextmanager
    def count(self, start: str | int, stop: str | int, *, unroll: bool = True) -> Iterator[str]:
        """A loop over i64 values from `start` to below `stop`. It runs at least once."""
        before, head, done = self.block, self.new_block("count"), self.new_block("counted")
        counter, following = self.new_name(), self.new_name()
        self.jump(head)
        self.block = head
        yield counter
        self.do(f"{following} = add nuw nsw i64 {counter}, 1")
        self.branch(self.let(f"icmp slt i64 {following}, {stop}"), head, done)
        if not unroll:
            self.block.terminator += f", !llvm.loop {self._rolled()}"
        head.lines.insert(
            0, f"{counter} = phi i64 [{start}, {before}], [{following}, {self.block}]"
        )
        self.block = done

    def _rolled(self) -> str:
        name = f"!{len(self.module.declarations)}"
        line = f'{name} = distinct !{{{name}, !{{!"llvm.loop.unroll.disable"}}}}'
        self.module.declarations[name] = line
        return name


def _type_of(operand: str) -> str:
    return operand[: operand.index(">") + 1] if operand[0] == "<" else operand.partition(" ")[0]
