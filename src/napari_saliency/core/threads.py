"""Holding BLAS to one thread while other threads use the cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit, _holders = threading.Lock(), ExitStack(), 0
_libraries = cache(ThreadpoolController)  # Finding them takes milliseconds.


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit the whole process, until the last of any overlapping blocks has ended."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
