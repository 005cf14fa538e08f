"""The Where next widget."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from magicgui.widgets import ComboBox, SpinBox
from napari.components import ViewerModel
from napari.layers import Points

from napari_saliency.core.progress import Progress
from napari_saliency.core.types import Array
from napari_saliency.models.registry import load_model
from napari_saliency.scanpaths.model import (
    ScanpathModel,
    load_scanpath_model,
    scanpath_model_for,
)
from napari_saliency.scanpaths.predict import StaticMap, simulate
from napari_saliency.viewer.common.base import TaskWidget, button_row
from napari_saliency.viewer.common.controls import default_of
from napari_saliency.viewer.common.dialogs import ask_open_path
from napari_saliency.viewer.common.model_chooser import ModelChooser
from napari_saliency.viewer.common.results import find_result, remove_results
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.source_chooser import SourceChooser
from napari_saliency.viewer.common.steps import Steps
from napari_saliency.viewer.common.viewing import ViewingChoice
from napari_saliency.viewer.scanpaths import scanpath_layers as layers

T = TypeVar("T")

_SETTLE_MILLISECONDS = 30  # One click sends several events.
_MOST_PATHS, _MOST_FIXATIONS = 100, 50  # More could not be told apart on a screen.


class ScanpathsWidget(TaskWidget):
    """Draw simulated scanpaths, and show where the eye goes after the user's clicks."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Simulate the order in which people look, or click fixations and see where the eye "
            "goes next.",
            "Draw paths",
            "Simulate people. Their paths go on from the fixations that you have clicked.",
        )
        self._clicks: Points | None = None
        self._kept: tuple[object, Any, StaticMap] | None = None
        self._path_models: dict[str, ScanpathModel | str | None] = {
            "To suit the model": None,
            "As on photographs": "photographs",
            "As on web pages": "pages",
        }
        self.image = SourceChooser(self)
        self.model = self.add(ModelChooser(self))
        self.viewing = self.add(ViewingChoice())
        self.path_model = self.add(
            ComboBox(
                label="Eye moves",
                choices=lambda _: list(self._path_models),
                tooltip="The scanpath model: the lengths and directions of saccades.",
            )
        )
        self.load_button = self.add(
            self.button("Load a scanpath model…", "Open one fitted to your study.", self._browse)
        )
        self.count = self._number("count", "Paths", 1, _MOST_PATHS, "How many people to simulate.")
        self.length = self._number(
            "length", "Fixations", 1, _MOST_FIXATIONS, "In each path; about three a second."
        )
        self.seed = self._number("seed", "Seed", 0, 9999, "Another seed gives other people.")
        self.click_button = self.button(
            "Click fixations",
            "Click on the image to see where the eye goes next.",
            self.take_clicks,
        )
        self.clear_button = self.button("Clear", "Remove your fixations and the paths.", self.clear)
        self.add(button_row(self.click_button, self.clear_button), below=True)
        self._soon = self.delayed(self._follow_clicks, _SETTLE_MILLISECONDS)
        for control in (self.model, self.viewing, self.path_model):
            control.changed.connect(self._update_soon)

    def run(self) -> None:
        """Draw paths on the chosen image."""
        source = self.image.source(self.viewing.chosen)
        history = layers.read_history(source)
        settings = self.count.value, self.length.value, self.seed.value

        def show(table: Any) -> Steps[None]:
            yield from layers.show_paths(source, table, history)
            after = "your fixations" if len(history) else "a start at the centre of the screen"
            self.status.setText(f"Each colour is one simulated person, going on from {after}.")

        self._compute(
            source,
            lambda static, path_model, progress: simulate(
                static, path_model, *settings, history, progress
            ),
            show,
        )

    def take_clicks(self) -> None:
        """Let the user add fixations to the chosen image, and follow them with the heatmap."""
        self._show_next(self.image.source(self.viewing.chosen), select=True)

    def clear(self) -> None:
        """Remove the clicked fixations of the chosen image, and all that followed from them."""
        self.cancel()
        self._listen_to(None)
        for role in (layers.HISTORY, layers.NEXT_MAP, layers.SACCADES, layers.FIXATIONS):
            remove_results(self.viewer, self.image.source().layer, role)
        self.status.setText("")

    def release(self) -> None:
        """Stop following clicks, as the widget has been closed."""
        self._listen_to(None)
        super().release()

    def _number(self, argument: str, label: str, low: int, high: int, tooltip: str) -> SpinBox:
        value = default_of(layers.add_scanpaths, argument)
        return self.add(SpinBox(value=value, min=low, max=high, label=label, tooltip=tooltip))

    def _browse(self) -> None:
        if path := ask_open_path(self, "Load a scanpath model", "Scanpath models (*.json)"):
            self._path_models[path.name] = load_scanpath_model(path)
            self.path_model.reset_choices()
            self.path_model.value = path.name

    def _compute(
        self,
        source: Source,
        work: Callable[[StaticMap, ScanpathModel, Progress], T],
        show: Callable[[T], object],
    ) -> None:
        """Start ``work`` on the frame's static map, which is kept from one click to the next."""
        model, path_model = self.model.model, self._path_models[self.path_model.value]
        settings = model, source.layers, source.index, source.stack.picture_axes, source.viewing()
        pixels = source.layer.data

        def on_map(progress: Progress) -> T:
            loaded, kept = load_model(model), self._kept
            if kept is None or kept[0] != settings or kept[1] is not pixels:
                self._kept = kept = settings, pixels, StaticMap.of(source.frame, loaded, progress)
            return work(kept[2], scanpath_model_for(loaded.name, path_model), progress)

        self.start(on_map, show, source.layers)

    def _show_next(self, source: Source, select: bool = False) -> None:
        history = layers.read_history(source)

        def show(density: Array) -> Steps[None]:
            active = self.viewer.layers.selection.active
            layers.show_next_map(source, density)
            clicks = find_result(self.viewer, source.layer, layers.HISTORY)
            if select:
                yield
                active = layers.show_history(source, np.empty((0, 2))) if clicks is None else clicks
                active.visible, active.mode = True, "add"
                self._listen_to(active)
            self.viewer.layers.selection.active = active
            self.status.setText(
                f"The heatmap shows where fixation {len(history) + 1} lands. Click to add it; "
                "the layer's own tools move and delete fixations."
            )

        self._compute(
            source,
            lambda static, path_model, _: path_model.next_map(
                static.values, history, static.shape, static.viewing
            ),
            show,
        )

    def _listen_to(self, clicks: Points | None) -> None:
        self._soon.stop()
        if self._clicks is not None:
            self._clicks.events.data.disconnect(self._update_soon)
        self._clicks = clicks
        if clicks is not None:
            clicks.events.data.connect(self._update_soon)

    def _update_soon(self, _: object = None) -> None:
        if self._clicks is not None:
            self._soon.start()

    def _follow_clicks(self) -> None:
        for picture in self.image.layer.choices:
            if find_result(self.viewer, picture, layers.HISTORY) is self._clicks:
                self.image.layer.value = picture
                with self.reporting_errors():
                    self._show_next(self.image.source(self.viewing.chosen))
