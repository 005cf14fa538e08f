"""A read-only table of text, which stays quick with many rows."""

from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, Qt
from qtpy.QtWidgets import QAbstractItemView, QTableView

_ROWS_MEASURED = 30
_PADDING = 4
"""Pixels above and below a row's text, together."""


class TextTable(QTableView):
    """Shows a DataFrame under its own headings. No heading is cut short; the table scrolls."""

    def __init__(self) -> None:
        super().__init__()
        self._cells = _Cells(self)
        self.setModel(self._cells)
        self.setWordWrap(False)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setStyleSheet("QHeaderView::section { padding: 2px 4px }")
        header: Any = self.horizontalHeader()
        header.setResizeContentsPrecision(_ROWS_MEASURED)

    @property
    def texts(self) -> pd.DataFrame:
        """What is shown."""
        return self._cells.texts

    def show_texts(self, texts: pd.DataFrame, lines: int = 1) -> None:
        """Show a table whose cells have up to so many ``lines``."""
        self._cells.beginResetModel()
        self._cells.texts = texts
        self._cells.endResetModel()
        rows: Any = self.verticalHeader()
        rows.setMinimumSectionSize(1)
        rows.setDefaultSectionSize(lines * self.fontMetrics().height() + _PADDING)
        self.resizeColumnsToContents()


class _Cells(QAbstractTableModel):
    texts = pd.DataFrame()

    def rowCount(self, parent: Any = None) -> int:
        return self.texts.shape[0]

    def columnCount(self, parent: Any = None) -> int:
        return self.texts.shape[1]

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role == Qt.ItemDataRole.DisplayRole:
            value = self.texts.iat[index.row(), index.column()]
            return "" if pd.isna(value) else str(value)
        return None

    def headerData(self, section: int, side: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        is_row = side == Qt.Orientation.Vertical
        heading = (self.texts.index if is_row else self.texts.columns)[section]
        if not isinstance(heading, tuple):
            return str(heading)
        first, *rest = (f"{part:g}" if isinstance(part, float) else str(part) for part in heading)
        return f"{first}\n{', '.join(rest)}"
