"""From positions on the screen, or fractions, to pixels of the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Array

PLACEMENTS = {
    "center": "in the middle of the screen, at its own size",
    "fit": "as large as fits, in the middle, keeping its proportions",
    "stretch": "over the whole screen",
    "corner": "at the top left, at its own size, so positions stay as they are",
}
UNITS = ("pixels", "normalized", "percent")
ORIGINS = {
    "top-left": (0, 0, 1),
    "bottom-left": (0, 1, -1),
    "center-up": (0.5, 0.5, -1),
    "center-down": (0.5, 0.5, 1),
}
"""Where each lies, in widths and heights from the top left, and 1 if y points down, else -1."""

Placement = str | Sequence[float]
"""One of :data:`PLACEMENTS`, or the left, top, width and height on the screen, in pixels."""

_ASK_PLACEMENT = f"Give the placement: {', '.join(PLACEMENTS)}, or left, top, width, height."


class UnplacedError(SaliencyError):
    """The file was read, but more must be known to put its positions on an image."""


@dataclass(frozen=True)
class Geometry:
    """What is known at each fixation: (N, 2) arrays of x and y, NaN where it is not."""

    image: Array
    """The size of the image's file."""
    screen: Array
    shown: Array
    """The image's size on the screen."""
    corner: Array
    center: Array


def to_image_pixels(
    positions: Array,
    known: Geometry,
    *,
    on_screen: bool,
    normalized: bool,
    origin: str,
    placement: Placement | None,
) -> tuple[Array, bool]:
    """Return (N, 2) x and y, and whether they are still on the screen, for want of an image."""
    screen = known.screen
    if placement == "stretch" and normalized:
        screen = np.where(np.isnan(screen), known.image, screen)
    if normalized or origin != "top-left":
        extent = screen if on_screen else known.image
        if np.isnan(extent).any():
            raise UnplacedError(_ask_for_extent(normalized, on_screen and placement != "stretch"))
        across, down, sign = ORIGINS[origin]
        positions = positions * (extent if normalized else 1) * (1, sign) + extent * (across, down)
    if not on_screen:
        return positions * np.nan_to_num(known.image / known.shown, nan=1), False
    if placement == "corner":
        return positions, False
    if np.isnan(known.image).any():
        if placement is not None:
            raise UnplacedError("A placement needs the images, or their size.")
        return positions, True
    corner, shown = (
        _stated_box(known) if placement is None else _box(placement, known.image, screen)
    )
    return (positions - corner) * (known.image / shown), False


def parse_size(text: str) -> tuple[float, float]:
    """Return the width and height in text such as ``1920x1080``.

    Examples
    --------
    >>> parse_size("1280 × 1024")
    (1280.0, 1024.0)
    """
    width, height = check_numbers(_words(text), 2, "A size is a width and a height")
    return width, height


def parse_placement(text: str) -> Placement:
    """Return the placement in text such as ``center`` or ``160,120,1600,900``."""
    return check_placement(_words(text) if any(map(str.isdigit, text)) else text.strip().lower())


def check_placement(placement: Placement | Sequence[str]) -> Placement:
    """Return a placement as a name or four floats, or say what is wrong with it."""
    if not isinstance(placement, str):
        return check_numbers(placement, 4, "A placement is a name, or left, top, width and height")
    if placement not in PLACEMENTS:
        raise SaliencyError(f"{placement!r} is not known. {_ASK_PLACEMENT}")
    return placement


def check_numbers(values: Sequence, count: int, meaning: str) -> tuple[float, ...]:
    """Return ``count`` finite numbers, of which the last two are a width and a height."""
    try:
        numbers = () if isinstance(values, str) else tuple(map(float, values))
    except (TypeError, ValueError):
        numbers = ()
    if len(numbers) != count or not all(map(math.isfinite, numbers)) or min(numbers[-2:]) <= 0:
        raise SaliencyError(f"{meaning}, in pixels, not {values!r}.")
    return numbers


def _words(text: str) -> list[str]:
    return text.translate(str.maketrans("xX×,;", "     ")).split()


def _ask_for_extent(normalized: bool, of_screen: bool) -> str:
    how = "are fractions of" if normalized else "count from the bottom or the middle of"
    if not of_screen:
        return f"Positions {how} the image. Give the images, or their size."
    return (
        f"Positions {how} the screen. Give the screen's size, "
        "or the placement 'stretch' if the image filled it."
    )


def _box(placement: Placement, image: Array, screen: Array) -> tuple[Array, Array]:
    """Return the image's corner and size on the screen."""
    if not isinstance(placement, str):
        return np.array(placement[:2]), np.array(placement[2:])
    if np.isnan(screen).any():
        raise UnplacedError(f"The placement {placement!r} needs the screen's size.")
    fitted = image * (screen / image).min(axis=1, keepdims=True)
    shown = {"center": image, "fit": fitted, "stretch": screen}[placement]
    return (screen - shown) / 2, shown


def _stated_box(known: Geometry) -> tuple[Array, Array]:
    """Return the box that the file states, or the only possible one."""
    shown = np.where(np.isnan(known.shown), known.image, known.shown)
    corner = np.where(np.isnan(known.corner), known.center - shown / 2, known.corner)
    # A tracker that gives the image's size but not its place counts from its corner.
    from_corner = ~np.isnan(known.shown) | (known.image == known.screen).all(axis=1, keepdims=True)
    corner = np.where(np.isnan(corner) & from_corner, 0, corner)
    if (unsure := np.isnan(corner).any(axis=1)).any():
        image, screen = (size[unsure.argmax()] for size in (known.image, known.screen))
        if np.isnan(screen).any():
            raise UnplacedError(
                "Positions are on a screen of unknown size, where the image may have been centred "
                "or scaled. Give the screen's size, or the placement 'corner' if it was neither."
            )
        raise UnplacedError(
            f"Positions are on a {screen[0]:g} × {screen[1]:g} screen, "
            f"but the image is {image[0]:g} × {image[1]:g}. {_ASK_PLACEMENT}"
        )
    return corner, shown
