"""One thread of a batch's PTX, as the real emitter writes it, on Z3 terms."""

from collections.abc import Mapping, Sequence

import z3

from surak.ir import nodes as ir
from surak.ir.types import BOOL, U8, Type
from surak.targets import ptx
from surak_models import ptx as machine
from surak_models.operations import terms
from surak_models.ptx.program import Instruction, Parameter, Variable
from surak_models.ptx.symbolic import Exact, Executor, Hooks, State, Uninterpreted
from surak_proofs.ptx.kernels import Batch, Slot
from surak_proofs.ptx.rows import Row
from surak_proofs.theorem import Term

Inputs = Mapping[tuple[Type, int], Term]
"""What each of a batch's input arrays holds for the thread."""

_APART = 1 << 20  # bytes from one array to the next


def any_inputs(batch: Batch) -> Inputs:
    """A bool is any byte. A float that is a NaN has any sign and payload."""
    return {
        (type_, position): terms.variable((U8 if type_ is BOOL else type_).name, array.name)
        for (type_, position), array in batch.inputs.items()
    }


def operands(row: Row, inputs: Inputs) -> list[Term]:
    """As the models take them."""

    def operand(x: Type | ir.Const, position: int) -> Term:
        if isinstance(x, ir.Const):
            return terms.constant(x.type.name, x.value)
        return inputs[x, position] != 0 if x is BOOL else inputs[x, position]

    return [operand(x, position) for position, x in enumerate(row.operands)]


def any_round(function: machine.Function, state: State) -> State:
    """From a state at a loop's head, one where each register that the loop sets holds anything."""
    code, head = function.instructions, state.index
    last = max(k for k, i in enumerate(code) if head in map(function.labels.get, i.targets))
    changed = {r.name: r.type for i in code[head:last] for r in i.results if r is not None}
    anything = {
        name: z3.FreshConst(z3.BitVecSort(t.bits) if t.size else z3.BoolSort(), "register")
        for name, t in changed.items()
    }
    return State(head, state.registers | anything, state.condition)


class Thread(Hooks):
    """Memory has the thread's own element of each slot, by the address that thread 0 has for it.

    `duties` collects what must hold besides the results, such as that no access strays.
    """

    def __init__(
        self, batch: Batch, domain: Exact | Uninterpreted, inputs: Inputs, number: Term = None
    ) -> None:
        self.batch, self.domain, self.number = batch, domain, number
        self.code = ptx.emit(batch.kernel, batch.variant)
        self.module = machine.parse(self.code.text)
        self.function = self.module.entries[self.code.entry]
        self.executor = Executor(domain, self.function, self)
        self.duties: list[Term] = [z3.BoolVal(not self.module.contractible)]
        self.has_ended: Term = z3.BoolVal(False)
        places = [*self.code.lowered.sources, *(v.name for v in self.function.variables)]
        self._starts = {place: k * _APART for k, place in enumerate(places, 1)}
        self.memory = {self._at(Slot(array, 0)): inputs[key] for key, array in batch.inputs.items()}
        self._spaces = {k * _APART: "global" for k in range(1, len(batch.kernel.params) + 1)}
        self._spaces |= {self._starts[v.name]: v.space for v in self.function.variables}

    def run(self) -> None:
        """To its end, which code with no loop must reach."""
        self.executor.follow(State())
        self.duties.append(self.has_ended)

    def stored(self, slot: Slot) -> Term:
        """As a bit-vector or a float, whichever the register held."""
        if (at := self._at(slot)) not in self.memory:
            self.memory[at] = z3.FreshConst(z3.BitVecSort(8 * slot.array.type.size), "unwritten")
        return self.memory[at]

    def holds(self, slot: Slot, wanted: Term) -> Term:
        """That the slot has these bits, or any NaN for a NaN. A bool must be 0 or 1."""
        got = self.stored(slot)
        if z3.is_bool(wanted):
            return got == z3.If(wanted, z3.BitVecVal(1, 8), 0)
        if z3.is_fp(wanted):
            assert isinstance(self.domain, Exact)
            return self.domain.real(got) == wanted
        return self.domain.bits(got) == wanted

    def special(self, name: str) -> Term:
        return {"%tid.x": self.number}[name]

    def parameter(self, parameter: Parameter) -> Term:
        source = self.code.lowered.sources[self.function.parameters.index(parameter)]
        return z3.BitVecVal(self._starts[source], 64)

    def address(self, variable: Variable) -> Term:
        return z3.BitVecVal(self._starts[variable.name], 64)

    def load(self, instruction: Instruction, when: Term, address: Term) -> Sequence[Term]:
        return [self._held(instruction, self.place(instruction, address))]

    def store(
        self, instruction: Instruction, when: Term, address: Term, values: Sequence[Term]
    ) -> None:
        at, (value,) = self.place(instruction, address), values
        if not z3.is_true(when):
            value = self.domain.choose(when, value, self._held(instruction, at))
        self.memory[at] = value

    def atomic(
        self, instruction: Instruction, when: Term, address: Term, operands: Sequence[Term]
    ) -> Term:
        i, (old,) = instruction, self.load(instruction, when, address)
        new = machine.atomic(self.domain, i.name, i.type, i.space, old, *operands)
        self.store(instruction, when, address, [new])
        return old

    def barrier(self, instruction: Instruction, when: Term, number: Term, vote: Term) -> None:
        """No other thread touches this one's elements."""

    def exit(self, instruction: Instruction, when: Term, results: Sequence[Term]) -> None:
        if instruction.kind == "ret":
            self.has_ended = z3.Or(self.has_ended, when)

    def place(self, access: Instruction, address: Term) -> int:
        """The key in `memory`."""
        first = address
        if self.number is not None:
            first = z3.substitute(address, (self.number, z3.BitVecVal(0, 32)))
            step = z3.ZeroExt(address.size() - 32, self.number) * access.type.size
            self.duties.append(address == first + step)
        at = int(z3.simplify(first).as_long())
        if at % access.type.size or self._spaces.get(at - at % _APART) != access.space:
            self.duties.append(z3.BoolVal(False))
        return at

    def _held(self, access: Instruction, at: int) -> Term:
        if at not in self.memory:
            self.memory[at] = self.domain.unspecified(access.type)
        return self.memory[at]

    def _at(self, slot: Slot) -> int:
        return self._starts[slot.array] + slot.number * self.batch.threads * slot.array.type.size
