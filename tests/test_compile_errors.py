"""Whatever a kernel cannot hold is refused with the user's line, carets and a remedy."""

import ast
import random
import re
import sys
import textwrap
import warnings
from pathlib import Path

import pytest

import breadth
import surak as sk

HEAD = """
import enum, typing
TABLE, EMPTY, LIST, DICT, HOST = (1, 2, 3), (), [1, 2], {"key": 1}, np.arange(3)
BYTES, COMPLEX, DATE = np.bytes_(b"1"), np.complex64(1), np.datetime64("2000-01-01")
class Plain(enum.Enum):
    A = "a"
class Settings:
    @property
    def broken(self):
        raise RuntimeError("not loaded")
SETTINGS = Settings()
@sk.func
def helper(v, w=1):
    return v + w
@sk.kernel
def other(a: Array[i32]):
    pass
"""
SIGNATURE = "def k(a: Array[i32], m: Array2[f32], n: i32, x: f32):"


def kernel_source(body):
    return f"{HEAD}@sk.kernel\n{SIGNATURE}\n{textwrap.indent(body, '    ')}\n"


def check_report(error, module):
    """The text shows the file, the line, its source, carets beneath that, and a remedy."""
    assert error.file == module.__file__, error
    source = Path(error.file).read_text(encoding="utf-8").split("\n")[error.line - 1].strip()
    lines = str(error).split("\n")
    at = lines.index(f"  --> {error.file}:{error.line}")
    assert lines[at + 1].endswith(source), error
    margin = len(lines[at + 1]) - len(source)
    start, end = re.search(r"\^+", lines[at + 2]).span()
    assert margin <= start < end <= margin + len(source), error
    assert error.remedy.strip()
    assert str(error).endswith(error.remedy)
    return start - margin, end - margin


def check_refusal(load, marked):
    """The carets must lie between the « and » of the source."""
    with warnings.catch_warnings(action="ignore"):
        module = load(marked.replace("«", "").replace("»", ""))
    with pytest.raises(sk.CompileError) as caught:
        module.k.emit("ir")
    start, end = check_report(caught.value, module)
    lines = Path(module.__file__).read_text(encoding="utf-8").split("\n")
    line = next(line for line in marked.split("\n") if "«" in line).strip()
    assert lines[caught.value.line - 1].strip() == re.sub("[«»]", "", line), caught.value
    assert line.index("«") <= start, caught.value
    assert end <= line.index("»") - 1, caught.value


