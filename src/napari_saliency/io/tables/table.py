"""A table whose header is known, in a text or in a DataFrame, and the reading of its cells."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress
from napari_saliency.io.tables.cells import (
    as_texts,
    distinct_texts,
    is_text,
    where_text,
)
from napari_saliency.io.tables.numbers import (
    Numbers,
    are_plain_numbers,
    may_be_thousands,
    parse_numbers,
    shown_decimal_mark,
)
from napari_saliency.io.tables.parse import Body, parse_cells
from napari_saliency.io.tables.text import first_lines

_PREVIEW_ROWS = 8
_NO_TEXT = ("", ".", "n/a", "NA", "#N/A")


class Columns(NamedTuple):
    """The positions of the columns to read, by what they hold."""

    texts: Collection[int] = ()
    small: Collection[int] = ()
    """Numbers below 20,000, such as pixels; that settles what 123,456 means."""
    large: Collection[int] = ()
    """Any other numbers."""
    unknown: Collection[int] = ()


class Table(ABC):
    """Headings and rows. :meth:`read` them, keep the rows that matter, then convert columns."""

    headings: list[str]
    title = ""
    """The lines above the header."""
    decimal: str | None = None
    """The decimal mark, if the user gave one or the cells that were read show it."""

    @abstractmethod
    def preview(self) -> pd.DataFrame:
        """Return the first rows under their headings, to show to a user."""

    @abstractmethod
    def read(self, columns: Columns, progress: Progress) -> pd.DataFrame:
        """Return the rows that hold anything, by line, with columns named by position.

        Text is categorical, and so are numbers that are not written plainly.
        """

    def numbers(self, cells: pd.DataFrame, columns: Columns) -> dict[int, Numbers]:
        """Return the ``small`` and ``large`` columns of the rows that were kept, as floats."""
        wanted = [*columns.small, *columns.large]
        texts = {at: distinct_texts(cells[at]) for at in wanted if is_text(cells[at])}
        small, large = (
            [text for at in kind for text in texts.get(at, ())]
            for kind in (columns.small, columns.large)
        )
        self.decimal = self.decimal or shown_decimal_mark(small, large)
        decimal = self.decimal or self._usual_decimal(small + large)
        return {
            at: parse_numbers(cells[at], self.headings[at], decimal, at in columns.small)
            if at in texts
            else Numbers(cells[at].to_numpy(float, na_value=np.nan))
            for at in wanted
        }

    @abstractmethod
    def variable(self, cells: pd.DataFrame, at: int) -> pd.Series:
        """Return a column of unknown meaning, in the type that suits it."""

    def _usual_decimal(self, cells: list[str]) -> str | None:
        return None if any("," in cell for cell in cells) else "."


class FrameTable(Table):
    """A DataFrame, which is read as its file would be. Its rows count as lines from 1."""

    def __init__(self, frame: pd.DataFrame) -> None:
        # Results of groupby and set_index keep columns in the index.
        named = [name for name in frame.index.names if name is not None and name not in frame]
        self._frame = frame.reset_index(named) if named else frame
        self.headings = [str(heading).strip() for heading in self._frame.columns]

    def preview(self) -> pd.DataFrame:
        """Return the first rows."""
        return self._frame.head(_PREVIEW_ROWS)

    def read(self, columns: Columns, progress: Progress) -> pd.DataFrame:
        """Return the columns."""
        frame = self._frame.set_axis(pd.RangeIndex(1, len(self._frame) + 1))
        cells = {at: frame.iloc[:, at] for kind in columns for at in kind}
        for at in (*columns.small, *columns.large):
            if cells[at].dtype.kind in "mM":
                zero = pd.Timestamp(0, tz=cells[at].dt.tz) if cells[at].dtype.kind == "M" else None
                elapsed = cells[at] if zero is None else cells[at] - zero
                cells[at] = elapsed / pd.Timedelta(milliseconds=1)
                self.headings[at] += " [ms]"
            elif cells[at].dtype.kind not in "iuf":
                cells[at] = as_texts(cells[at])
        cells |= {at: as_texts(cells[at]) for at in columns.texts}
        return pd.DataFrame(cells, copy=False)

    def variable(self, cells: pd.DataFrame, at: int) -> pd.Series:
        """Return a column as the DataFrame has it."""
        return self._frame.iloc[cells.index - 1, at].set_axis(cells.index)


class TextTable(Table):
    """A table in UTF-8 text, whose rows begin at the position ``start``."""

    def __init__(self, text: bytes, start: int, delimiter: str, headings: list[str]) -> None:
        self._text, self._start, self._delimiter = text, start, delimiter
        self.headings = [heading.strip() for heading in headings]
        self.title = text[: text.rfind(b"\n", 0, max(start - 1, 0)) + 1].decode()
        if self._has_row_names():
            self.headings.insert(0, "")

    def preview(self) -> pd.DataFrame:
        """Return the first rows, as text."""
        columns = {at: self._first_cells(at)[:_PREVIEW_ROWS] for at in range(len(self.headings))}
        return pd.DataFrame(columns).set_axis(self.headings, axis=1)

    def read(self, columns: Columns, progress: Progress) -> pd.DataFrame:
        """Return the columns. One more after the last heading's may hold a cell too many."""
        try:
            cells = self._read_quickly(columns, progress)
        except pd.errors.ParserError as error:
            raise SaliencyError(f"A quotation mark is never closed ({error}).") from error
        cells.index += self._text.count(b"\n", 0, self._start) + 1
        texts = [at for at in cells if is_text(cells[at])]
        for at in texts:
            cells[at] = as_texts(cells[at])
        unwanted = np.ones(len(cells), bool)
        for at in cells:
            if unwanted.any():
                unwanted &= (cells[at] == "" if at in texts else cells[at].isna()).to_numpy()
        for at in set(texts) & {*columns.small, *columns.large}:
            if self.headings[at]:  # Files that were joined repeat their header.
                unwanted |= (cells[at] == self.headings[at]).to_numpy()
        return cells[~unwanted] if unwanted.any() else cells

    def numbers(self, cells: pd.DataFrame, columns: Columns) -> dict[int, Numbers]:
        """Refuse rows that have a cell too many, and return the numbers of the others."""
        if len(self.headings) in cells and (long := cells[len(self.headings)] != "").any():
            raise SaliencyError(
                f"Line {long.idxmax()} has more cells than the header. "
                f"Is there a {self._delimiter!r} in a number or a name, without quotes?"
            )
        return super().numbers(cells, columns)

    def variable(self, cells: pd.DataFrame, at: int) -> pd.Series:
        """Return a column as whole numbers, floats, booleans or categories."""
        return infer_type(cells[at], self.decimal)

    def _usual_decimal(self, cells: list[str]) -> str | None:
        return super()._usual_decimal(cells) if self._delimiter == "," else None

    @cached_property
    def _first_lines(self) -> list[str]:
        lines = first_lines(self._text, self._start)
        return [line for line in lines if line.strip()]

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        return [split_line(line, self._delimiter) for line in self._first_lines]

    def _first_cells(self, at: int) -> list[str]:
        return [row[at].strip() if at < len(row) else "" for row in self._first_rows]

    def _has_row_names(self) -> bool:
        """Say whether each row starts with a name that has no heading, as R writes them."""
        rows, names = self._first_rows, self._first_cells(0)
        if not rows or len(set(names)) < len(names):
            return False
        if any(len(row) != len(self.headings) + 1 or not row[-1].strip() for row in rows):
            return False
        quoted = all(line.startswith('"') for line in self._first_lines)
        return quoted or names == [str(number + 1) for number in range(len(names))]

    def _read_quickly(self, columns: Columns, progress: Progress) -> pd.DataFrame:
        """Let the parser convert plain numbers, which is several times as fast as parsing text."""
        small, large = (
            [cell for at in kind for cell in self._first_cells(at)]
            for kind in (columns.small, columns.large)
        )
        known = self.decimal or shown_decimal_mark(small, large)
        decimal = known or "."
        floats = {at for at in columns.unknown if are_plain_numbers(self._first_cells(at), decimal)}
        floats = (floats | {*columns.small, *columns.large}) - set(columns.texts)
        width = len(self.headings)
        body = Body(self._text, self._start, self._delimiter, width)
        wanted = sorted({at for kind in columns for at in kind})
        # The parser itself notices a cell too many only if it reads every column.
        noticed = len(wanted) == width and all(len(row) <= width for row in self._first_rows)
        with suppress(ValueError):
            cells = parse_cells(body, wanted + [width] * (not noticed), floats, decimal, progress)
            doubtful = [at for at in columns.small if at in floats]
            if known or self._delimiter == "," or not may_be_thousands(cells[doubtful].to_numpy()):
                self.decimal = known
                return cells
        return parse_cells(body, [*wanted, width], (), ".", progress)


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line."""
    line = line.strip() if delimiter == " " else line
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def infer_type(column: pd.Series, decimal: str | None = None) -> pd.Series:
    """Return floats or categorical text as whole numbers, floats, booleans or categories."""
    if is_text(column):
        texts = distinct_texts(column)
        mark = next((m for m in decimal or ".," if are_plain_numbers(texts, m)), None)
        if mark:
            column = pd.Series(parse_numbers(column, "", mark, False).values, column.index)
        elif {text.lower() for text in texts} <= {"true", "false"} and (column != "").all():
            return pd.Series(where_text(column, lambda text: text.lower() == "true"), column.index)
        else:
            return column.cat.set_categories([text for text in texts if text not in _NO_TEXT])
    with np.errstate(invalid="ignore"):
        whole = column.to_numpy().astype(np.int64)
    return pd.Series(whole, column.index) if (whole == column.to_numpy()).all() else column
