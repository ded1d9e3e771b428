"""The catalogue names every kernel of the library, and says truly what is proved of each."""

import ast
from pathlib import Path

import pytest

import surak.lib
from surak.lib.catalogue import CATALOGUE
from surak.testing import assert_verdicts

each_entry = pytest.mark.parametrize("entry", CATALOGUE, ids=[entry.name for entry in CATALOGUE])


@each_entry
def test_all_is_proved_but_what_is_stated(entry):
    unknown = dict.fromkeys(entry.unknown, "unknown")
    assert_verdicts(entry.kernel, block=entry.block, args=entry.args, **unknown)
    assert all(why.endswith(".") and " " in why for why in entry.unknown.values())


@pytest.mark.campaign
@each_entry
def test_its_ptx_is_validated(entry):
    from surak.runtime import sizes
    from surak.runtime.compiled import compiling
    from surak.runtime.emit import for_all_launches
    from surak_conformance.emissions import emitted
    from surak_proofs.validation import validate

    compiled = entry.kernel._typed_like(entry.args)
    with compiling():
        variant = for_all_launches(compiled, sizes.block_dims(entry.block), sizes.rank(entry.block))
    report = validate(emitted(compiled.kernel, variant))
    assert report.verdict == "validated", "\n".join(map(str, report.findings))


def test_no_kernel_is_missing():
    functions = [entry.kernel.__wrapped__ for entry in CATALOGUE]
    listed = {(Path(f.__code__.co_filename), f.__code__.co_firstlineno) for f in functions}
    missing = [
        f"{path.name}: {node.name}"
        for path in Path(surak.lib.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if is_kernel(node) and (path, node.decorator_list[0].lineno) not in listed
    ]
    assert not missing


def test_entries_have_distinct_names():
    assert len({entry.name for entry in CATALOGUE}) == len(CATALOGUE)


def is_kernel(node):
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    names = (ast.unparse(getattr(decorator, "func", decorator)) for decorator in decorators)
    return any(name.rpartition(".")[2] == "kernel" for name in names)
