"""How much a region's share of attention changes when a page moves by a few pixels."""

from collections.abc import Callable, Iterable

import numpy as np

REGION = (60, 200)
"""Rows and columns of a large button."""
LARGEST_SHIFT = 8
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (0, -1), (-1, 0), (-1, 1))
_REGION_STEP = 20


def shifted(page: np.ndarray, down: int, across: int) -> np.ndarray:
    """Move a page within its frame, and repeat its edge in the gap."""
    rows = np.clip(np.arange(page.shape[0]) - down, 0, page.shape[0] - 1)
    columns = np.clip(np.arange(page.shape[1]) - across, 0, page.shape[1] - 1)
    return page.take(rows, 0).take(columns, 1)


def region_means(density: np.ndarray, down: int = 0, across: int = 0) -> np.ndarray:
    """Return the mean density in a grid of regions, which move with the page."""
    tops, lefts = (
        np.arange(LARGEST_SHIFT, size - side - LARGEST_SHIFT, _REGION_STEP) + shift
        for size, side, shift in zip(density.shape, REGION, (down, across), strict=True)
    )
    strips = np.array([density[top : top + REGION[0]].mean(axis=0) for top in tops])
    return np.array([strips[:, left : left + REGION[1]].mean(axis=1) for left in lefts])


def changes(
    saliency_map: Callable[[np.ndarray], np.ndarray], pages: Iterable[np.ndarray], shifts: int = 8
) -> np.ndarray:
    """Return the relative change of every region above chance, under ``shifts`` shifts a page.

    The shifts go through 1 to 8 pixels in turn, each along a row, a column or both.
    """
    random, found = np.random.default_rng(0), []
    for page in pages:
        before = region_means(saliency_map(page))
        for _ in range(shifts):
            down, across = random.choice(_DIRECTIONS) * (len(found) % LARGEST_SHIFT + 1)
            after = region_means(saliency_map(shifted(page, down, across)), down, across)
            found.append(np.abs(after / before - 1)[before > 1])
    return np.concatenate(found)
