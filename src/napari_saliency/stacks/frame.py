"""One picture of a stack, read at the size that is needed and a block at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.progress import Progress, silent, tracked
from napari_saliency.core.types import Array, Shape
from napari_saliency.stacks.windows import Window, reach, resize_part, whole
from napari_saliency.vision.image import hidden_pixels, shrink

BLOCK_PIXELS = 2048**2
"""How many pixels are converted to floating point at once."""

_LARGEST_READ = 8 * BLOCK_PIXELS


@dataclass(frozen=True, eq=False)
class Plane:
    """A picture inside an array of any kind.

    ``axes`` are the array's rows, columns and, if it has one, colour axis.
    ``index`` is the position along the others.
    """

    array: Any
    axes: tuple[int, ...]
    index: tuple[int, ...] = ()

    @property
    def shape(self) -> Shape:
        """Rows and columns."""
        return self.array.shape[self.axes[0]], self.array.shape[self.axes[1]]

    def __getitem__(self, window: Window) -> Array:
        spans = dict(zip(self.axes, (*window, slice(None)), strict=False))
        index = iter(self.index)
        key = tuple(spans.get(axis) or next(index) for axis in range(len(self.array.shape)))
        return np.asarray(self.array[key]).transpose(np.argsort(np.argsort(self.axes)))

    def shrink(self, shape: Shape, window: Window, progress: Progress) -> Array:
        """Return ``vision.image.shrink(picture, shape)[window]``, reading only what it needs."""
        size = [part.stop - part.start for part in window]
        total, missing = np.zeros((*size, 3), np.float32), np.zeros((*size, 1), np.float32)
        seen = np.zeros((*size, 1), bool)
        for source, pixels in self._blocks(reach(self.shape, shape, window), progress):
            hidden = hidden_pixels(pixels)
            colour = pixels[..., :3] if hidden is None else np.where(hidden, 0, pixels[..., :3])
            target, part = resize_part(colour, self.shape, source, shape, window)
            total[target] += part
            if hidden is None:
                seen[target] = True
            else:
                missing[target] += resize_part(hidden, self.shape, source, shape, window)[1]
                seen[target] |= resize_part(~hidden, self.shape, source, shape, window)[1] > 0
        total /= np.where(seen, np.maximum(1 - missing, 1e-7), np.nan)
        return total

    def _blocks(self, window: Window, progress: Progress) -> Iterator[tuple[Window, Array]]:
        """Read whole chunks, so that each is decoded once, and hand them on in strips."""
        cuts = [_cut(part, step) for part, step in zip(window, self._read_shape, strict=True)]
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
        columns *= max(1, math.isqrt(BLOCK_PIXELS) // columns)
        rows *= max(1, BLOCK_PIXELS // (rows * columns))
        return min(rows, max(1, _LARGEST_READ // columns)), columns


def _cut(part: slice, step: int) -> list[slice]:
    """Split a slice at the multiples of ``step``."""
    starts = range(part.start // step * step, part.stop, step)
    return [slice(max(start, part.start), min(start + step, part.stop)) for start in starts]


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
        if window is None and math.prod(plane.shape) <= 4 * BLOCK_PIXELS:
            return shrink(plane[whole(plane.shape)], shape)
        return plane.shrink(shape, window or whole(shape), progress)

    def _plane_for(self, shape: Shape) -> Plane:
        """Return the coarsest level that has at least the pixels asked for."""
        enough = [p for p in self.planes if p.shape[0] >= shape[0] and p.shape[1] >= shape[1]]
        return enough[-1] if enough else self.planes[0]
