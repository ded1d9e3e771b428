"""One page in one Chromium, served on the loopback interface, that answers requests in turn."""

import http.server
import json
import queue
import secrets
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from pathlib import Path
from typing import Any

from surak.playground import files
from surak_conformance.toolchain import ToolError, chromium

_HERE = Path(__file__).parent
_SECONDS = 300
_GLANCE = 0.25  # seconds between looks at whether Chromium is still there


class _Server(http.server.ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.path = f"/{secrets.token_hex(16)}"  # which other users of the machine cannot guess
        self.requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def handle_error(self, *_: object) -> None:
        """A connection breaks when Chromium ends, which `Page` reports."""


class _Handler(http.server.BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.path == f"{self.server.path}/webgpu.js":
            self._reply("text/javascript", files.page()["webgpu.js"])
        elif self._is_ours():
            self._reply("text/html", (_HERE / "page.html").read_bytes())

    def do_POST(self) -> None:
        if self._is_ours():
            self.server.answers.put(self.rfile.read(int(self.headers["Content-Length"])))
            self._reply("application/json", self.server.requests.get())

    def log_message(self, *_: object) -> None:
        pass

    def _is_ours(self) -> bool:
        if self.path != self.server.path:
            self.send_error(404)
        return self.path == self.server.path

    def _reply(self, kind: str, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Page:
    """Chromium ends at `close`, or when this is collected, or with this process."""

    def __init__(self) -> None:
        program, self._server, self._lock = chromium(), _Server(), threading.Lock()
        self.address = f"http://127.0.0.1:{self._server.server_port}{self._server.path}"
        threading.Thread(target=self._server.serve_forever, args=(_GLANCE,), daemon=True).start()
        self._log = tempfile.TemporaryFile()
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", _HERE / "keeper.py", program, self.address],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # so that an interrupt does not end it before it has tidied
        )
        self.close = weakref.finalize(self, _close, self._keeper, self._server, self._log)
        self._answer()

    def ask(self, action: str, **request: object) -> dict[str, Any]:
        with self._lock:
            if not self.close.alive:
                raise ToolError("Chromium has been closed")
            self._server.requests.put(json.dumps({"action": action, **request}).encode())
            answer = self._answer()
        if "error" in answer:
            raise ToolError(f"Chromium could not {action}: {answer['error']}")
        return answer

    def _answer(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._wait()))
        except BaseException:  # a late answer must not be taken for the next request's
            self.close()
            raise

    def _wait(self) -> bytes:
        deadline = time.monotonic() + _SECONDS
        while time.monotonic() < deadline:
            try:
                return self._server.answers.get(timeout=_GLANCE)
            except queue.Empty:
                if self._keeper.poll() is not None:
                    self._log.seek(0)
                    last_words = self._log.read()[-1000:].decode(errors="replace")
                    raise ToolError(f"Chromium ended:\n{last_words}") from None
        raise ToolError(f"Chromium gave no answer in {_SECONDS} s")


def _close(keeper: subprocess.Popen[bytes], server: _Server, log: Any) -> None:
    keeper.communicate(b"\n")  # a forked child may hold the pipe open
    server.shutdown()
    server.server_close()
    log.close()
