"""Every row on the PTX machine, on numbers: our PTX, and NVRTC's PTX for our CUDA C."""

import functools
import itertools
import random
from dataclasses import dataclass

import numpy as np
import pytest
import sweep_batches as batches

import breadth
import surak as sk
from surak import Array, i32, interp
from surak.drivers.gpu.program import Gpu
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.ops import OPS
from surak.ir.types import BOOL, F16, I8, I32, U8
from surak.targets.cfamily import defined
from surak.targets.gpu.form import SUBGROUP_SIZE, Code
from surak_conformance import emulation
from surak_conformance.edges import boundaries, edges
from surak_models import operations
from surak_models import ptx as machine
from surak_proofs.ptx import meaning, rows
from surak_proofs.ptx.kernels import Batch

CUDA = pytest.param("cuda", marks=pytest.mark.needs("nvrtc"))


@dataclass(frozen=True)
class Emitted(emulation.Emulator):
    """Runs code that the other sweeps have emitted and compiled already."""

    code: Code = None

    def emit(self, kernel, variant):
        return self.code

    def load(self, code, cached):
        text = code.text if self.target == "ptx" else batches.through_nvrtc(code.text)[0]
        return machine.parse(text), code.entry


def launcher(batch, target, code):
    program = Gpu(Emitted(target, code=code)).load(batch.kernel, batch.variant, cached=None)
    return functools.partial(launch, batch, program.run)


def launch(batch, run, inputs):
    """What each thread stored for each row."""
    n = batch.threads
    outputs = {a: np.zeros(count * n, a.type.dtype) for a, count in batch.slots.items()}
    given = [np.array(inputs[key], key[0].dtype) for key in batch.inputs]
    run(Geometry((n, 1, 1), (n, 1, 1)), [*given, *outputs.values()])
    return {
        row: list(zip(*(outputs[a][k * n :][:n].tolist() for a, k in slots), strict=True))
        for row, slots in batch.results.items()
    }


def operands(row, inputs, threads):
    columns = [
        [x.value] * threads if isinstance(x, ir.Const) else inputs[x, position]
        for position, x in enumerate(row.operands)
    ]
    return list(zip(*columns, strict=True))


def modelled(row, args):
    """Each thread's results, or None where the model leaves them open."""
    if row.kind == "operation":
        return [(operation(row, xs),) if meaning.is_settled(row, xs) else None for xs in args]
    if row.kind == "atomic":
        return [(xs[0], operations.atomic(row.name, row.type.name, *xs)) for xs in args]
    if row.kind != "subgroup" or row.name == "barrier":
        return args
    subgroups = (args[k : k + SUBGROUP_SIZE] for k in range(0, len(args), SUBGROUP_SIZE))
    return [
        (result,)
        for lanes in subgroups
        for result in meaning.in_subgroup(row, lanes, SUBGROUP_SIZE, operations.apply)
    ]


def operation(row, args):
    if OPS[row.name].shape == "convert":
        return operations.convert(row.name, row.type.name, row.result.name, *args)
    return operations.apply(row.name, row.type.name, *args)


def mistakes(batch, run, inputs):
    """The first of each row. The library has no model, so the interpreter judges it."""
    if any(row.kind == "library" for row in batch.results):
        on_interp = functools.partial(interp.run, batch.kernel, subgroup_size=SUBGROUP_SIZE)
        wanted = launch(batch, on_interp, inputs)
    else:
        wanted = {row: modelled(row, operands(row, inputs, batch.threads)) for row in batch.results}
    for row, results in run(inputs).items():
        same = functools.partial(operations.same, row.result.name)
        for thread, (got, want) in enumerate(zip(results, wanted[row], strict=True)):
            if want is not None and not all(map(same, got, want)):
                args = operands(row, inputs, batch.threads)[thread]
                yield f"{row} of {args} in thread {thread} gave {got}, not {want}"
                break


def any_value(type_, rng):
    if type_ is BOOL:
        return rng.random() < 0.5
    if rng.random() < 0.5:
        small = rng.uniform(-40, 40)
        return type_.dtype.type(small).item() if type_.is_float else type_.wrap(int(small))
    return np.frombuffer(rng.randbytes(type_.size), type_.dtype).item()


def drawn(batch, rng):
    """Two values in three are where some operation changes its behaviour."""

    def draw(type_):
        pool = rng.choice((edges, boundaries, None))
        return rng.choice(pool(type_.name)) if pool else any_value(type_, rng)

    return {key: [draw(key[0]) for _ in range(batch.threads)] for key in batch.inputs}


