"""Two images next to each other, under one heatmap and so on one colour scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.types import Array
from napari_saliency.design.checks import Check
from napari_saliency.design.hotspots import HOTSPOT_COUNT
from napari_saliency.models.registry import ModelLike
from napari_saliency.regions.measure import LabelRegions, Regions, compare_regions
from napari_saliency.viewer.common.results import find_result, remove_results, show_result
from napari_saliency.viewer.common.source import Layers, Source
from napari_saliency.viewer.common.styles import HEATMAP, OVERLAY, show_colour_bar
from napari_saliency.viewer.common.z_order import bring_forward
from napari_saliency.viewer.design.regions_layers import (
    CAPTION_STYLE,
    HOTSPOT_STYLE,
    REGION_COLOUR,
    check_source,
)
from napari_saliency.viewer.design.regions_source import regions_in_view
from napari_saliency.vision.resample import rescale_points, resize

ROLE = "side by side"

_GAP = 0.04
"""Between the panes, and above them, as a share of a pane's width."""
_PANE_PIXELS = 1_000_000
_OUTLINE_STYLE = {**OVERLAY, "edge_color": REGION_COLOUR, "vector_style": "line", "opacity": 1}


def add_side_by_side(
    viewer: ViewerModel,
    first: Layers,
    second: Layers,
    model: ModelLike = "fast",
    *,
    regions: Shapes | Labels | None = None,
    second_regions: Shapes | Labels | None = None,
    count: int = HOTSPOT_COUNT,
    center_prior: bool = True,
    pixels_per_degree: float | None = None,
) -> list[Layer]:
    """Show copies of two images next to each other, below the originals, on one colour scale.

    Parameters
    ----------
    regions
        Regions drawn over ``first``.
    second_regions
        Regions drawn over ``second``, which are matched by name. By default they are at
        the same places in the second picture as in the first.
    count
        Hotspots in each. The other arguments are those of ``add_saliency``.

    Returns
    -------
    list of Layer
        The pictures, their heatmap and the hotspots; then, given regions, their outlines and
        names. The outlines' ``metadata["differences"]`` is the table of ``compare_regions``.
    """
    sources = [Source.of(viewer, layer) for layer in (first, second)]
    drawn = regions_of_pair(sources, regions, second_regions)
    checks = [
        check_source(source, model, center_prior, pixels_per_degree, count).with_regions(found)
        for source, found in zip(sources, drawn, strict=True)
    ]
    return Pair(sources, checks).show()


def regions_of_pair(
    sources: Sequence[Source], first: Layer | None, second: Layer | None
) -> list[Regions | None]:
    """Return each image's regions; without its own, the second gets the first's, to its width."""
    own = None if first is None else regions_in_view(first, sources[0])
    if second is not None:
        return [own, regions_in_view(second, sources[1])]
    zoom = sources[1].stack.frame_shape[1] / sources[0].stack.frame_shape[1]
    if isinstance(own, LabelRegions):
        enlarge = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2], [0, 0, 1]])
        return [own, replace(own, to_image=enlarge @ own.to_image)]
    if isinstance(own, Mapping):
        return [own, {name: rescale_points(outline, zoom) for name, outline in own.items()}]
    return [None, None]


