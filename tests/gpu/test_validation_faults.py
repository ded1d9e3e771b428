"""Validation catches an emitter that is wrong, and accepts one that is only different."""

import functools
import inspect
import textwrap
from dataclasses import replace

import pytest
import validation_kernels as kernels

import breadth
from surak.ir import nodes as ir
from surak.ir.build import const
from surak.ir.types import I32
from surak.targets.gpu import form
from surak.targets.ptx import intrinsics, module, registers
from surak.targets.ptx.function import Function
from surak.targets.ptx.module import _Module
from surak_conformance import emissions
from surak_proofs.validation import validate

# The kernel, the emitter's function, its source before and after, and words of the finding.
FAULTS = {
    "unsigned compare": (
        "integers", intrinsics._compare, "{suffix(type_)}", "u{type_.bits}", "two ways",
    ),
    "unsigned shift": (
        "integers", intrinsics._shift, "shr.{suffix(type_)}", "shr.u{type_.bits}", "value stored",
    ),
    "unsigned load": (
        "integers", registers.in_memory, "suffix(type_)", "suffix(type_).replace('s8', 'u8')",
        "value stored",
    ),
    "unsigned widening": ("far", intrinsics.resize, "cvt.s64.s32", "cvt.u64.u32", "two ways"),
    "narrow integer not extended": (
        "integers", intrinsics.resize, "target.bits < 32 and", "False and", "value stored",
    ),
    "address widened after its product": (
        "floats", Function._advanced, "}\", index, stride)",
        "}\", self.w.make(index.type, 'mul.lo.s32', index, stride), 1)", "address",
    ),
    "signed address": ("neighbours", Function._address, "steps < 0", "False", "address"),
    "unsigned address": ("neighbours", Function._address, "steps < 0", "True", "address"),
    "narrow store": (
        "integers", registers.in_memory, "suffix(type_)", "suffix(type_).replace('s64', 's32')",
        "has 8 bytes",
    ),
    "field's offset": ("records", Function._address, "access.field.offset", "0", "address"),
    "stride": ("records", form.strides, "array.type.size", "array.type.align", "address"),
    "true stored as 255": ("records", Function.store, "1, 0, value", "-1, 0, value", "stored"),
    "predicate's sense": ("tree", Function._jump, "'' if holds", "'' if not holds", "IR"),
    "dropped barrier": ("tree", Function._barrier, 'self.w.put("bar.sync", 0)', "pass", "barrier"),
    "barrier's number": ("tree", Function._barrier, '"bar.sync", 0', '"bar.sync", 1', "number"),
    "barrier's reduction": ("pooled", Function._barrier, "red.or", "red.and", "any thread"),
    "swapped operands": (
        "floats", intrinsics._arithmetic, "*use.args", "*use.args[::-1]", "differs|two ways",
    ),
    "swapped sign and magnitude": (
        "floats", intrinsics._copysign, "result, sign, magnitude", "result, magnitude, sign",
        "value stored",
    ),
    "ordered ne": ("floats", intrinsics._compare, '"neu"', '"ne"', "value stored|two ways"),
    "dropped .rn": ("floats", intrinsics._arithmetic, '".rn"', '""', "may be fused"),
    "rounding": ("floats", intrinsics._to_int, "rzi", "rni", "value stored"),
    "branch target": ("tree", Function._labelled, "stmt, head)", "stmt, end)", "head of its loop"),
    "extra store": (
        "records", Function.store, "self.w.put(f", "for _ in 0, 1: self.w.put(f", "next effect",
    ),
    "nc on a written array": (
        "records", Function._how, "array not in self._lowered.written", "True", ".nc",
    ),
    "dropped volatile": ("pooled", Function._how, "volatile.", "", "volatile"),
    "fence's scope": ("together", Function._statement, "membar.gl", "membar.cta", "scope"),
    "unsigned atomic": (
        "together", intrinsics._atomic, "suffix(type_)", "suffix(type_).replace('s', 'u')",
        "leaves",
    ),
    "shuffle's clamp": ("together", intrinsics._shuffle, "bound = 0", "bound = 31", "lane"),
    "shuffle's mode": ("together", intrinsics._shuffle, "_SHUFFLES[use.name]", "'idx'", "lane"),
    "vote's mode": (
        "together", intrinsics._vote, "{use.name}", "{dict(all='any').get(use.name, use.name)}",
        "subgroup's all",
    ),
    "short array": ("tree", _Module._declared, "count * array.type.size", "count", "128 shared"),
    "misaligned array": ("tree", _Module._declared, "{ALIGNMENT}", "2", "aligned to 4"),
    "pool's offset": ("pooled", _Module._kernel, "function.register(offset)", "0", "address"),
    "maxntid": ("tree", _Module._kernel, "{x}, {y}", "{x // 2}, {y}", ".maxntid"),
    "parameters' order": ("tree", _Module._kernel, "join(params)", "join(params[::-1])", "address"),
    "call's arguments": ("calls", Function._call, "join(slots)", "join(slots[::-1])", "argument"),
    "routine's result": (
        "calls", _Module._routine, "register(routine.result)", "register(routine.params[0])",
        "the result",
    ),
}  # fmt: skip

