"""The array examples give the right answers, and pass `sa.check` on every device."""

import importlib
import math
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import breadth
import surak.array as sa
from devices import EXECUTABLE, on

FOLDER = Path(__file__).parents[2] / "examples" / "arrays"
NAMES = sorted(path.stem for path in FOLDER.glob("*.py"))
PATHS, ROWS = 2**20, 1000


@pytest.fixture(scope="module")
def examples():
    """One imports another, as a script may."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)
        yield SimpleNamespace(**{name: importlib.import_module(name) for name in NAMES})


def moments_of_a_path(call):
    """The mean and deviation of what one path gives for the price and each Greek, by quadrature."""
    spot, volatility, rate, strike, years = call
    z = np.linspace(-10, 10, 400_001)
    weights = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    walk = math.sqrt(years) * z
    final = spot * np.exp((rate - volatility**2 / 2) * years + volatility * walk)
    terms = final - strike, final / spot, final * (walk - volatility * years), strike * years
    samples = math.exp(-rate * years) * np.array([(final > strike) * term for term in terms])
    means = samples @ weights
    return means, np.sqrt(samples**2 @ weights - means**2)


@pytest.mark.parametrize(
    "terms", breadth.part([(), (80.0, 0.45, 0.01, 70.0, 0.25)], ()), ids=["default", "other"]
)
def test_the_price_and_greeks_are_within_sampling_error_of_the_closed_form(examples, terms):
    example = examples.black_scholes
    call = example.Call(*terms)
    means, deviations = moments_of_a_path(call)
    exact = np.array(example.closed_form(call))
    np.testing.assert_allclose(exact, means, rtol=1e-4)
    found = np.array([example.greeks(call, seed, PATHS) for seed in range(16)])
    scores = (found - exact) / (deviations / math.sqrt(PATHS))
    assert np.abs(scores).max() < 4
    assert np.abs(scores.mean(axis=0)).max() < 4 / math.sqrt(len(scores))
    assert (scores.std(axis=0) > 0.4).all()  # so they are sampled, and each seed is new


def test_the_greeks_store_nothing_for_each_path(examples):
    example = examples.black_scholes
    plan = sa.plan(example.greeks, example.Call(), 1, PATHS)
    assert max(math.prod(buffer.shape) for buffer in plan.buffers) < PATHS / 100
    assert sum("cos" in kernel.operations for kernel in plan.kernels) == 1


def test_the_american_put_is_within_three_cents_of_the_tree(examples):
    example = examples.american_put
    put = example.Put(spot=36.0, volatility=0.2, rate=0.06, strike=40.0, years=1.0)
    tree = example.binomial_tree(put, 500)
    # With no interest it never pays to exercise early, so the closed form judges the tree.
    call = examples.black_scholes.closed_form(put._replace(rate=0.0))[0]
    assert example.binomial_tree(put._replace(rate=0.0)) == pytest.approx(call + 4, abs=0.002)
    for seed in range(breadth.count(1, campaign=8)):
        assert abs(float(example.longstaff_schwartz(put, seed, 2**18, 50)) - tree) < 0.03


def assert_as_the_whole(example, split, paths):
    parts, whole = split(example.shocks), example.shocks(range(paths))
    assert len(parts) > 1 and len(np.unique(whole)) > 0.99 * paths
    assert np.concatenate(parts).tobytes() == whole.tobytes()
    totals = np.sum(split(example.totals), axis=0)
    np.testing.assert_allclose(totals, example.totals(range(paths)), rtol=1e-6)


def test_paths_split_over_devices_are_the_same_paths(examples):
    example, devices = examples.split_paths, ["cpu", "interp"]
    assert_as_the_whole(example, lambda work: example.on_devices(work, 120, devices), 120)


@pytest.mark.campaign
def test_paths_split_over_dask_workers_are_the_same_paths(examples):
    example = examples.split_paths
    with example.local_cluster(2) as cluster, cluster.get_client() as client:
        assert_as_the_whole(example, lambda work: example.on_workers(work, 1000, client, 3), 1000)


def test_gradient_descent_ends_where_newton_s_method_does(examples):
    example, truth = examples.logistic_regression, np.array([1.5, -2.0, 0.0, 0.5, -0.75], "f")
    x, labels = example.sample(example.Model(truth[:-1], truth[-1]), 1, ROWS)
    rows, best = np.column_stack([x, np.ones(len(x))]), np.zeros(5)
    for _ in range(10):
        chances = 1 / (1 + np.exp(-rows @ best))
        curvature = rows.T * (chances * (1 - chances)) @ rows
        best -= np.linalg.solve(curvature, rows.T @ (chances - np.asarray(labels)))
    np.testing.assert_allclose(np.hstack(example.fit(x, labels, 200, 4.0)), best, atol=1e-3)
    assert (np.abs(best - truth) < 4 * np.sqrt(np.diag(np.linalg.inv(curvature)))).all()


def small_calls(examples):
    call, put = examples.black_scholes, examples.american_put
    random = np.random.default_rng(0)
    x, labels = random.standard_normal((ROWS, 4), np.float32), random.random(ROWS) < 0.5
    return {
        "greeks": (call.greeks, call.Call(), 1, 60, 2**32 - 30),
        "american_put": (put.longstaff_schwartz, put.Put(), 1, 60, 3),
        "logistic_regression": (examples.logistic_regression.fit, x, labels, 3, 1.0),
    }


@on(*EXECUTABLE, by_default=("cpu", "interp"))
@pytest.mark.parametrize(
    "name", breadth.part(["greeks", "american_put", "logistic_regression"], "greeks")
)
def test_an_example_passes_the_check(examples, name, device):
    assert sa.check(*small_calls(examples)[name], device=device).device.startswith(device)


@pytest.mark.campaign
@pytest.mark.parametrize("name", NAMES)
def test_an_example_runs_as_a_script(name, tmp_path):
    command = [sys.executable, FOLDER / f"{name}.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout
