"""The IR's own checks: well-formedness, the range rules, and the manual's table."""

import itertools
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import breadth
from surak.analysis import intervals
from surak.analysis.intervals import Interval
from surak.analysis.linear import Facts, Linear, Unknown
from surak.interp import arithmetic
from surak.ir import build, ops, types
from surak.ir import nodes as ir
from surak.ir.types import BOOL, F32, I8, I32, U8
from surak.ir.wellformed import IllFormed, check_kernel
from surak.position import NOWHERE

ARRAY = ir.Array("a", I32, 1, "global", None, NOWHERE)
X, LABEL, ZERO = ir.Var("x", I32), ir.Label("l"), build.const(0, I32)
SET, USE = ir.Assign(X, ZERO, NOWHERE), ir.Store(ARRAY, (ZERO,), X, NOWHERE)
LEAVE = ir.Exit(LABEL, NOWHERE)

ILL_FORMED = {
    "may be unassigned": (ir.If(build.TRUE, (SET,), (), NOWHERE), USE),
    "does not enclose": (LEAVE,),
    "cannot be reached": (ir.Block(LABEL, (LEAVE, SET), NOWHERE),),
    "used twice": (ir.Block(LABEL, (), NOWHERE), ir.Block(LABEL, (), NOWHERE)),
    "is expected": (replace(SET, value=build.const(0, F32)),),
    "ill-typed": (replace(SET, value=ir.Op("add", (ZERO, build.const(0, I8)), I32)),),
    "not in the table": (replace(SET, value=ir.Op("frob", (ZERO,), I32)),),
    "out of place": (replace(SET, value=build.op("quot", ZERO, 1)),),
    "is no i32": (replace(SET, value=ir.Const(2**31, I32)),),
    "wrong rank": (SET, replace(USE, index=(ZERO, ZERO))),
    "not declared": (SET, replace(USE, array=replace(ARRAY))),
    "counter is assigned": (ir.For(LABEL, X, ZERO, ZERO, ZERO, (SET,), NOWHERE),),
}


def check(body):
    check_kernel(ir.Kernel("k", (ARRAY,), (), body, I32, NOWHERE), without="target")


@pytest.mark.parametrize("complaint", ILL_FORMED)
def test_ill_formed_ir_is_caught(complaint):
    check((SET, USE))
    with pytest.raises(IllFormed, match=complaint):
        check(ILL_FORMED[complaint])


def test_the_interpreter_has_every_operation_that_source_can_make():
    wanted = {name for name, signature in ops.OPS.items() if signature.level != "target"}
    assert wanted == {*arithmetic.OPERATIONS, *arithmetic.CONVERSIONS}


def test_the_manual_lists_the_operation_table():
    script = runpy.run_path(Path(__file__).parent.parent / "scripts" / "write_intrinsics.py")
    assert script["PAGE"].read_text("utf-8") == script["current_page"]()
    assert "sk.mulhi(a, b)" in script["table"]()


INTEGER_OPS = [
    signature
    for signature in ops.OPS.values()
    if signature.shape == "same" and signature.level != "target" and I8 in signature.types
]


@pytest.mark.parametrize("signature", INTEGER_OPS, ids=lambda signature: signature.name)
@pytest.mark.parametrize("type_", breadth.part([I8, U8], I8), ids=str)
def test_an_interval_holds_every_result(signature, type_):
    ends = [v for v in (-128, -9, -1, 0, 1, 2, 7, 8, 70, 127, 255) if type_.min <= v <= type_.max]
    ends = [v for v in ends if breadth.is_campaign or v not in (-9, 2, 8, 70)]
    spans = [Interval(*pair) for pair in itertools.combinations_with_replacement(ends, 2)]
    for operands in itertools.product(spans, repeat=signature.arity):
        grids = np.meshgrid(
            *(np.arange(low, high + 1).astype(type_.dtype) for low, high in operands)
        )
        with np.errstate(all="ignore"):
            results = arithmetic.OPERATIONS[signature.name](*grids)
        found = Interval(int(results.min()), int(results.max()))
        assert found.within(intervals.result(signature.name, list(operands), type_)), operands


UNKNOWNS = [Unknown(number, Interval(-4, 4)) for number in range(3)]
POINTS = np.array(list(itertools.product(range(-4, 5), repeat=3)))
FORMS = st.tuples(st.tuples(*[st.integers(-2, 2)] * 3), st.integers(-6, 6))


@given(st.lists(FORMS, max_size=4), st.lists(FORMS, min_size=20, max_size=20))
def test_what_is_proved_holds_wherever_the_assumptions_do(assumed, asked):
    def linear(form):
        return Linear(tuple((u, c) for u, c in zip(UNKNOWNS, form[0], strict=True) if c), form[1])

    facts, points = Facts(), POINTS
    for form in assumed:
        facts.assume(linear(form))
        points = points[points @ form[0] + form[1] >= 0]
    for form in [*asked, *((terms, constant - 1) for terms, constant in assumed)]:
        if facts.proves(linear(form)):
            assert (points @ form[0] + form[1] >= 0).all()


def test_types_wrap_and_hold_as_numpy_does():
    for a, b in itertools.product((BOOL, *types.INTEGERS), types.INTEGERS):
        assert b.holds(a) == np.can_cast(a.dtype, b.dtype)
        assert b.wrap(a.max) == np.array(a.max, a.dtype).astype(b.dtype)
