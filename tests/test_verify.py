"""`sk.verify`: its verdicts, what it says of them, and the helper that asserts them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import surak as sk
from surak import Array, i32
from surak.testing import assert_verdicts

PROPERTIES = ["bounds", "races", "barriers", "init", "faults"]
TEMPLATE = """
@sk.record
class Pair:
    left: i32
    right: i32

@sk.kernel({options})
def k(a: Array[i32], b: Array[i32], m: Array2[i32], p: Array[Pair], n: i32):
    {opening}
    t, i = sk.thread_idx.x, sk.global_idx.x
{body}
"""


def kernel(load, body, opening="", options=""):
    lines = "\n".join(f"    {line}" for line in body.split("\n"))
    return load(TEMPLATE.format(body=lines, opening=opening, options=options))


def one_launch(load, body, alias=False, options=""):
    """The report on two blocks of four threads, with n = 3 and arrays that hold their indices."""
    module = kernel(load, body, options=options)
    a, b = np.arange(9, dtype=np.int32), np.arange(9, dtype=np.int32)
    m, p = np.zeros((8, 4), np.int32), np.zeros(9, sk.dtype(module.Pair))
    report = sk.verify(module.k, 2, 4, a, a if alias else b, m, p, 3)
    assert a.tolist() == b.tolist() == list(range(9)) and not m.any() and not p.view("i4").any()
    return report


def not_proved(report):
    assert list(report.verdicts) == PROPERTIES
    return {name: verdict for name, verdict in report.verdicts.items() if verdict != "proved"}


def refuted(*names):
    return dict.fromkeys(names, "refuted")


TILE = "s = sk.shared(i32, 4)\n"
VERDICTS = {
    "each axis": ("m[i, n] = 1", {}),
    "an axis that stays inside the buffer": ("if i < 2: m[i, n + 1] = 1", refuted("bounds")),
    "two fields": ("p[i].left = p[i + 1].right", {}),
    "one field": ("p[i].left = p[i + 1].left + 1", refuted("races")),
    "a field and the whole": ("p[i] = Pair(p[i + 1].right, 1)", refuted("races")),
    "fields shared out": ("if i % 2: p[i // 2].left = i\nelse: p[i // 2].right = i", {}),
    "one constant": ("a[0] = 7", {}),
    "one scalar": ("a[0] = n + b[1]", {}),
    "one value to an element": ("a[i // 2] = b[i // 2]", {}),
    "a value to a block": ("a[0] = sk.block_idx.x", refuted("races")),
    "one value, and a reader": ("a[0] = 7\nb[i] = a[0]", refuted("races")),
    "atomics": ("sk.atomic_add(a, 0, i)", {}),
    "an atomic and a load": ("sk.atomic_add(a, 0, i)\nb[i] = a[0]", refuted("races")),
    "a barrier in a block": ("a[i] = 1\nsk.barrier()\nb[i] = a[i ^ 1]", {}),
    "a barrier between blocks": ("a[i] = 1\nsk.barrier()\nb[i] = a[i ^ 4]", refuted("races")),
    "a back edge": (
        TILE + "for j in range(n):\n  s[t] = j\n  sk.barrier()\n  a[i] = s[3 - t]",
        refuted("races"),
    ),
    "no back edge": (
        TILE + "for j in range(n - 2):\n  s[t] = j\n  sk.barrier()\n  a[i] = s[3 - t]",
        {},
    ),
    "a loop of some trips": ("a[i] = 1\nfor j in range(n): sk.barrier()\nb[i] = a[i ^ 1]", {}),
    "a loop of no trips": (
        "a[i] = 1\nfor j in range(n - 3): sk.barrier()\nb[i] = a[i ^ 1]",
        refuted("races"),
    ),
    "equal loads": ("assert b[i] == b[i + n - 3]", {}),
    "loads are arbitrary": ("assert b[i] == i", {"faults": "unknown"}),
    "wrapping": ("assert i + 2147483645 > 0", refuted("faults")),
    "an assert": ("assert i != n, 'no'", refuted("faults")),
}


@pytest.mark.parametrize("name", VERDICTS)
def test_one_launch(load, name):
    body, expected = VERDICTS[name]
    report = one_launch(load, body)
    assert not_proved(report) == expected, report
    assert report.proved == (not expected)


@pytest.mark.parametrize(("top", "expected"), [(2**31 - 8, {}), (2**31 - 7, refuted("faults"))])
def test_trapped_overflow(load, top, expected):
    assert not_proved(one_launch(load, f"a[i] = i + {top}", options="overflow='trap'")) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a[i] = b[i] + 1", {}),
        ("a[i] = b[i + 1]", refuted("races")),
        ("if 0 <= b[i] < 4:\n  a[i] = 4\n  m[i, b[i]] = 1", refuted("bounds")),
    ],
)
def test_an_array_passed_twice_is_proved_as_one(load, body, expected):
    assert one_launch(load, body).proved
    assert not_proved(one_launch(load, body, alias=True)) == expected


HAND_OVER = """\
flag = sk.shared(i32, 1)
if t == 0: flag[0] = 0
sk.barrier()
if i == 0:
  a[0] = 42
  {0}
  sk.atomic_exch(flag, 0, 1)
