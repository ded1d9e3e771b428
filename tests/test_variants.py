"""Variants and `match`, against the same functions run by Python."""

import itertools
import textwrap

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import breadth
import surak as sk

TYPES = """
@sk.record
class A:
    x: i32
    @sk.func
    def size(self): return self.x
@sk.record
class B:
    y: i32
    x: i32
    @sk.func
    def size(self): return self.x * self.y
@sk.record
class E:
    pass
@sk.record
class W:
    v: A | B | E
    flag: bool
V = A | B | E
R = sk.variant(E, B, A)
@sk.func
def pick(n):
    if n % 3 == 0:
        return E()
    if n % 3 == 1:
        return B(n, n + 1)
    return A(n)
@sk.func
def code(v: V) -> i32:
    match v:
        case A(x):
            return 100 + x
        case B(y, x):
            return 1000 * y + x
        case E():
            return -1
@sk.func
def reordered(v: R) -> R:
    return v
"""
BODIES = [
    "return code(reordered(pick(n)))",
    "v = A(n)\nif n % 2:\n    v = E()\nreturn code(v)",
    "v = E()\nt = 0\nfor j in range(n):\n    t += code(v)\n    v = pick(j)\nreturn t",
    "v = A(1)\nw = v\nfor j in range(n):\n    w = v\n    v = B(j, 2)\nreturn code(w)",
    "v, w = A(n), E()\nif n % 2:\n    v, w = w, v\nreturn code(v)",
    "t = (A(n), 1)\nif n % 2:\n    t = (E(), 2)\nreturn code(t[0])",
    "return code(A(n) if n % 2 else B(1, n) if n % 4 else E())",
    "return code((A(n), E(), B(2, n))[n % 3])",
    "return 1 if pick(n) == reordered(pick(n % 6)) else 0",
    "return 1 if pick(n) != A(5) and E() != pick(n) else 0",
    "v = pick(n)\nreturn v.x if isinstance(v, A | B) else 0",
    "v = pick(n)\nreturn v.y if not isinstance(v, (A, E)) else 0",
    "v = pick(n)\nif not isinstance(v, E):\n    v.x += 5\nreturn code(v)",
    "v = A(n) if n % 2 else B(n, 2)\nreturn v.size()",
    "w = W(E(), True)\nw.v = pick(n)\nreturn code(w.v)",
    "v: R = A(n)\nif n % 2:\n    v = pick(n)\nreturn code(v)",
    "match pick(n):\n    case A(x) | B(_, x) if x > 5: return x\n    case v: return code(v)",
    "match pick(n):\n    case B(x=2) | A(5) as v: return code(v)\n    case _: return 0",
    "match pick(n):\n    case A() as v: return v.size()\n    case _: return 0",
    "match W(pick(n), n > 8):\n    case W(A(x), True) | W(B(x), False): return x\n"
    "    case W(v, _): return code(v)",
    "match pick(n), pick(n // 3):\n    case A(x), A(y): return x - y\n"
    "    case (E(), v) | (v, E()): return code(v)\n    case _: return 0",
    "x, y = n, 3\nmatch x, y:\n    case y, x: return x * 100 + y",
    "x, y = n, 3\nmatch B(x, y):\n    case B(y, x) if n % 2: return x * 100 + y\n"
    "    case B(p, q): return p * 1000 + q * 100 + x",
    "v = pick(n)\nmatch v:\n    case A(x):\n        v = E()\n    case E():\n        v = A(1)\n"
    "    case B(y, x):\n        v = B(x, y)\nreturn code(v)",
    "v = pick(n)\nwhile True:\n    match v:\n        case A(0) | E(): break\n"
    "        case A(x):\n            v = B(x, x - 1)\n            continue\n"
    "        case B(_, x): v = A(x)\n    n += 1\nreturn n",
    "match pick(n):\n    case A(v): v = A(v) if False else v\n    case _: v = 0\nreturn v",
    "v = pick(n)\nmatch v:\n    case A(x): return v.x + x\n    case B(): return v.y\n"
    "    case E(): return 0",
    "match A(n):\n    case B(y): return y\n    case A(x): return x",
]


def program(load, body):
    return load(f"""{TYPES}
@sk.func
def run(n):
{textwrap.indent(body, "    ")}
@sk.kernel
def k(out: Array[i32]):
    out[sk.global_idx.x] = run(sk.global_idx.x)
""")


