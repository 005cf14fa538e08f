"""How large the marked things are, by scale selection at the marks."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.io.stack import Stack
from napari_saliency.vision.missing import fill_holes

RADII = 2.0 ** np.arange(1, 10, 0.5)
"""The radii that are tried, in pixels along a row."""

_PATCH_RADIUS = 3.0
"""Each trial sees the picture reduced until its radius is this many pixels."""

_PATCH_REACH = 10
"""Reduced pixels around a mark: a radius to the blob's centre, and three sigmas beyond."""

_LARGEST_SHARE = 0.25
"""A radius of more than this share of the picture's longer side is not tried."""

_GOOD_ENOUGH = 0.7
"""The smallest size wins whose response peaks at this share of the highest, as a cell is also
part of a colony."""

_LEVEL_STEP, _SMALLEST_SIDE, _MOST_PIXELS = 4, 128, 2048**2
"""Of the copies in a pyramid."""


def pyramid(frame: Stack, progress: Progress) -> list[Stack]:
    """Return a picture, then ever smaller copies of its channels in memory."""
    levels = [frame]
    while len(levels) < 2 or max(levels[-1].frame_shape) > _SMALLEST_SIDE:
        pixels = min(math.prod(levels[-1].frame_shape) // _LEVEL_STEP**2, _MOST_PIXELS)
        channels = levels[-1].channels(levels[-1].reduced_shape(max(pixels, 1)), progress=progress)
        levels.append(replace(Stack.of(channels, 2), has_alpha=False))
    return levels


def blob_responses(levels: Sequence[Stack], place: Array) -> Array:
    """Return how much a place, from 0 to 1, lies in a blob of each of the :data:`RADII`.

    ``levels`` is a :func:`pyramid`, and the result has a column for each channel.

    The response is the scale-normalised Laplacian of Gaussian, at its strongest among the discs
    of that radius that hold the place, so a click need not be at the centre.

    References
    ----------
    Lindeberg (1998), Feature detection with automatic scale selection. International Journal of
    Computer Vision 30(2).
    """
    responses = []
    largest = max(_LARGEST_SHARE * max(levels[0].frame_shape), RADII[0])
    for radius in RADII[largest >= RADII]:
        patch = _patch(levels, place, radius / _PATCH_RADIUS)
        responses.append(np.abs(_laplacians() @ patch.reshape(-1, patch.shape[2])).max(axis=0))
    return np.pad(responses, [(0, len(RADII) - len(responses)), (0, 0)])


def typical_radius(responses: Array) -> float:
    """Return the radius that suits ``(marks, radii, channels)`` responses, in comparable units."""
    curves = np.linalg.norm(responses, axis=2)
    curve = np.mean(curves / np.maximum(curves.max(axis=1, keepdims=True), 1e-30), axis=0)
    is_peak = curve == ndimage.maximum_filter1d(curve, 3)
    return float(RADII[np.argmax(is_peak & (curve >= _GOOD_ENOUGH * curve.max()))])


def _patch(levels: Sequence[Stack], place: Array, step: float) -> Array:
    """Read the surroundings of a place at ``step`` pixels apart, mirrored at the borders."""
    frame = levels[0]
    steps = step / frame.viewing.pixel_aspect, step
    shape = [max(1, round(side / own)) for side, own in zip(frame.frame_shape, steps, strict=True)]
    window, padding = [], []
    for at, size in zip(place, shape, strict=True):
        centre = int(at * size)
        start, stop = centre - _PATCH_REACH, centre + _PATCH_REACH + 1
        window.append(slice(max(start, 0), min(stop, size)))
        padding.append((max(-start, 0), max(stop - size, 0)))
    # A copy that is only just fine enough would blur the patch.
    level = [frame, *(one for one in levels if one.frame_shape[1] >= 2 * shape[1])][-1]
    pixels = level.channels((shape[0], shape[1]), (window[0], window[1]))
    return np.pad(fill_holes(pixels), [*padding, (0, 0)], mode="symmetric")


@cache
def _laplacians() -> Array:
    """Return a flattened kernel for each centre from which a disc reaches the patch's middle."""
    rows, columns = np.mgrid[-_PATCH_REACH : _PATCH_REACH + 1, -_PATCH_REACH : _PATCH_REACH + 1]
    offsets = np.column_stack([rows.ravel(), columns.ravel()])
    centres = offsets[np.hypot(*offsets.T) < _PATCH_RADIUS]
    sigma = _PATCH_RADIUS / math.sqrt(2)  # At which the response to a disc peaks.
    squared = ((offsets - centres[:, None]) ** 2).sum(axis=2) / (2 * sigma**2)
    kernels = (1 - squared) * np.exp(-squared) / (math.pi * sigma**2)
    return kernels - kernels.mean(axis=1, keepdims=True)
