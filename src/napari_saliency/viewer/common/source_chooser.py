"""Controls that choose the image layer, and say where its colour is."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox
from napari.components import ViewerModel
from napari.layers import Layer

from napari_saliency.io.layers import doubtful_axes
from napari_saliency.viewer.common.base import TaskWidget
from napari_saliency.viewer.common.results import is_picture
from napari_saliency.viewer.common.source import Source
from napari_saliency.vision.geometry import ViewingLike

_CHANNELS = {3: "RGB", 4: "four stains"}

_BACKDROPS = [("Automatic", ""), ("White", "white"), ("Grey", "grey"), ("Black", "black")]


class LayerChoice(ComboBox):
    """A menu of the viewer's layers that ``accepts`` passes, with an entry for ``nothing``."""

    def __init__(
        self,
        viewer: ViewerModel,
        accepts: Callable[[Layer], bool],
        nothing: str | None = None,
        **options: Any,
    ) -> None:
        def choices(_: object) -> list[tuple[str, Layer | None]]:
            layers = [(layer.name, layer) for layer in reversed(viewer.layers) if accepts(layer)]
            return [(nothing, None), *layers] if nothing else layers

        super().__init__(choices=choices, **options)
        # magicgui does not report a change to None.
        self.native.currentIndexChanged.connect(self._report_nothing)
        events = viewer.layers.events
        for event in (events.inserted, events.removed, events.moved, events.renamed):
            event.connect(self.reset_choices)

    def reset_choices(self, *_: object) -> None:
        """List the layers again, and keep the chosen one even if it has been renamed."""
        chosen = self.value
        with self.changed.blocked():
            super().reset_choices()
            if self.choices and chosen in self.choices:
                self.value = chosen
        if self.value is not chosen:
            self.changed.emit(self.value)

    def _report_nothing(self) -> None:
        if self.value is None:
            self.changed.emit(None)


class SourceChooser:
    """Rows that choose an image, and how its colour is laid out; they are added to ``widget``.

    The image follows the layer that the user selects in the layer list, unless it is one that
    the widget ``uses`` for something else.
    """

    def __init__(
        self,
        widget: TaskWidget,
        label: str = "Image",
        uses: Callable[[Layer], bool] = lambda _: False,
    ) -> None:
        self._uses = uses
        self._widget, viewer = widget, widget.viewer
        self.layer = widget.add(
            LayerChoice(viewer, is_picture, label=label, tooltip="The image layer to analyse.")
        )
        self.colour = widget.add(
            ComboBox(
                label="Colour",
                choices=self._colour_choices,
                tooltip="Where the colour is: nowhere, along an axis, or in separate layers.",
            )
        )
        self.channels = [
            widget.add(
                LayerChoice(
                    viewer, _is_grey, "(black)", label=name, tooltip=f"Seen as {name.lower()}."
                )
            )
            for name in ("Red", "Green", "Blue")
        ]
        self.backdrop = widget.add(
            ComboBox(
                label="Backdrop",
                choices=_BACKDROPS,
                tooltip="What transparent pixels lie on.\n"
                "Automatic is white, or black under light artwork.",
            )
        )
        self.layer.changed.connect(self._ask_again)
        self.colour.changed.connect(self._show_rows)
        viewer.layers.events.inserted.connect(self._refresh)
        viewer.layers.events.removed.connect(self._refresh)
        viewer.layers.selection.events.active.connect(self._follow)
        self._follow()
        self._ask_again()

    def source(self, viewing: ViewingLike = None) -> Source:
        """Return the choice as it stands, or say what is missing from it."""
        viewer, colour = self._widget.viewer, self.colour.value
        if colour == "layers":
            return Source.of(viewer, [channel.value for channel in self.channels], viewing=viewing)
        self._refresh()
        colour = self.colour.value
        axis, backdrop = None if colour == "grey" else colour, self.backdrop.value or None
        return Source.of(viewer, self.layer.value, axis, viewing=viewing, backdrop=backdrop)

    def _colour_choices(self, _: object) -> list[tuple[str, object]]:
        layer = self.layer.value
        choices: list[tuple[str, object]] = [("As the layer shows it", "auto")]
        if layer is not None and (axes := doubtful_axes(layer)):
            choices = [("Choose…", "auto"), ("Grey frames", "grey")]
            choices += [(f"Axis {a} is {_CHANNELS[layer.data.shape[a]]}", a) for a in axes]
        if (
            layer is not None
            and not layer.rgb
            and sum(map(_is_grey, self._widget.viewer.layers)) > 1
        ):
            choices.append(("Separate layers", "layers"))
        return choices

    def _follow(self, _: object = None) -> None:
        active = self._widget.viewer.layers.selection.active
        if active is not None and is_picture(active) and not self._uses(active):
            self.layer.reset_choices()
            if active in self.layer.choices:
                self.layer.value = active

    def _refresh(self, _: object = None) -> None:
        self.colour.reset_choices()
        self._show_rows()

    def _ask_again(self) -> None:
        self._refresh()
        if self.colour.value != "layers":
            self.colour.value = "auto"

    def _show_rows(self) -> None:
        separate = self.colour.value == "layers"
        self._widget.set_visible(self.colour, len(self.colour.choices) > 1)
        for channel in self.channels:
            self._widget.set_visible(channel, separate)
        layer = self.layer.value
        has_alpha = layer is not None and layer.rgb and layer.data.shape[-1] == 4
        self._widget.set_visible(self.backdrop, has_alpha)
        if separate and all(channel.value is None for channel in self.channels):
            self._guess_channels()

    def _guess_channels(self) -> None:
        """Start from the colours in which the layers are drawn."""
        shape = self.layer.value.data.shape
        layers = [one for one in self.channels[0].choices[::-1] if one and one.data.shape == shape]
        for primary, channel in enumerate(self.channels):
            if layers:
                tints = [one.colormap.colors[-1, :3] for one in layers]
                shares = [tint[primary] / (tint.sum() or 1) for tint in tints]
                if max(shares) > 0:
                    channel.value = layers.pop(shares.index(max(shares)))


def _is_grey(layer: Layer) -> bool:
    return is_picture(layer) and not layer.rgb
