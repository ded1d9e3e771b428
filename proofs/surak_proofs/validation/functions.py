"""Validating a module: its kernel, and each routine as a function of its own."""

import re

from surak import limits
from surak.ir import nodes as ir
from surak.targets.ptx.module import Ptx
from surak_models import ptx
from surak_proofs.validation import interface
from surak_proofs.validation.lockstep import Lockstep
from surak_proofs.validation.report import Finding, Report, Stop

_BRACE = re.compile(r"//[^\n]*|/\*.*?\*/|(\{)|(\})", re.DOTALL)


def validate(code: Ptx) -> Report:
    """The first finding in a function ends that function's validation."""
    kernel, routines = code.lowered.kernel, code.lowered.functions
    report, text = Report(kernel.name), code.text
    native = [routine for routine in routines if "ptx" in dict(routine.native)]
    for routine in native:
        text = _without_body(text, code.symbols[routine])
    try:
        module = ptx.parse(text)
        _check_signatures(code, module)
    except ptx.ParseError as error:
        cause = f"the machine refuses the PTX: {error.reason}"
        return Report(kernel.name, [Finding("unknown", cause, kernel.pos, error.line, error.text)])
    except Stop as stop:
        return Report(kernel.name, [stop.finding])
    report.trusted = [routine.name for routine in native]
    for original in [None, *(routine for routine in routines if routine not in native)]:
        try:
            with limits.room_to_recurse():
                Lockstep(code, original, _function(code, module, original), report).run()
        except Stop as stop:
            report.findings.append(stop.finding)
        else:
            report.routines += [original.name] if original else []
    return report


def _check_signatures(code: Ptx, module: ptx.Module) -> None:
    interface.check_kernel(code.lowered, _function(code, module, None))
    for original, routine in code.lowered.functions.items():
        interface.check_routine(routine, _function(code, module, original))


def _function(code: Ptx, module: ptx.Module, routine: ir.Function | None) -> ptx.Function:
    name = code.symbols[routine] if routine else code.entry
    found = module.functions.get(name)
    if found is None or not found.instructions:
        pos = (routine or code.lowered.kernel).pos
        raise Stop(Finding("differs", f"the PTX does not define {name}", pos))
    return found


def _without_body(text: str, name: str) -> str:
    """Native code is trusted, and may have instructions that the machine lacks. Lines keep their
    numbers."""
    header = re.search(rf"^\.func [^{{;]*\s{re.escape(name)}\([^{{;]*\{{", text, re.MULTILINE)
    if header is None:
        return text
    depth, start = 1, header.end()
    for brace in _BRACE.finditer(text, start):
        depth += bool(brace[1]) - bool(brace[2])
        if depth == 0:
            return (
                text[:start] + "\n" * text.count("\n", start, brace.start()) + text[brace.start() :]
            )
    return text
