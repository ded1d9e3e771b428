"""Prints a tree as kernel source."""

from collections.abc import Iterable, Sequence

from surak_conformance.kernels.build import COMPARISONS, captured
from surak_models.kernels import tree
from surak_models.kernels.tree import Expression

IMPORTS = """\
from math import inf, nan

import surak as sk
from surak import Array, Array2, Array3, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
"""
_INFIX = ("+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", *COMPARISONS)
_PREFIX = {"neg": "-", "~": "~", "not": "not "}
_ARRAY_TYPES = {1: "Array", 2: "Array2", 3: "Array3"}


def _commas(texts: Iterable[str]) -> str:
    return ", ".join(texts)


def _tuple(texts: Sequence[str]) -> str:
    return f"({_commas(texts)}{',' * (len(texts) == 1)})"


def _indented(lines: Sequence[str]) -> list[str]:
    return ["    " + line for line in lines or ["pass"]]


def _field(record: str, index: int) -> str:
    """No two records share a field's name, so that a variant's field names its case."""
    return f"{record.lower()}_{'abcdefgh'[index]}"


def _is_compound(node: Expression) -> bool:
    if isinstance(node, tree.Operation):
        return node.name in _INFIX or node.name in _PREFIX
    return isinstance(node, tree.Choice | tree.Logic | tree.Between | tree.Equal)


class Printer:
    def __init__(self, case: tree.Case) -> None:
        self.helpers = {helper.name: helper for helper in case.helpers}
        self.types = case.types

    def expression(self, node: Expression) -> str:
        match node:
            case tree.Literal(t, value):
                return repr(value) if t == "bool" else f"{t}({value!r})"
            case tree.Name(_, name):
                return name
            case tree.Id(_, name):
                return f"sk.{name}"
            case tree.Length(_, array, axis):
                return f"{array}.shape[{axis}]" if axis else f"len({array})"
            case tree.Element(_, array, indices):
                return f"{array}[{self._indices(indices)}]"
            case tree.Part():
                return self.expression(node.whole) + self._step(node)
            case tree.Operation(_, name, _, operands):
                return self._operation(name, operands)
            case tree.Cast(t, operand):
                return f"{t}({self.expression(operand)})"
            case tree.Bitcast(t, operand):
                return f"sk.bitcast({t}, {self.expression(operand)})"
            case tree.Choice(_, test, then, otherwise):
                arms = self._siblings((then, otherwise))
                return f"{arms[0]} if {self._operand(test)} else {arms[1]}"
            case tree.Logic(name, left, right):
                return f"{self._operand(left)} {name} {self._operand(right)}"
            case tree.Between(low, middle, high):
                return "{} <= {} < {}".format(*self._siblings((low, middle, high)))
            case tree.Equal(left, right):
                return f"{self._operand(left)} == {self._operand(right)}"
            case tree.IsCase(variant, tag):
                return f"isinstance({self.expression(variant)}, {self._record(variant.type, tag)})"
            case tree.Build(t, parts, tag):
                return self._assembled(t, tag, self._each(parts))
            case tree.Atomic(_, name, element, operands):
                index = self._indices(element.indices)
                index = f"({index})" if len(element.indices) > 1 else index
                return (
                    f"sk.atomic_{name}({element.array}, {index}, {_commas(self._each(operands))})"
                )
            case tree.Call(_, name, arguments):
                return f"{name}({_commas([*self._each(arguments), *self._captured(name)])})"
        raise TypeError(node)

    def _each(self, nodes: Iterable[Expression]) -> list[str]:
        return [self.expression(node) for node in nodes]

    def _captured(self, name: str) -> list[str]:
        return captured(self.helpers[name].parameters, self.helpers[name].body, self.helpers)

    def _record(self, t: str, tag: int | None) -> str:
        return t if tag is None else self.types[t].parts[tag]

    def _assembled(self, t: str, tag: int | None, texts: Sequence[str]) -> str:
        """A value or a pattern, from those of its parts."""
        if self.types[t].kind in ("tuple", "fixed array"):
            return _tuple(texts)
        return f"{self._record(t, tag)}({_commas(texts)})"

    def _step(self, node: tree.Part) -> str:
        if isinstance(node.index, Expression):
            return f"[{self._indices((node.index,))}]"
        if self.types[node.whole.type].kind == "tuple":
            return f"[{node.index}]"
        return "." + _field(self._record(node.whole.type, node.tag), node.index)

    def _operand(self, node: Expression) -> str:
        return f"({self.expression(node)})" if _is_compound(node) else self.expression(node)

    def _siblings(self, nodes: Sequence[Expression]) -> list[str]:
        """Operands that meet. A literal goes bare where a neighbour gives it the right type."""
        given = {node.type for node in nodes if not isinstance(node, tree.Literal)} - {"f16"}
        return [
            repr(node.value)
            if isinstance(node, tree.Literal) and given == {node.type}
            else self._operand(node)
            for node in nodes
        ]

    def _indices(self, nodes: Sequence[Expression]) -> str:
        return _commas(
            repr(node.value) if isinstance(node, tree.Literal) else self.expression(node)
            for node in nodes
        )

    def _operation(self, name: str, operands: Sequence[Expression]) -> str:
        texts = self._siblings(operands)
        if name == "**":
            exponent = operands[1]
            text = str(int(exponent.value)) if isinstance(exponent, tree.Literal) else texts[1]
            return f"{self._operand(operands[0])} ** {text}"
        if name in _INFIX:
            return f" {name} ".join(texts)
        if name in _PREFIX:
            return _PREFIX[name] + texts[0]
        return f"{name if name in ('abs', 'min', 'max') else 'sk.' + name}({_commas(texts)})"

    def block(self, statements: tree.Block) -> list[str]:
        return _indented([line for node in statements for line in self._statement(node)])

    def _suite(self, head: str, node: tree.If | tree.While | tree.For) -> list[str]:
        tail = ["else:", *self.block(node.otherwise)] if node.otherwise else []
        return [head, *self.block(node.body), *tail]

    def _statement(self, node: tree.Statement) -> list[str]:
        match node:
            case tree.Assign(target, value, operator, annotated):
                left = self.expression(target) + f": {target.type}" * annotated
                return [f"{left} {operator}= {self.expression(value)}"]
            case tree.Unpack(targets, call):
                return [
                    f"{_commas(self._each(targets))} = " * bool(targets) + self.expression(call)
                ]
            case tree.Discard(atomic):
                return [self.expression(atomic)]
            case tree.Declare(name, space, t, shape):
                return [f"{name} = sk.{space}({t}, {shape if shape[1:] else shape[0]})"]
            case tree.If(test, body, (tree.If() as chained,)):
                head, *rest = self._statement(chained)
                return [f"if {self.expression(test)}:", *self.block(body), "el" + head, *rest]
            case tree.If(test):
                return self._suite(f"if {self.expression(test)}:", node)
            case tree.While(test):
                return self._suite(f"while {self.expression(test)}:", node)
            case tree.For(target, bounds):
                head = f"for {target.name} in range({_commas(self._siblings(bounds))}):"
                return self._suite(head, node)
            case tree.Match(subject, arms):
                lines = [line for arm in arms for line in self._arm(arm)]
                return [f"match {self.expression(subject)}:", *_indented(lines)]
            case tree.Jump(name, values):
                return [f"{name} {_commas(self._each(values))}".rstrip()]
            case tree.Assert(test):
                return [f"assert {self.expression(test)}"]
            case tree.Barrier():
                return ["sk.barrier()"]
            case tree.Subgroup():
                return [self._subgroup(node)]
        raise TypeError(node)

    def _subgroup(self, node: tree.Subgroup) -> str:
        name, texts = node.name, self._each(node.operands)
        if name.startswith("reduce_"):
            name, texts = "reduce", [*texts, f'"{name.removeprefix("reduce_")}"']
        call = f"sk.subgroup_{name}({_commas(texts)})"
        return f"{node.target.name} = {call}" if node.target else call

    def _arm(self, arm: tree.Arm) -> list[str]:
        guard = f" if {self.expression(arm.guard)}" if arm.guard else ""
        return [f"case {self._pattern(arm.pattern)}{guard}:", *self.block(arm.body)]

    def _pattern(self, pattern: tree.Pattern) -> str:
        if isinstance(pattern, tree.Anything):
            return pattern.target.name if pattern.target else "_"
        if isinstance(pattern, tree.OneOf):
            return " | ".join(map(repr, pattern.values))
        return self._assembled(pattern.type, pattern.tag, [*map(self._pattern, pattern.parts)])

    def helper(self, helper: tree.Helper) -> list[str]:
        own = [f"{parameter.name}: {parameter.type}" for parameter in helper.parameters]
        result = ""
        if any(t in self.types for t in helper.results):  # or a variant might lose a case
            results = _commas(helper.results)
            result = f" -> tuple[{results}]" if helper.results[1:] else f" -> {results}"
        head = f"def {helper.name}({_commas(own + self._captured(helper.name))}){result}:"
        return ["@sk.func", head, *self.block(helper.body), "", ""]


