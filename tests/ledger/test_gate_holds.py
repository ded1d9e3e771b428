"""The gate on sound checkouts: what it counts, reports and leaves alone."""

import shutil
from html.parser import HTMLParser

import pytest
import tiny_checkout as tiny
from tiny_checkout import claim, fault, link, record, theorem_link

from surak_ledger import text

HOSTILE = '<script>alert("a & b")</script>'

BLOCK = """\
<!-- ledger -->
| Derived again by `surak ledger` | Count |
|---|--:|
| Claims proved | 2 |
| Claims checked exhaustively, up to a bound | 1 |
| Claims sampled | 1 |
| Claims proved of a model only | 1 |
| Theorems (properties, not solver queries) | 2 |
| Theorems linked to shipped code | 1 |
| Contracts confirmed over all paths | 1 |
| Planted faults caught | 3 |

Recorded runs, which are not repeated and not counted above: 1.
<!-- /ledger -->
"""


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_a_sound_ledger_holds_until_a_digit_changes(tmp_path, monkeypatch):
    crash = fault(new="- len(ctypes.string_at(0))")
    claims = [
        claim("model", "model-only", theorems=["model.grows"], statement=HOSTILE),
        claim("direct", "proved", theorem_link(), theorems=["spread.doubles", "model.grows"]),
        claim("contract", "proved", theorem_link(), contracts=["surak_proofs.sizes:doubled"]),
        claim("bounded", "exhaustive", link("test_child_process"), bound="Offsets below 9."),
        claim("crash", "sampled", link(fault=crash)),
        claim("campaign", "recorded", record=record()),
    ]
    root = tiny.build(tmp_path / "a checkout", claims)
    monkeypatch.setenv("SURAK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("SURAK_DEVICE", "absent")
    monkeypatch.setenv("PYTEST_ADDOPTS", "--deselect tests")
    monkeypatch.setenv("PYTHONOPTIMIZE", "2")
    before = tiny.snapshot(tmp_path)

    data = tiny.report(root / "compiler" / "surak", "--write", "--html", tmp_path / "page.html")
    assert data["findings"] == [] and data["readme_written"] and data["version"] == 1
    assert data["trusted"] == [{"name": "Z3", "role": "It is believed."}]
    assert [each["checks"][0]["count"] for each in data["claims"]] == [3, 1, 1, 1, 2]
    assert data["claims"][4]["links"][0]["fault"]["outcome"] == "crashed"
    assert [(each["id"], each["status"]) for each in data["recorded"]] == [("campaign", "stale")]

    page = Page((tmp_path / "page.html").read_text("utf-8"))
    assert "script" not in page.tags and not page.attributes & {"src", "href"}
    for words in (
        HOSTILE,
        "Doubling makes nothing smaller.",
        "Offsets below 9.",
        "It is believed.",
    ):
        assert words in page.text

    (tmp_path / "page.html").unlink()
    written = f"# Tiny\n\n{BLOCK}\nThe end.\n"
    assert tiny.snapshot(tmp_path) == {**before, root / "README.md": written.encode()}

    tiny.write(root, "README.md", written.replace("caught | 3", "caught | 8"))
    before = tiny.snapshot(tmp_path)
    status, printed = tiny.gate(root)
    assert status == 1 and "1 finding." in printed
    assert "- | Planted faults caught | 8 |\n    + | Planted faults caught | 3 |" in printed
    assert "campaign: stale" in printed and "Z3: It is believed." in printed
    assert tiny.snapshot(tmp_path) == before


def test_every_kind_of_symbol_is_seen_to_run_and_takes_a_fault(tmp_path):
    faults = [
        fault("cached", "n * 2", "n * 3"),
        fault("Box.area", "self.n *", "self.n +"),
        fault("Box", "return 4", "return 5"),
        fault("Box.__init__", "self.n = n", "n += 1\n        self.n = n"),
        fault("RULES", "0 - n", "0 + n"),
        fault("SIZES", "8", "4"),
        fault("adder", "n + k", "n - k"),  # a closure made on import
        fault("adder.add", "n + k", "n * k"),
        fault("warmed", "n * 3", "n * 4"),  # seen only in a table made on import
        fault("compiled", "n + 7", "n + 8"),  # hidden by a cache that outlives a job
    ]
    test, model = "test_every_kind_of_symbol", ["surak_models.sizes:double"]
    links = [link(test, model=model, production=[f["symbol"]], fault=f) for f in faults]
    broken = {
        "ledger/claims/draft.toml": "[[claim",
        "proofs/surak_proofs/draft.py": "raise OSError",
    }
    claims = [claim("kinds", "sampled", *links), claim("other", "proved")]
    data = tiny.report(tiny.build(tmp_path, claims, broken), "--only", "kind")
    assert data["findings"] == [] and data["figures"]["faults_caught"] == len(faults)
    assert all("AssertionError" in each["fault"]["detail"] for each in data["claims"][0]["links"])
    assert text.render(data).count(" s  caught ") == len(faults)


def test_a_fault_in_a_function_s_body_needs_no_second_import(tmp_path):
    log = tmp_path / "imports"
    files = {
        "compiler/surak/__init__.py": f"with open({str(log)!r}, 'a') as log:\n    log.write('x')\n",
        "tests/conftest.py": "import gc\n\ndef pytest_collection_finish():\n    gc.freeze()\n",
    }
    root = tiny.build(tmp_path / "checkout", [claim("body", "sampled", link())], files)
    assert tiny.report(root, "--only", "body")["figures"]["faults_caught"] == 1
    assert log.read_text() == "x"


@pytest.mark.campaign
def test_a_model_may_lie_beside_its_test(tmp_path):
    files = {
        "tests/part/beside.py": "def round_up(n, step):\n    return n + -n % step\n",
        "tests/part/test_part.py": """
            import beside
            from surak import sizes

            def test_it():
                assert sizes.round_up(4, 4) == beside.round_up(4, 4)
        """,
    }
    linked = link("tests/part/test_part.py", model=["beside:round_up"])
    root = tiny.build(tmp_path, [claim("beside", "sampled", linked)], files)
    assert tiny.report(root, "--only", "beside")["findings"] == []


KERNEL_TEST = """
import numpy as np
import surak as sk
from surak.twice import twice
from surak_models import sizes as model

@sk.kernel(verify="off")
def kernel(x: sk.Array[sk.i32]) -> None:
    x[0] = twice(x[0])

def test_kernel():
    x = np.array([3], np.int32)
    kernel[1, 1](x)
    assert x[0] == model.double(3)
"""

KERNEL_CODE = """
from surak.lang.functions import as_written, func

@as_written
def same(n):
    return n

@func
def twice(n):
    return n + same(n)

@func
def idle(n):
    return n
"""


@pytest.mark.campaign
def test_kernel_code_runs_when_the_real_front_end_reads_it(tmp_path):
    def claim_on(name):
        spoilt = fault("twice", "n + same", "n * same", "surak.twice")
        keys = {"model": ["surak_models.sizes:double"], "production": [f"surak.twice:{name}"]}
        return claim(name, "sampled", link("tests/test_kernel.py", fault=spoilt, **keys))

    files = {"tests/test_kernel.py": KERNEL_TEST, "compiler/surak/twice.py": KERNEL_CODE}
    tiny.build(tmp_path, [claim_on("twice"), claim_on("idle")], files)
    shutil.copytree(tiny.ROOT / "compiler", tmp_path / "compiler", dirs_exist_ok=True)
    data = tiny.report(tmp_path, "--only", "sizes")
    assert data["findings"] == [
        {"subject": "idle", "message": "test tests/test_kernel.py: surak.twice:idle did not run"}
    ]
    assert "AssertionError" in data["claims"][0]["links"][0]["fault"]["detail"]
