"""Requests to the playground's service, in this process."""

import json
import textwrap

from surak.playground.service import Service

IMPORTS = "import numpy as np; import surak as sk; from surak import Array, Array2, f32, f64, i32\n"
DOUBLE = """
@sk.kernel
def double(x: Array[f32]):
    x[sk.global_idx.x] *= 2.0
"""
ENDLESS = """
@sk.kernel
def spin(x: Array[i32]):
    while x[0] == 0:
        pass
spin.over(1)(np.zeros(1, i32))
"""


def program(*parts):
    """The imports take line 1."""
    return IMPORTS + "".join(textwrap.dedent(part).strip("\n") + "\n" for part in parts)


def ask(action, service=None, **request):
    answer = json.loads((service or Service()).answer(json.dumps({"action": action, **request})))
    assert "failure" not in answer, answer["failure"]
    return answer


def run(*parts):
    return ask("run", text=program(*parts), hasGpu=False)


def verdicts(*parts):
    return ask("verdicts", text=program(*parts))
