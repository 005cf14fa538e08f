"""The saliency map of any image: one picture, a stack, a lazy array or a slide."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from napari_saliency.core.progress import Progress, silent
from napari_saliency.core.types import Array, Shape
from napari_saliency.models.base import Model
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.stacks.apply import frames_with_progress, gather_frames, map_frames
from napari_saliency.stacks.axes import ChannelAxis
from napari_saliency.stacks.sources import as_source
from napari_saliency.stacks.stack import Stack
from napari_saliency.stacks.tiles import frame_map, needs_tiles
from napari_saliency.vision.geometry import DEFAULT_VIEWING, Viewing
from napari_saliency.vision.image import adapt


def saliency_map(
    image: Any,
    model: ModelLike = "fast",
    *,
    center_prior: bool = True,
    pixels_per_degree: float | None = None,
    pixel_aspect: float | None = None,
    channel_axis: ChannelAxis = "auto",
    progress: Progress = silent,
) -> Any:
    """Predict where people look in an image, or what pops out of it.

    Parameters
    ----------
    image
        Grey, RGB or RGBA pixels of any real type, as a NumPy, dask or zarr array or a
        multiscale list of them. Axes before the rows and columns are frames. Or a Pillow
        image, or the path of a file, which gives a dask array if it is read in blocks.
    model
        A name (``fast``, ``deep``, ``buzatu``, ``cliques``, ``itti``, ``torralba``,
        ``center``), the path of a model file, or a loaded model.
    center_prior
        Whether to include people's bias towards the centre, in models that have it.
    pixels_per_degree
        Of visual angle, along a row. By default the long side spans one view of 29
        degrees. An image that spans many views is processed in overlapping tiles.
    pixel_aspect
        A pixel's height over its width; by default what the file says, or else 1.
    channel_axis
        The colour axis, or ``None`` for grey frames. By default a last axis of 3 or 4 is
        colour, and a shape such as ``(3, H, W)``, which may be either, is refused.
    progress
        Called as ``progress(done, total, step)``; raise ``Cancelled`` in it to stop.

    Returns
    -------
    float32 array
        The image's shape without its colour axis. Trained models give fixation density
        relative to chance (mean 1), and ``cliques`` the share of structure left unmatched
        (0 to 1). Lazy input gives a dask array, whose frames are computed when used.

    Examples
    --------
    >>> from skimage import data
    >>> density = saliency_map(data.chelsea(), model="center")
    >>> density.shape, round(float(density.mean()), 2)
    ((300, 451), 1.0)
    """
    source = as_source(image, channel_axis)
    viewing = source.viewing(pixels_per_degree, pixel_aspect)
    return stack_saliency(
        source.stack, load_model(model, center_prior=center_prior), viewing, progress=progress
    )


def stack_saliency(
    stack: Stack,
    model: Model,
    viewing: Viewing = DEFAULT_VIEWING,
    *,
    shape: Shape | None = None,
    lazy: bool | None = None,
    ready: tuple[int, ...] | None = None,
    progress: Progress = silent,
) -> Any:
    """Return a model's map of every frame, with the options of ``map_frames``.

    For an overlay, ``shape=stack.reduced_shape()`` never allocates full resolution.
    """
    model.load(progress)
    if stack.is_lazy if lazy is None else lazy:
        function = partial(frame_map, model, viewing)
        return map_frames(function, stack, shape=shape, lazy=True, ready=ready, progress=progress)
    maps = (values for values, _ in frame_maps(stack, model, viewing, progress))
    return gather_frames(maps, stack, shape)


def frame_maps(
    stack: Stack, model: Model, viewing: Viewing, progress: Progress
) -> Iterator[tuple[Array, Progress]]:
    """Yield each frame's map on the model's grid, with the callback for further work on it."""
    span = model.viewing(viewing).span(stack.frame_shape)
    frames = frames_with_progress(stack, progress)
    if not stack.index_shape or model.batch_size == 1 or needs_tiles(model, span):
        for frame, report in frames:
            yield frame_map(model, viewing, frame, report), report
        return
    working = model.working_shape(stack.frame_shape, span)
    while batch := [
        (adapt(frame.shrink(working, None, report)), report)
        for frame, report in islice(frames, model.batch_size)
    ]:
        pictures, reports = zip(*batch, strict=True)
        for response in model.respond_batch(pictures, span):
            yield model.finish(response), reports[-1]
