"""One thread: a generator that pauses wherever it must wait for others."""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from surak_models.kernels import tree
from surak_models.kernels.expressions import Evaluator, Names, World
from surak_models.kernels.findings import Kind, Malformed, Stop
from surak_models.kernels.memory import Memory
from surak_models.kernels.tree import Value

Trail: TypeAlias = tuple[int, ...]
"""The statement, branch and trip taken at each level: one place, in one iteration."""


class Wait(NamedTuple):
    trail: Trail
    node: tree.Barrier | tree.Subgroup
    operands: Sequence[Value] = ()


class Exit(NamedTuple):
    name: str
    values: Sequence[Value]


Steps: TypeAlias = Generator[Wait, Value, Exit | None]
"""Is sent the result of each wait. Returns the jump that left the statements, if one did."""


class Thread:
    def __init__(self, world: World, shared: dict[str, Memory]) -> None:
        self.world, self.shared = world, shared
        self.evaluator = Evaluator(world, self._call_alone)
        self.value = self.evaluator.value
        self.steps = 0

    def run(self, block: tree.Block, names: Names, trail: Trail) -> Steps:
        self.steps += 1
        if self.steps > self.world.most_steps:
            raise Stop(Kind.OUT_OF_STEPS, f"after {self.world.most_steps} blocks of statements")
        for number, node in enumerate(block):
            if isinstance(node, tree.Assign):
                self.evaluator.assign(node, names)
            elif jump := (yield from self._step(node, names, (*trail, number))):
                return jump
        return None

    def _step(self, node: tree.Statement, names: Names, trail: Trail) -> Steps:
        note = self.world.note
        match node:
            case tree.If(test, body, otherwise):
                note("if")
                taken = bool(self.value(test, names))
                return (yield from self.run(body if taken else otherwise, names, (*trail, taken)))
            case tree.For() | tree.While():
                return (yield from self._loop(node, names, trail))
            case tree.Match():
                return (yield from self._match(node, names, trail))
            case tree.Jump(name, values):
                note(name)
                return Exit(name, [self.value(value, names) for value in values])
            case tree.Barrier():
                note("barrier")
                yield Wait(trail, node)
            case tree.Subgroup(name, target, operands):
                note(f"subgroup_{name}", operands[0].type if operands else "")
                result = yield Wait(trail, node, [self.value(x, names) for x in operands])
                if target:
                    names[target.name] = result
            case tree.Unpack(targets, call):
                results = yield from self._call(call, names, trail)
                names.update(zip((target.name for target in targets), results, strict=False))
            case tree.Discard(atomic):
                self.evaluator.atomic(atomic, names, is_used=False)
            case tree.Declare():
                names[node.name] = self._declared(node)
            case tree.Assert(test):
                note("assert")
                if not self.value(test, names):
                    raise Stop(Kind.FAULT, "a failed assert")
        return None

    def _declared(self, node: tree.Declare) -> Memory:
        memory = Memory(node.name, node.shape, self.world.types, self.world.findings)
        memory.space, memory.watched = node.space, node.space == "shared"
        return self.shared.setdefault(node.name, memory) if memory.watched else memory

    def _match(self, node: tree.Match, names: Names, trail: Trail) -> Steps:
        self.world.note("match", node.subject.type)
        subject = self.value(node.subject, names)
        for number, arm in enumerate(node.arms):
            if _fits(arm.pattern, subject, names):
                if arm.guard:
                    self.world.note("case guard")
                if not arm.guard or self.value(arm.guard, names):
                    return (yield from self.run(arm.body, names, (*trail, number)))
        return None

    def _loop(self, node: tree.For | tree.While, names: Names, trail: Trail) -> Steps:
        for trip, _ in enumerate(self._trips(node, names)):
            self.world.note("for" if isinstance(node, tree.For) else "while")
            jump = yield from self.run(node.body, names, (*trail, trip))
            if jump and jump.name != "continue":
                return jump if jump.name == "return" else None
        if node.otherwise:
            self.world.note("loop else")
        return (yield from self.run(node.otherwise, names, (*trail, -1)))

    def _trips(self, node: tree.For | tree.While, names: Names) -> Iterator[None]:
        if isinstance(node, tree.While):
            while self.value(node.test, names):
                yield
            return
        bounds = [self.value(bound, names) for bound in node.bounds]
        if bounds[2:] == [0]:
            raise Stop(Kind.FAULT, "a step of zero")
        for value in range(*bounds):
            names[node.target.name] = value
            yield

    def _call(
        self, node: tree.Call, names: Names, trail: Trail
    ) -> Generator[Wait, Value, Sequence[Value]]:
        helper, inner = self.world.helpers[node.helper], Names(names)
        for parameter, argument in zip(helper.parameters, node.arguments, strict=True):
            self.world.note("helper argument", parameter.type)
            inner[parameter.name] = self.value(argument, names)
        jump = yield from self.run(helper.body, inner, trail)
        for t in helper.results:
            self.world.note("helper result", t)
        return jump.values if jump else ()

    def _call_alone(self, node: tree.Call, names: Names) -> Value:
        try:
            next(self._call(node, names, ()))
        except StopIteration as end:
            if len(end.value) == 1:
                return end.value[0]
        raise Malformed(f"{node.helper} waits, or gives no single value")


def _fits(pattern: tree.Pattern, value: Value, names: Names) -> bool:
    """Whether a value matches. If it does, the pattern's names are bound."""
    bound = _bindings(pattern, value)
    names.update(bound or {})
    return bound is not None


def _bindings(pattern: tree.Pattern, value: Value) -> dict[str, Value] | None:
    if isinstance(pattern, tree.Anything):
        return {pattern.target.name: value} if pattern.target else {}
    if isinstance(pattern, tree.OneOf):
        return {} if value in pattern.values else None
    if pattern.tag is not None:
        tag, value = value
        if tag != pattern.tag:
            return None
    bound: dict[str, Value] = {}
    for part in map(_bindings, pattern.parts, value):
        if part is None:
            return None
        bound |= part
    return bound
