"""A control that keeps each image's areas of interest, as the user steps through a study."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container
from napari.layers import Image, Labels, Layer, Shapes
from qtpy.QtCore import QObject, Signal

from napari_saliency.core.errors import SaliencyError
from napari_saliency.regions.measure import Regions, as_labels
from napari_saliency.study.areas import EVERY_IMAGE
from napari_saliency.viewer.common.base import TaskWidget, note
from napari_saliency.viewer.common.source import Source
from napari_saliency.viewer.common.source_chooser import LayerChoice
from napari_saliency.viewer.design.regions_source import NAME, regions_in_view

_OUTLINE = {"face_color": "transparent", "edge_color": "white", "edge_width": 2, "opacity": 1}
_CAPTION = {"string": f"{{{NAME}}}", "color": "white", "anchor": "upper_left", "size": 9}


class AreasControl(QObject):
    """A menu of the Shapes or Labels layer that holds the regions of the image in view."""

    changed = Signal()

    def __init__(self, widget: TaskWidget) -> None:
        super().__init__(widget)
        self._viewer = widget.viewer
        self._regions: dict[str, Regions] = {}
        self._layers: dict[str, Layer] = {}
        self._place: tuple[str, Source] | None = None
        self._is_edited = self._is_moving = False
        self.layer = LayerChoice(
            self._viewer,
            lambda layer: isinstance(layer, Shapes | Labels),
            "(none)",
            label="Regions",
            tooltip="A Shapes or Labels layer. Its feature 'name' names the regions.",
        )
        self.everywhere = CheckBox(
            text="The same on every image", tooltip="Else each image has a layer of its own."
        )
        self.page = Container(widgets=[self.layer, self.everywhere])
        self.page.native.layout().addWidget(
            note("Draw areas of interest in a Shapes or Labels layer, and choose it here.")
        )
        self.layer.changed.connect(self._choose)
        self.everywhere.changed.connect(self._choose)

    def regions(self) -> dict[str, Regions]:
        """Return the regions by image, with what has been drawn on the one in view."""
        layer = self.layer.value
        if self._place and self._is_edited:
            name, source = self._place
            key, other = (EVERY_IMAGE, name) if self.everywhere.value else (name, EVERY_IMAGE)
            for stale in (key, other) if self._layers.get(other) in (layer, None) else (key,):
                self._regions.pop(stale, None)
                self._layers.pop(stale, None)
            if layer is not None:
                self._layers[key], self._regions[key] = layer, regions_in_view(layer, source)
            self._is_edited = False
        return dict(self._regions)

    def restore(self, regions: Mapping[str, Regions]) -> None:
        """Start from a study's regions, whose layers are made as their images are shown."""
        for layer in self._layers.values():
            layer.visible = False
        self._regions, self._layers, self._place = dict(regions), {}, None
        self.layer.value, self._is_edited = None, False

    def leave(self) -> None:
        """Keep the regions of the image in view, as the user has turned to something else."""
        with suppress(SaliencyError):
            self.regions()
        self._place = None

    def go_to(self, name: str, source: Source) -> None:
        """Show the regions of the image that is now in view, and hide the others."""
        # A layer that was chosen while no image was in view is meant for this one.
        stays = self._is_edited if self._place is None else self._place[0] == name
        self._place = name, source
        if stays:
            return
        key = name if name in self._regions or EVERY_IMAGE not in self._regions else EVERY_IMAGE
        self._is_moving = True
        if key in self._regions and self._layers.get(key) not in self._viewer.layers:
            self._layers[key] = self._draw(key, source)
        for layer in self._layers.values():
            layer.visible = layer is self._layers.get(key)
        self.layer.reset_choices()
        self.layer.value, self.everywhere.value = self._layers.get(key), key == EVERY_IMAGE
        self._is_moving = False

    def lift(self) -> None:
        """Put the regions over the maps, which would dim their outlines and names."""
        layers = self._viewer.layers
        if self.layer.value in layers:
            top = max(place for place, layer in enumerate(layers) if isinstance(layer, Image))
            if (place := layers.index(self.layer.value)) < top:
                layers.move(place, top + 1)

    def _choose(self) -> None:
        layer: Any = self.layer.value
        for event in ("data", "paint", "features") if layer is not None else ():
            if event in layer.events:
                layer.events[event].connect(self._note_edit)
        self._note_edit()

    def _note_edit(self, event: Any = None) -> None:
        if not self._is_moving and (event is None or event.source is self.layer.value):
            self._is_edited = True
            self.changed.emit()

    def _draw(self, key: str, source: Source) -> Layer:
        regions, name = self._regions[key], f"{key or 'all images'}: regions"
        corners = source.coordinates([(0, 0), (1, 0), (0, 1)])
        start, *ends = (np.array(source.layer.data_to_world(corner))[-2:] for corner in corners)
        to_world = np.vstack([np.column_stack([*(ends - start), start]), (0, 0, 1)])
        if isinstance(regions, Mapping):
            outlines = {"shape_type": "polygon", "features": {NAME: list(regions)}, **_OUTLINE}
            polygons = list(regions.values())
            options = outlines | {"text": dict(_CAPTION)} if polygons else {}
            return self._viewer.add_layer(Shapes(polygons, name=name, affine=to_world, **options))
        painted = as_labels(regions)
        features = {"index": list(painted.names), NAME: list(painted.names.values())}
        return self._viewer.add_layer(
            Labels(painted.labels, name=name, affine=to_world @ painted.to_image, features=features)
        )