def _declaration(aggregate: tree.Aggregate) -> list[str]:
    name, parts = aggregate.name, aggregate.parts
    match aggregate.kind:
        case "record":
            fields = [f"{_field(name, index)}: {part}" for index, part in enumerate(parts)]
            return ["@sk.record", f"class {name}:", *_indented(fields), "", ""]
        case "tuple":
            text = f"tuple[{_commas(parts)}]"
        case "fixed array":
            text = f"Array[{parts[0]}, {len(parts)}]"
        case "variant":
            by_name = list(parts) == sorted(parts)
            text = " | ".join(parts) if by_name else f"sk.variant({_commas(parts)})"
    return [f"{name} = {text}", "", ""]


def _annotation(argument: tree.Argument, case: tree.Case) -> str:
    if isinstance(argument, tree.Alias):
        return _annotation(next(a for a in case.arguments if a.name == argument.original), case)
    if isinstance(argument, tree.ScalarArgument):
        return argument.type
    return f"{_ARRAY_TYPES[len(argument.shape)]}[{argument.type}]"


def kernel_source(case: tree.Case, verify: str = "off") -> str:
    """A module that defines `kernel`. With the solver off, any fault is left for the device."""
    printer = Printer(case)
    parameters = _commas(f"{a.name}: {_annotation(a, case)}" for a in case.arguments)
    options = ', overflow="trap"' * case.trap + ", index=i64" * (case.index_type == "i64")
    lines = [IMPORTS, ""]
    lines += [line for aggregate in case.aggregates for line in _declaration(aggregate)]
    lines += [line for helper in case.helpers for line in printer.helper(helper)]
    lines += [f'@sk.kernel(verify="{verify}"{options})', f"def kernel({parameters}):"]
    return "\n".join(lines + printer.block(case.body)) + "\n"
