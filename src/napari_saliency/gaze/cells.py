"""From a sheet's cells to rows of clean text and numbers, whatever the table is about."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.gaze.numbers import may_be_thousands, parse_numbers
from napari_saliency.gaze.sheets import Sheet
from napari_saliency.gaze.vendors import NUMBERS

_SUMMARIES = frozenset({"total", "totals", "sum", "mean", "average", "median", "summe", "gesamt"})


def read_rows(sheet: Sheet, decimal: str | None, progress: Progress) -> pd.DataFrame:
    """Return the rows that hold anything, with text stripped; :func:`with_numbers` comes next."""
    header = sheet.header
    rows = _read_cells(sheet, decimal, progress)
    rows = rows[rows.notna().any(axis=1)]
    numbers = [role for role in rows if role in NUMBERS]
    for role in rows.columns.difference(numbers):
        rows[role] = map_texts(rows[role], _clean)
    if rows["x"].dtype == object:  # Files that were joined repeat their header.
        rows = rows[rows["x"] != header.cells[header.positions["x"]]]
    return rows


def with_numbers(
    sheet: Sheet, rows: pd.DataFrame, decimal: str | None, progress: Progress
) -> pd.DataFrame:
    """Check the rows that were kept, and turn the numbers that are still text into floats."""
    if (long := rows["overflow"] != "").any():
        raise SaliencyError(
            f"Line {long.idxmax()} has more cells than the header. "
            f"Is there a {sheet.delimiter!r} in a number or a name, without quotes?"
        )
    if texts := [role for role in rows if role in NUMBERS and rows[role].dtype == object]:
        headings = {role: sheet.header.heading(role) for role in texts}
        usual = "." if sheet.delimiter == "," else None
        rows = rows.assign(**parse_numbers(rows[texts], headings, decimal, usual, progress))
    return rows


def _read_cells(sheet: Sheet, decimal: str | None, progress: Progress) -> pd.DataFrame:
    """Read plain numbers the quick way, and leave all others as text."""
    try:
        with suppress(ValueError):
            cells = sheet.read(progress, decimal or ".")
            if decimal or sheet.delimiter == "," or not may_be_thousands(cells):
                return cells
        return sheet.read(progress)
    except pd.errors.ParserError as error:
        raise SaliencyError(f"A quotation mark is never closed ({error}).") from error


def is_summary(rows: pd.DataFrame) -> Array:
    """Mark the last rows if they are labelled only as a total or a mean."""
    summary = np.zeros(len(rows), bool)
    labels = rows[[role for role in rows if role not in NUMBERS]].tail(5).to_numpy()
    for back, cells in enumerate(labels[::-1], 1):
        if "".join(cells).lower().rstrip(":") not in _SUMMARIES:
            break
        summary[-back] = True
    return summary & ~summary.all()


def _clean(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def map_texts(cells: pd.Series, function: Callable[[str], object]) -> pd.Series:
    """Call ``function`` once for each distinct text; a missing cell is ''."""
    codes, distinct = pd.factorize(cells.to_numpy(object))
    results = np.array([function(text) for text in (*distinct, "")], object)
    return pd.Series(results[codes], cells.index, object)
