"""`fmod`, which is a routine with two loops: doubling a step, and then taking steps away."""

from collections.abc import Iterator, Sequence

import z3

from surak.ir import nodes as ir
from surak.ir.types import F32, FLOATS, Type
from surak_models import operations
from surak_models.operations import terms
from surak_models.operations.scalars import SCALARS
from surak_models.ptx.program import Instruction, Parameter
from surak_models.ptx.symbolic import Executor, Hooks, State
from surak_proofs.ptx import opaque, running
from surak_proofs.ptx.kernels import Batch
from surak_proofs.ptx.rows import Row
from surak_proofs.theorem import Query, Term, theorem


class _Routine(Hooks):
    """The routine's text, as a kernel that uses `fmod` has it."""

    def __init__(self, type_: Type) -> None:
        batch, self.domain = (
            Batch([Row("operation", "fmod", (type_,) * 2, type_)]),
            opaque.Machine(),
        )
        caller = running.Thread(batch, self.domain, running.any_inputs(batch))
        (routine,) = caller.code.lowered.functions
        self.function = caller.module.functions[caller.code.symbols[routine]]
        found = caller.code.correspondences[routine]
        self.heads = sorted(self.function.labels[label] for label in found.heads.values())
        self._registers = {v.name: r.text for v, r in found.registers.items() if type(v) is ir.Var}
        self.args = [terms.variable(type_.name, name) for name in "xy"]
        self._returns: list[tuple[Term, Term]] = []

    def parameter(self, parameter: Parameter) -> Term:
        return self.args[self.function.parameters.index(parameter)]

    def exit(self, instruction: Instruction, when: Term, results: Sequence[Term]) -> None:
        self._returns.append((when, self.domain.real(*results)))

    def follow(self, state: State) -> dict[int, State]:
        self._returns = []
        return Executor(self.domain, self.function, self).follow(state, self.heads)

    def returns(self, wanted: Term) -> Term:
        """That the last piece to be followed returned this."""
        return z3.Or(*(z3.And(when, result == wanted) for when, result in self._returns))

    def loop_state(self, state: State) -> list[Term]:
        return [self.domain.real(state.registers[self._registers[n]]) for n in ("left", "step")]

    def reaches(self, state: State, *wanted: Term) -> Term:
        pairs = zip(self.loop_state(state), wanted, strict=True)
        return z3.And(state.condition, *(got == want for got, want in pairs))


def _is_finite(x: Term) -> Term:
    return z3.Not(z3.Or(z3.fpIsNaN(x), z3.fpIsInf(x)))


def _steps(type_: Type) -> Iterator[Query]:
    code, p, t = _Routine(type_), opaque.Model(), SCALARS[type_.name]
    (x, y), (doubling, halving) = code.args, code.heads
    size, divisor = z3.fpAbs(x), z3.fpAbs(y)

    first = code.follow(State())[doubling]
    divides = z3.If(size < divisor, code.returns(x), code.reaches(first, size, divisor))
    is_nan = z3.Or(z3.Not(_is_finite(x)), z3.fpIsNaN(y), z3.fpIsZero(y))
    goal = z3.If(is_nan, code.returns(z3.fpNaN(x.sort())), divides)
    yield Query(f"the start on {type_}", z3.BoolVal(True), goal)

    start = running.any_round(code.function, first)
    premises, (left, step) = start.condition, code.loop_state(start)
    after, twice = code.follow(start), p.add(t, step, step)
    doubles, ends = (
        code.reaches(after[doubling], left, twice),
        code.reaches(after[halving], left, step),
    )
    goal = z3.And(left == size, z3.If(twice <= left, doubles, ends))
    yield Query(f"doubling on {type_}", premises, goal)

    start = running.any_round(code.function, after[halving])
    premises, (left, step) = start.condition, code.loop_state(start)
    rest = z3.If(step <= left, p.sub(t, left, step), left)
    halves = code.reaches(code.follow(start)[halving], rest, p.mul(t, step, p.constant(t, 0.5)))
    signed = operations.apply("copysign", t.name, left, x)
    yield Query(
        f"halving on {type_}", premises, z3.If(divisor <= step, halves, code.returns(signed))
    )


def _is_exact(a: Term, b: Term) -> Term:
    """That a sum is the same rounded up or down."""
    return z3.fpEQ(z3.fpAdd(z3.RTP(), a, b), z3.fpAdd(z3.RTN(), a, b))


def exactness(type_: Type) -> Iterator[Query]:
    step, half = terms.variable(type_.name, "step"), terms.constant(type_.name, 0.5)
    twice, is_step = step + step, z3.And(step > 0, _is_finite(step))
    doubles = z3.And(_is_exact(step, step), step < twice, twice * half == step)
    yield Query(f"scaling {type_}", is_step, z3.Implies(_is_finite(twice), doubles))
    yield Query(f"halving {type_} makes it less", is_step, step * half < step)

    left = terms.variable(type_.name, "left")
    premises = z3.And(_is_finite(left), step > 0, step <= left, left < twice)
    goal = z3.And(_is_exact(left, -step), left - step >= 0, left - step < step)
    yield Query(f"subtraction on {type_}", premises, goal)


@theorem("ptx.fmod_steps")
def fmod_steps() -> Iterator[Query]:
    """The PTX for `fmod` makes the steps of long division, from any state at each loop's head."""
    for type_ in FLOATS:
        yield from _steps(type_)


@theorem("ptx.fmod_is_exact")
def fmod_is_exact() -> Iterator[Query]:
    """On f32, no step of that long division rounds, and halving undoes doubling."""
    yield from exactness(F32)
