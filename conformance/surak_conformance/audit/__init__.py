"""`surak audit`: what each target and device says that it can do, put to the test.

This runs for every `surak` command, so what is slow to import is imported when it is used.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import surak
from surak.cli import _sizes
from surak.cli.loading import BadInput, load_kernels
from surak.drivers import registry
from surak.position import calling_line
from surak.runtime.emit import TARGETS
from surak.runtime.kernel import Size

__all__ = ["AuditReport", "audit"]

_REPORT_VERSION = 1
AUDITED = tuple(target for target in TARGETS if target != "ir")


@dataclass(frozen=True)
class AuditReport:
    """It prints as `surak audit` does, and a notebook shows it as tables."""

    _text: str = field(repr=False)
    _html: str = field(repr=False)
    _whole: dict[str, Any] = field(repr=False)
    _status: int = field(repr=False)

    @property
    def holds(self) -> bool:
        """Whether the command would exit with 0."""
        return not self._status

    def to_json(self) -> dict[str, Any]:
        return {"version": _REPORT_VERSION, **self._whole}

    def __str__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def audit(
    *kernels: surak.Kernel,
    devices: Sequence[str | surak.DeviceInfo] = (),
    targets: Sequence[str] = (),
    block: Size | None = None,
) -> AuditReport:
    """Where these kernels can run, or with none, a test of what is claimed and refused.

    It takes the devices and the targets that are named, or all if none is.
    """
    try:
        if not all(isinstance(kernel, surak.Kernel) for kernel in kernels):
            raise BadInput("it takes kernels, and devices and targets by keyword")
        named = [(kernel.__name__, kernel) for kernel in kernels]
        return _audit(named, _listed(devices), _listed(targets), block)
    except BadInput as error:
        remedy = 'Call audit(), or audit(kernel, devices=["cpu"], targets=["wgsl"]).'
        raise surak.LaunchError(f"audit: {error}", calling_line(), remedy) from None


def _listed(names: Any) -> list[str]:
    return [str(name) for name in ([names] if isinstance(names, str | surak.DeviceInfo) else names)]


def _audit(
    kernels: list[tuple[str, surak.Kernel]],
    named_devices: Iterable[str],
    named_targets: Sequence[str],
    block: Size | None,
) -> AuditReport:
    from surak_conformance.audit import judging, notebook, placing, report

    if block and not kernels:
        raise BadInput("a block is for kernels; name some, or leave it out")
    if unknown := set(named_targets) - set(AUDITED):
        raise BadInput(f"there is no target {min(unknown)!r}; give one of {', '.join(AUDITED)}")
    is_all = not (named_devices or named_targets)
    devices = registry.names() if is_all else list(dict.fromkeys(map(_named, named_devices)))
    targets = list(AUDITED if is_all else dict.fromkeys(named_targets))
    if kernels:
        places = placing.of_kernels(kernels, block, targets, devices)
        is_refused = not is_all and any(place.is_refused for place in places)
        status = 2 if any(place.error for place in places) else int(is_refused)
        html = notebook.of_kernels(places)
        return AuditReport(placing.as_text(places), html, placing.as_json(places), status)
    devices = [name for name in devices if name.partition(":")[0] != "interp"]
    if not (devices or targets):
        raise BadInput("the interpreter is what the others are held against; name one of them")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", surak.RelaxedWarning)  # the report says so
        found = judging.audit(targets, devices)
    html, status = notebook.of_machine(found), int(any(found.findings))
    return AuditReport(report.as_text(found), html, report.as_json(found), status)


def _named(requested: str) -> str:
    try:
        return registry.canonical(requested)
    except (surak.LaunchError, surak.Refusal) as error:
        raise BadInput(f"{error.cause}; name one of {', '.join(registry.names())}") from None


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    summary = "test what each target and device claims and refuses, or place a file's kernels"
    parser = add_parser("audit", help=summary, description=summary)
    add = parser.add_argument
    add("kernels", nargs="?", metavar="FILE[:KERNEL]", help="say where these can run, and why not")
    add("--device", action="append", metavar="D", help="only this one; may be repeated")
    add("--target", action="append", choices=AUDITED, help="only this one; may be repeated")
    add("--block", type=_sizes, metavar="X[,Y[,Z]]", help="for FILE (default: as `surak verify`)")
    add("--json", action="store_true", help="print the report as JSON")
    parser.set_defaults(run=_command)


def _command(options: argparse.Namespace) -> int:
    kernels = list(load_kernels(options.kernels).items()) if options.kernels else []
    report = _audit(kernels, options.device or (), options.target or (), options.block)
    print(json.dumps(report.to_json(), indent=2) if options.json else report)
    return report._status
