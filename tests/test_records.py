"""Records and tuples, against what the same lines give in Python."""

import textwrap

import numpy as np
import pytest

import breadth
import surak as sk

TYPES = """
import dataclasses

@sk.record
class P:
    x: i32
    y: i32 = 7

    @sk.func
    def dot(self, other):
        return self.x * other.x + self.y * other.y

    @sk.func
    def flipped(self) -> "P":
        return P(self.y, self.x)

    @staticmethod
    @sk.func
    def origin():
        return P(0, 1)

    def plain(self):
        return 1

@sk.record
class Sub(P):
    z: i32 = 9

@sk.record
class Box:
    p: P
    v: Array[i32, 3]
    t: tuple[i32, P]
    m: Array[Array[P, 2], 2]

@sk.record(frozen=True)
class Ice:
    x: i32
    p: P = dataclasses.field(default_factory=lambda: P(4, 5))

@sk.record
class Real:
    x: f32

@sk.func
def box(n):
    return Box(P(n, 1), (n, 2, 3), (4, P(5, n)), ((P(6), P(8)), (P(9), P(n))))

def box_on_host(n):
    return Box(P(n, 1), [n, 2, 3], (4, P(5, n)), [[P(6), P(8)], [P(9), P(n)]])

@sk.func
def code(p):
    return p.x * 100 + p.y

@sk.func
def bumped(p):
    p.x += 1
    return p

@sk.func
def take(a, n):
    a[n].p.x += 1
    return a[n].p.x % 3

ORIGIN = P(3, 4)
TABLE = (P(1, 2), P(3, 4), P(5, 6))
BOX = box_on_host(11)
"""
N = 19


def program(load, body, verify="default"):
    body = textwrap.indent(body, "    ")
    head = "def k(out: Array[i32], a: Array[Box]):\n    n = sk.global_idx.x\n"
    return load(f"{TYPES}\n@sk.kernel(verify={verify!r})\n{head}{body}\n")


def launch(module):
    out = np.zeros(N, np.int32)
    boxes = sk.vector([module.box_on_host(n) for n in range(N)])
    module.k.over(N)(out, boxes)
    return out.tolist()


