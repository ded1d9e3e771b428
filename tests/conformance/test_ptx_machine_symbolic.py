"""The PTX machine's executor on Z3 terms."""

import pytest
import z3

from surak_models import ptx
from surak_models.operations.terms import facts
from surak_models.ptx.symbolic import Exact, Executor, Hooks, State, Uninterpreted

X, Y = z3.BitVecs("x y", 32)
A = z3.BitVec("a", 64)


class Recorder(Hooks):
    def __init__(self):
        self.seen = {}

    def special(self, name):
        return z3.BitVec(name, 32)

    def parameter(self, parameter):
        return z3.BitVec(parameter.name, parameter.type.bits)

    def address(self, variable):
        return z3.BitVec(variable.name, 64)

    def load(self, instruction, *given):
        self.seen["load"] = given
        return [z3.BitVec("loaded", instruction.type.bits)]

    def store(self, instruction, *given):
        self.seen["store"] = given

    def atomic(self, instruction, *given):
        self.seen[instruction.name, instruction.type, instruction.space] = given
        return z3.BitVec("old", 32)

    def barrier(self, instruction, *given):
        self.seen["barrier"] = given
        return z3.Bool("any")

    def shuffle(self, instruction, when, a, b, c, mask):
        return ptx.shuffle_source(Exact(), instruction.name, a, b, c)

    def vote(self, instruction, when, vote, mask):
        return ptx.vote(Exact(), instruction.name, {3: vote})

    def call(self, instruction, when, arguments):
        return [arguments[0] + 1]

    def exit(self, instruction, when, results):
        self.seen[instruction.kind] = when


def follow(body, domain=None, start=None, stops=("end",), hooks=None):
    """The states at the stops, by label, and what the hooks saw."""
    module = ptx.parse(f""".version 8.0\n.target sm_75\n.address_size 64
        .func (.param .b32 result) next(.param .b32 given) {{ ret; }}
        .entry k(.param .u32 x, .param .u32 y, .param .u64 a) {{
        .reg .b32 %x, %y, %r, %s; .reg .b64 %a; .reg .pred p, q; .shared .u32 tile[4];
        ld.param.u32 %x, [x]; ld.param.u32 %y, [y]; ld.param.u64 %a, [a];
        {body} end: ret; }}""")
    function, hooks = module.entries["k"], hooks or Recorder()
    state = State(function.labels[start], {"%x": X, "%y": Y}) if start else State()
    indices = {function.labels[label]: label for label in stops}
    stopped = Executor(domain or Exact(), function, hooks).follow(state, indices)
    return {indices[index]: state for index, state in stopped.items()}, hooks.seen


def result(body, domain=None):
    return follow(body, domain)[0]["end"].registers["%r"]


def valid(*claims):
    solver = z3.Solver()
    solver.add(*facts(*claims), z3.Not(z3.And(claims)))
    verdict = solver.check()
    assert verdict != z3.unknown
    return verdict == z3.unsat


def test_paths_merge_even_after_a_jump_back():
    body = """setp.lt.s32 p, %x, %y; @p bra other; mov.u32 %r, %x;
        join: @!p add.u32 %r, %r, 1; bra end; other: mov.u32 %r, %y; bra join;"""
    state = follow(body)[0]["end"]
    assert valid(state.condition, state.registers["%r"] == z3.If(X < Y, Y, X + 1))


def test_a_loop_runs_from_its_head_to_its_head():
    body = "head: setp.ge.u32 p, %x, %y; @p bra end; add.u32 %x, %x, 2; bra head;"
    states, _ = follow(body, start="head", stops=("head", "end"))
    again, done = states["head"], states["end"]
    assert valid(again.condition == z3.ULT(X, Y), done.condition != again.condition)
    assert valid(again.registers["%x"] == X + 2, done.registers["%x"] == X)
    with pytest.raises(ptx.RunError, match="this loop has no stop"):
        follow(body)


def test_an_indexed_branch_reports_an_index_out_of_range():
    body = "t: .branchtargets one, two; brx.idx %x, t; one: trap; two: mov.u32 %r, 2;"
    states, seen = follow(body)
    assert valid(states["end"].condition == (X == 1), seen["trap"] == (X == 0))
    assert valid(seen["branch"] == z3.UGT(X, 1))


