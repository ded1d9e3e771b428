"""`--deep`: the second solver, and mutants."""

import ast

import pytest
import tiny_checkout as tiny
from tiny_checkout import claim, link

from surak_ledger import mutants, patches, symbols, text
from surak_ledger.checkout import Checkout

COMPILER = """\
def round_up(offset, alignment):
    assert alignment > 0
    return (offset + alignment - 1) // alignment * alignment


def unused(n):
    return -n
"""

THEOREMS = """
import z3

import surak_proofs.theorem
from surak_proofs.theorem import Query, theorem

x, byte = z3.Int("x"), z3.BitVec("byte", 8)
Thing = z3.DeclareSort("Thing")
(a, b), f = z3.Consts("a b", Thing), z3.Function("f", Thing, Thing)


@theorem("true")
def true():
    yield Query("standard", x > 0, x >= 1)
    yield Query("quantified", z3.And(z3.ForAll(a, f(f(a)) == a), f(b) != b), f(f(b)) == b)
    yield Query("of Z3 alone", byte == 1, z3.BVMulNoOverflow(byte, byte, False))


@theorem("misjudged")
def misjudged():
    surak_proofs.theorem.decide = lambda query: ("proved", "")  # stands for a fault in Z3
    yield Query("false", x > 0, x > 1)
    yield Query("vacuous", z3.And(x > 0, x < 0), x > 1)
"""


def test_a_deep_run_lists_disagreements_and_survivors(tmp_path):
    claims = [
        claim("true", "sampled", link(), theorems=["true"]),
        claim("misjudged", "model-only", theorems=["misjudged"]),
    ]
    files = {"compiler/surak/sizes.py": COMPILER, "proofs/surak_proofs/sizes.py": THEOREMS}
    root = tiny.build(tmp_path / "checkout", claims, files)
    before = tiny.snapshot(root)
    data = tiny.report(root, "--deep", "--html", tmp_path / "page.html")
    assert tiny.snapshot(root) == before

    (finding,) = data["findings"]
    assert finding["subject"] == "misjudged"
    assert "false: cvc5 finds a counterexample; vacuous: cvc5 finds that" in finding["message"]
    queries = {"agreed": 2, "unknown": 0, "unsupported": 1, "disagreed": 2}
    assert data["deep"]["cvc5"]["queries"] == queries

    mutation = data["deep"]["mutation"]
    survivors = [(m["line"], m["new"], m["reached"]) for m in mutation["survivors"]]
    assert survivors == [(2, "alignment >= 0", True), (7, "n", False)]
    assert (mutation["killed"], mutation["tried"], mutation["is_sample"]) == (6, 8, False)
    for shown in (text.render(data), (tmp_path / "page.html").read_text("utf-8")):
        assert "all 8. 6 killed (75.0%), which is below the target of 90%" in shown
        assert "compiler/surak/sizes.py:7" in shown

    sampled = tiny.report(root, "--deep", "--mutants", 3, "--seed", 5, "--only", "true")
    assert "a sample of 3 from 8, with seed 5" in text.render(sampled)


BRANCHING = """

def signed(n):
    if n < 0:
        return -1
    return 1


LIMIT = 3
"""

DEEP_TESTS = """
import pytest

from surak import sizes

seen = []


def test_below_zero():
    assert (sizes.signed(-5), sizes.LIMIT) == (-1, 3)


def test_that_never_passes():
    assert sizes.unused(1) == 1


def test_that_prepares_the_next():
    seen.append(1)


def test_that_needs_the_last():
    sizes.unused(1)
    assert seen
"""


def test_deep_tests_kill_only_what_they_pass_without(tmp_path):
    claims = [claim("rounds", "sampled", link(), deep_tests=["tests/test_more.py"])]
    files = {"compiler/surak/sizes.py": COMPILER + BRANCHING, "tests/test_more.py": DEEP_TESTS}
    root = tiny.build(tmp_path / "checkout", claims, files)
    data = tiny.report(root, "--deep", "--cvc5-steps", 0, "--only", "rounds")
    assert data["holds"] and data["deep"]["cvc5"]["theorems"] == []
    mutation = data["deep"]["mutation"]
    assert [(m["line"], m["new"], m["reached"]) for m in mutation["survivors"]] == [
        (2, "alignment >= 0", True),
        (7, "n", True),
        (11, "n <= 0", True),
        (11, "1", True),
        (13, "2", False),  # its function runs, but not its statement
    ]
    assert mutation["deep_cases_left_out"] == ["tests/test_more.py::test_that_never_passes"]
    assert "The links killed 6, and the deep tests 4 more. Of their 4 cases, 1" in text.render(data)


@pytest.mark.campaign
def test_a_deep_test_must_exist_and_the_ordinary_gate_never_imports_it(tmp_path):
    claims = [
        claim("lost", "sampled", link(), deep_tests=["tests/test_lost.py"]),
        claim("broken", "sampled", link(), deep_tests=["tests/test_broken.py"]),
    ]
    files = {"compiler/surak/sizes.py": COMPILER, "tests/test_broken.py": "import os\nos._exit(1)"}
    root = tiny.build(tmp_path / "checkout", claims, files)
    (finding,) = tiny.report(root, "--only", "sizes")["findings"]
    assert finding["subject"] == "lost" and "is in no file" in finding["message"]

    tiny.write(root, "tests/test_broken.py", "import nothing_of_the_kind")
    data = tiny.report(root, "--deep", "--cvc5-steps", 0, "--mutants", 1, "--only", "broken")
    assert "has no case" in tiny.findings(data, "broken")[0]


SAMPLE = '''\
def f(a: int | None, b):
    """Nothing to drop."""
    if "é" and (a
            < b):
        b.x = min(a, True)
    a *= a - b
    raise ValueError(f"{a + 1}")
'''


def test_each_kind_of_mutant_is_made_and_moves_no_line(tmp_path):
    tiny.write(tmp_path, "compiler/surak/sample.py", SAMPLE)
    module = symbols.module_named(Checkout(tmp_path), "surak.sample")
    made = list(mutants.of_module(Checkout(tmp_path), module))
    assert [(mutant.line, mutant.new) for mutant in made] == [
        (3, "not ('é' and a < b)"),
        (3, "'é' or a < b"),
        (3, "a <= b"),
        (5, "pass"),
        (5, "max"),
        (5, "False"),
        (6, "a += a - b"),
        (6, "pass"),
        (6, "a + b"),
        (7, "pass"),
    ]
    for mutant in made:
        patch = patches.of_edit(module, mutant.start, mutant.end, mutants.replacement(mutant))
        assert patch.body == patches.Body("surak.sample:f", 1)
        assert mutant.new in ast.unparse(ast.parse(patch.text))
    assert mutants.sample(made, 4, seed=1) == mutants.sample(made, 4, seed=1)
    assert mutants.sample(made, 4, seed=1) != mutants.sample(made, 4, seed=2)
