"""Random array programs on each device, against the reference executor."""

import graphs
import numpy as np
from hypothesis import given, settings

import breadth
import surak.array as sa
from devices import on
from surak.array.calls import capture

MOVES = {"input", "const", "iota", "reshape", "broadcast", "transpose", "slice", "place", "take"}
OTHERS = {"scatter_add", "reduce", "scan", "recur", "matmul", "loop", "item", "checked", "map"}
OTHER_DEVICES = "interp", "emulated-ptx", "opencl", "vulkan", "webgpu"


def nodes_of(graph):
    for node in graph.nodes:
        yield node
        if node.op == "loop":
            yield from nodes_of(node.attrs[0])


def test_the_programs_have_every_kind_of_node_dtype_and_shape():
    made = [graphs.program(seed) for seed in range(40)]
    nodes = [x for each in made for x in nodes_of(capture(each.function, each.args).graph)]
    assert {node.op for node in nodes} >= MOVES | OTHERS | {"where", "cast", "mulhi", "exp"}
    assert {node.dtype for node in nodes} == set(map(np.dtype, graphs.DTYPES))
    assert {node.ndim for node in nodes} >= set(range(5))
    assert any(node.weak and node.inputs for node in nodes)
    combined = [x.inputs[0].shape for x in nodes if x.op in ("reduce", "scan")]
    lengths = {length for shape in combined for length in shape}
    assert {0, 1} <= lengths
    assert max(lengths) > 4000


def check_programs(device, count, **limits):
    @settings(max_examples=count)
    @given(graphs.programs(**limits))
    def check(program):
        sa.check(program.function, *program.args, device=device)

    check()


def test_programs_on_the_cpu():
    check_programs("cpu", breadth.count(3, campaign=600), steps=breadth.count(6, campaign=14))


@on(*OTHER_DEVICES, by_default=OTHER_DEVICES[:2])
def test_programs_on_other_devices(device):
    count, steps = breadth.count(3, campaign=60), breadth.count(4, campaign=10)
    check_programs(device, count, steps=steps, largest=breadth.count(300, campaign=5000))


def test_the_ledgers_sample():
    """Chance seldom gives so few programs a reduction in chunks, or a row that a view overruns."""

    def corners(x):
        return sa.sum(x), x[1:13].reshape(3, 4).T.reshape(-1)[1:4]

    sa.check(corners, np.arange(1, 20_001, dtype=np.float32) % 7, device="cpu")
    for seed in range(2):
        program = graphs.program(seed, 3, 300)
        sa.check(program.function, *program.args, device="cpu")
