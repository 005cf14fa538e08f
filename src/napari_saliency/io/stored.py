"""What an image file holds, whatever its format."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from napari_saliency.core.types import Array, Shape

ORIENTATION_TAG = 274


@dataclass(frozen=True)
class AxisScale:
    """Where the pixels lie along one axis."""

    scale: float = 1.0
    offset: float = 0.0
    unit: str | None = None


@dataclass(frozen=True, eq=False)
class StoredImage:
    """A file's pixels: in memory if they are few, or else read as they are sliced."""

    levels: list[Any]
    """The image at each resolution, finest first."""
    axes: str | None = None
    """A letter an axis, if the file says: t, z, c, y, x, s for colour, and any other for frames."""
    pixel_aspect: float = 1.0
    calibration: dict[str, AxisScale] = field(default_factory=dict)
    """By axis letter."""


@dataclass(frozen=True)
class RawArray:
    """Uncompressed values in a file.

    Each slice maps the file anew, because pages of a lasting map would count as memory in use.
    """

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    order: Literal["C", "F"] = "C"

    def __getitem__(self, key: Any) -> Array:
        mapped = np.memmap(self.path, self.dtype, "r", self.offset, self.shape, self.order)
        return np.array(mapped[key], self.dtype.newbyteorder("="))


def upright(pixels: Array, orientation: object, rows: int = 0, columns: int = 1) -> Array:
    """Undo an EXIF or TIFF orientation, 1 to 8, on the axes ``rows`` and ``columns``."""
    if is_sideways(orientation):
        pixels = pixels.swapaxes(rows, columns)
    if orientation in (2, 3, 6, 7):
        pixels = np.flip(pixels, columns)
    if orientation in (3, 4, 7, 8):
        pixels = np.flip(pixels, rows)
    return np.ascontiguousarray(pixels)


def upright_shape(shape: Shape, orientation: object) -> Shape:
    """Return the rows and columns that :func:`upright` gives."""
    return (shape[1], shape[0]) if is_sideways(orientation) else shape


def is_sideways(orientation: object) -> bool:
    """Say whether an orientation exchanges rows and columns."""
    return orientation in (5, 6, 7, 8)
