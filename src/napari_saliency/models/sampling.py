"""Training examples: where to take them, and the features there.

A position is a (row, column) pair from 0 to 1 across the image, whatever its size.
"""

from collections.abc import Sequence

import numpy as np

from napari_saliency.core.types import Array
from napari_saliency.gaze.stimulus import Stimulus

_PAPER_SIDE, _PAPER_BORDER, _PAPER_COUNT = 200, 5, 10


def from_map(
    stimulus: Stimulus, pixels_per_degree: float, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return the paper's 10 positives from the human map's top 10%, and 10 from its bottom 70%."""
    human = stimulus.human_map((_PAPER_SIDE, _PAPER_SIDE), pixels_per_degree)
    low, high = np.quantile(human, [0.7, 0.9])
    inner = human[_PAPER_BORDER:-_PAPER_BORDER, _PAPER_BORDER:-_PAPER_BORDER]

    def draw(allowed: Array) -> Array:
        cells = np.argwhere(allowed)
        chosen = random.choice(len(cells), min(_PAPER_COUNT, len(cells)), replace=False)
        return (cells[chosen] + _PAPER_BORDER + 0.5) / _PAPER_SIDE

    # A map of few fixations is 0 over more than 90% of the image.
    return draw((inner >= high) & (inner > low)), draw(inner <= low)


def at_fixations(stimulus: Stimulus, most: int, random: np.random.Generator) -> tuple[Array, Array]:
    """Return up to ``most`` fixations as positives, and ``most`` negatives from anywhere."""
    return random.permutation(positions(stimulus.points, stimulus.shape))[:most], random.random(
        (most, 2)
    )


def positions(points: Array, shape: tuple[int, ...]) -> Array:
    """Turn pixel coordinates in an image of ``shape`` into positions."""
    return (np.reshape(points, (-1, 2)) + 0.5) / shape[:2]


def features_at(blocks: Sequence[Array], where: Array) -> Array:
    """Return the ``(positions, maps)`` values of ``(maps, h, w)`` blocks, interpolated linearly."""
    columns = []
    for block in blocks:
        last = np.array(block.shape[1:]) - 1
        exact = np.clip(where * block.shape[1:] - 0.5, 0, last)
        before = exact.astype(np.intp)
        (top, left), (bottom, right) = before.T, np.minimum(before + 1, last).T
        down, across = (exact - before).T.astype(np.float32)
        upper = block[:, top, left] * (1 - across) + block[:, top, right] * across
        lower = block[:, bottom, left] * (1 - across) + block[:, bottom, right] * across
        columns.append(upper * (1 - down) + lower * down)
    return np.concatenate(columns).T
