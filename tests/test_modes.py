"""What a launch does with each verdict, in each mode."""

import warnings

import numpy as np
import pytest

import surak as sk
from surak import Array, i32

MODES = ("default", "strict", "off")


def ints(*values):
    return np.array(values, np.int32)


def zeros(length):
    return np.zeros(length, np.int32)


def fill(out: Array[i32]):
    out[sk.global_idx.x] = sk.global_idx.x + 1


def gather(out: Array[i32], at: Array[i32]):
    out[sk.global_idx.x] = at[at[sk.global_idx.x]]


def divide(out: Array[i32], by: Array[i32]):
    out[sk.global_idx.x] = 12 // by[sk.global_idx.x]


def scatter(out: Array[i32], at: Array[i32]):
    out[at[sk.global_idx.x] & 3] = sk.global_idx.x


def look_up(out: Array[i32], at: Array[i32]):
    table = sk.local(i32, 4)
    table[0], table[1] = 5, 6
    out[sk.global_idx.x] = table[at[sk.global_idx.x] & 3]


# What `at` holds decides each of these: the kernel, good contents, its result, and bad contents.
ON_DATA = {
    "bounds": (gather, (1, 2, 3, 0), [2, 3, 0, 1], (1, 2, 3, 4)),
    "faults": (divide, (1, 2, 3, 4), [12, 6, 4, 3], (1, 2, 3, 0)),
    "races": (scatter, (3, 2, 1, 0), [3, 2, 1, 0], (3, 2, 1, 1)),
    "init": (look_up, (0, 1, 1, 0), [5, 6, 6, 5], (0, 1, 1, 2)),
}


def not_proved(report):
    return {name: verdict for name, verdict in report.verdicts.items() if verdict != "proved"}


@pytest.mark.parametrize("mode", MODES)
def test_what_is_proved_runs(device, mode):
    k, out = sk.kernel(verify=mode)(fill), zeros(8)
    k[2, 4](out)
    assert out.tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert sk.verify(k, 2, 4, out).proved


@pytest.mark.parametrize("mode", ["default", "strict"])
@pytest.mark.parametrize("name", ON_DATA)
def test_what_is_refuted_writes_nothing(device, name, mode):
    function, _, _, bad = ON_DATA[name]
    k, out = sk.kernel(verify=mode)(function), ints(-1, -1, -1, -1)
    assert not_proved(sk.verify(k, 1, 4, out, ints(*bad))) == {name: "refuted"}
    for _ in range(2):
        with pytest.raises(sk.VerificationError, match=r"eplayed with grid=1, block=4") as caught:
            k[1, 4](out, ints(*bad))
        assert caught.value.file == __file__
    assert (out == -1).all()


@pytest.mark.parametrize("name", ["bounds", "faults", "init"])
def test_what_is_unknown_runs_in_silence(device, name):
    function, good, expected, _ = ON_DATA[name]
    k, out = sk.kernel(function), zeros(4)
    assert not_proved(sk.verify(k, 1, 4, out, ints(*good))) == {name: "unknown"}
    k[1, 4](out, ints(*good))
    assert out.tolist() == expected


@pytest.mark.parametrize("name", ["bounds", "faults"])
def test_what_is_unknown_stays_guarded(device, name):
    function, good, _, bad = ON_DATA[name]
    k = sk.kernel(function)
    k[1, 4](zeros(4), ints(*good))
    with pytest.raises(sk.KernelFault, match="thread 3 of block 0"):
        k[1, 4](zeros(4), ints(*bad))


def test_memory_that_may_be_unwritten_stays_zeroed():
    k, out = sk.kernel(look_up), zeros(4)
    k[1, 4](out, ints(0, 1, 1, 0), device="cpu")
    k[1, 4](out, ints(2, 1, 3, 0), device="cpu")
    assert out.tolist() == [0, 6, 0, 5]


def test_a_possible_race_warns_once_and_runs(device):
    k, out = sk.kernel(scatter), zeros(4)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        for grid, block in [(1, 4), (1, 4), (2, 2), (1, 3)]:
            k[grid, block](out, ints(3, 2, 1, 0))
    (warning,) = seen
    assert (warning.category, warning.filename) == (sk.VerificationWarning, __file__)
    assert all(words in str(warning.message) for words in ("may race", "out[at[", "`at`"))
    assert out.tolist() == [3, 2, 1, 0]


