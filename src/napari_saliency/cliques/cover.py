"""Covering a picture's edge nodes with cliques, seed by seed."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from napari_saliency.cliques.edges import Edges, quantise
from napari_saliency.cliques.frames import Frames
from napari_saliency.cliques.graph import Nodes, Rule
from napari_saliency.cliques.grow import grow
from napari_saliency.cliques.propose import describe, most_similar, spread_out
from napari_saliency.cliques.score import SAME_EDGE, SURROUNDINGS, keep_best, score_cliques
from napari_saliency.cliques.settings import NEGLIGIBLE, WEBER
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array

_NODES_ACROSS = 15
"""Growth visits edge pixels R over this apart, which gives a letter about the paper's 64 nodes."""
_MOST_SEEDS = 8
"""The seeds tried in one region. They are limited, so that time grows linearly."""
_PROBED = 12
"""The regions that are all compared with each other, to learn how alike regions are."""
_BATCH = 256
"""The seeds grown between two reports of progress."""


class Cliques(NamedTuple):
    """Several cliques from each of some seeds. Missing nodes and partners are -1."""

    members: Array
    """(seeds, nodes) the nodes of each seed's region."""
    anchors: Array
    """(seeds, cliques) the partners proposed for the seed."""
    partners: Array
    """(seeds, cliques, nodes) each member's partner."""
    strains: Array
    """(seeds, cliques) the share by which the two sides differ in proportions."""
    scores: Array
    """(seeds, cliques, nodes) how well each member is matched, from 0 to 1."""


