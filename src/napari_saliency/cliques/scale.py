"""The size and number of a picture's figures, which set the scale of the search."""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_saliency.cliques.edges import CLEAR, Edges, Gradient, find_edges, measure_gradient
from napari_saliency.cliques.frames import Frames

SURVEY_SIDE = 512
"""Pixels on the side of the copy in which figures are first measured."""
_WORKING_DIAMETERS = 26, 60
"""Pixels across a figure that show its shape and waste no time."""
SCENE_RADIUS = 1 / 8
"""R as a share of the picture's side, where figures do not give it."""
MOST_REPEATS = 16
"""Whatever is found in this many other places is background, however large the picture."""


@dataclass(frozen=True, eq=False)
class Scale:
    """How a picture is to be searched."""

    radius: float
    """R, in the picture's pixels."""
    repeats: int
    """In how many other places something must be found to be background."""
    is_texture: bool
    """Whether the background has no clear edges, so that outlines tell nothing."""
    has_figures: bool
    """Whether its edges fall into separate figures, as those of a mesh do not."""
    zoom: float
    """Pixels of the edges' working grid in one pixel of the picture."""
    edges: Edges


def find_scale(frames: Frames, radius: float | None = None) -> Scale:
    """Measure the figures, choose R unless it is given, and find the edges at a scale to suit.

    Notes
    -----
    R is a tenth more than all but the largest figures, so that one clique can hold any
    that repeats. Among N figures, background repeats in half the square root of N other
    places: 3 among 36, and 5 among 100. So a few identical odd items all pop out.
    """
    zoom = finest = float(np.clip(SURVEY_SIDE / frames.side, 0.5, 1))
    scene, most = SCENE_RADIUS * frames.searched_side, 1 if frames.has_references else MOST_REPEATS
    gradient = measure_gradient(frames, zoom)
    is_plain = gradient.is_plain
    # Figures may show only once noise, or the texture behind them, is averaged away.
    while not _stands_clear(gradient) and zoom > finest / 4:
        zoom /= 2
        gradient = measure_gradient(frames, zoom)
    edges = _figures(frames, zoom, gradient)
    if not len(edges.points) or not _stands_clear(gradient):
        return Scale(radius or scene, most, True, False, zoom, edges)

    count = np.bincount(edges.frames).max() / edges.usual_count
    diameter = edges.typical(edges.diameters) / zoom
    largest = np.quantile(edges.diameters, 0.9, method="lower") / zoom
    reach = 1.1 * np.clip(largest, diameter, 2 * diameter)
    is_long = diameter > frames.searched_side / 3
    cells = (edges.pixels // max(scene * zoom, 1)) @ (1 << 16, 1)
    if (is_long or not is_plain) and len(np.unique(cells)) < 1 / SCENE_RADIUS**2 / 4:
        # A thread or a scratch is no background. The texture or the plain surface around it is.
        return Scale(radius or scene, most, True, False, zoom, edges)
    if is_long:
        diameter, reach, count = scene, scene, len(np.unique(cells))

    diameter, (low, high) = radius or diameter, _WORKING_DIAMETERS
    if not low <= diameter * zoom <= high:
        zoom = min(math.sqrt(low * high) / diameter, 2 * zoom)
        edges = _figures(frames, zoom)
    repeats = min(math.ceil(math.sqrt(max(round(count), 1)) / 2), most)
    return Scale(radius or float(reach), repeats, False, not is_long, zoom, edges)


def with_scene_edges(frames: Frames, scale: Scale) -> Scale:
    """Trace a texture's edges at the scale that suits its R, for a search that insists on them."""
    zoom = min(math.sqrt(math.prod(_WORKING_DIAMETERS)) / scale.radius, 2)
    return replace(scale, zoom=zoom, edges=_figures(frames, zoom))


def _stands_clear(gradient: Gradient) -> bool:
    """Say whether there is no noise, or a hundredth of the gradients are well above it."""
    return gradient.is_plain or bool((gradient.strength > CLEAR * gradient.noise).mean() > 0.01)


def _figures(frames: Frames, zoom: float, gradient: Gradient | None = None) -> Edges:
    """Find the edges, without specks and ripples, which have no shape to match."""
    edges = find_edges(frames, zoom, gradient)
    if not len(edges.points):
        return edges
    kept = edges.counts > max(edges.usual_count / 8, 7)
    return edges.select(np.flatnonzero(kept[edges.figures]))
