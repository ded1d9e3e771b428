"""The expressions of a program's host code."""

import ast
import dataclasses
import operator
import typing
from collections import ChainMap
from collections.abc import Callable, MutableMapping
from dataclasses import dataclass
from functools import partial
from types import ModuleType, UnionType
from typing import Any

import numpy as np

import surak as sk
from surak.lang.records import declaration_of
from surak.playground import caps
from surak.playground.reading import offered, sizes
from surak.playground.reading.text import ProgramError, Text

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: operator.not_,
}
_NUMBER = int | float | np.generic | np.ndarray
_LONGEST_FORMAT = 6  # characters, which bounds a width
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
        raise self._text.error(f"`{node.id}` is not defined", node, "Define or import it above.")

    def _Tuple(self, node: ast.Tuple) -> Any:
        return tuple(self._List(node))

    def _List(self, node: ast.List | ast.Tuple) -> Any:
        sizes.weight(items := [self.value(item) for item in node.elts])
        return items

    def _ListComp(self, node: ast.ListComp) -> Any:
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
        return _OPERATORS[type(node.op)](self.value(node.operand))

    def _BinOp(self, node: ast.BinOp) -> Any:
        return operate(node.op, self.value(node.left), self.value(node.right))

    def _Compare(self, node: ast.Compare) -> Any:
        left = self.value(node.left)
        for op, written in zip(node.ops, node.comparators, strict=True):
            result = operate(op, left, left := self.value(written))
            if written is node.comparators[-1] or not result:
                break
        return result

    def _JoinedStr(self, node: ast.JoinedStr) -> Any:
        sizes.weight(parts := [self.value(part) for part in node.values])
        return "".join(parts)

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        spec, value = (
            self.value(node.format_spec) if node.format_spec else "",
            self.value(node.value),
        )
        if len(spec) > _LONGEST_FORMAT:
            raise sizes.TooLarge(f"a format may have {_LONGEST_FORMAT} characters")
        return format(repr(value) if node.conversion == ord("r") else value, spec)

    def _Attribute(self, node: ast.Attribute) -> Any:
        owner, name = self.value(node.value), node.attr
        if isinstance(owner, sk.Kernel) and name == "over":
            return Bound(lambda shape: Sized(owner, shape, None))
        if method := offered.METHODS.get(type(owner), {}).get(name):
            return Bound(partial(method, owner))
        if name in _readable(owner):
            return getattr(owner, name)
        cause = f"`{self._text.pos(node.value).snippet}` has no `{name}` in the playground"
        known = sorted({*_readable(owner), *offered.METHODS.get(type(owner), ())})
        raise self._text.error(cause, node, f"It has {', '.join(known) or 'no attributes'}.")

    def _Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.value(node.value), self.value(node.slice)
        if isinstance(owner, sk.Kernel):
            owner[index]
            return Sized(owner, *index)
        is_generic = any(owner is generic for generic in offered.GENERICS)
        if not (is_generic or isinstance(owner, np.ndarray | np.void | sk.Vector | tuple | list)):
            raise TypeError(f"{type(owner).__name__} cannot be indexed here")
        allow_index(owner, index)
        return owner[index]

    def _Call(self, node: ast.Call) -> Any:
        callee = self.value(node.func)
        if isinstance(callee, sk.Kernel):
            callee()  # which says how it is launched
        call = _callable(callee)
        if call is None:
            raise self._not_callable(callee, node)
        sizes.weight(result := call(*self.arguments(node), **self.keywords(node)))
        return result

    def arguments(self, node: ast.Call) -> list[Any]:
        return [self.value(argument) for argument in node.args]

    def keywords(self, node: ast.Call) -> dict[str, Any]:
        if any(keyword.arg is None for keyword in node.keywords):
            raise self._text.error("the playground does not read `**`", node, "Name each keyword.")
        return {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}

    def _not_callable(self, callee: object, node: ast.Call) -> ProgramError:
        if isinstance(callee, Sized):
            return self._text.error("a launch gives no value", node, "Put it on a line by itself.")
        cause = f"`{self._text.pos(node.func).snippet}` cannot be called outside a kernel"
        return self._text.error(cause, node.func, BEYOND)


def _callable(thing: object) -> Callable[..., Any] | None:
    if isinstance(thing, Bound):
        return thing.call
    if isinstance(thing, type) and declaration_of(thing):
        return thing
    return next((call for function, call in offered.CALLS.items() if function is thing), None)


def _readable(owner: object) -> list[str]:
    if isinstance(owner, ModuleType):
        return [name for name in vars(owner) if not name.startswith("_")]
    if declaration_of(type(owner)):
        return [field.name for field in dataclasses.fields(typing.cast(Any, owner))]
    return list(offered.ATTRIBUTES.get(type(owner), ()))


def allow_index(owner: object, index: Any) -> None:
    """Arrays of indices broadcast, and each of them may pick whole rows."""
    parts = index if isinstance(index, tuple) else (index,)
    picks = [part for part in parts if isinstance(part, np.ndarray | list | tuple)]
    if picks and isinstance(owner, np.ndarray | sk.Vector):
        hollow = np.broadcast_to(np.zeros((), bool), owner.shape)
        sizes.allow_broadcast(picks)
        row = hollow.size // max(1, min(hollow.shape, default=1)) if len(picks) < hollow.ndim else 1
        is_mask = all(np.asarray(pick).dtype == bool for pick in picks)
        sizes.allow(np.broadcast(*picks, 0).size * (1 if is_mask else row), owner.dtype.itemsize)


def operate(op: ast.AST, left: Any, right: Any) -> Any:
    if type(op) not in _OPERATORS:
        raise TypeError("the playground has no `is` or `in` outside a kernel")
    if isinstance(left, np.ndarray | np.generic) or isinstance(right, np.ndarray | np.generic):
        _allow_arrays(op, left, right)
    elif isinstance(left, _NUMBER) and isinstance(right, _NUMBER):
        _allow_integers(op, left, right)
    elif isinstance(op, ast.Mult) and isinstance(left, list | tuple):
        sizes.allow(sizes.weight(left) * operator.index(right))
    elif not (isinstance(op, ast.cmpop | ast.Add) or all(map(_is_type, (left, right)))):
        raise TypeError(f"this takes numbers, not {type(left).__name__} and {type(right).__name__}")
    sizes.weight(result := _OPERATORS[type(op)](left, right))
    return result


def _is_type(thing: object) -> bool:
    return isinstance(thing, type | UnionType)


def _allow_arrays(op: ast.AST, left: Any, right: Any) -> None:
    if not (isinstance(left, _NUMBER) and isinstance(right, _NUMBER)):
        if not isinstance(op, ast.cmpop):
            raise TypeError("make both sides arrays or numbers, as with np.array")
    if not isinstance(op, ast.MatMult):
        sizes.allow_broadcast((left, right))
    elif max(np.ndim(left), np.ndim(right)) > 2:
        raise TypeError("`@` takes vectors and matrices here")
    else:
        sizes.allow_shape((*np.shape(left)[:-1], *np.shape(right)[1:]))


def _allow_integers(op: ast.AST, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        if isinstance(op, ast.Pow):
            sizes.allow_bits((abs(left).bit_length() - 1) * right if abs(left) > 1 else 0)
        elif isinstance(op, ast.LShift):
            sizes.allow_bits(left.bit_length() + right)
        elif isinstance(op, ast.Mult):
            sizes.allow_bits(left.bit_length() + right.bit_length())