class Cover:
    """The cliques grown so far, and how well they match the nodes that growth visits.

    Attributes
    ----------
    visited
        The visited nodes, as indices of all nodes. Other attributes count visited nodes.
    regions
        A row of nodes for each region that is searched, padded with -1.
    best
        (nodes, repeats) each node's best scores from different places, in descending order,
        once :meth:`run` has been called.
    """

    def __init__(self, frames: Frames, edges: Edges, nodes: Nodes, rule: Rule) -> None:
        self.nodes, self.rule = nodes, rule
        plain = np.flatnonzero(nodes.directions == quantise(nodes.normals))
        gap = max(rule.radius / _NODES_ACROSS, 2.1)
        self.visited = plain[
            spread_out(edges.pixels[plain], edges.figures[plain], gap, *edges.shape)
        ]
        self.points, self.normals = nodes.points[self.visited], nodes.normals[self.visited]
        regions, frame = _regions(edges, self.visited, rule.radius), nodes.frames[self.visited]
        surroundings = describe(self.points, self.normals, regions, SURROUNDINGS * rule.radius)
        # A node's own direction and value count as much as a few nodes of its surroundings.
        own = 4 * self.normals, 2 * nodes.values[self.visited] / rule.delta
        self.descriptors = np.column_stack([*own, surroundings]).astype(np.float32)
        self.regions = regions[frame[regions[:, 0]] < frames.searched]
        self.supply = np.flatnonzero(frame >= frames.has_references)
        self._deciding: list[tuple[Array, Array, Array]] = []
        self._usual_count = edges.usual_count
        self._most_strain = 1.5 * math.radians(max(rule.epsilon2, 1))

    def probe(self) -> float:
        """Compare a few regions with each other, and return the share of pairs that are twins.

        Regions are twins if one clique holds most of the first. Where twins are nearly
        identical, less stretching is forgiven from then on, down to half.
        So an ellipse that is turned pops out of printed ones, and not out of hand-drawn ones.
        """
        picks = np.unique(np.linspace(0, len(self.regions) - 1, _PROBED).astype(int))
        if len(picks) < _PROBED // 2:
            return 1.0
        sample = self.regions[picks]
        cliques = self._grow(
            self._around(sample, sample[:, 0]), sample[sample >= 0], len(picks) - 1
        )
        twins = (cliques.partners >= 0).sum(axis=2) > (1 - WEBER) * (sample >= 0).sum(axis=1)[
            :, None
        ]
        if twins.any():
            usual = float(np.median(cliques.strains[twins]))
            self._most_strain = min(self._most_strain / 2 + 1.5 * usual, self._most_strain)
        return float(twins.mean())

    def run(self, repeats: int, progress: Progress) -> None:
        """Seed each region, again and again, at the node that is worst matched and least tried."""
        self.best = np.zeros((len(self.points), repeats), np.float32)
        self._shifts = np.full((*self.best.shape, 2), np.inf, np.float32)
        tried = np.where(self.regions < 0, np.inf, 0)
        # Where regions overlap, a node also gains from the seeds of its other regions.
        members = self.regions[self.regions >= 0]
        attempts = math.ceil(_MOST_SEEDS * len(np.unique(members)) / len(members))
        for attempt in range(attempts):
            needs = self.best[self.regions, -1] + tried
            active = np.flatnonzero(needs.min(axis=1) < 1 - NEGLIGIBLE)
            for start in range(0, len(active), _BATCH):
                progress(attempt, attempts, "Matching outlines")
                batch = active[start : start + _BATCH]
                regions = self.regions[batch]
                seeds = self.regions[batch, needs[batch].argmin(axis=1)]
                # Three tries at one spot are enough; its nodes vouch for each other.
                reach = SAME_EDGE * self.rule.radius
                tried[batch] += (
                    np.exp(-self._squares(regions, seeds) / reach**2) * (1 - NEGLIGIBLE) / 3
                )
                self._record(self._around(regions, seeds))

    def cliques(self) -> list[tuple[Array, float]]:
        """Return the pairs of each clique that decided the scores, and its mean score."""
        return [
            (np.column_stack([members, partners])[partners >= 0], float(share))
            for batch in self._deciding
            for members, partners, share in zip(*batch, strict=True)
        ]

    def _squares(self, regions: Array, seeds: Array) -> Array:
        """Return the squared distance of each region's nodes from its seed."""
        offsets = self.points[regions] - self.points[seeds, None]
        return np.where(regions < 0, np.inf, np.einsum("rnk,rnk->rn", offsets, offsets))

    def _around(self, regions: Array, seeds: Array) -> Array:
        """Sort each region's nodes by distance from its seed."""
        return np.take_along_axis(regions, np.argsort(self._squares(regions, seeds)), axis=1)

    def _record(self, regions: Array) -> None:
        """Grow one clique more than is needed from each seed, and keep the best scores."""
        cliques = self._grow(regions, self.supply, self.best.shape[1] + 1)
        before = self.best[regions, -1]
        shifts = self.nodes.points[cliques.anchors] - self.points[regions[:, :1]]
        gap = self.rule.radius * math.sqrt(0.5)
        keep_best(regions, cliques.scores, shifts, gap, self.best, self._shifts)
        # A node's score is that of the weakest clique that it needs. That one is kept to be shown.
        after = self.best[regions, -1]
        improved = after > before + NEGLIGIBLE
        decided = ((cliques.scores == after[:, None]) & improved[:, None]).sum(axis=2)
        useful = np.flatnonzero(decided.max(axis=1))
        chosen = useful, decided[useful].argmax(axis=1)
        shares = cliques.scores[chosen].sum(axis=1) / (regions[useful] >= 0).sum(axis=1)
        self._deciding.append((cliques.members[useful], cliques.partners[chosen], shares))

    def _grow(self, regions: Array, supply: Array, count: int) -> Cliques:
        """Grow and score ``count`` cliques from the first node of each region."""
        nodes, rule = self.nodes, self.rule
        members = np.append(self.visited, -1)[regions]
        anchors = self._propose(regions[:, 0], supply, count)
        partners, strains = np.full((*anchors.shape, regions.shape[1]), -1), np.zeros(anchors.shape)
        grow(nodes.table, nodes.grid, rule.limits, members, anchors, partners, strains)

        # Each visited node stands for the edge pixels around it, which join a maximal clique.
        sizes = (partners >= 0).sum(axis=2) * len(nodes) / len(self.visited)
        partners[sizes < rule.min_size] = -1
        scores = np.zeros(partners.shape, np.float32)
        wholes = sizes / self._usual_count
        strains_felt = strains / self._most_strain
        most_turn = 1.5 * self._most_strain
        score_cliques(
            nodes.points,
            nodes.normals,
            members,
            partners,
            wholes,
            strains_felt,
            most_turn,
            rule.radius,
            scores,
        )
        return Cliques(members, anchors, partners, strains, scores)

    def _propose(self, seeds: Array, supply: Array, count: int) -> Array:
        """Return, for each seed, the nodes in different places that have its surroundings."""
        anchors = np.full((len(seeds), count), -1)
        directions = self.nodes.directions[self.visited]
        for direction in np.unique(directions[seeds]):
            asking = np.flatnonzero(directions[seeds] == direction)
            turns = abs(directions[supply] - direction)
            offered = supply[np.minimum(turns, 360 - turns) <= self.rule.epsilon1]
            found, _ = most_similar(
                self.descriptors[seeds[asking]],
                self.points[seeds[asking]],
                self.descriptors[offered],
                self.points[offered],
                count,
                (self.rule.apart, self.rule.radius),
            )
            anchors[asking] = np.append(self.visited[offered], -1)[found]
        return anchors


def _regions(edges: Edges, visited: Array, radius: float) -> Array:
    """Group visited nodes into rows padded with -1: a figure, or a disc of a large one."""
    figures, points = edges.figures[visited], edges.points[visited]
    large = (edges.diameters[figures] > 2 * radius) | (
        np.bincount(figures)[figures] > _NODES_ACROSS**2
    )
    members, others = np.flatnonzero(~large), np.flatnonzero(large)
    rows = np.unique(figures[members], return_inverse=True)[1]
    if len(others):
        pixels = edges.pixels[visited[others]]
        centres = spread_out(pixels, figures[others], radius / 2 - 1.5, *edges.shape)
        # A third coordinate keeps different figures apart.
        places = np.column_stack([points[others], figures[others] * radius])
        near = KDTree(places[centres]).sparse_distance_matrix(
            KDTree(places), radius / 2, output_type="ndarray"
        )
        near = near[np.argsort(near["i"], kind="stable")]
        rows = np.concatenate([rows, rows.max(initial=-1) + 1 + near["i"]])
        members = np.concatenate([members, others[near["j"]]])
    columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
    regions = np.full((rows.max() + 1, columns.max() + 1), -1)
    regions[rows, columns] = members
    return regions
