"""On a relaxed device, conformance forgives what a measured flaw can reach, and nothing else."""

# ruff: noqa: F811
import math
import pickle
import runpy

import pytest
from planted import FLAWS, Planted, machine, with_flaws  # noqa: F401

import breadth
from surak.features import unavailable
from surak_conformance.kernels import campaign, compare, report, reproducer, runners, worker
from surak_conformance.kernels.runners import OnDevice
from surak_conformance.kernels.source import kernel_source
from surak_models.kernels import tree
from surak_models.kernels.doubts import UNSURE
from surak_models.kernels.execute import execute

A, B = tree.Name("f32", "a"), tree.Name("f32", "b")
TINY, THIRD = 2.0**-140, 0.3333333432674408


def op(name, *operands, result="f32"):
    return tree.Operation(result, name, operands[0].type, operands)


def lit(value, t="f32"):
    return tree.Literal(t, value)


def store(position, value):
    index = lit(position, "i32") if isinstance(position, int) else position
    return tree.Assign(tree.Element("f32", "out", (index,)), value)


def case_of(a, b, *body):
    out = tree.ArrayArgument("out", "f32", (2,), (1,), (7.0, 7.0), True)
    scalars = tree.ScalarArgument("a", "f32", a), tree.ScalarArgument("b", "f32", b)
    return tree.Case(tree.Launch((1,)), (*scalars, out), body)


def measured(*flaws):
    return frozenset((flaw[4:], flaw[:3]) for flaw in flaws)


def expected(case, *flaws):
    return compare.expectation_despite(measured(*flaws), case, execute(case), 32)


def judged(case, wanted, folder):
    module = compare.load(kernel_source(case), folder)
    return compare.disagreement(module, case, wanted, OnDevice("gpu"))


def via(*types):
    value = A
    for t in types:
        value = tree.Cast(t, value)
    return value


SHOWN_BY = {
    "f32 contraction": (op("+", op("*", A, B), lit(-1.0)), THIRD, 3.0),
    "f32 reassociation": (op("+", op("+", A, B), B), 2.0**24, 1.0),
    "f32 algebra": (op("-", op("+", A, lit(1e8)), lit(1e8)), 1.0, 1.0),
    "f32 identities": (op("*", A, lit(0.0)), -1.0, 1.0),
    "f32 subnormal inputs": (op("*", A, B), TINY, 2.0**40),
    "f32 subnormal results": (op("/", A, B), 2.0**-100, 2.0**40),
    "f32 division": (op("/", A, B), 5.0, 3.0),
    "f32 sqrt": (op("sqrt", A), 49.0, 1.0),
    "f32 fma": (op("fma", A, B, lit(-1.0)), THIRD, 3.0),
    "f32 NaN": (op("min", A, B), 1.0, math.nan),
    "f32 infinity": (op("sqrt", A), math.inf, 1.0),
    "f32 signed zero": (op("neg", A), 0.0, 1.0),
    "f32 signs": (op("abs", A), -1.0, 1.0),
    "f32 comparison": (tree.Cast("f32", op("<=", A, B, result="bool")), 1.0, 1.0),
    "f32 whole numbers": (op("round", A), 2.5, 1.0),
    "f32 rounding": (op("-", A, B), 3.0, 1.0),
    "f16 narrowing": (via("f16", "f32"), 1 + 2.0**-11, 1.0),
    "f16 widening": (via("f16", "f32"), 2.0**-20, 1.0),
    "f32 int to float": (
        tree.Cast("f32", op("+", via("i64"), lit(2**36 + 1, "i64"), result="i64")),
        2.0**60,
        1.0,
    ),
    "f64 narrowing": (
        tree.Cast(
            "f32",
            op(
                "-",
                tree.Cast(
                    "f64", tree.Cast("f32", op("/", via("f64"), lit(3.0, "f64"), result="f64"))
                ),
                lit(THIRD, "f64"),
                result="f64",
            ),
        ),
        1.0,
        1.0,
    ),
}


@pytest.mark.parametrize("flaw", breadth.part(FLAWS, *FLAWS[::12]))
def test_a_flaw_is_forgiven_only_once_it_is_measured(machine, tmp_path, flaw):
    machine(gpu=Planted(with_flaws(flaw)))
    value, a, b = SHOWN_BY[flaw]
    case = case_of(a, b, store(0, value), store(1, B))
    unrelated = "f32 sqrt" if flaw == "f32 fma" else "f32 fma"
    assert judged(case, expected(case, unrelated), tmp_path).kind == "a wrong value"
    assert compare.extent(wanted := expected(case, flaw)) == compare.IN_PART
    assert judged(case, pickle.loads(pickle.dumps(wanted)), tmp_path) is None


