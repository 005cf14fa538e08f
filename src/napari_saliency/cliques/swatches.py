"""Colour nodes that each stand for a whole item.

The colour lattice sees only the strongest ink, a patch at a time. So it finds every
patch of a solid disc in the outline of a ring, overlooks a pale fill inside a dark
outline, and is too noisy to tell close colours apart.
"""

import numpy as np
from scipy import ndimage

from napari_saliency.cliques.edges import group_peaks
from napari_saliency.cliques.graph import Nodes
from napari_saliency.cliques.layout import Items
from napari_saliency.cliques.nodes import cielab
from napari_saliency.core.types import Array

_FEWEST_ITEMS = 8
_SHALLOWEST_FILL = 4.5
_SWATCHES_PER_ITEM = 5
_SHELL = 0.7
_TIGHTEST = 0.4
_SCATTERS = 4


def swatch_nodes(items: Items, shape: tuple[int, ...], patch: int) -> list[Nodes]:
    """Return a square of nodes at each item's centre for its ink and, if it has one, its fill.

    The squares are ``patch`` nodes wide, in a picture of ``shape``. Items that its edge
    cuts are left out.
    """
    inside = (items.labels > 0) & ~items.cut()
    pixels = np.argwhere(inside)
    names, owners = np.unique(items.labels[inside], return_inverse=True)
    if len(names) < _FEWEST_ITEMS:
        return []
    colours, ink = items.picture[inside], items.ink[inside]
    depths = ndimage.distance_transform_edt(inside)[inside]
    deepest = group_peaks(depths, owners)
    usual = np.quantile(deepest[np.unique(owners, return_index=True)[1]], 0.25, method="lower")
    reach = np.minimum(deepest, usual)
    # A gap in a faint outline leaves only a shell of the item, whose colour is not its own.
    whole = reach > _SHELL * usual
    side = items.diameter / _SWATCHES_PER_ITEM
    centres = _means(pixels + 0.5, owners, np.ones(len(owners))) * shape[0] / inside.shape[0]
    tiles = (centres / side).astype(int)
    alone = np.unique(tiles, axis=0, return_index=True)[1]
    square = np.argwhere(np.ones((patch, patch)))

    swatches = []
    for weights in (ink * whole, _fill_weights(owners, depths, reach * whole, ink)):
        kept = alone[np.bincount(owners, weights)[alone] > 0]
        if len(kept) < _FEWEST_ITEMS:
            continue
        cells = (patch * tiles[kept, None] + square).reshape(-1, 2)
        regions = np.arange(len(kept)).repeat(patch**2)
        nodes = Nodes(
            points=cells.astype(float),
            pixels=cells,
            normals=np.zeros(cells.shape),
            directions=np.zeros(len(cells)),
            values=cielab(_means(colours, owners, weights)[kept])[regions],
            regions=regions,
            spreads=np.zeros(len(kept)),
            step=side / patch,
            origin=((side / patch - 1) / 2,) * 2,
            stands_for=names[kept][regions],
        )
        swatches.append(nodes)
    return swatches


def swatch_delta(nodes: Nodes, delta: float) -> float:
    """Return δ, lowered by as much as 60% where nearly all items have one colour."""
    distances = np.linalg.norm(nodes.values - np.median(nodes.values, axis=0), axis=1)
    return float(np.clip(_SCATTERS * np.quantile(distances, 0.85), _TIGHTEST * delta, delta))


def _fill_weights(owners: Array, depths: Array, reach: Array, ink: Array) -> Array:
    """Return 1 for the pixels that show an item's fill; a mere line has none.

    They lie in the inner half of the item, but no deeper than other items ``reach``, so the
    hole of an O among Cs is no fill. The palest and darkest quarters are left out, and
    with them a detail such as the tail of a Q.
    """
    filled = reach >= _SHALLOWEST_FILL
    core = np.flatnonzero(filled & (depths > reach / 2) & (depths <= reach))
    core = core[np.argsort(owners[core] + ink[core] / (ink.max() + 1), kind="stable")]
    counts = np.bincount(owners[core])
    ranks = np.arange(len(core)) + 0.5 - (counts.cumsum() - counts)[owners[core]]
    weights = np.zeros(len(owners))
    weights[core] = np.abs(ranks / counts[owners[core]] - 0.5) <= 0.25
    return weights


def _means(values: Array, owners: Array, weights: Array) -> Array:
    """Return the weighted mean of each item's rows."""
    sums = np.column_stack([np.bincount(owners, column * weights) for column in values.T])
    return sums / np.maximum(np.bincount(owners, weights), 1e-30)[:, None]
