"""Keeping an image in sight under its results, when other images lie in the same place."""

from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_saliency.viewer.common.results import is_picture, results_of

_COVERING_BLENDS = ("opaque", "translucent", "translucent_no_depth")


def bring_forward(viewer: ViewerModel, shown: Sequence[Image]) -> None:
    """Put the layers of one picture in front of other images.

    What covers it sinks to the bottom with its results, so the user's own shapes and points
    stay on top. Additive channels and see-through layers cover nothing, and nor does a grid.
    """
    if viewer.canvas.grid.enabled:
        return
    layers = viewer.layers
    lowest = min(map(layers.index, shown))
    sinking: list[Layer] = []
    for other in [one for one in layers if is_picture(one) and one not in shown]:
        results = results_of(viewer, other).values()
        if _is_opaque(other) and _overlap(other, shown[0]):
            sinking += [one for one in (other, *results) if layers.index(one) > lowest]
            for layer in shown:
                if not layer.visible:
                    layer.visible = True
    if sinking:
        layers.move_multiple(sorted(map(layers.index, sinking)), 0)


def _is_opaque(layer: Layer) -> bool:
    return layer.visible and layer.opacity == 1 and layer.blending in _COVERING_BLENDS


def _overlap(first: Layer, second: Layer) -> bool:
    extents = np.array([layer.extent.world[:, -2:] for layer in (first, second)])
    return bool((extents[:, 0].max(axis=0) < extents[:, 1].min(axis=0)).all())
