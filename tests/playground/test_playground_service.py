"""What the playground says of a program: verdicts, code, races, results and marks."""

import base64
import json

import numpy as np
import pytest
from asking import DOUBLE, ask, program, run, verdicts

from surak.playground import course
from surak.playground.service import Service
from surak.runtime.emit import TARGETS

LESSONS = course.lessons()
TREE = """
@sk.kernel
def tree(x: Array[f32]):
    tile, t = sk.shared(f32, 64), sk.thread_idx.x
    tile[t] = 1.0
    sk.barrier()
    for step in range(32, 0, -16):
        if t < step:
            tile[t] += tile[t + step]
"""


def test_an_error_is_placed_in_utf_16():
    line = "    x[0] = len('😀é') + missing"
    (error,) = verdicts(f"@sk.kernel\ndef k(x: Array[f32]):\n{line.replace('len', 'print')}")[
        "errors"
    ]
    (mark,) = error["marks"]
    units = line.replace("len", "print").encode("utf-16-le")
    assert mark["line"] == 4
    assert units[2 * mark["start"] : 2 * mark["end"]].decode("utf-16-le") == "missing"


def test_this_launch_and_every_launch_have_their_own_verdicts():
    (kernel,) = verdicts(DOUBLE, "double.over(4)(np.ones(4, f32))")["kernels"]
    assert set(kernel["launch"]["verdicts"].values()) == {"proved"}
    assert kernel["all"]["verdicts"]["bounds"] == "refuted"
    assert verdicts(DOUBLE)["kernels"][0]["launch"] is None


def test_one_kernel_s_error_hides_no_other_s_verdicts():
    answer = verdicts("@sk.kernel\ndef bad(x: Array[f32]):\n    x[0] = y", DOUBLE, "oops")
    assert [kernel["name"] for kernel in answer["kernels"]] == ["double"]
    assert sorted(error["marks"][0]["line"] for error in answer["errors"]) == [4, 8]


def test_a_later_kernel_is_judged_on_what_an_earlier_one_wrote():
    text = """
        @sk.kernel
        def number(where: Array[i32]):
            where[sk.global_idx.x] = sk.global_idx.x
        @sk.kernel
        def scatter(where: Array[i32], out: Array[i32]):
            out[where[sk.global_idx.x]] = sk.global_idx.x
        where, out = np.zeros(4, i32), np.zeros(4, i32)
        {}
        scatter.over(4)(where, out)
    """
    for first, races in (("number.over(4)(where)", "unknown"), ("pass", "refuted")):
        assert verdicts(text.format(first))["kernels"][1]["launch"]["verdicts"]["races"] == races


def test_each_line_s_launch_is_judged_and_the_worst_for_each_block_is_shown():
    sizes = "1, 2", "3, 2", "2, 2", "1, 4"
    launches = [f"double[{each}](x)" for each in sizes]

    def shown(*lines):
        kernels = verdicts(DOUBLE, "x = np.ones(4, f32)", *lines)["kernels"]
        return [(k["launch"]["line"], k["launch"]["verdicts"]["bounds"]) for k in kernels]

    assert shown(*launches) == [(7, "refuted")]
    assert shown(launches[0], *launches[2:]) == [(6, "proved"), (8, "proved")]
    assert shown("for n in (1, 3):\n    double[n, 2](x)", launches[3]) == [(7, "refuted")]


@pytest.mark.parametrize(
    ("kernel", "why"),
    [
        ("def k(x: Array[f32]):\n    assert sk.block_dim.x == 64", "preconditions"),
        ("def k(x):\n    x[0] = 1", "its types"),
    ],
)
def test_a_kernel_that_cannot_be_judged_without_a_launch_is_no_error(kernel, why):
    answer = verdicts(f"@sk.kernel\n{kernel}")
    assert answer["errors"] == [] and why in answer["kernels"][0]["whyNot"]


def test_every_launch_is_judged_with_the_constants_that_this_one_had():
    kernel = "AT = 1\n@sk.kernel\ndef k(x: Array[f32]):\n    assert len(x) == 2\n    x[AT] = 1"
    later = "x = np.ones(2, f32)\nk.over(1)(x)\nAT = 9\ndouble.over(1)(x)"
    assert verdicts(kernel, DOUBLE, later)["kernels"][0]["all"]["verdicts"]["bounds"] == "proved"


