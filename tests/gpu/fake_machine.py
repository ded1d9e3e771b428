"""A machine whose only GPUs are fakes."""

from surak.drivers import families, probes
from surak.runtime import capabilities


def with_only(monkeypatch, *names):
    """They are not probed, so that a fake sees only the test's own calls."""
    monkeypatch.setattr(families, "MODULES", {name: families.MODULES[name] for name in names})
    monkeypatch.setattr(capabilities, "_measurements", {})
    monkeypatch.setattr(probes, "measure", lambda *_: probes.Measurement())
