"""Devices with just one thing wrong: the interpreter, given a kernel that has been rewritten."""

import sys
import types
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pytest

from surak.drivers import families, interp
from surak.drivers.base import DeviceInfo
from surak.features import everything
from surak.ir import nodes as ir
from surak.ir import walk
from surak.ir.build import cast, op
from surak.ir.types import F16, F32, F64, I64
from surak.runtime import apart, capabilities


def flushed(x, least=2.0**-126):
    return op("select", op("lt", op("abs", x), least), op("copysign", 0.0, x), x)


def rewritten(flaw, e):
    """What a compiler with this flaw in f32 would make of an expression."""
    if not isinstance(e, ir.Op):
        return e
    match flaw, e.name, e.args[-1].type, e.args:
        case "f64 narrowing", "cast", _, (ir.Op("cast", (a,), t),) if t is F32 and a.type is F64:
            return cast(a, e.type)
        case "f16 narrowing", "cast", _, (a,) if e.type is F16:
            return cast(op("mul", a, 1 + 2.0**-23), F16)
        case "f16 widening", "cast", source, _ if source is F16 and e.type is F32:
            return flushed(e, 2.0**-14)
        case "f32 int to float", "cast", source, (a,) if source is I64 and e.type is F32:
            return cast(cast(a, F64), F32)
        case _, _, source, _ if source is not F32:
            return e
        case "f32 contraction", "add", _, (ir.Op("mul", (a, b)), c):
            return op("fma", a, b, c)
        case "f32 reassociation", "add", _, (ir.Op("add", (a, b)), ir.Var() as c):
            return op("add", a, op("add", b, c))
        case "f32 algebra", "sub", _, (ir.Op("add", (a, ir.Const() as b)), c) if b == c:
            return a
        case "f32 identities", "mul", _, (_, ir.Const(0) as zero):
            return zero
        case "f32 subnormal inputs", "mul", _, args:
            return op("mul", *map(flushed, args))
        case "f32 subnormal results", "div", _, (a, b):
            are_normal = op("and", op("eq", flushed(a), a), op("eq", flushed(b), b))
            return op("select", are_normal, flushed(e), e)
        case "f32 division", "div", _, (a, b):
            return op("mul", a, op("div", 1.0, b))
        case "f32 sqrt", "sqrt", _, _:
            return op("div", 1.0, op("div", 1.0, e))
        case "f32 fma", "fma", _, (a, b, c):
            return op("add", op("mul", a, b), c)
        case "f32 NaN", "min", _, (a, b):
            return op("select", op("and", op("ne", b, b), op("eq", a, 1.0)), a, e)
        case "f32 infinity", "sqrt", _, _:
            return op("min", e, 3e38)
        case "f32 signed zero", "neg", _, (a,):
            return op("sub", 0.0, a)
        case "f32 signs", "abs", _, (a,):
            return a
        case "f32 comparison", "le", _, args:
            return op("lt", *args)
        case "f32 whole numbers", "round", _, (a,):
            return op("floor", op("add", a, 0.5))
        case "f32 rounding", "sub", _, (ir.Var() as a, ir.Var() as b) if a is not b:
            return op("mul", e, 1 + 2.0**-23)
    return e


FLAWS = (
    *("f64 narrowing", "f16 narrowing", "f16 widening", "f32 int to float", "f32 contraction"),
    *("f32 reassociation", "f32 algebra", "f32 identities", "f32 subnormal inputs"),
    *("f32 subnormal results", "f32 division", "f32 sqrt", "f32 fma", "f32 NaN", "f32 infinity"),
    *("f32 signed zero", "f32 signs", "f32 comparison", "f32 whole numbers", "f32 rounding"),
)


def with_flaws(*flaws):
    def change(body):
        for flaw in flaws:
            body = walk.map_expressions(body, lambda e, flaw=flaw: rewritten(flaw, e))
        return body

    return change


def capped(body, trips=100):
    def cap(stmt):
        is_for = isinstance(stmt, ir.For)
        return [replace(stmt, stop=op("min", stmt.stop, trips)) if is_for else stmt]

    return walk.map_body(body, cap)


@dataclass(eq=False)
class Planted:
    change: Callable = field(default_factory=with_flaws)
    said: dict = field(default_factory=lambda: dict(everything("it says so")))
    version: str = "1"
    promises_ieee: bool = True
    is_gpu: bool = True
    name: str = "planted"
    loads: list = field(default_factory=list)

    def info(self):
        return DeviceInfo(self.name, "a planted device", self.promises_ieee, 32, self.is_gpu)

    def answers(self):
        return self.said

    def driver(self):
        return self.version

    def load(self, kernel, variant, cached):
        self.loads.append(kernel.name)
        changed = replace(kernel, body=self.change(kernel.body))
        return interp.Interpreter(32).load(changed, variant, cached)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Gives the machine these devices and no other GPU, with nothing yet known of them."""
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(families, "MODULES", {})
    monkeypatch.setattr(families, "members", families.members.__wrapped__)
    monkeypatch.setattr(capabilities, "_measurements", {})
    monkeypatch.setattr(capabilities, "_warned", set())
    monkeypatch.setattr(apart, "readings", lambda *_: None)  # no other process has these devices

    def add(**devices):
        for name, device in devices.items():
            if isinstance(device, Planted):
                device.name = name
            family = types.SimpleNamespace(count=lambda: 1, device=lambda *_, d=device: d)
            monkeypatch.setitem(sys.modules, f"planted_{name}", family)
            families.MODULES[name] = f"planted_{name}"

    return add
