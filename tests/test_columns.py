"""`layout="soa"`: the same kernels give the same elements."""

import pickle

import numpy as np
import pytest

import breadth
import surak as sk
from devices import EXECUTABLE, on
from surak import Array, Array2, f32, i32, u8


@sk.record
class Wall:
    pass


@sk.record
class Ball:
    radius: f32
    spin: Array[u8, 3]


@sk.record
class Box:
    side: sk.i64


@sk.record
class Body:
    alive: bool
    at: Array[f32, 2]
    parts: Array[Ball | Box | Wall, 2]
    pair: tuple[sk.i16, f32]


def body(k):
    shapes = Ball(k / 2, (k, 1, 2)), Box(-k), Wall()
    return Body(k % 3 > 0, (k, -k), (shapes[k % 3], shapes[k // 3 % 3]), (k, 0.25))


@sk.kernel
def step(bodies: Array[Body], out: Array[Body]):
    i = sk.global_idx.x
    if i < len(bodies) and i < len(out):
        b = bodies[i]
        b.at[i % 2] += b.pair[1]
        match b.parts[0]:
            case Ball(radius, spin):
                b.parts[1] = Box(spin[i % 3] + i32(radius))
            case Box(side):
                b.parts[1] = Ball(f32(side), (u8(i), 0, 9))
            case Wall():
                pass
        out[i] = b


def stepped(k):
    b = body(k)
    at = tuple(x + 0.25 * (axis == k % 2) for axis, x in enumerate(b.at))
    second = [Box(k + k // 2), Ball(-k, (k, 0, 9)), b.parts[1]][k % 3]
    return Body(b.alive, at, (b.parts[0], second), b.pair)


@sk.kernel
def drift(bodies: Array[Body]):
    bodies[sk.global_idx.x].at[0] += bodies[sk.global_idx.x].pair[1]


def bodies(n=11, layout="soa"):
    return sk.vector([body(k) for k in range(n)], Body, layout)


@on(*EXECUTABLE, by_default=["interp", "cpu", "vulkan"])
def test_whole_records_with_variants_and_arrays(device):
    source, target = bodies(), sk.zeros(11, Body, "soa")
    step.over(11)(source, target)
    assert list(target) == [stepped(k) for k in range(11)]
    assert list(source) == [body(k) for k in range(11)]


@pytest.mark.parametrize(
    ("first", "second"), breadth.rows([("soa", "aos"), ("aos", "soa"), ("soa", None)], 0, 2)
)
def test_layouts_mix_and_one_vector_may_be_passed_twice(device, first, second):
    source = bodies(layout=first)
    target = sk.zeros(11, Body, second) if second else source
    assert sk.check(step, 1, 16, source, target).identical == ("out",)
    step.over(11)(source, target)
    assert list(target) == [stepped(k) for k in range(11)]


@on("emulated-ptx")
def test_only_the_columns_that_are_used_move(device):
    v = bodies()
    for _ in range(3):
        drift.over(11)(v)
    assert list(v.columns["at"][0]) == [k + 0.75 for k in range(11)]
    moved = {name: c.transfers for name, c in v.columns.items() if any(c.transfers)}
    assert moved == {"at": (1, 1), "pair[1]": (1, 0)}


def test_each_scalar_lies_in_one_run_and_columns_share_the_memory(device):
    v = bodies(4)
    assert v.columns["parts.Ball.spin"].shape == (2, 3, 4)
    assert np.asarray(v.columns["pair[0]"]).tolist() == [0, 1, 2, 3]
    view = v.columns["at"].numpy()
    view[0, 2] = 50
    drift.over(4)(v)
    assert v[2].at == (50.25, -2) and view[0, 3] == 3.25


def test_a_column_is_known_to_overlap_its_vector():
    @sk.kernel
    def k(whole: Array[Body], column: Array[bool]):
        column[0] = whole[1].alive

    v = bodies()
    for column in (v.columns["alive"], v.columns["alive"].numpy()):
        with pytest.raises(sk.LaunchError, match="overlap in part"):
            k.over(1)(v, column)


@on("interp", "cpu", "emulated-ptx")
def test_a_fault_reads_as_it_does_for_packed_records(device):
    @sk.kernel(verify="off")
    def k(grid: Array2[Body], row: i32, item: i32):
        grid[row, 1].at[item] = f32(grid.shape[0] * 10 + grid.shape[1])

    texts = []
    for layout in ("aos", "soa"):
        v = sk.vector([[body(1)] * 3] * 2, Body, layout)
        k.over(1)(v, 1, 1)
        assert v[1, 1].at == (1, 23) and v[0, 1] == v[1, 2] == body(1)
        for row, item in [(2, 0), (0, 2)]:
            with pytest.raises(sk.KernelFault) as caught:
                k.over(1)(v, row, item)
            texts.append(str(caught.value))
    assert texts[:2] == texts[2:]


def test_a_launch_is_refuted_on_the_columns_contents():
    @sk.kernel
    def k(v: Array[Body], out: Array[i32]):
        out[v[5].pair[0]] = 1

    with pytest.raises(sk.VerificationError, match="5"):
        k.over(1)(bodies(), np.zeros(3, np.int32))


def test_a_kernel_may_use_the_length_alone(device):
    @sk.kernel
    def k(v: Array[Body], out: Array[i32]):
        assert len(v) > 2
        out[0] = len(v)

    k.over(1)(bodies(7), out := np.zeros(1, np.int32))
    assert out[0] == 7
    with pytest.raises(sk.LaunchError):
        k.over(1)(bodies(2), out)


def test_the_host_reads_and_writes_it_as_it_does_a_packed_vector():
    rows = [[body(3 * r + c) for c in range(3)] for r in range(2)]
    split, packed = sk.vector(rows, layout="soa"), sk.vector(rows)
    split[1, -1] = packed[1, -1] = body(20)
    for index in [0, (1, 2), (slice(None), 1), (..., -1), ([1, 0],), slice(0, 0)]:
        assert split[index] == packed[index]
    assert split.numpy().tobytes() == packed.numpy().tobytes()
    assert list(sk.vector(split)) == list(sk.vector(packed, layout="soa")) == list(packed)
    assert pickle.loads(pickle.dumps(split)).layout == "soa"
    with pytest.raises(IndexError):
        split[0, 0, 0]
    with pytest.raises(ValueError, match="read-only"):
        split.numpy()["alive"] = False


def test_numbers_and_empty_vectors_take_either_layout():
    assert list(sk.vector([1, 2], layout="soa")) == [1, 2]
    assert list(sk.vector([], Body, "soa")) == []
    with pytest.raises(sk.LaunchError, match="no layout"):
        sk.vector([1], layout="columns")
    with pytest.raises(sk.LaunchError, match="not kept in columns"):
        _ = bodies(layout="aos").columns


def test_storing_one_case_leaves_the_columns_of_the_others():
    v = sk.vector([Box(-1)], Ball | Box, "soa")
    v[0] = Ball(2, (3, 4, 5))
    assert (v.columns["Box.side"][0], v.columns["Ball.radius"][0]) == (-1, 2)


@on("emulated-ptx")
def test_it_lives_where_any_of_its_columns_was_last_written(device):
    source, target = bodies().to(device), bodies().to(device)
    step.over(11)(source, target, device="interp")
    assert (source.device, target.device) == (device, "cpu")
    step.over(11)(target.to(device), source, device="cpu")
    assert (source.device, target.device) == ("cpu", device)


def test_columns_of_another_type_with_the_same_dtype_are_refused():
    @sk.record
    class Absent:
        pass

    @sk.record
    class Present:
        value: i32

    fields = {"tag": i32, "Absent": Absent, "Present": Present}
    Plain = sk.record(type("Plain", (), {"__annotations__": fields}))

    @sk.kernel
    def k(v: Array[Plain]):
        v[0].tag = 0

    k.over(1)(sk.zeros(1, Absent | Present), device="interp")
    with pytest.raises(sk.LaunchError, match="in columns, which are not those of Plain"):
        k.over(1)(sk.zeros(1, Absent | Present, "soa"))
