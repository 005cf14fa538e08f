"""The centre prior's features, which depend on position alone."""

from functools import lru_cache

import numpy as np

from napari_saliency.core.types import Array, Shape
from napari_saliency.models.features.extractor import Feature

CENTER_GROUP = "Centre prior"
CENTER_FEATURES = [
    Feature(name, CENTER_GROUP) for name in ("x", "y", "x²", "y²", "bump", "x edge", "y edge")
]

_ZONES = (5, 7)  # Rows and columns.
_ZONE_WIDTH = 0.7  # A zone's deviation over the step between zones, so that they add up smoothly.
ZONE_FEATURES = [
    Feature(f"zone {row + 1}, {column + 1}", CENTER_GROUP) for row, column in np.ndindex(_ZONES)
]


@lru_cache(maxsize=64)
def center_maps(shape: Shape) -> Array:
    """Return ``(7, *shape)`` maps of position, where x and y run from -1 to 1.

    The first two let a prior move off centre, as it does on web pages.
    """
    y, x = np.meshgrid(*((2 * np.arange(side) + 1) / side - 1 for side in shape), indexing="ij")
    edges = np.exp(12 * (np.abs([x, y]) - 1))
    return np.array([x, y, x**2, y**2, np.exp(-8 * (x**2 + y**2)), *edges], np.float32)


@lru_cache(maxsize=16)
def zone_maps(shape: Shape) -> Array:
    """Return Gaussian bumps on a grid from corner to corner, as ``(zones, *shape)``.

    With them a prior can take any smooth form, such as a web page's logo corner and top band.
    """
    down, across = (
        np.exp(-0.5 * (np.subtract.outer(np.arange(zones), places) / _ZONE_WIDTH) ** 2)
        for zones, side in zip(_ZONES, shape, strict=True)
        for places in [(np.arange(side) + 0.5) / side * (zones - 1)]
    )
    return np.einsum("ay,bx->abyx", np.float32(down), np.float32(across)).reshape(-1, *shape)
