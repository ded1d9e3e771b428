"""Programs of the convergence model: drawn at random, and all the small ones.

None has dead code or a constant condition, since the front end compiles neither.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import product
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

from surak_conformance.convergence_source import (
    DECLARED,
    SPELLINGS,
    VARIABLES,
    LoopElse,
    Match,
    select,
)
from surak_models.convergence import analysis
from surak_models.convergence import syntax as s

T = TypeVar("T")

_SHAPES = ((4, 1, 1), (4, 1, 1), (4, 1, 1), (2, 2, 1), (1, 3, 1), (2, 1, 2))
_ZERO, _ONE = s.Constant(0), s.Constant(1)
_N, _T, _X = s.Parameter("n"), s.ThreadIdx(0), s.Variable("x")
_PARAMETERS = ("n", "n", "sk.block_idx.x", "sk.block_dim.x", "len(w)")


@dataclass(frozen=True)
class Program:
    kernel: s.Statement
    shape: tuple[int, int, int] = (3, 1, 1)
    aliased: bool = False
    """Whether `fixed` and `w` are one array."""


def ways(statement: s.Statement) -> set[s.Way]:
    """The ways in which a statement may end."""
    summary = analysis.analyse(statement, analysis.Facts(), analysis.Launch((1, 1, 1), frozenset()))
    return {way for way in s.Way if summary[way].possible}


def _in_order(*statements: s.Statement) -> s.Statement:
    return reduce(s.Then, statements)


@dataclass(frozen=True)
class _Where:
    depth: int = 0
    on_break: s.Statement | None = None
    """What `break` is here, if there is a loop to leave."""

    def deeper(self) -> "_Where":
        return replace(self, depth=self.depth + 1)


class _Drawing:
    def __init__(self, random: Random) -> None:
        self._random = random

    def pick(self, options: Sequence[T]) -> T:
        return self._random.choice(options)

    def value(self, depth: int = 0) -> s.Expression:
        """Never a constant."""
        leaves = ["variable"] * 7 + ["parameter"] * 4 + ["id"] * 5
        match self.pick(leaves + (["operation"] * 4 + ["load", "load", "atomic"]) * (depth < 2)):
            case "variable":
                return s.Variable(self.pick(VARIABLES))
            case "parameter":
                return s.Parameter(self.pick(_PARAMETERS))
            case "id":
                return self.pick((s.ThreadIdx, s.GlobalIdx))(self.pick((0, 0, 0, 1, 2)))
            case "load":
                array = self.pick(("fixed", "fixed", "fixed", "w", "w", *DECLARED))
                return s.Load(array, self.operand(depth + 1))
            case "atomic":
                return s.Atomic("w")
        function = self.pick(list(SPELLINGS))
        middle = [self.value(depth + 1)] if function is select else []
        return s.Operation(function, (self.value(depth + 1), *middle, self.operand(depth + 1)))

    def operand(self, depth: int = 0) -> s.Expression:
        number = self.pick((None, None, None, None, 0, 1, 2))
        return self.value(depth) if number is None else s.Constant(number)

    def block(self, where: _Where, *last: s.Statement) -> s.Statement:
        made: list[s.Statement] = []
        for _ in range(self.pick((1, 2, 3) if where.depth < 2 else (1, 2))):
            made.append(self.statement(where))
            if s.Way.NEXT not in ways(made[-1]):
                return _in_order(*made)
        return _in_order(*made, *last)

    def statement(self, where: _Where) -> s.Statement:
        simple = ["assign"] * 5 + ["barrier"] * 3 + ["store"] + ["jump"] * 3 * (where.depth > 0)
        nested = ["if", "if", "for", "for", "while", "while", "call"] * (where.depth < 3)
        match self.pick(simple + nested * (1 if where.depth else 3)):
            case "assign":
                return s.Assign(self.pick(VARIABLES), self.operand())
            case "barrier":
                return s.Barrier()
            case "store":
                return s.Store("w")
            case "jump":
                jump = self._jump(where)
                test = self.pick((_T, None, None, None)) or self.value()
                return s.If(test, jump) if self.pick((True, True, True, False)) else jump
            case "if":
                otherwise = self.block(where.deeper()) if self.pick((False, True)) else s.Pass()
                kind = self.pick((s.If, s.If, Match))
                return kind(self.value(), self.block(where.deeper()), otherwise)
            case "call":
                return self._call(where)
            case kind:
                return self._loop(kind, where)

    def _jump(self, where: _Where) -> s.Statement:
        jumps = [where.on_break, s.Continue()] * 2 if where.on_break else []
        return self.pick([*jumps, None]) or s.Return(self.pick((_ONE, _ZERO, _X)))

    def _call(self, where: _Where) -> s.Statement:
        parameter, *others = VARIABLES
        body = self.block(_Where(where.depth + 1), s.Return(self.operand()))
        body = _in_order(*(s.Assign(name, _ZERO) for name in others), body)
        return s.Call(self.pick(VARIABLES), self.value(), parameter, body)

    def _loop(self, kind: str, where: _Where) -> s.Statement:
        if self.pick((True, True, True, True, False)):
            return self._plain_loop(kind, _Where(where.depth + 1, s.Break()), forever=True)
        flag = f"unbroken{where.depth}"
        inner = _Where(where.depth + 1, s.Then(s.Assign(flag, _ZERO), s.Break()))
        loop = s.Then(s.Assign(flag, _ONE), self._plain_loop(kind, inner, forever=False))
        otherwise = self.block(where.deeper())
        if s.Way.NEXT not in ways(otherwise):  # the flag would hide that what follows may be dead
            otherwise = s.If(self.value(), otherwise)
        return LoopElse(loop, s.If(s.Variable(flag), otherwise))

    def _plain_loop(self, kind: str, inner: _Where, forever: bool) -> s.Statement:
        body, name = self.block(inner), self.pick(VARIABLES)
        if kind == "for":
            start = self.operand(1) if self.pick((False, False, True)) else _ZERO
            stop = self.value(1) if self.pick((False, True)) else s.Constant(3)
            step = self.pick((_ONE, _ONE, s.Constant(2), s.Constant(-1), None))
            return s.For(name, start, stop, step or self._positive(), body)
        counter = s.Variable(name)
        body = s.Then(s.Assign(name, s.Operation(operator.add, (counter, _ONE))), body)
        test = s.Operation(operator.lt, (counter, self.operand(1)))
        if forever and self.pick((False, False, True)):
            return s.While(None, _in_order(s.If(test, s.Pass(), s.Break()), body))
        return s.While(test, body)

    def _positive(self) -> s.Expression:
        return s.Operation(operator.add, (s.Operation(operator.and_, (self.value(1), _ONE)), _ONE))


def random_program(random: Random) -> Program:
    """Most end with barriers under variables, which show what the analysis made of those."""
    drawing = _Drawing(random)
    probes = [s.If(s.Variable(name), s.Barrier()) for name in VARIABLES]
    kernel = drawing.block(_Where(), *probes[: drawing.pick((3, 2, 2, 1, 0))])
    loaded = {node.array for node in s.walk(kernel) if isinstance(node, s.Load)}
    kernel = _in_order(*(s.Store(name) for name in DECLARED if name in loaded), kernel)
    return Program(kernel, drawing.pick(_SHAPES), drawing.pick((False, False, True)))


def programs() -> st.SearchStrategy[Program]:
    """Hypothesis makes each choice, so that it can shrink a failure."""
    return st.randoms(use_true_random=False).map(random_program)


def small_programs(size: int) -> Iterator[Program]:
    """Each kernel of up to that many statements from a small stock, and then `if x: barrier()`.

    With `t` the thread's id, the stock is `barrier()`, `x = 1`, `x = t`, each jump under `if t`,
    `x = helper(n)`, and `if`, `if`-`else`, `while` and `for` over `x + n` or `t`.
    """
    for count in range(1, size + 1):
        yield from (Program(s.Then(body, s.If(_X, s.Barrier()))) for body in _blocks(count, False))


@cache
def _blocks(size: int, in_loop: bool) -> list[s.Statement]:
    found = list(_statements(size, in_loop))
    for count in range(1, size):
        pairs = product(_statements(count, in_loop), _blocks(size - count, in_loop))
        found += [s.Then(*pair) for pair in pairs]
    return found


def _statements(size: int, in_loop: bool) -> Iterator[s.Statement]:
    if size == 1:
        yield from (s.Barrier(), s.Assign("x", _ONE), s.Assign("x", _T))
        jumps = (s.Return(_ONE), *(s.Break(), s.Continue()) * in_loop)
        yield from (s.If(_T, jump) for jump in jumps)
        return
    for test in (s.Operation(operator.add, (_X, _N)), _T):
        yield from (s.If(test, body) for body in _blocks(size - 1, in_loop))
        for count in range(1, size - 1):
            arms = product(_blocks(count, in_loop), _blocks(size - 1 - count, in_loop))
            yield from (s.If(test, *pair) for pair in arms)
        for body in _blocks(size - 1, True):
            yield s.While(test, body)
            yield s.For("y", _ZERO, test, _ONE, body)
    for body in _blocks(size - 1, False):
        yield s.Call("x", _N, "x", s.Then(body, s.Return(_X)))
