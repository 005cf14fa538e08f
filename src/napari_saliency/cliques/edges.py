"""Edges of any colour, located to a fraction of a pixel."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_saliency.core.types import Array

# Luma and two colour differences. They are linear, so anti-aliasing does not move an
# edge, and colour counts for less because JPEG stores it coarsely.
_OPPONENTS = np.array([[0.3, 0.59, 0.11], [-0.1, -0.2, 0.3], [0.3, -0.25, -0.05]], np.float32)
_FAINTEST_STEP = 0.012
_BLOCK = 4


def opponents(rgb: Array) -> Array:
    """Return luma and two colour differences, moving the colour axis from last to first."""
    return np.einsum("ck,...k->c...", _OPPONENTS, rgb, optimize=True)


@dataclass(frozen=True)
class Edges:
    """The colour gradient of an image."""

    smooth: Array
    """(3, H, W) blurred :func:`opponents`."""
    strength: Array
    """(H, W) length of the gradient over all channels."""
    band: Array
    """(H, W) where the gradient is well above noise and the ringing of a stronger edge."""
    floor: float
    """The strength under which a gradient is taken for noise."""


def measure_edges(rgb: Array, sigma: float) -> Edges:
    """Blur a picture by ``sigma`` pixels and find where its colour changes."""
    smooth = ndimage.gaussian_filter(opponents(rgb), sigma, truncate=3, axes=(1, 2))
    squares = np.zeros(rgb.shape[:2], np.float32)
    for channel in smooth:
        squares[1:-1, 1:-1] += (channel[2:, 1:-1] - channel[:-2, 1:-1]) ** 2
        squares[1:-1, 1:-1] += (channel[1:-1, 2:] - channel[1:-1, :-2]) ** 2
    strength = np.sqrt(squares)
    peak, noise = strength.max(), np.median(strength[::3, ::3])
    floor = max(_FAINTEST_STEP / sigma, 0.07 * peak, min(3.5 * noise, 0.3 * peak))
    band = strength > np.maximum(0.35 * _local_peak(strength), floor)
    return Edges(smooth, strength, band, float(floor))


def group_peaks(values: Array, groups: Array) -> Array:
    """Return, for each of some non-negative values, the highest in its numbered group."""
    peaks = np.zeros(groups.max(initial=0) + 1, values.dtype)
    np.maximum.at(peaks, groups, values)
    return peaks[groups]


def _local_peak(strength: Array) -> Array:
    """Return the maximum within about six pixels."""
    rows, columns = strength.shape
    blocks = np.pad(strength, [(0, -rows % _BLOCK), (0, -columns % _BLOCK)])
    blocks = blocks.reshape(-1, _BLOCK, blocks.shape[1]).max(axis=1).T
    blocks = blocks.reshape(-1, _BLOCK, blocks.shape[1]).max(axis=1).T
    peaks = ndimage.maximum_filter(blocks, 3)
    return peaks.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)[:rows, :columns]


def trace_ridges(edges: Edges) -> tuple[Array, Array, Array]:
    """Thin the edge band to its crest.

    Returns
    -------
    pixels, points, normals : (N, 2) arrays
        The crest's pixels, its exact place in each, and a unit normal of either sign.
    """
    rows, columns = np.nonzero(edges.band)
    down = edges.smooth[:, rows + 1, columns] - edges.smooth[:, rows - 1, columns]
    right = edges.smooth[:, rows, columns + 1] - edges.smooth[:, rows, columns - 1]
    # Di Zenzo's direction of fastest change in a colour image.
    angles = np.arctan2(2 * (down * right).sum(axis=0), (right**2 - down**2).sum(axis=0)) / 2
    vertical = np.abs(angles) > np.pi / 4
    before = edges.strength[rows - vertical, columns - ~vertical]
    after = edges.strength[rows + vertical, columns + ~vertical]
    here = edges.strength[rows, columns]
    # The margin settles ties the same way whatever rounding the pixel type brought.
    crest = (here > before * 1.0001) & (here * 1.0001 >= after)
    before, here, after, angles, vertical = (
        values[crest] for values in (before, here, after, angles, vertical)
    )
    shift = np.clip((after - before) / np.maximum(4 * here - 2 * (before + after), 1e-9), -0.5, 0.5)
    pixels = np.column_stack([rows[crest], columns[crest]])
    points = pixels + shift[:, None].astype(float) * np.column_stack([vertical, ~vertical])
    return pixels, points, np.column_stack([np.sin(angles), np.cos(angles)]).astype(float)
