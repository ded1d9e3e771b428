"""Prints a tree as kernel source."""

import math

from . import tree
from .scalars import COMPARISONS

IMPORTS = """\
import math
import numpy as np
import surak as sk
from surak import Array, Array2, Array3, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
"""
INFIX = ("+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", *COMPARISONS)
PREFIX = {"neg": "-", "~": "~", "not": "not "}
ARRAY_TYPES = {1: "Array", 2: "Array2", 3: "Array3"}


def number(value):
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value).replace("nan", "math.nan").replace("inf", "math.inf")
    return repr(value)


def commas(texts):
    return ", ".join(texts)


def indented(lines):
    return ["    " + line for line in lines or ["pass"]]


def is_compound(node):
    if isinstance(node, tree.Operation):
        return node.name in INFIX or node.name in PREFIX
    return isinstance(node, tree.Choice | tree.Logic | tree.Between)


class Printer:
    def __init__(self, helpers=()):
        self.helpers = {helper.name: helper for helper in helpers}

    def captured(self, name):
        helper = self.helpers[name]
        return tree.captured(helper.parameters, helper.body, self.helpers)

    def expression(self, node):
        match node:
            case tree.Literal(t, value):
                return number(value) if t == "bool" else f"{t}({number(value)})"
            case tree.Name(_, name):
                return name
            case tree.Id(_, name):
                return f"sk.{name}"
            case tree.Length(_, array, axis):
                return f"{array}.shape[{axis}]" if axis else f"len({array})"
            case tree.Element(_, array, indices):
                return f"{array}[{self.indices(indices)}]"
            case tree.Operation(_, name, _, operands):
                return self.operation(name, operands)
            case tree.Cast(t, operand):
                return f"{t}({self.expression(operand)})"
            case tree.Bitcast(t, operand):
                return f"sk.bitcast({t}, {self.expression(operand)})"
            case tree.Choice(_, test, then, otherwise):
                then, otherwise = self.siblings((then, otherwise))
                return f"{then} if {self.operand(test)} else {otherwise}"
            case tree.Logic(name, left, right):
                return f"{self.operand(left)} {name} {self.operand(right)}"
            case tree.Between(low, middle, high):
                return "{} <= {} < {}".format(*self.siblings((low, middle, high)))
            case tree.Atomic(_, name, element, operands):
                index = self.indices(element.indices)
                index = f"({index})" if len(element.indices) > 1 else index
                values = commas(map(self.expression, operands))
                return f"sk.atomic_{name}({element.array}, {index}, {values})"
            case tree.Call(_, name, arguments):
                return f"{name}({commas([*map(self.expression, arguments), *self.captured(name)])})"
        raise TypeError(node)

    def operand(self, node):
        return f"({self.expression(node)})" if is_compound(node) else self.expression(node)

    def siblings(self, nodes):
        """Operands that meet. A literal goes bare where a neighbour gives it the right type."""
        given = {node.type for node in nodes if not isinstance(node, tree.Literal)}
        return [
            number(node.value)
            if isinstance(node, tree.Literal) and given == {node.type}
            else self.operand(node)
            for node in nodes
        ]

    def indices(self, nodes):
        return commas(
            number(node.value) if isinstance(node, tree.Literal) else self.expression(node)
            for node in nodes
        )

    def operation(self, name, operands):
        texts = self.siblings(operands)
        if name == "**":
            return f"{self.operand(operands[0])} ** {int(operands[1].value)}"
        if name in INFIX:
            return f" {name} ".join(texts)
        if name in PREFIX:
            return PREFIX[name] + texts[0]
        return f"{name if name in ('abs', 'min', 'max') else 'sk.' + name}({commas(texts)})"

    def block(self, statements):
        return indented([line for statement in statements for line in self.statement(statement)])

    def suite(self, head, node):
        tail = ["else:", *self.block(node.otherwise)] if node.otherwise else []
        return [head, *self.block(node.body), *tail]

    def statement(self, node):
        match node:
            case tree.Assign(target, value, operator):
                return [f"{self.expression(target)} {operator}= {self.expression(value)}"]
            case tree.Unpack(targets, call):
                names = commas(target.name for target in targets)
                return [(f"{names} = " if targets else "") + self.expression(call)]
            case tree.Discard(atomic):
                return [self.expression(atomic)]
            case tree.Declare(name, space, t, shape):
                return [f"{name} = sk.{space}({t}, {shape if shape[1:] else shape[0]})"]
            case tree.If(test, body, (tree.If() as chained,)):
                head, *rest = self.statement(chained)
                return [f"if {self.expression(test)}:", *self.block(body), "el" + head, *rest]
            case tree.If(test):
                return self.suite(f"if {self.expression(test)}:", node)
            case tree.While(test):
                return self.suite(f"while {self.expression(test)}:", node)
            case tree.For(target, bounds):
                bounds = commas(self.siblings(bounds))
                return self.suite(f"for {target.name} in range({bounds}):", node)
            case tree.Match(subject, arms):
                lines = [line for arm in arms for line in self.arm(arm)]
                return [f"match {self.expression(subject)}:", *indented(lines)]
            case tree.Jump(name, values):
                return [f"{name} {commas(map(self.expression, values))}".rstrip()]
            case tree.Assert(test):
                return [f"assert {self.expression(test)}"]
            case tree.Barrier():
                return ["sk.barrier()"]
        raise TypeError(node)

    def arm(self, arm):
        return [f"case {' | '.join(map(str, arm.values)) or '_'}:", *self.block(arm.body)]

    def helper(self, helper):
        own = [f"{parameter.name}: {parameter.type}" for parameter in helper.parameters]
        head = f"def {helper.name}({commas(own + self.captured(helper.name))}):"
        return ["@sk.func", head, *self.block(helper.body), "", ""]


def annotation(argument, case):
    if isinstance(argument, tree.Alias):
        return annotation(next(a for a in case.arguments if a.name == argument.original), case)
    if isinstance(argument, tree.ScalarArgument):
        return argument.type
    return f"{ARRAY_TYPES[len(argument.shape)]}[{argument.type}]"


def kernel_source(case):
    """Defines `kernel`. The solver is off so that a fault is left for the device to find."""
    printer = Printer(case.helpers)
    parameters = commas(f"{a.name}: {annotation(a, case)}" for a in case.arguments)
    lines = [line for helper in case.helpers for line in printer.helper(helper)]
    lines += [f'@sk.kernel(verify="off", index={case.index_type})', f"def kernel({parameters}):"]
    return "\n".join(lines + printer.block(case.body)) + "\n"


def launch_source(case):
    grid, block = case.launch.grid, case.launch.block
    return f"kernel[{grid}, {block}]" if block else f"kernel.over({grid})"
