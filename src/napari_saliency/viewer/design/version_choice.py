"""The menu of what an image is compared with."""

from magicgui.widgets import ComboBox
from napari.components import LayerList
from napari.layers import Layer

from napari_saliency.viewer.common.source_chooser import LayerChoice

NOTHING, ALL = "nothing", "all"


class VersionChoice(ComboBox):
    """Nothing, one other image, or all the others. The first image itself is never offered."""

    def __init__(self, first: LayerChoice, layers: LayerList) -> None:
        self._first = first
        super().__init__(
            label="Compare with",
            choices=self._list_choices,
            tooltip="Other versions, to show beside the image and to rank.",
        )
        first.changed.connect(self.reset_choices)
        events = layers.events
        for event in (events.inserted, events.removed, events.moved, events.renamed):
            event.connect(self.reset_choices)

    @property
    def versions(self) -> list[Layer]:
        """The images to compare with."""
        if self.value == ALL:
            return sorted(self._others(), key=lambda layer: layer.name.casefold())
        return [self.value] if isinstance(self.value, Layer) else []

    def reset_choices(self, *_: object) -> None:
        """List the images again, and keep the choice even if its layer has been renamed."""
        chosen = self.value
        with self.changed.blocked():
            super().reset_choices()
            self.value = chosen if chosen in self.choices else NOTHING
        if self.value != chosen:
            self.changed.emit(self.value)

    def _others(self) -> list[Layer]:
        return [layer for layer in self._first.choices if layer is not self._first.value]

    def _list_choices(self, _: object) -> list[tuple[str, object]]:
        others = self._others()
        everything = [("(all other images)", ALL)] if others[1:] else []
        return [("(nothing)", NOTHING), *everything, *((one.name, one) for one in others)]
