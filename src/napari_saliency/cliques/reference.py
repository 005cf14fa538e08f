"""Matching a picture with good copies of itself, so that what is new or missing pops out."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from napari_saliency.cliques.align import find_periods, shifted
from napari_saliency.cliques.colours import cielab
from napari_saliency.cliques.frames import Frames, blur, dilate, lengths, zoomed
from napari_saliency.cliques.graph import Search
from napari_saliency.cliques.jit import kernel
from napari_saliency.cliques.scale import SCENE_RADIUS
from napari_saliency.cliques.settings import NEGLIGIBLE, Settings
from napari_saliency.cliques.squares import Squares, unmatched_share, usual_miss
from napari_saliency.core.types import Array

_SIDE = 5
"""Nodes along a clique's side: enough to tell a spur on an edge from the edge."""
_SLACK = _SIDE - 1
"""Nodes by which a clique's partner may lie out of place: as far as the two still overlap."""


def match_in_place(frames: Frames, settings: Settings) -> Iterator[Search]:
    """Match each square of the first picture near its own place in aligned references.

    The references' squares are matched in the picture too, or a missing wire would go
    unnoticed. A second, coarser lattice sees faint stains through noise.
    """
    for zoom in (1, 1 / 4):
        values = blur(cielab(frames.planes(zoom), frames.is_rgb), 1)
        if min(values.shape[2:]) >= _SIDE:
            squares, unmatched = _match_level(frames, values, settings)
            yield squares.search(unmatched, settings.delta, settings)


def match_periods(frames: Frames, settings: Settings) -> Search | None:
    """Match a picture that repeats exactly, such as a mesh, with itself some periods away.

    That finds what is missing from it, too. Returns None if it is not periodic.
    """
    if (
        len(frames.pictures) > 1
        or min(frames.shape) < _SIDE
        or not (periods := find_periods(frames))
    ):
        return None
    copies, masks = zip(
        *(shifted(frames.pictures[0], frames.masks[0], one) for one in periods), strict=True
    )
    frames = replace(frames, pictures=[*frames.pictures, *copies], masks=[*frames.masks, *masks])
    values = blur(cielab(frames.planes(1), frames.is_rgb), 1)
    squares, unmatched = _match_level(frames, values, settings)
    partners = (
        squares.partners
        - np.column_stack([np.arange(len(periods)) + 1, periods])[squares.partners[:, 0] - 1]
    )
    squares = replace(squares, values=values[:1], partners=partners, apart=2 * _SIDE)
    return squares.search(unmatched, settings.delta, settings)


def _match_level(frames: Frames, values: Array, settings: Settings) -> tuple[Squares, Array]:
    half, tightest = _SIDE // 2, NEGLIGIBLE * settings.delta
    centres = np.s_[:, half:-half:2, half:-half:2]
    # A square that reaches outside a picture or its mask has nothing to be compared with.
    valid = ~frames.near_border(values.shape[2:], half + _SLACK)[centres]
    misses = np.zeros((2, len(values) - 1, *valid.shape[1:]), np.float32)
    shifts = np.zeros((*misses.shape, 2), np.int64)
    for index, reference in enumerate(values[1:]):
        for way, pair in enumerate([(values[0], reference), (reference, values[0])]):
            _best_nearby(*pair, _SIDE, _SLACK, tightest / 2, misses[way, index], shifts[way, index])
    misses = np.where(valid[0] & valid[1:], misses.max(axis=0), np.inf)
    best = misses.argmin(axis=0)
    places = np.argwhere(np.isfinite(misses).any(axis=0))
    chosen = best[*places.T], *places.T
    corners = np.column_stack([np.zeros(len(places), int), 2 * places])
    partners = np.column_stack([chosen[0] + 1, 2 * places + shifts[0][chosen]])

    # An edge masks differences as far from it as a partner may be out of place.
    highest, lowest = (
        dilate(dilate(sign * values, half)[:, *centres], _SLACK // 2) for sign in (1, -1)
    )
    contrast = lengths(highest + lowest)
    doubt = NEGLIGIBLE * np.maximum(contrast[0], contrast[1:])[chosen]
    cell = SCENE_RADIUS * math.sqrt(values[0, 0].size)
    usual = usual_miss((misses[chosen] - doubt).clip(0), corners, cell, 4 * len(places))
    # However much of a part is ruined, that does not become usual.
    tolerance = np.clip(2 * usual, tightest, settings.delta / 2)
    unmatched = np.zeros((1, *zoomed(values.shape[2:], 0.5)), np.float32)
    unmatched[0, *(places + half // 2).T] = unmatched_share(
        misses[chosen] / np.maximum(tolerance, doubt)
    )
    # Plain squares match anything, so only those with structure are listed, side by side.
    listed = (doubt > tightest / 2) & ~(places % (half + 1)).any(axis=1)
    squares = Squares(values, corners[listed], partners[listed], misses[chosen][listed], _SIDE, 0)
    return squares, unmatched


@kernel
def _best_nearby(
    first: Array, second: Array, side: int, slack: int, enough: float, misses: Array, shifts: Array
) -> None:
    """For every other square of ``first``, find the best shift into ``second`` and its miss."""
    channels, rows, columns = first.shape
    for row in range(misses.shape[0]):
        for column in range(misses.shape[1]):
            top, left, least = 2 * row, 2 * column, np.inf
            for vertical in range(2 * slack + 1):
                down = (vertical + 1) // 2 * (1 if vertical % 2 else -1)  # 0, 1, -1, 2, ...
                for horizontal in range(2 * slack + 1):
                    right = (horizontal + 1) // 2 * (1 if horizontal % 2 else -1)
                    if not (0 <= top + down <= rows - side and 0 <= left + right <= columns - side):
                        continue
                    squares = 0.0
                    for y in range(top, top + side):
                        for channel in range(channels):
                            for x in range(left, left + side):
                                squares += (
                                    first[channel, y, x] - second[channel, y + down, x + right]
                                ) ** 2
                        if squares >= least:
                            break
                    if squares < least:
                        least, shifts[row, column, 0], shifts[row, column, 1] = squares, down, right
                    if least < (enough * side) ** 2:
                        break
                if least < (enough * side) ** 2:
                    break
            misses[row, column] = math.sqrt(least) / side
