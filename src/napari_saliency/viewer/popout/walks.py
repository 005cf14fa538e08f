"""A graph as a few long paths, which napari draws many times faster than separate lines."""

from napari_saliency.core.types import Array


def covering_walks(edges: Array) -> list[list[int]]:
    """Return one walk for each connected part of a graph, along every edge and no other.

    A walk turns back over its own steps where it must, so it is at most twice as long
    as the edges that it covers.

    Examples
    --------
    >>> import numpy as np
    >>> covering_walks(np.array([(0, 1), (1, 2), (1, 3), (4, 5)]))
    [[0, 1, 3, 1, 2], [4, 5]]
    """
    unused: dict[int, list[int]] = {}
    for one, other in edges.tolist():
        unused.setdefault(one, []).append(other)
        unused.setdefault(other, []).append(one)
    walks = []
    for start in unused:
        walk, way_back, useful = [start], [start], 0
        while way_back:
            here = way_back[-1]
            if unused[here]:
                there = unused[here].pop()
                unused[there].remove(here)
                way_back.append(there)
                walk.append(there)
                useful = len(walk)
            else:
                way_back.pop()
                walk += way_back[-1:]
        if useful:
            walks.append(walk[:useful])
    return walks
