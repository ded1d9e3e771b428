"""What a test for any device may forgive one. The host and the PTX machine get nothing."""

import contextlib

import pytest

import surak as sk
from surak.drivers import registry
from surak.runtime import capabilities


@contextlib.contextmanager
def allowed(item):
    device = getattr(item, "funcargs", {}).get("device")
    capabilities._warned.clear()  # so that it shows whether this test gave the device any floats
    try:
        yield
    except sk.Refusal as refusal:
        from surak_conformance.lacking import is_declared

        is_too_deep = refusal.feature == "deep nesting"  # a limit too, though no driver states it
        if (name := _may_lack(device)) and (is_too_deep or is_declared(refusal, name)):
            pytest.skip(f"{name} lacks {refusal.feature}: {refusal.source}")
        raise
    except (AssertionError, sk.Mismatch):
        marker = item.get_closest_marker("ieee")
        if marker and (name := _may_lack(device)) in capabilities._warned:
            measured = capabilities.measured(name, "floats").flaws
            if flaws := [x.subject for x in measured if x.flaw in marker.args or not marker.args]:
                pytest.xfail(f"it demands IEEE bits, and {name} has errors in {', '.join(flaws)}")
        raise


def _may_lack(device):
    from surak_conformance import emulation

    with contextlib.suppress(sk.Error):
        if device and emulation.may_lack(name := registry.canonical(device)):
            return name
    return None
