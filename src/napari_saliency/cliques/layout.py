"""Whether a picture is a display of separate items, and at what scale to search it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_saliency.cliques.edges import Edges, group_peaks, measure_edges, opponents
from napari_saliency.cliques.pieces import (
    are_regular,
    edge_masses,
    join_pieces,
    split_clumps,
    typical_mass,
    weighted_median,
)
from napari_saliency.core.types import Array, Shape
from napari_saliency.vision.geometry import VIEW_DEGREES, Span
from napari_saliency.vision.missing import fill_holes, resize_known
from napari_saliency.vision.resample import resize

MOST_VIEWS = 4
"""The widest picture, in views, whose scale still follows the viewing geometry."""

_SURVEY_SIDE = 560
_SMALLEST_SURVEYED = 20
_OPEN_DENSITY = 0.12
_TEXTURE_DENSITY = 0.42
_MOST_ITEMS = 3000
_BACKGROUND_CELLS = 16
_SCENE_SIDE = 384
_SCENE_RADIUS = 1 / 8
_WORKING_DIAMETER = 48
_LARGEST_WORKING_RADIUS = 96
_LARGEST_WORKING_SIDE = 2400
_VIEW_SIDE = 768


@dataclass(frozen=True)
class Items:
    """Separate things, on a plain background or else many and all alike."""

    labels: Array
    """A reduced picture in which each item, holes included, has its number from 1."""
    picture: Array
    """The RGB picture at that size."""
    ink: Array
    """How far each pixel of an item there is from the background's colour."""
    background: Array
    """A very small RGB picture of what lies behind them."""
    diameter: float
    """Of a typical item, in the picture's pixels."""
    density: float
    """The share of the reduced picture that edges take up."""
    regular: bool
    """Whether there are many, and most have the same length of edge."""

    def cut(self) -> Array:
        """Return where ``labels`` holds an item that the picture's edge cuts."""
        rim = np.concatenate([self.labels[[0, -1]].ravel(), self.labels[:, [0, -1]].ravel()])
        return np.isin(self.labels, rim[rim > 0])


@dataclass(frozen=True)
class Layout:
    """How a picture is to be searched."""

    items: Items | None
    """None for a scene, which is cut into tiles instead."""
    radius: float
    """R in the picture's pixels."""
    zoom: float
    """Working pixels in one pixel of the picture."""
    side: float
    """The side of the picture, or of one view of it if that is less, in its pixels."""


def mean_side(shape: tuple[float, ...]) -> float:
    """Return the side of a square with a picture's area."""
    return math.sqrt(shape[0] * shape[1])


def zoomed(shape: tuple[float, ...], zoom: float) -> Shape:
    """Return a picture's rows and columns times ``zoom``."""
    return max(round(shape[0] * zoom), 1), max(round(shape[1] * zoom), 1)


def sample(grid: Array, points: Array, shape: tuple[int, ...]) -> Array:
    """Read ``grid`` at the (row, column) points of another grid, of ``shape``, over its extent."""
    rows, columns = (
        ((points[:, axis] + 0.5) * (size / shape[axis])).astype(int).clip(0, size - 1)
        for axis, size in enumerate(grid.shape[:2])
    )
    return grid[rows, columns]


def input_shape(shape: Shape, span: Span) -> Shape:
    """Return a grid of square pixels for an image, as fine as its own up to a limit."""
    side = max(_LARGEST_WORKING_SIDE, _VIEW_SIDE * mean_side(span) / VIEW_DEGREES)
    return zoomed(span, min(mean_side(shape), side) / mean_side(span))


def find_layout(rgb: Array, span: Span, radius: float | None = None) -> Layout:
    """Find a picture's items, R unless it is given, and the working scale.

    Notes
    -----
    R is a tenth more than the largest item but one, so that a clique can hold any
    item that has a twin. The working scale makes a typical item 48 pixels across,
    which gives it the hundred or so nodes that the paper's figures have.
    """
    whole = mean_side(rgb.shape)
    side = whole / min(max(mean_side(span) / VIEW_DEGREES, 1), MOST_VIEWS)
    survey = min(_SURVEY_SIDE / side, 1)
    found = _find_items(rgb, survey)
    if survey < 0.75 and (found is None or found[0].diameter * survey < _SMALLEST_SURVEYED):
        # Small or crowded items run together in a reduced picture.
        found = _find_items(rgb, min(2 * survey, 1))
    if found is None or not found[0].regular:
        # Noise breaks up faint items, and a smaller picture has less of it.
        coarse = _find_items(rgb, survey / 2)
        if coarse and coarse[0].regular:
            found = coarse
    if found is None:
        radius = radius or _SCENE_RADIUS * side
        zoom = min(_SCENE_RADIUS * _SCENE_SIDE / radius, 2 * _SCENE_SIDE / side, 2)
        return Layout(None, radius, zoom, side)
    items, diameters = found
    radius = radius or 1.1 * float(min(np.sort(diameters)[-2:][0], 1.7 * items.diameter))
    # Making a clique maximal takes the square of the nodes within R, so crowding limits R.
    largest = _LARGEST_WORKING_RADIUS * min(_OPEN_DENSITY / items.density, 1) ** 0.7
    zoom = min(_WORKING_DIAMETER / items.diameter, largest / radius)
    return Layout(items, radius, min(zoom, _LARGEST_WORKING_SIDE / whole, 2), side)


