"""The playground's server, on the loopback interface.

Any site that the user has open can send it requests, so it answers only those that name it as
their host, which a rebound DNS name does not, and whose origin is its own page.
"""

import http.server
import socketserver
from http import HTTPStatus

from surak.playground import caps, files
from surak.playground.worker import Worker

_HEADERS = {
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page itself states the rest
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, port: int, seconds: float = caps.SECONDS) -> None:
        self.worker, self.files = Worker(seconds), files.page()
        super().__init__(("127.0.0.1", port), _Handler)

    def server_bind(self) -> None:
        """Without the look-up of a name that the base class makes."""
        socketserver.TCPServer.server_bind(self)
        self.server_port = self.server_address[1]

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/"

    def server_close(self) -> None:
        self.worker.close()
        super().server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # the page was closed before its answer came
            pass

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        name = self.path.partition("?")[0].removeprefix("/") or "index.html"
        if not self._is_ours(needs_origin=False):
            self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open {self.server.address}")
        elif name not in self.server.files:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._reply(files.TYPES[name.rpartition(".")[2]], self.server.files[name])

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        path, _, name = self.path.partition("?")
        if not self._is_ours(needs_origin=True):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif path == "/stop":
            self.server.worker.end("Stopped.", name)
            self._reply("application/json", b"{}")
        elif path != "/ask":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not (length.isascii() and length.isdigit()):
            self.send_error(HTTPStatus.LENGTH_REQUIRED)
        elif float(length) > caps.REQUEST_BYTES:  # `int` refuses thousands of digits
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            request = self.rfile.read(int(float(length)))
            self._reply("application/json", self.server.worker.ask(request, name))

    def _is_ours(self, *, needs_origin: bool) -> bool:
        port = "" if self.server.server_port == 80 else f":{self.server.server_port}"
        hosts, origins = self.headers.get_all("Host", []), self.headers.get_all("Origin", [])
        if hosts not in ([f"127.0.0.1{port}"], [f"localhost{port}"]):
            return False
        return origins == [f"http://{hosts[0]}"] or not (origins or needs_origin)

    def _reply(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        for name, value in {**_HEADERS, "Content-Type": kind, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
