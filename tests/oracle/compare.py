"""Launches a case on a device and holds the result against the oracle's."""

from typing import NamedTuple

import numpy as np

import surak as sk

from . import tree
from .layout import place
from .scalars import same


class Disagreement(NamedTuple):
    kind: str  # stays the same while a case shrinks
    detail: str = ""


def placed(argument):
    a = argument
    return place(a.type, a.shape, a.strides, a.values, a.writable)


def actual_arguments(case):
    values = {}
    for argument in case.arguments:
        if isinstance(argument, tree.ArrayArgument):
            values[argument.name] = placed(argument)
        elif isinstance(argument, tree.Alias):
            values[argument.name] = values[argument.original]
        else:
            values[argument.name] = argument.value
    return values


def fault_of(kernel, launch, values, device):
    launcher = kernel[launch.grid, launch.block] if launch.block else kernel.over(launch.grid)
    try:
        launcher(*values, device=device)
    except sk.KernelFault as fault:
        return fault
    return None


def stray_write(argument, array):
    clean = placed(argument)
    if argument.writable:
        clean[...] = array
    if not np.array_equal(clean.base, array.base):
        return Disagreement("a stray write", f"in or around {argument.name}")
    return None


def wrong_value(argument, array, expected):
    pairs = zip(array.ravel().tolist(), expected, strict=True)
    wrong = [(at, got, wanted) for at, (got, wanted) in enumerate(pairs) if not same(wanted, got)]
    if not wrong:
        return None
    at, got, wanted = wrong[0]
    element = f"{argument.name}{list(map(int, np.unravel_index(at, array.shape)))}"
    return Disagreement("a wrong value", f"{element} is {got}, not {wanted} ({len(wrong)} wrong)")


def disagreement(kernel, case, expected, device):
    """How `device` departs from `expected`, which is what `execute` gave; None if it does not."""
    values = actual_arguments(case)
    try:
        fault = fault_of(kernel, case.launch, values.values(), device)
    except Exception as error:
        return Disagreement(type(error).__name__, str(error))
    arrays = [(a, values[a.name]) for a in case.arguments if isinstance(a, tree.ArrayArgument)]
    findings = [stray_write(*pair) for pair in arrays]
    if expected is None:
        findings.append(None if fault else Disagreement("a missed fault"))
    elif fault:
        findings.append(Disagreement("a false fault", str(fault)))
    else:
        findings += [wrong_value(a, array, expected[a.name]) for a, array in arrays]
    return next(filter(None, findings), None)
