"""exp, log, sin, cos and pow, written in the kernel language so that every device gives one answer.

Each is within 2 ULP over its whole range. The common path of each is straight-line code without
tables, made to be inlined in vector code; unusual arguments go to a `rare` function instead.
The f32 routines use no 64-bit type, which some devices lack.
"""

from typing import Any

from surak.lang.functions import Helper
from surak.mathlib import exponential, logarithm, power, trig

ROUTINES: dict[tuple[str, str], Helper[..., Any]] = {
    ("exp", "f32"): exponential.exp_f32,
    ("exp", "f64"): exponential.exp_f64,
    ("log", "f32"): logarithm.log_f32,
    ("log", "f64"): logarithm.log_f64,
    ("sin", "f32"): trig.sin_f32,
    ("sin", "f64"): trig.sin_f64,
    ("cos", "f32"): trig.cos_f32,
    ("cos", "f64"): trig.cos_f64,
    ("pow", "f32"): power.pow_f32,
    ("pow", "f64"): power.pow_f64,
}
