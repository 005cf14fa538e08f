"""Which layer the viewer's one colour bar explains."""

from itertools import count
from typing import Any
from weakref import WeakKeyDictionary, ref

from napari.components import ViewerModel
from napari.layers import Image

_TURNS = count()
_LAST_SHOWN: WeakKeyDictionary[Image, int] = WeakKeyDictionary()
"""The layers that have a colour scale, and when each was last shown or selected."""

_LEGENDS: WeakKeyDictionary[Any, "Legend"] = WeakKeyDictionary()
"""By the viewer's layer list."""


def show_colour_bar(layer: Image) -> None:
    """Have the colour bar under the canvas explain a result, whenever that is in front.

    The caption is the layer's name, which should end in its units.
    """
    _LAST_SHOWN[layer] = next(_TURNS)
    for legend in _LEGENDS.values():
        legend.refresh()


def legend_of(viewer: ViewerModel) -> "Legend":
    """Return a viewer's legend, making it if need be."""
    viewer = getattr(viewer, "__wrapped__", viewer)
    if viewer.layers not in _LEGENDS:
        _LEGENDS[viewer.layers] = Legend(viewer)
    return _LEGENDS[viewer.layers]


class Legend:
    """Follows a viewer's layers, and redraws its colour bar if it has a window."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = ref(viewer)
        self.bar: Any = None
        """The Qt widget, once a layer in a window has needed it."""
        viewer.layers.events.removed.connect(self.refresh)
        viewer.layers.selection.events.active.connect(self._prefer_selected)

    @property
    def layer(self) -> Image | None:
        """The visible layer with a colour scale that was last shown or selected."""
        visible = [layer for layer in self._scaled_layers() if layer.visible]
        return max(visible, key=_LAST_SHOWN.__getitem__, default=None)

    def refresh(self, _: object = None) -> None:
        """Redraw the bar. Its strip stays while a hidden layer may need it, to keep the view."""
        layers = self._scaled_layers()
        for layer in layers:
            layer.events.visible.connect(self._prefer_revealed)
            for change in ("name", "colormap", "contrast_limits", "gamma"):
                layer.events[change].connect(self.refresh)
        # napari has no public place under the canvas: a bottom dock spans the side docks too.
        canvas_area = getattr(getattr(self._viewer(), "window", None), "_qt_viewer", None)
        if canvas_area is None or not (layers or self.bar):
            return
        if self.bar is None:
            from napari_saliency.viewer.common.colour_bar import ColourBar

            self.bar = ColourBar(lambda: self.layer)
            canvas_area.dims.parentWidget().layout().addWidget(self.bar)
        self.bar.want(bool(layers))

    def _scaled_layers(self) -> list[Image]:
        viewer = self._viewer()
        return [layer for layer in viewer.layers if layer in _LAST_SHOWN] if viewer else []

    def _prefer_selected(self, event: Any) -> None:
        if event.value is not None and event.value in _LAST_SHOWN:
            show_colour_bar(event.value)

    def _prefer_revealed(self, event: Any) -> None:
        show_colour_bar(event.source)
