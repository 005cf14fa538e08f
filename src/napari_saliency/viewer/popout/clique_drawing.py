"""Drawing cliques: their edges and gradients, and the partner of the selected one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from napari.layers import Shapes, Vectors
from napari.utils.events import EventEmitter

from napari_saliency.cliques.result import Clique
from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.viewer.common.results import prepare_shapes
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.styles import OVERLAY
from napari_saliency.viewer.popout.walks import covering_walks

MOST_EDGES = 150_000
MOST_CLIQUES = 4_000
"""More than this are not drawn at once: the frame in view comes first, then the largest."""

_CYAN, _FAINT_CYAN = (0, 1, 1, 1), (0, 1, 1, 0.08)
_SELECTED, _PARTNER = "darkorange", "magenta"
_MOST_HIGHLIGHTED = 20
_CLICK_PIXELS = 3


@dataclass(frozen=True, eq=False)
class PlacedClique:
    """A clique on its own frame."""

    clique: Clique
    source: Source

    @cached_property
    def walks(self) -> list[list[int]]:
        """Paths through its nodes that cover its edges."""
        return covering_walks(self.clique.edges)

    @cached_property
    def own_paths(self) -> list[Array]:
        """The edges of the clique, as paths."""
        return self.paths(self.clique.nodes)

    def place(self, points: Array) -> Array:
        """Return the layer coordinates of pixels of the searched picture."""
        return self.source.coordinates(points, reduced=True)

    def paths(self, nodes: Array) -> list[Array]:
        """Return the edges between the clique's nodes, or between their partners, as paths."""
        placed = self.place(nodes)
        return [placed[walk] for walk in self.walks]

    @cached_property
    def gradients(self) -> Array:
        """The gradient at each node that has one, as napari's vectors a pixel long."""
        nodes, directions = self.clique.nodes, self.clique.directions
        tails, heads = self.place(nodes), self.place(nodes + directions)
        return np.stack([tails, heads - tails], axis=1)[directions.any(axis=1)]


