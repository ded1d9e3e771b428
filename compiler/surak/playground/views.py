"""Errors, reports and arrays, as the page takes them."""

import base64
import itertools
from typing import Any

import numpy as np

import surak as sk
from surak.playground.reading.program import FILE
from surak.position import Pos

_ROWS, _COLUMNS = 256, 32  # of an array's numbers
_CHANNELS = (), (1,), (3,), (4,)
_LONGEST_SIDE = 16_384  # of a canvas that browsers draw


def problem(error: sk.Error) -> dict[str, Any]:
    marks = [{**span, "label": label} for pos, label in error.marks if (span := _span(pos))]
    text = str(error).replace(f"{FILE}:", "line ")
    return {"kind": type(error).__name__, "cause": error.cause, "text": text, "marks": marks}


def _span(pos: Pos | None) -> dict[str, int] | None:
    """Columns count UTF-16 units, as JavaScript does. A library's line is blamed on its caller."""
    while pos is not None and pos.file != FILE:
        pos = pos.caller
    if pos is None:
        return None
    before = (pos.text.encode()[:at].decode(errors="ignore") for at in (pos.start, pos.end))
    start, end = (len(text.encode("utf-16-le")) // 2 for text in before)
    return {"line": pos.line, "start": start, "end": end}


def report(verified: sk.VerifyReport) -> dict[str, Any]:
    findings = [
        {"property": finding.property, "verdict": finding.verdict, **problem(finding.error)}
        for finding in verified.findings
    ]
    return {"launches": verified.launches, "verdicts": verified.verdicts, "findings": findings}


def array(name: str, held: Any) -> dict[str, Any]:
    """Its first numbers as text, and unless it holds records, all of them as f32 for a picture."""
    data = np.array(held)
    is_scalar = data.dtype.names is None
    if is_scalar or not isinstance(held, sk.Vector):
        first = data.reshape(len(data), data.size // max(1, len(data)))[:_ROWS, :_COLUMNS]
        rows = [[str(number) for number in row] for row in first]
    else:
        places = itertools.islice(np.ndindex(data.shape), _ROWS)
        rows = [[_record_text(held, place)] for place in places]
    with np.errstate(all="ignore"):
        values = data.astype("<f4").tobytes() if is_scalar else b""
    return {
        "name": name,
        "shape": list(data.shape),
        "type": _type_name(data.dtype),
        "rows": rows,
        "isWhole": sum(map(len, rows)) == data.size,
        "values": base64.b64encode(values).decode(),
        "isImage": is_scalar and _is_image(data.shape),
    }


def _is_image(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and shape[2:] in _CHANNELS and max(shape) <= _LONGEST_SIDE


def _record_text(vector: sk.Vector, place: tuple[int, ...]) -> str:
    try:
        return repr(vector[place])
    except sk.Error as error:
        return error.cause


def _type_name(dtype: np.dtype[Any]) -> str:
    if dtype.names is not None:
        return "records"
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"