STATEMENTS = [
    "«def inner():»\n    pass",
    "«async def inner():»\n    async for v in a:\n        await v\n    async with a:\n        pass",
    "«class Inner:»\n    pass",
    "«del n»",
    "«with a:»\n    pass",
    "«raise ValueError»",
    "«try:»\n    pass\nexcept ValueError:\n    pass",
    "«try:»\n    pass\nexcept* ValueError:\n    pass",
    "«import os»",
    "«from os import path»",
    "«global TABLE»",
    "«return 1»",
    "«a.size» = 1",
    "«a.size» += 1",
    "«a.size»: i32 = 1",
    "«sk.thread_idx.x» = 1",
    "«TABLE[0]» = 1",
    "«LIST[0]» += 1",
    "«HOST[0]» = 1",
    "«n[0]» = 1",
    "«a.shape[0]» = 1",
    "«a = m»",
    "«a += 1»",
    "«n @= n»",
    "«a[0] = a»",
    "«a[0] = None»",
    "«a[0] = 1, 2»",
    "«p, q» = 1, 2, 3",
    "«p, q» = n",
    "«p, q» = a",
    "«p, *q» = 1, 2",
    "«p, *q» = 1, 2, 3",
    "«sk.barrier»",
    "if «a»:\n    pass",
    "while «helper»:\n    pass",
    "assert «a»",
    "assert n > 0, «a»",
    "é = 1; ü = «[é]»",
    *[f"for v in «{it}»:\n    pass" for it in ("a", "n", "enumerate(a)", "reversed(range(3))")],
    *[f"for v in «range({it})»:\n    pass" for it in ("", "1, 2, 3, 4", "stop=3", "a", "x")],
    *[f"for v in «range({it})»:\n    pass" for it in ("0, 3, 0", "*TABLE", "None", "'a'")],
    "for «p, q» in range(3):\n    pass",
    *[f"match n:\n    case «{p}»:\n        pass" for p in ("{}", "int()", "[*_]", "None", "'a'")],
    *[
        f"match n:\n    case «{p}»:\n        pass"
        for p in ("1j", "Plain.A", "Plain.B", "2147483648")
    ],
    *[f"v: «{it}» = 1" for it in ("str", "list[int]", "missing", "3", "'not valid'", "None")],
    *[f"v: «{it}» = 1" for it in ("Array[i32]", "i32 | f32", "tuple[i32, ...]", "[i32]", "...")],
    *[f"v: «{it}» = 1" for it in ("np.complex64", "np.floating", "np.void", "HOST", "np.object_")],
    "v: «typing.Optional[i32]» = 1",
]
EXPRESSIONS = """
    [1, 2] ; {1} ; {1: 2} ; [j for j in a] ; {j for j in a} ; {j: j for j in a} ; (j for j in a)
    lambda: 1 ; (w := 1) ; (yield) ; (yield from a) ; f"{n}" ; (*TABLE, 1) ; n @ n ; n is n
    n in a ; n in range(3) ; n in 3 ; missing ; n + "a" ; n + None ; n + 1j ; n + b"a" ; n + ...
    -a ; +a ; ~TABLE ; a + 1 ; a == a ; a < 1 ; TABLE + 1 ; TABLE < TABLE ; "a" % n ; not a
    n + HOST ; n + BYTES ; n + COMPLEX ; n + DATE ; n + Plain.A ; n + sk.thread_idx ; n + i32
    n + np ; n + helper ; a if n else m ; 1 if n else None ; (1, 2) if n else 1 ; n or a
    a[1:] ; a[:] ; a[...] ; a[None] ; a[()] ; a[0, 0] ; m[0] ; m[0][0] ; m[0, :] ; a[a] ; a[1.0]
    a["a"] ; a[[0]] ; a[2**31] ; a[-2**40] ; a[(0, 0),] ; n[0] ; HOST[0] ; TABLE[3] ; TABLE[-4]
    TABLE[x] ; TABLE[0:1] ; TABLE[None] ; EMPTY[n] ; (a, 1)[n] ; DICT["no"] ; DICT[n] ; i32[0]
    a.shape[1] ; m.shape[2] ; sk.thread_idx[0] ; sk.thread_idx.w ; sk.missing ; a.T ; n.real
    a.sum() ; x.is_integer() ; (1, 2).count ; SETTINGS.missing ; SETTINGS.broken ; LIST.pop()
    n() ; a(0) ; TABLE() ; None() ; other(a) ; other[1, 1](a) ; other.over(1)(a) ; k(a) ; HOST()
    range(3) ; sum(a) ; str(n) ; list(a) ; isinstance(n, int) ; np.zeros(3) ; np.floating(1)
    math.gamma(x) ; Plain(1) ; Array(1) ; Array[i32](1) ; np.complex64(x) ; np.str_(1) ; np.void(1)
    i32() ; i32(1, 2) ; i32(a) ; i32("1") ; i32(x=1) ; i32(None) ; bool(a) ; int() ; int("1")
    int(x, 2) ; float("a") ; float(a) ; float("+-inf") ; int(1e999) + a ; len(n) ; len() ; len(HOST)
    abs() ; abs(a) ; min(n) ; min(a) ; max() ; max(n, n, key=abs) ; round(x, 2) ; pow(n, n, n)
    divmod(n) ; sk.sqrt() ; sk.sqrt(a) ; sk.sqrt(x, x) ; math.log(x, 2) ; sk.fma(x, x)
    helper() ; helper(*TABLE) ; helper(**DICT) ; helper(1, z=2) ; sk.barrier(1) ; sk.func(helper)
    sk.shared(i32) ; sk.shared(4, i32) ; sk.local(i32, n) ; sk.shared(i32, 0) ; sk.shared(i32, -1)
    sk.shared(i32, 2.0) ; sk.shared(i32, ()) ; sk.shared(i32, (1, 1, 1, 1)) ; sk.shared(str, 1)
    sk.local(i32, len(a)) ; sk.local(i32, None) ; sk.local(Array[i32], 1) ; sk.local(i32, ((1,),))
    sk.atomic_add(a[0], 1) ; sk.atomic_add(n, 0, 1) ; sk.atomic_add(a, 0, x)
    sk.atomic_add(m, 0, x) ; sk.atomic_xor(m, (0, 0), 1) ; sk.atomic_add(a, 0, a)
    sk.atomic_cas(a, 0, 1)
    sk.bitcast(i64, x) ; sk.bitcast(x, i32) ; sk.bitcast(bool, u8(1)) ; sk.bitcast(i32, a)
    print(a) ; print(n, file=None) ; print(*TABLE) ; print(n, sep=n) ; print(**DICT)
    print(f"{x:d}") ; print(f"{n:{n}}") ; print(f"{n:zz}") ; print(helper) ; print(f"{1.5:d}")
    x + 10**400 ; n + 10**400 ; 1.0 * 10**400 ; x + 10**400 / 3 ; int(10**400) + n ; i32(10**400)
    f64(10**400) ; sk.sqrt(10**400) ; n + (1 << -1) + a
"""
REFUSED = [part for line in EXPRESSIONS.strip().split("\n") for part in line.strip().split(" ; ")]


