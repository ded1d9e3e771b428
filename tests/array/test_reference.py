"""The reference executor, on graphs built from nodes, against values worked out by other means."""

import itertools
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import surak as sk
from surak.array import reference
from surak.array.graph import Graph, Node
from surak.array.reference.comparing import differing, worst_ulp
from surak.array.reference.elementwise import MATHS
from surak.array.reference.leeway import leeway

nan, inf = math.nan, math.inf
f16, f32, f64 = np.float16, np.float32, np.float64
i8, i32, i64, u8, u32, u64 = np.int8, np.int32, np.int64, np.uint8, np.uint32, np.uint64


def source(x):
    is_weak = not isinstance(x, np.ndarray | np.generic)
    dtype = np.dtype(type(x)) if is_weak else x.dtype
    return Node("input", (), np.shape(x), dtype, weak=is_weak)


def node_for(op, *xs, like, attrs=()):
    typed = source(like)
    return Node(op, tuple(map(source, xs)), typed.shape, typed.dtype, attrs, typed.weak)


def value(op, *xs, like, attrs=()):
    node = node_for(op, *xs, like=like, attrs=attrs)
    given = [x if each.weak else np.asarray(x) for x, each in zip(xs, node.inputs, strict=True)]
    return reference.run(Graph(node.inputs, (node,)), given)[0]


SIX = np.arange(6, dtype=i32).reshape(2, 3)
CASES = [
    ("const", (-0.0,), [], f32(-0.0)),
    ("iota", (), [], i32([0, 1, 2])),
    ("reshape", (), [SIX.T], i32([0, 3, 1, 4, 2, 5])),
    ("broadcast", (), [i8([[1], [2]])], i8([[1, 1], [2, 2]])),
    ("transpose", (2, 0, 1), [SIX[None]], i32([[[0, 3]], [[1, 4]], [[2, 5]]])),
    ("slice", ((1, 2), (-1, -2)), [SIX], i32([[5, 3], [2, 0]])),
    ("slice", ((), ()), [f32(2)], f32(2)),
    ("place", ((1, 2), (1, -2)), [SIX, i32([[8, 9]])], i32([[0, 1, 2], [9, 4, 8]])),
    ("place", ((), ()), [f32(2), f32(3)], f32(3)),
    ("take", (), [f16([5, 6]), i32([[1, 1], [0, 1]])], f16([[6, 6], [5, 6]])),
    ("scatter_add", (), [i8([1, 127]), i32([1, 1, 0]), i8([1, 2, 3])], i8([4, -126])),
    ("reduce", ("add", (0,)), [f32([1e8, 1, -1e8])], f32(1)),
    ("reduce", ("add", (0, 1)), [u8([[200], [100]])], u8(44)),
    ("reduce", ("multiply", (0,)), [f32([[]]).T], f32([1])),
    ("reduce", ("bitwise_and", (0,)), [u8([])], u8(255)),
    ("reduce", ("bitwise_or", (1,)), [SIX > 4], np.array([False, True])),
    ("reduce", ("minimum", (0,)), [f64([1, nan, 0])], f64(nan)),
    ("scan", ("multiply", 1), [SIX], i32([[0, 0, 0], [3, 12, 60]])),
    ("recur", (0,), [f32([nan, 2, 3]), f32([1, 1, 1])], f32([1, 3, 10])),
    ("recur", (1,), [SIX, SIX], i32([[0, 1, 4], [3, 16, 85]])),
    ("matmul", (), [SIX, SIX.T], i32([[5, 14], [14, 50]])),
    ("matmul", (), [f32([[[0, 1]]]), f32([[[inf], [1]]])], f32([[[nan]]])),
    ("matmul", (), [f32([[]]), f32([[]]).T], f32([[0]])),
    ("floor_divide", (), [i8([-128, -7, 7]), i8([-1, 2, -2])], i8([-128, -4, -4])),
    ("remainder", (), [f32([-7, 4, 1]), f32([2, -2, 0])], f32([1, -0.0, nan])),
    ("pow", (), [i8([3, 0, -1]), i8([5, 0, 127])], i8([-13, 1, -1])),
    ("pow", (), [f64([-0.0, -inf, -1, 4]), f64(0.5)], f64([0, inf, nan, 2])),
    ("bitwise_left_shift", (), [i8(3), i8([-1, 7, 8])], i8([0, -128, 0])),
    ("bitwise_right_shift", (), [i8([-9, -9, 9, -9]), i8([-1, 8, 8, 1])], i8([-1, -1, 0, -5])),
    ("bitwise_right_shift", (), [u64(2**63), u64([63, 64])], u64([1, 0])),
    ("minimum", (), [f32([0.0, -0.0, nan, 1]), f32([-0.0, 0, 1, nan])], f32([0, -0.0, nan, nan])),
    ("maximum", (), [f32([0.0, -0.0, nan, 1]), f32([-0.0, 0, 1, nan])], f32([0, -0.0, nan, nan])),
    ("sign", (), [f32([-0.0, nan, -3, inf])], f32([-0.0, nan, -1, 1])),
    ("round", (), [f32([0.5, 1.5, -0.5])], f32([0, 2, -0.0])),
    ("floor", (), [i64(2**62 + 1)], i64(2**62 + 1)),
    ("mulhi", (), [u32(2**32 - 1), u32([2**32 - 1, 1])], u32([2**32 - 2, 0])),
    ("where", (), [np.array([True, False]), u8(1), u8([2, 3])], u8([1, 3])),
    ("cast", (), [f32([nan, inf, -200, -1.9, 127.5])], i8([0, 127, -128, -1, 127])),
    ("cast", (), [f64([2.0**64, 2.0**63, -1])], u64([2**64 - 1, 2**63, 0])),
    ("cast", (), [f32([nan, -0.0, 0.1])], np.array([True, False, True])),
    ("cast", (), [i32([257, -1])], u8([1, 255])),
    ("cast", (), [f64(1 + 2**-11 + 2**-40)], f16(1 + 2**-10)),
    ("cast", (), [2**80 + 2**56 + 1], f32(2**80 + 2**57)),
    ("cast", (), [-(2**80) - 2**56], f32(-(2**80))),
    ("cast", (), [1e30], i32(2**31 - 1)),
    ("checked", (3,), [i64([-3, -1, 2])], i32([0, 2, 2])),
    ("checked", (300,), [i8([-1])], i32([299])),
    ("multiply", (), [2**70, 2**70], 2**140),
    ("floor_divide", (), [-7, 2], -4),
    ("divide", (), [-1.0, 0.0], -inf),
    ("less", (), [2**70, 2**70 + 1], True),
    ("bitwise_invert", (), [True], False),
    ("cast", (), [10**400], inf),
]


