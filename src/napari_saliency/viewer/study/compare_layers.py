"""Models and heatmap layers against fixations: their scores, and where they differ."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image, Layer
from scipy import ndimage

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.io.axes import ChannelAxis
from napari_saliency.models.base import Model
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.study.at_fixations import saliency_at_fixations
from napari_saliency.study.evaluation import evaluate, label_models
from napari_saliency.study.results import Evaluation
from napari_saliency.viewer.common.results import remove_results
from napari_saliency.viewer.common.source import Layers, Source
from napari_saliency.viewer.common.styles import OVERLAY, SIGNED, centred_limits, show_colour_bar
from napari_saliency.viewer.study.fixations_layers import Fixations, Gaze, stimulus_of
from napari_saliency.vision.maps import check_map, to_density
from napari_saliency.vision.resample import rescale_points, resize

BASELINE = "center"

Rival: TypeAlias = ModelLike | Image


def compare_with_gaze(
    viewer: ViewerModel,
    layer: Layers,
    fixations: Fixations,
    models: Rival | Iterable[Rival] | Mapping[str, Rival] = "fast",
    *,
    pixels_per_degree: float | None = None,
    channel_axis: ChannelAxis = "auto",
    **options: Any,
) -> "Comparison":
    """Score models or heatmap layers against an image's fixations, and show where they differ.

    The centre baseline and the observers' ceiling are scored too. For a whole folder of
    images, call ``evaluate``.

    Parameters
    ----------
    models
        One or several of: a model's name, its file, the model, or a grey image layer that
        covers ``layer`` in the viewer. A mapping gives each a label. The other arguments
        are those of :func:`add_fixations`.

    Returns
    -------
    Comparison
        Its ``evaluation`` has the scores and ROC curves, its ``differences`` a layer for
        each model, and ``at_fixations()`` gives the tidy table.
    """
    source = Source.of(viewer, layer, channel_axis)
    rivals = gather_rivals(source, models)
    gaze = Gaze.read(source, stimulus_of(source), fixations, options, pixels_per_degree)
    comparison = compare(gaze, rivals)
    comparison.show()
    return comparison


@dataclass(frozen=True)
class Heatmap:
    """A layer as a model: where its pixels lie under a source's."""

    source: Source
    corners: Array
    """The picture's top left, bottom left and top right corners, as shares of the layer."""

    @classmethod
    def over(cls, picture: Source, layer: Image) -> "Heatmap":
        """Locate ``layer`` under ``picture``, or refuse one that does not cover it."""
        if layer.rgb:
            raise SaliencyError(f"{layer.name} is in colour. A heatmap has one value a pixel.")
        source = Source.of(picture.viewer, layer, None)
        ends = np.tile(np.array(picture.position, float), (4, 1))
        square = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
        ends[:, list(picture.stack.picture_axes[:2])] = picture.orientation.stored_points(
            square * picture.stack.frame_shape - 0.5, picture.stack.frame_shape
        )
        corners = source.locate(picture.layer, ends)[:, list(source.stack.picture_axes[:2])]
        shares = (corners + 0.5) / source.stack.frame_shape
        if (np.abs(shares - 0.5) > 0.51).any():
            raise SaliencyError(
                f"{layer.name} does not cover {picture.name}. Scale or move it so that it does."
            )
        return cls(source, shares[:3])

    def read(self, picture: Source, progress: Progress) -> Array:
        """Return the values under ``picture``, over exactly its extent."""
        values = check_map(np.atleast_3d(self.source.picture(progress))[..., 0])
        if np.allclose(self.corners, [(0, 0), (1, 0), (0, 1)], atol=1e-6):
            return values
        start, *ends = self.corners * values.shape - 0.5
        steps = (np.array(ends) - start).T / picture.shape
        first = start + steps.sum(axis=1) / 2
        return ndimage.affine_transform(
            values, steps, first, picture.shape, order=1, mode="nearest"
        )


def gather_rivals(
    source: Source, models: Rival | Iterable[Rival] | Mapping[str, Rival]
) -> dict[str, ModelLike | Heatmap]:
    """Label what is to be compared, and locate the layers among it, on the GUI thread."""
    if not (rivals := label_models(models)):
        raise SaliencyError("Choose a model or a heatmap layer to compare.")
    return {k: Heatmap.over(source, m) if isinstance(m, Image) else m for k, m in rivals.items()}


