"""Reading image files."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageSequence, UnidentifiedImageError

from napari_saliency.core.errors import Cancelled, SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.types import Array, Shape
from napari_saliency.io.stored import ORIENTATION_TAG, StoredImage, upright, upright_shape

_TIFF_SUFFIXES = {".btf", ".svs", ".tif", ".tiff"}
_JPEG_SUFFIXES = {".jfif", ".jpe", ".jpeg", ".jpg"}
_OTHER_SUFFIXES = {".avif", ".bmp", ".gif", ".jp2", ".pgm", ".png", ".ppm", ".webp"}
IMAGE_SUFFIXES = frozenset({*_TIFF_SUFFIXES, *_JPEG_SUFFIXES, *_OTHER_SUFFIXES})
UNREADABLE_SUFFIXES = frozenset({".heic", ".heif"})
"""Pictures that a folder may well hold, but that there is no decoder for."""

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PLAIN_MODES = ("1", "L", "I", "I;16", "I;16B", "F", "RGB", "RGBA")
_PNG_DEPTH_BYTE = 24
_PILLOW_LIMIT_LOCK = threading.Lock()


def list_images(folder: PathLike, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> list[Path]:
    """Return the image files directly in ``folder``, sorted, without hidden ones."""
    paths = (p for p in Path(folder).iterdir() if p.suffix.lower() in suffixes)
    return sorted(p for p in paths if p.name[0] != "." and not p.is_dir())


def read_image(path: PathLike) -> Array:
    """Read a file of one picture as grey, RGB or RGBA, upright and at its own bit depth.

    Palette and CMYK pictures become RGB, and any kind of transparency an alpha channel.

    Raises
    ------
    SaliencyError
        If the file is damaged, holds several frames, or has too many pixels.
    """
    stored = open_image(path)
    pixels, axes = stored.levels[0], stored.axes or ""
    sizes = dict(zip(axes, pixels.shape, strict=True))
    own = [axis for axis in axes if axis in "yx" or (axis == "s" and sizes[axis] in (3, 4))]
    with reading(path):
        if (frames := math.prod(pixels.shape) // math.prod(sizes[axis] for axis in own)) > 1:
            raise SaliencyError(f"it holds {frames} frames, not one picture.")
        check_limit("it", sizes["y"] * sizes["x"], MAX_PIXELS, "pixels")
        picture = pixels[tuple(slice(None) if axis in own else 0 for axis in axes)]
        return picture.transpose([own.index(axis) for axis in "yxs" if axis in own])


def read_labels(path: PathLike) -> Array:
    """Read a label image as :func:`read_image` does, but a palette's indices, not its colours."""
    pixels = read_image(path)
    if pixels.ndim == 2:
        return pixels
    with reading(path), _open_header(path) as picture:
        if picture.mode != "P":
            return pixels
        return upright(np.asarray(picture), _orientation(picture))


def as_pixels(image: Any) -> Any:
    """Return what :func:`read_image` gives for a path or a Pillow image; all else as it is."""
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    if isinstance(image, Image.Image):
        orientation = _orientation(image)
        return upright(_pixels(image), orientation)
    return image


def read_shape(path: PathLike) -> Shape:
    """Return the rows and columns that :func:`read_image` gives, from the header alone."""
    with reading(path):
        if _is_tiff(path):
            from napari_saliency.io.tiff import tiff_shape

            return tiff_shape(Path(path))
        with _open_header(path) as picture:
            return upright_shape((picture.height, picture.width), _orientation(picture))


def open_image(path: PathLike) -> StoredImage:
    """Open a file of any number of frames. A large TIFF is read only as it is sliced."""
    with reading(path):
        if _is_tiff(path):
            from napari_saliency.io.tiff import open_tiff

            if stored := open_tiff(Path(path)):
                return stored
        return _read_with_pillow(Path(path))


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into an error that names the file."""
    try:
        yield
    except (Cancelled, MemoryError):
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if isinstance(error, UnidentifiedImageError):
            cause = "it is damaged, or in no known image format."
            if Path(path).suffix.lower() in UNREADABLE_SUFFIXES:
                cause = "HEIC is not supported. Save it as JPEG or PNG."
        raise SaliencyError(f"Cannot read the image {path}: {cause}") from error


def _is_tiff(path: PathLike) -> bool:
    if Path(path).exists() and not Path(path).is_file():
        raise SaliencyError("it is not a file.")
    with Path(path).open("rb") as file:
        return file.read(4) in _TIFF_STARTS


def _open_header(path: PathLike) -> Image.Image:
    """Open a file under our pixel limit, which is above the one that Pillow keeps in a global."""
    with _PILLOW_LIMIT_LOCK:
        saved, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(path)
        finally:
            Image.MAX_IMAGE_PIXELS = saved


def _orientation(picture: Image.Image) -> object:
    # Pillow turns a TIFF itself. PNG's own getexif would decode the pixels first.
    return 1 if picture.format == "TIFF" else Image.Image.getexif(picture).get(ORIENTATION_TAG)


def _read_with_pillow(path: Path) -> StoredImage:
    with _open_header(path) as picture:
        area, advice = picture.width * picture.height, "Save it as tiled TIFF or zarr."
        check_limit("it", area, MAX_PIXELS, "pixels", advice)
        # The further pictures in a camera's JPEG are previews and depth maps.
        count = 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)
        check_limit("it", count * area, MAX_PIXELS, "pixels in all its frames", advice)
        orientation = _orientation(picture)
        if count > 1:
            # The frames of one animation may differ in mode.
            frames = [_pixels(frame, "RGBA") for frame in ImageSequence.Iterator(picture)]
            return StoredImage([upright(np.stack(frames), orientation, 1, 2)], "tyxs")
        pixels = _deep_png(path) if picture.format == "PNG" else None
        pixels = upright(_pixels(picture) if pixels is None else pixels, orientation)
        return StoredImage([pixels], "yxs"[: pixels.ndim])


def _pixels(picture: Image.Image, mode: str | None = None) -> Array:
    if picture.mode == "CMYK" and picture.info.get("icc_profile"):
        from PIL import ImageCms

        inks, screen = io.BytesIO(picture.info["icc_profile"]), ImageCms.createProfile("sRGB")
        picture = ImageCms.profileToProfile(picture, inks, screen, outputMode="RGB") or picture
    if picture.has_transparency_data:
        mode = "RGBA"
    mode = mode or (picture.mode if picture.mode in _PLAIN_MODES else "RGB")
    return np.asarray(picture if picture.mode == mode else picture.convert(mode))


def _deep_png(path: Path) -> Array | None:
    """Decode a 16-bit PNG, whose colours Pillow would cut to 8 bits; return None for others."""
    with path.open("rb") as file:
        if file.read(_PNG_DEPTH_BYTE + 1)[-1] != 16:
            return None
    from imagecodecs import png_decode

    pixels = png_decode(path.read_bytes())
    return pixels[..., [0, 0, 0, 1]] if pixels.shape[2:] == (2,) else pixels
