"""Growing cliques under equations 1 to 4.

``table`` and ``grid`` are those of :class:`~napari_saliency.cliques.graph.Nodes`, and
``limits`` are a rule's. A clique is a (2, size) array of nodes and their partners.
"""

import numpy as np

from napari_saliency.cliques.graph import Nodes, Rule
from napari_saliency.cliques.jit import helper, kernel
from napari_saliency.cliques.settings import SWAY
from napari_saliency.core.types import Array

Limits = tuple[float, float, float, float, float, int]

_ROW, _COLUMN, _DOWN, _RIGHT, _DIRECTION, _FRAME, _VALUES = range(7)
_TIE = 1 + 1e-9
"""Squared distances within this ratio are equal but for rounding."""

PARALLEL = 1 - 2 * SWAY**2
"""The cosine of twice ε2. Two nodes within that angle face the same way, as each may be turned."""
_SLACK = SWAY / 2
"""How far across its edge a partner is looked for, as a share of R: the sway of a region's rim."""
_STIFFNESS = 0.02
"""How firmly a region resists stretching, where one node on its partner's edge pulls by 1."""


def make_maximal(nodes: Nodes, rule: Rule, pairs: Array) -> Array:
    """Add to the (size, 2) pairs of a clique every pair that the rule allows, wherever it lies."""
    return _make_maximal(nodes.table, nodes.grid, rule.limits, np.ascontiguousarray(pairs, int)).T


@helper
def _squared_distance(table: Array, first: int, second: int) -> float:
    down = table[first, _ROW] - table[second, _ROW]
    right = table[first, _COLUMN] - table[second, _COLUMN]
    return down * down + right * right


@helper
def _alike(table: Array, node: int, partner: int, delta: float, epsilon1: float) -> bool:
    """Test equations 1 and 2."""
    turn = abs(table[node, _DIRECTION] - table[partner, _DIRECTION])
    squares = 0.0
    for column in range(_VALUES, table.shape[1]):
        squares += (table[node, column] - table[partner, column]) ** 2
    return min(turn, 360 - turn) <= epsilon1 and squares < delta * delta


@helper
def _same_slope(table: Array, i: int, j: int, m: int, n: int, cosine: float) -> bool:
    """Test equation 3 with the paper's indices, squared to spare a root."""
    down, right = table[j, _ROW] - table[i, _ROW], table[j, _COLUMN] - table[i, _COLUMN]
    rise, run = table[n, _ROW] - table[m, _ROW], table[n, _COLUMN] - table[m, _COLUMN]
    dot = down * rise + right * run
    squares = (down * down + right * right) * (rise * rise + run * run)
    return dot * abs(dot) >= cosine * abs(cosine) * squares


@helper
def _can_be_added(
    table: Array, clique: Array, side: int, size: int, node: int, radius: float
) -> bool:
    """Say whether a node is new to one side of a clique and meets equation 4 there."""
    for member in range(size):
        other = clique[side, member]
        if other == node or _squared_distance(table, other, node) >= radius * radius:
            return False
    return True


@helper
def _insert(nearest: Array, member: int, distance: float) -> None:
    """Put a distance into a member's ascending row, dropping the largest."""
    place = nearest.shape[1] - 1
    if distance < nearest[member, place]:
        while place > 0 and nearest[member, place - 1] > distance:
            nearest[member, place] = nearest[member, place - 1]
            place -= 1
        nearest[member, place] = distance


@helper
def _join(
    table: Array,
    limits: Limits,
    clique: Array,
    size: int,
    nearest: Array,
    node: int,
    options: Array,
    count: int,
    row: float,
    column: float,
) -> bool:
    """Add ``node`` with the partner nearest to a point that the rule allows, among ``options``.

    Row k of ``nearest`` holds the squared distances from member k to its nearest members,
    so that equation 3 holds in the final clique whatever the order of growth. The third
    row of ``clique`` is scratch space, for the members that equation 3 binds the node to.
    """
    delta, epsilon1, cosine, radius, apart, neighbours = limits
    for place in range(nearest.shape[1]):
        nearest[size, place] = np.inf
    bound, last = 0, nearest.shape[1] - 1
    for member in range(size - 1, -1, -1):
        distance = _squared_distance(table, clique[0, member], node)
        if distance >= radius * radius or clique[0, member] == node:
            return False
        if distance <= max(nearest[size, last], nearest[member, last]) * _TIE:
            clique[2, bound] = member
            bound += 1
            if neighbours:
                _insert(nearest, size, distance)
    candidates, bound = bound, 0
    for index in range(candidates):
        member = clique[2, index]
        distance = _squared_distance(table, clique[0, member], node)
        if distance <= max(nearest[size, last], nearest[member, last]) * _TIE:
            clique[2, bound] = member
            bound += 1

    best, least = -1, np.inf
    for option in range(count):
        partner = options[option]
        error = (table[partner, _ROW] - row) ** 2 + (table[partner, _COLUMN] - column) ** 2
        if error >= least or not _alike(table, node, partner, delta, epsilon1):
            continue
        allowed = table[node, _FRAME] != table[partner, _FRAME]
        allowed = allowed or _squared_distance(table, node, partner) >= apart * apart
        for index in range(bound):
            start, end = clique[0, clique[2, index]], clique[1, clique[2, index]]
            allowed = allowed and _same_slope(table, start, node, end, partner, cosine)
        if allowed and _can_be_added(table, clique, np.int64(1), size, partner, radius):
            best, least = partner, error
    if best < 0:
        return False
    for index in range(bound if neighbours else 0):
        member = clique[2, index]
        _insert(nearest, member, _squared_distance(table, clique[0, member], node))
    clique[0, size], clique[1, size] = node, best
    return True


