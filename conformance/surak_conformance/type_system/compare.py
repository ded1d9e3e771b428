"""What the front end and the model each make of one program."""

import linecache
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import surak as sk
from surak.frontend.values import TEMPORARY
from surak.ir import nodes as ir
from surak.ir import walk
from surak_conformance.type_system.source import text
from surak_models.operations import same
from surak_models.type_system import syntax as s
from surak_models.type_system.checker import Checked, Checker, check
from surak_models.type_system.evaluator import Fault, Machine, Value
from surak_models.type_system.rules import IllTyped, Type

_FILE = "<typing conformance>"
_STEPS = 200


class Types(NamedTuple):
    variables: dict[str, str]
    stored: list[str]  # of each stored expression, inside any casts and conversions


class Disagreement(AssertionError):
    def __init__(self, program: s.Program, compiler: object, model: object) -> None:
        super().__init__(f"\n{text(program)}\ncompiler: {compiler}\nmodel:    {model}")


def compare_types(program: s.Program) -> Checked | IllTyped:
    """The model's verdict, which the front end must share."""
    try:
        compiled: Types | str = _compiled_types(_kernel(program))
    except sk.CompileError as error:
        compiled = error.cause
    try:
        checked = check(program)
    except IllTyped as refusal:
        if isinstance(compiled, Types):
            raise Disagreement(program, compiled, refusal) from None
        return refusal
    if compiled != (modelled := _modelled_types(checked)):
        raise Disagreement(program, compiled, modelled)
    return checked


def _kernel(program: s.Program) -> Any:
    source, names = text(program), dict[str, Any]()
    linecache.cache[_FILE] = len(source), None, source.splitlines(keepends=True), _FILE
    exec(compile(source, _FILE, "exec"), names)
    return names["kernel"]


def _compiled_types(kernel: Any) -> Types:
    typed: ir.Kernel = kernel._annotated().kernel
    variables = [*typed.params, *walk.assigned(typed.body)]
    stored = []
    for store in walk.find(typed.body, ir.Store):
        value = store.value
        while isinstance(value, ir.Op) and value.name == "cast":
            (value,) = value.args
        stored.append(value.type.name)
    named = [each for each in variables if isinstance(each, ir.Var) and each.name != TEMPORARY]
    return Types({each.name: each.type.name for each in named}, stored)


def _modelled_types(checked: Checked) -> Types:
    checker, stored = Checker(checked.types, checked.source.arrays), []
    for store in s.statements(checked.source.body):
        if isinstance(store, s.Store):
            value = store.value
            while isinstance(value, s.Cast):
                value = value.operand
            stored.append(checker.expression(value, frozenset(checked.variables)).type.name)
    return Types({name: type_.name for name, type_ in checked.variables.items()}, stored)


class _Skipped(Exception):
    """The run is too long, or needs bits that the evaluator does not model."""


@dataclass
class _Bounded(Machine):
    steps: int = 0

    def decide(self, condition: Any) -> bool:
        self.steps += 1
        if self.steps > _STEPS:
            raise _Skipped
        return bool(condition)

    def compute(self, operator: str, tag: str, payloads: list[Any]) -> Any:
        if operator == "pow" and tag.startswith("f"):
            raise _Skipped
        return super().compute(operator, tag, payloads)


def compare_runs(program: s.Program, checked: Checked, inputs: Mapping[str, Any]) -> bool:
    """Run an accepted program on the evaluator and on `interp`. False if it had to be skipped.

    An input is a number for a parameter, and a list of them for an array.
    """
    machine = _Bounded(
        {name: type_.name for name, type_ in checked.variables.items()},
        {name: Value(type_.name, inputs[name]) for name, type_ in program.parameters.items()},
        {name: [Value(t.name, x) for x in inputs[name]] for name, t in program.arrays.items()},
    )
    try:
        machine.run(checked.body)
        modelled = machine.arrays
    except Fault:
        modelled = None
    except _Skipped:
        return False
    interpreted = _interpret(program, inputs)
    if modelled is None or interpreted is None:
        agree = modelled is interpreted
    else:
        pairs = (pair for n in modelled for pair in zip(modelled[n], interpreted[n], strict=True))
        agree = all(same(ours.tag, ours.payload, theirs) for ours, theirs in pairs)
    if not agree:
        raise Disagreement(program, interpreted, f"{modelled}\ninputs:   {inputs}")
    return True


def _interpret(program: s.Program, inputs: Mapping[str, Any]) -> dict[str, list[Any]] | None:
    """What the arrays hold afterwards, or None after a fault."""
    scalars = [_dtype(type_).type(inputs[name]) for name, type_ in program.parameters.items()]
    arrays = {name: np.array(inputs[name], _dtype(type_)) for name, type_ in program.arrays.items()}
    try:
        _kernel(program).over(1)(*scalars, *arrays.values(), device="interp")
    except sk.KernelFault:
        return None
    return {name: array.tolist() for name, array in arrays.items()}


def _dtype(type_: Type) -> np.dtype[Any]:
    return np.dtype(bool if type_.name == "bool" else getattr(sk, type_.name))
