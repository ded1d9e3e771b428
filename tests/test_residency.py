"""A vector moves when it must and no more, and is never stale."""

import dataclasses
import gc
import itertools
import random
import threading

import numpy as np
import pytest

import breadth
import surak as sk
from devices import everywhere, on
from surak import Array, i32
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak.runtime import alternatives
from surak_conformance import emulation


@sk.kernel
def add(source: Array[i32], target: Array[i32]):
    i = sk.global_idx.x
    if i < len(target) and i < len(source):
        target[i] += source[i]


@sk.kernel
def count(measured: Array[i32], out: Array[i32]):
    out[0] = len(measured)


@sk.kernel(verify="off")
def stray(a: Array[i32], at: i32):
    a[0] = 99
    a[at] = 1


@dataclasses.dataclass(frozen=True)
class Watched(emulation.Emulator):
    """Counts for itself, so that a vector's own figures are not taken on trust."""

    room: int = 1 << 20
    live: dict = dataclasses.field(default_factory=dict)
    moved: list = dataclasses.field(default_factory=list)

    def _take(self, size, make):
        if sum(self.live.values()) + size > self.room:
            raise sk.Refusal("out of memory", (), "Free some.", feature="memory")
        self.live[buffer := make()] = size
        return buffer

    def allocate(self, size):
        return self._take(size, lambda: emulation.Emulator.allocate(self, size))

    def upload(self, data):
        buffer = self.allocate(len(data))
        self.memory.write(buffer, data.tobytes())
        self.moved.append(("up", len(data)))
        return buffer

    def download(self, buffer, into):
        self.moved.append(("down", len(into)))
        super().download(buffer, into)

    def release(self, buffer):
        del self.live[buffer]
        super().release(buffer)


def watched(name, **options):
    registry.provide(name, Gpu(backend := Watched("ptx", **options)))
    return backend


@pytest.fixture
def gpu(request):
    name = f"watched-{request.node.name}"
    return name, watched(name, room=4000)


def numbers(n=100):
    return np.arange(n, dtype=np.int32)


def test_a_chain_makes_one_upload_and_one_download(gpu):
    name, backend = gpu
    source, target = sk.vector(numbers()), sk.vector(numbers(50))
    for _ in range(5):
        add.over(50)(source, target, device=name)
    assert (target[49], source[49], target[1]) == (6 * 49, 49, 6)
    assert backend.moved == [("up", 400), ("up", 200), ("down", 200)]
    assert (source.transfers, target.transfers) == ((1, 0), (1, 1))
    assert np.array(target).tolist() == list(6 * numbers(50))
    add.over(50)(source, target, device=name)
    assert len(backend.moved) == 3, "reading made the device's copy stale"


@everywhere
def test_a_chain_is_right_and_moves_at_most_once_each_way(device):
    source, target = sk.vector(numbers(37)), sk.vector(numbers(37))
    for _ in range(4):
        add.over(37)(source, target)
    np.testing.assert_array_equal(target.numpy(), 5 * numbers(37))
    assert source.transfers in [(0, 0), (1, 0)]
    assert target.transfers in [(0, 0), (1, 1)]
    assert target.device == ("cpu" if device == "interp" else device)


@on("interp", "cpu", "opencl")
def test_memory_that_is_shared_is_never_copied(device):
    source, target = sk.vector(numbers(5000)), sk.zeros(5000, i32)
    add.over(5000)(source, target)
    np.testing.assert_array_equal(target, numbers(5000))
    assert source.transfers == target.transfers == (0, 0)


def test_zeros_and_untouched_arrays_are_not_sent(gpu):
    name, backend = gpu
    measured, out = sk.vector(numbers()), sk.zeros(1, i32)
    count.over(1)(measured, out, device=name)
    assert (out[0], measured.transfers, out.transfers) == (100, (0, 0), (0, 1))
    assert ("up", 400) not in backend.moved


def test_a_launch_runs_where_its_arguments_live(gpu, monkeypatch):
    name, _ = gpu
    there, here = sk.vector(numbers(), device=name), sk.vector(numbers())
    assert (there.device, here.device) == (name, "cpu")
    add.over(100)(there, here)
    assert (here.device, here.transfers) == (name, (1, 0))
    add.over(100)(here, numbers(), device="cpu")
    assert here.device == name, "a read elsewhere moved it"
    monkeypatch.setenv("SURAK_DEVICE", "cpu")
    add.over(100)(there, here)
    assert (here.device, here[5], there.to("cpu").device) == ("cpu", 15, "cpu")


