"""Fence-then-atomic orders before atomic-then-fence, and nothing less does."""

import itertools
import random

import numpy as np
import pytest

import breadth
import surak as sk
from surak import Array, i32

FENCES = {"none": "pass", "block": "sk.fence_block()", "device": "sk.fence_device()"}

MESSAGE = """
@sk.kernel(verify="off")
def k(data: Array[i32], flags: Array[i32], out: Array[i32], writer: i32, reader: i32):
    g = sk.global_idx.x
    if g == writer:
        {early}
        data[0] = 42
        {release}
        sk.atomic_exch(flags, 0, 1)
        {late}
    if g == reader:
        {too_soon}
        if sk.atomic_add(flags, {flag}, 0) == 1:
            {acquire}
            out[0] = data[0]
            {too_late}
"""
SLOTS = ("early", "release", "late", "too_soon", "acquire", "too_late")


def races(launch):
    try:
        launch()
    except sk.KernelFault as error:
        if "race" not in error.cause:
            raise
        return True
    return False


def message(load, reader, flag=0, **fences):
    slots = {slot: FENCES[fences.get(slot, "none")] for slot in SLOTS}
    k = load(MESSAGE.format(flag=flag, **slots)).k
    data, flags, out = np.zeros(1, "i4"), np.array([0, 1], "i4"), np.zeros(1, "i4")
    raced = races(lambda: k[reader // 64 + 1, 64](data, flags, out, 1, reader, device="interp"))
    assert raced or out[0] == 42
    return raced


@pytest.mark.parametrize("reader", [2, 40, 70, 66_000])
@pytest.mark.parametrize(("release", "acquire"), list(itertools.product(FENCES, repeat=2)))
def test_message_passing(load, release, acquire, reader):
    enough = {"device"} if reader >= 64 else {"device", "block"}
    assert message(load, reader, release=release, acquire=acquire) != ({release, acquire} <= enough)


@pytest.mark.parametrize("reader", [2, 70, 66_000])
@pytest.mark.parametrize(("first", "second"), list(itertools.product(SLOTS[:3], SLOTS[3:])))
def test_fences_on_the_wrong_side(load, first, second, reader):
    raced = message(load, reader, **{first: "device", second: "device"})
    assert raced == ((first, second) != ("release", "acquire"))


@pytest.mark.parametrize("reader", [2, 70, 66_000])
def test_another_element_orders_nothing(load, reader):
    assert message(load, reader, flag=1, release="device", acquire="device")


LAST_BLOCK = """
@sk.kernel(verify="off")
def k(x: Array[i32], partial: Array[i32], count: Array[i32], out: Array[i32]):
    t, b = sk.thread_idx.x, sk.block_idx.x
    tile, is_last = sk.shared(i32, sk.block_dim.x), sk.shared(bool, 1)
    tile[t] = x[sk.global_idx.x]
    sk.barrier()
    if t == sk.block_dim.x - 1:
        total = 0
        for i in range(sk.block_dim.x):
            total += tile[i]
        partial[b] = total
    {gather}
    if t == 0:
        {release}
        is_last[0] = sk.atomic_add(count, 0, 1) == sk.grid_dim.x - 1
        {acquire}
    sk.barrier()
    if is_last[0]:
        for i in range(t, sk.grid_dim.x, sk.block_dim.x):
            sk.atomic_add(out, 0, partial[i])
"""


def last_block(load, grid, block, device, repeats=1, **changes):
    slots = {"gather": "sk.barrier()", "release": FENCES["device"], "acquire": FENCES["device"]}
    k = load(LAST_BLOCK.format(**slots | changes)).k
    x = np.random.default_rng(0).integers(0, 100, grid * block, np.int32)
    for _ in range(repeats):
        partial, count, out = np.zeros(grid, "i4"), np.zeros(1, "i4"), np.zeros(1, "i4")
        k[grid, block](x, partial, count, out, device=device)
        assert (out[0], count[0]) == (x.sum(), grid)


@pytest.mark.parametrize(("grid", "block"), breadth.rows([(1, 4), (7, 33), (600, 128)], 0, 2))
def test_the_last_block_reduces(load, device, grid, block):
    last_block(load, grid, block, device, 200 if device == "cpu" else 1)


@pytest.mark.parametrize(("grid", "block"), breadth.rows([(3, 40), (520, 128)], 0))
@pytest.mark.parametrize(
    "change",
    [
        *({side: FENCES[weak]} for side in ("release", "acquire") for weak in ("none", "block")),
        {"gather": "pass"},
        {"gather": "sk.subgroup_barrier()"},
    ],
    ids=str,
)
def test_the_last_block_races_with_less(load, grid, block, change):
    assert races(lambda: last_block(load, grid, block, "interp", **change))


def test_fences_may_diverge_and_need_no_blocks(load, device):
    k = load("""
    @sk.kernel
    def k(a: Array[i32]):
        g = sk.global_idx.x
        for _ in range(g % 3):
            sk.fence_device()
            a[g] += 1
    """).k
    a = np.zeros(100, "i4")
    k.over(100)(a)
    assert (a == np.arange(100) % 3).all()


def test_shared_flags_order_only_their_own_block(load):
    k = load("""
    @sk.kernel(verify="off")
    def k(data: Array[i32], writer: i32, reader: i32):
        flag = sk.shared(i32, 1)
        if sk.thread_idx.x == 0:
            flag[0] = 0
        sk.barrier()
        if sk.global_idx.x == writer:
            data[0] = 1
            sk.fence_device()
            sk.atomic_add(flag, 0, 1)
        if sk.global_idx.x == reader:
            sk.atomic_add(flag, 0, 1)
            sk.fence_device()
            data[0] = 2
    """).k
    for reader in (2, 66, 65_538):
        launch = k[reader // 64 + 1, 64]
        raced = races(lambda: launch(np.zeros(1, "i4"), 1, reader, device="interp"))  # noqa: B023
        assert raced == (reader != 2)


BARRIER, SUBGROUP, BLOCK_FENCE, DEVICE_FENCE, FLAG_0, FLAG_1, READ, WRITE = range(8)
STEPS = """
@sk.kernel(verify="off")
def k(program: Array2[i32], flags: Array[i32], a: Array[i32]):
    for step in range(program.shape[0]):
        what = program[step, 0]
        if what == 0:
            sk.barrier()
        elif what == 1:
            sk.subgroup_barrier()
        elif program[step, 1] == sk.global_idx.x:
            if what == 2:
                sk.fence_block()
            elif what == 3:
                sk.fence_device()
            elif what <= 5:
                sk.atomic_add(flags, what - 4, 1)
            elif what == 6:
                v = a[0]
            else:
                a[0] = step + 1
"""


def is_ordered(program):
    """Whether the first step comes before the last, in blocks of 4 and subgroups of 2."""
    since = {program[0][1]: 0}  # the step from which each thread comes after the first step
    for now, (what, who) in enumerate(program):
        if what in (BARRIER, SUBGROUP):
            size = 4 if what == BARRIER else 2
            since = {t: now for t in range(8) if t // size in {s // size for s in since}} | since
        elif what in (BLOCK_FENCE, DEVICE_FENCE):
            for i, j, k in itertools.combinations(range(now), 3):
                (fence, sender), put, got = program[i], program[j], program[k]
                scopes = (BLOCK_FENCE, DEVICE_FENCE) if sender // 4 == who // 4 else (DEVICE_FENCE,)
                if (
                    fence in scopes
                    and what in scopes
                    and since.get(sender, now) <= i
                    and put[0] in (FLAG_0, FLAG_1)
                    and (put[1], got) == (sender, (put[0], who))
                ):
                    since.setdefault(who, now)
    return program[-1][1] in since


def chain(rng):
    """Hand-overs from thread to thread, some of them damaged."""
    who = rng.randrange(8)
    first, last = rng.choice([(WRITE, READ), (READ, WRITE), (WRITE, WRITE)])
    start, steps = (first, who), []
    for _ in range(rng.randint(1, 3)):
        to, flag = rng.randrange(8), rng.choice([FLAG_0, FLAG_1])
        if rng.random() < 0.3:
            to = who ^ rng.choice([1, 1, 2])
            steps.append((rng.choice([BARRIER, SUBGROUP]), 0))
        else:
            release, acquire = rng.choices([BLOCK_FENCE, DEVICE_FENCE], [1, 4], k=2)
            steps += [(release, who), (flag, who), (flag, to), (acquire, to)]
        who = to
    for _ in range(rng.randint(0, 2)):
        step = (rng.randrange(READ), rng.randrange(8))
        if steps and rng.random() < 0.6:
            step = steps.pop(rng.randrange(len(steps)))
        steps.insert(rng.randint(0, len(steps)), step)
    return [start, *steps, (last, who)]


@pytest.mark.parametrize("count", breadth.part([120, 400, 10_000], 120))
def test_chains_against_a_brute_force_order(load, count):
    launch, rng, raced = load(STEPS).k[2, 4], random.Random(0), []

    def run(program):
        arrays = np.array(program, "i4"), np.zeros(2, "i4"), np.zeros(1, "i4")
        return races(lambda: launch(*arrays, device="interp:subgroup=2"))

    for program in [chain(rng) for _ in range(count)]:
        raced.append(run(program))
        assert raced[-1] != is_ordered(program), program
    assert 0.2 < np.mean(raced) < 0.8


@pytest.mark.parametrize("fence", [sk.fence_block, sk.fence_device])
def test_threads_may_make_different_numbers_of_fences(device, fence):
    @sk.kernel
    def count(out: Array[i32]):
        t = sk.thread_idx.x
        for _ in range(t):
            out[t] += 1
            fence()

    out = np.zeros(20, np.int32)
    count[1, 20](out)
    assert out.tolist() == list(range(20))
