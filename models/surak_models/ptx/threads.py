"""One thread's run, as a generator that yields where the thread must wait for others."""

from collections.abc import Generator, Sequence
from typing import NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from surak_models.ptx.context import Thread
from surak_models.ptx.errors import RunError, StepLimitError, TrapError
from surak_models.ptx.memory import initial, place
from surak_models.ptx.program import AddressOf, Function, Instruction, Negated, Register, Special
from surak_models.ptx.steps import STRAIGHT, THREAD, Frame, Layout, Step, step_of

MAX_DEPTH = 200


class Wait(NamedTuple):
    """A barrier or a warp operation, and the values of its operands."""

    instruction: Instruction
    values: list[int]


Run: TypeAlias = Generator[Wait, Sequence[int], list[int] | None]
"""It is sent the results of each wait. It ends with the function's results, or None at `exit`."""


class _Stretch(NamedTuple):
    """The steps from some instruction up to the next that may jump or wait."""

    steps: list[Step]
    last: Instruction
    after: int
    guard: int
    """The slot of the last instruction's predicate, or 0."""
    wanted: bool
    reads: list[int]


class _Code:
    def __init__(self, function: Function) -> None:
        self.layout = layout = Layout()
        self.parameters = [layout.slot(x) for x in function.parameters]
        self.results = [layout.slot(x) for x in function.results]
        self.stretches: dict[int, _Stretch] = {}
        steps: list[Step] = []
        labelled, starts = set(function.labels.values()), {}
        for index, instruction in enumerate(function.instructions):
            if not steps or index in labelled:
                starts[index] = len(steps)
            if instruction.kind in STRAIGHT:
                steps.append(step_of(layout, instruction))
                continue
            end = self._end(instruction, index)
            self.stretches |= {i: end._replace(steps=steps[skip:]) for i, skip in starts.items()}
            steps, starts = [], {}
        self.specials = [(x.name, i) for x, i in layout.slots.items() if isinstance(x, Special)]
        self.addresses = [(x, i) for x, i in layout.slots.items() if isinstance(x, AddressOf)]
        self.locals = [variable for variable in function.variables if variable.space == "local"]

    def _end(self, last: Instruction, index: int) -> _Stretch:
        for result in last.results:
            self.layout.slot(result)
        guard = self.layout.slot(last.guard) if last.guard else 0
        reads = [self.layout.slot(x) for x in last.operands]
        return _Stretch([], last, index + 1, guard, isinstance(last.guard, Register), reads)

    def frame(self, thread: Thread, arguments: Sequence[int]) -> Frame:
        frame = self.layout.template.copy()
        frame[THREAD] = thread
        for slot, value in zip(self.parameters, arguments, strict=True):
            frame[slot] = value
        for name, slot in self.specials:
            frame[slot] = thread.specials[name]
        own = {v: place(thread.spaces["local"], v.alignment, initial(v)) for v in self.locals}
        for (variable, offset, t), slot in self.addresses:
            start = own.get(variable) or thread.launch.addresses[variable]
            frame[slot] = (start + offset) & t.mask
        return frame


_CODE: WeakKeyDictionary[Function, _Code] = WeakKeyDictionary()


def run(thread: Thread, function: Function, arguments: Sequence[int]) -> Run:
    code = _CODE.get(function) or _CODE.setdefault(function, _Code(function))
    frame, index = code.frame(thread, arguments), 0
    launch, stretches, labels = thread.launch, code.stretches, function.labels
    while True:
        steps, last, index, guard, wanted, reads = stretches[index]
        launch.steps_left -= len(steps) + 1
        if launch.steps_left < 0:
            reason = f"the step limit was reached in {thread}: raise max_steps if it does end"
            raise StepLimitError(reason, last.line, last.text)
        for step in steps:
            step(frame)
        if guard and frame[guard] != wanted:
            continue
        if last.kind == "branch":
            index = labels[_target(last, frame[reads[0]]) if reads else last.targets[0]]
        elif last.kind == "ret":
            for _ in code.locals:
                thread.spaces["local"].popitem()
            return [frame[slot] for slot in code.results]
        else:
            results = yield from _leave(thread, last, [frame[slot] for slot in reads])
            if results is None:
                return None
            for register, value in zip(last.results, results, strict=True):
                frame[code.layout.slot(register)] = value


def _target(branch: Instruction, choice: int) -> str:
    if choice >= len(branch.targets):
        raise RunError(f"there is no target {choice}", branch.line, branch.text)
    return branch.targets[choice]


def _leave(thread: Thread, last: Instruction, values: list[int]) -> Run:
    """An instruction that takes control away from the function, for a while or for good."""
    if last.kind == "exit":
        return None
    if last.kind == "trap":
        raise TrapError(f"{thread} trapped", last.line, last.text)
    if last.kind == "call":
        if thread.depth == MAX_DEPTH:
            raise RunError(f"calls are over {MAX_DEPTH} deep in {thread}", last.line, last.text)
        thread.depth += 1
        results = yield from run(thread, thread.launch.module.functions[last.name], values)
        thread.depth -= 1
        return results
    taken = zip(last.operands, values, strict=True)
    return list((yield Wait(last, [not x if type(o) is Negated else x for o, x in taken])))
