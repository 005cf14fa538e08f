"""Edge pixels of any colour, and the figures that they join up into.

A figure is whatever is connected: a letter, a clump of cells, or half a photograph. The
search needs no clean items. Figures only tell it the picture's scale, and which nodes
are worth trying in one clique.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_saliency.cliques.crests import (
    RIPPLE_REACH,
    absorb_holes,
    connect,
    gradient_strength,
    trace_crests,
)
from napari_saliency.cliques.frames import Frames, blur, dilate
from napari_saliency.cliques.settings import WEBER
from napari_saliency.core.types import Array, Shape

SIZE_RATIO = 1 + WEBER
"""Figures that differ by less than this factor are of one size."""
FAINTEST = 0.01
"""The least contrast that is seen, as a share of white: Weber's fraction."""
CLEAR = 8
"""An edge this many times as strong as the noise is traced reliably, and half that is traced."""
_CHROMA_WEIGHT = 0.4
"""Colour differences count for less than luma, as JPEG stores them coarsely."""
_SMOOTHING = 1.5
"""The Gaussian's σ in working pixels. It merges the steps of a pixelated edge."""


@dataclass(frozen=True, eq=False)
class Edges:
    """The edge pixels of some frames, sorted by figure."""

    points: Array
    """(N, 2) row and column of the edge's crest, to a fraction of a pixel."""
    pixels: Array
    frames: Array
    normals: Array
    """(N, 2) unit gradients. They point into their figure, whatever its colour."""
    strengths: Array
    figures: Array
    """(N,) the figure of each, counted from 0."""
    shape: Shape
    noise: float
    """The median strength that noise or fine texture would have on its own."""

    @cached_property
    def counts(self) -> Array:
        """The number of edge pixels in each figure."""
        return np.bincount(self.figures)

    @cached_property
    def centres(self) -> Array:
        """(figures, 2) the mean of each figure's points."""
        return np.column_stack([self.mean(axis) for axis in self.points.T])

    @cached_property
    def offsets(self) -> Array:
        """(N, 2) each point's place relative to the centre of its figure."""
        return self.points - self.centres[self.figures]

    @cached_property
    def diameters(self) -> Array:
        """Twice the distance from each figure's centre to its farthest point."""
        return 2 * self.highest(np.hypot(*self.offsets.T))

    @cached_property
    def are_open(self) -> Array:
        """Which figures are mere pieces of outline; the normals of a closed one cancel out."""
        return np.hypot(*map(self.mean, self.normals.T)) > 1 / 4

    @cached_property
    def usual_count(self) -> float:
        """The number of edge pixels in a typical figure."""
        return self.typical(self.counts)

    def mean(self, values: Array) -> Array:
        """Average a value of each pixel over each figure."""
        return np.bincount(self.figures, values) / self.counts

    def highest(self, values: Array) -> Array:
        """Return the highest value in each figure."""
        return np.maximum.reduceat(values, np.cumsum(self.counts) - self.counts)

    def typical(self, values: Array) -> float:
        """Return the median of a value of each figure, over those of the commonest size."""
        return _weighted_median(values, self._votes)

    @cached_property
    def _votes(self) -> Array:
        """How much each figure counts: specks and giants little, and odd sizes not at all."""
        votes = np.sqrt(self.counts) * self.mean(self.strengths)
        sizes = (np.log(self.diameters + 1) / math.log(SIZE_RATIO) * 3).astype(int)
        commonest = gaussian_filter1d(np.bincount(sizes, votes), 1.5, mode="constant").argmax()
        common = votes * (abs(sizes - commonest) <= 3)
        # In a scene, no size is common.
        return common if common.sum() > votes.sum() / 3 else votes

    def select(self, index: Array) -> "Edges":
        """Keep some of the pixels, in the order given."""
        parts = self.points, self.pixels, self.frames, self.normals, self.strengths
        figures = np.cumsum(np.diff(self.figures[index], prepend=self.figures[index][:1]) != 0)
        points, pixels, frames, normals, strengths = (part[index] for part in parts)
        return Edges(points, pixels, frames, normals, strengths, figures, self.shape, self.noise)


class Gradient(NamedTuple):
    """How fast the colour of some frames changes."""

    smooth: Array
    """(frames, channels, rows, columns) the blurred pictures."""
    strength: Array
    """(frames, rows, columns) the length of the gradient over all channels; 0 outside a mask."""
    noise: float
    """The median strength that noise or fine texture would have on its own."""

    @property
    def is_plain(self) -> bool:
        """Whether the noise is too weak to make even the faintest edge."""
        return CLEAR / 2 * self.noise < FAINTEST


def measure_gradient(frames: Frames, zoom: float, sigma: float = _SMOOTHING) -> Gradient:
    """Measure the gradient of pictures that are resized by ``zoom`` and blurred by ``sigma``."""
    smooth = blur(frames.opponents(zoom), sigma)
    if frames.is_rgb:
        smooth[:, 1:] *= _CHROMA_WEIGHT
    inside = frames.inside((smooth.shape[2], smooth.shape[3]))
    strength = np.zeros(inside.shape, np.float32)
    gradient_strength(smooth, strength)
    strength *= inside
    sample = strength[:, 1::5, 1::5][inside[:, 1::5, 1::5]]
    # The lower quartile is little raised by real edges. In noise the median is 1.55 times that.
    return Gradient(smooth, strength, 1.55 * float(np.quantile(sample, 0.25)) if len(sample) else 0)


