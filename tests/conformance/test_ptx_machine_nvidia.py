"""The PTX machine against NVIDIA's tools: it runs what NVRTC makes, and takes what ptxas takes."""

import importlib.util
import itertools
import os
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from surak_models import ptx

THREADS = 40
C_TYPES = {
    "i1": "signed char", "u1": "unsigned char", "i2": "short", "u2": "unsigned short",
    "i4": "int", "u4": "unsigned", "i8": "long long", "u8": "unsigned long long",
    "f4": "float", "f8": "double",
}  # fmt: skip


def require(found, what):
    if not found:
        assert "CI" not in os.environ, f"CI needs {what}"
        pytest.skip(f"{what} is not installed")
    return found


def compile_c(source, sm=75):
    require(importlib.util.find_spec("cuda"), "cuda-bindings")
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    options = [b"--gpu-architecture=compute_%d" % sm, b"-lineinfo"]
    (failed,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    what = "ProgramLog" if failed else "PTX"
    text = b" " * getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1]
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    nvrtc.nvrtcDestroyProgram(program)
    assert not failed, text.decode()
    return ptx.parse(text[:-1].decode())


def run(module, name, grid, block, *arguments, **options):
    """Arrays are passed by address, and updated in place."""
    memory, packed = ptx.Memory(), []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            memory.write(address := memory.allocate(argument.nbytes), argument.tobytes())
            argument = np.uint64(address)
        packed.append(argument.tobytes())
    ptx.launch(module, name, grid, block, packed, memory, **options)
    for array, address in zip(arguments, packed, strict=True):
        if isinstance(array, np.ndarray):
            data = memory.read(int.from_bytes(address, "little"), array.nbytes)
            array.flat = np.frombuffer(data, array.dtype)


