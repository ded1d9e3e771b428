"""Loops on a driver that may cap them: the right answer or a refusal, and never a wrong number."""

from dataclasses import replace
from pathlib import Path

import looping
import numpy as np
import pytest
import test_poison
import vulkan_devices as devices

import breadth
import surak as sk
from surak.drivers import registry
from surak.drivers.gpu import long_loops
from surak.runtime import alternatives, capabilities
from surak.targets.gpu import loop_cap

pytestmark = pytest.mark.needs("vulkan")

CAP = 65_535
UNTOUCHED = [-7] * looping.THREADS
LINES = Path(looping.__file__).read_text().splitlines()


@pytest.fixture
def capped(monkeypatch):
    if capabilities.answer("vulkan", "long loops").is_available:
        pytest.skip("this machine's first Vulkan driver has no cap")
    monkeypatch.setattr(alternatives, "add", lambda *_: None)  # which would probe every device
    return "vulkan"


def is_refused(kernel, n, device):
    out, refusal = looping.run(kernel, n, device)
    if refusal is None:
        assert out == looping.run(kernel, n, "cpu")[0]
        return False
    assert (refusal.feature, refusal.kind, out) == ("long loops", "measured", UNTOUCHED)
    assert refusal.file == looping.__file__ and LINES[refusal.line - 1].endswith("# blamed")
    return True


@pytest.mark.parametrize(
    "kernel",
    breadth.part(looping.KERNELS, looping.nested, looping.with_barriers),
    ids=lambda kernel: kernel.__name__,
)
def test_a_launch_is_right_under_the_cap_and_refused_over_it(capped, kernel):
    right, refused = 55_000, 75_000
    assert not is_refused(kernel, right, capped)
    assert is_refused(kernel, refused, capped) and is_refused(kernel, 1_000_000, capped)
    for _ in range(breadth.count(5, campaign=15)):
        middle = (right + refused) // 2
        right, refused = (
            (right, middle) if is_refused(kernel, middle, capped) else (middle, refused)
        )


def test_the_canary_costs_only_a_few_trips(capped):
    refused = [is_refused(looping.single, n, capped) for n in range(CAP - 8, CAP + 3)]
    assert refused == sorted(refused) and not refused[0] and refused[-1]


def test_spare_lanes_spend_no_trips(capped):
    out = np.zeros(5, np.int32)
    looping.successive[1, (5, 3)](1000, np.ones(2, np.int32), out, device=capped)
    assert out.tolist() == [1000] * 5


SPENDING = """
    for _ in range(plan[8]):
        total = plan[total & 7]
    total //= 8
"""


@pytest.mark.parametrize("seed", breadth.part(range(40), 0))
def test_a_random_kernel_may_run_out_at_any_point(capped, load, seed):
    head = test_poison.HEAD
    k = load(test_poison.Program(seed).source.replace(head, head + SPENDING)).k
    plan = np.random.default_rng(seed).integers(1, 4, 9, np.int32)

    def outcome(device, spent, when):
        out, plan[8] = np.zeros(test_poison.THREADS, np.int32), spent
        try:
            k[1, len(out)](plan, out, 33, when, device=device)
        except (sk.KernelFault, sk.Refusal) as error:
            return getattr(error, "feature", error.line)
        return out.tolist()

    size = registry.device(capped).info().subgroup_size
    for when in range(breadth.count(1, campaign=3)):
        right = outcome(f"interp:subgroup={size}", 0, when)
        outcomes = [outcome(capped, spent, when) for spent in (60_000, *range(CAP - 90, CAP + 1))]
        assert (outcomes[0], outcomes[-1]) == (right, "long loops")
        assert all(each in (right, "long loops") for each in outcomes)


def test_without_canaries_the_number_is_wrong(capped):
    made = devices.backend()
    traits = replace(made.dialect.traits, may_cap_loops=False)
    unwatched = devices.named(replace(made, dialect=replace(made.dialect, traits=traits)))
    assert looping.run(looping.single, 70_000, unwatched) == ([CAP] * looping.THREADS, None)


def test_every_loop_is_refused_where_the_canary_is_fooled(capped, monkeypatch):
    if "Mesa 22.3" not in registry.device(capped).driver():
        pytest.skip("only Mesa 22.3 is known to pass a canary of two trips")
    monkeypatch.setattr(loop_cap, "_TRIPS", 2)
    monkeypatch.setattr(long_loops.probes, "driver_of", lambda _: "another driver")
    out, refusal = looping.run(looping.single, 10, devices.named(devices.backend()))
    assert out == UNTOUCHED and "a kernel cannot tell" in refusal.cause


UNCAPPED = """
import looping, vulkan_devices
from surak.drivers.vulkan import logical

load, texts = logical.Logical.load, []
logical.Logical.load = lambda self, text, *more: texts.append(text) or load(self, text, *more)
device = vulkan_devices.named(vulkan_devices.backend())
for kernel in looping.KERNELS[:{count}]:
    for n in (65_530, 65_535, 65_536, 300_000):
        assert looping.run(kernel, n, device) == looping.run(kernel, n, "cpu"), (kernel, n)
print(len(texts), any("_trips" in text.partition("_goal")[2] for text in texts))
"""


def test_a_driver_with_no_cap_runs_them_with_no_canary(tmp_path):
    count = breadth.count(1, campaign=len(looping.KERNELS))
    source = UNCAPPED.format(count=count)
    printed = devices.printed_by(source, tmp_path, **devices.on_newer_lavapipe())
    assert printed == f"{count + 1} False\n"  # with the probe
