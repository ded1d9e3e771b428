"""The benchmark suite's arithmetic, checks and reports. Nothing here asserts a speed."""

import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

# The benchmarks are not installed with the packages.
sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.__main__ import main
from benchmarks.contenders import Failure
from benchmarks.model import Contender, Peer
from benchmarks.suite import charts, entries, limits, page, problems, racing, results, summary, text
from benchmarks.suite.entries import for_numpy, for_surak
from benchmarks.suite.results import Device, Entry, Result, Results
from benchmarks.suite.rows import ROWS

CPU = Device("cpu", "a processor", False)
POCL = Device("opencl", "a processor, Portable Computing Language 7.1", False)
OURS, ON_POCL = "Surak on cpu", "Surak on opencl"
BRIEFLY = ("--small", "--rounds", 1)


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(racing, "let_workers_sleep", lambda: None)

    def bench(*arguments):
        monkeypatch.setattr(sys, "argv", ["bench", "--suite", *map(str, arguments)])
        return main()

    return bench


def row(name, *timed, **fields):
    """Each of `timed` is a contender, its best time, and perhaps its form."""
    made = [Entry(who, "".join(form) or "plain", [3 * best, best]) for who, best, *form in timed]
    return replace(Result(name, name, False, "main", "9", 1000, "copy", False, made, {}), **fields)


def run_of(*rows, devices=(CPU,)):
    probes = {"copy.plain": 800.0, "copy.streaming": 1000.0, "read": 4000.0, "fma.6": 9000.0}
    peers = list(entries.PEERS)
    return Results({"cpu": "a chip"}, list(devices), peers, 2, probes, list(rows), is_whole=True)


def line(run, words):
    (found,) = (each for each in summary.lines(run) if words in each.what)
    return found


def test_there_are_22_workloads_and_each_row_has_a_form_or_a_reason():
    assert len({each.workload for each in ROWS}) == 22
    for module in (for_surak, for_numpy):
        assert sorted([*module.FORMS, *module.ABSENT]) == sorted({each.name for each in ROWS})


def test_a_ratio_is_against_the_best_form_of_the_fastest_compiler_and_never_numpy():
    ours = (OURS, 4), (OURS, 2, "other")
    theirs = ("numba", 9), ("pocl", 7), ("pocl", 6, "other"), ("numpy", 1)
    assert row("a", *ours, *theirs).ratio("cpu") == 3
    assert row("a", *ours, ("numpy", 1)).ratio("cpu") is None


def test_means_keep_floats_apart_and_count_a_workload_once():
    run = run_of(
        row("a", (OURS, 1), ("numba", 9)),
        row("there", (OURS, 1), ("warp", 2), workload="both"),
        row("back", (OURS, 2), ("taichi", 1), workload="both"),
        row("a", (OURS, 1), ("numba", 1.4), fastmath=True),
        row("a", (OURS, 1), ("numba", 0.01), scale="cache"),
        row("transfer", (OURS, 1), limit=None),
    )
    default, fast, worst = (line(run, words) for words in ("default", "fastmath", "worst"))
    assert (default.value, default.verdict) == (pytest.approx(3), "met")
    assert default.detail == "2 workloads"
    assert (fast.value, fast.verdict) == (pytest.approx(1.4), "short")
    assert (worst.value, worst.verdict, worst.detail) == (0.5, "short", "back 0.500x")


def test_a_share_is_of_the_best_loop_of_its_kind_and_only_streaming_rows_are_judged():
    rows = [
        row("a", (OURS, 1.25), streams=True),
        row("b", (OURS, 0.25), streams=True, limit="read"),
        row("c", (OURS, 50)),
    ]
    run = run_of(*rows)
    assert [run.share(each, CPU) for each in rows] == [0.8, 1, 0.02]
    assert line(run, "bandwidth").cells[1:] == ["80%", "at least 85%", "short", "a 80%"]
    assert run.share(rows[0], replace(CPU, is_gpu=True)) is None


def test_a_limit_that_a_peer_beats_at_a_main_size_is_said_to_be_too_low():
    rows = row("a", ("numpy", 0.5)), row("b", ("numba", 1)), row("c", ("pocl", 0.1), scale="cache")
    assert "beyond the measured limit in a, so" in " ".join(text.notes(run_of(*rows)))


def test_mandelbrot_is_held_against_numba_alone():
    found = line(run_of(row("mandelbrot", (OURS, 1), ("numba", 5), ("pocl", 1))), "Numba")
    assert (found.value, found.verdict) == (5, "met")


