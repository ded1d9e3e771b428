"""What each device can do: by its driver's word, and by measurement."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from surak import forking, limits
from surak.analysis import needs
from surak.drivers import registry
from surak.drivers.base import DeviceInfo, Program
from surak.errors import RelaxedWarning
from surak.features import Answer, Need, available, unavailable, unknown
from surak.position import calling_line
from surak.runtime import cache

if TYPE_CHECKING:
    from surak.drivers.probes import Elsewhere, Measurement, Subject

_UNPROMISED = "its API does not promise IEEE results"
_measurements: dict[tuple[str, str, str], "Measurement"] = {}
_warned: set[str] = set()


def devices() -> list[DeviceInfo]:
    """The devices that can run a kernel on this machine. A new driver is measured first."""
    with forking.COMPILING:  # it imports and starts drivers, which a fork must not cut short
        for name in (names := registry.names()):
            measure_apart(name, "floats")
        return [describe(name) for name in names]


def describe(name: str) -> DeviceInfo:
    floats = answer(name, "exact floats")
    flaws = [] if floats.is_available else [floats.source]
    if floats.kind == "measured":
        flaws = [str(reading) for reading in measured(name, "floats").flaws]
    info = registry.device(name).info()
    return replace(info, name=name, exact=floats.is_available, flaws=tuple(flaws))


def answer(name: str, need: Need) -> Answer:
    device = registry.device(name)
    if need == "long loops":
        return _by_probes(name, "loops")
    if need == "exact floats":
        found = _by_probes(name, "floats")
        # Samples can show that a promise is broken, but they cannot stand in for one.
        is_unpromised = found.is_available and not device.info().exact
        return unavailable("policy", _UNPROMISED) if is_unpromised else found
    return device.answers().get(need) or unknown("policy", "its driver does not say")


def measure_apart(name: str, subject: "Subject") -> None:
    """Ahead of a question about a device that the user has not chosen."""
    if registry.has_driver(name):
        from surak.runtime import apart

        measured(name, subject, partial(apart.readings, name, subject))


def measured(name: str, subject: "Subject", elsewhere: "Elsewhere | None" = None) -> "Measurement":
    from surak.drivers import probes

    device = registry.device(name)
    with forking.COMPILING, limits.room_to_recurse():
        key = name, probes.driver_of(device), subject
        if key not in _measurements:
            _measurements[key] = probes.measure(device, subject, cache.cached, elsewhere)
        return _measurements[key]


def admit(name: str, wanted: needs.Needs) -> None:
    needs.check(wanted, name, answers_of(name))


def answers_of(name: str) -> Callable[[Need], Answer]:
    return partial(answer, name)


def admit_loops(name: str, wanted: needs.Needs, program: Program) -> None:
    """On a driver that may end a loop early, only code that would notice may loop."""
    if wanted.loop and not getattr(program, "notices_cut_loops", False):
        admit(name, replace(wanted, lines={"long loops": wanted.loop}))


def why_relaxed(name: str, wanted: needs.Needs) -> str:
    """Empty if the device is exact, or if the kernel has no floats for that to matter to."""
    if wanted.has_floats and not (floats := answer(name, "exact floats")).is_available:
        return floats.source
    return ""


def warn_if_relaxed(name: str, wanted: needs.Needs) -> None:
    """Once for each device."""
    if name not in _warned and (why := why_relaxed(name, wanted)):
        text = (
            f"{name} is a relaxed device, so the floats of {wanted.kernel.name} may differ from "
            f"IEEE results: {why}. Mark a kernel exact=True to have it refused there."
        )
        where = calling_line()
        warnings.warn_explicit(text, RelaxedWarning, where.file, where.line)
        _warned.add(name)


def _by_probes(name: str, subject: "Subject") -> Answer:
    if not registry.has_driver(name):
        return available("no driver comes between Surak's code and the result")
    found = measured(name, subject)
    if found.failure:
        return unknown("policy", f"the probes could not run: {found.failure}")
    if not found.flaws:
        return available(f"probes found no error in {sum(r.tried for r in found.readings):,} cases")
    return unavailable("measured", found.summary)
