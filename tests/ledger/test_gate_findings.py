"""Each way in which a ledger can be unsound is a finding, for the right reason and no other.

They share one checkout and one run of the gate, with a claim for each.
"""

import pytest
import tiny_checkout as tiny
from tiny_checkout import claim, fault, link, record, theorem_link

THEOREMS = '''
@theorem("false")
def false():
    yield Query("true", x > 0, x >= 0)
    yield Query("negative", x < 0, model.double(x) >= x)


@theorem("vacuous")
def vacuous():
    yield Query("none", z3.And(x > 0, x < 0), x == 1)


@theorem("empty")
def empty():
    yield from ()


@theorem("unknown")
def unknown():
    import surak_proofs.theorem

    surak_proofs.theorem._RLIMIT = 1
    yield Query("hard", x > 1, x * x * y != 91)


@theorem("raises")
def raises():
    yield Query("none", x > 0, {}["key"])


@theorem("tautology")
def tautology():
    yield Query("any", x > 0, sizes.spread(x) == sizes.spread(x))


@theorem("orphan")
def orphan():
    yield Query("any", x > 0, x >= 0)


def broken_contract(n: int) -> int:
    """
    post: _ >= n
    """
    return sizes.spread(n)
'''

TESTS = """
def agree():
    assert sizes.round_up(4, 4) == model.round_up(4, 4)


def test_emptied():
    pass


def test_asserts_nothing():
    sizes.round_up(4, 4), model.round_up(4, 4)


def test_without_the_model():
    assert sizes.round_up(4, 4) == 4


def test_fails():
    agree()
    assert sizes.round_up(5, 4) == 5


@pytest.mark.skip
def test_skipped():
    agree()


@pytest.mark.parametrize("skip", [False, True])
def test_skipped_in_part(skip):
    agree()
    if skip:
        pytest.skip()


@pytest.mark.xfail
def test_xfailed():
    agree()
    assert False


@pytest.mark.xfail
def test_xpassed():
    agree()


@pytest.mark.parametrize("which", ["kept", "unwanted"])
def test_deselected_in_part(which):
    agree()


@pytest.fixture
def spoils():
    yield
    raise OSError("afterwards")


def test_teardown(spoils):
    agree()


def test_leaves():
    agree()
    os._exit(0)


def test_imports_late():
    model.round_up(4, 4)
    from surak_models import late

    assert late.FOUR == 4


def test_reads_what_import_made():
    assert sizes.WARM[1] == 3 == model.round_up(3, 1)
"""

FILES = {
    "proofs/surak_proofs/sizes.py": tiny.THEOREMS + THEOREMS,
    "proofs/surak_proofs/twin.py": (
        "from surak_proofs.theorem import theorem\ntwin = theorem('orphan')(list)"
    ),
    "tests/test_sizes.py": tiny.TESTS + TESTS,
    "tests/test_absent.py": "import pytest\npytest.importorskip('absent')\ndef test_it(): pass",
    "tests/test_broken.py": "import absent\ndef test_it(): pass",
    "models/surak_models/late.py": "from surak import sizes\nFOUR = sizes.round_up(4, 4)",
}


def linked(*arguments, **changes):
    return ("sampled", link(*arguments, **changes)), {}


def graded(grade, *links, **keys):
    return (grade, *links), keys


def unlinked(name):
    return graded("model-only", theorems=[name])


WARMED = {"production": ["surak.sizes:warmed"], "fault": fault("warmed", "3", "4")}
GROWS = ["model.grows"]

