"""Running pandas' parser over a table's text, a block on each core."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pandas as pd
from loky import cpu_count
from pandas.api.types import union_categoricals

from napari_saliency.core.progress import Progress
from napari_saliency.io.tables.numbers import MISSING

_BLOCK_BYTES = 2**22
"""A smaller text is not worth threads, and a larger block does not fit the processor's cache."""
_MOST_THREADS = 8
_OPEN_QUOTE = re.compile(rb'"(?<![^\t\n]")(?:[^"\t]|"")*+\t')


class Body(NamedTuple):
    """The rows of a table: those of a UTF-8 ``text`` from the position ``start`` on."""

    text: bytes
    start: int
    delimiter: str
    width: int
    """The number of columns that the header has."""


def parse_cells(
    body: Body, wanted: Sequence[int], floats: Collection[int], decimal: str, progress: Progress
) -> pd.DataFrame:
    """Return a row for each line, with the ``wanted`` columns, in rising order, by position.

    They are categorical text, except for ``floats``, in which anything else is a ValueError.
    If every column of the header is wanted, and no more, a longer line is a ValueError too.
    """
    text, start, delimiter, width = body
    every = range(max(width, wanted[-1] + 1))
    # A first row of words keeps pandas 3.1 from turning categories such as 007 into numbers.
    top = [map(str, every), ("0" if at in floats else "word" for at in every)]
    header = "".join(delimiter.join(cells) + "\n" for cells in top).encode()
    has_quotes = text.find(b'"', start) >= 0
    # Data Viewer leaves the quotation marks of a text bare; they would swallow rows.
    if has_quotes and delimiter == "\t" and _OPEN_QUOTE.search(text, start):
        has_quotes = False
    padded = has_quotes and delimiter != "\t" and f"{delimiter} ".encode() in text

    def parse(block: slice) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(b"".join([header, memoryview(text)[block]])),
            sep=r"\s+" if delimiter == " " else delimiter,
            usecols=None if list(wanted) == list(range(width)) else wanted,
            dtype={str(at): float if at in floats else "category" for at in wanted},
            na_values={str(at): MISSING for at in floats},
            keep_default_na=False,
            decimal=decimal,
            quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
            skip_blank_lines=False,
            skipinitialspace=padded,
            low_memory=block.stop - block.start > 2 * _BLOCK_BYTES,
        )

    if len(text) < _BLOCK_BYTES:
        progress(len(text), len(text), "Reading the table")
        return parse(slice(start, len(text))).set_axis(wanted, axis=1)[1:].reset_index(drop=True)
    threads = min(cpu_count(), _MOST_THREADS)
    rounds = math.ceil(len(text) / threads / _BLOCK_BYTES)
    blocks = list(_blocks(text, start, len(text) // (rounds * threads), has_quotes))
    pool, parts = ThreadPoolExecutor(threads), []
    try:
        for block, part in zip(blocks, pool.map(parse, blocks), strict=True):
            progress(block.stop, len(text), "Reading the table")
            parts.append(part)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    columns = {}
    for at in wanted:
        pieces = [part[str(at)].array[1:] for part in parts]
        columns[at] = np.concatenate(pieces) if at in floats else union_categoricals(pieces)
    return pd.DataFrame(columns, copy=False)


def _blocks(text: bytes, start: int, size: int, has_quotes: bool) -> Iterator[slice]:
    """Divide a text at line ends. One that may be within quotes is no place to do so."""
    while (end := text.find(b"\n", start + size) + 1) and end < len(text):
        if has_quotes and text.count(b'"', start, end) % 2:
            break
        yield slice(start, end)
        start = end
    yield slice(start, len(text))
