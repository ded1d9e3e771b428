"""A file of kernels gives the same verdicts, code and carets, however it was saved.

`test_source` imports such files. Here the commands read them.
"""

import functools
import json
import re
import sys
import textwrap

import pytest

import breadth
from surak import cli
from surak.position import Pos
from surak.runtime.emit import TARGETS

HEAD = "import surak as sk\nfrom surak import Array, i32\n"
KERNELS = """\
@sk.kernel
def stray(out: Array[i32]):  # déjà
    größe: i32 = 7; out[größe] = größe

@sk.kernel
def wrong(out: Array[i32]):
    größe = 7; out[0] = größe + missing
"""
TEXT = HEAD + KERNELS
ALIASED = "from surak import Array as A, i32 as whole, kernel as gpu\n\n" + (
    KERNELS.replace("Array", "A").replace("i32", "whole").replace("sk.kernel", "gpu")
)
SAVED = {
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "tabs": TEXT.replace("    ", "\t").replace("; ", ";\t").encode(),
    "form feeds": TEXT.replace("@sk", "\f\n\f@sk").replace("; ", ";\f").encode(),
    "no last newline": TEXT.rstrip().encode(),
    "cp1252": ("# -*- coding: cp1252 -*-\r\n# €\r\n" + TEXT).encode("cp1252"),
    "latin-1": ("# coding: latin-1\n" + TEXT).encode("latin-1"),
    "gb18030": ("#!/usr/bin/env python\n# coding=gb18030\n" + TEXT).encode("gb18030"),
    "string annotations": re.sub(r": (Array\[i32\]|i32)", r': "\1"', TEXT).encode(),
    "future": ("from __future__ import annotations\n" + TEXT).encode(),
    "aliased": ALIASED.encode(),
    "in a class": (HEAD + "class Holder:\n" + textwrap.indent(KERNELS, "  ")).encode(),
}


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(cli, "_parser", PARSER)

    def command(*words):
        status = cli.main(words)
        return status, *capsys.readouterr()

    return command


PARSER = functools.cache(cli._parser)


def underlined(message):
    line, carets = [each for each in message.split("\n") if each.startswith("   |")][:2]
    assert line.isprintable()
    return line[carets.index("^") : carets.rindex("^") + 1]


@pytest.mark.parametrize("kind", SAVED)
def test_the_commands_read_files_as_people_save_them(tmp_path, command, kind):
    (plain := tmp_path / "plain.py").write_text(TEXT, encoding="utf-8")
    (path := tmp_path / "kernel für 大家.py").write_bytes(SAVED[kind])
    inside = f"{path}:Holder." if kind == "in a class" else f"{path}:"
    assert command("emit", inside + "stray") == command("emit", f"{plain}:stray")

    status, verdicts, _ = command("verify", inside + "stray", "--block", "1")
    assert (status, underlined(verdicts.replace("\n  ", "\n"))) == (1, "out[größe]")
    status, _, error = command("emit", inside + "wrong")
    assert (status, underlined(error)) == (2, "missing")
    assert f"{path}:{len(SAVED[kind].splitlines())}\n" in error


@pytest.mark.parametrize("target", breadth.part(TARGETS, "ptx", "llvm", "wgsl"))
def test_names_in_any_script_reach_no_target(tmp_path, command, target):
    text = TEXT.replace("stray", "ядро").replace("out", "出力")
    (path := tmp_path / 'a "b" é.py').write_text(text, encoding="utf-8")
    status, code, _ = command("emit", f"{path}:ядро", "--target", target)
    assert status == 0 and code.isascii() == (target != "ir")
    report = json.loads(command("verify", f"{path}:ядро", "--json")[1])
    assert report["reports"][0]["kernel"] == "ядро"


@pytest.mark.parametrize(
    ("before", "columns"),
    [
        ("é", 1),
        ("e\u0301", 1),
        ("大小", 4),
        ("ที่", 1),
        ("か\u3099", 2),
        ("a\u200db", 2),
        ("a\tb", 3),
    ],
)
def test_carets_count_columns_as_a_terminal_does(before, columns):
    start = len(before.encode())
    assert Pos("f", 1, start, start + 1, before + "x").underline()[1] == " " * columns + "^"
