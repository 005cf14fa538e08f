"""Fixations over an image layer: points, scanpaths and the human map."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.names import counted, listing
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.gaze.density import density_map, on_image
from napari_saliency.gaze.read import read_fixations, read_paired
from napari_saliency.gaze.stimulus import Stimulus
from napari_saliency.io.axes import ChannelAxis
from napari_saliency.io.kinds import IMAGE_SUFFIXES
from napari_saliency.models.base import Model
from napari_saliency.viewer.common.results import find_result
from napari_saliency.viewer.common.source import Layers, Source
from napari_saliency.viewer.common.styles import HEATMAP, OVERLAY, show_colour_bar
from napari_saliency.viewer.study.fixations_style import LayerPlan, marks, observer_colours

Fixations: TypeAlias = PathLike | Iterable[PathLike] | pd.DataFrame

HUMAN_MAP = "human map"

_POINTS_ADDED_QUICKLY = 10_000
"""napari grows a Points layer one point at a time; past this, a new layer is far quicker."""


def add_fixations(
    viewer: ViewerModel,
    layer: Layers,
    fixations: Fixations,
    *,
    subjects: Collection[str] | None = None,
    pixels_per_degree: float | None = None,
    channel_axis: ChannelAxis = "auto",
    **options: Any,
) -> list[Layer]:
    """Show an image's fixations over it, or update those that are there.

    Parameters
    ----------
    viewer, layer, channel_axis
        As for ``add_saliency``. In a stack, the fixations go on the frame in view.
    fixations
        A table or its files. The rows that name the layer or its file are shown, or all
        of them if they name no image.
    subjects
        The observers to show; by default, all.
    pixels_per_degree
        The human map is blurred by one degree. By default the long side spans 29.
    **options
        Those of ``read_fixations``. ``image`` says what the table calls this layer.

    Returns
    -------
    list of Layer
        The human map (relative to chance), the scanpaths (Vectors), and the fixations
        (Points, whose area is their duration, with the table as their features).

    Examples
    --------
    >>> viewer = ViewerModel()
    >>> page = viewer.add_image(np.zeros((60, 80)), name="page")
    >>> looks = pd.DataFrame({"x": [10, 50], "y": [20, 30]})
    >>> [layer.name for layer in add_fixations(viewer, page, looks)]
    ['page: human map (× chance)', 'page: scanpaths', 'page: fixations']
    """
    source = Source.of(viewer, layer, channel_axis)
    gaze = Gaze.read(source, stimulus_of(source), fixations, options, pixels_per_degree)
    return gaze.of(subjects).show()


def stimulus_of(source: Source) -> Stimulus:
    """Return the frame in view, under the name by which a table knows it."""
    file = Path(source.layer.source.path or "")
    name = file.name if file.suffix.lower() in IMAGE_SUFFIXES else source.layer.name
    return Stimulus(name, source.frame)


@dataclass(frozen=True, eq=False)
class Gaze:
    """The fixations on one source. Only :meth:`show` touches the viewer."""

    source: Source
    rows: pd.DataFrame
    colours: Array
    pixels_per_degree: float | None

    @classmethod
    def read(
        cls,
        source: Source,
        stimulus: Stimulus,
        fixations: Fixations,
        options: Mapping[str, Any],
        pixels_per_degree: float | None = None,
        progress: Progress = silent,
    ) -> Self:
        """Take the rows of a table, or of its files, that belong to ``stimulus``."""
        stimulus = replace(stimulus, name=options.get("image") or stimulus.name)
        if not isinstance(fixations, pd.DataFrame):
            fixations = read_fixations(
                fixations, [stimulus], **options, log=False, progress=progress
            )
        elif extra := set(options) - {"image"}:
            raise SaliencyError(f"{listing(extra)} applies to reading a file, not to a DataFrame.")
        rows = read_paired(fixations, [stimulus], progress)[0]
        return cls(source, rows, observer_colours(rows["subject"]), pixels_per_degree)

    def of(self, subjects: Collection[str] | None) -> Self:
        """Return the fixations of some observers, in the same colours, or of all."""
        if subjects is None:
            return self
        wanted = [subjects] if isinstance(subjects, str) else list(map(str, subjects))
        chosen = self.rows["subject"].astype(str).isin(wanted).to_numpy()
        if not chosen.any():
            raise SaliencyError(
                f"The observers are {listing(self.subjects)}, not {listing(wanted)}."
            )
        return replace(self, rows=self.rows[chosen], colours=self.colours[chosen])

    @property
    def subjects(self) -> list[str]:
        """The observers' names."""
        return [str(name) for name in self.rows["subject"].unique()]

    @property
    def summary(self) -> str:
        """What there is, and what was left out."""
        counts = (
            f"{counted(len(self.rows), 'fixation')} of {counted(len(self.subjects), 'observer')}."
        )
        return " ".join([counts, *self.rows.attrs["notes"]])

    @property
    def points(self) -> Array:
        """(N, 2) rows and columns in the full frame."""
        return self.rows[["y", "x"]].to_numpy()

    @property
    def degree(self) -> float:
        """One degree of visual angle, in pixels along a row."""
        shape = self.source.stack.frame_shape
        return shape[1] / self.source.viewing(self.pixels_per_degree).span(shape)[1]

    @cached_property
    def human_map(self) -> Array:
        """The fixations on the image, blurred by one degree, relative to chance."""
        shape = self.source.stack.frame_shape
        inside = self.points[on_image(self.points, shape)]
        sigma = self.degree / self.source.pixel_aspect, self.degree
        return density_map(inside, shape, sigma, self.source.shape)

    def marks(self) -> list[LayerPlan]:
        """Return the scanpaths and the points, in the source's coordinates."""
        return marks(self.rows, self.source.coordinates(self.points), self.colours, self.degree)

    def show(self) -> list[Layer]:
        """Add or update the human map, the scanpaths and the points."""
        source, found = self.source, self.marks()
        # The same marks from File > Open give way to ones that a rerun can update.
        for layer in [one for one in source.viewer.layers if "fixations" in one.metadata]:
            if any(np.array_equal(layer.data, one.data) for one in found):
                source.viewer.layers.remove(layer)
        points = find_result(source.viewer, source.layer, "fixations")
        if points is not None and len(self.rows) > len(points.data) + _POINTS_ADDED_QUICKLY:
            source.viewer.layers.remove(points)
        human: Image = source.show(
            HUMAN_MAP,
            "image",
            source.only_in_view(self.human_map),
            name=f"{source.name}: {HUMAN_MAP} ({Model.units})",
            style={"colormap": HEATMAP, "interpolation2d": "linear", **OVERLAY},
            contrast_limits=Model.display_range,
        )
        show_colour_bar(human)
        shown = [
            source.show(role, kind, data, name=f"{source.name}: {role}", style=style, **look)
            for role, kind, data, style, look in found
        ]
        return [human, *shown]
