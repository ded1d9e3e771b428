"""The page's requests, and the answer to each. Both are JSON.

| `action` | Takes | Gives |
| `verdicts` | `text` | errors, and each kernel's verdicts |
| `code` | `text`, `targets` | each kernel's code |
| `mark` | `text`, `lesson` | the lesson's checks |
| `run` | `text`, `hasGpu` | the results, or else `dispatch` and a `token` |
| `resume` | `token`, `answer` | the same; `answer` is what the page's GPU made of `dispatch` |

Whatever keeps a request from being answered is told under `failure`.
"""

import contextlib
import contextvars
import io
import json
import secrets
import traceback
import warnings
from collections.abc import Callable
from typing import Any

from surak.playground import caps, course, marking
from surak.playground.examining import Examination
from surak.playground.launching import Asking
from surak.playground.running import Run
from surak.runtime.emit import TARGETS


class BadRequest(Exception):
    pass


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        room = caps.PRINTED_CHARACTERS - self.tell()
        if room >= 0:
            super().write(text if len(text) <= room else f"{text[:room]}\n[the rest is cut off]")
        return len(text)


class _Work:
    """One program's context and output, which last for as long as its run does."""

    def __init__(self) -> None:
        self._context, self.printed = contextvars.Context(), _Printed()

    def do(self, step: Callable[[], Any]) -> Any:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(self.printed):
            return self._context.run(step)


class Service:
    """One run is under way at a time, and a new one takes its place."""

    def __init__(self) -> None:
        self._paused: tuple[str, _Work, Asking] | None = None

    def answer(self, request: str) -> str:
        try:
            answer = self._answer(_parsed(request))
        except BadRequest as error:
            answer = {"failure": f"The request is wrong: {error}."}
        except MemoryError:
            answer = {"failure": "This takes more memory than the playground allows."}
        except RecursionError:
            answer = {"failure": "This nests too deeply for the playground."}
        except Exception:
            answer = {
                "failure": f"Surak failed, which is a fault of its own.\n{traceback.format_exc()}"
            }
        return json.dumps(answer)

    def _answer(self, request: dict[str, Any]) -> Any:
        match request:
            case {"action": "verdicts", "text": str(text)}:
                return _Work().do(lambda: Examination(text).verdicts())
            case {"action": "code", "text": str(text), "targets": list(targets)}:
                wanted = [target for target in TARGETS if target in targets]
                return _Work().do(lambda: Examination(text).code(wanted))
            case {"action": "mark", "text": str(text), "lesson": str(n)} if n in course.lessons():
                return _Work().do(lambda: marking.mark(course.lessons()[n], text))
            case {"action": "run", "text": str(text), "hasGpu": bool(has_gpu)}:
                return self._advance(_Work(), Run(text, has_gpu).steps(), None)
            case {"action": "resume", "token": str(token), "answer": dict(answer)}:
                if self._paused is None or self._paused[0] != token:
                    return {"failure": "Another run has taken this one's place."}
                return self._advance(*self._paused[1:], answer)
        raise BadRequest("it names no action, or lacks what its action takes")

    def _advance(self, work: _Work, steps: Asking, answer: Any) -> Any:
        self._paused = None
        try:
            dispatch = work.do(lambda: steps.send(answer))
        except StopIteration as ended:
            return {**ended.value, "printed": work.printed.getvalue()}
        self._paused = secrets.token_hex(8), work, steps
        return {"token": self._paused[0], "dispatch": dispatch}


def _parsed(request: str) -> Any:
    try:
        return json.loads(request)
    except ValueError:
        raise BadRequest("it is not JSON") from None
