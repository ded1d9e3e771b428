"""The model's analysis is sound: the steps of an induction over a kernel's structure.

Each step runs the model's own transfer rule and its own semantics on a construct whose parts are
arbitrary. `convergence_invariant` holds what is assumed of the parts and shown of the whole.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import z3

from surak_models.convergence import analysis, semantics
from surak_models.convergence import syntax as s
from surak_models.convergence.analysis import End, Facts, Summary
from surak_models.convergence.semantics import State
from surak_models.convergence.syntax import Way
from surak_proofs import convergence_values as values
from surak_proofs.convergence_invariant import Hypotheses, Run, alone, in_step, together
from surak_proofs.convergence_values import LAUNCH, THREADS, any_facts, any_state, any_summary
from surak_proofs.symbolic import paths, term
from surak_proofs.theorem import Query, Term, theorem

Step: TypeAlias = Callable[[Hypotheses], Term]
Runs: TypeAlias = dict[str, Run]

_PLACE, _COUNT = values.any_place("place"), values.any_int("count")
_FACTS, _ENTRY = any_facts("facts"), any_facts("entry")
_ONE_THEN_TWO = {"alone": "a", "together": "ab"}

_EXPRESSIONS: dict[str, Callable[[Hypotheses], s.Expression]] = {
    "constant": lambda _: s.Constant(values.any_int("number")),
    "parameter": lambda _: s.Parameter("parameter"),
    "variable": lambda _: s.Variable("x"),
    "load": lambda h: s.Load("array", h.expression()),
    "atomic": lambda _: s.Atomic("array"),
}
_STATEMENTS: dict[str, Callable[[Hypotheses], s.Statement]] = {
    "pass": lambda _: s.Pass(),
    "store": lambda _: s.Store("array"),
    "barrier": lambda _: s.Barrier(),
    "assignment": lambda h: s.Assign("x", h.expression()),
    "break": lambda _: s.Break(),
    "continue": lambda _: s.Continue(),
    "return": lambda h: s.Return(h.expression()),
    "sequence": lambda h: s.Then(h.statement(), h.statement()),
    "if": lambda h: s.If(h.expression(), h.statement(), h.statement()),
    "call": lambda h: s.Call("x", h.expression(), "y", h.statement()),
}
_LOOPS: dict[str, Callable[[Hypotheses], s.Loop]] = {
    "while True": lambda h: s.While(None, h.statement()),
    "while": lambda h: s.While(h.expression(), h.statement()),
    "for": lambda h: s.For("x", h.expression(), h.expression(), h.expression(), h.statement()),
}


def _query(case: str, step: Step) -> Query:
    """On every path the hypotheses give the step's conclusion, and the paths leave nothing out."""

    def follow() -> tuple[Term, Term]:
        hypotheses = Hypotheses()
        conclusion = step(hypotheses)
        return hypotheses.formula(), conclusion

    found = list(paths(follow, z3.BoolVal(True)))
    premises = z3.And(*(z3.Implies(path, assumed) for path, (assumed, _) in found), True)
    return Query(case, premises, z3.Or(*(z3.And(path, shown) for path, (_, shown) in found), False))


def _start(h: Hypotheses, facts: Facts, who: str, name: str = "start") -> dict[str, State]:
    """The states of one thread, or of two that are in step."""
    states = {w: any_state(f"{name}.{w}", running=True) for w in who}
    if len(states) == 2:
        h.assume(in_step(facts, *states.values()))
    return states


def _accept(h: Hypotheses, summary: Summary) -> Summary:
    h.assume(z3.Not(term(summary.refused)))
    return summary


def _sound(facts: Facts, summary: Summary, runs: Runs) -> Term:
    if len(runs) == 1:
        return alone(facts, summary, *runs.values())
    return together(summary, *(run.after for run in runs.values()))


def _uniform(h: Hypotheses, e: s.Expression) -> Term:
    states = _start(h, _FACTS, "ab")
    a, b = (semantics.value(e, states[w], THREADS[w], _PLACE) for w in states)
    return z3.Or(term(analysis.varies(e, _FACTS, LAUNCH)), term(a == b))


def _expression(make: Callable[[Hypotheses], s.Expression], h: Hypotheses) -> Term:
    return _uniform(h, make(h))


def _id(id_: s.Expression, h: Hypotheses) -> Term:
    h.assume(values.in_block())
    return _uniform(h, id_)


def _operation(arity: int, h: Hypotheses) -> Term:
    operands = tuple(h.expression() for _ in range(arity))
    return _uniform(h, s.Operation(values.any_function("function", arity), operands))


@theorem("convergence.values")
def uniform_values() -> Iterator[Query]:
    """An expression that is called uniform has one value in any two threads of a block whose
    uniform variables are equal, whatever each of them finds in written memory."""
    for case, make in _EXPRESSIONS.items():
        yield _query(case, partial(_expression, make))
    for id_ in (kind(axis) for kind in (s.ThreadIdx, s.GlobalIdx) for axis in range(3)):
        yield _query(str(id_), partial(_id, id_))
    for arity in (1, 2, 3):
        yield _query(f"operation of {arity}", partial(_operation, arity))


