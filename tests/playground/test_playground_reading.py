"""The playground reads a program as Python would run it, and lets Python run none of it."""

import builtins
import contextlib
import contextvars
import io
import random
import re
import runpy
import sys
import types

import numpy as np
import pytest
from asking import DOUBLE, ask, program, run, verdicts

import breadth
import manual
from surak.playground import caps, course, files
from surak.playground.reading import Program, offered
from surak.playground.reading.evaluating import is_offered

AS_IN_PYTHON = {
    "numbers": """
        import math
        a, (b, c) = 7, (2, 3.5)
        a //= b
        print(a, b ** 70, -c % 2, 1 < a <= 3, 1 < a < 2, a and c, 0 or b, not a, ~a, a << 3 | 1)
        print(math.hypot(3, 4), min(a, b), max([1, 5]), abs(-c), int(c), a if c > 9 else b, sep="|")
        print(f"{c:8.3f} {a!r} {[k * k for k in range(6) if k % 2]}", (1, 2) + (3,), [0] * 3)
    """,
    "arrays": """
        rng = np.random.default_rng(3)
        m = rng.normal(size=(3, 4)).astype(f32)
        alias = m
        m *= 2
        m[1, ::2] = 0
        m[m < 0] -= 1
        print(alias, m.T.shape, m.sum(axis=0), m @ m.T, np.where(m > 0, m, 0.5).dtype, m[[2, 0]])
        print(rng.integers(5, size=4), rng.uniform(1, 2, 2), rng.permutation(5), rng.random(2, f32))
        print(np.arange(2, 9, 3), np.linspace(0, 1, 3), np.eye(2, dtype=i32), np.full(2, f32(0.1)))
        print(np.ones_like(m, i32).reshape(2, -1), np.sort(m.ravel())[:2], np.clip(m, 0, 1).max())
    """,
    "what a beginner reaches for": """
        x, y = np.meshgrid(np.arange(3), np.linspace(0, 1, 2, dtype="float32"))
        print(np.stack([x, y], axis=-1), np.concatenate((x, x), 1), np.outer(x[0], [1, 2]), *y)
        print(np.pad(x, 1), np.pad(y, ((0, 1), (2, 0)), mode="edge"), np.tile(x, (2, 1)), x.std())
        print(np.repeat(x, 2, axis=0), np.roll(x, 1), np.dot(x, y.T), np.bincount(x.flatten()))
        print(round(y.sum().item() / 7, 2), round(2.5), sum(k for k in range(4)), "-" * 3, 2 * [0])
        np.random.seed(1)
        print(np.random.rand(2), np.random.randn(), np.random.randint(0, 9, 3), x.argmax())
        print(np.random.default_rng(1).standard_normal((1, 2), f32).round(2), x[0, 1].astype(f32))
        np.asarray(x)[0, 0] = 9
        np.array(x)[0, 1] = 9
        n = 0
        while True:
            n += 1
            for k, (a, b) in enumerate(zip(x[0].tolist(), "abc")):
                if k == n:
                    continue
                print(n, a, b)
                if k == 1:
                    break
            if n == 2:
                break
    """,
    "launches in a loop, with the host between": DOUBLE
    + """
x = np.ones(3, f32)
if __name__ == "__main__":
    for k in range(1, 4):
        double.over(k)(x)
        x[0] = x.sum()
    double.over(2)(x[::-2])
    double.over(0)(*[x])
print(x)
""",
    "records, helpers and generics": """
        from typing import TypeVar
        T = TypeVar("T")
        GAINS = (1, 10, 100)

        @sk.record(frozen=True)
        class Pair:
            a: f32
            b: "Array[f32, 2]" = (5.0, 6.0)

            @sk.func
            def __add__(self, other: "Pair") -> "Pair":
                return Pair(self.a + other.a, other.b)

        @sk.func(depth=3)
        def scaled(x: T, by=2, *, plus=1) -> T:
            return x * by + plus

        @sk.kernel(overflow="trap")
        def k(pairs: Array[Pair], out: Array[T], which: sk.Const[int], first: Pair):
            i = sk.global_idx.x
            total: f32 = (pairs[i] + first).a
            pairs[i] = first + pairs[i] + Pair(1.0)
            out[i] = scaled(i32(total), plus=GAINS[which])
            print("thread", i)

        pairs, out = sk.vector([Pair(f32(n)) for n in range(3)], layout="soa"), sk.zeros(3, i32)
        k.over(3)(pairs, out, 2, Pair(0.5, (1.0, 2.0)))
        print(out.numpy(), pairs[2], pairs[1].a)
    """,
}