@dataclass
class Comparison:
    """How well some maps explain the fixations on one image."""

    gaze: Gaze
    maps: dict[str, Array]
    evaluation: Evaluation
    gaps: dict[str, Array]
    """Each model's density less the human map, both relative to chance."""
    differences: dict[str, Image] = field(default_factory=dict)
    """The layers that show the gaps."""
    gaze_layers: Sequence[Layer] = ()

    def __repr__(self) -> str:
        return repr(self.evaluation)

    def at_fixations(self, progress: Progress = silent) -> pd.DataFrame:
        """Return the table of ``saliency_at_fixations``."""
        study = _as_study(self.gaze, self.maps, self.gaze.source.shape)
        table = saliency_at_fixations(*study, progress=progress)
        positions = np.tile(self.gaze.points, (len(self.maps), 1))
        return table.assign(x=positions[:, 1], y=positions[:, 0])

    def show(self) -> None:
        """Add or update the fixations and the differences, of which the first is visible."""
        source = self.gaze.source
        limits = min(centred_limits(gap, least=1) for gap in self.gaps.values())
        for label, gap in self.gaps.items():
            short = label.removeprefix(f"{source.name}: ")
            self.differences[label] = source.show(
                f"difference {label}",
                "image",
                source.only_in_view(gap),
                name=f"{source.name}: {short} − people ({Model.units})",
                style={"colormap": SIGNED, "interpolation2d": "linear", **OVERLAY},
                contrast_limits=limits,
                visible=not self.differences,
            )
            show_colour_bar(self.differences[label])
        remove_results(source.viewer, source.layer, "difference", list(self.differences.values()))
        self.gaze_layers = self.gaze.show()
        human, *marks = self.gaze_layers
        human.visible = False
        layers = source.viewer.layers
        layers.move_multiple(map(layers.index, marks), len(layers))


def compare(
    gaze: Gaze, rivals: Mapping[str, ModelLike | Heatmap], progress: Progress = silent
) -> Comparison:
    """Do the work of :func:`compare_with_gaze`, touching no layer."""
    source, maps = gaze.source, {}
    for label, rival in with_baseline(rivals).items():
        if isinstance(rival, Heatmap):
            maps[label] = rival.read(source, progress)
        else:
            (model := load_model(rival)).load(progress)
            viewing = source.viewing(gaze.pixels_per_degree)
            maps[label] = model.coarse_map(source.frame, viewing, progress)
    # Scoring takes square pixels, so it gets as many of those over the same area.
    stretch = source.pixel_aspect**0.5
    square = max(1, round(source.shape[0] * stretch)), max(1, round(source.shape[1] / stretch))
    per_degree = gaze.degree * square[1] / source.stack.frame_shape[1]
    scores = evaluate(
        *_as_study(gaze, maps, square),
        pixels_per_degree=per_degree,
        ceiling=True,
        progress=progress,
    )
    gaps = {k: to_density(resize(maps[k], source.shape)) - gaze.human_map for k in rivals}
    return Comparison(gaze, maps, scores, gaps)


def with_baseline(rivals: Mapping[str, Any]) -> dict[str, Any]:
    """Add the centre baseline, which a useful model must beat."""
    return {**rivals, BASELINE: rivals.get(BASELINE, BASELINE)}


def _as_study(
    gaze: Gaze, maps: Mapping[str, Array], shape: Shape
) -> tuple[Any, list[Stimulus], pd.DataFrame]:
    """Return the models, images and fixations to score, on a grid of ``shape``."""
    points = rescale_points(gaze.points, np.divide(shape, gaze.source.stack.frame_shape))
    rows = gaze.rows.assign(x=points[:, 1], y=points[:, 0], image=str(gaze.rows["image"].iloc[0]))
    blank = Stimulus(rows["image"].iloc[0], np.broadcast_to(np.uint8(0), shape))
    return {label: lambda _, m=saliency: m for label, saliency in maps.items()}, [blank], rows
