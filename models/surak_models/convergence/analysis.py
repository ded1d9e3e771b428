"""The uniformity analysis of the manual's "Barriers", as one transfer rule for each construct."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce, singledispatch
from operator import or_

from surak_models.convergence import syntax as s
from surak_models.convergence.syntax import RESULT, Way


@dataclass(frozen=True)
class Launch:
    """All that the analysis is told."""

    shape: tuple[int, ...]
    written: frozenset[str]


@dataclass(frozen=True)
class Facts:
    """What is known before a statement."""

    varying: frozenset[str] = frozenset()
    """The variables that may differ between threads."""
    apart: bool = False
    """Whether some threads may be here while others are not."""


@dataclass(frozen=True)
class End:
    """What is known of the threads that end a statement in one way."""

    possible: bool = False
    varying: frozenset[str] = frozenset()
    parts: bool = False
    """Whether some may jump this way while others do not."""

    def __or__(self, other: End) -> End:
        return End(
            self.possible | other.possible, self.varying | other.varying, self.parts | other.parts
        )


@dataclass(frozen=True)
class Summary:
    """What is known after a statement."""

    ends: dict[Way, End]
    refused: bool = False

    def __getitem__(self, way: Way) -> End:
        return self.ends.get(way, End())

    def __or__(self, other: Summary) -> Summary:
        return Summary({way: self[way] | other[way] for way in Way}, self.refused | other.refused)


@singledispatch
def varies(e: s.Expression, facts: Facts, launch: Launch) -> bool:
    match e:
        case s.Constant() | s.Parameter():
            return False
        case s.ThreadIdx(axis) | s.GlobalIdx(axis):
            return launch.shape[axis] > 1
        case s.Variable(name):
            return name in facts.varying
        case s.Operation(_, operands):
            return _any_varies(operands, facts, launch)
        case s.Load(array, index):
            return (array in launch.written) | varies(index, facts, launch)
        case s.Atomic():
            return True
    raise TypeError(e)


def _any_varies(es: tuple[s.Expression, ...], facts: Facts, launch: Launch) -> bool:
    return reduce(or_, (varies(e, facts, launch) for e in es), False)


def _assign(facts: Facts, name: str, differs: bool) -> Facts:
    """What is assigned apart is marked at once: no barrier can come before the threads meet."""
    if differs | facts.apart:
        return replace(facts, varying=facts.varying | {name})
    return replace(facts, varying=facts.varying - {name})


def _split(facts: Facts, differs: bool) -> Facts:
    return replace(facts, apart=facts.apart | differs)


def _go_on(facts: Facts) -> Summary:
    return Summary({Way.NEXT: End(True, facts.varying)})


def _jump(facts: Facts, way: Way) -> Summary:
    return Summary({way: End(True, facts.varying, parts=facts.apart)})


@singledispatch
def analyse(statement: s.Statement, facts: Facts, launch: Launch) -> Summary:
    match statement:
        case s.Pass() | s.Store():
            return _go_on(facts)
        case s.Barrier():
            return replace(_go_on(facts), refused=facts.apart)
        case s.Assign(name, e):
            return _go_on(_assign(facts, name, varies(e, facts, launch)))
        case s.Then(first, second):
            return _then(analyse(first, facts, launch), second, facts, launch)
        case s.If(test, then, otherwise):
            arm = _split(facts, varies(test, facts, launch))
            return analyse(then, arm, launch) | analyse(otherwise, arm, launch)
        case s.Break():
            return _jump(facts, Way.BREAK)
        case s.Continue():
            return _jump(facts, Way.CONTINUE)
        case s.Return(e):
            return _jump(_assign(facts, RESULT, varies(e, facts, launch)), Way.RETURN)
        case s.Call():
            return _call(statement, facts, launch)
        case s.Loop():
            return _settle(partial(iteration, statement, facts, launch=launch), facts)
    raise TypeError(statement)


def _then(first: Summary, second: s.Statement, facts: Facts, launch: Launch) -> Summary:
    if not first[Way.NEXT].possible:
        return first
    jumped = first[Way.CONTINUE].parts | first[Way.BREAK].parts | first[Way.RETURN].parts
    between = Facts(first[Way.NEXT].varying, facts.apart | jumped)
    return replace(first, ends=first.ends | {Way.NEXT: End()}) | analyse(second, between, launch)


def _call(call: s.Call, facts: Facts, launch: Launch) -> Summary:
    """Threads meet again after a call, however each of them left the helper."""
    called = _assign(facts, call.parameter, varies(call.argument, facts, launch))
    body = analyse(call.body, called, launch)
    ended = reduce(or_, (body[way] for way in Way))
    after = _assign(facts, call.name, RESULT in ended.varying)
    return Summary({Way.NEXT: End(ended.possible, after.varying)}, body.refused)


@singledispatch
def iteration(loop: s.Loop, entry: Facts, head: Facts, launch: Launch) -> Summary:
    """One iteration of a loop that was entered with `entry`. A test that fails is a `break`."""
    match loop:
        case s.While(test, body):
            return analyse(body if test is None else s.If(test, body, s.Break()), head, launch)
        case s.For(name, start, stop, step, body):
            tested = _split(head, _any_varies((start, stop, step), entry, launch))
            return analyse(body, _assign(tested, name, False), launch) | _jump(tested, Way.BREAK)
    raise TypeError(loop)


def attempt(once: Summary, head: Facts, retry: Callable[[Facts], Summary]) -> Summary:
    """A loop's summary, if an iteration keeps the facts at its head. If not, it weakens them."""
    again = once[Way.NEXT] | once[Way.CONTINUE]
    left = again.possible & (once[Way.BREAK].parts | once[Way.RETURN].parts)
    if (again.varying <= head.varying) & (head.apart == head.apart | left):
        return Summary({Way.NEXT: once[Way.BREAK], Way.RETURN: once[Way.RETURN]}, once.refused)
    return retry(Facts(head.varying | again.varying, head.apart | left))


def _settle(analyse_once: Callable[[Facts], Summary], head: Facts) -> Summary:
    return attempt(analyse_once(head), head, partial(_settle, analyse_once))


def accepts(kernel: s.Statement, launch: Launch) -> bool:
    return not analyse(kernel, Facts(), launch).refused
