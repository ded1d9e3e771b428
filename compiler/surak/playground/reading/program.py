"""The statements of a program's host code, which pause at each launch."""

import ast
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

import surak as sk
from surak.frontend import annotations, places
from surak.playground import caps
from surak.playground.reading import offered, sizes
from surak.playground.reading.defining import Definer
from surak.playground.reading.evaluating import BEYOND, Evaluator, Sized, instead_of, is_offered
from surak.playground.reading.operators import operate
from surak.playground.reading.text import Text
from surak.position import DEFERRED, Pos

FILE = "<playground>"


@dataclass(frozen=True)
class Launch:
    """A block of None stands for `over`. `written` has each argument as the program has it."""

    kernel: sk.Kernel
    grid: Any
    block: Any
    args: list[Any]
    written: list[str]
    pos: Pos


_Running: TypeAlias = Generator[Launch, None, ast.Break | ast.Continue | None]
"""It gives the statement that cut it short, if one did."""


class Program:
    """It sets context variables, so it is used inside a context of its own."""

    def __init__(self, text: str, file: str = FILE, given: Mapping[str, Any] | None = None) -> None:
        self.text = Text(text, file)
        self.names: dict[str, Any] = {"__name__": "playground", **(given or {})}
        self.kernels: list[sk.Kernel] = []
        self._evaluator = Evaluator(self.text, self.names)
        self._definer = Definer(self.text, self.names, self._evaluator)
        self._weights: dict[str, int] = {}
        self._launched = 0
        if given is None:  # or else the kernels are those of the program that gave them
            annotations.READER.set(self._evaluator.annotation)
            places.GATE.set(lambda owner, name, pos: pos.file != file or is_offered(owner, name))

    def launches(self) -> Iterator[Launch]:
        """Whoever takes a launch runs it, or does not, before asking for the next."""
        return self._body(self.text.tree.body)

    def count_launching_lines(self) -> int:
        calls = (node.value for node in ast.walk(self.text.tree) if isinstance(node, ast.Expr))
        return sum(isinstance(call, ast.Call) and _is_launch(call) for call in calls)

    def _body(self, body: list[ast.stmt]) -> _Running:
        for node in body:
            self._evaluator.step(node)
            DEFERRED.set(self.text.pos(node))
            if isinstance(node, ast.Break | ast.Continue):
                return node
            if isinstance(node, ast.If):
                if cut := (yield from self._body(node.body if self._holds(node) else node.orelse)):
                    return cut
            elif isinstance(node, ast.For | ast.While) and not node.orelse:
                for _ in self._turns(node):
                    if isinstance((yield from self._body(node.body)), ast.Break):
                        break
            elif launch := self._evaluator.attempt(node, partial(self._simple, node)):
                yield launch
        return None

    def _holds(self, node: ast.If | ast.While) -> Any:
        return self._evaluator.attempt(node.test, partial(bool, self._evaluator.value(node.test)))

    def _turns(self, loop: ast.For | ast.While) -> Iterator[None]:
        attempt = self._evaluator.attempt
        if isinstance(loop, ast.While):
            while self._holds(loop):
                yield
        else:
            for item in attempt(loop.iter, partial(iter, self._evaluator.value(loop.iter))):
                attempt(loop.target, partial(self._assign, loop.target, item))
                yield

    def _simple(self, node: ast.stmt) -> Launch | None:
        value = self._evaluator.value
        match node:
            case ast.Expr(value=ast.Call() as call) if _is_launch(call):
                return self._launch(call)
            case ast.Expr():
                value(node.value)
            case ast.Assign():
                given = value(node.value)
                for target in node.targets:
                    self._assign(target, given)
            case ast.AnnAssign(value=ast.expr() as written):
                self._assign(node.target, value(written))
            case ast.AugAssign():
                self._update(node)
            case ast.Assert():
                self._assert(node)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.FunctionDef():
                defined = self.names[node.name] = self._definer.function(node)
                if isinstance(defined, sk.Kernel):
                    self.kernels.append(defined)
            case ast.ClassDef():
                self.names[node.name] = self._definer.record(node)
            case ast.Pass():
                pass
            case _:
                raise self.text.error("the playground does not read this statement", node, BEYOND)
        return None

    def _launch(self, node: ast.Call) -> Launch | None:
        if not isinstance(sized := self._evaluator.value(node.func), Sized):
            raise self.text.error("only a kernel is launched like this", node, BEYOND)
        if node.keywords:
            remedy = "Pass the arguments by position. The page chooses the device."
            raise self.text.error("a launch takes no keyword here", node.keywords[0], remedy)
        self._launched += 1
        if self._launched > caps.LAUNCHES:
            cause = f"the playground makes at most {caps.LAUNCHES} launches"
            raise self.text.error(cause, node, "Make fewer, or run the program with Python.")
        args, written = self._arguments(node)
        return Launch(sized.kernel, sized.grid, sized.block, args, written, self.text.pos(node))

    def _arguments(self, node: ast.Call) -> tuple[list[Any], list[str]]:
        args, written = [], []
        for argument in node.args:
            args += (values := self._evaluator.values([argument]))
            if isinstance(argument, ast.Starred):
                written += [f"{ast.unparse(argument.value)}[{k}]" for k in range(len(values))]
            else:
                written.append(ast.unparse(argument))
        return args, written

    def _assign(self, target: ast.expr, given: Any) -> None:
        match target:
            case ast.Name():
                self._weights[target.id] = sizes.weight(given)
                if sum(self._weights.values()) > caps.ALL_ELEMENTS:
                    raise sizes.TooLarge(f"all arrays may hold {caps.ALL_ELEMENTS:,} numbers")
                self.names[target.id] = given
            case ast.Tuple() | ast.List():
                if len(given) != len(target.elts):
                    raise ValueError(f"{len(given)} values cannot go to {len(target.elts)} names")
                for part, item in zip(target.elts, given, strict=True):
                    self._assign(part, item)
            case ast.Subscript():
                owner, index = map(self._evaluator.value, (target.value, target.slice))
                if not isinstance(owner, np.ndarray | np.void | sk.Vector):
                    raise TypeError("only an array's elements can be assigned here")
                sizes.allow_index(owner, index)
                owner[index] = given
            case _:
                raise TypeError("only names and an array's elements can be assigned here")

    def _update(self, node: ast.AugAssign) -> None:
        """As in NumPy, an array that has a name is changed in place."""
        old = self._evaluator.value(node.target)
        new = operate(node.op, old, self._evaluator.value(node.value))
        if isinstance(old, np.ndarray):
            np.copyto(old, new)
        self._assign(node.target, old if isinstance(old, np.ndarray) else new)

    def _assert(self, node: ast.Assert) -> None:
        if not self._evaluator.value(node.test):
            said = node.msg and str(self._evaluator.value(node.msg))
            raise self.text.error(said or "this does not hold", node.test, "Look at the arrays.")

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            name = alias.name if isinstance(node, ast.Import) else node.module
            if (module := offered.MODULES.get(name or "")) is None:
                remedy = "It has surak, numpy, math and typing."
                raise self.text.error(f"the playground has no module `{name}`", node, remedy)
            if (alias.asname or alias.name).startswith("__"):
                raise self.text.error("this starts with two underscores", alias, "Leave it out.")
            if isinstance(node, ast.Import):
                self.names[alias.asname or alias.name] = module
            elif alias.name in vars(module) and not alias.name.startswith("_"):
                self.names[alias.asname or alias.name] = getattr(module, alias.name)
                self._definer.postpones_annotations |= name == "__future__"
            else:
                cause = f"`{name}` has no `{alias.name}` in the playground"
                raise self.text.error(cause, alias, instead_of(module, alias.name))


def _is_launch(node: ast.Call) -> bool:
    """`kernel[grid, block](...)`, or `kernel.over(shape)(...)`."""
    return isinstance(node.func, ast.Subscript | ast.Call)
