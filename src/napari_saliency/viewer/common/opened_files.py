"""Files that napari's reader gets wrong: it takes CMYK for RGBA, and ignores EXIF rotation."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import PIL.Image
from napari.layers import Image
from napari.utils.notifications import show_warning
from napari_builtins.io import imread

from napari_saliency.core.errors import SaliencyError
from napari_saliency.io.files import read_image, reading
from napari_saliency.io.stored import ORIENTATION_TAG, upright

_OPPOSITE_TURNS = {6: 8, 8: 6}
"""Every other orientation undoes itself."""


class Opened(NamedTuple):
    """What a layer's file says about its data."""

    data: Any
    pixels: Any
    """The data in its true colours."""
    complaint: str = ""
    """What to tell the user, if the picture is not upright."""


_OPENED: WeakKeyDictionary[Image, Opened] = WeakKeyDictionary()


def opened(layer: Image) -> Opened:
    """Check a layer against its file, and warn of a misreading, once for each array it holds."""
    if layer not in _OPENED or _OPENED[layer].data is not layer.data:
        _OPENED[layer] = Opened(layer.data, layer.data)
        if layer.source.path and isinstance(layer.data, np.ndarray):
            # A file that has gone, or that is no common picture, has nothing to add.
            with suppress(SaliencyError), reading(layer.source.path):
                _OPENED[layer] = _check(layer, layer.source.path)
    return _OPENED[layer]


def _check(layer: Image, path: str) -> Opened:
    data: Any = layer.data
    with (
        warnings.catch_warnings(action="ignore", category=PIL.Image.DecompressionBombWarning),
        PIL.Image.open(path) as picture,
    ):
        # PNG's own getexif would decode the pixels first.
        inks, turn = (
            picture.mode == "CMYK",
            PIL.Image.Image.getexif(picture).get(ORIENTATION_TAG, 1),
        )
    turned = turn in range(2, 9)
    if not (inks or turned) or not np.array_equal(imread(path), data):
        return Opened(data, data)
    pixels, complaint = data, ""
    if inks:
        pixels = upright(read_image(path), _OPPOSITE_TURNS.get(turn, turn))
        show_warning(
            f"{layer.name} is CMYK, which napari draws wrongly. Its true colours are used."
        )
    if turned:
        complaint = (
            f"{layer.name} is not upright, as napari ignores its file's EXIF rotation. "
            "Open an upright copy, or add napari_saliency.read_image(path) as a layer."
        )
        show_warning(complaint)
    return Opened(data, pixels, complaint)