@pytest.mark.parametrize(("op", "attrs", "inputs", "expected"), CASES, ids=[c[0] for c in CASES])
def test_a_node_has_its_specified_value(op, attrs, inputs, expected):
    found = value(op, *inputs, like=expected, attrs=attrs)
    if source(expected).weak:
        assert (type(found), found) == (type(expected), expected)
    else:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert repr(found.tolist()) == repr(expected.tolist())


@pytest.mark.parametrize(
    ("error", "op", "attrs", "inputs", "like"),
    [
        (sk.KernelFault, "floor_divide", (), [i8(1), i8([1, 0])], i8([0, 0])),
        (sk.KernelFault, "remainder", (), [1, 0], 0),
        (sk.KernelFault, "pow", (), [i32(1), i32(-1)], i32(0)),
        (sk.KernelFault, "checked", (3,), [i32(3)], i32(0)),
        (sk.KernelFault, "checked", (3,), [i32(-4)], i32(0)),
        (sk.KernelFault, "checked", (3,), [u64(2**64 - 1)], i32(0)),
        (sk.KernelFault, "take", (), [f32([1]), i32(-1)], f32(0)),
        (sk.KernelFault, "slice", ((0,), (-1,)), [f32([1, 2])], f32([0, 0])),
        (sk.LaunchError, "cast", (), [256], u8(0)),
        (sk.LaunchError, "pow", (), [2, -1], 0),
        (sk.LaunchError, "bitwise_left_shift", (), [2, -1], 0),
    ],
)
def test_a_fault_is_at_the_line_of_its_node(error, op, attrs, inputs, like):
    with pytest.raises(error) as caught:
        value(op, *inputs, like=like, attrs=attrs)
    assert caught.value.marks[0][0].snippet.startswith("Node(op,")


@pytest.mark.parametrize("op", MATHS)
@pytest.mark.parametrize("dtype", [f32, f64])
def test_maths_functions_agree_with_mpmath(op, dtype):
    true = {
        "logaddexp": lambda a, b: mpmath.log(mpmath.exp(a) + mpmath.exp(b)),
        "log2": lambda x: mpmath.log(x, 2),
        "pow": mpmath.power,
    }.get(op) or getattr(mpmath, op)
    arity = 2 if op in ("logaddexp", "atan2", "hypot", "pow") else 1
    xs = (np.random.default_rng(1).random((arity, 20)) + (op == "acosh")).astype(dtype)
    with mpmath.workprec(120):
        expected = dtype([float(true(*map(mpmath.mpf, each))) for each in xs.T.tolist()])
    is_judged_in_f64 = dtype is f64 and op.startswith("erf")
    limit = 5 if is_judged_in_f64 else 1 if dtype is f64 else 0
    assert worst_ulp(expected, value(op, *xs, like=expected)) <= limit