def _statement(make: Callable[[Hypotheses], s.Statement], who: str, h: Hypotheses) -> Term:
    statement = make(h)
    summary = _accept(h, analysis.analyse(statement, _FACTS, LAUNCH))
    runs = {
        w: Run(state, semantics.run(statement, state, THREADS[w], _PLACE))
        for w, state in _start(h, _FACTS, who).items()
    }
    return _sound(_FACTS, summary, runs)


@theorem("convergence.statements")
def statements() -> Iterator[Query]:
    """The rule of each statement but a loop is sound if its parts' rules are. Two threads that
    start it in step end it with equal traces and equal uniform variables, and in the same way
    unless it says that they may part. A thread that may be alone passes no barrier."""
    for case, make in _STATEMENTS.items():
        for half, who in _ONE_THEN_TWO.items():
            yield _query(f"{case}, {half}", partial(_statement, make, who))


def _iteration(make: Callable[[Hypotheses], s.Loop], who: str, h: Hypotheses) -> Term:
    loop, entries = make(h), _start(h, _ENTRY, who, "entry")
    summary = _accept(h, analysis.iteration(loop, _ENTRY, _FACTS, LAUNCH))
    runs = {
        w: Run(state, semantics.iterate(loop, entries[w], _COUNT, state, THREADS[w], _PLACE))
        for w, state in _start(h, _FACTS, who).items()
    }
    return _sound(_FACTS, summary, runs)


def _settled(h: Hypotheses, once: Summary) -> tuple[Summary, Summary]:
    """The loop's summary, and a summary of its first iterations, however many."""

    def retry(_: Facts) -> Summary:
        h.assume(False)  # that path is `_retried`'s
        return once

    whole = _accept(h, analysis.attempt(once, _FACTS, retry))
    left = {way: once[way] for way in (Way.BREAK, Way.RETURN)}
    return whole, Summary({Way.NEXT: End(True, _FACTS.varying), **left})


def _invariant(so_far: Summary, runs: Runs) -> Term:
    """Besides, one thread goes on with a loop that the other has left only if its head is apart."""
    looping = [term(run.after.way == Way.NEXT) for run in runs.values()]
    return z3.And(
        _sound(_FACTS, so_far, runs), z3.Or(looping[0] == looping[-1], term(_FACTS.apart))
    )


def _at_head(h: Hypotheses, so_far: Summary, who: str) -> Runs:
    """Threads after one number of iterations, or out of the loop after fewer."""
    runs = {w: Run(state, any_state(f"head.{w}")) for w, state in _start(h, _FACTS, who).items()}
    h.assume(_invariant(so_far, runs))
    h.assume(*(alone(_FACTS, so_far, run) for run in runs.values()))
    return runs


def _base(who: str, h: Hypotheses) -> Term:
    _, so_far = _settled(h, any_summary("once"))
    return _invariant(so_far, {w: Run(x, x) for w, x in _start(h, _FACTS, who).items()})


def _step(who: str, h: Hypotheses) -> Term:
    loop = h.statement()
    _, so_far = _settled(h, loop.analyse(_FACTS, LAUNCH))
    runs = _at_head(h, so_far, who)
    for w, run in runs.items():
        if run.after.way == Way.NEXT:
            after = semantics.advance(loop, run.before, _COUNT, run.after, THREADS[w], _PLACE)
            runs[w] = Run(run.before, after)
    return _invariant(so_far, runs)


def _exit(who: str, h: Hypotheses) -> Term:
    whole, so_far = _settled(h, any_summary("once"))
    runs = _at_head(h, so_far, who)
    h.assume(*(run.after.way != Way.NEXT for run in runs.values()))
    left = {w: Run(run.before, semantics.leave(run.after)) for w, run in runs.items()}
    return _sound(_FACTS, whole, left)


def _retried(who: str, h: Hypotheses) -> Term:
    """A summary that is sound for the facts that a retry starts from is sound for those before."""
    again = h.statement()
    retry = partial(again.analyse, _=LAUNCH)
    whole = _accept(h, analysis.attempt(any_summary("once"), _FACTS, retry))
    h.assume(again.facts is not None)
    starts = _start(h, _FACTS, who)
    runs = {w: Run(state, again.run(state, THREADS[w], _PLACE)) for w, state in starts.items()}
    return _sound(_FACTS, whole, runs)


@theorem("convergence.loops")
def loops() -> Iterator[Query]:
    """The rule of a loop is sound in the same sense, for any number of iterations: one iteration
    of `while` or `for` is sound if the body is; the facts that settle at the head hold at first,
    are kept by an iteration, and give the summary at the exit; and a retry loses nothing."""
    for half, who in _ONE_THEN_TWO.items():
        for case, make in _LOOPS.items():
            yield _query(f"an iteration of {case}, {half}", partial(_iteration, make, who))
        for step in (_base, _step, _exit, _retried):
            yield _query(f"{step.__name__[1:]}, {half}", partial(step, who))


def _kernel(h: Hypotheses) -> Term:
    body, variables = h.statement(), any_state("start").variables
    h.assume(analysis.accepts(body, LAUNCH))
    return values.alike(*(semantics.trace(body, variables, t) for t in THREADS.values()))


@theorem("convergence.traces")
def equal_traces() -> Iterator[Query]:
    """If the analysis is sound for a kernel's body and accepts it, any two threads of a block that
    finish reach the same barriers in the same iterations and calls, in the same order."""
    yield _query("kernel", _kernel)
