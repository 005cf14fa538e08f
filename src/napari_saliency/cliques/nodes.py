"""Choosing the nodes of each mode, and the regions that they are grouped in."""

import math
from dataclasses import replace

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

from napari_saliency.cliques.edges import group_peaks, measure_edges, opponents, trace_ridges
from napari_saliency.cliques.graph import Nodes
from napari_saliency.cliques.layout import Items, Layout, mean_side, sample, zoomed
from napari_saliency.core.types import Array
from napari_saliency.vision.resample import resize

_CELLS_PER_ITEM = 7
_CELLS_PER_SCENE = 72
_MOST_CELLS = 288


def ridge_nodes(rgb: Array, zoom: float, items: Items | None, grey: bool) -> tuple[Nodes, Array]:
    """Return a node at each edge pixel of a zoomed picture, ungrouped, and each one's strength.

    A direction points away from the background's colour, which without ``items`` is
    black. Light and dark items on grey then have the same directions, and colour cannot
    leak into the orientation mode. A node's grey level is that of the side it points to.
    """
    working = resize(rgb, zoomed(rgb.shape, zoom))
    shape = working.shape[:2]
    edges = measure_edges(working, max(1.1, 0.9 * zoom))
    pixels, points, normals = trace_ridges(edges)

    behind = opponents(sample(items.background, pixels, shape)) if items else 0
    ahead, back = (
        np.linalg.norm(sample(edges.smooth.transpose(1, 2, 0), side, shape).T - behind, axis=0)
        for side in (points + normals, points - normals)
    )
    normals[ahead < back] *= -1
    values = np.zeros((len(points), 3))
    if grey:
        values[:, 0] = cielab(sample(working, points + 1.5 * normals, shape))[:, 0]
    regions = np.zeros(len(points), int)
    nodes = Nodes(points, pixels, normals, quantise(normals), values, regions, np.zeros(1))
    return nodes.enlarged(shape, rgb.shape), edges.strength[pixels[:, 0], pixels[:, 1]]


def edge_nodes(rgb: Array, layout: Layout, grey: bool) -> Nodes:
    """Return edge nodes grouped by item, or by tiles that fit in R if no item does."""
    nodes, strength = ridge_nodes(rgb, layout.zoom, layout.items, grey)
    if layout.items is None or layout.radius < layout.items.diameter:
        radius = layout.radius / nodes.step
        return _group(nodes, _tiles(nodes.pixels, max(radius / math.sqrt(2) - 1, 2)), radius / 2)
    shape = zoomed(rgb.shape, layout.zoom)
    regions = sample(ndimage.maximum_filter(layout.items.labels, 3), nodes.points, shape)
    regions[strength < 0.25 * group_peaks(strength, regions)] = 0
    nodes = _group(nodes, regions, 6)
    return replace(nodes, spreads=_spreads(nodes, shape))


def lattice_nodes(rgb: Array, step: int, items: Items | None = None, patch: int = 1) -> Nodes:
    """Return a coloured node every ``step`` pixels, on the items if given; ungrouped."""
    rows, columns = rgb.shape[0] // step, rgb.shape[1] // step
    if items:
        colours = _item_colours(rgb, items, step, patch)
    elif rows and columns:
        colours = resize(rgb[: rows * step, : columns * step], (rows, columns))
    else:
        colours = np.empty((0, 0, 3))
    pixels = np.argwhere(np.isfinite(colours[..., 0]))
    return Nodes(
        points=pixels.astype(float),
        pixels=pixels,
        normals=np.zeros(pixels.shape),
        directions=np.zeros(len(pixels)),
        values=cielab(colours[pixels[:, 0], pixels[:, 1]]),
        regions=np.zeros(len(pixels), int),
        spreads=np.zeros(1),
        step=step,
        origin=((step - 1) / 2, (step - 1) / 2),
    )


def colour_nodes(rgb: Array, layout: Layout, patch: int) -> Nodes:
    """Return colour nodes grouped in squares, ``patch`` nodes wide and well under R."""
    step = layout.side / _CELLS_PER_SCENE
    if layout.items:
        step = min(step, layout.items.diameter / _CELLS_PER_ITEM)
    step = max(min(step, layout.radius / 3), mean_side(rgb.shape) / _MOST_CELLS)
    step = max(step * 3 / patch, mean_side(rgb.shape) / (2 * _MOST_CELLS), 1)
    nodes = lattice_nodes(rgb, round(step), layout.items, patch)
    return _group(nodes, _tiles(nodes.pixels, patch), patch**2 / 2.25)


