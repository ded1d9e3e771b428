"""`sk.external`: a kernel in a file of PTX, CUDA C or OpenCL C, launched as Surak's own are."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from surak.errors import CompileError, LaunchError, Refusal, VerificationError
from surak.frontend import Options
from surak.ir.geometry import Geometry
from surak.ir.types import I64
from surak.lang.carrying import is_importable
from surak.lang.functions import Definition
from surak.position import calling_line
from surak.prover import staging
from surak.prover.findings import Finding
from surak.prover.outcome import PROPERTIES
from surak.prover.report import VerifyReport
from surak.runtime import arguments, pending
from surak.runtime.compiled import compiling
from surak.runtime.external.stub import Stub
from surak.runtime.kernel import Kernel, Size
from surak.runtime.pending import Job
from surak.runtime.running import Loaded
from surak.runtime.streams import Stream

if TYPE_CHECKING:  # `import surak` loads nothing of a GPU's, here or below
    from surak.drivers.gpu.external import Source

_OPTIONS = Options(I64, trap=True)  # a precondition that overflowed would protect nothing


class External(Kernel):
    """Whatever asks it for IR is refused, so that nothing takes its stub for its code."""

    def __init__(
        self, declared: Kernel, source: "Source", entry: str, writes: tuple[str, ...] | None
    ) -> None:
        """`declared` is the stub as a plain kernel, which is how it is pickled."""
        super().__init__(declared._definition, _OPTIONS, "off", False)
        self._made_of = declared, source, entry, writes
        self._source, self._entry, self._writes = source, entry, writes
        self._stub: Stub | None = None
        self._programs: dict[tuple[Stub, str], Loaded] = {}

    def __repr__(self) -> str:
        file = os.path.basename(self._source.path)
        return f"<external kernel {self.__name__}: {self._entry} in {file}, unverified>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        name: str = self._definition.function.__qualname__
        return name if is_importable(self) else (arrived, self._made_of)

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise self._needs_blocks("is a kernel, and needs launch sizes")

    def over(self, shape: Size) -> NoReturn:
        raise self._needs_blocks("is external, so it cannot be launched on part of a block")

    def _needs_blocks(self, problem: str) -> LaunchError:
        remedy = f"Launch it as {self.__name__}[grid, block](...)."
        return LaunchError(f"{self.__name__} {problem}", calling_line(), remedy)

    def _version(self, given: object) -> NoReturn:
        raise Refusal(
            f"{self.__name__} is external and unverified: Surak does not read the code in "
            f"{self._source.path}, so it cannot interpret, emit or validate it",
            [(calling_line(), ""), (self._definition.pos, "declared here")],
            "Launch it and compare its results yourself, or write it with @sk.kernel.",
            feature="the meaning of external code",
            kind="unimplemented",
            source="@sk.external",
        )

    def _current_stub(self) -> Stub:
        """For the names that its preconditions capture, as they are now bound."""
        if not (self._stub and self._stub.captures.unchanged()):
            with compiling():
                if not (self._stub and self._stub.captures.unchanged()):
                    self._stub = Stub(self._definition, _OPTIONS, self._parameters, self._writes)
                    self._programs = {}
        return self._stub

    def _bound(self, geometry: Geometry, args: Sequence[Any]) -> tuple[Stub, Sequence[Any], Any]:
        """The stub, the arguments with other libraries' arrays as ours, and their values."""
        stub = self._current_stub()
        arguments.check_count(self.__name__, self._parameters, args, self._definition.pos)
        taken = arguments.taken(self._parameters, args)
        return stub, taken, stub.values(geometry, taken)

    def _launch(
        self, geometry: Geometry, args: Sequence[Any], requested: object, stream: Stream | None
    ) -> Job | None:
        from surak.runtime.external import languages

        stub, taken, values = self._bound(geometry, args)
        device = languages.device_for(self._source, taken, stream.device if stream else requested)
        loaded = self._programs.get((stub, device)) or self._load(stub, device)
        loaded.program.admit(geometry, values)  # type: ignore[attr-defined]
        if stream:
            work = functools.partial(loaded.run, geometry, values)
            return stream._queue(work, stub.touches(values))
        pending.settle(stub.touches(values))
        loaded.run(geometry, values)
        return None

    def _load(self, stub: Stub, device: str) -> Loaded:
        from surak.runtime.external import program

        with compiling():
            if (stub, device) not in self._programs:
                self._programs[stub, device] = program.load(device, self._source, self._entry, stub)
            return self._programs[stub, device]

    def _report(self, grid: Size | None, block: Size | None, args: Sequence[Any]) -> VerifyReport:
        """For `sk.verify`. The stub, and a launch if one is given, must still be right."""
        self._current_stub()
        launches = "all launches"
        if grid is not None:
            geometry = (self.over(grid) if block is None else self[grid, block])._geometry
            self._bound(geometry, args)
            launches = f"the launch {staging.launch_text(geometry)}"
        why = VerificationError(
            f"{self.__name__} is external and unverified: the prover cannot read its code",
            self._definition.pos,
            "Write it with @sk.kernel to have it proved.",
        )
        findings = tuple(Finding(name, "unknown", why) for name in PROPERTIES)
        return VerifyReport(self.__name__, launches, findings)


@functools.lru_cache(maxsize=256)
def arrived(
    declared: Kernel, source: "Source", entry: str, writes: tuple[str, ...] | None
) -> External:
    """Stored pickles name this. The same pickle gives the same kernel, with what it has loaded."""
    return External(declared, source, entry, writes)


def external(
    path: str | os.PathLike[str],
    entry: str | None = None,
    *,
    writes: str | Iterable[str] | None = None,
) -> Callable[[Callable[..., None]], Kernel]:
    """Mark a stub as the signature of a kernel in a .ptx, .cu or .cl file, which is unverified.

    path: the file. A relative path starts from the folder of the stub's own file.
    entry: the kernel's name in the file, if it is not the stub's.
    writes: the names of the arrays that it may write. Without it, it may write them all.
    """
    from surak.runtime.external import files

    if not (isinstance(path, str | os.PathLike) and isinstance(entry, str | None)):
        cause = "@sk.external takes a file's path, and may take an entry's name"
        raise CompileError(cause, calling_line(), 'Write @sk.external("file.cu") above a stub.')
    written = _names(writes)

    def decorate(function: Callable[..., None]) -> Kernel:
        definition = Definition(function, "@sk.external(...)")
        source = files.read(path, definition.function.__globals__.get("__file__"))
        declared = Kernel(definition, _OPTIONS, "off", False)
        return External(declared, source, function.__name__ if entry is None else entry, written)

    return decorate


def _names(writes: object) -> tuple[str, ...] | None:
    if writes is None:
        return None
    is_several = isinstance(writes, Iterable) and not isinstance(writes, str)
    names = tuple(writes) if is_several else (writes,)  # type: ignore[arg-type]
    if not all(isinstance(name, str) for name in names):
        remedy = 'Name the parameters, as in writes="y", writes=("x", "y") or writes=().'
        raise CompileError(f"`writes` cannot be {writes!r}", calling_line(), remedy)
    return tuple(map(str, names))