CASES = {
    "false theorem": (unlinked("false"), "does not hold: refuted: negative: [x = -"),
    "vacuous theorem": (unlinked("vacuous"), "vacuous: none: its premises contradict"),
    "theorem with no query": (unlinked("empty"), "vacuous: it has no query"),
    "undecided theorem": (unlinked("unknown"), "does not hold: unknown: hard"),
    "theorem that raises": (unlinked("raises"), "does not hold: KeyError: 'key'"),
    "renamed theorem": (unlinked("gone"), "there is no such theorem"),
    "false contract": (
        graded("proved", link(), contracts=["surak_proofs.sizes:broken_contract"]),
        "broken_contract does not hold: refuted",
    ),
    "renamed contract": (
        graded("proved", link(), contracts=["surak_proofs.sizes:gone"]),
        "surak_proofs.sizes:gone does not exist",
    ),
    "tautology as a link": (graded("proved", theorem_link("tautology")), "it still passes with"),
    "theorem that its fault only breaks": (
        graded("proved", theorem_link(new="total = [][0]")),
        "was not caught: IndexError",
    ),
    "emptied test": (
        linked("test_emptied"),
        "surak_models.sizes:round_up did not run",
        "surak.sizes:round_up did not run",
        "it still passes with",
    ),
    "gutted test": (linked("test_asserts_nothing"), 'still passes with the fault "round_up is'),
    "model left out": (linked("test_without_the_model"), "surak_models.sizes:round_up did not run"),
    "failing test": (linked("test_fails"), "AssertionError: assert sizes.round_up(5, 4) == 5"),
    "skipped test": (linked("test_skipped"), "test_skipped was skipped"),
    "one case skipped": (linked("test_skipped_in_part"), "[True] was skipped"),
    "skipped module": (linked("tests/test_absent.py::test_it"), "test_absent.py was skipped"),
    "xfailed test": (linked("test_xfailed"), "is marked xfail"),
    "xpassed test": (linked("test_xpassed"), "is marked xfail"),
    "one case deselected": (linked("test_deselected_in_part"), "[unwanted] was deselected"),
    "failing teardown": (linked("test_teardown"), "OSError: afterwards"),
    "test that exits": (linked("test_leaves"), "its process ended with status 0"),
    "renamed test": (linked("test_round"), "there is no such test"),
    "renamed test file": (linked("tests/test_gone.py::test_it"), "there is no such test"),
    "test elsewhere": (linked("../test_it.py"), "it is outside the checkout"),
    "broken test file": (linked("tests/test_broken.py"), "collected: ModuleNotFoundError"),
    "renamed symbol": (linked(production=["surak.sizes:gone"]), "surak.sizes:gone does not exist"),
    "renamed model": (linked(model=["surak_models.sizes:gone"]), "sizes.py defines no gone"),
    "module that is only installed": (
        linked(production=["surak.ir.layout:record"]),
        "the module surak.ir.layout does not exist",
    ),
    "idle function": (linked(production=["surak.sizes:unused"]), "sizes:unused did not run"),
    "idle class": (linked(production=["surak.sizes:Box"]), "sizes:Box did not run"),
    "idle table": (linked(production=["surak.sizes:SIZES"]), "sizes:SIZES did not run"),
    "ran on import": (
        linked("test_reads_what_import_made", **WARMED),
        "warmed did not run, except while modules were imported",
    ),
    "ran on a late import": (linked("test_imports_late"), "surak.sizes:round_up did not run"),
    "model in the compiler": (linked(model=["surak.sizes:round_up"]), "is in the compiler"),
    "production outside it": (
        linked(production=["surak_models.sizes:round_up"]),
        "production code surak_models.sizes:round_up is not in the compiler",
    ),
    "no model": (linked(model=None), "it names no model"),
    "no production code": (linked(production=[]), "it names no production code"),
    "no fault": (linked(fault=None), "it names no fault"),
    "fault in the model": (
        linked(fault=fault(old="+", new="-", module="surak_models.sizes")),
        "cannot be planted: surak_models.sizes:round_up is not in the compiler",
    ),
    "fault elsewhere in the file": (linked(fault=fault(old="n * 2")), "stands 0 times"),
    "ambiguous fault": (linked(fault=fault(old="offset")), "stands 2 times"),
    "fault that is not Python": (linked(fault=fault(new="- (")), "it does not compile"),
    "fault that changes nothing": (linked(fault=fault(new="- 1")), "it still passes with"),
    "fault in idle code": (
        linked(fault=fault("unused", "1", "2")),
        "surak.sizes:unused did not run",
        "it still passes with",
    ),
    "fault that names nothing": (
        linked("test_asserts_nothing", fault=fault(new="- nonsense")),
        "was not caught: test_asserts_nothing: NameError",
    ),
    "fault that breaks the import": (
        linked(fault=fault(old="alignment):", new="alignment=1 // 0):")),
        "was not caught: tests/test_sizes.py cannot be collected: ZeroDivisionError",
    ),
    "fault that crashes the import": (
        linked(fault=fault(old="alignment):", new="alignment=ctypes.string_at(0)):")),
        "was not caught: its process ended with SIGSEGV",
    ),
    "no evidence": (graded("proved"), "it has no evidence"),
    "proved without proof": (graded("proved", link()), "needs a theorem or a contract"),
    "proved of other code": (graded("proved", link(), theorems=GROWS), "code which a link runs"),
    "proved without a link": (graded("proved", theorems=GROWS), "proved needs a link"),
    "sampled without a link": (graded("sampled", theorems=GROWS), "sampled needs a link"),
    "exhaustive without a bound": (graded("exhaustive", link()), "needs a bound"),
    "model-only with a link": (graded("model-only", link(), theorems=GROWS), "cannot have a link"),
    "sampled by a record": (graded("sampled", link(), record=record()), "cannot rest on a record"),
    "recorded with a link": (graded("recorded", link(), record=record()), "cannot have theorems"),
    "record of nothing": (graded("recorded", record=record(sources=[])), "names no source"),
    "record without a digest": (graded("recorded", record=record(digest="")), "has no digest"),
}