@sk.func
def ratio(a, b):
    return sk.f32(a // b)


def test_map_runs_the_helper_and_reports_its_faults():
    found = value("map", SIX, u8(2), like=f32(SIX), attrs=(ratio, None))
    assert found.tolist() == [[0, 0, 1], [1, 2, 2]]
    with pytest.raises(sk.KernelFault, match=r"(?s)Node\(op,.*a // b"):
        value("map", SIX, u8(0), like=f32(SIX), attrs=(ratio, None))


def test_a_loop_carries_state_and_stacks_its_other_outputs():
    counter, state, fixed = source(0), source(i32(0)), source(i32(0))
    scaled = Node("multiply", (state, fixed), (), state.dtype)
    added = Node("add", (scaled, Node("cast", (counter,), (), state.dtype)), (), state.dtype)
    body = Graph((counter, state, fixed), (added, state))
    inputs = source(i32(0)), source(i32(0))
    loop = Node("loop", inputs, (), state.dtype, (body, 3, 1))
    items = [Node("item", (loop,), shape, state.dtype, (k,)) for k, shape in enumerate([(), (3,)])]
    last, each = reference.run(Graph(inputs, tuple(items)), [np.array(1, i32), np.array(10, i32)])
    assert (last, each.tolist()) == (1012, [1, 10, 101])


def test_a_chain_of_ten_thousand_nodes():
    x = total = source(i32([0]))
    for _ in range(10_000):
        total = Node("add", (total, x), x.shape, x.dtype)
    assert reference.run(Graph((x,), (total,)), [i32([3])])[0] == 30_003


def strays(op, attrs, inputs, found):
    """Whether a result is beyond its leeway."""
    found = np.asarray(found)
    expected = value(op, *inputs, like=found, attrs=attrs)
    room = leeway(node_for(op, *inputs, like=found, attrs=attrs), inputs, expected, False, False)
    return differing(expected, found, room).any()


@pytest.mark.parametrize("op", ["add", "multiply"])
@pytest.mark.parametrize(
    "terms",
    [
        [1e8, 1, -1e8, 0.1],
        [3e38, 3e38, -3e38, -3e38],
        [1e30, 1e30, 1e-30, 1e-30],
        [1e-22, 1e-22, 1e20, 3],
        [1e-30, 1e-30, inf, 1],
        [1e30, 1e30, 0, 1],
        [-0.0, 0.0, nan, 1],
    ],
)
def test_every_order_of_a_reduction_is_within_its_leeway(op, terms):
    x, combine = f32(terms), getattr(np, op)
    with np.errstate(all="ignore"):
        for a, b, c, d in itertools.permutations(x):
            in_turn = combine(combine(combine(a, b), c), d)
            assert not strays("reduce", (op, (0,)), [x], in_turn)
            assert not strays("reduce", (op, (0,)), [x], combine(combine(a, b), combine(c, d)))


@pytest.mark.parametrize("scale", [0.9, 1.1, 1e-12, 1e12])
def test_a_recurrence_by_doubling_is_within_its_leeway(scale):
    a, b = np.random.default_rng(2).normal(size=(2, 64)).astype(f32)
    a *= f32(scale)
    factors, y = a.copy(), b.copy()
    with np.errstate(all="ignore"):
        for gap in (1, 2, 4, 8, 16, 32):
            y[gap:] = factors[gap:] * y[:-gap] + y[gap:]
            factors[gap:] = factors[gap:] * factors[:-gap]
    assert not strays("recur", (0,), [a, b], y)
    y[1] *= f32(1.001)
    assert strays("recur", (0,), [a, b], y)


def test_the_leeway_of_a_sum_does_not_hide_a_term():
    x = np.random.default_rng(3).uniform(0.5, 1, 40_000).astype(f32)
    total = f32(sum(map(Fraction, x.tolist())))
    assert not strays("reduce", ("add", (0,)), [x], x.sum())
    assert strays("reduce", ("add", (0,)), [x], total - x[-1])
    assert strays("reduce", ("add", (0,)), [np.ones(2**20, f32)], f32(2**20 - 1))
    assert strays("reduce", ("add", (0,)), [f32([inf, 1])], f32(nan))
