"""Array programs, against `jax.jit`, NumPy and numexpr.

A case has a row for each peer, so a target against the best peer is met when all its rows meet it.
Each call makes a new result and drops it, on the clock. Surak uses that memory again by itself, so
the chain is also timed against peers that are told to. JAX's arrays are on its device beforehand.
"""

import functools
import math
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

import surak.array as sa
from benchmarks.contenders import Problem, in_fresh_process
from benchmarks.model import Contender, Peer, Setup, Trial, Workload
from benchmarks.peers.arrays import EAGER_JAX, JAX, JAX_REUSING, NUMEXPR, NUMEXPR_REUSING
from benchmarks.workloads.data import Inputs, blank
from benchmarks.workloads.library import NUMPY

PRICE_ALONE = Peer("Surak, the price alone", lambda: None, dict)

Function = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    """`program` takes an array namespace and then `args`. A peer's own spelling may replace it."""

    size: str
    program: Function
    args: Sequence[Any]
    expected: Any
    tolerance: float = 0.0
    calls: int = 1  # in one timed run
    in_numpy: Function | None = None
    in_numexpr: str = ""  # of x and y, and of `constants` as c0, c1...
    constants: Sequence[float] = ()


def returning(case: Case, call: Callable[[], Any]) -> Contender:
    expected = np.atleast_1d(case.expected)
    problem = Problem([blank(0)], expected, tolerance=case.tolerance)

    def check() -> None:
        problem.check([np.asarray(call()).reshape(expected.shape)])

    def time() -> float:
        start = perf_counter()
        for _ in range(case.calls):
            call()
        return (perf_counter() - start) / case.calls

    return Contender(check, time)


def with_surak(case: Case, jit: Function = sa.jit) -> Contender:
    function = jit(functools.partial(case.program, sa))
    return returning(case, lambda: function(*case.args))


def with_jax(case: Case, is_jitted: bool = True) -> Contender:
    import jax

    function = functools.partial(case.program, jax.numpy)
    function = jax.jit(function) if is_jitted else function
    args = jax.device_put(case.args)
    if isinstance(case.expected, tuple):
        return returning(case, lambda: jax.block_until_ready(function(*args)))
    return returning(case, lambda: function(*args).block_until_ready())


def with_jax_reusing(case: Case) -> Contender:
    import jax

    args, out = jax.device_put(case.args), jax.numpy.zeros(case.expected.shape)

    @functools.partial(jax.jit, donate_argnums=0, keep_unused=True)
    def function(out: Any, *args: Any) -> Any:
        return case.program(jax.numpy, *args)

    def call() -> Any:
        nonlocal out
        out = function(out, *args).block_until_ready()
        return out

    return returning(case, call)


def with_numpy(case: Case) -> Contender:
    function = case.in_numpy or functools.partial(case.program, np)
    return returning(case, lambda: function(*case.args))


def with_numexpr(case: Case, is_reusing: bool = False) -> Contender:
    import numexpr

    # A literal would be a double, and make all the arithmetic so.
    names = {f"c{k}": np.float32(value) for k, value in enumerate(case.constants)}
    names |= zip("xy", case.args, strict=False)
    out = blank(case.expected.shape) if is_reusing else None
    return returning(case, lambda: numexpr.evaluate(case.in_numexpr, names, out=out))


def chain(setup: Setup, n: int | None = None, calls: int = 1) -> Case:
    def program(xp: Any, x: Any, y: Any) -> Any:
        return (2.5 * x + y) * (x - y) + 1.0

    n, inputs = n or setup.size(2**24, 1001), Inputs()
    x, y = inputs.uniform(n), inputs.uniform(n)
    expected = program(np, x.astype(float), y.astype(float))
    text = "(c0 * x + y) * (x - y) + c1"
    return Case(f"{n:,}", program, (x, y), expected, 1e-6, calls, None, text, (2.5, 1.0))


COEFFICIENTS = [(-1) ** k / (k + 1) for k in range(65)]


def polynomial(setup: Setup) -> Case:
    def program(xp: Any, x: Any) -> Any:
        total = COEFFICIENTS[-1]
        for coefficient in COEFFICIENTS[-2::-1]:
            total = total * x + coefficient
        return total

    x = Inputs().uniform(setup.size(2**22, 1001), -0.9, 0.9)
    expected = np.polyval(COEFFICIENTS[::-1], x.astype(float))
    # numexpr takes too few operands for these to be passed as f32, so it works in doubles.
    text = functools.reduce("({}) * x + {!r}".format, COEFFICIENTS[::-1])
    return Case(f"{len(x):,}, degree 64", program, (x,), expected, 1e-5, in_numexpr=text)


