"""One image and where people looked in it."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_saliency.core.types import Array, Shape
from napari_saliency.gaze.density import density_map, relative_to_chance
from napari_saliency.io.files import read_image, read_shape
from napari_saliency.vision.image import shrink
from napari_saliency.vision.resample import rescale_points, resize

DRAWN_POINTS = 100
"""Points drawn from a map that comes without any: about as many as MIT1003 has an image."""


@dataclass(frozen=True, eq=False)
class Stimulus:
    """An image with its fixations, its human map or both. Files are read on first use."""

    name: str
    source: Path | Array = field(repr=False)
    """The image's file, or its pixels."""
    fixations: Array | None = field(default=None, repr=False)
    """Recorded (row, column) points on the image."""
    observers: Array | None = field(default=None, repr=False)
    """An integer for each of ``fixations``; one person has the same one in every image."""
    map_path: Path | None = None
    points_path: Path | None = None
    """A picture that is white at the fixated pixels."""

    @property
    def path(self) -> Path | None:
        """The image's file, if it has one."""
        return self.source if isinstance(self.source, Path) else None

    @property
    def file_name(self) -> str:
        """The name with its folder and extension, if the image has a file."""
        return f"{self.path.parent.name}/{self.path.name}".lstrip("/") if self.path else self.name

    @cached_property
    def shape(self) -> Shape:
        """The image's rows and columns."""
        if isinstance(self.source, Path):
            return read_shape(self.source)
        return self.source.shape[0], self.source.shape[1]

    def image(self) -> Array:
        """Return the pixels, which are not kept."""
        return read_image(self.source) if isinstance(self.source, Path) else self.source

    @cached_property
    def points(self) -> Array:
        """(N, 2) rows and columns, all on the image, with pixel centres at integers.

        They are the recorded fixations, or else the marks in ``points_path``, or else
        drawn from the map, the same ones every time.
        """
        if self.fixations is not None:
            return self.fixations
        if self.points_path:
            marks = _read_grey(self.points_path)
            # Half of the peak is far above the ringing that JPEG leaves around a mark.
            return self._from_cells(np.flatnonzero(marks > marks.max() / 2), marks.shape)
        weights = _read_grey(self.map_path) if self.map_path else np.zeros((1, 1))
        total = weights.cumsum(dtype=np.float64)
        random = np.random.default_rng(zlib.crc32(self.name.encode(errors="replace")))
        draws = random.random(DRAWN_POINTS if total[-1] > 0 else 0) * total[-1]
        return self._from_cells(total.searchsorted(draws, side="right"), weights.shape)

    @property
    def subjects(self) -> Array:
        """(N,) integer codes of the observers; all 0 where they are not known."""
        return np.zeros(len(self.points), np.intp) if self.observers is None else self.observers

    def human_map(self, shape: Shape, sigma: float) -> Array:
        """Return the float32 human map at any ``shape``, with mean 1 (zeros without fixations).

        It is the map file, or else the points blurred by ``sigma`` pixels of the image.
        """
        if self.map_path:
            return relative_to_chance(resize(_read_grey(self.map_path), shape).astype(np.float32))
        return density_map(self.points, self.shape, sigma, shape)

    def _from_cells(self, cells: Array, grid: tuple[int, ...]) -> Array:
        centres = np.column_stack(np.unravel_index(cells, grid))
        return rescale_points(centres, np.divide(self.shape, grid))


def _read_grey(path: Path) -> Array:
    pixels = read_image(path)
    if pixels.ndim == 2 and pixels.dtype.kind == "u":
        return pixels
    return np.nan_to_num(shrink(pixels, pixels.shape[:2]).mean(axis=2)).clip(0)
