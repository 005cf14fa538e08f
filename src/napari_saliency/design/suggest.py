"""Guessing a design's regions: its buttons, its pictures and its blocks of text."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.measure import euler_number

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array
from napari_saliency.io.open import open_image, open_picture
from napari_saliency.vision.composite import Backdrop
from napari_saliency.vision.geometry import VIEW_DEGREES, Viewing, ViewingLike
from napari_saliency.vision.windows import Window

REGIONS_PER_SCREEN = 12

_VIEW_PIXELS = 1024
"""Across one view. The lengths below are in these pixels, of which 35 span a degree."""
_MOST_PIXELS = 16_000_000

_EDGE = 24
"""Levels of 255 between neighbours that make an edge: above JPEG's noise, below any print."""
_FLAT = 6
"""Levels by which the pixels of one flat colour differ."""
_RULE_LENGTH = 90
"""A straight edge this long is a rule or a border, and no part of a letter."""
_PAGE_COLOUR_AREA = 0.01
"""The share of a view that a flat patch covers if it is the page or a panel."""
_ACROSS_THE_PAGE = 0.9
"""The share of its width or height that a background reaches; a scroll bar may take the rest."""
_BUTTON_HEIGHTS = (14, 120)
_BUTTON_PROPORTIONS = (1.4, 10.0)
"""Width over height."""
_BUTTON_SQUARENESS = 0.85
"""The share of its box that a button fills; a pill fills at least this much."""
_LABEL_SHARES = (0.03, 0.6)
"""How much of a button its label takes."""
_LABEL_LINES = 2
_OFF_CENTRE = 0.15
"""How far from its middle the label may lie, as a share of its sides."""
_BUTTON_WEIGHT = 8
"""A button is as worth suggesting as another element of so many times its area."""
_COLOUR_STEP = 16
"""One in so many pixels of a patch is enough to tell its colour."""
_PICTURE_SIDE = 45
"""The least side of a picture. No stroke of a headline is this thick."""
_PICTURE_DENSITY = 0.85
"""The share of a picture's pixels, in any square of that side, that have no colour of the page."""
_WORD_GAP, _LINE_GAP = 1.0, 0.9
"""The widest gaps within a block of text, in heights of its letters."""
_SPECK, _TALLEST_LETTER = 3, 60
"""The heights between which a mark counts as a letter of its size."""
_EDGE_SPACINGS = 7
"""A letter is at most so many times as tall as its edges lie apart."""
_MENU_HEIGHT, _MENU_GAP = 22, 50
_SMALLEST_TEXT = (6, 24)
"""Height and width."""
_PADDING = 3
_MOSTLY = 0.6
"""The share from which a patch counts as one colour, or a box as part of others."""


def suggest_regions(
    image: Any,
    count: int | None = None,
    *,
    viewing: ViewingLike = None,
    pixels_per_degree: float | None = None,
    backdrop: Backdrop = None,
    progress: Progress = silent,
) -> dict[str, Array]:
    """Suggest boxes around a design's buttons, pictures and blocks of text, for you to edit.

    Parameters
    ----------
    image
        One picture, in any form that :func:`open_image` takes.
    count
        The most regions to return; by default 12 for each screenful. Buttons and the largest
        of the others are kept.
    viewing, pixels_per_degree, backdrop, progress
        As for :func:`saliency_map`.

    Returns
    -------
    dict
        Four ``(row, column)`` corners by name ("Button 1", "Picture 1", "Text 1"), each kind
        from the top down.
        :func:`measure_regions`, :func:`analyse_design` and :func:`report` take it.

    Notes
    -----
    A button is a small flat box with a label inside. A picture is a solid area that has none of
    the page's flat colours. The edges that remain are joined into text where the gaps between
    them are no wider than they are tall. Nothing is read, and the saliency map plays no part.

    Examples
    --------
    >>> from skimage import data
    >>> page = np.full((600, 1000, 3), 255, np.uint8)
    >>> page[100:400, 500:951] = data.chelsea()
    >>> list(suggest_regions(page))
    ['Picture 1']
    """
    if count is not None and count < 0:
        raise SaliencyError(f"count must be 0 or more, not {count}.")
    seen = Viewing.of(viewing, pixels_per_degree)
    frame = open_picture(open_image(image, viewing=seen, backdrop=backdrop))
    span, screenfuls = np.array(frame.span), max(1, frame.viewing.screenfuls(frame.frame_shape))
    size = span * _VIEW_PIXELS / min(max(span[0] / screenfuls, span[1]), VIEW_DEGREES)
    size = np.round(size * min(1, np.sqrt(_MOST_PIXELS / size.prod()))).clip(1).astype(int)
    rgb = (frame.rgb((int(size[0]), int(size[1])), progress=progress) * 255 + 0.5).astype(np.uint8)
    count = round(REGIONS_PER_SCREEN * screenfuls) if count is None else count
    found = _choose(_find_elements(rgb, progress), size, count)
    regions, numbers = {}, Counter[str]()
    found.sort(key=lambda one: (one[0], one[1][0].start, one[1][1].start))
    for kind, (rows, columns) in found:
        numbers[kind] += 1
        corners = [(rows.start, columns.start), (rows.start, columns.stop)]
        corners += [(rows.stop, columns.stop), (rows.stop, columns.start)]
        regions[f"{kind} {numbers[kind]}"] = np.round(corners * (frame.frame_shape / size)) - 0.5
    return regions


