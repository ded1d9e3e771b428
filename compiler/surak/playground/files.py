"""The page's own files, which the server serves and an export copies."""

import json
from importlib import resources

from surak.playground import caps, course
from surak.runtime.emit import TARGETS

TYPES = {
    "html": "text/html; charset=utf-8",
    "css": "text/css; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "svg": "image/svg+xml",
    "txt": "text/plain; charset=utf-8",
}


def page(packages: list[str] | None = None) -> dict[str, bytes]:
    """With `packages`, the page runs Surak itself, from these archives."""
    folder = resources.files(__package__).joinpath("page")
    files = {f.name: f.read_bytes() for f in folder.iterdir() if f.name.rpartition(".")[2] in TYPES}
    settings = {
        "packages": packages,
        "seconds": caps.SECONDS,
        "targets": TARGETS,
        "lessons": course.outline(),
        "sample": files.pop("sample.txt").decode(),
    }
    return files | {"settings.js": f"export default {json.dumps(settings)};\n".encode()}
