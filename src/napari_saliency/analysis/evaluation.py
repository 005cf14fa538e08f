"""Scoring models against a data set of fixations."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_saliency.analysis.ceiling import observer_ceiling
from napari_saliency.analysis.metrics import METRICS, GroundTruth, Scores
from napari_saliency.analysis.naming import distinct
from napari_saliency.analysis.results import OBSERVERS, Evaluation
from napari_saliency.analysis.roc import FALSE_POSITIVE_RATES
from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.core.types import Array, Shape
from napari_saliency.gaze.dataset import Dataset, load_dataset
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.models.base import Model
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.stacks.stack import Stack
from napari_saliency.stacks.tiles import frame_map
from napari_saliency.vision.geometry import Viewing

MapSource = ModelLike | Callable[[Stimulus], ArrayLike]

_SHUFFLED_POINTS = 200_000
"""Past this many fixations, sAUC's negatives are a sample: otherwise its time is quadratic."""


def evaluate(
    models: ModelLike | Iterable[ModelLike] | Mapping[str, MapSource],
    images: PathLike | Mapping[str, Array] | Dataset,
    fixations: PathLike | pd.DataFrame | None = None,
    *,
    maps: PathLike | None = None,
    test_images: PathLike | Iterable[str] | None = None,
    pixels_per_degree: float | None = None,
    ceiling: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Evaluation:
    """Score saliency models against human fixations, at each image's full resolution.

    Parameters
    ----------
    models
        One or several of: a model's name, its file, or the model. A mapping gives each a
        label, and may also hold functions from a ``Stimulus`` to a 2-D map of any size.
    images, fixations, maps
        The data, as ``load_dataset`` takes them: usually a folder and a fixation table.
    test_images
        Score only these: names, or a text file with one on each line.
    pixels_per_degree
        The models see the images at this size, and the human map is the fixations blurred
        by one degree. By default an image's long side spans 29 degrees.
    ceiling
        Add the row "observers": how well they predict each other.
    seed
        For the bootstrap, the halves of the observers and the sample of sAUC's negatives.

    Returns
    -------
    Evaluation
        AUC, sAUC, NSS, CC, SIM, KL, IG and the paper's AUC 10/70, by image and as means
        with intervals. IG is in bits a fixation over the ``center`` model.

    Examples
    --------
    >>> looks = pd.DataFrame({"image": "blank", "x": [30, 34, 25], "y": [20, 22, 27]})
    >>> result = evaluate("center", {"blank": np.zeros((48, 64))}, looks)
    >>> round(float(result.means.loc["center", "AUC"]), 3)
    0.975
    """
    sources, viewing = _load(models, progress), Viewing(pixels_per_degree)
    if ceiling and OBSERVERS in sources:
        raise SaliencyError(f'The label "{OBSERVERS}" is taken by the ceiling.')
    dataset = load_dataset(images, fixations, maps)
    if test_images is not None:
        dataset = dataset.subset(test_images)
    pool = _FixationPool(dataset, seed, progress)
    rows, scored = [], dict[str, list[Scores]]()
    for done, stimulus in enumerate(tracked(dataset, progress, "Scoring")):

        def heartbeat(*_: object, done: int = done) -> None:
            progress(done, len(dataset), "Scoring")

        others = pool.without(done, stimulus.shape)
        for label, scores in _score(sources, stimulus, others, viewing, ceiling, seed, heartbeat):
            row = {"image": stimulus.name, "model": label, "fixations": len(stimulus.points)}
            rows.append(row | scores.values)
            scored.setdefault(label, []).append(scores)
    per_image = pd.DataFrame(rows)
    if per_image[list(METRICS)].isna().all(axis=None):
        raise SaliencyError("No fixation lies on any of the images, so there is nothing to score.")
    return Evaluation(per_image, _mean_curves(scored), dataset.notes, seed)


def _load(
    models: ModelLike | Iterable[ModelLike] | Mapping[str, MapSource], progress: Progress
) -> dict[str, Model | Callable[[Stimulus], ArrayLike]]:
    if not isinstance(models, Mapping):
        several = [models] if isinstance(models, str | os.PathLike | Model) else list(models)
        labels = (m.name if isinstance(m, Model) else Path(m).stem for m in several)
        models = dict(zip(distinct(labels), several, strict=True))
    if not models:
        raise SaliencyError("There is no model to score.")
    sources = {label: m if callable(m) else load_model(m) for label, m in models.items()}
    for source in sources.values():
        if isinstance(source, Model):
            source.load(progress)
    return sources


def _score(
    sources: Mapping[str, Model | Callable[[Stimulus], ArrayLike]],
    stimulus: Stimulus,
    others: Array,
    viewing: Viewing,
    ceiling: bool,
    seed: int,
    progress: Progress,
) -> Iterator[tuple[str, Scores]]:
    """Score every source on one image, which is decoded at most once."""
    shape = stimulus.shape
    span = viewing.span(shape)
    sigma = shape[1] / span[1]
    center = load_model("center")
    baseline = center.respond(np.zeros((*center.working_shape(shape, span), 3), np.float32), span)
    truth = GroundTruth(shape, stimulus.points, stimulus.human_map(shape, sigma), others, baseline)
    frame = None
    for label, source in sources.items():
        progress(0, 0, label)
        try:
            if isinstance(source, Model):
                frame = frame or Stack.of(stimulus.image()).frame()
                yield label, truth.score(frame_map(source, viewing, frame, progress))
            else:
                yield label, truth.score(source(stimulus))
        except SaliencyError as error:
            raise SaliencyError(f"Cannot score {label} on {stimulus.name}: {error}") from error
    if ceiling:
        yield OBSERVERS, observer_ceiling(stimulus, sigma, others, baseline, seed, progress)


def _mean_curves(scored: Mapping[str, list[Scores]]) -> dict[str, pd.DataFrame]:
    means = {label: Scores.mean(scores).curves for label, scores in scored.items()}
    rates = pd.Index(FALSE_POSITIVE_RATES, name="false positive rate")
    curves = {
        metric: {label: mean[metric] for label, mean in means.items() if metric in mean}
        for metric in METRICS
    }
    return {metric: pd.DataFrame(found, rates) for metric, found in curves.items() if found}


class _FixationPool:
    """Every image's fixations, as shares of its height and width."""

    def __init__(self, dataset: Dataset, seed: int, progress: Progress) -> None:
        total = sum(len(s.points) for s in tracked(dataset, progress, "Reading fixations"))
        rng, parts = np.random.default_rng(seed), []
        for stimulus in dataset:
            points = stimulus.points
            if total > _SHUFFLED_POINTS:
                points = rng.choice(points, -(-len(points) * _SHUFFLED_POINTS // total), False)
            parts.append(((points + 0.5) / stimulus.shape).T)
        self._shares = np.ascontiguousarray(np.hstack(parts))
        self._starts = np.cumsum([0, *(part.shape[1] for part in parts)])

    def without(self, index: int, shape: Shape) -> Array:
        """Return the fixations of all images but one, in the pixels of an image of ``shape``."""
        shares = np.delete(self._shares, slice(*self._starts[index : index + 2]), axis=1)
        return (shares * np.reshape(shape, (2, 1)) - 0.5).T