@dataclass
class Pair:
    """Two checked pictures, laid out as panes of equal width in one array."""

    sources: Sequence[Source]
    checks: Sequence[Check]

    def __post_init__(self) -> None:
        aspects = [check.preview.shape[0] / check.preview.shape[1] for check in self.checks]
        widest = max(check.preview.shape[1] for check in self.checks)
        self._width = max(1, min(widest, round((_PANE_PIXELS / max(aspects)) ** 0.5)))
        self._heights = [max(1, round(aspect * self._width)) for aspect in aspects]
        self._lefts = [0, round(self._width * (1 + _GAP))]

    @property
    def table(self) -> pd.DataFrame | None:
        """The differences by region, if both pictures have regions."""
        first, second = (check.regions for check in self.checks)
        return None if first is None or second is None else compare_regions(first, second)

    def show(self) -> list[Layer]:
        """Add or update the pictures, the heatmap, the outlines and the hotspots."""
        for source in self.sources:
            # One colour bar is enough, and these may come from another model.
            for role in ("saliency", "hotspots", "region names"):
                if (single := find_result(source.viewer, source.layer, role)) is not None:
                    single.visible = False
        bring_forward(self.sources[0].viewer, self.sources[0].layers)
        previews = [check.preview for check in self.checks]
        rgba = self._join([np.dstack([rgb, np.full_like(rgb[..., 0], 255)]) for rgb in previews])
        smooth, model = {"interpolation2d": "linear", **OVERLAY}, self.checks[0].model
        pictures = self._show(
            "pictures", "image", rgba.round().astype(np.uint8), style={"rgb": True, **smooth}
        )
        heatmap = self._show(
            "heatmap",
            "image",
            self._join([check.saliency for check in self.checks]),
            f"{model.name} ({model.units})",
            style={"colormap": HEATMAP, "rgb": False, **smooth},
            contrast_limits=model.display_range,
        )
        show_colour_bar(heatmap)
        regions = self.show_regions()
        hotspots = self._show_points("hotspots", [c.hotspots for c in self.checks], HOTSPOT_STYLE)
        return [pictures, heatmap, hotspots, *regions]

    def show_regions(self) -> list[Layer]:
        """Add or update only the regions: their outlines, and their names with their shares."""
        if all(check.regions is None for check in self.checks):
            remove_results(self.sources[0].viewer, None, f"{ROLE} region")
            return []
        # Vectors, as the first path in a Shapes layer can take seconds.
        edges = [np.empty((0, 2, 2))]
        for side, check in enumerate(self.checks):
            for curve in chain(*check.outlines.values()):
                ends = self._place(side, curve)
                edges.append(np.stack([ends, np.roll(ends, -1, axis=0) - ends], axis=1))
        outlines = self._show(
            "region outlines",
            "vectors",
            np.vstack(edges),
            style=_OUTLINE_STYLE,
            edge_width=self._width / 250,
            metadata={"differences": self.table},
        )
        captions = [check.captions() for check in self.checks]
        return [outlines, self._show_points("region names", captions, CAPTION_STYLE)]

    def _show_points(
        self, part: str, tables: list[pd.DataFrame], style: Mapping[str, Any]
    ) -> Layer:
        places = [self._place(side, table[["y", "x"]]) for side, table in enumerate(tables)]
        features = pd.concat(tables, ignore_index=True)
        return self._show(part, "points", np.vstack(places), features=features, style=style)

    def _join(self, arrays: Sequence[Array]) -> Array:
        shape = max(self._heights), self._lefts[1] + self._width, *arrays[0].shape[2:]
        joined = np.zeros(shape, np.float32)
        for array, height, left in zip(arrays, self._heights, self._lefts, strict=True):
            joined[:height, left : left + self._width] = resize(array, (height, self._width))
        return joined

    def _place(self, side: int, points: Any) -> Array:
        zoom = np.divide((self._heights[side], self._width), self.checks[side].shape)
        return np.add(rescale_points(points, zoom), (0, self._lefts[side]))

    def _show(self, part: str, kind: str, data: Any, label: str = "", **options: Any) -> Any:
        viewer, first = self.sources[0].viewer, self.sources[0].layer
        shown = [axis - viewer.dims.ndim for axis in viewer.dims.order[-2:]]
        if sorted(shown) != [-2, -1]:
            raise SaliencyError("To see images side by side, show the viewer's last two axes.")
        extents = np.array([source.layer.extent.world[:, shown] for source in self.sources])
        width = extents[0, 1, 1] - extents[0, 0, 1] + first.extent.step[shown[1]]
        return show_result(
            viewer,
            None,
            f"{ROLE} {part}",
            kind,
            data,
            name=f"{self.checks[0].name} | {self.checks[1].name}: {label or part}",
            scale=[width / self._width] * 2,
            translate=[extents[:, 1, 0].max() + 2 * _GAP * width, extents[:, 0, 1].min()],
            # In a transposed view, rows still run down the screen.
            affine=np.eye(3)[[*np.add(shown, 2), 2]],
            units=first.units[-2:],
            **options,
        )
