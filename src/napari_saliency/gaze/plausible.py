"""Refusing positions that were taken for an image's pixels, but can hardly be."""

import numpy as np

from napari_saliency.core.types import Array
from napari_saliency.gaze.density import on_image
from napari_saliency.gaze.screen import UnplacedError

_ENOUGH = 10
"""Fewer fixations may lie anywhere by chance."""
_WELL_OVER_100 = 250


def refuse_percent(positions: Array, extent: Array) -> None:
    """Refuse (N, 2) positions that keep to the first 100 pixels of a much larger ``extent``."""
    large = positions[(extent >= _WELL_OVER_100).all(axis=1)]
    if len(large) >= _ENOUGH and (np.abs(positions - 50) <= 60).all(axis=1).mean() >= 0.95:
        raise UnplacedError(
            "Positions lie between 0 and 100, as percentages do. Give the units: percent or pixels."
        )


def refuse_mostly_off(positions: Array, sizes: Array) -> None:
    """Refuse (N, 2) positions of which most miss images of these ``sizes``."""
    off = positions[~on_image(positions, sizes)]
    if len(positions) < _ENOUGH or len(off) <= len(positions) / 2:
        return
    advice = "If they are on a screen, give its size and the placement."
    if (off < 0).any(axis=1).mean() > 0.5:
        advice = (
            "If they count from the middle, give the origin: center-up or center-down, as y points."
        )
    raise UnplacedError(
        f"Positions lie mostly off the image ({len(off):,} of {len(positions):,}). {advice} "
        "If they are right as they are, give the units: pixels."
    )
