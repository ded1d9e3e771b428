"""The process that answers the server's requests, a line each, and the server's hold on it."""

import contextlib
import faulthandler
import json
import os
import subprocess
import sys
import tempfile
import threading

from surak.playground import caps

_CACHE_MEGABYTES = 32
_GRACE = 5  # seconds after which a worker whose server has gone ends itself


class Worker:
    """It starts when it is needed, and again after it has been ended."""

    def __init__(self, seconds: float = caps.SECONDS) -> None:
        self._seconds = seconds
        self._cache = tempfile.TemporaryDirectory(prefix="surak-", ignore_cleanup_errors=True)
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()
        self._why_ended = ""

    def ask(self, request: bytes) -> bytes:
        with self._turn:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            self._why_ended = "The worker ended, perhaps for lack of memory."
            too_long = f"This took more than {self._seconds:g} s. Is there a loop that never ends?"
            timer = threading.Timer(self._seconds, self.end, [too_long])
            timer.start()
            try:
                # A line break in JSON is only ever white space.
                process.stdin.write(request.replace(b"\n", b" ") + b"\n")
                process.stdin.flush()
                answer = process.stdout.readline()
            except OSError:
                answer = b""
            timer.cancel()
            timer.join()
            if not answer.endswith(b"\n") or process.returncode is not None:
                self._discard()
            return (
                answer
                if answer.endswith(b"\n")
                else json.dumps({"failure": self._why_ended}).encode()
            )

    def end(self, why: str) -> None:
        """End the request that is under way, if there is one."""
        if self._turn.locked() and (process := self._process):
            self._why_ended = why
            process.kill()
            process.wait()

    def close(self) -> None:
        self.end("The server has stopped.")
        with self._turn:
            self._discard()
            self._cache.cleanup()

    def _start(self) -> subprocess.Popen[bytes]:
        settings = {k: v for k, v in os.environ.items() if not k.startswith("SURAK_")}
        settings |= {"SURAK_CACHE_DIR": self._cache.name, "SURAK_CACHE_MB": str(_CACHE_MEGABYTES)}
        settings["OPENBLAS_NUM_THREADS"] = "1"  # each would take address space from the cap
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self._seconds + _GRACE)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=settings,
            start_new_session=True,  # Ctrl-C is for the server, which ends this in turn
        )

    def _discard(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            with contextlib.suppress(OSError), process:
                pass


def _serve(seconds: float) -> None:
    from surak.playground.service import Service

    if sys.platform == "linux":
        import resource

        most = resource.getrlimit(resource.RLIMIT_AS)[1]
        cap = caps.MEMORY_BYTES if most < 0 else min(most, caps.MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    service = Service()
    for line in sys.stdin.buffer:
        faulthandler.dump_traceback_later(seconds, exit=True)
        answer = service.answer(line.decode(errors="replace"))
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.buffer.write(answer.encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]))
