"""External kernels: OpenCL C on PoCL, and PTX and CUDA C on the PTX machine. No GPU runs them."""

import array
import copy
import functools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import external_stubs as stubs
import surak as sk
from external_stubs import Body, made
from surak import Array, f32, i32, i64, u8
from surak.drivers import families
from surak.drivers.cuda import external as ptx_reader
from surak.drivers.cuda import nvrtc
from surak.drivers.gpu.external import plain_name
from surak.drivers.memory import Resident
from surak.drivers.opencl import building
from surak.drivers.opencl import external as opencl_loader

MODEL = "emulated-ptx"
CL = pytest.param("cl", "opencl", marks=pytest.mark.needs("opencl"))
CU = pytest.param("cu", MODEL, marks=pytest.mark.needs("nvrtc"))
PTX = pytest.param("ptx", MODEL)
in_c = pytest.mark.parametrize(("suffix", "where"), [CL, CU])
in_all = pytest.mark.parametrize(("suffix", "where"), [CL, CU, PTX])


@functools.cache
def saxpy(suffix):
    return made(stubs.saxpy, suffix, writes="y")


def floats(n=10):
    return np.arange(n, dtype=np.float32) / 3, np.ones(n, np.float32)


@in_all
def test_saxpy_agrees_with_numpy(suffix, where):
    x, y = floats()
    x.flags.writeable = False
    saxpy(suffix)[2, 8](0.7, x, y, 9, device=where)
    assert y.tolist() == [*(np.float32(0.7) * x[:9] + 1), 1]


@in_all
def test_views_other_libraries_arrays_and_one_array_twice(suffix, where):
    launch = functools.partial(saxpy(suffix)[1, 8], device=where)
    x, y = floats()
    launch(1, x[::-2], y[::2], 5)
    assert y[::2].tolist() == (x[::-2] + 1).tolist() and (y[1::2] == 1).all()
    owner = array.array("f", [1, 2, 3])
    launch(2, owner, owner, 3)
    assert owner.tolist() == [3, 6, 9]
    launch(2, x[:0], y[:0], 0)


@pytest.mark.parametrize("writes", [None, "y"])
def test_an_array_that_is_passed_twice_has_one_buffer(writes):
    y = np.ones(4, np.float32)
    made(stubs.saxpy, "ptx", writes=writes)[1, 4](2, y, y, 4, device=MODEL)
    assert y.tolist() == [3] * 4


@in_c
def test_scalars_of_each_size_arrive(suffix, where):
    given, out = [-3, -300, 2**32 - 1, -(2**40), 0.5, 0.1], np.zeros(6)
    made(stubs.scalars, suffix)[1, 1](*given, out, device=where)
    assert out.tolist() == given


@in_c
def test_records_by_pointer_but_not_in_columns(suffix, where):
    strike, bodies = made(stubs.strike, suffix), [Body(k, 10, -k) for k in range(4)]
    packed = sk.vector(bodies)
    strike[2, 2](packed, device=where)
    assert packed[:] == [Body(2 * k, 10 - k, -k) for k in range(4)]
    with pytest.raises(sk.LaunchError, match=r'(?s)`bodies` is kept in columns.*layout="aos"'):
        strike[2, 2](sk.vector(bodies, layout="soa"), device=where)


