"""Launch sizes, ids, options, devices, emitted text, and what an error looks like."""

import copy
import pickle
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import surak as sk
from surak import Array, Array2, Array3, f32, i32, i64

PACKAGE = str(Path(sk.__file__).parent)
I32_MAX = 2**31 - 1


def count_up(out: Array[i32]):
    """Number the elements."""
    i = sk.global_idx.x
    if i < len(out):
        out[i] = i + 1


@sk.kernel
def visit(seen: Array3[i32], dims: Array[i32]):
    x, y, z = sk.global_idx.x, sk.global_idx.y, sk.global_idx.z
    seen[z, y, x] += 1 + x + 1000 * y + 1000000 * z
    if x + y + z == 0:
        dims[0], dims[1], dims[2] = sk.global_dim.x, sk.global_dim.y, sk.global_dim.z


def all_ids(out: Array2[i32]):
    n = (sk.global_idx.z * sk.global_dim.y + sk.global_idx.y) * sk.global_dim.x + sk.global_idx.x
    out[0, n], out[1, n], out[2, n] = sk.thread_idx.x, sk.thread_idx.y, sk.thread_idx.z
    out[3, n], out[4, n], out[5, n] = sk.block_idx.x, sk.block_idx.y, sk.block_idx.z
    out[6, n], out[7, n], out[8, n] = sk.block_dim.x, sk.block_dim.y, sk.block_dim.z
    out[9, n], out[10, n], out[11, n] = sk.grid_dim.x, sk.grid_dim.y, sk.grid_dim.z


@sk.kernel(verify="off")
def racy(out: Array[i32]):
    out[0] = sk.global_idx.x


def padded(size):
    return (*np.atleast_1d(size).tolist(), 1, 1)[:3]


def assert_visits(launch, extent):
    shape = extent[::-1]
    seen, dims = np.zeros([n + 1 for n in shape], np.int32), np.zeros(3, np.int32)
    expected = seen.copy()
    z, y, x = np.indices(shape)
    expected[:-1, :-1, :-1] = 1 + x + 1000 * y + 1000000 * z
    launch(seen, dims)
    np.testing.assert_array_equal(seen, expected)
    assert tuple(dims) == extent


def assert_points_at_this_file(error):
    """The message quotes the user's line, underlines part of it, and ends with a remedy."""
    assert error.file == __file__
    text, source = str(error), Path(__file__).read_text("utf-8").splitlines()
    assert f"{__file__}:{error.line}" in text
    assert source[error.line - 1].strip() in text
    assert "^" in text
    assert error.remedy and error.remedy in text