def test_a_view_stays_current_while_it_lives(gpu):
    name, _ = gpu
    ones, v = sk.vector([1] * 4), sk.vector([0] * 4)
    add.over(4)(ones, v, device=name)
    tail = v.numpy()[2:]
    tail[0] = 10
    add.over(4)(ones, v, device=name)
    assert tail.tolist() == [11, 2]
    tail[1] = 20
    del tail
    for _ in range(3):
        add.over(4)(ones, v, device=name)
    assert (list(v), v.transfers) == ([5, 5, 14, 23], (3, 3))


def test_a_vector_and_a_view_of_it_are_known_to_overlap(device):
    v = sk.vector(numbers(8))
    with pytest.raises(sk.LaunchError, match="overlap in part"):
        add.over(7)(v.numpy()[1:], v)
    add.over(8)(v.numpy(), v)
    add.over(8)(v, v)
    assert list(v) == list(4 * numbers(8))


@pytest.mark.parametrize("seed", range(breadth.count(6, campaign=200)))
def test_any_order_of_uses_agrees_with_a_plain_array(seed):
    backends = [watched(f"watched-{seed}-{k}") for k in range(2)]
    devices = ["cpu", "interp", f"watched-{seed}-0", f"watched-{seed}-1"]
    rng, views = random.Random(seed), {}
    vectors = [sk.vector(numbers(5)), sk.zeros(5, i32), sk.vector(numbers(5), pinned=True)]
    plain = [np.array(v) for v in vectors]
    for step in range(60):
        a, b, at = rng.randrange(3), rng.randrange(3), rng.randrange(5)
        match rng.choice("launch launch launch set view poke drop move read".split()):
            case "launch":
                add.over(5)(vectors[a], vectors[b], device=rng.choice([*devices, None]))
                plain[b] += plain[a]
            case "set":
                vectors[a][at] = plain[a][at] = step
            case "view":
                views[a] = vectors[a].numpy()[::-1]
            case "poke" if a in views:
                views[a][at] = plain[a][4 - at] = -step
            case "drop":
                views.pop(a, None)
            case "move":
                vectors[a].to(rng.choice(devices))
            case "read":
                assert list(vectors[a]) == list(plain[a])
        assert all((view[::-1] == plain[k]).all() for k, view in views.items())
    assert [list(v) for v in vectors] == [list(p) for p in plain]
    del vectors
    assert not any(backend.live for backend in backends)


def test_memory_is_freed_as_soon_as_it_is_stale_or_dropped(gpu):
    name, backend = gpu
    gc.disable()
    try:
        a, b = sk.vector(numbers(), device=name), sk.vector(numbers(10), device=name)
        add.over(10)(a, b)
        assert sorted(backend.live.values()) == [40, 400]
        b[0] = 1
        assert list(backend.live.values()) == [400]
        del a
        assert not backend.live
    finally:
        gc.enable()


def test_running_out_of_memory_loses_nothing(gpu):
    name, backend = gpu
    kept, large = sk.vector(numbers(600)), sk.vector(numbers(600))
    add.over(600)(kept, kept, device=name)
    with pytest.raises(sk.Refusal, match="memory"):
        add.over(600)(large, kept)
    with pytest.raises(sk.Refusal, match="memory"):
        large.to(name)
    assert (large.device, list(backend.live.values())) == ("cpu", [2400])
    np.testing.assert_array_equal(np.array(kept), 2 * numbers(600))
    cycle = [kept]
    cycle.append(cycle)
    del kept, cycle
    assert list(large.to(name)) == list(numbers(600))


def test_the_host_running_out_is_a_refusal():
    with pytest.raises(sk.Refusal, match="no room") as caught:
        sk.zeros(2**60, i32)[0]
    assert (caught.value.feature, caught.value.file) == ("memory", __file__)


