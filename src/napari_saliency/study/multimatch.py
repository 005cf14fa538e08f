"""MultiMatch: how alike two scanpaths are, in five respects."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.limits import check_limit
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array

DIMENSIONS = ("Vector", "Direction", "Length", "Position", "Duration")
MAX_FIXATIONS = 2000
"""In one path. Aligning two takes time and memory in proportion to their lengths' product."""

_FEWEST_FIXATIONS = 3
_CELLS_AT_ONCE = 2**20
"""Pairs of saccades whose distances are held together."""


def multimatch(
    first: ArrayLike | pd.DataFrame,
    second: ArrayLike | pd.DataFrame,
    screen: Sequence[float],
    *,
    amplitude: float = 0.0,
    direction: float = 0.0,
    duration_ms: float = math.inf,
) -> pd.Series:
    """Measure how alike two scanpaths are.

    Their saccades are aligned in order, so that the aligned vectors differ as little as
    possible. Each measure is 1 less the median difference of the aligned pairs, as a share of
    the largest there could be.

    Parameters
    ----------
    first, second
        One trial's fixations each, oldest first: a table with ``x``, ``y`` and perhaps
        ``duration_ms``, or an array of those two or three columns.
    screen
        The width and height of the screen or image, in the units of ``x`` and ``y``.
    amplitude, direction, duration_ms
        By default paths are compared as they are. Otherwise a saccade shorter than
        ``amplitude`` joins the next, as does one that turns by less than ``direction``
        degrees, where a fixation there is briefer than ``duration_ms``.

    Returns
    -------
    pandas.Series
        Vector (the shape), Direction, Length, Position and Duration, where 1 is the same. All
        are NaN if a path has fewer than three fixations.

    References
    ----------
    Jarodzka, Holmqvist and Nyström, Proceedings of ETRA, 2010.

    Dewhurst, Nyström, Jarodzka, Foulsham, Johansson and Holmqvist, Behavior Research Methods
    44(4), 2012.

    Examples
    --------
    >>> path = np.array([(0, 0, 200), (30, 0, 200), (30, 20, 200)])
    >>> multimatch(path, path + (6, 8, 50), screen=(80, 60)).tolist()
    [1.0, 1.0, 1.0, 0.9, 0.8]
    """
    if np.shape(screen) != (2,) or not all(0 < side < math.inf for side in screen):
        raise SaliencyError(f"The screen is a width and a height, not {screen!r}.")
    paths = [_as_path(first), _as_path(second)]
    if min(map(len, paths)) < _FEWEST_FIXATIONS:
        return pd.Series(np.nan, DIMENSIONS)
    both = Paths.of([_simplified(path, amplitude, direction, duration_ms) for path in paths])
    found = _compare(both.padded(np.array([0])), both.padded(np.array([1])), math.hypot(*screen))
    return pd.Series(found[0], DIMENSIONS)


@dataclass(frozen=True)
class Paths:
    """Many scanpaths, end to end."""

    fixations: Array
    """(N, 3) x, y and duration."""
    sizes: Array
    """How many fixations each path has."""

    @classmethod
    def of(cls, paths: Sequence[Array]) -> Self:
        """Join some paths."""
        return cls(np.concatenate(paths), np.array([len(path) for path in paths]))

    def padded(self, which: Array) -> tuple[Array, Array]:
        """Return ``(longest, paths, 3)`` fixations, each path's last one repeated, and sizes."""
        sizes, starts = self.sizes[which], (np.cumsum(self.sizes) - self.sizes)[which]
        return self.fixations[
            starts + np.minimum(np.arange(sizes.max())[:, None], sizes - 1)
        ], sizes


def compare_pairs(
    first: Paths, second: Paths, pairs: Array, diagonal: float, progress: Progress = silent
) -> Array:
    """Return ``(pairs, 5)`` similarities, for ``(pairs, 2)`` indices into two sets of paths."""
    found = np.full((len(pairs), len(DIMENSIONS)), np.nan)
    sizes = np.array([first.sizes[pairs[:, 0]], second.sizes[pairs[:, 1]]])
    for batch in _batches(sizes.max(axis=0), sizes.min(axis=0) >= _FEWEST_FIXATIONS):
        progress(0, 0, "Comparing scanpaths")
        ours, theirs = first.padded(pairs[batch, 0]), second.padded(pairs[batch, 1])
        found[batch] = _compare(ours, theirs, diagonal)
    return found


