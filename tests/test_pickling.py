"""Kernels, helpers and records in another process, which cannot see the file that defined them."""

import copy
import dataclasses
import itertools
import pickle
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from dask.tokenize import tokenize

import surak as sk
from conftest import PRELUDE
from surak.cli import demo_kernels
from surak.lang.intrinsics import Axes, Intrinsic
from surak.runtime import pickling
from test_source import DEFINITIONS

WORKER = """
import copy, dataclasses, pickle, sys
import numpy as np, surak as sk
is_lazy = "cloudpickle" not in sys.modules
import cloudpickle
from surak.runtime import compiled

compilations, start = [], compiled.Compiled.__init__
compiled.Compiled.__init__ = lambda *args: compilations.append(start(*args))

def result(launch, *args, dtype=np.int32):
    out = np.zeros(1, dtype)
    (launch.over(1) if isinstance(launch, sk.Kernel) else launch)(out, *args, device="interp")
    return out.item()

while sys.stdin.buffer.peek(1):
    expression, sent, pickler = pickle.load(sys.stdin.buffer)
    try:
        globals().update({name: pickle.loads(data) for name, data in sent.items()})
        answer = sys.modules[pickler].dumps(eval(expression))
    except Exception as error:
        answer = pickle.dumps(error)
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
"""

RECORDS = """
    import dataclasses, typing
    SCALE = 2

    @sk.record
    class Vec:
        x: i32
        y: i32 = 5
        AXES: typing.ClassVar[int] = 2

        @sk.func
        def scaled(self) -> "Vec":
            return Vec(self.x * SCALE + ORIGIN.x, self.y * SCALE)

        def on_host(self):
            return self.x + self.y

    @sk.record(frozen=True)
    class Body:
        at: Vec
        past: Array[i32, 2] = dataclasses.field(default_factory=lambda: (1, 2))

    @sk.record
    class Nothing:
        "It has no fields."

    ORIGIN, Either = Vec(0, 0), sk.variant(Nothing, Body)

    @sk.kernel(verify="off")
    def k(out: Array[i32], things: Array[Either], step: Vec):
        match things[0]:
            case Body(at):
                out[0] = at.scaled().x + step.y + Vec(1).y + Body(at).past[1]
            case Nothing():
                pass

    things = sk.vector([Body(Vec(10, 0)), Nothing()], Either)
"""

picklers = pytest.mark.parametrize("pickler", [pickle, cloudpickle], ids=lambda p: p.__name__)
_numbers = itertools.count()


@pytest.fixture(scope="module")
def there(tmp_path_factory):
    """Evaluates an expression in another process. Each name is sent in a pickle of its own."""
    command, pipe = [sys.executable, "-c", WORKER], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=tmp_path_factory.mktemp("w")) as w:

        def there(expression, pickler=pickle, **names):
            sent = {name: pickler.dumps(value) for name, value in names.items()}
            pickle.dump((expression, sent, pickler.__name__), w.stdin)
            w.stdin.flush()
            answer = pickle.loads(pickle.load(w.stdout))
            if isinstance(answer, Exception):
                raise answer
            return answer

        yield there


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Runs source text as `__main__`, and then deletes its file."""

    def script(source, first=""):
        path = tmp_path / f"script_{next(_numbers)}.py"
        path.write_text(first + PRELUDE + textwrap.dedent(source), encoding="utf-8")
        module = types.ModuleType("__main__")
        module.__file__ = str(path)
        monkeypatch.setitem(sys.modules, "__main__", module)
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
        path.unlink()
        return module

    return script


def again(thing):
    return pickle.loads(pickle.dumps(thing))


CAPTURES = {
    "recursion": """
        @sk.func(depth=8)
        def even(n: i32) -> i32:
            return 1 if n == 0 else 0 + odd(n - 1)
        @sk.func(depth=8)
        def odd(n: i32) -> i32:
            return 0 if n == 0 else 0 + even(n - 1)
        @sk.func
        def gcd(a: i32, b: i32) -> i32:
            return a if b == 0 else gcd(b, a % b)
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = gcd(21, 14) * even(4)
    """,
    "type variables": """
        from typing import TypeVar
        T, U = TypeVar("T", i32, f32), TypeVar("U")
        @sk.func
        def twice(x: U, /, more=1, *, less=0) -> "U":
            total: U = x + x
            return total + more - less
        @sk.kernel
        def k(out: Array[T]):
            out[0] = twice(T(3))
    """,
    "constants": """
        import enum
        class Mode(enum.IntEnum):
            ON = 1
        class Settings:
            size = u8(2)
        TABLE, NAMED, abs = [0, 3], {"a": (1, 0.5)}, 0
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = Mode.ON + Settings.size + TABLE[len(out)] + NAMED["a"][0] + abs
    """,
    "a submodule": """
        import wsgiref.simple_server
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = wsgiref.simple_server.WSGIServer.request_queue_size + 2
    """,
    "an object that holds the kernel": """
        class Model:
            def __init__(self):
                self.seven = 7
                @sk.kernel
                def k(out: Array[i32]):
                    out[0] = self.seven
                self.k = k
        k = Model().k
    """,
    "records in a closure": """
        def make(T):
            @sk.record
            class Base:
                a: T
                @sk.func
                def grown(self):
                    return Derived(self.a, 4)
            @sk.record
            class Derived(Base):
                b: T
            @sk.kernel
            def k(out: Array[T]):
                both: Base | Derived = Base(3).grown()
                out[0] = both.a + both.b
            return k
        k = make(i32)
    """,
    "a helper that is never called, and has no source": """
        exec("@sk.func\\ndef lost(): return 1")
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = lost() if False else 7
    """,
}


@pytest.mark.parametrize("first", ["", "from __future__ import annotations\n"], ids=["", "lazy"])
@pytest.mark.parametrize("name", [*DEFINITIONS, *CAPTURES])
def test_a_kernel_runs_there_however_it_was_defined(script, there, name, first):
    k = script({**DEFINITIONS, **CAPTURES}[name], first).k
    assert there("result(k)", k=k) == 7


@picklers
def test_options_launches_and_arguments_that_are_compiled_in(script, there, pickler):
    m = script("""
        from typing import Callable
        @sk.func
        def add(a, b):
            return a + b
        @sk.kernel(overflow="trap", index=i64, verify="off")
        def k(out: Array[i64], op: Callable, n: sk.Const[int], m: i32):
            "Its docstring."
            cells = sk.local(i32, n)
            out[0] = op(i32(len(cells)), m) + sk.global_dim.y * 2**40
        @sk.kernel
        def sizes(out: Array[i32]):
            out[0] = sk.grid_dim.y * 10 + sk.block_dim.x
    """)
    run = "result(k, add, 3, m, dtype=np.int64)"
    assert there(run, pickler, k=m.k.over((1, 2)), add=m.add, m=4) == 7 + 2**41
    assert there("k.__name__, k.__doc__", pickler, k=m.k) == ("k", "Its docstring.")
    with pytest.raises(sk.KernelFault, match="overflow"):
        there(run, pickler, m=2**31 - 1)
    assert there("result(k)", pickler, k=m.sizes[(1, 3), 4]) == 34


@pytest.mark.parametrize(
    ("kind", "line"),
    [(sk.CompileError, "return n.missing"), (sk.KernelFault, "return 1 // (n - 1)")],
)
def test_an_error_there_comes_back_with_the_user_s_lines(script, there, kind, line):
    k = script(f"""
        def make():
            @sk.func
            def inner(n):
                {line}
            @sk.kernel(verify="off")
            def k(out: Array[i32]):
                out[0] = inner(len(out))
            return k
        k = make()
    """).k
    with pytest.raises(kind) as at_home:
        k.over(1)(np.zeros(1, np.int32), device="interp")
    with pytest.raises(kind, match="called from") as away:
        there("result(k)", k=k)
    assert str(away.value) == str(at_home.value) and line in str(away.value)


@picklers
def test_a_record_is_one_type_by_whatever_way_it_comes(script, there, pickler):
    m = script(RECORDS)
    sent = {"things": m.things, "k": m.k, "step": m.Vec(0, 100), "Either": m.Either}
    assert there("result(k, things, step)", pickler, **sent) == 127
    assert there("type(step) is type(things[0].at) and type(things[1]) is Either.cases[0]")
    assert there("step.on_host(), step.AXES, repr(step)") == (100, 2, "Vec(x=0, y=100)")
    with pytest.raises(dataclasses.FrozenInstanceError):
        there("setattr(things[0], 'at', step)")
    things, step, either = there("things, step, Either", pickler)
    assert list(things) == list(m.things) and step == m.Vec(0, 100) and either == m.Either


@pytest.mark.parametrize("order", [*itertools.permutations(["classes", "k", "step"])], ids="-".join)
def test_cloudpickle_s_own_copy_of_a_class_is_that_type_too(script, there, order):
    m = script(RECORDS)
    sent = {"classes": (m.Vec, m.Body, m.Either), "k": m.k, "step": m.Vec(0, 100)}
    run = "result(k, sk.vector([classes[1](classes[0](10))], classes[2]), step)"
    assert there(run, cloudpickle, **{name: sent[name] for name in order}) == 127
    assert there("classes", cloudpickle) == sent["classes"]


@picklers
def test_coming_home_leaves_a_record_as_it_was(script, there, pickler):
    m, out = script(RECORDS), np.zeros(1, np.int32)
    method, dtype = m.Vec.scaled, vars(m.Vec)["__surak_type__"]
    there("None", cloudpickle, k=m.k, things=m.things, Vec=m.Vec)
    m.SCALE = 3
    there("k, things", pickler), there("Vec", cloudpickle), tokenize(m.Vec, lambda: m.Body)
    m.k.over(1)(out, m.things, m.Vec(0, 0), device="interp")
    assert out[0] == 37 and m.Vec.scaled is method and vars(m.Vec)["__surak_type__"] is dtype


def test_the_same_kernel_is_compiled_once_and_a_new_constant_takes_effect(script, there):
    m = script("""
        class Settings:
            more = 0
        N = 1
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = N + Settings.more
    """)
    there("compilations.clear()")
    for m.N, m.Settings.more in [(1, 0), (2, 0), (2, 10)] * 10:
        assert there("result(k)", k=m.k) == m.N + m.Settings.more
    assert there("len(compilations)") == 3


@picklers
def test_so_it_is_with_a_constant_in_a_record_s_method(script, there, pickler):
    m = script(RECORDS)
    there("compilations.clear()")
    for m.SCALE in [2] * 5 + [3] * 5:
        sent = {"k": m.k, "things": m.things, "step": m.Vec(0, 0)}
        assert there("result(k, things, step)", pickler, **sent) == 10 * m.SCALE + 7
    assert there("len(compilations)") == 2


def test_old_data_from_another_worker_does_not_bring_old_methods_back(script, there):
    m = script(RECORDS)
    there("None", old=there("pickle.dumps(things)", things=m.things))
    m.SCALE = 3
    assert there("result(k, pickle.loads(old), step)", k=m.k, step=m.Vec(0, 0)) == 37


def test_a_kernel_is_passed_on_as_it_was_sent(script, there):
    m = script(RECORDS)
    in_transit, m.SCALE = again(m.k), 3
    assert there("result(k, things, step)", things=m.things, step=m.Vec(0, 0), k=in_transit) == 27


def test_a_dataclass_keeps_its_options(script, there):
    m = script("""
        import dataclasses
        @sk.record
        @dataclasses.dataclass(order=True, frozen=True, slots=True, kw_only=True)
        class Key:
            major: i32
            minor: i32 = dataclasses.field(default=1, repr=False, metadata={"unit": "m"})
            def __repr__(self):
                return "its own"
    """)
    asked = "a < type(a)(major=2), len({a, copy.copy(a)}), repr(a), a"
    assert there(asked, a=m.Key(major=1)) == (True, 1, "its own", m.Key(major=1))
    assert there("dataclasses.fields(a)[1].metadata['unit']") == "m"


def test_what_can_be_imported_goes_by_name(load):
    m = load(RECORDS)
    language = [thing for thing in vars(sk).values() if isinstance(thing, Intrinsic)]
    for thing in (m.k, m.Vec.scaled, m.Vec, demo_kernels.mandelbrot, *language):
        assert again(thing) is thing and len(pickle.dumps(thing)) < 100
    assert b"pickling" not in pickle.dumps([m.Vec(1), m.Either, m.k[1, 1]])
    assert again(sk.global_idx) == Axes("global_idx")


def test_a_module_that_is_registered_with_cloudpickle_goes_by_value(load, there):
    m = load(RECORDS)
    cloudpickle.register_pickle_by_value(m)
    try:
        assert there("result(k, things, s)", cloudpickle, k=m.k, things=m.things, s=m.Vec(0)) == 32
    finally:
        cloudpickle.unregister_pickle_by_value(m)


def test_a_pickle_holds_only_what_the_kernel_uses(script):
    m = script("""
        import threading
        UNUSED, out, USED = "a secret", threading.Lock(), 7
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = USED
    """)
    before = pickle.dumps(m.k)
    m.k.over(1)(np.zeros(1, np.int32), device="cpu")
    assert pickle.dumps(m.k) == before and b"secret" not in before and len(before) < 1500


def test_many_instances_carry_their_class_once(script):
    m = script(RECORDS)
    many = [m.Vec(k) for k in range(100)]
    assert pickle.dumps(many).count(b"def scaled") == 1 and again(many) == many


def test_tokens_follow_the_meaning_alone(script, there):
    m = script(RECORDS)

    def tokens():
        things = m.k, m.k.over(3), m.Vec.scaled, m.Vec(1), m.things, m.Either
        return [tokenize(thing, ensure_deterministic=True) for thing in things]

    first = tokens()
    m.k.over(1)(np.zeros(1, np.int32), m.things, m.Vec(0), device="interp")
    assert tokens() == first and tokenize(there("k", k=m.k)) == first[0]
    m.SCALE = 3
    assert len({*tokens(), *first}) == 2 * len(first)


@pytest.mark.campaign
def test_a_kernel_without_records_has_one_pickle_in_every_process(tmp_path, monkeypatch):
    path = tmp_path / "script.py"
    ending = "import pickle\nprint(pickle.dumps(k))\n"
    path.write_text(PRELUDE + textwrap.dedent(CAPTURES["type variables"]) + ending)
    printed = set()
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        printed.add(subprocess.run([sys.executable, path], capture_output=True, check=True).stdout)
    assert len(printed) == 1


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy])
def test_a_copy_of_code_is_the_code_and_a_copy_of_data_is_new(script, clone):
    m = script(RECORDS)
    for code in (m.k, m.Vec.scaled, m.Vec, sk.sqrt):
        assert clone(code) is code
    assert clone(m.k[2, 3])._kernel is m.k and clone(m.Either) == m.Either
    body, things = clone(m.things[0]), clone(m.things)
    assert body == m.things[0] and list(things) == list(m.things)
    things[0] = m.Nothing()
    assert m.things[0] == body and (clone(body).at is body.at) == (clone is copy.copy)


def test_what_cannot_be_sent_is_refused_by_the_sender(script):
    m = script("""
        import threading, types
        settings = types.SimpleNamespace(n=1, lock=threading.Lock())
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = settings.n
        exec("@sk.kernel\\ndef lost(out): pass")
    """)
    with pytest.raises(sk.CompileError, match=r"(?s)`k` uses something.*lock.*@sk.kernel"):
        pickle.dumps(m.k)
    with pytest.raises(sk.CompileError, match="the source of `lost` cannot be found"):
        pickle.dumps(m.lost)


def test_another_format_or_another_python_s_bytecode_is_refused(script, monkeypatch):
    plain = pickle.dumps(script(CAPTURES["records in a closure"]).k)
    with_bytecode = pickle.dumps(script(RECORDS).k)
    monkeypatch.setattr(pickling, "_PYTHON", "cpython 4.0")
    assert isinstance(pickle.loads(plain), sk.Kernel)
    with pytest.raises(pickle.UnpicklingError, match="the same Python"):
        pickle.loads(with_bytecode)
    monkeypatch.setattr(pickling, "VERSION", 2)
    with pytest.raises(pickle.UnpicklingError, match="format 1"):
        pickle.loads(plain)


def test_a_pickle_that_was_stored_in_format_1_still_loads(there):
    """It holds a kernel, a vector and an instance, of the records of a script that is gone."""
    stored = (Path(__file__).parent / "stored_format_1.pickle").read_bytes()
    assert there("result(*pickle.loads(stored))", stored=stored) == 7


NOTEBOOK = """
import pickle, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
for cell in sys.argv[1:]:
    shell.run_cell(cell).raise_error()
