"""Marking an answer to a lesson, by running it and by the prover."""

from typing import Any

import surak as sk
from surak.playground import views
from surak.playground.course import Lesson
from surak.playground.launching import Bound
from surak.playground.reading import Program, ProgramError
from surak.playground.reading.offered import BUILT_IN
from surak.position import NOWHERE

_TRIAL = "<the lesson's trial>"


def mark(lesson: Lesson, text: str) -> dict[str, Any]:
    try:
        program = _defined(lesson, text)
    except sk.Error as error:
        checks = [_check("The program compiles", error)]
    else:
        wrong, unproved = _tried(lesson, program)
        if lesson.block and not unproved:
            unproved = _unproved_for_all(lesson, program.names[lesson.kernel], tuple(lesson.block))
        elif wrong and not unproved:
            cause = "the launches after the one that went wrong were not tried"
            unproved = ProgramError(cause, NOWHERE, "Mend that first.")
        scope = "every launch" if lesson.block else "those launches"
        checks = [
            _check("It gives the right results on the lesson's own launches", wrong),
            _check(f"These are proved for {scope}: {', '.join(lesson.proves)}", unproved),
        ]
    return {"checks": checks, "passed": all(check["passed"] for check in checks)}


def _check(claim: str, failure: sk.Error | None) -> dict[str, Any]:
    return {"claim": claim, "passed": not failure, "problem": failure and views.problem(failure)}


def _defined(lesson: Lesson, text: str) -> Program:
    """The answer's own launches are not run."""
    program = Program(text)
    for _ in program.launches():
        if lesson.kernel in program.names:
            break
    if not isinstance(kernel := program.names.get(lesson.kernel), sk.Kernel):
        cause = f"there is no kernel `{lesson.kernel}`"
        raise ProgramError(cause, NOWHERE, "Keep the name that the lesson gave it.")
    kernel._typed_like(None)
    return program


def _tried(lesson: Lesson, answer: Program) -> tuple[sk.Error | None, sk.Error | None]:
    """Why the trial fails, and why one of its launches is not proved."""
    unproved = None
    given = {name: thing for name, thing in answer.names.items() if name not in BUILT_IN}
    try:
        for launch in Program(lesson.trial, _TRIAL, given).launches():
            bound, sizes = Bound(launch), (launch.grid, launch.block)
            report = sk.verify(launch.kernel, *sizes, *launch.args, device="interp")
            unproved = unproved or _first_finding(lesson, report)
            bound.interpret()
    except sk.VerificationError as error:
        cause = "it was not run, as the prover refuses it"
        return ProgramError(cause, NOWHERE, "Mend that first."), unproved or error
    except sk.Error as error:
        return _from_outside(error), unproved
    return None, unproved


def _unproved_for_all(lesson: Lesson, kernel: sk.Kernel, block: Any) -> sk.Error | None:
    try:
        return _first_finding(lesson, sk.verify(kernel, block=block, device="interp"))
    except sk.Error as error:  # as when no launch can meet the preconditions
        return error


def _from_outside(error: sk.Error) -> sk.Error:
    """The learner cannot see the trial, so a failed assertion is told by its words alone."""
    is_assertion = isinstance(error, ProgramError) and error.file == _TRIAL
    remedy = "Press Run, and look at the output."
    return ProgramError(error.cause, NOWHERE, remedy) if is_assertion else error


def _first_finding(lesson: Lesson, report: sk.VerifyReport) -> sk.Error | None:
    findings = (finding for finding in report.findings if finding.property in lesson.proves)
    ranked = sorted(findings, key=lambda finding: finding.verdict != "refuted")
    return ranked[0].error if ranked else None
