"""How well one clique matches around each node of its region.

Equation 3 allows any stretch, so under the paper's rule a small square matches a
large one and an ellipse matches itself turned. Such pairs stay in the clique, but
only those that one shift explains count as matched.
"""

import numpy as np

from napari_saliency.cliques.grow import (
    ROW,
    Graph,
    compiled,
    has_direction,
    likeness,
    rigidity,
    squared_distance,
)
from napari_saliency.cliques.propose import parallel, size_agreement
from napari_saliency.core.types import Array

NEIGHBOURHOOD = 0.4
"""The reach of a node's local structure, as a share of R."""
LEAST_SHARE = 0.25
"""A clique that matches no more of its region than this counts for nothing."""
_FULL_SHARE = 0.55
_LEAST_LOCAL, _FULL_LOCAL = 0.4, 0.78
_HALF_GAP = 0.13


@compiled
def closeness(table: Array, first: int, second: int, reach: float) -> float:
    """Return 1 for nodes at one place, falling smoothly to 0 at ``reach``."""
    fall = max(1 - squared_distance(table, first, second) / (reach * reach), 0.0)
    return fall * fall


@compiled
def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0.0), 1.0)


@compiled
def _nearby(table: Array, first: int, count: int, index: int, reach: float) -> tuple[int, int]:
    """Return the range of a region's nodes, which are in row order, within ``reach`` rows."""
    low, high, row = index, index, table[first + index, ROW]
    while low > 0 and table[first + low, ROW] > row - reach - 1:
        low = max(low - 8, 0)
    while high < count and table[first + high, ROW] < row + reach + 1:
        high = min(high + 8, count)
    return low, high


@compiled
def _bridge(table: Array, first: int, fits: Array, widened: Array, reach: float) -> None:
    """Fill short gaps along a matched edge, such as where a Q's tail crosses an O's twin.

    This is a morphological closing of ``fits`` among nodes that face the same way.
    """
    for source, result, sign in ((fits, widened, 1.0), (widened, fits, -1.0)):
        for index in range(len(fits)):
            extreme, node = sign * source[index], first + index
            low, high = _nearby(table, first, len(fits), index, reach)
            for other in range(low, high):
                close = squared_distance(table, node, first + other) < reach * reach
                if close and parallel(table, node, first + other, 0.8):
                    extreme = max(extreme, sign * source[other])
            result[index] = sign * extreme


@compiled
def score_clique(graph: Graph, clique: Array, shift: Array, first: int, scores: Array) -> float:
    """Fill ``scores``, from 0 to 1, for the region that starts at node ``first``.

    A colour node scores the likeness of its partner. An edge node scores by the share
    of its neighbourhood that the clique matches, so a junction that no one clique
    explains stays unmatched, and by the share of the region, which is returned.
    """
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
    if share <= LEAST_SHARE or not has_direction(table, first):
        for index in range(count):
            scores[index] = fits[index] * (share > LEAST_SHARE)
        return min(share, 1.0)

    _bridge(table, first, fits, scores, _HALF_GAP * graph.radius)
    reach = NEIGHBOURHOOD * graph.radius
    for index in range(count):
        matched, total = 0.0, 0.0
        low, high = _nearby(table, first, count, index, reach)
        for other in range(low, high):
            weight = closeness(table, first + index, first + other, reach)
            matched += weight * fits[other]
            total += weight
        local = _ramp(matched / total, _LEAST_LOCAL, _FULL_LOCAL)
        # A node left out, such as the end of a C among Os, is at most half matched.
        local *= min(0.5 + fits[index], 1.0)
        scores[index] = local * _ramp(share, LEAST_SHARE, _FULL_SHARE)
    return min(share, 1.0)