@everywhere
def test_after_a_fault_every_reader_sees_the_same_contents(device):
    v, seen = sk.vector(numbers(4)), sk.zeros(4, i32)
    for _ in range(2):  # with a current copy on the host, and with none
        with pytest.raises(sk.KernelFault):
            stray.over(1)(v, 4)
        seen = sk.zeros(4, i32)
        add.over(4)(v, seen)
        assert list(seen) == list(v)
        add.over(4)(v, v)


@on("vulkan")
def test_a_launch_that_the_driver_cuts_short_changes_no_vector(device, monkeypatch):
    monkeypatch.setattr(alternatives, "add", lambda *_: None)  # which would probe every device

    @sk.kernel
    def spin(a: Array[i32], trips: i32):
        for k in range(trips):
            a[0] = a[0] * 3 + k

    v = sk.vector([1])
    spin.over(1)(v, 2)
    try:
        spin.over(1)(v, 70_000)
    except sk.Refusal as refusal:
        assert (refusal.feature, v[0]) == ("long loops", 10)
    else:
        pytest.skip("this driver does not cap loops")


@on("emulated-ptx", "vulkan", "webgpu", by_default=["webgpu"])
def test_more_vectors_than_buffers_stay_on_the_device(device, load):
    names = [f"a{k}" for k in range(40)]
    lines = "; ".join(f"{b}[0] = {a}[0] + 1" for a, b in itertools.pairwise(names))
    module = load(f"@sk.kernel\ndef k({', '.join(f'{n}: Array[u8]' for n in names)}):\n    {lines}")
    vectors = [sk.vector([7, 8, 9], sk.u8) for _ in names]
    for _ in range(2):
        module.k.over(1)(*vectors)
    assert [list(v) for v in vectors] == [[7 + k, 8, 9] for k in range(40)]
    assert all(v.transfers <= (1, 1) for v in vectors)


def test_threads_may_read_one_vector_on_several_devices_at_once(gpu):
    name, _ = gpu
    source, outs = sk.vector(numbers(9)), [np.zeros(9, np.int32) for _ in range(4)]
    add.over(9)(source, source, device=name)

    def work(out, device):
        for _ in range(5):
            add.over(9)(source, out, device=device)

    pairs = zip(outs, ["cpu", "interp", "cpu", name], strict=True)
    threads = [threading.Thread(target=work, args=pair) for pair in pairs]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all((out == 10 * numbers(9)).all() for out in outs)
    assert source.transfers == (1, 1)


@everywhere
def test_an_empty_vector_can_be_launched_and_moved(device):
    empty, out = sk.zeros(0, i32, device=device), sk.vector([5])
    add.over(1)(empty, out)
    add.over(1)(out, empty)
    assert (list(empty), list(out), empty.numpy().shape) == ([], [5], (0,))


@pytest.mark.parametrize("shape", [-1, (), (1, 2, 3, 4), 1.5, "3", None, (2, -1)])
def test_a_bad_shape_is_an_error_on_the_callers_line(shape):
    with pytest.raises(sk.LaunchError) as caught:
        sk.zeros(shape, i32)
    assert caught.value.file == __file__


def test_zeros_that_have_been_written_anywhere_are_sent(gpu):
    (name, _), ones = gpu, sk.vector([1])
    watched(other := f"{name}-other")
    add.over(1)(numbers(1), numbers(1), device="cpu")  # so that there is a shortcut to take
    for first in (other, "cpu"):
        v = sk.zeros(1, i32)
        for device in (first, name):
            add.over(1)(sk.vector(ones), v, device=device)
        assert v[0] == 2


def test_moving_frees_the_copies_on_other_devices(gpu):
    name, backend = gpu
    watched(other := f"{name}-other")
    v = sk.vector(numbers(), device=name).to(other)
    assert not backend.live and list(v) == list(numbers())


def test_the_copy_that_a_failed_launch_read_goes_stale_like_any_other(gpu):
    @sk.kernel(verify="off")
    def pick(source: Array[i32], at: i32, out: Array[i32]):
        out[0] = source[at]

    (name, _), v, out = gpu, sk.vector([1]), numbers(1)
    for _ in range(2):  # the second takes the shortcut
        add.over(1)(v, v, device="cpu")
    with pytest.raises(sk.KernelFault):
        pick.over(1)(v, 1, out, device=name)
    add.over(1)(v, v, device="cpu")
    pick.over(1)(v, 0, out, device=name)
    assert out[0] == 8
