"""The pure part of what threads do together: atomics, shuffles, votes and barriers' reductions."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from surak_models.ptx import integers
from surak_models.ptx.bits import LOGIC
from surak_models.ptx.domain import Domain, Value
from surak_models.ptx.floats import is_tiny
from surak_models.ptx.types import (
    B32,
    B64,
    BITS,
    F32,
    FLOATS,
    PRED,
    S32,
    S64,
    TYPES,
    U32,
    U64,
    Type,
)


def _exch(d: Domain, t: Type, old: Value, b: Value) -> Value:
    return b


def _cas(d: Domain, t: Type, old: Value, expected: Value, new: Value) -> Value:
    return d.choose(d.equal(t, old, expected), new, old)


def _inc(d: Domain, t: Type, old: Value, limit: Value) -> Value:
    return d.choose(d.less(t, old, limit), d.add(t, old, d.constant(t, 1)), d.constant(t, 0))


def _dec(d: Domain, t: Type, old: Value, limit: Value) -> Value:
    wraps = d.or_(PRED, d.equal(t, old, d.constant(t, 0)), d.less(t, limit, old))
    return d.choose(wraps, limit, d.sub(t, old, d.constant(t, 1)))


ATOMICS: dict[str, tuple[Callable[..., Value], tuple[Type, ...]]] = {
    "add": (integers.add, (U32, S32, U64, *FLOATS)),
    "min": (integers.minimum, (U32, S32, U64, S64)),
    "max": (integers.maximum, (U32, S32, U64, S64)),
    **{name: (meaning, (B32, B64)) for name, meaning in LOGIC.items()},
    "exch": (_exch, (B32, B64)),
    "cas": (_cas, BITS),
    "inc": (_inc, (U32,)),
    "dec": (_dec, (U32,)),
}


def _flushed(d: Domain, a: Value) -> Value:
    return d.choose(is_tiny(d, F32, a), d.copysign(F32, d.constant(F32, 0), a), a)


def atomic(d: Domain, name: str, type_: str, space: str, old: Value, *operands: Value) -> Value:
    """What an atomic leaves in `global` or `shared` memory that held `old`."""
    t = TYPES[type_]
    if space not in ("global", "shared"):
        raise ValueError(f"an atomic works on global or shared memory, not {space}")
    if t is F32 and space == "global":
        return _flushed(d, d.rounded(name, "rn", t, _flushed(d, old), _flushed(d, *operands)))
    if t.is_float:
        return d.rounded(name, "rn", t, old, *operands)
    return ATOMICS[name][0](d, t, old, *operands)


def shuffle_source(d: Domain, mode: str, lane: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """The lane that `lane` reads, and whether the one it asked for is in range. All are u32."""
    b, clamp, segment = (
        d.resize(_LANE, d.field(_LANE, x, low), S32) for x, low in ((b, 0), (c, 0), (c, 8))
    )
    first, within = d.and_(S32, lane, segment), d.not_(S32, segment)
    edge = d.or_(S32, first, d.and_(S32, clamp, within))
    if mode == "idx":
        asked = d.or_(S32, first, d.and_(S32, b, within))
    else:
        asked = {"up": d.sub, "down": d.add, "bfly": d.xor}[mode](S32, lane, b)
    outside = d.less(S32, asked, edge) if mode == "up" else d.less(S32, edge, asked)
    return d.choose(outside, lane, asked), d.not_(PRED, outside)


_LANE = Type("u5")


def vote(d: Domain, mode: str, votes: Mapping[int, Value]) -> Value:
    """The result of all, any, uni or ballot, from the predicate of each lane that takes part."""
    if mode == "ballot":
        return _total(d, [(vote, 1 << lane) for lane, vote in votes.items()])
    every, some = (reduction(d, name, list(votes.values())) for name in ("and", "or"))
    return {"all": every, "any": some, "uni": d.or_(PRED, every, d.not_(PRED, some))}[mode]


def reduction(d: Domain, name: str, votes: Sequence[Value]) -> Value:
    """The result of a barrier's and, or or popc, from each thread's predicate."""
    if name == "popc":
        return _total(d, [(vote, 1) for vote in votes])
    return reduce(lambda a, b: LOGIC[name](d, PRED, a, b), votes)


def _total(d: Domain, weighted: Sequence[tuple[Value, int]]) -> Value:
    total = zero = d.constant(U32, 0)
    for vote, weight in weighted:
        total = d.add(U32, total, d.choose(vote, d.constant(U32, weight), zero))
    return total
