"""The centre prior's features, which depend on position alone."""

from functools import lru_cache

import numpy as np

from napari_saliency.core.types import Array, Shape
from napari_saliency.models.features.extractor import Feature

CENTER_GROUP = "Centre prior"
CENTER_FEATURES = [
    Feature(name, CENTER_GROUP) for name in ("x", "y", "x²", "y²", "bump", "x edge", "y edge")
]


@lru_cache(maxsize=64)
def center_maps(shape: Shape) -> Array:
    """Return ``(7, *shape)`` maps of position, where x and y run from -1 to 1.

    The first two let a prior move off centre, as it does on web pages.
    """
    y, x = np.meshgrid(*((2 * np.arange(side) + 1) / side - 1 for side in shape), indexing="ij")
    edges = np.exp(12 * (np.abs([x, y]) - 1))
    return np.array([x, y, x**2, y**2, np.exp(-8 * (x**2 + y**2)), *edges], np.float32)