def all_pairs(batch, values, rng):
    """Inputs for launches that give the first two operands every pair of these values."""
    for start in itertools.count(0, batch.threads):
        inputs, is_due = drawn(batch, rng), False
        for type_, position in batch.inputs:
            pool = values(type_)
            places = 2 if (type_, 1) in batch.inputs else 1
            if position < places and start < len(pool) ** places:
                steps = (k // len(pool) ** position for k in range(start, start + batch.threads))
                inputs[type_, position], is_due = [pool[k % len(pool)] for k in steps], True
        if not is_due:
            return
        yield inputs


def assert_right(batch, target, code, launches):
    run, count = launcher(batch, target, code), 0
    for count, inputs in enumerate(launches, 1):
        assert list(mistakes(batch, run, inputs)) == [], f"in launch {count}"
    assert count


@pytest.mark.parametrize("target", ["ptx", CUDA])
@pytest.mark.parametrize(
    "group", breadth.part(batches.GROUPS, *(set(batches.USUAL) - {"constants 0"}))
)
def test_every_row_agrees_with_the_model_on_drawn_values(group, target):
    batch, rng = batches.batch(group), random.Random(f"{group} {target}")
    launches = (drawn(batch, rng) for _ in range(breadth.count(1, campaign=4)))
    assert_right(batch, target, batches.code(group, target), launches)


@pytest.mark.campaign
@pytest.mark.parametrize("target", ["ptx", CUDA])
@pytest.mark.parametrize("group", ["operations", "atomics", "library"])
def test_every_row_agrees_with_the_model_on_all_pairs_of_edges(group, target):
    batch = batches.batch(group)
    launches = all_pairs(batch, lambda type_: edges(type_.name), random.Random(0))
    assert_right(batch, target, batches.code(group, target), launches)


def every_value(type_):
    if type_ is BOOL:
        return [False, True]
    return np.arange(1 << type_.bits, dtype=f"u{type_.size}").view(type_.dtype).tolist()


@pytest.mark.campaign
@pytest.mark.needs("nvrtc")
@pytest.mark.parametrize(
    ("type_", "arity"), [(I8, 1), (I8, 2), (U8, 1), (U8, 2), (F16, 1)], ids=str
)
def test_cuda_c_agrees_with_the_model_on_every_value_of_a_small_type(type_, arity):
    batch = Batch((row for row in rows.operations() if row.operands == (type_,) * arity), 256)
    launches = all_pairs(batch, functools.cache(every_value), random.Random(0))
    assert_right(batch, "cuda", batches.emit(batch, "cuda"), launches)


def test_a_wrong_result_is_reported_by_its_row():
    batch = Batch((row for row in rows.operations() if row.type is I32), threads=8)
    code = batches.emit(batch, "ptx")
    wrong = Code(code.text.replace("min.s32", "min.u32"), code.entry, code.lowered)
    inputs = {key: [key[0].wrap(-1 - 9 * key[1] * k) + 5 for k in range(8)] for key in batch.inputs}
    inputs[BOOL, 0] = [True] * 8
    (mistake,) = mistakes(batch, launcher(batch, "ptx", wrong), inputs)
    assert mistake.startswith("operation min(i32, i32) -> i32 of (4, -5) in thread 1 gave (4,)")


def signs_of_products():
    """From a new kernel each time, so that no earlier code serves."""

    @sk.kernel(verify="off")
    def is_negative(out: Array[i32]) -> None:
        out[sk.thread_idx.x] = i32(sk.thread_idx.x * 0x52511F53 < 0)

    out = np.zeros(32, np.int32)
    is_negative[1, 32](out, device=emulation.provide("cuda"))
    return out.tolist()


WRAPPED_SIGNS = [int(k * 0x52511F53 % 2**32 >= 2**31) for k in range(32)]


@pytest.mark.needs("nvrtc")
def test_signed_arithmetic_wraps_in_cuda_c():
    assert signs_of_products() == WRAPPED_SIGNS


@pytest.mark.needs("nvrtc")
def test_the_machine_catches_nvrtc_assuming_that_a_signed_product_fits(monkeypatch):
    monkeypatch.setattr(defined, "in_unsigned", lambda expr: expr)
    assert signs_of_products() == [0] * 32 != WRAPPED_SIGNS
