"""The process that answers the server's requests, a line each, and the server's hold on it."""

import contextlib
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading

from surak.playground import caps

_CACHE_MEGABYTES = 32


class Worker:
    """It starts when it is needed, and again after it has been ended."""

    def __init__(self, seconds: float = caps.SECONDS) -> None:
        self._seconds = seconds
        self._cache = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()
        self._asked = self._why_ended = ""

    def ask(self, request: bytes, name: str = "") -> bytes:
        with self._turn:
            self._asked = name
            if self._process and self._process.poll() is not None:  # it died while it was idle
                self._discard()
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
            if answer.endswith(b"\n"):
                return answer
            self._discard()
            return json.dumps({"failure": self._why_ended}).encode()

    def end(self, why: str, name: str = "") -> None:
        """End the request that is under way, if there is one. With a name, only if it has that."""
        if self._turn.locked() and name in ("", self._asked) and (process := self._process):
            self._why_ended = why
            process.kill()
            process.wait()

    def close(self) -> None:
        self.end("The server has stopped.")
        with self._turn:
            self._discard()

    def _start(self) -> subprocess.Popen[bytes]:
        self._cache = tempfile.mkdtemp(prefix="surak-")
        settings = {k: v for k, v in os.environ.items() if not k.startswith("SURAK_")}
        settings |= {"SURAK_CACHE_DIR": self._cache, "SURAK_CACHE_MB": str(_CACHE_MEGABYTES)}
        settings["OPENBLAS_NUM_THREADS"] = "1"  # each would take address space from the cap
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, self._cache],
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
            shutil.rmtree(self._cache, ignore_errors=True)


def _listen(requests: queue.SimpleQueue[bytes], cache: str) -> None:
    """The input ends when the server does, however that was, and whatever is under way here."""
    for line in sys.stdin.buffer:
        requests.put(line)
    shutil.rmtree(cache, ignore_errors=True)
    os._exit(0)


def _serve(cache: str) -> None:
    from surak.playground.service import Service

    if sys.platform == "linux":
        import resource

        most = resource.getrlimit(resource.RLIMIT_AS)[1]
        cap = caps.MEMORY_BYTES if most < 0 else min(most, caps.MEMORY_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    service, requests = Service(), queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=[requests, cache], daemon=True).start()
    while True:
        answer = service.answer(requests.get().decode(errors="replace"))
        with contextlib.suppress(BrokenPipeError):  # the listener has yet to clear up
            sys.stdout.buffer.write(answer.encode() + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
