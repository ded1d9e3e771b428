"""The machine's first Vulkan device as it would be if it said other things, and new processes."""

import itertools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import tools
from surak.drivers import registry
from surak.drivers.gpu.program import Gpu
from surak_conformance import toolchain

NEWER = tools.INSTALLED / "lavapipe/share/vulkan/icd.d/lvp_icd.x86_64.json"
_numbers = itertools.count()


def backend(**claims):
    """It is not mended, so it suits only integers and plain arithmetic."""
    from surak.drivers.vulkan import card

    return card.backend("vulkan", replace(registry.device("vulkan").backend.physical, **claims))


def named(made):
    name = f"vulkan-{next(_numbers)}"
    registry.provide(name, Gpu(made))
    return name


def on_newer_lavapipe():
    """The settings that choose conda-forge's."""
    if not NEWER.exists():
        (pytest.fail if toolchain.in_ci() else pytest.skip)("needs lavapipe 26: run scripts/test")
    return {"VK_DRIVER_FILES": str(NEWER), "VK_ICD_FILENAMES": str(NEWER)}


def printed_by(source, folder, **settings):
    """In a process of its own, which must end well and write no error."""
    script, here = folder / "script.py", Path(__file__).parent
    script.write_text(source)
    env = {**os.environ, "PYTHONPATH": f"{here}{os.pathsep}{here.parent}", **settings}
    done = subprocess.run(
        [sys.executable, script], env=env, capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout
