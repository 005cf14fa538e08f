"""Matching colours, whatever their shapes: those of areas, and the hues of thin ink."""

import numpy as np
from skimage.color import rgb2lab

from napari_saliency.cliques.frames import BLACK, Frames, blur, dilate, lengths, mix, spread
from napari_saliency.cliques.graph import Search
from napari_saliency.cliques.scale import MOST_REPEATS, SCENE_RADIUS, Scale
from napari_saliency.cliques.settings import NEGLIGIBLE, Settings
from napari_saliency.cliques.squares import (
    Squares,
    match_squares,
    unmatched_share,
    usual_miss,
)
from napari_saliency.core.types import Array


def cielab(planes: Array, is_rgb: bool) -> Array:
    """Return (frames, channels, rows, columns) planes in the units of δ, where white is 100."""
    if not is_rgb:
        return 100 * planes
    return np.ascontiguousarray(rgb2lab(planes.clip(0, 1), channel_axis=1), np.float32)


def match_colours(frames: Frames, scale: Scale, settings: Settings) -> Search:
    """Find the areas whose colour is rare."""
    zoom, gap = _lattice(frames, scale)
    values = cielab(frames.planes(zoom), frames.is_rgb)
    # On an edge, a colour is a chance mixture, and as uncertain as its neighbours are different.
    doubt = lengths(dilate(values) + dilate(-values))
    inside = frames.inside(doubt.shape[1:])
    places = np.argwhere(inside)[np.argsort(doubt[inside], kind="stable")]
    firsts, bins = _distinct(values, places, gap / 2, NEGLIGIBLE * settings.delta)
    clear = doubt[*places[firsts].T] < settings.delta
    asked = clear & (places[firsts, 0] < frames.searched)
    # A picture has room for only a few partners that lie so far apart.
    repeats = max(min(scale.repeats, 4, int(inside[0].sum() / gap**2 / 4)), 1)
    queries, enough = places[firsts[asked]], NEGLIGIBLE * settings.delta / 2
    squares = match_squares(
        frames, values, queries, places[firsts], repeats, (gap, gap), settings, enough
    )
    misses = np.zeros(len(firsts))
    misses[asked] = squares.misses if np.isfinite(squares.misses).any() else 0
    misses = np.minimum(misses[bins], 10 * settings.delta) - doubt[*places.T]
    misses[doubt[*places.T] >= settings.delta] = 0
    return _search(
        frames,
        squares,
        places,
        misses.clip(0),
        usual_miss(misses.clip(0), places, gap / 2, inside[: frames.searched].sum()),
        settings,
    )


def match_hues(frames: Frames, scale: Scale, settings: Settings) -> Search:
    """Find the ink whose hue is rare.

    A thin line or a faint stain never shows its full colour. But the direction in which it
    departs from the ground's colour is the same however little of it there is.
    """
    zoom, gap = _lattice(frames, scale)
    values, amounts = _hues(frames, zoom)
    is_ink = amounts > max(np.quantile(amounts[:, ::2, ::2], 0.99) / 4, BLACK)
    supply = np.argwhere(is_ink)
    supply = supply[supply[:, 0] >= frames.has_references]
    order = np.random.default_rng(settings.seed).permutation(len(supply))
    supply = supply[order[: MOST_REPEATS**2]]
    # The fringe of a stroke is tinted by compression and by lenses, so only its core is asked.
    asked = is_ink & (amounts > (1 - NEGLIGIBLE) * dilate(amounts, 2))
    tightest = NEGLIGIBLE * settings.delta
    if len(supply) > 1:
        sample = values[supply[:, 0], :, supply[:, 1], supply[:, 2]]
        # What departs from the ground the other way than most ink, such as a shadow among light
        # things, is a matter of contrast and not of hue.
        asked &= np.einsum("c,fchw->fhw", np.median(sample, axis=0), values) >= 0
        # A difference counts for less in a direction in which the ink varies anyway.
        variances, axes = np.linalg.eigh(np.cov(sample.T))
        shrinking = tightest / np.sqrt(np.maximum(variances, tightest**2))
        values = mix((axes * shrinking @ axes.T).astype(np.float32), values)

    # Each bin is asked through its node with most ink around it, as bare ground has no hue.
    places = np.argwhere(asked[: frames.searched])
    places = places[np.argsort(dilate(-amounts)[*places.T], kind="stable")]
    firsts, bins = _distinct(values, places, gap / 2, tightest)
    # A hue is background if a sixteenth of the ink has it.
    repeats = 1 if frames.has_references else max(len(supply) // MOST_REPEATS, 1)
    squares = match_squares(
        frames, values, places[firsts], supply, repeats, (gap, 0), settings, tightest / 2
    )
    misses, usual = np.where(np.isfinite(squares.misses), squares.misses, 0)[bins], 0.0
    if len(places):  # The hue of ink that is fainter than most is less certain.
        misses *= np.minimum(amounts[*places.T] / np.median(amounts[*places.T]), 1) ** 2
        usual = float(np.quantile(misses, 0.75))
    return _search(frames, squares, places, misses, usual, settings)


def _hues(frames: Frames, zoom: float) -> tuple[Array, Array]:
    """Return which way each node departs from the ground's colour, at length 100, and how far."""
    ink = blur(frames.opponents(zoom), 1)
    inside = frames.inside(ink.shape[2:])
    for planes, within in zip(ink, inside, strict=True):
        if within.any():
            planes -= np.median(planes[:, within][:, ::5], axis=1)[:, None, None]
    amounts = lengths(ink) * inside
    return ink * (100 / np.maximum(amounts, 1e-6)[:, None]), amounts


def _lattice(frames: Frames, scale: Scale) -> tuple[float, float]:
    """Return the zoom that puts 20 nodes across R, within limits, and the nodes to a partner."""
    zoom = min(max(20 / scale.radius, 128 / frames.side), 256 / frames.side, 0.5)
    side = frames.searched_side
    # Partners lie 2 R away, or one side of a large object would match the other.
    # No figure is larger than a third of the picture, and farther than that there is little room.
    return zoom, min(2 * max(SCENE_RADIUS * side, scale.radius), side / 3) * zoom


def _distinct(values: Array, places: Array, cell: float, width: float) -> tuple[Array, Array]:
    """Bin nodes by place and value; return the first node of each bin, and each node's bin."""
    frame, row, column = places.T
    keys = (
        (frame << 32) + ((row // cell).astype(np.int64) << 16) + (column // cell).astype(np.int64)
    )
    for channel in range(values.shape[1]):
        keys = keys * 1009 + np.floor(values[frame, channel, row, column] / width + 0.5).astype(
            np.int64
        )
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _search(
    frames: Frames, squares: Squares, places: Array, misses: Array, usual: float, settings: Settings
) -> Search:
    """Map the misses of some nodes, under a δ of twice the usual miss.

    Among identical items, δ falls to an eighth of ``delta``: under two just noticeable differences.
    """
    searched = places[:, 0] < frames.searched
    places, misses = places[searched], misses[searched]
    tolerance = max(2 * usual, settings.delta / 8)
    unmatched = np.zeros((frames.searched, *squares.values.shape[2:]), np.float32)
    unmatched[*places.T] = unmatched_share(misses / tolerance)
    unmatched = spread(unmatched)
    return squares.search(unmatched, min(tolerance, settings.delta), settings)
