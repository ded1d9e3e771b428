"""Whatever a file of PTX holds, it is read or refused, by the parser and by those that use it."""

import functools
import random
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from fuzzing import no_hang, with_lines_changed, with_tokens_changed

import breadth
import external_stubs as stubs
import surak as sk
from surak import Array, f16, f32, f64, i32, u8
from surak.drivers.cuda import external
from surak.drivers.gpu.external import NoEntry, Source
from surak_conformance import emissions
from surak_models import ptx
from surak_proofs.validation import validate

SAMPLES = (stubs.FOLDER / "samples.ptx").read_text()
HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
NUMBERS = ["0", "-1", "3", "08", "0x", "1e999", "0f7FC00000", "0d0", "1.5", "²", "٣", "WARP_SZ"]
NUMBERS += [str(2**31), str(2**40), str(2**64), "9" * 5000]
STRANGERS = [*'{}()[]<>,;:.@!|+-_="%\\\n\0é', "/*", "*/", "//", "{}", "()", "[]", *NUMBERS]
STRANGERS += [f".{word}" for word in ("reg", "param", "shared", "global", "entry", "func", "v2")]
STRANGERS += ["pred", "b8", "f16", "u64", "%tid.x", "%laneid", "call", "bra", "ret", "exit"]

# What the emitter never writes.
BY_HAND = f"""{HEAD}.file 1 "a.cu"
.global .align 4 .u32 table[3] = {{1, 2, 0x3}};
.const .f32 half = 0.5;
.extern .shared .align 16 .b8 pool[];
.func (.param .b32 result) twice(.param .align 8 .b8 pair[8]);
.func (.param .b32 result) twice(.param .align 8 .b8 pair[8]) {{
    .reg .b32 %r<3>;
    ld.param.v2.b32 {{%r0, %r1}}, [pair+0];
    add.cc.u32 %r2, %r0, %r1;
    st.param.b32 [result], %r2;
}}
.visible .entry keep(.param .u64 value, .param .u64 out) .maxntid 32, 1, 1 .minnctapersm 2 {{
    .reg .b32 %r<3>; .reg .b64 %rd<2>; .reg .pred %p, %q;
    .local .align 8 .b8 own[16];
    .loc 1 2 3
    ld.param.u64 %rd0, [value];
    mov.b64 {{%r0, _}}, %rd0;
    mov.u64 %rd1, table+4;
    ld.global.u32 %r1, [table+8];
    st.local.u32 [own], %r1;
    setp.lt.u32 %p|%q, %r0, 2;
    {{ .param .align 8 .b8 a[8]; .param .b32 b; st.param.b64 [a], %rd0; call.uni (b), twice, (a); }}
    ways: .branchtargets A, B;
    @!%q brx.idx %r0, ways;
A:  .pragma "nounroll";
    bar.red.popc.u32 %r2, 0, !%p;
B:  ld.param.u64 %rd1, [out];
    cvta.to.global.u64 %rd1, %rd1;
    red.global.add.u64 [%rd1], 1;
}}
"""


@sk.kernel(verify="off")
def mixed(x: Array[f32], halves: Array[f16], counts: Array[i32], scale: f64, low: u8):
    tile, t = sk.shared(f32, 32), sk.thread_idx.x
    tile[t] = x[t] * f32(scale) + halves[t]
    sk.barrier()
    for j in range(low):
        sk.atomic_add(counts, j // 3, i32(sk.subgroup_shuffle(tile[31 - t], j)))


@functools.cache
def emitted():
    return emissions.as_emitted(mixed, (32,))


def mutant(text, rng):
    if rng.random() < 0.2:
        return with_lines_changed(text, rng)
    if rng.random() < 0.25:
        number = rng.choice(list(re.finditer(r"(?<![\w%$.])\d+", text)))
        return text[: number.start()] + rng.choice(NUMBERS) + text[number.end() :]
    return with_tokens_changed(text, rng, STRANGERS)


def outcomes(texts, outcome):
    seen = Counter()
    for text in texts:
        try:
            with no_hang():
                seen[outcome(text)] += 1
        except BaseException as error:
            error.add_note(text)
            raise
    return seen


def parsed(text):
    """The CUDA driver's own reading of a file comes before any assembler has seen it."""
    try:
        external.interface(external.ptx_of(Source("", "", "ptx", text), 80, None), "keep")
    except NoEntry:
        pass
    try:
        ptx.parse(text)
    except ptx.ParseError as error:
        assert error.reason and 1 <= error.line <= text.count("\n") + 1
        return "refused"
    return "read"


def test_the_parser():
    rng, originals = random.Random(1), [SAMPLES, BY_HAND, BY_HAND, emitted().text]
    assert {parsed(text) for text in originals} == {"read"}
    texts = (mutant(rng.choice(originals), rng) for _ in range(breadth.count(100, campaign=10_000)))
    assert outcomes(texts, parsed).keys() == {"read", "refused"}


def test_external_kernels(tmp_path):
    def launched(text):
        (tmp_path / "file.ptx").write_text(text, encoding="utf-8")
        try:
            kernel = sk.external(tmp_path / "file.ptx", "keep")(stubs.keep.__wrapped__)
            kernel[1, 2](1, np.zeros(1, np.int64), device="emulated-ptx")
        except sk.Error as error:
            assert error.cause and error.remedy
            return "refused"
        return "ran"

    assert launched(BY_HAND) == "ran"
    rng = random.Random(2)
    texts = (mutant(BY_HAND, rng) for _ in range(breadth.count(50, campaign=6_000)))
    # The machine gives up an endless loop only after minutes, so no label may move up.
    forwards = (t for t in texts if not re.search(r"(?s)\b[AB]:.*\bbr[xa]", t))
    assert outcomes(forwards, launched).keys() == {"ran", "refused"}


def test_validation():
    code, rng = emitted(), random.Random(3)
    texts = (mutant(code.text, rng) for _ in range(breadth.count(8, campaign=1_000)))
    assert "unknown" in outcomes(texts, lambda text: validate(replace(code, text=text)).verdict)


HUGE = {
    "registers": ".entry k() { .reg .b32 %r<4000000000>; }",
    "a parameter": ".entry k(.param .b8 p[4000000000000]) { }",
    "a variable": ".global .b8 v[4000000000000000];",
    "an alignment": f".global .align {'1' * 5000} .b8 v;",
    "a constant": f".global .u32 v = {'1' * 5000};",
    "open comments": "/* " * 50_000,
    "open strings": '"' + '\\"' * 100_000,
    "spaces": ".entry k() { mov.b32 {" + " " * 200_000 + "; }",
    "braces": ".entry k() { .reg .b32 %r<20000>; " + "{" * 100_000,
}


@pytest.mark.parametrize("kind", HUGE)
def test_huge_things_are_refused_at_once(kind):
    with no_hang(), pytest.raises(ptx.ParseError):
        ptx.parse(HEAD + HUGE[kind])
