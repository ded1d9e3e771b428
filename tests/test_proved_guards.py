"""A proof removes the guards that it covers, and only for the launches that it covers."""

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, Array2, i32
from surak.runtime.kernel import Kernel


def llvm(load, body, mode="default"):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    head = f"@sk.kernel(verify={mode!r})\ndef k(a: Array[i32], at: Array[i32], n: i32):\n"
    return load(f"{head}    t, i = sk.thread_idx.x, sk.global_idx.x\n{lines}").k.emit("llvm", 64)


def can_fault(text):
    """A thread that faults fills in the record, which the code otherwise only passes along."""
    return "getelementptr i64, ptr %record" in text


@pytest.mark.parametrize(
    ("body", "is_proved"),
    [
        ("if i < len(a) // 2: a[2 * i + 1] = 1", True),
        ("if i < len(a) // 2: a[2 * i + 2] = 1", False),
        ("if 2 * i + 1 < len(a): a[2 * i + 1] = 1", False),  # the product may wrap
        ("if i < len(a): a[i] = 7 // (2 * n + 1)", True),
        ("if i < len(a): a[i] = 7 // (3 * n + 1)", False),  # wrapping makes a zero
        ("assert (t ^ 5) != t", True),
        ("assert (t ^ n) != t", False),
        ("if i < len(at) and 0 <= at[i] < len(a): a[at[i]] = 1", True),
        ("if i < len(at) and at[i] < len(a): a[at[i]] = 1", False),
    ],
)
def test_a_guard_is_emitted_unless_it_is_proved_for_all_launches(load, body, is_proved):
    assert can_fault(llvm(load, body, "off"))
    assert can_fault(llvm(load, body)) != is_proved


@pytest.mark.parametrize(
    ("body", "is_proved"),
    [
        ("s = sk.shared(i32, 64)\ns[t] = n\nsk.barrier()\nv = s[63 - t]", True),
        ("s = sk.shared(i32, 64)\nif t < n: s[t] = n\nsk.barrier()\nv = s[63 - t]", False),
        ("s = sk.local(i32, 4)\nfor j in range(4): s[j] = j\nv = s[n & 3]", True),
        ("s = sk.local(i32, 4)\nfor j in range(3): s[j] = j\nv = s[n & 3]", False),
    ],
)
def test_memory_is_zeroed_unless_it_is_proved_to_be_written(load, body, is_proved):
    body += "\nif i < len(a): a[i] = v"
    assert "call void @llvm.memset" in llvm(load, body, "off")
    assert ("call void @llvm.memset" in llvm(load, body)) != is_proved


@sk.record
class Pair:
    left: i32
    right: i32


def shifted(a: Array[i32], by: i32):
    a[sk.global_idx.x + by] = 1


def shifted_field(a: Array[Pair], by: i32):
    a[sk.global_idx.x + by].right = 1


def shifted_by_field(a: Array[i32], by: Pair):
    a[sk.global_idx.x + by.right] = 1


def shifted_column(a: Array2[i32], by: i32):
    a[sk.global_idx.x + by, 1] = 1


def shifted_generic(a, by):
    a[sk.global_idx.x + by] = 1


# Each gives its kernel, and its arguments from memory with two words to an element.
FORMS = {
    "plain": (shifted, lambda room, n, by: (room[16 : 16 + n], by)),
    "strided": (shifted, lambda room, n, by: (room[16::2][:n], by)),
    "reversed": (shifted, lambda room, n, by: (room[16 : 16 + n][::-1], by)),
    "records": (shifted_field, lambda room, n, by: (room[16:].view(sk.dtype(Pair))[:n], by)),
    "a record's field": (shifted_by_field, lambda room, n, by: (room[16 : 16 + n], Pair(0, by))),
    "rows": (shifted_column, lambda room, n, by: (room[16:].reshape(-1, 2)[:n], by)),
    "generic": (shifted_generic, lambda room, n, by: (room[16 : 16 + n], by)),
}


