"""A picture of the screen, with the image and some fixations where the options put them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Array
from napari_saliency.gaze.questions import OpenQuestion
from napari_saliency.gaze.read import read_fixations
from napari_saliency.gaze.screen import shown_box

_SIZE = 320, 210
_CAPTION_PIXELS = 22
_LARGEST_FRACTION = 1.5
"""Positions that mostly stay below this are fractions of the screen, not pixels."""
_OF_POSITIONS = ("units", "origin", "screen_cm", "distance_cm", "pixels_per_degree")


class PlacementPicture(QWidget):
    """Shows whether the fixations of a question fall on its image."""

    def __init__(self, question: OpenQuestion) -> None:
        super().__init__()
        self._question = question
        self.caption = ""
        self.box: tuple[float, float, float, float] | None = None
        self._screen: tuple[float, float] | None = None
        self._points: Array = np.empty((0, 2))
        self.setMinimumSize(*_SIZE)

    def follow(self, options: Mapping[str, Any]) -> None:
        """Draw what these options of ``read_fixations`` would mean."""
        image, placement = self._question.image_size, options.get("placement")
        self._screen = options.get("screen") or self._question.screen
        if self._screen is None and placement in (None, "corner"):
            self._screen, placement = image, "corner"
        self.box, self._points = None, np.empty((0, 2))
        self.caption = "Give the screen's size."
        if self._screen is not None:
            self._points = self._on_screen(options)
            self.caption = "Choose where the image was."
        if self._screen is not None and image is not None and placement is not None:
            self.box = shown_box(placement, image, self._screen)
            inside = (self._points >= self.box[:2]) & (self._points - self.box[:2] < self.box[2:])
            share = inside.all(axis=1).sum() / max(len(inside), 1)
            self.caption = f"{share:.0%} of these fixations fall on the image."
        self.update()

    def paintEvent(self, event: Any) -> None:
        """Draw the screen, the image's box and the fixations, to one scale."""
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        bottom = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter
        painter.drawText(self.rect(), bottom, self.caption)
        if self._screen is None:
            return
        room = np.array([self.width(), self.height() - _CAPTION_PIXELS])
        painter.setClipRect(0, 0, *room.tolist())
        zoom = 0.9 * (room / self._screen).min()
        painter.translate(*(room - zoom * np.array(self._screen)) / 2)
        painter.scale(zoom, zoom)
        painter.fillRect(QRectF(0, 0, *self._screen), QColor("black"))
        if self.box:
            painter.fillRect(QRectF(*self.box), QColor("steelblue"))
        painter.setPen(QPen(QColor("yellow"), 3 / zoom, cap=Qt.PenCapStyle.RoundCap))
        painter.drawPoints(QPolygonF([QPointF(x, y) for x, y in self._points.tolist()]))

    def _on_screen(self, options: Mapping[str, Any]) -> Array:
        """Return the question's positions in the screen's pixels, or none if that is open."""
        if (positions := self._question.positions) is not None and len(positions):
            are_fractions = np.nanmedian(np.abs(positions)) < _LARGEST_FRACTION
            given: dict[str, Any] = {"units": "normalized" if are_fractions else "pixels"}
            given |= {name: options[name] for name in _OF_POSITIONS if name in options}
            table = pd.DataFrame(positions, columns=["x", "y"])
            with suppress(SaliencyError):
                rows = read_fixations(
                    table, screen=self._screen, rows="fixations", log=False, **given
                )
                return rows[["x", "y"]].to_numpy()
        return np.empty((0, 2))