SPOT, VOLATILITY, RATE, STRIKE = 100.0, 0.2, 0.05, 100.0  # of a call that runs for one year


def closed_form() -> tuple[float, ...]:
    """The price, delta, vega and rho."""
    d1 = (math.log(SPOT / STRIKE) + RATE) / VOLATILITY + VOLATILITY / 2
    delta, paid = (math.erfc(-d / math.sqrt(2)) / 2 for d in (d1, d1 - VOLATILITY))
    rho = STRIKE * math.exp(-RATE) * paid
    return SPOT * delta - rho, delta, SPOT * math.exp(-d1 * d1 / 2) / math.sqrt(math.tau), rho


def normals(xp: Any, seed: Any, n: int) -> Any:
    """Each library draws from its default generator."""
    if xp is sa:
        return sa.random.normal(seed, n)
    if xp is np:
        return np.random.default_rng(seed).standard_normal(n, np.float32)
    import jax

    return jax.random.normal(jax.random.key(seed), (n,))


def monte_carlo(setup: Setup, has_greeks: bool = False) -> Case:
    n = setup.size(2**22, 2**14)

    def price(xp: Any, spot: Any, volatility: Any, rate: Any, seed: Any) -> Any:
        final = spot * xp.exp(rate - volatility**2 / 2 + volatility * normals(xp, seed, n))
        return xp.exp(-rate) * xp.mean(xp.maximum(final - STRIKE, 0.0))

    def greeks(xp: Any, *args: Any) -> Any:
        value, slopes = control(xp).value_and_grad(functools.partial(price, xp), (0, 1, 2))(*args)
        return value, *slopes

    def by_hand(spot: float, volatility: float, rate: float, seed: int) -> Any:
        z = normals(np, seed, n)
        final = spot * np.exp(rate - volatility**2 / 2 + volatility * z)
        is_paid, discount = final > STRIKE, math.exp(-rate)
        paid = final * is_paid
        asset, cash = discount * paid.mean(), discount * STRIKE * is_paid.mean()
        return asset - cash, asset / spot, discount * (paid @ z) / n - volatility * asset, cash

    # Five standard errors of vega, the noisiest, whose paths deviate by twice its value.
    size, args, tolerance = f"{n:,} paths", (SPOT, VOLATILITY, RATE, 1), 10 / math.sqrt(n)
    if has_greeks:
        return Case(size, greeks, args, closed_form(), tolerance, in_numpy=by_hand)
    return Case(size, price, args, closed_form()[0], tolerance)


def control(xp: Any) -> Any:
    """Where the namespace's library keeps `value_and_grad`."""
    if xp is sa:
        return sa
    import jax

    return jax


def matrix(setup: Setup, side: int = 4096) -> tuple[str, np.ndarray]:
    side = setup.size(side, 37)
    return f"{side:,}²", Inputs().whole_floats((side, side))


def softmax(setup: Setup, side: int = 4096) -> Case:
    def program(xp: Any, x: Any) -> Any:
        raised = xp.exp(x - xp.max(x, axis=1, keepdims=True))
        return raised / xp.sum(raised, axis=1, keepdims=True)

    size, x = matrix(setup, side)
    return Case(size, program, (x,), program(np, x.astype(float)), 1e-6)


def column_sums(setup: Setup) -> Case:
    size, x = matrix(setup)
    return Case(size, lambda xp, x: xp.sum(x, axis=0), (x,), x.sum(0, float))


def cumulative_sum(setup: Setup) -> Case:
    x = Inputs().whole_floats(setup.size(2**24, 1001))
    return Case(f"{len(x):,}", lambda xp, x: xp.cumulative_sum(x), (x,), x.cumsum(dtype=float))


def transpose(setup: Setup) -> Case:
    size, x = matrix(setup)
    return Case(size, lambda xp, x: x.T, (x,), x.T, in_numpy=lambda x: x.T.copy())


def matmul(setup: Setup) -> Case:
    size, x = matrix(setup, 1024)
    y = x[::-1].copy()
    return Case(size, lambda xp, x, y: x @ y, (x, y), x.astype(float) @ y)


def indexed(setup: Setup) -> tuple[str, int, np.ndarray]:
    n, places = setup.size((2**22, 2**16), (1001, 37))
    return f"{n:,} among {places:,}", places, Inputs().integers(n, places, np.int32)


def gather(setup: Setup) -> Case:
    size, places, index = indexed(setup)
    x = Inputs().uniform(places)
    return Case(size, lambda xp, x, index: xp.take(x, index), (x, index), x[index])


