"""What the page shows as one types: errors, verdicts and code."""

import ast
from collections.abc import Iterable
from typing import Any

import surak as sk
from surak.ir.variant import Variant
from surak.playground import races, views
from surak.playground.launching import Bound
from surak.playground.reading import Program
from surak.runtime import emit, sizes
from surak.runtime.compiled import Compiled
from surak.runtime.verify import usual_block


class Examination:
    """Each kernel is taken as its first launch has it, or failing that as it is annotated."""

    def __init__(self, text: str) -> None:
        self.errors: list[sk.Error] = []
        self._kernels: list[sk.Kernel] = []
        self._first: dict[sk.Kernel, Bound] = {}
        self._of_launch: dict[sk.Kernel, dict[str, Any]] = {}
        try:
            self._read(Program(text))
        except sk.Error as error:
            self.errors.append(error)

    def _read(self, program: Program) -> None:
        """Launches are run only for as long as another kernel may yet need their results."""
        tree, launched = program.text.tree, set()
        defined = sum(
            isinstance(node, ast.FunctionDef) and _is_kernel(node) for node in ast.walk(tree)
        )
        try:
            for launch in program.launches():
                bound = Bound(launch)
                if launch.kernel not in launched:
                    launched.add(launch.kernel)
                    self._first[launch.kernel] = bound
                    self._of_launch[launch.kernel] = bound.verdicts()
                if len(launched) >= defined:
                    break
                bound.interpret()
        except sk.VerificationError:  # which the launch's verdicts have
            pass
        finally:
            self._kernels = list(program.kernels)

    def _each(self) -> Iterable[tuple[sk.Kernel, Compiled, Any]]:
        for kernel in self._kernels:
            bound = self._first.get(kernel)
            try:
                compiled = bound.compiled if bound else kernel._typed_like(None)
            except sk.Error as error:
                self.errors.append(error)
            else:
                yield (
                    kernel,
                    compiled,
                    (bound and bound.launch.block) or usual_block(compiled.kernel),
                )

    def verdicts(self) -> dict[str, Any]:
        kernels = [
            {
                "name": kernel.__name__,
                "launch": self._of_launch.get(kernel),
                "all": self._for_all(kernel, compiled, block),
            }
            for kernel, compiled, block in self._each()
        ]
        distinct = {str(error): error for error in self.errors}.values()
        return {"kernels": kernels, "errors": [views.problem(error) for error in distinct]}

    def _for_all(self, kernel: sk.Kernel, compiled: Compiled, block: Any) -> dict[str, Any]:
        args = self._first[kernel].launch.args if kernel in self._first else None
        report, race = sk.verify(kernel, block=block, args=args, device="interp"), None
        if report.verdicts["races"] == "refuted":
            variant = Variant.plain(compiled.kernel, sizes.block_dims(block))
            race = races.of_all(
                compiled, compiled.all_launches(variant, "interp", sizes.rank(block))
            )
        return {**views.report(report), "race": race}

    def code(self, targets: list[str]) -> dict[str, Any]:
        kernels = [
            {"name": kernel.__name__, "targets": [_code(compiled, t, block) for t in targets]}
            for kernel, compiled, block in self._each()
        ]
        return {"kernels": kernels}


def _is_kernel(node: ast.FunctionDef) -> bool:
    return any("func" not in ast.unparse(decorator) for decorator in node.decorator_list)


def _code(compiled: Compiled, target: str, block: Any) -> dict[str, Any]:
    try:
        text = emit.code_for(compiled, target, sizes.block_dims(block), sizes.rank(block))
    except sk.Error as error:
        return {"target": target, "text": views.problem(error)["text"], "isRefused": True}
    return {"target": target, "text": text, "isRefused": False}
