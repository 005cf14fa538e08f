"""The Hotspots and regions widget."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from magicgui.widgets import CheckBox, SpinBox
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Shapes
from napari.utils.events import Event
from qtpy.QtCore import QSize

from napari_saliency.core.errors import SaliencyError
from napari_saliency.design.hotspots import HOTSPOT_COUNT
from napari_saliency.design.report_page import Page, Section
from napari_saliency.io.write_table import write_csv
from napari_saliency.viewer.common.base import TaskWidget, button_row
from napari_saliency.viewer.common.controls import PixelsPerDegree
from napari_saliency.viewer.common.dialogs import ask_save_path
from napari_saliency.viewer.common.model_chooser import ModelChooser
from napari_saliency.viewer.common.results import is_picture, is_result, prepare_shapes
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.source_chooser import LayerChoice, SourceChooser
from napari_saliency.viewer.design.regions_layers import regions_drawn_on, start_drawing
from napari_saliency.viewer.design.regions_source import regions_in_view, rename_region
from napari_saliency.viewer.design.regions_table import MeasureTable
from napari_saliency.viewer.design.regions_update import Update
from napari_saliency.viewer.design.side_by_side import regions_of_pair

_WIDTH = 400
_EDIT_MILLISECONDS = 40
_MOVES = ("scale", "translate", "rotate", "shear", "affine")
_EDITS = ("data", "set_data", "features", "paint")


class RegionsWidget(TaskWidget):
    """Rank hotspots, measure regions as they are edited, and compare two images."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Will they see it? Rank the hotspots, and measure the regions that you draw.",
            "Run",
            "Compute the heatmap and the hotspots. The table then follows your edits.",
        )
        self._outcome: Update | None = None
        self._second: Layer | None = None
        self._pixels_changed = False
        self._watched: list[tuple[Any, Any]] = []
        self._edited = self.delayed(self._follow, _EDIT_MILLISECONDS)
        self._add_inputs()
        self._add_outputs()
        self._recent = [self.image.layer.value] * 2
        self.image.layer.changed.connect(self._choose_first)
        self.other.changed.connect(self._choose_second)
        # These decide the map, so the numbers of the last run no longer hold.
        images = self.image.layer, self.image.colour, *self.image.channels
        for control in (*images, self.model.menu, self.viewing, self.center_prior, self.count):
            control.changed.connect(self._forget)
        # Qt's own signal, as magicgui's is silent about a change to None.
        self.other.native.currentIndexChanged.connect(self._forget)
        for control in (self.regions, self.other_regions):
            control.native.currentIndexChanged.connect(self._schedule)
        self.viewer.layers.events.removed.connect(self._forget_deleted)
        self.cancel_button.clicked.connect(self._forget)
        self._forget()

    @property
    def table(self) -> pd.DataFrame | None:
        """What Export writes: the regions, their differences, or else the hotspots."""
        return None if self._outcome is None else self._outcome.table

    def run(self) -> None:
        """Compute the maps, the hotspots and the regions."""
        self._forget()
        self._update()

    def release(self) -> None:
        """Stop following edits."""
        self._forget()

    def sizeHint(self) -> QSize:
        """Ask for the width that the table needs."""
        return QSize(_WIDTH, super().sizeHint().height())

    def _add_inputs(self) -> None:
        self.image = SourceChooser(self, uses=lambda layer: layer is self._second)
        self.regions = self._add_layers(
            "Regions", _holds_regions, "(none)", "A Shapes or Labels layer over the image."
        )
        self.draw_button = self.add(
            self.button("Draw regions", "Drag rectangles over the image.", self._draw)
        )
        self.other = self._add_layers(
            "Compare with", is_picture, "(nothing)", "An image, B, to show beside the first, A."
        )
        self.other_regions = self._add_layers(
            "Its regions", _holds_regions, "(the same places)", "Regions over B, matched by name."
        )
        self.model = self.add(ModelChooser(self))
        self.viewing = self.add(PixelsPerDegree())
        self.count = self.add(
            SpinBox(
                value=HOTSPOT_COUNT,
                max=99,
                label="Hotspots",
                tooltip="The most peaks to number: a ranking, not a predicted scanpath.",
            )
        )
        self.center_prior = self.add(
            CheckBox(
                text="Centre prior",
                value=True,
                tooltip="Switch this off to judge by content alone, favouring no position.",
            )
        )
        if len(self.regions.choices) > 1:
            self.regions.value = self.regions.choices[1]

    def _add_layers(
        self, label: str, accepts: Callable[[Layer], bool], nothing: str, tooltip: str
    ) -> LayerChoice:
        return self.add(LayerChoice(self.viewer, accepts, nothing, label=label, tooltip=tooltip))

    def _add_outputs(self) -> None:
        self.view = self.add(
            MeasureTable("Click a heading to sort. Double-click a region's name to change it."),
            below=True,
        )
        self.view.measures.renamed.connect(self._rename)
        self.export_button = self.button("Export CSV…", "Save the table.", self._export)
        self.report_button = self.button("Save report…", "Save one HTML page.", self._report)
        self.add(button_row(self.export_button, self.report_button), below=True)
        # The table must not jump at each edit.
        policy = self.progress_bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.progress_bar.setSizePolicy(policy)

    def _choose_first(self) -> None:
        image = self.image.layer.value
        self._recent = [self._recent[-1], image]
        if image is not None and (own := regions_drawn_on(self.viewer, image)) is not None:
            self.regions.value = own

    def _choose_second(self) -> None:
        """Give A its place back, if B became the image only by being opened."""
        self._second, (before, image) = self.other.value, self._recent
        if self._second is image and before in self.image.layer.choices:
            self.image.layer.value = before

    def _update(self) -> None:
        """Measure the regions, reusing each map whose frame is still in view."""
        sources = [self.image.source()]
        if self.other.value is not None:
            sources.append(Source.of(self.viewer, self.other.value))
        self._watch(sources)
        if sources[1:]:
            drawn = regions_of_pair(sources, self.regions.value, self.other_regions.value)
        else:
            layer = self.regions.value
            drawn = [None if layer is None else regions_in_view(layer, sources[0])]
        last = None if self._pixels_changed else self._outcome
        settings = self.model.model, self.center_prior.value, self.viewing.chosen
        work = partial(Update.compute, sources, drawn, settings, self.count.value, last)
        self.start(work, self._finish, [layer for source in sources for layer in source.layers])

    def _finish(self, outcome: Update) -> None:
        outcome.show()
        if outcome.checks[1:] and self._outcome is None:
            self.viewer.reset_view()
        self._outcome, self._pixels_changed = outcome, False
        self._show_table()
        first, *second = (check.name for check in outcome.checks)
        self.status.setText(f"A: {first}. B: {second[0]}." if second else f"Measured on {first}.")

    def _show_table(self) -> None:
        self.view.show_frame(self.table)
        self.export_button.enabled = self.report_button.enabled = self._outcome is not None
        self.set_visible(self.other_regions, self.other.value is not None)

    def _watch(self, sources: list[Source]) -> None:
        """Listen to all that can change the numbers, and to nothing else."""
        for event, callback in self._watched:
            event.disconnect(callback)
        self._watched = []
        if sources:
            dims, images = self.viewer.dims.events, [one for s in sources for one in s.layers]
            regions = self._region_layers()
            layers = self.viewer.layers.events
            events = [dims.point, dims.order, layers.removed, layers.renamed]
            events += [layer.events[name] for layer in images + regions for name in _MOVES]
            events += [one.events[name] for one in regions for name in _EDITS if name in one.events]
            self._watched = [(event, self._schedule) for event in events]
            self._watched += [(layer.events.data, self._reread) for layer in images]
        for event, callback in self._watched:
            event.connect(callback)

    def _reread(self, _: object = None) -> None:
        self._pixels_changed = True
        self._schedule()

    def _schedule(self, _: object = None) -> None:
        if self._watched and not self._edited.isActive():
            self._edited.start()

    def _follow(self) -> None:
        if self.busy or self.view.state() == self.view.State.EditingState:
            self._schedule()
        elif self._outcome is not None:
            with self.reporting_errors():
                try:
                    self._update()
                except SaliencyError:
                    self._forget()
                    raise

    def _forget(self, _: object = None) -> None:
        if self._outcome is not None:
            self.status.clear()
        self.cancel()
        self._watch([])
        self._edited.stop()
        self._outcome = None
        self._show_table()

    def _forget_deleted(self, event: Event) -> None:
        if self._outcome and any(event.value in source.layers for source in self._outcome.sources):
            self._forget()

    def _draw(self) -> None:
        source = self.image.source()

        def add(_: object) -> None:
            self.regions.value = start_drawing(source, self.regions.value)

        self.start(prepare_shapes, add, source.layers)

    def _rename(self, old: str, new: str) -> None:
        with self.reporting_errors():
            for layer in self._region_layers():
                rename_region(layer, old, new)

    def _region_layers(self) -> list[Shapes | Labels]:
        chosen = [
            self.regions.value,
            None if self.other.value is None else self.other_regions.value,
        ]
        return [layer for layer in dict.fromkeys(chosen) if layer is not None]

    def _export(self) -> None:
        if path := ask_save_path(self, "Export the table", "regions.csv", "Tables (*.csv)"):
            write_csv(self.table, path)
            self.status.setText(f"Wrote {path}.")

    def _report(self) -> None:
        checks = self._outcome.checks if self._outcome else []
        if path := ask_save_path(self, "Save a report", "saliency-report.html", "Pages (*.html)"):
            title = ", ".join(check.name for check in checks)
            page = Page(title, checks[0].model, self.center_prior.value, self.viewing.chosen)
            page.sections = [Section.of(check) for check in checks]
            page.write(path)
            self.status.setText(f"Wrote {path}.")


def _holds_regions(layer: Layer) -> bool:
    return isinstance(layer, Shapes | Labels) and not is_result(layer)
