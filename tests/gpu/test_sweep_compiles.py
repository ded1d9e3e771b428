"""The vendors' compilers take every row of the table. Nothing here is run."""

import re

import pytest
import sweep_batches as batches

import breadth
from surak.drivers.cuda import nvrtc
from surak.drivers.hip import hiprtc
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.types import U32
from surak.targets import cfamily, ptx
from surak.targets.cfamily.defined import well_defined
from surak.targets.gpu.arithmetic import KEPT
from surak.targets.ptx import module as ptx_module
from surak.targets.ptx.registry import HANDLERS, handles
from surak_conformance import toolchain
from surak_proofs.ptx import rows
from surak_proofs.ptx.kernels import Batch

HARMLESS = {
    "68",  # a constant wraps as it is passed to `__clz` or `__popc`
    "186",  # an unsigned value is compared with zero
    "550",  # a variable is set and never used
}


def groups(*by_default):
    return pytest.mark.parametrize("group", breadth.part(batches.GROUPS, *by_default))


def sweep(group, target, compile_code):
    try:
        compile_code(batches.code(group, target))
    except Exception as error:
        row = batches.culprit(
            batches.batch(group), lambda part: compile_code(batches.emit(part, target))
        )
        pytest.fail(f"{row}: {str(error)[:2000]}", pytrace=False)


@pytest.mark.needs("ptxas")
@pytest.mark.parametrize("sm", breadth.part((75, 90, 120), 75))
@groups("operations", "atomics", "subgroups", "accesses", "offsets")
def test_ptxas_assembles_every_row(group, sm):
    def assemble(code):
        text = code.text if sm == 75 else ptx_module.write(code.lowered, sm).text
        assert code.entry in toolchain.assemble(text, sm).entries

    sweep(group, "ptx", assemble)


@pytest.mark.needs("nvrtc")
@groups("operations", "accesses", "offsets")
def test_nvrtc_compiles_every_row_with_no_warning_that_matters(group):
    def compile_quietly(code):
        _, log = batches.through_nvrtc(code.text)
        assert set(re.findall(r"warning(?: #(\d+)-D)?:", log)) <= HARMLESS, log

    sweep(group, "cuda", compile_quietly)


@pytest.mark.campaign
@pytest.mark.needs("nvrtc")
@pytest.mark.parametrize("sm", [75, 90, 120])
@pytest.mark.parametrize("group", batches.USUAL)
def test_nvrtc_assembles_every_row(group, sm):
    sweep(group, "cuda", lambda code: nvrtc.to_cubin(code.text, sm))


@pytest.mark.needs("hiprtc")
@pytest.mark.parametrize("chip", breadth.part(("gfx90a", "gfx942", "gfx1100"), "gfx90a"))
@groups("operations")
def test_hiprtc_compiles_every_row_with_no_warning(group, chip, monkeypatch):
    monkeypatch.setattr(hiprtc, "OPTIONS", (*hiprtc.OPTIONS, "-Werror"))
    sweep(group, "hip", lambda code: hiprtc.to_code_object(code.text, chip))


@pytest.mark.needs("ptxas")
def test_a_row_that_is_refused_is_named(monkeypatch):
    monkeypatch.setitem(HANDLERS, ("atomic", "xor"), lambda w, use: w.put("nonsense"))
    made = Batch([row for row in rows.atomics() if row.type is U32 and row.space == "shared"])
    row = batches.culprit(made, lambda part: toolchain.assemble(batches.emit(part, "ptx").text, 75))
    assert str(row) == "atomic xor(u32, u32) -> u32 in shared memory"


@pytest.mark.needs("ptxas")
@pytest.mark.parametrize("sm", ptx.ARCHITECTURES)
def test_each_architecture_has_the_lowest_version_that_serves(sm):
    """Code for a chip that this ptxas has dropped is assembled for a later one, as a driver may."""
    text = batches.emit(Batch(list(rows.subgroups())[:2]), "ptx", sm).text
    major, minor = ptx.ARCHITECTURES[sm]
    earlier = f"{major}.{minor - 1}" if minor else {6: "5.0", 7: "6.5", 8: "7.8", 9: "8.8"}[major]
    assert toolchain.assemble(text, max(sm, 75)).entries
    with pytest.raises(toolchain.ToolError, match=f"does not support .target sm_{sm}"):
        toolchain.assemble(
            text.replace(f".version {major}.{minor}", f".version {earlier}"), max(sm, 75)
        )


def left_by_lowering(target, prepare=lambda body: body):
    """Each kind and name, with the keys under which a C dialect may spell it."""
    for group in batches.USUAL:
        lowered = batches.code(group, target).lowered
        for body in map(prepare, (f.body for f in (lowered.kernel, *lowered.functions.values()))):
            for expr in walk.expressions(body):
                if isinstance(expr, ir.Op):
                    name, source = expr.name, expr.args[-1].type
                    keys = name, f"{name}.{source}", f"{name}.{source}.{expr.type}"
                    yield "operation", name, keys
            for stmt in walk.find(body, ir.Atomic):
                key = f"atomic.{stmt.name}"
                yield "atomic", stmt.name, (key, f"{key}.{ir.element_type(stmt)}")
            for stmt in walk.find(body, ir.Subgroup):
                yield "subgroup", stmt.name, (f"subgroup.{stmt.name}",)


def test_the_registry_has_a_handler_for_just_the_names_that_lowering_leaves():
    left = {(kind, name) for kind, name, _ in left_by_lowering("ptx")}
    assert set(HANDLERS) == left
    assert {name for kind, name in left if kind == "operation"} == set(KEPT)


def test_a_name_cannot_have_a_second_handler():
    first = HANDLERS["operation", "add"]
    with pytest.raises(ValueError, match="`add` has two handlers"):
        handles("operation", "add")(lambda w, use: None)
    assert HANDLERS["operation", "add"] is first


@pytest.mark.parametrize("target", ["cuda", "hip"])
def test_each_dialect_spells_all_that_lowering_leaves(target):
    spellings = cfamily.DIALECTS[target].spellings
    left = {keys for _, _, keys in left_by_lowering(target, well_defined)}
    assert left
    assert [keys for keys in left if not any(key in spellings for key in keys)] == []
