"""Naming, listing and choosing devices, with a family of stand-ins for GPUs."""

import subprocess
import sys
import types
from dataclasses import dataclass, field

import numpy as np
import pytest

import surak as sk
from surak import Array, i32
from surak.drivers import families, interp, registry
from surak.drivers.base import DeviceInfo
from surak.position import NOWHERE


@dataclass
class StandIn:
    name: str
    loads: list = field(default_factory=list)

    def info(self):
        return DeviceInfo(self.name, "a stand-in", True, 32, is_gpu=True)

    def answers(self):
        return {}

    def driver(self):
        return "none"

    def load(self, kernel, variant, cached):
        self.loads.append(kernel.name)
        return interp.Interpreter(32).load(kernel, variant, cached)


def mark(out: Array[i32]) -> None:
    out[sk.global_idx.x] = 7


def launch(device):
    out = np.zeros(2, np.int32)
    sk.kernel(verify="off")(mark).over(2)(out, device=device)
    assert out.tolist() == [7, 7]


@pytest.fixture
def add_family(monkeypatch):
    """Each member is None for a stand-in, or the exception that opening it raises."""
    monkeypatch.setattr(families, "MODULES", {})
    monkeypatch.setattr(registry, "_provided", {})

    def add(family, *members):
        def device(name, index):
            if members[index]:
                raise members[index]
            return StandIn(name)

        module = types.SimpleNamespace(count=lambda: len(members), device=device)
        monkeypatch.setitem(sys.modules, f"stand_in_{family}", module)
        families.MODULES[family] = f"stand_in_{family}"

    yield add
    families.members.cache_clear()


def listed():
    return registry.names()


def test_each_of_several_has_a_name_that_reaches_it(add_family):
    add_family("gpu", None, None)
    assert listed() == ["interp", "cpu", "gpu", "gpu:1"]
    for name in ("gpu", "gpu:0", "gpu:1", registry.device("gpu:1").info(), "gpu:01"):
        launch(name)
    assert [len(registry.device(name).loads) for name in ("gpu", "gpu:1")] == [2, 3]
    with pytest.raises(sk.Refusal, match="`gpu:2` is absent: this machine has 2"):
        launch("gpu:2")


@pytest.mark.parametrize("which", ["x", "-1", "0:0", " 1", "²", "9" * 5000], ids=lambda s: s[:5])
def test_a_malformed_number(add_family, which):
    add_family("gpu", None, None)
    with pytest.raises(sk.LaunchError, match="there is no device"):
        launch(f"gpu:{which}")


def test_best_is_the_first_gpu_that_works_and_the_default_is_not(add_family):
    add_family("none")
    assert registry.canonical("best") == "cpu"
    add_family("gpu", sk.Refusal("it is too old", NOWHERE, "Buy another."), None)
    add_family("later", None)
    assert (registry.canonical("best"), registry.canonical(None)) == ("gpu:1", "cpu")
    with pytest.raises(sk.Refusal, match=r"(?s)`gpu` is absent: it is too old.*Buy another"):
        launch("gpu")


def test_a_broken_driver_takes_no_other_device_with_it(add_family, capsys):
    families.MODULES["missing"] = "no_such_binding"
    add_family("broken", OSError("bad ELF"))
    add_family("gpu", None)
    assert listed() == ["interp", "cpu", "gpu"]
    assert capsys.readouterr() == ("", "")
    causes = {absence.name: absence.cause for absence in registry.absences()}
    assert "no_such_binding" in causes.pop("missing") and "bad ELF" in causes.pop("broken")
    assert not causes
    with pytest.raises(sk.Refusal, match="bad ELF"):
        launch("broken:3")


def test_a_provided_device_runs_but_is_neither_listed_nor_best(add_family):
    registry.provide("emulated", provided := StandIn("emulated"))
    launch("emulated")
    assert provided.loads == ["mark"]
    assert listed() == ["interp", "cpu"] and registry.canonical("best") == "cpu"


def test_no_gpu_driver_is_imported_until_it_is_asked_for(tmp_path):
    (script := tmp_path / "plain.py").write_text(
        "import sys, numpy as np, surak as sk\n"
        "@sk.kernel(verify='off')\n"
        "def mark(out: sk.Array[sk.i32]):\n"
        "    out[0] = 1\n"
        "mark.over(1)(np.zeros(1, np.int32))\n"
        "drivers = 'cuda', 'surak.drivers.cuda', 'surak.drivers.hip', 'surak.drivers.gpu'\n"
        "print([name for name in sys.modules if name.startswith(drivers)])\n"
        "assert 'importlib.metadata' not in sys.modules\n"
        "if 'cuda' not in sys.modules['surak.drivers.registry'].names():\n"
        "    assert 'surak.drivers.cuda.driver' in sys.modules\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")