VALUES = {
    "out[n] = code(P(y=n, x=2)) + code(P(n)) + Ice(n).p.y": lambda n: 212 + 101 * n,
    "p = P(n); q = p; q.x = 50; out[n] = p.x + bumped(p).x + p.x": lambda n: 3 * n + 1,
    "p = P(n); p = P(p.y, p.x); out[n] = code(p)": lambda n: 700 + n,
    "p = P(n); p.x, p.y = p.y, p.x; out[n] = code(p)": lambda n: 700 + n,
    "p = P(n); q = P(1, 2); p, q = q, p; out[n] = code(p) - q.x": lambda n: 102 - n,
    "p = P(n); p = q = P(p.y, p.x); out[n] = code(q)": lambda n: 700 + n,
    "p = P(n); p.x = p.y = p.x + 1; out[n] = code(p)": lambda n: 101 * (n + 1),
    "p = P(n); p = p.flipped(); out[n] = p.dot(other=P(1, 2))": lambda n: 7 + 2 * n,
    "out[n] = a[n].p.flipped().y + P.dot(ORIGIN, P(1, 1)) + P.origin().y": lambda n: n + 8,
    "out[n] = Sub(n).z + Sub(n, 1, 2).dot(P(1, 1))": lambda n: n + 10,
    "out[n] = 1 if isinstance(Sub(n), P) else 0": lambda n: 1,
    "out[n] = i32(P(n) == P(3)) + 2 * i32(box(n) != box(4))": lambda n: (n == 3) + 2 * (n != 4),
    "out[n] = i32(a[n] == BOX) + 2 * i32(P(n) == Ice(n))": lambda n: n == 11,
    "out[n] = i32(Real(math.nan * n) == Real(math.nan * n)) + 2 * i32(Real(-0.0) == Real(0.0))": (
        lambda n: 2
    ),
    "out[n] = i32(P(n, 4) in TABLE)": lambda n: n == 3,
    "out[n] = code(TABLE[n % 3])": lambda n: (102, 304, 506)[n % 3],
    "out[n] = BOX.v[n % 3] + BOX.m[1][n % 2].x": lambda n: (11, 2, 3)[n % 3] + (9, 11)[n % 2],
    "p = ORIGIN; p.x += n; out[n] = p.x + ORIGIN.x": lambda n: n + 6,
    "b = box(n); b.v[n % 3] += 10; out[n] = b.v[0] + 2 * b.v[-1]": (
        lambda n: n + 6 + (10, 0, 20)[n % 3]
    ),
    "b = box(n); b.m[n % 2][n // 2 % 2].y = 0; out[n] = b.m[1][0].y": lambda n: 7 * (n % 4 != 1),
    "b = box(n); b.v[0], b.v[2] = b.v[2], b.v[0]; out[n] = b.v[2] - b.v[0]": lambda n: n - 3,
    "b = box(n); b.v = (b.v[1], b.v[2], b.v[0]); out[n] = b.v[2] + len(b.v)": lambda n: n + 3,
    "b = box(n); v = b.v; v[1] = 99; out[n] = b.v[1] + v[1]": lambda n: 101,
    "b = box(n); b.p, b.p.x = P(1, 2), b.p.x; out[n] = code(b.p)": lambda n: 100 * n + 2,
    "b = box(n); j = 0; j, b.v[j] = 1, 50; out[n] = b.v[1]": lambda n: 50,
    "b = box(n); b.t[1].x = 8; out[n] = code(b.t[1])": lambda n: 800 + n,
    "a[n].t[1].x = 8; out[n] = code(a[n].t[1])": lambda n: 800 + n,
    "a[n].t = (a[n].t[1].y, a[n].p); u, p = a[n].t; out[n] = u + code(p)": lambda n: 101 * n + 1,
    "x, y, z = a[n].v; out[n] = x + z + len(a[n].m[0])": lambda n: n + 5,
    "a[n].v[-1] = n; a[n].m[-1][-2].x *= 2; out[n] = a[n].v[2] + a[n].m[1][0].x": lambda n: n + 18,
    "a[n].m[0], a[n].m[1] = a[n].m[1], a[n].m[0]; out[n] = a[n].m[0][1].x": lambda n: n,
    "a[n].p = P(a[n].p.y, a[n].p.x); out[n] = code(a[n].p)": lambda n: 100 + n,
    "a[n].v[take(a, n)] += 5; out[n] = a[n].p.x": lambda n: n + 1,
    "out[n] = a[n].t[0] + a[n].v[u8(n % 3)] + a[n].v[i64(1)]": lambda n: 6 + (n, 2, 3)[n % 3],
    "b = a[n]; a[n].p.x = 77; out[n] = b.p.x": lambda n: n,
    "p = P(1) if n % 2 else a[n].p; out[n] = code(p)": lambda n: 107 if n % 2 else 100 * n + 1,
    "p = P(0, 1)\nfor _ in range(n % 4):\n    p = P(p.y, p.x + p.y)\nout[n] = p.x": (
        lambda n: (0, 1, 1, 2)[n % 4]
    ),
    "s = sk.local(Box, 2); s[0] = box(1); s[1] = a[n]; s[n % 2].m[1][n % 2].x += 1\n"
    "out[n] = s[1].m[1][1].x": lambda n: n + n % 2,
    "s = sk.local(tuple[i32, P], 1); s[0] = n, P(2); out[n] = s[0][0] + s[0][1].y": lambda n: n + 7,
    "s = sk.local(a.dtype, 1); s[0] = a[n]; out[n] = type(s[0].p)(n).y": lambda n: 7,
    "p: P = P(n); t: tuple[i64, P] = (n, p); out[n] = i32(t[0]) + t[1].x": lambda n: 2 * n,
}


@pytest.mark.parametrize("body", VALUES)
def test_values(load, body, monkeypatch):
    module = program(load, body)
    for device in breadth.devices(body, VALUES):
        monkeypatch.setenv("SURAK_DEVICE", device)
        assert launch(module) == [VALUES[body](n) for n in range(N)]


@pytest.mark.parametrize("t", breadth.part(["i8", "u16", "u32", "i64", "u64"], "i8", "u64"))
def test_a_whole_record_takes_an_index_of_any_integer_type(load, device, t):
    body = f"j = {t}(n)\nb = a[j]\na[j + 0].m[j % 2][0] = b.p\nout[n] = code(a[j].m[j % 2][0])"
    assert launch(program(load, body)) == [100 * n + 1 for n in range(N)]


