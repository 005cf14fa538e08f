"""Reading image files."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.types import Array, Shape

IMAGE_SUFFIXES = frozenset({".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})


def list_images(folder: PathLike) -> list[Path]:
    """Return the image files directly in ``folder``, sorted, without hidden ones."""
    paths = Path(folder).iterdir()
    return sorted(p for p in paths if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != ".")


def read_image(path: PathLike) -> Array:
    """Read a file as grey, RGB or RGBA, upright."""
    try:
        with Image.open(path) as picture:
            ImageOps.exif_transpose(picture, in_place=True)
            return np.asarray(picture)
    except OSError as error:
        raise SaliencyError(f"Cannot read the image {path}: {error}") from error


def read_shape(path: PathLike) -> Shape:
    """Return the rows and columns that :func:`read_image` gives, from the header alone."""
    with Image.open(path) as picture:
        return picture.height, picture.width
