"""Putting a theorem's queries to cvc5, as SMT-LIB text."""

from typing import TYPE_CHECKING, Any

import z3

from surak_ledger import forks
from surak_ledger.plan import Opinion

if TYPE_CHECKING:
    from surak_proofs.theorem import Query, Theorem

_MOST_NOTES = 3
_OPTIONS = {
    "rlimit-per": "1000000",  # counts steps, not seconds, so that an answer repeats
    "tlimit-per": "60000",  # for the few procedures that count no steps
    "fp-exp": "true",  # floats other than 32 and 64 bits wide
}


def ask(theorem: "Theorem", queries: int) -> Opinion:
    """A query that is never reached, because the job ends first, stays unknown."""
    opinion = Opinion()
    opinion.answers["unknown"] = queries
    for query in theorem.queries():
        answer, note = _judge(query)
        opinion.answers["unknown"] -= 1
        opinion.answers[answer] += 1
        if answer == "disagreed" or (note and len(opinion.notes) < _MOST_NOTES):
            opinion.notes.append(f"{query.case}: {note}")
        forks.provisionally(opinion)
    return opinion


def _judge(query: "Query") -> tuple[str, str]:
    try:
        if (answer := _solve(query.premises, z3.Not(query.goal))) == "sat":
            return "disagreed", "cvc5 finds a counterexample"
        if answer == "unsat" and (answer := _solve(query.premises)) == "unsat":
            return "disagreed", "cvc5 finds that the premises contradict each other"
    except RuntimeError as error:
        return "unsupported", " ".join(str(error).split())[:200]
    return "agreed" if answer == "sat" else "unknown", ""


def _solve(*formulas: Any) -> str:
    import cvc5

    printer = z3.Solver()
    printer.add(*formulas)
    solver = cvc5.Solver(cvc5.TermManager())
    for name, value in _OPTIONS.items():
        solver.setOption(name, value)
    solver.setLogic("ALL")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, printer.to_smt2(), "query")
    said = ""
    while not (command := parser.nextCommand()).isNull():
        said = command.invoke(solver, parser.getSymbolManager()).strip()
        if said.startswith("(error"):
            raise RuntimeError(said)
    return said
