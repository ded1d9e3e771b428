"""Each single token of some kernels' PTX is changed. What still validates must run the same."""

import random
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
import validation_kernels as kernels

import breadth
import surak as sk
from surak.drivers.gpu.program import Gpu
from surak.ir.geometry import Geometry
from surak.ir.variant import Variant
from surak_conformance import emissions
from surak_conformance.emulation import Emulator
from surak_proofs.validation import validate

THREADS = 32
RINGS = [
    "add sub", "min max", "and or xor", "shl shr", "lt le gt ge", "eq ne", "neu equ", "lo hi",
    "rn rz", "rzi rni", "any all", "up down bfly idx", "cta gl", "global shared", "x y",
    "%tid %ctaid %ntid", "s8 u8", "s16 u16", "s32 u32", "s64 u64", "s8 s16 s32", "u8 u16 u32",
]  # fmt: skip
TOKEN = re.compile(r"@!?|\.(?:nc|volatile|rn)\b|[%$]?\w+")
NUMBERED = re.compile(r"([%$][A-Za-z]+)(\d+)")


def replacements(token):
    if token.startswith("@"):
        return ["@" if token == "@!" else "@!"]
    if token.startswith("."):
        return ["", *(f".{x}" for x in replacements(token[1:]))]
    if numbered := NUMBERED.fullmatch(token):
        return [f"{numbered[1]}{int(numbered[2]) + step}" for step in (-1, 1)]
    if re.fullmatch(r"0[fdx][0-9A-F]+", token):
        return [f"{token[:-1]}{int(token[-1], 16) ^ 1:X}"]
    if token.isdigit():
        return [str(int(token) + 1)]
    rings = (ring.split() for ring in RINGS)
    return [ring[ring.index(token) - 1] for ring in rings if token in ring]


def mutants(text):
    """Each line's number, and what it becomes. An instruction may also be dropped."""
    for number, line in enumerate(text.splitlines()):
        if re.match(r"\t[a-z@]", line):
            yield number, ""
            for token in TOKEN.finditer(line):
                for new in replacements(token[0]):
                    yield number, line[: token.start()] + new + line[token.end() :]


def arguments(name, rng, spread):
    def numbers(dtype, count=THREADS):
        return rng.integers(-spread * (spread > THREADS), spread, count).astype(dtype)

    if name == "integers":
        return [numbers("i4"), numbers("i1"), numbers("i8"), np.int16(spread // 3)]
    if name == "floats":
        return [numbers("f4") / 6, numbers("f4"), numbers("u1"), numbers("f2")]
    if name == "records":
        cells = np.zeros(THREADS - 2, sk.dtype(kernels.Cell))
        cells["alive"], cells["age"] = numbers("i4", len(cells)) % 2, numbers("i2", len(cells))
        return [cells, np.bool_(spread % 2)]
    if name == "tree":
        return [numbers("u4"), numbers("u4", 1)]
    return [numbers("i4"), numbers("i4", 1), numbers("f4", 1), numbers("u8", 1)]


@dataclass(frozen=True)
class Given(Emulator):
    code: object = None

    def emit(self, kernel, variant):
        return self.code


def outcomes(code):
    """The arrays after some launches on the PTX machine. In the last, a guard fails."""
    kernel, found = code.kernel, []
    program = Gpu(Given("ptx", code=code)).load(kernel, Variant.plain(kernel, (32, 1, 1)), None)
    for seed, spread in enumerate([7, 30, 200, 31_001, 31]):
        args = arguments(kernel.name, np.random.default_rng(seed), spread)
        extent = THREADS * (2 if spread == 31 and code.lowered.faults else 1)
        try:
            program.run(Geometry((extent, 1, 1), (THREADS, 1, 1)), args)
            found.append([arg.tobytes() for arg in args])
        except sk.KernelFault as fault:
            found.append(str(fault))
    return found


@pytest.mark.parametrize(
    "name", breadth.part(["integers", "floats", "records", "tree", "together"], "tree")
)
def test_a_mutant_that_validates_runs_as_the_original_does(name):
    code = emissions.as_emitted(getattr(kernels, name), (THREADS,))
    lines, every = code.text.splitlines(), list(mutants(code.text))
    tried = random.Random(0).sample(every, breadth.count(30, campaign=len(every)))
    wanted, verdicts = outcomes(code), Counter()
    for number, line in sorted(tried):
        mutant = replace(code, text="\n".join([*lines[:number], line, *lines[number + 1 :]]))
        verdicts[verdict := validate(mutant).verdict] += 1
        if verdict == "validated":
            print(f"{name}: {lines[number].strip()} => {line.strip()}")
            assert outcomes(mutant) == wanted
    print(f"{name}: {verdicts}")
    assert verdicts["differs"] > len(tried) / 2


def test_the_launches_show_a_mutant_that_differs():
    code = emissions.as_emitted(kernels.tree, (THREADS,))
    assert outcomes(replace(code, text=code.text.replace(", 7;", ", 8;"))) != outcomes(code)
