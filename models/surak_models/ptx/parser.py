"""Reading a module, statement by statement."""

import re
from collections.abc import Iterator

from surak_models.ptx import declarations
from surak_models.ptx.decode import decode
from surak_models.ptx.errors import ParseError
from surak_models.ptx.operands import NAME, Scope, split
from surak_models.ptx.program import Function, Instruction, Module

_STRING = r'"(?:[^"\\\n]|\\.)*"'
# One that is never closed is taken whole too, or each later opening would search to the end again.
_COMMENT = re.compile(rf"{_STRING}?|//[^\n]*|/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))")
_STATEMENT = re.compile(
    rf"""\s*(?:
      (?P<debug>\.loc(?:\s+\d+){{3}}
                (?:\s*,\s*function_name\s+[\w$+]+\s*,\s*inlined_at(?:\s+\d+){{3}})?
        | \.file\s+\d+\s+{_STRING}(?:\s*,\s*\d+\s*,\s*\d+)?
        | \.section\s+\.debug_str\s*\{{[^{{}}]*\}}
        | \.pragma\s+"(?:nounroll|used_bytes_mask\ \w+)"\s*;)
    | (?P<setting>\.(?:version|target|address_size)\b[^\n]*)
    | (?P<brace>[{{}}])
    | (?P<targets>{NAME}\s*:\s*\.branchtargets[^;]*);
    | (?P<label>{NAME})\s*:
    | (?P<header>(?:\.\w+\s+)?\.(?:entry|func)\b[^{{;]*[{{;])
    | (?P<plain>[^;]*);
    | (?P<unended>\S[^\n]*))""",
    re.VERBOSE,
)
_FIRST_VERSION = {
    75: (6, 3), 80: (7, 0), 86: (7, 1), 87: (7, 4), 88: (9, 0), 89: (7, 8), 90: (7, 8),
    100: (8, 6), 101: (8, 6), 103: (8, 8), 110: (9, 0), 120: (8, 7), 121: (8, 8),
}  # fmt: skip
_SETTINGS = (r"\.version\s+(\d\d?)\.(\d\d?)", r"\.target\s+sm_(\d{1,4})", r"\.address_size\s+64")


def parse(text: str) -> Module:
    """Decodes and checks a module, or raises a `ParseError` that names the line."""
    reader = _Reader()
    for kind, statement, line in _statements(text):
        try:
            reader.read(kind, statement, line)
        except ParseError as error:
            raise ParseError(error.reason, line, " ".join(statement.split())) from None
    if reader.scope or reader.settings < len(_SETTINGS):
        raise ParseError("the module ends too soon", text.rstrip().count("\n") + 1, "the end")
    for function in reader.module.functions.values():
        _link(reader.module, function)
    return reader.module


def _blank(comment: re.Match[str]) -> str:
    is_kept = comment[0].startswith('"') or comment["unclosed"] is not None
    return comment[0] if is_kept else " " + "\n" * comment[0].count("\n")


def _statements(text: str) -> Iterator[tuple[str, str, int]]:
    text, line, counted = _COMMENT.sub(_blank, text).rstrip(), 1, 0
    for match in _STATEMENT.finditer(text):
        kind = str(match.lastgroup)
        if kind != "debug":
            start = match.start(kind)
            line, counted = line + text.count("\n", counted, start), start
            yield kind, match[kind].rstrip(), line


class _Reader:
    def __init__(self) -> None:
        self.module = Module()
        self.scope: Scope | None = None
        self.settings = 0

    def read(self, kind: str, text: str, line: int) -> None:
        if kind == "unended":
            raise ParseError("the statement has no semicolon, or is not modelled")
        if self.settings < len(_SETTINGS):
            self._setting(text)
        elif self.scope:
            self._body(self.scope, kind, text, line)
        elif kind == "header":
            function = declarations.header(text[:-1].rstrip())
            function.line = line
            self._function(function, has_body=text.endswith("{"))
        else:
            variable = declarations.variable(text)
            if variable.space == "local" or variable.name in self.module.variables:
                raise ParseError(f"{variable.name} cannot be declared here")
            self.module.variables[variable.name] = variable

    def _setting(self, text: str) -> None:
        if not (match := re.fullmatch(_SETTINGS[self.settings], text)):
            raise ParseError("a module must start with .version, .target sm_N and .address_size 64")
        if self.settings == 0:
            self.module.version = int(match[1]), int(match[2])
        elif self.settings == 1:
            self.module.sm = int(match[1])
            if not (first := _FIRST_VERSION.get(self.module.sm)):
                raise ParseError("this target is not modelled")
            if self.module.version < first:
                raise ParseError(f"it needs .version {first[0]}.{first[1]} or later")
        self.settings += 1

    def _function(self, function: Function, has_body: bool) -> None:
        earlier = self.module.functions.get(function.name)
        if earlier and (earlier.instructions or _signature(earlier) != _signature(function)):
            raise ParseError(f"{function.name} is already defined, or declared otherwise")
        self.module.functions[function.name] = function
        if has_body:
            self.scope = Scope(self.module, function)
            for parameter in (*function.parameters, *function.results):
                self.scope.declare(parameter)

    def _body(self, scope: Scope, kind: str, text: str, line: int) -> None:
        function = scope.function
        if kind == "label":
            if text in function.labels:
                raise ParseError("a label that a function has twice is not modelled")
            function.labels[text] = len(function.instructions)
        elif kind == "targets":
            name, _, labels = text.partition(".branchtargets")
            scope.branch_targets[name.rstrip(": \t\n")] = tuple(split(labels))
        elif text == "{":
            scope.enter()
        elif text == "}" and scope.depth:
            scope.leave()
        elif text == "}":
            function.instructions.append(Instruction("ret", opcode="ret", line=line, text=text))
            self.scope = None
        elif text.startswith(".reg"):
            for register in declarations.registers(text):
                scope.declare(register)
        elif text.startswith(".param"):
            scope.declare(declarations.parameter(text, writable=True))
        elif text.startswith((".shared", ".local")):
            scope.declare(declarations.variable(text))
        else:
            function.instructions.append(decode(scope, " ".join(text.split()), line))


def _signature(function: Function) -> tuple[object, ...]:
    sizes = ([p.size for p in group] for group in (function.parameters, function.results))
    return function.is_entry, *sizes


def _link(module: Module, function: Function) -> None:
    """Checks the labels and the callees, and gathers the variables that a call can reach."""
    if function.is_entry and not function.instructions:
        raise ParseError("the entry has no body", function.line, function.name)
    reached = [function]
    for caller in reached:
        for i in caller.instructions:
            if missing := [label for label in i.targets if label not in caller.labels]:
                raise ParseError(f"there is no label {missing[0]}", i.line, i.text)
            if i.kind == "call" and (callee := module.functions[i.name]) not in reached:
                if not callee.instructions:
                    raise ParseError(f"{i.name} has no body", i.line, i.text)
                reached.append(callee)
    function.reachable = list(dict.fromkeys(v for f in reached for v in f.variables))
