"""The compiler's check of barriers against the model, and the model against Python."""

import inspect
import operator
from collections import Counter
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import given, settings

import breadth
from surak_conformance import convergence
from surak_conformance.convergence import START, Verdicts, blocks, check
from surak_conformance.convergence_programs import Program, programs, random_program, small_programs
from surak_conformance.convergence_source import LoopElse, Match, kernel_source
from surak_models.convergence import analysis, semantics
from surak_models.convergence import syntax as s
from surak_proofs import convergence as theorems
from surak_proofs.theorem import prove

ACCEPTED = Verdicts(compiler_accepts=True, model_accepts=True, converges=True)
DIVERGENT = Verdicts(compiler_accepts=False, model_accepts=False, converges=False)
CONSTRUCTS = {*s.Expression.__subclasses__(), *s.Statement.__subclasses__(), s.While, s.For}
CONSTRUCTS = {c for c in CONSTRUCTS - {s.Loop} if c.__module__ == s.__name__} | {LoopElse, Match}
T, N, X = s.ThreadIdx(0), s.Parameter("n"), s.Variable("x")
ZERO, ONE = s.Constant(0), s.Constant(1)


def seeded(first, count):
    return (random_program(Random(number)) for number in range(first, first + count))


@pytest.mark.parametrize(
    ("first", "count"),
    [(0, 150), pytest.param(1000, 4000, marks=pytest.mark.campaign)],
    ids=["few", "many"],
)
def test_random_kernels(first, count):
    verdicts, seen = Counter(), {ACCEPTED: set(), DIVERGENT: set()}
    for program in seeded(first, count):
        verdicts[found := check(program)] += 1
        seen.get(found, set()).update(map(type, s.walk(program.kernel)))
    assert min(verdicts[ACCEPTED], verdicts[DIVERGENT]) > count / 4, verdicts
    assert seen[ACCEPTED] == seen[DIVERGENT] == CONSTRUCTS


@pytest.mark.campaign
@pytest.mark.parametrize("count", [200, 3000])
def test_kernels_that_hypothesis_makes(count):
    verdicts = Counter()

    @settings(max_examples=count)
    @given(programs())
    def each(program):
        verdicts[check(program)] += 1

    each()
    assert min(verdicts[ACCEPTED], verdicts[DIVERGENT]) > count / 20, verdicts


@pytest.mark.parametrize(
    ("size", "count"), [(3, 900), pytest.param(4, 16_584, marks=pytest.mark.campaign)]
)
def test_every_small_kernel(size, count):
    verdicts = Counter(map(check, small_programs(size)))
    assert verdicts.total() == count
    assert min(verdicts[ACCEPTED], verdicts[DIVERGENT]) > count / 8


def test_a_loop_that_never_repeats_may_be_left_apart():
    body = s.Then(s.Barrier(), s.Then(s.If(T, s.Break()), s.Return(ZERO)))
    assert check(Program(s.While(N, body))) == ACCEPTED


def test_the_compiler_sees_more_of_a_loops_else():
    leave = s.If(N, s.Then(s.Assign("x", T), s.Then(s.Assign("unbroken", ZERO), s.Break())))
    loop = s.Then(s.Assign("unbroken", ONE), s.For("y", ZERO, N, ONE, leave))
    kernel = LoopElse(loop, s.If(s.Variable("unbroken"), s.If(X, s.Barrier())))
    assert check(Program(kernel)) == Verdicts(True, False, True)


def test_the_compiler_sees_less_of_a_match():
    arms = N, s.Barrier(), s.If(T, s.Return(ZERO))
    assert check(Program(s.If(*arms))) == ACCEPTED
    assert check(Program(Match(*arms))) == Verdicts(False, True, True)


def test_traces_tell_barriers_and_iterations_apart():
    unless_mine = s.If(s.Operation(operator.eq, (X, T)), s.Barrier())
    for kernel in (
        s.If(T, s.Barrier(), s.Barrier()),
        s.For("x", ZERO, s.Constant(3), ONE, unless_mine),
    ):
        threads = next(blocks(Program(kernel)))
        assert [len(semantics.trace(kernel, START, thread)) for thread in threads] == [1, 1, 1]
        assert convergence.judge(Program(kernel)) == DIVERGENT


