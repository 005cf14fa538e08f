"""Covering one region with cliques."""

import numpy as np

from napari_saliency.cliques.grow import Graph, compiled, entry_point, grow, has_direction
from napari_saliency.cliques.propose import propose
from napari_saliency.cliques.score import LEAST_SHARE, NEIGHBOURHOOD, closeness, score_clique
from napari_saliency.core.types import Array

_TOLERANCE = 0.03
"""A score this near to 1, or a gain this small, is not worth another clique."""
# Literal booleans would each compile a copy of the growth.
_CORE, _MAXIMAL = np.False_, np.True_


@compiled
def _choose_shifts(graph: Graph, starts: Array, region: int, others: Array, shifts: Array) -> float:
    """Fill the rows of ``shifts`` whose cliques match some node best; mark the rest NaN.

    Each attempt starts from the node that is worst matched and least tried so far, and
    looks in one row of ``others``. Returns the share of those regions that hold a twin.
    """
    first, last = starts[region], starts[region + 1]
    count = last - first
    work = np.zeros((5, count))
    matched, owners, tried, weights, scores = work[0], work[1], work[2], work[3], work[4]
    # Colour changes slowly, so a few places in each patch are enough to try.
    every = 1 if has_direction(graph.table, first) else max(count // 9, 1)
    twins = 0.0
    for attempt in range(len(others)):
        seed, worst = count // 2, 1.0
        for index in range(count):
            worst = min(worst, matched[index])
            if matched[index] + tried[index] < matched[seed] + tried[seed]:
                seed = index
        if worst > 1 - _TOLERANCE:
            break
        seed += first
        for index in range(count):
            near = closeness(graph.table, seed, first + index, NEIGHBOURHOOD * graph.radius)
            # The first attempt fits the whole region; later ones favour what is left.
            weights[index] = 1 + (6 * near if attempt else 0)
            tried[index] += 0.15 * near * near
        shift = shifts[attempt]
        share, support = propose(graph, starts, others[attempt], every, first, weights, seed, shift)
        twins = max(twins, support)
        if share < LEAST_SHARE:
            continue
        score_clique(graph, grow(graph, first, last, shift, _CORE), shift, first, scores)
        gain = 0.0
        for index in range(count):
            gain = max(gain, scores[index] - matched[index])
        for index in range(count):
            if gain > _TOLERANCE and scores[index] > matched[index]:
                matched[index], owners[index] = scores[index], attempt + 1
    for attempt in range(len(others)):
        useful = False
        for index in range(count):
            useful = useful or owners[index] == attempt + 1
        if not useful:
            shifts[attempt, 0] = np.nan
    return twins


@entry_point
def cover_region(
    graph: Graph, starts: Array, region: int, others: Array, min_size: int, matched: Array
) -> tuple[list[tuple[Array, float]], float]:
    """Find a region's maximal cliques, and raise ``matched`` at its nodes to their scores.

    Region k holds the nodes from ``starts[k]`` to ``starts[k + 1]``. Returns each clique
    with its share of the region, and the share of ``others`` that hold a twin.
    """
    first, last = starts[region], starts[region + 1]
    shifts, scores = np.empty((len(others), 2)), np.empty(last - first)
    twins = _choose_shifts(graph, starts, region, others, shifts)
    found = []
    for attempt in range(len(shifts)):
        if np.isnan(shifts[attempt, 0]):
            continue
        clique = grow(graph, first, last, shifts[attempt], _MAXIMAL)
        if clique.shape[1] >= min_size:
            found.append((clique, score_clique(graph, clique, shifts[attempt], first, scores)))
            for index in range(last - first):
                matched[first + index] = max(matched[first + index], scores[index])
    return found, twins