def find_edges(frames: Frames, zoom: float, gradient: Gradient | None = None) -> Edges:
    """Thin the strong gradients of resized pictures to crests, and join those into figures."""
    edges, stairs = _trace(gradient or measure_gradient(frames, zoom))
    # Many lesser steps beside the crests mean that edges are wider than the blur.
    if stairs > len(edges.points) / 4:
        edges = _trace(measure_gradient(frames, zoom, 2 * _SMOOTHING))[0]
    return edges


def _trace(gradient: Gradient) -> tuple[Edges, int]:
    """Return the edges, and how many strong crest pixels were left out as lesser steps."""
    smooth, strength, noise = gradient
    peak = np.quantile(strength[:, ::3, ::3], 0.999)
    floor = max(FAINTEST, min(CLEAR / 2 * noise, WEBER * peak))
    frames, rows, columns = np.unravel_index(np.flatnonzero(strength > floor), strength.shape)
    crests = np.zeros((len(frames), 5 + smooth.shape[1]))
    trace_crests(smooth, strength, frames, rows, columns, crests)
    pixels, kept = np.column_stack([rows, columns]), np.flatnonzero(crests[:, 4] > 0)
    stairs = np.count_nonzero(crests[:, 4] < -WEBER * peak)
    if len(kept):
        kept = kept[_are_firm(crests[kept, 4], strength.shape, frames[kept], pixels[kept])]
    crests, frames, pixels = crests[kept], frames[kept], pixels[kept]
    grid, figures = _outlines(strength.shape, frames, pixels)
    absorb_holes(grid, frames, pixels, figures)
    order = np.argsort(figures, kind="stable")
    parts = crests[:, :2], pixels, frames, crests[:, 2:4], crests[:, 4], figures
    edges = Edges(*parts, smooth.shape[2:], noise).select(order)
    if len(kept):
        _point_inwards(edges, crests[order, 5:])
    return edges, int(stairs)


def quantise(normals: Array, turn: Array | float = 0.0) -> Array:
    """Round directions, turned by some degrees, to 0, 90, 180 or 270."""
    return np.rint((np.degrees(np.arctan2(normals[:, 0], normals[:, 1])) + turn) / 90) % 4 * 90


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, totals[-1] / 2)]])


def _outlines(shape: tuple[int, ...], frames: Array, pixels: Array) -> tuple[Array, Array]:
    """Return a grid of the edge pixels' numbers, and the first pixel that each is connected to."""
    grid, outlines = np.full(shape, -1, np.int32), np.arange(len(frames))
    grid[frames, pixels[:, 0], pixels[:, 1]] = outlines
    connect(grid, frames, pixels, outlines)
    return grid, outlines


def _are_firm(strengths: Array, shape: tuple[int, ...], frames: Array, pixels: Array) -> Array:
    """Tell edges from the ripples that sharpening and compression leave beside stronger ones."""
    blocks = frames, *(pixels // RIPPLE_REACH).T
    nearby = np.zeros((shape[0], shape[1] // RIPPLE_REACH + 1, shape[2] // RIPPLE_REACH + 1))
    np.maximum.at(nearby, blocks, strengths)
    firm = np.flatnonzero(strengths > WEBER * dilate(nearby)[blocks])
    # An outline sheds its weak branches, and is then judged whole by its wider surroundings.
    outlines, peaks = _peaks(strengths[firm], shape, frames[firm], pixels[firm])
    firm = firm[strengths[firm] > WEBER * peaks[outlines]]
    outlines, peaks = _peaks(strengths[firm], shape, frames[firm], pixels[firm])
    counts = np.bincount(outlines)
    around = np.bincount(outlines, dilate(nearby, 3)[blocks][firm]) / counts
    usual = _weighted_median(peaks, np.sqrt(counts) * peaks)
    return firm[(peaks > WEBER * np.maximum(around, 0.75 * usual))[outlines]]


def _peaks(
    strengths: Array, shape: tuple[int, ...], frames: Array, pixels: Array
) -> tuple[Array, Array]:
    """Return each pixel's outline, counted from 0, and each outline's greatest strength."""
    firsts = _outlines(shape, frames, pixels)[1]
    outlines = np.cumsum(firsts == np.arange(len(firsts)))[firsts] - 1
    peaks = np.zeros(outlines.max() + 1)
    np.maximum.at(peaks, outlines, strengths)
    return outlines, peaks


def _point_inwards(edges: Edges, changes: Array) -> None:
    """Turn normals into their figure, given the change of colour along each.

    Light and dark items on grey then have the same directions. Otherwise colour would
    leak into orientation, and their conjunction would pop out.
    """
    strongest = np.zeros(len(edges.counts), int)
    peaks = np.flatnonzero(edges.strengths == edges.highest(edges.strengths)[edges.figures])
    strongest[edges.figures[peaks]] = peaks
    axes = changes[strongest]
    axes *= np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=1)[:, None], axis=1))
    edges.normals[np.einsum("nc,nc->n", changes, axes[edges.figures]) < 0] *= -1
    outwards = edges.mean(np.einsum("nk,nk->n", edges.normals, edges.offsets)) > 0
    # A figure that is open or cut off has no inside, and is taken to be like most others.
    at_border = ((edges.pixels < 3) | (edges.pixels >= np.subtract(edges.shape, 3))).any(axis=1)
    whole = ~(edges.are_open | edges.highest(np.asarray(at_border)))
    if whole.any() or len(whole) > 1:
        outwards[~whole] = 2 * edges.counts[whole & outwards].sum() > edges.counts[whole].sum()
    edges.normals[outwards[edges.figures]] *= -1
