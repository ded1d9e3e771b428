"""Which devices take an external kernel's language, and which of them a launch runs on."""

from collections.abc import Iterator, Sequence
from typing import Any

from surak.drivers import families, registry
from surak.drivers.families import Absence
from surak.drivers.gpu.external import Language, Source
from surak.errors import Refusal
from surak.position import calling_line
from surak.runtime import placement

_NAMES: dict[Language, str] = {"ptx": "PTX", "cuda": "CUDA C", "opencl": "OpenCL C"}
_FAMILIES: dict[Language, tuple[str, ...]] = {
    "ptx": ("cuda", "cuda-c"),
    "cuda": ("cuda", "cuda-c", "hip"),
    "opencl": ("opencl",),
}
_MODELS = " With no GPU, emulated-ptx and emulated-cuda run small launches on a model of one."


def device_for(source: Source, args: Sequence[Any], named: object) -> str:
    """The one named. Or else, of those that take the language, a vector's or the first here."""
    if named:
        device = registry.canonical(named)
        if not _takes(device, source.language):
            raise _refusal(source, f"{device} does not take it", "its driver's languages")
        return device
    homes = filter(None, (getattr(arg, "_home", None) for arg in args))
    home = next((name for name in homes if _takes(name, source.language)), None)
    if chosen := home or next(_present(source.language), None):
        return chosen
    absences = (member for _, member in _members(source.language) if isinstance(member, Absence))
    why = "; ".join(f"{absence.name}: {absence.cause}" for absence in absences)
    raise _refusal(source, "no device here takes it", why)


def _takes(device: str, language: Language) -> bool:
    return language in getattr(placement.backend_of(device), "languages", ())


def _members(language: Language) -> Iterator[tuple[str, object]]:
    """Only the drivers that could serve are started."""
    for family in (name for name in _FAMILIES[language] if name in families.MODULES):
        for index, member in enumerate(families.members(family)):
            yield families.member_name(family, index), member


def _present(language: Language) -> Iterator[str]:
    return (name for name, member in _members(language) if not isinstance(member, Absence))


def _refusal(source: Source, problem: str, how_known: str) -> Refusal:
    language = source.language
    models = "" if language == "opencl" else _MODELS
    refusal = Refusal(
        f"{source.path} is {_NAMES[language]}, and {problem}",
        calling_line(),
        f"Launch it on {' or '.join(_FAMILIES[language])}; see `surak devices`.{models}",
        feature=_NAMES[language],
        source=how_known,
    )
    refusal.devices = tuple(_present(language))
    return refusal
