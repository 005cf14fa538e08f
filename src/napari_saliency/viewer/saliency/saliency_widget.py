"""The Saliency widget."""

from functools import partial

from magicgui.widgets import CheckBox
from napari.components import ViewerModel

from napari_saliency.viewer.common.base import TaskWidget
from napari_saliency.viewer.common.controls import LayerSwitch
from napari_saliency.viewer.common.model_chooser import ModelChooser
from napari_saliency.viewer.common.source_chooser import SourceChooser
from napari_saliency.viewer.common.steps import Steps
from napari_saliency.viewer.common.viewing import ViewingChoice
from napari_saliency.viewer.saliency.saliency_layers import SaliencyLayers, compute_saliency

_MEANINGS = {
    "× chance": "Values are relative to chance: at 3, people look three times as often.",
    "score": "Scores run from 0 to 1. Above 0.5, a place is like what the model was taught.",
    "× mean": "Values are relative to the image's mean. This baseline is not calibrated to gaze.",
}
_UNMATCHED = "Values are the share of local structure that matches nothing else, from 0 to 1."


class SaliencyWidget(TaskWidget):
    """Lay a model's heatmap over an image."""

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(
            napari_viewer,
            "Predict where people will look, as a heatmap over the image.",
            "Run",
            "Compute the heatmap, or update the one that this image has.",
        )
        self.image = SourceChooser(self)
        self.model = self.add(ModelChooser(self))
        self.viewing = self.add(ViewingChoice())
        self.center_prior = self.add(
            CheckBox(
                text="Centre prior",
                value=True,
                tooltip="People look at the middle of photographs.\n"
                "Switch this off for content alone, as in microscopy or stimulus design.",
            )
        )
        self.contributions = self.add(
            CheckBox(
                text="Contributions of each feature",
                tooltip="Also add a layer for each colour channel or feature group of a trained\n"
                "model: red where it raises saliency, blue where it lowers it.",
            )
        )
        self.shown = LayerSwitch(self)

    def run(self) -> None:
        """Compute the heatmap of the chosen image."""
        source = self.image.source(self.viewing.chosen)
        settings = self.center_prior.value, self.contributions.value
        self.start(
            partial(compute_saliency, source, self.model.model, *settings),
            self._finish,
            source.layers,
        )

    def _finish(self, result: SaliencyLayers) -> Steps[None]:
        layers = yield from result.show()
        self.shown.offer(dict(zip(["Saliency", *result.terms], layers, strict=True)))
        self.status.setText(_MEANINGS.get(result.model.units, _UNMATCHED))
