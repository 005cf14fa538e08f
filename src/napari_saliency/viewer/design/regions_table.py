"""A compact table of measures, sortable, in which a region's name can be edited."""

from typing import Any

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtWidgets import QHeaderView, QSizePolicy, QTableView

from napari_saliency.design.captions import CAPTIONS

_ROW_HEIGHT = 22
_ROWS_SHOWN = 8
_SCROLL_BAR = 14
"""Room for one, as long names are not cut."""
_ROOT = QModelIndex()


class MeasureModel(QAbstractTableModel):
    """The captioned columns of a DataFrame; only the cells in view are formatted."""

    renamed = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self.frame = pd.DataFrame()
        self._order: tuple[str, bool] | None = None

    def set_frame(self, frame: pd.DataFrame) -> None:
        """Show other rows, in the order that the user chose."""
        self.beginResetModel()
        self.frame = frame[[column for column in frame if column in CAPTIONS]]
        if self._order and self._order[0] in self.frame:
            self.frame = self.frame.sort_values(self._order[0], ascending=self._order[1])
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _ROOT) -> int:
        """Count the rows."""
        return self.frame.shape[0]

    def columnCount(self, parent: QModelIndex = _ROOT) -> int:
        """Count the columns."""
        return self.frame.shape[1]

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """Return a cell's text or alignment."""
        column = self.frame.columns[index.column()]
        if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole):
            return CAPTIONS[column].text(self.frame.iat[index.row(), index.column()])
        if role == Qt.ItemDataRole.TextAlignmentRole and column != "region":
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        """Return a column's heading or tooltip."""
        if orientation != Qt.Orientation.Horizontal or section >= self.columnCount():
            return None
        caption = CAPTIONS[self.frame.columns[section]]
        texts = {
            Qt.ItemDataRole.DisplayRole: caption.heading,
            Qt.ItemDataRole.ToolTipRole: caption.meaning,
        }
        return texts.get(Qt.ItemDataRole(role))

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        """Let names be edited."""
        flags = super().flags(index)
        is_name = self.frame.columns[index.column()] == "region"
        return flags | Qt.ItemFlag.ItemIsEditable if is_name else flags

    def setData(self, index: QModelIndex, value: str, role: int = Qt.ItemDataRole.EditRole) -> bool:
        """Ask for a new name; the table follows once the layer has it."""
        if value != self.data(index):
            self.renamed.emit(self.data(index), value)
        return True

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        """Sort by a column, now and after updates."""
        if 0 <= column < self.columnCount():
            self._order = self.frame.columns[column], order == Qt.SortOrder.AscendingOrder
            self.set_frame(self.frame)


class MeasureTable(QTableView):
    """A view that is as tall as its rows, up to a limit, and hidden while there are none."""

    def __init__(self, tooltip: str) -> None:
        super().__init__()
        self.measures = MeasureModel()
        self.setModel(self.measures)
        self.setToolTip(tooltip)
        self.setSortingEnabled(True)
        self.setWordWrap(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None
        assert header is not None
        self._header = header
        rows.hide()
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        header.setSortIndicatorShown(False)
        header.setResizeContentsPrecision(_ROWS_SHOWN)
        header.setMinimumSectionSize(36)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setStretchLastSection(True)
        self.show_frame(None)

    def sizeHint(self) -> QSize:
        """Ask for no more height than the rows need."""
        return self.minimumSize()

    def show_frame(self, frame: pd.DataFrame | None) -> None:
        """Show a table, or nothing."""
        self.measures.set_frame(pd.DataFrame() if frame is None else frame)
        rows, header = self.measures.rowCount(), self._header
        height = min(rows, _ROWS_SHOWN) * self.rowHeight(0) + _SCROLL_BAR
        self.setFixedHeight(header.sizeHint().height() + height + 2 * self.frameWidth() + 2)
        self.setVisible(rows > 0)