def by_python(text, folder, monkeypatch):
    monkeypatch.setenv("SURAK_DEVICE", "interp")
    (path := folder / "typed.py").write_text(text, encoding="utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(str(path), run_name="__main__")
    return printed.getvalue()


@pytest.mark.parametrize("name", AS_IN_PYTHON)
@pytest.mark.parametrize("opening", ["", "from __future__ import annotations\n"])
def test_it_prints_what_python_does(name, opening, tmp_path, monkeypatch):
    text = opening + program(AS_IN_PYTHON[name])
    result = ask("run", text=text, hasGpu=False)
    assert result["errors"] == []
    assert result["printed"] == by_python(text, tmp_path, monkeypatch) != ""


def test_the_readme_s_kernel_can_be_pasted_in():
    text = re.search(r"```python\n(.*?)```", manual.read(manual.ROOT / "README.md"), re.DOTALL)[1]
    result = ask("run", text=text, hasGpu=False)
    assert result["errors"] == [] and result["arrays"][0]["rows"][-1] == ["232.0"]


@pytest.mark.parametrize("name", ["saxpy", "histogram", "particles", "shapes"])
def test_an_example_can_be_pasted_in(name):
    result = ask("run", text=manual.read(manual.ROOT / f"examples/{name}.py"), hasGpu=False)
    assert result["errors"] == [] and result["printed"]


@pytest.mark.parametrize("text", ["sk.check", "from surak import lib"])
def test_a_name_of_surak_s_that_it_lacks_has_its_own_remedy(text):
    assert re.search("interpreter already|with Python", run(text)["errors"][0]["text"])


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_text_as_it_is_pasted(ending):
    text = "\ufeff" + program("# \f \u2028 \ud800", DOUBLE, "print(1); oops").replace("\n", ending)
    result = ask("run", text=text, hasGpu=False)
    assert result["printed"] == "1\n" and result["errors"][0]["marks"][0]["line"] == 6


PLACES = {
    "a statement": "{}",
    "a default": "@sk.func\ndef f(x={}): return x",
    "a decorator": "@{}\ndef f(): pass",
    "an option": "@sk.kernel(verify={})\ndef k(): pass",
    "a class's body": "@sk.record\nclass A:\n    x: f32 = {}",
    "an annotation": "@sk.kernel\ndef k(x: {}): pass",
    "an annotation in quotes": '@sk.kernel\ndef k(x: "{}"): pass',
    "an element type in quotes": '@sk.kernel\ndef k(x: Array["{}"]): pass',
    "a variable's annotation": "@sk.kernel\ndef k():\n    x: {} = 1",
    "a field's annotation": '@sk.record\nclass A:\n    x: "{}"\nsk.dtype(A)',
    "a shared array's type": '@sk.kernel\ndef k():\n    t = sk.shared("{}", 4)',
    "a vector's type": 'sk.zeros(3, "{}")',
    "a kernel's body": "@sk.kernel\ndef k():\n    {}\nk.over(1)()",
    "a format": 'print(f"{{{}}}")',
    "a plain function": "def f():\n    {}\nf()",
}


@pytest.mark.parametrize("place", PLACES)
def test_no_call_reaches_python(place, monkeypatch):
    called = []
    monkeypatch.setattr(builtins, "canary", lambda: called.append(place), raising=False)
    assert verdicts(PLACES[place].format("canary()"))["errors"]
    assert not called


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import os", "no module `os`"),
        ("from surak import external", "has no `external`"),
        ("from surak import *", "has no `*`"),
        ("from numpy import __name__ as n", "has no `__name__`"),
        ("np.load('a.npy')", "has no `load`"),
        ("np.zeros(1).tofile('a')", "has no `tofile`"),
        ("np.zeros(1, 'O')", "a dtype here"),
        ("np.array([print])", "holds numbers"),
        ("np.sin(np.ones(2), np.ones(2))", "takes 1 operands"),
        ("max([1], key=print)", "unexpected keyword argument 'key'"),
        ("sk.vector([1], device='best')", "`sk.vector` does not take these arguments"),
        ("def main(x: np.ndarray): pass", "must be marked"),
        ("'{0.x}'.format(1)", "has no `format`"),
        ("'%99999d' % 1", "takes numbers"),
        ("f32.__mro__", "underscore"),
        ("__builtins__", "two underscores"),
        ("__name__ = 'os'", "two underscores"),
        (DOUBLE + "@sk.kernel\ndef k():\n    print(double._definition)", "underscore"),
        ("@sk.kernel\ndef k():\n    print(sk.errors.sys)", "has no attribute `errors`"),
        ('@sk.kernel\ndef k(x: "f32.__base__"): pass', "underscore"),
        ("@sk.record\nclass A:\n    @sk.func\n    def __init__(self): pass", "is no operator"),
        ("@sk.record\nclass A(f32): pass", "no bases"),
        ("del np", "does not read this statement"),
        ("open('a')", "the playground has no `open`"),
        ("np.pad(np.ones(1), 99, 'empty')", "the modes here"),
        (
            "@sk.kernel\ndef k():\n    print(np.random.default_rng.func_globals['__file__'])",
            "has no attribute `func_globals`",
        ),
        ("a = np.ones(1)\n@sk.kernel\ndef k():\n    print(a.ctypes.data)", "no attribute `ctypes`"),
        (
            "@sk.func\ndef f(): pass\n@sk.kernel\ndef k():\n    print(f.depth)",
            "no attribute `depth`",
        ),
        (DOUBLE + "go = double[1, 1]\ngo(np.ones(1, f32))", "a launch only as a whole"),
        ("f = lambda: 1", "does not read this expression"),
        ("for k in range(3):\n    pass\nelse:\n    pass", "does not read this statement"),
        ("break", "outside loop"),
        ("x = (", "never closed"),
        ("x = 1\0", "null"),
        ("assert 1 > 2, 'too small'", "too small"),
        (DOUBLE + "double(1)", "needs launch sizes"),
        (DOUBLE + "double.over(1)(np.ones(1, f32), device='cpu')", "no keyword"),
        (DOUBLE + "double.over(1)(np.ones(1))", "f32"),
    ],
)
def test_what_it_does_not_read_is_an_error(text, cause):
    (error,) = verdicts(text)["errors"]
    assert cause in error["cause"]


