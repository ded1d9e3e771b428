"""The expressions of a program's host code."""

import ast
import builtins
import dataclasses
import inspect
import typing
from collections import ChainMap
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

import surak as sk
from surak.lang.functions import Helper
from surak.lang.records import declaration_of
from surak.playground import caps
from surak.playground.reading import offered, sizes
from surak.playground.reading.operators import operate, unary
from surak.playground.reading.text import ProgramError, Text

_LONGEST_FORMAT = 6  # characters, which bounds a width
_LAUNCH = "Write kernel[grid, block](...) or kernel.over(n)(...), on a line by itself."
BEYOND = "Around its kernels, the playground reads only arrays, arithmetic, launches and prints."


@dataclass(frozen=True)
class Bound:
    """A method with its object, or anything else that this package made and may call."""

    call: Callable[..., Any]


@dataclass(frozen=True)
class Sized:
    """`kernel[grid, block]`, or with no block `kernel.over(grid)`."""

    kernel: sk.Kernel
    grid: Any
    block: Any


class Evaluator:
    def __init__(self, text: Text, names: dict[str, Any]) -> None:
        self._text, self._steps = text, 0
        self._names: MutableMapping[str, Any] = names

    def step(self, node: ast.AST) -> None:
        self._steps += 1
        if self._steps > caps.STEPS:
            cause = f"the host code takes more than {caps.STEPS:,} steps"
            raise self._text.error(cause, node, "Make the data with NumPy, or in a kernel.")

    def annotation(self, written: str) -> Any:
        tree = ast.parse(written.strip(), mode="eval")
        self._text.refuse_hidden_names(tree)
        return self.value(tree.body)

    def value(self, node: ast.expr) -> Any:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is None:
            raise self._text.error("the playground does not read this expression", node, BEYOND)
        return self.attempt(node, partial(handler, node))

    def attempt(self, node: ast.AST, work: Callable[[], Any]) -> Any:
        """Whatever Python or NumPy objects to becomes an error at this place."""
        try:
            with np.errstate(all="ignore"):
                return work()
        except sk.Error:
            raise
        except sizes.TooLarge as error:
            cause = f"this is too large: in the playground {error}"
            raise self._text.error(cause, node, "Make it smaller, or run it with Python.") from None
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise self._text.error(cause, node, "Correct this line.") from None

    def _Constant(self, node: ast.Constant) -> Any:
        if isinstance(node.value, bytes | complex):
            raise TypeError(f"the playground has no {type(node.value).__name__}")
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        for names in (self._names, offered.BUILT_IN):
            if node.id in names and (node.id != "__name__" or names is offered.BUILT_IN):
                return names[node.id]
        if node.id in vars(builtins):
            remedy = f"Of Python's functions it has {', '.join(sorted(offered.FUNCTION_NAMES))}."
            raise self._text.error(f"the playground has no `{node.id}`", node, remedy)
        raise self._text.error(f"`{node.id}` is not defined", node, "Define or import it above.")

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._List(node))

    def _List(self, node: ast.List | ast.Tuple) -> Any:
        sizes.weight(items := self.values(node.elts))
        return items

    def values(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values.extend(self.value(node.value))
                sizes.allow(len(values))
            else:
                values.append(self.value(node))
        return values

    def _ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Any:
        (loop, *others), outer = node.generators, self._names
        if others or loop.is_async or not isinstance(loop.target, ast.Name):
            raise TypeError("a comprehension here has one `for`, with one name")
        items, own, total = [], dict[str, Any](), 0
        sequence, self._names = self.value(loop.iter), ChainMap(own, outer)
        try:
            for own[loop.target.id] in sequence:
                self.step(node)
                if all(map(self.value, loop.ifs)):
                    items.append(self.value(node.elt))
                    sizes.allow(total := total + sizes.weight(items[-1]))
        finally:
            self._names = outer
        return items

    _GeneratorExp = _ListComp

    def _Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))

    def _IfExp(self, node: ast.IfExp) -> Any:
        return self.value(node.body if self.value(node.test) else node.orelse)

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        for part in node.values[:-1]:
            if bool(result := self.value(part)) is isinstance(node.op, ast.Or):
                return result
        return self.value(node.values[-1])

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        return unary(node.op, self.value(node.operand))

    def _BinOp(self, node: ast.BinOp) -> Any:
        return operate(node.op, self.value(node.left), self.value(node.right))

    def _Compare(self, node: ast.Compare) -> Any:
        left = self.value(node.left)
        for op, written in zip(node.ops, node.comparators, strict=True):
            right = self.value(written)
            result, left = operate(op, left, right), right
            if written is node.comparators[-1] or not result:
                break
        return result

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        sizes.weight(parts := [self.value(part) for part in node.values])
        return "".join(parts)

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.value(node.value)
        spec = self.value(node.format_spec) if node.format_spec else ""
        if len(spec) > _LONGEST_FORMAT:
            raise sizes.TooLarge(f"a format may have {_LONGEST_FORMAT} characters")
        return format(repr(value) if node.conversion == ord("r") else value, spec)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.value(node.value), node.attr
        if isinstance(owner, sk.Kernel) and name == "over":
            return Bound(lambda shape: Sized(owner, shape, None))
        if method := _methods(owner).get(name):
            return Bound(partial(method, owner))
        if name in _readable(owner):
            return getattr(owner, name)
        cause = f"`{self._text.pos(node.value).snippet}` has no `{name}` in the playground"
        raise self._text.error(cause, node, instead_of(owner, name))

    def _Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.value(node.value), self.value(node.slice)
        if isinstance(owner, sk.Kernel):
            owner[index]  # which checks the sizes
            return Sized(owner, *index)
        is_generic = any(owner is generic for generic in offered.GENERICS)
        if not (is_generic or isinstance(owner, np.ndarray | np.void | sk.Vector | tuple | list)):
            raise TypeError(f"{type(owner).__name__} cannot be indexed here")
        sizes.allow_index(owner, index)
        return owner[index]

    def _Call(self, node: ast.Call) -> Any:
        callee = self.value(node.func)
        if isinstance(callee, sk.Kernel):
            callee()  # which says how it is launched
        call = _callable(callee)
        if call is None:
            raise self._not_callable(callee, node)
        args, keywords = self.values(node.args), self.keywords(node)
        if misfit := _misfit(call, args, keywords):
            cause = f"in the playground `{self._text.pos(node.func).snippet}` {misfit}"
            raise self._text.error(cause, node, "Correct the call, or run the program with Python.")
        sizes.weight(result := call(*args, **keywords))
        return result

    def keywords(self, node: ast.Call) -> dict[str, Any]:
        if any(keyword.arg is None for keyword in node.keywords):
            raise self._text.error("the playground does not read `**`", node, "Name each keyword.")
        return {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}

    def _not_callable(self, callee: object, node: ast.Call) -> ProgramError:
        if isinstance(callee, Sized):
            return self._text.error("the playground reads a launch only as a whole", node, _LAUNCH)
        cause = f"`{self._text.pos(node.func).snippet}` cannot be called outside a kernel"
        return self._text.error(cause, node.func, BEYOND)


