"""Controls that several widgets share: the image, the model and the viewing distance."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Container, FloatSpinBox
from napari.components import ViewerModel
from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog, QSizePolicy

from napari_saliency.models.base import Model
from napari_saliency.models.features import FEATURE_SETS
from napari_saliency.models.registry import MODEL_NAMES, load_model
from napari_saliency.models.svm import SvmModel
from napari_saliency.viewer.base import TaskWidget
from napari_saliency.viewer.layer_axes import doubtful_axes
from napari_saliency.viewer.results import is_picture
from napari_saliency.viewer.session import SESSION
from napari_saliency.viewer.source import Source

MODEL_FILES = "Saliency models (*.json)"

_MODEL_TOOLTIP = """\
fast: where people look in photographs.
deep: the most accurate; needs the 'deep' extra.
buzatu: the paper's colour and contrast model.
cliques: what pops out of a repeated background.
itti, torralba, center: baselines.
Models that you train, teach or load are listed too."""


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

    The image ``follows`` the layer that the user selects in the layer list.
    """

    def __init__(self, widget: TaskWidget, label: str = "Image", follows: bool = True) -> None:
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
        self.layer.changed.connect(self._ask_again)
        self.colour.changed.connect(self._show_rows)
        viewer.layers.events.inserted.connect(self._refresh)
        viewer.layers.events.removed.connect(self._refresh)
        if follows:
            viewer.layers.selection.events.active.connect(self._follow)
            self._follow()
        self._ask_again()

    def source(self) -> Source:
        """Return the choice as it stands, or say what is missing from it."""
        viewer, colour = self._widget.viewer, self.colour.value
        if colour == "layers":
            return Source.of(viewer, [channel.value for channel in self.channels])
        self._refresh()
        colour = self.colour.value
        return Source.of(viewer, self.layer.value, None if colour == "grey" else colour)

    def _colour_choices(self, _: object) -> list[tuple[str, object]]:
        layer = self.layer.value
        choices: list[tuple[str, object]] = [("As the layer shows it", "auto")]
        if layer is not None and (axes := doubtful_axes(layer)):
            choices = [("Choose…", "auto"), ("Grey frames", "grey")]
            choices += [(f"Axis {a} is {'RGBA'[: layer.data.shape[a]]}", a) for a in axes]
        if (
            layer is not None
            and not layer.rgb
            and sum(map(_is_grey, self._widget.viewer.layers)) > 1
        ):
            choices.append(("Separate layers", "layers"))
        return choices

    def _follow(self, _: object = None) -> None:
        active = self._widget.viewer.layers.selection.active
        if active is not None and is_picture(active):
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


class ModelChooser(Container):
    """A menu of the shipped models and this session's own, with a button to load a file."""

    def __init__(self, widget: TaskWidget, label: str = "Model", value: str = "fast") -> None:
        self.menu = ComboBox(choices=model_labels, value=value, tooltip=_MODEL_TOOLTIP)
        self.menu.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.load_button = widget.button("Load…", "Open a model file.", self._browse)
        super().__init__(
            widgets=[self.menu, self.load_button], layout="horizontal", labels=False, label=label
        )
        self.margins = (0, 0, 0, 0)
        self.tooltip = _MODEL_TOOLTIP
        SESSION.changed.connect(self.menu.reset_choices)

    @property
    def model(self) -> str | Model:
        """The choice, for ``load_model`` or any ``model=`` argument."""
        return model_for(self.menu.value)

    def load(self, path: Path) -> None:
        """Offer the model in a file, and choose it."""
        SESSION.offer(path.name, load_model(path))
        self.menu.value = path.name

    def _browse(self) -> None:
        if path := ask_open_path(self.native, "Load a model", MODEL_FILES):
            self.load(path)


class LayerSwitch(ComboBox):
    """A menu below ``widget``'s main button that shows one of several layers at a time."""

    def __init__(self, widget: TaskWidget) -> None:
        self._layers: dict[str, Layer] = {}
        self._owner = widget
        super().__init__(
            label="Show",
            choices=lambda _: list(self._layers),
            tooltip="The layer to show over the image.",
        )
        widget.set_visible(widget.add(self, below=True), False)
        self.changed.connect(self._show_one)

    def offer(self, layers: dict[str, Layer]) -> None:
        """List these layers by title. The menu is hidden unless there is a choice."""
        self._layers = layers
        self.reset_choices()
        self._show_one()
        self._owner.set_visible(self, len(layers) > 1)

    def _show_one(self) -> None:
        for title, layer in self._layers.items():
            layer.visible = title == self.value


class Quantity(FloatSpinBox):
    """A number with its ``units``, which is whole if its first ``value`` is.

    With a word for ``unset``, the lowest value shows that word and stands for None.
    """

    def __init__(self, value: float, units: str, unset: str = "", **options: Any) -> None:
        self._whole, self._optional = isinstance(value, int), bool(unset)
        super().__init__(value=value, **{"step": 1, **options})
        self.native.setSuffix(units)
        self.native.setSpecialValueText(unset)
        self.native.setDecimals(0 if self._whole else 1)

    @property
    def chosen(self) -> Any:
        """The number, or None."""
        if self._optional and self.value == self.min:
            return None
        return round(self.value) if self._whole else self.value


class PixelsPerDegree(Quantity):
    """The viewing geometry; :attr:`chosen` is None while it is left to the default."""

    def __init__(self) -> None:
        super().__init__(
            0.0,
            " px/degree",
            "automatic px/degree",
            max=100_000,
            label="Viewing",
            tooltip="Image pixels per degree of visual angle; a desktop screen has about 35.\n"
            "At 0 the long side spans one view of 29°. Set it for slides and mosaics.",
        )


class FeatureChoice(ComboBox):
    """A menu of the feature sets that a model can be trained on."""

    def __init__(self) -> None:
        super().__init__(
            label="Features",
            choices=sorted(FEATURE_SETS, key=lambda name: name != "fast"),
            tooltip="fast: colour, contrast and layout.\n"
            "deep: adds a pretrained network; needs the 'deep' extra.\n"
            "buzatu: the paper's subbands, of all three channels or of one.",
        )


def default_of(function: Callable[..., object], argument: str) -> Any:
    """Return an argument's default, so that a control starts where its function does."""
    return inspect.signature(function).parameters[argument].default


def save_model(widget: TaskWidget, model: SvmModel | None) -> None:
    """Ask where to save a model, and save it."""
    assert model is not None
    if path := ask_save_path(widget, "Save the model", "model.json", MODEL_FILES):
        model.replace(name=path.stem).save(path)
        widget.status.setText(f"Saved {path.name}.")


def model_labels(_: object = None) -> list[str]:
    """Return what a model menu lists; ``SESSION.changed`` fires when that changes."""
    return [*MODEL_NAMES, *SESSION.models]


def model_for(label: str) -> str | Model:
    """Return the model that a menu entry stands for, without loading a shipped one."""
    return SESSION.models.get(label, label)


def ask_open_path(parent: Any, title: str, kinds: str) -> Path | None:
    """Ask for a file to read; None if the user declines."""
    name, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(name) if name else None


def ask_save_path(parent: Any, title: str, suggestion: str, kinds: str) -> Path | None:
    """Ask for a file to write; None if the user declines."""
    name, _ = QFileDialog.getSaveFileName(parent, title, suggestion, kinds)
    return Path(name) if name else None


def _is_grey(layer: Layer) -> bool:
    return is_picture(layer) and not layer.rgb
