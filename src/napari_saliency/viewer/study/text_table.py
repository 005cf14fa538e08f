"""Read-only tables of text, which stay quick with many rows."""

from html import escape
from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtGui import QFont
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

_ROWS_MEASURED = 30
_PADDING = 3
"""Pixels above and below a row's text, together."""


class TextTable(QTableView):
    """Shows a DataFrame under its own headings."""

    def __init__(self) -> None:
        super().__init__()
        self._cells = _Cells(self)
        self.setModel(self._cells)
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        columns: Any = self.horizontalHeader()
        columns.setResizeContentsPrecision(_ROWS_MEASURED)
        self._columns = columns
        rows: Any = self.verticalHeader()
        rows.hide()
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(self.fontMetrics().height() + _PADDING)

    @property
    def texts(self) -> pd.DataFrame:
        """What is shown."""
        return self._cells.texts

    def show_texts(self, texts: pd.DataFrame) -> None:
        """Show another table."""
        self._cells.beginResetModel()
        self._cells.texts = texts
        self._cells.endResetModel()
        self.resizeColumnsToContents()


class SectionTable(TextTable):
    """Names and their values under a bold title for each measure. It fits a dock of any width."""

    def __init__(self) -> None:
        super().__init__()
        self._cells.has_titles = True
        self._columns.hide()
        self.setShowGrid(False)

    def show_texts(self, texts: pd.DataFrame) -> None:
        """Show a table from :func:`in_sections`."""
        super().show_texts(texts)
        if texts.shape[1]:
            self._columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)


def in_sections(measures: Any, names: Any, values: Any) -> pd.DataFrame:
    """Return the rows that have a value by measure, each measure after a row with its title."""
    rows = pd.DataFrame({"measure": list(measures), "name": list(names), "value": list(values)})
    parts = [
        part
        for measure, own in rows[rows["value"] != ""].groupby("measure", sort=False)
        for part in (own[:1].assign(name=measure, value=""), own)
    ]
    return pd.concat(parts or [rows[:0]]).set_index("measure")


class _Cells(QAbstractTableModel):
    texts = pd.DataFrame()
    has_titles = False

    def rowCount(self, parent: Any = None) -> int:
        return self.texts.shape[0]

    def columnCount(self, parent: Any = None) -> int:
        return self.texts.shape[1]

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row, column = index.row(), index.column()
        if role == Qt.ItemDataRole.FontRole and self.has_titles and not self.texts.iat[row, -1]:
            (font := QFont()).setBold(True)
            return font
        if role == Qt.ItemDataRole.DisplayRole or (
            role == Qt.ItemDataRole.ToolTipRole and not column
        ):
            value = self.texts.iat[row, column]
            text = "" if pd.isna(value) else str(value)
            return text if role == Qt.ItemDataRole.DisplayRole else f"<p>{escape(text)}</p>"
        return None

    def headerData(self, section: int, side: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_title = role == Qt.ItemDataRole.DisplayRole and side == Qt.Orientation.Horizontal
        return str(self.texts.columns[section]) if is_title else None
