"""Importing a checkout from its text, with probes, and planting a patch in memory."""

import ast
import gc
import hashlib
import linecache
import marshal
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from surak_ledger import probes, symbols
from surak_ledger.checkout import PACKAGES, read_source
from surak_ledger.patches import Patch
from surak_ledger.plan import Plan


class Importer:
    """Finds the judged packages in the checkout or nowhere, and never reads their bytecode."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._patch: Patch | None = None
        self._folders = [plan.checkout.root / name for name in (*PACKAGES.values(), "tests")]
        self._functions: dict[tuple[str, int], list[FunctionType]] = defaultdict(list)
        self._sites = {mutant.site for mutant in plan.mutants}
        self._tables: dict[str, list[str]] = {}
        for symbol in sorted(plan.tables):
            self._tables.setdefault(symbol.replace(":", ".").rpartition(".")[2], []).append(symbol)

    def install(self) -> None:
        probes.install()
        sys.meta_path.insert(0, self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in PACKAGES:
            path = [str(self._plan.checkout.root / PACKAGES[name])]
        spec = PathFinder.find_spec(name, path)
        if spec is None and name in PACKAGES:
            raise ModuleNotFoundError(f"the checkout has no package {name}", name=name)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        if not any(Path(spec.loader.path).is_relative_to(folder) for folder in self._folders):
            return None
        spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def code_of(self, name: str, path: Path) -> CodeType:
        if self._patch and self._patch.path == path:
            return compile(self._patch.text, path, "exec", dont_inherit=True)
        kept = self._plan.scratch / f"{hashlib.sha256(bytes(path)).hexdigest()}.code"
        if kept.exists():
            code: CodeType = marshal.loads(kept.read_bytes())
            return code
        text = read_source(path)
        source: str | ast.Module = text
        watched = name if name in self._plan.modules else None
        if watched or any(table in text for table in self._tables):
            source = probes.instrument(ast.parse(text, path), watched, self._tables, self._sites)
        code = compile(source, path, "exec", dont_inherit=True)
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_bytes(marshal.dumps(code))
        partial.replace(kept)
        return code

    def index_functions(self) -> None:
        """Call once everything is imported. It finds functions however they have been wrapped."""
        gc.unfreeze()  # a conftest.py may have frozen them, and frozen objects are not listed
        for value in gc.get_objects():
            if type(value) is FunctionType:
                code = value.__code__
                self._functions[code.co_filename, code.co_firstlineno].append(value)

    def can_swap(self, patch: Patch) -> bool:
        """Whether new code for one function is the same as importing the patched module.

        It is if the function has not run yet, so that no table, cache or closure holds its work.
        """
        if patch.body is None or symbols.is_among(patch.body.symbol, probes.ran_early):
            return False
        code, functions = self._swap(patch)
        return bool(functions) and all(
            f.__code__.co_freevars == code.co_freevars for f in functions
        )

    def plant(self, patch: Patch) -> None:
        """Before the checkout is imported, or after it if `can_swap`."""
        self._patch, file = patch, str(patch.path)
        lines = [f"{line}\n" for line in patch.text.split("\n")]
        linecache.cache[file] = (len(patch.text), None, lines, file)  # for `inspect`
        if self._functions:
            code, functions = self._swap(patch)
            for function in functions:
                function.__code__ = code

    def _swap(self, patch: Patch) -> tuple[CodeType, list[FunctionType]]:
        assert patch.body
        name, line = patch.body.symbol.partition(":")[2], patch.body.first_line
        codes = [compile(patch.text, patch.path, "exec", dont_inherit=True)]
        for code in codes:  # grows while it is read
            codes.extend(inner for inner in code.co_consts if isinstance(inner, CodeType))
        code = next(c for c in codes if (c.co_qualname, c.co_firstlineno) == (name, line))
        there = self._functions[str(patch.path), line]
        return code, [function for function in there if function.__code__.co_qualname == name]


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, importer: Importer) -> None:
        super().__init__(name, path)
        self._importer = importer

    def get_code(self, fullname: str) -> CodeType:
        return self._importer.code_of(fullname, Path(self.path))

    def exec_module(self, module: ModuleType) -> None:
        with probes.not_counted():
            super().exec_module(module)
        probes.watch_front_end(module)