HARMLESS = {
    "relaxed operations rounded": ("relaxed", intrinsics._arithmetic, '"" if', '".rn" if'),
    "unsigned index": ("integers", Function._address, "steps < 0", "True"),
    "no offset in an address": ("tree", Function._address, "_MOST_OFFSET //", "0 //"),
    "no .nc": ("tree", Function._how, '"global.nc"', '"global"'),
    "no short branch": ("far", Function._branch, "len(first) == 1", "False"),
    "negated in a register": ("pooled", Function._jump, '== "not"', '== ""'),
    "shift by a product": (
        "integers", intrinsics._shift, "w.put(opcode, use.result, value, count)",
        "w.put(opcode, use.result, w.make(type_, f'mul.lo.s{type_.bits}', value, 1), count)",
    ),
}  # fmt: skip


@functools.cache
def sound(name):
    code = emissions.as_emitted(getattr(kernels, name), (32,))
    assert validate(code).verdict == "validated"
    return code


def emitted_with(monkeypatch, name, original, old, new):
    """The kernel's code from an emitter in which one function's source is changed."""
    before, text = sound(name), textwrap.dedent(inspect.getsource(original))
    assert text.count(old) == 1, f"`{old}` should stand once in {original.__qualname__}"
    made = {}
    exec(text[text.index("def ") :].replace(old, new), dict(original.__globals__), made)
    monkeypatch.setattr(original, "__code__", made[original.__name__].__code__)
    code = module.write(before.lowered)
    assert code.text != before.text
    return code


@pytest.mark.parametrize("fault", breadth.part(FAULTS, *list(FAULTS)[::3]))
def test_a_fault_in_the_emitter_is_caught(monkeypatch, fault):
    *change, words = FAULTS[fault]
    report = validate(emitted_with(monkeypatch, *change))
    assert report.verdict == "differs", report.findings
    assert any(word in report.findings[0].cause for word in words.split("|")), report.findings


@pytest.mark.parametrize("change", HARMLESS)
def test_other_code_with_the_same_meaning_is_accepted(monkeypatch, change):
    assert validate(emitted_with(monkeypatch, *HARMLESS[change])).findings == []


def with_hints(code, **changes):
    hints = replace(code.correspondences[None], **changes)
    return replace(code, correspondences={**code.correspondences, None: hints})


def test_no_wrong_register_passes_for_a_loops_variable():
    code = sound("tree")
    hints = code.correspondences[None].registers
    (step,) = (var for var in hints if var.name == "step")
    others = {value for value in hints.values() if value != hints[step]}
    for value in [*others, registers.Value("%r999", I32)]:
        assert validate(with_hints(code, registers={**hints, step: value})).findings


def test_no_wrong_label_passes_for_a_loops_head():
    code = sound("tree")
    ((loop, head),) = code.correspondences[None].heads.items()
    labels = {line[:-1] for line in code.text.splitlines() if line.startswith("$")} - {head}
    assert labels
    for label in [*labels, "$nowhere"]:
        assert validate(with_hints(code, heads={loop: label})).findings


def test_two_arrays_cannot_pass_with_one_variable():
    code = sound("tree")
    first, second = code.lowered.declared
    one, other = code.symbols[first], code.symbols[second]
    text = code.text.replace(f", {other};", f", {one};")
    assert "address" in validate(replace(code, text=text)).findings[0].cause
    shared = replace(code, text=text, symbols={first: one, second: one})
    assert "of its own" in validate(shared).findings[0].cause


def test_an_assumption_that_cannot_hold_proves_nothing():
    """No element is at -1, so every address would follow from the index being in bounds."""
    lowered = sound("integers").lowered
    array = lowered.kernel.params[0]
    body = (ir.Store(array, (const(-1, I32),), const(0, I32), array.pos),)
    code = module.write(replace(lowered, kernel=replace(lowered.kernel, body=body)))
    assert validate(code).verdict == "validated"
    report = validate(replace(code, text=code.text.replace(", -1;", ", -2;")))
    assert report.verdict == "unknown" and "cannot hold" in report.findings[0].cause
