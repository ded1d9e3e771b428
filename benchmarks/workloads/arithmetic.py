"""Floating-point work in which every thread takes the same path."""

import math

import numpy as np

import surak as sk
from benchmarks.contenders import Problem, two_functions
from benchmarks.model import Setup, Trial, Workload
from benchmarks.peers.numba import NUMBA, inline, parallel, prange
from benchmarks.workloads.data import BLOCK, Inputs, blank, blocks
from surak import Array, Array2, f32, f64

# The polynomial for the normal distribution in Abramowitz and Stegun, 26.2.17.
P = 0.2316419
B1, B2, B3, B4, B5 = 0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429
PEAK_DENSITY = 1 / math.sqrt(2 * math.pi)

SOFTENING = 0.01


@sk.func
def normal_cdf(d: f32) -> f32:
    k = 1.0 / (1.0 + P * abs(d))
    series = k * (B1 + k * (B2 + k * (B3 + k * (B4 + k * B5))))
    tail = PEAK_DENSITY * sk.exp(-0.5 * d * d) * series
    return 1.0 - tail if d > 0.0 else tail


@sk.kernel
def black_scholes_kernel(
    rate: f32,
    volatility: f32,
    spot: Array[f32],
    strike: Array[f32],
    years: Array[f32],
    call: Array[f32],
    put: Array[f32],
) -> None:
    i = sk.global_idx.x
    s, x, t = spot[i], strike[i], years[i]
    spread = volatility * sk.sqrt(t)
    d1 = (sk.log(s / x) + (rate + 0.5 * volatility * volatility) * t) / spread
    n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
    discounted = x * sk.exp(-rate * t)
    call[i] = s * n1 - discounted * n2
    put[i] = discounted * (1.0 - n2) - s * (1.0 - n1)


@inline
def normal_cdf_numba(d):
    f = np.float32
    k = f(1) / (f(1) + f(P) * abs(d))
    series = k * (f(B1) + k * (f(B2) + k * (f(B3) + k * (f(B4) + k * f(B5)))))
    tail = f(PEAK_DENSITY) * math.exp(f(-0.5) * d * d) * series
    return f(1) - tail if d > f(0) else tail


@parallel
def black_scholes_numba(rate, volatility, spot, strike, years, call, put):
    one, half = np.float32(1), np.float32(0.5)
    for i in prange(len(spot)):
        s, x, t = spot[i], strike[i], years[i]
        spread = volatility * math.sqrt(t)
        d1 = (math.log(s / x) + (rate + half * volatility * volatility) * t) / spread
        n1, n2 = normal_cdf_numba(d1), normal_cdf_numba(d1 - spread)
        discounted = x * math.exp(-rate * t)
        call[i] = s * n1 - discounted * n2
        put[i] = discounted * (one - n2) - s * (one - n1)


def normal_cdf_numpy(d: np.ndarray) -> np.ndarray:
    series = np.polyval([B5, B4, B3, B2, B1, 0], 1 / (1 + P * abs(d)))
    tail = PEAK_DENSITY * np.exp(-d * d / 2) * series
    return np.where(d > 0, 1 - tail, tail)


