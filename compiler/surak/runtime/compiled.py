"""A kernel's IR for one set of argument types and captured values, and its programs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from surak import debug, forking, interp, limits
from surak.analysis import accesses, convergence, needs
from surak.drivers import registry
from surak.errors import LaunchError
from surak.frontend import Captures, Options, compile_kernel
from surak.frontend.parameters import Constant, Given
from surak.ir import nodes as ir
from surak.ir.geometry import Geometry
from surak.ir.layout import Aggregate
from surak.ir.proof import NO_PROOF, Proof
from surak.ir.text import kernel_text
from surak.ir.variant import Variant
from surak.ir.wellformed import check_kernel
from surak.lang.functions import Definition
from surak.position import calling_line
from surak.prover import launches
from surak.prover.launches import Bounds, Launches
from surak.runtime import arguments, cache, capabilities, running
from surak.runtime.clearance import Clearance, Region
from surak.runtime.pending import Touches
from surak.runtime.proving import Prover
from surak.runtime.running import Loaded

Verify = Literal["default", "strict", "off"]

_REMEMBERED_SIZES = 256


@contextmanager
def compiling() -> Iterator[None]:
    with forking.COMPILING, limits.room_to_recurse():
        yield


class Compiled:
    def __init__(
        self,
        definition: Definition,
        options: Options,
        given: tuple[Given, ...],
        verify: Verify = "off",
        exact: bool = False,
    ) -> None:
        name = definition.function.__name__
        self.given, self.verify, self._exact = given, verify, exact
        self.captures = Captures()
        with compiling(), debug.stage(name, "front end"):
            self.kernel = compile_kernel(definition, options, given, self.captures)
            check_kernel(self.kernel, without="target")
            debug.dump(name, "front end", lambda: kernel_text(self.kernel))
        self.writes = accesses.writes(self.kernel.body)
        self._block_level = accesses.block_level_use(self.kernel.requires + self.kernel.body)
        self.uses_blocks = self._block_level is not None
        self._uses_subgroups = accesses.uses_subgroups(self.kernel.requires + self.kernel.body)
        self._programs: dict[tuple[str, Variant, Proof], Loaded] = {}
        self._admitted: set[object] = set()

    def bind(self, geometry: Geometry, args: Sequence[Any]) -> tuple[list[Any], Variant]:
        """Check a launch on the host, given its arguments as `arguments.spread` leaves them."""
        if geometry.block is None and self._block_level is not None:
            raise LaunchError(
                f"{self.kernel.name} works with blocks, and `over` makes none",
                [(calling_line(), ""), (self._block_level, "this needs a block")],
                f"Launch it as {self.kernel.name}[grid, block](...), or use sk.global_idx alone.",
            )
        block = geometry.block if self.uses_blocks else None
        values, variant = arguments.bind(self.kernel, self.writes, block, args)
        if geometry.threads and self.kernel.requires:
            self._check_preconditions(geometry, values)
        return values, variant

    def _check_preconditions(self, geometry: Geometry, values: Sequence[Any]) -> None:
        sizes = [v.tobytes() if isinstance(v, np.generic) else v.shape for v in values]
        if (key := (geometry.extent, geometry.block, *sizes)) not in self._admitted:
            with limits.room_to_recurse():
                interp.check_preconditions(self.kernel, geometry, values)
            if len(self._admitted) >= _REMEMBERED_SIZES:
                self._admitted.clear()
            self._admitted.add(key)

    def touches(self, values: Sequence[Any]) -> Touches:
        pairs = zip(self.kernel.params, values, strict=True)
        return [(value, p in self.writes) for p, value in pairs if isinstance(p, ir.Array)]

    @forking.lazy
    def needs(self) -> needs.Needs:
        return needs.of(self.kernel, self._exact)

    @forking.lazy
    def prover(self) -> Prover:
        with limits.room_to_recurse():
            return Prover(self.kernel)

    @forking.lazy
    def clearance(self) -> Clearance:
        return Clearance(self.prover, self.verify == "strict")

    def launches(self, variant: Variant, device: str, within: tuple[Bounds, ...] = ()) -> Launches:
        size = registry.device(device).info().subgroup_size if self._uses_subgroups else 1
        return Launches(variant.block, variant.same_as, size, within)

    def all_launches(self, variant: Variant, device: str, rank: int) -> Launches:
        """The host passes a variant only with the tag of one of its cases."""
        kinds = (kind for kind in self.given if not isinstance(kind, Constant))
        cases = enumerate(count for kind in kinds for count in _cases_of_scalars(kind))
        tags = [(launches.argument_name(k), 0, count - 1) for k, count in cases if count]
        return self.launches(variant, device, (*launches.of_rank(rank), *tags))

    def clear(
        self, device: str, variant: Variant, geometry: Geometry, args: Sequence[Any]
    ) -> Region | None:
        """Raise unless the launch may run. Gives its proof, if the kernel is to have one."""
        if self.verify == "off":
            return None
        kind = self.launches(variant, device)
        if region := self.clearance.known(kind, geometry, args):
            return region
        with compiling():
            capabilities.admit(device, self.needs)  # a proof would be wasted
            return self.clearance.known(kind, geometry, args) or self.clearance.grant(
                kind, geometry, args
            )

    def check_barriers(self, variant: Variant) -> None:
        """Without the solver, which has otherwise seen to it."""
        if self.verify == "off" and variant.block is not None:
            with debug.stage(self.kernel.name, "barrier convergence"):
                convergence.check_barriers(self.kernel, variant.block, variant.aliases(self.kernel))

    def program(self, device: str, variant: Variant, region: Region | None) -> Loaded:
        proof = region.proof if region else NO_PROOF
        if getattr(registry.device(device), "packs_views", False):
            variant = variant.packed()
        key = device, variant, proof
        if program := self._programs.get(key):
            return program
        with compiling():
            if key not in self._programs:
                self.check_barriers(variant)
                capabilities.admit(device, self.needs)
                capabilities.warn_if_relaxed(device, self.needs)
                loaded = running.load(
                    device, self.kernel, replace(variant, proof=proof), cache.cached
                )
                capabilities.admit_loops(device, self.needs, loaded.program)
                self._programs[key] = loaded
        return self._programs[key]


def _cases_of_scalars(kind: object) -> Iterator[int]:
    """For each parameter that an argument spreads into: its number of cases if a tag, or else 0."""
    if not isinstance(kind, Aggregate):
        yield 0
        return
    for number, member in enumerate(kind.members):
        is_tag = kind.form == "variant" and number == 0
        yield from [len(kind.cases)] if is_tag else _cases_of_scalars(member.type)
