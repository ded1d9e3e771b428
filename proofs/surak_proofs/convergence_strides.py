"""The compiler's own rules for strides, run on symbolic strides and constants."""

from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import z3

from surak.analysis import uniformity
from surak.ir import nodes as ir
from surak.ir.ops import OPS
from surak.ir.types import BOOL, I16, I32, I64, U32, U64, Type
from surak_models.operations.scalars import SCALARS
from surak_models.operations.terms import _power_of_two
from surak_proofs import ir_terms
from surak_proofs.symbolic import Int, holds, paths, term
from surak_proofs.theorem import Query, Term, theorem

_WORDS = (I32, U32, I64, U64)
_LARGEST = 1 << 16


class _Stride(Int):
    def __init__(self, name: str, type_: Type) -> None:
        super().__init__(name)
        self.type = type_

    def __lshift__(self, count: Int) -> Int:
        return Int(self.term * _power_of_two(SCALARS[self.type.name], count.term))


def _operations() -> Iterator[ir.Op]:
    """Each operation of the table on 32- and 64-bit integers, with variables for operands."""
    for row in OPS.values():
        for type_ in (t for t in _WORDS if t in row.types):
            types = [BOOL, type_, type_] if row.shape == "select" else [type_] * row.arity
            args = tuple(ir.Var(f"x{k}", t) for k, t in enumerate(types))
            results = {"convert": (*_WORDS, I16), "test": (BOOL,)}.get(row.shape, (type_,))
            for result in results:
                if _converts(row.name, type_, result):
                    yield ir.Op(row.name, args, result)


def _converts(name: str, source: Type, result: Type) -> bool:
    bits = {"bitcast": source.bits, "widen": 64}.get(name, result.bits)
    return bits == result.bits and (OPS[name].shape != "convert" or result is not source)


def _with_constant(op: ir.Op, position: int | None) -> tuple[ir.Op, list[Any]]:
    """The operation with any constant for one operand, and any stride for each of the others."""
    args, strides = list(op.args), list[Any]()
    for k, arg in enumerate(op.args):
        if k == position:
            constant: Any = Int(f"x{k}")
            args[k] = ir.Const(constant, arg.type)
        steps = k != position and arg.type in _WORDS
        strides.append(_Stride(f"stride{k}", arg.type) if steps else 0)
    return ir.Op(op.name, tuple(args), op.type), strides


def _has_rule(op: ir.Op, strides: list[Any]) -> bool:
    found = paths(lambda: uniformity._linear(op, strides), z3.BoolVal(True))
    return any(stride is not None for _, stride in found)


def _neighbours(op: ir.Op, strides: Sequence[Any]) -> tuple[Term, Term, list[Term]]:
    """The result in a thread and in the next, and premises that each operand keeps its stride."""
    here, next_, premises = {}, {}, []
    for k, (arg, stride) in enumerate(zip(op.args, strides, strict=True)):
        here[arg] = next_[arg] = ir_terms.variable(arg, f"x{k}", unbounded=True)
        if stride is None:
            next_[arg] = ir_terms.variable(arg, f"y{k}", unbounded=True)
        elif isinstance(stride, Int):
            next_[arg] = here[arg] + stride.term + z3.Int(f"turns{k}") * 2**arg.type.bits
        premises.append(ir_terms.in_range(arg.type.name, here[arg], next_[arg]))
    a, b = (ir_terms.value(op, env, unbounded=True) for env in (here, next_))
    return a.term, b.term, [*premises, a.defined, b.defined]


def _query(case: str, op: ir.Op, shown: ir.Op, strides: list[Any]) -> Query:
    a, b, premises = _neighbours(op, strides)

    def keeps_its_stride() -> Any:
        stride = uniformity.stride_of(shown, strides)
        if stride is None:
            return True
        within = abs(stride) <= (_LARGEST if op.type in _WORDS else 0)
        return z3.And(term(within), (b - a - term(stride)) % 2**op.type.bits == 0)

    return holds(case, keeps_its_stride, *premises)


def _queries() -> Iterator[Query]:
    first = next(_operations())
    yield _query("an operand that varies", first, first, [0, None])
    for op in _operations():
        case = f"{op.name} of {op.args[-1].type} to {op.type}"
        general = _with_constant(op, None)
        if _has_rule(*general):
            yield _query(case, op, *general)
            continue
        for k in range(len(op.args)):
            if _has_rule(*(special := _with_constant(op, k))):
                yield _query(f"{case}, operand {k} constant", op, *special)


@theorem("convergence.strides")
def strides() -> Iterator[Query]:
    """If each operand steps by its stride from one thread to the next, with wrapping, then so does
    the result, by the stride that the compiler gives it."""
    # The rules call `int` on a constant only to tell a type checker that it is not a float.
    with mock.patch.object(uniformity, "int", lambda number: number, create=True):
        yield from _queries()
