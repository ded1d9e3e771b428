import gc
import importlib.util
import itertools
import os
import sys
import textwrap
import tomllib

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import breadth
import excuses
import tools

settings.register_profile(
    "surak", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("surak")
# Hypothesis would parse every module that has been loaded, the generated ones too, for constants
# to draw. That is slow, and makes a test's examples depend on the tests that ran before it.
providers._get_local_constants = lambda: providers._local_constants

PRELUDE = """\
import math
import numpy as np
import surak as sk
from surak import Array, Array2, Array3, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
"""
_module_numbers = itertools.count()

SHARING_A_CACHE = (
    "tests/array/",
    "tests/lib/",
    "tests/gpu/test_gpu_corners.py",
    "tests/gpu/test_resident_sharing.py",
    "tests/test_columns.py",
    "tests/test_doc_examples.py",
    "tests/test_examples.py",
    "tests/test_interop.py",
    "tests/test_residency.py",
    "tests/test_streams.py",
)
"""These use the same library kernels and probes of drivers, and plant no fault in the compiler."""


def pytest_addoption(parser):
    parser.addoption("--campaign", action="store_true", help="also make the long runs")
    parser.addoption(
        "--without-links",
        action="store_true",
        help="leave out the tests that the ledger links, for when scripts/check-ledger runs next",
    )
    parser.addoption(
        "--on",
        action="append",
        metavar="DEVICE",
        help="run only the tests that any device must pass, on this one: a GPU, or emulated-ptx "
        "or emulated-cuda",
    )


def pytest_configure(config):
    breadth.is_campaign = config.getoption("--campaign")
    config.addinivalue_line("markers", "campaign_on(device): on this device, only with --campaign")
    tools.use_installed()
    # Only a driver's device can give it, and tests/gpu/test_capabilities.py tests it.
    config.addinivalue_line("filterwarnings", "ignore::surak.RelaxedWarning")
    # Its threads spin as each process starts, and no test has work for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Compiling makes many small objects and few cycles.
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        tools.require(*marker.args)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with excuses.allowed(item):
        return (yield)


def linked_tests(root):
    """The ids that the gate runs. It fails unless every case of each is run and passes."""
    files = [tomllib.loads(path.read_text("utf-8")) for path in root.glob("ledger/claims/*.toml")]
    claims = [claim for file in files for claim in file.get("claim", ())]
    return {link["test"] for claim in claims for link in claim.get("link", ()) if "test" in link}


def pytest_collection_modifyitems(config, items):
    for item in items:
        for marker in list(item.iter_markers("campaign_on")):
            if item.callspec.params["device"] in marker.args:
                item.add_marker("campaign")
    if config.getoption("--without-links"):
        linked = linked_tests(config.rootpath)
        items[:] = [i for i in items if linked.isdisjoint((i.nodeid, i.nodeid.partition("[")[0]))]
    if not config.getoption("--campaign"):
        items[:] = [item for item in items if not item.get_closest_marker("campaign")]
    if config.getoption("--on"):
        items[:] = [item for item in items if "device" in item.fixturenames]


def pytest_generate_tests(metafunc):
    is_named = any("device" in m.args[0] for m in metafunc.definition.iter_markers("parametrize"))
    if "device" in metafunc.fixturenames and not is_named:
        devices = metafunc.config.getoption("--on") or ["interp", "cpu"]
        metafunc.parametrize("device", devices, indirect=True)


@pytest.fixture(scope="session", autouse=True)
def private_settings(tmp_path_factory):
    """Tests neither read nor fill the user's cache, and ignore the user's settings."""
    for name in [name for name in os.environ if name.startswith("SURAK_")]:
        del os.environ[name]
    os.environ["SURAK_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_cache(request, tmp_path_factory):
    """One for all of xdist's workers, whose folders lie together in one that is the run's own."""
    if hasattr(request.config, "workerinput"):
        return tmp_path_factory.getbasetemp().parent / "shared-cache"
    return tmp_path_factory.mktemp("shared-cache")


@pytest.fixture(scope="module", autouse=True)
def module_cache(request, shared_cache, tmp_path_factory):
    """Most have their own, so that code made with a planted fault reaches no other module."""
    is_shared = request.node.nodeid.startswith(SHARING_A_CACHE)
    folder = shared_cache if is_shared else tmp_path_factory.mktemp("cache")
    os.environ["SURAK_CACHE_DIR"] = str(folder)


@pytest.fixture
def quick_workers(monkeypatch):
    """By default the processes of `surak conform` are spared the parsing for constants too."""
    import quick_worker

    if not breadth.is_campaign:
        monkeypatch.setattr("surak_conformance.kernels.worker._serve", quick_worker.serve)


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """What a module leaves alive is set aside, or each full collection would take seconds."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture
def device(request, monkeypatch):
    """Runs the test once for each device, which becomes the default."""
    monkeypatch.setenv("SURAK_DEVICE", request.param)
    return request.param


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Imports source text as a module in a real file, after PRELUDE."""
    folder = tmp_path_factory.mktemp("kernels")

    def load(source):
        path = folder / f"generated_{next(_module_numbers)}.py"
        path.write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load
