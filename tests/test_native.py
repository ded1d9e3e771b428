"""Helpers that give a target native code in place of their bodies."""

import numpy as np
import pytest

import surak as sk

ADD = "%r = add i32 %x, {}\nret i32 %r"
TEMPLATE = """
STEP = 1

@sk.func(native={native!r})
def helper({params}){result}:
    {body}

@sk.kernel
def k(a: Array[i32]):
    i = sk.global_idx.x
    {use}
"""


def build(load, native=None, **changes):
    parts = {
        "native": {"llvm": ADD.format(1)} if native is None else native,
        "params": "x: i32",
        "result": " -> i32",
        "body": "return x + STEP",
        "use": "a[i] = helper(a[i])",
    }
    return load(TEMPLATE.format(**parts | changes))


def added(module, device):
    a = np.arange(70, dtype="i4")
    module.k[2, 35](a, device=device)
    (step,) = set((a - np.arange(70)).tolist())
    return step


def test_each_device_runs_its_own_code(load):
    module = build(load, {"llvm": ADD.format(2)})
    assert (added(module, "interp"), added(module, "cpu")) == (1, 2)
    with pytest.raises(sk.Mismatch, match="native"):
        sk.check(module.k, 1, 4, np.zeros(4, "i4"), device="cpu")


def test_the_report_lists_it_once_as_trusted(load):
    module = build(load, use="a[i] = helper(helper(a[i])) + helper(3)")
    report = sk.check(module.k, 1, 4, np.zeros(4, "i4"), device="cpu")
    assert (report.trusted, report.identical) == (("helper",), ("a",))
    assert "trusted: helper" in str(report)
    assert "trusted" in module.k.emit("ir")


def test_code_for_other_targets_is_ignored(load):
    assert added(build(load, {"ptx": "not LLVM", "cuda": "return x + 9;"}), "cpu") == 1
    assert added(build(load, {"ptx": "not LLVM", "llvm": ADD.format(5)}), "cpu") == 5


def test_changed_text_is_not_served_from_the_cache(load):
    assert [added(build(load, {"llvm": ADD.format(n)}), "cpu") for n in (3, 4, 3)] == [3, 4, 3]


@pytest.mark.parametrize("native", [{"llvm": ADD.format(1)}, {"ptx": ""}], ids=["llvm", "ptx"])
def test_rebinding_a_constant_of_the_body(load, native):
    module = build(load, native)
    assert (added(module, "interp"), added(module, "cpu")) == (1, 1)
    module.STEP = 7
    assert (added(module, "interp"), added(module, "cpu")) == (7, 1 if "llvm" in native else 7)


def test_every_scalar_type(load):
    types = {f"{k}{8 * n}": (f"{k}{n}", f"i{8 * n}") for k in "iu" for n in (1, 2, 4, 8)}
    types |= {"bool": ("?", "i1"), "f32": ("f4", "float"), "f64": ("f8", "double")}
    text = ""
    for name, (_, llvm) in types.items():
        code = f"%r = select i1 %c, {llvm} %x, {llvm} %y\nret {llvm} %r"
        text += f"@sk.func(native={{'llvm': {code!r}}})\n"
        text += f"def pick_{name}(c: bool, x: {name}, y: {name}) -> {name}:\n"
        text += "    return x if c else y\n"
    text += f"@sk.kernel\ndef k({', '.join(f'a_{t}: Array2[{t}]' for t in types)}):\n"
    text += "    i = sk.global_idx.x\n"
    for t in types:
        text += f"    a_{t}[2, i] = pick_{t}(i % 2 == 0, a_{t}[0, i], y=a_{t}[1, 0])\n"
    k, values = load(text).k, np.random.default_rng(0).integers(-2, 2, (3, 37))
    for device in ("interp", "cpu"):
        arrays = [values.astype(dtype) for dtype, _ in types.values()]
        k[1, 37](*arrays, device=device)
        for a in arrays:
            assert (a[2] == np.where(np.arange(37) % 2, a[1, 0], a[0])).all()


def test_it_runs_only_for_threads_that_call_it(load):
    module = build(
        load,
        {"llvm": "%r = sdiv i32 1000, %x\nret i32 %r"},
        body="return i32(1000 / x)",
        use="if a[i] != 0: a[i] = helper(a[i])\n    if a[i] < 0: a[i] = helper(len(a) - 70)",
    )
    a = np.arange(70, dtype="i4") % 3
    module.k.over(70)(a, device="cpu")
    assert a.tolist() == [(0, 1000, 500)[i % 3] for i in range(70)]


