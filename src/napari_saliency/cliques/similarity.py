"""The paper's measure of how alike two pictures, or two regions of one, are."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.cliques.graph import Nodes, Rule
from napari_saliency.cliques.grow import Graph, grow, make_graph
from napari_saliency.cliques.nodes import lattice_nodes, quantise, ridge_nodes
from napari_saliency.cliques.propose import propose
from napari_saliency.cliques.result import nearest_edges
from napari_saliency.cliques.settings import Settings
from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.core.types import Array
from napari_saliency.io.open import open_picture

Box = tuple[int, int, int, int]
"""Top, left, bottom and right in pixels; the last two are excluded, as in a slice."""

_WORKING_SIDE = 96
_COLOUR_SIDE = 24
_SEEDS = 24
_GROWN = 3


@dataclass(frozen=True, eq=False)
class Similarity:
    """The largest maximal clique found between two pictures."""

    size: int
    """Its nodes. This is the paper's measure; they make ``size * (size - 1) / 2`` pairs."""
    share: float
    """``size`` over the nodes of the picture that has more: 1 for equal pictures."""
    nodes: Array = field(repr=False)
    """(size, 2) row and column in the first picture."""
    partners: Array = field(repr=False)
    """(size, 2) row and column in the second."""
    edges: Array = field(repr=False)
    """(E, 2) indices that join each node to its four nearest."""


def similarity(
    first: ArrayLike,
    second: ArrayLike,
    *,
    mode: str = "grey",
    delta: float = Settings.delta,
    epsilon1: float = Settings.epsilon1,
    epsilon2: float = Settings.epsilon2,
    neighbours: int | None = Settings.neighbours,
    seed: int = Settings.seed,
    progress: Progress = silent,
) -> Similarity:
    """Measure how much structure two pictures share, by equations 1 to 3.

    The parameters are those of :func:`~napari_saliency.cliques.find.find_cliques`,
    without ``"auto"``. Each picture is brought to 96 pixels on its long side, so their
    resolutions need not agree.

    Examples
    --------
    >>> from skimage import data
    >>> similarity(data.camera(), data.camera()).share
    1.0
    """
    settings = Settings(mode, delta, epsilon1, epsilon2, neighbours=neighbours, seed=seed)
    pictures = open_picture(first).picture(), open_picture(second).picture()
    return _compare(
        [_nodes(each, max(each.shape[:2]), mode) for each in pictures], settings, progress
    )


def region_similarity(
    image: ArrayLike, first: Box, second: Box, *, progress: Progress = silent, **options: Any
) -> Similarity:
    """Measure how much structure two boxes (top, left, bottom, right) of one image share.

    ``options`` are the keywords of :func:`similarity`. Both boxes are seen at one scale,
    and positions are in the whole image's pixels.
    """
    if {"radius", "min_size"} & options.keys():
        raise SaliencyError("Similarity has no radius or min_size: the boxes bound the clique.")
    settings = Settings(**{"mode": "grey", **options})
    crops = [_crop(open_picture(image).picture(), box) for box in (first, second)]
    side = max(max(crop.shape[:2]) for crop in crops)
    found = _compare([_nodes(crop, side, settings.mode) for crop in crops], settings, progress)
    return replace(found, nodes=found.nodes + first[:2], partners=found.partners + second[:2])


def _crop(image: Array, box: Box) -> Array:
    corners = np.asarray(box)
    if corners.shape == (4,) and corners.dtype.kind in "iu":
        top, left, bottom, right = corners
        if 0 <= top < bottom <= image.shape[0] and 0 <= left < right <= image.shape[1]:
            return image[top:bottom, left:right]
    raise SaliencyError(
        "A region must be whole numbers (top, left, bottom, right) inside the image's "
        f"{image.shape[0]} rows and {image.shape[1]} columns, not {box}."
    )


def _nodes(picture: Array, side: int, mode: str) -> Nodes:
    """Return a picture's nodes, at the scale that gives ``side`` pixels the working size."""
    if mode == "auto":
        raise SaliencyError("Similarity needs one mode: orientation, colour or grey.")
    rgb = open_picture(picture).rgb()
    if mode == "colour":
        return lattice_nodes(rgb, math.ceil(side / _COLOUR_SIDE))
    return ridge_nodes(rgb, min(_WORKING_SIDE / side, 2), None, grey=mode == "grey")[0]


def _compare(sides: list[Nodes], settings: Settings, progress: Progress) -> Similarity:
    first, second = sides
    best = np.empty((2, 0), int)
    if len(first) and len(second):
        graph = _joint_graph(first, second, settings)
        starts, weights = np.cumsum([0, len(first), len(second)]), np.ones(len(first))
        seeds = np.random.default_rng(settings.seed).permutation(len(first))[:_SEEDS]
        shifts = np.zeros((len(seeds), 2))
        shares = np.array(
            [
                propose(graph, starts, np.array([1]), 1, 0, weights, seed, shift)[0]
                for seed, shift in zip(tracked(seeds, progress, "Aligning"), shifts, strict=True)
            ]
        )
        chosen = np.argsort(-shares, kind="stable")[: min(_GROWN, np.count_nonzero(shares))]
        for shift in tracked(shifts[chosen], progress, "Matching"):
            best = max(best, grow(graph, 0, len(first), shift, True), key=np.size)
    return Similarity(
        best.shape[1],
        best.shape[1] / max(len(first), len(second), 1),
        first.positions(best[0]),
        second.positions(best[1] - len(first)),
        nearest_edges(first.points[best[0]], settings.neighbours),
    )


def _joint_graph(first: Nodes, second: Nodes, settings: Settings) -> Graph:
    """Lay two pictures' nodes so far apart that equation 4 keeps a clique's sides in one each."""
    radius = math.hypot(*np.vstack([first.pixels, second.pixels]).max(axis=0) + 2)
    gap = (0, math.ceil(2 * radius) + 2)
    normals = np.vstack([first.normals, second.normals])
    nodes = Nodes(
        np.vstack([first.points, second.points + gap]),
        np.vstack([first.pixels, second.pixels + gap]),
        normals,
        quantise(normals),
        np.vstack([first.values, second.values]),
        np.zeros(len(normals), int),
        np.zeros(1),
    )
    thresholds = settings.delta, settings.epsilon1, settings.epsilon2
    return make_graph(nodes, Rule(*thresholds, radius, settings.neighbours, radius, 1))