def test_another_fault_beside_a_flaw_is_caught_and_its_script_runs(machine, tmp_path):
    machine(gpu=Planted(with_flaws("f32 division", "f32 signs")))
    case = case_of(-5.0, 3.0, store(0, op("+", op("/", A, B), B)), store(1, op("abs", A)))
    wanted = expected(case, "f32 division")
    assert str(judged(case, wanted, tmp_path)) == "a wrong value: out[1] is -5.0, not 5.0"
    (path := tmp_path / "script.py").write_text(
        reproducer.script(case, wanted, OnDevice("gpu"), "")
    )
    with pytest.raises(SystemExit, match=r"out\[1\]"):
        runpy.run_path(str(path), run_name="__main__")


def test_a_value_that_meets_no_flaw_is_compared():
    case = case_of(2.0, 3.0, store(0, op("+", op("*", A, B), A)))
    unusual = (
        "subnormal inputs",
        "subnormal results",
        "NaN",
        "infinity",
        "signed zero",
        "identities",
    )
    wanted = expected(case, "f64 rounding", *(f"f32 {flaw}" for flaw in unusual))
    assert wanted == {"out": {(0,): 8.0}} and compare.extent(wanted) == compare.IN_FULL


QUOTIENT = tree.Cast("i32", op("/", A, B))


@pytest.mark.parametrize(
    "statement",
    [
        store(QUOTIENT, A),
        tree.If(op("<", op("/", A, B), A, result="bool"), (store(0, A),)),
        tree.For(tree.Name("i32", "k"), (QUOTIENT,), (store(0, A),)),
        store(0, tree.Cast("f32", op("//", lit(1, "i32"), QUOTIENT, result="i32"))),
    ],
    ids=["index", "branch", "loop", "divisor"],
)
def test_nothing_is_sure_once_a_flaw_steers(statement):
    case = case_of(5.0, 3.0, statement)
    assert expected(case, "f32 division") is UNSURE
    assert compare.extent(expected(case, "f32 sqrt")) == compare.IN_FULL


class InProcess:
    """In place of a worker, whose process would not have the planted devices."""

    def __init__(self, folder):
        self.folder = folder

    def prepare(self, seed, subgroup_size):
        return worker._prepare(seed, subgroup_size)

    def judge(self, case, wanted, runner, patience):
        return worker._judge(case, wanted, runner, self.folder)

    def stop(self):
        pass

    kill = stop


def run(monkeypatch, tmp_path, count, flaws=None):
    monkeypatch.setattr(campaign, "Worker", InProcess)
    chosen = (OnDevice("gpu"),)
    flaws = {"gpu": flaws} if flaws else runners.flaws_of(chosen)
    plan = campaign.Plan(chosen, 32, 1, tmp_path, count, shrink_seconds=0, flaws=flaws)
    return plan, campaign.Campaign(plan).run()


def test_the_report_counts_each_group(machine, monkeypatch, tmp_path, capsys):
    said = {**Planted().said, "64-bit atomics": unavailable("device", "it has none")}
    machine(gpu=Planted(with_flaws("f32 division"), said))
    cases = iter(
        [
            case_of(5.0, 3.0, store(0, A)),
            ATOMIC,
            case_of(5.0, 3.0, store(0, op("/", A, B))),
            case_of(5.0, 3.0, store(QUOTIENT, A)),
        ]
    )
    monkeypatch.setattr(InProcess, "prepare", lambda *_: (case := next(cases), execute(case)))
    plan, tally = run(monkeypatch, tmp_path, 3)
    shown = report.as_json(plan, tally)
    assert (shown["kernels"], shown["failures"]) == (3, [])
    assert shown["compared"] == {"in_full": 1, "in_part": 1, "stray_writes_only": 1}
    assert (shown["refused"], shown["flaws"]) == ({"64-bit atomics": 1}, {"gpu": ["f32 division"]})
    report.print_text(plan, tally)
    assert "Refused for 64-bit atomics, and not counted above: 1." in capsys.readouterr().out


ATOMIC = tree.Case(
    tree.Launch((1,)),
    (tree.ArrayArgument("n", "i64", (1,), (1,), (0,), True),),
    (
        tree.Discard(
            tree.Atomic("i64", "add", tree.Element("i64", "n", (lit(0, "i32"),)), (lit(1, "i64"),))
        ),
    ),
)


@pytest.mark.campaign
@pytest.mark.parametrize("flaws", [FLAWS[0::3], FLAWS[1::3], FLAWS[2::3]], ids=["a", "b", "c"])
def test_generated_kernels_on_a_device_with_many_flaws(machine, monkeypatch, tmp_path, flaws):
    machine(gpu=Planted(with_flaws(*flaws)))
    _, tally = run(monkeypatch, tmp_path, 100, measured(*flaws))
    print(tally.compared)
    assert not tally.failures and tally.compared[compare.IN_PART]
