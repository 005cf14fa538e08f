"""A page that is taller than its screen, judged a screenful at a time as it is scrolled."""

import math
from typing import TYPE_CHECKING

import numpy as np

from napari_saliency.core.limits import MAX_SCREENFULS, check_limit
from napari_saliency.core.progress import Progress, heartbeat, tracked
from napari_saliency.core.types import Array
from napari_saliency.io.stack import Stack
from napari_saliency.models.tiles import working_image
from napari_saliency.vision.geometry import Span
from napari_saliency.vision.resample import resize

if TYPE_CHECKING:
    from napari_saliency.models.base import Model

_STEP = 0.25
"""Screenfuls between two positions. Steps this short average the centre prior along the page to
within 2%; half a screen would leave bands of 30%."""


def is_scrolled(screenfuls: float) -> bool:
    """Say whether a picture is at least one step of scrolling taller than its screen."""
    return screenfuls > 1 + _STEP


def respond(
    model: "Model", frame: Stack, span: Span, screenfuls: float, progress: Progress
) -> Array:
    """Return the response to a page, in which each screenful has about the same total.

    The first screenful is seen at rest, so it has the map that it has alone. Further down a
    place passes through every height on the screen, and has the mean of its maps.
    """
    check_limit("The page", round(screenfuls), MAX_SCREENFULS, "screenfuls", "Check the viewing.")
    screen = span[0] / screenfuls, span[1]
    height, width = frame.frame_shape
    rows, columns = model.working_shape((max(1, round(height / screenfuls)), width), screen)
    page = working_image(model, frame, (round(rows * screenfuls), columns), progress)
    tops = np.linspace(0, len(page) - rows, math.ceil((screenfuls - 1) / _STEP) + 1)
    depth = (np.arange(rows, dtype=np.float32)[:, None] + 0.5) / rows
    hann = np.sin(np.pi * depth) ** 2
    total, weight = np.zeros(page.shape[:2], np.float32), np.zeros((len(page), 1), np.float32)
    for done, top in enumerate(tracked(tops.round().astype(int), progress, "Scrolling")):
        report = heartbeat(progress, done, len(tops), "Scrolling")
        response = model.respond(page[top : top + rows], screen, report)
        seen = resize(model.finish(response), (rows, columns))
        if not done:
            first = seen
        total[top : top + rows] += hann * seen
        weight[top : top + rows] += hann
    total /= weight
    total /= total.mean()
    scrolled = np.clip((depth - 1) / _STEP + 1, 0, 1)  # Rises to 1 over the last step to the fold.
    total[:rows] = scrolled * total[:rows] + (1 - scrolled) * first
    return total