@pytest.mark.parametrize("body", STATEMENTS)
def test_statement(load, body):
    check_refusal(load, kernel_source(body))


@pytest.mark.parametrize("expression", REFUSED)
def test_expression(load, expression):
    check_refusal(load, kernel_source(f"value = «{expression}»"))


@pytest.mark.parametrize(
    "line",
    [
        "def k(«a»):",
        "def k(«*a: i32»):",
        "def k(«**a: i32»):",
        "def k(*, «a: i32»):",
        "def k(«a: i32 = 1»):",
        "«def k(a: i32) -> i32:»",
        "«def k(a: i32) -> 'missing':»",
        *[f"def k(«a: {it}»):" for it in ("Array", "np.ndarray", "list", "str", "None", "3")],
        *[f"def k(«a: {it}»):" for it in ("'missing'", "'Array[i32, 0]'", "'1 / 0'", "HOST")],
        *[f"def k(«a: Array[{it}]»):" for it in ("str", "Array[i32]", "'missing'", "np.complex64")],
        *[f"def k(«a: {it}»):" for it in ("tuple[i32, ...]", "typing.TypeVar('T')", "[i32]")],
    ],
)
def test_signature(load, line):
    check_refusal(load, f"{HEAD}@sk.kernel\n{line}\n    pass\n")


def test_nonlocal(load):
    source = "def make(v):\n    @sk.kernel\n    def k():\n        «nonlocal v»\n    return k\n"
    check_refusal(load, source + "k = make(1)\n")


@pytest.mark.parametrize(
    "definition", ["@sk.kernel\nasync def k():\n    pass", "k = sk.kernel(lambda: None)"]
)
def test_what_is_not_a_plain_function(load, definition):
    with pytest.raises(sk.CompileError, match=r"generated_\d+\.py:\d"):
        load(definition).k.emit("ir")


NUMBA = """
def grid(axes):
    pass
class Dispatcher:
    def __call__(self):
        pass
grid.__module__, Dispatcher.__module__ = "numba.cuda.intrinsics", "numba.cuda.dispatcher"
device_function = Dispatcher()
device_function.__module__ = __name__
class threadIdx:
    x = property(lambda self: None)
class laneid:
    pass
threadIdx.__module__ = laneid.__module__ = "numba.cuda.stubs"
class cuda:
    threadIdx, laneid = threadIdx, laneid
"""


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        ("grid(1)", "from-numba.md"),
        ("device_function()", "from-numba.md"),
        ("cuda.threadIdx.x + 1", "from-numba.md"),
        ("threadIdx.x + 1", "from-numba.md"),
        ("cuda.laneid + 1", "from-numba.md"),
        ("np.clip(x, 0, 1)", "min(max("),
        ("np.abs(x)", "Use abs"),
        ("np.maximum(x, 0)", "Use max"),
        ("np.minimum(x, 0)", "Use min"),
        ("np.where(n, x, 0)", "if condition else"),
        ("sum(j for j in range(3))", "`for` loop"),
        ("HOST[n]", "tuple"),
        ("np.zeros(3)", "sk.local"),
        ("np.empty_like(a)", "sk.local"),
        ("np.sqrt(x)", "sk.sqrt"),
    ],
)
def test_a_use_of_another_library_is_told_what_stands_for_it(load, use, advice):
    with pytest.raises(sk.CompileError) as caught:
        load(NUMBA + kernel_source(f"v = {use}")).k.emit("ir")
    assert advice in caught.value.remedy


