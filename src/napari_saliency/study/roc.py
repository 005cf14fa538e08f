"""Exact ROC curves and their areas, with ties."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_saliency.core.types import Array

FALSE_POSITIVE_RATES: Array = np.linspace(0, 1, 101) ** 2
"""Where curves are sampled: closely near zero, where they are steep."""

_SAMPLE_STEP = 61


@dataclass(frozen=True)
class Roc:
    """Where each positive value ranks among the negative ones.

    Examples
    --------
    >>> Roc.between(np.array([2, 3]), np.array([0, 1, 2, 2])).area
    0.875
    """

    below: Array
    """For each positive, in rising order, how many negatives are lower."""
    up_to: Array
    """How many are lower or equal."""
    negatives: int

    @classmethod
    def between(cls, positives: Array, *negatives: Array) -> Self:
        """Rank sorted ``positives`` among the values of one or more sorted arrays."""
        below, up_to = np.zeros((2, len(positives)), np.intp)
        for part in filter(len, negatives):
            place = part.searchsorted(positives)
            below += place
            tied = part.take(place, mode="clip") == positives
            place[tied] = part.searchsorted(positives[tied], "right")
            up_to += place
        return cls(below, up_to, sum(map(len, negatives)))

    @property
    def area(self) -> float:
        """The chance that a positive is higher than a negative; a tie counts a half."""
        return float(self.below.mean() + self.up_to.mean()) / (2 * self.negatives)

    @property
    def areas(self) -> Array:
        """That chance for each positive by itself, in rising order."""
        return (self.below + self.up_to) / (2 * self.negatives)

    def curve(self) -> Array:
        """Return the true positive rates at :data:`FALSE_POSITIVE_RATES`; ties give a slope."""
        cut = (1 - FALSE_POSITIVE_RATES) * self.negatives
        count = len(self.below)
        first_hit = self.below.searchsorted(cut)
        first_tied = np.minimum(self.up_to.searchsorted(cut, "right"), first_hit)
        low, high = (ranks.take(first_tied, mode="clip") for ranks in (self.below, self.up_to))
        tied_hits = (first_hit - first_tied) * (high - cut) / np.maximum(high - low, 1)
        return (count - first_hit + tied_hits) / count


def areas_within_groups(
    positives: Array, groups: Array, negatives: Array, negative_groups: Array
) -> Array:
    """Return each positive's :attr:`Roc.areas` among the negatives of its group, or NaN if none.

    Groups are integers from -1. All are ranked in one sort, so the time does not depend on
    how many there are.

    Examples
    --------
    >>> values, groups = np.array([1.0, 3.0, 2.0]), np.array([0, 0, 1])
    >>> areas_within_groups(np.array([2.0, 2.0, 2.0]), np.array([0, 1, 2]), values, groups).tolist()
    [0.5, 0.5, nan]
    """
    sizes = np.bincount(negative_groups + 1, minlength=groups.max() + 2)
    keys = _sort_keys(positives, groups)
    order = np.argsort(keys)
    roc = Roc.between(keys[order], np.sort(_sort_keys(negatives, negative_groups)))
    ranks = np.empty(len(order))
    ranks[order] = (roc.below + roc.up_to) / 2
    earlier = np.cumsum(sizes) - sizes
    return (ranks - earlier[groups + 1]) / np.where(sizes, sizes, np.nan)[groups + 1]


def _sort_keys(values: Array, groups: Array) -> Array:
    """Return integers that sort by group, and then as the values do in float32."""
    bits = (values.astype(np.float32) + 0).view(np.int32)  # Adding 0 turns -0.0 into 0.0.
    # Read as integers, floats of one sign are in order; the negative ones' is reversed.
    return (groups.astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))


def nth_smallest(values: Array, n: int) -> float:
    """Return ``np.sort(values)[n]``, sorting only the values that a sample puts near it.

    Notes
    -----
    ``np.partition`` takes ten times as long as a whole sort on some smooth maps.
    """
    sample = np.sort(values[::_SAMPLE_STEP])
    middle, margin = n // _SAMPLE_STEP, int(2 * len(sample) ** 0.5)
    low, high = sample.take([middle - margin, middle + margin], mode="clip")
    reached = values >= low
    near = np.sort(values[reached & (values <= high)])
    place = n - (len(values) - np.count_nonzero(reached))
    return float(near[place] if 0 <= place < len(near) else np.sort(values)[n])
