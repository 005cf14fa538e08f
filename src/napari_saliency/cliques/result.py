"""What a search returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_saliency.cliques.graph import Mode, Nodes, Rule
from napari_saliency.core.types import Array


def nearest_edges(points: Array, neighbours: int | None) -> Array:
    """Return (E, 2) indices that join each point to its four nearest, or fewer ``neighbours``."""
    count = min(neighbours or 4, 4, len(points) - 1)
    if count < 1:
        return np.empty((0, 2), int)
    rows, columns = points.T
    squares = (rows[:, None] - rows) ** 2 + (columns[:, None] - columns) ** 2
    np.fill_diagonal(squares, np.inf)
    joined = np.zeros(squares.shape, bool)
    np.put_along_axis(joined, np.argpartition(squares, count - 1)[:, :count], True, axis=1)
    return np.argwhere(np.triu(joined | joined.T))


@dataclass(frozen=True, eq=False)
class Clique:
    """A maximal set of nodes, each matched to a partner elsewhere.

    Positions are (row, column) in image pixels, with pixel centres at integers.
    """

    mode: Mode
    share: float
    """How much of its region the clique matches without stretching, from 0 to 1."""
    pairs: Array = field(repr=False)
    """(size, 2) each node and its partner, as indices into :attr:`graph`."""
    graph: Nodes = field(repr=False)
    """All the nodes that the search could choose from."""
    rule: Rule = field(repr=False)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self.pairs)

    @property
    def nodes(self) -> Array:
        """(size, 2) positions of the nodes."""
        return self.graph.positions(self.pairs[:, 0])

    @property
    def partners(self) -> Array:
        """(size, 2) positions of their partners, in the same order."""
        return self.graph.positions(self.pairs[:, 1])

    @property
    def directions(self) -> Array:
        """(size, 2) unit gradient directions of the nodes; zero in colour mode."""
        return self.graph.arrows(self.pairs[:, 0])

    @property
    def partner_directions(self) -> Array:
        """(size, 2) unit gradient directions of the partners."""
        return self.graph.arrows(self.pairs[:, 1])

    @cached_property
    def edges(self) -> Array:
        """(E, 2) indices that join each node to its four nearest, each edge once.

        ``nodes[edges]`` and ``partners[edges]`` are the matching line segments. If
        the rule bound fewer than four neighbours, only those are joined.
        """
        return nearest_edges(self.graph.points[self.pairs[:, 0]], self.rule.neighbours)


@dataclass(frozen=True, eq=False)
class CliqueResult:
    """The cliques of one image, and the map of what they leave unmatched."""

    saliency: Array = field(repr=False)
    """float32, the image's rows and columns: the share of local structure left unmatched."""
    cliques: tuple[Clique, ...] = field(repr=False)
    """The matches that produced the map."""
    targets: Array
    """(T, 2) row and column of what pops out, the most salient first; often empty."""
    radius: float
    """R in image pixels, about the diameter of one item."""
    weights: Mapping[Mode, float]
    """The modes that were searched, and the factor by which each enters the map."""

    @property
    def sizes(self) -> Array:
        """The number of nodes in each clique."""
        return np.array([clique.size for clique in self.cliques], int)

    def composite(self, min_size: int = 0, mode: Mode | None = None) -> tuple[Array, Array]:
        """Return the edges of all cliques of at least ``min_size`` nodes, as in Figure 4.

        Returns
        -------
        segments : (E, 2, 2) array
            The two ends of each edge, as (row, column).
        owners : (E,) array
            The index in :attr:`cliques` of each edge's clique.
        """
        segments, owners = [np.empty((0, 2, 2))], [np.empty(0, int)]
        for index, clique in enumerate(self.cliques):
            if clique.size >= min_size and mode in (None, clique.mode):
                segments.append(clique.nodes[clique.edges])
                owners.append(np.full(len(clique.edges), index))
        return np.concatenate(segments), np.concatenate(owners)
