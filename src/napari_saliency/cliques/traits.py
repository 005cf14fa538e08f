"""The traits of a figure, which its nodes carry as their values under equation 1.

Equation 3 allows any enlargement, and cliques can cover a figure piece by piece. So they
alone would match a large square with a small one, an E with two Fs, and a C with an O.
Mirroring or turning a figure changes none of its traits, so a 2 still matches 5s.
"""

import math

import numpy as np

from napari_saliency.cliques.edges import SIZE_RATIO, Edges
from napari_saliency.cliques.frames import Frames
from napari_saliency.cliques.settings import NEGLIGIBLE, Settings
from napari_saliency.core.types import Array

_LONGER = 1.1
"""A stroke is added where an outline is this many times as long; bending adds a twentieth."""


def figure_traits(frames: Frames, edges: Edges) -> Array:
    """Return (figures, 4) how odd each is in size, straightness, length and bending.

    The unit is that of δ, and what is typical is 0. For length and bending only an excess counts,
    since an added stroke or end pops out and a missing one does not (Treisman and Souther, 1985).
    A figure that is cut off or open tells nothing, and counts as typical. So does one that may
    be a clump, as it is larger and not just an enlargement of the others.
    """
    squares, doubled = (edges.offsets @ (1j, 1)) ** 2, (edges.normals @ (1j, 1)) ** 2
    spreads = edges.mean(abs(squares))
    stretches = (edges.mean(squares.real) + 1j * edges.mean(squares.imag)) / spreads
    sizes = np.log(spreads / edges.typical(spreads)) / 2 / math.log(SIZE_RATIO)
    # The share of the outline that runs along two axes at right angles: 1 in a square, 0 in a ring.
    straight = np.hypot(edges.mean((doubled**2).real), edges.mean((doubled**2).imag))
    shapes = [
        _oddness(edges, (1 + straight) ** 2, 2),
        _oddness(edges, _lengths(edges, doubled, spreads, stretches), _LONGER).clip(0),
        _oddness(edges, _bending(edges), 2).clip(0),
    ]
    cut = edges.highest(frames.near_border(edges.shape, 3)[edges.frames, *edges.pixels.T])
    is_misshapen = abs(abs(stretches) - edges.typical(abs(stretches))) > 1 / 4
    # Two figures that touch have twice the outline, less a little where they meet.
    is_clump = (edges.counts > (2 - NEGLIGIBLE) * edges.usual_count) | ((sizes > 0) & is_misshapen)
    telling = ~(cut | edges.are_open | is_clump)
    return np.column_stack([sizes, *shapes]) * telling[:, None] * Settings.delta


def _oddness(edges: Edges, amounts: Array, least_ratio: float) -> Array:
    """Return log ratios to the typical amount, in tolerances; 0 for those within one.

    The tolerance is ``least_ratio``, or over twice what nine figures in ten stay within.
    """
    ratios = np.log(amounts / edges.typical(amounts))
    ratios /= max(math.log(least_ratio), 2.25 * np.quantile(abs(ratios), 0.9))
    return ratios * (abs(ratios) > 1)


def _lengths(edges: Edges, doubled: Array, spreads: Array, stretches: Array) -> Array:
    """Return each outline's length once its figure is stretched to a spread of 1 in all directions.

    ``doubled`` normals and ``stretches`` are complex numbers, with twice the angle of their axis.
    """
    # An edge that is fainter than the rest of its figure may be mere grain, and counts for less.
    clarity = np.minimum(edges.strengths / edges.mean(edges.strengths)[edges.figures], 1) ** 2
    steps = clarity / np.maximum(*abs(edges.normals).T)
    across = 1 + (stretches[edges.figures].conj() * doubled).real
    lengths = np.bincount(edges.figures, steps * np.sqrt(across.clip(0)))
    return lengths / np.sqrt(spreads * (1 - abs(stretches) ** 2).clip(1e-6)) + 1e-6


def _bending(edges: Edges) -> Array:
    """Return each outline's sum of squared turns. Corners and stroke ends make most of it."""
    rows, columns = edges.shape
    places = (edges.frames * rows + edges.pixels[:, 0]) * columns + edges.pixels[:, 1]
    grid = np.full(places.max() + columns + 2, -1, np.int32)
    grid[places] = np.arange(len(places))
    others = grid[places + np.array([1, columns - 1, columns, columns + 1])[:, None]]
    downs, rights = np.append(edges.normals, [(0, 0)], axis=0).T
    sines = downs[:-1] * rights[others] - rights[:-1] * downs[others]
    return np.bincount(edges.figures, (sines**2).max(axis=0)) + 1e-6