def test_opencl_is_held_only_against_the_same_algorithm():
    ours = (ON_POCL, 6, "tiles, 16"), (ON_POCL, 9, "tiles, 32"), (ON_POCL, 1, "lib")
    theirs = ("pocl", 8, "tiles, 16"), ("pocl", 5, "tiles, 32"), ("pocl", 1, "float16")
    rows = (
        row("a", *ours, *theirs),
        row("b", (ON_POCL, 3), ("pocl", 4)),
        row("c", (ON_POCL, 9, "lib"), ("pocl", 1)),
    )
    mean, worst = (line(run_of(*rows, devices=[POCL]), f"{w} time") for w in ("mean", "worst"))
    assert (mean.value, mean.verdict) == (pytest.approx(math.sqrt(0.9)), "met")
    assert (worst.value, worst.verdict, worst.detail) == (1.2, "short", "a 1.20x")
    other_driver = run_of(*rows, devices=[replace(POCL, description="a card")])
    assert not [each for each in summary.lines(other_driver) if "hand-written" in each.what]


def test_only_a_whole_run_at_the_main_sizes_has_a_plain_verdict():
    good = row("a", (OURS, 1), ("numba", 2))
    assert line(run_of(good), "default").verdict == "met"
    assert line(run_of(replace(good, scale="between")), "default").verdict == ""
    for lack in ({"is_whole": False}, {"errors": {"b (main)": "wrong"}}):
        assert line(replace(run_of(good), **lack), "default").verdict == "met, in a partial run"


def test_forms_take_turns_and_those_far_behind_get_fewer(monkeypatch):
    monkeypatch.setattr(racing, "TURN_SECONDS", 0)
    order = []
    monkeypatch.setattr(racing, "let_workers_sleep", lambda: order.append("pause"))
    times = {
        (OURS, "a"): 0.010,
        ("numba", "a"): 0.002,
        ("numba", "b"): 0.030,
        ("pocl", "a"): 0.100,
        ("warp", "a"): 9.0,
    }
    forms = {
        key: Contender(lambda: None, lambda key=key: order.append(key[0]) or times[key])
        for key in times
    }
    assert [len(entry.samples) for entry in racing.race(forms, 5)] == [5, 5, 3, 3, 1]
    first_round = ["pause", OURS, "pause", "numba", "numba", "pause", "pocl", "pause", "warp"]
    assert order[:11] == [*first_round, "pause", OURS]


@pytest.mark.parametrize("good_runs", [0, 1], ids=["at once", "once warm"])
def test_a_wrong_output_fails_its_row_alone(bench, monkeypatch, tmp_path, capsys, good_runs):
    runs = []

    def forgets_the_last(x, out):
        end = None if len(runs) < good_runs else -1
        runs.append(np.copyto(out[:end], x[:end]))

    monkeypatch.setitem(for_numpy.FORMS, "copy", for_numpy._call("forgetful", forgets_the_last))
    assert bench("copy", "add", *BRIEFLY, "--peers", "numpy", "--json", tmp_path / "a.json") == 1
    assert "ERROR in copy (tiny): NumPy (forgetful): output 0 is wrong in 1 of 4096" in (
        capsys.readouterr().out
    )
    assert [each["name"] for each in json.loads((tmp_path / "a.json").read_text())["rows"]] == [
        "add"
    ]


def test_the_checks_under_fastmath_still_refuse_a_fault():
    fractal = problems.mandelbrot(64, fastmath=True).problem
    (steps,) = fractal.expected
    got = steps.copy()
    got[0, :3] += 1
    fractal.check([got])
    got[0] += 1
    with pytest.raises(Failure):
        fractal.check([got])
    bodies = problems.n_body(128, fastmath=True).problem
    bodies.check([bodies.expected[0] * (1 + 1e-6)])
    with pytest.raises(Failure):
        bodies.check([bodies.expected[0] * 1.001])


def test_a_loop_that_does_less_than_it_is_credited_with_gives_no_limit(monkeypatch):
    loop = limits._loop
    monkeypatch.setattr(limits, "_loop", lambda *a, **k: loop(*a, **k).replace("%i, 1", "%i, 2"))
    with pytest.raises(Failure, match="the loop that measures read"):
        limits.Probes(2**12).measure(1)


