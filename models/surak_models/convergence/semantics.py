"""What one thread does, run by itself, and the barriers that it reaches.

Other threads matter to it only through memory that the kernel writes. What it finds there is left
arbitrary, which covers every schedule and every race.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import TypeAlias

from surak_models.convergence import syntax as s
from surak_models.convergence.syntax import RESULT, Way

Place: TypeAlias = tuple[int, ...]
"""A path from the kernel's top: which part of each statement, and which iteration of each loop."""

Trace: TypeAlias = tuple[Place, ...]


@dataclass(frozen=True)
class Block:
    """What the threads of a block have in common."""

    shape: tuple[int, ...]
    index: tuple[int, ...]
    parameter: Callable[[str], int]
    written: frozenset[str]
    contents: Callable[[str, int], int]
    """The elements of the arrays that are not written."""


@dataclass(frozen=True)
class Thread:
    block: Block
    index: tuple[int, ...]
    finds: Callable[[Place], int]
    """What written memory gives it. A thread is at each place at most once."""
    patience: int = 8
    """The most iterations of one loop that are run."""


@dataclass(frozen=True)
class State:
    variables: dict[str, int]
    trace: Trace = ()
    way: Way = Way.NEXT


class Unfinished(Exception):
    """A loop outlasted the thread's patience."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace


def inside(place: Place, part: int) -> Place:
    return place + (part,)  # noqa: RUF005 (a symbolic place cannot be unpacked)


@singledispatch
def value(e: s.Expression, state: State, thread: Thread, place: Place) -> int:
    block = thread.block
    match e:
        case s.Constant(number):
            return number
        case s.Parameter(name):
            return block.parameter(name)
        case s.ThreadIdx(axis):
            return thread.index[axis]
        case s.GlobalIdx(axis):
            return block.index[axis] * block.shape[axis] + thread.index[axis]
        case s.Variable(name):
            return state.variables[name]
        case s.Operation(function, operands):
            return function(*_values(operands, state, thread, place))
        case s.Load(array, index) if array not in block.written:
            return block.contents(array, value(index, state, thread, inside(place, 0)))
        case s.Load() | s.Atomic():
            return thread.finds(place)
    raise TypeError(e)


def _values(es: Iterable[s.Expression], state: State, thread: Thread, place: Place) -> list[int]:
    return [value(e, state, thread, inside(place, k)) for k, e in enumerate(es)]


def _set(state: State, name: str, number: int) -> State:
    return replace(state, variables=state.variables | {name: number})


@singledispatch
def run(statement: s.Statement, state: State, thread: Thread, place: Place) -> State:
    """The state after a statement, from one whose way is `NEXT`."""
    match statement:
        case s.Pass() | s.Store():
            return state
        case s.Barrier():
            return replace(state, trace=state.trace + (place,))  # noqa: RUF005
        case s.Assign(name, e):
            return _set(state, name, value(e, state, thread, place))
        case s.Then(first, second):
            state = run(first, state, thread, inside(place, 0))
            return run(second, state, thread, inside(place, 1)) if state.way == Way.NEXT else state
        case s.If(test, then, otherwise):
            if value(test, state, thread, inside(place, 0)):
                return run(then, state, thread, inside(place, 1))
            return run(otherwise, state, thread, inside(place, 2))
        case s.Break():
            return replace(state, way=Way.BREAK)
        case s.Continue():
            return replace(state, way=Way.CONTINUE)
        case s.Return(e):
            return replace(_set(state, RESULT, value(e, state, thread, place)), way=Way.RETURN)
        case s.Call(name, argument, parameter, body):
            called = _set(state, parameter, value(argument, state, thread, inside(place, 0)))
            ended = run(body, called, thread, inside(place, 1))
            return _set(replace(state, trace=ended.trace), name, ended.variables[RESULT])
        case s.Loop():
            entry = state
            for count in range(thread.patience):
                state = advance(statement, entry, count, state, thread, place)
                if state.way != Way.NEXT:
                    return leave(state)
            raise Unfinished(state.trace)
    raise TypeError(statement)


@singledispatch
def iterate(
    loop: s.Loop, entry: State, count: int, state: State, thread: Thread, place: Place
) -> State:
    """One iteration of a loop that was entered in `entry`. A test that fails is a `break`."""
    here = inside(inside(place, 1), count)
    match loop:
        case s.While(test, body):
            if test is None or value(test, state, thread, inside(here, 0)):
                return run(body, state, thread, inside(here, 1))
        case s.For(name, first, last, stride, body):
            start, stop, step = _values((first, last, stride), entry, thread, inside(place, 0))
            number = start + count * step
            if (step > 0) & (number < stop) | (step < 0) & (number > stop):
                return run(body, _set(state, name, number), thread, here)
    return replace(state, way=Way.BREAK)


def advance(
    loop: s.Loop, entry: State, count: int, state: State, thread: Thread, place: Place
) -> State:
    """From the head of a loop to its head again, or out."""
    state = iterate(loop, entry, count, state, thread, place)
    return replace(state, way=Way.NEXT) if state.way == Way.CONTINUE else state


def leave(state: State) -> State:
    return replace(state, way=Way.NEXT) if state.way == Way.BREAK else state


def trace(kernel: s.Statement, variables: dict[str, int], thread: Thread) -> Trace:
    """The barriers that a thread reaches, in order."""
    return run(kernel, State(variables), thread, ()).trace


def converges(kernel: s.Statement, variables: dict[str, int], threads: Iterable[Thread]) -> bool:
    """Whether the threads' traces are equal. An unfinished one must agree as far as it goes."""
    whole, partial = [], []
    for thread in threads:
        try:
            whole.append(trace(kernel, variables, thread))
        except Unfinished as cut:
            partial.append(cut.trace)
    longest = max(whole + partial, key=len)
    return all(t == longest for t in whole) and all(t == longest[: len(t)] for t in partial)