def _find_elements(rgb: Array, progress: Progress) -> list[tuple[str, Window]]:
    """Return the kind and the box of everything on a page."""
    progress(0, 3, "Looking for buttons")
    contrast = _contrast(rgb)
    edges, patches = contrast > _EDGE, ndimage.label(contrast <= _FLAT)[0]
    buttons = list(_find_buttons(edges))
    progress(1, 3, "Looking for pictures")
    is_page = _page_pixels(rgb, patches)
    pictures = [box for box in _find_pictures(is_page) if not _is_any_of(box, buttons)]
    progress(2, 3, "Looking for text")
    for box in [*buttons, *pictures]:
        edges[_grown(box, _PADDING, _PADDING)] = False
    boxes = {"Button": buttons, "Picture": pictures, "Text": _find_text(edges)}
    return [(kind, box) for kind, found in boxes.items() for box in found]


def _contrast(rgb: Array) -> Array:
    """Return each pixel's largest difference from its neighbour below or to the right."""
    contrast = np.zeros(rgb.shape[:2], np.int16)
    for channel in np.moveaxis(rgb, 2, 0).astype(np.int16, order="C"):
        np.maximum(contrast[:-1], np.abs(np.diff(channel, axis=0)), out=contrast[:-1])
        np.maximum(contrast[:, :-1], np.abs(np.diff(channel, axis=1)), out=contrast[:, :-1])
    return contrast


def _find_buttons(edges: Array) -> Iterator[Window]:
    """Yield the small boxes that an edge encloses, and that have a label in their middle."""
    fills = ndimage.label(~edges)[0]
    for label, box in enumerate(ndimage.find_objects(fills), 1):
        height, width = fills[box].shape
        if not (_within(height, _BUTTON_HEIGHTS) and _within(width / height, _BUTTON_PROPORTIONS)):
            continue
        fill = fills[box] == label
        solid = ndimage.binary_fill_holes(fill)
        writing = solid & ~fill
        if solid.mean() >= _BUTTON_SQUARENESS and _within(writing.mean(), _LABEL_SHARES):
            middle = np.divide(ndimage.center_of_mass(writing), writing.shape)
            lines = ndimage.label(writing.any(axis=1))[1]
            if (np.abs(middle - 0.5) < _OFF_CENTRE).all() and lines <= _LABEL_LINES:
                yield _grown(box, _PADDING, _PADDING)


