"""Pieces of Python, in the language and out of it, and the places in a kernel to put them."""

OUTSIDE = """
import dataclasses, enum, math, typing
import numpy as np
import surak as sk
from surak import Array, Array2, f16, f32, f64, i8, i32, i64, u8, u32, u64

T = typing.TypeVar("T")

@sk.record
class Point:
    x: f32
    y: i32 = 0

    @sk.func
    def __add__(self, other):
        return Point(self.x + other.x, self.y)

    @sk.func
    def __lt__(self, other):
        return self.x < other.x

    @sk.func
    def norm(self):
        return abs(self.x)

@sk.record
class Empty:
    pass

@sk.record
class Row:
    items: Array[i32, 3]
    pair: tuple[u8, f64]

class Colour(enum.Enum):
    RED = 1

class Level(enum.IntEnum):
    LOW = 1

@sk.func
def same(value):
    return value

@sk.func
def typed(value: T, other: T = 1) -> T:
    return value

@sk.func
def nothing():
    pass

@sk.func(native={"llvm": "ret i32 %value"})
def native(value: i32) -> i32:
    return value

@sk.kernel
def other_kernel(a: Array[i32]):
    pass

Either = Point | Empty
TABLE, LIST, DICT, NUMPY, ORIGIN = (1, 2.5), [1, 2], {"a": 1, 0: 2}, np.ones(2), Point(0.0)
HALF, COMPLEX, LONG, TEXT = np.float16(1), np.complex64(1), np.longdouble(1), np.str_("a")
BAD_POINT, HUGE = Point("a", 2**40), 10**5000
ITSELF = []
ITSELF.append(ITSELF)
"""

# A value of each kind is a parameter or a local. Only those that a case names are kept.
PARAMETERS = {
    "a": "Array[i32]",
    "m": "Array2[f32]",
    "points": "Array[Point]",
    "rows": "Array[Row]",
    "eithers": "Array[Either]",
    "n": "i32",
    "x": "f32",
    "h": "f16",
    "big": "u64",
    "flag": "bool",
    "p": "Point",
    "row": "Row",
    "either": "Either",
    "pair": "tuple[i32, f32]",
}
LOCALS = {
    "v": "1",
    "w": "0.5",
    "tile": "sk.shared(f32, 8)",
    "own": "sk.local(Point, 2)",
    "open_": "sk.local(type(1.5), 2)",
}


def _each(text):
    return [piece.strip() for line in text.strip().split("\n") for piece in line.split(" ¦ ")]


EXPRESSIONS = [*PARAMETERS, *LOCALS]
EXPRESSIONS += _each(r"""
    0 ¦ 1 ¦ -1 ¦ 255 ¦ 2**31 ¦ 2**64 ¦ -2**63 ¦ 1.5 ¦ -0.0 ¦ 1e999 ¦ math.nan ¦ 1j ¦ True ¦ ...
    None ¦ type(w) == f32 ¦ type(n) is not i32 ¦ type(v) in (Point, u8)
    "" ¦ "add" ¦ "{}" ¦ "é\0\ud800" ¦ b"a" ¦ f"{n}" ¦ f"{x:{n}}" ¦ f"{n!r:>5}" ¦ f"{x:d}" ¦ f""
    () ¦ (n,) ¦ (1, 2) ¦ (n, x) ¦ ((), ()) ¦ (a, n) ¦ (p, None) ¦ [n] ¦ [] ¦ {n} ¦ {n: x} ¦ {**DICT}
    [j for j in a] ¦ {j for j in a} ¦ {j: j for j in a} ¦ (j for j in a) ¦ (*pair, 1)
    [n for n in TABLE] ¦ lambda: 1 ¦ (z := 1) ¦ (yield) ¦ (yield from a) ¦ await n
    n + 1 ¦ n // 0 ¦ 1 // 0 ¦ x ** n ¦ n @ n ¦ n << 99 ¦ -n ¦ ~flag ¦ not n ¦ n and x ¦ flag or 1
    n < 1 ¦ 0 < n <= x ¦ n in TABLE ¦ n is None ¦ n if flag else x ¦ p if flag else Empty()
    a[0] ¦ a[n] ¦ a[-1] ¦ a[1:] ¦ m[0] ¦ m[0, n] ¦ points[n] ¦ eithers[0] ¦ rows[0].items ¦ own[0]
    p.x ¦ p.norm ¦ row.items ¦ row.pair ¦ either.x ¦ a.shape ¦ a.dtype ¦ points.dtype ¦ open_[0]
    sk ¦ sk.global_idx ¦ sk.global_idx.x ¦ sk.block_dim.x ¦ sk.barrier ¦ sk.barrier() ¦ missing
    sk.shared(i32, 4) ¦ sk.local(Row, (2, 2)) ¦ sk.atomic_add(a, 0, 1) ¦ sk.subgroup_any(flag)
    same ¦ same(n) ¦ nothing() ¦ native ¦ other_kernel ¦ print ¦ print(n) ¦ range ¦ range(3) ¦ len
    i32 ¦ f16 ¦ bool ¦ int ¦ float ¦ tuple ¦ type ¦ object ¦ type(n) ¦ type(v) ¦ type(p) ¦ T
    type(either) ¦ type(row.items) ¦ Array ¦ Point ¦ Either ¦ Point(x) ¦ Empty ¦ Empty() ¦ i32 | f32
    tuple[i32, f32] ¦ tuple[()] ¦ tuple[type(v), i32] ¦ np.dtype ¦ np.floating ¦ typing.Any
    TABLE ¦ LIST ¦ DICT ¦ NUMPY ¦ ORIGIN ¦ HALF ¦ COMPLEX ¦ LONG ¦ TEXT ¦ BAD_POINT ¦ HUGE ¦ ITSELF
    Colour.RED ¦ Level.LOW ¦ Colour ¦ u8(1) ¦ i64(n) ¦ f64(x) ¦ f16(0.5)
""")