def test_code_for_each_target_or_its_refusal():
    text = program(DOUBLE.replace("f32", "f64"))
    (kernel,) = ask("code", text=text, targets=[*TARGETS, "cobol"])["kernels"]
    by_name = {each["target"]: each for each in kernel["targets"]}
    assert list(by_name) == list(TARGETS) and ".entry" in by_name["ptx"]["text"]
    assert [name for name, each in by_name.items() if each["isRefused"]] == ["wgsl", "metal"]


def touches(race):
    names = {cell["number"]: cell["name"] for cell in race["cells"]}

    def plain(some):
        return [(t["phase"], t["thread"], t["kind"], names[t["cell"]]) for t in some]

    return plain(race["touches"]), plain(race["clash"])


@pytest.mark.parametrize("scope", ["launch", "all"])
def test_a_race_is_drawn_barrier_by_barrier(scope):
    race = verdicts(TREE, "tree[1, 64](np.ones(1, f32))")["kernels"][0][scope]["race"]
    drawn, clash = touches(race)
    assert clash == [(1, 16, "writes", "tile[16]"), (1, 0, "reads", "tile[16]")]
    assert set(clash) <= set(drawn) and race["phases"] == [0, 1] and race["sameBlock"]
    for phase, thread, kind, cell in drawn:
        steps = [0] if kind == "writes" else [0, 32, 16]
        assert cell in [f"tile[{thread + step}]" for step in steps] and (phase or kind == "writes")


def test_a_race_between_blocks_through_two_names():
    race = run("""
        @sk.kernel
        def k(a: Array2[i32], b: Array2[i32]):
            t = sk.thread_idx.x
            a[sk.block_idx.x, t] = b[1 - sk.block_idx.x, t] + 1
        a = np.zeros((2, 4), i32)
        k[2, 4](a, a)
    """)["race"]
    (_, first, _, cell), (_, second, _, _) = touches(race)[1]
    assert not race["sameBlock"] and abs(first - second) == 4 and cell.endswith(f", {first % 4}]")


def test_a_race_under_over_blames_no_blocks():
    kernel = "@sk.kernel\ndef k(x: Array[i32]):\n    x[0] = sk.global_idx.x"
    (judged,) = verdicts(kernel, "k.over(2)(np.ones(1, i32))")["kernels"]
    assert [judged[scope]["race"]["hasBlocks"] for scope in ("launch", "all")] == [False, True]


def test_an_array_that_is_passed_by_value_is_not_taken_for_the_output():
    kernel = "@sk.kernel\ndef k(w: Array[f32, 2], x: Array[f32]):\n    x[0] = w[1]"
    (array,) = run(kernel, "x = np.ones(1, f32)\nk.over(1)(np.arange(4, 6, dtype=f32), x)")[
        "arrays"
    ]
    assert (array["name"], array["rows"]) == ("x", [["5.0"]])


def test_arrays_that_are_left_out_are_named():
    result = run(DOUBLE, "x = np.ones(9, f32)", *(f"double.over(1)(x[{k}:])" for k in range(9)))
    assert result["unshown"] == ["x[0:]"] and len(result["arrays"]) == 8


def test_what_no_canvas_could_hold_is_no_image():
    kernel = "@sk.kernel\ndef k(x: Array2[f32]):\n    x[0, 0] = 1"
    assert not run(kernel, "k.over(1)(np.zeros((70_000, 2), f32))")["arrays"][0]["isImage"]


def test_written_arrays_are_given_as_text_and_for_pictures():
    result = run("""
        @sk.kernel
        def fill(source: Array[f32], image: Array2[f64], big: Array[sk.i64]):
            image[1, 2] = f64(0.1)
            big[0] = sk.i64(2**62 + 1)
        picture, big = np.zeros((300, 3)), np.zeros(1, sk.i64)
        fill.over(1)(np.ones(1, f32), picture, big)
    """)
    picture, big = result["arrays"]
    assert (picture["name"], picture["shape"], picture["type"]) == ("picture", [300, 3], "f64")
    assert picture["rows"][1] == ["0.0", "0.0", "0.1"] and not picture["isWhole"]
    assert np.frombuffer(base64.b64decode(picture["values"]), "<f4")[5] == np.float32(0.1)
    assert big["rows"] == [[str(2**62 + 1)]] and picture["isImage"] and not big["isImage"]


def on_gpu(text, gpu):
    service = Service()
    result = ask("run", service, text=text, hasGpu=True)
    while "dispatch" in result:
        result = ask("resume", service, token=result["token"], answer=gpu(result["dispatch"]))
    return result


