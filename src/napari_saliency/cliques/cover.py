"""Covering one region with cliques, and scoring how well they match each node."""

import numpy as np

from napari_saliency.cliques.grow import (
    Graph,
    compiled,
    entry_point,
    grow,
    has_direction,
    likeness,
    rigidity,
    squared_distance,
)
from napari_saliency.cliques.propose import propose, size_agreement
from napari_saliency.core.types import Array

P = np.array([0.36, 0.35, 0.8, 0.25, 0.55, 0.03])


@compiled
def _closeness(table: Array, first: int, second: int, reach: float) -> float:
    fall = max(1 - squared_distance(table, first, second) / (reach * reach), 0.0)
    return fall * fall


@compiled
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


@compiled
def score_clique(
    graph: Graph, clique: Array, shift: Array, first: int, scores: Array, P: Array
) -> float:
    """Fill ``scores`` with how well a clique matches around each node of its region."""
    table, count = graph.table, len(scores)
    fits, share = np.empty(count), 0.0
    for index in range(count):
        fits[index] = 0.0
    for member in range(clique.shape[1]):
        node, partner = clique[0, member], clique[1, member]
        if first <= node < first + count:
            fit = likeness(table, node, partner, graph.delta, graph.epsilon1)
            fit *= rigidity(table, node, partner, shift[0], shift[1])
            fits[node - first] = fit * size_agreement(table, node, partner)
            share += fits[node - first] / count
    for index in range(count):
        if not has_direction(table, first):
            scores[index] = fits[index]
            continue
        if share <= P[3]:
            scores[index] = 0.0
            continue
        matched, total = 0.0, 0.0
        for other in range(count):
            weight = _closeness(table, first + index, first + other, P[0] * graph.radius)
            matched += weight * fits[other]
            total += weight
        scores[index] = _ramp(matched / total, P[1], P[2]) * _ramp(share, P[3], P[4])
    return share


@compiled
def _choose_shifts(
    graph: Graph, starts: Array, region: int, others: Array, shifts: Array, P: Array
) -> float:
    """Fill the rows of ``shifts`` whose cliques match some node best; leave the rest NaN.

    Each attempt starts from the node that is worst matched so far, and looks in one
    row of ``others``. Returns the share of those regions that hold a twin.
    """
    first, last = starts[region], starts[region + 1]
    count = last - first
    work = np.zeros((5, count))
    matched, owners, tried, weights, scores = work[0], work[1], work[2], work[3], work[4]
    twins = 0.0
    for attempt in range(len(others)):
        seed, worst = count // 2, 1.0
        for index in range(count):
            worst = min(worst, matched[index])
            if matched[index] + tried[index] < matched[seed] + tried[seed]:
                seed = index
        if worst > 0.97:
            break
        for index in range(count):
            closeness = _closeness(graph.table, first + seed, first + index, P[0] * graph.radius)
            weights[index] = 1 + (6 * closeness if attempt else 0)
            tried[index] += 0.15 * closeness * closeness
        shift = shifts[attempt]
        share, support = propose(
            graph, starts, others[attempt], first, weights, first + seed, shift
        )
        twins = max(twins, support)
        if share < 0.25:
            continue
        score_clique(
            graph, grow(graph, first, last, shift, np.bool_(False)), shift, first, scores, P
        )
        gain = 0.0
        for index in range(count):
            gain = max(gain, scores[index] - matched[index])
        for index in range(count):
            if gain > P[5] and scores[index] > matched[index]:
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
    graph: Graph, starts: Array, region: int, others: Array, min_size: int, matched: Array, P: Array
) -> tuple[list[tuple[Array, float]], float]:
    """Find a region's maximal cliques, and raise ``matched`` at its nodes to their scores."""
    first, last = starts[region], starts[region + 1]
    shifts, scores = np.empty((len(others), 2)), np.empty(last - first)
    twins = _choose_shifts(graph, starts, region, others, shifts, P)
    found = []
    for attempt in range(len(shifts)):
        if np.isnan(shifts[attempt, 0]):
            continue
        clique = grow(graph, first, last, shifts[attempt], np.bool_(True))
        if clique.shape[1] >= min_size:
            found.append((clique, score_clique(graph, clique, shifts[attempt], first, scores, P)))
            for index in range(last - first):
                matched[first + index] = max(matched[first + index], scores[index])
    return found, twins
