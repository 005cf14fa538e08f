"""A model taught by marked examples, in place of fixations."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.gaze.density import on_image
from napari_saliency.io.open import open_picture
from napari_saliency.models.features.sets import FeatureSet, feature_set
from napari_saliency.models.fit import Examples, fit_svm
from napari_saliency.models.model_file import Calibration, ModelFile
from napari_saliency.models.sampling import features_at, positions
from napari_saliency.models.svm import SvmModel
from napari_saliency.vision.geometry import DEFAULT_VIEWING, Span, Viewing

MATTERS, DOES_NOT = 1, 2

_MOST_PER_CLASS = 600  # In one image; neighbouring pixels of a stroke share their features.
_CLASS_WEIGHT = 100.0
_RARE = 0.001  # What matters is taken to be rare unless more of the image than this is painted.
_LEAST_UNMARKED = 0.05  # Keeps kinds of place that nobody marked dull.
_COST = 0.01
# The margins, at scores of -1 and 1, become 2% and 98% of the highest density.
_CALIBRATION = Calibration(gain=4.0, ceiling=0.0)


@dataclass
class _Lesson:
    digest: Hashable
    blocks: list[Array]
    span: Span
    marked: dict[int, Array] = field(default_factory=dict)
    anywhere: Array | None = None
    painted: float = 0.0


class Teacher:
    """Learns what matters from points or painted labels, on one image or several.

    Parameters
    ----------
    features
        The name of a feature set. Its centre prior is left out.
    viewing
        Fewer pixels per degree make the model look at finer detail. It keeps that scale.

    Examples
    --------
    >>> image = np.zeros((128, 128))
    >>> image[20:36, 20:36] = image[90:106, 80:96] = 1
    >>> teacher = Teacher()
    >>> teacher.set_examples("squares", image, points=[(28, 28)])
    >>> bool(teacher.fit().predict(image)[98, 88] > 3)
    True
    """

    def __init__(
        self, features: str | FeatureSet = "fast", viewing: Viewing = DEFAULT_VIEWING
    ) -> None:
        self.features = feature_set(features).model_copy(update={"center": False, "cost": _COST})
        self.viewing = viewing
        self._lessons: dict[Hashable, _Lesson] = {}
        self._model: SvmModel | None = None

    def set_examples(
        self,
        key: Hashable,
        image: ArrayLike,
        labels: ArrayLike | None = None,
        points: ArrayLike | None = None,
        *,
        viewing: Viewing | None = None,
        progress: Progress = silent,
    ) -> None:
        """Set all the examples on one image, in place of earlier ones under ``key``.

        Parameters
        ----------
        key
            Any name for the image. Its features are kept while its pixels stay the same.
        image
            One picture.
        labels
            A mask over the same extent: 1 matters, 2 does not, 0 is unmarked.
        points
            ``(N, 2)`` rows and columns of places that matter. Those off the image are ignored.
        viewing
            This image's geometry, where it differs from the others'.
        """
        frame = open_picture(image, viewing=viewing or self.viewing)
        pixels, viewing = np.ascontiguousarray(frame.picture()), frame.viewing
        where = _marked_positions(pixels.shape, labels, points)
        digest = pixels.shape, pixels.dtype, zlib.crc32(pixels.data), viewing
        lesson = self._lessons.get(key)
        if lesson is None or lesson.digest != digest:
            lesson = _Lesson(digest, *self.features.of_image(frame, viewing, progress))
            anywhere = np.random.default_rng(0).random((_MOST_PER_CLASS, 2))
            lesson.anywhere = features_at(lesson.blocks, anywhere)
        lesson.marked = {label: features_at(lesson.blocks, own) for label, own in where.items()}
        lesson.painted = 0.0 if labels is None else float(np.mean(np.equal(labels, MATTERS)))
        self._lessons[key], self._model = lesson, None

    def forget(self, key: Hashable) -> None:
        """Drop an image and its examples."""
        if self._lessons.pop(key, None):
            self._model = None

    def fit(self, progress: Progress = silent) -> SvmModel:
        """Return the model of all the examples so far.

        Places anywhere in the images count as not mattering. They count for less once both
        classes are marked and what matters is painted widely, as many of them then matter.
        """
        taught = [one for one in self._lessons.values() if any(map(len, one.marked.values()))]
        if not any(len(lesson.marked[MATTERS]) for lesson in taught):
            raise SaliencyError("Mark what matters first: add a point, or paint with label 1.")
        wanted, unwanted = (
            np.concatenate([lesson.marked[label] for lesson in taught])
            for label in (MATTERS, DOES_NOT)
        )
        anywhere = np.concatenate([lesson.anywhere for lesson in taught])
        painted = max(_RARE, *(lesson.painted for lesson in taught))
        unmarked = max(_RARE / painted, _LEAST_UNMARKED) if len(unwanted) else 1
        groups = [
            Examples(wanted, True, _CLASS_WEIGHT),
            Examples(unwanted, False, _CLASS_WEIGHT),
            Examples(anywhere, False, _CLASS_WEIGHT * unmarked),
        ]
        file = ModelFile(
            name=f"{self.features.name} (taught)",
            features=self.features,
            svm=fit_svm(groups, self.features, progress),
            calibration=_CALIBRATION,
            pixels_per_degree=self.viewing.pixels_per_degree,
            trained_on={
                "images": len(taught),
                "examples": len(wanted) + len(unwanted),
            },
        )
        self._model = SvmModel(file)
        return self._model

    def predict(self, key: Hashable) -> Array:
        """Return the map of a taught image, at the model's resolution, from the kept features."""
        model, lesson = self._model or self.fit(), self._lessons[key]
        return model.finish(model.respond_to_features(lesson.blocks, lesson.span))


def _marked_positions(
    shape: tuple[int, ...], labels: ArrayLike | None, points: ArrayLike | None
) -> dict[int, Array]:
    marked = {MATTERS: np.empty((0, 2)), DOES_NOT: np.empty((0, 2))}
    if labels is not None:
        mask = np.asarray(labels)
        if mask.ndim != 2 or not mask.size or not 0 <= mask.min() <= mask.max() <= DOES_NOT:
            raise SaliencyError("Labels must be a 2-D mask of 1 (matters), 2 (does not) and 0.")
        for label in marked:
            cells = np.flatnonzero(mask == label)
            if len(cells) > _MOST_PER_CLASS:
                cells = np.random.default_rng(0).choice(cells, _MOST_PER_CLASS, replace=False)
            marked[label] = positions(np.column_stack(np.divmod(cells, mask.shape[1])), mask.shape)
    if points is not None and np.size(points):
        clicked = np.asarray(points, float)
        if clicked.ndim != 2 or clicked.shape[1] != 2:
            raise SaliencyError(f"Points must be (N, 2) rows and columns, not {clicked.shape}.")
        inside = clicked[on_image(clicked, (shape[0], shape[1]))]
        marked[MATTERS] = np.concatenate([marked[MATTERS], positions(inside, shape)])
    return marked
