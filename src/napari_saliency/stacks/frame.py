"""One picture of a stack, read at the size that is needed and a block at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.core.types import Array, Shape
from napari_saliency.vision.image import Silhouette, find_silhouette, hidden_pixels, shrink
from napari_saliency.vision.windows import Part, Window, cut, reach, whole

BLOCK_PIXELS = 2048**2
"""How many pixels are converted to floating point at once."""

_LARGEST_READ = 8 * BLOCK_PIXELS


@dataclass(eq=False)
class Plane:
    """A picture inside an array of any kind.

    ``axes`` are the array's rows, columns and, if it has one, colour axis.
    ``index`` is the position along the others.
    """

    array: Any
    axes: tuple[int, ...]
    index: tuple[int, ...] = ()
    _highest_alpha: float | None = field(default=None, init=False)
    _silhouette: Silhouette | None = field(default=None, init=False)

    @property
    def shape(self) -> Shape:
        """Rows and columns."""
        return self.array.shape[self.axes[0]], self.array.shape[self.axes[1]]

    def __getitem__(self, window: Window) -> Array:
        spans = dict(zip(self.axes, (*window, slice(None)), strict=False))
        index = iter(self.index)
        key = tuple(spans.get(axis) or next(index) for axis in range(len(self.array.shape)))
        return np.asarray(self.array[key]).transpose(np.argsort(np.argsort(self.axes)))

    @property
    def float_type(self) -> np.dtype:
        """The type that resizing gives."""
        return np.result_type(self.array.dtype, np.float32)

    def shrink(self, shape: Shape, window: Window, progress: Progress) -> Array:
        """Return ``vision.image.shrink(picture, shape)[window]``, reading only what it needs."""
        size = [part.stop - part.start for part in window]
        total = np.zeros((*size, 3), self.float_type)
        visible = np.zeros((*size, 1), np.float32)
        self._survey_alpha(progress)
        for held, block in self._blocks(reach(self.shape, shape, window), progress):
            pixels = self._silhouette.paint(block) if self._silhouette else block
            part = Part(self.shape, held, shape, window)
            hidden = hidden_pixels(pixels, self._highest_alpha)
            if hidden is None:
                total[part.place] += part.resize(pixels[..., :3])
                visible[part.place] += part.coverage()[..., None]
            else:
                total[part.place] += part.resize(np.where(hidden, 0, pixels[..., :3]))
                visible[part.place] += part.resize(~hidden)
        with np.errstate(invalid="ignore"):
            total /= visible
        return total

    def _survey_alpha(self, progress: Progress) -> None:
        """Find the highest alpha and any silhouette, looking no further than each needs."""
        if len(self.axes) < 3 or self.array.shape[self.axes[2]] != 4:
            return
        if self._highest_alpha is None:
            dtype, highest = np.dtype(self.array.dtype), 0.0
            for _, pixels in self._blocks(whole(self.shape), progress):
                highest = np.fmax(highest, np.fmax.reduce(pixels[..., 3], axis=None))
                if dtype.kind in "iu" and highest == np.iinfo(dtype).max:
                    break
            blocks = (pixels for _, pixels in self._blocks(whole(self.shape), progress))
            self._silhouette = find_silhouette(blocks, float(highest))
            self._highest_alpha = float(highest)

    def _blocks(self, window: Window, progress: Progress) -> Iterator[tuple[Window, Array]]:
        """Read whole chunks, so that each is decoded once, and hand them on in strips."""
        cuts = [cut(part, step) for part, step in zip(window, self._read_shape, strict=True)]
        for rows, columns in tracked(list(product(*cuts)), progress, "Reading"):
            block = np.atleast_3d(self[rows, columns])
            height = max(1, BLOCK_PIXELS // block.shape[1])
            for top in range(0, len(block), height):
                strip = block[top : top + height]
                yield (slice(rows.start + top, rows.start + top + len(strip)), columns), strip

    @cached_property
    def _read_shape(self) -> Shape:
        chunks = getattr(self.array, "chunksize", None) or getattr(self.array, "chunks", None)
        rows, columns = (chunks[axis] for axis in self.axes[:2]) if chunks else (1, 1)
        columns = min(columns, _LARGEST_READ)
        columns *= max(1, math.isqrt(BLOCK_PIXELS) // columns)
        rows *= max(1, BLOCK_PIXELS // (rows * columns))
        return min(rows, max(1, _LARGEST_READ // columns)), columns


@dataclass(frozen=True)
class Frame:
    """One picture at one or more resolutions, finest first. Nothing is read until asked for."""

    planes: tuple[Plane, ...]

    @property
    def shape(self) -> Shape:
        """Rows and columns at full resolution."""
        return self.planes[0].shape

    def picture(self, shape: Shape | None = None, progress: Progress = silent) -> Array:
        """Return the grey, RGB or RGBA pixels as stored, or reduced to ``shape`` if it differs."""
        shape = shape or self.shape
        check_limit("The image", math.prod(shape), MAX_PIXELS, "pixels")
        plane = self._plane_for(shape)
        return plane[whole(shape)] if plane.shape == shape else self.shrink(shape, None, progress)

    def shrink(
        self, shape: Shape, window: Window | None = None, progress: Progress = silent
    ) -> Array:
        """Return ``vision.image.shrink(picture, shape)``, or a window of it."""
        plane = self._plane_for(shape)
        if window is None and math.prod(plane.shape) <= BLOCK_PIXELS:
            return shrink(plane[whole(plane.shape)], shape)
        return plane.shrink(shape, window or whole(shape), progress)

    def _plane_for(self, shape: Shape) -> Plane:
        """Return the coarsest level that has at least the pixels asked for."""
        enough = [p for p in self.planes if p.shape[0] >= shape[0] and p.shape[1] >= shape[1]]
        return enough[-1] if enough else self.planes[0]
