"""`--gpu-code` and `--gpu-time`."""

import argparse
from collections.abc import Callable
from types import ModuleType

from benchmarks import machine
from benchmarks.gpu import code, code_report, speed
from benchmarks.model import Run
from surak_conformance import toolchain

_TOOLS = ("nvrtc", "ptxas", "nvdisasm")


def prepare(options: argparse.Namespace) -> Callable[[list[str]], int]:
    """Raises on bad usage. What it gives runs the named rows, and returns the exit status."""
    if options.only:
        raise ValueError("a kernel is always compared with its twin, so there is no --only")
    return _prepare_code(options) if options.gpu_code else _prepare_time(options)


def _prepare_code(options: argparse.Namespace) -> Callable[[list[str]], int]:
    if options.device:
        raise ValueError("--gpu-code only compiles, so it takes no --device")
    versions = {name: _version(name) for name in _TOOLS}
    if options.listings:
        try:
            options.listings.mkdir(exist_ok=True)
        except OSError as error:
            raise ValueError(f"cannot make the folder {options.listings}: {error}") from None

    def run(names: list[str]) -> int:
        survey = code.Survey([options.sm] if options.sm else code.ARCHITECTURES, options.small)
        code.measure(survey, names, options.rounds, options.listings)
        return _tell(code_report, survey, versions, options)

    return run


def _prepare_time(options: argparse.Namespace) -> Callable[[list[str]], int]:
    ours, theirs = speed.backends(options.device, options.small)

    def run(names: list[str]) -> int:
        race = speed.measure(names, ours, theirs, options.rounds, options.small)
        return _tell(speed, race, {}, options)

    return run


def _version(name: str) -> str:
    tool = toolchain.TOOLS[name]
    try:
        return tool.version()
    except toolchain.MissingTool:
        raise ValueError(f"--gpu-code needs {name}: {tool.remedy}") from None


def _tell(
    report: ModuleType,
    found: code.Survey | speed.Race,
    versions: dict[str, str],
    options: argparse.Namespace,
) -> int:
    host = machine.describe(Run("", options.rounds, options.small, with_peers=False))
    facts = {**host, **versions, "rounds": options.rounds}
    print(report.as_text(found, facts, options.markdown))
    if options.json:
        options.json.write_text(report.as_json(found, facts))
    return 1 if found.errors else 0
