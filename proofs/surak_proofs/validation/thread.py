"""The PTX's side of a path: the machine's executor, one instruction at a time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from surak_models import ptx
from surak_models.ptx.program import Negated, Variable
from surak_models.ptx.symbolic import Executor, Hooks, Uninterpreted
from surak_proofs.theorem import Term
from surak_proofs.validation import interface
from surak_proofs.validation.judge import Judge
from surak_proofs.validation.paths import Path, opposite
from surak_proofs.validation.values import Values


class _Outside(Hooks):
    """Keeps what an effect was given, and gives it the answer that was made ready."""

    given: Sequence[Any] = ()
    answer: Any = None

    def special(self, name: str) -> Term:
        return interface.special(name)

    def address(self, variable: Variable) -> Term:
        return interface.address_of(variable)

    def _effect(self, instruction: ptx.Instruction, when: Term, *given: Any) -> Any:
        self.given = given
        return self.answer

    load = store = atomic = barrier = warp_barrier = _effect  # type: ignore[assignment]
    shuffle = vote = call = fence = exit = _effect  # type: ignore[assignment]


class Thread:
    def __init__(
        self, function: ptx.Function, domain: Uninterpreted, values: Values, judge: Judge
    ) -> None:
        self.function, self._values, self._judge = function, values, judge
        self._outside = _Outside()
        # An instruction runs only once its guard is known to hold.
        plain = [replace(i, guard=None) if i.guard else i for i in function.instructions]
        self._executor = Executor(domain, replace(function, instructions=plain), self._outside)

    def upcoming(self, path: Path) -> ptx.Instruction:
        return self.function.instructions[path.state.index]

    def step(self, path: Path, meanwhile: str | None) -> bool:
        """One instruction, unless it has an effect.

        `meanwhile` says what the IR does. With None, the PTX waits at a guard that is not plain.
        """
        instruction, state = self.upcoming(path), path.state
        runs = self._runs(path, meanwhile)
        if runs is None or (runs and instruction.kind not in ("compute", "branch")):
            return False
        if not runs:
            state.index += 1
        elif instruction.kind == "compute":
            self._compute(path, instruction)
        elif instruction.operands:
            raise self._judge.stop(path, "unknown", "an indexed branch is not followed")
        else:
            state.index = self.function.labels[instruction.targets[0]]
        path.steps += 1
        return True

    def run(self, path: Path, meanwhile: str | None, until: int | None = None) -> None:
        """As far as it can step, or up to an index."""
        for _ in self.function.instructions:
            if path.state.index == until or not self.step(path, meanwhile):
                return
        self._judge.differ(path, "the PTX goes round a loop that the IR does not have")

    def reach(self, path: Path, what: str, *kinds: str) -> ptx.Instruction:
        """The next effect, which must be of one of these kinds."""
        self.run(path, meanwhile := f"the IR's next effect is {what}")
        path.awaited.clear()
        instruction = self.upcoming(path)
        self._judge.expect(path, instruction.kind in kinds, meanwhile)
        return instruction

    def perform(self, path: Path, answer: Any = None) -> Sequence[Any]:
        """Gives the effect its answer, and returns what it was given. The path stays at it."""
        self._outside.answer, index = answer, path.state.index
        self._executor.step(path.state)
        path.state.index = index
        return self._outside.given

    def finish(self, path: Path) -> None:
        """Moves past the effect that was performed."""
        self._recognise(path, self.upcoming(path))
        path.state.index += 1
        path.steps += 1

    def _runs(self, path: Path, meanwhile: str | None) -> bool | None:
        if (guard := self.upcoming(path).guard) is None:
            return True
        condition = self._executor.read(path.state, guard)
        condition = opposite(condition) if isinstance(guard, Negated) else condition
        known = path.knows(condition)
        if known is None and meanwhile:
            return self._judge.decide(path, condition, meanwhile)
        return known

    def _compute(self, path: Path, instruction: ptx.Instruction) -> None:
        self._executor.step(path.state)
        if not (instruction.row and instruction.row.contractible):
            self._recognise(path, instruction)
            return
        registers, (result,) = path.state.registers, instruction.results
        assert result is not None
        value = self._values.recognise_fusible(registers[result.name], path.awaited)
        if value is None:
            path.state.index -= 1
            cause = "this names no rounding, so it may be fused, and it is no relaxed operation"
            self._judge.differ(path, cause)
        registers[result.name] = value

    def _recognise(self, path: Path, instruction: ptx.Instruction) -> None:
        registers = path.state.registers
        for result in filter(None, instruction.results):
            registers[result.name] = self._values.recognise(registers[result.name], path.awaited)
