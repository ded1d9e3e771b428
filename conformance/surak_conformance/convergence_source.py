"""A program of the convergence model, as the source of a kernel."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from surak_models.convergence import syntax as s

VARIABLES = ("x", "y", "z")
DECLARED = {"tile": "sk.shared(i32, 4)", "own": "sk.local(i32, 4)"}


def both(a: int, b: int) -> int:
    return a and b


def either(a: int, b: int) -> int:
    return a or b


def select(test: int, a: int, b: int) -> int:
    return a if test else b


SPELLINGS: dict[Callable[..., int], str] = {
    operator.add: "({} + {})",
    operator.sub: "({} - {})",
    operator.and_: "({} & {})",
    operator.lt: "i32({} < {})",
    operator.eq: "i32({} == {})",
    min: "min({}, {})",
    both: "({} and {})",
    either: "({} or {})",
    select: "({1} if {0} else {2})",
}


@dataclass(frozen=True)
class Match(s.If):
    """An `if` that is written as a `match`, with `otherwise` for its first case."""


@dataclass(frozen=True)
class LoopElse(s.Then):
    """A loop, and an `if` on a flag that each of its breaks clears. It is written as `else`."""


def kernel_source(kernel: s.Statement) -> str:
    """It defines `k(n, fixed, w)`, whose variables start at 0."""
    arrays = {node.array for node in s.walk(kernel) if isinstance(node, s.Store)}
    declared = [name for name in DECLARED if name in arrays]
    writer = _Writer(", ".join(["n", "fixed", "w", *declared]))
    body = [f"{name} = {DECLARED[name]}" for name in declared]
    body += [f"{' = '.join(VARIABLES)} = 0", *writer.lines(kernel, in_helper=False)]
    head = "def k(n: i32, fixed: Array[i32], w: Array[i32]):"
    return "\n".join([*writer.helpers, *_under(head, body), ""])


def _under(head: str, lines: list[str]) -> list[str]:
    return [head, *("    " + line for line in lines)]


def _text(e: s.Expression) -> str:
    match e:
        case s.Constant(number):
            return str(number)
        case s.Parameter(name) | s.Variable(name):
            return name
        case s.ThreadIdx(axis):
            return f"sk.thread_idx.{'xyz'[axis]}"
        case s.GlobalIdx(axis):
            return f"sk.global_idx.{'xyz'[axis]}"
        case s.Operation(function, operands):
            return SPELLINGS[function].format(*map(_text, operands))
        case s.Load(array, index):
            return f"{array}[{_text(index)}]"
        case s.Atomic(array):
            return f"sk.atomic_add({array}, 0, 1)"
    raise TypeError(e)


class _Writer:
    def __init__(self, passed: str) -> None:
        self.helpers: list[str] = []
        self._passed = passed

    def lines(self, statement: s.Statement, in_helper: bool) -> list[str]:
        def under(head: str, body: s.Statement) -> list[str]:
            return _under(head, self.lines(body, in_helper))

        match statement:
            case LoopElse(loop, s.If(_, otherwise)):
                return self.lines(loop, in_helper) + under("else:", otherwise)
            case s.Then(first, second):
                return self.lines(first, in_helper) + self.lines(second, in_helper)
            case Match(test, then, otherwise):
                cases = under("case 0:", otherwise) + under("case _:", then)
                return _under(f"match {_text(test)}:", cases)
            case s.If(test, then, otherwise):
                tail = [] if otherwise == s.Pass() else under("else:", otherwise)
                return under(f"if {_text(test)}:", then) + tail
            case s.While(test, body):
                return under(f"while {'True' if test is None else _text(test)}:", body)
            case s.For(name, start, stop, step, body):
                return under(
                    f"for {name} in range({', '.join(map(_text, (start, stop, step)))}):", body
                )
            case s.Call():
                return [self._call(statement)]
            case s.Return(value):
                return [f"return {_text(value)}" if in_helper else "return"]
            case s.Assign(name, value):
                return [f"{name} = {_text(value)}"]
            case s.Store(array):
                return [f"{array}[0] = 1"]
            case s.Barrier():
                return ["sk.barrier()"]
            case s.Pass() | s.Break() | s.Continue():
                return [type(statement).__name__.lower()]
        raise TypeError(statement)

    def _call(self, call: s.Call) -> str:
        body = self.lines(call.body, in_helper=True)
        helper = f"helper{len(self.helpers)}"
        head = f"def {helper}({call.parameter}: i32, {self._passed}) -> i32:"
        self.helpers.append("\n".join(["@sk.func", *_under(head, body)]))
        return f"{call.name} = {helper}({_text(call.argument)}, {self._passed})"