HELD = """
@sk.record
class Point:
    x: f32
@sk.func
def helper(): pass
array, rng, vector = np.ones(2), np.random.default_rng(1), sk.zeros(2, Point)
things = Point(1), array.sum, rng.random, double[1, 1], sk.verify(double), sk.dtype(Point)
"""


def parts_of(thing):
    """What the front end would read from a constant, by an attribute or an index."""
    if isinstance(thing, dict | list | tuple):
        yield from thing.values() if isinstance(thing, dict) else thing
    for name in {*dir(thing), *dir(getattr(thing, "__func__", None))}:
        if not name.startswith("_") and is_offered(thing, name):
            yield getattr(thing, name)


@pytest.mark.filterwarnings("ignore")
def test_no_constant_leads_a_kernel_to_a_module_or_a_frame():
    context = contextvars.Context()
    held = context.run(Program, program(DOUBLE, HELD))
    assert context.run(list, held.launches()) == []
    names = {**vars(builtins), **offered.MODULES, **held.names}
    level, seen = [thing for name, thing in names.items() if not name.startswith("_")], {}
    for _ in range(breadth.count(4, campaign=8)):
        fresh = {id(t): t for t in level if id(t) not in seen and not np.isscalar(t)}
        seen |= fresh
        level = [part for thing in fresh.values() for part in parts_of(thing)]
    inside = {id(each) for module in list(sys.modules.values()) for each in (module, vars(module))}
    assert len(seen) > 300 and not inside & seen.keys()
    assert not any(isinstance(thing, types.FrameType) for thing in seen.values())


