"""Chromium as a device: the playground's own backend, with a page that no one looks at."""

import functools
from typing import Any

from surak.drivers.base import Cached
from surak.drivers.gpu.compiling import Rejected, blaming
from surak.playground import browser
from surak.targets.gpu import Code
from surak_conformance import toolchain
from surak_conformance.browser import NAME
from surak_conformance.browser.page import Page

_DESCRIPTION = "our WGSL, in Chromium on its software renderer; not a GPU"


@functools.cache
def page() -> Page:
    """The one that this process uses. It starts when it is first asked for."""
    made = Page()
    made.ask("start")
    return made


class Browser(browser.Browser):
    def __init__(self) -> None:
        super().__init__(NAME, _DESCRIPTION, _dispatch)

    def driver(self) -> str:
        return f"{_DESCRIPTION}; {toolchain.TOOLS['chromium'].version()}"

    def load(self, code: Code, cached: Cached) -> Code:
        with blaming(code.kernel, "wgsl"):
            check(code.text)
        return code


def _dispatch(request: dict[str, Any]) -> Any:
    return page().ask("launch", **request)["buffers"]


def check(text: str) -> None:
    """Raises `Rejected`, with Chromium's words."""
    if log := page().ask("compile", text=text).get("rejected"):
        raise Rejected("Chromium", log)
