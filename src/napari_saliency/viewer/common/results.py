"""Adding result layers, so that a rerun updates them instead of piling up new ones."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer, Shapes
from vispy.gloo import get_current_canvas

from napari_saliency.core.progress import Progress
from napari_saliency.viewer.common.legend import legend_of


@dataclass
class _Origin:
    source: object
    role: str
    name: str
    """The name that the layer was given; any other is the user's own."""
    set_aside: bool = False
    """Whether it was hidden for another result, and so is to be seen again after a rerun."""


_COSTLY_OPTIONS = {
    "scale",
    "translate",
    "rotate",
    "shear",
    "affine",
    "units",
    "axis_labels",
    "visible",
    "edge_width",
}
_ORIGINS: WeakKeyDictionary[Layer, _Origin] = WeakKeyDictionary()


def show_result(
    viewer: ViewerModel,
    source: Layer | None,
    role: str,
    kind: str,
    data: Any,
    *,
    name: str,
    style: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Add a layer, or update the one that already plays ``role`` for ``source``, and return it.

    Parameters
    ----------
    kind
        ``"image"``, ``"points"``, ``"shapes"``, ``"vectors"`` or ``"labels"``.
    style
        Arguments of a new layer only; what the user then changes survives a rerun.
    **options
        Arguments of a new layer that a rerun also sets, in order, after the data.
        Pass ``**placement(source)`` among them.
    """
    guard_removal(viewer)
    legend_of(viewer)
    layer = find_result(viewer, source, role)
    ndim = len(options["scale"]) if "scale" in options else None
    if layer is not None and ndim not in (None, layer.ndim):
        viewer.layers.remove(layer)
        layer = None
    if layer is None:
        arguments = {"name": name, **(style or {}), **options}
        if ndim and kind not in ("image", "labels"):
            arguments["ndim"] = ndim
        layer = Layer.create(data, arguments, kind)
        # Recorded before it is added, so that layer menus already know it for a result.
        _ORIGINS[layer] = _Origin(_identify(source), role, name)
        place = _place_for(layer, viewer)
        viewer.add_layer(layer)
        viewer.layers.move(len(viewer.layers) - 1, place)
        _ORIGINS[layer].name = layer.name
        return layer
    layer.data = data
    if _ORIGINS[layer].set_aside:
        options.setdefault("visible", True)
        _ORIGINS[layer].set_aside = False
    if "contrast_limits" in options:
        layer.contrast_limits_range = options["contrast_limits"]
    for option, value in options.items():
        if not _holds(layer, option, value):
            setattr(layer, option, value)
    if layer.name == _ORIGINS[layer].name:
        layer.name = name
        _ORIGINS[layer].name = layer.name
    return layer


def put_in_front(viewer: ViewerModel, shown: Collection[Layer], keep: Collection[str] = ()) -> None:
    """Make ``shown`` the one result in sight, by hiding the layers of every other.

    Call it once a whole result has been shown. The user's own layers stay as they are, and so
    does the same kind of result on another image, which may lie beside this one, and any layer
    whose role is among those to ``keep``.
    """
    roles = {*keep, *(_ORIGINS[layer].role for layer in shown if is_result(layer))}
    for layer in filter(is_result, viewer.layers):
        origin = _ORIGINS[layer]
        if layer in shown and origin.set_aside:
            layer.visible, origin.set_aside = True, False
        elif layer.visible and origin.role not in roles and not is_picture(layer):
            layer.visible, origin.set_aside = False, True


def find_result(viewer: ViewerModel, source: Layer | None, role: str) -> Any:
    """Return the layer that plays ``role`` for ``source``, or None."""
    return results_of(viewer, source).get(role)


def remove_results(
    viewer: ViewerModel, source: Layer | None, prefix: str, keep: Collection[Layer] = ()
) -> None:
    """Remove the results of ``source`` whose role starts with ``prefix``, but those to ``keep``."""
    results = results_of(viewer, source).items()
    if stale := [layer for role, layer in results if role.startswith(prefix) and layer not in keep]:
        with viewer.layers.batched_update():  # napari collects garbage after each batch.
            for layer in stale:
                viewer.layers.remove(layer)


def guard_removal(viewer: ViewerModel) -> None:
    """Keep the deletion of a layer from crashing the viewer's next redraw.

    napari frees a layer's shaders in whichever OpenGL context is current, which after
    a dock has been repainted is Qt's own. Mesa then draws with a null shader.
    """
    viewer.layers.events.removing.connect(_use_canvas_context)


def prepare_shapes(progress: Progress) -> None:
    """Let napari compile what its first Shapes layer needs, which takes seconds; for a worker."""
    progress(0, 0, "Preparing to draw")
    Shapes()
    Shapes([[(0, 0), (0, 1), (1, 1), (1, 0)]])


def is_result(layer: Layer) -> bool:
    """Return whether :func:`show_result` made a layer."""
    return layer in _ORIGINS


def is_picture(layer: Layer) -> bool:
    """Return whether a layer is an image that this plugin did not compute from another."""
    if is_result(layer):
        return _ORIGINS[layer].role == "display"
    return isinstance(layer, Image) and "saliency" not in layer.metadata  # A heatmap's duplicate.


def _place_for(layer: Layer, viewer: ViewerModel) -> int:
    """Return where a new result goes in the list: on top, but a heatmap never buries our marks."""
    place = len(viewer.layers)
    if isinstance(layer, Image) and not is_picture(layer):
        for other in reversed(viewer.layers):
            if isinstance(other, Image) or not is_result(other):
                break
            place -= 1
    return place


def _holds(layer: Layer, option: str, value: Any) -> bool:
    """Say whether a layer is known to have a value already; setting one redraws the layer."""
    if option not in _COSTLY_OPTIONS:
        return False
    present = layer.affine.affine_matrix if option == "affine" else getattr(layer, option)
    return np.array_equal(present, value)


def results_of(viewer: ViewerModel, source: Layer | None) -> dict[str, Layer]:
    """Return the results of ``source``, by role."""
    origins = ((_ORIGINS.get(layer), layer) for layer in viewer.layers)
    return {o.role: layer for o, layer in origins if o and o.source == _identify(source)}


def _identify(layer: Layer | None) -> object:
    return None if layer is None else layer.unique_id


def _use_canvas_context(_: object) -> None:
    if canvas := get_current_canvas():
        canvas.set_current()
