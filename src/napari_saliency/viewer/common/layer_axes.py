"""What a layer's axes mean: which holds colour, and how tall its pixels are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.layers import Image

from napari_saliency.core.errors import SaliencyError
from napari_saliency.stacks.axes import ChannelAxis
from napari_saliency.stacks.stack import Multiscale

_COLOUR_LABELS = {"c", "ch", "channel", "channels", "color", "colour", "rgb", "rgba"}
_FRAME_LABELS = {"t", "time", "frame", "frames", "z", "depth", "slice", "plane", "y", "x"}


def doubtful_axes(layer: Image) -> list[int]:
    """Return the axes that may be colour or frames, with nothing in the layer to say which."""
    if layer.rgb or layer.ndim < 3 or _labelled_colour(layer) is not None:
        return []
    return [axis for axis, label in _short_axes(layer).items() if label not in _FRAME_LABELS]


def colour_axis(layer: Image, channel_axis: ChannelAxis = "auto") -> int | None:
    """Return the axis of a layer's data that holds colour, or None."""
    shape = tuple(layer.data.shape)
    if layer.rgb:
        return layer.ndim
    if channel_axis != "auto":
        if channel_axis is not None and not (
            len(shape) > 2 and -len(shape) <= channel_axis < len(shape)
        ):
            raise SaliencyError(f"{layer.name} has no colour axis {channel_axis}: it is {shape}.")
        return None if channel_axis is None else channel_axis % len(shape)
    for axis in doubtful_axes(layer):
        raise SaliencyError(
            f"{layer.name} is ambiguous: axis {axis} of its shape {shape} may be colour or "
            f"{shape[axis]} frames. Choose under Colour, or in a script give "
            f"channel_axis={axis} for colour or channel_axis=None for frames."
        )
    return _labelled_colour(layer)


def merge_channels(layers: Sequence[Image | None]) -> Any:
    """Return the data of three grey layers with a last axis of red, green and blue."""
    present = [layer for layer in layers if layer is not None]
    first = present[0]
    if len(layers) != 3:
        raise SaliencyError(f"Give three layers as red, green and blue, not {len(layers)}.")
    for layer in present:
        if layer.rgb:
            raise SaliencyError(f"{layer.name} is in colour already; a channel must be grey.")
        same_shape = np.array_equal(layer.level_shapes, first.level_shapes)
        if not (same_shape and np.allclose(_corners(layer), _corners(first))):
            raise SaliencyError(
                f"{layer.name} and {first.name} differ in shape or position, "
                "so they are not channels of one picture."
            )
    if not first.multiscale:
        return _stack_last([layer and layer.data for layer in layers], first.data)
    return Multiscale(
        _stack_last([layer and layer.data[level] for layer in layers], like)
        for level, like in enumerate(first.data)
    )


def pixel_aspect(layer: Image, plane: Sequence[int]) -> float:
    """Return a pixel's height over its width, where ``plane`` names the rows and columns."""
    origin, *ends = _corners(layer)
    height, width = (
        float(np.linalg.norm(ends[axis] - origin)) * layer.units[axis] for axis in plane
    )
    # A kymograph's seconds and micrometres have no ratio.
    if not height.is_compatible_with(width):
        return 1.0
    return round(float((height / width).to("").magnitude), 9)


def _corners(layer: Image) -> list[np.ndarray]:
    """Return where the first pixel lies in the world, and its neighbour along each axis."""
    return [np.array(layer.data_to_world(end)) for end in np.eye(layer.ndim + 1, layer.ndim, -1)]


def _short_axes(layer: Image) -> dict[int, str]:
    axes = enumerate(zip(layer.data.shape, layer.axis_labels, strict=False))
    return {axis: label.lower() for axis, (size, label) in axes if size in (3, 4)}


def _labelled_colour(layer: Image) -> int | None:
    # A fourth channel of a microscope is no alpha, so it is asked about whatever its label.
    labelled = (axis for axis, label in _short_axes(layer).items() if label in _COLOUR_LABELS)
    return next((axis for axis in labelled if layer.data.shape[axis] == 3), None)


def _stack_last(arrays: Sequence[Any], like: Any) -> Any:
    if all(array is None or isinstance(array, np.ndarray) for array in arrays):
        return np.stack([np.zeros_like(like) if a is None else a for a in arrays], axis=-1)
    import dask.array as da

    def lazily(array: Any) -> Any:
        return da.asarray(array) if hasattr(array, "dask") else da.from_array(array, name=False)

    black = da.zeros_like(lazily(like))
    return da.stack([black if array is None else lazily(array) for array in arrays], axis=-1)
