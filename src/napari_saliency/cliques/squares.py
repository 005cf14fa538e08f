"""Cliques of lattice nodes, which have values and no directions.

Such a clique is a small square. A larger one would compare shapes as well as colours, and
a conjunction of the two would pop out. Its nodes are so close that equation 3 leaves each
only one partner: the one that the same shift gives.
"""

import math
from dataclasses import dataclass

import numpy as np

from napari_saliency.cliques.frames import Frames
from napari_saliency.cliques.graph import Nodes, Search
from napari_saliency.cliques.propose import most_similar
from napari_saliency.cliques.settings import Settings
from napari_saliency.core.types import Array

_MIN_SIZE = 4
"""Two nodes by two: the smallest clique on which equation 3 acts in both directions."""


def unmatched_share(misses: Array) -> Array:
    """Grade the difference from a needed partner, in units of δ: 0.2 at one, and 0.5 at two."""
    return 1 - 1 / (1 + (misses / 2) ** 2)


def usual_miss(misses: Array, places: Array, cell: float, area: float) -> float:
    """Return the miss that is reached in a third of all square cells, given (N, 3) places.

    ``area`` counts the nodes that were searched; those that are not among the places matched.
    """
    cells = (places / (1, cell, cell)).astype(int)
    numbers = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0, initial=0) + 1)
    third = math.ceil(area / cell**2 / 3)
    worst = np.zeros(max(numbers.max(initial=0), third) + 1)
    np.maximum.at(worst, numbers, misses)
    return float(np.sort(worst)[-third - 1])


@dataclass(frozen=True, eq=False)
class Squares:
    """Some squares of a lattice, each with the partner that decides whether it is background."""

    values: Array
    """(frames, V, rows, columns)."""
    corners: Array
    """(N, 3) the frame, top row and left column of each square."""
    partners: Array
    """(N, 3) the same for its partner."""
    misses: Array
    """(N,) the root mean square difference between the two; infinite if there is no partner."""
    side: int
    apart: float

    def search(self, unmatched: Array, delta: float, settings: Settings) -> Search:
        """Return a map with the cliques behind it: the squares that match within ``delta``."""
        radius = (self.side - 1) * math.sqrt(2) + 0.05
        rule = settings.rule(delta, radius, self.apart, settings.min_size or _MIN_SIZE)

        def matches() -> tuple[Nodes, list[tuple[Array, float]]]:
            frames, _, rows, columns = self.values.shape
            square = np.add.outer(np.arange(self.side) * columns, np.arange(self.side)).ravel()
            matched = np.flatnonzero(self.misses < delta)
            ends = np.stack([self.corners[matched], self.partners[matched]])
            firsts = np.ravel_multi_index(tuple(ends.T), (frames, rows, columns))
            shares = 1 - unmatched_share(self.misses[matched] / delta)
            pairs = firsts[:, None] + square[:, None]
            return Nodes.lattice(self.values), list(zip(pairs, shares.tolist(), strict=True))

        return Search("colour", rule, unmatched, matches)


def square_side(settings: Settings) -> int:
    """Return the nodes along the side of a square that reaches the minimum size."""
    return math.ceil(math.sqrt(settings.min_size or _MIN_SIZE))


def match_squares(
    frames: Frames,
    values: Array,
    queries: Array,
    supply: Array,
    repeats: int,
    gaps: tuple[float, float],
    settings: Settings,
    enough: float,
) -> Squares:
    """Pair the square at each of the ``queries`` with its ``repeats``-th best of the ``supply``.

    Both list nodes by frame, row and column. ``gaps`` are the least distances of a partner
    from the square, and from the square's better partners. Partners that differ by less
    than ``enough`` are not improved on.
    """
    side = square_side(settings)
    supply = supply[supply[:, 0] >= frames.has_references]
    last = np.array([len(values), *values.shape[2:]]) - (1, side, side)
    apart = 0.0 if frames.has_references else gaps[0]
    corners, others = (
        np.clip(places - np.array([0, 1, 1]) * ((side - 1) // 2), 0, last)
        for places in (queries, supply)
    )
    if (last < 0).any() or not len(supply):
        return Squares(values, corners, corners, np.full(len(queries), np.inf), side, apart)
    windows = np.lib.stride_tricks.sliding_window_view(values, (side, side), axis=(2, 3))
    asking, offered = (
        windows[frame, :, row, column].reshape(len(frame), values.shape[1] * side**2) / side
        for frame, row, column in (corners.T, others.T)
    )
    found, misses = most_similar(
        asking, corners[:, 1:], offered, others[:, 1:], repeats, (apart, gaps[1]), enough
    )
    return Squares(values, corners, others[found[:, -1]], misses[:, -1], side, apart)