@pytest.mark.parametrize(
    "text",
    [
        "np.ones(10**12)",
        "np.zeros((2000, 2000), f32)",
        "np.arange(0, 1, 1e-12)",
        "np.linspace(0, 1, 10**10)",
        "np.eye(10**6)",
        "np.random.default_rng().normal(size=(10**6, 10**6))",
        "np.random.default_rng().permutation(10**12)",
        "np.ones(10**6)[:, None] + np.ones(10**6)",
        "np.ones((10**6, 1)) @ np.ones((1, 10**6))",
        "np.maximum(np.ones((10**6, 1)), np.ones(10**6))",
        "np.ones((1, 10**6))[np.zeros(10**6, i32)]",
        "np.ones((2, 2))[np.zeros((10**6, 1), i32), np.zeros(10**6, i32)]",
        "np.meshgrid(np.ones(10**6), np.ones(10**6))",
        "np.outer(np.ones(10**6), np.ones(10**6))",
        "np.dot(np.ones((10**6, 1)), np.ones((1, 10**6)))",
        "np.pad(np.ones((1, 1)), 10**6)",
        "np.tile(np.ones(10**6), (10**6, 1))",
        "np.repeat(np.ones(10**6), 10**6)",
        "np.bincount([10**12])",
        "np.random.rand(10**6, 10**6)",
        "np.random.default_rng().standard_normal(10**12)",
        "np.zeros(0).reshape(0, 10**12).sum(0)",
        "round(1, -(10**12))",
        "while True: pass",
        "sk.zeros(10**10, f32)",
        "np.array(range(10**12))",
        "[0] * 10**12",
        "10 ** 10 ** 10",
        "1 << 10 ** 12",
        "n = 3\nfor k in range(99):\n    n = n * n",
        "a = np.ones(9999)\nfor k in range(99):\n    a = [a, a]",
        "a = 'ab' * 10**12",
        "print(f'{1:9999999999}')",
        "[np.ones(10**6) for k in range(9999)]",
        "\n".join(f"a{k} = np.ones(10**6)" for k in range(20)),
        "for k in range(10**6):\n    pass",
        DOUBLE + "x = np.ones(1, f32)\nfor k in range(999):\n    double.over(0)(x)",
        DOUBLE + "double.over(2**30)(np.ones(1, f32))",
        "#" * caps.TEXT_CHARACTERS,
    ],
    ids=lambda text: text[-40:],
)
def test_past_a_cap_it_refuses_before_the_memory_is_taken(text):
    (error,) = run(text)["errors"]
    assert re.search("too large|more than|at most|longer than|takes numbers", error["cause"])


def test_printing_is_cut_off():
    printed = run("for k in range(9000):\n    print(k, k)")["printed"]
    assert printed.endswith("[the rest is cut off]") and len(printed) < caps.PRINTED_CHARACTERS + 50


def test_mutated_programs_give_errors_and_never_a_failure():
    rng, texts = random.Random(0), [lesson.solution for lesson in course.lessons().values()][:2]
    texts += [program(text) for text in AS_IN_PYTHON.values()]
    wrong = 0
    for _ in range(count := breadth.count(150, campaign=5000)):
        words = re.findall(r"\w+|\s+|.", rng.choice(texts))
        for _ in range(rng.randint(1, 2)):
            at = rng.choice([k for k, word in enumerate(words) if word.strip()])
            words[at] = rng.choice(
                [w for w in words if w.strip() and w.isalnum() == words[at].isalnum()]
            )
        wrong += bool(ask("run", text="".join(words), hasGpu=False)["errors"])
    assert count / 4 < wrong < count


def test_the_page_holds_no_way_to_turn_text_into_markup():
    scripts = {
        n: text for n, text in files.page().items() if n.endswith(".js") and "mirror" not in n
    }
    found = [n for n, text in scripts.items() if re.search(rb"HTML|eval\(|document\.write", text)]
    assert len(scripts) > 10 and not found