@in_c
def test_shared_arrays_are_sized_at_the_launch(suffix, where):
    mirror = made(stubs.mirror, suffix)
    for block in (3, 12):
        x = np.arange(24, dtype=np.int32) ** 2
        wanted = (x.reshape(-1, block) + np.arange(block))[:, ::-1]
        mirror[24 // block, block](x, device=where)
        assert x.tolist() == wanted.ravel().tolist()


@in_c
def test_a_transposed_array_arrives_in_c_order(suffix, where):
    out = np.arange(24, dtype=np.int32).reshape(6, 4).T
    wanted = out + 100 * np.arange(4)[:, None] + np.arange(6)
    made(stubs.number, suffix)[(2, 2), (3, 2)](out, device=where)
    assert out.tolist() == wanted.tolist()


@in_all
def test_vectors_stay_where_they_are(suffix, where):
    x, y = sk.vector([1.0, 2.0, 3.0], device=where), sk.zeros(3, f32)
    for _ in range(4):
        saxpy(suffix)[1, 8](2, x, y, 3)
    assert y.device == where and np.array(y).tolist() == [8, 16, 24] and x[2] == 3
    assert (x.transfers.uploads, x.transfers.downloads) == (1, 0)
    assert (y.transfers.uploads, y.transfers.downloads) == (0, 1)


def test_a_device_s_array_with_gaps_is_refused():
    whole, y = sk.vector([1.0, 2.0, 3.0], device=MODEL)._held(), np.ones(2, np.float32)
    every_other = sk.Vector._over(Resident(whole.storage, whole.dtype, (2,), strides=(8,)))
    with pytest.raises(sk.LaunchError, match="`x` lies on a GPU with gaps"):
        saxpy("ptx")[1, 2](1, every_other, y, 2)


def test_by_default_every_array_counts_as_written():
    every, (x, y) = made(stubs.saxpy, "ptx"), floats()
    resident = sk.vector(x)
    every[1, 1](1, resident, y, 1, device=MODEL)
    assert resident[3] == 1 and resident.transfers.downloads == 1
    x.flags.writeable = False
    with pytest.raises(sk.LaunchError, match="`x` is read-only"):
        every[1, 1](1, x, y, 1, device=MODEL)


@sk.kernel(verify="off")
def increment(y: Array[f32]) -> None:
    y[sk.global_idx.x] += 1.0


def test_it_keeps_its_order_among_streams():
    stream, y = sk.stream(MODEL), sk.zeros(64, f32)
    for _ in range(3):
        increment.over(64)(y, stream=stream)
        saxpy("ptx")[1, 64](1, y, y, 64, stream=stream)
    increment.over(64)(y, stream=stream)
    saxpy("ptx")[1, 64](1, y, y, 64, device=MODEL)
    assert y[63] == 30
    with stream:
        out = np.zeros(1, np.int64)
        stubs.keep[1, 1](2**40, out)
        assert out[0] == 2**40
    with pytest.raises(sk.Refusal, match="blocks along y"):  # at once, and not at a wait
        stubs.keep[(1, 65536), 1](1, out, stream=stream)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda x, y: (1, x, y), "takes 4 argument"),
        (lambda x, y: (1, x.astype(float), y, 1), "must hold float32"),
        (lambda x, y: (1, x, y, 2**31), "`n`"),
        (lambda x, y: (1, x, 0, 1), "must be an array"),
        (lambda x, y: (1, y[1:], y[:-1], 1), "overlap in part"),
        (lambda x, y: (1, x, y, 11), "this precondition"),
    ],
)
def test_bad_arguments_run_nothing(change, said):
    x, y = floats()
    with pytest.raises(sk.LaunchError, match=said):
        saxpy("ptx")[1, 16](*change(x, y), device=MODEL)
    assert (y == 1).all()


def test_a_precondition_does_not_wrap_and_follows_captured_names():
    least = 1

    def keep(value: i64, out: Array[i64]) -> None:
        assert value * value <= len(out) and len(out) >= least

    kernel, out = made(keep, "ptx"), np.zeros(1, np.int64)
    with pytest.raises(sk.LaunchError, match="overflow"):
        kernel[1, 1](2**32, out, device=MODEL)
    kernel[1, 1](1, out, device=MODEL)
    least = 2
    with pytest.raises(sk.LaunchError, match="this precondition"):
        kernel[1, 1](1, out, device=MODEL)


def test_the_model_reports_a_stray_access():
    def saxpy(a: f32, x: Array[f32], y: Array[f32], n: i32) -> None: ...

    with pytest.raises(sk.KernelFault, match=r"stopped `saxpy`.*samples.ptx: line 32") as caught:
        made(saxpy, "ptx")[1, 16](1, *floats(), 16, device=MODEL)
    assert caught.value.file == __file__


def launch_of(load, suffix, where, entry, parameters, body="..."):
    """With arguments that suit the stub, so that only the code can disagree."""
    stub = load(f"def stub({parameters}) -> None:\n    {body}\n").stub
    kinds = stub.__annotations__.values()
    args = [sk.zeros(16, k.__args__[0]) if hasattr(k, "__args__") else 0 for k in kinds if k]
    made(stub, suffix, entry)[1, 1](*args, device=where)


@in_all
@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ("a: f32, x: Array[f32], y: Array[f32]", r"has 3 parameter\(s\).* takes 4\n  1\. "),
        ("a: f64, x: Array[f32], y: Array[f32], n: i32", "`a` is declared as f64"),
        ("a: f32, x: Array[f32], y: Array[f32], n: i64", "`n` is declared as i64"),
        ("a: f32, x: Array[f32], y: Array[f32], n: f32", "`n` is declared as f32"),
        ("a: f32, x: i64, y: Array[f32], n: i32", "`x` is declared as i64"),
        ("a: f32, x: Array[f32], y: u64, n: i32", "`y` is declared as u64"),
        ("a: f32, x: Array[f32], y: Array[f32], n: Array[i32]", "`n` is declared as an array"),
    ],
)
def test_a_stub_that_the_code_contradicts(load, suffix, where, parameters, said):
    with pytest.raises(sk.CompileError, match=said):
        launch_of(load, suffix, where, "saxpy", parameters)


