"""Percentile bootstrap intervals of means, for many sets of values at once."""

from collections.abc import Iterator

import numpy as np

from napari_saliency.core.types import Array

RESAMPLES = 2000
_ENDS = 0.025, 0.975
_BATCH = 100
"""Resamples drawn at once."""
_SETS_AT_ONCE = 2000
"""Their resampled means take 32 MB."""


def mean_intervals(values: Array, sets: Array, count: int, seed: int) -> Array:
    """Return the mean, its 95% interval and the number of values in each of ``count`` sets.

    Parameters
    ----------
    values, sets
        The values, of which NaN is left out, and the set that each is in.

    Returns
    -------
    numpy.ndarray
        ``(4, count)``: mean, low, high and size. One value alone has no interval.

    Examples
    --------
    >>> mean_intervals(np.array([1.0, 3.0, 5.0]), np.array([0, 0, 1]), 2, seed=0).T.tolist()
    [[2.0, 1.0, 3.0, 2.0], [5.0, nan, nan, 1.0]]
    """
    known = ~np.isnan(values)
    values, sets = values[known], sets[known]
    sizes = np.bincount(sets, minlength=count)
    ordered, starts = values[np.argsort(sets, kind="stable")], np.cumsum(sizes) - sizes
    found = np.vstack([np.full((3, count), np.nan), sizes])
    # Sets of one size share their resamples, which makes them one matrix product.
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        for part in np.array_split(alike, -(-len(alike) // _SETS_AT_ONCE)):
            samples = ordered[starts[part, None] + np.arange(size)]
            found[0, part] = samples.mean(axis=1)
            if size > 1:
                found[1:3, part] = _interval(_resampled_means(samples, np.random.default_rng(seed)))
    return found


def unpaired_interval(first: Array, second: Array, seed: int) -> Array:
    """Return the difference of two independent sets' means, its 95% interval, and their size."""
    random, size = np.random.default_rng(seed), len(first) + len(second)
    if not (len(first) and len(second)):
        return np.array([np.nan, np.nan, np.nan, 0])
    ends = np.full((2, 1), np.nan)
    if min(len(first), len(second)) > 1:
        means = [_resampled_means(values[None], random) for values in (first, second)]
        ends = _interval(means[0] - means[1])
    return np.array([first.mean() - second.mean(), *ends[:, 0], size])


def _resampled_means(samples: Array, random: np.random.Generator) -> Array:
    """Return ``(sets, RESAMPLES)`` means of ``(sets, size)`` values."""
    return np.hstack([samples @ weights.T for weights in _weights(samples.shape[1], random)])


def _weights(size: int, random: np.random.Generator) -> Iterator[Array]:
    """Yield the share that each value has in each resample, a batch at a time."""
    for _ in range(RESAMPLES // _BATCH):
        drawn = random.integers(size, size=(_BATCH, size)) + size * np.arange(_BATCH)[:, None]
        yield np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape) / size


def _interval(means: Array) -> Array:
    """Return ``np.quantile(means, _ENDS, axis=1)``, in a third of its time."""
    means.sort(axis=1)
    fractions, below = np.modf(np.multiply(_ENDS, RESAMPLES - 1))
    lower, upper = means[:, below.astype(int)], means[:, below.astype(int) + 1]
    return (lower + fractions * (upper - lower)).T