@pytest.mark.parametrize("over", [False, True], ids=["blocks", "over"])
@pytest.mark.parametrize("form", breadth.interpreted(FORMS))
def test_a_launch_outside_a_proof_is_checked_afresh(device, form, over):
    function, arguments = FORMS[form]
    k, room = sk.kernel(function), np.zeros(128, np.int32)

    def launch(threads, length, by):
        (k.over(threads) if over else k[threads // 4, 4])(*arguments(room, length, by))

    for wrong in [(8, 9, 2), (8, 10, 3), (12, 10, 2), (8, 10, -1), (8, 10, 2**31 - 1), (8, 0, 0)]:
        for _ in range(2):
            launch(8, 10, 2)
        assert room.sum() == 8
        room[:] = 0
        with pytest.raises(sk.VerificationError, match="out of bounds"):
            launch(*wrong)
        assert not room.any()


def test_a_proved_launch_takes_the_warm_path_and_no_other_does(monkeypatch):
    k, room, cold, launch = sk.kernel(shifted), np.zeros(64, np.int32), [], Kernel._launch
    k[2, 4](room[:10], 2, device="cpu")
    monkeypatch.setattr(Kernel, "_launch", lambda *args: cold.append(args) or launch(*args))
    for grid, length, by in [(2, 10, 2), (3, 12, 0), (1, 50, 46)]:
        k[grid, 4](room[:length], by, device="cpu")
    assert not cold
    with pytest.raises(sk.VerificationError):
        k[1, 4](room[:50], 47, device="cpu")
    assert len(cold) == 1 and not room[50:].any()


@pytest.mark.parametrize("over", [False, True], ids=["blocks", "over"])
def test_a_proof_for_one_axis_does_not_cover_two(device, over):
    k, a = sk.kernel(counted), np.zeros(8, np.int32)
    for _ in range(2):
        (k.over(8) if over else k[2, 4])(a)
    with pytest.raises(sk.VerificationError, match="data race"):
        (k.over((8, 2)) if over else k[(2, 2), 4])(a)
    assert (a == 2).all()


def counted(a: Array[i32]):
    a[sk.global_idx.x] += 1


def spaced(a: Array[i32], gap: i32):
    a[sk.global_idx.x * gap] += 1


def hashed(a: Array[i32], key: i32):
    a[(sk.global_idx.x * key ^ key >> 3) & 7] += 1


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    breadth.rows([(spaced, (1,), 0), (hashed, (11,), 12), (hashed, (11, 13, 15), 12)], 0, 1),
)
def test_a_scalar_that_makes_a_race_is_noticed_when_warm(device, function, good, bad):
    k, a = sk.kernel(function), np.zeros(8, np.int32)
    for scalar in good * 2:
        k[2, 4](a, scalar)
    with pytest.raises(sk.VerificationError, match="data race"):
        k[2, 4](a, bad)
    assert (a == 2 * len(good)).all()


def test_a_proof_for_two_arrays_does_not_cover_one_passed_twice(device):
    @sk.kernel(verify="strict")
    def k(out: Array[i32], x: Array[i32]):
        out[sk.global_idx.x] = x[sk.global_idx.x + 1]

    a, b = np.arange(9, dtype=np.int32), np.zeros(9, np.int32)
    for _ in range(2):
        k.over(8)(b, a)
    for same in (a, a[:]):
        with pytest.raises(sk.VerificationError, match="data race"):
            k.over(8)(a, same)
    assert a.tolist() == list(range(9)) and b[:8].tolist() == list(range(1, 9))


def test_a_proof_does_not_outlive_a_captured_constant(device):
    by = 0

    @sk.kernel
    def k(a: Array[i32]):
        a[sk.global_idx.x + by] = 1

    for _ in range(2):
        k.over(8)(np.zeros(8, np.int32))
    by = 1
    with pytest.raises(sk.VerificationError, match="index 8 "):
        k.over(8)(np.zeros(8, np.int32))
