"""A program that runs Chromium until its own input ends, and then leaves nothing behind.

Its input ends with the process that started it, even one that is killed.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading

FLAGS = (
    "--headless",
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--disable-gpu-watchdog",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-breakpad",
    "--no-first-run",
    # It is to reach the one page, and nothing else.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def keep(program: str, address: str) -> int:
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)  # or it does not start
    with tempfile.TemporaryDirectory(prefix="surak-", ignore_cleanup_errors=True) as home:
        places = dict.fromkeys(("TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), home)
        browser = subprocess.Popen(
            [program, *FLAGS, *as_root, f"--user-data-dir={home}/profile", address],
            stdin=subprocess.DEVNULL,
            env={**os.environ, **places},
            process_group=0,
        )
        threading.Thread(target=_end_with_input, args=(browser.pid,), daemon=True).start()
        status = browser.wait()
        _end(browser.pid)
    return status


def _end_with_input(group: int) -> None:
    os.read(0, 1)
    _end(group)


def _end(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(keep(*sys.argv[1:]))
