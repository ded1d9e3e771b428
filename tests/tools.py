"""`@pytest.mark.needs("ptxas", ...)`: a missing tool fails a test under CI, and else skips it."""

import functools
import os
from pathlib import Path

import pytest

from surak_conformance import driver_caches, toolchain

INSTALLED = Path(__file__).parent.parent / ".tools"


def use_installed():
    """As scripts/environment.sh does, so that a bare pytest finds what scripts/test installed."""
    if (INSTALLED / "rocm").is_dir():
        os.environ.setdefault("ROCM_PATH", str(INSTALLED / "rocm"))
    if (INSTALLED / "pocl").is_dir():
        os.environ.setdefault("OCL_ICD_VENDORS", str(INSTALLED / "pocl/etc/OpenCL/vendors"))
    driver_caches.keep_out_of_home()


@functools.cache
def _absence(name):
    tool = toolchain.TOOLS[name]
    try:
        tool.version()
    except toolchain.MissingTool:
        return f"needs {name}: {tool.remedy}"
    return None


def require(*names):
    """For a fixture, or a test that learns only as it runs what it needs."""
    for name in names:
        if name not in toolchain.TOOLS:
            pytest.fail(f"there is no tool {name!r}: choose from {', '.join(toolchain.TOOLS)}")
        if absence := _absence(name):
            if toolchain.in_ci():
                pytest.fail(f"under CI, this test {absence}", pytrace=False)
            pytest.skip(absence)