def _find_pictures(is_page: Array) -> Iterator[Window]:
    """Yield the solid areas that are no part of the page. Those that overlap are one."""
    density = ndimage.uniform_filter(np.float32(~is_page), _PICTURE_SIDE, mode="constant")
    solid = np.zeros_like(is_page)
    for core in ndimage.find_objects(ndimage.label(density > _PICTURE_DENSITY)[0]):
        solid[_trimmed(_grown(core, _PICTURE_SIDE // 2, _PICTURE_SIDE // 2), ~is_page)] = True
    yield from ndimage.find_objects(ndimage.label(solid)[0])


def _page_pixels(rgb: Array, patches: Array) -> Array:
    """Return where the page shows: the colours of its large flat patches, and any gradient."""
    is_page, colours = np.zeros(patches.shape, bool), set()
    areas, boxes = np.bincount(patches.ravel())[1:], ndimage.find_objects(patches)
    for index in np.flatnonzero(areas > _PAGE_COLOUR_AREA * _VIEW_PIXELS**2):
        box = boxes[index]
        patch = patches[box] == index + 1
        own = rgb[box][patch][::_COLOUR_STEP]
        colour = np.median(own, axis=0)
        # A photograph's sky is smooth too, but it does not run from side to side of the page.
        is_background = np.divide(patch.shape, patches.shape).max() > _ACROSS_THE_PAGE
        if is_background:
            is_page[box] |= patch
        is_flat = (np.abs(own - colour).max(axis=1) <= _FLAT).mean() > _MOSTLY
        # A panel has something on it, and a flat shape in an illustration has not.
        if is_flat and (is_background or euler_number(patch) < 1):
            colours.add(tuple(colour.astype(int).tolist()))
    channels = np.moveaxis(rgb, 2, 0).astype(np.int16, order="C")
    for colour in colours:
        differences = np.abs(channels - np.array(colour, np.int16)[:, None, None])
        is_page |= differences.max(axis=0) <= 2 * _FLAT
    return is_page


def _find_text(edges: Array) -> Iterator[Window]:
    """Yield the blocks that letters form, once rules and borders are taken away."""
    rules = np.zeros_like(edges)
    for axis in (0, 1):
        straight = ndimage.minimum_filter1d(edges, _RULE_LENGTH + 1, axis)
        rules |= ndimage.maximum_filter1d(straight, _RULE_LENGTH + 1, axis)
    letters = ndimage.label(edges & ~rules, np.ones((3, 3)))[0]
    reach, ink = np.zeros_like(edges), np.zeros_like(edges)
    areas = np.bincount(letters.ravel())[1:]
    for box, area in zip(ndimage.find_objects(letters), areas, strict=True):
        height, width = letters[box].shape
        if min(height, width) > 1 and height > _SPECK:
            # Small letters that touch make a tall mark too, but its edges lie close together.
            size = min(height, _TALLEST_LETTER, _EDGE_SPACINGS * height * width / area)
            reach[_grown(box, round(size * _LINE_GAP / 2), round(size * _WORD_GAP / 2))] = True
            ink[box] = True
    blocks = filter(None, ndimage.find_objects(ndimage.label(reach & ~rules)[0] * ink))
    for box in _join_menus(blocks):
        if np.greater_equal(ink[box].shape, _SMALLEST_TEXT).all():
            yield _grown(box, _PADDING, _PADDING)


def _join_menus(blocks: Iterable[Window]) -> list[Window]:
    """Join single lines of small text that follow each other in a row, as a menu's items do."""
    joined: list[Window] = []
    for rows, columns in sorted(blocks, key=lambda box: box[1].start):
        for number, (own_rows, own_columns) in enumerate(joined):
            both = slice(min(rows.start, own_rows.start), max(rows.stop, own_rows.stop))
            gap = columns.start - own_columns.stop
            if both.stop - both.start <= _MENU_HEIGHT and 0 <= gap <= _MENU_GAP:
                joined[number] = both, slice(own_columns.start, columns.stop)
                break
        else:
            joined.append((rows, columns))
    return joined


def _choose(
    elements: list[tuple[str, Window]], size: Array, count: int
) -> list[tuple[str, Window]]:
    """Keep the largest elements, but no text within a larger one. Buttons count as large."""
    taken = np.zeros(size, bool)

    def weight(element: tuple[str, Window]) -> float:
        return taken[element[1]].size * (_BUTTON_WEIGHT if element[0] == "Button" else 1)

    chosen = []
    for kind, box in sorted(elements, key=weight, reverse=True):
        if kind != "Text" or taken[box].mean() < _MOSTLY:
            taken[box] = True
            rows, columns = (slice(*part.indices(n)[:2]) for part, n in zip(box, size, strict=True))
            chosen.append((kind, (rows, columns)))
    return chosen[:count]


def _grown(box: Window, down: int, across: int) -> Window:
    rows, columns = box
    return (
        slice(max(rows.start - down, 0), rows.stop + down),
        slice(max(columns.start - across, 0), columns.stop + across),
    )


def _trimmed(box: Window, mask: Array) -> Window:
    """Return a box without the rows and columns at its sides that hold next to none of a mask."""
    parts = []
    for axis, part in enumerate(box):
        profile = mask[box].mean(axis=1 - axis)
        kept = np.flatnonzero(profile > profile.max() / 4)
        parts.append(slice(part.start + kept[0], part.start + kept[-1] + 1))
    return parts[0], parts[1]


def _is_any_of(box: Window, others: list[Window]) -> bool:
    """Say whether most of a box lies within one of the others."""

    def share_in(other: Window) -> float:
        sides = zip(box, other, strict=True)
        return math.prod(
            max(0, min(a.stop, b.stop) - max(a.start, b.start)) / (a.stop - a.start)
            for a, b in sides
        )

    return any(share_in(other) > _MOSTLY for other in others)


def _within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]
