"""The Pop-out widget."""

from functools import partial
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Slider
from napari.components import ViewerModel
from qtpy.QtWidgets import QSlider

from napari_saliency.cliques.settings import RANGES, Settings
from napari_saliency.viewer.common.base import TaskWidget, note
from napari_saliency.viewer.common.controls import Quantity
from napari_saliency.viewer.common.source_chooser import SourceChooser
from napari_saliency.viewer.popout.clique_drawing import CliqueDrawing
from napari_saliency.viewer.popout.clique_layers import CliqueLayers, compute_cliques

_MODES = {
    "auto": "Automatic",
    "orientation": "Gradient orientation",
    "colour": "Colour",
    "grey": "Grey level and orientation",
}
# The arguments of find_cliques: label, units, tooltip, and any word for None.
_PARAMETERS: dict[str, tuple[str, ...]] = {
    "delta": ("δ", " CIELAB", "How far matching pixels may differ in colour."),
    "epsilon1": ("ε1", "°", "How far their gradients, in four directions, may differ."),
    "epsilon2": ("ε2", "°", "How far matching edges may differ in slope."),
    "radius": ("R", " px", "The widest that a clique may be: one item.", "automatic"),
    "min_size": ("Smallest", " nodes", "Smaller cliques explain nothing.", "automatic"),
    "neighbours": ("Nearest", " nodes", "How many neighbours must obey ε2.", "all nodes"),
    "seed": ("Seed", "", "The same seed gives the same cliques."),
}
_HIGHEST = 10**9
"""A spin box needs an end where a parameter has none."""
_PAUSE_MILLISECONDS = 120
_HINT = "With the cliques layer selected, click on one to see its partner."


class CliquesWidget(TaskWidget):
    """Find what pops out, and draw the matches that leave it unexplained."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Structure that repeats is background. What no clique matches pops out.",
            "Run",
            "Search the image for matching cliques.",
        )
        self.drawing: CliqueDrawing | None = None
        self.image = SourceChooser(self)
        self.mode = self.add(
            ComboBox(
                label="Match",
                choices=[(title, mode) for mode, title in _MODES.items()],
                tooltip="What two pixels must share. Automatic combines shape and colour.",
            )
        )
        self.tune = self.add(
            CheckBox(text="Show the paper's parameters", tooltip="The defaults need no tuning.")
        )
        self.parameters = {
            name: self.add(_parameter(name, *row)) for name, row in _PARAMETERS.items()
        }
        self.tune.changed.connect(self._show_rows)
        self.min_size = Slider(
            label="Minimum size",
            tooltip="Draw only cliques of at least so many nodes. No new search is needed.",
        )
        self.drawn_mode = ComboBox(
            label="Draw",
            choices=self._found_modes,
            tooltip="Draw the cliques of one kind of match, or all.",
        )
        self.count, self.selection = note(), note()
        for control in (self.min_size, self.drawn_mode, self.count, self.selection):
            self.add(control, below=True)
        self._pause = self.delayed(self._redraw, _PAUSE_MILLISECONDS)
        self.min_size.changed.connect(self._filter_changed)
        self.drawn_mode.changed.connect(self._filter_changed)
        self.viewer.layers.events.removed.connect(self._forget_removed)
        self._show_rows()

    def run(self) -> None:
        """Search the chosen image."""
        source = self.image.source()
        parameters = {name: control.chosen for name, control in self.parameters.items()}
        work = partial(compute_cliques, source, {"mode": self.mode.value, **parameters})
        self.start(work, self._finish, source.layers)

    def _finish(self, result: CliqueLayers) -> None:
        result.show()
        self.drawing = drawing = result.drawing
        drawing.selection_changed.connect(self._describe)
        with self.min_size.changed.blocked(), self.drawn_mode.changed.blocked():
            self.min_size.range = min(drawing.sizes, default=0), drawing.sizes.max(initial=1)
            self.min_size.value = int(self.min_size.min)
            self.drawn_mode.reset_choices()
            self.drawn_mode.value = "all"
        count = len(result.targets)
        found = {0: "Nothing pops out.", 1: "One place pops out, ringed in green."}
        self.status.setText(found.get(count, f"{count} places pop out, ringed in green."))
        self._show_rows()
        self._describe()

    def _found_modes(self, _: object) -> list[tuple[str, str]]:
        found = {placed.clique.mode for placed in self.drawing.cliques} if self.drawing else set()
        return [("All cliques", "all"), *((_MODES[mode], mode) for mode in _MODES if mode in found)]

    def _filter_changed(self) -> None:
        # A drag passes through many values; only the one that it rests on is drawn.
        if self.min_size.native.findChild(QSlider).isSliderDown():
            self._pause.start()
        else:
            self._redraw()

    def _redraw(self) -> None:
        if self.drawing:
            mode = self.drawn_mode.value
            with self.reporting_errors():
                self.drawing.show(self.min_size.value, None if mode == "all" else mode)

    def _describe(self) -> None:
        if not (drawing := self.drawing):
            return
        self.count.setText(f"{len(drawing.drawn):,} of {len(drawing.cliques):,} cliques are drawn.")
        selected = [placed.clique for placed in drawing.selected]
        text = f"{len(selected)} cliques are selected." if selected else _HINT
        if len(selected) == 1:
            kind = _MODES[selected[0].mode].lower()
            text = f"Selected: {selected[0].size} nodes, matched by {kind}. Its partner is magenta."
        self.selection.setText(text if drawing.drawn else "")

    def _forget_removed(self, event: Any) -> None:
        if self.drawing and event.value in (self.drawing.edges, *self.drawing.source.layers):
            self.drawing = None
            for label in (self.count, self.selection):
                label.clear()
            self._show_rows()

    def _show_rows(self) -> None:
        for control in self.parameters.values():
            self.set_visible(control, self.tune.value)
        self.set_visible(self.min_size, self.drawing is not None)
        self.set_visible(
            self.drawn_mode, self.drawing is not None and len(self.drawn_mode.choices) > 2
        )


def _parameter(name: str, label: str, units: str, tip: str, unset: str = "") -> Quantity:
    allowed, default = RANGES[name], getattr(Settings, name)
    # None is one whole step below the range.
    low = int(allowed.low) - 1 if unset else allowed.low
    limits = {"min": low, "max": min(allowed.high, _HIGHEST)}
    value = low if default is None else default
    return Quantity(value, units, unset, label=label, tooltip=tip, **limits)
