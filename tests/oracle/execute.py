"""Runs a tree one thread at a time. A thread is a generator that pauses at each barrier."""

import itertools
import math

from . import scalars, tree
from .scalars import Fault, Unspecified

SEVERAL = object()
MOST_STEPS = 20_000  # for one thread; only a shrunk kernel that has lost its way out comes near


class Memory:
    """An array that notices races, so that a kernel with no one result is never used as a judge."""

    def __init__(self, shape, values=None, watched=True):
        self.shape = shape
        self.values = list(values) if values is not None else [None] * math.prod(shape)
        self.touches = {} if watched else None

    def position(self, indices):
        position = 0
        for index, size in zip(indices, self.shape, strict=True):
            if not 0 <= index < size:
                raise Fault(f"index {index} in an axis of {size}")
            position = position * size + index
        return position

    def touch(self, position, thread, kind):
        """Unordered touches must be of one kind, and that kind not "write"."""
        if self.touches is None:
            return
        earlier = self.touches.setdefault(position, {})
        for other, (block, barriers, who) in earlier.items():
            unordered = block != thread.block or (barriers == thread.barriers and who is not thread)
            if unordered and (other != kind or kind == "write"):
                raise Unspecified(f"a race: {other} and {kind}")
        block, barriers, who = earlier.get(kind, (thread.block, None, None))
        earlier[kind] = (
            block if block == thread.block else SEVERAL,
            thread.barriers,
            thread if who is thread or barriers != thread.barriers else SEVERAL,
        )

    def read(self, position, thread, kind="read"):
        self.touch(position, thread, kind)
        if self.values[position] is None:
            raise Unspecified("a read of unwritten memory")
        return self.values[position]

    def write(self, position, thread, value, kind="write"):
        self.touch(position, thread, kind)
        self.values[position] = value


class Names(dict):
    def __missing__(self, name):
        raise Unspecified(f"{name} is unassigned")


class Thread:
    def __init__(self, ids=None, block=None, shared=None, helpers=None):
        self.ids, self.block, self.shared, self.helpers = ids, block, shared, helpers
        self.barriers = self.steps = 0

    def value(self, node, names):
        match node:
            case tree.Name():
                return names[node.name]
            case tree.Literal():
                return node.value
            case tree.Operation():
                values = [self.value_as(node.working_type, x, names) for x in node.operands]
                return scalars.apply(node.name, node.working_type, *values)
            case tree.Cast():
                return self.value_as(node.type, node.operand, names)
            case tree.Element():
                return names[node.array].read(self.position(node, names), self)
            case tree.Length():
                return names[node.array].shape[node.axis]
            case tree.Id():
                return self.ids[node.name]
            case tree.Choice(_, test, then, otherwise):
                return self.value(then if self.value(test, names) else otherwise, names)
            case tree.Logic("and", left, right):
                return self.value(left, names) and self.value(right, names)
            case tree.Logic("or", left, right):
                return self.value(left, names) or self.value(right, names)
            case tree.Between(low, middle, high):
                return self.value(low, names) <= self.value(middle, names) < self.value(high, names)
            case tree.Bitcast(t, operand):
                return scalars.bitcast(t, operand.type, self.value(operand, names))
            case tree.Atomic():
                return self.atomic(node, names, "write")
            case tree.Call():
                return self.call_without_barriers(node, names)
        raise TypeError(node)

    def value_as(self, t, node, names):
        value = self.value(node, names)
        return value if node.type == t else scalars.cast(t, value)

    def position(self, element, names):
        memory = names[element.array]
        indices = [
            node.value + size
            if isinstance(node, tree.Literal) and node.value < 0
            else self.value(node, names)
            for node, size in zip(element.indices, memory.shape, strict=True)
        ]
        return memory.position(indices)

    def atomic(self, node, names, kind):
        memory, position = names[node.element.array], self.position(node.element, names)
        operands = [self.value(operand, names) for operand in node.operands]
        if kind != "write" and node.name in ("inc", "dec"):
            kind = (kind, *operands)  # these commute only if they have the same limit
        old = memory.read(position, self, kind)
        memory.values[position] = scalars.atomic(node.name, node.type, old, *operands)
        return old

    def call(self, node, names):
        helper = self.helpers[node.helper]
        inner = Names(names)
        for parameter, argument in zip(helper.parameters, node.arguments, strict=True):
            inner[parameter.name] = self.value(argument, names)
        _, results = (yield from self.run(helper.body, inner)) or ("return", ())
        return results

    def call_without_barriers(self, node, names):
        try:
            next(self.call(node, names))
        except StopIteration as end:
            if len(end.value) == 1:
                return end.value[0]
        raise Unspecified(f"{node.helper} gives no value")

    def assign(self, node, names):
        target = node.target
        if isinstance(target, tree.Name):
            old = names[target.name] if node.operator else None
            names[target.name] = self.new_value(node, old, names)
        elif node.operator:
            memory, position = names[target.array], self.position(target, names)
            memory.write(position, self, self.new_value(node, memory.read(position, self), names))
        else:
            value = self.new_value(node, None, names)
            # Stores of one and the same value do not race.
            kind = repr(value) if isinstance(node.value, tree.Literal) else "write"
            names[target.array].write(self.position(target, names), self, value, kind)

    def new_value(self, node, old, names):
        value = self.value_as(node.target.type, node.value, names)
        return (
            scalars.apply(node.operator, node.target.type, old, value) if node.operator else value
        )

    def run(self, statements, names):
        """Returns None, or the jump that left the block and its values."""
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise Unspecified("the thread does not end")
        for statement in statements:
            if jump := (yield from self.step(statement, names)):
                return jump
        return None

    def step(self, node, names):
        match node:
            case tree.Assign():
                self.assign(node, names)
            case tree.If(test, body, otherwise):
                return (yield from self.run(body if self.value(test, names) else otherwise, names))
            case tree.For() | tree.While():
                return (yield from self.loop(node, names))
            case tree.Match(subject, arms):
                value = self.value(subject, names)
                body = next((a.body for a in arms if value in a.values or not a.values), ())
                return (yield from self.run(body, names))
            case tree.Jump(name, values):
                return name, [self.value(value, names) for value in values]
            case tree.Barrier():
                yield node
                self.barriers += 1
            case tree.Unpack(targets, call):
                results = yield from self.call(call, names)
                names.update(zip((target.name for target in targets), results, strict=False))
            case tree.Discard(atomic):
                commutes = atomic.name not in ("exch", "cas")
                self.atomic(atomic, names, atomic.name if commutes else "write")
            case tree.Declare(name, "local", _, shape):
                names[name] = Memory(shape, watched=False)
            case tree.Declare(name, "shared", _, shape):
                names[name] = self.shared.setdefault(name, Memory(shape))
            case tree.Assert(test):
                if not self.value(test, names):
                    raise Fault("a failed assert")
        return None

    def loop(self, node, names):
        for _ in self.trips(node, names):
            jump = yield from self.run(node.body, names)
            if jump and jump[0] != "continue":
                return jump if jump[0] == "return" else None
        return (yield from self.run(node.otherwise, names))

    def trips(self, node, names):
        if isinstance(node, tree.While):
            while self.value(node.test, names):
                yield
            return
        bounds = [self.value(bound, names) for bound in node.bounds]
        if bounds[2:] == [0]:
            raise Unspecified("a step of zero")
        for value in range(*bounds):
            names[node.target.name] = value
            yield


