"""Computing a saliency map straight into a file, never holding all of it."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.progress import Progress, silent
from napari_saliency.models.base import Model
from napari_saliency.models.registry import ModelLike, load_model
from napari_saliency.stacks.axes import ChannelAxis
from napari_saliency.stacks.formats import Maps, write_npy, write_png, write_tiff
from napari_saliency.stacks.ome_zarr import write_ome_zarr
from napari_saliency.stacks.saliency import frame_maps
from napari_saliency.stacks.sources import OpenedImage, as_source
from napari_saliency.stacks.stamp import Stamp
from napari_saliency.vision.geometry import Viewing

_WRITERS: dict[str, Callable[[Path, Maps], None]] = {
    ".png": write_png,
    ".tif": write_tiff,
    ".tiff": write_tiff,
    ".npy": write_npy,
    ".zarr": write_ome_zarr,
}


def save_saliency_map(
    image: Any,
    path: PathLike,
    model: ModelLike = "fast",
    *,
    center_prior: bool = True,
    pixels_per_degree: float | None = None,
    pixel_aspect: float | None = None,
    channel_axis: ChannelAxis = "auto",
    progress: Progress = silent,
) -> None:
    """Write what :func:`saliency_map` gives, atomically and a block at a time.

    Parameters
    ----------
    image
        An array as for :func:`saliency_map`, or the path of an image file or zarr store.
    path
        Ends in ``.zarr`` (multiscale OME-Zarr), ``.tif``, ``.tiff`` or ``.npy`` for the
        float32 values, or in ``.png`` for grey levels on a fixed scale.
    model, center_prior, pixels_per_degree, channel_axis, progress
        As for :func:`saliency_map`.
    pixel_aspect
        A pixel's height over its width; by default what the file says, or else 1.
    """
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise SaliencyError(f"The name {path.name} must end in one of {', '.join(_WRITERS)}.")
    source = as_source(image, channel_axis)
    if isinstance(image, str | os.PathLike) and path.exists() and path.samefile(image):
        raise SaliencyError(f"{path} is the image itself, so it is not replaced.")
    viewing = source.viewing(pixels_per_degree, pixel_aspect)
    chosen = load_model(model, center_prior=center_prior)
    chosen.load(progress)
    stamp = settings_stamp(chosen, center_prior, pixels_per_degree)
    write_maps(source, path, chosen, viewing, stamp, progress)


def settings_stamp(model: Model, center_prior: bool, pixels_per_degree: float | None) -> Stamp:
    """Return the settings that a map depends on, and what its values mean."""
    return {
        "version": _version(),
        "model": model.name[:200],
        "fingerprint": hashlib.sha256(model.fingerprint.encode()).hexdigest()[:32],
        "center_prior": bool(center_prior),
        "pixels_per_degree": pixels_per_degree and float(pixels_per_degree),
        "units": model.units,
    }


def write_maps(
    source: OpenedImage,
    path: Path,
    model: Model,
    viewing: Viewing,
    stamp: Stamp,
    progress: Progress,
) -> None:
    """Compute each frame's map, and write it in the format that the end of ``path`` names."""
    frames = frame_maps(source.stack, model, viewing, progress)
    _WRITERS[path.suffix.lower()](path, Maps(source, frames, model.is_density, stamp))


@cache
def _version() -> str:
    return version("napari-saliency")