@helper
def _edge_across(
    table: Array, grid: Array, node: int, row: float, column: float, reach: float
) -> np.int64:
    """Look along a node's normal, from a point, for the nearest edge that faces the same way."""
    down, right = table[node, _DOWN], table[node, _RIGHT]
    for step in range(2 * int(reach) + 1):
        along = (step + 1) // 2 * (1 if step % 2 else -1)
        near_row, near_column = int(row + along * down + 0.5), int(column + along * right + 0.5)
        # Two pixels side by side cannot slip through a diagonal edge.
        for beside in range(2):
            if 0 <= near_row < grid.shape[0] and 0 <= near_column + beside < grid.shape[1]:
                other = grid[near_row, near_column + beside]
                if (
                    other >= 0
                    and table[other, _DOWN] * down + table[other, _RIGHT] * right > PARALLEL
                ):
                    return np.int64(other)
    return np.int64(-1)


@helper
def _expected(
    table: Array, node: int, seed: int, stretch: Array, unit: float
) -> tuple[float, float]:
    """Return where an affine map around the seed takes a node."""
    down = (table[node, _ROW] - table[seed, _ROW]) / unit
    right = (table[node, _COLUMN] - table[seed, _COLUMN]) / unit
    return (
        table[node, _ROW] + stretch[0] + stretch[1] * down + stretch[2] * right,
        table[node, _COLUMN] + stretch[3] + stretch[4] * down + stretch[5] * right,
    )


@helper
def _fit_stretch(
    table: Array, grid: Array, region: Array, radius: float, stretch: Array, sums: Array
) -> None:
    """Adjust the affine map that lays a region, whose first node is the seed, on its partner.

    This is iterative closest point, with distances taken across edges. It only tells
    growth where to look, so that a stretch is spread out and not left to pile up at a corner.
    """
    seed, unit, terms = region[0], radius / 2, sums[6]
    for _ in range(3):
        for first in range(6):
            for second in range(7):
                sums[first, second] = 0.0
        for node in region:
            row, column = _expected(table, node, seed, stretch, unit)
            partner = _edge_across(table, grid, node, row, column, _SLACK * radius)
            if partner < 0:
                continue
            down = (table[node, _ROW] - table[seed, _ROW]) / unit
            right = (table[node, _COLUMN] - table[seed, _COLUMN]) / unit
            for axis in range(2):
                normal = table[partner, _DOWN + axis]
                terms[3 * axis], terms[3 * axis + 1] = normal, normal * down
                terms[3 * axis + 2] = normal * right
            error = (table[partner, _ROW] - row) * terms[0]
            error += (table[partner, _COLUMN] - column) * terms[3]
            terms[6] = error
            weight = 1 / ((1 + down**2 + right**2) * (1 + (2 * error / (_SLACK * radius)) ** 2))
            for first in range(6):
                for second in range(7):
                    sums[first, second] += weight * terms[first] * terms[second]
        for first in range(6):
            sums[first, first] += _STIFFNESS * (len(region) if first % 3 else 1)
            sums[first, 6] -= _STIFFNESS * len(region) * stretch[first] if first % 3 else 0.0
        for pivot in range(6):  # Gauss-Jordan elimination
            for first in range(6):
                factor = sums[first, pivot] / sums[pivot, pivot] if first != pivot else 0.0
                for second in range(7):
                    sums[first, second] -= factor * sums[pivot, second]
        moved = 0.0
        for first in range(6):
            stretch[first] += sums[first, 6] / sums[first, first]
            moved += (sums[first, 6] / sums[first, first]) ** 2
        if moved < 1:  # Within a pixel, every node would find the same edge again.
            return


