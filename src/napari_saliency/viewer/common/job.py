"""Work on a thread of its own, which can be watched and cancelled."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from napari_saliency.core.errors import Cancelled
from napari_saliency.core.progress import Progress

T = TypeVar("T")


class Job(Generic[T]):
    """Run ``work(progress)`` in the background, once the job ``after`` has ended.

    Notes
    -----
    The thread touches no Qt object: a widget polls :attr:`latest` and :attr:`outcome`.
    Whatever is closed or deleted meanwhile, nothing is left to call into it.
    """

    def __init__(self, work: Callable[[Progress], T], after: "Job | None" = None) -> None:
        self.latest = (0, 0, "Working")
        """The last progress report."""
        self.outcome: Future[T] = Future()
        self._cancelled = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(work, after), name="saliency")
        self._thread.start()

    def cancel(self) -> None:
        """Stop the work at its next progress report."""
        self._cancelled.set()

    def join(self) -> None:
        """Wait until the thread has ended."""
        self._thread.join()

    def _run(self, work: Callable[[Progress], T], after: "Job | None") -> None:
        if after:
            after.join()
        try:
            self._report(*self.latest)
            self.outcome.set_result(work(self._report))
        except Exception as error:
            self.outcome.set_exception(error)

    def _report(self, done: int, total: int, step: str) -> None:
        if self._cancelled.is_set() or not threading.main_thread().is_alive():
            raise Cancelled
        self.latest = (done, total, step)
