"""The value of an expression in one thread, and what assigning to a place does."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from surak_models import operations
from surak_models.kernels import tree
from surak_models.kernels.doubts import UNSURE, Doubts, any_unsure, check_cannot_fault
from surak_models.kernels.findings import Findings, Kind, Malformed, Stop
from surak_models.kernels.memory import TAG, Cell, Memory, Moment, Touch, checked
from surak_models.kernels.tree import Expression, Value
from surak_models.operations.scalars import INTEGERS, SIGNED

SPELLINGS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "//": "floordiv",
    "%": "mod",
    "**": "power",
    "&": "and",
    "|": "or",
    "^": "xor",
    "~": "not",
    "<<": "shl",
    ">>": "shr",
    "<": "lt",
    "<=": "le",
    ">": "gt",
    ">=": "ge",
    "==": "eq",
    "!=": "ne",
}


class Names(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise Malformed(f"{name} is unassigned")


@dataclass
class World:
    """What the threads of a launch have in common."""

    types: tree.Aggregates
    helpers: dict[str, tree.Helper]
    trap: bool
    most_steps: int
    doubts: Doubts = field(default_factory=Doubts)
    findings: Findings = field(default_factory=Findings)
    ran: set[tuple[str, str]] = field(default_factory=set)

    def apply(self, spelling: str, t: str, *operands: Value) -> Value:
        name = SPELLINGS.get(spelling, spelling)
        if name == "power" and t not in INTEGERS:
            if operands[1] != 2:
                raise Malformed("the model has no power of a float but its square")
            return self.apply("*", t, operands[0], operands[0])
        self.ran.add((name, t))
        if self.trap and t in SIGNED:
            self.ran.add((f"{name}_overflows", t))
        if any_unsure(operands):
            check_cannot_fault(name, t, operands, self.trap)
            return UNSURE
        if operations.faults(name, t, *operands, trap=self.trap):
            raise Stop(Kind.FAULT, f"{name} of {list(operands)} in {t}")
        if not operations.specified(name, t, *operands):
            self.findings.add(Kind.NAN_BITS, name)
        return self.doubts.result(name, t, operands, operations.apply(name, t, *operands))

    def note(self, construct: str, t: str = "") -> None:
        """An aggregate is noted by its kind, as its name means nothing beyond this kernel."""
        self.ran.add((construct, self.types[t].kind if t in self.types else t))


class Location(NamedTuple):
    holder: Memory | str  # an array, or the name of a variable
    cell: Cell


class Evaluator:
    """`call` runs a helper for its one result."""

    def __init__(self, world: World, call: Callable[[tree.Call, Names], Value]) -> None:
        self.world, self.call = world, call
        self.ids: dict[str, int] = {}
        self.now: Moment = ()

    def value(self, node: Expression, names: Names) -> Value:
        world = self.world
        match node:
            case tree.Name():
                return names[node.name]
            case tree.Literal():
                return node.value
            case tree.Operation():
                t = "bool" if node.name == "not" else node.working_type
                return world.apply(node.name, t, *[self.cast(t, x, names) for x in node.operands])
            case tree.Cast():
                return self.cast(node.type, node.operand, names)
            case tree.Element() | tree.Part():
                return self.read(node.type, self.locate(node, names), names)
            case tree.Length():
                return names[node.array].shape[node.axis]
            case tree.Id():
                world.note(node.name.partition(".")[0])
                return self.ids[node.name]
            case tree.Choice(t, test, then, otherwise):
                world.note("select", t)
                return self.value(then if self.value(test, names) else otherwise, names)
            case tree.Bitcast(t, operand):
                world.note("bitcast", operand.type)
                value = self.value(operand, names)
                if value is UNSURE:
                    return value
                if not operations.specified("bitcast", operand.type, value):
                    world.findings.add(Kind.NAN_BITS, "bitcast")
                return operations.bitcast(operand.type, t, value)
            case tree.Build(t, parts, tag):
                world.note("build", t)
                values = tuple(self.value(part, names) for part in parts)
                return values if tag is None else (tag, values)
            case tree.Atomic():
                return self.atomic(node, names, is_used=True)
            case tree.Call():
                return self.call(node, names)
        return self.test(node, names)

    def test(self, node: Expression, names: Names) -> Value:
        match node:
            case tree.Logic(name, left, right):
                self.world.note(f"short-circuit {name}")
                first = self.value(left, names)
                return self.value(right, names) if first == (name == "and") else first
            case tree.Between(low, middle, high):
                self.world.note("chained comparison")
                least, value = self._compared(low, names), self._compared(middle, names)
                return least <= value < self._compared(high, names)
            case tree.Equal(left, right):
                self.world.note("compare", left.type)
                return _equal(self._compared(left, names), self._compared(right, names))
            case tree.IsCase(variant, tag):
                self.world.note("isinstance")
                return self._tag(self.locate(variant, names), names) == tag
        raise Malformed(f"{node} is no expression")

    def _compared(self, node: Expression, names: Names) -> Value:
        value = self.value(node, names)
        self.world.doubts.check_comparable(value)
        return value

    def cast(self, t: str, node: Expression, names: Names) -> Value:
        value = self.value(node, names)
        if node.type == t:
            return value
        self.world.note("cast", node.type)
        if value is UNSURE:
            return value
        return self.world.doubts.cast(node.type, t, value, operations.cast(node.type, t, value))

    def locate(self, place: tree.Place, names: Names) -> Location:
        if isinstance(place, tree.Name):
            return Location(place.name, ())
        if isinstance(place, tree.Element):
            memory = names[place.array]
            pairs = zip(place.indices, memory.shape, strict=True)
            return Location(memory, (memory.position([self._index(*x, names) for x in pairs]),))
        holder, cell = whole = self.locate(place.whole, names)
        index = place.index
        if isinstance(index, Expression):
            size = len(self.world.types[place.whole.type].parts)
            index = checked(self._index(index, size, names), size, "a fixed array")
        self.world.note("part", place.whole.type)
        if place.tag is None:
            return Location(holder, (*cell, index))
        if self._tag(whole, names) != place.tag:
            raise Stop(Kind.FAULT, "a field that the variant's case lacks")
        # A variable holds a variant as a pair, of which the record is the second.
        return Location(holder, (*cell, 1 if isinstance(holder, str) else place.tag, index))

    def _index(self, node: Expression, size: int, names: Names) -> int:
        index: int = self.value(node, names)
        return index + size if index < 0 and isinstance(node, tree.Literal) else index

    def _tag(self, variant: Location, names: Names) -> Value:
        holder, cell = variant
        tag = Location(holder, (*cell, 0 if isinstance(holder, str) else TAG))
        return self.read("i32", tag, names)

    def read(self, t: str, location: Location, names: Names) -> Value:
        holder, cell = location
        if isinstance(holder, Memory):
            self.world.note(f"{holder.space} load", t)
            return holder.read(t, cell, self.now)
        value = names[holder]
        for index in cell:
            value = value[index]
        return value

    def write(self, t: str, location: Location, names: Names, value: Value) -> None:
        holder, cell = location
        if isinstance(holder, str):
            names[holder] = _replaced(names[holder], cell, value) if cell else value
            return
        self.world.note(f"{holder.space} store", t)
        if cell[1:]:
            self.world.note(f"{holder.space} field store")
        holder.write(t, cell, self.now, value)

    def assign(self, node: tree.Assign, names: Names) -> None:
        """In Python's order: the value first, unless the assignment is augmented."""
        t = node.target.type
        if node.operator:
            location = self.locate(node.target, names)
            old = self.read(t, location, names)
            value = self.world.apply(node.operator, t, old, self.cast(t, node.value, names))
        else:
            value = self.cast(t, node.value, names)
            location = self.locate(node.target, names)
        self.write(t, location, names, value)

    def atomic(self, node: tree.Atomic, names: Names, is_used: bool) -> Value:
        memory, cell = names[node.element.array], self.locate(node.element, names).cell
        operands = [self.value(operand, names) for operand in node.operands]
        touch = Touch("atomic", None if is_used else _commutes_with(node, operands))
        self.world.note(f"atomic_{node.name}", node.type)
        self.world.note(f"{memory.space} atomic")
        old = memory.read(node.type, cell, self.now, touch)
        new: Value = UNSURE
        if not any_unsure([old, *operands]):
            new = operations.atomic(node.name, node.type, old, *operands)
            new = self.world.doubts.result(node.name, node.type, [old, *operands], new)
        memory.write(node.type, cell, self.now, new, touch)
        return old


def _commutes_with(node: tree.Atomic, operands: Sequence[Value]) -> Hashable:
    """Atomics for which this is the same, and not None, leave one result in any order."""
    if node.name in ("inc", "dec", "exch", "cas"):
        return node.name, repr(operands)
    if node.type not in INTEGERS:
        return None
    return "add" if node.name == "sub" else node.name


def _equal(a: Value, b: Value) -> bool:
    """Scalar by scalar, as Python's tuples take a NaN to equal itself. A tag comes first."""
    return all(map(_equal, a, b)) if isinstance(a, tuple) else bool(a == b)


def _replaced(whole: Value, cell: Cell, value: Value) -> Value:
    if not cell:
        return value
    index = cell[0]
    return (*whole[:index], _replaced(whole[index], cell[1:], value), *whole[index + 1 :])
