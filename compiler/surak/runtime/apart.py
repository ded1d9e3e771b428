"""Probing in another process, so that a driver which crashes cannot end one that only lists it."""

import json
import os
import subprocess
import sys
from dataclasses import asdict

from surak import limits
from surak.drivers import probes, registry
from surak.errors import Error
from surak.runtime import cache

_SECONDS = 300
_MARK = "surak readings: "  # a driver may print too


def readings(name: str, subject: probes.Subject) -> list[probes.Reading] | None:
    """None if a new process cannot be started, or would not find the same device by that name."""
    driver = probes.driver_of(registry.device(name))
    command = [sys.executable, "-P", "-m", __name__, name, subject, driver]
    settings = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=settings, timeout=_SECONDS
        )
    except OSError:
        return None
    except subprocess.TimeoutExpired:
        raise probes.Failed(f"they gave no answer in {_SECONDS} seconds") from None
    _, marked, rest = done.stdout.decode(errors="replace").partition(_MARK)
    if not marked:
        raise probes.Failed(f"they ended their process, with status {done.returncode}")
    if (found := json.loads(rest.partition("\n")[0])) is None:
        return None
    if found["failure"]:
        raise probes.Failed(found["failure"])
    return [probes.Reading(**reading) for reading in found["readings"]]


def _measure(name: str, subject: probes.Subject, driver: str) -> probes.Measurement | None:
    try:
        device = registry.device(registry.canonical(name))
    except Error:
        return None
    if probes.driver_of(device) != driver:
        return None
    with limits.room_to_recurse():
        return probes.measure(device, subject, cache.cached)


if __name__ == "__main__":
    measured = _measure(*sys.argv[1:])  # type: ignore[arg-type]
    print(_MARK + json.dumps(measured and asdict(measured)), flush=True)
