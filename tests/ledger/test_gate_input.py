"""The gate's files and options: claims, records and the README's block."""

import codecs
import importlib.util
import subprocess
import sys

import pytest
import tiny_checkout as tiny
from tiny_checkout import claim, fault, link, record

from surak_ledger import readme, records
from surak_ledger.checkout import Checkout
from surak_ledger.claims import read_claims

HEAD = 'version = 1\n[[claim]]\nid = "a"\nstatement = "So."\ngrade = "sampled"\n'


def listing(*claims):
    return f"version = 1\nclaim = {tiny.toml(list(claims))}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[[claim", "this is not TOML"),
        ("", "Begin it with `version = 1`"),
        ("version = 2\nnew = 1", "its version is 2, and this gate reads version 1"),
        ("version = true", "it has no version number"),
        ("version = 1\n[claim]", "Head each with [[claim]]"),
        ("version = 1\n[[claims]]", "unknown key `claims`. Did you mean `claim`?"),
        (HEAD + 'theorem = ["t"]', "claim a: unknown key `theorem`. Did you mean `theorems`?"),
        (HEAD + 'theorems = "t"', "`theorems` must be a list"),
        (HEAD + "bound = 3", "`bound` must be text"),
        (HEAD.replace("sampled", "certain"), "there is no grade `certain`"),
        (HEAD.replace("So.", " "), "`statement` is missing or empty"),
        (HEAD.replace('id = "a"', ""), "claim 1: `id` is missing"),
        (listing(claim("a", "sampled", link(theorem="t"))), "link 1: a link runs one thing"),
        (listing(claim("a", "sampled", link(model=["a.b"]))), "`a.b` is not a symbol"),
        (listing(claim("a", "sampled", link(fault="wrong"))), "fault: this must be a table"),
        (listing(claim("a", "sampled", link(fault=fault(new=None)))), "`new` is missing"),
        (listing(claim("a", "recorded", record=record(seed=None))), "`seed` is missing"),
        (listing(claim("a", "recorded", record=record(date="May"))), "`date` is not a date"),
        (HEAD.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_malformed_file_is_bad_input(tmp_path, content, message):
    tiny.build(tmp_path, [])
    raw = content if isinstance(content, bytes) else content.encode()
    (tmp_path / "ledger/claims/bad.toml").write_bytes(raw)
    status, printed = tiny.gate(tmp_path)
    assert status == 2 and printed.startswith("surak: ledger/claims/bad.toml")
    assert message in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "absent"], "no claim has 'absent'"),
        (["--only", "a", "--write"], "not allowed with"),
        (["--mutants", "3"], "Add --deep"),
        (["--jobs", "0"], "from 1 up"),
        (["--html", "absent/page.html"], "cannot be written"),
        (["--digest", "absent"], "there is no absent"),
        (["--digest", "../*"], "there is no ../*"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    status, printed = tiny.gate(tiny.build(tmp_path, [claim("a")]), *arguments)
    assert status == 2 and message in printed


def test_it_needs_a_checkout_with_claims_a_trusted_base_and_its_libraries(tmp_path, monkeypatch):
    def refusal():
        status, printed = tiny.gate(tmp_path)
        assert status == 2
        return printed

    assert "inside a checkout" in refusal()
    tiny.build(tmp_path, [])
    assert "holds no claim" in refusal()
    (tiny.build(tmp_path, [claim("a")]) / "ledger/trusted.toml").unlink()
    assert "ledger/trusted.toml" in refusal()
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install '.[harness]'" in refusal()


def test_registering_the_command_imports_none_of_the_gate():
    code = "import sys, surak_ledger.command; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pytest", "hypothesis", "crosshair", "cvc5", "surak_ledger.gate"}


def test_claims_saved_on_windows_read_the_same(tmp_path):
    fields = 'test = "t"\n[claim.link.fault]\nname = "n"\nsymbol = "surak:f"\nnew = ""\n'
    content = f'{HEAD}[[claim.link]]\n{fields}old = """\na\nb"""\n'
    tiny.write(tmp_path, "ledger/claims/a.toml", content)
    expected = read_claims(Checkout(tmp_path))
    assert expected[0].links[0].fault.old == "a\nb"
    saved = codecs.BOM_UTF8 + content.replace("\n", "\r\n").encode()
    (tmp_path / "ledger/claims/a.toml").write_bytes(saved)
    assert read_claims(Checkout(tmp_path)) == expected


def test_a_record_goes_stale_when_its_sources_change_and_only_then(tmp_path):
    sources = ["compiler", "models/*/sizes.py"]
    status, digest = tiny.gate(tiny.build(tmp_path, []), "--digest", *sources)
    assert status == 0
    run = record(sources=sources, digest=digest.strip())
    tiny.build(tmp_path, [claim("a", "recorded", record=run)])
    checkout = Checkout(tmp_path)
    (recorded,) = read_claims(checkout)

    tiny.write(tmp_path, "compiler/surak/__pycache__/sizes.pyc", "anything")
    tiny.write(tmp_path, "models/surak_models/other.py", "anything")
    source = tmp_path / "compiler/surak/sizes.py"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    assert not records.is_stale(checkout, recorded.record)

    for change in (
        lambda: source.write_text("edited"),
        lambda: source.rename(source.with_name("renamed.py")),
        (tmp_path / "models/surak_models/sizes.py").unlink,
    ):
        before = records.digest(checkout, sources)
        change()
        assert records.digest(checkout, sources) != before
        assert records.is_stale(checkout, recorded.record)
        assert not list(records.problems(checkout, recorded.record))


FIGURES = readme.Figures.of([], [])


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("old", [b"", b"\nan old block\n"])
def test_refreshing_keeps_every_other_byte_of_the_readme(tmp_path, ending, old):
    head = codecs.BOM_UTF8 + b"caf\xe9  " + ending + b"<!-- ledger -->"
    tail = b"<!-- /ledger -->" + ending + b"mixed\nendings\r\nand none"
    (tmp_path / "README.md").write_bytes(head + old.replace(b"\n", ending) + tail)
    checkout = Checkout(tmp_path)
    assert list(readme.differences(checkout, FIGURES))
    assert readme.refresh(checkout, FIGURES)
    block = b"".join(line.encode() + ending for line in ("", *FIGURES.block()))
    assert (tmp_path / "README.md").read_bytes() == head + block + tail
    assert not list(readme.differences(checkout, FIGURES))
    assert not readme.refresh(checkout, FIGURES)


@pytest.mark.parametrize(
    "content",
    [None, "", "<!-- /ledger --><!-- ledger -->", "<!-- ledger --><!-- /ledger -->" * 2],
)
def test_a_readme_needs_exactly_one_block(tmp_path, content):
    if content is not None:
        tiny.write(tmp_path, "README.md", content)
    (problem,) = readme.differences(Checkout(tmp_path), FIGURES)
    assert problem.startswith("it cannot be read" if content is None else "it needs one")
    assert not readme.refresh(Checkout(tmp_path), FIGURES)
