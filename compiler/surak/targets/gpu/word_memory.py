"""Memory for a target with no pointers: every array becomes one of u32, with the same bytes.

An array on which there are 64-bit atomics becomes one of u64 instead.
"""

from dataclasses import replace

from surak.ir import nodes as ir
from surak.ir import types, walk
from surak.ir.build import cast, const, named, op
from surak.ir.types import U32, U64, Type
from surak.passes.fold import fold
from surak.targets.gpu import words
from surak.targets.gpu.form import strides
from surak.targets.gpu.parameters import Parameters


def in_words(body: ir.Body, parameters: Parameters) -> ir.Body:
    """The host refuses an array whose bytes an i32 cannot count."""
    wide, made = words.with_wide_atomics(body), dict[ir.Array, ir.Array]()

    def of_words(array: ir.Array) -> ir.Array:
        if array not in made:
            word, count = U64 if array in wide else U32, ir.fixed_shape(array)
            shape = count and (-(-count[0] * array.type.size // word.size),)
            made[array] = replace(array, type=word, shape=shape)
        return made[array]

    def lower(stmt: ir.Stmt) -> list[ir.Stmt]:
        if not isinstance(stmt, ir.Access):
            return [stmt]
        return _Access(stmt, of_words(stmt.array)).lowered()

    body = walk.map_body(body, lower)
    parameters.sources = {
        of_words(param) if isinstance(param, ir.Array) else param: source
        for param, source in parameters.sources.items()
    }
    return body


class _Access:
    def __init__(self, access: ir.Access, array: ir.Array) -> None:
        self._access, self._array, self._pos = access, array, access.pos
        self._type = ir.element_type(access)
        self._out: list[ir.Stmt] = []

    def lowered(self) -> list[ir.Stmt]:
        if self._type.size < self._array.type.size:
            self._part_of_a_word()
        elif self._type.size > self._array.type.size:
            self._two_words()
        else:
            self._one_word()
        return self._out

    def _one_word(self) -> None:
        access, word, at = self._access, self._array.type, self._position(self._array.type.size)
        if isinstance(access, ir.Store):
            self._store(at, _as(access.value, word))
            return
        if isinstance(access, ir.Load):
            old = self._load(at)
        else:
            old = self._atomic(access.name, at, *(_as(arg, word) for arg in access.args))
        if access.target is not None:
            self._out.append(ir.Assign(access.target, _as(old, self._type), self._pos))

    def _two_words(self) -> None:
        access, at = self._access, self._named(self._position(U32.size))
        places = at, fold(op("add", at, 1))
        if isinstance(access, ir.Store):
            for place, word in zip(places, words.split(self._named(access.value)), strict=True):
                self._store(place, word)
        else:
            assert isinstance(access, ir.Load)
            value = words.join([self._load(place) for place in places], self._type)
            self._out.append(ir.Assign(access.target, value, self._pos))

    def _part_of_a_word(self) -> None:
        """Other threads may own the word's other bytes, so a store changes its own atomically."""
        access, byte = self._access, self._named(self._position(1))
        at, ones = self._named(op("shr_in", byte, 2)), (1 << 8 * self._type.size) - 1
        shift = self._named(op("shl_in", op("and", byte, 3), 3))
        if isinstance(access, ir.Load):
            bits = op("and", op("shr_in", self._load(at), shift), ones)
            self._out.append(ir.Assign(access.target, words.join([bits], self._type), self._pos))
            return
        assert isinstance(access, ir.Store)
        others = op("not", op("shl_in", ones, shift))
        own = op("shl_in", op("and", words.split(access.value)[0], ones), shift)
        if self._array.space == "local":
            self._store(at, op("or", op("and", self._load(at), others), own))
        else:
            self._atomic("and", at, others)
            self._atomic("or", at, own)

    def _position(self, unit: int) -> ir.Expr:
        """A scalar is aligned to its size, and so is each stride on the way to it."""
        access = self._access
        position: ir.Expr = const((access.field.offset if access.field else 0) // unit, U32)
        steps = strides(access)
        if any(stride % unit for _, stride in steps):  # an offset in bytes, into an arena
            return op("quot", self._position(1), unit)
        for index, stride in steps:
            step = fold(op("mul", fold(cast(index, U32)), stride // unit))
            position = fold(op("add", step, position))
        return position

    def _named(self, value: ir.Expr) -> ir.Expr:
        return named(value, self._out, self._pos)

    def _load(self, at: ir.Expr) -> ir.Var:
        word = ir.Var("word", self._array.type, self._pos)
        self._out.append(ir.Load(word, self._array, (at,), self._pos))
        return word

    def _store(self, at: ir.Expr, word: ir.Expr) -> None:
        self._out.append(ir.Store(self._array, (at,), word, self._pos))

    def _atomic(self, name: str, at: ir.Expr, *args: ir.Expr) -> ir.Var:
        old = ir.Var("old", self._array.type, self._pos)
        self._out.append(ir.Atomic(old, name, self._array, (at,), args, self._pos))
        return old


def _as(value: ir.Expr, type_: Type) -> ir.Expr:
    """The same bits. Only an unsigned type is ever reinterpreted as a float, or the reverse."""
    if value.type.is_float or type_.is_float:
        assert types.unsigned(type_) in (value.type, type_)
        return words.bitcast(value, type_)
    return fold(cast(value, type_))
