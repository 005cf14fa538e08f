"""The nodes of an image, and the rule by which they match."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from napari_saliency.core.types import Array
from napari_saliency.vision.resample import rescale_points

Mode = Literal["orientation", "colour", "grey"]
"""What two nodes must share: gradient direction, colour, or grey level and direction."""


@dataclass(frozen=True)
class Rule:
    """The thresholds of the paper's equations 1 to 4, as one search used them.

    Lengths are in image pixels and angles in degrees.
    """

    delta: float
    """Equation 1: the values of a node and its partner differ by less than this."""
    epsilon1: float
    """Equation 2: their directions differ by at most this."""
    epsilon2: float
    """Equation 3: an edge and its partner differ in slope by at most this."""
    radius: float
    """Equation 4: on either side, any two nodes of a clique are closer than this."""
    neighbours: int | None
    """Equation 3 binds each node to this many nearest nodes, ties included; None is all."""
    apart: float
    """A node is at least this far from its partner, or everything would match itself."""
    min_size: int
    """The fewest nodes of a clique that counts."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """The points that cliques are made of, sorted by the region that they lie in."""

    points: Array
    """(N, 2) row and column on the working grid, to a fraction of a pixel."""
    pixels: Array
    """(N, 2) the working pixel that gave each node; no two are the same."""
    normals: Array
    """(N, 2) unit gradient before quantisation; zero where direction is ignored."""
    directions: Array
    """(N,) 0, 90, 180 or 270 degrees, from the column axis towards the row axis."""
    values: Array
    """(N, 3) CIELAB; what the mode ignores is zero."""
    regions: Array
    """(N,) the item or tile of each node, counted from 0."""
    spreads: Array
    """Each region's radius of gyration; zero unless the region is a whole item."""
    step: float = 1.0
    """Image pixels in one pixel of the working grid."""
    origin: tuple[float, float] = (0.0, 0.0)
    """Where in the image the working grid's first pixel has its centre."""
    aspect: float = 1.0
    """An image pixel's height over its width, by which :meth:`positions` divides rows."""
    stands_for: Array | None = None
    """(N,) for swatches, the label of the item whose overall colour each node has."""

    def __len__(self) -> int:
        return len(self.points)

    def positions(self, index: Array | slice = np.s_[:]) -> Array:
        """Return the row and column of nodes in image pixels."""
        return rescale_points(self.points[index] * self.step + self.origin, (1 / self.aspect, 1))

    def enlarged(self, inner: tuple[int, ...], outer: tuple[float, ...]) -> "Nodes":
        """Move these nodes from a resized picture of shape ``inner`` to the ``outer`` original.

        Both axes get one factor, so that rounding the shapes changes no angle.
        """
        factor = max(outer[:2]) / max(inner[:2])
        row, column = (
            (self.origin[axis] - (inner[axis] - 1) / 2) * factor + (outer[axis] - 1) / 2
            for axis in (0, 1)
        )
        return replace(self, step=self.step * factor, origin=(row, column))

    def centre_distances(self) -> Array:
        """Return each node's distance from the centre of its region, on the working grid."""
        counts = np.bincount(self.regions)
        return np.hypot(
            *(
                axis - (np.bincount(self.regions, axis) / counts)[self.regions]
                for axis in self.points.T
            )
        )

    def arrows(self, index: Array | slice = np.s_[:]) -> Array:
        """Return quantised directions as unit (row, column) vectors; zero in colour mode."""
        angles = np.radians(self.directions[index])
        directed = self.normals[index].any(axis=1, keepdims=True)
        return np.column_stack([np.sin(angles), np.cos(angles)]).round() * directed
