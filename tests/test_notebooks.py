"""Reports, audits and plans as a notebook shows them."""

from xml.etree import ElementTree

import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import surak as sk
import surak.array as sa
from surak import Array, f32, f64
from surak_conformance.audit import audit

HOSTILE = "<script>alert(1)</script>"


@sk.kernel
def shift(x: Array[f32], where: Array[sk.i32]):
    i = sk.global_idx.x
    x[i] = x[i + 1]  # <script>alert(1)</script>


@sk.kernel
def double(x: Array[f64]):
    x[sk.global_idx.x] *= 2.0


def shown(thing):
    html = DisplayFormatter().format(thing)[0]["text/html"]
    page = ElementTree.fromstring(f"<body>{html.replace('<details open>', '<details>')}</body>")
    assert page.find(".//script") is None
    return page


def rows(page):
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def test_verdicts_with_their_findings_as_text():
    report = sk.verify(shift, block=64)
    page = shown(report)
    assert dict(zip(*rows(page), strict=True)) == report.verdicts
    assert [pre.text for pre in page.iter("pre")] == [str(f.error) for f in report.findings]
    assert HOSTILE in page.find(".//pre").text
    styles = {span.text: span.get("style") for span in page.iter("span")}
    assert styles["proved"] != styles["refuted"]


def test_checks():
    report = sk.check(double, 4, None, np.ones(4), device="interp")
    assert rows(shown(report)) == [["identical, bit for bit", "x"]]
    of_arrays = sa.check(lambda x: x + x, np.ones(4, np.float32), device="interp")
    assert rows(shown(of_arrays)) == [
        ["identical, bit for bit", "output 0"],
        ["worst error", "0 ULP"],
    ]
    assert "<lambda>" in shown(of_arrays).find(".//b").text


def test_a_plan_has_its_picture_and_each_kernel_s_text():
    plan = sa.plan(lambda x: x / sa.sum(x), np.ones(64, np.float32))
    page = shown(plan)
    assert page.find(".//{http://www.w3.org/2000/svg}rect") is not None
    assert [pre.text for pre in page.iter("pre")] == [kernel.source for kernel in plan.kernels]


def test_an_audit_of_kernels():
    report = audit(double, targets=["ptx", "wgsl"], devices="interp")
    marks = [row[:2] for row in rows(shown(report))]
    assert marks == [
        ["target ptx", "written"],
        ["target wgsl", "refused"],
        ["device interp", "runs"],
    ]
    assert not report.holds and report.to_json()["version"] == 1
    assert audit(double, targets="ptx").holds


def test_an_audit_of_a_device():
    report = audit(devices=["cpu"])
    table = rows(shown(report))
    assert report.holds and table[0] == ["Device", "cpu"] and ["f64", "host"] in table


@pytest.mark.parametrize(
    ("kernels", "named"),
    [(["double"], {}), ([], {"targets": ["c"]}), ([], {"devices": ["abacus"]}), ([], {"block": 8})],
)
def test_an_audit_refuses_bad_input(kernels, named):
    with pytest.raises(sk.LaunchError, match="audit: "):
        audit(*kernels, **named)
