"""The Compare with gaze widget."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from magicgui.widgets import ComboBox
from napari.components import ViewerModel
from napari.layers import Image
from qtpy.QtWidgets import QFileDialog

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.names import counted
from napari_saliency.core.progress import Progress
from napari_saliency.gaze.dataset import load_dataset
from napari_saliency.gaze.layout import find_gaze
from napari_saliency.io.write_table import write_csv
from napari_saliency.study.at_fixations import saliency_at_fixations
from napari_saliency.study.evaluation import evaluate
from napari_saliency.study.results import Evaluation
from napari_saliency.viewer.common.base import TaskWidget, button_row
from napari_saliency.viewer.common.controls import LayerSwitch, PixelsPerDegree
from napari_saliency.viewer.common.dialogs import ask_save_path
from napari_saliency.viewer.common.model_chooser import ask_model_path
from napari_saliency.viewer.common.results import remove_results
from napari_saliency.viewer.common.session import SESSION
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.source_chooser import SourceChooser
from napari_saliency.viewer.study.compare_layers import (
    Comparison,
    Heatmap,
    compare,
    gather_rivals,
    with_baseline,
)
from napari_saliency.viewer.study.compare_rivals import RivalList
from napari_saliency.viewer.study.compare_scores import ScoresView, draw_curves
from napari_saliency.viewer.study.fixations_control import FixationsControl, PathEdit
from napari_saliency.viewer.study.fixations_layers import Gaze, stimulus_of


class Outcome(NamedTuple):
    """What there is to show and to save after a comparison."""

    evaluation: Evaluation
    curves: dict[str, bytes]
    at_fixations: Callable[..., pd.DataFrame]


class CompareWidget(TaskWidget):
    """Show fixations, and score models against them."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Which model explains where your observers looked?",
            "Compare",
            "Score the ticked models, and show where each differs from the human map.",
        )
        self.scores: Outcome | None = None
        self._gaze: Gaze | None = None
        self.image = SourceChooser(self)
        self.folder = self.add(
            PathEdit(
                "Study",
                "only this image",
                "A folder of images, to score the models on all of them, with intervals.",
            )
        )
        self.fixations = self.add(FixationsControl())
        self.viewing = self.add(PixelsPerDegree())
        self.rivals = self.add(RivalList(self.viewer))
        self.show_button = self.button(
            "Show fixations", "Add this image's fixations, scanpaths and human map.", self.show_gaze
        )
        load = self.button("Load model…", "Add a model file to the list.", self._load_model)
        self.add(button_row(self.show_button, load))
        self.observer = self.add(
            ComboBox(label="Observer", choices=self._observers, tooltip="Whose fixations to show."),
            below=True,
        )
        self.shown = LayerSwitch(self)
        self.save_button = self.button(
            "Save scores…", "Write the scores and the ROC plot into a folder.", self._save_scores
        )
        self.export_button = self.button(
            "At fixations…", "Write each model's saliency at each fixation, as CSV.", self._export
        )
        saving = button_row(self.save_button, self.export_button)
        self.results = self.add(ScoresView(saving), below=True)
        self.results.hide()
        self.set_visible(self.observer, False)
        self._heatmaps: list[Image] = []
        self.shown.changed.connect(self._lift_heatmaps)
        self.observer.changed.connect(self._show_observer)
        self.viewer.layers.events.inserted.connect(self._adopt_opened_table)
        self._adopt_opened_table()

    def show_gaze(self) -> None:
        """Read the chosen image's fixations, and show them."""
        source = self.image.source()
        self.start(self._gaze_reader(source), self._finish_gaze, source.layers)

    def run(self) -> None:
        """Score the ticked models on the study's folder, or else on the chosen image."""
        if folder := self.folder.path:
            self._run_study(folder)
            return
        source = self.image.source()
        read, rivals = self._gaze_reader(source), gather_rivals(source, self.rivals.chosen())

        def work(progress: Progress) -> tuple[Comparison, Outcome]:
            result = compare(read(progress), rivals, progress)
            return result, Outcome(
                result.evaluation, draw_curves(result.evaluation), result.at_fixations
            )

        heatmaps = [one.source.layer for one in rivals.values() if isinstance(one, Heatmap)]
        self.start(work, lambda both: self._finish(*both, heatmaps), [*source.layers, *heatmaps])

    def export(self, path: Path) -> None:
        """Write the last comparison's saliency at each fixation."""
        if scores := self.scores:
            self.start(
                lambda progress: write_csv(scores.at_fixations(progress=progress), path, progress),
                lambda _: self.status.setText(f"Wrote {path}."),
            )

    def _run_study(self, folder: Path) -> None:
        chosen, read, per_degree = (
            self.rivals.chosen(),
            self.fixations.reader(),
            self.viewing.chosen,
        )
        if layers := [label for label, one in chosen.items() if isinstance(one, Image)]:
            raise SaliencyError(f"{layers[0]} belongs to one image. Untick it, or clear Study.")
        models = with_baseline(chosen)

        def work(progress: Progress) -> Outcome:
            table = read(folder, progress=progress)
            study = load_dataset(folder, table, progress=progress)
            viewing = {"pixels_per_degree": per_degree}
            result = evaluate(models, study, ceiling=True, **viewing, progress=progress)
            tidy = partial(saliency_at_fixations, models, folder, table, **viewing)
            return Outcome(result, draw_curves(result), tidy)

        self.start(work, self._finish_study)

    def _gaze_reader(self, source: Source) -> Callable[[Progress], Gaze]:
        table = self.fixations.table.path or (self.folder.path and find_gaze(self.folder.path)[0])
        if not table:
            raise SaliencyError("Choose a table of fixations.")
        settings = self.fixations.options(), self.viewing.chosen
        return partial(Gaze.read, source, stimulus_of(source), table, *settings)

    def _finish_gaze(self, gaze: Gaze) -> None:
        self._offer_observers(gaze)
        self.shown.offer({"Human map": gaze.show()[0]})
        remove_results(self.viewer, gaze.source.layer, "difference")
        self.status.setText(gaze.summary)

    def _finish(self, result: Comparison, scores: Outcome, heatmaps: list[Image]) -> None:
        result.show()
        self._heatmaps = heatmaps
        self._offer_observers(result.gaze)
        titles = {f"{label} − people": layer for label, layer in result.differences.items()}
        titles |= {layer.name: layer for layer in heatmaps if layer is not result.gaze.source.layer}
        self.shown.offer(titles | {"Human map": result.gaze_layers[0]})
        self.shown.value = next(iter(titles))
        self._show_scores(scores)
        self.status.setText(f"{result.gaze.summary} Red: the model expects more gaze. Blue: less.")

    def _finish_study(self, scores: Outcome) -> None:
        self._show_scores(scores)
        images = counted(scores.evaluation.per_image["image"].nunique(), "image")
        self.status.setText(" ".join([f"Means over {images}.", *scores.evaluation.notes]))

    def _show_scores(self, scores: Outcome) -> None:
        self.scores = scores
        self.results.show_scores(scores.evaluation, scores.curves)

    def _observers(self, _: object) -> list[tuple[str, str | None]]:
        return [("All", None), *((s, s) for s in (self._gaze.subjects if self._gaze else ()))]

    def _offer_observers(self, gaze: Gaze) -> None:
        self._gaze = gaze
        with self.observer.changed.blocked():
            self.observer.reset_choices()
            self.observer.value = None
        self.set_visible(self.observer, len(gaze.subjects) > 1)

    def _show_observer(self) -> None:
        if self._gaze and self._gaze.source.layer in self.viewer.layers:
            with self.reporting_errors():
                self._gaze.of(self.observer.value).show()
                self._lift_heatmaps()

    def _lift_heatmaps(self) -> None:
        """Put the user's own maps back over the image, which was brought in front of them."""
        layers = self.viewer.layers
        if self._gaze and self._gaze.source.layer in layers:
            image = layers.index(self._gaze.source.layer)
            under = [place for place in range(image) if layers[place] in self._heatmaps]
            layers.move_multiple(under, image + 1)

    def _adopt_opened_table(self, _: object = None) -> None:
        """Start from the table that File > Open last read."""
        paths = [layer.metadata.get("fixations") for layer in self.viewer.layers]
        if not self.fixations.table.path and (found := [p for p in paths if isinstance(p, str)]):
            self.fixations.table.line.value = found[-1]

    def _load_model(self) -> None:
        if path := ask_model_path(self):
            self.rivals.tick(SESSION.load(path))

    def _save_scores(self) -> None:
        if self.scores and (folder := QFileDialog.getExistingDirectory(self, "Save the scores")):
            self.scores.evaluation.save(folder)
            self.status.setText(f"Wrote the scores and the ROC plot into {folder}.")

    def _export(self) -> None:
        if path := ask_save_path(self, "Save the table", "at-fixations.csv", "Tables (*.csv)"):
            self.export(path)
