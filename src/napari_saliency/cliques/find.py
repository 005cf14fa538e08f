"""Finding the cliques of an image, and the map of what they leave unmatched."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from napari_saliency.cliques.graph import Mode, Nodes, Rule
from napari_saliency.cliques.heatmap import combine, find_targets, mode_weight
from napari_saliency.cliques.layout import Layout, find_layout, input_shape
from napari_saliency.cliques.nodes import colour_nodes, edge_nodes
from napari_saliency.cliques.result import Clique, CliqueResult
from napari_saliency.cliques.search import Search, search
from napari_saliency.cliques.settings import Settings
from napari_saliency.cliques.swatches import swatch_delta, swatch_nodes
from napari_saliency.core.progress import Progress, interruptibly, silent
from napari_saliency.core.types import Array
from napari_saliency.io.open import open_image, open_picture
from napari_saliency.vision.geometry import Span
from napari_saliency.vision.resample import resize

_PAPER_MIN_SIZE = 50
_COLOUR_MIN_SIZE = 4


def find_cliques(
    image: ArrayLike,
    *,
    mode: str = Settings.mode,
    delta: float = Settings.delta,
    epsilon1: float = Settings.epsilon1,
    epsilon2: float = Settings.epsilon2,
    radius: float | None = Settings.radius,
    min_size: int | None = Settings.min_size,
    neighbours: int | None = Settings.neighbours,
    seed: int = Settings.seed,
    pixel_aspect: float | None = None,
    progress: Progress = silent,
) -> CliqueResult:
    """Match an image with itself by Stentiford's maximal cliques; what is left pops out.

    Parameters
    ----------
    image
        One grey, RGB or RGBA picture.
    mode
        What a node and its partner must share: gradient direction (``"orientation"``),
        ``"colour"``, or grey level and direction (``"grey"``). ``"auto"`` searches
        colour and, separately, orientation in a display of separate items or grey in
        a photograph. So one feature can pop out, and a conjunction cannot.
    delta
        δ of equation 1, in CIELAB units; black to white is 100. The overall colours of
        items that are nearly all alike are held to as little as 0.4 δ.
    epsilon1
        ε1 of equation 2, in degrees. Directions are multiples of 90, so 90 lets
        adjacent ones match and 180 lets all.
    epsilon2
        ε2 of equation 3, in degrees: how far an edge's slope may differ from its partner's.
    radius
        R of equation 4, in pixels. By default it is a little over an item's diameter,
        or an eighth of a photograph's side.
    min_size
        The fewest nodes of a clique. By default it is the paper's 50, or a third of a
        typical region's nodes if that is less, and 4 for colour.
    neighbours
        Equation 3 binds each node to this many nearest nodes; None binds all pairs.
    seed
        Sets the order in which regions are compared.
    pixel_aspect
        A pixel's height over its width. Lengths are then in pixel widths.

    Returns
    -------
    CliqueResult
        The map as ``.saliency``, the ``.cliques`` that made it and the ``.targets``.

    Examples
    --------
    >>> from napari_saliency.stimuli import search_display
    >>> display = search_display("q_among_o")
    >>> result = find_cliques(display.image)
    >>> len(result.targets), bool(display.target.flat[result.saliency.argmax()])
    (1, True)
    """
    settings = Settings(mode, delta, epsilon1, epsilon2, radius, min_size, neighbours, seed)
    frame = open_picture(open_image(image, pixel_aspect=pixel_aspect))
    shape, span, pixel_aspect = frame.frame_shape, frame.span, frame.viewing.pixel_aspect
    rgb = interruptibly(partial(frame.working, input_shape(shape, span)), progress, "Reading")
    square = shape[0] * pixel_aspect, shape[1]
    scale = max(square) / max(rgb.shape[:2])
    matching = match_picture(rgb, span, settings, progress, scale)

    cliques = []
    for found in matching.searches:
        graph = replace(found.nodes.enlarged(rgb.shape, square), aspect=pixel_aspect)
        rule = replace(found.rule, radius=found.rule.radius * scale, apart=found.rule.apart * scale)
        cliques += [
            Clique(found.mode, share, pairs.T, graph, rule) for pairs, share in found.cliques
        ]
    return CliqueResult(
        resize(matching.saliency, shape),
        tuple(cliques),
        find_targets(matching.saliency, shape),
        matching.layout.radius * scale,
        matching.weights,
    )


@dataclass(frozen=True)
class Matching:
    """The searches of one prepared picture, and their map on a coarse grid."""

    layout: Layout
    searches: list[Search]
    weights: dict[Mode, float]
    saliency: Array


def match_picture(
    rgb: Array, span: Span, settings: Settings, progress: Progress, scale: float = 1.0
) -> Matching:
    """Search a prepared picture, each pixel of which is ``scale`` units of ``settings.radius``."""
    progress(0, 0, "Finding items")
    radius = settings.radius and settings.radius / scale
    layout = interruptibly(partial(find_layout, rgb, span, radius), progress, "Finding items")
    modes: dict[str, list[Mode]] = {
        "auto": ["orientation" if layout.items else "grey", "colour"],
        "orientation": ["orientation"],
        "colour": ["colour"],
        "grey": ["grey"],
    }
    searches = []
    for mode in modes[settings.mode]:
        choose = partial(_nodes_and_rules, rgb, layout, mode, settings)
        for nodes, rule in interruptibly(choose, progress, "Choosing nodes"):
            searches.append(search(mode, nodes, rule, settings.seed, progress))
    weights = [mode_weight(found, layout) if settings.mode == "auto" else 1.0 for found in searches]
    by_mode: dict[Mode, float] = {}
    for found, weight in zip(searches, weights, strict=True):
        by_mode[found.mode] = max(by_mode.get(found.mode, 0.0), weight)
    return Matching(layout, searches, by_mode, combine(rgb, layout, searches, weights))


def _nodes_and_rules(
    rgb: Array, layout: Layout, mode: Mode, settings: Settings
) -> list[tuple[Nodes, Rule]]:
    """Return what to search in one mode: one set of nodes, or several for a display's colours."""
    rule = partial(
        Rule, epsilon1=settings.epsilon1, epsilon2=settings.epsilon2, neighbours=settings.neighbours
    )
    if mode != "colour":
        nodes = edge_nodes(rgb, layout, grey=mode == "grey")
        typical = int(np.median(np.bincount(nodes.regions, minlength=1)))
        min_size = settings.min_size or max(min(_PAPER_MIN_SIZE, typical // 3), 3)
        radius = layout.radius
        return [(nodes, rule(settings.delta, radius=radius, apart=radius, min_size=min_size))]

    min_size = settings.min_size or _COLOUR_MIN_SIZE
    # A clique is one small patch, or the shape of an item would count as colour.
    patch = min(max(math.ceil(1.5 * math.sqrt(min_size)), 3), 12)
    sets = [(colour_nodes(rgb, layout, patch), settings.delta)]
    if layout.items:
        swatches = swatch_nodes(layout.items, rgb.shape, patch)
        sets += [(nodes, swatch_delta(nodes, settings.delta)) for nodes in swatches]
    diagonal = (patch - 1) * math.sqrt(2) + 0.05
    # One side of a large target must not pass for the twin of its other side.
    rule = partial(rule, apart=layout.radius * (1.6 if layout.items else 2.4), min_size=min_size)
    return [
        (nodes, rule(delta, radius=min(diagonal * nodes.step, layout.radius)))
        for nodes, delta in sets
    ]
