"""Finding the gaps in a regular lattice of figures.

Here a node is a figure's centre. The figures around any place of the lattice form a clique
with those around an intact one. A gap is where that clique is large, and lacks its middle.
A figure fills a place if it is as near as equation 3 allows, seen from one pitch away.
"""

import math
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from napari_saliency.cliques.frames import Frames, spread, zoomed
from napari_saliency.cliques.graph import Nodes, Search
from napari_saliency.cliques.scale import Scale
from napari_saliency.cliques.settings import SWAY, Settings
from napari_saliency.core.types import Array

_NEIGHBOURS = 8
"""The figures around a place in a square lattice. A hexagonal one has 6."""
_REGULAR = 0.05
"""Gaps count fully where neighbours stray by this share of the pitch, and not at twice that."""


def match_lattice(frames: Frames, scale: Scale, settings: Settings) -> Search | None:
    """Map the gaps among one picture's figures; None if they are no lattice, or it has none."""
    edges = scale.edges
    if len(frames.pictures) > 1 or len(edges.counts) <= _NEIGHBOURS + 1:
        return None
    centres = edges.centres
    figures = KDTree(centres)
    distances, nearest = figures.query(centres, _NEIGHBOURS + 1)
    pitch = float(np.median(distances[:, 1]))
    intact, steps, error = _pattern(centres, figures, nearest, pitch)
    regularity = float(np.interp(error / pitch, [_REGULAR, 2 * _REGULAR], [1, 0]))
    if not regularity:
        return None

    # Each figure says where its neighbours should be. A place with no edge near it is empty.
    places = (centres[:, None] - steps).reshape(-1, 2)
    inside = frames.inside(edges.shape)[0]
    places = places[
        ((places > pitch / 4) & (places < np.subtract(edges.shape, pitch / 4))).all(axis=1)
    ]
    places = places[inside[*places.astype(int).T]]
    places = places[figures.query(places)[0] > SWAY * pitch]
    strays, around = figures.query(places[:, None] + steps)
    filled = strays < SWAY * pitch
    # A place on the lattice's border has most of its neighbours, and one beyond has not.
    enclosed = np.flatnonzero(filled.sum(axis=1) > len(steps) / 2)
    if len(enclosed):
        clear = KDTree(edges.points).query(places[enclosed])[0] > SWAY * pitch
        enclosed = enclosed[clear]
    gaps: list[int] = []
    detail = partial(_detail, frames, SWAY * pitch / scale.zoom, scale.zoom)
    for place in enclosed.tolist():
        is_new = all(np.linalg.norm(places[place] - places[gap]) > pitch / 2 for gap in gaps)
        # A figure that is too faint to be traced is no gap.
        if (
            is_new
            and detail(places[place])
            < np.median([detail(one) for one in centres[around[place]]]) / 2
        ):
            gaps.append(place)
        if len(gaps) > scale.repeats:  # Gaps are common here.
            return None
    if not gaps:
        return None

    shape = zoomed(edges.shape, min(12 / pitch, 1))
    unmatched = np.zeros((1, *shape), np.float32)
    partners, cliques = figures.query(centres[intact] + steps)[1], []
    for gap in gaps:
        pairs = np.column_stack([around[gap], partners])[filled[gap]]
        place = (centres[around[gap]] - steps)[filled[gap]].mean(axis=0)
        cell = (
            ((place + 0.5) * np.divide(shape, edges.shape))
            .astype(int)
            .clip(0, np.subtract(shape, 1))
        )
        unmatched[0, *cell] = regularity * filled[gap].mean()
        cliques.append((pairs, float(filled[gap].mean())))
    zeros = np.zeros(centres.shape)
    pixels, frame = np.rint(centres).astype(int), np.zeros(len(centres), int)
    nodes = Nodes(centres, pixels, frame, zeros, zeros[:, 0], zeros[:, :1], edges.shape)
    radius = 2 * (np.linalg.norm(steps, axis=1).max() + SWAY * pitch)
    rule = settings.rule(settings.delta, radius, pitch / 2, len(steps) // 2)
    return Search("lattice", rule, spread(unmatched, 3), lambda: (nodes, cliques), regularity)


def _detail(frames: Frames, reach: float, zoom: float, place: Array) -> float:
    """Return how much the picture varies within ``reach`` of a point of the working grid."""
    top, left = np.rint(place / zoom - reach).astype(int).clip(0)
    side = math.ceil(2 * reach)
    return float(
        frames.pictures[0][top : top + side, left : left + side].var(axis=(0, 1)).sum() ** 0.5
    )


def _pattern(
    centres: Array, figures: KDTree, nearest: Array, pitch: float
) -> tuple[int, Array, float]:
    """Return an intact figure, the steps to its neighbours, and the median error of such steps."""
    offsets = centres[nearest[:, 1:]] - centres[:, None]
    sample = np.unique(np.linspace(0, len(centres) - 1, 24).astype(int))
    # The figure whose neighbours best predict those of the others stands for the lattice.
    errors = figures.query(centres[sample, None, None] + offsets[sample])[0]
    # Each of its neighbours has one opposite, unlike those of a figure on the border.
    sums = np.linalg.norm(offsets[sample, None] + offsets[sample, :, None], axis=3).min(axis=2)
    pairs = sums < 2 * SWAY * pitch
    best = ((errors < SWAY * pitch).mean(axis=(0, 2)) + pairs.mean(axis=1)).argmax()
    intact, paired = int(sample[best]), pairs[best]
    steps = offsets[intact]
    steps = steps[paired & (np.linalg.norm(steps, axis=1) < 3 * pitch)]
    if len(steps) < _NEIGHBOURS / 2:
        return intact, steps, np.inf
    errors, found = figures.query(centres[:, None] + steps)
    near = errors < SWAY * pitch
    steps = ((centres[found] - centres[:, None]) * near[..., None]).sum(axis=0) / near.sum(axis=0)[
        :, None
    ]
    errors = figures.query(centres[:, None] + steps)[0]
    near = errors < SWAY * pitch
    return intact, steps, float(np.median(errors[near])) if near.mean() > 0.5 else np.inf
