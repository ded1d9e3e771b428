"""That the proofs about PTX leave out no row and can fail, and those too long for the gate."""

import pytest

from surak.ir import ops
from surak.ir.types import F32, F64, I8, I32, I64, SCALARS, U32
from surak.targets.gpu import atomics as lowered_atomics
from surak.targets.ptx.registers import Writer
from surak_proofs.ptx import atomics, operations, reductions, remainder, rows, subgroups
from surak_proofs.ptx.rows import Row
from surak_proofs.theorem import Theorem, prove


def outcome(queries):
    result = prove(Theorem("", "", lambda: queries))
    return result.outcome, result.detail


def assert_proved(queries):
    assert outcome(queries) == ("proved", "")


def listed(table):
    return {(name, t) for name, row in table.items() for t in row.types or (U32,)}


def covered(some):
    return {(row.name, row.type) for row in some}


def test_each_row_of_the_table_is_proved_or_else_sampled():
    """The gate proves the first two tables. test_sweep_runs samples all four."""
    proved = [*operations.on_integers(), *operations.on_floats(), *operations.conversions()]
    assert covered(proved) == listed(ops.OPS)
    casts = {(row.type, row.result) for row in proved if row.name == "cast"}
    assert casts == {(source, target) for source in SCALARS for target in SCALARS}
    assert covered(rows.atomics()) == listed(ops.ATOMICS)
    assert covered(rows.subgroups()) == listed(ops.SUBGROUP)
    assert covered(rows.library()) == listed(ops.LIBRARY)
    tables = {name for name, x in vars(ops).items() if isinstance(x, dict) and name.isupper()}
    assert tables == {"OPS", "ATOMICS", "SUBGROUP", "LIBRARY"}


def operation(name, type_, result=None):
    return operations.queries(
        [Row("operation", name, (type_,) * ops.OPS[name].arity, result or type_)]
    )


def atomic(name, type_):
    yield atomics.by_rounds(Row("atomic", name, (type_, type_), type_))


def reduction(name, type_, threads):
    return reductions.queries([Row("subgroup", name, (type_,), type_)], threads)


def access(type_, space):
    return operations.queries([Row("access", "copy", (type_,), type_, space)])


@pytest.mark.parametrize(
    ("right", "wrong", "queries"),
    [
        ("cvt.s32.s8", "cvt.u32.u8", operation("add", I8)),
        ("div.s64", "div.u64", operation("floordiv", I64)),
        ("mul.hi.s32", "mul.hi.u32", operation("mulhi", I32)),
        ("mul.rn.f32", "mul.f32", operation("mul", F32)),
        ("div.rn.f64", "div.rz.f64", operation("div", F64)),
        ("cvt.rn.f32.s32", "cvt.rz.f32.s32", operation("cast", I32, F32)),
        ("st.shared.s32", "st.local.s32", access(I32, "shared")),
        ("setp.eq.u32", "setp.le.u32", atomic("min", F32)),
        ("shfl.sync.down.b32", "shfl.sync.up.b32", reduction("reduce_or", U32, 32)),
        ("setp.lt.s32", "setp.le.s32", reduction("reduce_add", F32, 5)),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_wrong_instruction_is_refuted(right, wrong, queries, monkeypatch):
    put = Writer.put

    def put_wrongly(self, opcode, *operands):
        put(self, wrong if opcode == right else opcode, *operands)

    monkeypatch.setattr(Writer, "put", put_wrongly)
    assert outcome(queries)[0] == "refuted"


def test_an_atomic_add_that_could_show_flushing_is_refuted(monkeypatch):
    monkeypatch.setattr(lowered_atomics, "HIDES_SUBNORMALS", 2.0**-104)
    assert outcome(atomic("add", F32))[0] == "refuted"
    monkeypatch.setattr(atomics, "HIDES_SUBNORMALS", 2.0**-104)
    assert prove(atomics.flushing).outcome == "refuted"


@pytest.mark.campaign
def test_each_atomic_that_loops_is_proved_after_a_fence():
    assert_proved(
        atomics.by_rounds(row, is_fenced=True) for row in filter(atomics.may_loop, rows.atomics())
    )


def is_reduction(row):
    return row.name.startswith("reduce")


@pytest.mark.campaign
@pytest.mark.parametrize("threads", [32, 37])
def test_every_subgroup_row_is_proved(threads):
    others = [row for row in rows.subgroups() if not is_reduction(row)]
    others += subgroups.by_constant(I32, range(-1, 34))
    assert_proved(subgroups.queries(others, threads))
    assert_proved(reductions.queries(filter(is_reduction, rows.subgroups()), threads))


@pytest.mark.campaign
@pytest.mark.parametrize("threads", range(2, 32))
def test_a_short_subgroup_of_each_length_is_proved(threads):
    assert_proved(subgroups.queries(subgroups.usual(), threads))
    assert_proved(reduction("reduce_add", F32, threads))


@pytest.mark.campaign
def test_fmod_is_exact_on_f64():
    assert_proved(remainder.exactness(F64))
