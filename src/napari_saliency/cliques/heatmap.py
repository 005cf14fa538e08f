"""From the nodes that cliques leave unmatched to a map and its targets."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_saliency.cliques.graph import Nodes
from napari_saliency.cliques.layout import Items, Layout, mean_side, sample, zoomed
from napari_saliency.cliques.search import Search
from napari_saliency.core.types import Array, Shape
from napari_saliency.vision.resample import rescale_points, resize

_CELLS_PER_ITEM = 14
_CELLS_PER_SCENE = 72
_LARGEST_SIDE = 1024
_TARGET_LEVEL = 0.4
_INK_SHARE = 0.25
_CUT_PENALTY = 0.3
_ODD_SIZE_WEIGHT = 0.6


def mode_weight(search: Search, layout: Layout) -> float:
    """Return how much of a background a mode found, from 0 to 1.

    Notes
    -----
    The paper's premise is that where the background does not resemble itself, no
    region is more salient than another. So a mode counts by how well it matches all
    regions but the worst and, in a display, by how many pairs of items are twins:
    mixed distractors make any target harder to see.
    """
    regions = search.nodes.regions
    if len(search.nodes.spreads) < 2:
        return 1.0
    explained = np.sort(np.bincount(regions, search.matched) / np.bincount(regions))[1:].mean()
    uniform = search.uniformity / 0.6
    if search.mode == "colour":
        # Colour regions are parts of items, so even twin items of many tints seem mixed.
        return float(explained**2 * (np.clip(uniform, 0.8, 1) if layout.items else 1))
    # Things in a scene never repeat their outlines as closely as their colours.
    return float(explained * np.clip(uniform, 0.3, 1) if layout.items else explained**4)


def combine(
    rgb: Array, layout: Layout, searches: Sequence[Search], weights: Sequence[float]
) -> Array:
    """Return the greatest weighted unmatched share of any mode, on a coarse grid."""
    items = layout.items
    cell = items.diameter / _CELLS_PER_ITEM if items else layout.side / _CELLS_PER_SCENE
    grid = zoomed(rgb.shape, min(1 / cell, _LARGEST_SIDE / mean_side(rgb.shape), 1))
    inside = resize(items.labels > 0, grid) > 0.5 if items else np.zeros(grid, bool)
    saliency = np.zeros(grid, np.float32)
    for search, weight in zip(searches, weights, strict=True):
        unmatched = (1 - search.matched) * np.maximum(weight, _odd_size(search.nodes))
        if items and search.nodes.stands_for is not None:
            painted = _paint_items(items.labels, search.nodes.stands_for, unmatched, grid)
        else:
            painted = _paint(search.nodes, unmatched, rgb.shape, inside)
        blurred = ndimage.gaussian_filter(painted, 1.2 if items else 1.8, mode="constant")
        saliency = np.maximum(saliency, blurred)
    if items:
        # An unmatched item is a plateau; this puts its peak on the ink, not beside it.
        ink = np.linalg.norm(resize(rgb, grid) - resize(items.background, grid), axis=2)
        saliency *= 1 - _INK_SHARE * (1 - ink / (ndimage.maximum_filter(ink, 9) + 1e-3))
        # A fragment may be unlike the rest only because it is not seen whole.
        saliency *= 1 - _CUT_PENALTY * _cut_items(items, grid)
    return saliency.clip(0, 1)


def _odd_size(nodes: Nodes) -> Array:
    """Return a weight for the nodes of an item whose size alone differs from all the others'.

    Items of one size are a uniform background for it, however mixed their shapes.
    """
    whole = np.flatnonzero(nodes.spreads)
    oddness = np.zeros(len(nodes.spreads))
    if len(whole) > 3:
        reaches = np.zeros(len(nodes.spreads))
        np.maximum.at(reaches, nodes.regions, nodes.centre_distances())
        whole = whole[np.argsort(reaches[whole])]
        sizes = np.log(reaches[whole])
        gaps = np.diff(sizes, prepend=-np.inf, append=np.inf)
        alike = np.mean(np.abs(sizes - np.median(sizes)) < np.log(1.25))
        oddness[whole] = alike**2 * np.interp(
            np.minimum(gaps[:-1], gaps[1:]), np.log([1.1, 1.4]), [0, 1]
        )
    return _ODD_SIZE_WEIGHT * oddness[nodes.regions]


def _cut_items(items: Items, grid: Shape) -> Array:
    """Return 1 on and around the items that the picture's edge cuts."""
    cut = items.cut()
    if not cut.any():
        return np.zeros(grid, np.float32)
    return ndimage.gaussian_filter(ndimage.maximum_filter(resize(cut, grid), 9), 1)


def _paint_items(labels: Array, owners: Array, unmatched: Array, grid: Shape) -> Array:
    """Give the cells on and beside each item the unmatched share of its swatch."""
    shares = np.zeros(labels.max() + 1, np.float32)
    shares[owners] = unmatched
    return ndimage.maximum_filter(resize(shares[labels], grid), 3)


def _paint(nodes: Nodes, unmatched: Array, shape: tuple[int, ...], inside: Array) -> Array:
    """Give the cells near a node, or inside an item, the nearest nodes' unmatched share."""
    if not unmatched.any():
        return np.zeros(inside.shape, np.float32)
    cells = sample(np.arange(inside.size).reshape(inside.shape), nodes.positions(), shape)
    counts = np.bincount(cells, minlength=inside.size).reshape(inside.shape)
    sums = np.bincount(cells, unmatched, inside.size).reshape(inside.shape)
    distances, nearest = ndimage.distance_transform_edt(counts == 0, return_indices=True)
    shares = (sums / np.maximum(counts, 1)).astype(np.float32)[tuple(nearest)]
    return shares * (inside | (distances < 2.1))


def find_targets(saliency: Array, shape: Shape) -> Array:
    """Return the peaks that stand out, highest first, in pixels of an image of ``shape``."""
    labels, _ = ndimage.label(saliency >= max(_TARGET_LEVEL, saliency.max() / 2))
    cells = np.flatnonzero(labels)
    cells = cells[np.argsort(-saliency.flat[cells], kind="stable")]
    firsts = np.sort(np.unique(labels.flat[cells], return_index=True)[1])
    peaks = np.column_stack(np.unravel_index(cells[firsts], saliency.shape))
    return rescale_points(peaks, np.divide(shape, saliency.shape))