class Program:
    """A random kernel in C, written along with what NumPy makes of each statement."""

    def __init__(self, seed):
        self.rng, self.name = random.Random(seed), f"k{seed}"
        self.lines, self.helpers, self.values = [], [], []
        self.inputs = {t: self.column(t) for t in C_TYPES}
        for t, column in self.inputs.items():
            self.let(t, f"in_{t}[i]", column[:THREADS])
            self.let(t, f"in_{t}[i + {THREADS}]", column[THREADS:])
        with np.errstate(all="ignore"):
            for _ in range(24):
                t = self.rng.choice(list(C_TYPES))
                arithmetic = self.real if t[0] == "f" else self.integer
                self.rng.choice([arithmetic] * 3 + [self.cast, self.control])(t)

    def column(self, t):
        if t[0] == "f":
            edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 2.5, -3.5, 3e9, -1e19, 1e38]
            choices = edges + [self.rng.uniform(-300, 300) for _ in range(20)]
            return np.array(self.rng.choices(choices, k=2 * THREADS), t)
        top = 1 << 8 * int(t[1]) - 1
        choices = [0, 1, 2, 5, 31, -1, -2, top, top - 1, *map(self.rng.getrandbits, [64] * 12)]
        return np.array([x % 2**64 for x in self.rng.choices(choices, k=2 * THREADS)], "u8").astype(
            t
        )

    def let(self, t, text, value):
        name = f"v{len(self.values)}"
        self.lines.append(f"{C_TYPES[t]} {name} = {text};")
        self.values.append((name, t, np.asarray(value).astype(t)))
        return name

    def pick(self, t):
        if t[0] != "f" and self.rng.random() < 0.25:
            x = self.rng.choice([1, 3, 7, 8, 10, 255, 0xFF00, 2**64 - 1, self.rng.getrandbits(64)])
            return f"(({C_TYPES[t]}){x}ull)", np.full(THREADS, x, "u8").astype(t)
        return self.rng.choice([(name, x) for name, u, x in self.values if u == t])

    def integer(self, t):
        (a, x), (b, y), width = self.pick(t), self.pick(t), 8 * int(t[1])
        wide, bare = C_TYPES["u8" if width == 64 else "u4"], f"({C_TYPES['u' + t[1]]})"
        n, k, u = y.astype("u1") % width, self.rng.randrange(1, width), x.astype("u" + t[1])
        count, ones = f"({b} & {width - 1})", (1 << self.rng.randrange(1, width - 1)) - 1
        safe, divisor = np.where(y > 0, y, 3).astype(t), f"({b} > 0 ? {b} : 3)"
        exact = x.astype(object) * y.astype(object) >> width
        choices = [
            (f"({wide}){a} + {b}", x + y), (f"({wide}){a} - {b}", x - y),
            (f"({wide}){a} * {b}", x * y), (f"({wide}){a} * {b} + {a}", x * y + x),
            (f"{a} & ~{b}", x & ~y), (f"{a} | {b}", x | y), (f"{a} ^ {b}", x ^ y),
            (f"({wide}){a} << {count}", x << n.astype(t)), (f"{a} >> {count}", x >> n.astype(t)),
            (f"({a} >> {k}) & {ones}", (x >> k) & ones),
            (f"{a} < {b} ? {a} : {b}", np.minimum(x, y)),
            (f"{a} < 0 ? -({wide}){a} : {a}", np.abs(x)),
            (f"-({a} >= {b})", -(x >= y).astype("i8")),
            (f"({wide}){a} << {k} | {bare}{a} >> {width - k}", u << k | u >> width - k),
            (f"{a} / {divisor}", (x - np.fmod(x, safe)) // safe),
            (f"{a} % {divisor}", np.fmod(x, safe)),
            (f"__popcll({bare}{a})", np.bitwise_count(u)),
            (f"__clzll({bare}{a})", [64 - int(v).bit_length() for v in u]),
        ]  # fmt: skip
        if width >= 32:
            high = {"i4": "mulhi", "u4": "umulhi", "i8": "mul64hi", "u8": "umul64hi"}[t]
            backwards = np.array([int(f"{v:0{width}b}"[::-1], 2) for v in u], "u8")
            choices += [
                (f"__{high}({a}, {b})", exact),
                (f"__brev{'ll' * (width > 32)}({a})", backwards),
            ]
        self.let(t, *self.rng.choice(choices))

    def real(self, t):
        (a, x), (b, y), letter, f = self.pick(t), self.pick(t), "fd"[t == "f8"], "f" * (t == "f4")
        half = "unsigned short h; float r;"
        half += 'asm("cvt.rn.f16.f32 %0, %1;" : "=h"(h) : "f"(x));'
        half += 'asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(h)); return r;'
        choices = [
            (f"__{letter}add_rn({a}, {b})", x + y), (f"__{letter}sub_rn({a}, {b})", x - y),
            (f"__{letter}mul_rn({a}, {b})", x * y), (f"__{letter}div_rn({a}, {b})", x / y),
            (f"__{letter}sqrt_rn({a})", np.sqrt(x)), (f"1 / {a}", 1 / x), (f"-{a}", -x),
            (f"__fma{f}_rn({a}, 0.5{f}, 0.0{f} * {b})", x * 0.5 + 0 * y),
            (f"fabs{f}({a})", np.abs(x)), (f"floor{f}({a})", np.floor(x)),
            (f"ceil{f}({a})", np.ceil(x)), (f"rint{f}({a})", np.rint(x)),
            (f"trunc{f}({a})", np.trunc(x)), (f"fmin{f}({a}, 2)", np.fmin(x, 2)),
            (f"fmax{f}({a}, -2)", np.fmax(x, -2)),
            (f"isinf({a}) + 2 * isnan({b})", np.isinf(x) + 2 * np.isnan(y)),
            (f"{b} == {b} ? copysign{f}({a}, {b}) : {a}", np.where(y == y, np.copysign(x, y), x)),
            (f"[](float x) {{ {half} }}({a})", x.astype("f4").astype("f2")),
        ]  # fmt: skip
        self.let(t, *self.rng.choice(choices))

    def cast(self, t):
        source = self.rng.choice(list(C_TYPES))
        a, x = self.pick(source)
        if source[0] == "f" and t[0] != "f":
            mode, whole = self.rng.choice([("rz", np.trunc), ("rn", np.rint), ("rd", np.floor)])
            text = f"{a} == {a} ? __{C_TYPES[source]}2int_{mode}({a}) : 9"
            held = np.clip(whole(x).astype("f8"), -(2**31), 2**31 - 1)
            self.let(t, text, np.where(x == x, held, 9).astype("i4"))
        else:
            self.let(t, a, x)

    def condition(self):
        t = self.rng.choice(list(C_TYPES))
        (a, x), (b, y) = self.pick(t), self.pick(t)
        tests = [("<", x < y), ("<=", x <= y), ("==", x == y), ("!=", x != y), (">", x > y)]
        sign, holds = self.rng.choice(tests)
        return self.rng.choice([(f"({a} {sign} {b})", holds), (f"!({a} {sign} {b})", ~holds)])

    def control(self, t):
        names, columns = zip(*(self.pick(t) for _ in range(4)), strict=True)
        (a, b, *_), (x, y, *_), c = names, columns, C_TYPES[t]
        (p, ps), (q, qs), (k, ks) = self.condition(), self.condition(), self.pick("u1")
        here, chosen = f"{self.name}_{len(self.values)}", np.choose(ks % 4, columns)
        match self.rng.randrange(6):
            case 0:
                sign, holds = self.rng.choice([("&&", ps & qs), ("||", ps | qs), ("^", ps ^ qs)])
                self.let(t, f"({p} {sign} {q}) ? {a} : {b}", np.where(holds, x, y))
            case 1:
                self.lines.append(f"{c} {here}[] = {{{', '.join(names)}}};")
                self.let(t, f"{here}[{k} % 4]", chosen)
            case 2:
                body = f"({c} a, {c}* b, bool p) {{ return p ? a : *b; }}"
                self.helpers.append(f"__device__ __noinline__ {c} {here}{body}")
                self.lines.append(f"{c} {here}_b = {b};")
                self.let(t, f"{here}({a}, &{here}_b, {p})", np.where(ps, x, y))
            case 3:
                name = self.let(t, "0", np.where(ks % 16 < 9, chosen, 0))
                arms = "".join(f"case {n}: {name} = {names[n % 4]}; break; " for n in range(9))
                self.lines.append(f"switch ({k} % 16) {{ {arms}}}")
            case 4:
                name = self.let(t, a, np.where(ps | (ks % 4 == 0), x, y))
                loop = (
                    f"for (int j = 0; j < {k} % 4; j++) {{ if ({p}) goto {here}; {name} = {b}; }}"
                )
                self.lines.append(f"{loop} {here}:;")
            case 5:
                self.helpers.append(f"__device__ const {c} {here}[] = {{3, 1, 100, 7}};")
                self.let(t, f"{here}[{k} % 4]", np.array([3, 1, 100, 7])[ks % 4])

    def source(self):
        inputs = "".join(f"const {c}* __restrict__ in_{t}, " for t, c in C_TYPES.items())
        stores = [
            f"*({C_TYPES[t]}*)(out + {row * THREADS} + i) = {name};"
            for row, (name, t, _) in enumerate(self.values[20:])
        ]
        start = f'extern "C" __global__ void {self.name}({inputs}long long* out) {{'
        return "\n".join([*self.helpers, start, "int i = threadIdx.x;", *self.lines, *stores, "}"])

    def check(self, module):
        out = np.zeros((len(self.values) - 20, THREADS), "i8")
        run(module, self.name, 1, THREADS, *self.inputs.values(), out)
        for row, (name, t, want) in zip(out, self.values[20:], strict=True):
            got = row.view(t)[:: 8 // int(t[1])]
            same = (got.view("u" + t[1]) == want.view("u" + t[1])) | (got != got) & (want != want)
            assert same.all(), f"{name} is {got[~same]}, not {want[~same]}, in\n{self.source()}"


@pytest.mark.parametrize(
    "seeds",
    [range(4)]
    + [pytest.param(range(n, n + 10), marks=pytest.mark.campaign) for n in range(10, 410, 10)],
    ids=str,
)
def test_random_programs(seeds):
    programs = [Program(seed) for seed in seeds]
    module = compile_c("\n".join(p.source() for p in programs), 90 if seeds[0] % 20 else 75)
    for program in programs:
        program.check(module)


TOGETHER = """
__device__ unsigned launches = 5;
__constant__ short weights[3] = {2, -3, 4};
struct Pair { long long wide; char narrow; };
__device__ __noinline__ Pair swap(Pair p) { return {p.narrow, (char)p.wide}; }
__device__ __noinline__ int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
__device__ __noinline__ void bump(int* p) { atomicAdd(p, 1); __syncthreads(); }
extern __shared__ float4 tile[];

extern "C" __global__ void __launch_bounds__(64) warps(int* out, const int* in) {
    __shared__ int count;
    int i = threadIdx.y * blockDim.x + threadIdx.x, x = in[i];
    if (i == 0) count = 0;
    __syncthreads();
    bump(&count);
    int results[] = {
        __shfl_sync(~0u, x, 3), __shfl_up_sync(~0u, x, 2, 8), __shfl_down_sync(~0u, x, 5),
        (int)(__shfl_xor_sync(~0u, (long long)x << 32, 1) >> 32), (int)__ballot_sync(~0u, x & 1),
        __any_sync(~0u, i == 40), __all_sync(~0u, i != 40), __syncthreads_count(x & 1),
        __syncthreads_or(i == 40), __syncthreads_and(i != 40), count, fib(i % 7),
        (int)swap({x, (char)i}).wide * weights[i % 3],
    };
    __syncwarp();
    for (int k = 0; k < 13; k++) out[64 * k + i] = results[k];
}

extern "C" __global__ void reverse(float4* data) {
    tile[threadIdx.x] = data[blockIdx.x * blockDim.x + threadIdx.x];
    __syncthreads();
    data[blockIdx.x * blockDim.x + threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void atomics(int* n, unsigned long long* w, double* d, signed char step) {
    int i = blockIdx.z * blockDim.x + threadIdx.x;
    atomicSub(n, step); atomicMin(n + 1, 3 - i); atomicMax_block(n + 2, i); atomicOr(n + 3, 1 << i);
    atomicAnd(n + 4, ~(2 << i)); atomicXor_system(n + 5, i); atomicInc((unsigned*)n + 6, 4);
    atomicDec((unsigned*)n + 7, 4); atomicCAS(n + 8, i, i + 1); atomicExch(n + 9, 6);
    __threadfence(); __threadfence_block();
    atomicAdd(w, 1ull << 31); atomicAdd(d, 0.5);
    *(volatile int*)(n + 10) = atomicAdd(&launches, 1);
}
"""


@pytest.fixture(scope="module", params=[75, pytest.param(90, marks=pytest.mark.campaign)])
def together(request):
    return compile_c(TOGETHER, request.param)


@pytest.mark.parametrize("order", ["forward", "backward"])
def test_warp_operations_barriers_and_calls(together, order):
    x, out, i = np.arange(64, dtype="i4") ** 2 // 3, np.zeros((13, 64), "i4"), np.arange(64)
    run(together, "warps", 1, (16, 4), out, x, order=order)
    ballots = np.packbits(x & 1, bitorder="little").view("i4")
    wanted = [
        x[i // 32 * 32 + 3], x[np.where(i % 8 < 2, i, i - 2)], x[np.where(i % 32 > 26, i, i + 5)],
        x[i ^ 1], ballots[i // 32], i >= 32, i < 32, (x & 1).sum(), 1, 0, 64,
        np.array([0, 1, 1, 2, 3, 5, 8])[i % 7], i * np.array([2, -3, 4])[i % 3],
    ]  # fmt: skip
    np.testing.assert_array_equal(out, np.broadcast_arrays(*wanted))


def test_vectors_and_dynamic_shared_memory(together):
    data = np.arange(40, dtype="f4").reshape(2, 5, 4)
    wanted = data[:, ::-1].copy()
    run(together, "reverse", 2, 5, data, dynamic_shared=80)
    np.testing.assert_array_equal(data, wanted)
    with pytest.raises(ptx.AccessError, match="offset 64 in 79 bytes of shared"):
        run(together, "reverse", 2, 5, data, dynamic_shared=79)


def test_atomics(together):
    n, w, d = np.array([0, 0, 0, 0, -1, 1, 0, 0, 0, 0, 0], "i4"), np.zeros(1, "u8"), np.zeros(1)
    run(together, "atomics", (1, 1, 2), 6, n, w, d, np.int8(-2))
    assert [*n, *w, *d] == [24, -8, 11, 4095, ~8190, 1, 2, 3, 12, 6, 16, 12 << 31, 6.0]


def module_of(lines):
    """The first of the lines is line 5."""
    registers = " ".join(f".reg .{t} %{t}_<4>;" for t in ptx.TYPES)
    head = f".entry k(.param .u32 n) {{ {registers} .shared .align 4 .b8 s[8];"
    return "\n".join([".version 8.0\n.target sm_90\n.address_size 64", head, *lines, "}"])


def refused_by_ptxas(lines, folder):
    spec = require(importlib.util.find_spec("nvidia"), "ptxas")
    found = [p for root in spec.submodule_search_locations for p in Path(root).glob("*/bin/ptxas")]
    (folder / "k.ptx").write_text(module_of(lines))
    command = [require(found, "ptxas")[0], "-arch=sm_90", "-O0", "k.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    refused = {lines[int(n) - 5] for n in re.findall(r"line (\d+); error", done.stderr)}
    assert bool(refused) == bool(done.returncode) and "syntax" not in done.stderr, done.stderr
    return refused


def spelled(row):
    opcode, *form = row.opcode.split()
    results = [
        f"%{t}_{i}" for i, t in enumerate(row.results[: len(row.results) - row.writes_carry])
    ]
    operands = [
        f"%{t}_{i}" for i, t in enumerate(row.operands[: len(row.operands) - row.reads_carry])
    ]
    if opcode == "lop3.b32":
        operands[3] = "0x96"
    if "pack" in form:
        operands = ["{" + ", ".join(operands) + "}"]
    written = "{" + ", ".join(results) + "}" if "unpack" in form else "|".join(results)
    return f"{opcode} {written}, {', '.join(operands)};"


def test_every_row_is_read_and_is_legal(tmp_path):
    lines = [spelled(row) for row in ptx.ROWS.values()]
    *instructions, _ = ptx.parse(module_of(lines)).entries["k"].instructions
    assert [instruction.row for instruction in instructions] == list(ptx.ROWS.values())
    # A last bad line stops the assembler before the slow work of making code.
    bad = "add.u32 %pred_0, 1, 1;"
    assert refused_by_ptxas([*lines, bad], tmp_path) == {bad}


OPERAND_FORMS = [
    "add.s32 %s32_0, @, 1;", "add.u16 @, 1, 1;", "and.b32 %b32_0, @, 1;", "neg.f32 %f32_0, @;",
    "neg.f64 %f64_0, @;", "shl.b64 %b64_0, %b64_0, @;", "mov.b32 %b32_0, @;", "mov.u64 %u64_0, @;",
    "mov.f32 %f32_0, @;", "mov.b16 @, %b16_0;", "mov.pred %pred_0, @;", "mul.wide.s32 @, 1, 1;",
    "selp.b32 %b32_0, 1, 2, @;", "popc.b64 @, %b64_0;", "cvt.u32.u8 %u32_0, @;",
    "cvt.f32.f16 %f32_0, @;", "cvt.rn.f16.f32 @, %f32_0;", "cvt.rn.f32.s32 @, %s32_0;",
    "cvt.s16.s32 @, %s32_0;", "ld.global.u8 @, [%u64_0];", "ld.global.b16 @, [%u64_0];",
    "ld.global.f32 @, [%u64_0];", "ld.param.u32 @, [n];", "st.global.s16 [%u64_0], @;",
    "st.global.f32 [%u64_0], @;", "st.global.b32 [%u64_0], @;", "mov.b64 %b64_0, {@, @};",
    "atom.global.add.u32 %u32_0, [%u64_0], @;", "shfl.sync.up.b32 %b32_0, @, 1, 0, -1;",
    "shfl.sync.up.b32 %b32_0, %b32_0, @, 0, -1;", "bar.warp.sync @;", "mov.u32 @, %tid.x;",
    "vote.sync.ballot.b32 @, %pred_0, -1;", "mov.b32 @, s;", "ld.shared.u32 %u32_0, [@];",
    "ld.global.u32 %u32_0, [@];", "bmsk.wrap.b32 %b32_0, @, 1;", "bmsk.wrap.b32 @, 1, 1;",
    "and.pred %pred_0, @, %pred_1;",
]  # fmt: skip


@pytest.mark.parametrize("stride", [5, pytest.param(1, marks=pytest.mark.campaign)])
def test_no_operand_is_taken_that_the_assembler_refuses(tmp_path, stride):
    registers = [f"%{t}_1" for t in ptx.TYPES]
    others = ["1", "0f3F800000", "0d3FF0000000000000", "1.5", "!%pred_1", "%tid.x"]
    lines = [
        form.replace("@", operand)
        for form, operand in itertools.product(OPERAND_FORMS, registers + others)
        if operand in registers or not re.search(r"\w @,|[\[{]@", form)
    ][::stride]
    taken = []
    for line in lines:
        try:
            ptx.parse(module_of([line]))
            taken.append(line)
        except ptx.ParseError as error:
            assert (error.line, error.text) == (5, line[:-1])
    assert len(taken) > len(lines) / 8
    assert refused_by_ptxas(taken, tmp_path) == set()
