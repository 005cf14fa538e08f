"""The ranked targets as a compact table."""

from typing import Any

import pandas as pd
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

_FORMATS = {
    "rank": "{:.0f}",
    "score": "{:.2f}",
    "frame": "{:.0f}",
    "x": "{:.0f}",
    "y": "{:.0f}",
    "area": "{:.0f}",
}
_MOST_ROWS = 500
"""A longer list is cut here; the saved table has them all."""
_ROW_HEIGHT, _ROWS_SHOWN = 20, 5


class TargetTable(QTableWidget):
    """Rank, score and place of each target. It is hidden while there are none."""

    def __init__(self) -> None:
        super().__init__()
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setToolTip("Click on a target to go to it.")
        headers: Any = self.verticalHeader(), self.horizontalHeader()
        self._side, self._top = headers
        self._side.hide()
        self._side.setDefaultSectionSize(_ROW_HEIGHT)
        self._top.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.hide()

    def fill(self, table: pd.DataFrame) -> None:
        """Show other targets."""
        table = table[[name for name in _FORMATS if name in table]].head(_MOST_ROWS)
        self.setRowCount(len(table))
        self.setColumnCount(len(table.columns))
        self.setHorizontalHeaderLabels([name.capitalize() if name[1:] else name for name in table])
        for column, name in enumerate(table):
            for row, value in enumerate(table[name]):
                self.setItem(row, column, QTableWidgetItem(_FORMATS[name].format(value)))
        rows = min(len(table), _ROWS_SHOWN) * self._side.defaultSectionSize()
        self.setFixedHeight(rows + self._top.sizeHint().height() + 6)
        self.setVisible(bool(len(table)))
