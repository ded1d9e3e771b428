"""`surak playground`."""

import contextlib
import errno
import signal
import threading
import webbrowser
from pathlib import Path

from surak.cli.loading import BadInput
from surak.playground import export
from surak.playground.server import Server

_USUAL_PORT = 8741  # the same each time, as a browser keeps one's drafts by it


def run_playground(port: int | None, opens_browser: bool) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), _listening(port) as server:
        print(f"The playground is at {server.address}  (Ctrl-C stops it)", flush=True)
        if opens_browser:  # on another thread, since a browser in a terminal does not return
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.serve_forever()
    return 0


def _listening(port: int | None) -> Server:
    try:
        return Server(_USUAL_PORT if port is None else port)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listening(0)
        remedy = "Name another with --port, or 0 for any that is free."
        raise BadInput(f"the port cannot be used: {error.strerror}. {remedy}") from None


def run_export(folder: Path) -> int:
    try:
        size = export.export(folder)
    except (export.ExportError, OSError) as error:
        raise BadInput(f"the site was not written: {error}") from None
    print(f"Wrote the site to {folder} ({size / 2**20:.0f} MiB). Serve it as static files.")
    return 0