def test_hooks_see_accesses_under_their_conditions():
    states, seen = follow("""setp.eq.u32 p, %x, 0; @p exit; setp.eq.u32 q, %y, 0;
        ld.global.s8 %r, [%a+-2]; mov.u32 %s, %tid.y; @!q st.shared.u16 [tile+2], %s;
        atom.global.cas.b32 %s, [%a], %x, 5; bar.red.or.pred p, 1, !q;""")
    registers, (when, address, (value,)) = states["end"].registers, seen["store"]
    assert valid(seen["exit"] == (X == 0), seen["load"][0] == (X != 0), seen["load"][1] == A - 2)
    assert valid(registers["%r"] == z3.SignExt(24, z3.BitVec("loaded", 8)))
    assert valid(
        when == z3.And(X != 0, Y != 0), value == z3.Extract(15, 0, z3.BitVec("%tid.y", 32))
    )
    assert valid(address == z3.Extract(31, 0, z3.BitVec("tile", 64)) + 2)
    _, address, (expected, new) = seen["cas", "b32", "global"]
    assert valid(address == A, expected == X, new == 5, registers["%s"] == z3.BitVec("old", 32))
    _, number, vote = seen["barrier"]
    assert valid(number == 1, vote == (Y != 0), registers["p"] == z3.Bool("any"))


def test_calls_and_warp_operations_take_their_results_from_hooks():
    call = """{ .param .b32 in; .param .b32 out; st.param.b16 [in+2], %y; st.param.b16 [in], %x;
        call (out), next, (in); ld.param.b32 %r, [out]; }"""
    assert valid(result(call) == (Y << 16 | X & 0xFFFF) + 1)
    assert valid(result("and.b32 %x, %x, 31; shfl.sync.bfly.b32 %r, %x, 1, 31, -1;") == X & 31 ^ 1)
    ballot = result("setp.eq.u32 p, %x, 0; vote.sync.ballot.b32 %r, !p, 8;")
    assert valid((ballot == 8) == (X != 0))
    with pytest.raises(ptx.RunError, match="needs the hook `warp_barrier`"):
        result("bar.warp.sync -1;")


def test_a_hook_that_gives_the_wrong_width_is_refused():
    hooks = Recorder()
    hooks.special = lambda name: A
    with pytest.raises(ptx.RunError, match=r"%r is given BitVec\(64\)"):
        follow("mov.u32 %r, %tid.x;", hooks=hooks)


def test_nothing_can_be_proved_of_what_is_unspecified():
    quotient = result("div.u32 %r, %x, %y;")
    assert valid(z3.Implies(Y == 4, quotient == z3.LShR(X, 2)))
    assert not valid(quotient == z3.UDiv(X, Y))
    assert not valid(result("setp.eq.u32 p, %x, 0; @p mov.u32 %r, 0;") == 0)
    assert valid(result("sub.u32 %r, %s, %s;") == 0)


def test_a_move_keeps_a_nans_bits_and_arithmetic_does_not():
    d, x = Exact(), z3.fpBVToFP(X, z3.Float32())
    assert valid(d.bits(result("mov.f32 %r, %x;", d)) == X)
    negated = d.bits(result("neg.f32 %r, %x;", d))
    assert valid(z3.Or(z3.fpIsNaN(x), negated == X ^ 1 << 31))
    assert valid(z3.fpIsNaN(z3.fpBVToFP(negated, z3.Float32())) == z3.fpIsNaN(x))
    assert not valid(negated == X ^ 1 << 31)
    assert not valid(
        d.bits(result("neg.f32 %r, %x; neg.f32 %r, %r; neg.f32 %r, %r;", d)) == negated
    )
    chosen = result("neg.f32 %s, %y; setp.eq.u32 p, %y, 0; selp.f32 %r, %x, %s, p;", d)
    assert valid(z3.Implies(Y == 0, d.bits(chosen) == X))
    assert valid(z3.Implies(Y == 0, d.real(chosen) == x))


def test_a_float_stays_a_float_term():
    body = """add.rn.f32 %s, %x, %y; mov.b32 %r, %s; setp.eq.u32 p, %x, 0;
        @p mov.f32 %r, 0f3F800000; abs.f32 %r, %r;"""
    assert z3.is_fp(term := result(body)) and not facts(term)


def test_uninterpreted_floats_are_the_functions_that_another_model_can_call():
    term = result("sub.rn.f32 %s, %x, %y; sqrt.rn.f32 %r, %s;", Uninterpreted())
    d, f32 = Uninterpreted(), ptx.TYPES["f32"]
    assert term.eq(d.rounded("sqrt", "rn", f32, d.rounded("sub", "rn", f32, X, Y)))
    assert term.sexpr() == "(sqrt_rn_f32 (sub_rn_f32 x y))"
