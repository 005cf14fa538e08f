"""A compact table of measures, sortable, in which a region's name can be edited."""

import html
from collections.abc import Sequence
from typing import Any

import pandas as pd
from qtpy.QtCore import (
    QAbstractTableModel,
    QCoreApplication,
    QEvent,
    QModelIndex,
    QSize,
    Qt,
    Signal,
)
from qtpy.QtWidgets import QHeaderView, QSizePolicy, QTableView

from napari_saliency.design.columns import (
    AREA,
    ATTENTION_A,
    ATTENTION_B,
    REGION,
    VERSUS_CHANCE,
    Column,
)
from napari_saliency.regions.verdicts import TOO_CLOSE

_ROW_PADDING = 6
_FEWEST_ROWS, _MOST_ROWS = 2, 12
"""In view at once."""
_ROWS_FITTED = 60
"""Measuring a row takes time, and the rows of a longer table are labels with short names."""
_NARROWEST_COLUMN, _NARROWEST_NAME, _SCROLL_BAR = 30, 75, 20
"""Widths in pixels."""
_ROOT = QModelIndex()
_DETAILS = (ATTENTION_A, ATTENTION_B, AREA, VERSUS_CHANCE)
"""What a row's tooltip adds, for lack of room in the table."""


class MeasureModel(QAbstractTableModel):
    """Some columns of a DataFrame; only the cells in view are formatted."""

    renamed = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self.frame = pd.DataFrame()
        self.columns: Sequence[Column] = ()
        self._order: tuple[str, bool] | None = None

    def set_frame(self, frame: pd.DataFrame, columns: Sequence[Column]) -> None:
        """Show other rows, in the order that the user chose."""
        self.beginResetModel()
        self.frame, self.columns = frame, columns
        if self._order and self._order[0] in self.frame:
            self.frame = self.frame.sort_values(self._order[0], ascending=self._order[1])
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        """Count the rows."""
        return self.frame.shape[0]

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        """Count the columns."""
        return len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """Return a cell's text, with its interval on a second line, or its tooltip or alignment."""
        column = self.columns[index.column()]
        if role == Qt.ItemDataRole.TextAlignmentRole and index.column():
            return Qt.AlignmentFlag.AlignCenter
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            row = self.frame.iloc[index.row()]
            text = f"{column.text(row)}\n{column.margin(row)}".rstrip("\n")
            return text.replace(TOO_CLOSE, "too close\nto call") if index.column() else text
        if role == Qt.ItemDataRole.ToolTipRole:
            row = self.frame.iloc[index.row()]
            lines = [
                f"{one.heading}: {one.text(row)} {one.bounds(row)}"
                for one in _DETAILS
                if one.key in row
            ]
            return f"<p>{'<br>'.join(map(html.escape, [self.columns[0].text(row), *lines]))}</p>"
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        """Return a column's heading or tooltip."""
        if orientation != Qt.Orientation.Horizontal or section >= self.columnCount():
            return None
        column = self.columns[section]
        texts = {
            Qt.ItemDataRole.DisplayRole: column.heading.replace(" ", "\n", 1),
            Qt.ItemDataRole.ToolTipRole: f"<p>{html.escape(column.meaning)}</p>",
        }
        return texts.get(Qt.ItemDataRole(role))

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        """Let names be edited."""
        flags = super().flags(index)
        is_name = self.columns[index.column()] == REGION
        return flags | Qt.ItemFlag.ItemIsEditable if is_name else flags

    def setData(self, index: QModelIndex, value: str, role: int = Qt.ItemDataRole.EditRole) -> bool:
        """Ask for a new name; the table follows once the layer has it."""
        if value != self.data(index):
            self.renamed.emit(self.data(index), value)
        return True

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort by a column, now and after updates."""
        if 0 <= column < self.columnCount():
            self._order = self.columns[column].key, order == Qt.SortOrder.AscendingOrder
            self.set_frame(self.frame, self.columns)


class MeasureTable(QTableView):
    """A view that is as tall as its rows, if there is room, and hidden while there are none."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.measures = MeasureModel()
        self.setModel(self.measures)
        self.setToolTip(tooltip)
        self.setSortingEnabled(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None
        assert header is not None
        self._rows, self._header = rows, header
        rows.hide()
        header.setSortIndicatorShown(False)
        header.setResizeContentsPrecision(_MOST_ROWS)
        header.setMinimumSectionSize(_NARROWEST_COLUMN)
        header.sectionResized.connect(self._fit_to_names)
        self.show_frame(None)

    def sizeHint(self) -> QSize:
        """Ask for no more height than the rows need."""
        return self.minimumSize()

    def show_frame(self, frame: pd.DataFrame | None, columns: Sequence[Column] = ()) -> None:
        """Show some columns of a table, or nothing. The first takes the width that is left."""
        self.measures.set_frame(pd.DataFrame() if frame is None else frame, columns)
        rows, header = self.measures.rowCount(), self._header
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        if columns:
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        lines = 2 if any(column.interval for column in columns) else 1
        self._rows.setDefaultSectionSize(lines * self.fontMetrics().lineSpacing() + _ROW_PADDING)
        others = sum(header.sectionSize(section) for section in range(1, len(columns)))
        self.setMinimumWidth(_NARROWEST_NAME + others + _SCROLL_BAR)
        self._fit_rows()
        self.setVisible(rows > 0)

    def grow_by(self, pixels: int) -> None:
        """Take up spare height, or give some back, as far as the rows allow."""
        least, most = self._height_for(_FEWEST_ROWS), self._height_for(_MOST_ROWS)
        self.setFixedHeight(min(max(self.minimumHeight() + pixels, least), most))

    def _fit_rows(self) -> None:
        """Make rows tall enough for names that wrap."""
        rows, usual = self.measures.rowCount(), self._rows.defaultSectionSize()
        for row in range(min(rows, _ROWS_FITTED)):
            self.setRowHeight(row, max(usual, self.sizeHintForRow(row)))
        self.grow_by(0)
        if parent := self.parentWidget():  # The rows may now want more room than they have.
            QCoreApplication.postEvent(parent, QEvent(QEvent.Type.LayoutRequest))

    def _height_for(self, rows: int) -> int:
        height = sum(map(self.rowHeight, range(min(rows, self.measures.rowCount()))))
        return self._header.sizeHint().height() + height + 2 * self.frameWidth() + 2

    def _fit_to_names(self, column: int) -> None:
        if column == 0:
            self._fit_rows()
