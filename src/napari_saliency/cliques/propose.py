"""Choosing where cliques start: regions, and likely partners for their seeds."""

import numpy as np

from napari_saliency.cliques.jit import kernel
from napari_saliency.core.types import Array

_MOST_CANDIDATES = 6000
"""The nodes that one seed looks at. It is fixed, so that time grows linearly."""


@kernel
def spread_out(points: Array, groups: Array, gap: float, rows: int, columns: int) -> Array:
    """Mark a subset of points, sorted by group, that lie about ``gap`` apart in each group."""
    covered, chosen = np.full((rows, columns), -1, np.int32), np.zeros(len(points), np.bool_)
    reach = int(gap)
    for index in range(len(points)):
        row, column = points[index, 0], points[index, 1]
        if covered[row, column] != groups[index]:
            chosen[index] = True
            for near_row in range(max(row - reach, 0), min(row + reach + 1, rows)):
                for near_column in range(max(column - reach, 0), min(column + reach + 1, columns)):
                    if (near_row - row) ** 2 + (near_column - column) ** 2 < gap * gap:
                        covered[near_row, near_column] = groups[index]
    return chosen


@kernel
def describe(points: Array, normals: Array, regions: Array, reach: float) -> Array:
    """Return a cheap descriptor of the surroundings of each node of each region.

    It sums how much edge faces each of four ways, in each of 3 by 3 overlapping cells.
    """
    descriptors = np.zeros((len(points), 36), np.float32)
    sums = np.zeros(36, np.float32)
    for region in regions:
        for node in region:
            if node < 0:
                break
            for term in range(36):
                sums[term] = 0
            for other in region:
                if other < 0:
                    break
                down = (points[other, 0] - points[node, 0]) / reach
                right = (points[other, 1] - points[node, 1]) / reach
                weight = 1 - down * down - right * right
                if weight <= 0:
                    continue
                cell = 12 * (down > 0) + 4 * (right > 0)
                down, right = down + (down <= 0), right + (right <= 0)
                for axis in range(2):
                    term = cell + 2 * axis + (normals[other, axis] > 0)
                    amount = weight * abs(normals[other, axis])
                    sums[term] += amount * (1 - down) * (1 - right)
                    sums[term + 4] += amount * (1 - down) * right
                    sums[term + 12] += amount * down * (1 - right)
                    sums[term + 16] += amount * down * right
            # A node in several regions keeps the fullest view of its surroundings.
            for term in range(36):
                descriptors[node, term] = max(descriptors[node, term], sums[term])
    return descriptors


@kernel
def nearest_places(
    queries: Array,
    query_places: Array,
    starts: Array,
    candidates: Array,
    places: Array,
    own_gap: float,
    gap: float,
    enough: float,
    found: Array,
    distances: Array,
) -> None:
    """Find, for each query, the most similar candidates that lie in different places.

    Parameters
    ----------
    queries, candidates
        A row for each: the length of a vector, and then the vector. Candidates are sorted
        by length, and the search works outwards from ``starts``, where each query belongs.
    query_places, places
        Their rows and columns.
    own_gap, gap
        The least distance of a candidate from the query, and from a better candidate.
    enough
        The search stops once all that it has found differ by less than this.
    found, distances
        (queries, wanted) filled, best first. They must hold -1 and the largest squared
        difference of interest.
    """
    wanted, total = found.shape[1], len(candidates)
    for query in range(len(queries)):
        row, column, limit = query_places[query, 0], query_places[query, 1], distances[query, -1]
        low, high = starts[query] - 1, starts[query]
        for _ in range(min(total, _MOST_CANDIDATES)):
            below = queries[query, 0] - candidates[low, 0] if low >= 0 else np.inf
            above = candidates[high, 0] - queries[query, 0] if high < total else np.inf
            if min(below, above) ** 2 >= limit or limit < enough * enough:
                break
            if below < above:
                other, low = low, low - 1
            else:
                other, high = high, high + 1
            squares = np.float32(0)
            for term in range(1, queries.shape[1]):
                difference = queries[query, term] - candidates[other, term]
                squares += difference * difference
            other_row, other_column = places[other, 0], places[other, 1]
            if (
                squares >= limit
                or (other_row - row) ** 2 + (other_column - column) ** 2 < own_gap**2
            ):
                continue
            slot = wanted - 1
            for rank in range(wanted):
                rival = found[query, rank]
                if rival < 0:
                    slot = rank
                    break
                if (places[rival, 0] - other_row) ** 2 + (
                    places[rival, 1] - other_column
                ) ** 2 < gap**2:
                    slot = rank
                    break
            if squares >= distances[query, slot]:
                continue
            while slot > 0 and distances[query, slot - 1] > squares:
                found[query, slot] = found[query, slot - 1]
                distances[query, slot] = distances[query, slot - 1]
                slot -= 1
            found[query, slot], distances[query, slot] = other, squares
            limit = distances[query, -1]


def most_similar(
    queries: Array,
    query_places: Array,
    candidates: Array,
    places: Array,
    wanted: int,
    gaps: tuple[float, float],
    enough: float = 0.0,
) -> tuple[Array, Array]:
    """Run :func:`nearest_places` on candidates in any order.

    Returns
    -------
    found, distances : (queries, wanted) arrays
        Indices of candidates, best first, and how much they differ: -1 and infinity for none.
    """
    queries, candidates = (
        np.column_stack([np.sqrt(np.einsum("nk,nk->n", table, table)), table])
        for table in (queries, candidates)
    )
    order = np.argsort(candidates[:, 0], kind="stable")
    found = np.full((len(queries), wanted), -1)
    squares = np.full(found.shape, np.inf, np.float32)
    tables = queries, query_places, candidates[order], places[order]
    queries, query_places, candidates, places = (
        np.ascontiguousarray(table, np.float32) for table in tables
    )
    starts = np.searchsorted(candidates[:, 0], queries[:, 0])
    limits = float(gaps[0]), float(gaps[1]), float(enough)
    nearest_places(queries, query_places, starts, candidates, places, *limits, found, squares)
    return np.append(order, -1)[found], np.sqrt(squares)
