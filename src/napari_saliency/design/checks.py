"""A design check of one picture: its map, its hotspots and its regions."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.design.hotspots import HOTSPOT_COUNT, find_hotspots
from napari_saliency.io.stack import Stack
from napari_saliency.models.base import Model
from napari_saliency.regions.measure import Regions, measure_regions, region_outlines

_PREVIEW_PIXELS = 1_000_000
_PREVIEW_SIDE = 8000
_OUTLINED = 30
"""How many regions are drawn, from the highest rank down."""


@dataclass(frozen=True, eq=False)
class Check:
    """What the widget, the side-by-side view and the report show of one picture."""

    name: str
    shape: Shape
    """The full-size picture's, in whose pixels hotspots and outlines are given."""
    preview: Array
    """The picture as uint8 RGB with square pixels, at a size for a screen."""
    model: Model
    saliency: Array
    """At the model's own resolution."""
    hotspots: pd.DataFrame
    regions: pd.DataFrame | None = None
    outlines: dict[str, list[Array]] = field(default_factory=dict)

    def with_regions(self, regions: Regions | None, progress: Progress = silent) -> Self:
        """Return this check with other regions measured, on the same map."""
        if regions is None:
            return replace(self, regions=None, outlines={})
        table = measure_regions(self.saliency, regions, shape=self.shape, progress=progress)
        drawn = table[table["area_share"] > 0].nsmallest(_OUTLINED, "rank")["region"]
        return replace(self, regions=table, outlines=region_outlines(regions, list(drawn)))

    def captions(self) -> pd.DataFrame:
        """Return each outlined region's ``caption``, and the ``y`` and ``x`` of its top left."""
        rows = [
            (f"{row.region}: {row.attention_share:.0%}", *np.vstack(curves).min(axis=0))
            for row in (() if self.regions is None else self.regions.itertuples())
            if (curves := self.outlines.get(row.region))
        ]
        return pd.DataFrame(rows, columns=["caption", "y", "x"])


def check_frame(
    name: str,
    frame: Stack,
    model: Model,
    hotspots: int = HOTSPOT_COUNT,
    progress: Progress = silent,
) -> Check:
    """Compute one picture's map and rank its hotspots."""
    saliency, viewing = model.coarse_map(frame, progress=progress), model.viewing(frame.viewing)
    ranked = find_hotspots(saliency, hotspots, shape=frame.frame_shape, viewing=viewing)
    size = np.multiply(frame.frame_shape, (viewing.pixel_aspect, 1))
    size = size * min(1, (_PREVIEW_PIXELS / size.prod()) ** 0.5, _PREVIEW_SIDE / size.max())
    rgb = frame.rgb((max(1, round(size[0])), max(1, round(size[1]))), progress=progress)
    picture = (rgb * 255 + 0.5).astype(np.uint8)
    return Check(name, frame.frame_shape, picture, model, saliency, ranked)
