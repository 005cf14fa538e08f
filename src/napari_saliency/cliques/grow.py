"""Growing one clique under equations 1 to 4, until no pair can join.

The compiled functions here and in the modules that call them release the GIL and
share no state. Lengths are in pixels of the working grid.
"""

import math
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from napari_saliency.cliques.graph import Nodes, Rule
from napari_saliency.core.types import Array

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    # numba notices changes to the function's own file only, but names the cache after this.
    function.__qualname__ += f"_{_SOURCES:x}"
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


compiled = numba.njit(  # type: ignore[call-overload]
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""Compiles, more quickly, a function that only compiled code may call."""

SLACK = 2.0
"""How far from its expected place, across the edge, a partner still counts for something."""
_TIE = 1 + 1e-9
_FAR = 1e30


class Graph(NamedTuple):
    """:class:`Nodes` and a :class:`Rule`, in a form that compiled code takes."""

    table: Array
    """(N, 10) a row for each node; the constants below name the columns."""
    near: Array
    """The node nearest to each pixel of the grid, or -1 if none is within two pixels."""
    home: Array
    """The node that each pixel gave, or -1."""
    delta: float
    epsilon1: float
    cosine: float
    radius: float
    apart: float
    neighbours: int
    """0 for all."""


ROW, COLUMN, DOWN, RIGHT, DIRECTION, VALUE, SPREAD, COUNT = 0, 1, 2, 3, 4, 5, 8, 9


def make_graph(nodes: Nodes, rule: Rule) -> Graph:
    """Index the nodes by place."""
    pixels, numbers = nodes.pixels, np.arange(len(nodes), dtype=np.int32)
    home, near = np.full((2, *pixels.max(axis=0, initial=0) + 3), -1, np.int32)
    home[pixels[:, 0], pixels[:, 1]] = numbers
    steps = np.mgrid[-2:3, -2:3].reshape(2, -1).T
    # Colour nodes fill areas, so only edge nodes need to be found from beside them.
    for step in sorted(steps, key=lambda step: -step @ step) if nodes.normals.any() else [0]:
        rows, columns = np.maximum(pixels + step, 0).T
        near[rows, columns] = numbers
    sizes = np.column_stack([nodes.spreads, np.bincount(nodes.regions, None, len(nodes.spreads))])
    parts = nodes.points, nodes.normals, nodes.directions, nodes.values
    return Graph(
        np.ascontiguousarray(np.column_stack([*parts, sizes[nodes.regions]]), float),
        near,
        home,
        float(rule.delta),
        float(rule.epsilon1),
        math.cos(math.radians(rule.epsilon2)) - 1e-12,
        rule.radius / nodes.step,
        rule.apart / nodes.step,
        int(rule.neighbours or 0),
    )


@compiled
def squared_distance(table: Array, first: int, second: int) -> float:
    """Return the squared distance between two nodes."""
    down, right = (
        table[first, ROW] - table[second, ROW],
        table[first, COLUMN] - table[second, COLUMN],
    )
    return down * down + right * right


@compiled
def has_direction(table: Array, node: int) -> bool:
    """Say whether a node lies on an edge, not on the colour lattice."""
    return table[node, DOWN] != 0 or table[node, RIGHT] != 0


@compiled
def likeness(table: Array, node: int, partner: int, delta: float, epsilon1: float) -> float:
    """Return 0 for a pair that fails equation 1 or 2, rising to 1 for equal values."""
    turn = abs(table[node, DIRECTION] - table[partner, DIRECTION])
    if min(turn, 360 - turn) > epsilon1:
        return 0.0
    squares = 0.0
    for column in range(VALUE, VALUE + 3):
        difference = table[node, column] - table[partner, column]
        squares += difference * difference
    return max(1 - squares / (delta * delta), 0.0)


@compiled
def rigidity(table: Array, node: int, partner: int, down: float, right: float) -> float:
    """Return 1 if shifting a node puts it on its partner's edge, falling to 0 at ``SLACK``."""
    down += table[node, ROW] - table[partner, ROW]
    right += table[node, COLUMN] - table[partner, COLUMN]
    if down * down + right * right > (2 * SLACK**2 if has_direction(table, node) else 0.5):
        return 0.0
    across = (down * table[node, DOWN] + right * table[node, RIGHT]) / SLACK
    return max(1 - across * across, 0.0)


@compiled
def look_up(grid: Array, row: float, column: float) -> int:
    """Return the node that ``grid`` holds at a point, or -1."""
    if -0.5 < row < grid.shape[0] - 0.5 and -0.5 < column < grid.shape[1] - 0.5:
        return grid[int(row + 0.5), int(column + 0.5)]
    return -1


@compiled
def _same_slope(table: Array, i: int, j: int, m: int, n: int, cosine: float) -> bool:
    """Test equation 3 with the paper's indices, squared to spare a root."""
    down, right = table[j, ROW] - table[i, ROW], table[j, COLUMN] - table[i, COLUMN]
    rise, run = table[n, ROW] - table[m, ROW], table[n, COLUMN] - table[m, COLUMN]
    dot = down * rise + right * run
    squares = (down * down + right * right) * (rise * rise + run * run)
    return dot * abs(dot) >= cosine * abs(cosine) * squares


@compiled
def _fits_radius(table: Array, members: Array, size: int, node: int, radius: float) -> bool:
    """Say whether a node is new to one side of a clique and meets equation 4 there."""
    for member in range(size):
        if members[member] == node or squared_distance(table, members[member], node) >= radius**2:
            return False
    return True


@compiled
def _insert(ordered: Array, value: float) -> None:
    """Put a value into an ascending array, dropping the largest."""
    place = len(ordered) - 1
    if value < ordered[place]:
        while place > 0 and ordered[place - 1] > value:
            ordered[place] = ordered[place - 1]
            place -= 1
        ordered[place] = value


@compiled
def _join(
    graph: Graph,
    clique: Array,
    size: int,
    nearest: Array,
    bound: Array,
    node: int,
    options: Array,
    shift: Array,
) -> bool:
    """Add ``node`` with the best of the partners in ``options`` that the rule allows.

    Row k of ``nearest`` holds the squared distances from member k to its nearest
    members, so that equation 3 holds in the final clique whatever the order of growth.
    The best partner is the closest to where the nearest member predicts, or ``shift``
    if that is given.
    """
    table = graph.table
    for place in range(nearest.shape[1]):
        nearest[size, place] = _FAR
    own, closest, shortest = nearest[size], 0, _FAR
    for member in range(size):
        distance = squared_distance(table, clique[0, member], node)
        if distance >= graph.radius**2 or clique[0, member] == node:
            return False
        if distance < shortest:
            closest, shortest = member, distance
        if graph.neighbours and distance < own[-1]:
            _insert(own, distance)
    count = 0
    for member in range(size):
        distance = squared_distance(table, clique[0, member], node)
        if distance <= max(own[-1], nearest[member, -1]) * _TIE:
            bound[count] = member
            count += 1

    row, column = table[node, ROW] + shift[0], table[node, COLUMN] + shift[1]
    guide, follower = clique[0, closest], clique[1, closest]
    if size and np.isnan(row):
        row = table[node, ROW] + table[follower, ROW] - table[guide, ROW]
        column = table[node, COLUMN] + table[follower, COLUMN] - table[guide, COLUMN]
    best, least = -1, _FAR
    for partner in options:
        # The nearest member's edge alone rules out most, so it is tried before all else.
        if size and not _same_slope(table, guide, node, follower, partner, graph.cosine):
            continue
        error = (table[partner, ROW] - row) ** 2 + (table[partner, COLUMN] - column) ** 2
        if error >= least or likeness(table, node, partner, graph.delta, graph.epsilon1) == 0:
            continue
        allowed = squared_distance(table, node, partner) >= graph.apart**2
        for index in range(count):
            start, end = clique[0, bound[index]], clique[1, bound[index]]
            allowed = allowed and _same_slope(table, start, node, end, partner, graph.cosine)
        if allowed and _fits_radius(table, clique[1], size, partner, graph.radius):
            best, least = partner, error
    if best < 0:
        return False
    for index in range(count):
        _insert(nearest[bound[index]], squared_distance(table, clique[0, bound[index]], node))
    clique[0, size], clique[1, size] = node, best
    return True


@compiled
def _within_reach(graph: Graph, members: Array, size: int) -> Array:
    """Return the nodes that equation 4 lets join one side of a clique."""
    table, reach = graph.table, graph.radius + 1
    top, left, bottom, right = 0.0, 0.0, graph.home.shape[0] - 1.0, graph.home.shape[1] - 1.0
    for member in members[:size]:
        top, bottom = max(top, table[member, ROW] - reach), min(bottom, table[member, ROW] + reach)
        left = max(left, table[member, COLUMN] - reach)
        right = min(right, table[member, COLUMN] + reach)
    found, count = np.empty((int(bottom - top) + 2) * (int(right - left) + 2), np.int64), 0
    for row in range(int(top), int(bottom) + 1):
        for column in range(int(left), int(right) + 1):
            node = np.int64(graph.home[row, column])
            if node >= 0 and _fits_radius(table, members, size, node, graph.radius):
                found[count] = node
                count += 1
    return found[:count]


@entry_point
def grow(graph: Graph, first: int, last: int, shift: Array, maximal: bool | np.bool_) -> Array:
    """Return a clique, as a (2, size) array of nodes and partners.

    Its core pairs the nodes from ``first`` to ``last`` with those that ``shift`` puts
    them on. If it is to be ``maximal``, every pair that the rule allows then joins,
    wherever it lies.
    """
    table = graph.table
    room = min(len(table), int(min(graph.radius + 3, 1e6) ** 2)) + 1
    clique, bound = np.empty((2, room), np.int64), np.empty(room, np.int64)
    nearest = np.empty((room, max(graph.neighbours, 1)))
    size, options = np.int64(0), np.empty(9, np.int64)
    for node in range(first, last):
        count = 0
        for down in range(-1, 2):
            for right in range(-1, 2):
                row, column = table[node, ROW] + shift[0], table[node, COLUMN] + shift[1]
                partner = look_up(graph.near, row + down, column + right)
                if partner >= 0 and rigidity(table, node, partner, shift[0], shift[1]) > 0:
                    options[count] = partner
                    count += 1
        if count:
            size += _join(graph, clique, size, nearest, bound, node, options[:count], shift)

    free = np.empty(2)
    free[0] = free[1] = np.nan
    # A new member changes who is nearest to whom, so a refused pair may fit later.
    before = np.int64(0)
    while maximal and size > before:
        before = size
        partners = _within_reach(graph, clique[1], size)
        for node in _within_reach(graph, clique[0], size):
            size += _join(graph, clique, size, nearest, bound, node, partners, free)
    # A copy, so that the room to grow is not kept for every clique of an image.
    return clique[:, :size].copy()
