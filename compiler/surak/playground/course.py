"""The lessons.

A lesson is a TOML file. Its `program` has a line that holds only `...`, which `start` or `solution`
takes the place of. Its `trial` is a program that launches the answer's `kernel` and asserts what
must hold. What `proves` lists must be proved of those launches, and of all with `block`, if any.
"""

import functools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

from surak.prover.outcome import PROPERTIES

_GAP = re.compile(r"^ *\.\.\.\n", re.MULTILINE)


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    text: str
    task: str
    hint: str
    kernel: str
    start: str
    solution: str
    trial: str
    block: Sequence[int] | None = None
    proves: Sequence[str] = PROPERTIES


@functools.cache
def lessons() -> dict[str, Lesson]:
    files = sorted(resources.files(__package__).joinpath("lessons").iterdir(), key=lambda f: f.name)
    found = (_lesson(file.name, tomllib.loads(file.read_text("utf-8"))) for file in files)
    return {lesson.name: lesson for lesson in found}


def _lesson(file: str, parts: dict[str, Any]) -> Lesson:
    before, after = _GAP.split(parts.pop("program"))
    whole = {name: before + parts[name] + after for name in ("start", "solution")}
    return Lesson(file.removesuffix(".toml").partition("-")[2], **(parts | whole))


def outline() -> list[dict[str, str]]:
    fields = "name", "title", "text", "task", "hint", "start", "solution"
    return [{name: getattr(lesson, name) for name in fields} for lesson in lessons().values()]
