"""The model of whole kernels tells its findings apart, by the rules of the manual."""

import itertools
import math
import random

import pytest

from surak_conformance.kernels.build import literal, operation
from surak_models.kernels import tree
from surak_models.kernels.execute import execute
from surak_models.kernels.findings import Findings, Kind, Malformed
from surak_models.kernels.memory import READ, Memory, Touch, conflict
from surak_models.kernels.tree import Assign, Barrier, For, If, Name, Subgroup

T, B = tree.Id("i32", "thread_idx.x"), tree.Id("i32", "block_idx.x")
K, X = Name("i32", "k"), Name("i32", "x")
TYPES = (
    tree.Aggregate("P", "record", ("i32", "i32")),
    tree.Aggregate("E", "record", ()),
    tree.Aggregate("V", "variant", ("E", "P")),
)
ARRAYS = (
    tree.ArrayArgument("a", "i32", (4,), (1,), (0,) * 4, True),
    tree.ArrayArgument("f", "f32", (1,), (1,), (0.0,), True),
    tree.ArrayArgument("p", "P", (1,), (1,), ((0, 0),), True),
    tree.ArrayArgument("v", "V", (1,), (1,), ((0, ()),), True),
    tree.Alias("again", "a"),
)


def number(x):
    return x if isinstance(x, tree.Expression) else literal("i32", x)


def at(index, array="a", t="i32"):
    return tree.Element(t, array, (number(index),))


def put(place, value):
    return Assign(place, number(value))


def get(place):
    return Assign(Name(place.type, f"got_{place.type}"), place)


def only(thread, *body, who=T):
    return If(operation("==", who, thread), body)


def atomic(name, value, place=None):
    place = place or at(0)
    return tree.Atomic(place.type, name, place, (number(value),))


def update(*arguments):
    return tree.Discard(atomic(*arguments))


def run(*body, grid=1, trap=False):
    """Blocks of four threads, in subgroups of two."""
    case = tree.Case(tree.Launch((grid,), (4,)), ARRAYS, body, aggregates=TYPES, trap=trap)
    return execute(case, subgroup_size=2, most_steps=50)


F, P = at(0, "f", "f32"), at(0, "p", "P")
FIRST, SECOND = tree.Part("i32", P, 0), tree.Part("i32", P, 1)
TILE = tree.Declare("tile", "shared", "i32", (4,))
LANES = Subgroup("barrier")
NAN = literal("f32", math.nan)
FOREVER = tree.While(literal("bool", 1), (put(X, 0),))
OVERFLOW = put(X, operation("+", T, 2**31 - 2))


def pair(offset):
    return operation("^", T, offset)


