"""Controls that several widgets share: numbers with units, and a switch between layers."""

import inspect
from collections.abc import Callable
from typing import Any

from magicgui.widgets import ComboBox, FloatSpinBox
from napari.layers import Layer

from napari_saliency.viewer.common.base import TaskWidget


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


def default_of(function: Callable[..., object], argument: str) -> Any:
    """Return an argument's default, so that a control starts where its function does."""
    return inspect.signature(function).parameters[argument].default