class CliqueDrawing:
    """Three layers that show the cliques of one search, and follow the selection.

    It is kept as ``metadata["drawing"]`` of the :attr:`edges` layer, whose features give
    each shape's clique (an index into :attr:`cliques`), size and mode.
    """

    edges: Shapes
    gradients: Vectors
    pair: Shapes

    def __init__(self, source: Source, cliques: Sequence[PlacedClique], radius: float) -> None:
        self.source, self.cliques, self.radius = source, cliques, radius
        self.sizes = np.array([placed.clique.size for placed in cliques], int)
        self.drawn: list[int] = []
        self.selection_changed = EventEmitter(self, "selection_changed")
        self._filter: tuple[int, str | None] = 0, None
        self._index = source.index
        self._crowded = False
        self._width = radius / 36

    def prepare(self, progress: Progress) -> None:
        """Do the slow part of drawing, touching no layer of the viewer."""
        prepare_shapes(progress)
        for number in self._choose():
            progress(0, 0, "Preparing to draw")
            _ = self.cliques[number].own_paths, self.cliques[number].gradients

    def show(self, min_size: int = 0, mode: str | None = None) -> None:
        """Draw the cliques of at least ``min_size`` nodes, of one ``mode`` or of all."""
        self._filter = min_size, mode
        self.drawn = self._choose()
        drawn = [self.cliques[number] for number in self.drawn]
        owners = np.repeat(self.drawn, [len(placed.walks) for placed in drawn]).astype(int)
        modes = np.array([self.cliques[number].clique.mode for number in owners], str)
        # Colour cliques are a mesh over every item, which would hide those of its outline.
        faint = (modes == "colour") & (modes != "colour").any()
        self.edges = self._show_paths(
            "cliques",
            [path for placed in drawn for path in placed.own_paths],
            edge_color=np.where(faint[:, None], _FAINT_CYAN, _CYAN) if drawn else "cyan",
            edge_width=self._width,
            features={
                "clique": owners,
                "size": self.sizes[owners],
                "mode": modes,
            },
        )
        self.gradients = self._show_gradients(drawn)
        previous = self.edges.metadata.get("drawing")
        if previous is not self:
            if previous:
                previous._disconnect()
            self.edges.metadata["drawing"] = self
            self.edges.selected_data.events.items_changed.connect(self._highlight)
            self.edges.mouse_drag_callbacks.append(self._click)
            self.source.viewer.dims.events.point.connect(self._follow_frame)
        self._highlight()

    def select_near(self, place: Array) -> None:
        """Select the largest clique beside a place in the layer's coordinates, or none."""
        plane = np.subtract(self.source.stack.picture_axes[:2], self.source.layer.ndim)
        owners = self.edges.features["clique"].to_numpy()
        distances = np.array(
            [
                np.linalg.norm((path - place)[:, plane], axis=1).min()
                if owner >= 0 and self.cliques[int(owner)].source.index == self._index
                else np.inf
                for path, owner in zip(self.edges.data, owners, strict=True)
            ]
        )
        reach = min(distances.min(initial=np.inf) + self.radius / 10, self.radius / 2)
        # Shapes are in order of size.
        chosen = owners[distances <= reach][:1]
        self.edges.selected_data = set(np.flatnonzero(np.isin(owners, chosen)).tolist())

    @property
    def selected(self) -> list[PlacedClique]:
        """The cliques that the selected shapes belong to."""
        rows = sorted(row for row in self.edges.selected_data if row < len(self.edges.features))
        numbers = self.edges.features["clique"].iloc[rows].dropna().unique()
        return [self.cliques[int(number)] for number in numbers]

    def _choose(self) -> list[int]:
        min_size, mode = self._filter
        wanted = [
            number
            for number in np.argsort(-self.sizes, kind="stable").tolist()
            if self.sizes[number] >= min_size and mode in (None, self.cliques[number].clique.mode)
        ]
        self._crowded = len(self._fitting(wanted)) < len(wanted)
        if self._crowded:
            wanted = [one for one in wanted if self.cliques[one].source.index == self._index]
        return self._fitting(wanted)

    def _fitting(self, numbers: list[int]) -> list[int]:
        """Return as many as may be drawn; joining four nearest makes up to 2.5 edges a node."""
        count = np.searchsorted(2.5 * np.cumsum(self.sizes[numbers]), MOST_EDGES)
        return numbers[: min(max(int(count), 1), MOST_CLIQUES)]

    def _show_gradients(self, drawn: Sequence[PlacedClique]) -> Vectors:
        nothing = self.source.coordinates(np.empty((0, 2, 2)))
        length = self.radius / 16 * self.source.shape[1] / self.source.stack.frame_shape[1]
        vectors = np.concatenate([nothing, *(placed.gradients for placed in drawn)])
        vectors[:, 1] *= length
        return self.source.show(
            "cliques gradients",
            "vectors",
            vectors,
            name=f"{self.source.name}: gradients",
            style={"edge_color": "red", "vector_style": "line", "opacity": 1, **OVERLAY},
            edge_width=self._width / 4,
        )

    def _show_paths(self, title: str, paths: list[Array], **options: Any) -> Shapes:
        return self.source.show(
            f"cliques {title}",
            "shapes",
            [(path, "path") for path in paths],
            name=f"{self.source.name}: {title}",
            style={"opacity": 1, **OVERLAY},
            **options,
        )

    def _highlight(self) -> None:
        paths, colours, captions = [], [], []
        for placed in self.selected[:_MOST_HIGHLIGHTED]:
            size, partner = f"{placed.clique.size} nodes", placed.paths(placed.clique.partners)
            for own, colour, caption in [
                (placed.own_paths, _SELECTED, size),
                (partner, _PARTNER, f"partner: {size}"),
            ]:
                paths += own
                colours += [colour] * len(own)
                captions += [caption, *[""] * (len(own) - 1)]
        if paths or not hasattr(self, "pair") or len(self.pair.data):
            layers = self.source.viewer.layers
            selection = set(layers.selection)
            self.pair = self._show_paths(
                "selected pair",
                paths,
                edge_color=colours or _PARTNER,
                edge_width=1.8 * self._width,
                features={"caption": np.array(captions, str)},
                text={"string": "{caption}", "color": _PARTNER, "anchor": "upper_left", "size": 11},
            )
            layers.selection = selection
        self.selection_changed()

    def _follow_frame(self) -> None:
        layers = self.source.viewer.layers
        if self.edges not in layers or self.source.layer not in layers:
            self._disconnect()
        elif self._index != (index := self.source.moved().index):
            self._index = index
            if self._crowded:
                self.show(*self._filter)

    def _click(self, layer: Shapes, event: Any) -> Iterator[None]:
        """Select on a click that does not pan, as napari's own tool needs an exact hit."""
        start = np.array(event.pos)
        yield
        while event.type == "mouse_move":
            yield
        if layer.mode == "pan_zoom" and np.abs(event.pos - start).max() <= _CLICK_PIXELS:
            self.select_near(layer.world_to_data(event.position))

    def _disconnect(self) -> None:
        if self._click in self.edges.mouse_drag_callbacks:
            self.edges.mouse_drag_callbacks.remove(self._click)
        self.edges.selected_data.events.items_changed.disconnect(self._highlight)
        self.source.viewer.dims.events.point.disconnect(self._follow_frame)