@pytest.mark.parametrize(
    "use", ["h, w = a.shape", "v = a[0, 1]", "a[0, 1] = 1", "sk.atomic_add(a, (0, 1), 1)"]
)
def test_a_length_that_was_meant_as_a_rank_is_told_of_array2(load, use):
    with pytest.raises(sk.CompileError) as caught:
        load(f"@sk.kernel\ndef k(a: Array[i32, 2]):\n    {use}\n").k.emit("ir")
    assert "an Array[i32, 2]" in caught.value.cause
    assert "Array2[T]" in caught.value.remedy


def test_an_error_in_a_helper_shows_its_line_and_the_call(load):
    source = "@sk.func\ndef inner(v):\n    return «[v]»\n@sk.kernel\ndef k():\n    inner(123)\n"
    check_refusal(load, source)
    with pytest.raises(sk.CompileError, match=r"inner\(123\)"):
        load(re.sub("[«»]", "", source)).k.emit("ir")


SEED_BODY = """\
assert n > 0, f"n is {n}"
tile = sk.shared(f32, (4, 2))
t, acc = sk.thread_idx.x, 0.0
limit: i64 = min(n, len(a)) ** 2
for j in range(0, n, 2):
    if 0 <= j < m.shape[0] and not a[j] % 3:
        acc += m[j, -1] * float(helper(j, w=t))
        continue
    elif j in TABLE or j is None:
        break
else:
    tile[t, 0] = acc if x else sk.sqrt(x) / 2
sk.barrier()
match t, n:
    case (0, v) if v > limit:
        return
    case (1 | 2, _):
        print("t", f"{t:3d}", end="")
while n >> 1:
    n = sk.atomic_add(a, TABLE[t], -1) // i32(x)"""
TOKEN = re.compile(r"\w+(?:\.\d+)?|[-+*/%<>=|]+")
WORDS = """None True () (n,) (1,2.0) a m n x t acc tile TABLE EMPTY LIST DICT HOST helper sk i32
u8 f64 bool int float len abs range print 0 -1 0.5 1e99 2**31 2**64 "s" ... a.shape sk.barrier()
helper(x) (n>0) np.int8(1) + - * / // % ** << & | ~ < == += /= = and or not in is break continue
pass""".split()


def mutants(seed, count):
    rng = random.Random(seed)
    while count:
        body = SEED_BODY
        for _ in range(rng.choice((1, 1, 2))):
            start, end = rng.choice(list(TOKEN.finditer(body))).span()
            body = body[:start] + rng.choice(WORDS) + body[end:]
        try:
            with warnings.catch_warnings(action="error"):
                compile(f"def k():\n{textwrap.indent(body, '    ')}", "mutant", "exec")
        except SyntaxError:
            continue
        count -= 1
        yield body


def test_the_unmutated_kernel_compiles(load):
    assert load(kernel_source(SEED_BODY)).k.emit("ir")


@pytest.mark.parametrize("seed", breadth.part(range(4), 0))
def test_mutated_source_compiles_or_is_reported(load, seed):
    refused = 0
    for body in mutants(seed, 75):
        module = load(kernel_source(body))
        try:
            module.k.emit("ir")
        except sk.Error as error:
            check_report(error, module)
            refused += 1
        except Exception as error:
            error.add_note(body)
            raise
    assert 0 < refused < 75


def test_every_kind_of_statement_and_expression_is_tried():
    texts = [SEED_BODY, *STATEMENTS, *REFUSED, "nonlocal v"]
    trees = [ast.parse(re.sub("[«»]", "", text)) for text in texts]
    tried = {type(node).__name__ for tree in trees for node in ast.walk(tree)}
    kinds = {kind for base in (ast.stmt, ast.expr, ast.pattern) for kind in base.__subclasses__()}
    newer = {"TypeAlias", "TemplateStr", "Interpolation"} if sys.version_info >= (3, 12) else set()
    assert {kind.__name__ for kind in kinds} - tried <= newer
