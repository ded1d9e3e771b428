"""`sa.check` passes right programs however they round, and names the node where a wrong one errs.

A bug is planted by changing the graph on its way to the device, so it needs no knowledge of how
graphs are lowered.
"""

import dataclasses

import numpy as np
import pytest

import surak as sk
import surak.array as sa
from devices import on
from surak.array import reference, running
from surak.array.graph import Graph, Node
from surak.features import unavailable
from surak.runtime import capabilities

usually_interpreted = on("interp", "cpu", by_default=["interp"])
f32 = np.float32
X = np.random.default_rng(0).normal(size=(40, 25)).astype(f32)


@pytest.fixture
def plant(monkeypatch):
    """Puts the reference in the device's place, but for what `bug(node, inputs, right)` gives.

    A bug that is `fused` shows only where its node's input is computed in the same run.
    """

    def plant(op, bug, fused=False):
        def step(node, inputs, rounds):
            right = reference.apply(node, inputs)
            if node.op != op or (fused and all(x.op == "input" for x in node.inputs)):
                return right
            return np.asarray(bug(node, inputs, right), node.dtype)

        def evaluate(graph, values, device, fastmath):
            shaped = [
                x if node.weak else np.asarray(x).reshape(node.shape)
                for node, x in zip(graph.inputs, values, strict=True)
            ]
            return reference.run(graph, shaped, step)

        monkeypatch.setattr(running, "evaluate", evaluate)

    return plant


def off_by(ulps, at=...):
    def bug(node, inputs, right):
        wrong = right.copy()
        wrong.view(f"i{right.itemsize}")[at] += ulps
        return wrong

    return bug


def mismatch(function, *args):
    with pytest.raises(sk.Mismatch) as caught:
        sa.check(function, *args)
    return caught.value


def blamed(function, *args):
    return mismatch(function, *args).marks[0][0].snippet


def chain(x):
    y = sa.exp(x * 0.5)
    z = sa.tanh(y) - y
    return z * z + 1


def test_the_report_says_how_each_output_was_compared(device):
    def outputs(x, n):
        return x.T[::2] + 1, sa.exp(x), sa.exp(x) * sa.exp(-x) - 1, n * 2

    report = sa.check(outputs, X, 3)
    assert (report.function, report.device) == ("outputs", device)
    assert (report.identical, report.close, report.by_node) == ((0, 3), (1,), (2,))
    assert report.worst_ulp > 1000
    assert f"outputs on {device}, {report.nodes} nodes" in str(report)
    assert "bit for bit: outputs 0, 3" in str(report)


@usually_interpreted
def test_it_takes_jitted_functions_gradients_and_arrays_on_a_device(device):
    def loss(x):
        return sa.var(x * x)

    for function in sa.jit(loss), sa.grad(loss), sa.value_and_grad(loss):
        assert sa.check(function, sa.asarray(X)).nodes > 5


def test_it_refuses_a_result_in_place_of_a_function():
    with pytest.raises(sk.LaunchError, match=r"takes a function, not ndarray(?s:.*)sa.check\(X\)"):
        sa.check(X)


@usually_interpreted
def test_a_branch_on_a_rounding_error_is_no_mismatch(device):
    def decisions(x):
        noise = sa.exp(x) * sa.exp(-x) - 1
        return sa.argmax(noise, axis=1), sa.where(noise > 0, x, sa.inf), sa.floor(noise)

    assert sa.check(decisions, X).by_node == (0, 1, 2)


@usually_interpreted
def test_a_chaotic_loop_is_no_mismatch(device):
    def logistic(x):
        return sa.fori_loop(0, 40, lambda i, y: sa.sin(3.1 * y), x)

    assert sa.check(logistic, X).worst_ulp > 1000


def test_long_sums_and_sums_that_overflow_are_no_mismatch():
    x = np.full((3, 100_000), 0.1, f32)
    x[1, ::2], x[1, 1::2], x[2, 5] = 3e38, -3e38, np.nan
    assert sa.check(lambda x: sa.sum(x, axis=1), x).worst_ulp > 0


def test_fastmath_may_round_otherwise():
    def contracted(x):
        error = x * x - sa.square(sa.abs(x) + 1e-7)
        return error, error > 0

    assert sa.check(sa.jit(contracted, fastmath=True), X).within_rounding