def barriers_in_python(text, thread, found):
    """How many barriers Python reaches, if all written memory holds `found`."""
    block, reached = thread.block, []

    class Memory:
        def __init__(self, name):
            self.name = name

        def __getitem__(self, index):
            return found if self.name in block.written else block.contents(self.name, index)

        def __setitem__(self, index, value):
            pass

        def __len__(self):
            return block.parameter("len(w)")

    def ids(values):
        return SimpleNamespace(**dict(zip("xyz", values, strict=True)))

    axes = zip(block.index, block.shape, thread.index, strict=True)
    sk = SimpleNamespace(
        func=lambda helper: helper,
        barrier=lambda: reached.append(1),
        atomic_add=lambda *_: found,
        shared=lambda *_: Memory("tile"),
        local=lambda *_: Memory("own"),
        thread_idx=ids(thread.index),
        global_idx=ids([b * size + t for b, size, t in axes]),
        block_idx=ids(block.index),
        block_dim=ids(block.shape),
    )
    names = {"sk": sk, "i32": int, "Array": list}
    exec(text, names)
    names["k"](block.parameter("n"), Memory("fixed"), Memory("w"))
    return len(reached)


def test_the_models_threads_do_what_python_does():
    counts, kernels = Counter(), breadth.count(120, campaign=300)
    for program in seeded(0, kernels):
        text = kernel_source(program.kernel)
        for found, threads in enumerate(blocks(program)):
            thread = semantics.Thread(threads[-1].block, threads[-1].index, lambda _, k=found: k)
            try:
                reached = len(semantics.trace(program.kernel, START, thread))
            except semantics.Unfinished:
                continue
            assert reached == barriers_in_python(text, thread, found), text
            counts[reached] += 1
    assert counts.total() > 700 * kernels / 300 and len(counts) > 5


WEAKENINGS = {
    "an id": ("varies", "launch.shape[axis] > 1", "launch.shape[axis] > 2", "uniform_values"),
    "written memory": ("varies", "(array in launch.written) | ", "", "uniform_values"),
    "an index": ("varies", " | varies(index, facts, launch)", "", "uniform_values"),
    "an atomic": ("varies", "return True", "return False", "uniform_values"),
    "an operand": ("varies", "(operands, facts", "(operands[:2], facts", "uniform_values"),
    "a barrier": ("analyse", "refused=facts.apart", "refused=False", "statements"),
    "a varying value": ("_assign", "differs | facts.apart", "facts.apart", "statements"),
    "assigning apart": ("_assign", "differs | facts.apart", "differs", "statements"),
    "a condition": ("analyse", "varies(test, facts, launch)", "False", "statements"),
    "an outer condition": ("_split", "facts.apart | differs", "differs", "statements"),
    "an else": ("analyse", " | analyse(otherwise, arm, launch)", "", "statements"),
    "jumping apart": ("_jump", "parts=facts.apart", "parts=False", "statements"),
    "what varies at a jump": ("_jump", "facts.varying", "frozenset()", "statements"),
    "a continue before": ("_then", "first[Way.CONTINUE].parts | ", "", "statements"),
    "a break before": ("_then", "first[Way.BREAK].parts | ", "", "statements"),
    "a return before": ("_then", " | first[Way.RETURN].parts", "", "statements"),
    "an argument": ("_call", "varies(call.argument, facts, launch)", "False", "statements"),
    "a result": ("_call", "RESULT in ended.varying", "False", "statements"),
    "a barrier in a helper": ("_call", "body.refused", "False", "statements"),
    "a range's start": ("iteration", "((start, stop, step)", "((stop, step)", "loops"),
    "a range's stop": ("iteration", "((start, stop, step)", "((start, step)", "loops"),
    "a range's step": ("iteration", "((start, stop, step)", "((start, stop)", "loops"),
    "a range's one evaluation": ("iteration", "step), entry,", "step), head,", "loops"),
    "a while's test": ("iteration", "body if test is None else", "body if True else", "loops"),
    "a break in a loop": ("attempt", "once[Way.BREAK].parts | ", "", "loops"),
    "a return in a loop": ("attempt", " | once[Way.RETURN].parts", "", "loops"),
    "a return out of a loop": ("attempt", ", Way.RETURN: once[Way.RETURN]", "", "loops"),
    "what a loop carries": ("attempt", "(again.varying <= head.varying) & ", "", "loops"),
    "what a continue carries": ("attempt", " | once[Way.CONTINUE]", "", "loops"),
    "what varied at entry": ("attempt", "head.varying | again.varying", "again.varying", "loops"),
    "a refusal": (
        "accepts",
        "not analyse(kernel, Facts(), launch).refused",
        "True",
        "equal_traces",
    ),
}


@pytest.mark.parametrize(
    "forgotten", breadth.part(WEAKENINGS, "an id", "a barrier", "jumping apart")
)
def test_a_weakened_rule_refutes_a_theorem(forgotten, monkeypatch):
    name, old, new, theorem = WEAKENINGS[forgotten]
    rule = inspect.unwrap(getattr(analysis, name))
    text = inspect.getsource(rule).removeprefix("@singledispatch\n")
    assert text.count(old) == 1
    names = dict(vars(analysis))
    exec(text.replace(old, new), names)
    monkeypatch.setattr(rule, "__code__", names[name].__code__)
    assert prove(getattr(theorems, theorem)).outcome == "refuted"
