"""The suite's inputs, with NumPy's answers and the work that each takes.

Bytes are counted as STREAM counts them: each array that must be read, once, and each that must be
written, once. Scratch arrays, second passes and a cache's reading of a line before it is written
count for nothing. Each of + - * /, a square root, a logarithm and an exponential is one operation.
"""

from dataclasses import dataclass

import numpy as np

from benchmarks.contenders import Problem
from benchmarks.workloads import arithmetic, atomics, fractals, images, matrices
from benchmarks.workloads.data import Inputs, blank

FIELDS = 8  # of a particle, of which the kernel reads these four
VX, VY, VZ, MASS = 3, 4, 5, 6


@dataclass(frozen=True)
class Case:
    size: str
    problem: Problem
    work: int  # bytes or float operations, whichever the row's limit is in


def _moving_all(size: str, problem: Problem) -> Case:
    arrays = [arg for arg in problem.args if isinstance(arg, np.ndarray)]
    return Case(size, problem, sum(array.nbytes for array in arrays))


def add(n: int) -> Case:
    x, y = Inputs().uniform((2, n))
    return _moving_all(f"{n:,}", Problem((x, y, blank(n)), x + y))


def copy(n: int) -> Case:
    x = Inputs().uniform(n)
    return _moving_all(f"{n:,}", Problem((x, blank(n)), x))


def triad(n: int) -> Case:
    a, (x, y) = np.float32(2.5), Inputs().uniform((2, n))
    return _moving_all(f"{n:,}", Problem((a, x, y, blank(n)), x + a * y))


def dot(n: int) -> Case:
    x, y = Inputs().whole_floats((2, n))
    expected = np.array([(x * y).sum(dtype=np.float64)])
    return _moving_all(f"{n:,}", Problem((x, y, np.zeros(1, np.float32)), expected))


def total(n: int) -> Case:
    x = Inputs().whole_floats(n)
    return _moving_all(f"{n:,}", Problem((x, blank(1)), np.array([x.sum(dtype=np.float64)])))


def greatest(n: int) -> Case:
    x = Inputs().uniform(n, -3, -2)
    x[-3] = -1  # late, alone and below zero, so that a short loop or a start from zero is wrong
    return _moving_all(f"{n:,}", Problem((x, blank(1)), x.max(keepdims=True)))


def scan(n: int) -> Case:
    x = Inputs().whole_floats(n)
    return _moving_all(f"{n:,}", Problem((x, blank(n)), np.cumsum(x)))


def matmul(n: int) -> Case:
    return Case(f"{n} x {n}", matrices.matmul_problem(n, n, n), 2 * n**3)


def transpose(n: int) -> Case:
    a = Inputs().uniform((n, n))
    return _moving_all(f"{n} x {n}", Problem((a, blank((n, n))), a.T.copy()))


def conv2d(n: int, fastmath: bool = False) -> Case:
    inputs, radius, width = Inputs(), images.RADIUS, images.WIDTH
    image, weights = inputs.uniform((n, n)), inputs.uniform((width, width))
    padded, expected = np.pad(image, radius, "edge"), np.zeros_like(image)
    for (j, i), weight in np.ndenumerate(weights):
        expected += weight * padded[j : j + n, i : i + n]
    problem = Problem((image, weights, blank((n, n))), expected, tolerance=2e-6 * fastmath)
    return Case(f"{n} x {n}, {width} x {width}, clamped", problem, 2 * width**2 * n**2)


def stencil(n: int) -> Case:
    return _moving_all(f"{n} x {n}, 5 points", images.stencil_problem(n, n))


def mandelbrot(n: int, fastmath: bool = False) -> Case:
    left, top, pixel = np.float32(-2), np.float32(-1.5), np.float32(3 / n)
    offsets, zero = np.arange(n, dtype=np.float32) * pixel, np.zeros(1, np.float32)
    steps = fractals.escape_steps(zero, zero, left + offsets, (top + offsets)[:, None])
    problem = Problem((left, top, pixel, blank((n, n), np.int32)), steps)
    if fastmath:  # an orbit at the set's edge is chaotic, so one rounding changes its length
        problem = problem.allowing(strays=0.004)
    return Case(f"{n} x {n}, {fractals.STEPS} steps", problem, 8 * int(steps.sum()))


def n_body(n: int, fastmath: bool = False) -> Case:
    inputs = Inputs()
    positions, mass = inputs.uniform((3, n), -1, 1), inputs.uniform(n, 0.5, 1.5)
    expected = arithmetic.n_body_numpy(positions, mass)
    problem = Problem((*positions, mass, blank((3, n))), expected)
    if fastmath:  # pulls cancel, so the error is not in proportion to each result
        problem = problem.allowing(error=1e-5 * float(abs(expected).max()))
    return Case(f"{n:,} bodies", problem, 18 * n**2)


def black_scholes(n: int) -> Case:
    inputs = Inputs()
    options = inputs.uniform(n, 5, 30), inputs.uniform(n, 1, 100), inputs.uniform(n, 0.25, 10)
    given = (np.float32(0.02), np.float32(0.3), *options)
    expected = arithmetic.black_scholes_numpy(*given)
    problem = Problem((*given, blank(n), blank(n)), *expected, tolerance=2e-5)
    return Case(f"{n:,} options", problem, 55 * n)


def histogram(n: int) -> Case:
    return _moving_all(f"{n:,} u8, {atomics.BINS} bins", atomics.histogram_problem(n))


def _shuffled(n: int) -> tuple[np.ndarray, np.ndarray]:
    return Inputs().uniform(n), np.random.default_rng(1).permutation(n).astype(np.int32)


def gather(n: int) -> Case:
    x, index = _shuffled(n)
    return _moving_all(f"{n:,}, shuffled", Problem((x, index, blank(n)), x[index]))


def scatter(n: int) -> Case:
    (x, index), expected = _shuffled(n), blank(n)
    expected[index] = x
    return _moving_all(f"{n:,}, shuffled", Problem((x, index, blank(n)), expected))


def sort(n: int) -> Case:
    keys = Inputs().integers(n, 2**32, np.uint32).view(np.int32)
    return _moving_all(f"{n:,} i32", Problem((keys, blank(n, np.int32)), np.sort(keys)))


def _energies(columns: np.ndarray) -> np.ndarray:
    vx, vy, vz = columns[VX], columns[VY], columns[VZ]
    return 0.5 * columns[MASS] * (vx * vx + vy * vy + vz * vz)


def aos(n: int) -> Case:
    """Every field counts as read, since each shares a cache line with one that is."""
    records = Inputs().uniform((n, FIELDS))
    return _moving_all(f"{n:,}, 4 fields of 8", Problem((records, blank(n)), _energies(records.T)))


def soa(n: int) -> Case:
    columns = Inputs().uniform((FIELDS, n))
    problem = Problem((columns, blank(n)), _energies(columns))
    return Case(f"{n:,}, 4 fields of 8", problem, 5 * columns[0].nbytes)


def round_trip(n: int) -> Case:
    """The array goes to the device, has its first element raised by one, and comes back."""
    x = Inputs().uniform(n)
    expected = x.copy()
    expected[0] += 1
    return Case(f"{n:,}, there and back", Problem((x,), expected), 2 * x.nbytes)