@pytest.mark.needs("opencl")
@pytest.mark.parametrize(
    ("entry", "parameters", "body", "said"),
    [
        ("number", "out: Array[f32]", "...", r"takes `global int\* out`"),
        ("number", "out: Array[i32]", "sk.shared(i32, 4)", "declares 1 shared .* takes 0"),
        ("mirror", "x: Array[i32]", "sk.shared(i32, 4); sk.shared(i32, 4)", r"`local short\*"),
        ("shade", "colour: f32, picture: Array[f32]", "...", "(?s)float4.*only scalars and"),
    ],
)
def test_what_only_opencl_tells(load, entry, parameters, body, said):
    with pytest.raises(sk.CompileError, match=said):
        launch_of(load, "cl", "opencl", entry, parameters, body)


@in_c
def test_shared_memory_that_the_stub_leaves_out(load, suffix, where):
    with pytest.raises(sk.CompileError, match=r"(?s)shared.*sk\.shared\(f32"):
        launch_of(load, suffix, where, "mirror", "x: Array[i32]")


@pytest.mark.needs("opencl")
def test_a_block_that_the_code_requires():
    def fours(x: Array[f32]) -> None: ...

    kernel, x = made(fours, "cl"), np.zeros(16, np.float32)
    with pytest.raises(sk.LaunchError, match=r"requires a block of \(4, 1, 1\), not \(2, 1, 1\)"):
        kernel[2, 2](x, device="opencl")
    kernel[1, 4](x, device="opencl")
    assert (x == 1).all()


@pytest.mark.needs("opencl")
def test_too_much_shared_memory_is_refused_before_the_driver_sees_it(tmp_path):
    text = "kernel void k(global int *x) { local int t[1 << 24]; t[*x] = 1; *x = t[x[1]]; }"
    (path := tmp_path / "large.cl").write_text(text)

    def k(x: Array[i32]) -> None: ...

    with pytest.raises(sk.Refusal, match="needs 67108864 bytes of shared memory"):
        sk.external(path)(k)[1, 1](np.zeros(2, np.int32), device="opencl")


def test_what_an_entry_s_heading_says():
    text = ".entry k(.param .align 4 .b8 p[12], .param .b32 q) .reqntid 8, 2 { { } } .entry e { }"
    found = ptx_reader.interface(text, "k")
    assert found.block == (8, 2, 1) and ptx_reader.interface(text, "e").slots == ()
    assert [(s.size, s.is_float) for s in found.slots] == [(12, None), (4, None)]


@pytest.mark.needs("nvrtc")
def test_names_that_cpp_mangles():
    def stub(x: Array[i32]) -> None: ...

    x, seven = np.zeros(9, np.int32), made(stub, "cu", "tools::seven")
    seven[1, 2](x, device="emulated-cuda")
    made(stub, "cu", "_Z3oneIiEvPT_")[1, 1](x, device=MODEL)
    assert x[:3].tolist() == [1, 7, 0]
    with pytest.raises(sk.Refusal, match=r"needs 9 threads in a block.* allows 8"):
        seven[1, 9](x, device=MODEL)
    with pytest.raises(sk.CompileError, match=r"several entries named `one`: _Z3oneIf.*_Z3oneIi"):
        made(stub, "cu", "one")[1, 1](x, device=MODEL)
    assert plain_name("_ZN12_GLOBAL__N_12k2E1P") == plain_name("_ZL2k21P") == "k2"


@in_all
def test_a_missing_entry_lists_those_there_are(suffix, where):
    listed = {"cl": "fours, mirror, number", "cu": "one, mirror, number", "ptx": "keep, saxpy\n"}
    with pytest.raises(sk.CompileError, match=f"no entry `ghost`; .* are: {listed[suffix]}"):
        made(stubs.saxpy, suffix, "ghost")[1, 1](1, *floats(), 1, device=where)


