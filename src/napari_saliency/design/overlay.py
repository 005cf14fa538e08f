"""The heatmap's colours, and a picture under its heatmap."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.core.types import Array
from napari_saliency.io.open import open_picture
from napari_saliency.vision.resample import resize

# Place on the colour scale, then red, green, blue and opacity. Lightness rises throughout,
# so the order survives colour blindness and grey print.
_STOPS = np.array(
    [
        (0.00, 0.15, 0.05, 0.50, 0.00),
        (0.08, 0.25, 0.05, 0.60, 0.00),
        (0.22, 0.55, 0.05, 0.65, 0.45),
        (0.45, 0.90, 0.20, 0.35, 0.60),
        (0.72, 1.00, 0.58, 0.10, 0.68),
        (1.00, 1.00, 0.98, 0.25, 0.75),
    ]
)

HEATMAP_COLORS: Array = np.column_stack(
    [np.interp(np.linspace(0, 1, 256), _STOPS[:, 0], channel) for channel in _STOPS.T[1:]]
).astype(np.float32)
"""``(256, 4)`` RGBA from 0 to 1: clear where saliency is low, then violet, red and yellow."""
HEATMAP_COLORS.flags.writeable = False


def color_levels(saliency: Array, display_range: tuple[float, float]) -> Array:
    """Return each value's row in :data:`HEATMAP_COLORS`, as uint8; NaN is clear."""
    low, high = display_range
    top = len(HEATMAP_COLORS) - 1
    return np.fmin(np.fmax((saliency - low) * (top / (high - low)) + 0.5, 0), top).astype(np.uint8)


def render_overlay(image: Any, saliency: ArrayLike, display_range: tuple[float, float]) -> Array:
    """Draw a heatmap over a picture.

    Parameters
    ----------
    image
        One picture, in any form that :func:`open_image` takes.
    saliency
        A map of any size over the same extent. NaN is clear.
    display_range
        The values at the two ends of the colour scale, such as a model's ``display_range``.

    Returns
    -------
    numpy.ndarray
        uint8 RGB of the picture's size.

    Examples
    --------
    >>> render_overlay(np.zeros((1, 2), np.uint8), [[0, 8]], (0, 8)).tolist()
    [[[0, 0, 0], [191, 187, 48]]]
    """
    rgb = open_picture(image).rgb()
    index = color_levels(resize(np.asarray(saliency), (rgb.shape[0], rgb.shape[1])), display_range)
    opacity = HEATMAP_COLORS[:, 3:]
    rgb *= (255 * (1 - opacity)).repeat(3, axis=1).take(index, axis=0)
    rgb += (255 * opacity * HEATMAP_COLORS[:, :3] + 0.5).take(index, axis=0)
    return rgb.astype(np.uint8)
