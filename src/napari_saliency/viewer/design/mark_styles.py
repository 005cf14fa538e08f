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
CAPTION_STYLE = {
    **OVERLAY,
    "face_color": "transparent",
    "border_color": "transparent",
    "size": 1e-6,
}

_NUMBER_POINTS = 10
_POINTS_PER_PIXEL = 0.6
"""napari sizes text in points. At this ratio it is as wide as ``place_captions`` expects."""
_DARK, _WHITE = (0.1, 0.1, 0.14, 1.0), (1.0, 1.0, 1.0, 1.0)
_DARK_BLUE, _PALE_BLUE = (0.0, 0.25, 0.55, 1.0), (0.7, 0.93, 1.0, 1.0)


def ring_options(
    marked: Sequence[tuple[DesignAnalysis, Marks]], zoom: float, up: np.ndarray
) -> dict[str, Any]:
    """Return the options of a Points layer that rings hotspots, with their numbers outside.

    ``zoom`` is the layer's pixels to one of the first preview, and ``up`` a step up the picture
    in the layer's coordinates.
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
        "translation": up * zoom * (first.ring_radius + first.font_size),
        "size": _NUMBER_POINTS,
    }
    return {"size": 2 * first.ring_radius * zoom, "border_color": colours, "text": text}


def caption_options(
    marked: Sequence[tuple[DesignAnalysis, Marks]], font_size: float
) -> dict[str, Any]:
    """Return the options of a Points layer of captions, whose size is in the world's units.

    They grow and shrink with the picture, and so keep clear of their neighbours. The layer's
    coordinates must be small, such as multiples of the font size: vispy finds the size of such
    text by a step of 0.001 in single precision.
    """
    inks = []
    for analysis, marks in marked:
        for caption, corner in zip(marks.captions, marks.corners, strict=True):
            # Its middle; a caption above the picture lies on napari's dark canvas.
            middle = corner + marks.font_size * np.array([-0.7, 0.3 * len(caption)])
            on_light = middle[0] > 0 and is_light(analysis.preview, middle, marks.font_size)
            inks.append(_DARK_BLUE if on_light else _PALE_BLUE)
    colours = np.array(inks) if inks else REGION_COLOUR
    text = {"string": "{caption}", "color": colours, "anchor": "upper_left"}
    return {"text": text | {"size": font_size * _POINTS_PER_PIXEL, "scaling": True}}
