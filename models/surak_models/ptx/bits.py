"""Logic, shifts, bit fields and moves."""

from collections.abc import Iterator
from functools import partial

from surak_models.ptx.domain import Domain, Row, Value, uniform
from surak_models.ptx.integers import minimum
from surak_models.ptx.types import (
    B32,
    B64,
    BITS,
    FLOATS,
    INTEGERS,
    PRED,
    S32,
    S64,
    U32,
    U64,
    Type,
    sized,
)


def move(d: Domain, t: Type, a: Value) -> Value:
    return a


def and_(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.and_(t, a, b)


def or_(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.or_(t, a, b)


def xor(d: Domain, t: Type, a: Value, b: Value) -> Value:
    return d.xor(t, a, b)


LOGIC = {"and": and_, "or": or_, "xor": xor}


def _not(d: Domain, t: Type, a: Value) -> Value:
    return d.not_(t, a)


def _cnot(d: Domain, t: Type, a: Value) -> Value:
    return d.choose(_is_zero(d, t, a), d.constant(t, 1), d.constant(t, 0))


def _is_zero(d: Domain, t: Type, a: Value) -> Value:
    return d.equal(t, a, d.constant(t, 0))


def _masked(d: Domain, a: Value, mask: int) -> Value:
    return d.and_(U32, a, d.constant(U32, mask))


def _count(d: Domain, t: Type, count: Value) -> Value:
    """A shift's count, which is always a u32, in the width of what is shifted."""
    if t.bits == 32:
        return count
    if t.bits < 32:
        count = minimum(d, U32, count, d.constant(U32, t.bits))
    return d.resize(U32, count, t)


def _shl(d: Domain, t: Type, a: Value, count: Value) -> Value:
    return d.shl(t, a, _count(d, t, count))


def _shr(d: Domain, t: Type, a: Value, count: Value) -> Value:
    return d.shr(t, a, _count(d, t, count))


def _limited(mode: str, d: Domain, count: Value) -> Value:
    return _masked(d, count, 31) if mode == "wrap" else minimum(d, U32, count, d.constant(U32, 32))


def _funnel(left: bool, mode: str, d: Domain, t: Type, a: Value, b: Value, c: Value) -> Value:
    shifted = (_shl if left else _shr)(d, B64, d.join(t, a, b), _limited(mode, d, c))
    return d.field(t, shifted, 32 if left else 0)


def _low_ones(d: Domain, t: Type, count: Value) -> Value:
    return d.not_(t, _shl(d, t, d.constant(t, -1), count))


def _extend_low(d: Domain, t: Type, a: Value, count: Value) -> Value:
    """The low `count` bits, extended as the type says."""
    mask = _low_ones(d, t, count)
    low = d.and_(t, a, mask)
    if not t.signed:
        return low
    sign = d.and_(t, low, d.not_(t, d.shr(sized("u", t.bits), mask, d.constant(t, 1))))
    return d.choose(_is_zero(d, t, sign), low, d.or_(t, low, d.not_(t, mask)))


def _bfe(d: Domain, t: Type, a: Value, start: Value, length: Value) -> Value:
    return _extend_low(d, t, _shr(d, t, a, _masked(d, start, 255)), _masked(d, length, 255))


def _bfi(d: Domain, t: Type, a: Value, b: Value, start: Value, length: Value) -> Value:
    start = _masked(d, start, 255)
    mask = _shl(d, t, _low_ones(d, t, _masked(d, length, 255)), start)
    return d.or_(t, d.and_(t, _shl(d, t, a, start), mask), d.and_(t, b, d.not_(t, mask)))


def _szext(mode: str, d: Domain, t: Type, a: Value, count: Value) -> Value:
    return _extend_low(d, t, a, _limited(mode, d, count))


def _bmsk(mode: str, d: Domain, t: Type, start: Value, length: Value) -> Value:
    return _shl(d, t, _low_ones(d, t, _limited(mode, d, length)), _limited(mode, d, start))


def _popc(d: Domain, t: Type, a: Value) -> Value:
    return d.resize(t, d.count_ones(t, a), U32)


def _clz(d: Domain, t: Type, a: Value) -> Value:
    return d.resize(t, d.leading_zeros(t, a), U32)


def _brev(d: Domain, t: Type, a: Value) -> Value:
    return d.reverse(t, a)


def _bfind(as_shift: bool, d: Domain, t: Type, a: Value) -> Value:
    if t.signed:
        a = d.choose(d.less(t, a, d.constant(t, 0)), d.not_(t, a), a)
    zeros = _clz(d, t, a)
    found = zeros if as_shift else d.sub(U32, d.constant(U32, t.bits - 1), zeros)
    return d.choose(_is_zero(d, t, a), d.constant(U32, -1), found)


def _prmt(d: Domain, t: Type, a: Value, b: Value, selectors: Value) -> Value:
    byte, pool, chosen = sized("s", 8), d.join(t, a, b), []
    for i in range(4):
        selector = d.shr(U32, selectors, d.constant(U32, 4 * i))
        start = d.mul(U32, _masked(d, selector, 7), d.constant(U32, 8))
        value = d.field(byte, _shr(d, B64, pool, start), 0)
        signs = d.shr(byte, value, d.constant(byte, 7))
        chosen.append(d.choose(_is_zero(d, U32, _masked(d, selector, 8)), value, signs))
    return pack(d, byte, *chosen)


def _lop3(d: Domain, t: Type, a: Value, b: Value, c: Value, table: Value) -> Value:
    result = d.constant(t, 0)
    for row in range(8):
        x, y, z = (v if row & bit else d.not_(t, v) for v, bit in ((a, 4), (b, 2), (c, 1)))
        with_row = d.or_(t, result, d.and_(t, x, d.and_(t, y, z)))
        result = d.choose(_is_zero(d, U32, _masked(d, table, 1 << row)), result, with_row)
    return result


def pack(d: Domain, piece: Type, *pieces: Value) -> Value:
    """The first piece is the lowest."""
    result = pieces[-1]
    for low in pieces[-2::-1]:
        result = d.join(piece, low, result)
    return result


def unpack(count: int, d: Domain, piece: Type, a: Value) -> Value:
    return tuple(d.field(piece, a, i * piece.bits) for i in range(count))


def _cvta(space: str, to_space: bool, d: Domain, t: Type, a: Value) -> Value:
    if space == "global":
        return a
    return (d.sub if to_space else d.add)(t, a, d.window(space))


def _move_rows() -> Iterator[Row]:
    """A move that packs or unpacks has the number of pieces after its opcode."""
    for t in (PRED, *BITS, *INTEGERS, *FLOATS):
        yield uniform("mov", move, t, 1)
    for t, count in ((BITS[0], 2), (B32, 2), (B32, 4), (B64, 2), (B64, 4)):
        piece = sized("b", t.bits // count)
        yield Row(f"mov.{t} pack {count}", pack, piece, (t,), (piece,) * count)
        yield Row(f"mov.{t} unpack {count}", partial(unpack, count), piece, (piece,) * count, (t,))
    for space in ("global", "shared", "local", "const"):
        yield uniform(f"cvta.{space}", partial(_cvta, space, False), U64, 1)
        yield uniform(f"cvta.to.{space}", partial(_cvta, space, True), U64, 1)


def _field_rows() -> Iterator[Row]:
    for t in (B32, B64):
        yield Row(f"popc.{t}", _popc, t, (U32,), (t,))
        yield Row(f"clz.{t}", _clz, t, (U32,), (t,))
        yield uniform("brev", _brev, t, 1)
        yield Row(f"bfi.{t}", _bfi, t, (t,), (t, t, U32, U32))
    for t in (U32, S32, U64, S64):
        yield Row(f"bfe.{t}", _bfe, t, (t,), (t, U32, U32))
        yield Row(f"bfind.{t}", partial(_bfind, False), t, (U32,), (t,))
        yield Row(f"bfind.shiftamt.{t}", partial(_bfind, True), t, (U32,), (t,))
    for mode in ("clamp", "wrap"):
        for side in "lr":
            meaning = partial(_funnel, side == "l", mode)
            yield Row(f"shf.{side}.{mode}.b32", meaning, B32, (B32,), (B32, B32, U32))
        yield Row(f"bmsk.{mode}.b32", partial(_bmsk, mode), B32, (U32,), (U32, U32), version=(7, 6))
        for t in (U32, S32):
            meaning = partial(_szext, mode)
            yield Row(f"szext.{mode}.{t}", meaning, t, (t,), (t, U32), version=(7, 6))
    yield uniform("prmt", _prmt, B32, 3)
    yield uniform("lop3", _lop3, B32, 4)


def rows() -> Iterator[Row]:
    for t in (PRED, *BITS):
        for name, meaning in LOGIC.items():
            yield uniform(name, meaning, t, 2)
        yield uniform("not", _not, t, 1)
    for t in BITS:
        yield uniform("cnot", _cnot, t, 1)
        yield Row(f"shl.{t}", _shl, t, (t,), (t, U32))
    for t in (*BITS, *INTEGERS):
        yield Row(f"shr.{t}", _shr, t, (t,), (t, U32))
    yield from _field_rows()
    yield from _move_rows()