@kernel
def grow(
    table: Array,
    grids: Array,
    limits: Limits,
    regions: Array,
    anchors: Array,
    partners: Array,
    strains: Array,
) -> None:
    """Grow a clique outwards from each seed, for each node proposed as its partner.

    A row of ``regions`` lists nodes by distance from the seed, which is the first, and
    the same row of ``anchors`` lists the seed's proposed partners. Both are padded with -1.
    ``partners[seed, anchor]`` is filled with each node's partner where it has one, and
    ``strains[seed, anchor]`` with the share by which the two sides differ in proportions.
    """
    radius, room = limits[3], regions.shape[1] + 1
    clique, nearest = np.empty((3, room), np.int64), np.empty((room, max(limits[5], 1)))
    options, stretch, sums = np.empty(26, np.int64), np.empty(6), np.empty((7, 7))
    rows, columns, downs, rights = np.empty((4, room))  # The members, and their partners' bends.
    for index in range(len(regions)):
        length = 0
        while length < regions.shape[1] and regions[index, length] >= 0:
            length += 1
        region, seed = regions[index, :length], regions[index, 0]
        for attempt in range(anchors.shape[1]):
            anchor = anchors[index, attempt]
            if anchor < 0:
                continue
            grid = grids[int(table[anchor, _FRAME])]
            for term in range(6):
                stretch[term] = 0.0
            stretch[0] = table[anchor, _ROW] - table[seed, _ROW]
            stretch[3] = table[anchor, _COLUMN] - table[seed, _COLUMN]
            _fit_stretch(table, grid, region[::2], radius, stretch, sums)
            squares = stretch[1] ** 2 + stretch[2] ** 2 + stretch[4] ** 2 + stretch[5] ** 2
            strains[index, attempt] = np.sqrt(squares) / (radius / 2)

            size = np.int64(0)
            for place in range(length):
                node = region[place]
                row, column = _expected(table, node, seed, stretch, radius / 2)
                # The clique follows a bend: a partner strays as those of members nearby do.
                down, right, total = 0.0, 0.0, (_SLACK * radius) ** -4
                own_row, own_column = table[node, _ROW], table[node, _COLUMN]
                for member in range(size):
                    squares = (rows[member] - own_row) ** 2 + (columns[member] - own_column) ** 2
                    weight = 1 / squares**2
                    down += weight * downs[member]
                    right += weight * rights[member]
                    total += weight
                aim_row, aim_column = row + down / total, column + right / total
                found = _edge_across(table, grid, node, aim_row, aim_column, _SLACK * radius / 2)
                if found < 0:
                    continue
                # The likeliest partner comes first, so that few others need testing.
                options[0], count = found, np.int64(1)
                top, left = int(table[found, _ROW] + 0.5) - 2, int(table[found, _COLUMN] + 0.5) - 2
                for near_row in range(max(top, 0), min(top + 5, grid.shape[0])):
                    for near_column in range(max(left, 0), min(left + 5, grid.shape[1])):
                        if grid[near_row, near_column] >= 0:
                            options[count] = grid[near_row, near_column]
                            count += 1
                if _join(
                    table, limits, clique, size, nearest, node, options, count, aim_row, aim_column
                ):
                    partner = clique[1, size]
                    partners[index, attempt, place] = partner
                    rows[size], columns[size] = own_row, own_column
                    downs[size] = table[partner, _ROW] - row
                    rights[size] = table[partner, _COLUMN] - column
                    size += 1


@helper
def _within_reach(
    table: Array, grids: Array, clique: Array, side: int, size: int, radius: float
) -> Array:
    """Return the nodes that equation 4 lets join one side of a clique."""
    first, reach = clique[side, 0], int(radius) + 2
    grid = grids[int(table[first, _FRAME])]
    row, column = int(table[first, _ROW]), int(table[first, _COLUMN])
    top, bottom = max(row - reach, 0), min(row + reach + 1, grid.shape[0])
    left, right = max(column - reach, 0), min(column + reach + 1, grid.shape[1])
    found, count = np.empty((bottom - top) * (right - left), np.int64), 0
    for row in range(top, bottom):
        for column in range(left, right):
            node = np.int64(grid[row, column])
            if node >= 0 and _can_be_added(table, clique, side, size, node, radius):
                found[count] = node
                count += 1
    return found[:count]


@kernel
def _make_maximal(table: Array, grids: Array, limits: Limits, pairs: Array) -> Array:
    radius = limits[3]
    room = min(len(table), int(min(radius + 3, 1e6) ** 2)) + 1
    clique, nearest = np.empty((3, room), np.int64), np.empty((room, max(limits[5], 1)))
    size, before = np.int64(0), np.int64(0)
    for pair in pairs:
        size += _join(
            table, limits, clique, size, nearest, pair[0], pair[1:], np.int64(1), 0.0, 0.0
        )
    # A new member changes who is nearest to whom, so a refused pair may fit later.
    while size > before:
        before = size
        options = _within_reach(table, grids, clique, np.int64(1), size, radius)
        for node in _within_reach(table, grids, clique, np.int64(0), size, radius):
            guide, least = 0, np.inf
            for member in range(size):
                distance = _squared_distance(table, clique[0, member], node)
                if distance < least:
                    guide, least = member, distance
            start, end = clique[0, guide], clique[1, guide]
            row = table[node, _ROW] + table[end, _ROW] - table[start, _ROW]
            column = table[node, _COLUMN] + table[end, _COLUMN] - table[start, _COLUMN]
            size += _join(
                table, limits, clique, size, nearest, node, options, len(options), row, column
            )
    # A copy, so that the room to grow is not kept for every clique of an image.
    return clique[:2, :size].copy()