@pytest.mark.parametrize(
    "code",
    [
        "entry:\n%c = icmp slt i32 %x, 0\nbr i1 %c, label %a, label %b\na:\nret i32 0\n"
        "b:\n%r = add i32 %x, 1\nret i32 %r",
        "; {braces}, 100% and \u00e9\n%r = add i32 %x, 1 ; a comment\nret i32 %r ; the end",
        "%m = call i32 @llvm.smax.i32(i32 %x, i32 0)\n%r = add i32 %m, 1\nret i32 %r",
    ],
    ids=["labels", "comments", "intrinsic"],
)
def test_forms_of_text(load, code):
    assert added(build(load, {"llvm": code}, body="return x"), "cpu") == 1


def test_helpers_of_one_name_and_nested_helpers(load):
    module = load("""
    def adding(n):
        @sk.func(native={"llvm": f"%r = add i32 %x, {n}\\nret i32 %r"})
        def add(x: i32) -> i32:
            return x + n
        return add

    one, ten = adding(1), adding(10)

    @sk.func(native={"ptx": ""})
    def both(x: i32) -> i32:
        return one(ten(x)) + i32(sk.exp(f32(x - x)))

    @sk.kernel
    def k(a: Array[i32]):
        a[sk.global_idx.x] = both(ten(one(a[sk.global_idx.x])))
    """)
    assert (added(module, "interp"), added(module, "cpu")) == (23, 23)


@pytest.mark.parametrize("name", ["\u03b1", "entry", "r0"])
def test_any_parameter_name(load, name):
    code = f'%r = add i32 %"{name}", 1\nret i32 %r'
    assert added(build(load, {"llvm": code}, params=f"{name}: i32", body="return 0"), "cpu") == 1


@pytest.mark.parametrize(
    "code",
    [
        "",
        "nonsense",
        "ret i64 0",
        "ret i32 %y",
        "%r = add i32 %x, 1",
        "%r = add i32 %s, 1\n%s = add i32 %r, 1\nret i32 %r",
        "%r = call i32 @missing(i32 %x)\nret i32 %r",
        "ret i32 %x\n}",
        "ret i32 %x\0",
    ],
)
def test_bad_text(load, code):
    module = build(load, {"llvm": code})
    assert added(module, "interp") == 1
    with pytest.raises(sk.Error, match="helper") as caught:
        added(module, "cpu")
    assert caught.value.file == module.__file__


@pytest.mark.parametrize(
    "change",
    [
        {"native": {"x86": "ret"}},
        {"native": {"llvm": 3}},
        {"native": "ret i32 0"},
        {"params": "x"},
        {"params": "x: Array[i32]", "body": "return x[0]", "use": "helper(a)"},
        {"params": "x: tuple[i32, i32]", "body": "return x[0]", "use": "helper((1, 2))"},
        {"params": "*x: i32"},
        {"result": ""},
        {"result": " -> None", "body": "pass", "use": "helper(1)"},
        {"result": " -> tuple[i32, i32]", "body": "return x, x", "use": "helper(1)"},
        {"body": "pass"},
        {"body": "return 1.5"},
        {"body": "return 10 // x"},
        {"body": "assert x > 0; return x"},
        {"body": "return sk.thread_idx.x"},
        {"body": "return sk.lane_id()"},
        {"body": "return sk.subgroup_shuffle(x, 0)"},
        {"body": "sk.barrier(); return x"},
        {"body": "sk.fence_device(); return x"},
        {"body": "print(x); return x"},
        {"body": "s = sk.local(i32, 1); s[0] = x; return s[0]"},
        {"body": "return helper(x - 1) if x > 0 else 0"},
        {"use": "helper()"},
        {"use": "helper(1, 2)"},
        {"use": "helper(1.5)"},
        {"use": "helper(i64(i))"},
        {"use": "helper(a)"},
        {"use": "helper(y=1)"},
    ],
    ids=str,
)
def test_misuse(load, change):
    with pytest.raises(sk.CompileError):
        added(build(load, **change), "interp")