if i == 3 and sk.atomic_add(flag, 0, 0) == 1:
  {0}
  a[1] = a[0]"""


def test_order_by_fences_is_unknown_and_never_refuted(load):
    body = HAND_OVER.format("sk.fence_device()")
    everywhere = sk.verify(kernel(load, body, "assert len(a) > 1").k, block=4)
    for report in (one_launch(load, body), everywhere):
        assert not_proved(report) == {"races": "unknown"}
        assert "fences" in str(report)
    assert not_proved(one_launch(load, HAND_OVER.format("pass"))) == refuted("races")


@pytest.mark.parametrize(
    ("body", "failed", "leaning"),
    [
        # Another thread may change a[0] between the test and its use.
        ("if i == 1: a[0] = 99\nif 0 <= a[0] < 9: b[a[0]] = 1", "races", "bounds"),
        ("if i == 1: a[0] = 0\nif a[0] != 0: b[i] = 1 // a[0]", "races", "faults"),
        ("if i == 1: a[0] = 1\nif a[0]: sk.barrier()", "races", "barriers"),
        (TILE + "s[t] = 1\nif t < n: sk.barrier()\nif t < n: a[i] = s[3]", "barriers", "init"),
        ("a[i] = 1\nif t < n: sk.barrier()\nif t < n: b[i] = a[i ^ 1]", "barriers", "races"),
    ],
)
def test_no_proof_leans_on_one_that_failed(load, body, failed, leaning):
    verdicts = one_launch(load, body).verdicts
    assert verdicts[failed] == "refuted" and verdicts[leaning] != "proved"


@pytest.mark.parametrize(
    "opening",
    [
        "assert n > 3 and n < 2",
        "assert len(a) < 0",
        "assert len(a) == 2 * len(b) + 1; assert len(a) == 8",
        "assert sk.block_dim.x == 32",
    ],
)
def test_contradictory_preconditions_are_an_error(load, opening):
    with pytest.raises(sk.VerificationError, match=r"no launch .* preconditions") as caught:
        sk.verify(kernel(load, "a[i] = 1", opening).k, block=64)
    assert opening in str(caught.value)


def test_code_for_a_block_that_no_launch_can_have_keeps_its_guards(load):
    unmeetable = kernel(load, "a[i] = 1", "assert sk.block_dim.x == 16").k
    plain = sk.kernel(verify="off")(unmeetable.__wrapped__)
    assert unmeetable.emit("llvm", block=64) == plain.emit("llvm", block=64)


REDUCTION = """
@sk.kernel
def block_sum(x: Array[f32], out: Array[f32]):
    tile, t = sk.shared(f32, 256), sk.thread_idx.x
    tile[t] = x[t]
    sk.barrier()
    step = 128
    while step > 0:
        if t < step:
            tile[t] += tile[t + step]
        step //= 2
    if t == 0:
        out[0] = tile[0]
