"""The models that were trained, taught or loaded since napari started."""

from pathlib import Path

from napari.utils.events import EventEmitter

from napari_saliency.core.names import distinct
from napari_saliency.models.base import Model
from napari_saliency.models.registry import list_models, load_model


class SessionModels:
    """Models by label, which every model menu offers."""

    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        self.files: dict[Path, str] = {}
        """The label of each file that was loaded."""
        # napari's emitter drops listeners whose Qt widget has been destroyed.
        self.changed = EventEmitter(self, "changed")

    def offer(self, label: str, model: Model) -> None:
        """Add a model to the menus, in place of any other with this label."""
        self.models[label] = model
        self.changed()

    def load(self, path: Path) -> str:
        """Offer the model that a file holds now, and return a label that no other file has."""
        model, file = load_model(path), path.resolve()
        if file not in self.files:
            taken = [*list_models(), *self.models]
            label = f"{file.parent.name}/{path.name}" if path.name in taken else path.name
            self.files[file] = distinct([*taken, label])[-1]
        self.offer(self.files[file], model)
        return self.files[file]


SESSION = SessionModels()
