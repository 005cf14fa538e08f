"""Convolution with the kernels that ship, as NumPy's matrix product.

``training/learn_kernels.py`` makes them. Model files name them, so a released file of
kernels never changes: new kernels get a new name.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from napari_saliency.core.types import Array
from napari_saliency.models.features.extractor import WEIGHTS

_PATCH_VALUES = 2**20  # Unrolled at once, which bounds the memory that a large tile takes.

Layer = tuple[Array, Array]
"""A (rows, columns, inputs, outputs) kernel and its bias."""


@cache
def read_layers(name: str) -> list[Layer]:
    """Read a file of kernels, stored as integers with a scale per filter."""
    with np.load(WEIGHTS / f"{name}.npz") as arrays:
        return [
            (np.ascontiguousarray(arrays[f"kernel{i}"] * arrays[f"scale{i}"]), arrays[f"bias{i}"])
            for i in range(len(arrays) // 3)
        ]


def convolve(maps: Array, kernel: Array, bias: Array) -> Array:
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


def binomial_blur(maps: Array) -> Array:
    """Blur ``(H, W, C)`` maps by 1, 2, 1 along both axes, as is needed before halving them."""
    maps = _pad(maps)
    for _ in range(2):
        maps = maps[1:] + maps[:-1]
        maps = maps[:, 1:] + maps[:, :-1]
    maps *= 1 / 16
    return maps


def forget_position(maps: Array, name: str, block: int = 0) -> Array:
    """Take out of a network's ``(H, W, C)`` maps the directions that tell where a pixel lies.

    A network can sense its input's borders, and would bring a centre prior of its own.
    ``training/neutralise.py`` finds the directions.
    """
    find, spread = read_layers(f"{name}-position")[2 * block : 2 * block + 2]
    return maps - convolve(convolve(maps, *find), *spread)


def _pad(maps: Array) -> Array:
    """Repeat the outermost pixels once, in a fraction of ``np.pad``'s time."""
    padded = np.empty((maps.shape[0] + 2, maps.shape[1] + 2, maps.shape[2]), np.float32)
    padded[1:-1, 1:-1] = maps
    padded[0, 1:-1], padded[-1, 1:-1] = maps[0], maps[-1]
    padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
    return padded
