"""Devices that another package adds."""

import subprocess
import sys

DEVICE = """
import os
import surak as sk
from surak.drivers.interp import Interpreter
from surak.features import unavailable

class Abacus:
    def __init__(self, name):
        self.name, self.load = name, Interpreter(4).load
        if name == "abacus:2":
            self.load = lambda *_: os._exit(70)

    def info(self):
        return sk.DeviceInfo(self.name, "beads", exact=True, subgroup_size=4, is_gpu=True)

    def answers(self):
        return {"f64": unavailable("device", "too few beads")}

    def driver(self):
        return self.name

def count():
    return 3

def device(name, index):
    return object() if index == 1 else Abacus(name)
"""
ENTRY_POINTS = """
[surak.devices]
abacus = abacus_device
cpu = abacus_device
raises = raising_device
exits = exiting_device
missing = no_such_module:family
"""
PROGRAM = """
import os, sys, numpy as np, surak as sk
from surak.drivers import families, registry
families.MODULES.clear()

@sk.kernel(verify="off")
def size(out: sk.Array[sk.i32]):
    out[0] = sk.subgroup_size()

@sk.kernel(verify="off")
def double(out: sk.Array[sk.f64]):
    out[0] = 1.0

def size_on(device):
    size[1, 1](out := np.zeros(1, np.int32), device=device)
    return out[0]

assert size_on("cpu") == 32 and "importlib.metadata" not in sys.modules
assert size_on("abacus") == size_on("best") == 4 and "raising_device" not in sys.modules
print(*(f"{device.name}={device.exact}" for device in sk.devices()), *sk.devices()[-1].flaws)
for absence in registry.absences():
    print(f"{absence.name} {absence.kind}: {absence.cause}")
try:
    double.over(1)(np.zeros(1), device="abacus")
except sk.Refusal as refusal:
    print(refusal.source, *refusal.devices)
assert "surak_conformance" not in sys.modules
os.environ["SURAK_DEVICE"] = "emulated-ptx"
assert size_on(None) == 32 and "surak_models.ptx" in sys.modules
"""


def test_a_package_adds_a_device_and_its_broken_ones_harm_nothing(tmp_path):
    files = {
        "abacus_device.py": DEVICE,
        "raising_device.py": "raise OSError('no such library')",
        "exiting_device.py": "raise SystemExit('no licence')",
        "abacus-1.dist-info/METADATA": "Name: abacus\nVersion: 1\n",
        "abacus-1.dist-info/entry_points.txt": ENTRY_POINTS,
        "damaged-1.dist-info/METADATA": "Name: damaged\nVersion: 1\n",
        "damaged-1.dist-info/entry_points.txt": "[surak.devices]\nno sign here\n",
        "program.py": PROGRAM,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, tmp_path / "program.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    failed = "tool: its driver failed with"
    assert done.stdout.splitlines() == [
        "interp=True cpu=True abacus=True abacus:2=False "
        "the probes could not run: they ended their process, with status 70",
        f"abacus:1 {failed} TypeError: the device has no method info, answers, driver, load",
        f"exits {failed} SystemExit: no licence",
        f"missing {failed} ModuleNotFoundError: No module named 'no_such_module'",
        f"raises {failed} OSError: no such library",
        "too few beads interp cpu",
    ]
