"""Telling whole items from pieces and clumps, by how alike they are in length of edge."""

import numpy as np
from scipy import ndimage

from napari_saliency.core.types import Array

_FEWEST_REGULAR = 12
_GAPS = (3, 5, 9, 15)
_CLUMP = 1.5
_NECKS = (0, 1.5, 2.5, 4)


def weighted_median(values: Array, weights: Array) -> float:
    """Return the value that has half of the weight on either side."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def edge_masses(labels: Array, band: Array) -> Array:
    """Return the number of pixels of ``band`` in each item, from label 1 on."""
    return np.bincount(labels[band], minlength=labels.max() + 1)[1:]


def typical_mass(masses: Array) -> float:
    """Return a median that specks do not lower."""
    return weighted_median(masses, np.sqrt(masses))


def are_regular(masses: Array) -> bool:
    """Say whether there are many items, and three in four have about the typical mass."""
    return len(masses) >= _FEWEST_REGULAR and _count_odd(masses) < len(masses) / 4


def join_pieces(labels: Array, band: Array) -> Array:
    """Close the gaps between labelled pieces, if that makes a more regular display.

    The stripes of a Gabor patch, or the arcs of a faint outline, are then one item. Joining
    two whole items makes an odd one, so items that are merely close stay apart.
    """
    pieces = labels > 0
    odd = _count_odd(edge_masses(labels, band))
    for gap in _GAPS:
        if odd <= 1:
            break
        grown = ndimage.maximum_filter(pieces, gap)
        joined, count = ndimage.label(grown)
        if count < _FEWEST_REGULAR:
            break
        masses = edge_masses(joined, band & pieces)
        if count < labels.max() and are_regular(masses) and _count_odd(masses) < odd:
            labels, odd = joined * ndimage.minimum_filter(grown, gap), _count_odd(masses)
    return labels


def split_clumps(labels: Array, band: Array, ink: Array) -> Array:
    """Part items that touch, or nearly, where that frees one of the typical mass.

    ``ink`` is each pixel's contrast with the background. A large item stays whole.
    """
    masses = edge_masses(labels, band)
    if not are_regular(masses):
        return labels
    labels, boxes, typical = labels.copy(), ndimage.find_objects(labels), typical_mass(masses)
    for index in np.flatnonzero(masses > _CLUMP * typical):
        box = boxes[index]
        clump = labels[box] == index + 1
        solid = ndimage.binary_fill_holes(clump & (ink[box] > 0.5 * ink[box][clump].max()))
        depths = ndimage.distance_transform_edt(solid)
        for neck in _NECKS:
            cores, count = ndimage.label(depths > neck, np.ones((3, 3)))
            if count < 2:
                continue
            nearest = ndimage.distance_transform_edt(cores == 0, None, False, True)
            parts = cores[tuple(nearest)] * clump
            shares = edge_masses(parts, band[box]) / typical
            if (
                len(shares) == count
                and shares.min() > 0.4
                and (~_are_odd(shares)).sum() >= count - 1
            ):
                labels[box][parts > 1] = parts[parts > 1] - 1 + labels.max()
                break
    return labels


def _are_odd(shares: Array) -> Array:
    return np.abs(shares - 1) >= 0.2


def _count_odd(masses: Array) -> int:
    return int(_are_odd(masses / typical_mass(masses)).sum())
