"""Every operation on every type, and every load and store."""

from collections.abc import Iterable, Iterator, Sequence

import z3

from surak.ir import nodes as ir
from surak.ir.build import cast
from surak.ir.types import F16, F64
from surak.passes import half
from surak_models.operations import terms
from surak_models.operations.scalars import SCALARS
from surak_models.ptx.program import Instruction
from surak_proofs import ir_terms
from surak_proofs.lowering import rules
from surak_proofs.ptx import kernels, meaning, opaque, rows, running
from surak_proofs.ptx.rows import Row
from surak_proofs.theorem import Query, Term, theorem


class _Thread(running.Thread):
    def call(self, instruction: Instruction, when: Term, arguments: Sequence[Term]) -> list[Term]:
        """What the routine returns is the business of `remainder`."""
        assert isinstance(self.domain, opaque.Machine)
        a, b = map(self.domain.real, arguments)
        (callee,) = (f for f, name in self.code.symbols.items() if name == instruction.name)
        self.duties.append(z3.BoolVal(callee.name == f"fmod_f{a.ebits() + a.sbits()}"))
        return [opaque.fmod(a, b)]


def is_composed(row: Row) -> bool:
    """Whether its text is held to the rule that lowers it, which `lowering` holds to the model."""
    if row.name in ("floordiv", "mod"):
        return row.type.is_integer
    saturates = row.type.is_float and row.result.is_integer
    return row.name == "cast" and (saturates or (row.type, row.result) == (F64, F16))


def _wanted(row: Row, args: list[Term], model: opaque.Model) -> Term:
    if row.kind != "operation":
        return args[0]
    variables = [ir.Var("operand", type_) for type_ in row.types]
    thread = ir_terms.Thread(dict(zip(variables, args, strict=True)), model)
    stmt = rules.assignment(kernels.expression(row, variables))
    thread.run(rules.legalised(half.lower_f16_casts((stmt,), True)) if is_composed(row) else [stmt])
    if row.name == "mul_overflows" and row.type.bits >= 32:
        model.facts.append(opaque.low_half(model, SCALARS[row.type.name], *args))
    return thread.value(cast(stmt.target, kernels.shown_as(row)))


def queries(chosen: Iterable[Row]) -> Iterator[Query]:
    """One kernel has all the rows. Those that Z3's simplifier settles share one query."""
    batch = kernels.Batch(chosen)
    inputs = running.any_inputs(batch)
    thread = _Thread(batch, opaque.Machine(), inputs)
    thread.run()
    plain = thread.duties
    for row, (slot,) in batch.results.items():
        args, model = running.operands(row, inputs), opaque.Model()
        goal = thread.holds(slot, _wanted(row, args, model))
        if z3.is_true(z3.simplify(goal)):
            plain.append(goal)
            continue
        if row.kind == "operation":
            model.facts.append(meaning.is_settled(row, args))
        takes_bits = row.type.is_float and row.name in ("cast", "bitcast", "select")
        yield Query(
            str(row), z3.And(*model.facts, *(terms.facts(goal) if takes_bits else ())), goal
        )
    yield Query("the plain rows, and where the accesses go", z3.BoolVal(True), z3.And(*plain))


def _converts(row: Row) -> bool:
    return row.name in ("cast", "bitcast", "to_int", "widen")


def on_integers() -> list[Row]:
    return [row for row in rows.operations() if not (_converts(row) or row.type.is_float)]


def on_floats() -> list[Row]:
    return [row for row in rows.operations() if row.type.is_float and not _converts(row)]


def conversions() -> list[Row]:
    return [row for row in rows.operations() if _converts(row)]


@theorem("ptx.integers")
def integers() -> Iterator[Query]:
    """The PTX for each operation on integers and bools stores the model's result."""
    yield from queries(on_integers())


@theorem("ptx.floats")
def floats() -> Iterator[Query]:
    """The PTX for each operation on floats stores the model's result, and cannot be fused."""
    yield from queries(on_floats())


@theorem("ptx.conversions")
def converting() -> Iterator[Query]:
    """The PTX for each conversion, between each pair of types, stores the model's result."""
    yield from queries(conversions())


@theorem("ptx.accesses")
def accesses() -> Iterator[Query]:
    """The PTX for a store and a load gives any scalar back, in each space and across a fence."""
    yield from queries(rows.accesses())


@theorem("ptx.rewrites")
def rewrites() -> Iterator[Query]:
    """The rewrites that bring the model and the machine to the same operators change nothing."""
    yield from opaque.lemmas()
