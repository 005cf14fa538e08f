"""From any pixel type to floating-point RGB between 0 and 1."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.limits import MAX_PIXELS, check_limit
from napari_saliency.core.types import Array, Shape
from napari_saliency.io.files import as_pixels
from napari_saliency.vision.resample import resize

Levels = tuple[float, float]
"""The values that stand for black and for white."""

_GLARE = 0.001
"""The share of a picture's values that may be brighter than white."""
_OVERSHOOT = 1.25
"""Resampled floating-point pictures pass their full scale a little."""
_DIM = 0.1
"""Floating-point values that all lie under this share of a full scale are not on that scale."""
_MOSTLY_CLEAR = 0.7
"""One colour with less transparency than this is a field with holes, and no artwork."""
_ONE_COLOUR = 0.02
"""The share of white by which rounding may spread one colour."""


def check_image(image: ArrayLike) -> Array:
    """Return one grey, RGB or RGBA picture as an array, or say why it is none."""
    array = np.asarray(as_pixels(image))
    if array.dtype.kind not in "buif":
        raise SaliencyError(f"An image must hold real numbers, not {array.dtype}.")
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (1, 3, 4)):
        raise SaliencyError(
            f"An image must be (rows, columns) or (rows, columns, 3 or 4), not {array.shape}."
        )
    if array.size == 0:
        raise SaliencyError(f"The image is empty: its shape is {array.shape}.")
    check_limit("The image", array.shape[0] * array.shape[1], MAX_PIXELS, "pixels")
    return array


def shrink(image: ArrayLike, shape: Shape) -> Array:
    """Resize a picture to ``(*shape, 3)`` in its own units, from its visible pixels alone.

    Pixels that are not finite, or more transparent than opaque, are left out. The
    result is NaN where nothing else remains. A :class:`Silhouette` gets a background.
    """
    colour, hidden = _colour_and_hidden(check_image(image))
    small = resize(colour, shape) if hidden is None else _resize_visible(colour, hidden, shape)
    return np.repeat(small, 3, axis=2) if small.shape[2] == 1 else small


def measure_levels(rgb: Array) -> Levels:
    """Return black (zero, or the lowest value of signed data) and white (the highest value)."""
    black, white = np.fmin.reduce(rgb, axis=None), np.fmax.reduce(rgb, axis=None)
    return (0.0, 0.0) if np.isnan(white) else (min(float(black), 0.0), float(white))


def adaptation_levels(rgb: Array) -> Levels:
    """Return :func:`measure_levels`, with white at most twice the 99.9th percentile.

    A few hot pixels would otherwise turn the rest of a dim picture black.
    """
    black, white = measure_levels(rgb)
    few = int(_GLARE * rgb.size)
    if np.count_nonzero(rgb > (black + white) / 2) > few:
        return black, white
    values = rgb[~np.isnan(rgb)]
    bright = float(np.quantile(values, 1 - _GLARE)) if len(values) else black
    return black, min(white, 2 * bright - black) if bright > black else white


def adapt(rgb: Array, levels: Levels | None = None) -> Array:
    """Scale the result of :func:`shrink` to float32 from 0 to 1, and fill its NaNs smoothly.

    Notes
    -----
    By default white follows the picture's brightest values, as the eye adapts to the
    light level. A picture then gives one result whatever its bit depth or exposure.
    """
    black, white = levels or adaptation_levels(rgb)
    scaled = (rgb - black) / ((white - black) or 1)
    return fill_holes(np.clip(scaled, 0, 1, out=scaled).astype(np.float32, copy=False))


def prepare(image: ArrayLike, shape: Shape) -> Array:
    """Return a picture as models see it: ``(*shape, 3)`` float32, its brightest value 1."""
    return adapt(shrink(image, shape))


def screen_levels(pictures: Iterable[Array], dtype: np.dtype) -> Levels:
    """Return the black and white with which a screen shows ``pictures``, stored as ``dtype``.

    White is 255 for uint8, whose pictures are not looked at. For other integers it is the
    next ``2**n - 1`` that holds the data, and at least 255 unless that is all 0 and 1.
    Floats are on the scale of 1, or else as integers are, unless they would fill under
    a tenth of that scale: then their highest value is white.

    Examples
    --------
    >>> screen_levels([np.array([[0, 4200]])], np.dtype(np.uint16))
    (0.0, 8191.0)
    """
    if dtype == np.uint8:
        return 0.0, 255.0
    black, white = measure_levels(np.array([measure_levels(_visible(one)) for one in pictures]))
    extent, is_float = white - black, dtype.kind == "f"
    slack = _OVERSHOOT if is_float else 1.001  # A reduced copy has rounding errors.
    full = next((scale for scale in (1, 255) if extent <= scale * slack), None)
    full = full or 2 ** round(extent).bit_length() - 1
    if is_float and 0 < extent < _DIM * full:
        return black, white
    return black, max(black + full, white)


