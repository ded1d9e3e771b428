"""Whether a kernel needs the canaries of `targets.gpu.loop_cap`, and whether they work here."""

from typing import Literal, TypeAlias

from surak import forking
from surak.drivers import probes
from surak.drivers.base import Cached, Device
from surak.drivers.probes import loops
from surak.drivers.probes.bench import Bench
from surak.errors import Refusal
from surak.position import Pos

_Finding: TypeAlias = Literal["uncapped", "noticed", "unnoticed"]
_findings: dict[Device, _Finding] = {}


def can_be_trusted(device: Device, cached: Cached, loop: Pos) -> bool:
    """Only a measurement can show that. Refuses the loop if nothing would notice it cut short."""
    with forking.COMPILING:
        if device not in _findings:
            _findings[device] = "noticed"  # for the canaries' own trial, which comes back here
            try:
                _findings[device] = _find(device, cached)
            except BaseException:
                del _findings[device]
                raise
        finding = _findings[device]
    if finding == "unnoticed":
        raise Refusal(
            f"the driver of {device.info().name} ends long loops early, and a kernel cannot tell",
            loop,
            "Update the driver, or name another device.",
            feature="long loops",
            kind="measured",
            source="a probe's loop was cut short, and the check that follows it passed",
        )
    return finding == "uncapped"


def _find(device: Device, cached: Cached) -> _Finding:
    found = probes.measure(device, "loops", cached)
    if not found.flaws:
        return "noticed" if found.failure else "uncapped"
    key = f"a trial of canaries\n{probes.driver_of(device)}"
    is_noticed = cached(key, lambda: bytes([_is_noticed(device, cached)]))[0]
    return "noticed" if is_noticed else "unnoticed"


def _is_noticed(device: Device, cached: Cached) -> bool:
    try:
        loops.read(Bench(device, cached, trusts_loops=False))
    except Refusal as refusal:
        if refusal.feature != "long loops":
            raise
        return True
    return False
