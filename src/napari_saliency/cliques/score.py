"""How well the cliques grown from a seed match each node of its region.

A node is matched by a clique that holds it, or holds a node close by on the same edge, and
that also holds most of the node's surroundings, or most of a typical figure, as where two
cells touch. So two cliques explain the two halves of a 2
among 5s, and an O is explained by a Q in spite of the tail that crosses its ring, but no
clique explains the junction of a T among upright Ls.
"""

import numpy as np

from napari_saliency.cliques.grow import PARALLEL
from napari_saliency.cliques.jit import kernel
from napari_saliency.cliques.settings import WEBER
from napari_saliency.core.types import Array

SURROUNDINGS = 0.6
"""The reach of a node's local structure, as a share of R."""
SAME_EDGE = SURROUNDINGS / 3
"""The reach, as a share of R, at which a member no longer vouches for a node that faces its way."""


@kernel
def score_cliques(
    points: Array,
    normals: Array,
    members: Array,
    partners: Array,
    wholes: Array,
    strains: Array,
    most_turn: float,
    radius: float,
    scores: Array,
) -> None:
    """Fill ``scores``, which is laid out as ``partners`` is: seeds, cliques, nodes.

    Equation 3 allows any stretch along a line, so a pair counts for less the more it is
    deformed, and for nothing at a strain of 1, or a turn of ``most_turn`` radians.
    ``wholes`` is each clique's size over that of a typical figure.
    """
    count, room = partners.shape[1:]
    surroundings, same_edge, rows, columns, downs, rights = np.zeros((6, room), np.float32)
    fits, paired = np.zeros((2, count, room), np.float32)
    wide, narrow = np.float32(SURROUNDINGS * radius) ** -2, np.float32(SAME_EDGE * radius) ** -2
    zero, one = np.float32(0), np.float32(1)
    for seed in range(len(members)):
        length = 0
        while length < room and members[seed, length] >= 0:
            node = members[seed, length]
            rows[length], columns[length] = points[node, 0], points[node, 1]
            downs[length], rights[length] = normals[node, 0], normals[node, 1]
            for clique in range(count):
                partner = partners[seed, clique, length]
                facing = downs[length] * normals[partner, 0] + rights[length] * normals[partner, 1]
                fit = 1 - 2 * (1 - facing) / most_turn**2 - strains[seed, clique] ** 2
                paired[clique, length] = partner >= 0
                fits[clique, length] = fit if partner >= 0 else 0.0
            length += 1
        for place in range(length):
            total = zero
            for other in range(length):
                down, right = rows[other] - rows[place], columns[other] - columns[place]
                squares = down * down + right * right
                parallel = downs[other] * downs[place] + rights[other] * rights[place] > PARALLEL
                surroundings[other] = max(one - squares * wide, zero)
                same_edge[other] = max(one - squares * narrow, zero) if parallel else zero
                total += surroundings[other]
            for clique in range(count):
                held, own = zero, zero
                for other in range(length):
                    held += surroundings[other] * paired[clique, other]
                for other in range(length):
                    own = max(own, same_edge[other] * fits[clique, other])
                # It counts in full if it lacks up to Weber's share, and not at all at twice that.
                support = 2 - (1 - max(held / total, wholes[seed, clique])) / WEBER
                scores[seed, clique, place] = own * min(max(support, 0.0), 1.0)


@kernel
def keep_best(
    regions: Array, scores: Array, places: Array, gap: float, best: Array, best_places: Array
) -> None:
    """Merge new scores into each node's ``best``, of which each comes from a different place.

    ``places`` (seeds, cliques, 2) are the cliques' shifts. A node's row stays in descending order.
    """
    wanted = best.shape[1]
    for seed in range(len(regions)):
        for index in range(regions.shape[1]):
            node = regions[seed, index]
            if node < 0:
                break
            for clique in range(scores.shape[1]):
                score, slot = scores[seed, clique, index], wanted - 1
                row, column = places[seed, clique, 0], places[seed, clique, 1]
                for rank in range(wanted - 1, -1, -1):
                    down, right = (
                        best_places[node, rank, 0] - row,
                        best_places[node, rank, 1] - column,
                    )
                    if down * down + right * right < gap * gap:
                        slot = rank
                if score <= best[node, slot]:
                    continue
                while slot > 0 and best[node, slot - 1] < score:
                    best[node, slot] = best[node, slot - 1]
                    best_places[node, slot, 0] = best_places[node, slot - 1, 0]
                    best_places[node, slot, 1] = best_places[node, slot - 1, 1]
                    slot -= 1
                best[node, slot] = score
                best_places[node, slot, 0], best_places[node, slot, 1] = row, column
