"""One thread on Z3 terms, one instruction at a time.

    executor = Executor(Exact(), function, hooks)       # or Uninterpreted()
    state = State(function.labels["loop"], {"%r1": z3.BitVec("i", 32)})
    successors = executor.step(state)                   # and `merge` for those that meet again
    stopped = executor.follow(state, stops)             # or both of them, up to the next stops

The caller's `Hooks` supply and observe all that is not arithmetic on registers.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import z3

from surak_models.ptx.domain import Value
from surak_models.ptx.errors import RunError
from surak_models.ptx.program import (
    AddressOf,
    Function,
    Immediate,
    Instruction,
    Negated,
    Operand,
    Parameter,
    Special,
    Variable,
)
from surak_models.ptx.table import meaning_of, narrowed, widened
from surak_models.ptx.terms import Exact, Uninterpreted
from surak_models.ptx.types import PRED, U32, U64

__all__ = ["Exact", "Executor", "Hooks", "State", "Uninterpreted"]


@dataclass
class State:
    """A thread that is about to run the instruction at `index`, if `condition` holds.

    `registers` is by name, and has the parameters too. A register that it lacks is unspecified.
    """

    index: int = 0
    registers: dict[str, Value] = field(default_factory=dict)
    condition: Value = field(default_factory=lambda: z3.BoolVal(True))


class Hooks:
    """Override what the code needs: all but `fence`, `branch` and `exit` refuse by default.

    `when` is the state's condition and the instruction's predicate together. The instruction gives
    the opcode, the type, the space and the operation's name. An address has 64 bits in global and
    generic memory, and 32 in the rest. Data is as wide as the instruction's type; in the exact
    domain it may be a bit-vector or a float term, either way, so read it with `bits` or `real`.
    """

    def special(self, name: str) -> Value:
        """The 32 bits of a register such as `%tid.x`."""
        raise _missing("special")

    def parameter(self, parameter: Parameter) -> Value:
        """One of the function's own, if the state's registers lack it."""
        raise _missing("parameter")

    def address(self, variable: Variable) -> Value:
        """A variable's address in its own space, in 64 bits."""
        raise _missing("address")

    def load(self, instruction: Instruction, when: Value, address: Value) -> Sequence[Value]:
        """A value for each of the instruction's results."""
        raise _missing("load")

    def store(
        self, instruction: Instruction, when: Value, address: Value, values: Sequence[Value]
    ) -> None:
        raise _missing("store")

    def atomic(
        self, instruction: Instruction, when: Value, address: Value, operands: Sequence[Value]
    ) -> Value:
        """The old value. `ptx.atomic` gives the new one."""
        raise _missing("atomic")

    def barrier(self, instruction: Instruction, when: Value, number: Value, vote: Value) -> Value:
        """The result of a reduction. Where there is none, `vote` and the result are None."""
        raise _missing("barrier")

    def warp_barrier(self, instruction: Instruction, when: Value, mask: Value) -> None:
        raise _missing("warp_barrier")

    def shuffle(
        self, instruction: Instruction, when: Value, a: Value, b: Value, c: Value, mask: Value
    ) -> tuple[Value, Value]:
        """The value that is read, and whether its lane is in range: see `ptx.shuffle_source`."""
        raise _missing("shuffle")

    def vote(self, instruction: Instruction, when: Value, vote: Value, mask: Value) -> Value:
        raise _missing("vote")

    def call(
        self, instruction: Instruction, when: Value, arguments: Sequence[Value]
    ) -> Sequence[Value]:
        """A value for each of the callee's results."""
        raise _missing("call")

    def fence(self, instruction: Instruction, when: Value) -> None:
        pass

    def branch(self, instruction: Instruction, when: Value, label: str) -> None:
        """Told of each jump that a branch may make."""

    def exit(self, instruction: Instruction, when: Value, results: Sequence[Value]) -> None:
        """Told of a ret, with the function's results, an exit, a trap, or a brx.idx gone astray."""


def _missing(hook: str) -> RunError:
    return RunError(f"the code needs the hook `{hook}`: override it")