@in_all
def test_an_untidy_file_works_and_is_read_once(suffix, where, tmp_path):
    path = tmp_path / f'нов "é" \\ файл.{suffix.upper()}'
    text = (stubs.FOLDER / f"samples.{suffix}").read_text().split("\n\nkernel void scalars")[0]
    path.write_bytes(f"\ufeff// π\n{text}".replace("\n", "\r\n").encode() + b"// caf\xe9")
    kernel, (x, y) = sk.external(path)(stubs.saxpy), floats()
    path.unlink()
    kernel[1, 8](1, x, y, 8, device=where)
    assert y[3] == 2


@in_all
def test_a_compiler_s_error_shows_the_file_s_own_line(suffix, where, tmp_path):
    lines = (stubs.FOLDER / f"samples.{suffix}").read_text().splitlines()
    number = 19 if suffix == "ptx" else 6
    lines[number - 1] = "    nonsense;"
    (path := tmp_path / f"broken é.{suffix}").write_text("\n".join(lines), encoding="utf-8")
    with pytest.raises(sk.CompileError, match=r"(?s)rejected the code:\n.*nonsense") as caught:
        sk.external(path)(stubs.saxpy)[1, 1](1, *floats(), 1, device=where)
    assert (caught.value.file, caught.value.line) == (str(path), number)


def test_files_that_cannot_be_used(tmp_path):
    (tmp_path / "wide.cu").write_text("// text", encoding="utf-16")
    (tmp_path / "folder.cl").mkdir()
    cases = {
        "none.cl": "none.cl cannot be read: No such file",
        "folder.cl": "cannot be read",
        "code.cubin": r"(?s)names no language.*\.ptx",
        "wide.cu": "UTF-16",
    }
    for name, said in cases.items():
        with pytest.raises(sk.CompileError, match=said):
            sk.external(tmp_path / name)(stubs.saxpy)


def test_the_decorator_misused():
    with pytest.raises(sk.CompileError, match="takes a file's path"):
        sk.external(stubs.saxpy)
    with pytest.raises(sk.CompileError, match="`writes` cannot be"):
        made(stubs.saxpy, "ptx", writes=[2])
    with pytest.raises(sk.CompileError, match=r"(?s)names `n`.*Its arrays are: x, y"):
        sk.verify(made(stubs.saxpy, "ptx", writes=("y", "n")))
    with pytest.raises(sk.LaunchError, match="part of a block"):
        saxpy("ptx").over(4)


def generic(x: Array) -> None: ...


def by_value(body: Body) -> None: ...


def with_a_body(x: Array[u8]) -> None:
    x[0] = 1


def reading(x: Array[u8]) -> None:
    assert x[0] == 1


def late(x: Array[u8]) -> None:
    sk.shared(u8, 4)
    assert len(x) > 1


def of_records(x: Array[u8]) -> None:
    sk.shared(Body, 4)


@pytest.mark.parametrize(
    ("stub", "said"),
    [
        (generic, "needs one fixed type"),
        (by_value, "only by pointer"),
        (with_a_body, "would never run"),
        (reading, "would never run"),
        (late, "would never run"),
        (of_records, "declared as scalars"),
    ],
)
def test_what_a_stub_cannot_say(stub, said):
    with pytest.raises(sk.CompileError, match=said):
        sk.verify(made(stub, "ptx"))


def test_a_launch_is_never_cut_into_pieces():
    out = np.zeros(1, np.int64)
    with pytest.raises(sk.Refusal, match=r"(?s)65536 blocks along z.* allows 65535.*in pieces"):
        stubs.keep[(1, 1, 65536), 1](1, out, device=MODEL)
    with pytest.raises(sk.Refusal, match="128 threads in a block along z"):
        stubs.keep[1, (1, 1, 128)](1, out, device=MODEL)
    assert not out.any()


@pytest.mark.needs("opencl")
def test_which_device_it_runs_on(monkeypatch):
    x, y = sk.vector([1.0], device=MODEL), sk.zeros(1, f32)
    saxpy("cl")[1, 8](2, x, y, 1)
    assert (y.device, y[0]) == ("opencl", 2)
    with pytest.raises(sk.Refusal, match=r"(?s)is PTX, and opencl does not.*cuda or cuda-c"):
        saxpy("ptx")[1, 8](2, x, y, 1, device="opencl")
    monkeypatch.setenv("SURAK_DEVICE", "cpu")
    with pytest.raises(sk.Refusal, match="is OpenCL C, and cpu does not take it") as caught:
        saxpy("cl")[1, 8](2, x, y, 1)
    assert "opencl" in caught.value.devices and y[0] == 2