def test_a_run_is_reported_again_from_its_json_alone(bench, monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(entries.PEERS, "warp", Peer("Warp", lambda: "it is not here", dict))
    data, first, second = (tmp_path / name for name in ("run.json", "first.html", "second.html"))
    rows = ("add", "pinned", *BRIEFLY, "--peers", "warp,numpy")
    assert bench(*rows, "--json", data, "--html", first) == 0
    printed = capsys.readouterr().out
    assert "Skipped Warp: it is not here." in printed
    assert "Left out of pinned-transfer: Surak on cpu, NumPy, as" in printed
    assert "nothing moves" in printed

    document = json.loads(data.read_text())
    added, moved = document["rows"]
    assert (document["version"], document["peers"], document["is_whole"]) == (1, ["numpy"], False)
    assert (added["work"], moved["entries"]) == (3 * 4 * 4096, [])
    assert [entry["contender"] for entry in added["entries"]] == [OURS, "numpy"]

    assert bench("--load", data, "--html", second) == 0
    assert (capsys.readouterr().out, second.read_text()) == (printed, first.read_text())
    assert bench("--load", data, "--load", data, "--html", second) == 0
    assert second.read_text().count("<h4>add</h4>") == 2


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.words = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.words += data


def test_the_page_loads_nothing_and_shows_any_text_as_text():
    odd = '"><img src=x> & co'
    timed = (f"Surak on {odd}", 1, odd), ("numba", 2, odd)
    shown = row(odd, *timed, size=odd, absent={"warp": odd})
    run = run_of(shown, devices=[Device(odd, odd, False)])
    run.machine, run.skipped, run.errors = {"cpu": odd, odd: 1}, {odd: odd}, {odd: odd}
    html = page.as_html([run])
    parsed = Parsed(html)
    assert odd in parsed.words
    assert "svg" in parsed.tags
    assert not parsed.tags & {"img", "script", "link", "iframe"}
    assert not parsed.attributes & {"src", "href"}
    assert "url(" not in html


def test_the_charts_bars_are_in_proportion():
    def bars(svg):
        found = ElementTree.fromstring(svg).findall("{*}rect[@x]")
        return [(float(bar.get("x")), float(bar.get("width"))) for bar in found]

    rows = row("slow", (OURS, 2), ("numba", 1)), row("fast", (OURS, 1), ("numba", 4))
    (fast_x, fast), (slow_x, slow) = bars(charts.ratios(run_of(*rows)))
    assert (fast, fast_x) == pytest.approx((2 * slow, slow_x + slow), abs=0.2)
    (_, ours), (_, theirs) = bars(charts.rates(run_of(*rows), [rows[1]]))
    assert ours == pytest.approx(4 * theirs, abs=0.3)


def test_markdown_has_a_line_for_each_row():
    table = text.as_text(run_of(row("a", (OURS, 2), ("numba", 3))), markdown=True)
    times = "2,000 (4,000) | 3,000 (6,000) | - | - | - | -"
    assert f"| a | 9 | {times} | Numba, plain | 1.50x | 50% of copy |" in table


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "version is 2"),
        ('"probes"', '"other"', "not from --suite"),
        ('"scale"', '"other"', "damaged"),
        ("0.25", "0", "damaged in the row 'a'"),
        ('"contender": "Surak on cpu"', '"contender": "other"', "damaged in the row 'a'"),
    ],
)
def test_other_json_is_refused(old, new, cause):
    written = results.as_json(run_of(row("a", (OURS, 0.25))))
    with pytest.raises(ValueError, match=cause):
        results.from_json(written.replace(old, new))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nothing", "no row matches 'nothing'"),
        ("--peers numba,fortran", "there is no peer 'fortran'"),
        ("--device abacus", "abacus"),
        ("--load absent.json", "cannot load absent.json"),
        ("add --load absent.json", "--load runs nothing"),
        ("--html absent/page.html", "cannot write"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_timed(bench, capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        bench(*arguments.split())
    assert cause in capsys.readouterr().err


def in_a_process(tmp_path, *arguments):
    """The peers start threads and drivers, which other tests should not meet."""
    caches = {name: str(tmp_path / name) for name in ("WARP_CACHE_PATH", "XDG_CACHE_HOME")}
    command = [sys.executable, "-m", "benchmarks", "--suite", *BRIEFLY, *arguments]
    done = subprocess.run(
        [*map(str, command), "--json", tmp_path / "run.json"],
        cwd=Path(__file__).parents[1],
        env=os.environ | caches | {"PYTHONFAULTHANDLER": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return results.from_json((tmp_path / "run.json").read_text()), done.stderr


@pytest.mark.campaign
@pytest.mark.needs("opencl")
def test_every_row_is_right_on_every_peer_that_is_here(tmp_path):
    run, messages = in_a_process(tmp_path, "--device", "cpu", "--device", "opencl")
    assert [each.name for each in run.rows] == [each.name for each in ROWS]
    assert sorted([*run.peers, *run.skipped]) == sorted(entries.PEERS)
    for each in run.rows:
        timed = {entry.contender for entry in each.entries}
        assert sorted([*timed, *each.absent]) == sorted(run.contenders)
    # Were Taichi left to flush this process's subnormals, the probes would call PoCL relaxed.
    assert "RelaxedWarning" not in messages


@pytest.mark.campaign
def test_a_device_with_memory_of_its_own_times_both_transfers(tmp_path):
    run, _ = in_a_process(tmp_path, "pinned", "--only", "surak", "--device", "emulated-ptx")
    assert [entry.form for entry in run.rows[0].entries] == ["pinned", "pageable"]
    assert not summary.lines(run)
