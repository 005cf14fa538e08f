"""Hotspots as numbered points, and the attention that a layer's regions draw."""

from weakref import WeakKeyDictionary

import pandas as pd
from napari.components import ViewerModel
from napari.layers import Labels, Layer, Points, Shapes

from napari_saliency.core.progress import Progress, silent
from napari_saliency.design.checks import Check, check_frame
from napari_saliency.design.hotspots import HOTSPOT_COUNT
from napari_saliency.io.axes import ChannelAxis
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.viewer.common.placement import placement
from napari_saliency.viewer.common.results import remove_results
from napari_saliency.viewer.common.source import Layers, Source
from napari_saliency.viewer.common.styles import OVERLAY
from napari_saliency.viewer.common.z_order import bring_forward
from napari_saliency.viewer.design.regions_source import regions_in_view

REGION_COLOUR = "#009bf0"
"""Clear on white, on black and under the heatmap."""

HOTSPOT_STYLE = {
    **OVERLAY,
    "face_color": "#202028",
    "border_color": "#202028",
    "canvas_size_limits": (15, 15),
    "text": {"string": "{rank}", "color": "white", "size": 10},
}
CAPTION_STYLE = {
    **OVERLAY,
    "face_color": "transparent",
    "border_color": "transparent",
    "text": {"string": "{caption}", "color": REGION_COLOUR, "size": 10, "anchor": "upper_left"},
}
_DRAWN_ON: WeakKeyDictionary[Layer, object] = WeakKeyDictionary()


def add_hotspots(
    viewer: ViewerModel,
    layer: Layers,
    model: ModelLike = "fast",
    *,
    count: int = HOTSPOT_COUNT,
    center_prior: bool = True,
    pixels_per_degree: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> Points:
    """Mark the strongest places of the frame in view, or update the marks that are there.

    The numbers are a ranking, not a predicted scanpath. The layer's ``features`` are the
    table of ``find_hotspots``, and the other arguments are those of ``add_saliency``.

    Examples
    --------
    >>> from skimage import data
    >>> viewer = ViewerModel()
    >>> add_hotspots(viewer, viewer.add_image(data.chelsea()), "center").features["rank"].tolist()
    [1]
    """
    source = Source.of(viewer, layer, channel_axis)
    return show_hotspots(
        source, check_source(source, model, center_prior, pixels_per_degree, count)
    )


def region_table(
    viewer: ViewerModel,
    layer: Layers,
    regions: Shapes | Labels,
    model: ModelLike = "fast",
    *,
    center_prior: bool = True,
    pixels_per_degree: float | None = None,
    channel_axis: ChannelAxis = "auto",
) -> pd.DataFrame:
    """Return ``measure_regions`` of a Shapes or Labels layer, on the frame in view.

    Each layer may have its own scale, rotation and position. A feature called ``name``
    names the regions. The other arguments are those of ``add_saliency``.
    """
    source = Source.of(viewer, layer, channel_axis)
    drawn = regions_in_view(regions, source)
    return (
        check_source(source, model, center_prior, pixels_per_degree, 0).with_regions(drawn).regions
    )


def check_source(
    source: Source,
    model: ModelLike,
    center_prior: bool,
    pixels_per_degree: float | None,
    count: int,
    progress: Progress = silent,
) -> Check:
    """Compute the map and the hotspots of the frame in view, touching no layer."""
    loaded = load_model(model, center_prior=center_prior)
    loaded.load(progress)
    name = f"{source.name} {list(source.index)}" if source.index else source.name
    return check_frame(
        name, source.frame.seen(source.viewing(pixels_per_degree)), loaded, count, progress
    )


def show_hotspots(source: Source, check: Check) -> Points:
    """Add or update the numbered points of a check."""
    return source.show(
        "hotspots",
        "points",
        source.coordinates(check.hotspots[["y", "x"]]),
        name=f"{source.name}: hotspots",
        features=check.hotspots,
        style=HOTSPOT_STYLE,
        visible=True,
    )


def show_captions(source: Source, check: Check, reveal: bool) -> None:
    """Write each region's name and share of attention above it; ``reveal`` a hidden layer."""
    if check.regions is None:
        remove_results(source.viewer, source.layer, "region names")
        return
    captions = check.captions()
    layer = source.show(
        "region names",
        "points",
        source.coordinates(captions[["y", "x"]]),
        name=f"{source.name}: region names",
        features=captions[["caption"]],
        style=CAPTION_STYLE,
    )
    if reveal:
        layer.visible = True


def regions_drawn_on(viewer: ViewerModel, image: Layer) -> Shapes | None:
    """Return the layer that :func:`start_drawing` added for an image, if any."""
    return next((one for one in viewer.layers if _DRAWN_ON.get(one) == image.unique_id), None)


def start_drawing(source: Source, chosen: Layer | None) -> Shapes:
    """Return a Shapes layer over the source, ready for rectangles.

    It is the ``chosen`` one unless that was drawn on another image; else the source's own.
    """
    image, layers = source.layer, source.viewer.layers
    layer: Shapes | None
    if isinstance(chosen, Shapes) and _DRAWN_ON.get(chosen) in (None, image.unique_id):
        layer = chosen
    elif (layer := regions_drawn_on(source.viewer, image)) is None:
        layer = _add_region_layer(source)
        _DRAWN_ON[layer] = image.unique_id
    bring_forward(source.viewer, source.layers)
    layers.move(layers.index(layer), len(layers))
    layers.selection.active = layer
    layer.visible, layer.mode = True, "add_rectangle"
    return layer


def _add_region_layer(source: Source) -> Shapes:
    return source.viewer.add_shapes(
        name=f"{source.name}: regions",
        ndim=source.layer.ndim,
        face_color=[0, 0, 0, 0],
        edge_color=REGION_COLOUR,
        edge_width=max(source.stack.frame_shape) / 300,
        opacity=1,
        **placement(source.layer),
    )
