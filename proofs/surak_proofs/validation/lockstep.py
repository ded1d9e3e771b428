"""Walking one function's IR, with its PTX kept in step.

The hints say where each loop's head is, and which register holds each variable there. They are
only ever a guess at an invariant, which is proved on entry to the loop and after any iteration.
"""

from collections import defaultdict
from collections.abc import Iterable

import z3

from surak.ir import nodes as ir
from surak.ir import walk
from surak.targets.ptx.module import Ptx
from surak_models import ptx
from surak_models.ptx.program import Register
from surak_models.ptx.symbolic import State, Uninterpreted
from surak_proofs.theorem import Term
from surak_proofs.validation import interface, meaning
from surak_proofs.validation.effects import Effects
from surak_proofs.validation.judge import Judge
from surak_proofs.validation.liveness import Liveness
from surak_proofs.validation.names import Names
from surak_proofs.validation.paths import Path, opposite
from surak_proofs.validation.report import Report
from surak_proofs.validation.thread import Thread
from surak_proofs.validation.values import Values

_MOST_PATHS = 16
_TO_HEAD = "the IR comes to the head of its loop"


class Lockstep:
    """Of the kernel, or of a routine. `run` raises `Stop` unless the two sides agree."""

    def __init__(
        self, code: Ptx, routine: ir.Function | None, function: ptx.Function, report: Report
    ) -> None:
        self._code, self._function, self._report = code, function, report
        self._ir = code.lowered.functions[routine] if routine else code.lowered.kernel
        self._result = self._ir.result if isinstance(self._ir, ir.Function) else None
        self._live = Liveness(self._ir.body, {self._result} if self._result else set())
        hints = code.correspondences[routine]
        self._heads = {loop: function.labels.get(label) for loop, label in hints.heads.items()}
        self._homes = {
            var: value.text
            for var, value in hints.registers.items()
            if isinstance(var, ir.Var) and _can_hold(function.registers.get(value.text), var)
        }
        self._names = Names()
        self._bases: dict[ir.Array, Term] = {}
        self._values = Values(self._names, Uninterpreted())
        self._judge = Judge(self._names, function, self._ir.pos)
        self._thread = Thread(function, self._values.domain, self._values, self._judge)
        self._effects = Effects(code, self._bases, self._thread, self._values, self._judge)
        self._leaving: dict[ir.Label, list[Path]] = defaultdict(list)

    def run(self) -> None:
        for path in self._body([self._entry()], self._ir.body):
            self._effects.leave(path, self._result)

    def _entry(self) -> Path:
        arguments = interface.arguments(self._function)
        path = Path({}, State(0, dict(arguments)))
        for param, data in zip(self._ir.params, arguments.values(), strict=True):
            if isinstance(param, ir.Array):
                self._bases[param] = data
            else:
                path.variables[param] = self._values.from_memory(param.type, data, path.awaited)
        if self._result is None:
            lowered, symbols = self._code.lowered, self._code.symbols
            self._bases |= interface.declared_bases(lowered, self._function, symbols)
            self._bases |= interface.pooled_bases(lowered, self._function, path.variables)
        unassigned = self._live.at_entry - path.variables.keys()
        self._forget(path, sorted(unassigned, key=lambda var: self._homes.get(var, "")))
        return path

    def _body(self, paths: list[Path], body: ir.Body) -> list[Path]:
        for stmt in body:
            paths = [after for path in paths for after in self._statement(path, stmt)]
            if len(paths) > 1:
                self._judge.locate(stmt.pos)
                paths = self._join(paths)
        return paths

    def _statement(self, path: Path, stmt: ir.Stmt) -> list[Path]:
        self._judge.locate(stmt.pos)
        match stmt:
            case ir.Assign():
                path.variables[stmt.target] = self._evaluate(path, stmt.value)
            case ir.If():
                return self._branch(path, stmt)
            case ir.Block():
                return self._body([path], stmt.body) + self._leaving.pop(stmt.label, [])
            case ir.Loop():
                return self._loop(path, stmt)
            case ir.Exit():
                self._leaving[stmt.label].append(path)
                return []
            case _:
                self._effects.match(path, stmt)
                self._report.effects += 1
        return [path]

    def _evaluate(self, path: Path, expr: ir.Expr) -> Term:
        return self._values.evaluate(expr, path.variables, path.awaited)

    def _branch(self, path: Path, stmt: ir.If) -> list[Path]:
        condition = self._evaluate(path, stmt.condition)
        if (known := path.knows(condition)) is not None:
            return self._body([path], stmt.then if known else stmt.otherwise)
        self._thread.run(path, None)
        arms = path.given(condition), path.given(opposite(condition))
        for arm in arms:
            self._thread.step(arm, "the IR takes one arm of this branch")
        return self._body([arms[0]], stmt.then) + self._body([arms[1]], stmt.otherwise)

    def _join(self, paths: list[Path]) -> list[Path]:
        """The path that is furthest behind steps, and paths merge when they meet."""
        apart: list[Path] = []
        while len(paths) > 1:
            paths.sort(key=lambda path: path.state.index)
            first, second, *rest = paths
            if first.state.index == second.state.index:
                paths = [self._merge(first, second), *rest]
            elif not self._steps_forward(first):
                apart.append(paths.pop(0))
        if len(apart) >= _MOST_PATHS:
            raise self._judge.stop(
                apart[0], "unknown", "the PTX's paths do not meet where the IR's do"
            )
        return apart + paths

    def _steps_forward(self, path: Path) -> bool:
        targets = (self._function.labels[x] for x in self._thread.upcoming(path).targets)
        is_forward = all(index > path.state.index for index in targets)
        return is_forward and self._thread.step(path, "the IR comes to the end of a branch")

    def _merge(self, a: Path, b: Path) -> Path:
        """What only one of them has is dropped: a register is then unspecified."""
        is_a = z3.FreshBool()

        def either(x: Term, y: Term) -> Term:
            return x if x is y or x.eq(y) else self._names.name(z3.If(is_a, x, y))

        shared = {key: term for key, term in a.premises.items() if key in b.premises}
        own = (z3.And([x for k, x in p.premises.items() if k not in shared]) for p in (a, b))
        premise = self._names.name(z3.If(is_a, *own))
        merged = Path({}, State(a.state.index), {premise.get_id(): premise, **shared})
        merged.steps = min(a.steps, b.steps)
        for name, x in a.state.registers.items():
            if (y := b.state.registers.get(name)) is not None:
                merged.state.registers[name] = either(x, y)
        for var, x in a.variables.items():
            if (y := b.variables.get(var)) is not None:
                merged.variables[var] = value = either(x, y)
                if value is not x and self._is_home(a, var) and self._is_home(b, var):
                    merged.state.registers[self._homes[var]] = meaning.in_register(var.type, value)
        return merged

    def _is_home(self, path: Path, var: ir.Var) -> bool:
        held = path.state.registers.get(self._homes.get(var, ""))
        return held is not None and held.eq(meaning.in_register(var.type, path.variables[var]))

    def _loop(self, path: Path, loop: ir.Loop) -> list[Path]:
        """One iteration, from any values of the variables that the loop changes."""
        if (head := self._heads.get(loop.label)) is None:
            raise self._judge.stop(
                path, "unknown", "the emitter does not say where this loop starts"
            )
        live, assigned = self._live.at_head[loop.label], walk.assigned(loop.body)
        carried = [var for var in assigned if var in live]
        self._arrive(path, head, carried)
        needed = {self._homes.get(var) for var in live}
        for name in self._written_in_loop(head) - needed:
            path.state.registers.pop(name, None)
        path.variables = {var: value for var, value in path.variables.items() if var in live}
        self._forget(path, carried)
        changing = {self._homes[var] for var in carried}
        kept = {name: x for name, x in path.state.registers.items() if name not in changing}
        steps = path.steps
        for end in self._body([path], loop.body):
            self._judge.locate(loop.pos)
            if end.steps == steps and not self._thread.step(end, _TO_HEAD):
                self._judge.differ(end, _TO_HEAD)
            self._arrive(end, head, carried)
            for name, value in kept.items():
                if (now := self._register(end, name)) is not value:
                    self._judge.same(end, f"{name}, which the loop should keep,", value, now)
        self._report.loops += 1
        return self._leaving.pop(loop.label, [])

    def _arrive(self, path: Path, head: int, carried: Iterable[ir.Var]) -> None:
        self._thread.run(path, _TO_HEAD, until=head)
        path.awaited.clear()
        self._judge.expect(path, path.state.index == head, _TO_HEAD)
        for var in carried:
            if var not in self._homes:
                cause = f"the emitter names no register that can hold `{var.name}`"
                raise self._judge.stop(path, "unknown", cause)
            name, value = self._homes[var], meaning.in_register(var.type, path.variables[var])
            what = f"`{var.name}`, in {name} at the loop's head,"
            self._judge.same(path, what, value, self._register(path, name))

    def _register(self, path: Path, name: str) -> Term:
        if (held := path.state.registers.get(name)) is None:
            return self._values.domain.unspecified(self._function.registers[name].type)
        return held

    def _forget(self, path: Path, variables: Iterable[ir.Var]) -> None:
        """Each variable has any value, and its register has the same."""
        for var in variables:
            path.variables[var] = value = meaning.unknown(var.type)
            if var in self._homes:
                path.state.registers[self._homes[var]] = meaning.in_register(var.type, value)

    def _written_in_loop(self, head: int) -> set[str]:
        """A guess: any register that it leaves out is proved to keep its value."""
        rest, labels = self._function.instructions[head:], self._function.labels
        jumps = (k for k, i in enumerate(rest) if any(labels[x] == head for x in i.targets))
        return {x.name for i in rest[: max(jumps, default=0)] for x in i.results if x}


def _can_hold(register: Register | None, var: ir.Var) -> bool:
    bits = max(var.type.bits, 32) if var.type.is_integer else var.type.bits
    return type(register) is Register and register.type.bits == bits