ANNOTATIONS = _each("""
    Array[i32] ¦ Array[Array[i32]] ¦ Array[i32, 0] ¦ Array[i32, 2] ¦ Array2[i32, 2] ¦ Array[T, 2]
    Array[Empty] ¦ Array[None] ¦ Array[()] ¦ Array["missing"] ¦ "i32" ¦ "(" ¦ "'i32'" ¦ tuple[T, T]
    tuple[i32, ...] ¦ tuple[Array[i32], i32] ¦ tuple[Empty] ¦ list[i32] ¦ Point | None ¦ sk.Const
    sk.Const[int] ¦ sk.Const[Point] ¦ typing.Annotated[i32, 1] ¦ typing.Literal[1] ¦ Row
    typing.Callable[[i32], i32] ¦ np.dtype("f4") ¦ np.dtype("U1") ¦ np.ndarray ¦ type[T]
""")

_OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "@", "and", "or"]
_OPERATORS += ["==", "!=", "<", ">=", "is", "is not", "in", "not in"]
_CALLED = _each("""
    i32 ¦ u8 ¦ f16 ¦ f64 ¦ bool ¦ int ¦ float ¦ type(v) ¦ abs ¦ round ¦ len ¦ type ¦ same ¦ typed
    native ¦ Point ¦ math.isnan ¦ math.fabs ¦ sk.floor ¦ sk.clz ¦ sk.subgroup_reduce
    sk.subgroup_ballot ¦ print
""")
_CALLED_WITH_TWO = _each("""
    min ¦ pow ¦ divmod ¦ isinstance ¦ typed ¦ Point ¦ Row ¦ sk.bitcast ¦ sk.shared ¦ sk.local
    sk.copysign ¦ sk.mulhi ¦ sk.subgroup_shuffle ¦ sk.subgroup_reduce ¦ sk.atomic_inc
""")

# Each `$` takes an expression of its own.
PLACES = [
    *(f"r = $ {operator} $" for operator in _OPERATORS),
    *(f"r = {sign} $" for sign in ("-", "+", "~", "not")),
    *(f"r = {function}($)" for function in _CALLED),
    *(f"r = {function}($, $)" for function in _CALLED_WITH_TWO),
    *_each(r"""
        $ ¦ r = $ ¦ r = s = $ ¦ r, s = $ ¦ r = $; r = $ ¦ r = $; r += $ ¦ r = $; a[0] = r ¦ n = $
        p = $ ¦ either = $ ¦ pair = $ ¦ r: $ = $ ¦ r: $ ¦ r: i32 = $ ¦ r: Either = $ ¦ r: T = $
        a[0] = $ ¦ a[$] = 1 ¦ a[$] += 1 ¦ r = m[$, $] ¦ points[0] = $ ¦ eithers[0] = $ ¦ own[$] = p
        rows[0].items[$] = 1 ¦ rows[0].pair = $ ¦ r = rows[0].pair[$] ¦ eithers[0].x = $ ¦ p.x = $
        row.items[$] = $ ¦ r = pair[$] ¦ r = TABLE[$] ¦ r = DICT[$] ¦ r = tuple[$] ¦ open_[0] = $
        r = $[$] ¦ $[$] = $ ¦ $[0] += 1 ¦ r = $.x ¦ $.x = $ ¦ $.x: i32 = 1 ¦ r = $.shape ¦ $.norm()
        r = $.name ¦ r = $.__class__ ¦ $() ¦ r = $($) ¦ r = $($, $) ¦ same(value=$) ¦ same(*$)
        same(**$) ¦ Point(y=$, x=$) ¦ r = $ if flag else $ ¦ r = 1 if $ else 2 ¦ r = $ < $ < $
        r = ($, $)[n] ¦ r = ($, $) == ($, $) ¦ sk.atomic_add($, 0, $) ¦ sk.atomic_cas(a, $, $, 1)
        r = sk.local(i32, ($, $)) ¦ r = sk.local($, 2); r[0] = $ ¦ r = sk.shared(i32, $); r[0] = 1
        print($, sep=$) ¦ print(f'''{$}''') ¦ print(f'''{$!r:>4}''') ¦ print(f'''{n:{$}}''')
        assert $ ¦ assert flag, $ ¦ a[0] = 1; assert $, $ ¦ return $ ¦ if $: a[0] = 1
        while $: break ¦ for j in $: pass ¦ for j in range($): a[j] = 1 ¦ for $.x in range(2): pass
        for j in range($, $, $): pass ¦ if flag: r = $\nelse: r = $\nsame(r)
    """),
]
PLACES = [place.replace(r"\n", "\n") for place in PLACES]

