"""`surak devices`: what can run a kernel here, and why the rest cannot."""

import json
from dataclasses import asdict

from surak.drivers import registry
from surak.runtime import capabilities

_REPORT_VERSION = 1


def run_devices(as_json: bool) -> int:
    devices, absences = capabilities.devices(), registry.absences()
    if as_json:
        report = {
            "version": _REPORT_VERSION,
            "devices": [asdict(device) for device in devices],
            "absent": [asdict(absence) for absence in absences],
        }
        print(json.dumps(report, indent=2))
        return 0
    names = [device.name for device in devices] + [absence.name for absence in absences]
    width = 2 + max(map(len, names))
    for device in devices:
        floats = "exact" if device.exact else "relaxed"
        subgroups = f"subgroups of {device.subgroup_size:<4}"
        print(f"{device.name:{width}}{floats:9}{subgroups}{device.description}")
        for flaw in device.flaws:
            print(f"{'':{width}}{flaw}")
    if absences:
        print("\nAbsent:")
    for absence in absences:
        print(f"{absence.name:{width}}{absence.cause}")
        if absence.remedy:
            print(f"{'':{width}}{absence.remedy}")
    return 0
