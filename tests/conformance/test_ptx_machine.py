"""The PTX machine on hand-written PTX: what it refuses, and how threads meet."""

import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from surak_models import ptx

HEAD = """.version 6.3
.target sm_75
.address_size 64
.const .align 4 .u32 table[2] = {7, 8}; .extern .shared .align 4 .b8 more[];
.visible .entry k(.param .u64 out) TUNING {
.reg .pred p, q; .reg .b32 %r<4>, i; .reg .b64 %rd<2>, base, mine; .reg .f32 f; .reg .b16 h;
.shared .align 4 .b8 tile[256]; .local .align 4 .b8 own[8];
ld.param.u64 base, [out]; mov.u32 i, %tid.x; mad.wide.u32 mine, i, 4, base;
"""
LINE = HEAD.count("\n") + 1


def kernel(body, tuning=""):
    """Each thread ends by storing %r0 in its own word."""
    return ptx.parse(HEAD.replace("TUNING", tuning) + body + "\nst.global.b32 [mine], %r0; }")


def run(body, block=1, grid=1, tuning="", **options):
    memory = ptx.Memory()
    memory.write(out := memory.allocate(4 * block), bytes(4 * block))
    ptx.launch(kernel(body, tuning), "k", grid, block, [struct.pack("Q", out)], memory, **options)
    return list(struct.unpack(f"{block}I", memory.read(out, 4 * block)))


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("sin.approx.f32 f, f", "not modelled"),
        ("add.rn.ftz.f32 f, f, f", "not modelled"),
        ("div.f32 f, f, f", "not modelled"),
        ("cvt.f32.s32 f, i", "not modelled"),
        ("cvt.sat.s32.s16 i, h", "not modelled"),
        ("atom.global.add.s64 base, [base], 1", "not modelled"),
        (".callprototype _ ()", "not modelled"),
        ("bar.sync 0, 32", "not modelled"),
        ("bar.sync 16", "0 to 15"),
        ("red.global.exch.b32 [base], 1", "use atom"),
        ("add.s32 i, i", "expected 3 operands"),
        ("add.s32 i|p, i, i", "not modelled"),
        ("add.s32 i, i, %r4", "not a declared register"),
        ("add.s32 i, i, f", "f is declared .f32"),
        ("add.s32 i, i, %tid.x", "not a declared register"),
        ("add.f32 f, f, 1", "does not suit"),
        ("ld.global.u32 h, [base]", "h is declared .b16"),
        ("ld.global.u32 i, [i]", "i is declared .b32"),
        ("ld.global.u32 i, [tile]", "tile is in shared memory"),
        ("cvta.local.u64 base, tile", "in shared memory"),
        ("ld.shared.nc.u32 i, [tile]", ".nc is only"),
        ("ld.volatile.local.u32 i, [own]", "not allowed"),
        ("ld.param.u32 i, [out+8]", "out of bounds"),
        ("ld.param.u32 i, [out+2]", "misaligned"),
        ("st.param.u32 [out], i", "cannot be written"),
        ("st.const.u32 [table], i", "cannot be written"),
        ("@i bra nowhere", "does not suit .pred"),
        ("bra nowhere", "no label nowhere"),
        ("call k", "not a declared .func"),
        (".reg .b32 %r3", "declared twice"),
        ("min.NaN.f32 f, f, f", "needs .target sm_80"),
        ("szext.wrap.s32 i, i, 3", "needs .version 7.6"),
    ],
)
def test_a_bad_statement_is_refused_with_its_line(statement, reason):
    with pytest.raises(ptx.ParseError, match=reason) as caught:
        kernel(f"/* ; {{\n */ {statement}; // }}")
    assert (caught.value.line, caught.value.text) == (LINE + 1, statement)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("sm_75", "sm_90", "needs .version 7.8"),
        ("sm_75", "sm_52", "target is not modelled"),
        (".address_size 64", ".address_size 32", "must start with"),
        ("TUNING", ".maxclusterrank 2", "not modelled"),
        ("TUNING", ".maxntid 8 .reqntid 8", "both"),
        ("ret; }", "ret;", "ends too soon"),
        ("ret; }", "ret }", "no semicolon"),
    ],
)
def test_a_bad_module_is_refused(old, new, reason):
    with pytest.raises(ptx.ParseError, match=reason):
        ptx.parse((HEAD + "ret; }").replace(old, new).replace("TUNING", ""))


