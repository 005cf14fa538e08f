"""The models that were trained, taught or loaded since napari started."""

from napari.utils.events import EventEmitter

from napari_saliency.models.base import Model


class SessionModels:
    """Models by label, which every model menu offers."""

    def __init__(self) -> None:
        self.models: dict[str, Model] = {}
        # napari's emitter drops listeners whose Qt widget has been destroyed.
        self.changed = EventEmitter(self, "changed")

    def offer(self, label: str, model: Model) -> None:
        """Add a model to the menus, in place of any other with this label."""
        self.models[label] = model
        self.changed()


SESSION = SessionModels()
