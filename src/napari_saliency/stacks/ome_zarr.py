"""Maps as multiscale OME-Zarr 0.5."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from napari_saliency.core.errors import SaliencyError
from napari_saliency.core.progress import tracked
from napari_saliency.core.types import Shape
from napari_saliency.io.stored import AxisScale
from napari_saliency.stacks.formats import Maps
from napari_saliency.stacks.sources import OpenedImage
from napari_saliency.stacks.stamp import KEY, read_stamp
from napari_saliency.vision.windows import cut, enlarge, whole

CHUNK_SIDE = 1024

_AXIS_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}
"""In the order that the specification demands."""

_MOST_LEVELS = 10
"""napari's own reader sorts levels as text, which would put "10" before "2"."""


def write_ome_zarr(path: Path, maps: Maps) -> None:
    """Write float32 at full size and at each half of it, in the source's coordinates."""
    import zarr
    from zarr.codecs import BloscCodec

    if path.exists() and read_stamp(path) is None:
        raise SaliencyError(f"{path} exists and is no saliency map, so it is not replaced.")
    stack, letters = maps.source.stack, _index_letters(maps.source)
    names = [name for name in _AXIS_TYPES if name in (*letters, "y", "x")]
    order = [letters.index(name) for name in names[:-2]]
    shapes = _level_shapes(stack.frame_shape)
    ome = {"version": "0.5", "multiscales": [_multiscale(maps.source, names, shapes)]}
    with _atomic_folder(path) as folder:
        group = zarr.create_group(folder, attributes={"ome": ome, KEY: maps.stamp})
        levels = [
            group.create_array(
                str(level),
                shape=(*(stack.index_shape[axis] for axis in order), *shape),
                chunks=(*[1] * len(order), *(min(side, CHUNK_SIDE) for side in shape)),
                dtype="float32",
                compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
                dimension_names=names,
            )
            for level, shape in enumerate(shapes)
        ]
        # One chunk a write: after a failure, none is then still on its way to the disk.
        windows = [
            (array, shape, (rows, columns))
            for array, shape in zip(levels, shapes, strict=True)
            for rows, columns in product(*(cut(part, CHUNK_SIDE) for part in whole(shape)))
        ]
        indices = np.ndindex(stack.index_shape)
        for (values, progress), index in zip(maps.frames, indices, strict=True):
            for array, shape, window in tracked(windows, progress, "Writing"):
                array[*(index[axis] for axis in order), *window] = enlarge(values, shape, window)


def _index_letters(source: OpenedImage) -> list[str]:
    """Name each axis of frames t, c or z: as its file does, or else by what is free."""
    count = len(source.stack.index_shape)
    if count > 3:
        raise SaliencyError(f"OME-Zarr holds at most 5 axes, not {count + 2}. Write tiff or npy.")
    given = source.index_axes or "?" * count
    spare = [name for name in "tzc" if name not in given][: sum(a not in "tcz" for a in given)]
    free = (name for name in "tcz" if name in spare)
    return [axis if axis in "tcz" else next(free) for axis in given]


def _level_shapes(shape: Shape) -> list[Shape]:
    shapes = [shape]
    while max(shapes[-1]) > CHUNK_SIDE and len(shapes) < _MOST_LEVELS:
        shapes.append(((shapes[-1][0] + 1) // 2, (shapes[-1][1] + 1) // 2))
    return shapes


def _multiscale(source: OpenedImage, names: list[str], shapes: list[Shape]) -> dict[str, Any]:
    placed = [source.calibration.get(name, AxisScale()) for name in names]
    scale, offset = np.array([(axis.scale, axis.offset) for axis in placed]).T
    datasets = []
    for level, shape in enumerate(shapes):
        factor = np.array([*[1] * (len(names) - 2), *np.divide(shapes[0], shape)])
        steps = [
            {"type": "scale", "scale": (scale * factor).tolist()},
            # Coordinates are those of pixel centres, which move as pixels grow.
            {"type": "translation", "translation": (offset + scale * (factor - 1) / 2).tolist()},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": steps})
    axes = [
        {"name": name, "type": _AXIS_TYPES[name], **({"unit": axis.unit} if axis.unit else {})}
        for name, axis in zip(names, placed, strict=True)
    ]
    return {"name": "saliency", "axes": axes, "datasets": datasets}


@contextmanager
def _atomic_folder(path: Path) -> Iterator[Path]:
    """Give a hidden folder beside ``path`` that takes its place once the block succeeds."""
    new, old = (path.with_name(f".{uuid.uuid4().hex}.partial") for _ in range(2))
    try:
        yield new
        if path.exists():
            path.rename(old)
        new.rename(path)
    finally:
        if old.exists() and new.exists():  # Stopped between the two renames.
            old.rename(path)
        for folder in new, old:
            shutil.rmtree(folder, ignore_errors=True)