def scatter_add(setup: Setup) -> Case:
    def program(xp: Any, x: Any, index: Any) -> Any:
        return xp.zeros(places).at[index].add(x)

    def in_numpy(x: np.ndarray, index: np.ndarray) -> np.ndarray:
        totals = np.zeros(places, np.float32)
        np.add.at(totals, index, x)
        return totals

    size, places, index = indexed(setup)
    x = Inputs().whole_floats(len(index))
    return Case(size, program, (x, index), np.bincount(index, x, places), in_numpy=in_numpy)


def small_steps(setup: Setup) -> Case:
    steps = setup.size(1000, 10)

    def step(_: Any, x: Any) -> Any:
        return x + 0.001 * x * (1.0 - x)

    def program(xp: Any, x: Any) -> Any:
        return (sa if xp is sa else control(xp).lax).fori_loop(0, steps, step, x)

    def in_numpy(x: np.ndarray) -> np.ndarray:
        for k in range(steps):
            x = step(k, x)
        return x

    x = Inputs().uniform(256)
    size = f"{steps:,} steps on {len(x)}"
    return Case(size, program, (x,), in_numpy(x.astype(float)), 1e-4, in_numpy=in_numpy)


def tiny_call(setup: Setup) -> Case:
    return chain(setup, 64, setup.size(1000, 10))


def one_operation(setup: Setup) -> Case:
    x = Inputs().uniform(64)
    return Case("add on 64", lambda xp, x: xp.add(x, x), (x,), x + x, calls=setup.size(500, 10))


def first_call(setup: Setup, name: str, case: Case) -> Trial:
    """Tracing, proving and compiling, with an empty cache. JAX keeps no cache on disk."""
    output = blank(case.expected.shape)
    problem = Problem((*case.args, output), case.expected, tolerance=case.tolerance)

    def contender(library: str) -> Contender:
        return in_fresh_process(
            problem,
            ["first_array_call.py", library, name],
            lambda: {"SURAK_CACHE_DIR": tempfile.mkdtemp(dir=setup.scratch)},
        )

    return Trial(f"{case.size}, new process", contender("surak"), lambda: contender("jax"))


PEERS: dict[str, tuple[Peer, Callable[[Case], Contender]]] = {
    "jax": (JAX, with_jax),
    "jax-donated": (JAX_REUSING, with_jax_reusing),
    "jax-eager": (EAGER_JAX, functools.partial(with_jax, is_jitted=False)),
    "numpy": (NUMPY, with_numpy),
    "numexpr": (NUMEXPR, with_numexpr),
    "numexpr-out": (NUMEXPR_REUSING, functools.partial(with_numexpr, is_reusing=True)),
}


def rows(
    name: str,
    make: Callable[[Setup], Case],
    targets: dict[str, float | None] | None = None,
    ours: Callable[[Case], Contender] = with_surak,
    unit: Any = "run",
) -> list[Workload]:
    """One for each peer that `targets` names, which by default are JAX and NumPy."""

    def trial(peer: str, setup: Setup) -> Trial:
        case = make(setup)
        return Trial(case.size, ours(case), lambda: PEERS[peer][1](case))

    return [
        Workload(f"array-{name}-{peer}", functools.partial(trial, peer), PEERS[peer][0], goal, unit)
        for peer, goal in (targets or {"jax": None, "numpy": None}).items()
    ]


def greeks_over_price(setup: Setup) -> Trial:
    case = monte_carlo(setup, has_greeks=True)
    return Trial(case.size, with_surak(case), lambda: with_surak(monte_carlo(setup)))


def without_jit(case: Case) -> Contender:
    return with_surak(case, jit=lambda function: function)


WORKLOADS = [
    *rows("chain", chain, {peer: 1.0 for peer in PEERS if peer != "jax-eager"}),
    *rows("polynomial", polynomial, {"jax": 1.0, "numpy": None, "numexpr": None}),
    *rows("price", monte_carlo, {"jax": 2.0, "numpy": None}),
    *rows("greeks", lambda setup: monte_carlo(setup, has_greeks=True), {"jax": 2.0, "numpy": None}),
    Workload("array-greeks-price", greeks_over_price, PRICE_ALONE, target=1 / 2.5),
    *rows("softmax", softmax),
    *rows("column-sums", column_sums),
    *rows("cumulative-sum", cumulative_sum),
    *rows("transpose", transpose),
    *rows("matmul", matmul),
    *rows("gather", gather),
    *rows("scatter-add", scatter_add),
    *rows("small-steps", small_steps),
    *rows("tiny-call", tiny_call, unit="launch"),
    *rows("one-add", one_operation, {"jax-eager": None, "numpy": None}, without_jit, "launch"),
    Workload("array-first-chain", lambda s: first_call(s, "chain", chain(s, 1024)), JAX),
    Workload("array-first-softmax", lambda s: first_call(s, "softmax", softmax(s, 256)), JAX),
]
