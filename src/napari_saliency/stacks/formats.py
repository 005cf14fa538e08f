"""Maps as PNG, TIFF and NumPy files, written a strip at a time."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import atomic_write
from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array, Shape
from napari_saliency.stacks.frame import BLOCK_PIXELS
from napari_saliency.stacks.sources import OpenedImage
from napari_saliency.stacks.stamp import Stamp, stamp_bytes
from napari_saliency.vision.windows import cut, enlarge

PNG_HALF_DENSITY = 8.0
"""The density, in times chance, that a PNG shows as mid-grey."""

_PNG_END_BYTES = 12


@dataclass(frozen=True, eq=False)
class Maps:
    """A source's maps, about to be computed and written."""

    source: OpenedImage
    frames: Iterable[tuple[Array, Progress]]
    """Each frame's map on the model's grid, and the callback for writing it."""
    is_density: bool
    stamp: Stamp

    @property
    def shape(self) -> tuple[int, ...]:
        """Frames, then rows and columns."""
        return *self.source.stack.index_shape, *self.source.stack.frame_shape


def png_levels(values: Array, is_density: bool) -> Array:
    """Return the grey levels of a PNG, which mean the same in every image.

    A density ``d`` becomes ``255 d / (d + 8)``, which no peak can clip, and a share
    ``s`` becomes ``255 s``.

    Examples
    --------
    >>> png_levels(np.array([0, 1, 8, 1000.0]), is_density=True).tolist()
    [0, 28, 128, 253]
    """
    share = values / (values + PNG_HALF_DENSITY) if is_density else np.clip(values, 0, 1)
    share *= 255
    share += 0.5
    return share.astype(np.uint8)


def write_png(path: Path, maps: Maps) -> None:
    """Write one frame as 8-bit grey."""
    from imagecodecs import PNG, png_encode

    if (count := math.prod(maps.shape[:-2])) > 1:
        raise SaliencyError(f"A PNG cannot hold {count} frames. Write tiff, npy or zarr.")
    check_limit("A PNG map", math.prod(maps.shape), MAX_PIXELS, "pixels", "Write zarr.")
    grey = np.concatenate([png_levels(strip, maps.is_density) for strip in _strips(maps)])
    encoded = png_encode(grey, level=1, filter=PNG.FILTER.SUB)
    text = b"tEXt" + stamp_bytes(maps.stamp)
    chunk = (len(text) - 4).to_bytes(4) + text + zlib.crc32(text).to_bytes(4)
    with atomic_write(path) as file:
        file.writelines([encoded[:-_PNG_END_BYTES], chunk, encoded[-_PNG_END_BYTES:]])


def write_tiff(path: Path, maps: Maps) -> None:
    """Write uncompressed float32, a page a frame."""
    import tifffile

    with atomic_write(path) as file:
        # Given no data, tifffile leaves room for it and says where.
        room = tifffile.imwrite(
            file,
            shape=maps.shape,
            dtype=np.float32,
            photometric="minisblack",
            bigtiff=4 * math.prod(maps.shape) > 2**31,
            returnoffset=True,
        )
        assert room is not None
        file.seek(room[0])
        file.writelines(strip.data for strip in _strips(maps))
        file.seek(0, 2)
        file.write(stamp_bytes(maps.stamp))


def write_npy(path: Path, maps: Maps) -> None:
    """Write float32 for ``numpy.load``."""
    header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": maps.shape}
    with atomic_write(path) as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(strip.data for strip in _strips(maps))
        file.write(stamp_bytes(maps.stamp))


def _strips(maps: Maps) -> Iterator[Array]:
    shape: Shape = maps.source.stack.frame_shape
    for values, progress in maps.frames:
        for rows in cut(slice(0, shape[0]), max(1, BLOCK_PIXELS // shape[1])):
            progress(rows.start, shape[0], "Writing")
            yield enlarge(values, shape, (rows, slice(0, shape[1])))