def test_a_fault_is_raised_at_its_line(device):
    with pytest.raises(sk.KernelFault) as caught:
        sa.check(lambda x: (7 // x) + 1, np.arange(3))
    assert caught.value.marks[0][0].snippet == "7 // x"


def test_a_wrong_operation_on_a_real_device_is_named(monkeypatch):
    evaluate = running.evaluate

    def with_sin_for_tanh(graph, values, device, fastmath):
        new = {}
        for node in graph.nodes:
            same = node.on(new[x] for x in node.inputs)
            new[node] = Node("sin", same.inputs, X.shape, X.dtype) if node.op == "tanh" else same
        changed = Graph(graph.inputs, tuple(new[x] for x in graph.outputs))
        return evaluate(changed, values, device, fastmath)

    monkeypatch.setattr(running, "evaluate", with_sin_for_tanh)
    assert blamed(chain, X) == "sa.tanh(y)"


@pytest.mark.parametrize("fused", [False, True])
def test_one_element_20_ulp_off_is_named_with_both_values(plant, fused):
    plant("exp", off_by(20, (7, 3)), fused)
    x = np.full_like(X, 4)
    error = mismatch(chain, x)
    right = f32(np.exp(2.0))
    wrong = right + 20 * np.spacing(right)
    assert error.cause.startswith(f"`exp` (float32[40, 25]) is {wrong!s} at [7, 3] on cpu")
    assert f"should be {right!s}" in error.cause
    assert error.cause.endswith("(1 of 1000 differ)")
    assert (error.file, error.marks[0][0].snippet) == (__file__, "sa.exp(x * 0.5)")
    assert ("fusion" in error.remedy) == fused


def test_an_exact_operation_gets_no_tolerance(plant):
    plant("add", off_by(1, 0))
    assert blamed(lambda x: (x + 1) * 2, X) == "x + 1"
    plant("minimum", lambda node, inputs, right: abs(right))
    assert blamed(lambda x: sa.exp(x) * sa.minimum(x, 0), f32([-0.0])) == "sa.minimum(x, 0)"


@pytest.mark.parametrize("x", [np.ones(2**20, f32), np.linspace(0.5, 1, 30_000, dtype=f32)])
def test_a_long_sum_that_drops_its_last_element(plant, x):
    plant("reduce", lambda node, inputs, right: right - inputs[0][-1])
    assert "`reduce add` (float32[])" in mismatch(lambda x: sa.sum(x) / 3, x).cause


def test_a_wrong_view_is_named_though_a_sum_follows(plant):
    plant("transpose", lambda node, inputs, right: inputs[0].reshape(node.shape))
    assert blamed(lambda x: sa.sum(sa.exp(x).T * 2, axis=0), X) == "sa.exp(x).T"


def test_fusion_may_reorder_a_sum_but_not_change_it(plant):
    def decision(x):
        total = sa.sum(x * x, axis=1)
        return total - sa.sum(sa.flip(x, axis=1) ** 2, axis=1) > 0, sa.sqrt(total)

    plant("reduce", lambda node, inputs, right: np.cumsum(inputs[0], 1)[:, -1], fused=True)
    assert 0 in sa.check(decision, X).within_rounding
    plant("reduce", off_by(100, 5), fused=True)
    assert blamed(decision, X) == "sa.sum(x * x, axis=1)"


@pytest.mark.parametrize("fused", [False, True])
def test_a_node_in_a_loop_is_named_with_its_round(plant, fused):
    def body(i, y):
        doubled = y + y
        return sa.maximum(doubled, 0) + 1

    plant("maximum", lambda node, inputs, right: np.minimum(right, 10), fused)
    error = mismatch(lambda x: sa.fori_loop(0, 6, body, x) * 3, np.zeros(4, np.int32))
    (node, _), (loop, label) = error.marks
    assert (node.snippet, loop.snippet) == ("sa.maximum(doubled, 0)", "sa.fori_loop(0, 6, body, x)")
    assert label == "in round 3 of this loop"
    assert "is 10 at [0] on cpu, but should be 14" in error.cause


def test_a_loop_that_ends_early_is_named(monkeypatch):
    evaluate = running.evaluate

    def one_round_short(graph, values, device, fastmath):
        new = {}
        for node in graph.nodes:
            new[node] = node.on(new[x] for x in node.inputs)
            if node.op == "loop":
                body, count, states = node.attrs
                new[node] = dataclasses.replace(new[node], attrs=(body, count - 1, states))
        changed = Graph(graph.inputs, tuple(new[x] for x in graph.outputs))
        return evaluate(changed, values, device, fastmath)

    monkeypatch.setattr(running, "evaluate", one_round_short)
    error = mismatch(lambda x: sa.fori_loop(0, 6, lambda i, y: y + 1, x) * 3, X)
    assert error.cause.startswith("`loop` (float32[40, 25])")


def test_a_missed_fault_and_a_stray_one(plant, monkeypatch):
    def stray(node, inputs, right):
        raise sk.KernelFault("out of bounds", node.pos, "")

    plant("add", stray, fused=True)
    assert "faults where the reference does not" in mismatch(lambda x: x * x + x, X).cause
    monkeypatch.setattr(running, "evaluate", lambda *args, fastmath: [np.zeros(2, np.int32)])
    assert "does not fault" in mismatch(lambda x: x // x, np.zeros(2, np.int32)).cause


def test_writing_to_an_argument(plant):
    plant("negative", lambda node, inputs, right: np.negative(inputs[0], out=inputs[0]))
    assert "wrote to its argument" in mismatch(lambda x: -x, X.copy()).remedy


def test_a_relaxed_device_gets_more_room_but_not_any(plant, monkeypatch):
    def quotient(x):
        return x / (x * x + 1)

    plant("divide", off_by(3))
    assert "the compiler is at fault" in mismatch(quotient, X).remedy
    monkeypatch.setattr(capabilities, "answer", lambda *_: unavailable("measured", "division"))
    assert sa.check(quotient, X).by_node == (0,)
    plant("divide", off_by(20))
    assert "cpu is relaxed (division)" in mismatch(quotient, X).remedy


def test_nodes_of_one_kind_share_a_kernel(plant, monkeypatch):
    def unrolled(x):
        for k in range(300):
            x = sa.sin(x * (3 + k / 1000))
        return x

    plant("sin", off_by(1))
    graphs, evaluate = set(), running.evaluate

    def counted(graph, *args, **options):
        graphs.add(graph)
        return evaluate(graph, *args, **options)

    monkeypatch.setattr(running, "evaluate", counted)
    assert sa.check(unrolled, X[0]).by_node == (0,)
    assert len(graphs) < 6