PATTERNS = _each("""
    0 ¦ -1 ¦ 1.5 ¦ 1j ¦ "a" ¦ None ¦ True ¦ _ ¦ z ¦ n ¦ 0 | 1 ¦ (0 | 1) as z ¦ () ¦ (z,) ¦ (0, z)
    [z, *_] ¦ (_, _, z) ¦ {} ¦ {"a": z, **rest} ¦ Colour.RED ¦ Level.LOW ¦ math.pi ¦ sk.f32 ¦ p.x
    sk.global_idx.x ¦ Point() ¦ Point(z) ¦ Point(1, 2, 3) ¦ Point(y=0) ¦ Point(z=0) ¦ Empty()
    Point(0, x=1) ¦ Point(z, _) | Point(_, z) ¦ Row((z, 1, _), (_, _)) ¦ int() ¦ Either() ¦ n()
    z if z ¦ (z, 0) | (0, z) ¦ Point() | Empty() ¦ (Point(), Empty()) ¦ (True, _) | (False, _)
""")

STATEMENTS = [
    piece.replace(r"\n", "\n")
    for piece in _each(r"""
        pass ¦ break ¦ continue ¦ return ¦ return n ¦ return a, n ¦ r = n ¦ n += 1 ¦ r: i32 ¦ n: f32
        a[0] = 1 ¦ sk.barrier() ¦ "text" ¦ assert n ¦ assert False ¦ raise ¦ del n ¦ yield
        global TABLE ¦ global r\nr = 1 ¦ nonlocal r ¦ import os ¦ from os import path ¦ *r, s = pair
        r = math.pi\nimport math ¦ same(n)\ndef same(): pass ¦ async def f(): pass ¦ class C: pass
        try: pass\nfinally: pass ¦ try: pass\nexcept* OSError as e: pass ¦ with a as f: pass
        async with a: pass ¦ async for j in a: pass ¦ while True: pass ¦ while n: n -= 1
        del a[0]
        for j in range(n): pass ¦ for j, r in range(n): pass ¦ for n in range(n): continue
        if n: return ¦ match n:\n case 0: pass ¦ [] = () ¦ helper(a, n) ¦ return helper(a, n - 1)
        r = sk.shared(i32, n) ¦ print(n) ¦ a = a ¦ r = a\nr[0] = 1 ¦ r = 1\nr = 1.5
    """)
]

# `$` takes a statement.
BLOCKS = [
    piece.replace(r"\n", "\n")
    for piece in _each(r"""
        $ ¦ $\n$ ¦ if n:\n $ ¦ if n:\n $\nelse:\n $\n$ ¦ if False:\n $ ¦ return\n$ ¦ while n:\n $
        while True:\n $\n $\n$ ¦ while False:\n $ ¦ while n:\n $\nelse:\n $
        for j in range(2):\n $\n$
        for j in range(n):\n $\nelse:\n $ ¦ for j in range(2):\n while n:\n  pass\n else:\n  $
        match n:\n case 0:\n  $\n case _:\n  $\n$
    """)
]

SIGNATURES = _each("""
    value ¦ value, / ¦ value=1 ¦ *, value ¦ *value ¦ **value ¦ value, other=NUMPY ¦ value, *, b=()
""")
