"""Scale bars, labels and time stamps that were burnt into a picture, far above its own values.

They would set white, and so turn the picture itself black. Unlike anything that was imaged,
they have one exact value, with next to nothing between it and the picture.
"""

from collections.abc import Callable, Iterable

import numpy as np

from napari_saliency.core.types import Array, Shape
from napari_saliency.vision.levels import GLARE, measure_levels
from napari_saliency.vision.windows import Window

_LARGEST_SHARE = 0.1
"""Of the picture's area: a banner along one side."""

_GAP_AT_MARGIN = 3.0
"""How many times brighter than the picture they are at least; 14-bit data lies 4 times below."""

_GAP_IN_MIDDLE = 8.0
"""The same in the middle of a picture, where something white is more often its subject."""

_FEWEST_LEVELS = 16
"""With fewer distinct values, what lies under them is a drawing's plain ground."""

_LEAST_CORRELATION = 0.1
"""Between neighbouring pixels. With less, what lies under them is noise."""

_HEADROOM = 1.25
"""They stay this much brighter than the median, and so in sight on an evenly lit ground."""

_SAMPLED_PIXELS = 2**16


def may_be_annotated(small: Array) -> bool:
    """Say whether a reduced copy of a picture is so dark that the picture is worth searching."""
    black, white = measure_levels(small)
    bright = int(np.count_nonzero(small > black + (white - black) / _GAP_AT_MARGIN))
    return 0 < bright < _LARGEST_SHARE * small.size


def annotation_ceiling(
    blocks: Callable[[], Iterable[tuple[Window, Array]]], shape: Shape
) -> float | None:
    """Return the value to clip a picture of ``shape`` at, or None if it has no annotation.

    The annotation then has the picture's own brightest value, and so stays in sight.
    """
    step = shape[0] * shape[1] // _SAMPLED_PIXELS | 1
    peaks, samples = [], []
    for _, block in blocks():
        pixels = block.reshape(-1, block.shape[2])
        peaks.append(measure_levels(block))
        samples.append(np.stack([pixels[:-1:step].ravel(), pixels[1::step].ravel()]))
    black, top = measure_levels(np.array(peaks))
    neighbours = np.hstack(samples, dtype=float)
    neighbours = neighbours[:, (neighbours < top).all(axis=0) & (neighbours >= black).all(axis=0)]
    if len(np.unique(neighbours[0])) < _FEWEST_LEVELS:
        return None
    median, bright = np.quantile(neighbours[0], [0.5, 1 - GLARE]) - black
    if top - black < _GAP_AT_MARGIN * bright or np.corrcoef(neighbours)[0, 1] < _LEAST_CORRELATION:
        return None

    marked = central = between = 0
    ceiling = black + _HEADROOM * median
    for window, block in blocks():
        in_picture, at_top = block <= black + 2 * bright, block == top
        ceiling = max(ceiling, float(block.max(initial=block.dtype.type(0), where=in_picture)))
        marked += int(at_top.sum())
        central += int(at_top[_middle(window, shape)].sum())
        between += int(np.sum(~in_picture & (block < top)))
    gap = _GAP_IN_MIDDLE if central > _LARGEST_SHARE * marked else _GAP_AT_MARGIN
    return ceiling if marked > between and top - black >= gap * bright else None


def _middle(window: Window, shape: Shape) -> tuple[slice, ...]:
    """Return the part of a block that lies in the middle half of both axes."""
    return tuple(
        slice(max(side // 4 - part.start, 0), max(3 * side // 4 - part.start, 0))
        for part, side in zip(window, shape, strict=True)
    )