def three(shape):
    return (*shape, 1, 1, 1)[:3]


def points(shape):
    return [point[::-1] for point in itertools.product(*map(range, shape[::-1]))]


def ids_of(grid, block, block_point, thread_point):
    ids = {}
    for axis, blocks, size, b, t in zip("xyz", grid, block, block_point, thread_point, strict=True):
        own = {"thread_idx": t, "block_idx": b, "global_idx": b * size + t}
        sizes = {"block_dim": size, "grid_dim": blocks, "global_dim": blocks * size}
        ids |= {f"{name}.{axis}": value for name, value in (own | sizes).items()}
    return ids


def run_block(threads):
    while True:
        stops = [next(thread, None) for thread in threads]
        if any(stop is not stops[0] for stop in stops):
            raise Unspecified("the threads of a block reach different barriers")
        if stops[0] is None:
            return


def bind(arguments):
    names = {}
    for argument in arguments:
        match argument:
            case tree.ScalarArgument(name, _, value):
                names[name] = value
            case tree.Alias(name, original):
                names[name] = names[original]
            case tree.ArrayArgument(name, _, shape, _, values, writable):
                names[name] = Memory(shape, values, watched=writable)
    return names


def execute(case):
    """What each array holds after the launch, or None if the launch faults."""
    names = bind(case.arguments)
    helpers = {helper.name: helper for helper in case.helpers}
    grid, block = three(case.launch.grid), three(case.launch.block or ())
    for where in points(grid):
        shared = {}
        ids = [ids_of(grid, block, where, point) for point in points(block)]
        threads = [Thread(own, where, shared, helpers) for own in ids]
        try:
            run_block([thread.run(case.body, Names(names)) for thread in threads])
        except Fault:
            return None
    return {name: memory.values for name, memory in names.items() if isinstance(memory, Memory)}


def evaluate(expression, **names):
    """The value of an expression over scalars."""
    return Thread().value(expression, names)
