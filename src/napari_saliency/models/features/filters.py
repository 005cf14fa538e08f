"""Learned filters: a small convolutional network that responds to faces, text and objects.

``training/learn_filters.py`` makes its kernels. Here it is NumPy's matrix product alone.
"""

from functools import cache
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.models.features.extractor import WEIGHTS, Extractor, Feature
from napari_saliency.vision.geometry import Span
from napari_saliency.vision.smoothing import view_mean

_FAINT = 0.03  # Contrast below this is not stretched.
_PATCH_VALUES = 2**20  # Unrolled at once, which bounds the memory that a large tile takes.
_GROUPS = ("Fine patterns", "Medium patterns", "Coarse patterns")


class Filters(Extractor):
    """The network's maps at a quarter, an eighth and a sixteenth of the working size."""

    kind: Literal["filters"] = "filters"
    kernels: Literal["filters-1"] = "filters-1"

    @property
    def multiple(self) -> int:
        """The coarsest stride."""
        return 16

    def features(self) -> list[Feature]:
        """Describe the maps, finest first."""
        stages = zip(_GROUPS, _stages(self.kernels)[1:], strict=True)
        return [
            Feature(f"{group[:-1].lower()} {index + 1}", group)
            for group, stage in stages
            for index in range(len(stage[0][1]))
        ]

    def extract(self, rgb: Array, span: Span, progress: Progress) -> list[Array]:
        """Return one block a stage."""
        maps, blocks = _standardise(rgb, span), []
        for first, *rest in _stages(self.kernels):
            progress(0, 0, "Computing features")
            maps = np.maximum(_convolve(maps, *first), 0)
            for layer in rest:
                maps += _convolve(maps, *layer)
                np.maximum(maps, 0, out=maps)
            blocks.append(maps.transpose(2, 0, 1))
        return blocks[1:]


def _standardise(rgb: Array, span: Span) -> Array:
    """Give each view mean 0 and, unless it is faint, deviation near 1."""
    third = np.full(3, 1 / 3, np.float32)
    mean, square = view_mean(np.array([rgb @ third, (rgb * rgb) @ third]), span)[..., None]
    return (rgb - mean) / (np.sqrt(np.maximum(square - mean * mean, 0)) + _FAINT)


def _convolve(maps: Array, kernel: Array, bias: Array) -> Array:
    """Filter ``(H, W, C)`` maps; an even kernel halves them. Edges are repeated."""
    size, _, inputs, outputs = kernel.shape
    stride = 1 if size % 2 else 2
    rows, columns = maps.shape[0] // stride, maps.shape[1] // stride
    padded = _pad(maps) if size > 2 else np.ascontiguousarray(maps)
    down, across, item = padded.strides
    strides = down * stride, across * stride, down, item
    patches = as_strided(padded, (rows, columns, size, size * inputs), strides, writeable=False)
    matrix = kernel.reshape(-1, outputs)
    result = np.empty((rows, columns, outputs), np.float32)
    step = max(1, _PATCH_VALUES // patches[0].size)
    for top in range(0, rows, step):
        part = patches[top : top + step].reshape(-1, len(matrix))
        np.matmul(part, matrix, out=result[top : top + step].reshape(-1, outputs))
    result += bias
    return result


def _pad(maps: Array) -> Array:
    """Repeat the outermost pixels once, in a fraction of ``np.pad``'s time."""
    padded = np.empty((maps.shape[0] + 2, maps.shape[1] + 2, maps.shape[2]), np.float32)
    padded[1:-1, 1:-1] = maps
    padded[0, 1:-1], padded[-1, 1:-1] = maps[0], maps[-1]
    padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
    return padded


@cache
def _stages(name: str) -> list[list[tuple[Array, Array]]]:
    """Read the kernels and biases. An even kernel starts a stage; the odd ones are residual."""
    stages: list[list[tuple[Array, Array]]] = []
    with np.load(WEIGHTS / f"{name}.npz") as arrays:
        for index in range(len(arrays) // 3):
            kernel = np.ascontiguousarray(arrays[f"kernel{index}"] * arrays[f"scale{index}"])
            if len(kernel) % 2 == 0:
                stages.append([])
            stages[-1].append((kernel, arrays[f"bias{index}"]))
    return stages