def _item_colours(rgb: Array, items: Items, step: int, patch: int) -> Array:
    """Return the purest ink around each lattice cell, or NaN.

    Leaving out anti-aliased rims, and spreading the ink to the width of a patch, gives a thin
    line the same colour patches at every orientation.
    """
    rows, columns = (
        ((np.arange(rgb.shape[axis]) + 0.5) * size / rgb.shape[axis]).astype(int)
        for axis, size in enumerate(items.labels.shape)
    )
    pixels = np.argwhere((items.labels > 0)[rows][:, columns])
    colours = rgb[pixels[:, 0], pixels[:, 1]]
    ink = np.linalg.norm(opponents(colours - sample(items.background, pixels, rgb.shape)), axis=0)
    item_peaks = group_peaks(ink, sample(items.labels, pixels, rgb.shape))

    shape = (-(-rgb.shape[0] // step), -(-rgb.shape[1] // step))
    cells = pixels[:, 0] // step * shape[1] + pixels[:, 1] // step
    peaks = np.zeros(shape, ink.dtype)
    np.maximum.at(peaks.ravel(), cells, ink)
    peaks = ndimage.maximum_filter(peaks, patch).ravel()
    pure = (ink > 0.72 * peaks[cells]) & (ink > 0.3 * item_peaks)
    sums = [np.bincount(cells[pure], part, peaks.size) for part in (*colours[pure].T, None)]
    totals = np.stack(sums, axis=1).reshape(*shape, 4)
    for axis in (0, 1):
        totals = ndimage.convolve1d(totals, np.ones(patch), axis, mode="constant")
    counts = totals[..., 3:]
    # A cell that only a speck reaches has no colour to speak of.
    inked = counts > 0.12 * ndimage.maximum_filter(counts, 2 * patch - 1)
    return totals[..., :3] / np.where(inked, counts, np.nan)


def cielab(rgb: Array) -> Array:
    """Convert colours from 0 to 1 to the units of δ."""
    return rgb2lab(rgb.clip(0, 1).astype(float))


def quantise(normals: Array) -> Array:
    """Round directions to 0, 90, 180 or 270 degrees.

    The boundaries move up to 20 degrees from the diagonals, to where the image has
    fewest edges. Otherwise noise would decide the direction of a diamond's sides.
    """
    angles = np.degrees(np.arctan2(normals[:, 0], normals[:, 1]))
    counts = np.bincount(np.rint(angles).astype(int) % 90, minlength=90).astype(float)
    crowding = ndimage.gaussian_filter1d(counts, 5, mode="wrap")
    boundary = 25 + np.argmin(crowding[25:66])
    return np.ceil((angles - boundary) / 90) % 4 * 90


def _tiles(pixels: Array, side: float) -> Array:
    tiles = (pixels // side).astype(int)
    return tiles[:, 0] * (tiles[:, 1].max(initial=0) + 1) + tiles[:, 1] + 1


def _group(nodes: Nodes, labels: Array, fewest: float) -> Nodes:
    """Sort nodes into regions by their labels, leaving out label 0 and small regions."""
    kept = (labels > 0) & (np.bincount(labels)[labels] >= fewest)
    order = np.flatnonzero(kept)[np.argsort(labels[kept], kind="stable")]
    names, regions = np.unique(labels[order], return_inverse=True)
    return replace(
        nodes,
        points=nodes.points[order],
        pixels=nodes.pixels[order],
        normals=nodes.normals[order],
        directions=nodes.directions[order],
        values=nodes.values[order],
        regions=regions,
        spreads=np.zeros(len(names)),
    )


def _spreads(nodes: Nodes, shape: tuple[int, ...]) -> Array:
    """Return each item's radius of gyration, or zero where the picture's edge cuts it."""
    squares = np.bincount(nodes.regions, nodes.centre_distances() ** 2)
    spreads = np.sqrt(squares / np.bincount(nodes.regions))
    cut = ((nodes.pixels < 2) | (nodes.pixels > np.subtract(shape, 3))).any(axis=1)
    spreads[nodes.regions[cut]] = 0
    return spreads
