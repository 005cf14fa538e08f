"""The one training path: examples, a linear SVM, its calibration."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, interruptibly, silent, tracked
from napari_saliency.core.types import Array
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.models import sampling
from napari_saliency.models.calibration import Scored, calibrate
from napari_saliency.models.features.center import CENTER_GROUP
from napari_saliency.models.features.sets import FeatureSet
from napari_saliency.models.model_file import ModelFile, Svm
from napari_saliency.models.scoring import Scorer
from napari_saliency.models.svm import SvmModel
from napari_saliency.vision.geometry import DEFAULT_VIEWING, Span, Viewing

_MOST_PER_CLASS = 400  # In one image.
_IMAGE_WEIGHT = 10  # Of one image's positives together, and of its negatives: the paper's count.
_CALIBRATION_IMAGES = 150
_CENTER_SCALE = 5.0


class Examples(NamedTuple):
    """Feature vectors of one class, and the weight that they share in the SVM's loss."""

    vectors: Array
    positive: bool
    weight: float


def fit_model(
    stimuli: Sequence[Stimulus],
    features: FeatureSet,
    viewing: Viewing = DEFAULT_VIEWING,
    seed: int = 0,
    progress: Progress = silent,
) -> SvmModel:
    """Fit and calibrate a model to the fixations on ``stimuli``.

    Notes
    -----
    An SVM is too sure of the images that it has seen. So a first one is fitted without
    a quarter of the images (150 at most) and calibrated on those, and the final one,
    fitted to all, takes that calibration.
    """
    stimuli = [stimulus for stimulus in stimuli if len(stimulus.points)]
    if not stimuli:
        raise SaliencyError("There are no fixations to train on.")
    random = np.random.default_rng(seed)
    spare = min(len(stimuli) // 4, _CALIBRATION_IMAGES)
    aside = set(random.permutation(len(stimuli))[: spare or len(stimuli)])
    most = int(np.clip(features.examples // (2 * len(stimuli)), 1, _MOST_PER_CLASS))
    features.load(progress)
    seen: list[Examples] = []
    unseen: list[Examples] = []
    kept: list[tuple[list[Array], Span, Array]] = []
    for index, stimulus in enumerate(tracked(stimuli, progress, "Computing features")):
        blocks, span = features.of_image(stimulus.open(), viewing)
        if features.sampling == "map":
            classes = sampling.from_map(stimulus, stimulus.shape[1] / span[1], random)
        else:
            classes = sampling.at_fixations(stimulus, most, random)
        (unseen if index in aside else seen).extend(
            Examples(sampling.features_at(blocks, where), positive, _IMAGE_WEIGHT)
            for where, positive in zip(classes, (True, False), strict=True)
        )
        if index in aside:
            kept.append((blocks, span, sampling.positions(stimulus.points, stimulus.shape)))
    svm = fit_svm(seen or unseen, features, progress)
    scorer = Scorer(features, svm)
    scored = [Scored(*scorer.scores(blocks), span, fixated) for blocks, span, fixated in kept]
    kept.clear()
    calibration = calibrate(scored, progress)
    if seen:
        svm = fit_svm(seen + unseen, features, progress)
    trained_on: dict[str, JsonValue] = {
        "images": len(stimuli),
        "fixations": sum(len(stimulus.points) for stimulus in stimuli),
        "pixels_per_degree": viewing.pixels_per_degree,
        "seed": seed,
    }
    file = ModelFile(
        name=f"{features.name} (trained)",
        features=features,
        svm=svm,
        calibration=calibration,
        trained_on=trained_on,
    )
    return SvmModel(file)


def fit_svm(groups: Sequence[Examples], features: FeatureSet, progress: Progress = silent) -> Svm:
    """Standardise the features and fit liblinear's L2-regularised, squared-hinge SVM."""
    groups = [group for group in groups if len(group.vectors)]
    if len({group.positive for group in groups}) < 2:
        raise SaliencyError("Training needs places that stand out and places that do not.")
    sizes = [len(group.vectors) for group in groups]
    vectors = np.concatenate([group.vectors for group in groups], dtype=np.float64)
    labels = np.repeat([group.positive for group in groups], sizes)
    weights = np.repeat([group.weight / len(group.vectors) for group in groups], sizes)
    means = vectors.mean(axis=0)
    vectors -= means
    deviations = np.sqrt(np.einsum("ij,ij->j", vectors, vectors) / len(vectors))
    # A feature that barely varies here, such as colour in grey images, must get no weight.
    deviations[deviations < 1e-3] = 1
    enlarged = _emphasis(features)
    vectors *= enlarged / deviations

    def solve() -> tuple[Array, float]:
        from sklearn.svm import LinearSVC

        svm = LinearSVC(C=features.cost, dual=False, tol=1e-3).fit(vectors, labels, weights)
        return svm.coef_[0] * enlarged, float(svm.intercept_[0])

    coefficients, bias = interruptibly(solve, progress, "Fitting the SVM")
    return Svm(
        weights=_short(coefficients), bias=bias, means=_short(means), deviations=_short(deviations)
    )


def _emphasis(features: FeatureSet) -> Array:
    """Return how far to enlarge each feature, which eases the penalty on its weight.

    Every group gets the same say, so that six colour maps are not drowned by hundreds of
    others. The centre prior gets more, and the content need not stand in for it.
    """
    groups = [feature.group for feature in features.features()]
    sizes = Counter(groups)
    even = np.sqrt([len(groups) / len(sizes) / sizes[group] for group in groups])
    return np.where(np.equal(groups, CENTER_GROUP), _CENTER_SCALE, even)


def _short(values: Array) -> tuple[float, ...]:
    """Round to the precision that the features have, which keeps model files small."""
    return tuple(float(f"{value:.7g}") for value in values)
