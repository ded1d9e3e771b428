"""Putting a theorem's queries to cvc5, as SMT-LIB text."""

import functools
from collections import Counter
from typing import TYPE_CHECKING, Any

import z3

from surak_ledger import checks, forks
from surak_ledger.plan import Evidence, Opinion, Plan

if TYPE_CHECKING:
    from surak_proofs.theorem import Query, Theorem

_SLACK = 6  # times the limit of a job
_MOST_NOTES = 3
_STEPS_A_MILLISECOND = 16

_Options = dict[str, str]


def _options(steps: int) -> _Options:
    return {
        "rlimit-per": str(steps),  # counts steps, not seconds, so that an answer repeats
        "tlimit-per": str(1 + steps // _STEPS_A_MILLISECOND),  # a few procedures count no steps
        "fp-exp": "true",  # floats other than 32 and 64 bits wide
    }


def ask_all(plan: Plan, evidence: Evidence) -> None:
    options = _options(plan.cvc5_steps)
    proved = {
        check.name: run
        for check, run in sorted(evidence.clean.items(), key=lambda item: -item[1].seconds)
        if check.kind == "theorem" and run.outcome == "passed"
    }

    def job(name: str) -> Opinion:
        return _ask(checks.theorem_named(name, evidence), proved[name].count, options)

    jobs = [(n, functools.partial(job, n)) for n in proved if n not in evidence.opinions]
    for name, ended in forks.run_all(jobs, plan.jobs, plan.timeout * _SLACK):
        opinion = ended.value or Opinion(Counter(unknown=proved[name].count))
        opinion.notes += [ended.problem] * bool(ended.problem)
        evidence.opinions[name] = opinion


def _ask(theorem: "Theorem", queries: int, options: _Options) -> Opinion:
    """A query that is never reached, because the job ends first, stays unknown."""
    opinion = Opinion()
    opinion.answers["unknown"] = queries
    for query in theorem.queries():
        answer, note = _judge(query, options)
        opinion.answers["unknown"] -= 1
        opinion.answers[answer] += 1
        if answer == "disagreed" or (note and len(opinion.notes) < _MOST_NOTES):
            opinion.notes.append(f"{query.case}: {note}")
        forks.provisionally(opinion)
    return opinion


def _judge(query: "Query", options: _Options) -> tuple[str, str]:
    try:
        if (answer := _solve(options, query.premises, z3.Not(query.goal))) == "sat":
            return "disagreed", "cvc5 finds a counterexample"
        if answer == "unsat" and (answer := _can_be_met(query.premises, options)) == "unsat":
            return "disagreed", "cvc5 finds that the premises contradict each other"
    except RuntimeError as error:
        return "unsupported", " ".join(str(error).split())[:200]
    return "agreed" if answer == "sat" else "unknown", ""


def _can_be_met(premises: Any, options: _Options) -> str:
    """cvc5 looks for a model of quantified premises only when it is told to."""
    answer = _solve(options, premises)
    if answer.startswith("unknown"):
        return _solve({**options, "finite-model-find": "true"}, premises)
    return answer


def _solve(options: _Options, *formulas: Any) -> str:
    import cvc5

    printer = z3.Solver()
    printer.add(*formulas)
    solver = cvc5.Solver(cvc5.TermManager())
    for name, value in options.items():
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