def _find_items(rgb: Array, zoom: float) -> tuple[Items, Array] | None:
    """Return the items of a display and their diameters, or None for a scene."""
    small = resize(rgb, zoomed(rgb.shape, zoom))
    edges = measure_edges(small, 0.8)
    if not 0 < edges.band.mean() < _TEXTURE_DENSITY:
        return None
    band = np.pad(_firm_edges(edges)[1:-1, 1:-1], 1, mode="edge")
    spaces, _ = ndimage.label(~band)
    areas = np.bincount(spaces.ravel(), minlength=2)
    areas[0] = 0
    ground = (areas > 0.3 * areas.max())[spaces]
    labels, count = ndimage.label(~ground, np.ones((3, 3)))
    boxes = ndimage.find_objects(labels)
    masses = edge_masses(labels, band)
    compact = _are_compact(boxes, max(labels.shape))
    if masses[compact].sum() < 0.5 * masses.sum() or not ground.any():
        return None
    typical = typical_mass(masses[compact])
    kept = np.flatnonzero(compact & (masses > 0.15 * typical))
    if len(kept) > _MOST_ITEMS:
        return None

    numbers = np.zeros(count + 1, np.int32)
    numbers[kept + 1] = np.arange(len(kept)) + 1
    labels = join_pieces(numbers[labels], band)
    ground &= labels == 0
    behind = np.where(ground[::2, ::2, None], small[::2, ::2], np.nan)
    background = fill_holes(resize_known(behind, (_BACKGROUND_CELLS, _BACKGROUND_CELLS)))
    plain = _is_plain(behind, background)
    background = resize(background, (64, 64))
    inside = labels > 0
    ink = np.zeros(labels.shape, np.float32)
    contrast = small[inside] - sample(background, np.argwhere(inside), labels.shape)
    ink[inside] = np.linalg.norm(opponents(contrast), axis=0)
    labels = split_clumps(labels, band, ink)
    masses = edge_masses(labels, band)
    regular = are_regular(masses)
    if not (regular or plain):
        return None
    numbered = enumerate(ndimage.find_objects(labels), 1)
    diameters = np.array([_diameter(labels[box] == number) for number, box in numbered]) / zoom
    diameter = weighted_median(diameters, np.sqrt(masses))
    return Items(labels, small, ink, background, diameter, float(band.mean()), regular), diameters


def _firm_edges(edges: Edges) -> Array:
    """Return the edge band without the ripples that compression leaves around items."""
    strength = edges.strength[edges.band]
    pieces = ndimage.label(edges.band, np.ones((3, 3)))[0][edges.band]
    peaks = group_peaks(strength, pieces)
    firm = strength > 0.28 * peaks
    masses = np.bincount(pieces, firm)[pieces]
    means = np.bincount(pieces, strength * firm)[pieces] / masses
    strong = peaks > 0.35 * weighted_median(peaks, strength**2)
    # A pale item differs from a ripple in being as long as the others, and clear of the noise.
    pale = (masses > 0.3 * np.median(masses[strong])) & (means > 1.5 * edges.floor)
    band = edges.band.copy()
    band[edges.band] = firm & (strong | pale)
    return band


def _are_compact(boxes: list[tuple[slice, slice]], long_side: int) -> Array:
    """Tell items from frames, horizons and connected scenes, which span or enclose much."""
    corners = np.array([[(axis.start, axis.stop) for axis in box] for box in boxes])
    lengths, centres = np.ptp(corners, axis=2).max(axis=1), corners.mean(axis=2)
    compact = lengths < 0.7 * long_side
    for index in np.flatnonzero(lengths > 0.4 * long_side):
        low, high = corners[index].T
        compact[index] &= ((low < centres) & (centres < high)).all(axis=1).sum() < 8
    return compact


def _is_plain(behind: Array, background: Array) -> bool:
    """Say whether the background, fine noise apart, changes only slowly."""
    shape = zoomed(behind.shape, 1 / 4)
    departure = np.abs(resize_known(behind, shape) - resize(background, shape)).max(axis=2)
    return bool((departure > 0.05).sum() < 0.2 * np.isfinite(departure).sum())


def _diameter(mask: Array) -> float:
    """Return the greatest width of an item, less the blur around its edge."""
    angles = np.arange(8) * np.pi / 8
    widths = np.ptp(np.column_stack([np.sin(angles), np.cos(angles)]) @ np.nonzero(mask), axis=1)
    return max(widths.max() - 1.0, 3.0)
