"""A comparison's scores and ROC curves, for a dock."""

import io
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLabel,
    QTableWidget,
    QTableWidgetItem,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from napari_saliency.study.results import Evaluation

_PLOT_PIXELS = 290
_ROW_HEIGHT = 22
_TOOLTIP = (
    "Higher is better, but for KL. Hover over a score for its 95% interval over images.\n"
    "center: the baseline that a model must beat. observers: how well they predict each other.\n"
    "That ceiling can fall below a model: each observer is predicted from the others' fixations\n"
    "alone, and those of a few people make a noisy map."
)


def draw_curves(evaluation: Evaluation) -> dict[str, bytes]:
    """Return each kind of ROC plot as a PNG; this may run in a worker."""
    from matplotlib.figure import Figure

    pictures = {}
    for metric in evaluation.curves:
        figure, file = Figure((4, 4), dpi=_PLOT_PIXELS / 2), io.BytesIO()
        evaluation.plot_roc(metric, axes=figure.add_axes((0.15, 0.12, 0.8, 0.8)))
        figure.savefig(file, format="png", pil_kwargs={"compress_level": 1})
        pictures[metric] = file.getvalue()
    return pictures


class ScoresView(QWidget):
    """A table with a column for each model, some buttons, and a tab for each kind of ROC."""

    def __init__(self, buttons: QWidget) -> None:
        super().__init__()
        self.table: Any = QTableWidget()
        self.curves = QTabWidget()
        self.table.setToolTip(_TOOLTIP)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        rows, header = self.table.verticalHeader(), self.table.horizontalHeader()
        assert rows is not None
        assert header is not None
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setStretchLastSection(True)
        header.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header.setMaximumSectionSize(160)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.table)
        column.addWidget(buttons)
        column.addWidget(self.curves)

    def show_scores(self, evaluation: Evaluation, curves: dict[str, bytes]) -> None:
        """Show the means, and the pictures of :func:`draw_curves`."""
        texts = evaluation.table().T
        table = self.table
        table.setRowCount(texts.shape[0])
        table.setColumnCount(texts.shape[1])
        table.setVerticalHeaderLabels(list(texts.index))
        table.setHorizontalHeaderLabels(list(texts.columns))
        for (row, column), text in np.ndenumerate(texts.to_numpy()):
            cell = QTableWidgetItem(text.partition(" ")[0])
            cell.setToolTip(text)
            cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
            table.setItem(row, column, cell)
        rows = table.verticalHeader().length() + table.horizontalHeader().sizeHint().height()
        table.setFixedHeight(rows + table.horizontalScrollBar().sizeHint().height() + 4)
        while page := self.curves.widget(0):
            self.curves.removeTab(0)
            page.deleteLater()
        for metric, png in curves.items():
            picture, page = QPixmap(), QLabel()
            picture.loadFromData(png)
            picture.setDevicePixelRatio(2)
            page.setPixmap(picture)
            page.setAlignment(Qt.AlignmentFlag.AlignCenter)
            self.curves.addTab(page, metric)
        self.show()
        # A form keeps the size that a row had while hidden, unless it is told.
        self.setMinimumHeight(table.height() + self.curves.sizeHint().height() + 2 * _ROW_HEIGHT)
