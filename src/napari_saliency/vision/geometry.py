"""Viewing geometry: how many degrees of visual angle an image spans."""

import math
from dataclasses import dataclass

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Shape

VIEW_DEGREES = 29.0
"""The span of one view: MIT1003's long side, 1024 pixels at about 35 a degree."""

Span = tuple[float, float]
"""Height and width in degrees of visual angle."""


@dataclass(frozen=True)
class Viewing:
    """How an image is seen.

    Parameters
    ----------
    pixels_per_degree
        Along a row. By default the image's long side spans one view of 29 degrees.
    pixel_aspect
        A pixel's height over its width.
    """

    pixels_per_degree: float | None = None
    pixel_aspect: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (math.isfinite(value) and value > 0):
                raise SaliencyError(f"{name} must be a positive number, not {value}.")

    def span(self, shape: tuple[int, ...]) -> Span:
        """Return the degrees spanned by an image whose first two axes are rows and columns."""
        height, width = shape[0] * self.pixel_aspect, shape[1]
        per_degree = self.pixels_per_degree or max(height, width) / VIEW_DEGREES
        return height / per_degree, width / per_degree


DEFAULT_VIEWING = Viewing()


def fit_view(span: Span, view_pixels: int, multiple: int = 1, smallest: int = 16) -> Shape:
    """Return the grid of square pixels that gives one view ``view_pixels`` on its long side.

    An image smaller than a view gets as many pixels as a view, and a larger one
    proportionally more. Each side is rounded to a ``multiple``.
    """
    per_degree = view_pixels / min(max(span), VIEW_DEGREES)
    rows, columns = (max(smallest, round(side * per_degree / multiple) * multiple) for side in span)
    return rows, columns


def has_center(span: Span) -> bool:
    """Say whether an image is taken in around its centre, as a slide or a mosaic is not.

    That holds up to two views across, the span of a wide screen seen from close by.
    """
    return max(span) <= 2 * VIEW_DEGREES
