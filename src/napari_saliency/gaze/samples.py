"""From tables of raw samples to fixations."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import listing
from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.core.types import Array
from napari_saliency.gaze.detect import find_fixations, sampling_interval
from napari_saliency.gaze.settings import check_positive
from napari_saliency.gaze.trials import group_codes, run_starts

MISSING_POSITIONS = (-999, -9999, -32768, 1e8)
"""Numbers that trackers and statistics programs write where a value is missing."""
LOST_EYE = (0, -1)
"""Numbers that trackers write as both x and y for a lost eye, though they could be a position."""


def detect_fixations(
    samples: pd.DataFrame, pixels_per_degree: float, *, progress: Progress = silent
) -> pd.DataFrame:
    """Find the fixations in raw samples of gaze, recorded at any rate from 30 to 2000 Hz.

    Parameters
    ----------
    samples
        The columns ``time_ms``, ``x`` and ``y``, in pixels. A lost eye is NaN, (0, 0) or (-1, -1),
        or its rows are left out. Each ``subject``, ``trial``, ``image`` and ``eye`` is taken
        apart, where there are such columns.
    pixels_per_degree
        How many of those pixels span a degree of visual angle.
    progress
        See :mod:`napari_saliency.core.progress`.

    Returns
    -------
    pandas.DataFrame
        A row for each fixation: ``start_ms`` on the samples' clock, ``duration_ms``, and ``x``
        and ``y``, the mean of its samples. Any of the four columns above follow.

    Notes
    -----
    A fixation is a rest of at least 50 ms between saccades and blinks. Losses of up to 50 ms
    are bridged, and lone spikes are removed.

    A saccade is a peak of speed above 30 degrees a second (Salvucci and Goldberg), and above a
    multiple of the median speed, so that the threshold follows the noise (Engbert and Kliegl).
    In a noisy recording the search is repeated with ever more smoothing, for smaller saccades.
    One whose speed is still lost in noise is found by the step that it leaves, of at least a
    degree, between the mean positions before and after it. Where noise or a low rate hides a
    saccade's ends, its amplitude gives them, by the main sequence (Carpenter). The oscillation
    after it, and the eyelid's drag around a blink, are no part of a fixation. Smooth pursuit is
    not told from fixation.

    References
    ----------
    Salvucci and Goldberg, Eye Tracking Research and Applications, 2000; Engbert and Kliegl,
    Vision Research 43, 2003; Carpenter, Movements of the Eyes, 2nd edition, 1988.

    Examples
    --------
    >>> samples = pd.DataFrame({"time_ms": range(0, 600, 2), "x": [100] * 150 + [400] * 150})
    >>> detect_fixations(samples.assign(y=200), pixels_per_degree=35)[["x", "y"]]
           x      y
    0  100.0  200.0
    1  400.0  200.0
    """
    check_positive("pixels_per_degree", pixels_per_degree)
    samples = pd.DataFrame(samples)
    if absent := [name for name in ("time_ms", "x", "y") if name not in samples]:
        raise SaliencyError(
            f"Samples need the columns time_ms, x and y, and have no {listing(absent)}."
        )
    keys = [name for name in ("subject", "trial", "image", "eye") if name in samples]
    try:
        values = samples[["time_ms", "x", "y"]].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise SaliencyError(f"time_ms, x and y must be numbers: {error}") from error
    streams = group_codes([samples[key] for key in keys], len(samples))
    order = np.lexsort((values[:, 0], streams))
    order = order[np.isfinite(values[order, 0])]
    times, points = values[order, 0], values[order, 1:]
    x, y = points.T
    points[is_missing(x, y) | ((x == y) & np.isin(x, LOST_EYE))] = np.nan

    def detect(part: slice) -> tuple[Array, Array]:
        return find_fixations(times[part], points[part] / pixels_per_degree)

    found = fixations_by_stream(times, points, streams[order], detect, progress)
    firsts = order[found.pop("first")]
    return found.drop(columns="last").assign(**{key: samples[key].array[firsts] for key in keys})


def is_missing(x: Array, y: Array) -> Array:
    """Mark the positions that are NaN, or a number that stands for none."""
    missing = np.zeros(len(x), bool)
    for values in (x, y):
        odd = np.flatnonzero(~((values > -999) & (values < 1e8)))  # Few are, and isin is slow.
        missing[odd] |= ~np.isfinite(values[odd]) | np.isin(values[odd], MISSING_POSITIONS)
    return missing


def fixations_by_stream(
    times: Array,
    points: Array,
    streams: Array,
    find: Callable[[slice], tuple[Array, Array]],
    progress: Progress,
) -> pd.DataFrame:
    """Return the fixations that ``find`` finds in each run of equal ``streams``.

    ``find`` returns their first and last samples within a slice. The result has those of the
    whole, ``first`` and ``last``, after ``start_ms``, ``duration_ms``, ``x`` and ``y``.
    """
    bounds = np.append(run_starts(streams), len(streams))
    runs, intervals = [np.zeros((0, 2), np.intp)], [np.zeros(0)]
    for at in tracked(range(len(bounds) - 1), progress, "Detecting fixations"):
        part = slice(bounds[at], bounds[at + 1])
        runs.append(np.column_stack(find(part)) + part.start)
        intervals.append(np.full(len(runs[-1]), sampling_interval(times[part])))
    firsts, lasts = np.concatenate(runs).T
    durations = (times[lasts] - times[firsts] + np.concatenate(intervals)).round(6)
    sums = np.zeros((len(points) + 1, 3))
    sums[1:] = np.column_stack([np.nan_to_num(points), ~np.isnan(points[:, 0])]).cumsum(axis=0)
    x, y, count = (sums[lasts + 1] - sums[firsts]).T
    columns = {"start_ms": times[firsts], "duration_ms": durations, "x": x / count, "y": y / count}
    return pd.DataFrame(columns | {"first": firsts, "last": lasts})
