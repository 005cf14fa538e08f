"""Opening any image file or zarr store as a stack."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.files import PathLike
from napari_saliency.core.limits import MAX_STORED_PIXELS, check_limit
from napari_saliency.io.files import open_image, reading
from napari_saliency.io.stored import AxisScale, RawArray, StoredImage
from napari_saliency.stacks.axes import ChannelAxis
from napari_saliency.stacks.stack import Multiscale, Stack
from napari_saliency.vision.geometry import Viewing


@dataclass(frozen=True, eq=False)
class OpenedImage:
    """A stack, with what its file says about its axes."""

    stack: Stack
    index_axes: str = ""
    """A letter for each of the stack's ``index_shape``, if known."""
    pixel_aspect: float = 1.0
    calibration: dict[str, AxisScale] = field(default_factory=dict)

    def viewing(
        self, pixels_per_degree: float | None, pixel_aspect: float | None = None
    ) -> Viewing:
        """Return how it is seen; its pixels have the file's aspect unless one is given."""
        return Viewing(
            pixels_per_degree, self.pixel_aspect if pixel_aspect is None else pixel_aspect
        )


def is_zarr(path: Path) -> bool:
    """Say whether ``path`` is a folder that holds a zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def as_source(image: Any, channel_axis: ChannelAxis = "auto") -> OpenedImage:
    """Open a path with :func:`open_source`, or describe pixels."""
    if isinstance(image, str | os.PathLike):
        return open_source(image, channel_axis)
    return OpenedImage(Stack.of(image, channel_axis))


def open_source(path: PathLike, channel_axis: ChannelAxis = "auto") -> OpenedImage:
    """Open an image file, a ``.npy`` file, a zarr array or an OME-Zarr image.

    ``channel_axis`` serves for arrays whose file does not name their axes. Where it does,
    three channels are taken as RGB, and any other number as grey frames.
    """
    path = Path(path)
    if is_zarr(path) or path.suffix.lower() == ".npy":
        with reading(path):
            stored = _open_zarr(path) if path.is_dir() else _open_npy(path)
    else:
        stored = open_image(path)
    with reading(path):
        source = _describe(stored, channel_axis)
        check_limit("it", math.prod(source.stack.shape), MAX_STORED_PIXELS, "pixels")
    return source


def _describe(stored: StoredImage, channel_axis: ChannelAxis) -> OpenedImage:
    data = Multiscale(stored.levels) if len(stored.levels) > 1 else stored.levels[0]
    if stored.axes is None:
        return OpenedImage(Stack.of(data, channel_axis))
    sizes = dict(zip(stored.axes, stored.levels[0].shape, strict=True))
    colour = "s" if sizes.get("s") in (3, 4) else "c" if sizes.get("c") == 3 else None
    axes = [axis for axis in stored.axes if axis != colour]
    stack = Stack.of(
        data, stored.axes.index(colour) if colour else None, (axes.index("y"), axes.index("x"))
    )
    index_axes = "".join(axis for axis in axes if axis not in "yx")
    return OpenedImage(stack, index_axes, stored.pixel_aspect, stored.calibration)


def _open_npy(path: Path) -> StoredImage:
    mapped = np.lib.format.open_memmap(path, "r")
    array = RawArray(
        path, mapped.offset, mapped.shape, mapped.dtype, "F" if np.isfortran(mapped) else "C"
    )
    return StoredImage([array])


def _open_zarr(path: Path) -> StoredImage:
    import zarr

    root: Any = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return StoredImage([root])
    # OME-Zarr 0.5 keeps under "ome" what 0.4 has at the top.
    images = root.attrs.get("ome", root.attrs).get("multiscales")
    if not images or "axes" not in images[0]:
        raise SaliencyError("it is a zarr group but no OME-Zarr image. Name an array inside it.")
    axes, datasets = images[0]["axes"], images[0]["datasets"]
    scale, offset = np.ones(len(axes)), np.zeros(len(axes))
    for owner in datasets[0], images[0]:
        for step in owner.get("coordinateTransformations", []):
            factor = step.get("scale", 1)
            scale, offset = scale * factor, offset * factor + step.get("translation", 0)
    space = iter("zyx"[-sum(axis.get("type") == "space" for axis in axes) :])
    others = {"time": "t", "channel": "c"}
    kinds = [axis.get("type") for axis in axes]
    letters = "".join(next(space) if kind == "space" else others.get(kind, "i") for kind in kinds)
    placed = {
        letter: AxisScale(float(step), float(start), axis.get("unit"))
        for letter, axis, step, start in zip(letters, axes, scale, offset, strict=True)
    }
    levels = [root[dataset["path"]] for dataset in datasets]
    return StoredImage(levels, letters, placed["y"].scale / placed["x"].scale, placed)
