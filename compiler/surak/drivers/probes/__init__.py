"""Small kernels that measure what a driver really does. They sample, and prove nothing."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Literal, TypeAlias

from surak.debug import logger
from surak.drivers.base import Cached, Device
from surak.drivers.probes import floats, halves, loops
from surak.drivers.probes.bench import Bench, Reading
from surak.errors import Error

__all__ = ["Failed", "Measurement", "Reading", "Subject", "driver_of", "measure"]

Subject: TypeAlias = Literal["floats", "loops"]

Elsewhere: TypeAlias = Callable[[], list[Reading] | None]
"""Takes the readings in some other way, or gives None to have them taken here."""


class Failed(Exception):
    """Why the probes could not run elsewhere."""


@dataclass(frozen=True)
class Measurement:
    readings: tuple[Reading, ...] = ()
    failure: str = ""  # why there are none

    @property
    def flaws(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.wrong]

    @property
    def summary(self) -> str:
        if len(self.flaws) == 1:
            return f"a probe found {self.flaws[0]}"
        return f"probes found errors in {', '.join(flaw.subject for flaw in self.flaws)}"


def driver_of(device: Device) -> str:
    """Empty for one that cannot say, which `measure` then reports."""
    try:
        return f"{device.info().name.partition(':')[0]}\n{device.driver()}"
    except Exception:
        return ""


def measure(
    device: Device, subject: Subject, cached: Cached, elsewhere: Elsewhere | None = None
) -> Measurement:
    """Only a measurement that ran to its end is kept."""

    def take() -> bytes:
        found = (elsewhere() if elsewhere else None) or _readings(Bench(device, cached), subject)
        return json.dumps([astuple(reading) for reading in found]).encode()

    try:
        key = f"probes of {subject}\n{driver_of(device) or device.driver()}"
        return Measurement(tuple(Reading(*row) for row in json.loads(cached(key, take))))
    except Failed as failure:
        return Measurement(failure=str(failure))
    except Exception as error:  # whatever stops a probe leaves its answer unknown
        logger.debug("the probes of %s failed", subject, exc_info=True)
        cause = error.cause if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        return Measurement(failure=cause.partition("\n")[0])


def _readings(bench: Bench, subject: Subject) -> list[Reading]:
    if subject == "loops":
        return [loops.read(bench)]
    f64 = bench.device.answers().get("f64")
    types = ["f32", "f64"] if f64 and f64.is_available else ["f32"]
    return [reading for t in types for reading in floats.read(bench, t)] + halves.read(bench)
