"""`--deep`: the second solver, and mutants."""

import ast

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


@theorem("true")
def true():
    yield Query("standard", x > 0, x >= 1)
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
    queries = {"agreed": 1, "unknown": 0, "unsupported": 1, "disagreed": 2}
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
