"""Running one function over many items: here, on every core, or on a dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from typing import TypeVar

from napari_saliency.core.errors import SaliencyError

T = TypeVar("T")
Work = Callable[[T], None]
Outcomes = Generator[tuple[T, BaseException | None], None, None]
"""Each item as it is finished, with the error that it met, if any."""

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")


def run_here(work: Work[T], items: Iterable[T]) -> Outcomes[T]:
    """Work through the items in this process."""
    for item in items:
        try:
            work(item)
        except Exception as error:
            yield item, error
        else:
            yield item, None


def run_on_cores(
    work: Work[T], items: Iterable[T], workers: int, tick: Callable[[], None]
) -> Outcomes[T]:
    """Work through the items in processes of one thread each, calling ``tick`` meanwhile.

    When a process dies, the items then in hand are tried again singly, so that only one
    which itself kills a process fails.
    """
    waiting = deque(items)
    while waiting:
        suspects: deque[T] = deque()
        for item, error in _run_pool(work, waiting, workers, 2 * workers + 2, tick):
            if isinstance(error, BrokenExecutor):
                suspects.append(item)
            else:
                yield item, error
        while suspects:
            for item, error in _run_pool(work, suspects, 1, 1, tick):
                if isinstance(error, BrokenExecutor):
                    error = SaliencyError("The process working on it died, perhaps out of memory.")
                yield item, error


def run_on_cluster(
    work: Work[T], items: Iterable[T], address: str, tick: Callable[[], None]
) -> Outcomes[T]:
    """Work through the items on dask.distributed, which repeats a lost worker's share."""
    try:
        from distributed import Client
    except ImportError as error:
        advice = "pip install 'napari-saliency[distributed]'"
        raise SaliencyError(f"A scheduler needs dask.distributed: {advice}") from error
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise SaliencyError(f"Cannot reach a dask scheduler at {address}: {error}") from error

    def check() -> None:
        tick()
        if client.status != "running":
            raise SaliencyError(f"The scheduler at {address} was lost. Run again to resume.")

    with client:
        in_hand = max(64, 4 * sum(client.nthreads().values()))
        yield from _feed(client.get_executor(pure=False), work, deque(items), in_hand, check)


def _run_pool(
    work: Work[T], waiting: deque[T], workers: int, in_hand: int, tick: Callable[[], None]
) -> Outcomes[T]:
    # Unlike multiprocessing, loky does not run the user's script again in each process.
    from loky import ProcessPoolExecutor

    threads = {f"{name}_NUM_THREADS": "1" for name in _THREAD_VARIABLES}
    pool = ProcessPoolExecutor(workers, initializer=_follow, initargs=(os.getpid(),), env=threads)
    try:
        yield from _feed(pool, work, waiting, in_hand, tick)
    finally:
        pool.shutdown(kill_workers=True)


def _feed(
    executor: Executor, work: Work[T], waiting: deque[T], in_hand: int, tick: Callable[[], None]
) -> Outcomes[T]:
    """Hand out a few items at a time, until none is left or the executor breaks."""
    running: dict[Future[None], T] = {}
    broken = False
    while running or (waiting and not broken):
        while waiting and not broken and len(running) < in_hand:
            item = waiting.popleft()
            try:
                running[executor.submit(work, item)] = item
            except BrokenExecutor as error:
                broken = True
                yield item, error
        finished, _ = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
        tick()
        for future in finished:
            cancelled = SaliencyError("The scheduler cancelled it.") if future.cancelled() else None
            failure = cancelled or future.exception()
            broken |= isinstance(failure, BrokenExecutor)
            yield running.pop(future), failure


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and end with it even if it is killed."""
    import psutil

    def watch() -> None:
        try:
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
