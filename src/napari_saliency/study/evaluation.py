"""Scoring models against a data set of fixations."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.names import distinct
from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.core.ranges import SEED
from napari_saliency.core.threads import one_blas_thread
from napari_saliency.core.types import Array, Shape
from napari_saliency.gaze.dataset import Dataset, load_dataset
from napari_saliency.gaze.layout import Images
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.models.base import Model
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.study.ceiling import observer_ceiling
from napari_saliency.study.metrics import METRICS, GroundTruth, Scores
from napari_saliency.study.results import OBSERVERS, Evaluation
from napari_saliency.study.roc import FALSE_POSITIVE_RATES
from napari_saliency.vision.geometry import Viewing
from napari_saliency.vision.maps import check_map

T = TypeVar("T")
MapFunction = Callable[[Stimulus], ArrayLike]

_PIXELS_AT_ONCE = 8_000_000
"""Bounds the images scored side by side, each of which takes about 25 bytes a pixel."""
_SHUFFLED_POINTS = 200_000
"""Past this many fixations, sAUC's negatives are a sample: otherwise its time is quadratic."""


def evaluate(
    models: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike | MapFunction],
    images: Images,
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
    SEED.check("seed", seed)
    loaded, viewing = load_models(models, progress), Viewing(pixels_per_degree)
    if ceiling and OBSERVERS in loaded:
        raise SaliencyError(f'The label "{OBSERVERS}" is taken by the ceiling.')
    dataset = load_dataset(images, fixations, maps, progress=progress)
    if test_images is not None:
        dataset = dataset.subset(test_images)
    pool = _FixationPool(dataset, seed, progress)
    results: list[dict[str, Scores]] = []

    def heartbeat(*_: object) -> None:
        progress(len(results), len(dataset), "Scoring")

    def score(index: int, predicted: Mapping[str, Array]) -> dict[str, Scores]:
        others = pool.without(index, dataset[index].shape)
        return _score(predicted, dataset[index], others, viewing, ceiling, seed)

    # Models run on this thread, as they need not be thread-safe; others do the scoring.
    jobs = (
        partial(score, index, predict_maps(loaded, stimulus, viewing, heartbeat))
        for index, stimulus in enumerate(dataset)
    )
    largest = max(stimulus.shape[0] * stimulus.shape[1] for stimulus in dataset)
    for scores in _run_ahead(jobs, _PIXELS_AT_ONCE // largest, heartbeat):
        results.append(scores)
    heartbeat()
    per_image = pd.DataFrame(
        {"image": stimulus.name, "model": label, "fixations": len(stimulus.points)} | scores.values
        for stimulus, by_model in zip(dataset, results, strict=True)
        for label, scores in by_model.items()
    )
    if per_image[list(METRICS)].isna().all(axis=None):
        raise SaliencyError("No fixation lies on any of the images, so there is nothing to score.")
    return Evaluation(per_image, _mean_curves(results), dataset.notes, seed)


def label_models(models: Any) -> dict[str, Any]:
    """Label one model, several, or a mapping of them; each is a path or has a ``name``."""
    if isinstance(models, Mapping):
        return {str(label): model for label, model in models.items()}
    several = [models] if isinstance(models, str) or not isinstance(models, Iterable) else [*models]
    several = [load_model(m) if callable(m) else m for m in several]
    labels = (Path(m).stem if isinstance(m, str | os.PathLike) else m.name for m in several)
    return dict(zip(distinct(labels), several, strict=True))


def load_models(
    models: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike | MapFunction],
    progress: Progress,
) -> dict[str, Model | MapFunction]:
    """Label and load the ``models`` of :func:`evaluate`."""
    named = label_models(models)
    if not named:
        raise SaliencyError("There is no model to score.")
    loaded = {label: m if callable(m) else load_model(m) for label, m in named.items()}
    for model in loaded.values():
        if isinstance(model, Model):
            model.load(progress)
    return loaded


def predict_maps(
    loaded: Mapping[str, Model | MapFunction],
    stimulus: Stimulus,
    viewing: Viewing,
    progress: Progress,
) -> dict[str, Array]:
    """Return every model's map of one image, which is decoded at most once."""
    frame, predicted = None, {}
    for label, model in loaded.items():
        progress(0, 0, label)
        try:
            if isinstance(model, Model):
                frame = frame or stimulus.open().seen(viewing)
                predicted[label] = model.coarse_map(frame, progress=progress)
            else:
                # A copy, as the function may fill the same array for the next image.
                predicted[label] = check_map(model(stimulus)).copy()
        except SaliencyError as error:
            raise SaliencyError(f"Cannot score {label} on {stimulus.name}: {error}") from error
    return predicted


def _score(
    predicted: Mapping[str, Array],
    stimulus: Stimulus,
    others: Array,
    viewing: Viewing,
    ceiling: bool,
    seed: int,
) -> dict[str, Scores]:
    shape = stimulus.shape
    span = stimulus.geometry.updated(viewing).span(shape)
    sigma = shape[0] / span[0], shape[1] / span[1]
    center = load_model("center")
    baseline = center.respond(np.zeros((*center.working_shape(shape, span), 3), np.float32), span)
    truth = GroundTruth(shape, stimulus.points, stimulus.human_map(shape, sigma), others, baseline)
    scores = {label: truth.score(saliency) for label, saliency in predicted.items()}
    if ceiling:
        scores[OBSERVERS] = observer_ceiling(stimulus, sigma, others, baseline, seed)
    return scores


def _run_ahead(
    jobs: Iterable[Callable[[], T]], most_at_once: int, heartbeat: Callable[[], None]
) -> Iterator[T]:
    """Yield the jobs' results in order, running a few at once on threads."""
    workers = max(1, min(most_at_once, os.cpu_count() or 1))
    # Freeing one large block makes glibc keep smaller ones for reuse (mallopt(3): the dynamic
    # mmap threshold). Faulting in fresh pages for each image takes a third of the time.
    np.empty(30_000_000, np.uint8)
    executor, running = ThreadPoolExecutor(workers), deque[Future[T]]()

    def oldest() -> T:
        while wait([running[0]], timeout=0.1).not_done:
            heartbeat()
        return running.popleft().result()

    try:
        with one_blas_thread():
            for job in jobs:
                running.append(executor.submit(job))
                if len(running) > workers:
                    yield oldest()
            while running:
                yield oldest()
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def _mean_curves(results: list[dict[str, Scores]]) -> dict[str, pd.DataFrame]:
    means = {label: Scores.mean([image[label] for image in results]).curves for label in results[0]}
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
