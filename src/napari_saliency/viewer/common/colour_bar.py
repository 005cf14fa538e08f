"""One colour bar with its caption, in a strip under the canvas where it covers nothing.

napari's own colour bars are drawn over the picture, one for each layer, and each holds the
window for over 200 ms while its shaders are compiled.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QPoint, QRect, Qt, QTimer
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import QWidget

_BAR_WIDTH, _BAR_HEIGHT, _GAP = 200, 10, 8
"""Pixels."""

_BEHIND = QColor(128, 128, 128)
"""Translucent colours are shown as they look over a picture of middle grey."""

_STEPS = 256
_DELAY_MILLISECONDS = 1


class ColourBar(QWidget):
    """The name and the colour scale of the layer that ``find_layer`` returns, if any."""

    def __init__(self, find_layer: Callable[[], Image | None]) -> None:
        super().__init__()
        self._find_layer = find_layer
        self._is_wanted = False
        self.hide()

    def want(self, is_wanted: bool) -> None:
        """Redraw, and come or go in a moment: that resizes the canvas, which redraws it too."""
        self._is_wanted = is_wanted
        self.update()
        QTimer.singleShot(_DELAY_MILLISECONDS, self._come_or_go)

    @property
    def layer(self) -> Image | None:
        """The layer that it explains."""
        return self._find_layer()

    def showEvent(self, event: Any) -> None:
        """Take the height of the bar and its numbers, in the theme's font."""
        self.setFixedHeight(_BAR_HEIGHT + self.fontMetrics().height() + _GAP)

    def paintEvent(self, event: Any) -> None:
        """Draw the caption on the left, and the bar over its numbers on the right."""
        if (layer := self.layer) is None:
            return
        width = min(_BAR_WIDTH, self.width() // 2)
        bar = QRect(self.width() - width - _GAP, _GAP // 2, width, _BAR_HEIGHT)
        caption = QRect(QPoint(_GAP, 0), QPoint(bar.left() - 2 * _GAP, self.height()))
        name = self.fontMetrics().elidedText(
            layer.name, Qt.TextElideMode.ElideLeft, caption.width()
        )
        colours = layer.colormap.map(np.linspace(0, 1, _STEPS) ** layer.gamma)
        pixels = np.round(255 * colours).astype(np.uint8).tobytes()
        low, high = layer.contrast_limits
        align = Qt.AlignmentFlag
        numbers = bar.adjusted(0, _BAR_HEIGHT, 0, self.fontMetrics().height())
        with QPainter(self) as painter:
            painter.drawText(caption, align.AlignRight | align.AlignVCenter, name)
            painter.fillRect(bar, _BEHIND)
            painter.drawImage(bar, QImage(pixels, _STEPS, 1, QImage.Format.Format_RGBA8888))
            painter.drawText(numbers, align.AlignLeft, f"{low:z.3g}")
            painter.drawText(numbers, align.AlignHCenter, f"{(low + high) / 2:z.3g}")
            painter.drawText(numbers, align.AlignRight, f"{high:z.3g}")

    def _come_or_go(self) -> None:
        self.setVisible(self._is_wanted)
