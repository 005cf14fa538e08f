"""One update of the Hotspots and regions widget, which redoes only what has changed."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from napari_saliency.core.progress import Progress
from napari_saliency.design.checks import Check
from napari_saliency.models.registry import ModelLike
from napari_saliency.regions.measure import Regions
from napari_saliency.viewer.common.results import remove_results
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.styles import show_heatmap
from napari_saliency.viewer.design.regions_layers import check_source, show_captions, show_hotspots
from napari_saliency.viewer.design.side_by_side import ROLE, Pair
from napari_saliency.viewer.saliency.saliency_layers import compute_saliency
from napari_saliency.vision.geometry import Viewing
from napari_saliency.vision.resample import resize


@dataclass
class Update:
    """The checks of one image, or of two side by side."""

    sources: list[Source]
    checks: list[Check]
    new_maps: bool
    heatmap: Any = None
    """Of every frame of a single image, if it is new."""

    @classmethod
    def compute(
        cls,
        sources: list[Source],
        regions: list[Regions | None],
        settings: tuple[ModelLike, bool, float | None],
        count: int,
        last: Self | None,
        progress: Progress,
    ) -> Self:
        """Measure the regions, touching no layer.

        ``settings`` are the model, the centre prior and the pixels per degree. ``last`` is
        an update with the same ones and the same pixels, whose maps may still serve.
        """
        if last and [*map(_view, last.sources)] != [*map(_view, sources)]:
            last = None
        if last and [s.index for s in last.sources] == [s.index for s in sources]:
            checks, new_maps = last.checks, False
        else:
            checks, new_maps = [check_source(s, *settings, count, progress) for s in sources], True
        checks = [one.with_regions(r, progress) for one, r in zip(checks, regions, strict=True)]
        update, source = cls(sources, checks, new_maps), sources[0]
        if last or sources[1:]:
            return update
        if source.stack.index_shape:
            update.heatmap = compute_saliency(
                source.seen(Viewing(settings[2])), *settings[:2], progress=progress
            ).saliency
        else:
            update.heatmap = source.only_in_view(resize(checks[0].saliency, source.shape))
        return update

    @property
    def table(self) -> pd.DataFrame:
        """The regions or their differences; without regions, the hotspots."""
        if not self.checks[1:]:
            return (
                self.checks[0].hotspots
                if self.checks[0].regions is None
                else self.checks[0].regions
            )
        if (differences := Pair(self.sources, self.checks).table) is not None:
            return differences
        hotspots = [check.hotspots for check in self.checks]
        return pd.concat(hotspots, keys=["A", "B"], names=["image"]).reset_index("image")

    def show(self) -> None:
        """Add or update the layers, and leave the user's selection as it is."""
        source, check, viewer = self.sources[0], self.checks[0], self.sources[0].viewer
        active = viewer.layers.selection.active
        if self.sources[1:] and self.new_maps:
            Pair(self.sources, self.checks).show()
        elif self.sources[1:]:
            Pair(self.sources, self.checks).show_regions()
        else:
            if self.heatmap is not None:
                remove_results(viewer, None, ROLE)
                show_heatmap(source, "saliency", self.heatmap, check.model)
            if self.new_maps:
                show_hotspots(source, check)
            show_captions(source, check, reveal=self.heatmap is not None)
        if active in viewer.layers and active is not viewer.layers.selection.active:
            viewer.layers.selection.active = active


def _view(source: Source) -> tuple[object, ...]:
    return source.stack.plane, source.pixel_aspect
