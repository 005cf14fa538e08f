"""TIFF files: pictures, stacks and slides."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.types import Array, Shape
from napari_saliency.io.stored import (
    ORIENTATION_TAG,
    RawArray,
    StoredImage,
    upright,
    upright_shape,
)

EAGER_BYTES = 2**27
"""A larger image is left in its file, if its values need no conversion."""

_DIRECT = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)


def tiff_shape(path: Path) -> Shape:
    """Return the upright rows and columns of the first picture."""
    with tifffile.TiffFile(path) as file:
        page = file.series[0].keyframe
        return upright_shape((page.imagelength, page.imagewidth), _orientation(page))


def open_tiff(path: Path) -> StoredImage | None:
    """Open a TIFF; return None if it is in a colour space, such as CMYK, that Pillow converts."""
    with tifffile.TiffFile(path) as file:
        parts = _parts(file)
        series, page = parts[0], parts[0].keyframe
        as_is = page.photometric in _DIRECT or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
        )
        if not as_is and page.photometric not in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE):
            return None
        axes, (across, down) = series.axes.lower(), page.resolution
        aspect = across / down if across > 0 and down > 0 else 1.0
        as_is &= len(parts) == 1 and _orientation(page) == 1 and _samples(page) is None
        if as_is and series.nbytes > EAGER_BYTES:
            return StoredImage([_lazy(path, level) for level in series.levels], axes, aspect)
        count = len(parts) * series.size // page.samplesperpixel
        check_limit("it", count, MAX_PIXELS, "pixels", "Save it as plain grey or RGB, or as zarr.")
        pixels = series.asarray()
        if len(parts) > 1:
            pixels, axes = np.stack([pixels, *(part.asarray() for part in parts[1:])]), "i" + axes
        pixels, axes = _as_colours(pixels, axes, page)
        pixels = upright(pixels, _orientation(page), axes.index("y"), axes.index("x"))
        return StoredImage([pixels], axes, aspect if _orientation(page) < 5 else 1 / aspect)


def _orientation(page: Any) -> int:
    return int(page.tags.valueof(ORIENTATION_TAG, 1))


def _parts(file: Any) -> list[Any]:
    """Return the series that make up the image, without thumbnails and slide labels."""
    # tifffile only logs a chain of pages that breaks off, and gives those before the break.
    end = bytes(file.tiff.offsetsize)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if file.filehandle.read(len(end)) != end or not file.series:
        raise SaliencyError("it is cut short or damaged.")
    first, *others = file.series
    alike = [other for other in others if (other.shape, other.dtype) == (first.shape, first.dtype)]
    unlike = [other for other in others if other not in alike and not other.keyframe.is_reduced]
    if unlike and first.kind in ("generic", "shaped"):
        raise SaliencyError("its pages differ in size or type. Save each as a file of its own.")
    return [first, *alike]


def _samples(page: Any) -> list[int] | None:
    """Return which samples of a pixel make it RGB or RGBA, or None if it is so already."""
    has_alpha = page.extrasamples[:1] in ((EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,))
    if page.samplesperpixel - len(page.extrasamples) == 1:
        return [0, 0, 0, 1] if has_alpha else None
    count = 3 + has_alpha
    return None if count == page.samplesperpixel else list(range(count))


def _as_colours(pixels: Array, axes: str, page: Any) -> tuple[Array, str]:
    if page.photometric == PHOTOMETRIC.PALETTE and "s" not in axes:
        return page.colormap.T[pixels], axes + "s"
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        white = 2**page.bitspersample - 1 if pixels.dtype.kind == "u" else pixels.max()
        pixels = ~pixels if pixels.dtype == bool else white - pixels
    samples = _samples(page)
    return pixels if samples is None else pixels.take(samples, axes.index("s")), axes


def _lazy(path: Path, series: Any) -> Any:
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes > path.stat().st_size:
            raise SaliencyError("it is cut short.")
        dtype = series.dtype.newbyteorder(series.parent.byteorder)
        return RawArray(path, series.dataoffset, series.shape, dtype)
    import zarr

    from napari_saliency.io.tiff_store import WholeTiles

    page = series.keyframe
    piece = math.prod(page.chunks) // page.samplesperpixel
    check_limit("one strip of it", piece, MAX_PIXELS, "pixels", "Save it in tiles.")
    ends = np.add(page.dataoffsets, page.databytecounts)
    if len(ends) < math.prod(page.chunked) or ends.max() > path.stat().st_size:
        raise SaliencyError("it holds fewer pixels than its header says.")
    return zarr.open(WholeTiles(series.aszarr(level=0)), mode="r")
