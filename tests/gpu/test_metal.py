"""What is particular to Metal's text, and what the C++ shim refuses to let pass."""

import dataclasses
import runpy

import numpy as np
import pytest
from test_gpu_text import AWKWARD

import surak as sk
from surak import Array, f32, f64, i32, u32, u64
from surak.drivers import registry
from surak.drivers.gpu.compiling import Rejected
from surak.drivers.gpu.program import Gpu
from surak_conformance import emulation
from surak_conformance.shim import metal
from surak_conformance.shim.running import Undefined

pytestmark = pytest.mark.needs("g++")
fresh = sk.kernel(verify="off")


@pytest.fixture
def shim():
    return emulation.provide("metal")


def text_of(body, parameters="device int* out [[buffer(0)]]"):
    parameters += ", uint3 t [[thread_position_in_threadgroup]]"
    head = "#include <metal_stdlib>\nusing namespace metal;\n"
    return f"{head}kernel void test({parameters}) {{\n{body}\n}}\n"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("double x = 0;", 'poisoned "double"'),
        ("goto end; end:;", 'poisoned "goto"'),
        ("long long x = 0;", "long long"),
        ("out[0] = as_type<int>(1l);", "size"),
        ("out[0] = floor(out[0]);", "ambiguous"),
        ("atomic_fetch_add_explicit(out, 1, memory_order_relaxed);", "no matching"),
        ("atomic_load_explicit((device atomic_int*)out, memory_order_seq_cst);", "no matching"),
    ],
)
def test_the_shim_rejects_what_metal_lacks(body, words):
    with pytest.raises(Rejected, match=words):
        metal.Function(text_of(body))


@pytest.mark.parametrize(
    "parameters",
    [
        "int* out [[buffer(0)]]",
        "device int* out [[buffer(31)]]",
        "device int* a [[buffer(0)]], device int* b [[buffer(0)]]",
        "int n",
        "int3 b [[threadgroup_position_in_grid]]",
    ],
)
def test_the_shim_rejects_a_parameter_that_cannot_be_bound(parameters):
    with pytest.raises(Rejected, match="cannot take"):
        metal.Function(text_of("", parameters))


UNDEFINED = {
    "a signed sum overflows": "out[1] = out[1] + 2147483647;",
    "a shift is out of range": "out[1] = 1u << (out[1] + 31);",
    "does not fit the integer": "out[1] = (int)(out[1] * 1e20f);",
    "outside its array": "int few[1]; few[out[1]] = 0;",
    "misaligned": "*(device short*)((device char*)out + 1) = 0;",
    "outside all of the kernel's memory": "out[2] = 0;",
    "miss a barrier": "if (t.x) threadgroup_barrier(mem_flags::mem_none);",
    "miss a subgroup operation": "if (t.x) simd_any(true); else simd_any(false);",
    "lane 3 is not active": "simd_shuffle(1u, 3);",
}


def test_the_shim_reports_what_is_undefined_and_can_then_go_on():
    cases = (f"if (out[0] == {k}) {{ {body} }}" for k, body in enumerate(UNDEFINED.values()))
    function = metal.Function(text_of("\n".join(cases)))

    def run(case):
        function.launch((1, 1, 1), (3, 1, 1), 0, [np.array([case, 1], np.int32).view(np.uint8)])

    for case, words in enumerate(UNDEFINED):
        with pytest.raises(Undefined, match=words):
            run(case)
    run(-1)
    with pytest.raises(Undefined, match=r"nothing is bound to buffer\(0\)"):
        function.launch((1, 1, 1), (1, 1, 1), 0, [])


@pytest.mark.needs("clang")
@pytest.mark.parametrize("cast", ["atomic_int*", "threadgroup atomic_int*"])
def test_clang_finds_a_wrong_address_space(cast):
    text = text_of("atomic_load_explicit((CAST)out, memory_order_relaxed);")
    metal.check_address_spaces(text.replace("CAST", "device atomic_int*"))
    with pytest.raises(Rejected, match=r"address space|not allowed"):
        metal.check_address_spaces(text.replace("CAST", cast))


def test_without_a_compiler_the_shim_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: None)
    with pytest.raises(sk.Refusal, match=r"install g\+\+") as caught:
        metal.backend("any")
    assert caught.value.kind == "tool"


def test_the_shim_does_not_pass_for_a_gpu(shim):
    info = registry.device(shim).info()
    assert "C++ shim; not Apple's compiler" in info.description and not info.is_gpu


def in_doubles(x: Array[f32]) -> None:
    x[0] = f32(f64(x[0]) / 3.0)


def wide_count(x: Array[u64]) -> None:
    sk.atomic_max(x, 0, 1)