def test_a_module_describes_itself():
    module = kernel(
        '.loc 1 2 3\nmul.f32 f, f, f;\nmul.rn.f32 f, f, f; .file 1 "a//b;"', ".maxntid 8, 2"
    )
    entry = module.entries["k"]
    assert [(p.name, p.type, p.size) for p in entry.parameters] == [("out", "u64", 8)]
    assert (entry.shared_bytes, entry.local_bytes, entry.max_threads) == (256, 8, 16)
    assert module.contractible == [LINE + 1]


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("mov.u32 %r0, 1; { .reg .f32 %r0; mov.f32 %r0, 2.0; } add.u32 %r0, %r0, 010;", 9),
        ("st.local.u8 [own+1], 0x1F0; ld.local.s8 %r0, [own+1];", 0xFFFF_FFF0),
        ("mov.u32 i, 0x180; cvt.s16.s8 %r0, i;", 0xFFFF_FF80),
        ("mov.u32 i, -1; cvt.u8.s32 %r0, i;", 0xFF),
        ("mov.u32 i, table+8; ld.const.u32 %r0, [i+-4];", 8),
        ("cvta.shared.u64 %rd0, tile; st.u32 [%rd0+4], 6; ld.shared.u32 %r0, [tile+4];", 6),
        ("mov.b64 %rd0, {3, 4}; mov.b64 {_, %r0}, %rd0;", 4),
        ("setp.eq.u32 p|q, i, 0; setp.eq.and.u32 p, i, 0, !q; @p mov.u32 %r0, 5; @!p exit;", 5),
        (".param .b64 v; st.param.v2.b32 [v], {3, 4}; ld.param.v2.b32 {i, %r0}, [v];", 4),
        ("add.cc.u32 i, -1, 1; addc.u32 %r0, 2, 3;", 6),
        ("mov.u32 i, 1; t: .branchtargets a, b; brx.idx i, t; a: trap; b: mov.u32 %r0, 2;", 2),
        ("st.global.u32 [base], 1; atom.global.add.f32 f, [base], 0.0; ld.u32 %r0, [base];", 0),
        ("st.shared.u32 [tile], 1; red.shared.add.f32 [tile], 0.0; ld.shared.u32 %r0, [tile];", 1),
    ],
)
def test_operands(body, wanted):
    assert run(body) == [wanted]


@pytest.mark.parametrize(
    "body",
    [
        "",
        "sub.u32 %r0, %r1, %r2;",
        "div.u32 %r0, 0, i;",
        "rem.s32 %r0, 0x80000000, -1;",
        "ld.shared.u32 %r0, [tile];",
        "ld.local.u8 %r0, [own+7];",
        "shfl.sync.down.b32 %r0, 0, 1, 31, -1;",
    ],
)
def test_what_is_unspecified_is_junk(body):
    assert run(body) == run(body) != [0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("ld.global.u32 i, [base+8];", "4 bytes at offset 8 in 8 bytes of global"),
        ("st.global.u8 [base+-1], 0;", "out of bounds"),
        ("ld.global.u16 h, [base+1];", "misaligned"),
        ("ld.shared.v2.u32 {i, _}, [tile];", "misaligned"),
        ("ld.shared.u32 i, [more];", "in 0 bytes of shared"),
        ("st.local.u32 [own+8], 0;", "out of bounds"),
        ("cvt.u64.u32 base, base; ld.global.u32 i, [base];", "no global memory"),
        ("mov.u64 base, tile; ld.u32 i, [base];", "no global memory"),
        ("cvta.shared.u64 base, tile; ld.shared.u32 i, [base];", "no shared memory"),
        ("cvta.const.u64 base, table; st.u32 [base], 0;", "const memory allows no write"),
        ("cvta.local.u64 base, own; red.add.u32 [base], 0;", "local memory allows no atomic"),
        ("ld.global.nc.u8 i, [base+5]; st.global.u32 [base+4], 0;", "ld.global.nc"),
        ("red.global.add.u32 [base+4], 0; ld.global.nc.u8 i, [base+5];", "ld.global.nc"),
    ],
)
def test_a_bad_access_is_reported(body, reason):
    with pytest.raises(ptx.AccessError, match=rf"line {LINE}: .*{reason}.*thread \(0, 0, 0\)"):
        run(body, block=2)


FIRST = "setp.eq.u32 p, i, 0; "