def _batches(sizes: Array, wanted: Array) -> Iterator[Array]:
    """Yield the wanted pairs, those of like size together, so that little is padding."""
    order = np.flatnonzero(wanted)[np.argsort(-sizes[wanted], kind="stable")]
    while len(order):
        count = max(1, _CELLS_AT_ONCE // int(sizes[order[0]]) ** 2)
        yield order[:count]
        order = order[count:]


def _compare(first: tuple[Array, Array], second: tuple[Array, Array], diagonal: float) -> Array:
    """Compare padded paths, pair by pair. Places and saccades are complex numbers here."""
    (a, a_sizes), (b, b_sizes) = first, second
    check_limit("A scanpath", max(len(a), len(b)), MAX_FIXATIONS, "fixations")
    a_places, b_places = (path[..., 0] + 1j * path[..., 1] for path in (a, b))
    a_saccades, b_saccades = np.diff(a_places, axis=0), np.diff(b_places, axis=0)
    i, j, steps = _align(np.abs(a_saccades[:, None] - b_saccades), a_sizes - 2, b_sizes - 2)
    pair = np.arange(len(steps))
    u, v = a_saccades[i, pair], b_saccades[j, pair]
    turn = np.abs(np.angle(u) - np.angle(v))
    a_time, b_time = a[i, pair, 2], b[j, pair, 2]
    longer = np.maximum(a_time, b_time)
    differences = np.array(
        [
            np.abs(u - v) / (2 * diagonal),
            np.minimum(turn, 2 * np.pi - turn) / np.pi,
            np.abs(np.abs(u) - np.abs(v)) / diagonal,
            np.abs(a_places[i, pair] - b_places[j, pair]) / diagonal,
            np.abs(a_time - b_time) / np.where(longer == 0, 1, longer),
        ]
    )
    differences[:, np.arange(len(i))[:, None] >= steps] = np.nan
    counts = (~np.isnan(differences)).sum(axis=1, keepdims=True)
    differences.sort(axis=1)
    middle = [np.take_along_axis(differences, at, 1) for at in ((counts - 1) // 2, counts // 2)]
    return 1 - np.mean(middle, axis=0)[:, 0].T


def _align(costs: Array, last_rows: Array, last_columns: Array) -> tuple[Array, Array, Array]:
    """Find the cheapest way right and down through ``(rows, columns, pairs)`` costs.

    Returns
    -------
    rows, columns
        ``(steps, pairs)`` cells, from each pair's last one back to the first.
    steps
        How many of them belong to each pair.
    """
    height, width, count = costs.shape
    totals = np.full((height + 1, width + 1, count), np.inf)
    totals[0, 0] = 0
    for diagonal in range(height + width - 1):
        i = np.arange(max(0, diagonal - width + 1), min(height, diagonal + 1))
        j = diagonal - i
        best = np.minimum(totals[i, j], np.minimum(totals[i, j + 1], totals[i + 1, j]))
        totals[i + 1, j + 1] = costs[i, j] + best
    pair, cells, steps = np.arange(count), [(last_rows, last_columns)], np.ones(count, np.intp)
    while (moving := np.any(cells[-1], axis=0)).any():
        i, j = cells[-1]
        way = np.argmin(
            [totals[i, j, pair], totals[i, j + 1, pair], totals[i + 1, j, pair]], axis=0
        )
        cells.append((i - (moving & (way != 2)), j - (moving & (way != 1))))
        steps += moving
    rows, columns = np.swapaxes(cells, 0, 1)
    return rows, columns, steps


def _as_path(fixations: ArrayLike | pd.DataFrame) -> Array:
    if isinstance(fixations, pd.DataFrame):
        fixations = fixations.reindex(columns=["x", "y", "duration_ms"])
    path = np.asarray(fixations, float)
    if path.ndim != 2 or path.shape[1] not in (2, 3) or not np.isfinite(path[:, :2]).all():
        raise SaliencyError("A scanpath is rows of finite x and y, and perhaps a duration.")
    return np.pad(path, [(0, 0), (0, 3 - path.shape[1])], constant_values=np.nan)


def _simplified(path: Array, amplitude: float, direction: float, duration: float) -> Array:
    """Leave out the fixations between saccades that join, until no more do."""
    while True:
        before = len(path)
        saccades = np.diff(path[:, 0] + 1j * path[:, 1])
        turns = np.abs(np.angle(saccades[1:] * saccades[:-1].conj(), deg=True))
        path = _join(path, (turns < direction) & ~(path[1:-1, 2] >= duration))
        lengths = np.hypot(*np.diff(path[:, :2], axis=0).T)
        is_brief = ~(path[:, 2] >= duration)
        joins = (lengths < amplitude) & (is_brief[:-1] | is_brief[1:])
        # The last saccade has no next one, so it joins the one before.
        path = _join(path, joins[:-1] | (joins[-1] & (np.arange(len(path) - 2) == len(path) - 3)))
        if len(path) == before:
            return path


def _join(path: Array, joins_next: Array) -> Array:
    """Join saccades to their next ones, from the first on; each takes part in one join at most."""
    keep = np.ones(len(path), bool)
    for saccade in np.flatnonzero(joins_next):
        keep[saccade + 1] = not keep[saccade]
    return path[keep]