def _callable(thing: object) -> Callable[..., Any] | None:
    if isinstance(thing, Bound):
        return thing.call
    if isinstance(thing, type) and declaration_of(thing):
        return thing
    return next((call for function, call in offered.CALLS.items() if function is thing), None)


def _misfit(call: Callable[..., Any], args: list[Any], keywords: dict[str, Any]) -> str | None:
    """Python's own message would name the function that stands in for the one written."""
    try:
        inspect.signature(call).bind(*args, **keywords)
    except TypeError as error:
        return f"does not take these arguments: {error}"
    except ValueError:  # a built-in with no signature, which speaks for itself
        pass
    return None


def instead_of(owner: object, name: str) -> str:
    """The remedy for a name that `owner` lacks."""
    if owner is offered.MODULES["surak"] and name in offered.INSTEAD:
        return offered.INSTEAD[name]
    return f"It has {', '.join(sorted({*_readable(owner), *_methods(owner)})) or 'no attributes'}."


def _methods(owner: object) -> dict[str, Any]:
    return next((each for kind, each in offered.METHODS.items() if isinstance(owner, kind)), {})


def is_offered(owner: object, name: str) -> bool:
    """Whether a kernel may read this attribute of a constant."""
    record = owner if isinstance(owner, type) else type(owner)
    is_method = declaration_of(record) and isinstance(vars(record).get(name), Helper)
    return bool(is_method) or name in _readable(owner)


def _readable(owner: object) -> list[str]:
    if isinstance(owner, ModuleType):
        return [name for name in vars(owner) if not name.startswith("_")]
    if declaration_of(type(owner)):
        return [field.name for field in dataclasses.fields(typing.cast(Any, owner))]
    return list(offered.ATTRIBUTES.get(type(owner), ()))