@pytest.mark.parametrize("body", BODIES)
def test_results_are_pythons(load, body):
    plain = TYPES.replace("    @sk.func\n", "").replace("@sk.func\n", "")
    expected = list(
        map(load(f"{plain}def run(n):\n{textwrap.indent(body, '    ')}").run, range(19))
    )
    module = program(load, body)
    for device in breadth.devices(body, BODIES):
        out = np.zeros(19, np.int32)
        module.k.over(19)(out, device=device)
        assert out.tolist() == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("match pick(n):\n    case A() | B(): return 1\nreturn 0", "E"),
        ("match pick(n):\n    case A() | E(): pass\n    case B() if n: pass\nreturn 0", "B"),
        ("match pick(n):\n    case A(1) | E() | B(): pass\nreturn 0", "A"),
        ("match pick(n):\n    case A(1, 2): pass\n    case _: pass\nreturn 0", "fields"),
        ("match pick(n):\n    case A(z=2): pass\n    case _: pass\nreturn 0", "fields"),
        ("match pick(n):\n    case V(): pass\nreturn 0", "record"),
        ("match pick(n):\n    case 1: pass\nreturn 0", ""),
        ("v: A = pick(n)\nreturn 0", "A | B | E"),
        ("v: A | B = pick(n)\nreturn 0", ""),
        ("v: A | None = A(1)\nreturn 0", ""),
        ("return pick(n).z", "z"),
        ("return pick(n).tag", "tag"),
        ("return V(1)", ""),
        ("return R(1)", ""),
        ("return code(W(E(), True))", "W"),
    ],
)
def test_misuse_is_an_error(load, body, words):
    module = program(load, body)
    with pytest.raises(sk.CompileError) as caught:
        module.k.emit("ir")
    assert words in caught.value.cause
    assert caught.value.file == module.__file__


CASES = st.sampled_from(["_", "A()", "B()", "E()", "A() | E()", "B(_, _) | A(_)", "A(0)"])
FLAGS = st.sampled_from(["_", "True", "False"])
ROWS = st.builds("(W({}, {}), {})".format, CASES, FLAGS, CASES)


@settings(max_examples=40)
@given(st.lists(ROWS, min_size=1, max_size=12))
def test_exhaustiveness_agrees_with_trying_every_value(load, rows):
    cases = "".join(f"        case {row}: return 1\n" for row in rows)
    body = f"(w, v):\n    match w, v:\n{cases}    return 0\n"
    m = load(f"""{TYPES}
def plain{body}
@sk.func
def f{body}
@sk.kernel
def k(out: Array[i32], w: W, v: V):
    out[0] = f(w, v)
""")
    values = [m.A(0), m.A(1), m.B(0, 0), m.E()]
    every = itertools.product(values, (False, True), values)
    if all(m.plain(m.W(u, flag), v) for u, flag, v in every):
        m.k.emit("ir")
    else:
        with pytest.raises(sk.CompileError, match="match"):
            m.k.emit("ir")


@pytest.fixture(scope="module")
def memory(load):
    return load(f"""{TYPES}
@sk.kernel
def convert(a: Array[V], b: Array[R]):
    b[sk.global_idx.x] = a[sk.global_idx.x]
@sk.kernel
def bump(a: Array[V]):
    a[sk.global_idx.x].x += 1
@sk.kernel
def share(a: Array[V]):
    if sk.global_idx.x == 0:
        a[0].x += 10
    else:
        a[0].y += 20
@sk.kernel
def known(out: Array[i32], n: i32):
    v: V = B(n, 3)
    out[0] = code(reordered(v))
@sk.kernel
def direct(out: Array[i32], n: i32):
    out[0] = 1000 * n + 3
""")


def test_tags_follow_names_or_the_order_given(memory, device):
    values = [memory.A(1), memory.B(2, 3), memory.E()]
    a, b = sk.vector(values, memory.E | memory.B | memory.A), sk.vector(values[::-1], memory.R)
    memory.convert.over(3)(a, b)
    assert list(b) == values
    assert (a.numpy()["tag"].tolist(), b.numpy()["tag"].tolist()) == ([0, 1, 2], [2, 1, 0])
    with pytest.raises(sk.LaunchError):
        memory.convert.over(3)(b, a)


@pytest.mark.parametrize("tag", [-1, 3, 256, -(2**31)])
def test_an_invalid_tag_is_a_fault(memory, device, tag):
    a = np.zeros(21, sk.dtype(memory.V))
    memory.convert.over(21)(a, np.zeros(21, sk.dtype(memory.R)))  # a first launch would be refuted
    a["tag"][17] = tag
    with pytest.raises(sk.KernelFault, match=f"tag {tag} "):
        memory.convert.over(21)(a, np.zeros(21, sk.dtype(memory.R)))


def test_a_field_needs_a_case_that_has_it(memory, device):
    a = sk.vector([memory.A(1), memory.B(2, 3), memory.E()])
    memory.bump.over(2)(a)
    assert list(a) == [memory.A(2), memory.B(2, 4), memory.E()]
    with pytest.raises(sk.KernelFault, match="`x`"):
        memory.bump.over(3)(a)


def test_threads_may_share_out_the_fields_of_a_case(memory, device):
    a = sk.vector([memory.B(1, 2)], memory.V)
    memory.share.over(2)(a)
    assert a[0] == memory.B(21, 12)


def test_a_known_tag_costs_nothing(memory):
    known, direct = memory.known.emit("llvm"), memory.direct.emit("llvm")
    for word in (" icmp ", " select ", " br ", " switch "):
        assert known.count(word) == direct.count(word)