OTHERS = {
    "twice": "2 claims have this id, in ledger/claims/sizes.toml",
    "theorem orphan": "no claim names it",
    "contract surak_proofs.sizes:doubled": "no claim names it",
    "the checkout": "surak_proofs.twin cannot be used: ValueError: two theorems are named orphan",
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    claims = [claim(name, *given, **keys) for name, ((given, keys), *_) in CASES.items()]
    claims += [claim(name, "sampled", link()) for name in ("sound", "twice", "twice")]
    root = tiny.build(tmp_path_factory.mktemp("unsound"), claims, FILES)
    before = tiny.snapshot(root)
    return tiny.report(root, "--write"), before, tiny.snapshot(root)


def test_each_unsound_claim_fails_for_its_own_reason(judged, subtests):
    """One test, so that one worker runs the gate however the tests are shared out."""
    data, before, after = judged
    expected = {name: reasons for name, (_, *reasons) in CASES.items()}
    expected |= {name: [reason] for name, reason in OTHERS.items()}
    for name, reasons in expected.items():
        with subtests.test(name):
            found = tiny.findings(data, name)
            assert len(found) == len(reasons), found
            for reason, message in zip(reasons, found, strict=True):
                assert reason in message
    assert {finding["subject"] for finding in data["findings"]} == set(expected)
    assert [each["id"] for each in data["claims"] if each["status"] == "holds"] == ["sound"]
    assert sum(data["figures"]["claims"].values()) == 1
    assert after == before, "--write must do nothing while there is a finding"


def test_a_hang_is_a_finding_and_never_a_catch(tmp_path):
    hangs = "\ndef test_hangs():\n    sizes.time.sleep(600)\n"
    claims = [
        claim("clean", "sampled", link("test_hangs")),
        claim("faulted", "sampled", link(fault=fault(new="- time.sleep(600)"))),
    ]
    tiny.build(tmp_path, claims, {"tests/test_sizes.py": tiny.TESTS + hangs})
    data = tiny.report(tmp_path, "--only", "sizes", "--timeout", 4, "--jobs", 3)
    (clean,), (faulted,) = tiny.findings(data, "clean"), tiny.findings(data, "faulted")
    assert clean.endswith("does not hold: it ran past the time limit of 4 s")
    assert faulted.endswith("was not caught: it ran past the time limit of 4 s")


def test_a_package_that_the_checkout_lacks_is_not_taken_from_the_installation(tmp_path):
    tiny.build(tmp_path, [claim("sound", "sampled", link())])
    (tmp_path / "proofs").rename(tmp_path / "moved")
    status, printed = tiny.gate(tmp_path)
    assert status == 1 and "the checkout has no package surak_proofs" in printed
