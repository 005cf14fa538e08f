"""Resizing, as one sparse matrix per axis."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from napari_saliency.core.types import Array, Shape


@lru_cache(maxsize=512)
def resize_matrix(source: int, target: int) -> sparse.csr_array:
    """Return the ``(target, source)`` weights: area averages to shrink, linear ones to enlarge.

    Both grids cover the same extent, so pixel centres move by half a pixel.
    """
    step = source / target
    start = np.arange(target)[:, None] * step
    if target < source:
        taps = np.floor(start) + np.arange(int(np.ceil(step)) + 1)
        weights = (np.minimum(taps + 1, start + step) - np.maximum(taps, start)) / step
    else:
        centre = np.clip(start + (step - 1) / 2, 0, source - 1)
        taps = np.floor(centre) + np.arange(2)
        weights = 1 - np.abs(taps - centre)
    used = (weights > 1e-9) & (taps < source)
    row_starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))]).astype(np.int32)
    entries = weights[used].astype(np.float32), taps[used].astype(np.int32), row_starts
    return sparse.csr_array(entries, shape=(target, source))


def resize(image: Array, shape: Shape) -> Array:
    """Resize the first two axes of ``image``; the result is floating point."""
    if image.shape[:2] == tuple(shape):
        return image.astype(np.result_type(image.dtype, np.float32))
    # The column pass transposes, so it runs on whichever side of the row pass is smaller.
    if shape[0] < image.shape[0]:
        return np.ascontiguousarray(_resize_columns(_resize_rows(image, shape[0]), shape[1]))
    return _resize_rows(_resize_columns(image, shape[1]), shape[0])


def _resize_rows(image: Array, rows: int) -> Array:
    resized = resize_matrix(len(image), rows) @ image.reshape(len(image), -1)
    return resized.reshape(rows, *image.shape[1:])


def _resize_columns(image: Array, columns: int) -> Array:
    return _resize_rows(image.swapaxes(0, 1), columns).swapaxes(0, 1)