def to_rgb(image: ArrayLike, levels: Levels | None = None) -> Array:
    """Return a picture as a screen shows it: ``(H, W, 3)`` float32, black 0 and white 1.

    ``levels`` are the values of black and white; by default its own :func:`screen_levels`.
    """
    array = check_image(image)
    if levels is not None and not -math.inf < levels[0] < levels[1] < math.inf:
        raise SaliencyError(f"levels must be black and a higher white, not {levels}.")
    rgb = shrink(array, (array.shape[0], array.shape[1]))
    return adapt(rgb, levels or screen_levels([array], array.dtype))


def _visible(picture: Array) -> Array:
    """Return a picture's colours, with NaN where they are hidden."""
    colour, hidden = _colour_and_hidden(picture)
    return colour if hidden is None else np.where(hidden, np.float32(np.nan), colour)


def _colour_and_hidden(picture: Array) -> tuple[Array, Array | None]:
    pixels = np.atleast_3d(picture)
    hidden = hidden_pixels(pixels)
    if hidden is not None and pixels.shape[2] == 4 and hidden.mean() > _MOSTLY_CLEAR:
        opaque = float(np.fmax.reduce(pixels[..., 3], axis=None))
        if silhouette := find_silhouette([pixels], opaque):
            return silhouette.paint(pixels), None
    return pixels[..., :3], hidden


class Silhouette(NamedTuple):
    """Artwork of one colour on a mostly transparent canvas, whose outline is all there is."""

    ink: Array
    ground: float
    """White, or black under light ink."""
    opaque: float

    def paint(self, pixels: Array) -> Array:
        """Lay RGBA pixels of the artwork on its ground."""
        cover = np.nan_to_num(pixels[..., 3:] / np.float32(self.opaque)).clip(0, 1)
        return self.ground + (self.ink - self.ground) * cover


def find_silhouette(blocks: Iterable[Array], opaque: float) -> Silhouette | None:
    """Return the silhouette that an RGBA picture is, reading its blocks up to a second colour."""
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    clear, total, white = 0, 0, opaque
    for pixels in blocks:
        alpha = pixels[..., 3]
        clear, total = clear + int(np.count_nonzero(alpha <= opaque / 2)), total + alpha.size
        shown = (alpha > opaque / 2) & np.isfinite(pixels).all(axis=2)
        if len(colours := pixels[shown][:, :3]):
            low, high = np.minimum(low, colours.min(axis=0)), np.maximum(high, colours.max(axis=0))
            white = max(opaque, screen_levels([high[None]], pixels.dtype)[1])
            if (high - low).max() > _ONE_COLOUR * white:
                return None
    if clear <= _MOSTLY_CLEAR * total or np.isinf(low).any():
        return None
    return Silhouette(low.astype(np.float32), white if low.mean() < white / 2 else 0.0, opaque)


def fill_holes(image: Array) -> Array:
    """Continue the finite pixels into the others, from coarse to fine, so that no edge appears."""
    known = np.isfinite(image)
    if known.all():
        return image
    if not known.any():
        return np.zeros_like(image)
    rows, columns = image.shape[:2]
    coarse = _resize_visible(image, ~known, ((rows + 1) // 2, (columns + 1) // 2))
    return np.where(known, image, resize(fill_holes(coarse), (rows, columns)))


def _resize_visible(image: Array, hidden: Array, shape: Shape) -> Array:
    with np.errstate(invalid="ignore"):
        return resize(np.where(hidden, 0, image), shape) / resize(~hidden, shape)


def hidden_pixels(pixels: Array, opaque: float | None = None) -> Array | None:
    """Mark the ``(H, W, C)`` pixels that are not finite or under half of ``opaque``, if any are.

    ``opaque`` is the picture's highest alpha, and need only be given for a part of one.
    """
    hidden: Any = None
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        hidden = ~np.isfinite(pixels).all(axis=2, keepdims=True)
    if pixels.shape[2] == 4:
        alpha = pixels[..., 3:]
        clear = alpha <= (np.fmax.reduce(alpha, axis=None) if opaque is None else opaque) / 2
        if clear.any():
            hidden = clear if hidden is None else hidden | clear
    return hidden
