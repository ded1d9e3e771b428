"""Casts between f32 and f16: every finite f16, each tie between two, and each tie's neighbours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from surak.drivers.probes.bench import Bench, Reading, compiled, differ
from surak.lang.arrays import Array
from surak.lang.intrinsics import global_idx
from surak.lang.scalars import f16, f32

_FINITE = 0x7C00  # of each sign


def _convert(x: Array[f32], h: Array[f16], narrowed: Array[f16], widened: Array[f32]) -> None:
    i = global_idx.x
    narrowed[i] = f16(x[i])
    widened[i] = f32(h[i])


def inputs() -> NDArray[np.float32]:
    values = np.arange(_FINITE, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (values + np.append(values[1:], np.float32(2**16))) / 2
    beside = [np.nextafter(ties, np.float32(towards)) for towards in (0, np.inf)]
    positive = np.concatenate([values, ties, *beside, np.array([1e9, np.inf, np.nan], np.float32)])
    return np.concatenate([positive, -positive])


def read(bench: Bench) -> list[Reading]:
    x = inputs()
    with np.errstate(all="ignore"):
        h = x.astype(np.float16)
    narrowed, widened = np.ones_like(h), np.ones_like(x)
    bench.run(compiled(_convert), len(x), x, h, narrowed, widened)
    return [
        _reading("narrowing", x, narrowed, h),
        _reading("widening", h, widened, h.astype(np.float32)),
    ]


def _reading(flaw: str, given: NDArray[Any], got: NDArray[Any], right: NDArray[Any]) -> Reading:
    wrong = np.flatnonzero(differ(got, right))
    examples = (f"{float(given[k])!r} gave {got[k]!s}, not {right[k]!s}" for k in wrong)
    return Reading(flaw, "f16", len(wrong), len(given), next(examples, ""))