def multiplying(factor):
    """A GPU that does the same whatever the code says."""

    def gpu(request):
        pairs = zip(request["buffers"], request["written"], strict=True)
        arrays = [np.frombuffer(base64.b64decode(b), "<f4") if w else None for b, w in pairs]
        results = [a if a is None else base64.b64encode(a * factor).decode() for a in arrays]
        return {"buffers": results}

    return gpu


@pytest.mark.parametrize(
    ("gpu", "outcome", "last"),
    [
        (multiplying(2), "agreed", "4.0"),
        (multiplying(3), "differed", "9.0"),
        (lambda _: {"error": "lost"}, "interpreted", "4.0"),
    ],
)
def test_the_gpu_s_results_are_shown_and_each_launch_is_compared(gpu, outcome, last):
    text = program(DOUBLE, "x = np.ones(4, f32)\nfor k in range(2):\n    double.over(4)(x)")
    result = on_gpu(text, gpu)
    assert [(each["outcome"], each["count"]) for each in result["launches"]] == [(outcome, 2)]
    assert result["arrays"][0]["rows"][3] == [last]
    assert [error["kind"] for error in result["errors"]] == ["Mismatch"] * (outcome == "differed")


def test_a_launch_of_no_threads_is_not_said_to_have_run():
    result = on_gpu(program(DOUBLE, "double.over(0)(np.ones(1, f32))"), None)
    assert "nothing ran" in result["launches"][0]["words"]


def test_what_webgpu_lacks_runs_on_the_interpreter_and_says_why():
    result = on_gpu(program(DOUBLE.replace("f32", "f64"), "double.over(1)(np.ones(1))"), None)
    assert result["arrays"][0]["rows"] == [["2.0"]] and "f64" in result["launches"][0]["words"]


@pytest.mark.parametrize(
    "request_",
    [
        "",
        "[]",
        '{"action": "run"}',
        '{"action": "resume", "token": "x", "answer": {}}',
        "[" * 10**5,
    ],
    ids=range(5),
)
def test_a_wrong_request_is_answered(request_):
    assert "fault of its own" not in json.loads(Service().answer(request_))["failure"]


@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_s_solution_passes_and_its_start_fails(name):
    lesson = LESSONS[name]
    assert ask("mark", lesson=name, text=lesson.solution)["passed"]
    assert not ask("mark", lesson=name, text=lesson.start)["passed"]
    result = ask("run", text=lesson.solution, hasGpu=False)
    assert result["arrays"] and not result["errors"]


@pytest.mark.parametrize(
    ("name", "right", "wrong", "passed"),
    [
        ("bounds", "assert len(out) == len(x)", "pass", [True, False]),
        ("bounds", "assert len(out) == len(x)", "assert len(out) == len(x) == 200", [False, True]),
        ("bounds", "assert len(out) == len(x)", "assert sk.block_dim.x == 32", [False, False]),
        (
            "first-kernel",
            "fahrenheit[i] = celsius[i] * 1.8",
            "fahrenheit[0] = celsius[i]",
            [False, False],
        ),
        (
            "first-kernel",
            "fahrenheit[i] =",
            "for i in range(len(celsius)): fahrenheit[i] =",
            [False, False],
        ),
        (
            "reduction",
            "step = 32",
            "sk.atomic_add(total, 0, tile[t] * min(t, 1)); step = 0",
            [False, True],
        ),
        ("images", "min(max(y + dy, 0), height - 1)", "(y + dy) % height", [False, True]),
        ("mending-a-race", "tile[t] += left", "pass", [False, True]),
        ("shared-memory", "    sk.barrier()\n", "", [False, False]),
        ("tiled-matmul", "tx]\n        sk.barrier()", "tx]", [False, False]),
        ("reduction", "def add_up", "def other", [False]),
    ],
)
def test_running_and_proving_each_catch_their_own_mistakes(name, right, wrong, passed):
    text = LESSONS[name].solution
    assert right in text
    marks = ask("mark", lesson=name, text=text.replace(right, wrong))
    assert [check["passed"] for check in marks["checks"]] == passed


def test_the_answer_s_own_names_do_not_reach_into_the_trial():
    text = LESSONS["images"].start.replace("rows, columns =", "range = 1\nrows, columns =")
    (ran, _) = ask("mark", lesson="images", text=text)["checks"]
    assert "not the means" in ran["problem"]["cause"]
