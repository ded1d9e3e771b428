"""The compiler's check of barriers, against the model's analysis and its threads."""

import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import surak as sk
from surak.analysis import convergence
from surak.frontend import Captures, Options, compile_kernel, parameters, source
from surak.ir import nodes as ir
from surak.ir.variant import array_params
from surak.lang.functions import Definition
from surak_conformance.convergence_programs import Program, ways
from surak_conformance.convergence_source import VARIABLES, LoopElse, Match, kernel_source
from surak_models.convergence import analysis, semantics
from surak_models.convergence import syntax as s

START = dict.fromkeys(VARIABLES, 0)
_FILE = "<generated kernel>"


@dataclass(frozen=True)
class Verdicts:
    compiler_accepts: bool
    model_accepts: bool
    converges: bool


def check(program: Program) -> Verdicts:
    """Raises `AssertionError`, with the kernel's source, where the compiler is wrong."""
    found = judge(program)
    if found.compiler_accepts and not found.converges:
        fault = "the compiler accepts a kernel whose threads reach different barriers"
    elif found.model_accepts and not found.compiler_accepts and not compiler_sees_less(program):
        fault = "the compiler refuses a kernel that the model accepts"
    elif found.compiler_accepts and not found.model_accepts and not compiler_sees_more(program):
        fault = "the compiler accepts a kernel that the model refuses"
    else:
        return found
    launch = f"block {program.shape}{', one array passed twice' * program.aliased}"
    raise AssertionError(f"{fault} ({launch}):\n{kernel_source(program.kernel)}")


def judge(program: Program) -> Verdicts:
    kernel, launch = program.kernel, _launch(program)
    converges = all(semantics.converges(kernel, START, threads) for threads in blocks(program))
    return Verdicts(compiler_accepts(program), analysis.accepts(kernel, launch), converges)


def compiler_sees_more(program: Program) -> bool:
    """The one way in which it is more precise.

    The model has no `else` on loops. Its stand-in follows the loop, and so takes a variable to vary
    that does so only at a `break`.
    """
    return any(isinstance(node, LoopElse) for node in s.walk(program.kernel))


def compiler_sees_less(program: Program) -> bool:
    """The one way in which it is less precise.

    The cases of a `match` follow one another, so a jump that parts threads in one case is taken to
    part them in the later ones. The model's arms are alternatives.
    """
    matches = (node for node in s.walk(program.kernel) if isinstance(node, Match))
    return any(ways(match.otherwise) - {s.Way.NEXT} for match in matches)


def compiler_accepts(program: Program) -> bool:
    kernel = _front_end(kernel_source(program.kernel))
    fixed, w = array_params(kernel)
    try:
        convergence.check_barriers(kernel, program.shape, {w: fixed} if program.aliased else {})
    except sk.VerificationError:
        return False
    return True


def _front_end(text: str) -> ir.Kernel:
    names: dict[str, Any] = {"sk": sk, "Array": sk.Array, "i32": sk.i32}
    linecache.cache[_FILE] = len(text), None, text.splitlines(keepends=True), _FILE
    try:
        exec(compile(text, _FILE, "exec"), names)
        definition = Definition(names["k"], "@sk.kernel")
    finally:
        del linecache.cache[_FILE]
    given = map(parameters.as_annotated, parameters.read(source.read(definition)))
    return compile_kernel(definition, Options(), tuple(filter(None, given)), Captures())


def _launch(program: Program) -> analysis.Launch:
    same = frozenset(("fixed", "w") if program.aliased else ())
    return analysis.Launch(program.shape, s.written(program.kernel, same))


def _scrambled(*key: object) -> int:
    return hash(key) % 3


def blocks(program: Program) -> Iterator[list[semantics.Thread]]:
    """The threads of a few blocks, which differ in their parameters and in what memory holds."""
    shape, written = program.shape, _launch(program).written
    for n in range(3):
        given = {"n": n, "sk.block_idx.x": n % 2, "sk.block_dim.x": shape[0], "len(w)": 4}
        contents = partial(_element, n)
        block = semantics.Block(shape, (n % 2, 0, 0), given.__getitem__, written, contents)
        indices = product(*map(range, shape))
        yield [semantics.Thread(block, index, partial(_scrambled, n, index)) for index in indices]


def _element(n: int, _: str, index: int) -> int:
    return (index + n) % 3
