"""Proving what must hold on a path, and saying what does not."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import z3

from surak.ir.types import BOOL, Type
from surak.position import NOWHERE, Pos
from surak_models import ptx
from surak_proofs.theorem import Term
from surak_proofs.validation.names import Names, Undecided
from surak_proofs.validation.paths import Path
from surak_proofs.validation.report import Finding, Stop, Verdict

_SHOWN_VARIABLES = 8


class Judge:
    def __init__(self, names: Names, function: ptx.Function, pos: Pos) -> None:
        self._names, self._function, self._pos = names, function, pos

    def locate(self, pos: Pos) -> None:
        """A line of an inlined helper counts as the line of the kernel that called it."""
        while pos.caller is not None and pos.file != self._pos.file:
            pos = pos.caller
        if pos is not NOWHERE and pos.file == self._pos.file:
            self._pos = pos

    def same(
        self, path: Path, what: str, ours: Term, theirs: Term, assuming: Sequence[Term] = ()
    ) -> None:
        """That a term of the IR's is one of the PTX's. Assumptions are the last resort."""
        if ours.eq(theirs):
            return
        self.expect(path, ours.sort() == theirs.sort(), f"{what} has another width in the PTX")
        path.awaited.clear()
        if self._names.holds_as_it_stands(goal := ours == theirs):
            return
        goal = z3.Implies(z3.And(*assuming, True), goal)
        if not self._names.holds_locally(goal) and (found := self._example(path, z3.Not(goal))):
            shown = (_bits(found[0].eval(term, model_completion=True)) for term in (ours, theirs))
            gives = "the IR gives {}, and the PTX gives {}".format(*shown)
            raise self.stop(path, "differs", f"{what} differs", gives, *_where(path, *found))
        if assuming and not self._can_hold(path, assuming):
            raise self.stop(path, "unknown", f"{what} rests on an assumption that cannot hold")

    def expect(self, path: Path, holds: object, cause: str) -> None:
        if not holds:
            self.differ(path, cause)

    def differ(self, path: Path, cause: str) -> NoReturn:
        """For what is wrong whatever the values, so long as some lead here."""
        if not (found := self._example(path)):
            raise self.stop(path, "unknown", f"{cause}, on a path that no thread takes")
        raise self.stop(path, "differs", cause, *_where(path, *found))

    def decide(self, path: Path, guard: Term, meanwhile: str) -> bool:
        """The truth of a predicate of the PTX's, which the IR's own branches must settle."""
        path.awaited.clear()
        latest = next(reversed(path.premises.values()), z3.BoolVal(True))
        for truth in (True, False):
            if self._names.holds_locally(z3.Implies(latest, guard == truth)):
                return truth
        witnesses: list[str] = []
        for truth in (True, False):
            if not (found := self._example(path, guard == truth)):
                return not truth
            witnesses += [f"its predicate is {truth} {line}" for line in _where(path, *found)]
        raise self.stop(path, "differs", f"the PTX goes two ways, while {meanwhile}", *witnesses)

    def stop(self, path: Path, verdict: Verdict, cause: str, *values: str) -> Stop:
        at = self._function.instructions[path.state.index]
        return Stop(Finding(verdict, cause, self._pos, at.line, at.text, values))

    def _can_hold(self, path: Path, assumptions: Sequence[Term]) -> bool:
        """By themselves. With the path's premises they may not, on a path that no thread takes."""
        return self._example(path, *assumptions, premises=False) is not None

    def _example(
        self, path: Path, *formulas: Term, premises: bool = True
    ) -> tuple[Any, dict[int, Term]] | None:
        try:
            return self._names.example([*formulas, *(path.premises.values() if premises else ())])
        except Undecided:
            raise self.stop(path, "unknown", "the solver reached its limit") from None


def _where(path: Path, model: Any, atoms: dict[int, Term]) -> list[str]:
    """The ids that matter, and then the variables that were first assigned last."""
    shown = {str(x): str(model.eval(x, True)) for x in atoms.values() if str(x).startswith("%")}
    for var, term in reversed(path.variables.items()):
        if term.get_id() in atoms and len(shown) < _SHOWN_VARIABLES:
            shown.setdefault(var.name, _number(var.type, model.eval(term, True)))
    listed = ", ".join(f"{name} = {value}" for name, value in shown.items())
    return [f"where {listed}"] if shown else []


def _bits(value: Term) -> str:
    return str(value) if z3.is_bool(value) else hex(value.as_long())


def _number(type_: Type, value: Term) -> str:
    if type_ is BOOL:
        return str(value)
    return str(np.array(value.as_long(), f"u{type_.size}").view(type_.dtype))
