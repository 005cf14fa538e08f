"""The Teach widget."""

from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np
from magicgui.widgets import CheckBox
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points
from napari.utils.events import Event

from napari_saliency.core.progress import Progress, tracked
from napari_saliency.models.svm import SvmModel
from napari_saliency.models.teach import DOES_NOT, MATTERS
from napari_saliency.viewer.common.base import TaskWidget, button_row
from napari_saliency.viewer.common.controls import PixelsPerDegree
from napari_saliency.viewer.common.model_chooser import FeatureChoice, save_model
from napari_saliency.viewer.common.results import is_picture, is_result, remove_results
from napari_saliency.viewer.common.session import SESSION
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.source_chooser import LayerChoice, SourceChooser
from napari_saliency.viewer.common.z_order import bring_forward
from napari_saliency.viewer.learn.marks import Marks, clicked_marks, painted_marks
from napari_saliency.viewer.learn.teach_layers import TAUGHT, Course, Lesson
from napari_saliency.viewer.saliency.saliency_layers import SaliencyLayers, compute_saliency

_PAUSE_MILLISECONDS = 30
_LEFT: WeakKeyDictionary[Layer, Source] = WeakKeyDictionary()
"""The marks that a closed widget left, each with its image."""


class TeachWidget(TaskWidget):
    """Learn what matters from strokes and clicks."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Mark a few examples, on one image or several. The heatmap shows what is like them.",
            "Learn",
            "Train on all the marks so far.",
        )
        self.model: SvmModel | None = None
        self._marked: dict[Layer, Source] = {}
        self._unmarked: list[Layer] = []
        self._course: Course | None = None
        self._learned: list[np.ndarray] = []
        self._pause = self.delayed(self._relearn, _PAUSE_MILLISECONDS)
        self.image = SourceChooser(self)
        self._add_marking_controls()
        self.features = self.add(FeatureChoice())
        self.viewing = self.add(PixelsPerDegree())
        self.viewing.tooltip = (
            "Pixels per degree of visual angle: fewer show the model finer detail."
        )
        self.live = self.add(
            CheckBox(
                text="Learn after every stroke",
                value=True,
                tooltip="Retrain whenever the marks change.",
            )
        )
        self.apply_button = self.button(
            "Apply to other images",
            "Lay the model's heatmap over every unmarked image.",
            self._apply,
        )
        self.save_button = self.button(
            "Save…", "Write the model to a file.", lambda: save_model(self, self.model)
        )
        self.add(button_row(self.apply_button, self.save_button), below=True)
        self._resume()
        self.viewer.layers.events.removed.connect(self._forget_removed)

    def run(self) -> None:
        """Train on every marked image."""
        if not self._marked:
            source = self.image.source()
            for layer in self.marks.choices[1:2]:
                self._watch(layer, source)
        self._learn(self._read_marks())

    def release(self) -> None:
        """Stop retraining too, and leave the marks for the next Teach widget."""
        self.live.value = False
        for layer, source in self._marked.items():
            _LEFT[layer] = replace(source, viewer=proxy(self.viewer))  # A closed viewer may go.
        super().release()

    def _resume(self) -> None:
        for layer in self.viewer.layers:
            source = _LEFT.pop(layer, None)
            if source and all(image in self.viewer.layers for image in source.layers):
                self._watch(layer, replace(source, viewer=self.viewer))
        self._keep(SESSION.models.get(TAUGHT) if self._marked else None)

    def _add_marking_controls(self) -> None:
        self.matters_button = self.button(
            "Paint what matters",
            "Paint over examples, with label 1.",
            partial(self._paint, MATTERS),
        )
        self.does_not_button = self.button(
            "…and what does not",
            "Paint over things to ignore, with label 2.",
            partial(self._paint, DOES_NOT),
        )
        self.click_button = self.button(
            "Click on examples", "Add a point on each example.", self._click
        )
        self.add(button_row(self.matters_button, self.does_not_button))
        self.add(self.click_button)
        self.marks = self.add(
            LayerChoice(
                self.viewer,
                lambda layer: isinstance(layer, Labels | Points) and not is_result(layer),
                "(none)",
                label="Own marks",
                tooltip="A Points or Labels layer of your own that marks this image.\n"
                "Points and label 1 matter; label 2 does not.",
            )
        )
        self.marks.changed.connect(self._choose_marks)
        self.image.layer.changed.connect(self._show_own_marks)

    def _paint(self, label: int) -> None:
        source = self.image.source()
        bring_forward(self.viewer, source.layers)
        layer = painted_marks(source)
        self._watch(layer, source)
        self.viewer.layers.selection.active = layer
        layer.visible, layer.selected_label, layer.mode = True, label, "paint"

    def _click(self) -> None:
        source = self.image.source()
        bring_forward(self.viewer, source.layers)
        layer = clicked_marks(source)
        self._watch(layer, source)
        self.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, "add"

    def _own_marks(self) -> Layer | None:
        image, marked = self.image.layer.value, self._marked.items()
        return next((one for one, on in marked if image in on.layers and not is_result(one)), None)

    def _show_own_marks(self) -> None:
        own = self._own_marks()
        with self.marks.changed.blocked():
            self.marks.value = own if own in self.marks.choices else None

    def _choose_marks(self) -> None:
        if (own := self._own_marks()) is not None:
            del self._marked[own]
        if self.marks.value is not None:
            with self.reporting_errors():
                self._watch(self.marks.value, self.image.source())
        self._note_change()

    def _watch(self, layer: Layer, source: Source) -> None:
        self._marked[layer] = source
        self._show_own_marks()
        layer.events.data.connect(self._note_change)
        if isinstance(layer, Labels):
            layer.events.paint.connect(self._note_change)
            layer.events.set_data.connect(self._note_change)  # Undo sends no other event.

    def _forget_removed(self, event: Event) -> None:
        gone = event.value
        kept = {one: on for one, on in self._marked.items() if gone not in (one, *on.layers)}
        if len(kept) < len(self._marked):
            for source in self._marked.values():
                if self.model and all(source.layer is not on.layer for on in kept.values()):
                    self._unmarked.append(source.layer)
            self._marked = kept
            self.cancel()
            self._note_change()

    def _note_change(self) -> None:
        if self.live.value:
            self._pause.start()

    def _read_marks(self) -> list[Marks]:
        sources = {source.layer: source for source in self._marked.values()}
        return [
            Marks.read(source.now(), [one for one, on in self._marked.items() if on.layer is image])
            for image, source in sources.items()
        ]

    def _relearn(self) -> None:
        with self.reporting_errors():
            while self._unmarked:
                remove_results(self.viewer, self._unmarked.pop(), "saliency")
            examples = self._read_marks()
            state = _state(examples)
            if len(state) == len(self._learned) and all(map(np.array_equal, state, self._learned)):
                return
            if any((marks.labels == MATTERS).any() for marks in examples):
                self._learn(examples)
                return
            self.cancel()
            self._learned = state
            if self.model is not None:
                for marks in examples:
                    remove_results(self.viewer, marks.source.layer, "saliency")
            self.status.setText("Mark something that matters.")

    def _learn(self, examples: list[Marks]) -> None:
        settings = self.features.value, self.viewing.chosen
        if self._course is None or self._course.settings != settings:
            self._course = Course(*settings)
        self._learned = _state(examples)
        images = [layer for marks in examples for layer in marks.source.layers]
        self.start(partial(self._course.learn, examples), self._finish, images)

    def _finish(self, lesson: Lesson) -> None:
        lesson.show()
        self._keep(lesson.model)
        count = lesson.model.trained_on["images"]
        self.status.setText(
            f"Learned from {count} image{'s' * (count > 1)}. Model menus list it as “{TAUGHT}”."
        )

    def _keep(self, model: Any) -> None:
        self.model = model
        self.apply_button.enabled = self.save_button.enabled = model is not None

    def _apply(self) -> None:
        model = self.model
        assert model is not None
        taught = {layer for source in self._marked.values() for layer in source.layers}
        others = [one for one in self.viewer.layers if is_picture(one) and one not in taught]
        # An image of the same shape as a marked one is taken to have the same axes.
        colours = {on.stack.levels[0].shape: on.stack.channel_axis for on in self._marked.values()}
        sources = [
            Source.of(self.viewer, one, colours.get(one.data.shape, "auto")) for one in others
        ]

        def work(progress: Progress) -> list[SaliencyLayers]:
            return [
                compute_saliency(source, model, progress=progress)
                for source in tracked(sources, progress, "Images")
            ]

        def show(maps: list[SaliencyLayers]) -> None:
            Lesson(model, maps).show()
            self.status.setText("" if maps else "Open another image to apply the model to.")

        self.start(work, show, others)


def _state(examples: list[Marks]) -> list[np.ndarray]:
    return [np.column_stack([marks.places, marks.labels]) for marks in examples]
