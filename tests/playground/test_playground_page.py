"""Both forms of the page, in Chromium: with its server, and exported, with Surak under Pyodide."""

import functools
import http.server
import os
import threading

import pytest
from asking import DOUBLE, ENDLESS, program
from playwright.sync_api import expect, sync_playwright

import breadth
import tools
from surak.playground import course, export
from surak.playground.server import Server
from surak_conformance import toolchain
from surak_conformance.browser.keeper import FLAGS

expect.set_options(timeout=120_000)

HOSTILE = "<img src=x onerror=document.title=1>"
PIXEL = "(c, [x, y]) => [...c.getContext('2d').getImageData(x, y, 1, 1).data]"
DESKTOP, PHONE = {"width": 1400, "height": 900}, {"width": 360, "height": 740}


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def exported(folder):
    """Beneath a path of its own, as a host of many sites has it."""
    tools.require("npm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SURAK_CACHE_DIR", os.fspath(tools.INSTALLED / "pyodide"))
        export.export(folder / "site")
    server = http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=folder)
    )
    return server, f"http://127.0.0.1:{server.server_port}/site/"


@pytest.fixture(params=["served", "exported"])
def page(request, tmp_path):
    """One test for each form, since Chromium and Pyodide are slow to start."""
    tools.require("chromium")
    server, address = (
        exported(tmp_path) if request.param == "exported" else ((s := Server(0)), s.address)
    )
    threading.Thread(target=server.serve_forever, args=[0.05]).start()
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=toolchain.chromium(), args=FLAGS)
            page, troubles = browser.new_page(viewport=DESKTOP), []
            page.set_default_timeout(120_000)
            page.on("pageerror", troubles.append)
            page.on("console", lambda said: said.type == "error" and troubles.append(said.text))
            page.context.on(
                "request", lambda r: r.url.startswith((address, "data:")) or troubles.append(r.url)
            )
            page.goto(address)
            yield page
            assert troubles == []
    finally:
        server.shutdown()
        server.server_close()


def settle(page, *names):
    for name in names:
        expect(page.locator(f"#{name}")).not_to_have_class("stale")
    expect(page.locator("#stop")).to_be_disabled()


def enter(page, text):
    page.locator(".cm-content").focus()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(text)


def run(page):
    page.click("#run")
    settle(page, "output")
    return page.locator("#output")


def turn_to(page, name):
    page.click(f'nav a[href="#{name}"]')
    expect(page.locator("nav [aria-current]")).to_have_attribute("href", f"#{name}")


def the_sample_is_proved_and_drawn_by_the_gpu(page):
    settle(page, "verdicts", "listings")
    expect(page.locator(".verdict.proved")).to_have_count(10)
    output = run(page)
    expect(output.locator(".agreed")).to_contain_text("ran on WebGPU")
    inside, outside = (output.locator("canvas").evaluate(PIXEL, at) for at in ([200, 100], [0, 0]))
    assert min(inside) > 200 and max(outside[:3]) < 60
    output.get_by_text("Plot").click()
    assert len(output.locator("polyline").get_attribute("points").split()) > 600
    output.get_by_text("Numbers").click()
    expect(output.locator("tr").nth(100).locator("td").last).to_have_text("24")


def code_stands_side_by_side(page):
    page.get_by_label("Metal").check()
    listings = page.locator(".listing")
    expect(listings).to_contain_text([".entry", "__global__", "@compute", "metal_stdlib"])
    assert len({listing.bounding_box()["y"] for listing in listings.all()}) == 1


def an_error_is_underlined_as_one_types(page):
    enter(page, program(DOUBLE))
    settle(page, "verdicts")
    page.keyboard.type("😀 = oops")
    expect(page.locator("#verdicts")).to_have_class("stale")
    expect(page.locator(".cm-lintRange-error")).to_have_text("😀")
    enter(page, program(DOUBLE, 'print("😀", oops)').replace("@sk.kernel", "@sk.func"))
    expect(page.locator(".cm-lintRange-error")).to_have_text("oops")


def typed_text_stays_text(page):
    kernel = f"""
        @sk.kernel
        def k(x: Array[f32]):
            assert x[0] == 0, "{HOSTILE}"
            print("{HOSTILE}")
    """
    enter(page, program(kernel, "k.over(1)(np.zeros(1, f32))\nk.over(1)(np.ones(1, f32))"))
    settle(page, "listings")
    output = run(page)
    for place in (
        output.locator(".printed"),
        output.locator(".problem"),
        page.locator("#verdicts"),
    ):
        expect(place).to_contain_text(HOSTILE)
    assert page.locator("img:not(.cm-widgetBuffer)").count() == 0