def test_with_no_device_for_the_language(monkeypatch):
    monkeypatch.setattr(families, "members", lambda name: (families.Absence(name, "no card", ""),))
    with pytest.raises(sk.Refusal, match=r"(?s)no device here takes it.*cuda: no card") as caught:
        saxpy("ptx")[1, 1](1, *floats(), 1)
    assert caught.value.devices == ()


@pytest.mark.needs("nvrtc")
def test_nvrtc_s_output_is_cached(monkeypatch):
    made(stubs.saxpy, "cu")[1, 1](1, *floats(), 1, device=MODEL)
    monkeypatch.delattr(nvrtc, "to_ptx")
    x, y = floats()
    made(stubs.saxpy, "cu")[1, 4](1, x, y, 4, device=MODEL)
    assert y[3] == 2


@pytest.mark.needs("opencl")
def test_a_platform_whose_binaries_are_cached(monkeypatch, tmp_path):
    (path := tmp_path / "small.cl").write_text("kernel void saxpy(float a) {}")
    described, asked = opencl_loader._described, []

    def at_first_unknown(kernel):
        asked.append(kernel)
        return described(kernel) if asked[1:] else kernel.get_arg_info(99, 0)

    monkeypatch.setattr(opencl_loader, "_described", at_first_unknown)
    monkeypatch.setattr(building, "_CACHING", ())
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / "cache"))
    for _ in range(2):
        with pytest.raises(sk.CompileError, match=r"takes 1\n  1\. float a"):
            sk.external(path)(stubs.saxpy)[1, 1](1, *floats(), 1, device="opencl")
        assert len(list((tmp_path / "cache").iterdir())) == 2  # its binary, and its parameters
    assert len(asked) == 2


def test_reports_call_it_unverified():
    kernel, (x, y) = saxpy("ptx"), floats()
    assert repr(kernel) == "<external kernel saxpy: saxpy in samples.ptx, unverified>"
    assert isinstance(kernel, sk.Kernel) and kernel.__doc__ == "y += a * x"
    for report in (sk.verify(kernel, block=64), sk.verify(kernel, 1, 8, 1, x, y, 8)):
        assert list(report.verdicts.values()) == ["unknown"] * 5 and not report.proved
        assert all("unverified" in finding.error.cause for finding in report.findings)
    with pytest.raises(sk.LaunchError, match="this precondition"):
        sk.verify(kernel, 1, 8, 1, x, y, 11)
    with pytest.raises(sk.Refusal, match="external and unverified"):
        sk.check(kernel, 1, 8, 1, x, y, 8)
    with pytest.raises(sk.Refusal, match="external and unverified"):
        kernel.emit("ptx")


@pytest.mark.parametrize(
    ("command", "status"),
    [("verify FILE", 1), ("validate FILE", 2), ("validate --run FILE", 2)],
)
def test_the_commands_call_it_unverified(command, status, tmp_path, capsys):
    from surak import cli

    (file := tmp_path / "script.py").write_text(
        "import surak as sk\n"
        f"@sk.external({str(stubs.FOLDER / 'samples.ptx')!r})\n"
        "def keep(value: sk.i64, out: sk.Array[sk.i64]) -> None: ...\n"
        f"keep[1, 1](1, sk.zeros(1, sk.i64), device={MODEL!r})\n"
    )
    assert cli.main([str(file) if word == "FILE" else word for word in command.split()]) == status
    said = "".join(capsys.readouterr())
    assert "keep is external and unverified" in said and "proved\n" not in said


def test_a_pickle_carries_the_file_s_text(tmp_path):
    assert pickle.loads(pickle.dumps(stubs.keep)) is copy.deepcopy(stubs.keep) is stubs.keep

    def saxpy(a: f32, x: Array[f32], y: Array[f32], n: i32) -> None:
        assert n <= len(y)

    (path := tmp_path / "gone.ptx").write_text((stubs.FOLDER / "samples.ptx").read_text())
    sent = pickle.dumps(sk.external(path, writes="y")(saxpy)[1, 4])
    path.unlink()
    assert pickle.loads(sent)._kernel is pickle.loads(sent)._kernel
    script = f"""
import pickle, sys, numpy as np, surak as sk
launch, y = pickle.load(sys.stdin.buffer), np.ones(4, np.float32)
launch(2, np.broadcast_to(np.float32(3), 4), y, 3, device={MODEL!r})
try:
    launch(2, y, y, 5, device={MODEL!r})
except sk.LaunchError:
    print(y.tolist())
"""
    done = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True)
    assert done.stdout.strip() == b"[7.0, 7.0, 7.0, 1.0]", done.stderr
