"""Examples in a Points or Labels layer, as places in the frames of an image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from napari.layers import Labels, Layer, Points

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.types import Array
from napari_saliency.models.teach import DOES_NOT, MATTERS
from napari_saliency.viewer.common.placement import placement
from napari_saliency.viewer.common.results import find_result, show_result
from napari_saliency.viewer.common.source import Source

_COLOURS = {MATTERS: "#30e060", DOES_NOT: "#30b0ff", None: "transparent"}
_MOST_PER_LABEL = 20_000
_BRUSH_SHARE = 0.025


@dataclass(frozen=True, eq=False)
class Marks:
    """The examples on one image layer."""

    source: Source
    places: Array
    """``(N, axes)`` integers: each one's frame, then its row and column at ``source.shape``."""
    labels: Array

    @classmethod
    def read(cls, source: Source, layers: Sequence[Layer]) -> "Marks":
        """Collect what ``layers`` mark on the image, wherever their own transforms put them.

        Marks that lack an axis of the image lie on the frame in view.
        """
        image, axes = source.layer, source.stack.picture_axes
        places, labels = [np.empty((0, image.ndim))], [np.empty(0, int)]
        for layer in layers:
            coordinates, own_labels = _marked(layer)
            own = source.locate(layer, coordinates)
            lacking = max(image.ndim - layer.ndim, 0)
            own[:, :lacking] = source.position[:lacking]
            places.append(own)
            labels.append(own_labels)
        order = [*(axis for axis in range(image.ndim) if axis not in axes), *axes[:2]]
        sizes = (*source.stack.index_shape, *source.shape)
        zoom = np.divide(sizes, (*source.stack.index_shape, *source.stack.frame_shape))
        cells = np.floor((np.concatenate(places)[:, order] + 0.5) * zoom).astype(int)
        inside = ((cells >= 0) & (cells < sizes)).all(axis=1)
        return cls(source, cells[inside], np.concatenate(labels)[inside])

    def masks(self) -> dict[tuple[int, ...], Array]:
        """Return the labels of each marked frame, as a mask."""
        masks = {}
        for index in np.unique(self.places[:, :-2], axis=0):
            own = (self.places[:, :-2] == index).all(axis=1)
            mask = masks[tuple(index.tolist())] = np.zeros(self.source.shape, np.uint8)
            mask[tuple(self.places[own, -2:].T)] = self.labels[own]
        return masks


def painted_marks(source: Source) -> Labels:
    """Return the Labels layer for painting on the frame in view, adding it if need be.

    It covers a whole stack, unless that is too large to hold.
    """
    image, plane = source.layer, list(source.stack.picture_axes[:2])
    full = np.array(image.data.shape[: image.ndim])
    shape, step, offset = full.copy(), np.ones(image.ndim), np.zeros(image.ndim)
    role, name = "marks painted", f"{source.name}: painted"
    if source.is_lazy():
        shape[:], offset[:] = 1, source.position
        role, name = f"{role} {source.index}", f"{name} {list(source.index)}"
    shape[plane], offset[plane] = source.orientation.turn(source.shape), 0
    step[plane] = full[plane] / shape[plane]
    if (layer := find_result(source.viewer, image, role)) is None:
        where = placement(image, step, offset=offset)
        data = np.zeros(shape, np.uint8)
        layer = show_result(
            source.viewer, image, role, "labels", data, name=name, colormap=_COLOURS, **where
        )
        layer.brush_size = max(1, round(max(source.shape) * _BRUSH_SHARE))
    return layer


def clicked_marks(source: Source) -> Points:
    """Return the Points layer for clicking on the image, adding it if need be."""
    if (layer := find_result(source.viewer, source.layer, "marks clicked")) is None:
        style = {
            "face_color": _COLOURS[MATTERS],
            "size": max(source.stack.frame_shape) * _BRUSH_SHARE * 0.6,
        }
        nothing = source.coordinates(np.empty((0, 2)))
        name = f"{source.name}: clicked"
        layer = source.show("marks clicked", "points", nothing, name=name, style=style)
    return layer


def _marked(layer: Layer) -> tuple[Array, Array]:
    """Return the data coordinates of a layer's examples, and their labels."""
    if isinstance(layer, Points):
        return layer.data, np.full(len(layer.data), MATTERS)
    if not isinstance(layer, Labels):
        raise SaliencyError(f"{layer.name} is no Points or Labels layer, so it holds no examples.")
    check_limit(layer.name, int(np.prod(layer.data.shape)), MAX_PIXELS, "pixels")
    mask = np.asarray(layer.data[0] if layer.multiscale else layer.data)
    if mask.min() < 0 or mask.max() > DOES_NOT:
        raise SaliencyError(f"{layer.name} must hold only label 1 (matters) and 2 (does not).")
    cells = []
    for label in (MATTERS, DOES_NOT):
        own = np.flatnonzero(mask == label)
        if len(own) > _MOST_PER_LABEL:
            own = np.random.default_rng(0).choice(own, _MOST_PER_LABEL, replace=False)
        cells.append(own)
    where = np.unravel_index(np.concatenate(cells), mask.shape)
    return np.column_stack(where), mask[where]