ONE_BLOCK = {
    "each its own element": ([put(at(T), T), get(at(T))], []),
    "stores of different values": ([put(at(0), T)], ["RACE"]),
    "stores of one computed value": ([put(at(0), operation("//", T, 9))], []),
    "one value, after another": ([only(0, put(at(0), 1)), put(at(0), 2)], ["RACE"]),
    "one value, then another after a barrier": ([put(at(0), 1), Barrier(), put(at(0), 2)], []),
    "the value that another replaced": (
        [only(0, put(at(0), 1), put(at(0), 2)), only(1, put(at(0), 1))],
        ["RACE"],
    ),
    "zeros of two signs": (
        [only(0, Assign(F, literal("f32", 0.0))), only(1, Assign(F, literal("f32", -0.0)))],
        ["RACE"],
    ),
    "a read before a store": ([only(0, get(at(0))), only(3, put(at(0), 0))], ["RACE"]),
    "a read after a store": ([only(0, put(at(0), 0)), only(3, get(at(0)))], ["RACE"]),
    "many reads, and the last reader stores": ([get(at(0)), only(3, put(at(0), 1))], ["RACE"]),
    "an array passed twice": ([put(at(T), 1), get(at(pair(1), "again"))], ["RACE"]),
    "a barrier between": ([put(at(T), T), Barrier(), get(at(pair(2)))], []),
    "a subgroup's barrier, within it": ([put(at(T), T), LANES, get(at(pair(1)))], []),
    "a subgroup's barrier, beyond it": ([put(at(T), T), LANES, get(at(pair(2)))], ["RACE"]),
    "a vote orders nothing": (
        [put(at(T), T), Subgroup("any", None, (literal("bool", 1),)), get(at(pair(1)))],
        ["RACE"],
    ),
    "two fields": ([only(0, put(FIRST, 1)), only(1, put(SECOND, 2))], []),
    "a field and the whole": ([only(0, put(SECOND, 1)), only(1, get(P))], ["RACE"]),
    "atomics that commute": ([update("add", T), update("sub", 1)], []),
    "atomics that do not": ([update("add", T), update("max", 1)], ["SCHEDULE"]),
    "an atomic's result": ([put(X, atomic("add", 1))], ["SCHEDULE"]),
    "a sum of floats": ([update("add", literal("f32", 0.1), F)], ["SCHEDULE"]),
    "an atomic and a read": ([update("add", 1), only(0, get(at(0)))], ["RACE"]),
    "past the end": ([get(at(operation("+", T, 1)))], ["OUT_OF_BOUNDS"]),
    "a negative literal": ([get(at(-4))], []),
    "a negative index": ([get(at(operation("-", T, 1)))], ["OUT_OF_BOUNDS"]),
    "a zero divisor": ([put(X, operation("//", 1, T))], ["FAULT"]),
    "a zero step": ([For(K, (T, T, T), ())], ["FAULT"]),
    "a field of another case": ([get(tree.Part("i32", at(0, "v", "V"), 0, 1))], ["FAULT"]),
    "an overflow that wraps": ([OVERFLOW], []),
    "a barrier that some skip": ([only(0, Barrier())], ["DIVERGENT_BARRIER"]),
    "two barriers": ([If(operation("<", T, 2), (Barrier(),), (Barrier(),))], ["DIVERGENT_BARRIER"]),
    "one barrier on different trips": (
        [For(K, (number(4),), (only(T, Barrier(), who=K),))],
        ["DIVERGENT_BARRIER"],
    ),
    "a whole subgroup": ([If(operation("<", T, 2), (LANES,))], []),
    "part of a subgroup": ([If(operation("<", T, 3), (LANES,))], ["DIVERGENT_BARRIER"]),
    "a fault is no divergence": ([tree.Assert(T), LANES, Barrier(), put(at(0), T)], ["FAULT"]),
    "unwritten": ([TILE, only(0, put(at(0, "tile"), 1)), get(at(T, "tile"))], ["UNWRITTEN"]),
    "no end": ([only(2, FOREVER), Barrier()], ["OUT_OF_STEPS"]),
    "a NaN's bits": ([put(X, tree.Bitcast("i32", NAN))], ["NAN_BITS"]),
    "several kinds": (
        [TILE, get(at(T, "tile")), put(at(0), T), only(2, get(at(9))), only(0, Barrier())],
        ["UNWRITTEN", "RACE", "DIVERGENT_BARRIER", "OUT_OF_BOUNDS"],
    ),
}


@pytest.mark.parametrize("name", ONE_BLOCK)
def test_findings_in_one_block(name):
    body, kinds = ONE_BLOCK[name]
    result = run(*body)
    assert [kind.name for kind in result.findings] == kinds
    assert result.is_specified == (set(kinds) <= {"FAULT", "OUT_OF_BOUNDS"})


def test_a_barrier_orders_no_other_block():
    body = only(0, put(at(T), 1), who=B), Barrier(), get(at(T))
    assert not run(*body).findings
    assert list(run(*body, grid=2).findings) == [Kind.RACE]


def test_each_block_has_its_own_shared_memory_and_goes_on_after_another_faults():
    first = only(0, put(at(T, "tile"), 1), get(at(9)), who=B)
    findings = run(TILE, first, get(at(T, "tile")), grid=2).findings
    assert list(findings) == [Kind.OUT_OF_BOUNDS, Kind.UNWRITTEN]


def test_trap_makes_overflow_a_fault_also_in_a_sum():
    total = Subgroup("reduce_add", X, (number(2**30),))
    assert not run(total).faults
    assert run(total, trap=True).faults and run(OVERFLOW, trap=True).faults


def test_an_unassigned_name_is_no_finding():
    with pytest.raises(Malformed, match="x is unassigned"):
        run(put(at(T), X))


def is_unordered(a, b):
    """Of two moments: (block, barriers, subgroup, its barriers, thread)."""
    if a[0] != b[0]:
        return True
    return a[1] == b[1] and (a[2] != b[2] or (a[3] == b[3] and a[4] != b[4]))


def test_memory_finds_what_comparing_every_pair_of_touches_does():
    rng, seen = random.Random(0), set()
    touches = [READ, Touch("atomic"), *(Touch(k, n) for k in ("store", "atomic") for n in "12")]
    for _ in range(4000):
        sizes = [rng.choice((1, 1, 2, 3)) for _ in range(5)]
        moments = sorted(tuple(map(rng.randrange, sizes)) for _ in range(rng.randint(2, 6)))
        some = rng.sample(touches, 2)
        history = [(rng.choice(some), moment) for moment in moments]
        memory = Memory("a", (1,), {}, Findings())
        for touch, moment in history:
            memory.write("i32", (0,), moment, 0, touch)
        pairs = itertools.combinations(history, 2)
        wanted = {conflict(a, b) for (a, then), (b, now) in pairs if is_unordered(then, now)}
        assert set(memory.findings) == wanted - {None}, history
        seen.add(frozenset(memory.findings))
    assert len(seen) == 4