@pytest.mark.parametrize(("body", "feature"), [(in_doubles, "f64"), (wide_count, "64-bit atomics")])
def test_what_the_language_lacks_is_refused_with_its_source(body, feature):
    with pytest.raises(sk.Refusal) as caught:
        fresh(body).emit("metal")
    assert (caught.value.feature, caught.value.kind) == (feature, "language")
    assert "Specification" in caught.value.source


def claim(cells: Array[u32], won: Array[u32]) -> None:
    i = sk.global_idx.x
    won[i] = u32(sk.atomic_cas(cells, i, 0, 5) == 0)


def ranks(out: Array[i32]) -> None:
    number = sk.thread_idx.y * 5 + sk.thread_idx.x
    out[number] = sk.subgroup_shuffle(number, 0)


def altered(shim, monkeypatch, old, new):
    """A device that runs our text with one change."""

    class Altered(metal.MetalShim):
        def emit(self, kernel, variant):
            code = super().emit(kernel, variant)
            assert old in code.text
            return dataclasses.replace(code, text=code.text.replace(old, new))

    backend = Altered(**vars(registry.device(shim).backend))
    monkeypatch.setitem(registry._provided, "emulated-altered", Gpu(backend))
    return "emulated-altered"


def test_a_weak_exchange_that_fails_for_no_reason_is_tried_again(shim, monkeypatch):
    def claimed(device):
        cells, won = np.zeros(9, np.uint32), np.zeros(9, np.uint32)
        fresh(claim).over(9)(cells, won, device=device)
        return won.all() and (cells == 5).all()

    assert claimed(shim)
    assert not claimed(altered(shim, monkeypatch, "if (seen != expected) break;", "break;"))


def test_a_subgroup_is_a_run_of_threads_however_metal_groups_them(shim, monkeypatch):
    def firsts(device):
        out = np.zeros(40, np.int32)
        fresh(ranks)[(1, 1), (5, 8)](out, device=device)
        return out.tolist()

    assert firsts(shim) == [0] * 32 + [32] * 8
    reversal = "sk_subgroup * 32u + sk_lane", "39u - sk_subgroup * 32u - sk_lane"
    assert firsts(altered(shim, monkeypatch, *reversal)) != [0] * 32 + [32] * 8


def publish(data: Array[f32], flag: Array[u32]) -> None:
    data[0] = data[1] * data[2] + 1.0
    sk.fence_device()
    sk.atomic_exch(flag, 0, 1)


def test_a_device_fence_makes_the_written_buffers_coherent_and_needs_metal_3_2():
    text = fresh(publish).emit("metal")
    assert "coherent(device) device float* " in text and "Metal 3.2 or later" in text
    assert "coherent" not in fresh(claim).emit("metal")
    with pytest.raises(Rejected, match="coherent"):
        metal.Function(text, version=230)


def test_contraction_is_turned_off_after_the_safe_mode_has_turned_it_on():
    text = fresh(publish).emit("metal")
    assert (
        text.index("math_mode(safe)") < text.index("fp contract(off)") < text.index("kernel void")
    )


@pytest.mark.needs("clang")
def test_many_arrays_and_variants_share_buffers(load, shim):
    names = [f"a{k}" for k in range(33)]
    module = load(f"""
        @sk.record
        class Whole:
            n: i16

        @sk.record
        class Part:
            x: f32

        @sk.kernel(verify="off")
        def many(out: Array[Whole | Part], seen: Array[f32], {": Array[f32], ".join(names)}: Array[f32]):
            out[0] = Whole(1)
            out[0] = Part({"[0] + ".join(names)}[0])
            match out[0]:
                case Part(x):
                    sk.atomic_add(seen, 0, x)
                case _:
                    pass
        """)  # noqa: E501
    out, seen = np.zeros(1, sk.dtype(module.Whole | module.Part)), np.ones(1, np.float32)
    module.many.over(1)(out, seen, *(np.full(1, k, np.float32) for k in range(33)), device=shim)
    assert seen[0] == 1 + sum(range(33))
    text = module.many.emit("metal")
    assert "*(device sk_any_short*)" in text
    metal.check_address_spaces(text)


def test_no_name_or_path_of_the_user_reaches_the_code_as_code(tmp_path, shim):
    path = tmp_path / 'a"b\n#error é\\' / "kernel.py"
    path.parent.mkdir()
    source = AWKWARD.replace("größe", "device").replace("NULL", "half").replace("名", "sk_thread")
    path.write_text(source, encoding="utf-8")
    out = np.zeros(1, np.float32)
    runpy.run_path(str(path))["main"][1, 1](out, 1, 1.0, 2.0, 3.0, 4.0, device=shim)
    assert out[0] == 30
