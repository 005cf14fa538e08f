"""Writing tables that are safe to open in a spreadsheet."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari_saliency.core.files import PathLike, atomic_write

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table atomically, without its index.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, in
    cells and in the header. Numbers are left alone. A file that is not plain ASCII
    starts with a byte-order mark, without which Excel misreads it.
    """
    safe = frame.rename(columns=_as_text)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_as_text))
    text = safe.to_csv(index=False, lineterminator="\r\n")
    with atomic_write(path) as file:
        file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _as_text(value: object) -> object:
    if isinstance(value, str) and value.lstrip(" \n").startswith(_FORMULA_STARTS):
        return "'" + value
    return value