class Executor:
    def __init__(self, domain: Exact | Uninterpreted, function: Function, hooks: Hooks) -> None:
        self.domain, self.function, self.hooks = domain, function, hooks

    def read(self, state: State, operand: Operand) -> Value:
        d = self.domain
        if isinstance(operand, Immediate):
            return d.constant(operand.type, operand.bits)
        if isinstance(operand, Special):
            return self.hooks.special(operand.name)
        if isinstance(operand, AddressOf):
            address = self._plus(self.hooks.address(operand.variable), operand.offset)
            return d.resize(U64, address, operand.type)
        register = operand.register if isinstance(operand, Negated) else operand
        if register.name not in state.registers:
            if isinstance(register, Parameter) and not register.writable:
                state.registers[register.name] = self.hooks.parameter(register)
            else:
                state.registers[register.name] = d.unspecified(register.type)
        return state.registers[register.name]

    def step(self, state: State) -> list[State]:
        """Runs one instruction, and gives the states that may follow. It uses `state` up."""
        d, instruction = self.domain, self.function.instructions[state.index]
        guard = d.constant(PRED, 1)
        if instruction.guard:
            guard = narrowed(d, instruction.guard, PRED, self.read(state, instruction.guard))
        when, jumps = d.and_(PRED, state.condition, guard), []
        if instruction.kind == "branch":
            jumps = self._jumps(state, instruction, when)
        elif instruction.kind in ("ret", "exit", "trap"):
            results = self.function.results if instruction.kind == "ret" else []
            self.hooks.exit(instruction, when, [self.read(state, x) for x in results])
        else:
            self._write(state, instruction, guard, self._results(state, instruction, when))
            state.index += 1
            return [state]
        state.index += 1
        state.condition = d.and_(PRED, state.condition, d.not_(PRED, guard))
        return [after for after in (*jumps, state) if not z3.is_false(after.condition)]

    def merge(self, a: State, b: State) -> State:
        """One state for two at the same instruction, whose conditions exclude each other."""
        if a.index != b.index:
            raise ValueError("only states at the same instruction can be merged")
        merged = State(a.index, {}, self.domain.or_(PRED, a.condition, b.condition))
        for name in a.registers | b.registers:
            x, y = (self.read(state, self.function.registers[name]) for state in (a, b))
            merged.registers[name] = self.domain.choose(a.condition, x, y)
        return merged

    def follow(self, state: State, stops: Collection[int] = ()) -> dict[int, State]:
        """Runs all paths until they end or come to a stop, and gives the state at each stop.

        The first instruction runs even if it is a stop. Every loop must have a stop in it.
        """
        pending = {state.index: state}
        stopped: dict[int, State] = {}
        while pending:
            index = min(pending)
            for after in self.step(pending.pop(index)):
                at = after.index
                if at <= index:
                    self._check_for_loop(index, at, stops)
                group = stopped if at in stops else pending
                group[at] = self.merge(group[at], after) if at in group else after
        return stopped

    def _check_for_loop(self, branch: int, target: int, stops: Collection[int]) -> None:
        """A jump back is no loop unless it can come round again without a stop."""
        instructions, seen, pending = self.function.instructions, set(stops), [target]
        while pending:
            if (index := pending.pop()) in seen:
                continue
            seen.add(index)
            here = instructions[index]
            if index == branch:
                raise RunError("this loop has no stop in it", here.line, here.text)
            pending += [self.function.labels[label] for label in here.targets]
            if here.guard or here.kind not in ("branch", "ret", "exit", "trap"):
                pending.append(index + 1)

    def _jumps(self, state: State, branch: Instruction, when: Value) -> list[State]:
        d, conditions = self.domain, [when]
        if branch.operands:
            choice, count = self.read(state, *branch.operands), len(branch.targets)
            chosen = (d.equal(U32, choice, d.constant(U32, i)) for i in range(count))
            conditions = [d.and_(PRED, when, is_chosen) for is_chosen in chosen]
            outside = d.less(U32, d.constant(U32, count - 1), choice)
            self.hooks.exit(branch, d.and_(PRED, when, outside), [])
        jumps = []
        for label, condition in zip(branch.targets, conditions, strict=True):
            self.hooks.branch(branch, condition, label)
            jumps.append(State(self.function.labels[label], dict(state.registers), condition))
        return jumps

    def _results(self, state: State, i: Instruction, when: Value) -> Sequence[Value]:
        d, hooks, values = self.domain, self.hooks, [self.read(state, x) for x in i.operands]
        if i.kind == "compute":
            meaning, t = meaning_of(i)
            result = meaning(d, t, *values)
            return list(result) if len(i.results) > 1 else [result]
        if i.kind == "call":
            return hooks.call(i, when, values)
        # The operands of the rest are of the instruction's type, or predicates.
        taken = zip(i.operands, values, strict=True)
        values = [narrowed(d, x, i.type if x.type.size else PRED, value) for x, value in taken]
        match i.kind:
            case "load":
                loaded = hooks.load(i, when, self._address(state, i))
                return [widened(d, r, i.type, x) for r, x in zip(i.results, loaded, strict=True)]
            case "store":
                hooks.store(i, when, self._address(state, i), values)
            case "atomic":
                return [hooks.atomic(i, when, self._address(state, i), values)][: len(i.results)]
            case "barrier":
                vote = values[1] if i.results else None
                return [hooks.barrier(i, when, values[0], vote)][: len(i.results)]
            case "warp_barrier":
                hooks.warp_barrier(i, when, *values)
            case "shuffle":
                return hooks.shuffle(i, when, *values)
            case "vote":
                return [hooks.vote(i, when, *values)]
            case "fence":
                hooks.fence(i, when)
        return []

    def _write(self, state: State, i: Instruction, guard: Value, values: Sequence[Value]) -> None:
        for register, value in zip(i.results, values, strict=True):
            if register is None:
                continue
            if _width(value) != register.type.bits:
                raise RunError(f"{register.name} is given {value.sort()}", i.line, i.text)
            if i.guard:
                value = self.domain.choose(guard, value, self.read(state, register))
            state.registers[register.name] = value

    def _address(self, state: State, access: Instruction) -> Value:
        assert access.base is not None
        width = U64 if access.space in ("global", "generic") else U32
        base = narrowed(self.domain, access.base, width, self.read(state, access.base))
        return self._plus(base, access.offset)

    def _plus(self, address: Value, offset: int) -> Value:
        return self.domain.bits(address) + offset if offset else self.domain.bits(address)


def _width(value: Value) -> int:
    if z3.is_fp(value):
        return int(value.ebits() + value.sbits())
    return 1 if z3.is_bool(value) else int(value.size())
