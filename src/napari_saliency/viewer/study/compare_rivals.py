"""A control that chooses several models and heatmap layers."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Image
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_saliency.viewer.common.model_chooser import model_for, model_labels
from napari_saliency.viewer.common.results import is_picture
from napari_saliency.viewer.common.session import SESSION
from napari_saliency.viewer.study.compare_layers import BASELINE

_TICKED = Qt.CheckState.Checked


class RivalList(QListWidget):
    """The heatmap layers and the models, each with a tick box."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        self._viewer = viewer
        self._items: dict[str | Image, QListWidgetItem] = {}
        self.setToolTip("Tick what to score. The centre baseline and the observers always are.")
        self.setFixedHeight(104)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed, SESSION.changed):
            event.connect(self.refresh)
        self.refresh()
        self.tick("fast")

    def refresh(self, _: object = None) -> None:
        """List what there is now, keeping the ticks."""
        ticked = self._ticked()
        layers = [layer for layer in reversed(self._viewer.layers) if _is_heatmap(layer)]
        self.clear()
        self._items = {
            **{layer: QListWidgetItem(f"Layer {layer.name}", self) for layer in layers},
            **{name: QListWidgetItem(name, self) for name in model_labels() if name != BASELINE},
        }
        for entry in self._items:
            self.tick(entry, entry in ticked)

    def tick(self, entry: str | Image, on: bool = True) -> None:
        """Choose a model by its label, or a layer."""
        self._items[entry].setCheckState(_TICKED if on else Qt.CheckState.Unchecked)

    def chosen(self) -> dict[str, Any]:
        """Return the ticked models and layers by label."""
        ticked = self._ticked()
        models = {label: model_for(label) for label in ticked if isinstance(label, str)}
        layers = [layer for layer in ticked if not isinstance(layer, str)]
        return models | {one.name + " (layer)" * (one.name in models): one for one in layers}

    def _ticked(self) -> list[str | Image]:
        return [entry for entry, item in self._items.items() if item.checkState() == _TICKED]


def _is_heatmap(layer: Any) -> bool:
    """Accept this plugin's heatmaps, and grey images from elsewhere."""
    return "saliency" in layer.metadata or (is_picture(layer) and not layer.rgb)
