"""Ending a command in good order on Ctrl-C, or on the SIGTERM with which a scheduler stops a job."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CANCEL_SECONDS = 5


@contextmanager
def interruptible(cancel: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Either signal calls `cancel`, and ends the block with a KeyboardInterrupt, so that it cleans up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted = threading.Event()

    def try_to_cancel() -> None:
        with suppress(Exception):  # under spark-submit, Ctrl-C ends the JVM too
            cancel()

    def interrupt(*_: object) -> NoReturn:
        interrupted.set()
        # This thread's connection to the JVM is busy with the call that is being interrupted.
        canceller = threading.Thread(target=try_to_cancel, daemon=True)
        canceller.start()
        canceller.join(_CANCEL_SECONDS)
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, interrupt) for number in _SIGNALS}
    try:
        yield
    except Exception:
        if interrupted.is_set():  # then this is a consequence, and not the cause
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
