"""Finding the kernels that FILE or FILE:KERNEL names."""

import contextlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

import surak


class BadInput(Exception):
    """The command line names something that cannot be used."""


def load_kernel(reference: str) -> surak.Kernel:
    file, _, name = reference.rpartition(":")
    if not file or not name or os.path.isfile(reference):
        raise BadInput(f"{reference!r} does not name a kernel; write FILE:KERNEL")
    module = _import(Path(file))
    found: object = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if isinstance(found, surak.Kernel):
        return found
    kernels = [key for key, value in vars(module).items() if isinstance(value, surak.Kernel)]
    raise BadInput(
        f"{file} has no kernel `{name}`; its kernels are: {', '.join(kernels) or 'none'}"
    )


def load_kernels(reference: str) -> dict[str, surak.Kernel]:
    """The one that FILE:KERNEL names, or all that FILE defines at its top level."""
    if ":" in reference and not os.path.isfile(reference):
        return {reference.rpartition(":")[2]: load_kernel(reference)}
    module = _import(Path(reference))
    kernels = (value for value in vars(module).values() if isinstance(value, surak.Kernel))
    names = {id(value): name for name, value in reversed(vars(module).items())}
    found = {names[id(k)]: k for k in kernels if k.__module__ == module.__name__}
    if not found:
        raise BadInput(f"{reference} defines no kernel; mark one with @sk.kernel")
    return found


def _import(path: Path) -> ModuleType:
    """Import a file as Python would run it, but not as __main__, and with its prints on stderr."""
    if not os.path.isfile(path):
        raise BadInput(f"there is no file {path}")
    loader = importlib.machinery.SourceFileLoader("kernels_from_file", str(path))
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    except surak.Error:
        raise
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
        raise BadInput(f"importing {path} failed:\n{''.join(lines).rstrip()}") from None
    return module
