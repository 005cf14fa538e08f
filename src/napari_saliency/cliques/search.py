"""Searching all the regions of an image in one mode, on several threads."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numba
import numpy as np

from napari_saliency.cliques.cover import cover_region
from napari_saliency.cliques.graph import Mode, Nodes, Rule
from napari_saliency.cliques.grow import make_graph
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array

# Attempts for each region, and the other regions that one attempt looks in. Both are
# fixed, so that time grows linearly with the number of nodes.
_EDGE_EFFORT = 12, 24
_COLOUR_EFFORT = 4, 160
_REGIONS_PER_THREAD = 16
_PROGRESS_SECONDS = 0.1


@dataclass(frozen=True)
class Search:
    """What one mode found."""

    mode: Mode
    nodes: Nodes
    rule: Rule
    cliques: list[tuple[Array, float]]
    """Each clique's (2, size) nodes and partners, and the share of its region matched."""
    matched: Array
    """How well the cliques match each node, from 0 to 1."""
    uniformity: float
    """The share of pairs of regions that are twins."""


def search(mode: Mode, nodes: Nodes, rule: Rule, seed: int, progress: Progress) -> Search:
    """Cover each region with cliques whose partners lie elsewhere.

    Notes
    -----
    No region's search depends on another's, so the result is the same on any number
    of threads. They are Python threads, at most ``NUMBA_NUM_THREADS``, since numba's
    own pool can abort when two callers use it at once. The calling thread only
    reports progress, so it can cancel even while the search is first compiled.
    """
    graph, count = make_graph(nodes, rule), len(nodes.spreads)
    starts = np.searchsorted(nodes.regions, np.arange(count + 1))
    attempts, width = _COLOUR_EFFORT if mode == "colour" else _EDGE_EFFORT
    width = min(width, count)
    order = np.resize(np.random.default_rng(seed).permutation(count), count + attempts * width)
    min_size = int(min(rule.min_size, len(nodes)))
    matched, twins = np.zeros(len(nodes)), np.zeros(count)
    found: dict[int, list[tuple[Array, float]]] = {}
    stopped = threading.Event()

    def cover_regions(regions: range) -> None:
        for region in regions:
            if stopped.is_set():
                return
            others = order[region : region + attempts * width].reshape(attempts, width)
            found[region], twins[region] = cover_region(
                graph, starts, region, others, min_size, matched
            )

    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    threads = min(cores, count // _REGIONS_PER_THREAD + 1)
    pool = ThreadPoolExecutor(threads, "cliques")
    try:
        jobs = [
            pool.submit(cover_regions, range(first, count, threads)) for first in range(threads)
        ]
        while wait(jobs, _PROGRESS_SECONDS).not_done:
            progress(len(found), count, f"Matching {mode}")
        for job in jobs:
            job.result()
    finally:
        stopped.set()
        pool.shutdown(wait=False)
    progress(count, count, f"Matching {mode}")
    cliques = [clique for region in range(count) for clique in found[region]]
    return Search(mode, nodes, rule, cliques, matched, float(twins.sum() / max(count, 1)))
