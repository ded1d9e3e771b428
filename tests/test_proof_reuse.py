"""The solver is asked seldom, and gives the same answer whenever and wherever it is asked."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, Array2, f32, i32


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def proofs(caplog):
    """The number of times that the solver was set to work since this was last called."""
    caplog.set_level("DEBUG", "surak")

    def proofs():
        count = caplog.text.count("proof took")
        caplog.clear()
        return count

    return proofs


def ints(*shape):
    return np.zeros(shape, np.int32)


def scale(out: Array[i32], by: i32, gain: f32):
    out[sk.global_idx.x] = sk.global_idx.x * by + i32(gain)


def window(out: Array[i32], start: i32, count: i32):
    if sk.global_idx.x < count:
        out[start + sk.global_idx.x] = 1


def flat(out: Array[i32], width: i32, height: i32):
    x, y = sk.global_idx.x, sk.global_idx.y
    if x < width and y < height:
        out[y * width + x] = x


def chunks(out: Array[i32], chunk: i32):
    for j in range(chunk):
        out[sk.global_idx.x * chunk + j] = j


def rows(out: Array2[i32], divisor: i32):
    out[sk.global_idx.y, sk.global_idx.x] = 100 // divisor


def gather(out: Array[i32], at: Array[i32]):
    out[sk.global_idx.x] = at[at[sk.global_idx.x]]


LOOPS = {
    scale: lambda k, n: k.over(n)(ints(n), n - 20, n / 3),
    window: lambda k, n: k[n // 8 + 1, 8](ints(3 * n), 2 * n, n),
    flat: lambda k, n: k[(n // 4 + 1, 3), (4, 4)](ints(n * (n % 9 + 2)), n, n % 9 + 2),
    chunks: lambda k, n: k.over(n)(ints(n * (n % 5 + 1)), n % 5 + 1),
    rows: lambda k, n: k.over((n, 2 + n % 3))(ints(2 + n % 3, n), n),
    gather: lambda k, n: k.over(n)(ints(n), ints(n)),
}


@pytest.mark.parametrize("function", LOOPS)
def test_changing_sizes_and_scalars_need_few_proofs(device, proofs, function):
    k = sk.kernel(function)
    for n in range(5, 200, 5):
        LOOPS[function](k, n + n % 7)
    assert 1 <= proofs() <= 4


@pytest.mark.parametrize("function", [window, gather])
def test_a_new_kernel_object_finds_the_proof_on_disk(proofs, function):
    def use():
        k = sk.kernel(function)
        LOOPS[function](k, 10)
        return str(sk.verify(k, block=8)), k.emit("llvm")

    first = use()
    assert proofs()
    assert use() == first and not proofs()


def test_kernels_that_differ_share_no_proof(load):
    text = "@sk.kernel({})\ndef k(a: Array[i32]):\n    a[sk.global_idx.x + {}] = len(a) * 2**30"
    for options, by, failed in [
        ("", 0, []),
        ("", 1, ["bounds"]),
        ("overflow='trap'", 0, ["faults"]),
    ]:
        report = sk.verify(load(text.format(options, by)).k, 1, 4, ints(4))
        assert [finding.property for finding in report.findings] == failed


def test_a_refutation_from_the_cache_names_this_kernels_line(load, proofs):
    text = "@sk.kernel\ndef k(a: Array[i32]):\n    a[sk.global_idx.x] = 1"
    for blank_lines in (0, 3):
        module = load("\n" * blank_lines + text)
        with pytest.raises(sk.VerificationError) as caught:
            module.k.over(5)(ints(4))
        assert (caught.value.file, caught.value.line) == (module.__file__, 7 + blank_lines)
        assert bool(proofs()) == (blank_lines == 0)


@pytest.mark.parametrize(
    "damage",
    [lambda own: b"", lambda own: own[:-1], lambda own: own[:45] + b"[[], [], [], []]"],
    ids=["empty", "truncated", "another verdict"],
)
def test_a_damaged_entry_is_proved_again(folder, proofs, damage):
    def refusal():
        with pytest.raises(sk.VerificationError) as caught:
            sk.kernel(window)[1, 8](ints(8), 1, 8)
        return str(caught.value), proofs()

    first = refusal()
    assert refusal() == (first[0], 0) != first
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert refusal() == first


def test_a_refutation_that_depends_on_contents_is_not_remembered(device):
    good, bad = np.array([1, 0], np.int32), np.array([1, 2], np.int32)
    k, out = sk.kernel(gather), ints(2)
    for at, verdict in [(bad, "refuted"), (good, "unknown"), (bad, "refuted")]:
        assert sk.verify(k, 1, 2, out, at).verdicts["bounds"] == verdict
    for same_or_new in (k, sk.kernel(gather)):
        with pytest.raises(sk.VerificationError):
            same_or_new[1, 2](out, bad)
        same_or_new[1, 2](out := ints(2), good)
        assert out.tolist() == [0, 1]


SCRIPT = """\
import sys
import numpy as np
import surak as sk
from surak import Array, i32

assert "z3" not in sys.modules

@sk.kernel
def k(a: Array[i32], b: Array[i32], width: i32, gap: i32):
    tile, t = sk.shared(i32, 8), sk.thread_idx.x
    if t < width:
        tile[t] = b[sk.block_idx.x * width + t]
    sk.barrier()
    a[sk.global_idx.x * gap] = tile[7 - t] // width

a, b = np.zeros(16, np.int32), np.arange(16, dtype=np.int32)
k[2, 8](a, b, 8, 1)
print(a, sk.verify(k, 2, 8, a, b, 5, 0), sk.verify(k, block=8))
print("z3" in sys.modules, file=sys.stderr)
"""


def test_other_processes_agree_and_a_warm_one_loads_no_solver(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)

    def run(**settings):
        env = os.environ | settings
        done = subprocess.run([sys.executable, script], env=env, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(), done.stderr.decode()

    verdicts, log = run(PYTHONHASHSEED="1")
    assert verdicts.count("refuted:") >= 5 and log == "True\n"
    if breadth.is_campaign:
        assert run(PYTHONHASHSEED="2", SURAK_CACHE_MB="0") == (verdicts, "True\n")
    warm, log = run(PYTHONHASHSEED="3", SURAK_DEBUG="1")
    assert warm == verdicts and "proof took" not in log and log.endswith("False\n")


def test_threads_verify_at_once(monkeypatch):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    k, start = sk.kernel(window), threading.Barrier(4, timeout=60)

    def report(length):
        return str(sk.verify(k, 1, 8, ints(length), 1, 8))

    def work(length):
        start.wait()
        try:
            k[1, 8](out := ints(length), 1, 8)
        except sk.VerificationError:
            assert not out.any()
        return report(length), out.sum()

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, range(7, 11)))
    assert found == [(report(7), 0), (report(8), 0), (report(9), 8), (report(10), 8)]
    assert ["refuted" in text for text, _ in found] == [True, True, False, False]
