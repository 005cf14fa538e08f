"""Matching spots and lines by their contrast with their surroundings, at every scale.

At the scale at which a weave blurs away, a flaw in it is a spot that nothing else matches.
Contrast is unaffected by uneven light, and says nothing of shape.
"""

import math
from collections.abc import Iterator

import numpy as np

from napari_saliency.cliques.edges import FAINTEST
from napari_saliency.cliques.frames import (
    BLACK,
    Frames,
    blur,
    dilate,
    lengths,
    resize_planes,
    spread,
    zoomed,
)
from napari_saliency.cliques.graph import Search
from napari_saliency.cliques.jit import kernel
from napari_saliency.cliques.propose import spread_out
from napari_saliency.cliques.scale import SCENE_RADIUS, Scale
from napari_saliency.cliques.settings import NEGLIGIBLE, WEBER, Settings
from napari_saliency.cliques.squares import match_squares, unmatched_share, usual_miss
from napari_saliency.core.types import Array

_SURROUND = 3
"""Nodes from the centre of a spot to its surroundings, beyond the reach of the blur."""
_CHANCE = 1.1
"""δ is widened by this, or the strongest of the many spots in gravel or grass would be marked."""


def match_contrasts(frames: Frames, scale: Scale, settings: Settings) -> Iterator[Search]:
    """Search each level of a Gaussian pyramid, from half the picture's resolution down."""
    level = frames.opponents(0.5)
    detail, ground = np.zeros_like(level[:, 0]), _plain_ground(level) if scale.has_figures else None
    # On the coarsest lattice, the surroundings of a spot reach as far as a scene's R.
    while math.sqrt(level.shape[2] * level.shape[3]) >= _SURROUND / SCENE_RADIUS:
        smooth = blur(level, 1)
        detail = blur(np.maximum(detail, lengths(level - smooth)), 2)
        yield _match_level(frames, scale, settings, smooth, detail, ground)
        half = zoomed(level.shape[2:], 0.5)
        level, detail = resize_planes(smooth, half), resize_planes(detail, half)


def _plain_ground(level: Array) -> Array | None:
    """Return (frames, channels) the colour of the ground, if most of each picture has that."""
    sample = level[..., ::4, ::4]
    ground = np.median(sample, axis=(2, 3), keepdims=True)
    return ground[..., 0, 0] if np.median(lengths(sample - ground)) < BLACK else None


def _match_level(
    frames: Frames,
    scale: Scale,
    settings: Settings,
    smooth: Array,
    detail: Array,
    ground: Array | None,
) -> Search:
    """Search one level."""
    contrast = np.zeros_like(smooth)
    _contrast(smooth, contrast, _SURROUND)
    inside = frames.inside(smooth.shape[2:])
    strength = lengths(contrast) * inside
    zoom = math.sqrt(inside[0].size) / frames.side
    # Partners lie so far apart that one long thread cannot supply enough of them.
    least = SCENE_RADIUS * frames.searched_side
    gap = max(min(max(scale.radius, least), 2 * least) * zoom, 2 * _SURROUND - 1)
    repeats = max(min(scale.repeats, int(inside[0].sum() / gap**2 / 4)), 1)
    is_peak = (strength == dilate(strength)) & (strength > FAINTEST / 4)
    usual, tolerance = _tolerance(frames, strength, is_peak, detail, gap, repeats)
    contrast *= Settings.delta / tolerance

    # What is fainter than δ is matched by any plain area.
    visible = strength > tolerance * settings.delta / Settings.delta
    queries = np.argwhere((visible & (is_peak | (strength > usual)))[: frames.searched])
    supply = np.argwhere(visible | (is_peak & (strength > tolerance / 2)))
    squares = match_squares(
        frames, contrast, queries, supply, repeats, (gap, gap), settings, settings.delta / 2
    )
    misses = np.minimum(squares.misses, strength[*queries.T] * Settings.delta / tolerance)
    if ground is not None:  # Ground that shows between two figures is no spot, however narrow.
        frame, row, column = queries.T
        away = smooth[frame, :, row, column] - ground[frame]
        misses *= np.einsum("nc,nc->n", away, contrast[frame, :, row, column]) > 0
    unmatched = np.zeros_like(strength[: frames.searched])
    typical = usual_miss(misses, queries, gap, inside[: frames.searched].sum())
    delta = _CHANCE * max(settings.delta, 2 * typical)
    unmatched[*queries.T] = unmatched_share(misses / delta)
    if zoom > 0.2:
        unmatched = spread(unmatched)
    return squares.search(unmatched, settings.delta, settings)


