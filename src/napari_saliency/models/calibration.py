"""Fitting the step from SVM score to density, by the likelihood of real fixations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_saliency.core.progress import Progress, tracked
from napari_saliency.core.types import Array
from napari_saliency.models.model_file import Calibration
from napari_saliency.models.scoring import smooth
from napari_saliency.vision.geometry import Span

_BLURS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)
# About an eye tracker's error. It is not fitted: on validation images it adds 0.02 to CC, by
# making peaks as broad as those of human maps, and costs 0.02 NSS and 0.016 bits a fixation.
_SPREAD = 0.5
_START = (2.0, 2.0, 2.0)
_BOUNDS = ((0.1, 20.0), (-2.0, 10.0), (0.01, 20.0))
_PULL = 2.0  # Towards _START, in nats: it matters only where fixations are few.


class Scored(NamedTuple):
    """One image's scores, on one grid, and the positions fixated in it."""

    content: Array
    center: Array | None
    span: Span
    fixated: Array


def calibrate(images: Sequence[Scored], progress: Progress) -> Calibration:
    """Return the calibration under which the fixations are likeliest."""
    from scipy.optimize import minimize

    counts = [_count(image) for image in images]
    sizes = [len(count) for count in counts]
    center = np.concatenate(
        [
            np.zeros(i.content.size, np.float32) if i.center is None else i.center.ravel()
            for i in images
        ]
    )
    fits: list[tuple[float, ...]] = []
    start = np.array(_START)
    for degrees in tracked(_BLURS, progress, "Calibrating"):
        content = np.concatenate([smooth(i.content, i.span, degrees).ravel() for i in images])
        data = content, center, np.concatenate(counts), sizes
        result = minimize(
            _cost,
            start,
            data,
            jac=True,
            bounds=_BOUNDS,
            tol=1e-6,
            callback=lambda _: progress(len(fits), len(_BLURS), "Calibrating"),
        )
        fits.append((result.fun, degrees, *(start := result.x)))
        if result.fun > min(fits)[0]:
            break
    _, degrees, gain, ceiling, center_gain = (round(float(value), 4) for value in min(fits))
    center_gain *= images[0].center is not None
    return Calibration(
        gain=gain,
        ceiling=ceiling,
        center_gain=center_gain,
        blur_degrees=degrees,
        spread_degrees=_SPREAD,
    )


def _count(image: Scored) -> Array:
    grid = image.content.shape
    return np.histogramdd(image.fixated, grid, [(0, 1), (0, 1)])[0].ravel().astype(np.float32)


def _cost(
    parameters: Array, content: Array, center: Array, counts: Array, sizes: list[int]
) -> tuple[float, Array]:
    """Return the negative log likelihood of one fixation, and its gradient."""
    gain, ceiling, center_gain = map(float, parameters)
    starts = np.cumsum([0, *sizes[:-1]])
    below = ceiling - content
    # The log of scoring.density before its spread, less each image's highest value.
    softplus = np.logaddexp(0, gain * below)
    log = center_gain * center - softplus
    log -= np.repeat(np.maximum.reduceat(log, starts), sizes)
    density = np.exp(log)
    totals = np.add.reduceat(density, starts, dtype=np.float64)
    fixations = np.add.reduceat(counts, starts)
    excess = density * np.repeat((fixations / totals).astype(np.float32), sizes) - counts
    slope = excess * np.exp(gain * below - softplus)
    value = fixations @ np.log(totals) - np.sum(counts * log, dtype=np.float64)
    gradient = np.array([-slope @ below, -gain * slope.sum(), excess @ center], np.float64)
    away = parameters - _START
    total = fixations.sum()
    return (value + _PULL * away @ away / 2) / total, (gradient + _PULL * away) / total
