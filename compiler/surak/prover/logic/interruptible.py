"""Letting Ctrl-C end a long call into native code.

Z3's own way is to take SIGINT from whoever handles it, and then to answer that it does not know.
Instead the call is made on another thread, and the main one waits where Python can run handlers.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_NAP = 0.05  # seconds; on Windows no signal ends a wait


def call(work: Callable[[], T], cancel: Callable[[], None]) -> T:
    """If a signal's handler raises, `cancel` is called until the work ends, and its result lost."""
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[T] = Future()
    running = threading.Lock()

    def run() -> None:
        try:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        running.release()

    running.acquire()
    try:
        try:
            threading.Thread(target=run, name="surak-solver").start()
        except RuntimeError:  # there are no more threads to be had, or Python is shutting down
            run()
        while not running.acquire(timeout=_NAP):
            pass
    except BaseException:
        while not (outcome.cancel() or outcome.done()):
            cancel()
            running.acquire(timeout=_NAP)
        raise
    return outcome.result()
