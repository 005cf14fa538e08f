"""Columns of text. They are categorical, so that each distinct text is handled once."""

import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from napari_saliency.core.types import Array

_SUMMARIES = frozenset({"total", "totals", "sum", "mean", "average", "median", "summe", "gesamt"})
_MOST_SUMMARY_ROWS = 5


def as_texts(values: pd.Series) -> pd.Series:
    """Return any column as categorical text without padding; a missing cell is ''.

    Examples
    --------
    >>> as_texts(pd.Series([1.0, None, 2.5])).tolist(), as_texts(pd.Series([" a", "a"])).tolist()
    (['1', '', '2.5'], ['a', 'a'])
    """
    if is_text(values):
        codes, distinct = values.array.codes, values.cat.categories
    else:
        codes, distinct = pd.factorize(values)
    # A missing cell has the code -1, and so takes the last text.
    return _categorical([*map(_clean, distinct.tolist()), ""], codes, values.index)


def is_text(column: pd.Series) -> bool:
    """Say whether a column that was read is still text."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def same_text(text: str, index: pd.Index) -> pd.Series:
    """Return a column that has one text in every row."""
    values = pd.Categorical.from_codes(np.zeros(len(index), np.int8), [text], validate=False)
    return pd.Series(values, index, copy=False)


def map_texts(texts: pd.Series, function: Callable[[str], str]) -> pd.Series:
    """Return a column of the texts that ``function`` makes of ``texts``."""
    results = [function(text) for text in texts.cat.categories.tolist()]
    return _categorical(results, texts.array.codes, texts.index)


def where_text(texts: pd.Series, test: Callable[[str], object]) -> Array:
    """Mark the rows whose text passes a ``test``."""
    passed = np.array([bool(test(text)) for text in texts.cat.categories.tolist()], bool)
    return passed[texts.array.codes]


def distinct_texts(texts: pd.Series) -> list[str]:
    """Return the texts that occur, in order of appearance, without ''."""
    used = texts.cat.categories.take(pd.unique(texts.array.codes))
    return [text for text in used.tolist() if text]


def to_strings(texts: pd.Series) -> pd.Series:
    """Return categorical text as an ordinary column of strings."""
    strings = pd.Series(texts.cat.categories).astype(str).array
    if len(strings) == 1 and not texts.hasnans:
        return pd.Series(strings.repeat(len(texts)), texts.index, copy=False)
    return pd.Series(strings.take(texts.array.codes, allow_fill=True), texts.index, copy=False)


def is_summary(cells: pd.DataFrame) -> Array:
    """Mark the last rows if their only word is one such as Total, which no other row has."""
    summary = np.zeros(len(cells), bool)
    columns = [cells[column] for column in cells if is_text(cells[column])]
    for row in range(len(cells) - 1, max(len(cells) - 1 - _MOST_SUMMARY_ROWS, 0), -1):
        words = [column for column in columns if str(column.iloc[row])[:1].isalpha()]
        if len(words) != 1 or (word := words[0].iloc[row]).lower().rstrip(":") not in _SUMMARIES:
            break
        summary[row] = (words[0] == word).sum() == 1
    return summary


def _categorical(texts: list[str], codes: Array, index: pd.Index) -> pd.Series:
    merged, distinct = pd.factorize(np.array(texts, object))
    merged = merged.astype(np.min_scalar_type(-len(distinct) - 1))
    # Usually no two texts are alike, and the codes stand. Looking up a million takes a while.
    stand = len(distinct) == len(texts) and codes.min(initial=0) >= 0
    codes = codes.astype(merged.dtype) if stand else merged.take(codes)
    values = pd.Categorical.from_codes(codes, distinct, validate=False)
    return pd.Series(values, index, copy=False)


def _clean(cell: object) -> str:
    if isinstance(cell, str) and cell.isascii() and cell.isalnum():  # As most are.
        return cell
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text
