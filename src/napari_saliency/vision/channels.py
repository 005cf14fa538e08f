"""Opponent colour channels: Buzatu's equations 1 to 3."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.core.types import Array
from napari_saliency.vision.image import Levels, to_rgb

Channel = Literal["I", "RG", "BY"]
CHANNELS: tuple[Channel, ...] = ("I", "RG", "BY")

_DARK = 0.1


def opponent_channels(image: ArrayLike, levels: Levels | None = None) -> Array:
    """Split a picture into luminance, red-green and blue-yellow.

    Parameters
    ----------
    image
        One grey, RGB or RGBA picture of any real type.
    levels
        The values of black and white; give the frames of a stack the same ones. By default
        white is 255 for uint8, 1 for floats from 0 to 1, and otherwise the next ``2**n - 1``
        from 255 up that holds the data. Very dim floats have their highest value as white.

    Returns
    -------
    numpy.ndarray
        float32 ``(3, H, W)``: ``I = (r + g + b) / 3`` from 0 to 1, then
        ``RG = (r - g) / max(r, g, b)`` and ``BY = (b - min(r, g)) / max(r, g, b)``
        from -1 to 1.

    Notes
    -----
    Hue is noise in the dark, so RG and BY are 0 where ``max(r, g, b) < 0.1``, after Walther.

    Examples
    --------
    >>> opponent_channels(np.array([[[255, 255, 0]]], np.uint8)).ravel().round(2)
    array([ 0.67,  0.  , -1.  ], dtype=float32)
    """
    return split_opponents(to_rgb(image, levels))


def split_opponents(rgb: Array) -> Array:
    """Return the opponent channels of ``(..., H, W, 3)`` RGB values between 0 and 1."""
    red, green, blue = np.ascontiguousarray(np.moveaxis(rgb, -1, 0))
    peak = np.maximum(np.maximum(red, green), blue)
    gain = (peak >= _DARK) / np.maximum(peak, _DARK)
    channels = (
        (red + green + blue) / 3,
        (red - green) * gain,
        (blue - np.minimum(red, green)) * gain,
    )
    return np.stack(channels, axis=-3)