def test_a_warning_made_an_error_stops_every_launch(device):
    k, out = sk.kernel(scatter), zeros(4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            with pytest.raises(sk.VerificationWarning):
                k[1, 4](out, ints(3, 2, 1, 0))
    assert not out.any()


@pytest.mark.parametrize("name", ON_DATA)
def test_strict_refuses_what_is_unknown(device, name):
    function, good, _, _ = ON_DATA[name]
    k, out = sk.kernel(verify="strict")(function), zeros(4)
    for _ in range(2):
        with pytest.raises(sk.VerificationError, match=r"(?s)not proved.*strict"):
            k[1, 4](out, ints(*good))
    assert not out.any()


@pytest.mark.parametrize("name", ON_DATA)
def test_off_asks_no_solver_and_gives_no_warning(device, name, monkeypatch, caplog):
    monkeypatch.setenv("SURAK_CACHE_MB", "0")
    caplog.set_level("DEBUG", "surak")
    function, good, expected, _ = ON_DATA[name]
    sk.kernel(verify="off")(function)[1, 4](out := zeros(4), ints(*good))
    assert out.tolist() == expected
    assert "front end took" in caplog.text and "proof took" not in caplog.text


def test_off_keeps_the_guards(device):
    room = zeros(8)
    with pytest.raises(sk.KernelFault, match="index 7 "):
        sk.kernel(verify="off")(fill)[2, 4](room[:7])
    assert room[7] == 0


def test_check_refuses_what_a_launch_would(device):
    with pytest.raises(sk.VerificationError, match="index 7 "):
        sk.check(sk.kernel(fill), 2, 4, zeros(7))


def test_a_proof_of_a_launch_of_many_millions(device):
    with pytest.raises(sk.VerificationError, match="thread 255 of block 999999"):
        sk.kernel(verify="strict")(last_is_wrong)[1_000_000, 256](zeros(1))


def last_is_wrong(out: Array[i32]):
    if sk.global_idx.x == sk.global_dim.x - 1:
        out[1] = 1


def barrier_below(out: Array[i32], limit: Array[i32]):
    out[sk.global_idx.x] = 1
    if sk.thread_idx.x < limit[0]:
        sk.barrier()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("limit", "verdict"), [(2, "refuted"), (4, "unknown")])
def test_a_barrier_short_of_a_proof_is_refused_in_every_mode(device, mode, limit, verdict):
    k, out = sk.kernel(verify=mode)(barrier_below), zeros(4)
    assert sk.verify(k, 1, 4, out, ints(limit)).verdicts["barriers"] == verdict
    with pytest.raises(sk.VerificationError, match=r"sk\.barrier\(\)"):
        k[1, 4](out, ints(limit))
    assert not out.any()


def equal_trips(out: Array[i32], n: i32):
    tile, t = sk.shared(i32, 64), sk.thread_idx.x
    total = 0
    for j in range(t, 192, 64):
        tile[t] = j * n
        sk.barrier()
        total += tile[63 - t]
        sk.barrier()
    out[sk.global_idx.x] = total


def whole_blocks_return(out: Array[i32], n: i32):
    tile, t, i = sk.shared(i32, 64), sk.thread_idx.x, sk.global_idx.x
    if i >= n:
        return
    tile[t] = i
    sk.barrier()
    out[i] = tile[63 - t]


def flag_in_shared_memory(out: Array[i32], n: i32):
    flag, tile, t = sk.shared(i32, 1), sk.shared(i32, 64), sk.thread_idx.x
    if t == 0:
        flag[0] = (sk.block_idx.x + n) % 2
    sk.barrier()
    if flag[0]:
        tile[t] = t
        sk.barrier()
        out[sk.global_idx.x] = tile[63 - t]


def first_subgroup(out: Array[i32], n: i32):
    t = sk.thread_idx.x
    if t < 32:
        lanes = sk.subgroup_size()
        total = sk.subgroup_reduce(sk.lane_id() + n, "add") - lanes * (lanes - 1) // 2
        out[sk.global_idx.x] = total // lanes + sk.subgroup_shuffle(t, 0) + sk.lane_id()


def never_reached(out: Array[i32], n: i32):
    if sk.thread_idx.x > n:
        sk.barrier()
    out[sk.global_idx.x] = n


B, T = np.divmod(np.arange(192), 64)
CLEARED = {
    equal_trips: 128 * (3 * (63 - T) + 192),
    whole_blocks_return: np.where(B < 2, 64 * B + 63 - T, 0),
    flag_in_shared_memory: np.where(B == 1, 63 - T, 0),
    first_subgroup: np.where(T < 32, 128 + T, 0),
    never_reached: np.full(192, 128),
}


@pytest.mark.parametrize("function", CLEARED)
def test_the_solver_clears_what_the_analysis_refuses(device, function):
    with pytest.raises(sk.VerificationError):
        sk.kernel(verify="off")(function)[3, 64](zeros(192), 128)
    k = sk.kernel(verify="strict")(function)
    for _ in range(2):
        k[3, 64](out := zeros(192), 128)
        assert out.tolist() == CLEARED[function].tolist()


@pytest.mark.parametrize(
    ("function", "block", "n"),
    [(equal_trips, 63, 128), (whole_blocks_return, 64, 100), (never_reached, 64, 62)],
)
def test_a_cleared_barrier_vouches_for_no_other_launch(device, function, block, n):
    k = sk.kernel(function)
    for _ in range(2):
        k[3, 64](zeros(192), 128)
    with pytest.raises(sk.VerificationError):
        k[3, block](out := zeros(192), n)
    assert not out.any()


def test_a_cleared_subgroup_vouches_for_no_other_size():
    k = sk.kernel(first_subgroup)
    k[3, 64](zeros(192), 1, device="interp:subgroup=32")
    with pytest.raises(sk.VerificationError, match="subgroup"):
        k[3, 64](zeros(192), 1, device="interp:subgroup=64")
