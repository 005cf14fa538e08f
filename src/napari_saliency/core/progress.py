"""Progress reports and cancellation, without knowing who listens.

A long function takes ``progress`` and calls it several times a second, from the
thread that called the function. A listener cancels the work by raising
:class:`~napari_saliency.core.errors.Cancelled`.
"""

import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[int, int, str], None]
"""``progress(done, total, step)``; ``total`` is 0 where it is not known."""


def silent(done: int, total: int, step: str) -> None:
    """Ignore progress."""


def tracked(items: Collection[T], progress: Progress, step: str) -> Iterator[T]:
    """Yield ``items``, reporting progress before each and after the last."""
    for done, item in enumerate(items):
        progress(done, len(items), step)
        yield item
    progress(len(items), len(items), step)


def heartbeat(progress: Progress, done: int, total: int, step: str) -> Progress:
    """Return a callback for the work on one item, which reports that item's place instead."""
    return lambda *_: progress(done, total, step)


def interruptibly(work: Callable[[], T], progress: Progress, step: str) -> T:
    """Run a library call that reports nothing, so that it can still be cancelled.

    On cancellation the call is left to finish on its own, and its result is dropped.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([future], timeout=0.2).done:
        progress(0, 0, step)
    return future.result()
