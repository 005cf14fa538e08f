"""What pops out of a layer, with the matches that explain why the rest does not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_saliency.cliques.result import CliqueResult
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.io.axes import ChannelAxis
from napari_saliency.io.stack import Stack
from napari_saliency.models.registry import load_model
from napari_saliency.stacks.apply import frames_with_progress, gather_frames
from napari_saliency.viewer.common.source import Layers, Source
from napari_saliency.viewer.common.styles import OVERLAY, show_heatmap
from napari_saliency.viewer.popout.clique_drawing import CliqueDrawing, PlacedClique


def add_cliques(
    viewer: ViewerModel, layer: Layers, *, channel_axis: ChannelAxis = "auto", **parameters: Any
) -> list[Layer]:
    """Find what pops out of an image layer and draw why, or update the layers that are there.

    Parameters
    ----------
    viewer, layer, channel_axis
        As for :func:`add_saliency`. Every frame of a stack in memory is searched. In a lazy
        or very long one, cliques are drawn for the frame in view.
    **parameters
        Those of ``find_cliques``.

    Returns
    -------
    list of Layer
        The heatmap; the edges of all cliques (Shapes, cyan); their gradients (Vectors, red);
        the selected clique and its partner (Shapes); and what pops out (Points).

    Examples
    --------
    >>> from napari_saliency.stimuli import search_display
    >>> viewer = ViewerModel()
    >>> image = viewer.add_image(search_display("q_among_o", set_size=16, size=256).image)
    >>> heatmap, edges, gradients, pair, targets = add_cliques(viewer, image)
    >>> len(targets.data)
    1
    >>> edges.metadata["drawing"].show(min_size=50)
    >>> bool(edges.features["size"].min() >= 50)
    True
    """
    return compute_cliques(Source.of(viewer, layer, channel_axis), parameters).show()


@dataclass
class CliqueLayers:
    """A finished search, ready to be shown."""

    source: Source
    saliency: Any
    drawing: CliqueDrawing
    targets: Array

    def show(self) -> list[Layer]:
        """Add or update the layers, leaving the edges selected so that a click picks a clique."""
        source, drawing = self.source, self.drawing
        heatmap = show_heatmap(
            source, "cliques heatmap", self.saliency, load_model("cliques"), "pop-out"
        )
        drawing.show()
        targets = source.show(
            "cliques targets",
            "points",
            self.targets,
            name=f"{source.name}: targets",
            style={
                "face_color": "transparent",
                "border_color": "lime",
                "border_width": 0.04,
                **OVERLAY,
            },
            size=1.3 * drawing.radius,
        )
        source.viewer.layers.selection.active = drawing.edges
        return [heatmap, drawing.edges, drawing.gradients, drawing.pair, targets]


def compute_cliques(
    source: Source, parameters: dict[str, Any], progress: Progress = silent
) -> CliqueLayers:
    """Do the work of :func:`add_cliques`, touching no layer."""
    progress(0, 0, "Preparing the search")
    from napari_saliency.cliques.find import find_cliques  # Loads numba.

    aspect = source.viewing(reduced=True).pixel_aspect
    zoom = source.stack.frame_shape[1] / source.shape[1]
    if parameters.get("radius"):
        parameters = {**parameters, "radius": parameters["radius"] / zoom}

    def search(frame: Stack, progress: Progress) -> CliqueResult:
        return find_cliques(
            frame.picture(source.shape, progress),
            **parameters,
            pixel_aspect=aspect,
            progress=progress,
        )

    if source.is_lazy():
        found = {source.index: search(source.frame, progress)}
        saliency = source.map_like(
            found[source.index].saliency, lambda *frame: search(*frame).saliency, progress
        )
    else:
        results = [search(*frame) for frame in frames_with_progress(source.stack, progress)]
        found = dict(zip(np.ndindex(source.stack.index_shape), results, strict=True))
        saliency = gather_frames((one.saliency for one in results), source.stack, source.shape)
    cliques, targets = [], []
    for index, result in found.items():
        frame = source.at(index)
        cliques += [PlacedClique(clique, frame) for clique in result.cliques]
        targets.append(frame.coordinates(result.targets, reduced=True))
    radius = found[source.index].radius * zoom
    drawing = CliqueDrawing(source, cliques, radius)
    drawing.prepare(progress)
    return CliqueLayers(source, saliency, drawing, np.concatenate(targets))