def black_scholes_numpy(*args: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rate, volatility, s, x, t = (arg.astype(np.float64) for arg in args)
    spread = volatility * np.sqrt(t)
    d1 = (np.log(s / x) + (rate + volatility**2 / 2) * t) / spread
    discounted = x * np.exp(-rate * t)
    call = s * normal_cdf_numpy(d1) - discounted * normal_cdf_numpy(d1 - spread)
    return call, call - s + discounted


def black_scholes(setup: Setup) -> Trial:
    n, inputs = setup.size(2**22, 2**10), Inputs()
    options = inputs.uniform(n, 5, 30), inputs.uniform(n, 1, 100), inputs.uniform(n, 0.25, 10)
    given = (np.float32(0.02), np.float32(0.3), *options)
    problem = Problem((*given, blank(n), blank(n)), *black_scholes_numpy(*given), tolerance=2e-5)
    launch = black_scholes_kernel.over(n)
    return two_functions(f"{n:,} options", problem, launch, black_scholes_numba)


@sk.kernel
def n_body_kernel(
    x: Array[f32], y: Array[f32], z: Array[f32], mass: Array[f32], out: Array2[f32]
) -> None:
    i = sk.global_idx.x
    xi, yi, zi = x[i], y[i], z[i]
    ax, ay, az = 0.0, 0.0, 0.0
    for j in range(len(x)):
        dx, dy, dz = x[j] - xi, y[j] - yi, z[j] - zi
        squared = dx * dx + dy * dy + dz * dz + SOFTENING
        pull = mass[j] / (squared * sk.sqrt(squared))
        ax += dx * pull
        ay += dy * pull
        az += dz * pull
    out[0, i] = ax
    out[1, i] = ay
    out[2, i] = az


@parallel
def n_body_numba(x, y, z, mass, out):
    for i in prange(len(x)):
        xi, yi, zi = x[i], y[i], z[i]
        ax, ay, az = np.float32(0), np.float32(0), np.float32(0)
        for j in range(len(x)):
            dx, dy, dz = x[j] - xi, y[j] - yi, z[j] - zi
            squared = dx * dx + dy * dy + dz * dz + np.float32(SOFTENING)
            pull = mass[j] / (squared * math.sqrt(squared))
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[0, i] = ax
        out[1, i] = ay
        out[2, i] = az


def n_body_numpy(positions: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Adds the bodies one by one, as the kernels do, so that the check can be exact."""
    total = np.zeros_like(positions)
    for j in range(len(mass)):
        d = positions[:, j, None] - positions
        squared = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + SOFTENING
        total += d * (mass[j] / (squared * np.sqrt(squared)))
    return total


def n_body(setup: Setup) -> Trial:
    n, inputs = setup.size(4096, 64), Inputs()
    positions, mass = inputs.uniform((3, n), -1, 1), inputs.uniform(n, 0.5, 1.5)
    problem = Problem((*positions, mass, blank((3, n))), n_body_numpy(positions, mass))
    return two_functions(f"{n:,} bodies", problem, n_body_kernel.over(n), n_body_numba)


@sk.kernel
def polynomial_kernel(x: Array[f64], out: Array[f64]) -> None:
    i = sk.global_idx.x
    if i < len(x):
        v = x[i]
        total = 0.0
        for power in range(16, -1, -1):
            total = total * v + f64(power + 1)
        out[i] = total


@parallel
def polynomial_numba(x, out):
    for i in prange(len(x)):
        v = x[i]
        total = 0.0
        for power in range(16, -1, -1):
            total = total * v + (power + 1)
        out[i] = total


def polynomial(setup: Setup) -> Trial:
    n = setup.size(8_000_009, 1001)
    x = Inputs().uniform(n, -1, 1, np.float64)
    problem = Problem((x, blank(n, np.float64)), np.polyval(np.arange(17.0, 0, -1), x))
    launch = polynomial_kernel[blocks(n), BLOCK]
    return two_functions(f"{n:,}, degree 16", problem, launch, polynomial_numba)


@sk.kernel
def sin_cos_kernel(x: Array[f32], out: Array[f32]) -> None:
    i = sk.global_idx.x
    out[i] = sk.sin(x[i]) * sk.cos(x[i])


@parallel
def sin_cos_numba(x, out):
    for i in prange(len(x)):
        out[i] = math.sin(x[i]) * math.cos(x[i])


def sin_cos(setup: Setup) -> Trial:
    n = setup.size(4_000_037, 1001)
    x = Inputs().uniform(n, -10, 10)
    problem = Problem((x, blank(n)), np.sin(2 * x.astype(np.float64)) / 2, tolerance=3e-7)
    return two_functions(f"{n:,}", problem, sin_cos_kernel.over(n), sin_cos_numba)


WORKLOADS = [
    Workload("black-scholes", black_scholes, NUMBA, target=2.5),
    Workload("n-body", n_body, NUMBA, target=2.5),
    Workload("polynomial-f64", polynomial, NUMBA),
    Workload("sin-cos", sin_cos, NUMBA),
]