@pytest.mark.parametrize("order", ["forward", "backward"])
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("@p exit; bar.sync 0;", "has exited"),
        ("@p bar.sync 0; @!p bar.sync 0;", "is aligned"),
        ("@p barrier.sync 0; @!p barrier.sync 1;", "deadlock"),
        ("@p bar.warp.sync 3; bar.sync 0;", "deadlock"),
        ("@p bar.warp.sync 3; @!p vote.sync.any.pred q, p, 3;", "deadlock"),
        ("@p ret; vote.sync.any.pred q, p, 3;", "in the mask, has exited"),
        ("bar.warp.sync 2;", "not in its own mask"),
    ],
)
def test_threads_that_do_not_meet_are_reported(body, reason, order):
    with pytest.raises(ptx.BarrierError, match=reason):
        run(FIRST + body, block=2, order=order)


def test_threads_may_meet_at_different_instructions_where_the_manual_allows():
    shuffles = "@p shfl.sync.bfly.b32 %r0, 7, 1, 31, 3; @!p shfl.sync.bfly.b32 %r0, 9, 1, 31, 3;"
    assert run(FIRST + "@p barrier.sync 0; @!p barrier.sync 0;" + shuffles, block=2) == [9, 7]


def test_votes_count_only_the_lanes_that_exist_and_are_in_the_mask():
    assert run(FIRST + "vote.sync.ballot.b32 %r0, !p, -1;", block=35) == [2**32 - 2] * 32 + [7] * 3
    halves = "and.b32 %r1, i, 2; shl.b32 %r1, 3, %r1; vote.sync.uni.pred q, p, %r1;"
    assert run(FIRST + halves + "selp.u32 %r0, 1, 0, q;", block=4) == [0, 0, 1, 1]


def test_a_missing_barrier_shows_in_the_other_order():
    body = FIRST + "@p st.shared.u32 [tile], 5; bar.sync 0; ld.shared.u32 %r0, [tile];"
    assert run(body, block=40, order="backward") == [5] * 40
    racy = body.replace("bar.sync 0", "bar.warp.sync -1")
    assert run(racy, block=40) == [5] * 40 != run(racy, block=40, order="backward")
    assert run("mov.u32 %r0, %ctaid.x;", grid=3) == [2]
    assert run("mov.u32 %r0, %ctaid.x;", grid=3, order="backward") == [0]


@pytest.mark.parametrize(
    ("body", "options", "error", "reason"),
    [
        ("again: bra again;", {"max_steps": 1000}, ptx.StepLimitError, "step limit"),
        ("trap;", {}, ptx.TrapError, "trapped"),
        ("", {"tuning": ".maxntid 2, 2", "block": 5}, ptx.LaunchError, "over 4 threads"),
        ("", {"tuning": ".reqntid 2, 2", "block": 4}, ptx.LaunchError, "reqntid"),
        ("", {"grid": (1, 65536)}, ptx.LaunchError, "the grid is"),
        ("", {"grid": 0}, ptx.LaunchError, "the grid is"),
        ("", {"dynamic_shared": 1 << 18}, ptx.LaunchError, "shared memory"),
    ],
)
def test_a_bad_launch_is_reported(body, options, error, reason):
    with pytest.raises(error, match=reason):
        run(body, **options)


def test_arguments_must_have_the_parameters_sizes():
    with pytest.raises(ptx.LaunchError, match=r"have \[4\] bytes, but k takes \[8\]"):
        ptx.launch(kernel(""), "k", 1, 1, [bytes(4)], ptx.Memory())


def test_memory_is_aligned_high_and_gone_once_freed():
    memory = ptx.Memory()
    address = memory.allocate(3)
    assert address % 256 == 0 and address > 2**32 and 0 not in memory.read(address, 3)
    with pytest.raises(ptx.AccessError, match="out of bounds"):
        memory.write(address + 1, b"abc")
    memory.free(address)
    for use in (memory.free, lambda address: memory.read(address, 1)):
        with pytest.raises(ptx.AccessError):
            use(address)


def test_python_threads_can_launch_on_one_memory():
    module, memory = kernel("red.global.add.u32 [base], 1; ret;"), ptx.Memory()
    memory.write(total := memory.allocate(4), bytes(4))
    with ThreadPoolExecutor(4) as pool:
        arguments = module, "k", 8, 64, [struct.pack("Q", total)], memory
        for launch in [pool.submit(ptx.launch, *arguments) for _ in range(4)]:
            launch.result()
    assert memory.read(total, 4) == struct.pack("I", 2048)


def test_numbers_need_no_solver():
    code = "import sys, surak_models.ptx; sys.exit('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
