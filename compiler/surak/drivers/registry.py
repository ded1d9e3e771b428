"""Finding a device by name. Its module is imported only when it is first asked for."""

import functools
import importlib
import re
import typing
from collections.abc import Iterator

from surak import forking
from surak.drivers import families, interp
from surak.drivers.base import Device
from surak.drivers.families import Absence
from surak.errors import LaunchError, Refusal
from surak.position import calling_line

_ALWAYS = ("interp", "cpu")
_DEFAULT = "cpu"
_WHERE = "in device= or SURAK_DEVICE"
_provided: dict[str, Device] = {}


def names() -> list[str]:
    """The devices that can run a kernel on this machine."""
    return [*_ALWAYS, *_gpus()]


def absences() -> list[Absence]:
    """The known devices that cannot."""
    return [member for _, member in _members() if isinstance(member, Absence)]


def provide(name: str, provided: Device) -> None:
    """Makes an emulated device launchable by name. It is never listed, and never `best`."""
    _provided[name] = provided


def has_driver(name: str) -> bool:
    """Whether someone else's code decides its results, as opposed to Surak's or a model's."""
    return not (_is_on_host(name) or name in _provided or families.is_emulated(name))


def canonical(requested: object) -> str:
    """The name of the device that `device=` or SURAK_DEVICE asks for."""
    text = "" if requested is None else str(requested)
    if not text or text in _provided:
        return text or _DEFAULT
    name, _, which = text.partition(":")
    if name in _ALWAYS and which in ("", "0"):
        return name
    if name == "interp" and which in interp.CHOICES:
        return text
    if name == "best" and which in ("", "0"):
        return next((gpu for gpu in _gpus() if _gpu(gpu).info().is_gpu), _DEFAULT)
    is_family = name in families.MODULES or name in families.plug_ins()
    if is_family and re.fullmatch("[0-9]{0,9}", which):
        _gpu(text)
        return families.member_name(name, int(which or 0))
    known = ", ".join([*_ALWAYS, *families.of_machine()])
    remedy = f"Name {known}, interp:subgroup=N or best, {_WHERE}."
    raise LaunchError(f"there is no device {requested!r}", calling_line(), remedy)


def device(name: str) -> Device:
    """Takes a name that `canonical` gave."""
    if name in _provided:
        return _provided[name]
    return _on_host(name) if _is_on_host(name) else _gpu(name)


def _is_on_host(name: str) -> bool:
    return name.partition(":")[0] in _ALWAYS


@functools.cache
def _on_host(name: str) -> Device:
    if name.startswith("interp"):
        return interp.Interpreter(interp.CHOICES.get(name.partition(":")[2], interp.USUAL_SUBGROUP))
    with forking.COMPILING:
        return typing.cast(Device, importlib.import_module(f"surak.drivers.{name}"))


def _gpu(name: str) -> Device:
    family, _, which = name.partition(":")
    members, index = families.members(family), int(which or 0)
    if index < len(members):
        member = members[index]
    elif all(isinstance(other, Absence) for other in members):
        member = members[0]
    else:
        member = Absence(name, f"this machine has {len(members)}, numbered from 0", "")
    if isinstance(member, Absence):
        raise Refusal(
            f"the device `{name}` is absent: {member.cause}",
            calling_line(),
            f"{member.remedy} `surak devices` lists others to name {_WHERE}.".lstrip(),
            feature=f"the device {name}",
            kind=member.kind,
            source=member.source,
        )
    return member


def _members() -> Iterator[tuple[str, Device | Absence]]:
    for family in families.of_machine():
        for index, member in enumerate(families.members(family)):
            yield families.member_name(family, index), member


def _gpus() -> Iterator[str]:
    return (name for name, member in _members() if not isinstance(member, Absence))
