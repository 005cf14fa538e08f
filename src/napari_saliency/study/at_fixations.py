"""Each model's saliency at each fixation, as a tidy table for statistics."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.progress import Progress, heartbeat, silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.gaze.density import on_image
from napari_saliency.gaze.layout import Images, find_gaze, find_stimuli
from napari_saliency.gaze.read import COLUMNS, read_paired
from napari_saliency.models.registry import ModelLike
from napari_saliency.study.evaluation import MapFunction, load_models, predict_maps
from napari_saliency.study.metrics import pixel_indices
from napari_saliency.vision.geometry import Viewing
from napari_saliency.vision.maps import is_constant
from napari_saliency.vision.resample import resize

MEASURES = ["saliency", "z_score", "percentile"]


def saliency_at_fixations(
    models: ModelLike | Iterable[ModelLike] | Mapping[str, ModelLike | MapFunction],
    images: Images,
    fixations: PathLike | pd.DataFrame | None = None,
    *,
    pixels_per_degree: float | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Read each model's map at the pixel under each fixation.

    The arguments are those of :func:`~napari_saliency.evaluate`.

    Returns
    -------
    pandas.DataFrame
        A row for each model and fixation: the table's own columns; ``fixation``, which
        counts from 1 for each image and observer; ``model``; ``saliency``, in the model's
        units; ``z_score`` within the image, whose mean is NSS; and ``percentile`` among the
        image's pixels, from 0 to 100, whose mean is 100 times AUC. The last three are NaN
        off the image.

    Examples
    --------
    >>> looks = pd.DataFrame({"x": [3, 0], "y": [0, 0]})
    >>> ramp = {"ramp": lambda stimulus: [[0, 1, 2, 3]]}
    >>> saliency_at_fixations(ramp, {"bar": np.zeros((1, 4))}, looks)["percentile"].tolist()
    [87.5, 12.5]
    """
    fixations = find_gaze(images)[0] if fixations is None else fixations
    if fixations is None:
        raise SaliencyError("Saliency at each fixation needs a table of fixations.")
    stimuli, viewing = find_stimuli(images), Viewing(pixels_per_degree)
    rows, groups = read_paired(fixations, stimuli, progress)
    loaded = load_models(models, progress)
    points = rows[["y", "x"]].to_numpy()
    owners = np.zeros(len(rows), np.intp)
    values = {label: np.full((len(rows), len(MEASURES)), np.nan) for label in loaded}
    for done, (position, chosen) in enumerate(groups.items()):
        stimulus = stimuli[position]
        owners[chosen] = position
        chosen = chosen[on_image(points[chosen], stimulus.shape)]
        report = heartbeat(progress, done, len(groups), "Reading maps at fixations")
        for label, saliency in predict_maps(loaded, stimulus, viewing, report).items():
            values[label][chosen] = _measure(saliency, stimulus.shape, points[chosen])
    rows = rows[[*COLUMNS, *rows.columns.drop([*COLUMNS, "fixation"], errors="ignore")]]
    rows.insert(2, "fixation", rows.groupby([owners, rows["subject"]], dropna=False).cumcount() + 1)
    parts = (
        rows.assign(model=label, **dict(zip(MEASURES, found.T, strict=True)))
        for label, found in values.items()
    )
    return pd.concat(parts, ignore_index=True)


def _measure(saliency: Array, shape: Shape, points: Array) -> Array:
    pixels = resize(saliency, shape).ravel()
    values = pixels[pixel_indices(points, shape)]
    if is_constant(saliency):
        return np.column_stack([values, np.zeros_like(values), np.full_like(values, 50)])
    z_scores = (values - pixels.mean(dtype=float)) / pixels.std(dtype=float)
    pixels.sort()
    ranks = pixels.searchsorted(values, "left") + pixels.searchsorted(values, "right")
    return np.column_stack([values, z_scores, 50 * ranks / len(pixels)])
