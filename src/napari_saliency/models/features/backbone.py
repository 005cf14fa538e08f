"""Patch features of a pretrained vision transformer."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.models.features import dinov2
from napari_saliency.models.features.dinov2 import PATCH, WIDTH
from napari_saliency.models.features.extractor import Extractor, Feature, numbered
from napari_saliency.models.features.kernels import convolve, forget_position, read_layers
from napari_saliency.vision.geometry import Span

_GPU_BATCH = 16
_BLANK = 0.02  # A patch whose surroundings vary by less than this has nothing in it.


class Backbone(Extractor):
    """DINOv2's eighth layer, and filters learned over its layers 6, 8 and 10.

    Every patch attends to all the others, so an image larger than one view is taken in
    overlapping windows of one view each.
    """

    kind: Literal["backbone"] = "backbone"
    name: Literal["facebook/dinov2-small"] = "facebook/dinov2-small"
    kernels: Literal["read-out-1"] = "read-out-1"

    @property
    def multiple(self) -> int:
        """One patch."""
        return PATCH

    @property
    def period(self) -> int:
        """The step between windows."""
        return self.view_pixels // PATCH * 3 // 4 * PATCH

    @property
    def batch_size(self) -> int:
        """Several frames on a GPU; a CPU gains nothing from batches."""
        return _GPU_BATCH if dinov2.has_gpu() else 1

    def features(self) -> list[Feature]:
        """Describe the maps."""
        learned = len(read_layers(self.kernels)[-1][1])
        return numbered("Backbone patches", WIDTH) + numbered("Backbone objects", learned)

    def load(self, progress: Progress) -> None:
        """Download and read the network."""
        dinov2.load_network(self.name, progress)

    def extract(self, rgb: Array, span: Span, progress: Progress) -> list[Array]:
        """Return one block, with a value per patch."""
        return self.extract_batch([rgb], span, progress)[0]

    def extract_batch(
        self, frames: Sequence[Array], span: Span, progress: Progress
    ) -> list[list[Array]]:
        """Return one block a frame."""
        grid = [side // PATCH for side in frames[0].shape[:2]]
        windows = list(product(range(len(frames)), *map(self._windows, grid)))
        totals = np.zeros((len(frames), *grid, len(self.features())), np.float32)
        weights = np.zeros((len(frames), *grid, 1), np.float32)
        for start in range(0, len(windows), self.batch_size):
            progress(start, len(windows), "Computing features")
            batch = windows[start : start + self.batch_size]
            pixels = np.array(
                [frames[i][_pixels(rows), _pixels(columns)] for i, rows, columns in batch]
            )
            for window, rgb, maps in zip(
                batch, pixels, self.network_maps(pixels, progress), strict=True
            ):
                tents = (np.bartlett(side + 2)[1:-1].astype(np.float32) for side in maps.shape[:2])
                weight = np.outer(*tents)[..., None]
                totals[window] += weight * _level_blanks(forget_position(maps, self.kernels), rgb)
                weights[window] += weight
        return [[maps.transpose(2, 0, 1)] for maps in totals / weights]

    def network_maps(self, frames: Array, progress: Progress) -> list[Array]:
        """Return ``(h, w, maps)`` for each of ``(frames, H, W, 3)`` pictures of one view."""
        outputs = []
        for patches in dinov2.patch_features(dinov2.load_network(self.name, progress), frames):
            learned = patches
            for layer in read_layers(self.kernels):
                learned = np.maximum(convolve(learned, *layer), 0)
            outputs.append(np.dstack([patches[..., WIDTH : 2 * WIDTH], learned]))
        return outputs

    def _windows(self, patches: int) -> list[slice]:
        size = min(patches, self.view_pixels // PATCH)
        starts = *range(0, patches - size, self.period // PATCH), patches - size
        return [slice(start, start + size) for start in starts]


def _pixels(patches: slice) -> slice:
    return slice(patches.start * PATCH, patches.stop * PATCH)


def _level_blanks(maps: Array, rgb: Array) -> Array:
    """Give all blank patches the same features; the network tells them apart by position alone."""
    strips = rgb.reshape(len(maps), PATCH, -1)
    ends = []
    for extreme in np.maximum, np.minimum:
        patches = extreme.reduce(extreme.reduce(strips, 1).reshape(len(maps), -1, PATCH, 3), 2)
        padded = np.pad(patches, ((1, 1), (1, 1), (0, 0)), "edge")
        ends.append(extreme.reduce(sliding_window_view(padded, (3, 3), (0, 1)), (3, 4)))
    blank = np.clip(1 - (ends[0] - ends[1]).max(2, keepdims=True) / _BLANK, 0, 1)
    if not blank.any():
        return maps
    return maps + blank * ((blank * maps).sum((0, 1)) / blank.sum() - maps)
