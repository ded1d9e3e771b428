"""docs/api.md has each public name and no other, with the real signatures.

A heading that is a module's name says whose names the first column of the tables below it holds.
"""

import importlib
import inspect
import re

import pytest

import manual
import surak as sk
from surak.position import NOWHERE

PAGE = manual.read(manual.ROOT / "docs" / "api.md")
MODULES = ("surak", "surak.testing", "surak.lib", "surak.array", "surak.array.random")
MODULES += ("surak_conformance.audit",)
INTERNAL = {"surak.Error.bare", "surak.Error.marks"}
TAUGHT_ELSEWHERE = re.compile(r"surak\.Array[23]?|surak\.lib\.(df64|d?vec\d|d?mat\d)")
"""Kernel types, whose members the page leaves to a link."""


def entries(page):
    """Each name as its module, its class or None, itself, and its parameters or None."""
    module = owner = None
    for line in page.splitlines():
        if heading := re.fullmatch(r"## `([\w.]+)`", line):
            module = heading[1]
        first_cell = line.split("|")[1] if line.startswith("|") else ""
        for span in re.findall(r"`([^`]+)`", first_cell):
            call = re.fullmatch(r"([\w.]+)\((.*)\)", span)
            for name in [call[1]] if call else span.split():
                is_member = name.startswith(".")
                yield module, owner if is_member else None, name.lstrip("."), call and call[2]
                owner = owner if is_member else name


def members(cls):
    """Its public attributes, but for those of a base that is documented, or is Python's."""
    if issubclass(cls, sk.Error):
        base = Exception() if cls is sk.Error else sk.Error("", NOWHERE, "")
        names = set(dir(cls("", NOWHERE, ""))) - set(dir(base))
    else:
        base = Warning if issubclass(cls, Warning) else object
        names = {*dir(cls), *getattr(cls, "__dataclass_fields__", ())} - set(dir(base))
    return {name for name in names if not name.startswith("_")}


def public_names(page):
    """Those of `__all__`, and the members of those classes and of any others on the page."""
    names = {(module, name) for module, owner, name, _ in entries(page) if owner is None}
    for module in MODULES:
        names |= {(module, name) for name in importlib.import_module(module).__all__}
    for module, name in names:
        yield (path := f"{module}.{name}")
        thing = getattr(importlib.import_module(module), name, None)
        is_ours = isinstance(thing, type) and thing.__module__.startswith("surak")
        if is_ours and not TAUGHT_ELSEWHERE.fullmatch(path):
            yield from (f"{path}.{member}" for member in members(thing))


def exists(module, owner, name):
    holder = importlib.import_module(module)
    if owner:
        return hasattr(holder, owner) and name in members(getattr(holder, owner))
    return name in getattr(holder, "__all__", vars(holder))


def is_real_signature(module, owner, name, written):
    holder = importlib.import_module(module)
    function = getattr(getattr(holder, owner) if owner else holder, name)
    real = list(inspect.signature(function).parameters.values())[1 if owner else 0 :]
    shown = inspect.signature(eval(f"lambda {written}: None", {"f32": sk.f32})).parameters.values()
    return [(p.name, p.kind, repr(p.default)) for p in real] == [
        (p.name, p.kind, repr(p.default)) for p in shown
    ]


def faults(page):
    found, listed = [], set()
    for *place, written in entries(page):
        listed.add(path := ".".join(filter(None, place)))
        if not exists(*place):
            found.append(f"{path} does not exist")
        elif written is not None and not is_real_signature(*place, written):
            found.append(f"{path} has another signature")
    missing = set(public_names(page)) - listed - INTERNAL
    return found + [f"{path} is missing" for path in sorted(missing)]


def test_the_reference_is_true_and_whole():
    assert faults(PAGE) == []


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        (" popcount ", " ", "surak.popcount is missing"),
        (" .pinned`", "`", "surak.Vector.pinned is missing"),
        (" .source .devices", " .source", "surak.Refusal.devices is missing"),
        (" vecdot ", " vecdot vdot ", "surak.array.vdot does not exist"),
        ("`.proved`", "`.proved .ok`", "surak.VerifyReport.ok does not exist"),
        ("alpha=1,", "alpha=2,", "surak.lib.gemm has another signature"),
        ("(a, *, out", "(a, out", "surak.lib.transpose has another signature"),
        (".since(earlier)", ".since(start)", "surak.Event.since has another signature"),
    ],
)
def test_a_fault_in_the_page_is_found(right, wrong, fault):
    assert set(faults(PAGE.replace(right, wrong))) - set(faults(PAGE)) == {fault}
