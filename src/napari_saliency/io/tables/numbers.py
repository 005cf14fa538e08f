"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Array
from napari_saliency.io.tables.headings import MILLISECONDS, UNIT_SPELLINGS

MISSING = ("", " ", ".", "-", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "#N/A")
"""What programs write where there is no number."""

_OTHER_MARK = {".": ",", ",": "."}
_PADDING = str.maketrans("−", "-", "\"'’")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\W\d]+|%|°)\.?")
_CLOCK_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d([.,]\d+)?(Z| ?[+-]\d\d:?\d\d)?")


class AmbiguousNumberError(SaliencyError):
    """A number such as ``1,234`` could have decimals or thousands."""


class Numbers(NamedTuple):
    """A column of numbers, and the unit that its cells state, or ''."""

    values: Array
    unit: str = ""


def parse_numbers(texts: pd.Series, heading: str, decimal: str | None, is_small: bool) -> Numbers:
    """Turn categorical text, indexed by line, into floats. A cell without a digit is missing.

    Without a ``decimal`` mark, ``1,234`` could mean two things and is refused. A column that
    ``is_small`` stays below 20,000, as pixels and durations do, so its 123,456 has decimals.
    Any other may hold times of day, which become milliseconds.
    """
    codes, used = pd.factorize(texts.cat.codes.to_numpy())
    cells = texts.cat.categories.to_numpy(object)[used]
    if not is_small and any(map(is_clock_time, cells[:2])):
        return Numbers(_parse_clock_times(cells, heading)[codes], "ms")
    values = _parse_plain(cells, decimal)
    units = np.full(len(cells), "", object)
    for at in np.flatnonzero(np.isnan(values)):
        number, units[at] = _split_cell(cells[at])
        try:
            values[at] = _parse(number, decimal, is_small)
        except SaliencyError as error:
            line = texts.index[np.argmax(codes == at)]
            raise type(error)(f"Line {line}, column {heading!r}: {cells[at]!r} {error}") from None
    stated = sorted(set(units) - {""})
    if len(stated) < 2:
        return Numbers(values[codes], "".join(stated))
    if not set(units[~np.isnan(values)]) <= set(MILLISECONDS):
        raise SaliencyError(f"The column {heading!r} mixes units: {', '.join(stated)}.")
    return Numbers((values * [MILLISECONDS.get(unit, 1) for unit in units])[codes], "ms")


def is_clock_time(cell: str) -> bool:
    """Say whether a cell is a time of day, such as ``10:04:31.250``, after an ISO date or not."""
    return bool(_CLOCK_TIME.fullmatch(cell))


def is_numeric(cell: str) -> bool:
    """Say whether a cell is a number, with or without a unit, or a time of day."""
    try:
        return is_clock_time(cell) or not np.isnan(_parse(_split_cell(cell)[0], None, False))
    except SaliencyError as error:
        return isinstance(error, AmbiguousNumberError)


def shown_decimal_mark(small: Iterable[str], large: Iterable[str]) -> str | None:
    """Return the one decimal mark that the cells of small and of large numbers show, if any."""
    texts: Mapping[bool, str] = {True: "\n".join(small), False: "\n".join(large)}
    shown = [
        mark
        for mark in ".,"
        if any(_decimal_pattern(mark, is_small).search(text) for is_small, text in texts.items())
    ]
    return shown[0] if len(shown) == 1 else None


def may_be_thousands(small: Array) -> bool:
    """Say whether numbers read with a decimal point may have been written ``1.234`` for 1234."""
    values = np.abs(small[np.isfinite(small)])
    could_be = (values >= 1) & (values < 20) & (values.round(3) == values)
    return bool(could_be.any() and not (values[~could_be] % 1).any())


def are_plain_numbers(cells: Iterable[str], decimal: str) -> bool:
    """Say whether cells are numbers or missing. Codes such as 007 and long ids are not numbers."""
    number = re.compile(
        rf"[+-]?(0|[1-9]\d{{0,14}}|(?=[{decimal}]))([{decimal}]\d+)?([eE][+-]?\d+)?"
    )
    present = [cell for cell in cells if cell not in MISSING]
    return bool(present) and all(map(number.fullmatch, present))


def _decimal_pattern(mark: str, is_small: bool) -> re.Pattern[str]:
    """Match ``mark`` where it cannot be separating thousands."""
    large = rf"|(?<=\d\d\d[{mark}])|(?<=[2-9]\d[{mark}])" if is_small else ""
    return re.compile(
        rf"[{mark}](?=\d)(?:(?!\d{{3}}(?!\d))|(?<=\d{{4}}[{mark}])|(?<!\d[{mark}])"
        rf"|(?<=(?<!\d)0[{mark}])|(?<=[{_OTHER_MARK[mark]}]\d{{3}}[{mark}]){large})"
    )


def _parse_plain(cells: Array, decimal: str | None) -> Array:
    """Parse what needs no thought, quickly; the rest is NaN."""
    if decimal is None:
        cells = np.array([cell if cell.isdecimal() else "" for cell in cells], object)
    elif decimal == ",":
        cells = np.array(["" if "." in cell else cell.replace(",", ".") for cell in cells], object)
    return np.array(pd.to_numeric(cells, errors="coerce"), float)


def _parse_clock_times(cells: Array, heading: str) -> Array:
    texts = pd.Series(cells).replace({",": ".", r"^(?=\d\d?:)": "1970-01-01 "}, regex=True)
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if len(wrong := cells[times.isna() & texts.str.contains(r"\d")]):
        raise SaliencyError(f"The column {heading!r} holds times of day, but also {wrong[0]!r}.")
    return ((times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(milliseconds=1)).to_numpy()


def _split_cell(cell: str) -> tuple[str, str]:
    """Return the number and the unit of a cell such as ``210 ms``."""
    found = _WITH_UNIT.fullmatch(cell)
    unit = UNIT_SPELLINGS.get(found[2].casefold(), "") if found else ""
    return (found[1], unit) if found and unit else (cell, "")


def _parse(cell: str, decimal: str | None, is_small: bool) -> float:
    text = _SPACED_THOUSANDS.sub("", normalize("NFKC", cell).translate(_PADDING).strip())
    if text.startswith("#") or not re.search(r"\d", text):
        return np.nan
    if text.startswith("(") and text.endswith(")"):  # As accountants' formats show a negative.
        text = "-" + text[1:-1]
    marks = [mark for mark in ".," if mark in text]
    if decimal is None and marks:
        decimal = next((m for m in marks if _decimal_pattern(m, is_small).search(text)), None)
        if decimal is None:
            raise AmbiguousNumberError(
                "could have decimals or thousands. Give the decimal mark, or retype it."
            )
    decimal = decimal or "."
    thousands = _OTHER_MARK[decimal]
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d*)?", text):
        text = text.replace(thousands, "")
    try:
        return float(text.replace(thousands, "?").replace(decimal, "."))
    except ValueError:
        raise SaliencyError("is not a number.") from None
