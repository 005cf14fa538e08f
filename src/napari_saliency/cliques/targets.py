"""From a map to its targets: the peaks that stand apart, and the patch around each."""

import numpy as np
from scipy.spatial import KDTree

from napari_saliency.cliques.frames import dilate
from napari_saliency.cliques.jit import kernel
from napari_saliency.cliques.settings import NEGLIGIBLE
from napari_saliency.core.types import Array

_THRESHOLDS = 1.0, 0.4, 0.1
"""The least score of a target at sensitivities of 0, 0.5 and 1."""


def find_targets(saliency: Array, sensitivity: float, radius: float) -> tuple[Array, Array]:
    """Return the (row, column) of each target, highest first, and a grid of their ranks from 1.

    A target reaches down to half of its peak, and a lower peak that is joined to it at half
    its own height is part of it. So raising the sensitivity only adds targets to the list.
    Patches are joined across small gaps, so that a thread with a faint stretch is one target.
    So are patches whose centres are less than R apart, as the pieces of one item are.
    """
    threshold = np.interp(sensitivity, [0, 0.5, 1], _THRESHOLDS)
    peaks = np.argwhere((saliency >= threshold) & (saliency == dilate(saliency)))
    peaks = np.ascontiguousarray(peaks[np.argsort(-saliency[*peaks.T], kind="stable")])
    labels, separate = np.zeros(saliency.shape, np.int32), np.zeros(len(peaks), bool)
    gap = NEGLIGIBLE * radius
    _flood(dilate(saliency.astype(np.float32), round(gap / 2)), peaks, labels, separate)
    peaks, labels = peaks[separate], labels.clip(0)
    labels *= 2 * saliency >= np.append(0, saliency[*peaks.T])[labels]
    ranks = _gather(labels, len(peaks), radius)
    return peaks[np.unique(ranks, return_index=True)[1][1:] - 1], ranks[labels]


def _gather(labels: Array, count: int, radius: float) -> Array:
    """Return a new rank for each label from 0: that of the first patch nearby, or the next."""
    ranks = np.zeros(count + 1, np.int32)
    if count:
        rows, columns = np.nonzero(labels)
        owners = labels[rows, columns] - 1
        sums = np.column_stack([np.bincount(owners, axis, count) for axis in (rows, columns)])
        centres = sums / np.bincount(owners, minlength=count).clip(1)[:, None]
        taken = 0
        for patch, near in enumerate(KDTree(centres).query_ball_point(centres, radius)):
            if not ranks[patch + 1]:
                taken += 1
                nearby = np.add(near, 1)
                ranks[nearby[ranks[nearby] == 0]] = taken
    return ranks


@kernel
def _flood(saliency: Array, peaks: Array, labels: Array, separate: Array) -> None:
    """Label the patch of each separate peak with its rank, and that of any other with -1."""
    rows, columns = saliency.shape
    queue, rank = np.empty((saliency.size, 2), np.int32), 0
    for peak in range(len(peaks)):
        row, column = peaks[peak, 0], peaks[peak, 1]
        if labels[row, column]:
            continue
        level, joined, done, count = saliency[row, column] / 2, False, 0, 1
        queue[0, 0], queue[0, 1], labels[row, column] = row, column, rank + 1
        while done < count:
            row, column = queue[done, 0], queue[done, 1]
            done += 1
            for y in range(max(row - 1, 0), min(row + 2, rows)):
                for x in range(max(column - 1, 0), min(column + 2, columns)):
                    if labels[y, x] == 0 and saliency[y, x] >= level:
                        queue[count, 0], queue[count, 1], labels[y, x] = y, x, rank + 1
                        count += 1
                    joined = joined or (labels[y, x] != 0 and labels[y, x] != rank + 1)
        for index in range(count if joined else 0):
            labels[queue[index, 0], queue[index, 1]] = -1
        separate[peak] = not joined
        rank += not joined
