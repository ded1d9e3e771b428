"""The PTX for the kernels that a file defines, or for those that it launches."""

import contextlib
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias
from unittest import mock

import surak
from surak.cli.loading import BadInput, load_kernels
from surak.frontend import parameters
from surak.ir import nodes as ir
from surak.ir.variant import Variant
from surak.runtime import sizes
from surak.runtime.clearance import Region
from surak.runtime.compiled import Compiled, compiling
from surak.runtime.emit import for_all_launches
from surak.runtime.external import External
from surak.runtime.running import Loaded
from surak.runtime.verify import usual_block
from surak.targets import ptx
from surak.targets.ptx.module import Ptx

Emission: TypeAlias = tuple[str, Callable[[], Ptx]]
"""A kernel's name, and how to make its code, which may raise an `sk.Error`."""

Launched: TypeAlias = dict[tuple[ir.Kernel, Variant], None]


def defined(reference: str, block: tuple[int, ...] | None) -> list[Emission]:
    kernels = load_kernels(reference).items()
    return [(name, partial(as_emitted, kernel, block)) for name, kernel in kernels]


def as_emitted(kernel: surak.Kernel, block: tuple[int, ...] | None = None) -> Ptx:
    """What `kernel.emit("ptx", block)` gives. The usual block is that of `sk.verify`."""
    for parameter in kernel._parameters:
        if parameters.as_annotated(parameter) is None:
            raise surak.CompileError(
                f"{kernel.__name__} is generic: `{parameter.name}` takes its type from an argument",
                parameter.pos,
                "Add --run, which runs the file and validates each kernel as it is launched.",
            )
    compiled = kernel._annotated()
    block = block or usual_block(compiled.kernel)
    with compiling():
        variant = for_all_launches(compiled, sizes.block_dims(block), sizes.rank(block))
    return emitted(compiled.kernel, variant)


def emitted(kernel: ir.Kernel, variant: Variant) -> Ptx:
    with compiling():
        return ptx.emit(kernel, variant)


def launched(reference: str) -> list[Emission]:
    """Each specialisation and variant that FILE launches as a script, or those of KERNEL."""
    is_named = ":" in reference and not os.path.isfile(reference)
    file, _, name = reference.rpartition(":") if is_named else (reference, "", "")
    launching = mock.patch.object(External, "_load", autospec=True, side_effect=External._load)
    with recording() as seen, launching as loads:
        _run(file)
    externals = dict.fromkeys(call.args[0] for call in loads.call_args_list)
    refused = [(k.__name__, partial(as_emitted, k)) for k in externals if name in ("", k.__name__)]
    chosen = [(kernel, variant) for kernel, variant in seen if name in ("", kernel.name)]
    if not (chosen or refused):
        names = ", ".join(dict.fromkeys(kernel.name for kernel, _ in seen))
        remedy = f"it launches: {names}" if names else "launch one, or leave out --run"
        raise BadInput(f"{file} launches no kernel{f' `{name}`' if name else ''}; {remedy}")
    return [*((k.name, partial(emitted, k, variant)) for k, variant in chosen), *refused]


@contextlib.contextmanager
def recording() -> Iterator[Launched]:
    """Notes what a device would be given to load, for each launch that is made meanwhile."""
    seen: Launched = {}
    program = Compiled.program

    def noting(compiled: Compiled, device: str, variant: Variant, region: Region | None) -> Loaded:
        seen[compiled.kernel, replace(variant, proof=region.proof) if region else variant] = None
        return program(compiled, device, variant, region)

    with mock.patch.object(Compiled, "program", noting):
        yield seen


def _run(file: str) -> None:
    """As Python would, but with its prints on stderr."""
    if not os.path.isfile(file):
        raise BadInput(f"there is no file {file}")
    folder = os.path.dirname(os.path.realpath(file))
    with (
        mock.patch.multiple(sys, argv=[file], path=[folder, *sys.path]),
        contextlib.redirect_stdout(sys.stderr),
    ):
        try:
            runpy.run_path(file, run_name="__main__")
        except surak.Error:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and not error.code:
                return
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == file]
            lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
            raise BadInput(f"running {file} failed:\n{''.join(lines).rstrip()}") from None


def describe(code: Ptx) -> str:
    """Enough to tell one kernel's specialisations and variants apart."""
    kernel, block, guards = code.kernel, code.lowered.block, len(code.lowered.faults)
    types = (f"{p.type}[]" if isinstance(p, ir.Array) else str(p.type) for p in kernel.params)
    blocks = f"block={','.join(map(str, block))}" if block else "any block"
    return f"{kernel.name}({', '.join(types)}), {blocks}, {guards} guard{'s' * (guards != 1)}"