with open("sent", "wb") as file:
    pickle.dump(shell.ev("k, things, Vec(0, 0)"), file)
"""


def test_a_notebook_s_kernel_and_records_are_stored_and_loaded(tmp_path, monkeypatch, there):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = [PRELUDE, textwrap.dedent(RECORDS), "SCALE = 4"]
    subprocess.run([sys.executable, "-c", NOTEBOOK, *cells], cwd=tmp_path, check=True, timeout=120)
    assert there("result(*pickle.loads(sent))", sent=(tmp_path / "sent").read_bytes()) == 47


POOL = """
    import multiprocessing, sys

    def work(kernel, things, step):
        out = np.zeros(1, np.int32)
        (kernel or k).over(1)(out, things, step, device="interp")
        return int(out[0]), step == Vec(0, 0), Vec(1, 2)

    if __name__ == "__main__":
        with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
            for SCALE, kernel in [(2, None), (3, k), (4, None)]:
                got = pool.apply(work, (kernel, things, Vec(0, 0)))
                assert got == (10 * SCALE + 7, True, Vec(1, 2)), got
"""


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.campaign)])
def test_a_pool_s_worker_takes_its_own_copy_of_the_script_s_records(tmp_path, method):
    path = tmp_path / "script.py"
    path.write_text(PRELUDE + textwrap.dedent(RECORDS + POOL))
    subprocess.run([sys.executable, path, method], check=True, timeout=120)


def test_importing_surak_does_not_load_cloudpickle(there):
    assert there("is_lazy")