"""
RACE = """\
data race on `tile` in block_sum
  --> {file}:14
   |     tile[t] += tile[t + step]
   |                ^^^^^^^^^^^^^^ thread 0 reads tile[64] (step = 64)
   |     ^^^^^^^ thread 64 writes tile[64] (step = 128)
  No barrier separates them; replayed with grid=1, block=256.
  Add sk.barrier() after line 14, outside the `if`."""


def test_a_race_reads_well_and_its_remedy_works(load):
    module, x = load(REDUCTION), np.ones(256, np.float32)
    with pytest.raises(sk.VerificationError) as caught:
        module.block_sum[1, 256](x, x[:1].copy())
    assert str(caught.value) == RACE.format(file=module.__file__)
    mended = load(REDUCTION.replace("step //= 2", "sk.barrier()\n        step //= 2"))
    assert sk.verify(mended.block_sum, 1, 256, x, x[:1].copy()).proved


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("a[i] = 1", "bounds"),
        ("if i < len(a): a[i] = b[i]", "bounds"),
        ("if t == 0: a[sk.block_idx.x] = 1", "bounds"),
        ("if i < m.shape[0]: m[i, 2] = 1", "bounds"),
        ("if i < n: a[i] = 1", "bounds"),
        ("if i < len(a): a[i] = 7 // n", "faults"),
        ("if t < len(a): a[t] = i", "races"),
    ],
)
def test_for_all_launches_it_gives_sizes_that_fail_and_a_precondition(load, body, name):
    module = kernel(load, body)
    report = sk.verify(module.k, block=4)
    assert not_proved(report) == refuted(name)
    text = str(report.findings[0].error)
    sizes = dict(re.findall(r"([\w.()]+)=(-?\d+|\(.*?\))", text.split("eplayed with")[1]))
    a, b = (np.zeros(int(sizes[f"len({array})"]), np.int32) for array in "ab")
    m = np.zeros([int(d) for d in re.findall(r"\d+", sizes["m.shape"])], np.int32)
    launch = kernel(load, body, options="verify='off'").k[int(sizes["grid"]), 4]
    with pytest.raises(sk.KernelFault):
        launch(a, b, m, np.zeros(0, sk.dtype(module.Pair)), int(sizes.get("n", 0)), device="interp")
    (precondition,) = re.findall(r"`(assert .*)`", text)
    assert sk.verify(kernel(load, body, precondition).k, block=4).proved


@pytest.mark.parametrize(
    ("body", "name", "access", "reason"),
    [
        ("a[i] = m[b[i], 0]", "bounds", "reads `m`, on axis 0", "what `b` may hold"),
        ("a[i] = m[0, i32(sk.sqrt(f32(i)))]", "bounds", "reads `m`, on axis 1", "float"),
        ("a[b[i] & 7] = i", "races", "writes `a`", "what `b` may hold"),
        ("a[i] = 7 // (b[i] + 1)", "faults", "zero", "what `b` may hold"),
    ],
)
def test_an_unknown_says_which_access_and_why(load, body, name, access, reason):
    report = one_launch(load, body)
    (finding,) = report.findings
    assert (finding.property, finding.verdict) == (name, "unknown")
    error = finding.error
    assert Path(error.file).read_text().split("\n")[error.line - 1].strip() == body
    assert access in str(error) and reason in str(error)
    assert re.search(rf"{name} +unknown", str(report)) and "eplayed" not in str(report)


@sk.kernel
def copy(out: Array[i32], x: Array[i32]):
    assert len(out) == len(x)
    if sk.global_idx.x < len(x):
        out[sk.global_idx.x] = x[sk.global_idx.x]


@sk.kernel
def unguarded(out: Array[i32]):
    out[sk.global_idx.x] = 1


@sk.kernel
def generic(out):
    if sk.global_idx.x < len(out):
        out[sk.global_idx.x] = 1


X = np.zeros(8, np.int32)


def test_a_report_says_which_launches_it_is_about():
    for report, launches in [
        (sk.verify(unguarded, 2, 4, X), "the launch grid=2, block=4"),
        (sk.verify(unguarded, 8, None, X), "the launch over(8)"),
        (sk.verify(copy), "all 1-D launches with block=256"),
        (sk.verify(generic, block=(8, 2), args=[X]), "all 2-D launches with block=(8, 2)"),
    ]:
        assert report.proved and str(report).split("\n")[0].endswith(f", for {launches}")


def test_a_report_as_json():
    report = sk.verify(unguarded, 3, 4, X)
    data = json.loads(json.dumps(report.to_json()))
    (finding,) = data.pop("findings")
    assert data == {
        "version": 1,
        "kernel": "unguarded",
        "launches": "the launch grid=3, block=4",
        "verdicts": dict.fromkeys(PROPERTIES, "proved") | refuted("bounds"),
    }
    line = Path(finding["file"]).read_text().split("\n")[finding["line"] - 1]
    assert line.strip() == "out[sk.global_idx.x] = 1"
    assert (finding["property"], finding["verdict"]) == ("bounds", "refuted")
    assert "out of bounds" in finding["cause"] and "grid=3" in finding["remedy"]
    assert finding["message"] == str(report.findings[0].error)


def test_asserting_verdicts_that_hold():
    assert assert_verdicts(copy, block=64).proved
    assert assert_verdicts(unguarded, 2, 4, X).proved
    assert assert_verdicts(generic, args=[X], device="interp").proved
    for bounds in ("refuted", None):
        assert not assert_verdicts(unguarded, 3, 4, X, bounds=bounds).proved


def test_asserting_verdicts_that_do_not():
    with pytest.raises(AssertionError, match=r"(?s)bounds is refuted, not proved.*out\[sk"):
        assert_verdicts(unguarded, block=64)
    with pytest.raises(AssertionError, match="races is proved, not unknown"):
        assert_verdicts(copy, races="unknown")
    with pytest.raises(ValueError, match="'safe'"):
        assert_verdicts(copy, races="safe")
    with pytest.raises(TypeError, match="race"):
        assert_verdicts(copy, race="refuted")


MISUSE = {
    "no kernel": (lambda: sk.verify(print), sk.LaunchError, "takes a kernel"),
    "a launch": (lambda: sk.verify(copy[1, 4]), sk.LaunchError, "takes a kernel"),
    "no grid": (lambda: sk.verify(unguarded, None, 4, X), sk.LaunchError, "grid"),
    "args and a grid": (lambda: sk.verify(unguarded, 1, 4, args=[X]), sk.LaunchError, "args="),
    "too few": (lambda: sk.verify(copy, 1, 4, X), sk.LaunchError, "takes 2 argument"),
    "no sizes": (lambda: sk.verify(copy, X, X), sk.LaunchError, "grid"),
    "dtype": (lambda: sk.verify(unguarded, 1, 4, X.view("f4")), sk.LaunchError, "i32"),
    "precondition": (lambda: sk.verify(copy, 1, 4, X, X[:3].copy()), sk.LaunchError, "assert"),
    "no threads": (lambda: sk.verify(copy, block=0), sk.LaunchError, "block"),
    "too many threads": (lambda: sk.verify(copy, block=2048), sk.LaunchError, "1024"),
    "text for a block": (lambda: sk.verify(copy, block="64"), sk.LaunchError, "block"),
    "device": (lambda: sk.verify(copy, device="gpu"), sk.LaunchError, "no device"),
    "generic": (lambda: sk.verify(generic), sk.CompileError, "args="),
    "args that are no list": (lambda: sk.verify(generic, args=3), sk.LaunchError, "args"),
}


@pytest.mark.parametrize("name", MISUSE)
def test_misuse(name):
    action, kind, words = MISUSE[name]
    with pytest.raises(kind) as caught:
        action()
    assert words in caught.value.cause + caught.value.remedy  # the whole text quotes `words`
    assert caught.value.file == __file__


LATE = """
@sk.kernel
def k(a: Array[i32]):
    for i in range(sk.thread_idx.x, len(a) + 1, 64):
        a[i] = 1
