"""How well observers predict each other: the score for a model to aim at."""

import math

import numpy as np

from napari_saliency.core.types import Array
from napari_saliency.gaze.density import density_map
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.study.metrics import GroundTruth, Scores
from napari_saliency.vision.maps import to_density
from napari_saliency.vision.resample import rescale_points, resize

_GROUPS = 20
"""More observers than this are left out in groups, so the time does not grow with their number."""
_SAMPLES_PER_SIGMA = 5
_OTHER_POINTS = 5000
_BASELINE_SHARE = 0.1
"""Of the others' map. A few people's map is zero in places where the next person will look."""


def observer_ceiling(
    stimulus: Stimulus,
    sigma: tuple[float, float],
    other_points: Array,
    baseline: Array,
    seed: int = 0,
) -> Scores:
    """Score the observers of one image against each other.

    For AUC, sAUC, NSS and IG, each observer's fixations are scored on the map of all
    the others. CC, SIM, KL and AUC 10/70 compare two maps, so there one random half of
    the observers predicts the other. With fewer than two observers all are NaN.
    """
    observers, codes = np.unique(stimulus.subjects, return_inverse=True)
    if len(observers) < 2:
        return Scores()
    group = np.random.default_rng(seed).permutation(len(observers))[codes] % _GROUPS
    # A map that is smooth on the scale of sigma loses nothing on a coarser grid.
    step = max(1.0, min(sigma) / _SAMPLES_PER_SIGMA)
    grid = math.ceil(stimulus.shape[0] / step), math.ceil(stimulus.shape[1] / step)
    zoom = np.divide(grid, stimulus.shape)
    points = rescale_points(stimulus.points, zoom)
    others = rescale_points(other_points[:: len(other_points) // _OTHER_POINTS + 1], zoom)
    baseline = to_density(resize(baseline, grid))

    def human_map(members: Array) -> Array:
        return density_map(stimulus.points[members], stimulus.shape, sigma, grid)

    def predict(members: Array, truth: GroundTruth) -> Scores:
        return truth.score((1 - _BASELINE_SHARE) * human_map(members) + _BASELINE_SHARE * baseline)

    sizes = np.bincount(group)
    left_out = [
        predict(group != k, GroundTruth(grid, points[group == k], None, others, baseline))
        for k in range(len(sizes))
    ]
    half = group % 2 == 0
    halves = [
        predict(side, GroundTruth(grid, human_map=human_map(~side))) for side in (half, ~half)
    ]
    return Scores.mean([*left_out, *halves], [*sizes, 1, 1])
