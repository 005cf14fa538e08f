"""Guessing where in the image a region's twin lies."""

from napari_saliency.cliques.grow import (
    COLUMN,
    COUNT,
    DOWN,
    RIGHT,
    ROW,
    SPREAD,
    Graph,
    compiled,
    entry_point,
    has_direction,
    likeness,
    look_up,
    rigidity,
)
from napari_saliency.core.types import Array

_PROBES = 24
_TWIN_SHARE = 0.7
_GOOD_ENOUGH = 0.975
_FEWEST_TRIED = 8


@compiled
def size_agreement(table: Array, node: int, partner: int) -> float:
    """Return 1 for items of about one size, falling to 0.4 where one is 1.5 times the other.

    An item with twice its partner's nodes may be two that touch, and is mostly forgiven.
    One that the picture's edge cuts may be larger than it seems, but not smaller.
    """
    first, second = table[node, SPREAD], table[partner, SPREAD]
    if first == 0 and second == 0:
        return 1.0
    counts = table[node, COUNT] / table[partner, COUNT]
    ratio = min(first, second) / max(first, second)
    if ratio == 0:
        ratio = counts if second == 0 else 1 / counts
    clump = min(4 * counts - 6.4, 0.85)
    return min(max(3.5 * ratio - 1.9, clump, 0.4), 1.0)


@compiled
def parallel(table: Array, node: int, partner: int, cosine: float) -> bool:
    """Say whether two nodes face the same way before quantisation; colour nodes all do."""
    dot = table[node, DOWN] * table[partner, DOWN] + table[node, RIGHT] * table[partner, RIGHT]
    return dot >= cosine * (table[node, DOWN] ** 2 + table[node, RIGHT] ** 2)


@compiled
def _overlap(
    graph: Graph, first: int, weights: Array, stride: int, down: float, right: float, beat: float
) -> float:
    """Estimate from every ``stride``-th node the weighted share that a shift would match.

    Returns 0 as soon as it cannot exceed ``beat``.
    """
    table, total = graph.table, 0.0
    for index in range(0, len(weights), stride):
        total += weights[index]
    left = total
    for index in range(0, len(weights), stride):
        node, fit = first + index, 0.0
        partner = look_up(graph.near, table[node, ROW] + down, table[node, COLUMN] + right)
        if partner >= 0 and parallel(table, node, partner, min(graph.cosine, 0.94)):
            fit = likeness(table, node, partner, graph.delta, graph.epsilon1)
            fit *= rigidity(table, node, partner, down, right)
        left -= weights[index] * (1 - fit)
        if left <= beat * total:
            return 0.0
    return left / total


@entry_point
def propose(
    graph: Graph,
    starts: Array,
    others: Array,
    every: int,
    first: int,
    weights: Array,
    seed: int,
    shift: Array,
) -> tuple[float, float]:
    """Set ``shift`` to the best that lays node ``seed`` on a like node of the ``others``.

    One in ``every`` of their nodes is tried. The seed's region starts at node
    ``first``; ``weights`` says how much each of its nodes matters. Returns the share
    matched, and the share of the other regions that hold a twin.
    """
    table = graph.table
    stride = max(len(weights) // _PROBES, 1)
    best, twins, tried = 0.0, 0, 0
    for region in others:
        if best > _GOOD_ENOUGH and tried >= _FEWEST_TRIED:
            break
        if starts[region] == first:
            continue
        agreement, twin = size_agreement(table, seed, starts[region]), False
        for partner in range(starts[region], starts[region + 1], every):
            if not parallel(table, seed, partner, min(graph.cosine, 0.94)):
                continue
            down = table[partner, ROW] - table[seed, ROW]
            right = table[partner, COLUMN] - table[seed, COLUMN]
            if down * down + right * right < graph.apart**2:
                continue
            if likeness(table, seed, partner, graph.delta, graph.epsilon1) == 0:
                continue
            beat = (best if twin else min(best, _TWIN_SHARE)) / agreement
            share = agreement * _overlap(graph, first, weights, stride, down, right, beat)
            twin = twin or share > _TWIN_SHARE
            if share > best:
                best, shift[0], shift[1] = share, down, right
        twins += twin
        tried += 1
    if best > 0 and has_direction(table, seed):
        _refine(graph, first, weights, shift)
    return best, twins / max(tried, 1)


@compiled
def _refine(graph: Graph, first: int, weights: Array, shift: Array) -> None:
    """Climb to the best shift nearby, to a quarter of a pixel."""
    stride, best = max(len(weights) // (4 * _PROBES), 1), 0.0
    for step in (1.0, 0.5, 0.25):
        row, column = shift[0], shift[1]
        for move in range(4, 13):
            down, right = row + step * (move // 3 % 3 - 1), column + step * (move % 3 - 1)
            share = _overlap(graph, first, weights, stride, down, right, best)
            if share > best:
                best, shift[0], shift[1] = share, down, right