@pytest.mark.parametrize(
    "body",
    breadth.interpreted(
        [
            "out[n] = a[n].v[n]",
            "a[n].v[n % 3 - 1] = 1",
            "a[n].m[0][n % 3].x = 1",
            "b = box(n); b.v[n] = 1",
            "b = box(n); out[n] = b.v[n % 3 - 1]",
            "b = box(n); out[n] = b.v[i64(n) << 32]",
            "s = sk.local(Box, 9); s[0].v[n % 4] = 1",
            "out[n] = TABLE[n].x",
        ]
    ),
)
def test_an_item_out_of_range_is_a_fault(load, device, body):
    for verify, error in [("off", sk.KernelFault), ("default", sk.VerificationError)]:
        with pytest.raises(error) as caught:
            launch(program(load, body, verify))
        assert body in str(caught.value)


@pytest.mark.parametrize(
    "body",
    """\
p = P()
p = P(1, 2, 3)
p = P(1, z=2)
p = P(1.5)
p = P(i64(n))
p = P(P(1))
p = P(out)
p = P(None)
p = P(*TABLE)
p = P(1); p.z = 1
p = P(1); p = 3
p = 3; p = P(1)
p = P(1); p = (1, 2)
p = P(1); p[0] = 1
p = P(1); p += 1
p = P(1); p.dot = 1
x, y = P(1)
out[n] = P(1)
out[n] = P(1).z
out[n] = P(1)[0]
out[n] = P(1).plain()
out[n] = P(1).dot
out[n] = P.x
out[n] = -P(1)
out[n] = P(1) < P(2)
out[n] = len(P(1))
out[n] = i32(P(1))
out[n] = abs(a[n])
out[n] = min(P(1), P(2))
out[P(1)] = 1
out[n] = a.p
out[n] = a[n].v
out[n] = a[n].v[3]
out[n] = a[n].v[-4]
out[n] = a[n].v[1.0]
out[n] = a[n].v[0:1]
out[n] = a[n].m[0, 0].x
out[n] = a[n].t[2]
out[n] = a[n].t[n]
out[n] = a[n].t.f0
out[n] = box(n).v[3]
out[n] = isinstance(P(1), 3)
out[n] = isinstance(P(1))
out[n] = P(1) if n else 3
a[n] = P(1)
a[n] = 0
a[n].v = (1, 2)
a[n].v = out
a[n].t[0] = 1
a[n].p.x = 1.5
a[n].nothing = 1
a[n].p += P(1)
ORIGIN.x = 1
TABLE[0].x = 1
BOX.v[0] = 1
P(1).x = 2
P.x = 2
i = Ice(1); i.x = 2
s = sk.local(Ice, 1); s[0].x = 2
s = sk.local(P, P(1))
s = sk.shared(P(1), 2)
sk.atomic_add(a, 0, 1)
sk.atomic_add(a, 0, a[0])
out[n] = sk.bitcast(i32, Real(1.0))
p = sk.bitcast(Real, n)
p: Real = P(1)
p: P = 1
p: i32 = P(1)
for j in range(P(1)): pass""".splitlines(),
)
def test_misuse_is_an_error_on_its_line(load, body):
    with pytest.raises((sk.CompileError, sk.KernelFault)) as caught:
        module = program(load, body, "off")
        module.k.over(N)(np.zeros(N, np.int32), np.zeros(N, sk.dtype(module.Box)), device="interp")
    assert caught.value.file == module.__file__
    assert body in str(caught.value)


@pytest.mark.parametrize(
    "field",
    [
        *("str", "list[i32]", "Array[f32]", "Array[f32, 0]", "Array[f32, 2.5]", "Array[u8, 2000]"),
        *("'R'", "'Missing'", "i32 | f32", "None", "tuple[i32, ...]", "tuple[()]", "object"),
    ],
)
def test_a_field_needs_a_type_of_fixed_size(load, field):
    with pytest.raises(sk.CompileError) as caught:
        sk.dtype(load(f"@sk.record\nclass R:\n    x: {field}\n").R)
    assert "generated_" in caught.value.file