"""


@pytest.mark.parametrize(("length", "verdict"), [(400_000, "refuted"), (40_000_000, "unknown")])
def test_a_fault_late_in_a_loop_is_replayed_up_to_a_budget(load, length, verdict):
    assert sk.verify(load(LATE).k, 1, 64, np.zeros(length, "i4")).verdicts["bounds"] == verdict


@pytest.mark.parametrize(
    "line",
    ["a[-3] = 1", "sk.atomic_add(a, -3, 1)", "a[0] = (4, 5)[len(a)]", "a[0] = TABLE[len(a)]"],
)
def test_every_kind_of_index_is_a_matter_of_bounds(load, line):
    k = load(f"TABLE = [4, 5]\n@sk.kernel\ndef k(a: Array[i32]):\n    {line}").k
    verdicts = sk.verify(k, 1, 1, np.zeros(2, "i4")).verdicts
    assert (verdicts["bounds"], verdicts["faults"]) == ("refuted", "proved")


NEARLY_SAFE = {
    "a shuffle gives each lane its own value": """
        v = sk.subgroup_shuffle_xor(t, 1)
        a[0] = v
    """,
    "the iteration just before passed no barrier": """
        s = sk.shared(i32, 4)
        for j in range(len(a)):
            if j == 2:
                s[t] = 1
            if j == 3:
                a[t] = s[3 - t]
            if j < 2:
                sk.barrier()
    """,
    "no iteration has passed a barrier yet": """
        s = sk.shared(i32, 4)
        s[t] = 1
        for j in range(len(a)):
            if j == 1:
                a[t] = s[3 - t]
            if j > 0:
                sk.barrier()
    """,
}


@pytest.mark.parametrize("case", NEARLY_SAFE)
def test_a_race_that_only_just_exists_is_refuted(load, case):
    head = "@sk.kernel\ndef k(a: Array[i32]):\n        t = sk.thread_idx.x"
    k = load(head + NEARLY_SAFE[case]).k
    assert sk.verify(k, 1, 4, np.zeros(100, "i4")).verdicts["races"] == "refuted"
