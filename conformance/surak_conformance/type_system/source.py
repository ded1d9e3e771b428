"""A program of the typing model as a kernel's source text."""

from collections.abc import Iterator

from surak_models.type_system import syntax as s

_HEADER = """\
import surak as sk
from surak import Array, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64


@sk.kernel(verify="off")
"""
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_INFIX |= {"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"}
_INFIX |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_PREFIX = {"neg": "-", "invert": "~"}


def text(program: s.Program) -> str:
    """A module that defines `kernel`. It takes the scalars, and then the arrays."""
    scalars = [f"{name}: {type_.name}" for name, type_ in program.parameters.items()]
    arrays = [f"{name}: Array[{type_.name}]" for name, type_ in program.arrays.items()]
    lines = [f"def kernel({', '.join(scalars + arrays)}):", *_indented(program.body)]
    return _HEADER + "".join(f"{line}\n" for line in lines)


def _indented(block: s.Block) -> list[str]:
    return [f"    {line}" for statement in block for line in _lines(statement)] or ["    pass"]


def _lines(statement: s.Statement) -> Iterator[str]:
    match statement:
        case s.Assign(name, value, annotation):
            yield f"{name}{f': {annotation.name}' if annotation else ''} = {_written(value)}"
        case s.Store(array, index, value):
            yield f"{array}[{_written(index)}] = {_written(value)}"
        case s.If(test, then, otherwise):
            yield from (f"if {_written(test)}:", *_indented(then), "else:", *_indented(otherwise))
        case s.While(test, body):
            yield from (f"while {_written(test)}:", *_indented(body))
        case s.For(name, start, stop, body):
            yield f"for {name} in range({_written(start)}, {_written(stop)}):"
            yield from _indented(body)


def _written(node: s.Expression) -> str:
    match node:
        case s.Literal(value):
            return f"({value})" if value < 0 else repr(value)
        case s.Variable(name):
            return name
        case s.Load(array, index):
            return f"{array}[{_written(index)}]"
        case s.Cast(type_, operand):
            return f"{type_.name}({_written(operand)})"
        case s.Operation(operator, (operand,)) if operator in _PREFIX:
            return f"({_PREFIX[operator]}{_written(operand)})"
        case s.Operation(operator, (left, right)) if operator in _INFIX:
            return f"({_written(left)} {_INFIX[operator]} {_written(right)})"
        case s.Operation(function, operands):
            return f"{function}({', '.join(map(_written, operands))})"
        case s.Conditional(test, then, otherwise):
            return f"({_written(then)} if {_written(test)} else {_written(otherwise)})"
        case s.Logical("not", (operand,)):
            return f"(not {_written(operand)})"
        case s.Logical(operator, (left, right)):
            return f"({_written(left)} {operator} {_written(right)})"
    raise ValueError(f"{node} is not source")