def a_wide_shift_means_the_same_where_pointers_are_narrow(page):
    kernel = "@sk.kernel\ndef k(x: Array[sk.i64]):\n    x[0] <<= x[1]"
    enter(page, program(kernel, "k.over(1)(np.array([5, 2**32], sk.i64))"))
    output = run(page)
    expect(output.locator(".numbers li").first).to_have_text("00")
    expect(output.locator(".agreed")).to_contain_text("identical")


def pictures_are_true_to_odd_values(page):
    kernel = """
        @sk.kernel
        def k(line: Array[f32], rgb: sk.Array3[f32]):
            line[2] /= 0.0
            rgb[0, 0, 0] = 1.01
        k.over(1)(np.ones(40, f32), np.full((4, 4, 3), 0.4, f32))
        print(oops)
    """
    enter(page, program(kernel))
    output = run(page)
    expect(output.locator("polyline")).to_have_count(2)
    assert output.locator("canvas").evaluate(PIXEL, [0, 0]) == [255, 102, 102, 255]
    expect(page.locator(".cm-lintRange-error")).to_have_text("oops")


def a_race_is_drawn(page):
    turn_to(page, "mending-a-race")
    expect(page.locator(".race .clash")).to_have_text(["W", "R"])
    expect(page.locator(".race .phase")).to_have_text(["from the start", "after barrier 1"])
    expect(page.locator(".cm-lintRange-error")).to_have_text(["tile[t]", "tile[t - step]"])


def it_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(DESKTOP)


def lessons_for(page):
    """With a server, the tests of the service have marked them all already."""
    names = list(course.lessons())
    return names if "/site/" in page.url or breadth.is_campaign else names[:2]


def each_start_fails_and_each_solution_passes_and_runs(page):
    for name in lessons_for(page):
        turn_to(page, name)
        page.click("#mark")
        settle(page, "marks")
        expect(page.locator("#marks h2")).to_have_text("Not passed yet")
        page.click("summary")
        page.get_by_text("Show the solution").click()
        page.click("#mark")
        settle(page, "marks")
        assert page.inner_text("#marks h2") == "Passed", page.inner_text("#marks")
        assert run(page).locator(".agreed").count() == 1, page.inner_text("#output")
    expect(page.locator("nav .passed")).to_have_count(len(lessons_for(page)))


def reset_can_be_undone(page):
    turn_to(page, "scratch")
    enter(page, "# mine")
    page.click("#reset")
    expect(page.locator(".cm-content")).to_contain_text("mandelbrot")
    page.locator(".cm-content").press("ControlOrMeta+z")
    expect(page.locator(".cm-content")).to_have_text("# mine")


def stop_ends_an_endless_kernel(page):
    enter(page, program(ENDLESS))
    settle(page, "listings")
    page.click("#run")
    expect(page.locator("#status")).to_have_text("Running…")
    page.wait_for_timeout(200)  # for the request to be on its way
    page.click("#stop")
    expect(page.locator("#output")).to_have_text("Stopped.")


def endless_work_that_is_not_wanted_is_ended(page):
    with page.expect_request(lambda request: "spin" in (request.post_data or "")):
        enter(page, program(ENDLESS, "spin.over(1)(np.ones(1, i32))"))
    enter(page, program(DOUBLE))
    expect(page.locator("#verdicts")).to_contain_text("double", timeout=15_000)


def a_site_that_lacks_python_says_so(page):
    other = page.context.browser.new_page()
    other.context.route("**/pyodide.asm.wasm", lambda route: route.fulfill(status=404))
    other.goto(page.url)
    expect(other.locator("#verdicts")).to_contain_text("is missing from the site", timeout=15_000)
    other.close()


def a_draft_outlasts_a_reload_and_runs_with_no_gpu(page):
    enter(page, program(DOUBLE, "x = np.arange(3, dtype=f32)\ndouble.over(3)(x)"))
    page.add_init_script("delete Navigator.prototype.gpu")
    page.reload()
    output = run(page)
    expect(output.locator(".launches")).to_contain_text("ran on the interpreter")
    expect(output.locator(".numbers li")).to_have_text(["00.0", "12.0", "24.0"])
    expect(page.locator("nav .passed")).to_have_count(len(lessons_for(page)))


def test_a_visit(page):
    the_sample_is_proved_and_drawn_by_the_gpu(page)
    code_stands_side_by_side(page)
    an_error_is_underlined_as_one_types(page)
    typed_text_stays_text(page)
    a_wide_shift_means_the_same_where_pointers_are_narrow(page)
    pictures_are_true_to_odd_values(page)
    a_race_is_drawn(page)
    it_fits_a_phone(page)
    each_start_fails_and_each_solution_passes_and_runs(page)
    reset_can_be_undone(page)
    if "/site/" in page.url:
        a_site_that_lacks_python_says_so(page)
    else:  # Pyodide would be slow to start again
        endless_work_that_is_not_wanted_is_ended(page)
    stop_ends_an_endless_kernel(page)
    a_draft_outlasts_a_reload_and_runs_with_no_gpu(page)
