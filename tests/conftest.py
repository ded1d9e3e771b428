import importlib.util
import itertools
import os
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings

import tools

settings.register_profile(
    "surak", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("surak")

PRELUDE = """\
import math
import numpy as np
import surak as sk
from surak import Array, Array2, Array3, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
"""
_module_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--campaign", action="store_true", help="also make the long runs")


def pytest_configure():
    tools.use_installed()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        tools.require(*marker.args)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--campaign"):
        items[:] = [item for item in items if not item.get_closest_marker("campaign")]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache, and ignore the user's settings."""
    for name in [name for name in os.environ if name.startswith("SURAK_")]:
        del os.environ[name]
    os.environ["SURAK_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=["interp", "cpu"])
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
