"""Names for values, which keep each question to the solver small."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import z3

from surak_proofs.theorem import Term

_LOCAL_RLIMIT = 3_000_000  # these count the solver's steps, not seconds
_WHOLE_RLIMIT = 15_000_000
_LOCAL_DEPTH = 3


class Undecided(Exception):
    """The solver reached its limit."""


class Names:
    """A name is a constant with a definition. What holds without the definition holds with it."""

    def __init__(self) -> None:
        # By a term's id. Each term is kept, or Z3 might give its id to another.
        self._definitions: dict[int, tuple[Term, Term]] = {}
        self._named: dict[int, Term] = {}
        self._atoms: dict[int, tuple[Term, dict[int, Term]]] = {}

    def define(self, name: Term, term: Term) -> None:
        self._definitions[name.get_id()] = name, term

    def name(self, term: Term) -> Term:
        """The one name for a term, unless it is already a number or a name."""
        if term.num_args() == 0:
            return term
        if (key := term.get_id()) not in self._named:
            self._named[key] = z3.FreshConst(term.sort())
            self.define(self._named[key], term)
        return self._named[key]

    def atoms(self, term: Term) -> dict[int, Term]:
        """The names and the unknowns in a term, by id."""
        if (key := term.get_id()) not in self._atoms:
            found: dict[int, Term] = {}
            for child in (children := term.children()):
                found |= self.atoms(child)
            if not children and term.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                found[key] = term
            self._atoms[key] = term, found
        return self._atoms[key][1]

    def holds_as_it_stands(self, formula: Term) -> bool:
        """Whether it is proved with no definition. Questions of one shape share an answer."""
        formula = z3.simplify(formula)
        if formula.num_args() == 0:
            return bool(z3.is_true(formula))
        atoms = enumerate(self.atoms(formula).values())
        pairs = [(atom, z3.Const(f"atom{number}", atom.sort())) for number, atom in atoms]
        return _is_valid(z3.substitute(formula, *pairs))

    def holds_locally(self, formula: Term) -> bool:
        """Whether it is proved with the nearest definitions."""
        for _ in range(_LOCAL_DEPTH):
            if self.holds_as_it_stands(formula):
                return True
            if not (pairs := self._defined_among(self.atoms(formula))):
                break
            formula = z3.substitute(formula, *pairs)
        return False

    def example(self, formulas: Sequence[Term]) -> tuple[Any, dict[int, Term]] | None:
        """A model with every definition, and the atoms that matter in it; None if there is none."""
        atoms: dict[int, Term] = {}
        pending, equations = list(formulas), []
        while pending:
            new = {k: atom for k, atom in self.atoms(pending.pop()).items() if k not in atoms}
            atoms |= new
            for name, term in self._defined_among(new):
                equations.append(name == term)
                pending.append(term)
        solver = _solver(_WHOLE_RLIMIT, *formulas, *equations)
        if (answer := solver.check()) == z3.unknown:
            raise Undecided
        return (solver.model(), atoms) if answer == z3.sat else None

    def _defined_among(self, keys: Iterable[int]) -> list[tuple[Term, Term]]:
        return [self._definitions[key] for key in keys if key in self._definitions]


@functools.lru_cache(maxsize=4096)
def _is_valid(formula: Term) -> bool:
    return bool(_solver(_LOCAL_RLIMIT, z3.Not(formula)).check() == z3.unsat)


def _solver(rlimit: int, *formulas: Term) -> Any:
    solver = z3.SimpleSolver()
    solver.set("rlimit", rlimit)
    solver.add(*formulas)
    return solver
