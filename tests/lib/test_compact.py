"""`compact`, against NumPy's masks."""

import numpy as np

import surak as sk
from devices import EXECUTABLE, on
from surak import f32, lib, u8

mostly_cpu = on(*EXECUTABLE, by_default=["cpu"])
rarely = on(*EXECUTABLE, by_default=["interp"])


def check(x, mask):
    np.testing.assert_array_equal(lib.compact(x, mask), x[mask], strict=True)


@on(*EXECUTABLE, by_default=["interp", "cpu"])
def test_a_mask_of_any_length(device):
    for n in [0, 1, 301] + [31, 32, 33, 2048, 2049, 20_003] * (device != "emulated-ptx"):
        check(np.arange(n, dtype=np.int32), np.random.default_rng(n).random(n) < 0.6)


@mostly_cpu
def test_none_all_few_and_clumps(device):
    x = np.arange(300 if device == "emulated-ptx" else 5000, dtype=np.int32)
    for mask in (x < 0, x >= 0, x == 0, x == x[-1], x % 997 == 31, x % 1000 < 128, x < 256):
        check(x, mask)


@sk.record
class Particle:
    kind: u8
    mass: f32


@sk.func
def is_heavy(particle):
    return particle.mass > 0.5


@rarely
def test_records_by_a_predicate(device):
    particles = np.zeros(300, sk.dtype(Particle))
    particles["kind"], particles["mass"] = np.arange(300), np.random.default_rng(0).random(300)
    heavy = lib.compact(sk.vector(particles, Particle), is_heavy)
    assert heavy.numpy().tolist() == particles[particles["mass"] > 0.5].tolist()


@sk.func
def divides_60(n):
    return 60 % n == 0


@rarely
def test_the_predicate_sees_only_the_elements(device):
    """Padding with zeros would divide by one."""
    kept = lib.compact(np.arange(1, 14, dtype=np.int32), divides_60)
    assert kept.tolist() == [1, 2, 3, 4, 5, 6, 10, 12]


@on("cpu", "opencl", "vulkan", "webgpu", by_default=[])
def test_many_millions(device):
    x = np.random.default_rng(0).random(20_000_003, np.float32)
    check(x, x < 0.3)
    check(x, x < 1e-6)