@pytest.mark.parametrize(
    ("extra", "use", "expected"),
    [
        ("def __init__(self, x): self.x = x * 2", "R(3).x", 6),
        ("def __post_init__(self): self.x *= 2", "R(3).x", 6),
        ("def __eq__(self, other): return True", "i32(R(3) == R(4))", 1),
        ("y: i32 = dataclasses.field(default=0, compare=False)", "i32(R(3, 1) == R(3, 2))", 1),
        ("y: i32 = dataclasses.field(default=5, init=False)", "R(3).y", 5),
        ("y: i32 = dataclasses.field(init=False)", "R(3).x", 3),
        ("y: i32 = dataclasses.field(default=5, kw_only=True)", "R(3, y=2).y", 2),
        ("y: typing.ClassVar[int] = 5", "R(3).y", 5),
        ("y = property(lambda self: self.x + 1)", "R(3).y", 4),
        ("def __bool__(self): return False", "1 if R(3) else 2", 2),
    ],
)
def test_dataclass_features_mean_what_python_says_or_are_refused(load, extra, use, expected):
    module = load(f"""
        import dataclasses, typing
        @sk.record
        class R:
            x: i32
            {extra}
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = {use}
    """)
    out = np.zeros(1, np.int32)
    try:
        module.k.over(1)(out, device="interp")
    except sk.CompileError as error:
        assert error.file == module.__file__
    else:
        assert out[0] == expected


def test_changing_a_captured_record_takes_effect(load, device):
    module = program(load, "out[n] = code(ORIGIN) + BOX.v[1] + BOX.m[0][1].y + TABLE[n % 3].y")
    before = np.array(launch(module))
    module.ORIGIN.x += 1
    assert launch(module) == list(before + 100)
    module.BOX.v[1] += 1
    assert launch(module) == list(before + 101)
    module.BOX.m[0][1].y += 1
    assert launch(module) == list(before + 102)


@pytest.mark.parametrize(
    ("first", "second", "races"),
    [
        ("a[0].p.x = 1", "a[0].p.y = 2", False),
        ("a[0].v[0] = 1", "a[0].v[n] += 2", False),
        ("a[0].p = P(1, 2)", "out[0] = a[0].v[0] + a[0].t[0]", False),
        ("a[0].v[0] = 1", "out[0] = len(a[0].m)", False),
        ("a[0].m[0][1].x = 1", "a[0].m[1][0].x = 2", False),
        ("a[0].t = 1, P(1)", "out[0] = a[0].p.x", False),
        ("a[0].p.x = 1", "a[0].p.x = 2", True),
        ("a[0].m[1][1].y = 1", "a[1] = a[0]", True),
        ("a[0].v[1] = 1", "out[0] = a[0].v[n]", True),
    ],
)
def test_races_are_between_scalars(load, first, second, races):
    module = program(load, f"if n == 0:\n    {first}\nelif n == 1:\n    {second}")
    args = np.zeros(2, np.int32), np.zeros(2, sk.dtype(module.Box))
    if races:
        with pytest.raises(sk.Error, match="race"):
            module.k[1, 2](*args, device="interp")
    else:
        sk.check(module.k, 1, 2, *args, device="cpu")


def test_check_names_the_field_that_differs(load):
    module = load(f"""{TYPES}
@sk.func(native={{"llvm": "ret i32 1"}})
def wrong(x: i32) -> i32:
    return 0
@sk.kernel
def k(a: Array[Box]):
    a[1].m[1][0].y = wrong(3)
""")
    with pytest.raises(sk.Mismatch, match=r"a\[1\]\.m\[1\]\[0\]\.y"):
        sk.check(module.k, 1, 1, np.zeros(2, sk.dtype(module.Box)), device="cpu")


def test_string_annotations_name_records_of_a_closure(device):
    def make(scalar):
        @sk.record
        class Inner:
            x: "scalar"

        @sk.record
        class Outer:
            items: "sk.Array[Inner, 2]"

        @sk.kernel
        def k(a: "sk.Array[Outer]", step: "Inner"):
            a[0].items[1] = Inner(a[0].items[0].x + step.x)

        v = sk.vector([Outer([Inner(200), Inner(0)])])
        k.over(1)(v, Inner(100))
        return v[0].items[1].x

    assert [make(sk.u8), make(sk.i64)] == [44, 300]