def _tolerance(
    frames: Frames, strength: Array, is_peak: Array, detail: Array, gap: float, repeats: int
) -> tuple[float, float]:
    """Return the strongest contrast that is background, and the difference that the default δ is.

    That is 30% of the background's contrast, as in Weber's law.
    """
    peaks = np.argwhere(is_peak)
    peaks = peaks[peaks[:, 0] >= frames.has_references]
    peaks = peaks[np.argsort(-strength[*peaks.T], kind="stable")]
    apart = spread_out(peaks[:, 1:].copy(), np.zeros(len(peaks), int), gap, *strength.shape[1:])
    strongest = tuple(peaks[apart][: repeats + 1].T)
    if len(strongest[0]) <= repeats:
        return 0.0, max(FAINTEST / 2, NEGLIGIBLE * float(detail.mean()))
    usual, masked = strength[strongest][-1], NEGLIGIBLE * np.median(detail[strongest])
    return usual, float(max(WEBER * usual, masked, FAINTEST / 2))


@kernel
def _contrast(smooth: Array, contrast: Array, reach: int) -> None:
    """Add up, over four directions, how far each node differs from both of its sides.

    The smaller of the two differences counts, so a step or a slope gives nothing.
    """
    frames, channels, rows, columns = smooth.shape
    diagonal = int(reach / math.sqrt(2) + 0.5)
    sides, padded = (
        np.zeros((2, channels, columns), np.float32),
        np.zeros(columns + 2 * reach, np.float32),
    )
    first_squares, second_squares, products = np.zeros((3, columns), np.float32)
    zero, quarter, tiny = np.float32(0), np.float32(0.25), np.float32(1e-24)
    for frame in range(frames):
        for row in range(rows):
            for down, right in (
                (0, reach),
                (reach, 0),
                (diagonal, diagonal),
                (diagonal, -diagonal),
            ):
                for column in range(columns):
                    first_squares[column] = second_squares[column] = products[column] = 0
                for channel in range(channels):
                    here = smooth[frame, channel, row]
                    for side in range(2):
                        sign = 2 * side - 1
                        source = smooth[frame, channel, min(max(row + sign * down, 0), rows - 1)]
                        middle, shifted = padded[reach:], padded[reach + sign * right :]
                        for column in range(columns):
                            middle[column] = source[column]
                        for column in range(reach):
                            padded[column], middle[columns + column] = source[0], source[-1]
                        difference = sides[side, channel]
                        for column in range(columns):
                            difference[column] = here[column] - shifted[column]
                    first, second = sides[0, channel], sides[1, channel]
                    for column in range(columns):
                        first_squares[column] += first[column] * first[column]
                        second_squares[column] += second[column] * second[column]
                        products[column] += first[column] * second[column]
                for column in range(columns):
                    both = np.sqrt(first_squares[column] * second_squares[column] + tiny)
                    products[column] = quarter * max(products[column] / both, zero)
                for channel in range(channels):
                    first, second = sides[0, channel], sides[1, channel]
                    target = contrast[frame, channel, row]
                    for column in range(columns):
                        one, other = first[column], second[column]
                        smaller = one if first_squares[column] < second_squares[column] else other
                        target[column] += smaller * products[column]
