"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, tracked
from napari_saliency.core.types import Array

_OTHER_MARK = {".": ",", ",": "."}
_SMALL = ("x", "y", "duration")
"""These stay below 20,000 pixels or milliseconds, so 123,456 has decimals."""
_PADDING = str.maketrans("−", "-", "\"'’")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")


def parse_numbers(
    cells: pd.DataFrame,
    headings: Mapping[str, str],
    decimal: str | None,
    usual: str | None,
    progress: Progress,
) -> pd.DataFrame:
    """Turn columns of text, indexed by line, into floats. A cell without a digit is missing.

    The ``decimal`` mark is the one given, or else the one that the numbers show, or else
    the ``usual`` one. Without any, ``1,234`` could be either and is refused.
    """
    distinct = {role: pd.factorize(cells[role].fillna("").to_numpy(object)) for role in cells}
    if decimal is None:
        texts = {role: "\n".join(values) for role, (_, values) in distinct.items()}
        shown = [mark for mark in ".," if _is_decimal_mark(mark, texts)]
        if len(shown) == 1:
            decimal = shown[0]
        elif not shown and not any("," in text for text in texts.values()):
            decimal = usual
    numbers = {}
    for role in tracked(distinct, progress, "Reading numbers"):
        codes, values = distinct[role]
        parsed = _parse_plain(values, decimal)
        for position in np.flatnonzero(np.isnan(parsed)):
            try:
                parsed[position] = _parse(values[position], decimal, role in _SMALL)
            except SaliencyError as error:
                line = cells.index[np.argmax(codes == position)]
                raise SaliencyError(
                    f"Line {line}, column {headings[role]!r}: {values[position]!r} {error}"
                ) from None
        numbers[role] = parsed[codes]
    return pd.DataFrame(numbers, index=cells.index)


def may_be_thousands(numbers: pd.DataFrame) -> bool:
    """Say whether numbers read with a decimal point may have been written ``1.234`` for 1234."""
    values = np.abs(numbers.filter(_SMALL).select_dtypes(float).to_numpy())
    values = values[np.isfinite(values)]
    could_be = (values >= 1) & (values < 20) & (values.round(3) == values)
    return bool(could_be.any() and not (values[~could_be] % 1).any())


def _is_decimal_mark(mark: str, texts: Mapping[str, str]) -> bool:
    return any(
        mark in text and _decimal_pattern(mark, role in _SMALL).search(text)
        for role, text in texts.items()
    )


def _decimal_pattern(mark: str, is_small: bool) -> re.Pattern[str]:
    """Match ``mark`` where it cannot be separating thousands."""
    large = rf"|(?<=\d\d\d[{mark}])|(?<=[2-9]\d[{mark}])" if is_small else ""
    return re.compile(
        rf"[{mark}](?=\d)(?:(?!\d{{3}}(?!\d))|(?<=\d{{4}}[{mark}])|(?<!\d[{mark}])"
        rf"|(?<=(?<!\d)0[{mark}])|(?<=[{_OTHER_MARK[mark]}]\d{{3}}[{mark}]){large})"
    )


def _parse_plain(values: Array, decimal: str | None) -> Array:
    """Parse what needs no thought, quickly; the rest is NaN."""
    if decimal is None:
        values = np.where([value.isdecimal() for value in values], values, "")
    elif decimal == ",":
        values = np.array(["" if "." in v else v.replace(",", ".") for v in values], object)
    return np.array(pd.to_numeric(values, errors="coerce"), float)


def _parse(cell: str, decimal: str | None, is_small: bool) -> float:
    text = _SPACED_THOUSANDS.sub("", cell.translate(_PADDING).strip())
    if text.startswith("#") or not re.search(r"\d", text):
        return np.nan
    marks = [mark for mark in ".," if mark in text]
    if decimal is None and marks:
        decimal = next((m for m in marks if _decimal_pattern(m, is_small).search(text)), None)
        if decimal is None:
            raise SaliencyError(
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