SHAPES = [1, 15, 16, 17, 33, 1025, (5,), [7, 3], (1, 70), (33, 2), (1, 1, 67), (3, 5, 7)]
SHAPES += [(65, 1, 3), (np.int64(9), np.uint8(200)), np.int16(300), (129, 67, 9)]
BLOCKS = [
    (1, 1),
    (70, 1),
    (3, 7),
    (2, 33),
    (2, 1024),
    ((3, 2), 5),
    (3, (5, 3)),
    ((2, 3), (16, 16)),
    ((2, 1, 2), (1, 1, 37)),
    ((2, 3, 4), (3, 5, 2)),
    ([2, 2, 2], [8, 4, 2]),
    (np.uint8(20), np.uint8(20)),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_over_runs_each_thread_once(device, shape):
    for _ in range(2):
        assert_visits(visit.over(shape), padded(shape))


@pytest.mark.parametrize(("grid", "block"), BLOCKS, ids=str)
def test_blocks_run_each_thread_once(device, grid, block):
    extent = tuple(g * b for g, b in zip(padded(grid), padded(block), strict=True))
    for _ in range(2):
        assert_visits(visit[grid, block], extent)


@pytest.mark.parametrize(("index", "cases"), [(i32, BLOCKS), (i64, BLOCKS[-3:-2])])
def test_every_id(device, index, cases):
    def ids(out: Array2[index]):
        n = sk.global_idx.z * sk.global_dim.y + sk.global_idx.y
        n = n * sk.global_dim.x + sk.global_idx.x
        out[0, n], out[1, n], out[2, n] = sk.thread_idx.x, sk.thread_idx.y, sk.thread_idx.z
        out[3, n], out[4, n], out[5, n] = sk.block_idx.x, sk.block_idx.y, sk.block_idx.z
        out[6, n], out[7, n], out[8, n] = sk.block_dim.x, sk.block_dim.y, sk.block_dim.z
        out[9, n], out[10, n], out[11, n] = sk.grid_dim.x, sk.grid_dim.y, sk.grid_dim.z

    kernel = sk.kernel(index=index, verify="off")(ids)  # or each block would take its own proof
    for grid, block in cases * 2:
        g, b = (np.array(padded(size))[:, None] for size in (grid, block))
        where = np.indices((g * b)[::-1, 0]).reshape(3, -1)[::-1]
        expected = np.concatenate([where % b, where // b, 0 * where + b, 0 * where + g])
        out = np.full(expected.shape, -1, np.int32 if index is i32 else np.int64)
        kernel[grid, block](out)
        np.testing.assert_array_equal(out, expected, err_msg=f"{grid}, {block}")


@pytest.mark.parametrize("shape", [0, (0, 5), (5, 0), (5, 5, 0)], ids=str)
def test_over_nothing_does_nothing_but_still_checks(device, shape):
    kernel = sk.kernel(count_up)
    for _ in range(2):
        out = np.zeros(4, np.int32)
        kernel.over(shape)(out)
        assert not out.any()
        with pytest.raises(sk.LaunchError):
            kernel.over(shape)(np.zeros(4))
        kernel.over(4)(out)


@pytest.mark.parametrize(
    "line",
    [
        *(f"out[0] = sk.{n}.y" for n in ("thread_idx", "block_idx", "block_dim", "grid_dim")),
        "sk.barrier()",
        "tile = sk.shared(i32, 4); tile[0] = 1; out[0] = tile[0]",
        "assert sk.block_dim.x == 1",
        "out[0] = lane()",
    ],
)
def test_over_refuses_a_kernel_that_uses_blocks(device, load, line):
    kernel = load(f"""
        @sk.func
        def lane():
            return sk.thread_idx.x

        @sk.kernel
        def k(out: Array[i32]):
            {line}
    """).k
    for _ in range(2):
        with pytest.raises(sk.LaunchError, match="block"):
            kernel.over(1)(np.zeros(1, np.int32))
        kernel[1, 1](np.zeros(1, np.int32))


NOT_SIZES = [-1, (1, -1), (-2, -2), 2.5, "4", None, (), (1, 1, 1, 1), ((1, 1),), [], {4}, ...]
NOT_SIZES += [slice(4), range(1, 3), np.array([1.5]), np.ones((2, 2), int), 2**31, 2**64, 10**5000]
NOT_SIZES += [-(10**5000), (2**16, 2**16), (2**32, 2**32), 4.0, np.float32(4), True, (4, 1.0)]


@pytest.mark.parametrize("warm", [False, True], ids=["cold", "warm"])
@pytest.mark.parametrize("size", NOT_SIZES, ids=range(len(NOT_SIZES)))
def test_a_wrong_size_is_refused(size, warm):
    kernel, out = sk.kernel(count_up), np.zeros(4, np.int32)
    for good in [1, 4, (4, 1)] * warm:
        for launch in (kernel[good, 4], kernel[4, good], kernel.over(good)):
            launch(out.copy())
    for attempt in (lambda: kernel[size, 4], lambda: kernel[4, size], lambda: kernel.over(size)):
        with pytest.raises(sk.LaunchError) as caught:
            attempt()(out)
        assert_points_at_this_file(caught.value)
    assert not out.any()


@pytest.mark.parametrize(
    "sizes",
    [
        4,
        (4,),
        (1, 2, 3),
        [1, 4],
        (0, 4),
        (4, 0),
        ((1, 0), 4),
        (1, 1025),
        (1, (32, 33)),
        (2**23, 256),
    ],
    ids=str,
)
def test_an_impossible_launch_is_refused(sizes):
    with pytest.raises(sk.LaunchError) as caught:
        sk.kernel(count_up)[sizes](np.zeros(4, np.int32))
    assert_points_at_this_file(caught.value)


def test_a_list_of_sizes_is_read_each_time(device):
    shape = [3, 2]
    assert_visits(visit.over(shape), (3, 2, 1))
    shape[0] = 5
    assert_visits(visit.over(shape), (5, 2, 1))


def test_many_different_sizes():
    kernel = sk.kernel(count_up)
    first = kernel.over(3)
    for n in [*range(600), 3]:
        out = np.zeros(600, np.int32)
        (first if n == 3 else kernel.over(n))(out)
        assert np.count_nonzero(out) == n


@pytest.mark.parametrize(("index", "threads"), [(i32, I32_MAX), (i64, 2**31 + 37)])
def test_the_last_threads_of_a_huge_launch(index, threads):
    @sk.kernel(index=index)
    def last(out: Array[i64]):
        from_end = sk.global_dim.x - 1 - sk.global_idx.x
        if from_end < len(out):
            out[from_end] += sk.global_idx.x

    out = np.zeros(40, np.int64)
    last.over(threads)(out, device="cpu")
    np.testing.assert_array_equal(out, threads - 1 - np.arange(40))


@pytest.mark.parametrize(("index", "expected"), [(i32, 0), (i64, 2**32)])
def test_the_index_option_is_the_type_of_ids_and_lengths(device, index, expected):
    @sk.kernel(index=index)
    def wraps(out: Array[i64]):
        out[0] = i64(len(out) * 2**30 * 2)
        out[1] = i64(sk.global_dim.x * 2**30 * 4)

    out = np.ones(2, np.int64)
    wraps.over(1)(out)
    assert out.tolist() == [expected] * 2


@pytest.mark.parametrize("shape", [2**63, (2**32, 2**32), (2**21, 2**21, 2**21)], ids=str)
def test_a_launch_too_large_for_i64(shape):
    with pytest.raises(sk.LaunchError):
        sk.kernel(index=i64)(count_up).over(shape)


@pytest.mark.parametrize(
    "options",
    [
        {"verify": True},
        {"verify": "on"},
        {"overflow": "saturate"},
        {"overflow": None},
        {"fastmath": "yes"},
        {"fastmath": np.ones(2)},
        {"exact": 1},
        {"exact": True, "fastmath": True},
        {"index": f32},
        {"index": sk.u32},
        {"index": "i64"},
        {"index": np.integer},
        {"index": np.dtype("U3")},
        {"index": []},
        {"parallel": True},
    ],
    ids=str,
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(sk.CompileError, match=next(iter(options))) as caught:
        sk.kernel(**options)(count_up)
    assert_points_at_this_file(caught.value)


@pytest.mark.parametrize(
    "options",
    [{}, {"verify": "off"}, {"overflow": "trap"}, {"fastmath": True}, {"exact": True}],
    ids=str,
)
def test_a_right_option_runs(device, options):
    out = np.zeros(3, np.int32)
    sk.kernel(**options)(count_up).over(3)(out)
    assert out.tolist() == [1, 2, 3]


def test_strict_never_runs_what_is_not_proved(device):
    @sk.kernel(verify="strict")
    def scatter(out: Array[i32], where: Array[i32]):
        out[where[sk.global_idx.x]] = sk.global_idx.x + 1

    out = np.zeros(2, np.int32)
    for _ in range(2):
        with pytest.raises(sk.VerificationError):
            scatter.over(2)(out, np.zeros(2, np.int32))
    assert not out.any()


@pytest.mark.parametrize("decorator", [sk.kernel, sk.func])
@pytest.mark.parametrize("thing", [3, "strict", len, int, lambda: None, racy], ids=range(6))
def test_only_a_def_can_be_decorated(decorator, thing):
    with pytest.raises(sk.CompileError) as caught:
        decorator(thing)
    assert_points_at_this_file(caught.value)


def ran_on(**keywords):
    """Only the interpreter notices a race."""
    try:
        racy.over(2)(np.zeros(1, np.int32), **keywords)
    except sk.KernelFault:
        return "interp"
    return "cpu"


def test_the_device_is_chosen_at_each_launch(monkeypatch):
    names = {"cpu": "cpu", "interp": "interp", "best": "cpu", "interp:0": "interp", "cpu:0": "cpu"}
    for name, expected in [*names.items()] * 2:
        monkeypatch.setenv("SURAK_DEVICE", name)
        assert ran_on() == ran_on(device=None) == expected
        assert {other: ran_on(device=other) for other in names} == names
    monkeypatch.setenv("SURAK_DEVICE", "")
    assert ran_on() == "cpu"
    monkeypatch.delenv("SURAK_DEVICE")
    assert ran_on() == "cpu"


@pytest.mark.parametrize(
    ("name", "error"),
    [
        *((n, sk.LaunchError) for n in ("gpu", "cpu:9", "cpu:x", "cpu:-1", "cpu:0:0", ":0", 7)),
        *((n, sk.Refusal) for n in ("cuda:999", "cuda-c:999", "hip:999", "opencl:999")),
        *((n, sk.Refusal) for n in ("vulkan:999", "webgpu:999", "metal:999")),
    ],
)
def test_a_device_that_is_not_there(monkeypatch, name, error):
    assert ran_on() == "cpu"
    with pytest.raises(error):
        ran_on(device=name)
    monkeypatch.setenv("SURAK_DEVICE", str(name))
    with pytest.raises(error, match="SURAK_DEVICE") as caught:
        ran_on()
    assert_points_at_this_file(caught.value)
    assert ran_on(device="cpu") == "cpu"


def test_each_listed_device_runs_a_kernel():
    found = {info.name: info for info in sk.devices()}
    for name in ("interp", "cpu"):
        assert found[name].exact and found[name].description
        assert ran_on(device=found[name]) == name


@pytest.mark.parametrize("target", ["ir", "llvm"])
def test_emit_is_repeatable_and_needs_no_device(monkeypatch, target):
    monkeypatch.setenv("SURAK_DEVICE", "cuda")
    assert sk.kernel(count_up).emit(target) == sk.kernel(count_up).emit(target, block=256)
    unproved = sk.kernel(verify="off")
    assert unproved(all_ids).emit(target) == unproved(all_ids).emit(target, block=256)


@pytest.mark.parametrize("block", [1, 7, 256, (16, 16), (3, 5, 2)], ids=str)
def test_emitted_llvm_is_valid(block):
    import llvmlite.binding as llvm

    for kernel in (sk.kernel(verify="off")(all_ids), sk.kernel(count_up)):
        llvm.parse_assembly(kernel.emit("llvm", block)).verify()


@pytest.mark.parametrize(
    ("args", "error"),
    [
        *(((t,), sk.LaunchError) for t in ("", "cpu", None, ["ir"])),
        *((("llvm", block), sk.LaunchError) for block in (0, 1025, 2.0, None)),
    ],
    ids=str,
)
def test_a_wrong_emit(args, error):
    with pytest.raises(error) as caught:
        racy.emit(*args)
    assert_points_at_this_file(caught.value)


def test_a_kernel_keeps_its_name_and_docstring():
    for kernel in (sk.kernel(count_up), sk.kernel(verify="off")(count_up)):
        assert (kernel.__name__, kernel.__doc__) == ("count_up", "Number the elements.")
        assert kernel.__module__ == __name__
        assert "count_up" in repr(kernel)


def test_nothing_is_compiled_or_raised_before_first_use(device, caplog):
    caplog.set_level("DEBUG", "surak")

    @sk.kernel
    def broken(out: list, missing):
        yield {"not": out}

    assert not caplog.records
    for _ in range(2):
        with pytest.raises(sk.CompileError):
            broken[1, 1](np.zeros(1, np.int32), 1)


def test_a_kernel_compiles_once_its_missing_name_is_defined(device, load):
    module = load("""
        @sk.kernel
        def k(out: Array[i32]):
            out[0] = LATER
    """)
    out = np.zeros(1, np.int32)
    for value in (1, 2, 1, *range(12), 1):
        with pytest.raises(sk.CompileError, match="LATER"):
            module.k.over(1)(out)
        module.LATER = value
        module.k.over(1)(out)
        assert out[0] == value
        del module.LATER


def test_importing_loads_no_driver_and_no_solver():
    code = "import sys, surak; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()
    assert not {"llvmlite", "z3", "rich"} & set(loaded)


@sk.kernel
def ill_typed(out: Array[i32]):
    out[0] = f32(1.5)


@sk.kernel
def divergent(out: Array[i32]):
    if sk.thread_idx.x < out[0]:
        sk.barrier()


@sk.kernel(verify="off")
def past_the_end(out: Array[i32]):
    assert len(out) > 2
    out[sk.global_idx.x + 1] = 1


@sk.kernel
def refuted(out: Array[i32]):
    out[sk.global_idx.x + 1] = 1


ERRORS = {
    "types": (sk.CompileError, lambda a: ill_typed[1, 1](a), "f32(1.5)"),
    "emit": (sk.CompileError, lambda a: ill_typed.emit("ir"), "f32(1.5)"),
    "barrier": (sk.VerificationError, lambda a: divergent[1, 4](a), "sk.barrier()"),
    "refuted": (sk.VerificationError, lambda a: refuted[1, 4](a), "out[sk.global_idx.x + 1]"),
    "fault": (sk.KernelFault, lambda a: past_the_end[1, 4](a), "out[sk.global_idx.x + 1]"),
    "check": (sk.KernelFault, lambda a: sk.check(past_the_end, 1, 4, a), "sk.global_idx.x + 1"),
    "precondition": (sk.LaunchError, lambda a: past_the_end[1, 1](a[:2]), "len(out) > 2"),
    "argument": (sk.LaunchError, lambda a: past_the_end[1, 1]([1]), "out: Array[i32]"),
    "keyword": (sk.LaunchError, lambda a: past_the_end[1, 1](out=a), "(out=a)"),
    "no sizes": (sk.LaunchError, lambda a: past_the_end(a), "past_the_end(a)"),
    "sizes": (sk.LaunchError, lambda a: past_the_end[0, 1](a), "[0, 1]"),
    "device": (sk.Refusal, lambda a: past_the_end[1, 1](a, device="metal"), "metal"),
}


@pytest.mark.parametrize("kind", ERRORS)
def test_an_error_is_about_the_users_code(device, kind):
    expected, action, quoted = ERRORS[kind]
    past_the_end[1, 1](np.zeros(4, np.int32))
    with pytest.raises(expected) as caught:
        action(np.zeros(4, np.int32))
    error = caught.value
    assert isinstance(error, sk.Error) and quoted in str(error)
    assert_points_at_this_file(error)
    shown = "".join(traceback.format_exception(error))
    assert shown.count(PACKAGE) <= 1 and shown.count("Traceback") == 1, shown
    assert f"surak.{expected.__name__}: " in shown
    for twin in (pickle.loads(pickle.dumps(error)), copy.deepcopy(error)):
        assert (type(twin), str(twin), twin.line) == (expected, str(error), error.line)


def test_a_note_on_an_error_survives_pickling():
    with pytest.raises(sk.Error) as caught:
        racy()
    caught.value.add_note("in step 3")
    assert pickle.loads(pickle.dumps(caught.value)).__notes__ == ["in step 3"]
