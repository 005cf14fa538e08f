"""Fitting the scanpath model's weights by maximum likelihood."""

import numpy as np
from scipy import optimize

from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.scanpaths.model import Choices, log_chances
from napari_saliency.scanpaths.model_file import TERMS
from napari_saliency.scanpaths.saccades import KINDS

PRIOR_DEVIATION = 0.5
"""How far a weight is expected to lie from its prior; it keeps a small study from overfitting."""

_ITERATIONS = 150  # On MIT1003, the likelihood has settled to 0.001 bits by then.
_IMPOSSIBLE = -60.0  # A log probability that is as good as none, and not yet a slow denormal.


def neutral_weights() -> Array:
    """Return the weights that favour no kind of saccade, but by the map's mass under it."""
    weights = np.zeros((len(KINDS), len(TERMS)), np.float32)
    weights[:, -1] = 1
    return weights


def fit_weights(choices: Choices, prior: Array, progress: Progress = silent) -> Array:
    """Return the most probable ``(kinds, TERMS)`` weights, under a Gaussian around ``prior``."""
    steps = iter(range(1, _ITERATIONS + 1))
    result = optimize.minimize(
        negative_log_posterior,
        prior.ravel().astype(float),
        args=(choices, prior),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _ITERATIONS},
        callback=lambda _: progress(next(steps), _ITERATIONS, "Fitting"),
    )
    return result.x.reshape(prior.shape)


def negative_log_posterior(flat: Array, choices: Choices, prior: Array) -> tuple[float, Array]:
    """Return the loss of flattened weights, and its gradient."""
    weights = flat.reshape(prior.shape)
    chances = log_chances(
        weights.astype(choices.cues.dtype), choices.cues, choices.log_mass, choices.possible
    )
    joint = chances + choices.log_density
    best = joint.max(axis=1, keepdims=True)
    credit = np.exp(np.maximum(joint - best, _IMPOSSIBLE))
    total = credit.sum(axis=1, keepdims=True)
    # Each kind's chance before the saccade, less its chance once the landing is known.
    excess = np.exp(np.maximum(chances, _IMPOSSIBLE)) - credit / total
    gradient = np.column_stack(
        [excess.T @ choices.cues, np.einsum("sk,sk->k", excess, choices.log_mass)]
    )
    departure = (weights - prior) / PRIOR_DEVIATION
    loss = 0.5 * np.sum(departure**2) - np.sum(best + np.log(total), dtype=float)
    return float(loss), (gradient + departure / PRIOR_DEVIATION).ravel()
