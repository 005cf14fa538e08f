"""Matching outlines: the paper's search, on edge pixels and their directions."""

import math

import numpy as np

from napari_saliency.cliques.cover import Cover
from napari_saliency.cliques.edges import CLEAR, Edges, quantise
from napari_saliency.cliques.frames import Frames, spread, zoomed
from napari_saliency.cliques.graph import Mode, Nodes, Search
from napari_saliency.cliques.scale import Scale
from napari_saliency.cliques.settings import NEGLIGIBLE, Settings
from napari_saliency.cliques.traits import figure_traits
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array

_PAPER_MIN_SIZE = 50
_DITHER = 15.0
"""Degrees by which directions are turned, one way on even rows and the other on odd ones.

An edge near 45° then has nodes of both nearest directions, so noise cannot unmatch it.
"""
_UNIFORM = 2 / 3
"""Where this share of all pairs of regions are twins, the background counts in full."""
_FEATURE_NODES = 6
"""A region is as unmatched as its worst few visited nodes: those around the end of a stroke."""


def match_outlines(
    frames: Frames, scale: Scale, mode: Mode, settings: Settings, progress: Progress
) -> Search | None:
    """Cover the edges with cliques, and map what they leave; None if outlines tell nothing."""
    edges, radius, weighted = scale.edges, scale.radius * scale.zoom, settings.mode == "auto"
    if not len(edges.points):
        return None
    traits = figure_traits(frames, edges)
    nodes = _edge_nodes(frames, edges, traits, scale.zoom, mode == "grey")
    if not (nodes.directions == quantise(nodes.normals))[nodes.frames < frames.searched].any():
        return None
    usual_count = int(min(edges.usual_count, math.pi * radius))
    # The smallest figures that could be background must have room for a clique too.
    small_count = np.sort(edges.counts)[: scale.repeats + 1][-1]
    min_size = settings.min_size or max(
        min(_PAPER_MIN_SIZE, usual_count // 3, int(small_count) // 2), 3
    )
    rule = settings.rule(settings.delta, radius, 0 if frames.has_references else radius, min_size)
    cover = Cover(frames, edges, nodes, rule)

    # Mixed distractors make any target harder to see (Duncan and Humphreys, 1989).
    # Planes hold sections of every size, and references need not be alike, so those are exempt.
    uniformity = cover.probe() / _UNIFORM
    weight = min(uniformity, 1) if weighted and len(frames.pictures) == 1 else 1.0
    is_scene = uniformity < NEGLIGIBLE and len(frames.pictures) == 1
    if is_scene and weighted:
        return None
    # In a scene no outline repeats often, so one twin has to do, as in the paper.
    cover.run(1 if is_scene else scale.repeats, progress)
    # Figures that share a trait are a uniform background for an odd one, however mixed otherwise.
    odd = abs(traits).max(axis=1) > settings.delta
    weights = np.where(odd, max(weight, (1 - odd.mean()) ** 8), weight)
    unmatched, usual = _unmatched(
        cover, edges, frames.searched, weighted or (not is_scene and bool(cover.best.any()))
    )
    unmatched *= weights[edges.figures[cover.visited]]
    painted = _paint(nodes, cover.visited, unmatched, frames.searched, radius)
    return Search(mode, rule, painted, lambda: (nodes, cover.cliques()), weight * (1 - usual))


def _edge_nodes(frames: Frames, edges: Edges, traits: Array, zoom: float, grey: bool) -> Nodes:
    """Return a node at each edge pixel. Its values are its figure's traits, and grey if asked."""
    # A trait in which no figure is odd would only slow the search.
    values = traits[:, traits.any(axis=0) | (np.arange(traits.shape[1]) == 0)][edges.figures]
    if grey:
        values = np.column_stack([values, grey_levels(frames, edges, zoom)])
    directions = quantise(edges.normals, np.where(edges.pixels[:, 0] % 2, _DITHER, -_DITHER))
    parts = edges.points, edges.pixels, edges.frames, edges.normals
    return Nodes(*parts, directions, values, edges.shape)


def grey_levels(frames: Frames, edges: Edges, zoom: float) -> Array:
    """Return the grey level, from 0 to 100, on the side to which each edge pixel points."""
    luma = frames.opponents(zoom)[:, : 1 if frames.is_rgb else None].mean(axis=1)
    inner = np.rint(edges.points + 1.5 * edges.normals).astype(int)
    return 100.0 * luma[edges.frames, *inner.clip(0, np.subtract(edges.shape, 1)).T]


def _unmatched(cover: Cover, edges: Edges, frames: int, discount: bool) -> tuple[Array, float]:
    """Return each visited node's unmatched share less what is usual if asked, and that share."""
    regions, real = cover.regions, cover.regions >= 0
    # Noise traces a faint edge differently each time, so its failure to match says less.
    strengths = edges.strengths[cover.visited]
    clarity = np.minimum(strengths / max(np.median(strengths) / 2, CLEAR * edges.noise), 1)
    # A loose piece of outline, as between two touching cells, is too short for any clique.
    clarity *= ~(edges.are_open & (edges.counts < edges.usual_count / 2))[
        edges.figures[cover.visited]
    ]
    lacking = np.where(real, ((1 - cover.best[:, -1]) * clarity)[regions], 0)
    ranked = np.sort(lacking, axis=1)
    worst = ranked[:, -_FEATURE_NODES:].mean(axis=1)
    usual = 0.0
    if len(worst) > 2 and discount:
        # What more regions lack than could be rare, with room to spare, is usual.
        rare = min((2 * cover.best.shape[1] + 1) * frames, math.ceil(len(worst) / 4))
        usual = float(np.sort(worst)[-rare - 1])
    excess = (worst - usual).clip(0)[:, None]
    # All of a region pops out, and its unmatched part a little more.
    shares = excess * (1 - NEGLIGIBLE * (1 - lacking / np.maximum(ranked[:, -1:], 1e-6)))
    unmatched = np.zeros(len(strengths))
    np.maximum.at(unmatched, regions[real], shares[real])
    return unmatched, usual


def _paint(nodes: Nodes, visited: Array, unmatched: Array, frames: int, radius: float) -> Array:
    """Spread the nodes' unmatched shares over their surroundings, highest just inside the edge."""
    shape = zoomed(nodes.shape, min(24 / radius, 1))
    painted = np.zeros((frames, *shape), np.float32)
    index = visited[unmatched > 0]
    cells = (nodes.points[index] + nodes.normals[index] + 0.5) * np.divide(shape, nodes.shape)
    cells = cells.astype(int).clip(0, np.subtract(shape, 1))
    np.maximum.at(painted, (nodes.frames[index], *cells.T), unmatched[unmatched > 0])
    return spread(painted, 2)
