"""Training a model on a data set, and scoring it on images that it has not seen."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.ranges import SEED
from napari_saliency.gaze.dataset import load_dataset
from napari_saliency.gaze.layout import Images
from napari_saliency.models.features.sets import FeatureSet, feature_set
from napari_saliency.models.fit import fit_model
from napari_saliency.models.svm import SvmModel
from napari_saliency.study.evaluation import evaluate
from napari_saliency.vision.geometry import Viewing

if TYPE_CHECKING:
    import pandas as pd


def train(
    images: Images,
    fixations: "PathLike | pd.DataFrame | None" = None,
    *,
    maps: PathLike | None = None,
    features: str | FeatureSet = "fast",
    holdout: float = 0.2,
    test_images: Iterable[str] | PathLike | None = None,
    pixels_per_degree: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> SvmModel:
    """Train a linear SVM to predict where people looked.

    Parameters
    ----------
    images, fixations, maps
        The data set, as :func:`load_dataset` takes it.
    features
        ``"fast"``, ``"deep"``, ``"buzatu"``, or one of the paper's channels alone:
        ``"buzatu-i"``, ``"buzatu-rg"``, ``"buzatu-by"``.
    holdout
        The share of images that are scored instead of trained on; 0 trains on all.
    test_images
        The names of the images to hold out instead, or a text file of them.
    pixels_per_degree
        By default each image's long side spans 29 degrees.
    seed
        Fixes the split and the sampling.

    Returns
    -------
    SvmModel
        Its ``scores`` are the means over the held-out images. ``save(path)`` writes it.
    """
    SEED.check("seed", seed)
    recipe, viewing = feature_set(features), Viewing(pixels_per_degree)
    dataset = load_dataset(images, fixations, maps, progress=progress)
    training, test = (
        dataset.split(holdout, seed) if test_images is None else dataset.partition(test_images)
    )
    if not training:
        raise SaliencyError("Every image is a test image, so none is left to train on.")
    model = fit_model(training, recipe, viewing, seed, progress)
    scores = {}
    if test:
        means = evaluate(
            model, test, pixels_per_degree=pixels_per_degree, seed=seed, progress=progress
        ).means.iloc[0]
        scores = {
            metric: round(float(mean), 4) for metric, mean in means.items() if np.isfinite(mean)
        }
    about = {"held_out_images": len(test), "notes": dataset.notes}
    if path := dataset[0].path:
        # The folder's name alone: a shared model should not give away its author's paths.
        about["folder"] = Path(path).resolve().parent.name
    return model.replace(scores=scores, trained_on=model.trained_on | about)
