"""How hotspots and captions look in the viewer: outlines and text that cover nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_saliency.design.analysis import DesignAnalysis
from napari_saliency.design.captions import is_light
from napari_saliency.design.marks import Marks
from napari_saliency.viewer.common.styles import OVERLAY

REGION_COLOUR = "#009bf0"
"""Clear on white, on black and under the heatmap."""

HOTSPOT_STYLE = {
    **OVERLAY,
    "face_color": "transparent",
    "border_width": 0.06,
    "canvas_size_limits": (4, 10_000),
}
CAPTION_STYLE = {**OVERLAY, "face_color": "transparent", "border_color": "transparent"}

_POINTS_PER_PIXEL = 72 / 96
"""napari sizes its text in points."""
_DARK, _WHITE = (0.1, 0.1, 0.14, 1.0), (1.0, 1.0, 1.0, 1.0)


def ring_options(
    marked: Sequence[tuple[DesignAnalysis, Marks]], zoom: float, scale: float, up: np.ndarray
) -> dict[str, Any]:
    """Return the options of a Points layer that rings hotspots, with their numbers outside.

    ``zoom`` is the layer's pixels to one of the first preview, ``scale`` the world's units to one
    of the layer, and ``up`` a step up the picture in the layer's coordinates.
    """
    inks = [
        _DARK if is_light(analysis.preview, point, 2 * marks.ring_radius) else _WHITE
        for analysis, marks in marked
        for point in marks.hotspots
    ]
    colours, first = np.array(inks) if inks else "black", marked[0][1]
    text = {
        "string": "{rank}",
        "color": colours,
        "translation": up * zoom * (first.ring_radius + 0.7 * first.font_size),
        **_letters(1.2 * first.font_size * zoom * scale),
    }
    return {"size": 2 * first.ring_radius * zoom, "border_color": colours, "text": text}


def caption_options(font_size: float) -> dict[str, Any]:
    """Return the options of a Points layer of captions, whose size is in the world's units."""
    text = {"string": "{caption}", "color": REGION_COLOUR, "anchor": "upper_left"}
    return {"size": 1e-6, "text": text | _letters(font_size)}


def _letters(font_size: float) -> dict[str, Any]:
    """Let text grow and shrink with the picture, so that it keeps clear of its neighbours."""
    return {"size": font_size * _POINTS_PER_PIXEL, "scaling": True}
