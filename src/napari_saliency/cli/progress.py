"""Progress reports as a bar on the terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from napari_saliency.core.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Give a ``progress`` callback that draws one bar on standard error.

    The bar restarts at each new step. In a log file it is redrawn only every ten seconds.
    """
    bar: tqdm | None = None

    def report(done: int, total: int, step: str) -> None:
        nonlocal bar
        if bar is None:
            bar = tqdm(desc=step, total=total or None, unit="", dynamic_ncols=True)
            bar.mininterval, bar.miniters = (0.1 if sys.stderr.isatty() else 10), 0
        elif step != bar.desc or (total or None) != bar.total or done < bar.n:
            bar.desc, bar.total = step, total or None
            bar.reset()
        bar.update(done - bar.n)

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()
