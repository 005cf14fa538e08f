"""Controls that choose, load and save a model."""

from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Container
from qtpy.QtWidgets import QSizePolicy

from napari_saliency.models.base import Model
from napari_saliency.models.features import FEATURE_SETS
from napari_saliency.models.registry import list_models
from napari_saliency.models.svm import SvmModel
from napari_saliency.viewer.common.base import TaskWidget, note
from napari_saliency.viewer.common.dialogs import ask_open_path, ask_save_path
from napari_saliency.viewer.common.menus import MenuFitter
from napari_saliency.viewer.common.session import SESSION

_MODEL_FILES = "Saliency models (*.json)"

_MODEL_TOOLTIP = """\
The menu says which pictures each model suits.
Models that you train, teach or load are listed too."""


class ModelChooser(Container):
    """A menu of models that says which pictures each suits, with a button to load a file."""

    def __init__(self, widget: TaskWidget, label: str = "Model", value: str = "fast") -> None:
        self.menu = ComboBox(choices=model_choices, value=value, tooltip=_MODEL_TOOLTIP)
        self.menu.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        MenuFitter(self.menu.native, shows_value=True)
        self.load_button = widget.button("Load…", "Open a model file.", self._browse)
        row = Container(widgets=[self.menu, self.load_button], layout="horizontal", labels=False)
        super().__init__(widgets=[row], labels=False, label=label)
        self.margins = row.margins = (0, 0, 0, 0)
        self.tooltip = _MODEL_TOOLTIP
        self.summary = note()
        self.native.layout().setSpacing(2)
        self.native.layout().addWidget(self.summary)
        self.menu.changed.connect(self._describe)
        self._describe()
        SESSION.changed.connect(self.menu.reset_choices)

    @property
    def model(self) -> str | Model:
        """The choice, for ``load_model`` or any ``model=`` argument."""
        return model_for(self.menu.value)

    def load(self, path: Path) -> None:
        """Offer the model in a file, and choose it."""
        self.menu.value = SESSION.load(path)

    def _describe(self) -> None:
        summary = list_models().get(self.menu.value, "")
        self.summary.setText(summary[:1].upper() + summary[1:])

    def _browse(self) -> None:
        if path := ask_model_path(self.native):
            self.load(path)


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


def ask_model_path(parent: Any) -> Path | None:
    """Ask for a model file to read; None if the user declines."""
    return ask_open_path(parent, "Load a model", _MODEL_FILES)


def save_model(widget: TaskWidget, model: SvmModel | None) -> None:
    """Ask where to save a model, and save it."""
    assert model is not None
    if path := ask_save_path(widget, "Save the model", "model.json", _MODEL_FILES):
        model.replace(name=path.stem).save(path)
        widget.status.setText(f"Saved {path.name}.")


def model_labels(_: object = None) -> list[str]:
    """Return what a model menu lists; ``SESSION.changed`` fires when that changes."""
    return [*list_models(), *SESSION.models]


def model_choices(_: object = None) -> list[tuple[str, str]]:
    """Return each model's line in a menu, which says what it suits, and its label."""
    summaries = list_models() | dict.fromkeys(SESSION.models, "your own")
    return [(f"{label} — {summary}", label) for label, summary in summaries.items()]


def model_for(label: str) -> str | Model:
    """Return the model that a menu entry stands for, without loading a shipped one."""
    return SESSION.models.get(label, label)
